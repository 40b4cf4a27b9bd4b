//! What could not be seen of a command, so that nobody reports it as not having happened.

use super::Follower;
use crate::layout::events::EventKind;

/// Something that was missed, with the reason. Its text is a whole clause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Gap {
    #[error("this build has no {0} to stop at, so its calls were not seen")]
    NotFound(&'static str),
    #[error("no breakpoint could be set in {0}, so its calls were not seen")]
    NotHooked(&'static str),
    #[error("no probe could be placed in {function}, since {why}; so its calls were not seen")]
    NotProbed { function: &'static str, why: String },
    #[error("passes and patterns were not seen, since irdump's agent could not be placed: {0}")]
    NoAgent(String),
    #[error(
        "an event was not seen, since its thread had no stack left or its arguments were damaged"
    )]
    ProbeSkipped,
    #[error("some events were not seen, since the program has overwritten irdump's records")]
    Overwritten,
    #[error("passes and patterns that ran within hundreds of others were not seen")]
    TooDeep,
    #[error(
        "patterns ran outside any pass, and were not seen: this build has no MLIRContext::~MLIRContext to stop at"
    )]
    PatternsAlone,
    #[error("some patterns ran on ops that lay in no running pass's, and were not recorded")]
    UnknownStep,
    #[error(
        "the IR that {0} was given could not be read: it is damaged, or no layout fits this MLIR"
    )]
    NoContext(&'static str),
    #[error("the op that {function} works on could not be read: {why}")]
    UnreadableOp { function: &'static str, why: String },
    #[error("uses of erased ops were not seen in a process, since {0}")]
    NotGuarded(String),
    #[error("the IR could not be read, since its process was running or had ended")]
    NotStopped,
    #[error("any MLIR in {file} was not seen, since that file cannot be read: {why}")]
    UnreadableLibrary { file: String, why: String },
    #[error("nothing more was seen of {program}, since {why}")]
    ProcessNotFollowed { program: String, why: String },
}

impl Follower {
    /// All that has been missed so far, with the process that first missed it.
    pub fn gaps(&self) -> &[(u32, Gap)] {
        &self.gaps
    }

    /// Notes a gap, unless it is known, and hands it back.
    pub(super) fn note_gap(&mut self, pid: u32, gap: Gap) -> Gap {
        /// A build may run thousands of programs, and damaged IR has a reason for each op.
        const MAX_OF_A_KIND: usize = 8;
        let kind = std::mem::discriminant(&gap);
        let alike = || self.gaps.iter().filter(|(_, it)| std::mem::discriminant(it) == kind);
        if alike().all(|(_, known)| *known != gap) {
            log::info!("process {pid}: {gap}");
            if alike().count() < MAX_OF_A_KIND {
                self.gaps.push((pid, gap.clone()));
            }
        }
        gap
    }

    /// Notes the functions of MLIR's that a process lacks. That only matters once it runs passes, or fails.
    pub(super) fn note_missing(&mut self, pid: u32) {
        let Some(process) = self.processes.get(&pid) else { return };
        for name in process.hooks.missing(self.wants.rewrites.then_some(EventKind::Applicator)) {
            let explains = |gap: &Gap| match gap {
                Gap::NotHooked(function) | Gap::NotProbed { function, .. } => *function == name,
                gap => matches!(gap, Gap::NoAgent(_)),
            };
            if !self.gaps.iter().any(|(_, gap)| explains(gap)) {
                self.note_gap(pid, Gap::NotFound(name));
            }
        }
    }

    pub(super) fn note_not_followed(&mut self, pid: u32, why: String) {
        let status = crate::target::live::procfs::Status::of(pid);
        let program = status.map_or_else(|| format!("process {pid}"), |status| status.name);
        self.note_gap(pid, Gap::ProcessNotFollowed { program, why });
    }
}
