//! Runs a command under ptrace, with all the threads and processes that it starts.
//!
//! [`Tracees::resume`] lets them run until one has a [`StopReason`]. Only that thread then waits;
//! the others run on unless [`Tracees::hold`] stops them too. Signals and job control pass through
//! as if nobody traced, and the kernel kills every tracee if the tracer dies.
//!
//! A breakpoint is an `int3`, so no debug register is needed. The instruction that it covers runs
//! from a copy, or is done for the thread if it is a jump or a call. So a hit costs one stop, and no
//! other thread slips past. Nothing here knows about MLIR.

mod alarm;
mod breakpoints;
mod call;
mod linker;
mod release;
mod remote;
mod signals;
mod spawn;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use self::alarm::Alarm;
use self::breakpoints::Breakpoints;
use self::linker::Linker;
pub use self::remote::Remote;
use self::signals::{Handling, Signals};
pub use self::spawn::LaunchError;
use crate::target::live::procfs::Status;
use crate::target::live::ptrace::{self, Resume};
use crate::target::live::{ARCH, Live, LoadedFiles};
use crate::target::{Addr, Search, Thread};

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
    /// The process has other modules than before. `is_new` after an `exec`.
    Loaded {
        pid: u32,
        thread: Thread,
        is_new: bool,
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
/// other children. Dropping it kills what is still traced.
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
    signals: Signals,
    alarm: Option<Alarm>,
    are_stops_frequent: bool,
}

struct Tracee {
    pid: u32,
    handling: Option<Handling>,
    /// The breakpoint that it is about to hit a second time, since a signal came in between.
    repeats: Option<Addr>,
}

impl Tracee {
    fn of(pid: u32) -> Self {
        Self { pid, handling: None, repeats: None }
    }
}

