//! The input file of a core or an attached process, if it is still as it was when it was read.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::discover::holds_text;
use crate::escape::{printable, printable_path};
use crate::ir::{Location, Snapshot};
use crate::target::under;
use crate::triage::{CommandLine, is_named_as_ir};

/// How MLIR's bytecode starts.
pub const BYTECODE: &[u8] = b"ML\xefR";

pub struct Input {
    /// As the command line has it.
    pub name: PathBuf,
    pub text: Vec<u8>,
}

/// Where to look for the input, and how old it must be.
pub struct InputSearch<'a> {
    pub snapshot: &'a Snapshot,
    pub core: Option<&'a Path>,
    /// Whether the program is one of MLIR's own drivers, which take one input and keep its text.
    pub is_driver: bool,
}

impl Input {
    /// `locations` are those of the IR. The error says why there is none, for a remark.
    pub fn find(
        command: &CommandLine,
        locations: &[Location],
        search: &InputSearch,
    ) -> Result<Self, String> {
        let names = command.inputs(locations, search.is_driver);
        let &name = names.first().ok_or("the command line names no MLIR file")?;
        let mut why = "is not there";
        for path in search.places(name).into_iter().filter(|path| path.is_file()) {
            match search.read(name, &path) {
                Ok(text) => return Ok(Self { name: name.into(), text: harmless(&text) }),
                Err(reason) => why = reason,
            }
        }
        Err(format!("the input {} {why}", printable_path(name)))
    }
}

impl InputSearch<'_> {
    /// A core does not record the working directory, but the kernel writes it there.
    fn places(&self, name: &Path) -> Vec<PathBuf> {
        let target = self.snapshot.target();
        let rooted = |path: &Path| self.rooted(path);
        if name.is_absolute() {
            return vec![rooted(name), name.into()];
        }
        let directory = match self.core {
            Some(core) => core.parent().map(PathBuf::from),
            None => target.process().pid.map(|pid| format!("/proc/{pid}/cwd").into()),
        };
        let others = [directory.map(|directory| directory.join(name)), Some(name.into())];
        self.mapped(name).map(rooted).into_iter().chain(others.into_iter().flatten()).collect()
    }

    fn rooted(&self, path: &Path) -> PathBuf {
        self.snapshot.target().root().map_or(path.into(), |root| under(root, path))
    }

    /// LLVM maps a large input, and reads a small one into a buffer that ends with a zero.
    fn mapped(&self, name: &Path) -> Option<&Path> {
        let files = self.snapshot.target().mappings().iter().filter_map(|it| it.file.as_ref());
        files.map(|(path, _)| path.as_path()).find(|path| path.file_name() == name.file_name())
    }

    fn read(&self, name: &Path, path: &Path) -> Result<Vec<u8>, &'static str> {
        const CHANGED: &str = "has changed since";
        let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        let stopped = match self.core {
            Some(core) => modified(core),
            // A process's directory is no older than the process.
            None => (self.snapshot.target().process().pid)
                .and_then(|pid| modified(format!("/proc/{pid}").as_ref())),
        };
        if modified(path).is_none_or(|time| time > stopped.unwrap_or_else(SystemTime::now)) {
            return Err(CHANGED);
        }
        let text = std::fs::read(path).map_err(|_| "cannot be read")?;
        if text.starts_with(BYTECODE) {
            return Err("is bytecode");
        }
        // A copied core is younger than it should be, and a relative name may be another file's.
        // Nor may a forged core make us print any file that it likes.
        let is_mapped = self.mapped(name).is_some_and(|it| self.rooted(it) == path);
        let is_sure = is_mapped || name.is_absolute() && !self.is_driver;
        let is_held = || holds_text(self.snapshot.target(), &[&text[..], b"\0"].concat());
        match is_sure && is_named_as_ir(name) || is_held() {
            true => Ok(text),
            false => Err(CHANGED),
        }
    }
}

/// What a terminal would obey can only stand in a comment or a string, where its escape is as good.
fn harmless(text: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len());
    for part in text.split_inclusive(|byte| matches!(byte, b'\n' | b'\t')) {
        let body = [&b"\r\n"[..], b"\n", b"\t"].iter().find_map(|end| part.strip_suffix(*end));
        let body = body.unwrap_or(part);
        escaped.extend(printable(body).bytes().chain(part[body.len()..].iter().copied()));
    }
    escaped
}
