use std::rc::Rc;

use super::rewrites::Rewrites;
use super::steps::Steps;
use crate::events::recorded::pass;
use crate::events::{Call, Event};
use crate::ir::Fingerprint;
use crate::target::Addr;

fn begin(steps: &mut Steps, call: Rc<Call>) -> Rc<Call> {
    steps.note(&Event::Entered(call.clone()));
    call
}

fn passes_up_to(steps: &Steps, call: &Call) -> Option<Vec<u64>> {
    Some(steps.of(call)?.passes.iter().map(|pass| pass.0).collect())
}

#[test]
fn a_sequence_has_the_passes_on_one_op() {
    let (mut steps, adaptor) = (Steps::default(), pass(1, 100, 1, None));
    let first = begin(&mut steps, pass(2, 10, 2, Some(&adaptor)));
    let second = begin(&mut steps, pass(3, 20, 2, Some(&adaptor)));
    assert_eq!(passes_up_to(&steps, &second), Some(vec![10, 20]));
    assert_eq!(passes_up_to(&steps, &first), None);

    let on_next_op = begin(&mut steps, pass(4, 20, 3, Some(&adaptor)));
    assert_eq!(passes_up_to(&steps, &on_next_op), Some(vec![20]));
    steps.note(&Event::Left { call: adaptor, end: None });
    assert_eq!(passes_up_to(&steps, &on_next_op), None);
}

#[test]
fn a_pipeline_that_is_run_again_starts_a_new_sequence() {
    let (mut steps, inliner) = (Steps::default(), pass(1, 100, 1, None));
    let calls = [(2, 10), (3, 20), (4, 10)];
    let [.., last] = calls.map(|(id, it)| begin(&mut steps, pass(id, it, 2, Some(&inliner))));
    assert_eq!(passes_up_to(&steps, &last), Some(vec![10]));
}

/// IR of this hash, with an op at each of these addresses.
fn ir(hash: u64, ops: impl Iterator<Item = u64>) -> Fingerprint {
    let ops: Vec<_> = ops.map(|op| (Addr(op), Addr(8))).collect();
    Fingerprint { hash, size: ops.len(), ops }
}

/// `rewrite` gives each one's pattern, its op, and the IR after it.
fn watch(
    first: Fingerprint,
    count: u64,
    rewrite: impl Fn(u64) -> (&'static str, u64, Fingerprint),
) -> Rewrites {
    let (mut rewrites, mut first) = (Rewrites::default(), Some(first));
    for (pattern, op, after) in (1..=count).map(rewrite) {
        rewrites.tried(pattern, Addr(op), || first.take());
        rewrites.applied(pattern.into(), Addr(op), &after);
    }
    rewrites
}

#[test]
fn patterns_that_undo_each_other_are_a_cycle() {
    let flip = |n| (["Back", "Forth"][n as usize % 2], 1, ir(n % 2, 1..2));
    let cycle = watch(ir(0, 1..2), 30, flip).cycle(false).unwrap();
    assert_eq!((cycle.patterns, cycle.growth), (vec!["Forth".into(), "Back".into()], None));

    let brief = watch(ir(0, 1..2), 6, flip);
    assert!(brief.cycle(false).is_none() && brief.cycle(true).is_some());
}

#[test]
fn a_pattern_that_feeds_on_its_own_result_is_a_cycle() {
    let rewrites = watch(ir(0, 1..2), 300, |n| ("Grow", n, ir(n, 1..n + 2)));
    let cycle = rewrites.cycle(false).unwrap();
    assert_eq!((cycle.patterns, cycle.growth), (vec!["Grow".into()], Some([2, 301])));
}

#[test]
fn a_pattern_with_many_ops_to_work_on_is_no_cycle() {
    let rewrites = watch(ir(0, 1..301), 300, |n| ("Expand", n, ir(n, 1..n + 301)));
    assert!(rewrites.cycle(true).is_none() && rewrites.has_progress());
}

#[test]
fn trying_the_same_op_again_and_again_is_no_progress() {
    let has_progress = |op: fn(u64) -> u64| {
        let mut rewrites = Rewrites::default();
        (0..100).for_each(|n| rewrites.tried("Decline", Addr(op(n)), || None));
        rewrites.has_progress()
    };
    assert!(has_progress(|n| n) && !has_progress(|_| 1));
}
