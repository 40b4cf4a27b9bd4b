use super::*;
use crate::events::recorded::{actions, attempts, rewrites};

fn assembler_after(actions: &[Action]) -> Assembler {
    let mut assembler = Assembler::default();
    actions.iter().for_each(|action| assembler.note(action));
    assembler
}

fn work(recording: &str) -> Work {
    assembler_after(&actions(recording)).finish(true, |_| ())
}

/// The actions before the first that `is_end`.
fn until(recording: &str, is_end: fn(&Action) -> bool) -> Vec<Action> {
    actions(recording).into_iter().take_while(|action| !is_end(action)).collect()
}

#[test]
fn a_pattern_that_applied_has_its_changes() {
    assert_eq!(
        rewrites(&work("swap")),
        ["SwapByReplacing on 5: +7 -5 ~6 5>7", "SwapInPlace on 4: ~4"]
    );
}

#[test]
fn a_pattern_that_declined_has_its_reason() {
    assert_eq!(
        attempts(&work("swap")),
        [
            "SwapByReplacing on 5: Applied",
            "SwapInPlace on 4: Applied",
            "SwapInPlace on 4: Declined, already swapped",
            "SwapInPlace on 4: Declined, already swapped",
        ]
    );
}

#[test]
fn folds_and_the_removal_of_dead_ops_are_rewrites() {
    let work = work("folds");
    assert_eq!(
        rewrites(&work),
        ["fold on 4: +8 -4 ~5 4>8", "fold on 5: ~5", "dead on 6: -6", "dead on 2: -2"]
    );
    assert_eq!(attempts(&work), ["fold on 4: Applied", "fold on 5: Applied"]);
}

#[test]
fn a_fold_in_a_conversion_is_a_rewrite() {
    assert_eq!(rewrites(&work("conversion-fold")), ["fold on 3: -3 3>2"]);
}

#[test]
fn a_fold_that_is_only_read_is_no_rewrite() {
    let work = work("consulted");
    assert_eq!(rewrites(&work), [""; 0]);
    assert_eq!(work.attempts.iter().map(|it| it.outcome).collect::<Vec<_>>(), [Outcome::Declined]);
}

#[test]
fn a_rollback_keeps_what_the_pattern_had_done() {
    let work = work("undo");
    assert_eq!(rewrites(&work), ["Spoil on 2: +4 -2 2>4 rolled back", "Renew on 2: +5 -2 2>5"]);
    assert_eq!(attempts(&work), ["Spoil on 2: RolledBack", "Renew on 2: Applied"]);
}

#[test]
fn a_conversion_that_fails_rolls_all_back() {
    let work = work("fail");
    assert_eq!(rewrites(&work)[1], "Renew on 2: +5 -2 2>5 rolled back");
    assert_eq!(attempts(&work), ["Spoil on 2: RolledBack", "Renew on 2: RolledBack"]);
}

#[test]
fn a_conversion_that_is_still_running_has_not_failed() {
    let mut assembler =
        assembler_after(&until("undo", |action| matches!(action, Action::Modified { .. })));
    assert!(assembler.is_idle() && assembler.take_if_final().is_none());
    assert_eq!(rewrites(&assembler.finish(false, |_| ()))[1], "Renew on 2: +5 -2 2>5");
}

#[test]
fn an_attempt_within_another_has_its_own_changes() {
    assert_eq!(
        rewrites(&work("nested")),
        ["ParallelLowering on 3: +6 +7 -4 -3 3>", "ForLowering on 7: +8 +9 +10 +11 +12 -6 -7 7>"]
    );
}

#[test]
fn a_pattern_that_threw_has_no_outcome() {
    let work = work("throw");
    assert_eq!(attempts(&work), ["Throw on 2: Unseen", "Renew on 2: Applied"]);
    assert_eq!(rewrites(&work), ["Renew on 2: +4 -2 ~3 2>4"]);
}

#[test]
fn a_crash_within_a_pattern_leaves_no_rewrite_but_tells_its_changes() {
    let mut assembler =
        assembler_after(&until("swap", |action| matches!(action, Action::Replaced { .. })));
    let mut made = Vec::new();
    let work = assembler.finish(false, |it| made.extend(it.made.iter().map(|op| op.id)));
    assert_eq!(attempts(&work), ["SwapByReplacing on 5: Unseen"]);
    assert_eq!((work.rewrites.len(), made), (0, vec![7]));
}

#[test]
fn taking_work_early_changes_nothing() {
    for recording in ["swap", "folds", "conversion-fold", "consulted", "undo", "fail", "nested"] {
        let (mut assembler, mut parts, mut settled) = (Assembler::default(), Vec::new(), 0);
        for action in actions(recording) {
            assembler.note(&action);
            assembler.newly_settled(|_| settled += 1);
            parts.extend(assembler.take_if_final());
        }
        parts.push(assembler.finish(true, |_| settled += 1));
        let whole = work(recording);
        assert_eq!(parts.iter().flat_map(rewrites).collect::<Vec<_>>(), rewrites(&whole));
        assert_eq!(parts.iter().flat_map(attempts).collect::<Vec<_>>(), attempts(&whole));
        assert_eq!(settled, whole.rewrites.len(), "{recording}");
    }
}