/// What a process shares with its forks, and loses at `exec`.
#[derive(Clone, Default)]
struct AddressSpace {
    /// Empty if it cannot be read, as for a 32-bit program.
    loaded: Arc<LoadedFiles>,
    linker: Option<Linker>,
    breakpoints: Breakpoints,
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
        Ok(Self {
            root,
            finished: None,
            threads: FxHashMap::from_iter([(root, Tracee::of(root))]),
            spaces: FxHashMap::from_iter([(root, AddressSpace::default())]),
            unseen: VecDeque::from([(root, status)]),
            reasons: VecDeque::new(),
            waiting: None,
            signals: Signals::new(root, remote),
            alarm: None,
            are_stops_frequent: false,
        })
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
            match self.unseen.pop_front().or_else(|| self.next_stop()) {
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

    /// The process of `thread`, which has stopped. Its other threads may be changing it.
    pub fn view(&self, pid: u32, thread: &Thread) -> Live {
        self.live(pid, thread.tid, vec![thread.clone()])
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

    /// Sets a breakpoint through `tid`, a stopped thread of the process. Returns whether it is set.
    pub fn break_at(&mut self, pid: u32, tid: u32, at: Addr) -> bool {
        let Some(space) = self.spaces.get_mut(&pid) else { return false };
        space.breakpoints.insert(tid, at, space.loaded.modules()).is_some()
    }

    pub fn remove_breakpoint(&mut self, pid: u32, tid: u32, at: Addr) {
        if let Some(space) = self.spaces.get_mut(&pid) {
            space.breakpoints.remove(tid, at);
        }
    }

    /// Where the function that `thread` has just entered will return to.
    pub fn return_address(&self, thread: &Thread) -> Option<Addr> {
        ptrace::word(thread.tid, thread.registers.stack_pointer(ARCH)?).map(Addr)
    }

    fn live(&self, pid: u32, tid: u32, threads: Vec<Thread>) -> Live {
        let space = self.spaces.get(&pid);
        let loaded = space.map(|space| space.loaded.clone()).unwrap_or_default();
        let replaced = space.map(|space| space.breakpoints.replaced()).unwrap_or_default();
        Live::new(tid, loaded, threads, replaced)
    }

    fn threads_of(&self, pid: u32) -> impl Iterator<Item = u32> {
        self.threads.iter().filter(move |(_, tracee)| tracee.pid == pid).map(|(&tid, _)| tid)
    }

    /// A stopped thread, with the pc that it would have without breakpoints.
    fn thread(&self, pid: u32, tid: u32) -> Option<Thread> {
        let mut thread = ptrace::thread(tid, &ptrace::user_regs(tid)?)?;
        let has_trapped = matches!(self.waiting, Some((it, Onward::PastBreakpoint(_))) if it == tid)
            || self.unseen.iter().any(|&(it, status)| it == tid && is_trap(status));
        let breakpoints = &self.spaces.get(&pid)?.breakpoints;
        thread.registers.pc = breakpoints.true_pc(thread.registers.pc, has_trapped);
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
        if tid == self.root && !libc::WIFSTOPPED(status) {
            self.signals.root_has_ended();
        }
        Some((tid, status))
    }

    fn has_stopped(&self, tid: u32) -> bool {
        self.waiting.is_some_and(|(it, _)| it == tid) || self.unseen.iter().any(|it| it.0 == tid)
    }

    fn stop_all(&mut self, pid: u32) {
        let running: Vec<_> = self.threads_of(pid).filter(|&tid| !self.has_stopped(tid)).collect();
        running.iter().copied().for_each(ptrace::interrupt);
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

    fn continue_waiting(&mut self) {
        let Some((tid, onward)) = self.waiting else { return };
        let Some(tracee) = self.threads.get(&tid) else { return self.waiting = None };
        let how = if tracee.handling.is_some() { Resume::ToSystemCall } else { Resume::Freely };
        let pid = tracee.pid;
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

    /// Runs the instruction under a breakpoint in its own place, while no other thread runs.
    fn step_over(&mut self, pid: u32, tid: u32, at: Addr, how: Resume) {
        self.stop_all(pid);
        self.remove_breakpoint(pid, tid, at);
        ptrace::set_pc(tid, at);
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
            ptrace::resume(tid, how, 0);
        } else if let Some(tracee) = self.threads.get_mut(&tid) {
            tracee.repeats = Some(at);
        }
    }

    fn look_at(&mut self, tid: u32, status: i32) {
        if !libc::WIFSTOPPED(status) {
            return self.ended(tid, ExitStatus::from_raw(status));
        }
        self.waiting = Some((tid, Onward::Signal(0)));
        // A new thread's first stop may come before its maker's news of it.
        let Some(pid) = self.adopt(tid, None) else { return self.abandon(tid) };
        match (status >> 16, libc::WSTOPSIG(status)) {
            (0, libc::SIGTRAP) if self.hit_breakpoint(pid, tid) => {}
            (0, signal) if signal == libc::SIGTRAP | 0x80 => self.at_system_call(pid, tid),
            (0, signal) => self.at_signal(pid, tid, signal),
            (libc::PTRACE_EVENT_EXEC, _) => self.executed(pid, tid),
            (libc::PTRACE_EVENT_EXIT, _) => {
                let status =
                    ptrace::event_id(tid, status).map(|it| ExitStatus::from_raw(it as i32));
                let exiting = self.thread(pid, tid).zip(status);
                self.reasons.extend(exiting.map(|(thread, status)| StopReason::ThreadEnding {
                    pid,
                    thread,
                    status,
                }));
            }
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => {}
            (libc::PTRACE_EVENT_STOP, _) => self.waiting = Some((tid, Onward::WhenContinued)),
            _ => _ = ptrace::event_id(tid, status).and_then(|child| self.adopt(child, Some(pid))),
        }
    }

    /// The process of a thread that may be new.
    fn adopt(&mut self, tid: u32, maker: Option<u32>) -> Option<u32> {
        if let Some(tracee) = self.threads.get(&tid) {
            return Some(tracee.pid);
        }
        let status = Status::of(tid).filter(|status| !status.exited)?;
        let pid = status.process;
        if !self.spaces.contains_key(&pid) {
            let parent = maker.unwrap_or(status.parent);
            self.spaces.insert(pid, self.spaces.get(&parent).cloned().unwrap_or_default());
            self.reasons.push_back(StopReason::Forked { parent, child: pid });
        }
        self.threads.insert(tid, Tracee::of(pid));
        Some(pid)
    }

    fn abandon(&mut self, tid: u32) {
        self.waiting = None;
        ptrace::detach(tid, 0);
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
    }

    /// Whether the trap was a breakpoint of ours, and not the program's own.
    fn hit_breakpoint(&mut self, pid: u32, tid: u32) -> bool {
        let registers = ptrace::user_regs(tid);
        let Some(mut thread) = registers.and_then(|it| ptrace::thread(tid, &it)) else {
            return false;
        };
        let at = thread.registers.pc - 1;
        let Some(space) = self.spaces.get(&pid).filter(|space| space.breakpoints.ever_had(at))
        else {
            return false;
        };
        thread.registers.pc = at;
        self.waiting = Some((tid, Onward::PastBreakpoint(at)));
        let repeats = self.threads.get_mut(&tid).and_then(|it| it.repeats.take_if(|it| *it == at));
        match space.linker {
            _ if repeats.is_some() => {}
            Some(linker) if linker.hook == at && linker.is_busy(tid) => {}
            Some(linker) if linker.hook == at => self.reload(pid, thread, false),
            _ if space.breakpoints.is_set(at) => {
                self.reasons.push_back(StopReason::Breakpoint { pid, thread });
            }
            _ => {}
        }
        true
    }

    fn executed(&mut self, pid: u32, tid: u32) {
        // Whichever thread made the call now has the process's id, and the others are gone.
        self.threads.retain(|_, tracee| tracee.pid != pid);
        self.threads.insert(tid, Tracee::of(pid));
        self.spaces.insert(pid, AddressSpace::default());
        if let Some(thread) = self.thread(pid, tid) {
            self.reload(pid, thread, true);
        }
    }

    fn reload(&mut self, pid: u32, thread: Thread, is_new: bool) {
        let (tid, Some(space)) = (thread.tid, self.spaces.get_mut(&pid)) else { return };
        if let Ok(loaded) = LoadedFiles::read(pid, tid, &Search::default(), space.loaded.modules())
        {
            space.breakpoints.keep_within(loaded.modules());
            space.loaded = Arc::new(loaded);
        }
        if is_new && let Some(linker) = Linker::of(&space.loaded) {
            space.linker = Some(linker);
            self.break_at(pid, tid, linker.hook);
        }
        self.reasons.push_back(StopReason::Loaded { pid, thread, is_new });
    }
}

fn is_trap(status: i32) -> bool {
    libc::WIFSTOPPED(status) && status >> 8 == libc::SIGTRAP
}

fn is_interrupt(status: i32) -> bool {
    libc::WIFSTOPPED(status) && status >> 8 == libc::PTRACE_EVENT_STOP << 8 | libc::SIGTRAP
}
