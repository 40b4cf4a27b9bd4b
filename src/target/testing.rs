//! Real children and real cores, for tests.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Runs a tool that must succeed, and returns what it printed.
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Builds the C program `source` as `exe`.
pub fn compile(compiler: &str, source: &str, flags: &[&str], exe: &Path) {
    let dir = exe.parent().unwrap();
    fs::write(dir.join("child.c"), source).unwrap();
    let common = ["child.c", "-w", "-pthread", "-Wl,--build-id", "-o"];
    run(Command::new(compiler).current_dir(dir).args(common).arg(exe).args(flags));
}

/// What writes a core.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dumper {
    /// Falls back to gdb where the kernel sends cores elsewhere, as to systemd.
    Kernel,
    Gdb,
    /// For AArch64 programs.
    Qemu,
}

/// The core of a program that died, and what the program had printed.
pub struct Crash {
    pub core: PathBuf,
    pub dumper: Dumper,
    pub output: String,
}

/// Runs `exe` in its own directory until a signal kills it. gdb lets the program handle the
/// first `handled` signals.
pub fn crash(dumper: Dumper, exe: &Path, arguments: &[&str], handled: usize) -> Crash {
    let dir = exe.parent().unwrap();
    let shell = |setup: &str, wrapper: &[&str]| {
        let script = format!(r#"ulimit -c unlimited; {setup} exec "$@""#);
        let mut command = Command::new("sh");
        command.current_dir(dir).args(["-c", &script, "sh"]).args(wrapper).arg(exe).args(arguments);
        String::from_utf8_lossy(&command.output().unwrap().stdout).into_owned()
    };
    let (output, prefix) = match dumper {
        Dumper::Kernel => (shell("", &[]), "core"),
        Dumper::Gdb => {
            let mut gdb = vec!["gdb", "-batch", "-nx", "-ex", "run"];
            gdb.extend(["-ex", "continue"].repeat(handled));
            (shell("", &[&gdb[..], &["-ex", "gcore core", "--args"]].concat()), "core")
        }
        // The filter shrinks the core that the kernel then writes of qemu itself.
        Dumper::Qemu => {
            let qemu = ["qemu-aarch64", "-L", AARCH64_ROOT];
            (shell("echo 0 >/proc/self/coredump_filter;", &qemu), "qemu_")
        }
    };
    let is_core = |name: &OsStr| name.as_encoded_bytes().starts_with(prefix.as_bytes());
    let found = fs::read_dir(dir).unwrap().flatten().find(|entry| is_core(&entry.file_name()));
    match found {
        Some(entry) => {
            let core = dir.join("dump");
            fs::rename(entry.path(), &core).unwrap();
            Crash { core, dumper, output }
        }
        None if dumper == Dumper::Kernel => crash(Dumper::Gdb, exe, arguments, handled),
        None => panic!("{dumper:?} left no core: {output}"),
    }
}

/// Where Debian's `libc6-arm64-cross` lies.
pub const AARCH64_ROOT: &str = "/usr/aarch64-linux-gnu";
pub const AARCH64_COMPILER: &str = "aarch64-linux-gnu-gcc";
