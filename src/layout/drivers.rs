//! Where passes, patterns and LLVM's error buffer keep the few fields that triage reads, and what
//! the functions that drive them are called.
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
    pub const DELETE: u64 = 1;
    pub const GET_NAME: u64 = 2;
    pub const GET_ARGUMENT: u64 = 4;
}

/// `mlir::detail::OpPassManagerImpl` (Pass.cpp).
pub mod pass_manager {
    use crate::target::{Addr, Target};

    /// `OpPassManager::Nesting::Explicit`.
    pub const EXPLICIT_NESTING: u64 = 1;

    /// Where a context notes that it has threads, if the code of its `getter` is plain enough.
    pub fn threading_flag(target: &dyn Target, getter: Addr, context: Addr) -> Option<Addr> {
        // mov rax, [rdi]; movzx eax, byte [rax + offset]
        const LOAD: [u8; 6] = [0x48, 0x8b, 0x07, 0x0f, 0xb6, 0x40];
        let code = target.array::<16>(getter).ok()?;
        let found = code.windows(LOAD.len() + 1).find(|it| it.starts_with(&LOAD))?;
        Some(target.pointer(context).ok()? + u64::from(found[LOAD.len()]))
    }

    /// The words among which its `std::vector` of passes starts, after a `std::string` and an
    /// optional op name.
    pub const PASSES_WORDS: super::Range<u64> = 4..8;
}

/// `RecoveryReproducerContext` (PassCrashRecovery.cpp), counting from its `preCrashOperation`.
/// The pipeline is the `std::string` before that.
pub mod recovery {
    /// The size of that string, with which the record starts, in libstdc++ and in libc++.
    pub const PIPELINE_SIZES: [u64; 2] = [32, 24];
    pub const STREAM_FACTORY: u64 = 8;
    /// `disableThreads` and `verifyPasses`.
    pub const FLAGS: u64 = 16;
}

/// `std::function`.
pub mod std_function {
    /// libstdc++ has two pointers to code.
    pub const MANAGER_AND_INVOKER: [u64; 2] = [16, 24];
    /// libc++ has a pointer to an object with a virtual table.
    pub const CALLABLE: u64 = 32;
}

/// `mlir::Lexer` (Lexer.h), which lies in the frame that parses a file.
pub mod lexer {
    /// Where `context` and `curPtr` lie from `curBuffer`.
    pub const CONTEXT_BEFORE_BUFFER: u64 = 8;
    pub const POSITION_AFTER_BUFFER: u64 = 16;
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

/// The functions of MLIR and LLVM whose frames tell what a thread is doing.
pub mod symbols {
    /// Parts of the names of what runs a pass.
    pub const ADAPTOR: &str = "OpToOpPassAdaptor";
    pub const PASS_MANAGER: &str = "PassManager";
    /// Part of the name of each `mlir::detail::walk`.
    pub const WALK: &str = "6detail4walk";
    /// Parts of the names of those that carry a diagnostic to its handler.
    pub const DIAGNOSTICS: [&str; 6] = [
        "4mlir18InFlightDiagnostic",
        "4mlir16DiagnosticEngine",
        "4mlir9emitErrorE",
        "9emitErrorERKN4llvm5TwineE",
        "11emitOpErrorERKN4llvm5TwineE",
        "8emitDiagN4mlir8Location",
    ];
    /// Parts of the names of those that report a failure and abort.
    pub const REPORTERS: [&str; 3] =
        ["report_fatal_error", "llvm_unreachable_internal", "report_bad_alloc"];

    // The rest are the starts of names.
    pub const IN_MLIR: &str = "_ZN4mlir";
    pub const FATAL_ERROR: &str = "_ZN4llvm18report_fatal_error";
    pub const UNREACHABLE: &str = "_ZN4llvm25llvm_unreachable_internal";
    pub const BAD_ALLOC: &str = "_ZN4llvm22report_bad_alloc_error";
    pub const OPT_MAIN: &str = "_ZN4mlir11MlirOptMainE";
    pub const TRANSLATE_MAIN: &str = "_ZN4mlir17mlirTranslateMainE";
    pub const FOLD: &str = "_ZN4mlir9Operation4foldE";
    pub const PARSERS: &[&str] = &[
        "_ZN4mlir18parseAsmSourceFileE",
        "_ZN4mlir16readBytecodeFileE",
        "_ZN4mlir15parseSourceFileE",
    ];
    pub const VERIFIERS: &[&str] = &["_ZN4mlir6verifyE", "_ZN12_GLOBAL__N_117OperationVerifier"];
    pub const PRINTERS: &[&str] =
        &["_ZN4mlir9Operation5printE", "_ZN4mlir8AsmStateC", "_ZN4mlir19writeBytecodeToFileE"];
    const TO_LLVM: &str = "_ZN4mlir23translateModuleToLLVMIRE";
    const IN_TO_LLVM: &str = "_ZN4mlir4LLVM17ModuleTranslation";
    const TO_CPP: &str = "_ZN4mlir5emitc14translateToCppE";
    const TO_SPIRV: &str = "_ZN4mlir5spirv9serializeE";
    pub const TRANSLATORS: &[&str] = &[
        TO_LLVM,
        IN_TO_LLVM,
        "_ZN4mlir23translateLLVMIRToModuleE",
        TO_CPP,
        TO_SPIRV,
        "_ZN4mlir5spirv11deserializeE",
        TRANSLATE_MAIN,
    ];

    /// Those that translate from MLIR, each with the flag that makes `mlir-translate` call it.
    pub const EXPORTS: [(&str, &str); 4] = [
        (TO_LLVM, "mlir-to-llvmir"),
        (IN_TO_LLVM, "mlir-to-llvmir"),
        (TO_CPP, "mlir-to-cpp"),
        (TO_SPIRV, "serialize-spirv"),
    ];

    /// The whole name of `PatternApplicator::matchAndRewrite` in every release since 15, around the
    /// namespace of `LogicalResult`. A miss is quicker than one by prefix.
    pub const APPLICATORS: [&str; 2] = [
        "_ZN4mlir17PatternApplicator15matchAndRewriteEPNS_9OperationERNS_15PatternRewriterEN4llvm12function_refIFbRKNS_7PatternEEEENS6_IFvS9_EEENS6_IFNS5_13LogicalResultES9_EEE",
        "_ZN4mlir17PatternApplicator15matchAndRewriteEPNS_9OperationERNS_15PatternRewriterEN4llvm12function_refIFbRKNS_7PatternEEEENS6_IFvS9_EEENS6_IFNS_13LogicalResultES9_EEE",
    ];
}
