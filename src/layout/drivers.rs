//! Where passes, patterns and LLVM's error buffer keep the few fields that triage reads.
//!
//! These have stood still from MLIR 15 to trunk, and the views that use them check every object
//! against itself, so a fork that moves one loses the answer but gets no wrong one.

use std::ops::Range;

/// `mlir::Pass` (Pass.h).
pub mod pass {
    use super::Range;

    /// `passState->irAndPassFailed`: the op, with a flag in its low bits.
    pub const OPERATION: u64 = 40;
    /// The words among which `passState->pipelineExecutor` starts. Before it lies a
    /// `SmallPtrSet`, whose size varies.
    pub const EXECUTOR_WORDS: Range<u64> = 9..18;
    /// The executor's closure has no more captures than this.
    pub const CAPTURES: u64 = 10;
    /// `PipelineParentInfo::parentPass`.
    pub const PARENT_PASS: u64 = 8;
    /// Indices in the virtual table.
    pub const GET_NAME: u64 = 2;
    pub const GET_ARGUMENT: u64 = 4;
}

/// `mlir::Pattern` (PatternMatch.h).
pub mod pattern {
    /// Where it lies in a `RewritePattern`: after the pointer to the virtual table.
    pub const IN_REWRITE_PATTERN: u64 = 8;
    pub const ROOT_VALUE: u64 = 0;
    pub const ROOT_KIND: u64 = 8;
    /// With a flag in its low bits.
    pub const CONTEXT: u64 = 16;
    pub const DEBUG_NAME: u64 = 56;
    /// The `RootKind` of a pattern for one op name, and the number of kinds.
    pub const KIND_OPERATION_NAME: u32 = 1;
    pub const KINDS: u32 = 4;
}

/// `mlir::OperationState` (OperationSupport.h).
pub mod operation_state {
    pub const LOCATION: u64 = 0;
    pub const NAME: u64 = 8;
}

/// `llvm::SmallVector<char, N>` (SmallVector.h), counting back from its inline bytes.
pub mod small_string {
    pub const DATA_BEFORE: u64 = 24;
    pub const SIZE_BEFORE: u64 = 16;
}
