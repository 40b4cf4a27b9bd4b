//! `mlir::Block` and `mlir::Region` (Block.h, Region.h).

use super::list::List;
use super::value::uses;
use super::{Context, Damage, Operand, Operation, Result, Value};
use crate::runtime::cxx;
use crate::target::Addr;

#[derive(Clone, Copy)]
pub struct Block<'c> {
    cx: &'c Context,
    addr: Addr,
}

super::view!(Block);

impl<'c> Block<'c> {
    /// A block that is taken on trust; what is read from it is checked.
    pub fn new(cx: &'c Context, addr: Addr) -> Self {
        Self { cx, addr }
    }

    pub fn context(self) -> &'c Context {
        self.cx
    }

    /// The block that a `Region::iterator` points to.
    pub(super) fn at_node(cx: &'c Context, node: Addr) -> Self {
        let links = cx.structure().block.links;
        Self::new(cx, node - links.prev.min(links.next))
    }

    /// The empty block, in a region, whose `end()` is `sentinel`.
    pub(super) fn empty_at(cx: &'c Context, sentinel: Addr) -> Option<Self> {
        const MAX_OFFSET: u64 = 64;
        cx.target().u64(sentinel + 8).ok().filter(|&next| next == sentinel.0)?;
        (8..=MAX_OFFSET).step_by(8).map(|offset| Self::new(cx, sentinel - offset)).find(|&block| {
            let region = block.parent().ok().flatten();
            region.is_some_and(|region| region.blocks().flatten().any(|it| it == block))
        })
    }

    /// `None` if it is detached.
    pub fn parent(self) -> Result<Option<Region<'c>>> {
        let tagged = self.cx.target().u64(self.addr + self.cx.structure().block.parent)?;
        Ok(Addr(tagged & !7).non_null().map(|addr| Region::new(self.cx, addr)))
    }

    pub fn parent_op(self) -> Result<Option<Operation<'c>>> {
        self.parent()?.map_or(Ok(None), Region::parent_op)
    }

    /// The addresses of its ops. Cheaper than [`Self::operations`], which reads each.
    pub fn operation_addrs(self) -> impl Iterator<Item = Result<Addr>> + use<'c> {
        self.list()
    }

    fn list(self) -> List<'c> {
        let structure = self.cx.structure();
        let nesting = structure.nesting_of_block(self.cx.target(), self.addr);
        let sentinel = self.addr + nesting.block_operations;
        List::new(self.cx.target(), sentinel, structure.operation.links)
    }

    pub fn operations(self) -> impl Iterator<Item = Result<Operation<'c>>> + use<'c> {
        let mut list = self.list();
        std::iter::from_fn(
            #[inline(always)]
            move || {
                Some(list.next()?.and_then(|at| Operation::read(self.cx, &mut list.memory, at)))
            },
        )
    }

    /// Where its `std::vector` of arguments lies.
    pub(super) fn arguments_at(self) -> Addr {
        self.addr
            + self.cx.structure().nesting_of_block(self.cx.target(), self.addr).block_arguments
    }

    pub fn arguments(self) -> Result<Vec<Value<'c>>> {
        let (target, layout) = (self.cx.target(), self.cx.structure());
        let (begin, end) = cxx::vector(target, self.arguments_at())?;
        if begin == end {
            return Ok(Vec::new());
        }
        // If the last one is this block's and knows its number, the length is no accident.
        let count = (end - begin) / 8;
        let ends_well = || -> Result<bool> {
            let last = target.pointer(end - 8)?;
            Ok(target.pointer(last + layout.value.argument_owner)? == self.addr
                && Some(Value::new(self.cx, last).index()?) == count.checked_sub(1))
        };
        match ends_well() {
            Ok(true) => self.cx.handles((begin, count), Value::new),
            failed => Err(Damage::Invalid("argument list", begin).unless_unchecked(failed)),
        }
    }

    /// The successor operands that name it.
    pub fn uses(self) -> impl Iterator<Item = Result<Operand<'c>>> + use<'c> {
        let structure = self.cx.structure();
        uses(self.cx, self.addr + structure.block.first_use, &structure.block_operand)
    }
}

#[derive(Clone, Copy)]
pub struct Region<'c> {
    cx: &'c Context,
    addr: Addr,
}

super::view!(Region);

impl<'c> Region<'c> {
    /// A region that is taken on trust; what is read from it is checked.
    pub fn new(cx: &'c Context, addr: Addr) -> Self {
        Self { cx, addr }
    }

    pub fn context(self) -> &'c Context {
        self.cx
    }

    pub(super) fn container(self) -> Result<Addr> {
        Ok(self.cx.target().pointer(self.addr + self.cx.structure().region.container)?)
    }

    /// `None` while it is being built.
    pub fn parent_op(self) -> Result<Option<Operation<'c>>> {
        self.container()?.non_null().map(|addr| Operation::at(self.cx, addr)).transpose()
    }

    pub fn blocks(self) -> impl Iterator<Item = Result<Block<'c>>> + use<'c> {
        let structure = self.cx.structure();
        List::new(self.cx.target(), self.addr + structure.region.blocks, structure.block.links)
            .map(move |addr| Ok(Block::new(self.cx, addr?)))
    }

    /// The ops of all its blocks that can be read.
    pub fn operations(self) -> impl Iterator<Item = Operation<'c>> + use<'c> {
        self.operations_noting(|_| ())
    }

    /// The same, and `note` is told of each thing that is passed over.
    pub fn operations_noting<F: Fn(Damage) + Copy>(
        self,
        note: F,
    ) -> impl Iterator<Item = Operation<'c>> + use<'c, F> {
        let blocks = self.blocks().filter_map(move |block| block.map_err(note).ok());
        blocks.flat_map(Block::operations).filter_map(move |op| op.map_err(note).ok())
    }
}
