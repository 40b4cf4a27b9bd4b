//! A program, and what is kept from one of its stops to the next.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::host::Adapter;
use super::launch::{Launched, Reply};
use super::{Cause, Error, ErrorKind, Event, Host, OpenOptions, Result, Stop};
use crate::debuginfo::{DebugFiles, Program};
use crate::events::SymbolCache;
use crate::ir::Snapshot;
use crate::layout::Catalog;
use crate::message::Message;
use crate::target::{self, Hosted, Loaded, Target};

/// A program that holds MLIR: a core, a process that is held still, or a debugger's inferior.
///
/// ```no_run
/// # use irdump::{OpenOptions, Process};
/// let process = Process::open("core.zst", &OpenOptions::from_env())?;
/// print!("{}", process.stop()?.crash()?);
/// # Ok::<(), irdump::Error>(())
/// ```
pub struct Process {
    setup: Arc<Setup>,
    stop: OnceLock<Stop>,
    /// `None` if it has only one stop.
    inferior: Option<Inferior>,
    launched: Option<Launched>,
}

/// What all the stops of a process share.
pub(crate) struct Setup {
    pub options: OpenOptions,
    /// The file that it was opened from.
    pub core: OnceLock<PathBuf>,
    catalog: Catalog,
    files: Arc<DebugFiles>,
    told: Mutex<BTreeSet<Message>>,
}

struct Inferior {
    host: Arc<Adapter>,
    loaded: OnceLock<Arc<Loaded>>,
    /// Of the stop before, only to hand its layouts on.
    previous: Option<Snapshot>,
}

impl Process {
    /// Opens a core file, compressed or not, or a bundle. Only its headers are read.
    pub fn open(core: impl AsRef<Path>, options: &OpenOptions) -> Result<Self> {
        let process = Self::of(options, || target::open_core(core.as_ref(), &options.search))?;
        process.setup.core.get_or_init(|| core.as_ref().into());
        Ok(process)
    }

    /// For a caller that keeps the core.
    pub(super) fn of_core(core: Arc<target::Core>, options: &OpenOptions) -> Result<Self> {
        Self::of(options, || Ok(core))
    }

    /// Stops a running process, which runs on unchanged once the result is dropped.
    pub fn attach(pid: u32, options: &OpenOptions) -> Result<Self> {
        Self::of(options, || target::attach(pid, &options.search))
    }

    /// Reads whatever process a debugger has. The debugger says when that has changed, with
    /// [`forget_stop`](Self::forget_stop) and [`forget_files`](Self::forget_files).
    pub fn hosted(host: Arc<dyn Host>, options: &OpenOptions) -> Result<Self> {
        let setup = Setup::new(options, options.catalog()?, options.debug_files(None)?);
        let host = Arc::new(Adapter(host));
        let inferior = Inferior { host, loaded: OnceLock::new(), previous: None };
        Ok(Self { setup, stop: OnceLock::new(), inferior: Some(inferior), launched: None })
    }

    /// Starts a command under ptrace, with all its threads and processes. It runs only during
    /// [`resume`](Self::resume), and is killed if the result is dropped before it ends.
    ///
    /// ```no_run
    /// # use irdump::{EventKind, OpenOptions, Process};
    /// let mut command = std::process::Command::new("mlir-opt");
    /// command.args(["--cse", "input.mlir"]);
    /// let mut process = Process::launch(command, &OpenOptions::from_env())?;
    /// while let Some(event) = process.resume()? {
    ///     if let (EventKind::PassEnds, Some(op)) = (event.kind, event.operation(process.stop()?)) {
    ///         println!("{:?} left {} ops", event.name, op.walk().count());
    ///     }
    /// }
    /// # Ok::<(), irdump::Error>(())
    /// ```
    pub fn launch(command: Command, options: &OpenOptions) -> Result<Self> {
        let setup = Setup::new(options, options.catalog()?, options.debug_files(None)?);
        let symbols = SymbolCache::new(setup.files.clone(), setup.catalog.clone());
        let launched = Some(Launched::new(command, symbols, !options.no_exec)?);
        Ok(Self { setup, stop: OnceLock::new(), inferior: None, launched })
    }

