//! The one table of the functions whose calls are events.
//!
//! `irdump run`, `irdump trace` and the debuggers all take theirs from it. [`EventKind`] lists the
//! arguments where the calling convention puts them, so no DWARF is needed.

pub use super::event_kind::EventKind;
use super::functions::{self as f, Function};

const fn method(
    name: &'static str,
    manglings: &'static [&'static str],
    kind: EventKind,
) -> (Function, EventKind) {
    (Function::new(name, manglings), kind)
}

const EVENTS: &[(Function, EventKind)] = {
    use EventKind::*;
    &[
        (f::RUN_PASS_MANAGER, Pipeline),
        (f::RUN_PASS, Pass),
        (f::APPLY_PATTERNS, Applicator),
        (f::VERIFY, Verify),
        (f::REPORT_DIAGNOSTIC, Diagnostic),
        (f::EMIT_DIAGNOSTIC, Emit),
        method(
            "DiagnosedSilenceableFailure::checkAndReport",
            &["_ZN4mlir27DiagnosedSilenceableFailure14checkAndReportEv"],
            Silenceable,
        ),
        // The first calls the second, or has it inlined.
        method(
            "Operation::fold",
            &["_ZN4mlir9Operation4foldERN4llvm15SmallVectorImplINS_12OpFoldResultEEE"],
            Fold,
        ),
        method(
            "Operation::fold",
            &[
                "_ZN4mlir9Operation4foldEN4llvm8ArrayRefINS_9AttributeEEERNS1_15SmallVectorImplINS_12OpFoldResultEEE",
            ],
            FoldWithConstants,
        ),
        method(
            "applyPatternsGreedily",
            &[
                "_ZN4mlir21applyPatternsGreedilyERNS_6RegionERKNS_23FrozenRewritePatternSetENS_19GreedyRewriteConfigEPb",
                "_ZN4mlir28applyPatternsAndFoldGreedilyERNS_6RegionERKNS_23FrozenRewritePatternSetENS_19GreedyRewriteConfigEPb",
                "_ZN4mlir28applyPatternsAndFoldGreedilyEN4llvm15MutableArrayRefINS_6RegionEEERKNS_23FrozenRewritePatternSetENS_19GreedyRewriteConfigE",
            ],
            Greedy,
        ),
        method(
            "applyOpPatternsGreedily",
            &[
                "_ZN4mlir23applyOpPatternsGreedilyEN4llvm8ArrayRefIPNS_9OperationEEERKNS_23FrozenRewritePatternSetENS_19GreedyRewriteConfigEPbS9_",
                "_ZN4mlir22applyOpPatternsAndFoldEN4llvm8ArrayRefIPNS_9OperationEEERKNS_23FrozenRewritePatternSetENS_19GreedyRewriteConfigEPbS9_",
            ],
            Greedy,
        ),
        method("malloc", &["malloc"], Malloc),
        method("free", &["free"], Free),
        method("isOpTriviallyDead", &["_ZN4mlir17isOpTriviallyDeadEPNS_9OperationE"], IsDead),
        // The overload that allocates, which the others end in.
        method(
            "Operation::create",
            &[
                "_ZN4mlir9Operation6createENS_8LocationENS_13OperationNameENS_9TypeRangeENS_10ValueRangeENS_14DictionaryAttrENS_11PropertyRefENS_10BlockRangeEj",
                "_ZN4mlir9Operation6createENS_8LocationENS_13OperationNameENS_9TypeRangeENS_10ValueRangeENS_14DictionaryAttrENS_16OpaquePropertiesENS_10BlockRangeEj",
                "_ZN4mlir9Operation6createENS_8LocationENS_13OperationNameENS_9TypeRangeENS_10ValueRangeENS_14DictionaryAttrE*",
                "_ZN4mlir9Operation6createENS_8LocationENS_13OperationNameENS_9TypeRangeENS_10ValueRangeEONS_13NamedAttrListENS_10BlockRangeEj",
            ],
            Create,
        ),
        // The overload with a mapping, which the other ends in, and a region's clone calls for each op.
        method(
            "Operation::clone",
            &[
                "_ZN4mlir9Operation5cloneERNS_9IRMappingERKNS0_12CloneOptionsE",
                "_ZN4mlir9Operation5cloneERNS_9IRMappingENS0_12CloneOptionsE",
                "_ZN4mlir9Operation5cloneERNS_20BlockAndValueMappingENS0_12CloneOptionsE",
            ],
            Clone,
        ),
        method(
            "ConversionPatternRewriter::finalizeOpModification",
            &["_ZN4mlir25ConversionPatternRewriter22finalizeOpModificationEPNS_9OperationE"],
            Modify,
        ),
        // Before MLIR 17 it is empty, and has no code to probe.
        method(
            "RewriterBase::finalizeOpModification",
            &[
                "_ZN4mlir12RewriterBase22finalizeOpModificationEPNS_9OperationE",
                "_ZN4mlir12RewriterBase18finalizeRootUpdateEPNS_9OperationE",
            ],
            Modify,
        ),
        method(
            "RewriterBase::replaceOp",
            &["_ZN4mlir12RewriterBase9replaceOpEPNS_9OperationENS_10ValueRangeE"],
            ReplaceWithValues,
        ),
        method(
            "RewriterBase::replaceOp",
            &["_ZN4mlir12RewriterBase9replaceOpEPNS_9OperationES2_"],
            ReplaceWithOp,
        ),
        method(
            "RewriterBase::eraseOp",
            &["_ZN4mlir12RewriterBase7eraseOpEPNS_9OperationE"],
            EraseByRewriter,
        ),
        method(
            "ConversionPatternRewriter::replaceOp",
            &["_ZN4mlir25ConversionPatternRewriter9replaceOpEPNS_9OperationENS_10ValueRangeE"],
            ReplaceWithValuesLater,
        ),
        method(
            "ConversionPatternRewriter::replaceOp",
            &["_ZN4mlir25ConversionPatternRewriter9replaceOpEPNS_9OperationES2_"],
            ReplaceWithOpLater,
        ),
        method(
            "ConversionPatternRewriter::replaceOpWithMultiple",
            &[
                "_ZN4mlir25ConversionPatternRewriter21replaceOpWithMultipleEPNS_9OperationEON4llvm11SmallVectorINS4_INS_5ValueELj6EEELj1EEE",
                "_ZN4mlir25ConversionPatternRewriter21replaceOpWithMultipleEPNS_9OperationEN4llvm8ArrayRefINS_10ValueRangeEEE",
            ],
            EraseLater,
        ),
        method(
            "ConversionPatternRewriter::eraseOp",
            &["_ZN4mlir25ConversionPatternRewriter7eraseOpEPNS_9OperationE"],
            EraseLater,
        ),
        // Each calls the next, or has it inlined. `Block::clear` starts at the second.
        method("Operation::erase", &["_ZN4mlir9Operation5eraseEv"], Erase),
        method(
            "ilist_traits<Operation>::deleteNode",
            &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE10deleteNodeEPS2_"],
            DeleteNode,
        ),
        method("Operation::destroy", &["_ZN4mlir9Operation7destroyEv"], Destroy),
        method(
            "Operation::~Operation",
            &["_ZN4mlir9OperationD2Ev", "_ZN4mlir9OperationD1Ev"],
            Destruct,
        ),
        // The list's callbacks see every move, but are inlined into `Operation`'s own methods.
        method("Operation::remove", &["_ZN4mlir9Operation6removeEv"], Move),
        method("Operation::moveBefore", &["_ZN4mlir9Operation10moveBeforeEPS0_"], Move),
        method("Operation::moveBefore", &["_ZN4mlir9Operation10moveBeforeEPNS_5BlockE*"], Move),
        method("Operation::moveAfter", &["_ZN4mlir9Operation9moveAfterEPS0_"], Move),
        method("Operation::moveAfter", &["_ZN4mlir9Operation9moveAfterEPNS_5BlockE*"], Move),
        method(
            "ilist_traits<Operation>::addNodeToList",
            &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE13addNodeToListEPS2_"],
            Insert,
        ),
        method(
            "ilist_traits<Operation>::removeNodeFromList",
            &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE18removeNodeFromListEPS2_"],
            Remove,
        ),
        method(
            "ilist_traits<Operation>::transferNodesFromList",
            &["_ZN4llvm12ilist_traitsIN4mlir9OperationEE21transferNodesFromListE*"],
            Splice,
        ),
        method(
            "StorageUniquer::mutateImpl",
            &[
                "_ZN4mlir14StorageUniquer10mutateImplENS_6TypeIDEPNS0_11BaseStorageEN4llvm12function_refIFNS4_13LogicalResultERNS0_16StorageAllocatorEEEE",
                "_ZN4mlir14StorageUniquer10mutateImplENS_6TypeIDEPNS0_11BaseStorageEN4llvm12function_refIFNS_13LogicalResultERNS0_16StorageAllocatorEEEE",
            ],
            Mutate,
        ),
        method(
            "DialectResourceBlobManager::insert",
            &[
                "_ZN4mlir26DialectResourceBlobManager6insertEN4llvm9StringRefESt8optionalINS_15AsmResourceBlobEE",
                "_ZN4mlir26DialectResourceBlobManager6insertEN4llvm9StringRefENSt3__18optionalINS_15AsmResourceBlobEEE",
            ],
            NewResource,
        ),
        method(
            "MLIRContext::~MLIRContext",
            &["_ZN4mlir11MLIRContextD2Ev", "_ZN4mlir11MLIRContextD1Ev"],
            DestroyContext,
        ),
    ]
};

impl EventKind {
    /// None for a callback or a virtual function, which has no one name.
    pub fn functions(self) -> impl Iterator<Item = Function> {
        EVENTS.iter().filter(move |it| it.1 == self).map(|it| it.0)
    }

    /// For messages.
    pub fn name(self) -> &'static str {
        self.functions().next().map_or("a callback of a pattern's driver", |function| function.name)
    }
}

/// The indices in the virtual table of a rewriter's listener, from MLIR 19.
pub const LISTENER_SLOTS: [(usize, EventKind); 5] = {
    use EventKind::*;
    [(2, OpInserted), (3, BlockInserted), (4, BlockErased), (5, OpModified), (8, OpErased)]
};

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
    pub const INLINE_ARGUMENTS: u64 = 4;
    /// Where the list of notes may start. Trunk has moved it, and made a `SmallVector` of the `std::vector`.
    pub const NOTES: [u64; 4] = [152, 160, 144, 168];
    pub const NOTE: u32 = 0;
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
