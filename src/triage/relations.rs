//! How one op stands to another.

use crate::ir::{Operation, ValueKind};

/// Whether `op` is inside `outer`, at any depth.
pub fn lies_in(op: Operation, outer: Operation) -> bool {
    outer.num_regions() > 0 && op.ancestors().skip(1).any(|around| around == outer)
}

/// Whether one of the operands of `user` is a result of `definer`.
pub fn uses(user: Operation, definer: Operation) -> bool {
    user.operands().into_iter().flatten().flatten().any(|operand| {
        matches!(operand.value().kind(), Ok(ValueKind::Result { owner, .. }) if owner == definer)
    })
}

/// Whether it ends a block.
pub fn is_last(op: Operation) -> bool {
    op.block().is_some() && op.next().is_none()
}
