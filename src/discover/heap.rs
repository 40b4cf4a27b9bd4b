//! Tells live ops from the remains of freed ones.
//!
//! Destroying an op empties its regions and unlinks its operands, whatever the allocator.
//! glibc's `malloc` and AddressSanitizer's also say whether the op's chunk is in use.

use std::ops::Range;

use crate::ir::{Operation, Type};
use crate::runtime::asan;
use crate::runtime::glibc::chunk_in_use;

/// Whether something shows that `op` is alive. Destroying an op that has no blocks, operands or
/// uses changes nothing in it, and jemalloc, tcmalloc and mimalloc may leave no trace either.
pub fn is_known_alive(op: Operation) -> bool {
    let is_linked = || {
        op.operands().into_iter().flatten().flatten().any(|operand| operand.is_linked())
            || op.results().into_iter().flatten().any(|result| result.uses().next().is_some())
    };
    let Range { start, end } = op.allocation();
    let asan_holds_it =
        || asan::chunk_in_use(op.context().target(), start).is_some_and(|size| size >= end - start);
    !looks_freed(op) && (uses_glibc(op) || owns_a_block(op) || is_linked() || asan_holds_it())
}

fn owns_a_block(op: Operation) -> bool {
    op.regions().into_iter().flatten().any(|region| {
        region.blocks().flatten().any(|block| block.parent().is_ok_and(|at| at == Some(region)))
    })
}

/// Whether `op` shows signs of having been destroyed. An op in a block never does.
pub fn looks_freed(op: Operation) -> bool {
    if op.block().is_some() || owns_a_block(op) {
        return false;
    }
    let results_hold = op.results().is_ok_and(|mut results| {
        results.all(|result| {
            result.ty().and_then(Type::storage).is_ok()
                && result.uses().next().is_none_or(|u| u.is_ok())
        })
    });
    let operands_hold = op.operands().is_ok_and(|mut operands| {
        // Erasing the op around it nulls them all first. One alone may be a pass's doing.
        let mut any_linked = operands.len() == 0;
        operands.all(|operand| {
            operand.is_ok_and(|operand| {
                any_linked |= operand.is_linked();
                operand.value().addr().is_null() || operand.is_linked()
            })
        }) && (any_linked || uses_glibc(op))
    });
    !(results_hold
        && operands_hold
        && op.regions().is_ok()
        && !op.has_list_links()
        && is_allocated(op))
}

/// True also where the allocator is not glibc's, and so cannot say.
fn is_allocated(op: Operation) -> bool {
    let target = op.context().target();
    let Range { start, end } = op.allocation();
    !uses_glibc(op) || chunk_in_use(target, start).is_some_and(|size| size >= end - start)
}

fn uses_glibc(op: Operation) -> bool {
    chunk_in_use(op.context().target(), op.name().addr).is_some_and(|size| size <= 1024)
}
