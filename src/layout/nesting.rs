//! The offsets that lead from an op into its regions and blocks.
//!
//! Trunk moved them without changing anything that a context holds, so they cannot be tested
//! when the other layouts are chosen. The first block or op that tells them apart decides.

use std::sync::OnceLock;

use super::schema::Class;
use super::structure::Structure;
use super::{NoLayout, names};
use crate::target::{Addr, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nesting {
    pub block_operations: u64,
    pub block_arguments: u64,
    pub region_size: u64,
}

impl Nesting {
    pub(super) fn of(block: &Class, region: &Class) -> Result<Self, NoLayout> {
        let offset = |name| block.offset(name).ok_or_else(|| NoLayout::field(names::BLOCK, name));
        Ok(Self {
            block_operations: offset("operations")?,
            block_arguments: offset("arguments")?,
            region_size: region.size.into(),
        })
    }
}

pub(super) struct Nestings {
    likeliest: Nesting,
    others: Vec<Nesting>,
    proven: OnceLock<Nesting>,
}

impl Nestings {
    pub fn new(likeliest: Nesting, others: impl Iterator<Item = Nesting>) -> Self {
        let mut others: Vec<_> = others.filter(|&other| other != likeliest).collect();
        others.dedup();
        Self { likeliest, others, proven: OnceLock::new() }
    }

    /// The one that memory has proven, if that is not the likeliest.
    pub fn surprise(&self) -> Option<Nesting> {
        self.proven.get().copied().filter(|&proven| proven != self.likeliest)
    }

    fn find(&self, fits: impl Fn(&Nesting) -> bool) -> Option<&Nesting> {
        std::iter::once(&self.likeliest).chain(&self.others).find(|nesting| fits(nesting))
    }

    /// The one that is already proven, or else that passes `proof`.
    #[inline]
    fn prove(&self, proof: impl Fn(&Nesting) -> bool) -> Option<&Nesting> {
        self.proven.get().or_else(|| self.find(proof).map(|&it| self.proven.get_or_init(|| it)))
    }
}

impl Structure {
    /// The offsets for the block at `block`, whose first op must lead back to it. An empty list
    /// proves nothing for other blocks: `block` may be a stray pointer into one.
    #[inline]
    pub fn nesting_of_block(&self, target: &dyn Target, block: Addr) -> &Nesting {
        let (op, nestings) = (&self.operation, &self.nestings);
        let node = op.links.prev.min(op.links.next);
        let sentinel = |nesting: &Nesting| block + nesting.block_operations;
        let first = |nesting: &Nesting| target.pointer(sentinel(nesting) + (op.links.next - node));
        let starts_with_own = |nesting: &Nesting| {
            let field = |offset| target.u64(first(nesting)? - node + offset).map(|w| Addr(w & !7));
            field(op.block.offset()) == Ok(block) && field(op.links.prev) == Ok(sentinel(nesting))
        };
        (nestings.prove(starts_with_own))
            .or_else(|| nestings.find(|nesting| first(nesting) == Ok(sentinel(nesting))))
            .unwrap_or(&nestings.likeliest)
    }

    /// Its lists of ops and of arguments are its last fields.
    pub fn block_size(&self, target: &dyn Target, block: Addr) -> u64 {
        const VECTOR_SIZE: u64 = 24;
        let Nesting { block_operations, block_arguments, .. } =
            self.nesting_of_block(target, block);
        (block_operations + 16).max(block_arguments + VECTOR_SIZE)
    }

    /// How far apart the regions of `op` lie, given the first: the second names `op` too.
    #[inline]
    pub fn region_size(&self, target: &dyn Target, op: Addr, first: Addr, count: u32) -> u64 {
        let container = |size| target.pointer(first + size + self.region.container);
        let proof = |nesting: &Nesting| count > 1 && container(nesting.region_size) == Ok(op);
        self.nestings.prove(proof).unwrap_or(&self.nestings.likeliest).region_size
    }
}
