//! What `mlir break` and `mlir watch` need beyond the table of events.

mod patterns;

pub use self::patterns::{ANCHOR, PatternCode, pattern_classes};
use super::functions::{self, Function};

pub const PRINT_AS_OPERAND: Function = Function::new(
    "Value::printAsOperand",
    &[
        "_ZNK4mlir5Value14printAsOperandERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE",
        "_ZN4mlir5Value14printAsOperandERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE",
    ],
);

/// Every op ends in this, whether it is erased, destroyed, or goes with its block.
pub const DESTRUCT_OPERATION: Function =
    Function::new("Operation::~Operation", &["_ZN4mlir9OperationD2Ev", "_ZN4mlir9OperationD1Ev"]);
/// One calls the next and then the destructor, and may have those inlined.
pub const DELETE_NODE: Function = Function::new(
    "ilist_traits<Operation>::deleteNode",
    &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE10deleteNodeEPS2_"],
);
pub const DESTROY_OPERATION: Function =
    Function::new("Operation::destroy", &["_ZN4mlir9Operation7destroyEv"]);
/// Both take a block's list of ops, which is also its `end()`, and the op.
pub const ADD_NODE: Function = Function::new(
    "ilist_traits<Operation>::addNodeToList",
    &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE13addNodeToListEPS2_"],
);
pub const REMOVE_NODE: Function = Function::new(
    "ilist_traits<Operation>::removeNodeFromList",
    &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE18removeNodeFromListEPS2_"],
);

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

/// The list's callbacks see every move, but are inlined into
/// `Operation`'s own methods. A creation is where freed memory may become another op.
pub const WATCHED: [(Function, Effect); 16] = [
    (functions::ERASE_OPERATION, Effect::Erases),
    (DESTRUCT_OPERATION, Effect::Destroys),
    watched(&["_ZN4mlir9Operation6removeEv"], Effect::Moves),
    watched(&["_ZN4mlir9Operation10moveBeforeEPS0_"], Effect::Moves),
    watched(&["_ZN4mlir9Operation10moveBeforeEPNS_5BlockE*"], Effect::Moves),
    watched(&["_ZN4mlir9Operation9moveAfterEPS0_"], Effect::Moves),
    watched(&["_ZN4mlir9Operation9moveAfterEPNS_5BlockE*"], Effect::Moves),
    (ADD_NODE, Effect::Inserts),
    (REMOVE_NODE, Effect::Removes),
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
