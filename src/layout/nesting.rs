//! The offsets that lead from an op to its operands, regions and blocks.
//!
//! Trunk moved them without changing anything that a context holds, so they cannot be tested
//! when the other layouts are chosen. The first block or op that tells them apart decides.

use super::choice::Fit;
use super::schema::Class;
use super::structure::{OperationLayout, Structure};
use super::{NoLayout, names};
use crate::target::{Addr, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nesting {
    pub block_operations: u64,
    pub block_arguments: u64,
    pub region_size: u64,
}

impl Nesting {
    /// Its lists of ops and of arguments are its last fields.
    pub(super) fn block_size(&self) -> u64 {
        const VECTOR_SIZE: u64 = 24;
        (self.block_operations + 16).max(self.block_arguments + VECTOR_SIZE)
    }

    pub(super) fn of(block: &Class, region: &Class) -> Result<Self, NoLayout> {
        let offset = |name| block.offset(name).ok_or_else(|| NoLayout::field(names::BLOCK, name));
        Ok(Self {
            block_operations: offset("operations")?,
            block_arguments: offset("arguments")?,
            region_size: region.size.into(),
        })
    }
}

impl Structure {
    /// The offsets for the block at `block`, whose first op must lead back to it. An empty list
    /// proves nothing for other blocks: `block` may be a stray pointer into one.
    #[inline]
    pub fn nesting_of_block(&self, target: &dyn Target, block: Addr) -> &Nesting {
        self.nestings.pick("a block's first op leads back to it", |nesting| {
            let op = &self.operation;
            let node = op.links.prev.min(op.links.next);
            let sentinel = block + nesting.block_operations;
            let first = target.pointer(sentinel + (op.links.next - node));
            let field = |offset| target.u64(first? - node + offset).map(|word| Addr(word & !7));
            match first == Ok(sentinel) {
                true => Fit::Possible,
                false => Fit::proven_if(
                    field(op.block.offset()) == Ok(block) && field(op.links.prev) == Ok(sentinel),
                ),
            }
        })
    }

    pub fn block_size(&self, target: &dyn Target, block: Addr) -> u64 {
        self.nesting_of_block(target, block).block_size()
    }

    /// How far apart the regions of `op` lie, given the first: the second names `op` too.
    #[inline]
    pub fn region_size(&self, target: &dyn Target, op: Addr, first: Addr, count: u32) -> u64 {
        let container = |size| target.pointer(first + size + self.region.container);
        let test = |it: &Nesting| Fit::proven_if(count > 1 && container(it.region_size) == Ok(op));
        self.nestings.pick("an op's second region leads back to it", test).region_size
    }

    /// The layout of the counts in `header`, which is the op at `op`.
    #[inline]
    pub fn counts_of(&self, target: &dyn Target, op: Addr, header: &[u8]) -> &OperationLayout {
        let test = |layout: &OperationLayout| self.counts_fit(target, op, header, layout);
        self.operations.pick("an op's operands are in their values' use lists", test)
    }

    fn counts_fit(
        &self,
        target: &dyn Target,
        op: Addr,
        header: &[u8],
        layout: &OperationLayout,
    ) -> Fit {
        /// Flags that are read as part of the count make it at least this.
        const MAX_REGIONS: u64 = 1 << 23;
        let (storage, operand) = (&self.operand_storage, &self.op_operand);
        let has_operands = layout.has_operand_storage.get(header) != 0;
        let regions = layout.num_regions.get(header);
        let first_region = op
            + layout.size
            + u64::from(has_operands) * storage.size
            + layout.properties_size.get(header) * 8
            + layout.num_successors.get(header).saturating_mul(self.block_operand.size);
        let owns_regions = || target.pointer(first_region + self.region.container) == Ok(op);
        if regions >= MAX_REGIONS || regions > 0 && !owns_regions() {
            return Fit::Refuted;
        } else if !has_operands {
            return Fit::Possible;
        }
        let is_linked = || {
            let fields = target.bytes(op + layout.size, storage.size as usize).ok()?;
            let first = Addr(storage.operands.get(&fields));
            if storage.count.get(&fields) == 0 {
                // They would follow the regions.
                let sizes = self.nestings.candidates().map(|(nesting, _)| nesting.region_size);
                return Some(sizes.map(|size| first_region + regions * size).any(|at| at == first));
            }
            let link = |slot: super::Slot| target.pointer(first + slot.offset()).ok();
            Some(link(operand.owner)? == op && target.pointer(link(operand.back)?) == Ok(first))
        };
        Fit::proven_if(is_linked() == Some(true))
    }
}
