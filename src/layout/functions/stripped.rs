//! Finds MLIR's functions in a module that names none, from the strings that its code refers to.
//!
//! A function that alone has some message is known by it, and others by whom they call or who calls
//! them. The printer's entry points look too much like their neighbours for that: for them this
//! gives candidates, which only a trial in the sandbox tells apart.

use std::collections::BTreeMap;

use super::{Function, table as f};
use crate::debuginfo::{Program, Symbol};
use crate::runtime::Code;
use crate::target::{LinkAddr, Module};

/// Changes with the recipes below, so that what older ones found is not used.
const CACHE_KEY: &str = "functions 1";
/// Every MLIR's printer has this string.
pub(in crate::layout) const NULL_TYPE: &str = "<<NULL TYPE>>";
const MAX_CANDIDATES: usize = 24;
/// The most code in `executeActionInternal`. More means that it was inlined into its caller.
const MAX_ACTION_RUNNER: u64 = 768;

/// What is cached: each function's first mangling, and each match's address and size.
type Found = BTreeMap<String, Vec<(u64, u64)>>;

/// Those that the recipes leave in doubt.
const NEED_PROOF: [Function; 5] = [
    f::NEW_FLAGS,
    f::TYPE_PRINT_STATELESS,
    f::ATTRIBUTE_PRINT_STATELESS,
    f::OPERATION_PRINT,
    f::VERIFY,
];

impl Function {
    /// The code in a stripped `module` that may be this function, likeliest first. The first call
    /// for a file reads all of its code if it holds MLIR; the result is cached on disk.
    pub fn candidates(self, program: &Program, module: &Module) -> Vec<Symbol> {
        if !program.is_stripped(module)
            || f::NEW_FLAGS.manglings.iter().any(|name| program.exported_by(module, name).is_some())
        {
            return Vec::new();
        }
        let search = || serde_json::to_vec(&recognise(program, module).unwrap_or_default()).ok();
        let found = program.cached(module, CACHE_KEY, search);
        let found = found.and_then(|bytes| serde_json::from_slice::<Found>(&bytes).ok());
        let name = self.manglings[0].trim_end_matches('*');
        let symbol =
            |(at, size)| Symbol { name: name.into(), addr: module.to_runtime(LinkAddr(at)), size };
        let matches = found.and_then(|mut found| found.remove(self.manglings[0]));
        matches.into_iter().flatten().map(symbol).collect()
    }

    /// The one function that its recipe allows.
    pub(super) fn recognised(self, program: &Program, module: &Module) -> Option<Symbol> {
        let mut matches =
            (!NEED_PROOF.contains(&self)).then(|| self.candidates(program, module))?;
        matches.pop().filter(|_| matches.is_empty())
    }
}

fn recognise(program: &Program, module: &Module) -> Option<Found> {
    let code = Code::of(program, module).filter(|_| program.has_string(module, NULL_TYPE))?;
    let [types, attributes, emit_error, run_pass, run_manager, pipeline, verifier, action] = code
        .users([
            NULL_TYPE,
            "<<NULL ATTRIBUTE>>",
            "see current operation: ",
            "trying to schedule a pass on an unregistered operation",
            "can't run '",
            "unknown<",
            "null operand found",
            "mlir::ApplyPatternAction]",
        ]);
    let those = |mut functions: Vec<LinkAddr>, test: &dyn Fn(LinkAddr) -> bool| {
        functions.retain(|&function| test(function));
        functions
    };
    let reaches = |function, depth, wanted: &[LinkAddr]| {
        code.reach(&[function], depth).iter().any(|callee| wanted.contains(callee))
    };

    // `emitError` makes flags to print its op with, and `Type::print` makes them for its state.
    let in_printer = code.reach(&types, 1);
    let mut new_flags = those(code.reach(&emit_error, 1), &|it| in_printer.contains(&it));
    new_flags.sort_by_key(|&function| std::cmp::Reverse(code.body(function).size));
    let stateless = |users: &[LinkAddr]| those(users.to_vec(), &|it| reaches(it, 1, &new_flags));
    // `emitError` prints through `Diagnostic::appendOp`. The printer lies in one piece, and its
    // entry point does little but make a state, print and destroy it.
    let mut print = those(code.reach(&emit_error, 2), &|it| code.body(it).callees.len() >= 2);
    print.sort_by_key(|function| types.iter().map(|near| near.0.abs_diff(function.0)).min());

    // The pass manager verifies after each pass, and reports what cannot be scheduled.
    let is_verify = |it| verifier.contains(&it) || reaches(it, 3, &verifier);
    let mut verify = those(code.reach(&run_pass, 1), &is_verify);
    verify.sort_by_key(|&function| !reaches(function, 1, &verifier));
    // It hands its diagnostic to the engine, whose default handler has this prefix, and destroys it.
    let is_report = |function| {
        let callees = &code.body(function).callees;
        callees.len() >= 2 && callees.iter().any(|&callee| code.refers_to(callee, "error: "))
    };
    let mut reports = (1..=2).map(|depth| those(code.reach(&run_pass, depth), &is_report));
    let report = reports.find(|found| !found.is_empty()).unwrap_or_default();
    // `emitError` asks the context for one flag. The verifier asks for the second byte of the last
    // word that starts before that flag.
    let getters = |callers: &[LinkAddr], depth| {
        let callees = code.reach(callers, depth).into_iter();
        callees.filter_map(|callee| Some((callee, code.body(callee).flag_offset?)))
    };
    let wanted = getters(&emit_error, 1).next().map(|(_, flag)| flag.saturating_sub(1) / 8 * 8 + 1);
    let threading = getters(&verify, 3).find(|&(_, flag)| Some(flag) == wanted).map(|(it, _)| it);
    // The applicator alone runs this action, whose TypeID is registered by name.
    let action = those(action, &|it| code.body(it).size <= MAX_ACTION_RUNNER);
    let applicator = action.into_iter().flat_map(|it| code.callers_nearby(it)).collect();

    let found = [
        (f::TYPE_PRINT_STATELESS, stateless(&types)),
        (f::ATTRIBUTE_PRINT_STATELESS, stateless(&attributes)),
        (f::OPERATION_PRINT, print),
        (f::VERIFY, verify),
        (f::REPORT_DIAGNOSTIC, report),
        (f::IS_MULTITHREADED, Vec::from_iter(threading)),
        (f::APPLY_PATTERNS, applicator),
        (f::PRINT_PIPELINE, pipeline),
        (f::RUN_PASS_MANAGER, run_manager),
        (f::RUN_PASS, run_pass),
        (f::NEW_FLAGS, new_flags),
    ];
    let sized = |function: LinkAddr| (function.0, code.body(function).size);
    let line = |(function, matches): (Function, Vec<_>)| {
        (
            function.manglings[0].into(),
            matches.into_iter().take(MAX_CANDIDATES).map(sized).collect(),
        )
    };
    Some(found.into_iter().map(line).collect())
}
