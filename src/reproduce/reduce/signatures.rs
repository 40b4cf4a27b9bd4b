//! Takes arguments and results from functions, and carried values from loops.
//!
//! Which operands stand for which is told by their types alone.

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{Sites, chosen};
use super::tree::{Block, Entry, Id, Op, Signature, Stock, types};
use crate::print::Piece;

/// Those of a function, and the unused ones of an op that may have any number.
pub fn spare_results(op: &Op, used: &FxHashSet<Id>) -> Vec<usize> {
    match op.signature() {
        Some(signature) => (0..signature.results.len()).collect(),
        None if op.regions.is_empty() && op.results.len() < 2 => Vec::new(),
        None => (0..op.results.len()).filter(|&at| !used.contains(&op.results[at].id)).collect(),
    }
}

pub fn spare_arguments(op: &Op, used: &FxHashSet<Id>) -> Vec<usize> {
    let count = op.signature().map_or(0, |signature| signature.inputs.len());
    let is_used =
        |at: usize| op.blocks().next().is_some_and(|it| used.contains(&it.arguments[at].0.id));
    (0..count).filter(|&at| !is_used(at)).collect()
}

pub fn drop_arguments(root: &mut Op, sites: &Sites) {
    let callees = callees(root);
    root.walk_mut(&mut |op| {
        if let Some((callee, signature)) = callee_of(op, &callees) {
            for index in chosen(callee, signature.inputs.len(), sites) {
                op.remove_operand(index);
                remove_argument_entries(op, index);
            }
        }
        for index in chosen(op.id, op.signature().map_or(0, |it| it.inputs.len()), sites) {
            op.blocks_mut().take(1).for_each(|entry| _ = entry.arguments.remove(index));
            remove_argument_entries(op, index);
        }
    });
}

pub fn drop_results(root: &mut Op, sites: &Sites) {
    let callees = callees(root);
    root.walk_mut(&mut |op| {
        let owner = callee_of(op, &callees).map_or(op.id, |(callee, _)| callee);
        let mut results =
            op.signature().map_or_else(|| types(&op.results), |it| it.results.clone());
        let is_function = op.signature().is_some();
        for index in chosen(owner, results.len(), sites) {
            // What a loop carries comes last among operands, arguments and what it yields.
            let place = |list: &[Piece]| {
                list.ends_with(&results).then(|| list.len() - results.len() + index)
            };
            let mut is_carried = false;
            for block in op.blocks_mut() {
                if let Some(at) = block.exit().and_then(|exit| place(&types(&exit.operands))) {
                    block.ops.last_mut().into_iter().for_each(|exit| exit.remove_operand(at));
                }
                if let Some(at) = place(&block.argument_types()).filter(|_| !is_function) {
                    block.arguments.remove(at);
                    is_carried = true;
                }
            }
            if let Some(at) = place(&types(&op.operands)).filter(|_| is_carried) {
                op.remove_operand(at);
            }
            for entry in op.entries_mut() {
                if let Entry::FunctionType(Signature { results: all, .. }) | Entry::PerResult(all) =
                    entry
                {
                    remove(all, index);
                }
            }
            remove(&mut op.results, index);
            results.remove(index);
        }
    });
}

/// Makes more results of those `values` that are defined beside their function's only exit.
pub fn return_values(root: &mut Op, values: &FxHashSet<Id>, stock: Stock) {
    let referenced = root.referenced();
    root.walk_mut(&mut |op| {
        if !op.is_uncalled(&referenced) || op.blocks().filter_map(Block::exit).count() != 1 {
            return;
        }
        let Some(block) = op.blocks_mut().find(|block| block.exit().is_some()) else { return };
        let results = block.ops.iter().flat_map(|op| &op.results).copied();
        let added: Vec<_> = results.filter(|value| values.contains(&value.id)).collect();
        block.ops.last_mut().into_iter().for_each(|exit| exit.operands.extend(&added));
        for entry in op.entries_mut() {
            match entry {
                Entry::FunctionType(signature) => signature.results.extend(types(&added)),
                Entry::PerResult(all) => all.extend(vec![stock.no_attributes; added.len()]),
                _ => {}
            }
        }
    });
}

fn remove_argument_entries(op: &mut Op, index: usize) {
    for entry in op.entries_mut() {
        if let Entry::FunctionType(Signature { inputs: all, .. }) | Entry::PerArgument(all) = entry
        {
            remove(all, index);
        }
    }
}

/// An op that does not verify may have too few.
fn remove<T>(list: &mut Vec<T>, index: usize) {
    if index < list.len() {
        list.remove(index);
    }
}

type Callees = FxHashMap<Piece, (Id, Signature)>;

pub fn callees(root: &Op) -> Callees {
    root.walk().filter_map(|op| Some((op.symbol?, (op.id, op.signature()?.clone())))).collect()
}

/// The function that `op` names, if it has that function's type.
pub fn callee_of<'a>(op: &Op, callees: &'a Callees) -> Option<(Id, &'a Signature)> {
    let (id, signature) = callees.get(op.references.last()?)?;
    let fits = types(&op.operands) == signature.inputs && types(&op.results) == signature.results;
    (fits && op.regions.is_empty()).then_some((*id, signature))
}
