//! Downloads files by build id, through elfutils' client or else LLVM's.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use crate::escape::{hex, printable};

const NO_CLIENT: &str =
    "DEBUGINFOD_URLS is set, but neither debuginfod-find nor llvm-debuginfod-find is installed";

/// The servers that the user has set up.
#[derive(Clone, Debug)]
pub struct Debuginfod {
    pub urls: String,
    /// Whether to ask for the debug information of the distribution's own files. Some
    /// distributions set `DEBUGINFOD_URLS` for everyone, and a process maps gigabytes' worth.
    pub for_system: bool,
    failure: Arc<OnceLock<Failure>>,
}

#[derive(Debug)]
struct Failure {
    line: String,
    /// No server answered. They may take minutes to fail, so they then get no second try.
    is_of_all: bool,
}

/// What a server has for a build id.
#[derive(Clone, Copy)]
pub enum Artifact {
    Executable,
    DebugInfo,
}

impl Debuginfod {
    pub fn new(urls: String, for_system: bool) -> Self {
        Self { urls, for_system, failure: Arc::default() }
    }

    /// Where the file now lies. `None` if the servers lack it, or after a [`Self::failure`].
    pub fn download(&self, artifact: Artifact, id: &[u8]) -> Option<PathBuf> {
        if self.failure.get().is_some_and(|failure| failure.is_of_all) {
            return None;
        }
        self.ask(artifact, id).map_err(|why| self.failure.set(why)).ok()?
    }

    /// Why the servers could not be asked, as a line for the user.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(|failure| &*failure.line)
    }

    fn ask(&self, artifact: Artifact, id: &[u8]) -> Result<Option<PathBuf>, Failure> {
        let what = match artifact {
            Artifact::Executable => "executable",
            Artifact::DebugInfo => "debuginfo",
        };
        let clients = [("debuginfod-find", ""), ("llvm-debuginfod-find", "--")];
        let (client, dashes) = (clients.into_iter())
            .find_map(|(client, dashes)| Some((installed(client)?, dashes)))
            .ok_or_else(|| Failure { line: NO_CLIENT.into(), is_of_all: true })?;
        let mut command = Command::new(client);
        command.args([format!("{dashes}{what}"), hex(id)]);
        command.env("DEBUGINFOD_URLS", &self.urls).env("LC_ALL", "C");
        // Only its log tells a server that failed from one that lacks the file.
        command.env("DEBUGINFOD_VERBOSE", "1");
        let said = output(command).unwrap_or_else(|error| error.to_string());
        if let Some(path) = said.lines().map(Path::new).rfind(|it| it.is_absolute() && it.is_file())
        {
            return Ok(Some(path.into()));
        }
        let last = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no answer");
        let replies = said.lines().filter_map(|line| line.strip_prefix("url ")?.split_once(' '));
        let mut replies = replies.map(|(_, reply)| reply).filter(|reply| !reply.contains("://"));
        let is_miss = |line: &str| {
            ["404", "No such file or directory", "not found"].iter().any(|it| line.ends_with(it))
        };
        let Some(why) = replies.clone().chain([last]).find(|line| !is_miss(line)) else {
            return Ok(None);
        };
        // elfutils has noted the file as missing, with an empty one, and would not ask again.
        if let Some(dir) = said.lines().find_map(|line| line.strip_prefix("checking cache dir ")) {
            let note = Path::new(dir).join(hex(id)).join(what);
            if note.metadata().is_ok_and(|it| it.len() == 0) {
                let _ = std::fs::remove_file(note);
            }
        }
        let (urls, why) = (printable(&self.urls), printable(why));
        Err(Failure {
            line: format!("cannot ask debuginfod at {urls} ({why}); check DEBUGINFOD_URLS"),
            is_of_all: !replies.any(is_miss),
        })
    }
}

/// Both of its streams. Only they count: inside gdb, the exit status may go to gdb's own `wait`.
fn output(mut command: Command) -> io::Result<String> {
    let (mut reader, writer) = io::pipe()?;
    let mut child =
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    drop(command);
    let mut said = Vec::new();
    let read = reader.read_to_end(&mut said);
    let _ = child.wait();
    read.map(|_| String::from_utf8_lossy(&said).into_owned())
}

/// `program` on the `PATH`, or else under the name that Debian gives it, `program-22`.
fn installed(program: &str) -> Option<PathBuf> {
    let dirs: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    let versioned = (14..40).rev().map(|version| format!("{program}-{version}"));
    std::iter::once(program.to_owned())
        .chain(versioned)
        .find_map(|name| dirs.iter().map(|dir| dir.join(&name)).find(|path| path.is_file()))
}
