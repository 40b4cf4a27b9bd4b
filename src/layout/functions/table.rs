//! The functions of MLIR that are called, replaced or stopped at.
//!
//! Where a release added a parameter, callers pass it to the older function too, which ignores it.

use super::Function;
use crate::layout::drivers::symbols::APPLICATORS;

pub const TYPE_CONTEXT: Function =
    Function::new("Type::getContext", &["_ZNK4mlir4Type10getContextEv"]);
pub const TYPE_PRINT: Function =
    Function::new("Type::print", &["_ZNK4mlir4Type5printERN4llvm11raw_ostreamERNS_8AsmStateE"]);
pub const TYPE_PRINT_STATELESS: Function =
    Function::new("Type::print", &["_ZNK4mlir4Type5printERN4llvm11raw_ostreamE"]);

pub const ATTRIBUTE_CONTEXT: Function =
    Function::new("Attribute::getContext", &["_ZNK4mlir9Attribute10getContextEv"]);
pub const ATTRIBUTE_PRINT: Function = Function::new(
    "Attribute::print",
    &["_ZNK4mlir9Attribute5printERN4llvm11raw_ostreamERNS_8AsmStateEb"],
);
pub const ATTRIBUTE_PRINT_STATELESS: Function = Function::new(
    "Attribute::print",
    &[
        "_ZNK4mlir9Attribute5printERN4llvm11raw_ostreamEb",
        "_ZNK4mlir9Attribute5printERN4llvm11raw_ostreamE",
    ],
);

pub const NEW_ASM_STATE: Function = Function::new(
    "AsmState::AsmState",
    &[
        "_ZN4mlir8AsmStateC1EPNS_11MLIRContextERKNS_15OpPrintingFlagsEPN4llvm8DenseMapIPNS_9OperationESt4pairIjjENS6_12DenseMapInfoIS9_vEENS6_6detail12DenseMapPairIS9_SB_EEEEPNS_22FallbackAsmResourceMapE",
        // Each C++ library has its own name for the `std::pair` in there.
        "_ZN4mlir8AsmStateC1EPNS_11MLIRContextERKNS_15OpPrintingFlagsE*",
        "_ZN4mlir8AsmStateC2EPNS_11MLIRContextERKNS_15OpPrintingFlagsE*",
    ],
);

pub const OPERATION_PRINT: Function = Function::new(
    "Operation::print",
    &["_ZN4mlir9Operation5printERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE"],
);
/// Takes the op, the flags, a `LocationMap` to fill, and since MLIR 16 a map of resources.
pub const NEW_OPERATION_STATE: Function = Function::new(
    "AsmState::AsmState",
    &[
        "_ZN4mlir8AsmStateC1EPNS_9OperationERKNS_15OpPrintingFlagsEPN4llvm8DenseMapIS2_St4pairIjjENS6_12DenseMapInfoIS2_vEENS6_6detail12DenseMapPairIS2_S9_EEEEPNS_22FallbackAsmResourceMapE",
        "_ZN4mlir8AsmStateC1EPNS_9OperationE*",
    ],
);
pub const DELETE_ASM_STATE: Function =
    Function::new("AsmState::~AsmState", &["_ZN4mlir8AsmStateD1Ev"]);
/// MLIR 14 takes the flags too.
pub const OPERATION_PRINT_WITH_STATE: Function = Function::new(
    "Operation::print",
    &[
        "_ZN4mlir9Operation5printERN4llvm11raw_ostreamERNS_8AsmStateE",
        "_ZN4mlir9Operation5printERN4llvm11raw_ostreamERNS_8AsmStateERKNS_15OpPrintingFlagsE",
    ],
);
/// Later releases take an optional part to print.
pub const DIAGNOSTIC_PRINT: Function = Function::new(
    "Diagnostic::print",
    &[
        "_ZNK4mlir10Diagnostic5printERN4llvm11raw_ostreamESt8optionalIlE",
        "_ZNK4mlir10Diagnostic5printERN4llvm11raw_ostreamE",
    ],
);
pub const OPERATION_PROPERTIES: Function = Function::new(
    "Operation::getPropertiesAsAttribute",
    &["_ZN4mlir9Operation24getPropertiesAsAttributeEv"],
);
/// Where `getPropertiesAsAttr` may be in the virtual table of an `OperationName::Impl`, likeliest first.
pub const PROPERTIES_SLOTS: [u64; 6] = [19, 20, 18, 21, 22, 17];

pub const NEW_FLAGS: Function = Function::new(
    "OpPrintingFlags::OpPrintingFlags",
    &["_ZN4mlir15OpPrintingFlagsC1Ev", "_ZN4mlir15OpPrintingFlagsC2Ev"],
);
pub const ASSUME_VERIFIED: Function = Function::new(
    "OpPrintingFlags::assumeVerified",
    &["_ZN4mlir15OpPrintingFlags14assumeVerifiedEb", "_ZN4mlir15OpPrintingFlags14assumeVerifiedEv"],
);
pub const USE_LOCAL_SCOPE: Function = Function::new(
    "OpPrintingFlags::useLocalScope",
    &["_ZN4mlir15OpPrintingFlags13useLocalScopeEb", "_ZN4mlir15OpPrintingFlags13useLocalScopeEv"],
);
pub const PRINT_GENERIC: Function = Function::new(
    "OpPrintingFlags::printGenericOpForm",
    &[
        "_ZN4mlir15OpPrintingFlags18printGenericOpFormEb",
        "_ZN4mlir15OpPrintingFlags18printGenericOpFormEv",
    ],
);
pub const SKIP_REGIONS: Function =
    Function::new("OpPrintingFlags::skipRegions", &["_ZN4mlir15OpPrintingFlags11skipRegionsEb"]);
