//! What `mlir break` and `mlir watch` need beyond the table of events.

use super::events::PATTERN_SLOTS;
use super::functions::{self, Function};
use crate::debuginfo::Program;
use crate::target::Addr;

pub const PRINT_AS_OPERAND: Function = Function::new(
    "Value::printAsOperand",
    &[
        "_ZNK4mlir5Value14printAsOperandERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE",
        "_ZN4mlir5Value14printAsOperandERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE",
    ],
);

/// The events' functions as a debugger knows them, with all their overloads.
pub const RUN_PASS: &str = "mlir::detail::OpToOpPassAdaptor::run";
pub const APPLY_PATTERNS: &str = "mlir::PatternApplicator::matchAndRewrite";
pub const CREATE_OPERATION: &str = "mlir::Operation::create";
pub const ERASE_OPERATION: &str = "mlir::Operation::erase";
pub const REPORT_DIAGNOSTIC: &str = "mlir::InFlightDiagnostic::report";

/// What a call is about to do to an op.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// To its first argument, and all that lies in that.
    Erases,
    /// To its first argument.
    Destroys,
    /// To its first argument.
    Moves,
    /// To its second argument.
    Inserts,
    /// To its second argument.
    Removes,
    /// It moves the ops between its third and fourth arguments.
    Splices,
    /// Nothing. It is only a time to look for changes.
    None,
}

const fn watched(manglings: &'static [&'static str], effect: Effect) -> (Function, Effect) {
    (Function::new("a function that `mlir watch` stops at", manglings), effect)
}

/// Beside [`ERASE_OPERATION`]. The list's callbacks see every move, but are inlined into
/// `Operation`'s own methods. A creation is where freed memory may become another op.
pub const WATCHED: [(Function, Effect); 15] = [
    watched(&["_ZN4mlir9OperationD2Ev"], Effect::Destroys),
    watched(&["_ZN4mlir9Operation6removeEv"], Effect::Moves),
    watched(&["_ZN4mlir9Operation10moveBeforeEPS0_"], Effect::Moves),
    watched(&["_ZN4mlir9Operation10moveBeforeEPNS_5BlockE*"], Effect::Moves),
    watched(&["_ZN4mlir9Operation9moveAfterEPS0_"], Effect::Moves),
    watched(&["_ZN4mlir9Operation9moveAfterEPNS_5BlockE*"], Effect::Moves),
    watched(&["_ZN4llvm12ilist_traitsIN4mlir9OperationEE13addNodeToListEPS2_"], Effect::Inserts),
    watched(
        &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE18removeNodeFromListEPS2_"],
        Effect::Removes,
    ),
    watched(
        &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE21transferNodesFromListE*"],
        Effect::Splices,
    ),
    watched(&["_ZN4mlir12RewriterBase22finalizeOpModificationEPNS_9OperationE"], Effect::None),
    (functions::CREATE_OPERATION, Effect::None),
    (functions::APPLY_PATTERNS, Effect::None),
    (functions::RUN_PASS, Effect::None),
    (functions::VERIFY, Effect::None),
    (functions::REPORT_DIAGNOSTIC, Effect::None),
];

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

/// The `matchAndRewrite` of the `RewritePattern` at `pattern`, in an MLIR closest to `release`.
pub fn match_and_rewrite(program: &Program, pattern: Addr, release: u32) -> Option<Addr> {
    const WITHOUT_MATCH: u32 = 21;
    let [new, old] = PATTERN_SLOTS.map(|slot| program.virtual_function(pattern, slot));
    let is_named =
        |at: &Addr| program.symbol_at(*at).is_some_and(|it| it.name.contains("matchAndRewrite"));
    [new, old].into_iter().flatten().find(is_named).or(if release >= WITHOUT_MATCH {
        new
    } else {
        old
    })
}
