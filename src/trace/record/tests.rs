use std::collections::BTreeMap;
use std::sync::Arc;

use super::origins::Origins;
use super::rewrites::StepWork;
use crate::events::recorded::{actions, pass, rewrites};
use crate::events::{Action, Activity, CopiedOp, OpRef};
use crate::layout::flat::Digest;
use crate::print::short_pattern_name;
use crate::traces::Origin;

/// What a step has recorded.
struct Recorded {
    rewrites: Vec<String>,
    /// By id, for the ops that its actions name and that it has left.
    origins: BTreeMap<u64, Arc<Origin>>,
}

/// Each action comes with its thread. The step's own is 1.
fn record(stream: impl IntoIterator<Item = (u32, Action)>) -> Recorded {
    let (input, call) = (Arc::new(Origin::of_input()), pass(1, 8, 16, None));
    let step = Arc::new(Origin { step: Some(1), pass: Some("p".into()), ..Origin::of_input() });
    let (mut work, mut origins) = (StepWork::new(step.clone()), Origins::default());
    let mut living = BTreeMap::new();
    let copied = |op: OpRef| CopiedOp { op, depth: 0, digest: Digest::default() };
    for (tid, action) in stream {
        let earlier = match &action {
            Action::Tried(attempt) => Some(attempt.op),
            Action::Created { copy_of, .. } => *copy_of,
            _ => None,
        };
        if let Some(op) = earlier.filter(|op| living.insert(op.id, *op).is_none()) {
            origins.of(&copied(op), &input);
        }
        match action {
            Action::Created { op, copy_of } => {
                living.insert(op.id, op);
                origins.created(op, copy_of, Some(&step));
            }
            Action::Destroyed(op) => {
                living.remove(&op.id);
                origins.destroyed(op);
            }
            _ => {}
        }
        let activity = Activity { pid: 1, tid, call: None, lane: None, attempt: None, action };
        work.note(&call, &activity, &mut origins);
    }
    work.finish(&call, true, &mut origins);
    Recorded {
        rewrites: work.take_done().flat_map(|work| rewrites(&work)).collect(),
        origins: living.into_iter().map(|(id, op)| (id, origins.of(&copied(op), &step))).collect(),
    }
}

fn on(tid: u32, recording: &str) -> impl Iterator<Item = (u32, Action)> {
    actions(recording).into_iter().map(move |action| (tid, action))
}

fn pattern(origin: &Origin) -> Option<String> {
    origin.pattern.as_deref().map(short_pattern_name)
}

#[test]
fn an_op_is_put_down_to_the_pattern_that_made_or_changed_it() {
    let Recorded { origins, .. } = record(on(1, "swap"));
    assert_eq!(
        (origins[&7].step, pattern(&origins[&7]).unwrap()),
        (Some(1), "SwapByReplacing".into())
    );
    assert_eq!(origins[&4].step, None);
    assert_eq!(pattern(origins[&4].modified.as_ref().unwrap()).unwrap(), "SwapInPlace");
    // It only got another operand.
    assert_eq!(*origins[&6], Origin::of_input());
}

#[test]
fn a_constant_is_put_down_to_its_fold() {
    assert_eq!(record(on(1, "folds")).origins[&8].pattern.as_deref(), Some("(fold)"));
}

#[test]
fn an_op_in_the_memory_of_one_that_was_rolled_back_is_its_own_makers() {
    assert_eq!(pattern(&record(on(1, "undo")).origins[&5]).unwrap(), "Renew");
}

#[test]
fn the_innermost_pattern_is_the_maker() {
    let Recorded { origins, .. } = record(on(1, "nested"));
    let makers: Vec<_> = origins.values().map(|origin| pattern(origin).unwrap()).collect();
    assert_eq!(makers, ["ForLowering"; 5]);
}

#[test]
fn a_clone_outside_any_pattern_is_its_steps_and_no_rewrite() {
    let Recorded { origins, rewrites } = record(on(1, "clone"));
    assert_eq!((origins[&4].step, pattern(&origins[&4])), (Some(1), None));
    assert_eq!(origins[&4].clone_of, Some((2, Origin::of_input().into())));
    assert_eq!(rewrites, [""; 0]);
}

#[test]
fn threads_that_take_turns_keep_their_own_changes() {
    let (mut first, mut second, mut turns) = (on(2, "swap"), on(3, "undo"), Vec::new());
    while let turn @ ([Some(_), _] | [_, Some(_)]) = [first.next(), second.next()] {
        turns.extend(turn.into_iter().flatten());
    }
    let mut together = record(turns).rewrites;
    let mut apart = ["swap", "undo"].map(|name| record(on(1, name)).rewrites).concat();
    together.sort();
    apart.sort();
    assert_eq!((together.len(), together), (4, apart));
}

#[test]
fn what_helpers_do_lies_between_what_the_step_does_before_and_after() {
    let all = record(on(1, "throw").chain(on(2, "conversion-fold")).chain(on(1, "swap"))).rewrites;
    let actors: Vec<_> = all.iter().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(actors, ["Renew", "fold", "SwapByReplacing", "SwapInPlace"]);
}
