//! Which of the errors that a process reported is the one that made it fail.
//!
//! An error belongs to the pass that it was reported in. It is handled if that pass succeeds, and
//! goes to the pass around it if not. Of a pass's errors the first counts, unless it was reported
//! to more handlers than a later one: a handler that is added for a while is there to swallow.
//! [`Rank`] has the order. What is left once the pipeline has failed, or was reported outside any,
//! goes to [`ProcessErrors`].
//!
//! Examining an error is costly, so one that another is sure to beat is never examined.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::callers::helped_pass;
use super::examine::{CollectOptions, Failure, FailureSite};
use super::exceptions::Escape;
use super::expected::Expected;
use super::process_errors::{ProcessErrors, RankedFailure};
use super::rank::Rank;
use super::repeats::Likeness;
use super::steps::Steps;
use crate::events::{Call, Event, Follower};
use crate::ir::{Diagnostic, DiagnosticArgument, Operation};
use crate::print::{Options, Renderer};
use crate::target::Addr;
use crate::target::live::ARCH;
use crate::triage::{FailureKind, Task, Triage, mask_echoes};

const SILENT: &[u8] = b"the pass failed, and no error was seen";
const EXAMINED_LATE: &str = "earlier errors like it were handled, so it was examined only when its \
                             pass failed: the stack is that of the pass's end";

pub struct Errors {
    collect: Option<CollectOptions>,
    /// By the running call that they would make fail.
    pending: FxHashMap<u64, Suspect>,
    processes: FxHashMap<u32, ProcessErrors>,
}

struct Suspect {
    rank: Rank,
    likeness: Likeness,
    state: Examination,
    /// Whether it fails the test under `--verify-diagnostics`, even if its pass succeeds.
    is_unexpected: bool,
    /// The stack pointers and return addresses of later errors that did not come from the verifier.
    beaten_sites: FxHashSet<(Addr, Addr)>,
}

enum Examination {
    Examined(Failure),
    /// Errors like it have been handled, so it is examined only if its pass fails.
    Noted(Diagnostic),
    /// It would lose to an error of a pass around it, or of the process.
    Outranked,
}

impl Suspect {
    fn new(rank: Rank, likeness: Likeness, state: Examination) -> Self {
        Self { rank, likeness, state, is_unexpected: false, beaten_sites: FxHashSet::default() }
    }
}

impl Errors {
    pub fn new(collect: Option<CollectOptions>) -> Self {
        Self { collect, pending: FxHashMap::default(), processes: FxHashMap::default() }
    }

    pub fn note(&mut self, follower: &mut Follower, steps: &Steps, event: &Event) {
        match event {
            Event::Error(error) => self.reported(follower, steps, error),
            Event::Left { call, end } if call.runs_passes() => {
                self.left(follower, steps, call, end.as_ref().map(|end| end.succeeded));
            }
            Event::Left { call, .. } => self.process(call.pid).returned(call.id),
            _ => {}
        }
    }

    /// An exception is leaving `call`.
    pub fn thrown(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        call: &Rc<Call>,
        escape: &Escape,
    ) {
        let rank = Rank::new(None, call.tid);
        let likeness = Likeness::of(class_of(follower, call), None);
        let state = if self.is_outranked(follower, call, &rank) {
            Examination::Outranked
        } else {
            let site = FailureSite { escape: Some(escape), ..self.site(call, likeness) };
            let Some(mut failure) = site.examine(follower, steps, self.collect, |_| true) else {
                return;
            };
            failure.remark(self.earlier_error_in(call));
            Examination::Examined(failure)
        };
        self.pending.insert(call.id, Suspect::new(rank, likeness, state));
    }

    /// Takes what is known of a process that has ended.
    pub fn take(&mut self, pid: u32) -> ProcessErrors {
        self.processes.remove(&pid).unwrap_or_default()
    }

    /// Takes the failures that processes have gone on from.
    pub fn take_survived(&mut self) -> impl Iterator<Item = Failure> {
        self.processes.values_mut().flat_map(|process| process.survived.drain(..))
    }

