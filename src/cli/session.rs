//! Opens the process that the command line names.

use std::path::PathBuf;
use std::sync::Arc;

use super::Error;
use super::args::{Files, Options};
use super::error::warn;
use crate::analysis::{NoRoots, Root, Triage, find_roots};
use crate::debuginfo::{DebugFiles, DebugOptions, Program};
use crate::ir::Snapshot;
use crate::layout::Catalog;
use crate::print::{self, Renderer};
use crate::target::{Search, Target, attach, open_core};

pub struct Session {
    pub snapshot: Snapshot,
    pub renderer: Renderer,
}

impl Session {
    /// Runs `command` on the core or the pid, and passes on the warnings that arise.
    pub fn run<T>(
        core: Option<PathBuf>,
        options: &Options,
        command: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let catalog = Catalog::with_files(&options.files.layouts)?;
        let target = match (core, options.pid) {
            (Some(core), None) => open_core(&core, &options.files.search())?,
            (None, Some(pid)) => attach(pid, &options.files.search())?,
            (Some(_), Some(_)) => return Err(Error::usage("give a core file or --pid, not both")),
            (None, None) => return Err(Error::usage("give a core file, or --pid N")),
        };
        target.process().warnings.iter().for_each(warn);
        let style = &options.style;
        let session = Self {
            snapshot: Snapshot::new(Arc::new(options.files.program(target)?), catalog),
            renderer: Renderer::new(print::Options {
                locations: style.locs,
                elide: style.elide,
                custom: style.custom,
                exec: !style.no_exec,
            }),
        };
        let result = command(&session);
        session.snapshot.program().warnings().iter().for_each(warn);
        session.renderer.warnings().iter().for_each(warn);
        result
    }

    pub fn roots(&self) -> Result<Vec<Root<'_>>, NoRoots> {
        self.roots_by(&Triage::new(&self.snapshot))
    }

    /// [`Self::roots`], for a caller that needs the triage too.
    pub fn roots_by<'s>(&'s self, triage: &Triage<'s>) -> Result<Vec<Root<'s>>, NoRoots> {
        let roots = find_roots(&self.snapshot, triage.current())?;
        for (addr, unfit) in self.snapshot.unfit_contexts() {
            warn(format_args!("the context at {addr} is left out: {unfit}"));
        }
        Ok(roots)
    }
}

impl Files {
    pub fn search(&self) -> Search {
        Search {
            exe: self.exe.clone(),
            sysroot: self.sysroot.clone(),
            ignore_build_ids: self.ignore_build_ids,
        }
    }

    pub fn program(&self, target: Arc<dyn Target>) -> Result<Program, Error> {
        if let Some(missing) = self.debug_dir.iter().find(|dir| !dir.is_dir()) {
            return Err(Error::Other(format!(
                "--debug-dir {} is not a directory",
                missing.display()
            )));
        }
        let sysroot = target.root().map(PathBuf::from);
        let files = DebugFiles::new(DebugOptions { debug_dirs: self.debug_dir.clone(), sysroot });
        Ok(Program::new(target, files))
    }
}
