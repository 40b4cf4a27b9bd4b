//! Which of the errors that a process reported is the one that made it fail.
//!
//! An error belongs to the pass that it was reported in. It is handled if that pass succeeds, and
//! goes to the pass around it if not. Of a pass's errors the first counts, unless it was reported
//! to more handlers than a later one: a handler that is added for a while is there to swallow.
//! [`Rank`] has the order.
//!
//! What is left once the pipeline has failed, or was reported outside any, is the process's. There
//! the first of one call into MLIR counts, as with `--split-input-file`. But a program that calls
//! again has dealt with what went before.

use std::rc::Rc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::expected::Expected;
use super::incident::{FailureKind, Gathering, Incident, Sighting};
use super::rank::Rank;
use super::steps::Steps;
use crate::history::follow::{Call, Event, Follower};
use crate::ir::{Diagnostic, DiagnosticArgument, Operation};
use crate::layout::events::is_true;
use crate::layout::symbols;
use crate::triage::{Task, Triage};

const SILENT: &[u8] = b"the pass failed, and no error was seen";
/// Looking into errors may take this long, and a quarter of the command's time on top.
const ALLOWANCE: Duration = Duration::from_secs(2);

pub struct Errors {
    gathering: Option<Gathering>,
    /// By the running call that they would make fail.
    pending: FxHashMap<u64, Suspect>,
    processes: FxHashMap<u32, Standing>,
    began: Instant,
    spent: Duration,
}

struct Suspect {
    rank: Rank,
    state: State,
}

enum State {
    Examined(Incident),
    /// There was no time to spare. Its pass's failure is the last chance.
    Noted(Diagnostic),
    /// The input says that it is to happen.
    Expected,
}

/// What is known of one process.
#[derive(Default)]
pub struct Standing {
    pub failure: Option<Incident>,
    rank: Rank,
    /// The outermost call into MLIR at that failure, until it returns.
    within: Option<u64>,
    /// The last error that the process went on from.
    pub handled: Option<Incident>,
    /// Whether its last error came when there was no time to spare.
    pub has_skipped: bool,
    expected: Option<Expected>,
}

impl Errors {
    pub fn new(gathering: Option<Gathering>) -> Self {
        let (pending, processes) = Default::default();
        Self { gathering, pending, processes, began: Instant::now(), spent: Duration::ZERO }
    }

    pub fn note(&mut self, follower: &mut Follower, steps: &Steps, event: &Event) {
        let start = Instant::now();
        match event {
            Event::Error(error) => _ = self.reported(follower, steps, error),
            Event::Left { call, result } if call.runs_passes() => {
                self.left(follower, steps, call, result.map(is_true));
            }
            Event::Left { call, .. } => {
                self.processes.entry(call.pid).or_default().within.take_if(|id| *id == call.id);
            }
            _ => return,
        }
        self.spent += start.elapsed();
    }

    /// Takes what is known of a process that has ended.
    pub fn take(&mut self, pid: u32) -> Standing {
        self.processes.remove(&pid).unwrap_or_default()
    }

    /// The error that a call, or one around it, has to answer for so far.
    pub fn pending_in(&self, call: &Rc<Call>) -> Option<&Incident> {
        call.chain().find_map(|call| match &self.pending.get(&call.id)?.state {
            State::Examined(incident) => Some(incident),
            State::Noted(_) | State::Expected => None,
        })
    }

    fn reported(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        error: &Diagnostic,
    ) -> Option<()> {
        let (pid, tid) = follower.here().map(|here| (here.pid, here.thread.tid))?;
        let has_time = self.spent < ALLOWANCE + self.began.elapsed() / 4;
        let own = follower.call_of(pid, tid);
        let own = own.and_then(|call| call.chain().find(|call| call.runs_passes())).cloned();
        let call = own.or_else(|| helped(follower, pid, error));
        let standing = self.processes.entry(pid).or_default();
        let expected =
            standing.expected.get_or_insert_with(|| Expected::read(follower).unwrap_or_default());
        if expected.has(follower, pid, error, self.gathering.is_none_or(|it| it.print.exec)) {
            let suspect = Suspect { rank: Rank::new(u32::MAX, tid), state: State::Expected };
            self.pending.entry(call?.id).or_insert(suspect);
            return None;
        }
        let sighting = Sighting::new(FailureKind::Error, pid, Some(tid), call.clone());
        let sighting = Sighting { error: Some(error), ..sighting };
        let Some(call) = call else {
            let mut rank = Rank::new(error.handlers, tid);
            let is_rival = has_time && rank.may_beat(&standing.rank);
            (is_rival || standing.gives_way(&rank)).then_some(())?;
            if !has_time {
                (standing.failure, standing.has_skipped) = (None, true);
                return None;
            }
            // The program's own remark that a pipeline has failed is no failure of MLIR's.
            let is_wanted = |triage: &Triage| {
                let is_mlirs = || triage.functions().iter().any(|it| it.name.starts_with("mlir"));
                rank.place_at(triage.op());
                standing.gives_way(&rank)
                    && (standing.failure.is_none()
                        || triage.task().is_some()
                        || standing.within.is_none() && is_mlirs())
            };
            let incident = sighting.examine(follower, steps, self.gathering, is_wanted)?;
            self.fail(follower, pid, incident, rank);
            return Some(());
        };

        // Each adaptor that runs on several threads adds a handler.
        let nesting =
            call.chain().filter(|it| it.parent.as_ref().is_some_and(|outer| outer.op != it.op));
        let mut rank = Rank::new(error.handlers.saturating_sub(nesting.count() as u32), tid);
        let best = self.pending.get(&call.id).map(|suspect| &suspect.rank);
        let beats = |rank: &Rank| best.is_none_or(|best| rank.beats(best));
        let state = match has_time && best.is_none_or(|best| Rank::new(0, tid).may_beat(best)) {
            true => {
                State::Examined(sighting.examine(follower, steps, self.gathering, |triage| {
                    // The verifier only runs after a pass that has succeeded.
                    if triage.task() == Some(Task::VerifyingAfterPass) {
                        rank.handlers = 0;
                    }
                    rank.place_at(triage.op());
                    beats(&rank)
                })?)
            }
            false => State::Noted(beats(&rank).then(|| error.clone())?),
        };
        self.pending.insert(call.id, Suspect { rank, state });
        Some(())
    }

