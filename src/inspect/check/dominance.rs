//! Values that are used in their own block before they are defined, their own op included.
//!
//! MLIR allows that in a graph region and in a block that nothing reaches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checker, Kind, Placed};
use crate::ir::{Block, Region, RegionKind, Value};
use crate::target::Addr;

/// What has been found out about regions. Most IR never needs any of it.
#[derive(Default)]
pub struct Dominance {
    /// Whether each region is a graph, if that can be told.
    graphs: FxHashMap<Addr, Option<bool>>,
    searched: FxHashSet<Addr>,
    reachable: FxHashSet<Addr>,
}

impl<'c> Checker<'_, 'c> {
    /// Judges the operand `index` of the op at `user`, a result of the op at `definer`.
    pub(super) fn order(
        &mut self,
        user: usize,
        index: usize,
        value: Value,
        definer: usize,
        known: &mut Dominance,
    ) {
        let Placed { block, block_start, end, .. } = self.ops[definer];
        if !(block_start..end).contains(&user) {
            return;
        }
        let (op, user_block) = (self.ops[user].op, self.ops[user].block);
        let Some(region) = block.and_then(|block| block.parent().ok()?) else { return };
        if ![block, user_block].into_iter().flatten().all(|block| known.is_reachable(block)) {
            return;
        }
        match *known.graphs.entry(region.addr()).or_insert_with(|| self.is_graph(region)) {
            Some(true) => {}
            None => self
                .unchecked("uses that come before their definition, in what may be a graph region"),
            Some(false) if user == definer => {
                self.fault(Kind::SelfUse, op, format_args!("operand {index} is its own result"));
            }
            Some(false) if user > definer => {
                let message = format_args!("operand {index} is a result of an op around it");
                self.fault(Kind::SelfUse, op, message);
            }
            Some(false) => {
                let message = format_args!("operand {index} is defined further down");
                self.misplaced(Kind::UseBeforeDefinition, op, value, message);
            }
        }
    }

    fn is_graph(&self, region: Region) -> Option<bool> {
        let ask =
            || self.renderer.sandbox(region.context())?.may_be_graph_region(region.addr()).ok();
        match region.kind() {
            RegionKind::SsaCfg => Some(false),
            RegionKind::Graph => Some(true),
            RegionKind::UpToItsOp | RegionKind::Unknown => ask(),
        }
    }
}

impl Dominance {
    /// Whether branches lead to `block` from the entry of its region.
    fn is_reachable(&mut self, block: Block) -> bool {
        let Ok(Some(region)) = block.parent() else { return false };
        if self.searched.insert(region.addr()) {
            let mut pending: Vec<_> = region.blocks().take(1).flatten().collect();
            while let Some(next) = pending.pop() {
                if next.parent() == Ok(Some(region)) && self.reachable.insert(next.addr()) {
                    let last = next.operations().flatten().last();
                    let successors = last.and_then(|last| last.successors().ok());
                    pending.extend(successors.into_iter().flatten().flatten().map(|s| s.block()));
                }
            }
        }
        self.reachable.contains(&block.addr())
    }
}
