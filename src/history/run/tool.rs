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

use crate::ir::Snapshot;
use crate::layout::symbols;
use crate::target::live::procfs;

/// The flags that choose passes, or that change what counts as a failure.
const NOT_FOR_A_PIPELINE: [&str; 6] = [
    "p",
    "pass-pipeline",
    "run-reproducer",
    "split-input-file",
    "verify-diagnostics",
    "verify-roundtrip",
];
/// The starts of the flags that only write something.
const OUTPUTS: [&str; 7] = [
    "mlir-pass-pipeline-crash-reproducer",
    "mlir-pass-pipeline-local-reproducer",
    "mlir-generate-reproducer",
    "mlir-print-ir-",
    "log-actions-to",
    "info-output-file",
    "remarks-output-file",
];

/// How a process was started.
#[derive(Clone)]
pub struct Invocation {
    pub program: PathBuf,
    /// The first is the name that it was called by.
    pub arguments: Vec<OsString>,
    pub directory: PathBuf,
    /// `None` for irdump's own.
    pub environment: Option<Vec<(OsString, OsString)>>,
    pub driver: Option<Driver>,
    /// What its standard input was, if a file.
    stdin: Option<PathBuf>,
}

/// The `main` that MLIR provides for a kind of tool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Opt,
    Translate,
}

/// What `--help-hidden` says of each flag but the passes: whether it takes a value.
#[derive(Default)]
pub struct Flags(FxHashMap<String, bool>);

/// A tool's arguments, sorted.
#[derive(Default)]
pub struct Sorted {
    /// All that neither name an output nor are the input.
    pub harmless: Vec<OsString>,
    /// Those of them that can go with a reproducer's pipeline.
    pub beside_pipeline: Vec<OsString>,
    pub input: Option<PathBuf>,
}

impl Invocation {
    pub fn of(pid: u32, snapshot: &Snapshot) -> Self {
        let (program, target) = (snapshot.program(), snapshot.target());
        let tid = target.threads().first().map_or(pid, |thread| thread.tid);
        let link = |name| procfs::path(tid, name).read_link().ok();
        let variable = |entry: &[u8]| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        };
        let main = target.threads().iter().find(|thread| thread.tid == pid);
        let frames = main.map(|thread| program.unwind(thread).frames).unwrap_or_default();
        let outermost =
            frames.iter().rev().take(16).filter_map(|it| program.symbol_at(it.code_address()));
        let by_frame = outermost.into_iter().find_map(|symbol| match &symbol.name {
            name if name.starts_with(symbols::OPT_MAIN) => Some(Driver::Opt),
            name if name.starts_with(symbols::TRANSLATE_MAIN) => Some(Driver::Translate),
            _ => None,
        });
        // A stripped tool has no names, and a stack may be smashed.
        let by_file = || {
            let exe = target.modules().first()?;
            let bytes = exe.file.as_ref().ok()?.bytes();
            let is_opt = exe.path.file_name()?.as_bytes().windows(3).any(|it| it == b"opt");
            let has = |text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
            (has(symbols::OPT_MAIN) || is_opt && has("run-reproducer\0")).then_some(Driver::Opt)
        };
        Self {
            program: link("exe").unwrap_or_default(),
            arguments: target
                .process()
                .command_line
                .iter()
                .map(|it| OsStr::from_bytes(it).into())
                .collect(),
            directory: link("cwd").unwrap_or_default(),
            environment: Some(
                procfs::read(tid, "environ")
                    .split(|&byte| byte == 0)
                    .filter_map(variable)
                    .collect(),
            ),
            driver: by_frame.or_else(by_file),
            stdin: link("fd/0").filter(|path| path.is_absolute() && path.is_file()),
        }
    }

    /// A tool that the user has named, which is run from here with no flags.
    pub fn of_opt(tool: &Path) -> Self {
        Self {
            program: tool.into(),
            arguments: vec![tool.into()],
            directory: ".".into(),
            environment: None,
            driver: Some(Driver::Opt),
            stdin: None,
        }
    }

    /// A file that has changed since `began` is one of the command's outputs.
    pub fn sort(&self, flags: &Flags, began: SystemTime) -> Sorted {
        let modified = |name: &OsStr| {
            self.directory.join(name).metadata().ok().filter(|it| it.is_file())?.modified().ok()
        };
        let mut sorted = Sorted {
            input: self.stdin.clone().filter(|_| self.driver.is_some()),
            ..Sorted::default()
        };
        let mut words = self.arguments.iter().skip(1);
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            let Some(flag) = text.strip_prefix('-').map(|it| it.trim_start_matches('-')) else {
                let is_ir =
                    self.driver.is_some() || text.ends_with(".mlir") || text.ends_with(".mlirbc");
                match is_ir && modified(word).is_some() {
                    true => sorted.input = Some(self.directory.join(word)),
                    false => sorted.harmless.push(word.clone()),
                }
                continue;
            };
            let (name, joined) =
                flag.split_once('=').map_or((flag, None), |(a, b)| (a, Some(OsStr::new(b))));
            let takes_value = matches!(name, "o" | "p") || flags.0.get(name) == Some(&true);
            let apart = if takes_value && joined.is_none() { words.next() } else { None };
            let value = joined.or(apart.map(OsString::as_os_str));
            // A plugin or a script may have been built by the same command.
            let is_output = matches!(name, "o" | "")
                || OUTPUTS.iter().any(|start| name.starts_with(start))
                || !name.ends_with("-plugin")
                    && value.and_then(modified).is_some_and(|at| at >= began);
            let all = || [word].into_iter().chain(apart).cloned();
            if !is_output {
                sorted.harmless.extend(all());
            }
            if !is_output && flags.0.contains_key(name) && !NOT_FOR_A_PIPELINE.contains(&name) {
                sorted.beside_pipeline.extend(all());
            }
        }
        sorted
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
                flags.insert(name.to_owned(), rest.starts_with("=<") || rest.starts_with(" <"));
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
                    --split-input-file --verify-each=0 --log-actions-to log --dot-cfg-dir=made.dot";
        let arguments = line.split_whitespace().map(OsString::from).collect();
        let invocation = Invocation {
            arguments,
            directory: dir.path().into(),
            ..Invocation::of_opt("opt".as_ref())
        };
        let sorted = invocation.sort(&flags, SystemTime::UNIX_EPOCH);
        assert_eq!(sorted.input, Some(dir.path().join("in.txt")));
        assert_eq!(sorted.beside_pipeline, ["--load-pass-plugin", "a.so", "--verify-each=0"]);
        assert_eq!(
            sorted.harmless.join(" ".as_ref()),
            "--load-pass-plugin a.so -cse --tosa-to-linalg-pipeline -p any(cse) --split-input-file --verify-each=0"
        );
    }
}
