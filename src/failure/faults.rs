//! Which of a process's faults is a crash.
//!
//! One without a handler is. One whose handler returns is a runtime's normal business, such as a
//! collector's guard page. One whose handler jumps out, as crash recovery's does, is a crash if
//! MLIR was at work. That is only known later, so a fault is examined before its handler runs.
//!
//! A pass's exception that nothing catches, or that the thread pool swallows, is called an error. But
//! it counts as a crash does, since no program can have dealt with it.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustc_hash::{FxHashMap, FxHashSet};

use super::errors::Errors;
use super::examine::{CollectOptions, Failure, FailureSite};
use super::exceptions::{Escape, Exceptions};
use super::steps::Steps;
use crate::debuginfo::{Frame, StackEnd};
use crate::events::{Event, Follower, Here};
use crate::target::{Addr, Thread};
use crate::triage::FailureKind;

pub struct Faults {
    collect: Option<CollectOptions>,
    processes: FxHashMap<u32, ProcessFaults>,
}

#[derive(Default)]
struct ProcessFaults {
    crash: Option<Failure>,
    /// The thread of `crash`, while a handler may yet return to it.
    in_handler: Option<Thread>,
    /// The last fault whose handler has returned, which may only have been to let it happen again.
    returned: Option<(Thread, Failure)>,
    /// The instructions whose faults were normal business.
    harmless: FxHashSet<Addr>,
}

impl Faults {
    pub fn new(collect: Option<CollectOptions>) -> Self {
        Self { collect, processes: FxHashMap::default() }
    }

    pub fn note(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        (errors, exceptions): (&Errors, &Exceptions),
        event: &Event,
    ) {
        match *event {
            Event::Fault { has_handler } => {
                self.on_fault(follower, steps, errors, exceptions, has_handler)
            }
            Event::BadAccess(ref summary) => self.described(follower, steps, summary),
            Event::ThreadEnding(status) => self.exiting(follower, steps, errors, status),
            Event::FaultHandled { pid, tid } => {
                let record = self.processes.entry(pid).or_default();
                if let Some(thread) = record.in_handler.take_if(|it| it.tid == tid) {
                    record.harmless.insert(thread.registers.pc);
                    record.returned = Some(thread).zip(record.crash.take());
                }
            }
            _ => {}
        }
    }

    /// The thread pool is about to catch an exception.
    pub fn swallowed(&mut self, follower: &mut Follower, steps: &Steps, escape: &Escape) {
        let remark =
            "MLIR's thread pool swallowed it, so the pipeline went on with the pass half done";
        if let Some((pid, error)) = self.thrown(follower, steps, escape, remark) {
            self.processes.entry(pid).or_default().crash = Some(error);
        }
    }

    /// With its process. `None` if no pass has thrown it.
    fn thrown(
        &self,
        follower: &mut Follower,
        steps: &Steps,
        escape: &Escape,
        remark: &str,
    ) -> Option<(u32, Failure)> {
        let (pid, tid) = follower.here().map(|it| (it.pid, it.thread.tid))?;
        // A thread with no call of its own helps a pass, which is known if only one is running.
        let call = escape.call.clone().or_else(|| {
            let mut passes = follower.innermost_passes(pid);
            passes.pop().filter(|_| passes.is_empty() && escape.is_swallowed)
        });
        let site = FailureSite {
            escape: Some(escape),
            ..FailureSite::new(FailureKind::Error, pid, Some(tid), call)
        };
        let mut error = site.examine(follower, steps, self.collect, |it| it.pass().is_some())?;
        error.remark(Some(remark.into()));
        Some((pid, error))
    }

    /// Takes a process's crash, if it has had one so far.
    pub fn take(&mut self, pid: u32) -> Option<Failure> {
        self.processes.remove(&pid)?.crash
    }

    /// Takes the crash in MLIR of a process that has got over it.
    pub fn take_recovered(&mut self, pid: u32) -> Option<Failure> {
        let record = self.processes.get_mut(&pid)?;
        let crash = record.crash.take_if(|crash| crash.key.is_in_mlir())?;
        record.in_handler = None;
        Some(crash)
    }

    /// Whether a process has crashed with MLIR at work.
    pub fn has_crashed(&self, pid: u32) -> bool {
        let crash = self.processes.get(&pid).and_then(|record| record.crash.as_ref());
        crash.is_some_and(|crash| crash.key.is_in_mlir())
    }

