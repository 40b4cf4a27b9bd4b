//! Opens the process that the command line names, and passes on its warnings.

use std::path::PathBuf;

use super::Error;
use super::args::{self, Options, Style};
use super::error::warn;
use crate::print;
use crate::session::{Files, Session, Source};
use crate::target::Search;

impl Session {
    /// Runs `command` on the core or the pid, and passes on the warnings that arise.
    pub(super) fn run<T>(
        core: Option<PathBuf>,
        options: &Options,
        command: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let source = match (core, options.pid) {
            (Some(core), None) => Source::Core(args::or_standard(core, "/dev/stdin")),
            (None, Some(pid)) => Source::Pid(pid),
            (Some(_), Some(_)) => return Err(Error::usage("give a core file or --pid, not both")),
            (None, None) => return Err(Error::usage("give a core file, or --pid N")),
        };
        let Style { locs: locations, elide, custom, no_exec } = options.style;
        let style = print::Options { locations, elide, custom, exec: !no_exec };
        let session = Self::open(source, &(&options.files).into(), style)?;
        session.new_warnings().into_iter().for_each(warn);
        let result = command(&session);
        session.new_warnings().into_iter().for_each(warn);
        result
    }
}

impl From<&args::Files> for Files {
    fn from(files: &args::Files) -> Self {
        let args::Files { exe, sysroot, debug_dir, layouts, ignore_build_ids } = files.clone();
        Self {
            search: Search {
                exe,
                sysroot,
                ignore_build_ids,
                observer: crate::session::debug_options().observer,
            },
            debug_dirs: debug_dir,
            layouts,
        }
    }
}
