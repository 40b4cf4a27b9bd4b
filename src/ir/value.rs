//! `mlir::Value` and its uses (Value.h, UseDefLists.h).

use super::{Block, Context, Damage, Location, Operation, Result, Type};
use crate::layout::OperandLayout;
use crate::layout::flat::BLOCK_ARGUMENT;
pub(super) use crate::layout::flat::OUT_OF_LINE;
use crate::target::{Addr, Window};

/// A handle that may be null or wild; reading it tells.
#[derive(Clone, Copy)]
pub struct Value<'c> {
    cx: &'c Context,
    addr: Addr,
}

super::view!(Value);

#[derive(Clone, Copy)]
pub enum ValueKind<'c> {
    Result { owner: Operation<'c>, index: u64 },
    Argument { owner: Block<'c>, index: u64 },
}

impl<'c> Value<'c> {
    pub fn new(cx: &'c Context, addr: Addr) -> Self {
        Self { cx, addr }
    }

    pub fn context(self) -> &'c Context {
        self.cx
    }

    #[inline]
    fn type_and_kind(self) -> Result<u64> {
        let word = self.cx.target().u64(self.addr + self.cx.structure().value.type_and_kind);
        word.map_err(|cause| Damage::not_a("value", self.addr).unless_lost(cause))
    }

    #[inline]
    pub fn ty(self) -> Result<Type<'c>> {
        Ok(Type::new(self.cx, Addr(self.type_and_kind()? & !7)))
    }

    /// The block that it is an argument of or is defined in, if that is in no region.
    pub fn unlinked_block(self) -> Option<Block<'c>> {
        let block = match self.kind().ok()? {
            ValueKind::Result { owner, .. } => owner.block()?,
            ValueKind::Argument { owner, .. } => owner,
        };
        Some(block).filter(|block| block.parent() == Ok(None))
    }

    /// The address of [`Self::ty`].
    #[inline(always)]
    pub(super) fn type_in(self, memory: &mut Window) -> Option<Addr> {
        Some(Addr(memory.u64(self.addr + self.cx.structure().value.type_and_kind).ok()? & !7))
    }

    /// `ValueImpl::Kind`: the number of an inline result, 6 for a later one, 7 for an argument.
    pub fn raw_kind(self) -> Result<u64> {
        Ok(self.type_and_kind()? & 7)
    }

    /// Its number among its op's results or its block's arguments, by its own account.
    pub fn index(self) -> Result<u64> {
        let (target, layout) = (self.cx.target(), &self.cx.structure().value);
        Ok(match self.raw_kind()? {
            BLOCK_ARGUMENT => target.u64(self.addr + layout.argument_index)?,
            OUT_OF_LINE => {
                target.u64(self.addr + layout.out_of_line_index)?.wrapping_add(OUT_OF_LINE)
            }
            inline => inline,
        })
    }

    /// What defines it. The owner must agree.
    pub fn kind(self) -> Result<ValueKind<'c>> {
        let (layout, index) = (&self.cx.structure().value, self.index()?);
        let invalid = Damage::Invalid("value", self.addr);
        if self.raw_kind()? == BLOCK_ARGUMENT {
            let target = self.cx.target();
            let owner = Block::new(self.cx, target.pointer(self.addr + layout.argument_owner)?);
            let listed = (target.pointer(owner.arguments_at()))
                .and_then(|first| target.pointer(first + index.wrapping_mul(8)));
            return match listed == Ok(self.addr) {
                true => Ok(ValueKind::Argument { owner, index }),
                false => Err(invalid.unless_unchecked(listed)),
            };
        }
        match Operation::at(self.cx, self.addr + results_size(self.cx, index.wrapping_add(1))) {
            Ok(owner) if index < owner.num_results().into() => {
                Ok(ValueKind::Result { owner, index })
            }
            failed => Err(invalid.unless_unchecked(failed)),
        }
    }

    /// The ops that it may have been a result of. Freeing an op overwrites the start of its
    /// allocation, where its last result kept its number, so each inline place is tried.
    pub fn former_owners(self) -> impl Iterator<Item = Operation<'c>> + use<'c> {
        let Self { cx, addr } = self;
        let counts = self.index().map(|index| index.wrapping_add(1)).into_iter();
        counts.chain(1..=OUT_OF_LINE).filter_map(move |count| {
            let op = Operation::at(cx, addr + results_size(cx, count)).ok();
            op.filter(|op| (1..=op.num_results().into()).contains(&count))
        })
    }

    pub fn location(self) -> Result<Location<'c>> {
        if self.raw_kind()? == BLOCK_ARGUMENT {
            let field = self.addr + self.cx.structure().value.argument_location;
            return Ok(Location::new(self.cx, self.cx.target().pointer(field)?));
        }
        match self.kind()? {
            ValueKind::Result { owner, .. } => Ok(owner.location()),
            ValueKind::Argument { .. } => Err(Damage::Invalid("value", self.addr)),
        }
    }

    /// The operands that use it, latest first.
    pub fn uses(self) -> impl Iterator<Item = Result<Operand<'c>>> + use<'c> {
        let structure = self.cx.structure();
        uses(self.cx, self.addr + structure.value.first_use, &structure.op_operand)
    }
}

