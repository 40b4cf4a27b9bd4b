//! The functions of MLIR whose frames tell which op a thread is working on, and the objects
//! that lie in those frames.

use super::llvm::length_and_capacity;
use super::operation_state::NAME;
use super::symbols::{IN_MLIR, WALK};
use crate::target::{Addr, Target};

/// Parts of the mangled names of functions that work on one op, and what they do to it.
const OP_DRIVERS: [(&str, &str); 11] = [
    ("16ConversionTarget7isLegalE", "legalizing"),
    ("16ConversionTarget9isIllegalE", "legalizing"),
    ("18OperationLegalizer8legalizeE", "legalizing"),
    ("18OperationConverter7convertE", "legalizing"),
    ("17OperationVerifier16verifyOnEntranceERN4mlir9Operation", "verifying"),
    ("17OperationVerifier12verifyOnExitERN4mlir9Operation", "verifying"),
    ("16OperationPrinter11printFullOp", "printing"),
    ("16OperationPrinter14printOperationE", "printing"),
    ("16OperationPrinter22printCustomOrGenericOpE", "printing"),
    ("17ModuleTranslation16convertOperationE", "translating"),
    ("4mlir9OpBuilder7tryFoldE", "folding"),
];

/// What the function does to the op that it is given, if it is one of MLIR's drivers.
pub fn driver_work(symbol: &str) -> Option<&'static str> {
    OP_DRIVERS.iter().find(|(part, _)| symbol.contains(part)).map(|&(_, work)| work)
}

/// Whether it is a `mlir::detail::walk` over ops (Visitors.h). That steps its iterator before it
/// visits an op, so that the op may be erased. The walks over blocks, regions and stages do not.
pub fn is_walk_over_ops(symbol: &str) -> bool {
    const OTHER_CALLBACKS: [&str; 3] = ["5BlockE", "6RegionE", "9WalkStageE"];
    symbol.strip_prefix(IN_MLIR).is_some_and(|rest| rest.starts_with(WALK))
        && !OTHER_CALLBACKS.iter().any(|part| symbol.contains(part))
}

/// Whether the `OperationState` at `at` has sound `operands` and `types`, which follow its name.
/// Each is a `SmallVector` that uses its room for four handles until it has outgrown that.
pub fn operation_state_has_vectors(target: &dyn Target, at: Addr) -> bool {
    const HEADER: u64 = 16;
    const INLINE: u64 = 4;
    let is_sound = |vector: Addr| {
        let (Ok(data), Ok(counts)) = (target.pointer(vector), target.u64(vector + 8)) else {
            return false;
        };
        let (length, capacity) = length_and_capacity(counts);
        let is_placed = match data == vector + HEADER {
            true => capacity == INLINE,
            false => capacity > INLINE && target.chunk(data).is_ok(),
        };
        is_placed && length <= capacity
    };
    let operands = at + NAME + 8;
    is_sound(operands) && is_sound(operands + HEADER + INLINE * 8)
}
