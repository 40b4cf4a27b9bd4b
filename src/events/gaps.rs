//! What could not be seen of a command, so that nobody reports it as not having happened.

use super::Follower;

/// Something that was missed, with the reason. Its text is a whole clause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Gap {
    #[error("this build has no {0} to stop at, so its calls were not seen")]
    NotFound(&'static str),
    #[error("no breakpoint could be set in {0}, so its calls were not seen")]
    NotHooked(&'static str),
    #[error("a call of {function} was not followed, since {why}")]
    CallNotFollowed { function: &'static str, why: &'static str },
    #[error(
        "the IR that {0} was given could not be read: it is damaged, or no layout fits this MLIR"
    )]
    NoContext(&'static str),
    #[error("the op that {function} works on could not be read: {why}")]
    UnreadableOp { function: &'static str, why: String },
    #[error("the IR could not be read, since its process was running or had ended")]
    NotStopped,
    #[error("any MLIR in {file} was not seen, since that file cannot be read: {why}")]
    UnreadableLibrary { file: String, why: String },
    #[error("PDL patterns were tried, and those are not seen")]
    Pdl,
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
        for name in self.missing(pid) {
            if self.gaps.iter().all(|(_, gap)| *gap != Gap::NotHooked(name)) {
                self.note_gap(pid, Gap::NotFound(name));
            }
        }
    }

    /// For a call that the thread here has entered.
    pub(super) fn note_call_missed(&mut self, function: &'static str, why: &'static str) {
        if let Some(pid) = self.living_pid() {
            self.note_gap(pid, Gap::CallNotFollowed { function, why });
        }
    }

    pub(super) fn note_not_followed(&mut self, pid: u32, why: String) {
        let status = crate::target::live::procfs::Status::of(pid);
        let program = status.map_or_else(|| format!("process {pid}"), |status| status.name);
        self.note_gap(pid, Gap::ProcessNotFollowed { program, why });
    }
}
