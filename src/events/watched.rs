//! What looking into a failure needs besides MLIR's events: stops at other instructions, calls that
//! an exception leaves, and the passes that are at work.

use std::rc::Rc;

use super::hooks::Hook;
use super::{Call, Follower, Here};
use crate::ir::Snapshot;
use crate::layout::events::EventKind;
use crate::target::Addr;

impl Follower {
    /// Has the process that has stopped give [`Event::Reached`](super::Event::Reached) at `at`.
    /// Returns whether it will.
    pub fn watch(&mut self, at: Addr) -> bool {
        self.hook(at, Hook::Watched)
    }

    pub fn unwatch(&mut self, places: &[Addr]) {
        self.unhook_at(|at, hook| hook == Hook::Watched && places.contains(&at));
    }

    /// Ends the calls of the thread that has stopped, as far out as the frame with the stack
    /// pointer `sp`, where an exception or a jump takes it.
    pub fn leave_calls_within(&mut self, sp: Addr) {
        if let Some(Here { pid, thread }) = &self.here {
            self.end_calls_within(*pid, thread.tid, sp, None);
        }
    }

    /// The running passes that run no other.
    pub fn innermost_passes(&self, pid: u32) -> Vec<Rc<Call>> {
        let passes: Vec<_> =
            self.running(pid).filter_map(|call| call.chain().find(|it| it.is_pass())).collect();
        let runs_another = |call: &Call| {
            passes.iter().any(|it| it.chain().skip(1).any(|outer| outer.id == call.id))
        };
        passes.iter().filter(|call| !runs_another(call)).map(|&call| call.clone()).collect()
    }

    /// Whether the calls of this function are events in a process.
    pub fn sees(&self, pid: u32, kind: EventKind) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.hooks.has(kind))
    }

    /// Spares later stops the choice of the layouts that `snapshot` has chosen.
    pub fn keep_layouts(&mut self, pid: u32, snapshot: &Snapshot) {
        if let Some(process) = self.processes.get_mut(&pid) {
            process.earlier = Some(snapshot.later(snapshot.program().clone()));
        }
    }
}
