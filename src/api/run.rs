//! Runs a compiler, and explains its failure.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use super::{Cause, Error, ErrorKind, OpenOptions, PrintOptions, Result};
use crate::bisect::caches::NoCaches;
use crate::bisect::{Gate, Skip, Stopped};
use crate::control::{LaunchError, Remote, Subject};
use crate::events::{Listener, SymbolCache, follow};
use crate::failure::{Outcome, RunFiles, Runner};
use crate::parallel::on_own_thread;
use crate::print;
use crate::target::live::procfs;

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
    /// The process to follow in its place.
    pid: Option<u32>,
    remote: Remote,
    timeout: Option<Duration>,
    pub(super) print: PrintOptions,
    folder: Option<PathBuf>,
    opt: Option<PathBuf>,
    unconfined: bool,
    reduce: bool,
    core: bool,
    skip: Vec<String>,
}

impl Run {
    /// With no time limit, and no files written.
    pub fn new(command: Command) -> Self {
        let (remote, timeout, print, folder, opt, unconfined, reduce, core) = Default::default();
        Self {
            command,
            pid: None,
            remote,
            timeout,
            print,
            folder,
            opt,
            unconfined,
            reduce,
            core,
            skip: Vec::new(),
        }
    }

    /// For a process that is running already. It is followed until it ends or [`Remote::let_go`] is
    /// called, and then runs on with its code as it was. All its failures are reported.
    pub fn attach(pid: u32) -> Self {
        let line = procfs::read(pid, "cmdline");
        let mut words = line
            .strip_suffix(&[0])
            .unwrap_or(&line)
            .split(|&byte| byte == 0)
            .map(OsStr::from_bytes);
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        Self { pid: Some(pid), ..Self::new(command) }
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

    /// Withholds a pass, a pattern, `fold:OP`, or the step or the rewrite with this key. The caches of
    /// Triton and JAX are then turned off.
    pub fn skip(mut self, name: impl Into<String>) -> Self {
        self.skip.push(name.into());
        self
    }

    /// Lets another thread reach the command through `remote`.
    pub fn remote(self, remote: Remote) -> Self {
        Self { remote, ..self }
    }

    /// Runs the command to its end. That it fails is no error of this call.
    pub fn execute(self, options: &OpenOptions) -> Result<Outcome> {
        let (outcome, ()) = self.execute_with(options, |follow| follow(None))?;
        outcome.unexplained.iter().for_each(|line| options.warn(line.into()));
        Ok(outcome)
    }

    /// `work` runs on the thread that follows the command. It is given what does so, to which it
    /// may hand a listener that hears each event too.
    pub(super) fn execute_with<T: Send>(
        self,
        options: &OpenOptions,
        work: impl FnOnce(&mut Follow) -> Result<T, LaunchError> + Send,
    ) -> Result<(Outcome, T)> {
        let Self {
            mut command,
            pid,
            remote,
            timeout,
            print,
            folder,
            opt,
            unconfined,
            reduce,
            core,
            skip,
        } = self;
        let caches = (!skip.is_empty()).then(NoCaches::new).transpose();
        let caches = caches.map_err(|error| Stopped::from(error).public())?;
        caches.iter().for_each(|caches| caches.apply(&mut command));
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
        let began = SystemTime::now();
        let followed = on_own_thread(|| {
            let (mut command, mut watch) =
                (Some(pid.map_or(command.into(), Subject::Process)), runner.watch());
            let mut gate = caches.is_some().then(|| Gate::new(Skip::new(&skip), !options.no_exec));
            let finished = work(&mut |other| {
                // The watch lets the command's last processes go, so it comes last.
                let mut listeners: Vec<_> =
                    other.into_iter().map(|it| it as &mut dyn Listener).collect();
                listeners.extend(gate.as_mut().map(|it| it as &mut dyn Listener));
                listeners.push(&mut watch);
                let (remote, symbols) = (runner.remote.clone(), runner.symbols.clone());
                command
                    .take()
                    .map_or(Ok(()), |command| follow(command, remote, symbols, &mut listeners))
            })?;
            Ok((watch.into_watched(), gate.map(|it| it.policy.unmet()), finished))
        });
        let (watched, unskipped, finished) =
            followed.map_err(LaunchError::from).flatten().map_err(Cause::public)?;
        let unskipped = unskipped.unwrap_or_default();
        Ok((Outcome { unskipped, ..runner.conclude(watched, began) }, finished))
    }
}

type Follow<'a> = dyn FnMut(Option<&mut dyn Listener>) -> Result<(), LaunchError> + 'a;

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
