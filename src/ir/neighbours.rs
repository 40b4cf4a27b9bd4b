//! Steps from an op to those beside it, without walking its block.

use super::{Block, Context, Operation, ValueKind};
use crate::target::Addr;

impl<'c> Operation<'c> {
    /// The op before it in its block.
    pub fn previous(self) -> Option<Self> {
        self.neighbour(self.context().structure().operation.links.prev)
    }

    /// The op after it in its block.
    pub fn next(self) -> Option<Self> {
        self.neighbour(self.context().structure().operation.links.next)
    }

    /// For an op that is yet to be inserted, or has been taken out to be erased: the op around
    /// the values that it uses.
    pub fn former_parent(self) -> Option<Self> {
        let operands = self.operands().ok().filter(|_| self.block().is_none())?;
        operands.flatten().find_map(|operand| match operand.value().kind().ok()? {
            ValueKind::Result { owner, .. } => owner.parent().ok()?,
            ValueKind::Argument { owner, .. } => owner.parent_op().ok()?,
        })
    }

    /// Whether it has a block, and a neighbour or that block links back to it.
    pub fn is_listed(self) -> bool {
        let (target, links) = (self.context().target(), self.context().structure().operation.links);
        let node_offset = links.prev.min(links.next);
        let follow = |op: Addr, link| Some(Addr(target.u64(op + link).ok()? & !7) - node_offset);
        let returns = |(out, back)| follow(follow(self.addr(), out)?, back);
        let ways = [(links.prev, links.next), (links.next, links.prev)];
        self.block().is_some() && ways.into_iter().any(|way| returns(way) == Some(self.addr()))
    }

    /// Whether it is in the range between two `Block::iterator`s.
    pub fn lies_between(self, first: Addr, end: Addr) -> bool {
        let links = self.context().structure().operation.links;
        let node_offset = links.prev.min(links.next);
        let first = Self::at(self.context(), first - node_offset).ok();
        let mut seen = rustc_hash::FxHashSet::default();
        std::iter::successors(first.filter(|op| op.block() == self.block()), |op| op.next())
            .take_while(|op| op.addr() + node_offset != end && seen.insert(op.addr()))
            .any(|op| op == self)
    }

    fn neighbour(self, link: u64) -> Option<Self> {
        let cx = self.context();
        let links = cx.structure().operation.links;
        let node = Addr(cx.target().u64(self.addr() + link).ok()? & !7);
        let op = Self::at(cx, node - links.prev.min(links.next)).ok()?;
        (op.block().is_some() && op.block() == self.block()).then_some(op)
    }

    /// The last op of the block whose `end()` iterator is `sentinel`.
    pub fn before_end(cx: &'c Context, sentinel: Addr) -> Option<Self> {
        let structure = cx.structure();
        let links = structure.operation.links;
        let node_offset = links.prev.min(links.next);
        let last = Addr(cx.target().u64(sentinel + (links.prev - node_offset)).ok()? & !7);
        let op = Self::at(cx, last - node_offset).ok()?;
        let block = op.block()?.addr();
        (block + structure.nesting_of_block(cx.target(), block).block_operations == sentinel)
            .then_some(op)
    }
}

impl<'c> Block<'c> {
    /// The block whose `end()` iterator is `sentinel`.
    pub fn ending_at(cx: &'c Context, sentinel: Addr) -> Option<Self> {
        let last = Operation::before_end(cx, sentinel);
        last.and_then(Operation::block).or_else(|| Self::empty_at(cx, sentinel))
    }
}