    /// Lets a launched command run to its next event, at which [`stop`](Self::stop) is the process
    /// that had it, with all its threads held. Returns `None` once the command has ended.
    pub fn resume(&mut self) -> Result<Option<Event>> {
        let not_launched =
            || Error::new(ErrorKind::InvalidInput, "only a launched process can be resumed");
        let launched = self.launched.as_mut().ok_or_else(not_launched)?;
        self.stop.take();
        let (reply, gaps) = launched.resume()?;
        self.setup.tell(gaps);
        match reply {
            Reply::Stopped(event, snapshot) => {
                self.stop = Stop::new(*snapshot, self.setup.clone()).into();
                Ok(Some(event))
            }
            Reply::Finished(status) => {
                launched.status = Some(status);
                Ok(None)
            }
        }
    }

    /// Whether the patterns of a launched command have events too, from now on. They are many.
    pub fn follow_patterns(&mut self, follows: bool) {
        self.launched.iter_mut().for_each(|launched| launched.follows_patterns = follows);
    }

    /// How a launched command ended, once it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.launched.as_ref()?.status
    }

    fn of(
        options: &OpenOptions,
        open: impl FnOnce() -> Result<Arc<dyn Target>, target::OpenError>,
    ) -> Result<Self> {
        let catalog = options.catalog()?;
        let target = open().map_err(Cause::public)?;
        let setup = Setup::new(options, catalog, options.debug_files(Some(&*target))?);
        let stop = Stop::new(setup.snapshot(target, None), setup.clone());
        stop.tell_warnings();
        Ok(Self { setup, stop: stop.into(), inferior: None, launched: None })
    }

    /// The process as it is now. For a core or an attached process this cannot fail.
    pub fn stop(&self) -> Result<&Stop> {
        let (None, Some(inferior)) = (self.stop.get(), &self.inferior) else {
            return self
                .stop
                .get()
                .ok_or_else(|| Error::new(ErrorKind::Open, "the command is not at an event"));
        };
        let host = inferior.host.clone() as Arc<dyn target::Host>;
        let loaded = match inferior.loaded.get() {
            Some(loaded) => loaded.clone(),
            None => Loaded::discover(&host, inferior.host.arch()?),
        };
        let target = Arc::new(Hosted::new(host, loaded.clone()));
        if target.modules().is_empty() {
            let why = "cannot find the program's files in its memory";
            return Err(Error::new(ErrorKind::Open, why));
        }
        let _ = inferior.loaded.set(loaded);
        let snapshot = self.setup.snapshot(target, inferior.previous.as_ref());
        Ok(self.stop.get_or_init(|| Stop::new(snapshot, self.setup.clone())))
    }

    /// Says that a hosted process has run, or that its memory was written to.
    pub fn forget_stop(&mut self) {
        if let Some(inferior) = &mut self.inferior
            && let Some(stop) = self.stop.take()
        {
            inferior.previous = Some(stop.into_snapshot());
        }
    }

    /// Says that a hosted process has loaded or unloaded a library, or is now another process.
    /// Files that are still the same are not parsed again.
    pub fn forget_files(&mut self) {
        self.forget_stop();
        if let Some(inferior) = &mut self.inferior {
            (inferior.loaded, inferior.previous) = (OnceLock::new(), None);
        }
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").field("stop", &self.stop.get()).finish_non_exhaustive()
    }
}

impl Setup {
    pub fn new(options: &OpenOptions, catalog: Catalog, files: Arc<DebugFiles>) -> Arc<Self> {
        let (core, told) = Default::default();
        Arc::new(Self { options: options.clone(), core, catalog, files, told })
    }

    /// `previous` is of the same process, with the same modules.
    pub fn snapshot(&self, target: Arc<dyn Target>, previous: Option<&Snapshot>) -> Snapshot {
        let program = Arc::new(Program::new(target, self.files.clone()));
        match previous {
            Some(previous) => previous.later(program),
            None => Snapshot::new(program, self.catalog.clone()),
        }
    }

    /// Passes on those of `warnings` that are new.
    pub fn tell(&self, mut warnings: Vec<Message>) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        warnings.retain(|warning| !told.contains(warning) && told.insert(warning.clone()));
        drop(told);
        warnings.into_iter().for_each(|warning| self.options.warn(warning));
    }
}