/// How much memory the first `count` results take before their op.
#[inline]
pub(super) fn results_size(cx: &Context, count: u64) -> u64 {
    let layout = &cx.structure().value;
    let out_of_line = count.saturating_sub(OUT_OF_LINE).wrapping_mul(layout.out_of_line_size);
    out_of_line.wrapping_add(count.min(OUT_OF_LINE) * layout.inline_size)
}

/// An `OpOperand`, or a `BlockOperand`: one use of a value or a block.
#[derive(Clone, Copy)]
pub struct Operand<'c> {
    cx: &'c Context,
    addr: Addr,
    used: Addr,
    owner: Addr,
    next_use: Addr,
    back: Addr,
}

super::view!(Operand);

impl<'c> Operand<'c> {
    /// The `OpOperand` at `addr`.
    pub fn at(cx: &'c Context, addr: Addr) -> Result<Self> {
        Self::read(cx, &mut Window::new(cx.target()), addr, &cx.structure().op_operand)
    }

    #[inline(always)]
    pub(super) fn read(
        cx: &'c Context,
        memory: &mut Window,
        addr: Addr,
        layout: &OperandLayout,
    ) -> Result<Self> {
        let bytes = memory.at_least(addr, layout.size as usize)?;
        Ok(Self {
            cx,
            addr,
            used: Addr(layout.value.get(&bytes)),
            owner: Addr(layout.owner.get(&bytes)),
            next_use: Addr(layout.next_use.get(&bytes)),
            back: Addr(layout.back.get(&bytes)),
        })
    }

    /// What an `OpOperand` uses.
    pub fn value(self) -> Value<'c> {
        Value::new(self.cx, self.used)
    }

    /// What a `BlockOperand` uses.
    pub fn block(self) -> Block<'c> {
        Block::new(self.cx, self.used)
    }

    pub fn owner(self) -> Result<Operation<'c>> {
        Operation::at(self.cx, self.owner)
    }

    pub(super) fn owner_addr(self) -> Addr {
        self.owner
    }

    /// Whether it points back to the head of the use list, which values and blocks keep in one place.
    pub fn claims_to_be_first(self) -> bool {
        self.back == self.used + self.cx.structure().value.first_use
    }

    /// Whether the link that should lead to it does. Erasing its op unlinks it.
    pub fn is_linked(self) -> bool {
        self.cx.target().pointer(self.back) == Ok(self.addr)
    }
}

/// Walks the use list whose head pointer lies at `head`. Each use must point back to the link
/// that led to it, so the walk cannot loop.
pub(super) fn uses<'c>(
    cx: &'c Context,
    head: Addr,
    layout: &'c OperandLayout,
) -> impl Iterator<Item = Result<Operand<'c>>> + use<'c> {
    let mut pending = Some((head, cx.target().pointer(head)));
    let mut memory = Window::new(cx.target());
    std::iter::from_fn(move || {
        let (link, next) = pending.take()?;
        let operand = match next {
            Ok(next) => Operand::read(cx, &mut memory, next.non_null()?, layout),
            Err(fault) => return Some(Err(fault.into())),
        };
        let operand = match operand {
            Ok(operand) if operand.back == link => operand,
            failed => return Some(Err(Damage::BrokenList(link).unless_unchecked(failed))),
        };
        let link = operand.addr + layout.next_use.offset();
        pending = (link != head).then_some((link, Ok(operand.next_use)));
        Some(Ok(operand))
    })
}
