//! Takes blocks out of a region, and mends the branches to them.

use rustc_hash::FxHashMap;

use super::dataflow::{Heirs, passed};
use super::edit::Sites;
use super::tree::{Block, Id, Op, Region};

/// With `join`, their ops go to the end of the block before, in the place of its terminator. `heirs`
/// then gets what that passed to them.
pub fn remove(region: &mut Region, sites: &Sites, join: bool, next_id: &mut Id, heirs: &mut Heirs) {
    if !region.iter().any(|block| sites.contains(&(block.id, 0))) {
        return;
    }
    let exit = region.iter().rev().find_map(Block::exit).cloned();
    let takes: FxHashMap<_, _> = region.iter().map(|it| (it.id, it.argument_types())).collect();
    for mut block in std::mem::take(region) {
        match region.last_mut().filter(|_| sites.contains(&(block.id, 0))) {
            Some(before) if join => {
                let branch = before.ops.pop_if(|last| last.is_terminator);
                if let Some(branch) = branch.filter(|it| it.successors.last() == Some(&block.id)) {
                    heirs.extend(passed(&block, &branch.operands));
                }
                before.ops.append(&mut block.ops);
            }
            Some(_) => {}
            None => region.push(block),
        }
    }
    let is_gone = |id: &Id| sites.contains(&(*id, 0));
    for branch in region.iter_mut().filter_map(|block| block.ops.last_mut()) {
        // Another of its successors will do, if that takes the same arguments.
        let targets = branch.successors.iter().map(|id| {
            let fits = |other: &&Id| !is_gone(other) && takes.get(other) == takes.get(id);
            std::iter::once(id).chain(&branch.successors).find(fits).copied()
        });
        match (targets.collect(), &exit) {
            (Some(targets), _) => branch.successors = targets,
            (None, Some(exit)) => *branch = renumbered(exit, next_id),
            (None, None) => {}
        }
    }
}

/// A copy whose operands have yet to be defined.
fn renumbered(exit: &Op, next_id: &mut Id) -> Op {
    let mut copy = exit.clone();
    for id in copy.operands.iter_mut().map(|operand| &mut operand.id).chain([&mut copy.id]) {
        (*id, *next_id) = (*next_id, *next_id + 1);
    }
    copy
}
