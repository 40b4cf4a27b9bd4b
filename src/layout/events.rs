//! The functions of MLIR whose calls are events, and how to read their arguments.
//!
//! `irdump run`, `irdump trace` and the debuggers' `mlir break` all stop at these. Each lists its
//! arguments where the calling convention puts them, so no DWARF is needed.

use super::functions::{self, Function};
use crate::target::{Addr, Arch, Registers};

/// A function whose call is an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventKind {
    /// `PassManager::run`.
    Pipeline,
    /// `OpToOpPassAdaptor::run`: one pass or adaptor on one op, and the verifier after it.
    Pass,
    /// `PatternApplicator::matchAndRewrite`: the patterns for an op are tried in turn.
    Applicator,
    /// One pattern's `matchAndRewrite`. It is virtual; [`PATTERN_SLOTS`] finds it.
    Pattern,
    /// `InFlightDiagnostic::report`.
    Diagnostic,
    /// `DiagnosedSilenceableFailure::checkAndReport`, by which the transform dialect's errors
    /// reach the handlers without being in flight.
    Silenceable,
    /// `Operation::fold`.
    Fold,
    /// `Operation::clone`. The next op that the thread creates is the copy.
    Clone,
}

/// What such a function was called with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arguments {
    Pipeline { op: Addr },
    Pass { pass: Addr, op: Addr, verifies: bool },
    Applicator { applicator: Addr, op: Addr, rewriter: Addr },
    Pattern { pattern: Addr, op: Addr, rewriter: Addr },
    Diagnostic { in_flight: Addr },
    Silenceable { failure: Addr },
    Fold { op: Addr },
    Clone { op: Addr },
}

impl EventKind {
    /// `None` for one that has no name of its own.
    pub fn function(self) -> Option<Function> {
        Some(match self {
            Self::Pipeline => functions::RUN_PASS_MANAGER,
            Self::Pass => functions::RUN_PASS,
            Self::Applicator => functions::APPLY_PATTERNS,
            Self::Pattern => return None,
            Self::Silenceable => functions::REPORT_SILENCEABLE,
            Self::Diagnostic => functions::REPORT_DIAGNOSTIC,
            Self::Fold => functions::FOLD_OPERATION,
            Self::Clone => functions::CLONE_OPERATION,
        })
    }

    /// From the registers at the function's first instruction.
    pub fn arguments(self, arch: Arch, registers: &Registers) -> Option<Arguments> {
        let word = |index| registers.argument(arch, index).map(Addr);
        Some(match self {
            Self::Pipeline => Arguments::Pipeline { op: word(1)? },
            Self::Pass => {
                Arguments::Pass { pass: word(0)?, op: word(1)?, verifies: is_true(word(3)?.0) }
            }
            Self::Applicator => {
                Arguments::Applicator { applicator: word(0)?, op: word(1)?, rewriter: word(2)? }
            }
            Self::Pattern => {
                Arguments::Pattern { pattern: word(0)?, op: word(1)?, rewriter: word(2)? }
            }
            Self::Silenceable => Arguments::Silenceable { failure: word(0)? },
            Self::Diagnostic => Arguments::Diagnostic { in_flight: word(0)? },
            Self::Fold => Arguments::Fold { op: word(0)? },
            Self::Clone => Arguments::Clone { op: word(0)? },
        })
    }
}

impl Arguments {
    /// The op that the function works on.
    pub fn op(self) -> Option<Addr> {
        match self {
            Self::Pipeline { op }
            | Self::Pass { op, .. }
            | Self::Applicator { op, .. }
            | Self::Fold { op }
            | Self::Clone { op }
            | Self::Pattern { op, .. } => Some(op),
            Self::Diagnostic { .. } | Self::Silenceable { .. } => None,
        }
    }
}

/// The `bool` or `LogicalResult` in a register, whose other bytes are undefined.
pub fn is_true(register: u64) -> bool {
    register as u8 != 0
}

/// The indices in a `RewritePattern`'s virtual table among which `matchAndRewrite` is: the last
/// until `match` and `rewrite` were dropped, and the first since. The applicator calls no other.
pub const PATTERN_SLOTS: [u64; 2] = [2, 4];

/// `mlir::InFlightDiagnostic` and `mlir::Diagnostic` (Diagnostics.h), the same since MLIR 15.
pub mod diagnostic {
    /// In an `InFlightDiagnostic`: the engine, which is null once it has been reported or abandoned.
    pub const ENGINE: u64 = 0;
    pub const IN_FLIGHT: u64 = 8;

    pub const LOCATION: u64 = 0;
    pub const SEVERITY: u64 = 8;
    pub const ARGUMENTS: u64 = 16;
    pub const NOTES: u64 = 152;
    pub const ERROR: u32 = 2;

    /// A `DiagnosticArgument`: its kind, then its value.
    pub const ARGUMENT_SIZE: u64 = 24;
    pub const ARGUMENT_VALUE: u64 = 8;
    pub const ATTRIBUTE: u32 = 0;
    pub const DOUBLE: u32 = 1;
    pub const INTEGER: u32 = 2;
    pub const STRING: u32 = 3;
    pub const TYPE: u32 = 4;
    pub const UNSIGNED: u32 = 5;

    /// Where `DiagnosticEngineImpl` may keep the `SmallVector` of its handlers. A mutex and a map
    /// come before it. The map has no inline buckets on trunk, and has an epoch with assertions.
    pub const HANDLERS: [u64; 4] = [72, 80, 88, 96];
    pub const INLINE_HANDLERS: u32 = 2;
}