    fn left(
        &mut self,
        follower: &mut Follower,
        steps: &Steps,
        call: &Rc<Call>,
        succeeded: Option<bool>,
    ) {
        let suspect = self.pending.remove(&call.id);
        let mut rank = Rank::new(suspect.as_ref().map_or(0, |it| it.rank.handlers), call.tid);
        let outer = call.chain().skip(1).find(|outer| outer.runs_passes());
        let state = suspect.map(|suspect| suspect.state);
        if succeeded == Some(true) {
            let standing = self.processes.entry(call.pid).or_default();
            if outer.is_none() && standing.within.is_none() {
                standing.handled = standing.failure.take().or(standing.handled.take());
            }
            if let Some(State::Examined(incident)) = state {
                standing.handled = Some(incident);
            }
            return;
        }
        let cx = succeeded.and(outer).and_then(|_| follower.context(call));
        rank.place_at(cx.as_ref().and_then(|cx| Operation::at(cx, call.op).ok()));
        let is_beaten = match outer {
            Some(outer) => self.pending.get(&outer.id).is_some_and(|best| !rank.beats(&best.rank)),
            None => !self.processes.entry(call.pid).or_default().gives_way(&rank),
        };
        let examine = |follower: &mut Follower, error: Diagnostic| {
            let sighting =
                Sighting::new(FailureKind::Error, call.pid, Some(call.tid), Some(call.clone()));
            Sighting { error: Some(&error), ..sighting }.examine(
                follower,
                steps,
                self.gathering,
                |_| true,
            )
        };
        let incident = match state {
            _ if is_beaten => None,
            Some(State::Examined(incident)) => Some(incident),
            Some(state @ State::Expected) => {
                self.pending.extend(outer.map(|outer| (outer.id, Suspect { rank, state })));
                return;
            }
            // An exception or a crash has left it, and its op may be gone.
            _ if succeeded.is_none() => None,
            Some(State::Noted(error)) => examine(follower, error),
            None => silence(follower, call).and_then(|error| examine(follower, error)),
        };
        match (incident, outer) {
            (None, _) => {}
            (Some(incident), Some(outer)) => {
                self.pending.insert(outer.id, Suspect { rank, state: State::Examined(incident) });
            }
            (Some(incident), None) => self.fail(follower, call.pid, incident, rank),
        }
    }

    fn fail(&mut self, follower: &mut Follower, pid: u32, incident: Incident, rank: Rank) {
        let standing = self.processes.entry(pid).or_default();
        standing.within = standing.within.or_else(|| await_outermost(follower));
        (standing.failure, standing.rank) = (Some(incident), rank);
    }
}

impl Standing {
    /// Whether a new failure takes the place of the one so far.
    fn gives_way(&self, rank: &Rank) -> bool {
        self.failure.is_none() || self.within.is_none() || rank.beats(&self.rank)
    }
}

/// The pass that a thread with no call of its own is working for, as the verifier's threads do.
fn helped(follower: &mut Follower, pid: u32, error: &Diagnostic) -> Option<Rc<Call>> {
    let mut calls: Vec<_> =
        follower.running(pid).filter(|call| call.runs_passes()).cloned().collect();
    calls.first()?;
    calls.sort_by_key(|call| std::cmp::Reverse(call.id));
    let snapshot = follower.hold(pid);
    let cx = snapshot.context_of_storage(error.location)?;
    let ops = calls.iter().filter_map(|call| Some((call, Operation::at(cx, call.op).ok()?)));
    let has_it = |op: Operation| op.walk().any(|op| op.location().addr() == error.location);
    ops.min_by_key(|&(_, op)| !has_it(op)).map(|(call, _)| call.clone())
}

/// Stands in for the error of a pass that failed without one.
fn silence(follower: &mut Follower, call: &Call) -> Option<Diagnostic> {
    let cx = follower.context(call)?;
    Some(Diagnostic {
        location: Operation::at(&cx, call.op).ok()?.location().addr(),
        arguments: vec![DiagnosticArgument::String { text: SILENT.into(), is_cut: false }],
        notes: Vec::new(),
        handlers: 0,
    })
}

/// Has the return of this thread's outermost function of MLIR be an event.
fn await_outermost(follower: &mut Follower) -> Option<u64> {
    let program = follower.view()?;
    let thread = &follower.here()?.thread;
    let (tid, frames) = (thread.tid, program.unwind(thread).frames);
    let is_mlir =
        |at| program.symbol_at(at).is_some_and(|it| it.name.starts_with(symbols::IN_MLIR));
    let caller = frames.get(frames.iter().rposition(|frame| is_mlir(frame.code_address()))? + 1)?;
    Some(follower.await_return(tid, caller.pc, caller.sp)?.id)
}
