//! What a dialect conversion has put off until it ends (DialectConversion.cpp), from MLIR 19.
//!
//! No header defines these classes. Each `IRRewrite` points back to the rewriter's state, which is
//! how its list of them is found and proven.

use super::llvm::small_vector;
use crate::target::{Addr, Target};

/// Parts of the names of the functions that run a conversion.
pub const DRIVERS: [&str; 4] =
    ["OperationConverter", "OperationLegalizer", "applyPartialConversion", "applyFullConversion"];

/// From a rewriter's `context` to its `listener`, which is its `ConversionPatternRewriterImpl`.
pub const STATE_AFTER_CONTEXT: u64 = 8;

/// The words of that state among which `rewrites` starts.
const REWRITES_WORDS: std::ops::Range<u64> = 1..32;
/// In an `IRRewrite`: `rewriterImpl`, and then the op, block or value that it is about.
const REWRITE_STATE: u64 = 16;
const REWRITE_SUBJECT: u64 = 24;
/// From `rewrites` to the vector of `replacedOps`, without and with LLVM's ABI-breaking checks.
const REPLACED_AFTER_REWRITES: [u64; 2] = [128, 144];
const MAX_LENGTH: u64 = 1 << 26;

/// The addresses of what has been changed.
pub struct Changes {
    pub subjects: Vec<Addr>,
    /// What may be the list of the ops that were replaced or erased, likeliest first.
    pub replaced: [Vec<Addr>; 2],
}

/// `None` if `state` is not that of a conversion which has changed something.
pub fn changes(target: &dyn Target, state: Addr) -> Option<Changes> {
    let elements = |vector: Addr| {
        let extent = small_vector(target, vector, 4).ok().filter(|it| it.1 <= MAX_LENGTH);
        let (first, count) = extent.unwrap_or_default();
        (0..count).map_while(move |index| target.pointer(first + index * 8).ok())
    };
    // A freed object starts with the allocator's links.
    let is_alive = |object: Addr| {
        let table = target.pointer(object).ok().and_then(|table| target.module_at(table));
        table.is_some()
    };
    let is_rewrite = |at: &Addr| target.pointer(*at + REWRITE_STATE) == Ok(state) && is_alive(*at);
    let mut vectors = REWRITES_WORDS.map(|word| state + word * 8).take_while(|_| is_alive(state));
    let rewrites = vectors.find(|&at| elements(at).next().as_ref().is_some_and(is_rewrite))?;
    let subjects = elements(rewrites).take_while(is_rewrite);
    Some(Changes {
        subjects: subjects.filter_map(|at| target.pointer(at + REWRITE_SUBJECT).ok()).collect(),
        replaced: REPLACED_AFTER_REWRITES.map(|offset| elements(rewrites + offset).collect()),
    })
}
