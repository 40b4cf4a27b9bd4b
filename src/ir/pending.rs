//! What running dialect conversions have done by half.
//!
//! A conversion must be able to roll back. So an op that it replaces stays in place, a block that it
//! replaces is only unlinked, and their users are not told until it ends.

use rustc_hash::FxHashSet;

use super::{Block, Context, Operation, Value, ValueKind};
use crate::layout::conversion;
use crate::target::Addr;

#[derive(Default)]
pub struct Pending {
    /// The ops that were replaced or erased, without those inside them.
    waiting: FxHashSet<Addr>,
    /// All ops and blocks that were changed in any way.
    subjects: FxHashSet<Addr>,
    /// Whether a conversion runs whose state has another form, as before MLIR 19.
    is_opaque: bool,
}

impl Pending {
    /// Adds the conversion that a frame of its driver may hold the rewriter of, at `slot`.
    pub fn add(&mut self, cx: &Context, slot: Addr, seen: &mut FxHashSet<Addr>) {
        let (target, layouts) = (cx.target(), cx.layouts());
        self.is_opaque |= layouts.llvm < 19;
        let Ok(state) = target.pointer(slot + conversion::STATE_AFTER_CONTEXT) else { return };
        if target.pointer(slot) != Ok(cx.addr()) || !seen.insert(state) {
            return;
        }
        let Some(changes) = conversion::changes(target, layouts.containers, state) else { return };
        self.subjects.extend(changes.subjects);
        let is_replaced = |at: &Addr| {
            self.subjects.contains(at) && Operation::at(cx, *at).is_ok_and(Operation::is_listed)
        };
        self.waiting.extend(changes.replaced.into_iter().filter(is_replaced));
    }

    /// The ops that will be erased, in no order.
    pub fn waiting(&self) -> impl ExactSizeIterator<Item = Addr> {
        self.waiting.iter().copied()
    }

    /// What to say of an op that will be erased. One that still has users was given a replacement.
    pub fn tag(&self, op: Operation) -> Option<&'static str> {
        self.waiting.contains(&op.addr()).then_some(())?;
        let uses = op.results().into_iter().flatten().flat_map(Value::uses).flatten();
        Some(match uses.flat_map(|it| it.owner()).any(|user| !self.will_erase(user)) {
            true => "replaced, and waiting to be erased",
            false => "waiting to be erased",
        })
    }

    /// Whether the op goes when the conversion ends, itself or with what it lies in.
    pub fn will_erase(&self, op: Operation) -> bool {
        let goes = |op: Operation| {
            self.waiting.contains(&op.addr()) || op.block().is_some_and(|it| self.has_unlinked(it))
        };
        (self.is_opaque || !self.subjects.is_empty()) && op.ancestors().any(goes)
    }

    /// The same for a value, whose users are then given another.
    pub fn will_replace(&self, value: Value) -> bool {
        match value.kind() {
            Ok(ValueKind::Result { owner, .. }) => self.will_erase(owner),
            Ok(ValueKind::Argument { owner, .. }) => {
                let holder = owner.parent_op().ok().flatten();
                self.has_unlinked(owner) || holder.is_some_and(|op| self.will_erase(op))
            }
            Err(_) => false,
        }
    }

    pub fn has_unlinked(&self, block: Block) -> bool {
        (self.is_opaque || self.subjects.contains(&block.addr())) && block.parent() == Ok(None)
    }
}
