//! Leaves threads to run as if they had never been traced.
//!
//! This also runs in a signal handler, after irdump has failed at any point. So it allocates
//! nothing, and asks the kernel where each thread stands instead of trusting what was last noted.
//! Probes that are still there stay: without the doorbell's breakpoint they do nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::forks::last_child;
use super::inject::{self, SyscallSite};
use super::linker::Stub;
use super::patch::Patch;
use super::sigtrap::{TrapAction, blocks_trap};
use crate::target::live::UserRegs;
use crate::target::live::ptrace::{self, Resume, Stopped};
use crate::target::{Addr, Signal};

/// How long threads get to stop. One that sleeps uninterruptibly may never do so.
const PATIENCE: Duration = Duration::from_secs(30);

/// A thread, and all that must be undone in it and in its process.
#[derive(Clone)]
pub struct Attachment {
    pub tid: u32,
    pub pid: u32,
    /// Whether it is past its last stop.
    pub is_ending: bool,
    pub mask: u64,
    /// All that were ever made, since a thread's hit may be on its way.
    pub patches: Arc<Vec<Patch>>,
    /// Whether they are known to be gone.
    pub is_disarmed: bool,
    pub stub: Option<Stub>,
    pub syscall_site: Option<SyscallSite>,
    pub trap_action: TrapAction,
}

/// Lets go of the threads, and of their children for which `is_known` is false. Returns whether
/// that could be done. A thread whose code cannot be restored stays traced, and so dies with us.
pub fn detach_all(threads: &[Attachment], is_known: &dyn Fn(u32) -> bool) -> bool {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_micros(20));
    loop {
        // None is waited for alone: the parent of a `vfork` cannot stop until its child moves on.
        let least = threads.iter().map(|thread| thread.advance(is_known)).min();
        match least.unwrap_or(Progress::Gone) {
            Progress::Stopping if Instant::now() < deadline => std::thread::sleep(pause),
            progress => return progress == Progress::Gone,
        }
        pause = (pause * 2).min(Duration::from_millis(5));
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Stopping,
    Stuck,
    Gone,
}

impl Attachment {
    fn advance(&self, is_known: &dyn Fn(u32) -> bool) -> Progress {
        let tid = self.tid;
        let Some(stop) = ptrace::stop(tid) else {
            // An `exec` waits until the other threads of its process have been reaped.
            let has_ended = ptrace::has_ended(tid, tid != self.pid);
            let is_gone = has_ended || self.is_ending || !ptrace::interrupt(tid);
            return if is_gone { Progress::Gone } else { Progress::Stopping };
        };
        let detach_child = |child: Option<u32>| {
            if let Some(tid) = child.filter(|&child| !is_known(child)) {
                detach_all(&[Self { tid, pid: tid, is_ending: false, ..self.clone() }], is_known);
            }
        };
        match stop {
            Stopped::Signal(signal) => return self.leave(Some(signal)),
            Stopped::Event(libc::PTRACE_EVENT_STOP) => return self.leave(None),
            // The patches are the old program's, unless this stop has been looked at.
            Stopped::Event(libc::PTRACE_EVENT_EXEC) => _ = self.revert(),
            Stopped::Event(libc::PTRACE_EVENT_EXIT) => detach_child(last_child(tid)),
            // It is within a system call, and is let go once it is out.
            Stopped::Event(_) | Stopped::SystemCall => {
                if let Stopped::Event(event) = stop {
                    detach_child(ptrace::event_id(tid, event));
                }
                ptrace::interrupt(tid);
                ptrace::resume(tid, Resume::Freely, 0);
                return Progress::Stopping;
            }
        }
        ptrace::detach(tid, 0);
        Progress::Gone
    }

    /// For a thread that has stopped at `signal`, or at an interrupt.
    fn leave(&self, signal: Option<Signal>) -> Progress {
        let tid = self.tid;
        let mut owed = self.settle(signal);
        let is_closed = UserRegs::of(tid).is_some_and(|it| ptrace::word(tid, it.pc()).is_none());
        let is_restored = match self.syscall_site {
            _ if self.is_disarmed => true,
            Some(site) if is_closed => {
                inject::postpone(tid, std::mem::take(&mut owed));
                self.patches.iter().all(|patch| patch.discard_page(tid, site))
            }
            None if is_closed => self.patches.is_empty(),
            _ => self.revert(),
        };
        if !is_restored {
            return Progress::Stuck;
        }
        // If it has been killed meanwhile, this fails, and it stops once more.
        if ptrace::detach(tid, owed) { Progress::Gone } else { Progress::Stopping }
    }

    fn revert(&self) -> bool {
        self.patches.iter().all(|patch| patch.revert(self.tid))
    }

    /// Puts a thread back in the program's own course, and gives the signal that it is owed.
    fn settle(&self, signal: Option<Signal>) -> i32 {
        const TRAP_TRACE: i32 = 2;
        let (tid, number) = (self.tid, signal.map_or(0, |signal| signal.number));
        let Some(registers) = UserRegs::of(tid) else { return number };
        if let Some(stub) = self.stub.filter(|stub| stub.has_stopped(&registers)) {
            stub.take_signal(tid, number);
            return 0;
        }
        let is_past_trap = self.has_trap_at(registers.pc() - 1);
        match signal {
            Some(Signal { number: libc::SIGSTOP, code: libc::SI_TKILL, .. })
                if self.stub.is_some_and(|stub| stub.has_taken_signal(&registers)) =>
            {
                0
            }
            // Our interrupt may have overtaken the trap. If so, that is what a step stops at.
            None if is_past_trap => {
                let stop = inject::run_until(tid, Resume::OneInstruction, |it| !it.is_interrupt());
                match stop {
                    Some(Stopped::Signal(signal)) => self.settle(Some(signal)),
                    _ => 0,
                }
            }
            Some(Signal { number: libc::SIGTRAP, code, .. })
                if code > 0 || is_past_trap && blocks_trap(self.mask) =>
            {
                if is_past_trap && code != TRAP_TRACE {
                    ptrace::set_pc(tid, registers.pc() - 1);
                }
                self.trap_action.repair(tid, self.mask, true, self.syscall_site);
                if code > 0 { 0 } else { number }
            }
            _ => {
                let skipped = self.stub.and_then(|stub| stub.skipped(registers));
                skipped.or(registers.restarted()).inspect(|registers| registers.store(tid));
                number
            }
        }
    }

    fn has_trap_at(&self, at: Addr) -> bool {
        self.patches.iter().any(|patch| patch.at == at && patch.is_trap())
    }
}
