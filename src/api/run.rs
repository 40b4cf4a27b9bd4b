//! Runs a compiler, and explains its failure.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::{Cause, Error, ErrorKind, OpenOptions, PrintOptions, Result};
use crate::control::{LaunchError, Remote};
use crate::events::SymbolCache;
use crate::failure::{Outcome, RunFiles, Runner, Witness};
use crate::print;

/// A command to be run under ptrace, as `irdump run` runs it.
///
/// All its threads and processes are followed. They keep their input, output and signals, and are
/// killed if this process is. If following them fails, they are let go and finish. It needs x86-64
/// Linux.
///
/// ```no_run
/// use irdump::{OpenOptions, Run};
///
/// let mut command = std::process::Command::new("mlir-opt");
/// command.args(["--canonicalize", "input.mlir"]);
/// let outcome = Run::new(command).folder("bug").execute(&OpenOptions::from_env())?;
/// if let Some(report) = &outcome.report {
///     eprintln!("{report}");
/// }
/// # Ok::<(), irdump::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Run {
    pub(super) command: Command,
    remote: Remote,
    timeout: Option<Duration>,
    pub(super) print: PrintOptions,
    folder: Option<PathBuf>,
    opt: Option<PathBuf>,
    unconfined: bool,
    reduce: bool,
    core: bool,
}

impl Run {
    /// With no time limit, and no files written.
    pub fn new(command: Command) -> Self {
        let (remote, timeout, print, folder, opt, unconfined, reduce, core) = Default::default();
        Self { command, remote, timeout, print, folder, opt, unconfined, reduce, core }
    }

    /// Takes the command for a hang after this long, and ends it.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Has a failure's report, IR and reproducer written to a new numbered folder in this one, and
    /// the reproducer tried. No file is ever replaced.
    pub fn folder(self, path: impl Into<PathBuf>) -> Self {
        Self { folder: Some(path.into()), ..self }
    }

    /// How the folder's `before.mlir` and `after.mlir` are printed.
    pub fn print(self, print: PrintOptions) -> Self {
        Self { print, ..self }
    }

    /// Names the `*-opt` tool that replays a reproducer, for a compiler that is not one.
    pub fn opt(self, tool: Option<PathBuf>) -> Self {
        Self { opt: tool, ..self }
    }

    /// Whether the reproducer is replayed even where the kernel cannot keep that from changing files.
    pub fn unconfined(self, unconfined: bool) -> Self {
        Self { unconfined, ..self }
    }

    /// Whether the folder also gets the reproducer reduced. That takes many replays.
    pub fn reduce(self, reduce: bool) -> Self {
        Self { reduce, ..self }
    }

    /// Whether the folder also gets a core of the process that failed.
    pub fn core(self, core: bool) -> Self {
        Self { core, ..self }
    }

    /// Lets another thread reach the command through `remote`.
    pub fn remote(self, remote: Remote) -> Self {
        Self { remote, ..self }
    }

    /// Runs the command to its end. That it fails is no error of this call.
    pub fn execute(self, options: &OpenOptions) -> Result<Outcome> {
        Ok(self.execute_with(options, || (), drop)?.0)
    }

    /// The witness is made, and finished, on the thread that follows the command.
    pub(crate) fn execute_with<W: Witness, T: Send>(
        self,
        options: &OpenOptions,
        witness: impl FnOnce() -> W + Send,
        finish: impl FnOnce(W) -> T + Send,
    ) -> Result<(Outcome, T)> {
        let Self { command, remote, timeout, print, folder, opt, unconfined, reduce, core } = self;
        let PrintOptions { locations, elide, custom, .. } = print;
        remote.spare(timeout);
        let runner = Runner {
            symbols: SymbolCache::new(options.debug_files(None)?, options.catalog()?),
            remote,
            timeout,
            print: print::Options { locations, elide, custom, exec: !options.no_exec },
            files: folder.map(|folder| RunFiles { folder, opt, unconfined, reduce, core }),
            observer: options.search.observer.clone(),
            warn: &|warning| options.warn(warning),
        };
        runner.execute(command, witness, finish).map_err(Cause::public)
    }
}

impl Cause for LaunchError {
    fn public(self) -> Error {
        let kind = match self {
            Self::NotFound(_) => ErrorKind::CommandNotFound,
            Self::NotExecutable { .. } => ErrorKind::NotExecutable,
            _ => ErrorKind::Open,
        };
        Error::new(kind, self.to_string())
    }
}
