//! Uses of a value or a block that was erased, and whose memory another has taken.
//!
//! Such a use points to something sound, and MLIR prints it so. But the newcomer's use list began
//! empty: the first of the old uses still points back to its head, which does not lead there, and
//! the other old uses follow that one.

use rustc_hash::FxHashSet;

use super::value::uses;
use super::{Operand, Operation, ValueKind};
use crate::layout::OperandLayout;
use crate::target::{Addr, Window};

impl<'c> Operation<'c> {
    /// Adds the operands and successors that its own prove to be dangling. They may be other ops'.
    #[inline]
    pub fn find_dangling_uses(self, memory: &mut Window<'c>, found: &mut FxHashSet<Addr>) {
        if !self.is_leaf() || self.may_have_disowned_operand(memory) {
            self.add_dangling_uses(memory, found);
        }
    }

    /// Every op is asked this, so it checks nothing else.
    #[inline]
    fn may_have_disowned_operand(self, memory: &mut Window<'c>) -> bool {
        let (cx, layout) = (self.context(), &self.context().structure().op_operand);
        let Ok((first, count)) = self.operand_storage(memory) else { return false };
        (0..u64::from(count)).any(|index| {
            match Operand::read(cx, memory, first + index * layout.size, layout) {
                Ok(it) if it.owner_addr() == self.addr() => is_disowned(it, memory),
                _ => true,
            }
        })
    }

    #[inline(never)]
    fn add_dangling_uses(self, memory: &mut Window<'c>, found: &mut FxHashSet<Addr>) {
        let structure = self.context().structure();
        let mut is_disowned = |operand: &Operand| is_disowned(*operand, memory);
        for operand in self.operands().into_iter().flatten().flatten().filter(&mut is_disowned) {
            let is_in_ir = match operand.value().kind() {
                Ok(ValueKind::Result { owner, .. }) => owner.block().is_some(),
                Ok(ValueKind::Argument { .. }) => true,
                Err(_) => false,
            };
            if is_in_ir {
                add_from(operand, &structure.op_operand, found);
            }
        }
        for successor in self.successors().into_iter().flatten().flatten().filter(is_disowned) {
            if self.block().is_some_and(|own| own.parent() == successor.block().parent()) {
                add_from(successor, &structure.block_operand, found);
            }
        }
    }

    /// Whether any op in it has one, so that MLIR's printer would be wrong about it.
    pub fn has_dangling_uses(self) -> bool {
        let (mut memory, mut found) = (Window::new(self.context().target()), FxHashSet::default());
        self.walk().for_each(|op| op.find_dangling_uses(&mut memory, &mut found));
        !found.is_empty()
    }
}

#[inline]
fn is_disowned(operand: Operand, memory: &mut Window) -> bool {
    let (value, at) = (operand.value(), operand.addr());
    let head = value.addr() + value.context().structure().value.first_use;
    operand.claims_to_be_first() && memory.u64(head).is_ok_and(|first| first != at.0)
}

#[cold]
fn add_from<'c>(first: Operand<'c>, layout: &'c OperandLayout, found: &mut FxHashSet<Addr>) {
    let later = uses(first.value().context(), first.addr() + layout.next_use.offset(), layout);
    let later = later.map_while(Result::ok).take_while(|it| it.value() == first.value());
    found.extend(later.chain([first]).map(Operand::addr));
}
