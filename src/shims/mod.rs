//! The two debugger scripts: their text, and where an installed copy lies.
//!
//! Each is a template that knows its debugger's API and nothing of MLIR. The generator adds
//! what they share, which is the code that finds the extension, and the commands' help.

use std::ffi::{CStr, OsStr};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::debugger::COMMANDS;

/// Raised whenever a script and an extension of different versions would not work together.
pub const INTERFACE: u32 = 4;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shim {
    Gdb,
    Lldb,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "this irdump came without the debuggers' extension; install the wheel with `pip install .` in \
     a checkout, or run `cargo build --release` there and use its target/release/irdump"
)]
pub struct NotInstalled;

impl Shim {
    /// The script's text.
    pub fn script(self) -> String {
        let (template, breakpoints, name) = match self {
            Self::Gdb => (include_str!("gdb.py.in"), include_str!("gdb-breakpoints.py.in"), "gdb"),
            Self::Lldb => {
                (include_str!("lldb.py.in"), include_str!("lldb-breakpoints.py.in"), "lldb")
            }
        };
        let heading = format!(
            "# Generated from src/shims/{name}.py.in by `irdump shim {name} --script`. Do not edit.\n"
        );
        let shared = (include_str!("shared.py.in").replace("@INTERFACE@", &INTERFACE.to_string()))
            .replace("@COMMANDS@\n", &commands());
        let parts = [
            ("@SHARED@\n", &*shared),
            ("@PRINTER@\n", include_str!("gdb-printer.py.in")),
            ("@BREAKPOINTS@\n", breakpoints),
            ("@STAND_INS@\n", include_str!("gdb-stand-ins.py.in")),
        ];
        parts.iter().fold(heading + template, |text, (name, part)| text.replace(name, part))
    }

    /// The line that loads the script, for the debugger's init file.
    pub fn init_line(self) -> Result<String, NotInstalled> {
        let path = self.find().ok_or(NotInstalled)?;
        Ok(match self {
            Self::Gdb => format!("source {}", path.display()),
            Self::Lldb => format!("command script import {:?}", path.display().to_string()),
        })
    }

    /// A copy of the script that will find its extension: the wheel's, or a built checkout's.
    fn find(self) -> Option<PathBuf> {
        let (folder, file) = match self {
            Self::Gdb => ("gdb-scripts", "mlir-gdb.py"),
            Self::Lldb => ("lldb-scripts", "mlir_lldb.py"),
        };
        let packaged = own_library().and_then(|library| Some(library.parent()?.join(file)));
        let program = std::env::current_exe().unwrap_or_default();
        let is_built = |root: &&Path| {
            let extension = |profile| root.join("target").join(profile).join("libirdump.so");
            ["release", "debug"].into_iter().any(|profile| extension(profile).is_file())
        };
        let checkouts = program.ancestors().chain([Path::new(env!("CARGO_MANIFEST_DIR"))]);
        let committed = checkouts.filter(is_built).map(|root| root.join(folder).join(file));
        packaged.into_iter().chain(committed).find_map(|script| script.canonicalize().ok())
    }
}

/// The entries of a Python dictionary from each command's name to its help.
fn commands() -> String {
    let mut text = String::new();
    for command in &COMMANDS {
        let (summary, details) = command.help.split_once('\n').unwrap_or((command.help, ""));
        let usage = format!("Usage: mlir {} {}", command.name, command.usage);
        let _ = writeln!(text, "    {:?}: [", command.name);
        for line in [summary, usage.trim_end()].into_iter().chain(details.lines()) {
            let _ = writeln!(text, "        {line:?},");
        }
        text.push_str("    ],\n");
    }
    text
}

/// The file that this code was loaded from, if that is the extension.
#[allow(unsafe_code)]
fn own_library() -> Option<PathBuf> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` only writes to `info`, which is valid zeroed as well. The name that it
    // leaves there lives as long as this code is loaded.
    let name = unsafe {
        libc::dladdr(own_library as *const libc::c_void, info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname.as_ref()?)
    };
    let path = PathBuf::from(OsStr::from_bytes(name.to_bytes()));
    path.extension().is_some_and(|extension| extension == "so").then_some(path)
}
