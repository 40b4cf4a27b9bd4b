//! A thread's stop at a breakpoint, and its way past one.

use super::sigtrap::blocks_trap;
use super::{Onward, StopReason, Tracees, is_interrupt, is_trap};
use crate::target::Addr;
use crate::target::live::ptrace::{self, Resume};
use crate::target::live::{ARCH, UserRegs};

impl Tracees {
    /// Whether the trap was a breakpoint of ours, and not the program's own.
    pub(super) fn hit_breakpoint(&mut self, pid: u32, tid: u32) -> bool {
        let registers = ptrace::user_regs(tid);
        let Some(mut thread) = registers.and_then(|it| ptrace::thread(tid, &it)) else {
            return false;
        };
        let at = thread.registers.pc - 1;
        if !self.spaces.get(&pid).is_some_and(|space| space.breakpoints.ever_had(at)) {
            return false;
        }
        // A `SIGTRAP` that waits for the thread to unblock it arrives in the place of the trap's own.
        let was_sent = ptrace::arriving_signal(tid).is_some_and(|signal| signal.code <= 0);
        if was_sent && !self.threads.get(&tid).and_then(|it| it.mask).is_some_and(blocks_trap) {
            return false;
        }
        thread.registers.pc = at;
        self.waiting = Some((tid, Onward::PastBreakpoint(at)));
        // Once it has made a call for us, nothing else shows that it has trapped.
        ptrace::set_pc(tid, at);
        if self.repair_sigtrap(pid, tid, at) && was_sent {
            ptrace::kill_thread(pid, tid, libc::SIGTRAP);
        }
        let repeats = self.threads.get_mut(&tid).and_then(|it| it.repeats.take_if(|it| *it == at));
        if self.disarm_if_closed(pid, tid, at) || repeats.is_some() {
            return true;
        }
        let Some(space) = self.spaces.get(&pid) else { return true };
        if let Some(setter) = space.setter_at(at) {
            self.at_setter(pid, tid, setter);
        } else if space.linker.is_some_and(|linker| linker.hook == at) {
            self.at_linker_hook(pid, thread);
        } else if space.probes.is_at_doorbell(tid, &thread.registers) {
            let arguments = [0, 1].map(|index| thread.registers.argument(ARCH, index).unwrap_or(0));
            thread.registers = space.probes.true_registers(tid, thread.registers);
            self.reasons.push_back(StopReason::Doorbell { pid, thread, arguments });
        } else if space.breakpoints.is_set(at) && !space.probes.covers(at) {
            self.reasons.push_back(StopReason::Breakpoint { pid, thread });
        }
        true
    }

    /// Whether a thread that has stopped at `signal` has come through the dynamic linker's stub.
    pub(super) fn hit_stub(&mut self, pid: u32, tid: u32, signal: i32) -> bool {
        let stub = self.spaces.get(&pid).and_then(|space| space.stub);
        let Some((stub, registers)) = stub.zip(UserRegs::of(tid)) else { return false };
        if !stub.has_stopped(&registers) {
            return false;
        }
        stub.take_signal(tid, signal);
        if !self.disarm_if_closed(pid, tid, registers.pc())
            && let Some(thread) = self.thread(pid, tid)
        {
            self.at_linker_hook(pid, thread);
        }
        true
    }

    /// Runs the instruction under a breakpoint in its own place, while no other thread runs.
    pub(super) fn step_over(&mut self, pid: u32, tid: u32, at: Addr, how: Resume) {
        self.stop_all(pid);
        self.remove_breakpoint(pid, tid, at);
        self.waiting = None;
        let has_stepped = loop {
            ptrace::resume(tid, Resume::OneInstruction, 0);
            self.await_stops(vec![tid]);
            let own =
                |&(it, status): &(u32, i32)| it == tid && (is_trap(status) || is_interrupt(status));
            match self.unseen.iter().position(own).and_then(|index| self.unseen.remove(index)) {
                // It was left over from an earlier hold.
                Some((_, status)) if is_interrupt(status) => {}
                stop => break stop.is_some(),
            }
        };
        self.break_at(pid, tid, at);
        if has_stepped {
            self.repair_sigtrap(pid, tid, at);
            ptrace::resume(tid, how, 0);
        } else if let Some(tracee) = self.threads.get_mut(&tid) {
            tracee.repeats = Some(at);
        }
    }
}
