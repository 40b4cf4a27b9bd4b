//! The end of tracing: a process is killed, or left to run as if it had never been traced.

use std::time::Instant;

use super::{Onward, StopReason, Tracees, is_trap};
use crate::target::live::procfs::Status;
use crate::target::live::ptrace::{self, Resume};

impl Tracees {
    /// Sends a signal to every process.
    pub fn signal_all(&self, signal: i32) {
        self.spaces.keys().for_each(|&pid| ptrace::kill(pid, signal));
    }

    /// Gives the processes that outlive the command until then to end.
    pub fn await_rest(&mut self, until: Instant) -> std::io::Result<()> {
        self.set_alarm(Some(until))?;
        let finished = self.finished.take();
        while !self.spaces.is_empty()
            && !matches!(self.resume(), StopReason::Alarm | StopReason::Finished(_))
        {}
        self.finished = finished;
        Ok(())
    }

    /// Lets go of what the command has left running, such as a compile server.
    pub fn release_all(&mut self) {
        self.deliver_interrupt();
        // Children first, since the parent of a `vfork` cannot stop until its child has moved on.
        while let Some(&pid) = self.spaces.keys().max() {
            self.release(pid);
        }
        // What is left was born during that, and has not run yet.
        while let Some((tid, _)) = self.unseen.pop_front() {
            ptrace::detach(tid, 0);
        }
    }

    /// Takes the breakpoints out of a process and stops tracing it.
    pub fn release(&mut self, pid: u32) {
        let mut removed = false;
        // Each round may bring to light threads that were being made.
        while self.threads_of(pid).next().is_some() {
            self.stop_all(pid);
            for tid in self.threads_of(pid).collect::<Vec<_>>() {
                let signal = self.settle(pid, tid);
                if let Some(space) =
                    self.spaces.get_mut(&pid).filter(|_| signal.is_some() && !removed)
                {
                    // Forks that are yet to be adopted inherit the breakpoints as they were.
                    space.breakpoints.clone().remove_all(tid);
                    removed = true;
                }
                ptrace::detach(tid, signal.unwrap_or(0));
                self.threads.remove(&tid);
            }
        }
        self.spaces.remove(&pid);
    }

    /// Puts a stopped thread back in the program's own code, and gives the signal that it is owed.
    /// `None` if it has ended, or cannot be stopped.
    fn settle(&mut self, pid: u32, tid: u32) -> Option<i32> {
        if let Some((_, onward)) = self.waiting.take_if(|(it, _)| *it == tid) {
            return Some(match onward {
                Onward::Signal(signal) => signal,
                Onward::WhenContinued => 0,
                Onward::PastBreakpoint(at) => {
                    ptrace::set_pc(tid, at);
                    0
                }
            });
        }
        let (_, status) = self.unseen.remove(self.unseen.iter().position(|it| it.0 == tid)?)?;
        if !libc::WIFSTOPPED(status) {
            return None;
        }
        let pc = ptrace::user_regs(tid).and_then(|it| ptrace::thread(tid, &it))?.registers.pc;
        let signal = libc::WSTOPSIG(status);
        match status >> 16 {
            0 if is_trap(status) && self.spaces.get(&pid)?.breakpoints.ever_had(pc - 1) => {
                ptrace::set_pc(tid, pc - 1);
            }
            0 if signal & 0x80 == 0 => return Some(signal),
            // It has hit a breakpoint, and our interrupt overtook the trap.
            libc::PTRACE_EVENT_STOP if Status::of(tid)?.is_pending(libc::SIGTRAP) => {
                ptrace::resume(tid, Resume::Freely, 0);
                self.await_stops(vec![tid]);
                return self.settle(pid, tid);
            }
            0 | libc::PTRACE_EVENT_STOP | libc::PTRACE_EVENT_EXIT => {}
            libc::PTRACE_EVENT_EXEC => _ = self.spaces.insert(pid, Default::default()),
            _ => _ = ptrace::event_id(tid, status).and_then(|child| self.adopt(child, Some(pid))),
        }
        Some(0)
    }
}

impl Drop for Tracees {
    fn drop(&mut self) {
        self.signals.root_has_ended();
        let ended = self.unseen.iter().filter(|(_, status)| !libc::WIFSTOPPED(*status));
        ended.for_each(|(tid, _)| _ = self.spaces.remove(tid));
        self.signal_all(libc::SIGKILL);
        // One that has stopped at its end does not take the signal.
        self.threads.keys().for_each(|&tid| ptrace::resume(tid, Resume::Freely, 0));
        while !self.spaces.is_empty() {
            let Some((tid, status)) = ptrace::wait(true) else { return };
            match libc::WIFSTOPPED(status) {
                true => {
                    ptrace::kill(tid, libc::SIGKILL);
                    ptrace::resume(tid, Resume::Freely, 0);
                }
                false => _ = self.spaces.remove(&tid),
            }
        }
    }
}
