//! Finds the earlier rewrite that has caused a failure, in a replay of it.
//!
//! A finding is a cause only if it is tied to the failure: the same message of the verifier, a use in
//! the pass that fails, or a pattern that goes on breaking its rule while the pass does not end.

use std::collections::VecDeque;
use std::io;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::states::{self, Stage};
use super::validity::message_of;
use super::{Doer, Finding, FindingKind, Sanitizer};
use crate::escape::printable;
use crate::events::{Action, Call, Event, Follower, IrCopy, Listener, OpRef, Wants};
use crate::ir::{Location, Operation};
use crate::print::{NamedOp, NamedPass, OpTexts};
use crate::target::Addr;
use crate::triage::{FailureKey, FailureKind, position};

/// A pattern that has broken its rule this often is what keeps a pass from ending.
const ENDLESS: usize = 200;
/// How many bytes of earlier steps' IR are kept.
const MAX_KEPT: usize = 256 << 20;
/// What the verifier says of an op whose operand was dropped.
const NULL_OPERAND: &str = "null operand";

/// The rewrite, or else the pass, that has brought a failure about.
#[derive(Serialize)]
pub struct RootCause {
    pub kind: FindingKind,
    pub pass: Option<NamedPass>,
    pub pattern: Option<String>,
    pub op: Option<NamedOp>,
    #[serde(skip)]
    pub position: Option<String>,
    pub pattern_source: Option<String>,
    /// What the verifier says, or what the pattern did.
    pub message: Option<String>,
    pub diff: Option<String>,
}

/// What a replay has shown.
#[derive(Default)]
pub struct Inquiry {
    pub cause: Option<RootCause>,
    /// The verifier's message, if the pass that failed was given invalid IR.
    pub given_invalid: Option<String>,
}

/// The IR at the failure, if it does not verify.
struct Invalid {
    message: String,
    position: Option<String>,
    was_given: bool,
    /// The step that was given valid IR and left this, with who in it last touched the op.
    origin: Option<RootCause>,
}

/// The listener.
pub struct Inquirer<'a> {
    sanitizer: Sanitizer<'a>,
    wanted: &'a FailureKey,
    /// The steps that have changed the IR, with what each left.
    steps: VecDeque<(Rc<Call>, Rc<IrCopy>)>,
    kept: usize,
    /// By the op's id, the attempt that has last made or changed it.
    authors: FxHashMap<u64, Doer>,
    /// `Some` once the failure has been looked at.
    invalid: Option<Option<Invalid>>,
}

impl From<Finding> for RootCause {
    fn from(it: Finding) -> Self {
        let Finding { kind, pass, pattern, op, position, pattern_source, message, diff, .. } = it;
        match kind {
            FindingKind::UseAfterErase => {
                let (pass, pattern, pattern_source) =
                    (it.erased_in, it.erased_by, it.eraser_source);
                Self {
                    kind,
                    pass,
                    pattern,
                    op,
                    position,
                    pattern_source,
                    message: None,
                    diff: None,
                }
            }
            _ => Self { kind, pass, pattern, op, position, pattern_source, message, diff },
        }
    }
}

impl<'a> Inquirer<'a> {
    pub fn new(mut sanitizer: Sanitizer<'a>, wanted: &'a FailureKey) -> Self {
        sanitizer.findings.tell_messages_apart();
        let (steps, kept, authors, invalid) = Default::default();
        Self { sanitizer, wanted, steps, kept, authors, invalid }
    }

    /// `places` are the positions of the ops that the failure's report names. `has_failed` says that the
    /// replay has failed in the same way, and `pattern` is the one that was running then.
    pub fn finish(self, places: &[&str], has_failed: bool, pattern: Option<&str>) -> Inquiry {
        let (wanted, invalid) = (self.wanted, self.invalid.flatten());
        let mut findings = self.sanitizer.findings.into_report().findings;
        let mut take = |is_it: &dyn Fn(&Finding) -> bool| {
            findings.iter().rposition(is_it).map(|index| RootCause::from(findings.remove(index)))
        };
        let is_in_pass = |it: &Finding| it.pass() == wanted.pass.as_deref();
        if wanted.kind == FailureKind::Hang {
            let cause = take(&|it| is_endless(it) && is_in_pass(it));
            return Inquiry { cause, given_invalid: None };
        }
        // With the erased op kept whole, the failure is gone, or comes from the same pattern.
        let is_fatal_use = |it: &Finding| {
            it.kind == FindingKind::UseAfterErase
                && is_in_pass(it)
                && (!has_failed || it.pattern() == pattern)
        };
        let given_invalid = invalid.as_ref().filter(|it| it.was_given).map(|it| it.message.clone());
        let is_its_op = |it: &Invalid| it.position.as_deref().is_none_or(|at| places.contains(&at));
        let cause = take(&is_fatal_use).or_else(|| {
            let invalid =
                invalid.filter(|it| is_its_op(it) || it.message.contains(NULL_OPERAND))?;
            let in_step = |it: &Finding| {
                invalid
                    .origin
                    .as_ref()
                    .is_some_and(|origin| it.pass() == origin.pass.as_ref().map(NamedPass::label))
            };
            let found = take(&|it| {
                it.kind == FindingKind::InvalidIr
                    && it.message.as_ref() == Some(&invalid.message)
                    && in_step(it)
            });
            let cause = found.or(invalid.origin)?;
            let is_dropped = invalid.message.contains(NULL_OPERAND);
            Some(RootCause {
                kind: if is_dropped { FindingKind::UseAfterErase } else { cause.kind },
                ..cause
            })
        });
        Inquiry { cause, given_invalid }
    }

