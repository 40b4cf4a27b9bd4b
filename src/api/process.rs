//! A program, and what is kept from one of its stops to the next.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::host::Adapter;
use super::{Cause, Error, ErrorKind, Host, OpenOptions, Result, Stop};
use crate::debuginfo::{DebugFiles, Program};
use crate::ir::Snapshot;
use crate::layout::Catalog;
use crate::message::Message;
use crate::target::{self, Hosted, Loaded, Target};

/// A program that holds MLIR: a core, a process that is held still, or a debugger's inferior.
///
/// ```no_run
/// # use irdump::{OpenOptions, Process};
/// let process = Process::open("core.zst", &OpenOptions::from_env())?;
/// print!("{}", process.stop()?.crash());
/// # Ok::<(), irdump::Error>(())
/// ```
pub struct Process {
    setup: Arc<Setup>,
    stop: OnceLock<Stop>,
    /// `None` if it has only one stop.
    inferior: Option<Inferior>,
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
        Ok(Self { setup, stop: OnceLock::new(), inferior: Some(inferior) })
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
        Ok(Self { setup, stop: stop.into(), inferior: None })
    }

    /// The process as it is now. For a core or an attached process this cannot fail.
    pub fn stop(&self) -> Result<&Stop> {
        let (None, Some(inferior)) = (self.stop.get(), &self.inferior) else {
            return self
                .stop
                .get()
                .ok_or_else(|| Error::new(ErrorKind::Open, "the process has ended"));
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
