//! The first rewrite that differs between two steps that were given the same ops.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diff::Diff;
use crate::print::short_pattern_name;
use crate::traces::{Ir, OpName, Result, Rewrite, Step, Trace};

/// What a rewrite did, with each op known by its place in the IR or by when it was made.
#[derive(PartialEq)]
struct Decision {
    pattern: String,
    op: Option<usize>,
    made: Vec<Arc<str>>,
    erased: Vec<Option<usize>>,
}

/// `diff` is that of the states that the steps have `left`. A side has none if its rewrites end
/// earlier, and neither has if no rewrite is the cause.
pub fn first_difference(
    traces: [&Trace; 2],
    steps: [&Step; 2],
    left: &[Ir; 2],
    diff: &Diff,
) -> Result<[Option<Rewrite>; 2]> {
    let [a, b] = [0, 1].map(|side| decisions(traces[side], steps[side]));
    let sides = [a?, b?];
    let decision = |side: usize, at: usize| sides[side].get(at).map(|it| &it.1);
    let count = sides[0].len().max(sides[1].len());
    let at = (0..count).find(|&at| decision(0, at) != decision(1, at));
    // The same decisions may still have given an op other attributes, operands or types.
    let by_result = |side: usize| {
        let owners = left[side].owners();
        let changed = diff.lines.iter().filter(|line| line.sign() != ' ');
        let ops = changed.filter_map(|line| *owners.get([line.old, line.new][side]?)?);
        let ids: FxHashSet<_> = ops.map(|index| left[side].ops[index].id).collect();
        let is_cause = |it: &Rewrite| {
            let subject = it.modified.iter().filter(|op| op.id == it.op.id);
            it.made.iter().chain(subject).any(|op| ids.contains(&op.id))
        };
        sides[side].iter().position(|it| is_cause(&it.0))
    };
    let at = at.or_else(|| (0..2).filter_map(by_result).min());
    Ok([0, 1].map(|side| Some(sides[side].get(at?)?.0.clone())))
}

fn decisions(trace: &Trace, step: &Step) -> Result<Vec<(Rewrite, Decision)>> {
    let given = trace.ir_shortened(trace.before(step)?)?;
    let mut places: FxHashMap<_, _> = given.ops.iter().map(|op| op.id).zip(0..).collect();
    let mut names = FxHashMap::default();
    let decide = |rewrite: Rewrite| {
        for op in &rewrite.made {
            places.insert(op.id, places.len());
        }
        let place = |op: &OpName| places.get(&op.id).copied();
        let mut erased: Vec<_> = rewrite.erased.iter().map(place).collect();
        erased.sort_unstable();
        let name =
            names.entry(rewrite.pattern.clone()).or_insert_with_key(|it| short_pattern_name(it));
        let made = rewrite.made.iter().map(|op| op.name.clone()).collect();
        let decision = Decision { pattern: name.clone(), op: place(&rewrite.op), made, erased };
        (rewrite, decision)
    };
    Ok(trace.all_rewrites(step)?.into_iter().filter(|it| !it.rolled_back).map(decide).collect())
}
