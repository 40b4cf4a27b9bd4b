//! How to open a process, and how to print.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Cause, Error, ErrorKind, Result, Warning};
use crate::debuginfo::{DebugFiles, DebugOptions};
use crate::escape::printable_path;
use crate::layout::Catalog;
use crate::message::{Message, Term, message};
use crate::progress::{Observer, Progress};
use crate::target::{Debuginfod, Search, Target};

/// Where a process's files are, what may be done to read it, and whom to tell.
///
/// The default depends on no environment variable, keeps no cache, asks no server and prints
/// nothing.
///
/// ```
/// let options = irdump::OpenOptions::from_env()
///     .sysroot("artifacts/root")
///     .on_warning(|warning| eprintln!("warning: {warning}"));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct OpenOptions {
    pub(super) search: Search,
    pub(super) debug: DebugOptions,
    layouts: Vec<PathBuf>,
    pub(super) no_exec: bool,
    on_warning: Option<Arc<dyn Fn(Warning) + Send + Sync>>,
}

impl OpenOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The defaults, with the cache and the debuginfod servers that the `irdump` command would
    /// use. It reads `IRDUMP_CACHE_DIR`, `XDG_CACHE_HOME`, `HOME`, `DEBUGINFOD_URLS` and
    /// `IRDUMP_DEBUGINFOD`.
    pub fn from_env() -> Self {
        let path = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let caches = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
        let urls = std::env::var("DEBUGINFOD_URLS").ok().filter(|urls| !urls.trim().is_empty());
        let for_system = std::env::var_os("IRDUMP_DEBUGINFOD").is_some_and(|value| value == "all");
        let debug = DebugOptions {
            cache_dir: path("IRDUMP_CACHE_DIR").or_else(|| Some(caches()?.join("irdump"))),
            debuginfod: urls.map(|urls| Debuginfod::new(urls, for_system)),
            ..DebugOptions::default()
        };
        let search = Search { debuginfod: debug.debuginfod.clone(), ..Search::default() };
        Self { search, debug, ..Self::default() }
    }

    /// Names the executable, if it has moved.
    pub fn exe(mut self, path: impl Into<PathBuf>) -> Self {
        self.search.exe = Some(path.into());
        self
    }

    /// Names a directory that stands for the process's `/`, or that just holds its libraries.
    pub fn sysroot(mut self, dir: impl Into<PathBuf>) -> Self {
        self.search.sysroot = Some(dir.into());
        self
    }

    /// Adds a directory of separate debug files.
    pub fn debug_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.debug.debug_dirs.push(dir.into());
        self
    }

    /// Adds a file from `irdump layouts`, for an MLIR that is not known.
    pub fn layouts(mut self, file: impl Into<PathBuf>) -> Self {
        self.layouts.push(file.into());
        self
    }

    /// Whether to use a binary of another build where the right one is nowhere. Off by default.
    pub fn ignore_build_ids(mut self, ignore: bool) -> Self {
        self.search.ignore_build_ids = ignore;
        self
    }

    /// Keeps indexes of the binaries in `dir`, which speeds up later runs.
    pub fn cache_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.debug.cache_dir = Some(dir.into());
        self
    }

    /// Whether the program's own printers may run, in a confined copy of its memory. On by
    /// default. Without them, a dialect's types and attributes are marks that show their fields.
    pub fn exec(mut self, allow: bool) -> Self {
        self.no_exec = !allow;
        self
    }

    /// Has `callback` told of each distinct warning, before the call that found it returns.
    pub fn on_warning(mut self, callback: impl Fn(Warning) + Send + Sync + 'static) -> Self {
        self.on_warning = Some(Arc::new(callback));
        self
    }

    /// Has `callback` told how far long tasks have come. It is called often, and from any thread.
    pub fn on_progress(mut self, callback: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        self.search.observer = Observer::new(callback);
        self.debug.observer = self.search.observer.clone();
        self
    }

    pub(super) fn catalog(&self) -> Result<Catalog> {
        let catalog = Catalog::with_files(&self.layouts).map_err(Cause::public)?;
        catalog.warnings().for_each(|warning| self.warn(warning.into()));
        Ok(catalog)
    }

    /// A new store of parsed files, for `target` or for any that has this machine's `/`.
    pub(super) fn debug_files(&self, target: Option<&dyn Target>) -> Result<Arc<DebugFiles>> {
        if let Some(missing) = self.debug.debug_dirs.iter().find(|dir| !dir.is_dir()) {
            let why = message![Term::DebugDir, " ", printable_path(missing), " is not a directory"];
            return Err(Error::new(ErrorKind::Open, why));
        }
        let sysroot = target.and_then(Target::root).map(PathBuf::from);
        Ok(DebugFiles::new(DebugOptions { sysroot, ..self.debug.clone() }))
    }

    pub(super) fn wants_warnings(&self) -> bool {
        self.on_warning.is_some()
    }

    pub(super) fn warn(&self, warning: Message) {
        if let Some(callback) = &self.on_warning {
            callback(Warning(warning));
        }
    }
}

impl fmt::Debug for OpenOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenOptions")
            .field("exe", &self.search.exe)
            .field("sysroot", &self.search.sysroot)
            .field("debug_dirs", &self.debug.debug_dirs)
            .field("layouts", &self.layouts)
            .field("exec", &!self.no_exec)
            .finish_non_exhaustive()
    }
}

/// How to print. The default is MLIR's generic form in local scope, without locations.
///
/// ```
/// let options = irdump::PrintOptions::new().custom(true).elide(Some(16));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct PrintOptions {
    pub(crate) locations: bool,
    pub(crate) elide: Option<u64>,
    pub(crate) custom: bool,
    pub(crate) remarks: bool,
    /// Of those remarks, at least the ones on half-done rewrites.
    pub(crate) tags: bool,
}

impl PrintOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to print locations.
    pub fn locations(self, locations: bool) -> Self {
        Self { locations, ..self }
    }

    /// Elides constants that have more elements than this.
    pub fn elide(self, elide: Option<u64>) -> Self {
        Self { elide, ..self }
    }

    /// Whether to use each dialect's own assembly form, which needs [`OpenOptions::exec`]. What
    /// does not verify stays in generic form, under a remark.
    pub fn custom(self, custom: bool) -> Self {
        Self { custom, ..self }
    }

    /// Whether to put a `//` line above the op that the process crashed or stopped at.
    pub fn remarks(self, remarks: bool) -> Self {
        Self { remarks, ..self }
    }
}
