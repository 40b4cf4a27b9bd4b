//! Tells live ops from the remains of freed ones.
//!
//! Destroying an op empties its regions and unlinks its operands, whatever the allocator.
//! glibc's `malloc` says more: each chunk has its size before it, the next chunk says whether
//! it is in use, and a free one has links written over its first words.

use std::ops::Range;

use crate::ir::{Operation, Type};
use crate::target::{Addr, PAGE, Target};

const PREVIOUS_IN_USE: u64 = 1;
const IS_MMAPPED: u64 = 2;
const FLAGS: u64 = 7;

/// Whether `op` shows signs of having been destroyed. An op in a block never does.
pub fn looks_freed(op: Operation) -> bool {
    let owns_a_block = op.regions().into_iter().flatten().any(|region| {
        region.blocks().flatten().any(|block| block.parent().is_ok_and(|at| at == Some(region)))
    });
    if op.block().is_some() || owns_a_block {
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

/// The usable size of the chunk whose data starts at `data`, unless it is free or no chunk.
fn chunk_in_use(target: &dyn Target, data: Addr) -> Option<u64> {
    let header = target.u64(data - 8).ok()?;
    let size = Some(header & !FLAGS).filter(|size| *size >= 32 && size.is_multiple_of(16))?;
    let in_use =
        header & IS_MMAPPED != 0 || target.u64(data + size - 8).ok()? & PREVIOUS_IN_USE != 0;
    // A chunk that merged with a free one before it keeps its header, but that one has grown.
    let is_merged = header & (PREVIOUS_IN_USE | IS_MMAPPED) == 0 && {
        let previous = target.u64(data - 16).ok()?;
        target.u64(data - previous - 8).ok()? & !FLAGS != previous
    };
    (in_use && !is_merged).then_some(size - 8)
}

/// The parts of a mapping that are not the insides of allocations that glibc mapped one by
/// one. Those hold weights and buffers; an op is always an allocation of its own.
pub fn without_large_allocations(target: &dyn Target, mapping: Range<Addr>) -> Vec<Range<Addr>> {
    /// An op with tens of thousands of results is mapped like this too, and lies after them.
    const SEARCHED_ANYWAY: u64 = 2 << 20;
    let (mut parts, mut start, mut next) = (Vec::new(), mapping.start, mapping.start);
    while let (Ok(0), Ok(header)) = (target.u64(next), target.u64(next + 8)) {
        let size = header & !FLAGS;
        let fits = size > 0 && size.is_multiple_of(PAGE) && size <= mapping.end - next;
        if header & FLAGS != IS_MMAPPED || !fits {
            break;
        }
        if size > 4 * SEARCHED_ANYWAY {
            parts.push(start..next + SEARCHED_ANYWAY);
            start = next + size;
        }
        next = next + size;
        if next == mapping.end {
            break;
        }
    }
    parts.push(start..mapping.end);
    parts
}
