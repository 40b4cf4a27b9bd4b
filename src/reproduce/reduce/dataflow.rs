//! Edits that follow values from op to op, so that a program still computes and prints something.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::Sites;
use super::signatures::{callee_of, callees};
use super::tree::{Block, Id, Op, Value};
use crate::print::{Piece, Pieces};

pub type Heirs = FxHashMap<Id, Value>;

/// How many of the values that one was computed from are remembered.
const MAX_SOURCES: usize = 16;

/// For each result of the ops at `sites`, a value of its type that it was computed from and that
/// stays. `rank` 0 takes the latest of those and 1 the one before. Constants come last, and just
/// before them the values that lie behind an op that stays and changes their type.
pub fn sources(root: &Op, sites: &Sites, rank: usize) -> Heirs {
    let constants = root.walk().filter(|op| op.is_constant);
    let constants: FxHashSet<_> = constants.map(|op| op.results[0].id).collect();
    let order: FxHashMap<_, _> =
        root.walk().flat_map(Op::defined).map(|it| it.id).zip(0..).collect();
    // Each with whether an op that stays lies between.
    let mut behind = FxHashMap::<Id, Vec<(Value, bool)>>::default();
    let mut heirs = Heirs::default();
    for op in root.walk().filter(|op| !op.results.is_empty()) {
        let own: FxHashSet<_> = op.walk().flat_map(Op::defined).map(|it| it.id).collect();
        let mut all = Vec::new();
        for input in op.walk().flat_map(|it| &it.operands).filter(|it| !own.contains(&it.id)) {
            all.extend(behind.get(&input.id).map_or(&[(*input, false)][..], Vec::as_slice));
        }
        all.sort_by_key(|&(it, is_far): &(Value, bool)| {
            (constants.contains(&it.id), is_far, Reverse(order.get(&it.id)))
        });
        all.dedup_by_key(|it| it.0.id);
        let mut counts = FxHashMap::<Piece, usize>::default();
        all.retain(|it| *counts.entry(it.0.ty).and_modify(|n| *n += 1).or_default() <= rank);
        all.truncate(MAX_SOURCES);
        for &result in &op.results {
            if sites.contains(&(op.id, 0)) {
                heirs.extend(
                    all.iter().rfind(|it| it.0.ty == result.ty).map(|it| (result.id, it.0)),
                );
                behind.insert(result.id, all.clone());
            } else {
                let others = all.iter().filter(|it| it.0.ty != result.ty).map(|it| (it.0, true));
                behind.insert(result.id, others.chain([(result, false)]).collect());
            }
        }
    }
    heirs
}

/// A block's arguments with what `given` has for them. Those that a loop carries come last in both.
pub fn passed(block: &Block, given: &[Value]) -> Vec<(Id, Value)> {
    let pairs = block.arguments.iter().map(|it| it.0).rev().zip(given.iter().rev());
    pairs.take_while(|it| it.0.ty == it.1.ty).map(|it| (it.0.id, *it.1)).collect()
}

/// How often each value is used, and each symbol named.
#[derive(Default)]
pub struct Uses {
    values: FxHashMap<Id, isize>,
    symbols: FxHashMap<Piece, isize>,
}

impl Uses {
    pub fn of(root: &Op) -> Self {
        let mut uses = Self::default();
        uses.count(root, 1);
        uses
    }

    fn count(&mut self, op: &Op, step: isize) {
        for op in op.walk() {
            op.operands.iter().for_each(|it| *self.values.entry(it.id).or_default() += step);
            op.references.iter().for_each(|&it| *self.symbols.entry(it).or_default() += step);
        }
    }

    fn has_use(&self, op: &Op) -> bool {
        let is_positive = |count: Option<&isize>| count.is_some_and(|&it| it > 0);
        op.results.iter().any(|it| is_positive(self.values.get(&it.id)))
            || op.symbol.is_some_and(|it| is_positive(self.symbols.get(&it)))
    }
}

