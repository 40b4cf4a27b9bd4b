//! Runs a command under ptrace, with all the threads and processes that it starts.
//!
//! [`Tracees::resume`] lets them run until one has a [`StopReason`]. Only that thread then waits;
//! the others run on unless [`Tracees::hold`] stops them too. Signals and job control pass through
//! as if nobody traced (`signals`, `sigtrap`, `waits`, `jobs`). If the tracer fails, the command is
//! let go (`remote`, `detach`). If the tracer is killed, the kernel kills every tracee.
//!
//! A breakpoint is an `int3`, so no debug register is needed. The instruction that it covers runs
//! from a copy, or is done for the thread if it is a jump or a call. So a hit costs one stop, and no
//! other thread slips past. What is too frequent for a stop gets a probe, which calls code of ours in
//! the process (`probes`, `trampoline`). Every view of a thread or of memory hides both (`in_probe`).
//! Nothing here knows about MLIR.

mod alarm;
mod attach;
mod breakpoints;
mod call;
mod copy;
mod detach;
mod forks;
mod guarded;
mod hits;
mod in_probe;
mod inject;
mod jobs;
mod linker;
mod patch;
mod probe_frame;
mod probes;
mod release;
mod remote;
mod signals;
mod sigtrap;
mod space;
mod spawn;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
mod trampoline;
mod trial_filter;
mod waits;

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use self::alarm::Alarm;
pub use self::attach::Subject;
pub use self::copy::{Job, ProcessCopy, Trial};
pub use self::in_probe::returned;
pub use self::probes::PlaceError;
pub use self::remote::Remote;
pub(crate) use self::remote::{Ending, Rescue};
use self::signals::{Handling, Signals};
use self::space::AddressSpace;
pub use self::spawn::LaunchError;
use self::waits::RestartedCall;
use crate::target::live::procfs::Status;
use crate::target::live::ptrace::{self, Resume};
use crate::target::live::{ARCH, Footprint, Live, UserRegs};
use crate::target::{Addr, Thread};

/// How long threads get to stop. One that sleeps uninterruptibly may never do so.
const PATIENCE: Duration = Duration::from_secs(1);

/// Why [`Tracees::resume`] returned. Each `pid` is a process's, never a thread's.
#[derive(Debug)]
pub enum StopReason {
    /// The thread is about to run the instruction at a breakpoint.
    Breakpoint {
        pid: u32,
        thread: Thread,
    },
    /// The program of ours has called its doorbell with these arguments, and waits for
    /// [`Tracees::reply`]. The thread is as it was at its probe.
    Doorbell {
        pid: u32,
        thread: Thread,
        arguments: [u64; 2],
    },
    /// A probe has faulted, as at the end of the stack, and its thread has gone on without it.
    ProbeSkipped {
        pid: u32,
    },
    /// The process has other modules than before. `is_new` after an `exec`.
    Loaded {
        pid: u32,
        thread: Thread,
        is_new: bool,
    },
    /// Nothing more will be seen of the process until its next `exec`.
    Unreadable {
        pid: u32,
        why: String,
    },
    /// A new process is a copy of `parent`, breakpoints included.
    Forked {
        parent: u32,
        child: u32,
    },
    /// The thread is about to take a signal that tells of a crash.
    Fault {
        pid: u32,
        thread: Thread,
        has_handler: bool,
    },
    /// The thread has used closed memory of [`Tracees::map_guarded`], which is open now.
    Guarded {
        pid: u32,
        thread: Thread,
        at: Addr,
    },
    /// The handler of that thread's fault has returned to where it struck.
    FaultHandled {
        pid: u32,
        tid: u32,
    },
    /// A process has been sent `SIGINT`, which waits for [`Tracees::deliver_interrupt`].
    Interrupted,
    /// The time that [`Tracees::set_alarm`] was given has passed.
    Alarm,
    /// The thread is ending, and its process's memory is still there.
    ThreadEnding {
        pid: u32,
        thread: Thread,
        status: ExitStatus,
    },
    ThreadEnded {
        pid: u32,
        tid: u32,
    },
    /// A process other than the command's own has ended.
    Ended {
        pid: u32,
        status: ExitStatus,
    },
    /// The command's own process has ended. Every later call gives this again.
    Finished(ExitStatus),
}

