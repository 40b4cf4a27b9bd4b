//! Opens the process that the command line, or a Python script, names.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use elsa::sync::FrozenVec;

use crate::debuginfo::{DebugFiles, DebugOptions, Debuginfod, Program};
use crate::discover::{NoRoots, Root, find_roots};
use crate::escape::printable_path;
use crate::ir::Snapshot;
use crate::layout::{Catalog, LayoutFileError};
use crate::message::{Message, Term, message};
use crate::print::{self, Renderer};
use crate::progress::Observer;
use crate::target::{OpenError, Search, Target, attach, open_core};
use crate::triage::Triage;

pub enum Source {
    Core(PathBuf),
    Pid(u32),
}

/// Where to look for what the process needs.
#[derive(Clone, Default)]
pub struct Files {
    pub search: Search,
    pub debug_dirs: Vec<PathBuf>,
    pub layouts: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    LayoutFile(#[from] LayoutFileError),
    #[error("{} is not a directory", printable_path(.0))]
    DebugDir(PathBuf),
}

impl Error {
    pub fn message(&self) -> Message {
        match self {
            Self::Open(error) => error.message(),
            Self::LayoutFile(_) => self.to_string().into(),
            Self::DebugDir(_) => message![Term::DebugDir, " ", self.to_string()],
        }
    }
}

pub struct Session {
    pub snapshot: Snapshot,
    pub renderer: Renderer,
    /// For other options than the session's own.
    renderers: FrozenVec<Box<Renderer>>,
    told: Mutex<BTreeSet<Message>>,
}

impl Session {
    pub fn open(source: Source, files: &Files, options: print::Options) -> Result<Self, Error> {
        let catalog = Catalog::with_files(&files.layouts)?;
        let target = match source {
            Source::Core(core) => open_core(
                &core,
                &Search { observer: debug_options().observer, ..files.search.clone() },
            )?,
            Source::Pid(pid) => attach(pid, &files.search)?,
        };
        Ok(Self {
            snapshot: Snapshot::new(Arc::new(files.program(target)?), catalog),
            renderer: Renderer::new(options),
            renderers: FrozenVec::new(),
            told: Mutex::default(),
        })
    }

    pub fn roots(&self) -> Result<Vec<Root<'_>>, NoRoots> {
        self.roots_by(&Triage::new(&self.snapshot))
    }

    /// [`Self::roots`], for a caller that needs the triage too.
    pub fn roots_by<'s>(&'s self, triage: &Triage<'s>) -> Result<Vec<Root<'s>>, NoRoots> {
        find_roots(&self.snapshot, triage.current())
    }

    /// A renderer with these options, which is kept for its caches and its sandbox.
    #[cfg(feature = "python")]
    pub fn renderer_with(&self, options: print::Options) -> &Renderer {
        let known = self.all_renderers().find(|renderer| renderer.options() == options);
        known.unwrap_or_else(|| self.renderers.push_get(Box::new(Renderer::new(options))))
    }

    fn all_renderers(&self) -> impl Iterator<Item = &Renderer> {
        std::iter::once(&self.renderer).chain(&self.renderers)
    }

    /// What has been found amiss since the last call.
    pub fn new_warnings(&self) -> Vec<Message> {
        let snapshot = &self.snapshot;
        let mut warnings = snapshot.target().warnings();
        // Where no context fits, that is the error.
        if snapshot.contexts().next().is_some() {
            let left_out = |(addr, why): (_, crate::layout::Undecodable)| {
                message![format!("the context at {addr} is left out: "), why.message()]
            };
            warnings.extend(snapshot.undecodable_contexts().into_iter().map(left_out));
        }
        warnings.extend(snapshot.program().warnings());
        warnings.extend(self.all_renderers().flat_map(Renderer::warnings));
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        warnings.retain(|warning| told.insert(warning.clone()));
        warnings
    }
}

impl Files {
    pub fn program(&self, target: Arc<dyn Target>) -> Result<Program, Error> {
        if let Some(missing) = self.debug_dirs.iter().find(|dir| !dir.is_dir()) {
            return Err(Error::DebugDir(missing.clone()));
        }
        let sysroot = target.root().map(PathBuf::from);
        let files = DebugFiles::new(DebugOptions {
            debug_dirs: self.debug_dirs.clone(),
            sysroot,
            ..debug_options()
        });
        Ok(Program::new(target, files))
    }
}

/// What the environment asks for, with progress bars.
pub fn debug_options() -> DebugOptions {
    let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    let urls = std::env::var("DEBUGINFOD_URLS").ok().filter(|urls| !urls.trim().is_empty());
    let for_system = std::env::var_os("IRDUMP_DEBUGINFOD").is_some_and(|value| value == "all");
    DebugOptions {
        cache_dir: path("IRDUMP_CACHE_DIR").or_else(|| Some(caches()?.join("irdump"))),
        debuginfod: urls.map(|urls| Debuginfod { urls, for_system }),
        observer: Observer::new(crate::cli::progress::bars()),
        ..DebugOptions::default()
    }
}
