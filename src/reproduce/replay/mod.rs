//! Runs a tool on a reproducer, confined, and says how it ended.

mod confine;
mod in_copy;

use std::ffi::OsString;
use std::io::{self, PipeWriter, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use self::confine::{ConfineError, Confinement};
pub use self::in_copy::CompilerCopy;
use super::{Candidate, Invocation, REDUCED, ReproducerFile};
use crate::control::{LaunchError, Subject};
use crate::escape::printable;
use crate::secrets::mask_text;
use crate::triage::{FailureKey, FailureKind, OptionTable};

const HELP_LIMIT: Duration = Duration::from_secs(60);
/// How much is kept of a tool's help, and of what it writes to standard error.
const MAX_HELP: u64 = 16 << 20;
const MAX_ERRORS: u64 = 64 << 10;

/// Runs a command for at most that long, and says how it ended. It is called from several threads.
pub type Watcher<'a> = &'a (dyn Fn(Subject, Duration) -> Result<ReplayEnd, LaunchError> + Sync);

/// What a [`Watcher`] saw.
pub struct ReplayEnd {
    /// Of its distinct failures, the most telling first.
    pub keys: Vec<FailureKey>,
    pub status: ExitStatus,
    pub timed_out: bool,
    pub elapsed: Duration,
}

pub struct Replayer<'a> {
    pub watch: Watcher<'a>,
    pub tool: &'a Invocation,
    /// Where each replay gets a folder.
    pub scratch: &'a Path,
    /// Whether the user allows a replay that cannot be confined.
    pub unconfined: bool,
}

/// What came of one replay.
pub struct Replayed {
    /// As in [`ReplayEnd`].
    pub keys: Vec<FailureKey>,
    pub status: ExitStatus,
    /// The time limit, if that ran out.
    pub timed_out: Option<Duration>,
    pub elapsed: Duration,
    /// The start of its standard error.
    pub errors: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(
        "a replay cannot be kept from changing your files, since {0}; allow one with --unconfined"
    )]
    Unconfined(ConfineError),
    #[error(
        "the tool's --help-hidden lists no flags, so its passes cannot be told from its options: {0}"
    )]
    NoHelp(String),
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    System(#[from] io::Error),
}

impl Replayer<'_> {
    /// What the tool says of its flags, once it has loaded its `extensions`.
    pub fn options(&self, extensions: &[OsString]) -> Result<OptionTable, ReplayError> {
        let (folder, (help, output)) = (self.folder()?, Output::keep(MAX_HELP)?);
        let arguments = [extensions, &["--help-hidden".into()]].concat();
        let ended = self.start(&arguments, output.into(), folder.path(), HELP_LIMIT)?;
        OptionTable::from_help(&help.text())
            .ok_or_else(|| ReplayError::NoHelp(format!("it {}", ended.outcome())))
    }

    pub fn replay(
        &self,
        flags: &[OsString],
        file: &Path,
        limit: Duration,
    ) -> Result<Replayed, ReplayError> {
        let arguments = [flags, &[std::path::absolute(file)?.into()]].concat();
        self.start(&arguments, Stdio::null(), self.folder()?.path(), limit)
    }

    /// Replays a file that is not to be kept, with its secrets.
    pub fn try_out(
        &self,
        flags: &[OsString],
        file: &ReproducerFile,
        limit: Duration,
    ) -> Result<Replayed, ReplayError> {
        let folder = self.folder()?;
        let path = folder.path().join(REDUCED);
        file.write_whole(&mut std::fs::File::create(&path)?)?;
        self.start(&[flags, &[path.into()]].concat(), Stdio::null(), folder.path(), limit)
    }

    /// Replays `file`, which is `candidate`'s or a reduction of it, in `copy`. `None` if that has no
    /// such passes.
    pub fn try_in(
        &self,
        copy: &CompilerCopy,
        (candidate, file): (&Candidate, &ReproducerFile),
        limit: Duration,
    ) -> Result<Option<Replayed>, ReplayError> {
        let Some(trial) = copy.trial(candidate, file)? else { return Ok(None) };
        let ReplayEnd { keys, status, timed_out, elapsed } =
            (self.watch)(Subject::Trial(trial), limit)?;
        let errors = match (status.code(), status.signal()) {
            (Some(code), _) if code == i32::from(in_copy::NOT_PARSED) => {
                "its IR does not parse or verify"
            }
            (_, Some(libc::SIGSYS)) => {
                "the pass needs a thread, a file or a process, which the copy may not have"
            }
            _ => "",
        };
        let timed_out = timed_out.then_some(limit);
        Ok(Some(Replayed { keys, status, timed_out, elapsed, errors: errors.into() }))
    }

    /// Why replays are not confined, if they are not.
    pub fn lack_of_confinement(&self) -> Option<ConfineError> {
        Confinement::to(self.scratch).err()
    }

    fn folder(&self) -> io::Result<tempfile::TempDir> {
        tempfile::tempdir_in(std::path::absolute(self.scratch)?)
    }

    fn start(
        &self,
        arguments: &[OsString],
        output: Stdio,
        folder: &Path,
        limit: Duration,
    ) -> Result<Replayed, ReplayError> {
        let confinement = match Confinement::to(folder) {
            Ok(confinement) => Some(confinement),
            Err(_) if self.unconfined => None,
            Err(why) => return Err(ReplayError::Unconfined(why)),
        };
        let Invocation { program, directory, environment, .. } = self.tool;
        let mut command = Command::new(program);
        if let [name, through_loader @ ..] = self.tool.command_line().program() {
            command.arg0(name).args(through_loader);
        }
        // The command may have worked in a folder of its own, and removed it.
        command.args(arguments).current_dir(if directory.is_dir() { directory } else { folder });
        if let Some(environment) = environment {
            command.env_clear().envs(environment.iter().cloned());
        }
        // A crash handler's backtrace takes seconds, and nobody reads it.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1").env("TMPDIR", folder);
        let (errors, stderr) = Output::keep(MAX_ERRORS)?;
        confine::prepare(command.stdin(Stdio::null()).stdout(output).stderr(stderr), confinement);
        log::debug!("running {}", self.tool.spell(arguments));
        let ReplayEnd { keys, status, timed_out, elapsed } = (self.watch)(command.into(), limit)?;
        let errors = errors.text();
        Ok(Replayed { keys, status, timed_out: timed_out.then_some(limit), elapsed, errors })
    }
}

