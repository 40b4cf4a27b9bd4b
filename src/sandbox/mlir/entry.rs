//! Finds the functions of one copy of MLIR.

use crate::debuginfo::{Program, Symbol};
use crate::escape::printable_path;
use crate::sandbox::Failure;
use crate::target::{Addr, Module, Target};

/// A function of MLIR: its name for people, then its mangled names, newest first.
///
/// Where a release added a parameter, callers pass it to the older function too, which ignores it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry(pub &'static str, &'static [&'static str]);

pub const TYPE_CONTEXT: Entry = Entry("Type::getContext", &["_ZNK4mlir4Type10getContextEv"]);
pub const TYPE_PRINT: Entry =
    Entry("Type::print", &["_ZNK4mlir4Type5printERN4llvm11raw_ostreamERNS_8AsmStateE"]);
pub const TYPE_PRINT_STATELESS: Entry =
    Entry("Type::print", &["_ZNK4mlir4Type5printERN4llvm11raw_ostreamE"]);

pub const ATTRIBUTE_CONTEXT: Entry =
    Entry("Attribute::getContext", &["_ZNK4mlir9Attribute10getContextEv"]);
pub const ATTRIBUTE_PRINT: Entry =
    Entry("Attribute::print", &["_ZNK4mlir9Attribute5printERN4llvm11raw_ostreamERNS_8AsmStateEb"]);
pub const ATTRIBUTE_PRINT_STATELESS: Entry = Entry(
    "Attribute::print",
    &[
        "_ZNK4mlir9Attribute5printERN4llvm11raw_ostreamEb",
        "_ZNK4mlir9Attribute5printERN4llvm11raw_ostreamE",
    ],
);

pub const NEW_ASM_STATE: Entry = Entry(
    "AsmState::AsmState",
    &[
        "_ZN4mlir8AsmStateC1EPNS_11MLIRContextERKNS_15OpPrintingFlagsEPN4llvm8DenseMapIPNS_9OperationESt4pairIjjENS6_12DenseMapInfoIS9_vEENS6_6detail12DenseMapPairIS9_SB_EEEEPNS_22FallbackAsmResourceMapE",
    ],
);

pub const OPERATION_PRINT: Entry = Entry(
    "Operation::print",
    &["_ZN4mlir9Operation5printERN4llvm11raw_ostreamERKNS_15OpPrintingFlagsE"],
);
pub const OPERATION_PROPERTIES: Entry = Entry(
    "Operation::getPropertiesAsAttribute",
    &["_ZN4mlir9Operation24getPropertiesAsAttributeEv"],
);

pub const NEW_FLAGS: Entry = Entry(
    "OpPrintingFlags::OpPrintingFlags",
    &["_ZN4mlir15OpPrintingFlagsC1Ev", "_ZN4mlir15OpPrintingFlagsC2Ev"],
);
pub const ASSUME_VERIFIED: Entry = Entry(
    "OpPrintingFlags::assumeVerified",
    &["_ZN4mlir15OpPrintingFlags14assumeVerifiedEb", "_ZN4mlir15OpPrintingFlags14assumeVerifiedEv"],
);
pub const USE_LOCAL_SCOPE: Entry = Entry(
    "OpPrintingFlags::useLocalScope",
    &["_ZN4mlir15OpPrintingFlags13useLocalScopeEb", "_ZN4mlir15OpPrintingFlags13useLocalScopeEv"],
);
pub const PRINT_GENERIC: Entry = Entry(
    "OpPrintingFlags::printGenericOpForm",
    &[
        "_ZN4mlir15OpPrintingFlags18printGenericOpFormEb",
        "_ZN4mlir15OpPrintingFlags18printGenericOpFormEv",
    ],
);
pub const SKIP_REGIONS: Entry =
    Entry("OpPrintingFlags::skipRegions", &["_ZN4mlir15OpPrintingFlags11skipRegionsEb"]);
pub const ELIDE: Entry = Entry(
    "OpPrintingFlags::elideLargeElementsAttrs",
    &["_ZN4mlir15OpPrintingFlags23elideLargeElementsAttrsEl"],
);
/// Takes `enable` and `prettyForm`.
pub const ENABLE_LOCATIONS: Entry =
    Entry("OpPrintingFlags::enableDebugInfo", &["_ZN4mlir15OpPrintingFlags15enableDebugInfoEbb"]);
