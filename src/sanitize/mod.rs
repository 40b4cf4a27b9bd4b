//! Checks each rewrite against the rules of its driver.
//!
//! The agent looks at the IR around every attempt, and a `mirror` of what it has seen gives the changes.
//! `attempts` sets those beside what the rewriter was told, and `rules` judges them. `validity` has
//! states verified in batches, `erased` knows who erased what is used, and `anchors` finds what a pass
//! changed outside its own op. `findings` keeps each distinct one once, unless it is to be `suppress`ed,
//! for the `report`. In the replay of a failure, `cause` picks the one that has led to it.

mod anchors;
mod attempts;
mod cause;
mod erased;
mod findings;
mod mirror;
mod report;
mod rules;
mod states;
mod suppress;
mod validity;

use std::io;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::anchors::Anchors;
use self::attempts::Attempts;
pub use self::cause::{Inquirer, RootCause};
use self::erased::Erased;
use self::findings::Findings;
pub use self::findings::{Finding, FindingKind};
pub use self::report::Sanitized;
pub use self::suppress::Suppressions;
use self::validity::Validity;
use crate::events::{Activity, Actor, Call, Event, Follower, Listener, OpRef, Wants};

/// Who has done something: a step, and within it perhaps an attempt on an op.
#[derive(Clone)]
struct Doer {
    /// The innermost step.
    call: Rc<Call>,
    attempt: Option<(Actor, OpRef)>,
}

impl Doer {
    fn step_of(call: &Rc<Call>) -> Self {
        let step = call.chain().find(|it| it.key().is_some()).unwrap_or(call);
        Self { call: step.clone(), attempt: None }
    }

    fn with(self, by: Actor, op: OpRef) -> Self {
        Self { attempt: Some((by, op)), ..self }
    }
}

/// The listener.
pub struct Sanitizer<'a> {
    findings: Findings<'a>,
    processes: FxHashMap<u32, Checked>,
}

/// What is kept for one process.
#[derive(Default)]
struct Checked {
    threads: FxHashMap<u32, Attempts>,
    validity: Validity,
    erased: Erased,
    anchors: Anchors,
}

impl<'a> Sanitizer<'a> {
    /// `changed` is told of all findings whenever there is a new one.
    pub fn new(
        suppressions: &'a Suppressions,
        runs_code: bool,
        changed: &'a mut dyn FnMut(&Sanitized),
    ) -> Self {
        Self {
            findings: Findings::new(suppressions, runs_code, changed),
            processes: FxHashMap::default(),
        }
    }

    pub fn finish(self) -> Sanitized {
        self.findings.into_report()
    }

    fn act(&mut self, follower: &mut Follower, activity: &Activity) {
        let Checked { threads, erased, anchors, .. } =
            self.processes.entry(activity.pid).or_default();
        let Some(call) = &activity.call else { return };
        if activity.tid != call.tid && activity.attempt.is_some() {
            threads.entry(call.tid).or_default().note_helper(call);
        }
        let thread = threads.entry(activity.tid).or_default();
        thread.note(follower, activity, call, &mut self.findings);
        let doer = || thread.doer(call);
        anchors.note(&activity.action, doer);
        erased.note(follower, activity, doer);
    }

    /// Verifies all that waits in a process, whose contexts may be about to go.
    fn flush(&mut self, follower: &mut Follower, pid: u32) {
        let Some(Checked { threads, validity, .. }) = self.processes.get_mut(&pid) else { return };
        threads.values_mut().for_each(|thread| thread.hand_on(validity));
        validity.flush(follower, &mut self.findings);
    }
}

impl Listener for Sanitizer<'_> {
    fn wants(&self) -> Wants {
        let runs_code = self.findings.runs_code;
        Wants {
            given: true,
            names: true,
            rewrites: true,
            stops: true,
            checks: true,
            runs_code,
            ..Wants::default()
        }
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        let here = follower.here().map(|here| (here.pid, here.thread.tid));
        match (event, here) {
            (Event::Activity(activity), _) => self.act(follower, activity),
            (Event::Looked(look), _) => {
                let Checked { threads, validity, .. } = self.processes.entry(look.pid).or_default();
                threads.entry(look.tid).or_default().look(
                    follower,
                    look,
                    validity,
                    &mut self.findings,
                );
                if validity.is_full() {
                    validity.flush(follower, &mut self.findings);
                }
            }
            (&Event::UsedErased(at), Some((pid, tid))) => {
                let Checked { threads, erased, .. } = self.processes.entry(pid).or_default();
                let thread = threads.entry(tid).or_default();
                let user =
                    follower.call_of(pid, tid).or(thread.call()).map(|call| thread.doer(call));
                erased.used(follower, at, user, &mut self.findings);
            }
            (Event::Entered(call), _) => {
                self.processes.entry(call.pid).or_default().anchors.enter(call)
            }
            (Event::Left { call, end }, _) => {
                let Checked { threads, validity, erased, anchors } =
                    self.processes.entry(call.pid).or_default();
                anchors.leave(follower, call, end.as_ref(), erased, &mut self.findings);
                threads.values_mut().for_each(|thread| thread.leave(call, validity));
                // Its context may go, unless it is that of the call around it.
                let context = |call: &Call| call.context.as_ref().map(|cx| cx.addr());
                if end.is_some()
                    && call.parent.as_ref().is_none_or(|it| context(it) != context(call))
                {
                    validity.flush(follower, &mut self.findings);
                    self.findings.forget_texts();
                }
            }
            (Event::Fault { .. } | Event::Exiting, Some((pid, _)))
            | (&Event::LettingGo { pid }, _) => self.flush(follower, pid),
            (Event::Alarm | Event::Interrupted, _) => {
                let pids: Vec<_> = self.processes.keys().copied().collect();
                pids.into_iter().for_each(|pid| self.flush(follower, pid));
            }
            (Event::Ended { pid, .. }, _) => {
                self.processes.remove(pid);
                self.findings.forget_texts();
            }
            (Event::Finished(_), _) => {
                follower.gaps().iter().for_each(|(_, gap)| self.findings.note_gap(gap.to_string()))
            }
            _ => {}
        }
        Ok(())
    }
}
