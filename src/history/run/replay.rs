//! Runs a tool on a reproducer, and says how it failed.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::confine::confine;
use super::incident::{FailureKind, Identity};
use super::tool::{Flags, Invocation};
use super::watch::{Watch, Watched};
use crate::control::{LaunchError, Remote};
use crate::escape::{printable, shell_words};
use crate::history::follow::Knowledge;
use crate::save::Scratch;

const HELP_LIMIT: Duration = Duration::from_secs(20);

pub struct Replayer<'a> {
    pub knowledge: Arc<Knowledge>,
    pub tool: &'a Invocation,
    /// Where each replay gets a folder.
    pub scratch: &'a io::Result<Scratch>,
    pub stop: &'a AtomicBool,
}

/// What came of one replay.
pub struct Replayed {
    pub identity: Option<Identity>,
    pub elapsed: Duration,
    /// In a few words.
    pub outcome: String,
}

impl Replayer<'_> {
    pub fn flags(&self) -> Result<Flags, LaunchError> {
        let folder = self.folder()?;
        self.start(&[], "--help-hidden".as_ref(), folder.path(), HELP_LIMIT)?;
        Ok(Flags::parse(&String::from_utf8_lossy(&fs::read(folder.path().join("output"))?)))
    }

    /// Runs the tool with `flags` on a file that holds `text`.
    pub fn replay(
        &self,
        flags: &[String],
        text: &[u8],
        limit: Duration,
    ) -> Result<Replayed, LaunchError> {
        let folder = self.folder()?;
        let file = folder.path().join("repro.mlir");
        fs::write(&file, text)?;
        let Watched { status, timed_out, elapsed, incident, .. } =
            self.start(flags, &file, folder.path(), limit)?;
        let identity = incident.map(|incident| incident.identity);
        let outcome = match &identity {
            _ if timed_out => format!("did not end within {:.0} s", limit.as_secs_f64()),
            None if status.success() => "succeeded".into(),
            Some(Identity { kind: FailureKind::Crash, signature, .. }) => {
                format!("crashed as {signature}")
            }
            _ => format!("failed with: {}", first_line(&folder.path().join("errors"))?),
        };
        Ok(Replayed { identity, elapsed, outcome })
    }

    /// The command as the user would type it.
    pub fn spelled(&self, flags: &[String], file: Option<&Path>) -> String {
        let is_here = std::env::current_dir()
            .is_ok_and(|it| crate::save::is_same_file(&it, &self.tool.directory));
        let name = if is_here { self.tool.name() } else { self.tool.program.as_os_str() };
        let file = file
            .map(|file| std::path::absolute(file).ok().filter(|_| !is_here).unwrap_or(file.into()));
        let mut words = [&[name.to_string_lossy().into()], flags].concat();
        words.extend(file.map(|file| file.to_string_lossy().into()));
        let line = shell_words(&words);
        match is_here {
            true => line,
            false => {
                format!("(cd {} && {line})", shell_words(&[self.tool.directory.to_string_lossy()]))
            }
        }
    }

    fn folder(&self) -> io::Result<tempfile::TempDir> {
        let unusable = |error| io::Error::other(format!("TMPDIR cannot be written to: {error}"));
        tempfile::tempdir_in(self.scratch.as_ref().map_err(unusable)?.path())
    }

    fn start(
        &self,
        flags: &[String],
        last: &Path,
        folder: &Path,
        limit: Duration,
    ) -> Result<Watched, LaunchError> {
        let Invocation { program, directory, environment, .. } = self.tool;
        let mut command = Command::new(program);
        command.arg0(self.tool.name()).args(flags).arg(last);
        // The command may have worked in a folder of its own, and removed it.
        command.current_dir(if directory.is_dir() { directory } else { folder });
        if let Some(environment) = environment {
            command.env_clear().envs(environment.iter().cloned());
        }
        // A crash handler's backtrace takes seconds, and nobody reads it.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command.stdin(Stdio::null()).stdout(File::create(folder.join("output"))?);
        confine(command.stderr(File::create(folder.join("errors"))?), folder)?;
        let knowledge = self.knowledge.clone();
        crate::parallel::on_own_thread(move || {
            let remote = Remote::default();
            Watch {
                knowledge,
                remote,
                timeout: Some(limit),
                gathering: None,
                stop: Some(self.stop),
                tell: &|_| {},
            }
            .run(command, &mut ())
        })?
    }
}

/// What a tool said first, without the name of a file that is gone.
fn first_line(errors: &Path) -> io::Result<String> {
    const MAX_READ: u64 = 4096;
    let mut start = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(File::open(errors)?, MAX_READ), &mut start)?;
    let text = String::from_utf8_lossy(&start);
    let line = text
        .lines()
        .find(|line| line.contains("error"))
        .or(text.lines().next())
        .unwrap_or("no message");
    Ok(crate::triage::clip(
        &printable(line.split_once("error: ").map_or(line, |(_, rest)| rest)),
        200,
    ))
}

impl Identity {
    /// Whether `replayed` is the same failure. Another build, or a use of freed memory, may give a
    /// crash other functions and even another signal, so its pass and op are evidence enough.
    pub fn is_repeated_by(&self, replayed: &Self) -> bool {
        let is_alike = self.kind == FailureKind::Crash
            && self.op.is_some()
            && (&self.pass, &self.op) == (&replayed.pass, &replayed.op);
        self.kind == replayed.kind && (self.signature == replayed.signature || is_alike)
    }
}
