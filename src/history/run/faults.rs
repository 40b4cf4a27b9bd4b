//! Which of a process's faults is a crash.
//!
//! One without a handler is. One whose handler returns is a runtime's normal business, such as a
//! collector's guard page. One whose handler jumps out, as crash recovery's does, is a crash if
//! MLIR was at work. That is only known later, so a fault is examined before its handler runs.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustc_hash::{FxHashMap, FxHashSet};

use super::errors::Errors;
use super::incident::{FailureKind, Gathering, Incident, Sighting};
use super::steps::Steps;
use crate::history::follow::{Event, Follower, Here};
use crate::target::{Addr, Thread};

pub struct Faults {
    gathering: Option<Gathering>,
    processes: FxHashMap<u32, Record>,
}

#[derive(Default)]
struct Record {
    crash: Option<Incident>,
    /// The thread of `crash`, while a handler may yet return to it.
    in_handler: Option<Thread>,
    /// The last fault whose handler has returned, which may only have been to let it strike again.
    returned: Option<(Thread, Incident)>,
    /// The instructions whose faults were normal business.
    harmless: FxHashSet<Addr>,
}

impl Faults {
    pub fn new(gathering: Option<Gathering>) -> Self {
        Self { gathering, processes: FxHashMap::default() }
    }

    pub fn note(&mut self, follower: &mut Follower, steps: &Steps, errors: &Errors, event: &Event) {
        match *event {
            Event::Fault { has_handler } => _ = self.struck(follower, steps, errors, has_handler),
            Event::BadAccess(ref summary) => _ = self.described(follower, steps, summary),
            Event::ThreadEnding(status) => _ = self.exiting(follower, steps, errors, status),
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

    /// Takes a process's crash, if it has had one so far.
    pub fn take(&mut self, pid: u32) -> Option<Incident> {
        self.processes.remove(&pid)?.crash
    }

    /// Whether a process has crashed with MLIR at work.
    pub fn has_crashed(&self, pid: u32) -> bool {
        let crash = self.processes.get(&pid).and_then(|record| record.crash.as_ref());
        crash.is_some_and(|crash| crash.identity.is_in_mlir())
    }

    /// A pass may call `exit`, or be killed for the memory or the time that it takes.
    fn exiting(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        errors: &Errors,
        status: ExitStatus,
    ) -> Option<()> {
        let (pid, tid) = follower.here().map(|here| (here.pid, here.thread.tid))?;
        let call =
            follower.call_of(pid, tid).cloned().filter(|call| errors.pending_in(call).is_none())?;
        let runs_others =
            follower.running(pid).any(|it| it.chain().skip(1).any(|outer| outer.id == call.id));
        let summary = match status.signal() {
            _ if status.success() || runs_others || self.is_replay() && status.code().is_none() => {
                return None;
            }
            None => "it called exit".into(),
            Some(libc::SIGKILL) => "it was killed, perhaps for lack of memory".into(),
            Some(libc::SIGXCPU) => "it used up its processor time".to_owned(),
            Some(_) => return None,
        };
        self.described(follower, steps, &summary)
    }

    fn is_replay(&self) -> bool {
        self.gathering.is_none()
    }

    /// Whether a process has crashed, and no handler can take that back.
    pub fn is_beyond_doubt(&self, pid: u32) -> bool {
        self.has_crashed(pid) && self.processes.get(&pid).is_some_and(|it| it.in_handler.is_none())
    }

    /// A crash that has no signal to show for it.
    fn described(&mut self, follower: &mut Follower, steps: &Steps, summary: &str) -> Option<()> {
        let (pid, tid) = follower.here().map(|here| (here.pid, here.thread.tid))?;
        // A sanitizer reports the faults that it handles, too.
        (!self.has_crashed(pid)).then_some(())?;
        let sighting =
            Sighting::new(FailureKind::Crash, pid, Some(tid), follower.call_of(pid, tid).cloned());
        let sighting = Sighting { summary: Some(summary), ..sighting };
        self.processes.entry(pid).or_default().crash =
            sighting.examine(follower, steps, self.gathering, |_| true);
        Some(())
    }

    fn struck(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        errors: &Errors,
        has_handler: bool,
    ) -> Option<()> {
        let Here { pid, thread } = follower.here()?.clone();
        let (tid, pc, signal) = (thread.tid, thread.registers.pc, thread.signal?);
        let call = follower.call_of(pid, tid).cloned();
        let has_crashed = self.has_crashed(pid);
        let record = self.processes.entry(pid).or_default();
        if has_crashed {
            // Its handler has faulted too, or has raised the signal again.
            record.in_handler.take_if(|it| it.tid == tid || !has_handler);
            return None;
        }
        let is_repeat = |(earlier, _): &mut (Thread, _)| {
            let is_unmoved =
                (earlier.registers.pc, earlier.registers.general) == (pc, thread.registers.general);
            is_unmoved && (!has_handler || signal.code <= 0)
        };
        if let Some((_, crash)) = record.returned.take_if(is_repeat) {
            record.crash = Some(crash);
            return None;
        }
        let is_routine =
            record.harmless.contains(&pc) || call.is_none() && !record.harmless.is_empty();
        if has_handler && (is_routine || !follower.compilers().any(|it| it == pid)) {
            return None;
        }
        let error = call
            .as_ref()
            .and_then(|call| errors.pending_in(call)?.evidence.as_ref()?.report.message());
        let remark = error.map(|text| format!("the pass had reported an error before: {text}"));
        let sighting = Sighting::new(FailureKind::Crash, pid, Some(tid), call);
        let mut crash = sighting.examine(follower, steps, self.gathering, |_| true)?;
        crash
            .evidence
            .iter_mut()
            .for_each(|evidence| evidence.details.remarks.extend(remark.clone()));
        record.crash = Some(crash);
        // `abort` goes on even if its handler returns.
        record.in_handler = (has_handler && signal.number != libc::SIGABRT).then_some(thread);
        Some(())
    }
}
