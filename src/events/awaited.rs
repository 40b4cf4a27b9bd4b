//! Frames that are no event's, but whose return someone wants to hear of.

use std::rc::Rc;

use super::hooks::Hook;
use super::{Call, CallKind, Follower};
use crate::target::Addr;

impl Follower {
    /// Makes a call of the frame that returns to `pc` with the stack pointer `sp`, so that its end
    /// is an event. `tid` is a thread of the process that has stopped, and is stopped too.
    pub fn await_return(&mut self, tid: u32, pc: Addr, sp: Addr) -> Option<Rc<Call>> {
        let pid = self.here.as_ref()?.pid;
        if !self.hook(pc, Hook::Return) {
            return None;
        }
        self.calls += 1;
        let call = Rc::new(Call::bare(self.calls, pid, tid, CallKind::Awaited, [pc, sp]));
        let stack = &mut self.processes.get_mut(&pid)?.threads.entry(tid).or_default().stack;
        stack.insert(stack.partition_point(|outer| outer.returns_with > sp), call.clone());
        Some(call)
    }

    /// Forgets such a call, ended or not, and takes out its breakpoint if no other call needs it.
    pub fn stop_awaiting(&mut self, call: &Call) {
        let Some(process) = self.processes.get_mut(&call.pid) else { return };
        process.threads.values_mut().for_each(|thread| thread.stack.retain(|it| it.id != call.id));
        let mut others = process.threads.values().flat_map(|thread| &thread.stack);
        if others.all(|it| it.kind != CallKind::Awaited || it.returns_to != call.returns_to) {
            self.unhook_at(|at, hook| at == call.returns_to && hook == Hook::Return);
        }
    }
}
