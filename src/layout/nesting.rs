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

    #[inline]
    fn choose(&self, is_proven: impl Fn(&Nesting) -> bool) -> &Nesting {
        self.proven.get().unwrap_or_else(|| {
            let found = std::iter::once(&self.likeliest).chain(&self.others).find(|n| is_proven(n));
            found.map_or(&self.likeliest, |&found| self.proven.get_or_init(|| found))
        })
    }
}

impl Structure {
    /// The offsets for the block at `block`: its list of ops is empty, or starts with its own.
    #[inline]
    pub fn nesting_of_block(&self, target: &dyn Target, block: Addr) -> &Nesting {
        let op = &self.operation;
        let node = op.links.prev.min(op.links.next);
        self.nestings.choose(|nesting| {
            let sentinel = block + nesting.block_operations;
            target.pointer(sentinel + (op.links.next - node)).is_ok_and(|first| {
                first == sentinel || target.pointer(first - node + op.block.offset()) == Ok(block)
            })
        })
    }

    /// How far apart the regions of `op` lie, given the first: the second names `op` too.
    #[inline]
    pub fn region_size(&self, target: &dyn Target, op: Addr, first: Addr, count: u32) -> u64 {
        let container = |size| target.pointer(first + size + self.region.container);
        let nesting = match count {
            0 => return 0,
            1 => self.nestings.choose(|_| false),
            _ => self.nestings.choose(|nesting| container(nesting.region_size) == Ok(op)),
        };
        nesting.region_size
    }
}