pub const ELIDE: Function = Function::new(
    "OpPrintingFlags::elideLargeElementsAttrs",
    &["_ZN4mlir15OpPrintingFlags23elideLargeElementsAttrsEl"],
);
/// Takes `enable` and `prettyForm`.
pub const ENABLE_LOCATIONS: Function = Function::new(
    "OpPrintingFlags::enableDebugInfo",
    &["_ZN4mlir15OpPrintingFlags15enableDebugInfoEbb"],
);
/// Takes only `prettyForm`.
pub const ENABLE_LOCATIONS_15: Function = Function::new(
    "OpPrintingFlags::enableDebugInfo",
    &["_ZN4mlir15OpPrintingFlags15enableDebugInfoEb"],
);

pub const VERIFY: Function = Function::new("mlir::verify", &["_ZN4mlir6verifyEPNS_9OperationEb"]);
pub const MAY_BE_GRAPH_REGION: Function =
    Function::new("mlir::mayBeGraphRegion", &["_ZN4mlir16mayBeGraphRegionERNS_6RegionE"]);
pub const IS_MULTITHREADED: Function = Function::new(
    "MLIRContext::isMultithreadingEnabled",
    &["_ZN4mlir11MLIRContext23isMultithreadingEnabledEv"],
);
pub const REPORT_DIAGNOSTIC: Function =
    Function::new("InFlightDiagnostic::report", &["_ZN4mlir18InFlightDiagnostic6reportEv"]);
pub const EMIT_DIAGNOSTIC: Function =
    Function::new("DiagnosticEngine::emit", &["_ZN4mlir16DiagnosticEngine4emitEONS_10DiagnosticE"]);

pub const PRINT_PIPELINE: Function = Function::new(
    "Pass::printAsTextualPipeline",
    &[
        "_ZN4mlir4Pass22printAsTextualPipelineERN4llvm11raw_ostreamEb",
        "_ZN4mlir4Pass22printAsTextualPipelineERN4llvm11raw_ostreamE",
    ],
);

/// `OpToOpPassAdaptor::run(pass, op, ...)`, which is static: one pass on one op.
pub const RUN_PASS: Function = Function::new(
    "OpToOpPassAdaptor::run",
    &["_ZN4mlir6detail17OpToOpPassAdaptor3runEPNS_4PassEPNS_9OperationENS_15AnalysisManagerEbj"],
);
pub const RUN_PASS_MANAGER: Function =
    Function::new("PassManager::run", &["_ZN4mlir11PassManager3runEPNS_9OperationE"]);
pub const APPLY_PATTERNS: Function = Function::new(
    "PatternApplicator::matchAndRewrite",
    &[APPLICATORS[0], APPLICATORS[1], "_ZN4mlir17PatternApplicator15matchAndRewriteE*"],
);

/// Takes the text, a block, a `ParserConfig`, since MLIR 16 the source's name, and a null.
pub const PARSE_STRING: Function = Function::new(
    "parseSourceString",
    &[
        "_ZN4mlir17parseSourceStringEN4llvm9StringRefEPNS_5BlockERKNS_12ParserConfigES1_PNS_12LocationAttrE",
        "_ZN4mlir17parseSourceStringEN4llvm9StringRefEPNS_5BlockERKNS_12ParserConfigEPNS_12LocationAttrE",
    ],
);
pub const REMOVE_OPERATION: Function =
    Function::new("Operation::remove", &["_ZN4mlir9Operation6removeEv"]);
/// As it is since MLIR 16.
pub const NEW_PASS_MANAGER: Function = Function::new(
    "PassManager::PassManager",
    &[
        "_ZN4mlir11PassManagerC1EPNS_11MLIRContextEN4llvm9StringRefENS_13OpPassManager7NestingE",
        "_ZN4mlir11PassManagerC2EPNS_11MLIRContextEN4llvm9StringRefENS_13OpPassManager7NestingE",
    ],
);
pub const ENABLE_VERIFIER: Function =
    Function::new("PassManager::enableVerifier", &["_ZN4mlir11PassManager14enableVerifierEb"]);
pub const NEST_PASSES: Function =
    Function::new("OpPassManager::nest", &["_ZN4mlir13OpPassManager4nestEN4llvm9StringRefE"]);
pub const ADD_PASS: Function = Function::new(
    "OpPassManager::addPass",
    &[
        "_ZN4mlir13OpPassManager7addPassESt10unique_ptrINS_4PassESt14default_deleteIS2_EE",
        "_ZN4mlir13OpPassManager7addPassE*",
    ],
);
