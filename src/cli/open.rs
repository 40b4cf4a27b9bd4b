//! Opens the process that the command line names.

use std::path::PathBuf;

use super::args::{self, Options, Style};
use super::error::warn;
use super::{Error, progress};
use crate::api::{Fidelity, OpenOptions, PrintOptions, Process, Stop};

impl Options {
    /// Runs `command` on the core or the pid. It does no better than its stop allows.
    pub(super) fn with_stop(
        &self,
        core: Option<PathBuf>,
        command: impl FnOnce(&Stop) -> Result<Fidelity, Error>,
    ) -> Result<Fidelity, Error> {
        let process = self.open(core, &self.open_options())?;
        let stop = process.stop()?;
        let outcome = command(stop).map(|fidelity| stop.graded(fidelity));
        stop.unless_ended(Ok(outcome))?
    }

    pub(super) fn open(&self, core: Option<PathBuf>, how: &OpenOptions) -> Result<Process, Error> {
        match (core, self.pid) {
            (Some(core), None) => Ok(Process::open(args::or_standard(core, "/dev/stdin"), how)?),
            (None, Some(pid)) => Ok(Process::attach(pid, how)?),
            (Some(_), Some(_)) => Err(Error::usage("give a core file or --pid, not both")),
            (None, None) => Err(Error::usage("give a core file, or --pid N")),
        }
    }

    /// With warnings and progress on standard error.
    pub(super) fn open_options(&self) -> OpenOptions {
        let args::Files { exe, sysroot, debug_dir, layouts, ignore_build_ids } = &self.files;
        let options = (OpenOptions::from_env().on_progress(progress::bars()))
            .on_warning(|warning| warn(warning.0))
            .ignore_build_ids(*ignore_build_ids)
            .exec(!self.style.no_exec);
        let options = exe.iter().fold(options, OpenOptions::exe);
        let options = sysroot.iter().fold(options, OpenOptions::sysroot);
        let options = debug_dir.iter().fold(options, OpenOptions::debug_dir);
        layouts.iter().fold(options, OpenOptions::layouts)
    }

    pub(super) fn print_options(&self) -> PrintOptions {
        let Style { locs, elide, custom, no_exec: _ } = self.style;
        PrintOptions::new().locations(locs).elide(elide).custom(custom)
    }
}
