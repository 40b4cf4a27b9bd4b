//! The error that a process would fail of, were it to end now.
//!
//! The first of one call into MLIR counts, as with `--split-input-file`. But a program that calls
//! again has dealt with what went before.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::callers::{Callers, await_callers};
use super::examine::{Evidence, Failure};
use super::expected::Expected;
use super::rank::Rank;
use super::repeats::{Likeness, Repeats};
use crate::events::Follower;
use crate::print::{PassName, count};
use crate::reproduce::Candidate;
use crate::target::Addr;
use crate::triage::{CrashReport, FailureKey};

/// How many earlier reproducers are kept, for an error that is examined briefly.
const SPARE_REPRODUCERS: usize = 4;

#[derive(Default)]
pub struct ProcessErrors {
    failure: Option<RankedFailure>,
    /// The calls at that failure, each until it returns.
    callers: Callers,
    /// How many errors have been reported, and how many had been at the failure.
    pub reports: usize,
    reports_at_failure: usize,
    /// The message of the latest error that the process went on from.
    pub gone_on_from: Option<String>,
    /// The failures that it has gone on from, until they are taken.
    pub survived: Vec<Failure>,
    /// By [`Likeness::same`]. A brief examination may not find the same.
    keys: FxHashMap<u64, FailureKey>,
    /// The errors that a pass has handled, and those that failed and were followed by another call.
    pub handled: Repeats,
    pub failed: Repeats,
    /// By [`Likeness::same`].
    spare: FxHashMap<u64, Arc<[Candidate]>>,
    /// By [`Likeness::class`], the flags of passes. Often only their own code knows those.
    arguments: FxHashMap<Option<Addr>, String>,
    /// `Some(None)` once it is known not to verify its diagnostics.
    pub expected: Option<Option<Expected>>,
}

pub struct RankedFailure {
    pub failure: Failure,
    pub rank: Rank,
    pub likeness: Likeness,
}

impl ProcessErrors {
    pub fn has_failure(&self) -> bool {
        self.failure.is_some()
    }

    /// The rank that a new failure has to beat, if the call of the one so far is still running.
    pub fn rival(&self) -> Option<&Rank> {
        self.callers.outermost.and(self.failure.as_ref()).map(|failure| &failure.rank)
    }

    /// With `follower`, the thread that has stopped is still within the call that failed.
    pub fn fail(&mut self, follower: Option<&mut Follower>, ranked: RankedFailure) {
        if self.callers.outermost.is_none() {
            self.go_on();
            self.callers = follower.map(await_callers).unwrap_or_default();
            self.reports_at_failure = self.reports;
        }
        self.failure = Some(ranked);
    }

    /// An outermost pipeline has succeeded.
    pub fn succeeded(&mut self) {
        if self.callers.outermost.is_none() {
            self.go_on();
        }
    }

    /// A call that was awaited has ended.
    pub fn returned(&mut self, call: u64) {
        self.callers.outermost.take_if(|id| *id == call);
        // What comes now is later in time, and may be in other IR.
        if self.callers.parallel.take_if(|id| *id == call).is_some() {
            self.failure.iter_mut().for_each(|failure| failure.rank.forget_place());
        }
    }

    fn go_on(&mut self) {
        let Some(RankedFailure { mut failure, likeness, .. }) = self.failure.take() else { return };
        self.failed.add(likeness);
        self.gone_on_from = failure.message().map(String::from);
        self.unify(&mut failure, likeness);
        if let Some(Evidence { report, details }) = failure.evidence.as_deref_mut() {
            if let Some(argument) = culprits_pass(report).and_then(|it| it.argument.clone()) {
                self.arguments.insert(likeness.class, argument);
            }
            let has_room = self.spare.len() < SPARE_REPRODUCERS;
            if !details.is_brief && self.failed.is_routine(likeness) && has_room {
                self.spare.insert(likeness.same, details.texts.candidates.clone());
            }
        }
        self.survived.push(failure);
    }

    /// That of the errors like it, if they are routine and no other error is to be beaten.
    pub fn usual_key(&self, likeness: Likeness) -> Option<FailureKey> {
        let is_usual = self.rival().is_none() && self.failed.is_routine(likeness);
        self.keys.get(&likeness.same).filter(|_| is_usual).cloned()
    }

    /// Gives a failure that was examined briefly the signature of those like it.
    fn unify(&mut self, failure: &mut Failure, likeness: Likeness) {
        let known = self.keys.entry(likeness.same).or_insert_with(|| failure.key.clone());
        if failure.evidence.as_ref().is_some_and(|it| it.details.is_brief) {
            failure.key.signature.clone_from(&known.signature);
        }
    }

    /// Takes the failure, with the remarks that only the end of the process allows.
    pub fn take_failure(&mut self) -> Option<Failure> {
        let RankedFailure { mut failure, likeness, .. } = self.failure.take()?;
        self.unify(&mut failure, likeness);
        let Some(Evidence { report, details }) = failure.evidence.as_deref_mut() else {
            return Some(failure);
        };
        let spare = self.spare.remove(&likeness.same).filter(|it| !it.is_empty());
        let is_usable = |it: &Candidate| it.is_sound && it.gap.is_none();
        if details.is_brief {
            let argument =
                self.arguments.remove(&likeness.class).filter(|_| likeness.class.is_some());
            if let Some((pass, argument)) = culprits_pass(report).zip(argument) {
                (pass.argument, failure.key.pass) = (Some(argument.clone()), Some(argument));
            }
            details.remarks.push(
                "the program had gone on from many errors like it, so this one was examined \
                 without the compiler's own printers"
                    .into(),
            );
            if let Some(spare) = spare.filter(|_| !details.texts.candidates.iter().any(is_usable)) {
                details.texts.candidates = spare;
                details
                    .remarks
                    .push("the reproducer is that of an earlier error with the same words".into());
            }
        }
        if failure.key.pass.is_none() && details.invocation.driver.is_none() {
            let which = match self.reports - self.reports_at_failure {
                0 => "this is the last error that MLIR reported".into(),
                later => format!("{} followed this one", count(later, "more error")),
            };
            details.remarks.push(format!("{which}; whether the program failed of it is not known"));
        }
        Some(failure)
    }
}

fn culprits_pass(report: &mut CrashReport) -> Option<&mut PassName> {
    let culprit = report.threads.iter_mut().find(|thread| thread.culprit)?;
    culprit.pass.as_mut().map(|pass| &mut pass.name)
}
