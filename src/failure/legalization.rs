//! What a conversion has tried on the op that it failed to legalize.

use std::fmt::{self, Formatter};
use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::report::WIDTH;
use crate::events::{Action, Activity, Actor, Event, Follower, Listener, OpRef, Outcome, Wants};
use crate::ir::{Context, Diagnostic, DiagnosticArgument};
use crate::print::{NamedOp, OpTexts, clip, short_pattern_name};

/// How the error starts.
pub const FAILED_TO_LEGALIZE: &str = "failed to legalize operation";

/// One pattern on one op.
#[derive(Serialize)]
pub struct Tried {
    pattern: String,
    op: NamedOp,
    /// `declined` or `rolled-back`.
    outcome: &'static str,
    reason: Option<String>,
    /// For a rollback, the op that the pattern left and that could not be legalized.
    illegal: Option<NamedOp>,
    /// What was tried on the ops that it had made or changed.
    children: Vec<Tried>,
}

struct Attempt {
    by: Actor,
    op: OpRef,
    has_matched: bool,
    outcome: Outcome,
    reason: Option<Arc<str>>,
    made: Vec<OpRef>,
    children: Vec<Attempt>,
}

#[derive(Default)]
struct Thread {
    running: Vec<Attempt>,
    /// Those that lay in no other, on the latest op.
    done: Vec<Attempt>,
}

/// The listener, for a replay.
#[derive(Default)]
pub struct Legalization {
    threads: FxHashMap<u32, Thread>,
    /// For each such error, its op's name and the attempts.
    failures: Vec<(String, Vec<Tried>)>,
}

impl Thread {
    fn note(&mut self, activity: &Activity) {
        match (&activity.action, self.running.last_mut()) {
            (Action::Tried(it), _) => {
                let (by, op, outcome) = (it.by.clone(), it.op, Outcome::Unseen);
                let (has_matched, reason, made, children) = Default::default();
                self.running.push(Attempt { by, op, has_matched, outcome, reason, made, children });
            }
            (Action::Reason(reason), Some(it)) if !it.has_matched => {
                it.reason = Some(reason.clone())
            }
            (Action::Matched, Some(it)) => it.has_matched = true,
            (&Action::Created { op, .. }, Some(it)) => it.made.push(op),
            (&Action::Ended(outcome, _), _) => {
                let Some(ended) = self.running.pop().map(|it| Attempt { outcome, ..it }) else {
                    return;
                };
                match self.running.last_mut() {
                    // What a pattern folds while it runs is no legalization.
                    Some(outer) => outer.children.extend(outer.has_matched.then_some(ended)),
                    None => {
                        self.done.retain(|it| it.op.id == ended.op.id);
                        self.done.push(ended);
                    }
                }
            }
            _ => {}
        }
    }
}

fn describe(attempts: &[Attempt], cx: &Context, texts: &mut OpTexts) -> Vec<Tried> {
    let shown = attempts.iter().filter(|it| it.by != Actor::Fold && it.outcome != Outcome::Refused);
    let tried = |it: &Attempt| {
        // The driver stops at the first op that it cannot legalize.
        let last =
            it.children.last().filter(|last| last.outcome != Outcome::Applied).map(|last| last.op);
        let only = it.made.first().copied().filter(|_| it.made.len() == 1);
        let illegal = last.or(only).filter(|_| it.outcome == Outcome::RolledBack);
        let illegal = illegal.map(|op| texts.op(cx, op.name, op.location));
        Tried {
            pattern: it.by.name().into(),
            op: texts.op(cx, it.op.name, it.op.location),
            outcome: if it.has_matched { "rolled-back" } else { "declined" },
            reason: match &illegal {
                Some(op) => Some(format!("it left {}, which could not be legalized", op.name)),
                None => it.reason.as_deref().filter(|_| !it.has_matched).map(String::from),
            },
            illegal,
            children: describe(&it.children, cx, texts),
        }
    };
    shown.map(tried).collect()
}

fn is_failure_to_legalize(error: &Diagnostic) -> bool {
    matches!(error.arguments.first(), Some(DiagnosticArgument::String { text, .. })
        if text.starts_with(FAILED_TO_LEGALIZE.as_bytes()))
}

impl Legalization {
    /// For the first such error on an op of this name. `None` if there was none.
    pub fn into_tried(self, op: Option<&str>) -> Option<Vec<Tried>> {
        self.failures.into_iter().find(|it| op.is_none_or(|op| op == it.0)).map(|it| it.1)
    }
}

impl Listener for Legalization {
    fn wants(&self) -> Wants {
        Wants { rewrites: true, reasons: true, runs_code: true, ..Wants::default() }
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        match (event, follower.here().map(|here| (here.pid, here.thread.tid))) {
            (Event::Activity(activity), _) => {
                self.threads.entry(activity.tid).or_default().note(activity)
            }
            (Event::Error(error), Some((pid, tid))) if is_failure_to_legalize(error) => {
                let done = std::mem::take(&mut self.threads.entry(tid).or_default().done);
                let cx =
                    follower.call_of(pid, tid).cloned().and_then(|call| follower.context(&call));
                if let Some((cx, op)) =
                    cx.zip(done.first().map(|it| it.op).filter(|op| op.location == error.location))
                {
                    let mut texts = OpTexts::default();
                    self.failures.push((
                        texts.name(&cx, op.name).to_string(),
                        describe(&done, &cx, &mut texts),
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Writes a line for each attempt, until `room` is used up.
pub fn write_tree(f: &mut Formatter, all: &[Tried], depth: usize, room: &mut usize) -> fmt::Result {
    for it in all {
        *room = room.saturating_sub(1);
        match *room {
            0 => return Ok(()),
            1 => return writeln!(f, "  ... the rest is in report.json"),
            _ => {}
        }
        let (name, verb) =
            (clip(&short_pattern_name(&it.pattern), WIDTH), it.outcome.replace('-', " "));
        let reason =
            it.reason.as_ref().map(|it| format!(": {}", clip(it, WIDTH))).unwrap_or_default();
        writeln!(
            f,
            "{:indent$}{name} on {}: {verb}{reason}",
            "",
            it.op.name,
            indent = 2 + 2 * depth
        )?;
        write_tree(f, &it.children, depth + 1, room)?;
    }
    Ok(())
}