/// The threads of a command. The thread that launched it must do all the rest, and must have no
/// other children. Dropping it kills what is still traced, unless the command is
/// [spared](Remote::spare) and has not ended.
pub struct Tracees {
    root: u32,
    finished: Option<ExitStatus>,
    threads: FxHashMap<u32, Tracee>,
    spaces: FxHashMap<u32, AddressSpace>,
    /// Stops that were waited for, with their status, and not yet looked at.
    unseen: VecDeque<(u32, i32)>,
    reasons: VecDeque<StopReason>,
    /// The thread that was looked at last, and how it is to go on.
    waiting: Option<(u32, Onward)>,
    /// The process of that thread, if it has just loaded a library.
    loading: Option<u32>,
    remote: Remote,
    signals: Signals,
    /// When irdump stops at the latest, now that job control has stopped the command.
    stops_by: Option<Instant>,
    alarm: Option<Alarm>,
    /// For a process that was attached to: it rings when that is to be let go.
    waker: Option<Alarm>,
    are_stops_frequent: bool,
}

#[derive(Default)]
struct Tracee {
    pid: u32,
    handling: Option<Handling>,
    restarted: Option<RestartedCall>,
    /// The breakpoint that it is about to hit a second time, since a signal came in between.
    repeats: Option<Addr>,
    /// The signals that it was last seen to block.
    mask: Option<u64>,
    is_new_fork: bool,
    /// By job control.
    is_stopped: bool,
    is_ending: bool,
}

