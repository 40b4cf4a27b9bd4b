//! What is known of the inferior, and for how long.

use std::sync::Arc;

use super::{Debugger, Error, Settings};
use crate::debuginfo::{DebugFiles, Program};
use crate::ir::Snapshot;
use crate::print::Renderer;
use crate::target::{Arch, Host, Hosted, Loaded};

/// The inferior as it is now.
#[derive(Clone, Copy)]
pub struct Stop<'a> {
    pub snapshot: &'a Snapshot,
    pub renderer: &'a Renderer,
}

/// One process with one set of libraries.
pub struct Process {
    identity: i64,
    loaded: Arc<Loaded>,
    /// Of the latest stop. It outlives that stop only to hand its layouts to the next.
    snapshot: Snapshot,
    /// The stop that `snapshot` is of, while it lasts.
    current: Option<(Option<i64>, Renderer)>,
}

impl Process {
    /// Brings `known` up to date with the debugger.
    pub(super) fn stop<'a>(
        known: &'a mut Option<Self>,
        debugger: &Arc<dyn Debugger>,
        files: &Arc<DebugFiles>,
        settings: &Settings,
    ) -> Result<Stop<'a>, Error> {
        let no_process = || Error::of("no process to read; run the program, or open a core");
        let moment = debugger.moment().ok_or_else(no_process)?;
        let host = debugger.clone() as Arc<dyn Host>;
        let program = |loaded: &Arc<Loaded>| {
            let target = Arc::new(Hosted::new(host.clone(), loaded.clone()));
            Arc::new(Program::new(target, files.clone()))
        };
        let process = match known.take().filter(|process| process.identity == moment.process) {
            Some(process) if process.is_at(moment.stop) => process,
            Some(Self { identity, loaded, snapshot, .. }) => {
                let snapshot = snapshot.later(program(&loaded));
                Self { identity, loaded, snapshot, current: None }
            }
            None => {
                let loaded = Loaded::discover(&host, arch(&debugger.architecture())?);
                let snapshot = Snapshot::new(program(&loaded), settings.catalog.clone());
                if snapshot.target().modules().is_empty() {
                    return Err(Error::of("cannot find the program's files in its memory"));
                }
                Self { identity: moment.process, loaded, snapshot, current: None }
            }
        };
        let Self { snapshot, current, .. } = known.insert(process);
        let (_, renderer) =
            current.get_or_insert_with(|| (moment.stop, Renderer::new(settings.options())));
        Ok(Stop { snapshot, renderer })
    }

    pub fn leave_stop(&mut self) {
        self.current = None;
    }

    fn is_at(&self, stop: Option<i64>) -> bool {
        stop.is_some() && self.current.as_ref().is_some_and(|(current, _)| *current == stop)
    }
}

fn arch(name: &str) -> Result<Arch, Error> {
    match name {
        _ if name.contains("x86-64") || name.contains("x86_64") => Ok(Arch::X86_64),
        _ if name.starts_with("aarch64") || name.starts_with("arm64") => Ok(Arch::AArch64),
        _ => Err(Error(format!("irdump reads x86-64 and AArch64 programs, not {name}"))),
    }
}
