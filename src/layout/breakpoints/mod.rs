//! What `mlir break` and `mlir watch` need beyond the table of events.

mod patterns;

pub use self::patterns::{ANCHOR, PatternCode, pattern_classes};
use super::functions::Function;

pub const PRINT_AS_OPERAND: Function = Function::new(
    "Value::printAsOperand",
    &[
        "_ZNK4mlir5Value14printAsOperandERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE",
        "_ZN4mlir5Value14printAsOperandERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE",
    ],
);

/// The argument of `Operation::create` that is the `OperationName`.
pub const CREATED_NAME: usize = 1;
/// How much of an `OperationName::Impl` holds its name, its TypeID and its dialect.
pub const NAME_IDENTITY: usize = 32;

/// Whether this function only passes on a request for an op, and returns that op still alive.
pub fn only_builds(symbol: &str) -> bool {
    const CLASSES: [&str; 4] = [
        "_ZN4mlir9Operation",
        "_ZN4mlir9OpBuilder",
        "_ZN4mlir20ImplicitLocOpBuilder",
        "_ZN4mlir12RewriterBase18replaceOpWithNewOp",
    ];
    let is_generated = symbol.contains("Op6createER") && symbol.contains("OpBuilder");
    (is_generated || CLASSES.iter().any(|class| symbol.starts_with(class)))
        && !symbol.contains("createOrFold")
}

/// Whether this function only links an op into a block.
pub fn only_inserts(symbol: &str) -> bool {
    ["_ZN4llvm11iplist_implI", "_ZN4llvm6iplistI", "_ZN4mlir5Block"]
        .iter()
        .any(|it| symbol.starts_with(it))
}

/// Whether this function reports again what worker threads have reported.
pub fn repeats_diagnostics(symbol: &str) -> bool {
    symbol.contains("ParallelDiagnosticHandler")
}