/// Takes only `prettyForm`.
pub const ENABLE_LOCATIONS_15: Entry =
    Entry("OpPrintingFlags::enableDebugInfo", &["_ZN4mlir15OpPrintingFlags15enableDebugInfoEb"]);

pub const VERIFY: Entry = Entry("mlir::verify", &["_ZN4mlir6verifyEPNS_9OperationEb"]);
pub const MAY_BE_GRAPH_REGION: Entry =
    Entry("mlir::mayBeGraphRegion", &["_ZN4mlir16mayBeGraphRegionERNS_6RegionE"]);
pub const IS_MULTITHREADED: Entry = Entry(
    "MLIRContext::isMultithreadingEnabled",
    &["_ZN4mlir11MLIRContext23isMultithreadingEnabledEv"],
);
pub const REPORT_DIAGNOSTIC: Entry =
    Entry("InFlightDiagnostic::report", &["_ZN4mlir18InFlightDiagnostic6reportEv"]);
pub const EMIT_DIAGNOSTIC: Entry =
    Entry("DiagnosticEngine::emit", &["_ZN4mlir16DiagnosticEngine4emitEONS_10DiagnosticE"]);

pub const PRINT_PIPELINE: Entry = Entry(
    "Pass::printAsTextualPipeline",
    &[
        "_ZN4mlir4Pass22printAsTextualPipelineERN4llvm11raw_ostreamEb",
        "_ZN4mlir4Pass22printAsTextualPipelineERN4llvm11raw_ostreamE",
    ],
);

/// One copy of MLIR. A process may hold several, whose objects must not be mixed.
pub struct Library<'a> {
    program: &'a Program,
    core: &'a Module,
}

impl<'a> Library<'a> {
    /// The copy whose core code lies in the module at `mlir_core`.
    pub fn at(program: &'a Program, mlir_core: Addr) -> Result<Self, Failure> {
        let unavailable = |why| Err(Failure::Unavailable(why));
        let Some(core) = program.target().module_at(mlir_core) else {
            return unavailable("the module that holds MLIR is unknown".into());
        };
        let path = printable_path(&core.path);
        if let Err(why) = &core.file {
            let why = crate::escape::printable(why.to_string());
            return unavailable(format!("{path}: {why}; use --exe or --sysroot"));
        }
        let library = Self { program, core };
        if library.find(NEW_FLAGS).is_none() {
            return unavailable(format!("{path} has no symbols for MLIR's printer"));
        }
        Ok(library)
    }

    /// Looks in the core module, then in the modules that are no copy of their own: a build with
    /// `BUILD_SHARED_LIBS` spreads one copy over many.
    pub fn find(&self, entry: Entry) -> Option<Symbol> {
        let exported = |module, Entry(_, names)| {
            names.iter().find_map(|name| self.program.exported_by(module, name))
        };
        entry.1.iter().find_map(|name| self.program.symbol_in(self.core, name)).or_else(|| {
            self.program.target().modules().iter().find_map(|module| {
                exported(module, entry).filter(|_| exported(module, NEW_FLAGS).is_none())
            })
        })
    }

    /// The pointer to the printer's command-line options, if the process registered them.
    ///
    /// It is a `static` that stripped libraries do not name. The flags' constructor reads it
    /// first of all, so it is among the addresses in that code, and is known by what it points
    /// to: an `llvm::cl::opt` whose name starts with `mlir-`.
    pub fn command_line_options(&self) -> Option<Addr> {
        const CODE_TO_SEARCH: u64 = 512;
        const WORDS_BEFORE_NAME: u64 = 8;
        let target: &dyn Target = self.program.target();
        let is_options = |variable: &Addr| {
            let is_name =
                |at| target.pointer(at).and_then(|name| target.array(name)) == Ok(*b"mlir-");
            variable.0.is_multiple_of(8)
                && target.mapping_at(*variable).is_some_and(|mapping| mapping.writable)
                && target.pointer(*variable).is_ok_and(|options| {
                    (1..=WORDS_BEFORE_NAME).any(|word| is_name(options + word * 8))
                })
        };
        let constructor = self.find(NEW_FLAGS)?;
        (0..constructor.size.min(CODE_TO_SEARCH)).find_map(|offset| {
            let at = constructor.addr + offset;
            let operand = target.u32(at).ok()?;
            let relative = at + 4 + operand as i32 as u64;
            // Relative to the instruction's end, which an immediate byte may precede; or absolute.
            [relative, relative + 1, Addr(operand.into())].into_iter().find(is_options)
        })
    }
}
