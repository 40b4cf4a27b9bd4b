//! Opens the process that the command line names.

use std::path::PathBuf;

use super::args::{self, Options, Style};
use super::error::warn;
use super::{Error, progress};
use crate::{OpenOptions, PrintOptions, Process, Stop};

impl Options {
    /// Runs `command` on the core or the pid.
    pub(super) fn with_stop<T>(
        &self,
        core: Option<PathBuf>,
        command: impl FnOnce(&Stop) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let process = match (core, self.pid) {
            (Some(core), None) => {
                Process::open(args::or_standard(core, "/dev/stdin"), &self.open_options())?
            }
            (None, Some(pid)) => Process::attach(pid, &self.open_options())?,
            (Some(_), Some(_)) => return Err(Error::usage("give a core file or --pid, not both")),
            (None, None) => return Err(Error::usage("give a core file, or --pid N")),
        };
        command(process.stop()?)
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