impl Tracee {
    fn of(pid: u32) -> Self {
        Self { pid, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
enum Onward {
    /// With this signal, unless it is zero.
    Signal(i32),
    PastBreakpoint(Addr),
    /// Job control has stopped it.
    WhenContinued,
}

impl Tracees {
    /// Starts `command`, which `remote` can then reach from other threads.
    pub fn launch(command: Command, remote: Remote) -> Result<Self, LaunchError> {
        let (root, status) = spawn::spawn(command)?;
        let mut tracees = Self::new(root, remote);
        tracees.unseen.push_back((root, status));
        if !libc::WIFSTOPPED(status) {
            tracees.remote.note_end(root, status);
        }
        tracees.publish();
        Ok(tracees)
    }

    fn new(root: u32, remote: Remote) -> Self {
        remote.connect(root);
        Self {
            root,
            finished: None,
            threads: FxHashMap::from_iter([(root, Tracee::of(root))]),
            spaces: FxHashMap::from_iter([(root, AddressSpace::default())]),
            unseen: VecDeque::new(),
            reasons: VecDeque::new(),
            waiting: None,
            loading: None,
            remote,
            signals: Signals::default(),
            stops_by: None,
            alarm: None,
            waker: None,
            are_stops_frequent: false,
        }
    }

    /// The command's own process.
    pub fn root(&self) -> u32 {
        self.root
    }

    /// Lets all threads run until one has a reason to stop.
    pub fn resume(&mut self) -> StopReason {
        loop {
            if let Some(reason) = self.reasons.pop_front() {
                return reason;
            }
            if let Some(status) = self.finished {
                return StopReason::Finished(status);
            }
            self.continue_waiting();
            match self
                .unseen
                .pop_front()
                .or_else(|| self.stop_with_job())
                .or_else(|| self.next_stop())
            {
                Some((tid, status)) => self.look_at(tid, status),
                // Only if the host has had its children reaped for it.
                None => self.finished = Some(ExitStatus::from_raw(libc::SIGKILL)),
            }
        }
    }

    /// Has [`Self::resume`] give [`StopReason::Alarm`] at that time, in place of any earlier alarm.
    pub fn set_alarm(&mut self, at: Option<Instant>) -> std::io::Result<()> {
        self.reasons.retain(|reason| !matches!(reason, StopReason::Alarm));
        self.alarm = at.map(Alarm::at).transpose()?;
        Ok(())
    }

    /// A process, whose threads may be changing it, with the one of them that has stopped.
    pub fn view(&self, pid: u32, stopped: Option<&Thread>) -> Live {
        let tid = stopped.map_or_else(|| self.any_thread(pid), |thread| thread.tid);
        self.live(pid, tid, stopped.cloned().into_iter().collect())
    }

    /// One through which the process's memory can be reached until the next [`Self::resume`].
    pub fn any_thread(&self, pid: u32) -> u32 {
        let mut threads = self.threads_of(pid);
        threads.find(|&tid| !self.threads[&tid].is_ending || self.has_stopped(tid)).unwrap_or(pid)
    }

    /// Stops every thread of a process until the next [`Self::resume`]. `first` leads the list.
    pub fn hold(&mut self, pid: u32, first: Option<&Thread>) -> Live {
        self.stop_all(pid);
        let mut tids: Vec<_> = self.threads_of(pid).collect();
        tids.retain(|&tid| first.is_none_or(|first| first.tid != tid));
        tids.sort_unstable();
        let others = tids.into_iter().filter_map(|tid| self.thread(pid, tid));
        let threads: Vec<_> = first.cloned().into_iter().chain(others).collect();
        self.live(pid, threads.first().map_or(pid, |thread| thread.tid), threads)
    }

    /// Where the function that `thread` has just entered will return to.
    pub fn return_address(&self, thread: &Thread) -> Option<Addr> {
        ptrace::word(thread.tid, thread.registers.stack_pointer(ARCH)?).map(Addr)
    }

    fn live(&self, pid: u32, tid: u32, threads: Vec<Thread>) -> Live {
        let space = self.spaces.get(&pid);
        let loaded = space.map(|space| space.loaded.clone()).unwrap_or_default();
        let footprint = space.map(|space| Footprint {
            replaced: [space.breakpoints.replaced(), space.probes.replaced.clone()],
            mapped: space.probes.mapped.clone(),
        });
        Live::new(tid, loaded, threads, footprint.unwrap_or_default())
    }

    fn threads_of(&self, pid: u32) -> impl Iterator<Item = u32> {
        self.threads.iter().filter(move |(_, tracee)| tracee.pid == pid).map(|(&tid, _)| tid)
    }

    /// A stopped thread, as it would be without breakpoints and probes.
    fn thread(&self, pid: u32, tid: u32) -> Option<Thread> {
        let mut thread = ptrace::thread(tid, &ptrace::user_regs(tid)?)?;
        let has_trapped = self.unseen.iter().any(|&(it, status)| it == tid && is_trap(status));
        let space = self.spaces.get(&pid)?;
        thread.registers.pc = space.breakpoints.true_pc(thread.registers.pc, has_trapped);
        thread.registers = space.probes.true_registers(tid, thread.registers);
        Some(thread)
    }

    /// Where stops come thick and fast, being woken for each costs more than waiting awake.
    fn next_stop(&mut self) -> Option<(u32, i32)> {
        const SOON: Duration = Duration::from_micros(200);
        let start = Instant::now();
        let mut stop = None;
        while self.are_stops_frequent && stop.is_none() && start.elapsed() < SOON {
            stop = self.wait(false);
            std::thread::yield_now();
        }
        let stop = stop.or_else(|| self.wait(true));
        self.are_stops_frequent = start.elapsed() < 2 * SOON;
        stop
    }

    fn wait(&mut self, block: bool) -> Option<(u32, i32)> {
        let (tid, status) = ptrace::wait(block)?;
        if self.alarm.as_mut().is_some_and(|alarm| alarm.has_rung(tid)) {
            self.reasons.push_back(StopReason::Alarm);
        }
        if self.waker.as_mut().is_some_and(|waker| waker.has_rung(tid)) {
            self.remote.wake_by(0);
            self.finished.get_or_insert_default();
        }
        if !libc::WIFSTOPPED(status) {
            self.remote.note_end(tid, status);
        }
        Some((tid, status))
    }

    fn has_stopped(&self, tid: u32) -> bool {
        self.waiting.is_some_and(|(it, _)| it == tid) || self.unseen.iter().any(|it| it.0 == tid)
    }

    /// Until the next [`Self::resume`].
    pub fn stop_all(&mut self, pid: u32) {
        let running: Vec<_> = self.threads_of(pid).filter(|&tid| !self.has_stopped(tid)).collect();
        running.iter().for_each(|&tid| _ = ptrace::interrupt(tid));
        self.await_stops(running);
    }

    fn await_stops(&mut self, mut tids: Vec<u32>) {
        let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_micros(20));
        loop {
            while let Some(stop) = self.wait(false) {
                self.unseen.push_back(stop);
            }
            // The end of a main thread is only reported after that of all the others.
            let is_alive = |tid| Status::of(tid).is_some_and(|status| !status.exited);
            tids.retain(|&tid| !self.has_stopped(tid) && is_alive(tid));
            if tids.is_empty() || Instant::now() > deadline {
                return;
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(5));
        }
    }

    /// Lets the thread that has stopped go on now, while its reason is still being dealt with.
    pub fn continue_waiting(&mut self) {
        let Some((tid, onward)) = self.waiting else { return };
        let Some(tracee) = self.threads.get(&tid) else { return self.waiting = None };
        let is_watched = tracee.handling.is_some() || tracee.restarted.is_some();
        let how = if is_watched { Resume::ToSystemCall } else { Resume::Freely };
        let pid = tracee.pid;
        if self.loading.take() == Some(pid) {
            self.follow_sigtrap(pid, tid);
        }
        match onward {
            Onward::Signal(signal) => ptrace::resume(tid, how, signal),
            Onward::WhenContinued => ptrace::resume(tid, Resume::WhenContinued, 0),
            Onward::PastBreakpoint(at) => {
                match self.spaces.get(&pid).and_then(|space| space.breakpoints.way_on(tid, at)) {
                    Some(pc) => {
                        ptrace::set_pc(tid, pc);
                        ptrace::resume(tid, how, 0);
                    }
                    None => self.step_over(pid, tid, at, how),
                }
            }
        }
        self.waiting = None;
    }

    fn look_at(&mut self, tid: u32, status: i32) {
        if !libc::WIFSTOPPED(status) {
            return self.ended(tid, ExitStatus::from_raw(status));
        }
        self.waiting = Some((tid, Onward::Signal(0)));
        let (event, signal) = (status >> 16, libc::WSTOPSIG(status));
        let Some(pid) = self.adopt(tid, None) else {
            log::debug!("thread {tid} has stopped, and /proc knows nothing of it");
            self.waiting = None;
            let is_signal = event == 0 && signal & 0x80 == 0;
            return ptrace::resume(tid, Resume::Freely, if is_signal { signal } else { 0 });
        };
        self.update_fork(pid, tid);
        let is_job_stop = event == libc::PTRACE_EVENT_STOP && signal != libc::SIGTRAP;
        self.note_job_stop(tid, is_job_stop.then_some(signal));
        match (event, signal) {
            _ if is_job_stop => self.waiting = Some((tid, Onward::WhenContinued)),
            (0, libc::SIGTRAP) if self.hit_breakpoint(pid, tid) => {}
            (0, _) if signal == libc::SIGTRAP | 0x80 => self.at_system_call(pid, tid),
            (0, _) if self.hit_stub(pid, tid, signal) => {}
            (0 | libc::PTRACE_EVENT_STOP, _) => {
                if let Some(registers) = UserRegs::of(tid) {
                    self.keep_waiting(tid, registers);
                }
                if event == 0 {
                    self.at_signal(pid, tid, signal);
                }
            }
            (libc::PTRACE_EVENT_EXEC, _) => self.executed(pid, tid),
            (libc::PTRACE_EVENT_EXIT, _) => self.ending(pid, tid),
            _ => _ = ptrace::event_id(tid, event).and_then(|child| self.adopt(child, Some(tid))),
        }
    }

    fn ending(&mut self, pid: u32, tid: u32) {
        // In a pid namespace the call gives another id than ours, which may be any process's.
        if let Some(child) = forks::last_child(tid).filter(|&child| ptrace::interrupt(child)) {
            self.adopt(child, Some(tid));
        }
        self.threads.entry(tid).and_modify(|tracee| tracee.is_ending = true);
        self.publish();
        let status = ptrace::event_id(tid, libc::PTRACE_EVENT_EXIT);
        if let Some((thread, status)) = self.thread(pid, tid).zip(status) {
            let status = ExitStatus::from_raw(status as i32);
            self.reasons.push_back(StopReason::ThreadEnding { pid, thread, status });
        }
    }

    fn ended(&mut self, tid: u32, status: ExitStatus) {
        self.spaces.remove(&tid);
        match self.threads.remove(&tid) {
            // It may have been released, but it is still our child.
            _ if tid == self.root => self.finished = Some(status),
            Some(Tracee { pid, .. }) if pid == tid => {
                self.reasons.push_back(StopReason::Ended { pid, status })
            }
            Some(Tracee { pid, .. }) => {
                self.reasons.push_back(StopReason::ThreadEnded { pid, tid })
            }
            None => {}
        }
        self.publish();
    }
}

fn is_trap(status: i32) -> bool {
    libc::WIFSTOPPED(status) && status >> 8 == libc::SIGTRAP
}

fn is_interrupt(status: i32) -> bool {
    libc::WIFSTOPPED(status) && status >> 8 == libc::PTRACE_EVENT_STOP << 8 | libc::SIGTRAP
}
