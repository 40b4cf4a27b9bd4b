//! The command that replays a reproducer.
//!
//! It keeps the flags of the process that failed, since a plugin or an option may be what makes it
//! fail, but not its passes, its input or its outputs. LLVM's tools say in their help which flags
//! are which, and which of them take a value.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use crate::report::CommandLine;
use crate::target::live::procfs;
use crate::triage::{Driver, Triage};

/// The options that expect other things of a file than a reproducer holds.
const NOT_FOR_A_PIPELINE: [&str; 3] =
    ["split-input-file", "verify-diagnostics", "verify-roundtrip"];

/// How a process was started.
#[derive(Clone)]
pub struct Invocation {
    pub program: PathBuf,
    /// The first is the name that it was called by.
    pub arguments: Vec<Vec<u8>>,
    pub directory: PathBuf,
    /// `None` for irdump's own.
    pub environment: Option<Vec<(OsString, OsString)>>,
    pub driver: Option<Driver>,
    /// What its standard input was, if a file.
    stdin: Option<PathBuf>,
}

/// What `--help-hidden` says of each flag but the passes: whether it takes a value.
#[derive(Default)]
pub struct Flags(FxHashMap<String, bool>);

/// A tool's arguments, sorted.
pub struct Sorted {
    /// All that neither name an output nor are the input.
    pub harmless: Vec<String>,
    /// Those of them that can go with a reproducer's pipeline.
    pub beside_pipeline: Vec<String>,
}

impl Invocation {
    pub fn of(pid: u32, triage: &Triage) -> Self {
        let target = triage.snapshot().target();
        let tid = target.threads().first().map_or(pid, |thread| thread.tid);
        let link = |name| procfs::path(tid, name).read_link().ok();
        let variable = |entry: &[u8]| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        };
        Self {
            program: link("exe").unwrap_or_default(),
            arguments: target.process().command_line.clone(),
            directory: link("cwd").unwrap_or_default(),
            environment: Some(
                procfs::read(tid, "environ")
                    .split(|&byte| byte == 0)
                    .filter_map(variable)
                    .collect(),
            ),
            driver: triage.driver(),
            stdin: link("fd/0").filter(|path| path.is_absolute() && path.is_file()),
        }
    }

    /// A tool that the user has named, which is run from here with no flags.
    pub fn of_opt(tool: &Path) -> Self {
        Self {
            program: tool.into(),
            arguments: vec![tool.as_os_str().as_bytes().into()],
            directory: ".".into(),
            environment: None,
            driver: Some(Driver::Opt),
            stdin: None,
        }
    }

    /// The name that it was called by.
    pub fn name(&self) -> &OsStr {
        self.arguments.first().map_or(self.program.as_os_str(), |name| OsStr::from_bytes(name))
    }

    /// Its input file, as it names it, with what that holds now. If MLIR is reading a text, it is the
    /// file that holds that.
    pub fn input(&self, parsed: Option<&[u8]>) -> Option<(PathBuf, Vec<u8>)> {
        let is_ir = |path: &&Path| {
            self.driver.is_some()
                || path.extension().is_some_and(|it| it == "mlir" || it == "mlirbc")
        };
        let command = CommandLine::parse(&self.arguments);
        let stdin = self.stdin.as_deref().filter(|_| self.driver.is_some());
        command.paths().rev().filter(is_ir).chain(stdin).find_map(|name| {
            let text =
                std::fs::read(Some(self.directory.join(name)).filter(|it| it.is_file())?).ok()?;
            let is_read =
                parsed.is_none_or(|part| memchr::memmem::find(&text, part.trim_ascii()).is_some());
            is_read.then(|| (name.into(), text))
        })
    }

    /// A file that has changed since `began` is one of the command's outputs.
    pub fn sort(&self, flags: &Flags, input: Option<&Path>, began: SystemTime) -> Sorted {
        let modified = |name: &Path| {
            self.directory.join(name).metadata().ok().filter(|it| it.is_file())?.modified().ok()
        };
        let mut command =
            CommandLine::parse_with(&self.arguments, |name| flags.0.get(name) == Some(&true));
        // A plugin may have been built by the same command.
        command.remove(|name, value| {
            !name.ends_with("-plugin") && modified(value).is_some_and(|at| at >= began)
        });
        Sorted {
            harmless: command.flags(input),
            beside_pipeline: command
                .options(|name| flags.has(name) && !NOT_FOR_A_PIPELINE.contains(&name)),
        }
    }
}

impl Flags {
    pub fn parse(help: &str) -> Self {
        let (mut flags, mut among_passes) = (FxHashMap::default(), false);
        for line in help.lines() {
            let (text, indent) = (line.trim_start(), line.len() - line.trim_start().len());
            if indent <= 2 && !text.is_empty() {
                among_passes = text.starts_with("Compiler passes to run");
            }
            if let Some(flag) = text.strip_prefix('-').filter(|_| !among_passes) {
                let flag = flag.trim_start_matches('-');
                let (name, rest) = flag.split_at(flag.find(['=', '[', ' ']).unwrap_or(flag.len()));
                // One whose value is optional is listed twice.
                *flags.entry(name.to_owned()).or_insert(true) &=
                    rest.starts_with("=<") || rest.starts_with(" <");
            }
        }
        Self(flags)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_options_and_plugins_but_not_passes_or_outputs() {
        let help = std::process::Command::new("/usr/lib/llvm-22/bin/mlir-opt")
            .arg("--help-hidden")
            .output();
        let flags = Flags::parse(&String::from_utf8_lossy(&help.unwrap().stdout));
        let dir = tempfile::tempdir().unwrap();
        for name in ["in.txt", "made.dot"] {
            std::fs::write(dir.path().join(name), "").unwrap();
        }
        let line = "opt --load-pass-plugin a.so -cse in.txt -o out.mlir --tosa-to-linalg-pipeline -p any(cse) \
                    --split-input-file --mlir-timing --log-actions-to log --dot-cfg-dir=made.dot";
        let arguments = line.split_whitespace().map(Vec::from).collect();
        let invocation = Invocation {
            arguments,
            directory: dir.path().into(),
            ..Invocation::of_opt("opt".as_ref())
        };
        assert_eq!(invocation.input(Some(b"other")), None);
        let (input, _) = invocation.input(None).unwrap();
        let sorted = invocation.sort(&flags, Some(&input), SystemTime::UNIX_EPOCH);
        assert_eq!(sorted.beside_pipeline, ["--load-pass-plugin", "a.so", "--mlir-timing"]);
        assert_eq!(
            sorted.harmless.join(" "),
            "--load-pass-plugin a.so -cse --tosa-to-linalg-pipeline -p any(cse) --split-input-file --mlir-timing"
        );
    }
}