/// Drops the ops and symbols that had a use `before` and have none now, and so on. What never had
/// one may be there for its effect.
pub fn prune(root: &mut Op, before: &Uses) {
    fn sweep(parent: &mut Op, before: &Uses, now: &mut Uses) -> bool {
        let mut any = false;
        for block in parent.regions.iter_mut().flatten().rev() {
            block.ops.reverse();
            block.ops.retain_mut(|op| {
                let goes = !op.is_terminator && before.has_use(op) && !now.has_use(op);
                if goes {
                    now.count(op, -1);
                }
                any |= goes || sweep(op, before, now);
                !goes
            });
            block.ops.reverse();
        }
        any
    }
    let mut now = Uses::of(root);
    while sweep(root, before, &mut now) {}
}

/// The calls that are the only use of a function of one block, each with that function.
pub fn sole_calls(root: &Op) -> Vec<(Id, Id)> {
    let (uses, callees) = (Uses::of(root), callees(root));
    let is_simple = |op: &&Op| {
        op.symbol.is_some_and(|it| uses.symbols.get(&it) == Some(&1)) && op.blocks().count() == 1
    };
    let simple: FxHashSet<_> = root.walk().filter(is_simple).map(|op| op.id).collect();
    let calls = root.walk().filter_map(|op| Some((op.id, callee_of(op, &callees)?.0)));
    calls.filter(|(_, callee)| simple.contains(callee)).collect()
}

/// Moves the body of each callee to its call.
pub fn inline(root: &mut Op, sites: &Sites, heirs: &mut Heirs) {
    fn expand(parent: &mut Op, bodies: &mut FxHashMap<Id, Block>, heirs: &mut Heirs) {
        for block in parent.blocks_mut() {
            let mut pending = std::mem::take(&mut block.ops);
            pending.reverse();
            while let Some(mut op) = pending.pop() {
                let Some(mut body) = bodies.remove(&op.id) else {
                    expand(&mut op, bodies, heirs);
                    block.ops.push(op);
                    continue;
                };
                let returned = body.ops.pop_if(|last| last.is_terminator).map(|it| it.operands);
                heirs.extend(op.results.iter().map(|it| it.id).zip(returned.into_iter().flatten()));
                heirs.extend(passed(&body, &op.operands));
                pending.extend(body.ops.into_iter().rev());
            }
        }
    }
    let chosen = sole_calls(root).into_iter().filter(|(call, _)| sites.contains(&(*call, 0)));
    let calls: FxHashMap<_, _> = chosen.map(|(call, callee)| (callee, call)).collect();
    let mut bodies = FxHashMap::default();
    root.walk_mut(&mut |parent| {
        for block in parent.blocks_mut() {
            for callee in block.ops.extract_if(.., |op| calls.contains_key(&op.id)) {
                let call = calls[&callee.id];
                bodies.extend(callee.regions.into_iter().flatten().map(|body| (call, body)));
            }
        }
    });
    expand(root, &mut bodies, heirs);
}

/// Whether fresh memory has lost its first user, which is taken to fill it, and still has others.
/// What the program then prints would be chance, and chance passes for a wrong result.
pub fn reads_unset_memory(before: &Op, after: &Op, pieces: &Pieces) -> bool {
    const MAKERS: [&str; 4] = [".alloc\"", ".alloca\"", ".empty\"", ".alloc_tensor\""];
    let is_maker = |op: &&Op| MAKERS.iter().any(|end| pieces[op.name].ends_with(end));
    let fresh: FxHashSet<_> =
        after.walk().filter(is_maker).flat_map(|op| &op.results).map(|it| it.id).collect();
    let users = |root: &Op| -> Vec<(Id, Id)> {
        let uses = root.walk().flat_map(|op| op.operands.iter().map(|it| (it.id, op.id)));
        uses.filter(|(value, _)| fresh.contains(value)).collect()
    };
    let (first, now): (FxHashMap<_, _>, FxHashMap<_, _>) =
        (users(before).into_iter().rev().collect(), users(after).into_iter().rev().collect());
    now.iter().any(|(value, user)| first.get(value) != Some(user))
}