    /// Whether a call, or one around it, has an error that would make it fail.
    pub fn is_pending_in(&self, call: &Rc<Call>) -> bool {
        self.pending_in(call).is_some()
    }

    /// A remark on that error, for a failure that follows it.
    pub fn earlier_error_in(&self, call: &Rc<Call>) -> Option<String> {
        let text = self.pending_in(call)?.message()?;
        Some(format!("the pass had reported an error before: {text}"))
    }

    fn pending_in(&self, call: &Rc<Call>) -> Option<&Failure> {
        call.chain().find_map(|call| match &self.pending.get(&call.id)?.state {
            Examination::Examined(failure) => Some(failure),
            Examination::Noted(_) | Examination::Outranked => None,
        })
    }

    fn process(&mut self, pid: u32) -> &mut ProcessErrors {
        self.processes.entry(pid).or_default()
    }

    /// Of the process that has stopped, if it runs under `--verify-diagnostics`.
    fn expected(&mut self, follower: &mut Follower) -> Option<&mut Expected> {
        let process = self.process(follower.here()?.pid);
        process.expected.get_or_insert_with(|| Expected::of(follower)).as_mut()
    }

    fn site(&mut self, call: &Rc<Call>, likeness: Likeness) -> FailureSite<'static> {
        let site =
            FailureSite::new(FailureKind::Error, call.pid, Some(call.tid), Some(call.clone()));
        let is_first = !self.pending.contains_key(&call.id);
        let process = self.process(call.pid);
        let usual_key = process.usual_key(likeness).filter(|_| is_first);
        FailureSite { is_brief: process.failed.is_routine(likeness), usual_key, ..site }
    }

    fn reported(&mut self, follower: &mut Follower, steps: &Steps, error: &Diagnostic) {
        let Some((pid, tid)) = follower.here().map(|it| (it.pid, it.thread.tid)) else { return };
        let exec = self.collect.is_none_or(|it| it.print.exec);
        if self.expected(follower).is_some_and(|it| it.has(follower, error, exec)) {
            return;
        }
        self.process(pid).reports += 1;
        let own = follower.call_of(pid, tid);
        let own = own.and_then(|call| call.chain().find(|call| call.runs_passes())).cloned();
        match own.or_else(|| helped_pass(follower, pid, error)) {
            Some(call) => self.reported_in(follower, steps, error, &call, tid),
            None => self.reported_outside(follower, steps, error, pid, tid),
        }
    }

    fn reported_outside(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        error: &Diagnostic,
        pid: u32,
        tid: u32,
    ) {
        let (collect, process) = (self.collect, self.process(pid));
        let mut rank = Rank::new(error.handlers, tid);
        if process.rival().is_some_and(|rival| !rank.may_beat(rival, error.location)) {
            return;
        }
        let likeness = Likeness::of(None, Some(error));
        let is_wanted = |triage: &Triage| {
            let is_mlirs = || triage.functions().iter().any(|it| it.name.starts_with("mlir"));
            let is_wanted = match process.rival() {
                Some(rival) => rank.beats(rival, || triage.op()) && triage.task().is_some(),
                // The program's own remark that a pipeline has failed is no failure of MLIR's.
                None => !process.has_failure() || triage.task().is_some() || is_mlirs(),
            };
            if is_wanted && tid != pid {
                rank.place_at(triage.op());
                rank.note_later_than(triage.op(), triage.op().and_then(|op| op.ancestors().last()));
            }
            is_wanted
        };
        let site = FailureSite {
            error: Some(error),
            is_brief: process.failed.is_routine(likeness),
            usual_key: process.usual_key(likeness),
            ..FailureSite::new(FailureKind::Error, pid, Some(tid), None)
        };
        if let Some(failure) = site.examine(follower, steps, collect, is_wanted) {
            process.fail(Some(follower), RankedFailure { failure, rank, likeness });
        }
    }

    fn reported_in(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        error: &Diagnostic,
        call: &Rc<Call>,
        tid: u32,
    ) {
        // Each adaptor that runs on several threads adds a handler.
        let outer_calls = || call.chain().filter_map(|it| Some((it, it.parent.as_ref()?)));
        let nesting = outer_calls().filter(|(it, outer)| outer.op != it.op).count() as u32;
        let threads = outer_calls().filter(|(it, outer)| outer.tid != it.tid).count() as u32;
        let mut rank = Rank::new(error.handlers.map(|it| it.saturating_sub(nesting)), tid);
        // The transform dialect reports a failure only once nothing has silenced it.
        rank.is_decisive = error.is_silenceable;
        let is_unexpected = self.expected(follower).is_some()
            && error.handlers.is_none_or(|it| it <= 1 + threads + u32::from(tid != call.tid));
        let likeness = Likeness::of(class_of(follower, call), Some(error));

        let report_site = site(follower);
        let best = self.pending.get(&call.id);
        let may_beat = best.is_none_or(|best| rank.may_beat(&best.rank, error.location));
        // Only its stack can tell whether it is the verifier's.
        let may_be_decisive = best.is_some_and(|best| {
            let mut decisive = rank.clone();
            decisive.is_decisive = true;
            decisive.may_beat(&best.rank, error.location)
                && (best.rank.is_decisive || !best.beaten_sites.contains(&report_site))
                && !matches!(best.state, Examination::Outranked)
        });
        if !may_beat && !may_be_decisive {
            return;
        }
        let state = if self.is_outranked(follower, call, &rank) {
            Examination::Outranked
        } else if may_beat
            && tid == call.tid
            && !is_unexpected
            && self.process(call.pid).handled.is_routine(likeness)
        {
            Examination::Noted(error.clone())
        } else {
            let site =
                FailureSite { tid: Some(tid), error: Some(error), ..self.site(call, likeness) };
            let best = self.pending.get(&call.id).map(|best| &best.rank);
            let is_wanted = |triage: &Triage| {
                // The verifier only runs after a pass that has succeeded.
                rank.is_decisive |= triage.task() == Some(Task::VerifyingAfterPass);
                let is_wanted = best.is_none_or(|best| rank.beats(best, || triage.op()));
                if is_wanted && tid != call.tid {
                    rank.place_at(triage.op());
                    rank.note_later_than(triage.op(), triage.snapshot().operation(call.op));
                }
                is_wanted
            };
            let Some(failure) = site.examine(follower, steps, self.collect, is_wanted) else {
                self.pending
                    .entry(call.id)
                    .and_modify(|best| _ = best.beaten_sites.insert(report_site));
                return;
            };
            Examination::Examined(failure)
        };
        let suspect = Suspect { is_unexpected, ..Suspect::new(rank, likeness, state) };
        if let Some(Suspect { state: Examination::Examined(_), likeness, .. }) =
            self.pending.insert(call.id, suspect)
        {
            self.process(call.pid).handled.add(likeness);
        }
    }

    /// Whether an error of this rank in `call` would lose on its way out, were all its passes to fail.
    fn is_outranked(&mut self, follower: &mut Follower, call: &Rc<Call>, rank: &Rank) -> bool {
        let cx = follower.context(call);
        let op = || Operation::at(cx.as_ref()?, call.op).ok();
        let loses = |rival: &Rank| !Rank::new(rank.handlers, call.tid).beats(rival, op);
        let mut outer = call.chain().skip(1).filter_map(|outer| self.pending.get(&outer.id));
        outer.any(|best| loses(&best.rank)) || self.process(call.pid).rival().is_some_and(loses)
    }

    /// `succeeded` is `None` if an exception or a crash has left the call, whose op may then be gone.
    fn left(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        call: &Rc<Call>,
        succeeded: Option<bool>,
    ) {
        let suspect = self.pending.remove(&call.id);
        let outer = call.chain().skip(1).find(|outer| outer.runs_passes());
        let is_unexpected = suspect.as_ref().is_some_and(|it| it.is_unexpected);
        if succeeded == Some(true) && !is_unexpected {
            if outer.is_none() {
                self.process(call.pid).succeeded();
            }
            return self.handled(follower, call, suspect);
        }
        let (handlers, likeness, state) = match suspect {
            Some(Suspect { rank, likeness, state, .. }) => (rank.handlers, likeness, Some(state)),
            // A test that verifies its diagnostics does not mind that a pass fails.
            None if succeeded.is_none() || self.expected(follower).is_some() => return,
            None => (None, Likeness::of(class_of(follower, call), None), None),
        };
        let mut rank = Rank::new(handlers, call.tid);
        let is_outranked = self.is_outranked(follower, call, &rank);
        let mut examine = |error: &Diagnostic, follower: &mut Follower| {
            let site = FailureSite { error: Some(error), ..self.site(call, likeness) };
            site.examine(follower, steps, self.collect, |_| true)
        };
        let failure = match state {
            _ if is_outranked => None,
            Some(Examination::Outranked) => None,
            Some(Examination::Examined(failure)) => Some(failure),
            _ if succeeded.is_none() => None,
            Some(Examination::Noted(error)) => examine(&error, follower).map(|mut failure| {
                failure.remark(Some(EXAMINED_LATE.into()));
                failure
            }),
            None => examine(&silence(follower, call), follower),
        };
        match (failure, outer) {
            (Some(failure), Some(outer)) => {
                let cx = follower.context(call);
                rank.place_at(cx.as_ref().and_then(|cx| Operation::at(cx, call.op).ok()));
                let suspect = Suspect::new(rank, likeness, Examination::Examined(failure));
                self.pending.insert(outer.id, Suspect { is_unexpected, ..suspect });
            }
            (None, Some(outer)) => {
                self.pending.entry(outer.id).or_insert(Suspect::new(
                    rank,
                    likeness,
                    Examination::Outranked,
                ));
            }
            (Some(failure), None) => {
                // An exception may leave the calls around it too.
                let follower = succeeded.map(|_| follower);
                self.process(call.pid).fail(follower, RankedFailure { failure, rank, likeness });
            }
            (None, None) => {}
        }
    }

    /// The call has succeeded, in spite of `suspect`.
    fn handled(&mut self, follower: &mut Follower, call: &Call, suspect: Option<Suspect>) {
        let Some(Suspect { state, likeness, .. }) = suspect else { return };
        // It has failed a pipeline that this pass ran, or it would only have been noted.
        if matches!(state, Examination::Examined(_))
            && self.process(call.pid).handled.is_routine(likeness)
        {
            self.process(call.pid).failed.add(likeness);
        }
        let message = match state {
            Examination::Examined(failure) => failure.message().map(String::from),
            Examination::Noted(error) => follower.context(call).map(|cx| {
                let renderer = Renderer::new(Options { exec: false, ..Options::default() });
                mask_echoes(cx.target().process(), renderer.diagnostic(&cx, &error))
            }),
            Examination::Outranked => return,
        };
        let process = self.process(call.pid);
        process.handled.add(likeness);
        process.gone_on_from = message;
    }
}

/// The virtual table of the pass that a call runs.
fn class_of(follower: &mut Follower, call: &Call) -> Option<Addr> {
    follower.view()?.target().pointer(call.pass()?).ok()
}

/// The stack pointer and the return address of a thread that has just entered a function.
fn site(follower: &Follower) -> (Addr, Addr) {
    let thread = follower.here().map(|here| &here.thread);
    let sp = thread.and_then(|it| it.registers.stack_pointer(ARCH));
    let caller = thread.and_then(|it| follower.tracees.return_address(it));
    (sp.unwrap_or_default(), caller.unwrap_or_default())
}

/// Stands in for the error of a pass that failed without one.
fn silence(follower: &mut Follower, call: &Call) -> Diagnostic {
    let cx = follower.context(call);
    let op = cx.as_ref().and_then(|cx| Operation::at(cx, call.op).ok());
    Diagnostic {
        location: op.map_or(Addr::NULL, |op| op.location().addr()),
        arguments: vec![DiagnosticArgument::String { text: SILENT.into(), is_cut: false }],
        ..Diagnostic::default()
    }
}
