//! What becomes of a signal on its way to a tracee.
//!
//! Most pass at once. A fault is reported first, and its handler is watched. `SIGINT` is kept
//! back until the caller has had a look.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Onward, StopReason, Tracees};
use crate::target::live::procfs::Status;
use crate::target::live::{ARCH, UserRegs, ptrace, syscall};
use crate::target::{Addr, Thread};

pub(super) const FAULTS: [i32; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
    libc::SIGTRAP,
    libc::SIGSYS,
];
const ALSO_DUMP_CORE: [i32; 3] = [libc::SIGQUIT, libc::SIGXCPU, libc::SIGXFSZ];
/// A signal to a process group reaches the command twice: directly, and passed on by irdump.
const SAME_SENDING: Duration = Duration::from_millis(200);
/// A handler that has made this many system calls has jumped out, and will not return.
const MAX_HANDLER_STOPS: u32 = 20_000;

#[derive(Default)]
pub struct Signals {
    /// The processes whose `SIGINT` is kept back, and those that have been sent it anew.
    interrupted: FxHashSet<u32>,
    released: FxHashSet<u32>,
    /// When each signal last reached the command, and whether it came from us.
    latest: FxHashMap<i32, (Instant, bool)>,
}

/// A thread's stay in the handler of a fault.
pub struct Handling {
    /// The stack pointer at the fault, which the handler's return restores.
    sp: Addr,
    stops: u32,
}

impl Signals {
    fn is_echo(&mut self, signal: i32, is_ours: bool) -> bool {
        let earlier = self.latest.insert(signal, (Instant::now(), is_ours));
        let is_echo = earlier
            .is_some_and(|(at, was_ours)| was_ours != is_ours && at.elapsed() < SAME_SENDING);
        if is_echo {
            self.latest.remove(&signal);
        }
        is_echo
    }
}

impl Tracees {
    /// Lets the processes have the `SIGINT` that was kept from them.
    pub fn deliver_interrupt(&mut self) {
        for pid in self.signals.interrupted.drain().filter(|pid| self.spaces.contains_key(pid)) {
            self.signals.released.insert(pid);
            ptrace::kill(pid, libc::SIGINT);
        }
    }

    /// Stops watching for the return of a thread's handler, which costs a stop at each system call.
    pub fn forget_handler(&mut self, tid: u32) {
        self.threads.entry(tid).and_modify(|tracee| tracee.handling = None);
    }

    pub(super) fn at_signal(&mut self, pid: u32, tid: u32, signal: i32) {
        if FAULTS.contains(&signal) && (self.recover_probe(pid, tid) || self.open_guarded(pid, tid))
        {
            return;
        }
        let is_fatal = || {
            Status::of(tid).is_some_and(|it| {
                it.has_handler(signal) == Some(false) && it.ignores(signal) == Some(false)
            })
        };
        if (FAULTS.contains(&signal) || ALSO_DUMP_CORE.contains(&signal)) && is_fatal() {
            self.remove_probes(pid, true);
        }
        let signals = &mut self.signals;
        let is_ignored = || Status::of(tid).and_then(|status| status.ignores(signal)) == Some(true);
        let sender = ptrace::sender(tid);
        let is_ours = sender == Some(std::process::id());
        let is_raised =
            sender == Some(pid) || ptrace::arriving_signal(tid).is_some_and(|it| it.code < 0);
        match signal {
            // Only a tracee gets to see a signal that it ignores.
            _ if FAULTS.contains(&signal) && is_ignored() => {}
            _ if FAULTS.contains(&signal) => self.at_fault(pid, tid, signal),
            // That is how a handler ends its process, after an earlier one.
            _ if is_raised => {}
            // The one that was sent anew may have merged with another's, or may yet follow it.
            libc::SIGINT if signals.released.remove(&pid) => {
                let merged =
                    (!is_ours && pid == self.root).then(|| (signal, (Instant::now(), false)));
                signals.latest.extend(merged);
            }
            _ if pid == self.root && signals.is_echo(signal, is_ours) => return,
            libc::SIGINT if !is_ignored() => {
                let is_first = signals.interrupted.is_empty();
                signals.interrupted.insert(pid);
                return self.reasons.extend(is_first.then_some(StopReason::Interrupted));
            }
            _ => {}
        }
        self.waiting = Some((tid, Onward::Signal(signal)));
    }

    fn at_fault(&mut self, pid: u32, tid: u32, signal: i32) {
        let Some(thread) = self.thread(pid, tid) else { return };
        // Where the kernel does not say, the process's end shows that it had none.
        let has_handler = Status::of(tid).and_then(|it| it.has_handler(signal)).unwrap_or(true);
        if let Some(space) = self.spaces.get_mut(&pid).filter(|_| signal == libc::SIGTRAP) {
            space.trap_action.deliver();
        }
        if let Some(tracee) = self.threads.get_mut(&tid) {
            let sp = thread.registers.stack_pointer(ARCH).filter(|_| has_handler);
            tracee.handling = sp.map(|sp| Handling { sp, stops: 0 });
        }
        let thread = Thread { signal: ptrace::arriving_signal(tid), ..thread };
        self.reasons.push_back(StopReason::Fault { pid, thread, has_handler });
    }

    /// A thread stops at each system call while it is in a fault's handler, since one of them is the
    /// return, and while it is in a call that we have restarted.
    pub(super) fn at_system_call(&mut self, pid: u32, tid: u32) {
        /// Where the `ucontext_t` on top of the stack keeps the stack pointer.
        const SAVED_SP: u64 = 160;
        let (Some(tracee), Some(registers)) = (self.threads.get_mut(&tid), UserRegs::of(tid))
        else {
            return;
        };
        tracee.restarted.take_if(|call| !call.goes_on(&registers));
        // This stop may have used up the interrupt that woke it, and only at that can it be restarted.
        if registers.restarted().is_some() {
            ptrace::interrupt(tid);
        }
        let Some(handling) = &mut tracee.handling else { return };
        let returns = registers.system_call() == Some(syscall::RT_SIGRETURN)
            && ptrace::word(tid, registers.sp() + SAVED_SP) == Some(handling.sp.0);
        handling.stops += 1;
        if returns || handling.stops > MAX_HANDLER_STOPS {
            tracee.handling = None;
        }
        self.reasons.extend(returns.then_some(StopReason::FaultHandled { pid, tid }));
    }
}