impl Replayed {
    /// That of its most telling failure.
    pub fn key(&self) -> Option<&FailureKey> {
        self.keys.first()
    }

    /// Where `wanted` is among its failures. A pass that fails may leave IR that crashes the teardown.
    pub fn rank_of(&self, wanted: &FailureKey) -> Option<usize> {
        self.keys.iter().position(|found| wanted.is_same(found))
    }

    /// In a few words, to follow "the replay".
    pub fn outcome(&self) -> String {
        match (self.key(), self.timed_out) {
            (key, Some(limit)) => {
                let hang = key.and_then(|it| it.hang.as_ref());
                let how = hang.map(|hang| format!(", and {hang}")).unwrap_or_default();
                format!("did not end within {:.0} s{how}", limit.as_secs_f64())
            }
            (Some(FailureKey { kind: FailureKind::Crash, signature, .. }), _) => {
                format!("crashed as {signature}")
            }
            (None, _) if self.status.success() => "succeeded".into(),
            _ => match self.first_error() {
                Some(error) => format!("failed with: {error}"),
                None => format!("ended with {}", self.status),
            },
        }
    }

    /// What the tool said first, without the name of the file.
    fn first_error(&self) -> Option<String> {
        let mut lines = self.errors.lines();
        let line = lines.clone().find(|line| line.contains("error")).or(lines.next())?;
        let line = line.split_once("error: ").map_or(line, |(_, rest)| rest);
        Some(crate::print::clip(&mask_text(&printable(line)), 200))
    }
}

/// The start of what a tool writes to a pipe. The rest is dropped, so it needs no room anywhere.
struct Output(mpsc::Receiver<Vec<u8>>);

impl Output {
    fn keep(most: u64) -> io::Result<(Self, PipeWriter)> {
        let ((mut reader, writer), (sender, receiver)) = (io::pipe()?, mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            let mut start = Vec::new();
            let read = (&mut reader).take(most).read_to_end(&mut start);
            // Nobody may be waiting any more.
            let _ = sender.send(start);
            read.and_then(|_| io::copy(&mut reader, &mut io::sink()))
        })?;
        Ok((Self(receiver), writer))
    }

    /// Once the tool has ended. It is empty if something that the tool left behind holds the pipe.
    fn text(self) -> String {
        const PATIENCE: Duration = Duration::from_secs(10);
        String::from_utf8_lossy(&self.0.recv_timeout(PATIENCE).unwrap_or_default()).into_owned()
    }
}