    fn remember(&mut self, call: &Rc<Call>, result: &Rc<IrCopy>) {
        if call.key().is_some()
            && call.given.as_ref().is_some_and(|given| !given.is_same_as(result))
        {
            self.kept += 2 * result.capture.size();
            self.steps.push_back((call.clone(), result.clone()));
        }
        while self.kept > MAX_KEPT
            && self.steps.len() > 1
            && let Some((_, oldest)) = self.steps.pop_front()
        {
            self.kept -= 2 * oldest.capture.size();
        }
    }

    /// `now` is what the step that has failed has made of its op.
    fn examine(
        &self,
        follower: &mut Follower,
        failed: &Rc<Call>,
        now: Rc<IrCopy>,
    ) -> Option<Invalid> {
        let (location, message) = complaint(follower, failed, &now)?;
        let has_complaint = |follower: &mut Follower, call: &Rc<Call>, copy: &IrCopy| {
            complaint(follower, call, copy).is_some_and(|it| it.0 == location)
        };
        let was_given =
            failed.given.as_ref().is_some_and(|it| complaint(follower, failed, it).is_some());
        let overlaps = |call: &Call| {
            call.op == failed.op
                || call.ancestors.contains(&failed.op)
                || failed.ancestors.contains(&call.op)
        };
        let earlier =
            self.steps.iter().rev().filter(|it| it.0.pid == failed.pid && overlaps(&it.0));
        let mut steps = [(failed.clone(), now.clone())].into_iter().chain(earlier.cloned());
        let first = steps.find(|(call, result)| {
            has_complaint(follower, call, result)
                && call.given.as_ref().is_some_and(|given| !has_complaint(follower, call, given))
        });
        let cx = follower.context(failed)?;
        let origin = first.map(|(call, result)| {
            let mut ops = result.ops.iter().map(|it| it.op).filter(|op| op.location == location);
            let author = |op: OpRef| self.authors.get(&op.id).filter(|it| it.call.id == call.id);
            let mut texts = OpTexts::default();
            // A rewrite gives its new ops the location of the old one.
            let named = ops.clone().find(|op| message.contains(&*texts.name(&cx, op.name)));
            let invalid = named.or_else(|| ops.next());
            let doer = invalid.and_then(author).cloned().unwrap_or_else(|| Doer::step_of(&call));
            let (pattern, op) = (doer.pattern(), doer.attempt.as_ref().map(|it| it.1).or(invalid));
            RootCause {
                kind: FindingKind::InvalidIr,
                pass: doer.pass(),
                pattern_source: pattern
                    .as_ref()
                    .and_then(|name| follower.pattern_source(call.pid, &cx, name)),
                op: op.map(|op| texts.op(&cx, op.name, op.location)),
                position: op.and_then(|op| position(Location::new(&cx, op.location))),
                message: Some(message.clone()),
                diff: None,
                pattern,
            }
        });
        let position =
            (!location.is_null()).then(|| position(Location::new(&cx, location))).flatten();
        Some(Invalid { message, position, was_given, origin })
    }
}

fn is_endless(it: &Finding) -> bool {
    matches!(it.kind, FindingKind::ChangedButFailed | FindingKind::SucceededUnchanged)
        && it.count() >= ENDLESS
}

/// The location and the text of the verifier's first message on a copy of a step's op.
fn complaint(follower: &mut Follower, call: &Rc<Call>, copy: &IrCopy) -> Option<(Addr, String)> {
    let mut stage = Stage::new(follower, call.pid);
    let root = stage.place(call, &copy.capture).root();
    let (cx, renderer) = (stage.finish(follower)(call.context.as_ref()?), states::renderer(true));
    let messages = renderer.sandbox(&cx)?.verifier_messages(root, true);
    let first = messages
        .inspect_err(|failure| log::info!("the verifier {}", printable(failure.to_string())))
        .ok()??;
    Some((first.first().map_or(Addr::NULL, |it| it.0), message_of(&first)))
}

impl Listener for Inquirer<'_> {
    fn wants(&self) -> Wants {
        self.sanitizer.wants()
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        self.sanitizer.note(follower, event)?;
        let here = follower.here().map(|here| (here.pid, here.thread.tid));
        let failure = match (event, here) {
            (Event::Activity(activity), _) => {
                if let (Action::Created { op, .. } | Action::Modified { op, .. }, Some(call)) =
                    (&activity.action, &activity.call)
                {
                    let attempt = activity.attempt.as_ref().map(|it| (it.by.clone(), it.op));
                    // When a conversion ends, it gives ops the operands that its patterns have chosen.
                    if attempt.is_some() {
                        self.authors.insert(op.id, Doer { attempt, ..Doer::step_of(call) });
                    }
                }
                None
            }
            (Event::Looked(_), _) if self.wanted.kind == FailureKind::Hang => {
                if self.sanitizer.findings.all().iter().any(is_endless) {
                    follower.tracees.signal_all(libc::SIGKILL);
                }
                None
            }
            (Event::Left { call, end: Some(end) }, _) if call.is_pass() => {
                end.result
                    .iter()
                    .filter(|_| end.succeeded)
                    .for_each(|result| self.remember(call, result));
                end.result.clone().filter(|_| !end.succeeded).map(|result| (call.clone(), result))
            }
            (Event::Fault { .. }, Some((pid, tid))) if self.invalid.is_none() => {
                follower.call_of(pid, tid).cloned().and_then(|call| {
                    let cx = call.context.as_ref()?.later(follower.hold(pid).program().clone());
                    let copy = follower.copy(pid, Operation::at(&cx, call.op).ok()?);
                    Some((call, copy))
                })
            }
            _ => None,
        };
        if let Some((call, now)) = failure.filter(|_| self.invalid.is_none()) {
            self.invalid = Some(self.examine(follower, &call, now));
        }
        Ok(())
    }
}
