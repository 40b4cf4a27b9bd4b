use proptest::prelude::*;

use super::{Diff, Side};

fn changes(old: &str, new: &str) -> Vec<String> {
    signed(Diff::between(Side::plain(old), Side::plain(new)))
}

fn signed(diff: Diff) -> Vec<String> {
    let changed = diff.lines.iter().filter(|line| line.sign() != ' ');
    changed.map(|line| format!("{}{}", line.sign(), line.text.trim())).collect()
}

#[test]
fn renumbered_values_and_blocks_are_no_change() {
    let old = "f @a(%arg0: i32) {\n  %0 = dead\n  %1 = neg %arg0\n  br ^bb2(%1)\n\
        ^bb1:  // no predecessors\n  trap\n^bb2(%2: i32):  // pred: ^bb0\n  return %2\n}\n";
    let new = "f @a(%arg0: i32) {\n  %0 = neg %arg0\n  br ^bb1(%0)\n\
        ^bb1(%1: i32):  // 2 preds: ^bb0, ^bb0\n  return %1\n}\n";
    assert_eq!(changes(old, new), ["-%0 = dead", "-^bb1:  // no predecessors", "-trap"]);
}

#[test]
fn ops_that_traded_places_are_no_change_where_the_text_is_the_same() {
    let side = |text, ops: [u64; 4]| Side { text, ops: ops.map(Some).into() };
    let (old, new) = ("%0 = c\n%1 = c\nuse %0, %1\na\n", "%0 = c\n%1 = c\nuse %0, %1\nb\n");
    assert!(Diff::between(side(old, [1, 2, 3, 4]), side(old, [2, 1, 3, 4])).is_empty());
    assert_eq!(
        signed(Diff::between(side(old, [1, 2, 3, 4]), side(new, [2, 1, 3, 5]))),
        ["-a", "+b"]
    );
}

#[test]
fn swapped_operands_are_a_change() {
    let text = |operands| format!("f(%a: i32, %b: i32) {{\n  %0 = sub {operands}\n  use %0\n}}\n");
    assert_eq!(changes(&text("%a, %b"), &text("%b, %a")), ["-%0 = sub %a, %b", "+%0 = sub %b, %a"]);
}

#[test]
fn the_same_name_for_another_value_is_a_change() {
    let (old, new) = ("%0 = a\n%1 = b\nuse %1\n", "%0 = new\n%1 = a\n%2 = b\nuse %1\n");
    assert_eq!(changes(old, new), ["+%0 = new", "-use %1", "+use %1"]);
}

#[test]
fn the_users_of_a_replaced_op_are_no_change() {
    let (old, new) = ("%0 = x\nkeep\n%1 = mul\nuse %1\n", "keep\n%0 = shl\nuse %0\n");
    assert_eq!(changes(old, new), ["-%0 = x", "-%1 = mul", "+%0 = shl"]);
}

#[test]
fn a_name_belongs_to_its_region_and_not_to_a_string() {
    let old = "for %i {\n  use %i\n}\nfor %i {\n  say \"%d\\\"%i\" %i\n}\n";
    let new = "for %i {\n  use %i\n}\nfor %j {\n  say \"%d\\\"%i\" %j\n}\n";
    assert!(changes(old, new).is_empty());
    assert_eq!(changes(old, &old.replace("%d", "%s")).len(), 2);
}

#[test]
fn of_ops_that_look_alike_the_one_that_went_is_removed() {
    let old = Side { text: "%0 = a\n%1 = a\nuse %1\n", ops: vec![Some(1), Some(2), Some(3)] };
    let new = Side { text: "%0 = a\nuse %0\n", ops: vec![Some(2), Some(3)] };
    assert_eq!(signed(Diff::between(old, new)), ["-%0 = a"]);
}

#[test]
fn hunks_are_numbered_as_in_a_unified_diff() {
    let old: String = (0..20).map(|line| format!("op{line}\n")).collect();
    let new = old.replace("op1\n", "").replace("op18\n", "x\ny\n");
    let diff = Diff::between(Side::plain(&old), Side::plain(&new));
    let headings: Vec<_> = diff.hunks(3).iter().map(|hunk| hunk.heading()).collect();
    assert_eq!(headings, ["@@ -1,5 +1,4 @@", "@@ -16,5 +15,6 @@"]);
}

proptest! {
    #[test]
    fn every_line_of_both_sides_comes_once_and_in_order(
        old in "[ %^a1=\"\\\\/é\n]{0,80}",
        new in "[ %^a1=\"\\\\/é\n]{0,80}",
    ) {
        let diff = Diff::between(Side::plain(&old), Side::plain(&new));
        prop_assert!(diff.lines.iter().filter_map(|line| line.old).eq(0..old.lines().count()));
        let after = diff.lines.iter().filter(|line| line.new.is_some());
        prop_assert!(after.map(|line| &line.text).eq(new.lines()));
        prop_assert!(Diff::between(Side::plain(&old), Side::plain(&old)).is_empty());
    }
}