    /// A pass may call `exit`, or be killed for the memory or the time that it takes.
    fn exiting(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        errors: &Errors,
        status: ExitStatus,
    ) {
        let Some(Here { pid, thread }) = follower.here().cloned() else { return };
        let Some(call) = follower.call_of(pid, thread.tid).cloned() else { return };
        let runs_others =
            follower.running(pid).any(|it| it.chain().skip(1).any(|outer| outer.id == call.id));
        if status.success() || runs_others || errors.is_pending_in(&call) || self.has_crashed(pid) {
            return;
        }
        let Some(program) = follower.view() else { return };
        let stack = program.unwind(&thread);
        let is_caller =
            |frame: &Frame| (frame.pc, frame.sp) == (call.returns_to, call.returns_with);
        if stack.end == StackEnd::Outermost && !stack.frames.iter().any(is_caller) {
            log::info!("thread {} has left its pass unseen", thread.tid);
            return;
        }
        let is_exiting = |thread: &Thread| {
            let symbol = program.symbol_at(thread.registers.pc - 1);
            symbol.is_some_and(|it| it.name.to_lowercase().contains("_exit"))
        };
        let summary = match status.signal() {
            None if is_exiting(&thread) => "it called exit",
            None => {
                let snapshot = follower.hold(pid);
                let mut threads = snapshot.target().threads().iter();
                // That thread's own end is still to come.
                if threads.any(|it| is_exiting(it) && follower.call_of(pid, it.tid).is_some()) {
                    return;
                }
                "the process exited while the pass was running"
            }
            _ if self.is_replay() => return,
            Some(libc::SIGKILL) => "it was killed, perhaps for lack of memory",
            Some(libc::SIGXCPU) => "it used up its processor time",
            Some(_) => return,
        };
        self.described(follower, steps, summary);
    }

    fn is_replay(&self) -> bool {
        self.collect.is_none()
    }

    /// Whether a process has crashed, and no handler can take that back.
    pub fn is_beyond_doubt(&self, pid: u32) -> bool {
        self.has_crashed(pid) && self.processes.get(&pid).is_some_and(|it| it.in_handler.is_none())
    }

    /// A crash that has no signal to show for it.
    fn described(&mut self, follower: &mut Follower, steps: &Steps, summary: &str) {
        let Some((pid, tid)) = follower.here().map(|it| (it.pid, it.thread.tid)) else { return };
        // A sanitizer reports the faults that it handles, too.
        if self.has_crashed(pid) {
            return;
        }
        let site = FailureSite::new(
            FailureKind::Crash,
            pid,
            Some(tid),
            follower.call_of(pid, tid).cloned(),
        );
        let site = FailureSite { summary: Some(summary), ..site };
        self.processes.entry(pid).or_default().crash =
            site.examine(follower, steps, self.collect, |_| true);
    }

    fn on_fault(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        errors: &Errors,
        exceptions: &Exceptions,
        has_handler: bool,
    ) {
        let Some(Here { pid, thread }) = follower.here().cloned() else { return };
        let Some(signal) = thread.signal else { return };
        let (tid, pc) = (thread.tid, thread.registers.pc);
        let call = follower.call_of(pid, tid).cloned();
        let has_crashed = self.has_crashed(pid);
        let record = self.processes.entry(pid).or_default();
        if has_crashed {
            // Its handler has faulted too, or has raised the signal again.
            record.in_handler.take_if(|it| it.tid == tid || !has_handler);
            return;
        }
        let is_repeat = |(earlier, _): &mut (Thread, _)| {
            let is_unmoved =
                (earlier.registers.pc, earlier.registers.general) == (pc, thread.registers.general);
            is_unmoved && (!has_handler || signal.code <= 0)
        };
        if let Some((_, crash)) = record.returned.take_if(is_repeat) {
            record.crash = Some(crash);
            return;
        }
        let is_routine =
            record.harmless.contains(&pc) || call.is_none() && !record.harmless.is_empty();
        if has_handler && (is_routine || !follower.compilers().any(|it| it == pid)) {
            return;
        }
        let remark = call.as_ref().and_then(|call| errors.earlier_error_in(call));
        let escape =
            (signal.number == libc::SIGABRT).then(|| exceptions.uncaught(follower)).flatten();
        let error = escape.and_then(|it| {
            self.thrown(follower, steps, &it, "nothing caught it, so the process aborted")
        });
        let site = FailureSite::new(FailureKind::Crash, pid, Some(tid), call);
        let crash =
            error.map(|it| it.1).or_else(|| site.examine(follower, steps, self.collect, |_| true));
        let record = self.processes.entry(pid).or_default();
        record.crash = crash;
        record.crash.iter_mut().for_each(|crash| crash.remark(remark.clone()));
        // `abort` goes on even if its handler returns.
        if signal.number == libc::SIGABRT {
            follower.tracees.forget_handler(tid);
        }
        record.in_handler = (has_handler && signal.number != libc::SIGABRT).then_some(thread);
    }
}
