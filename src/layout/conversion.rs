//! What a dialect conversion has put off until it ends (DialectConversion.cpp), from MLIR 19.
//!
//! No header defines these classes. Each `IRRewrite` points back to the rewriter's state, which is
//! how its list of them is found and proven.

use super::llvm::{Containers, small_vector};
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
/// `rewrites` is followed by two `SetVector`s, `ignoredOps` and `replacedOps`. Each is a `DenseMap`
/// and then a vector with no inline elements.
const REWRITES_SIZE: u64 = 64;
const BARE_VECTOR_SIZE: u64 = 16;
const MAX_LENGTH: u64 = 1 << 26;

/// The addresses of what has been changed.
pub struct Changes {
    pub subjects: Vec<Addr>,
    /// What should be the ops that were replaced or erased.
    pub replaced: Vec<Addr>,
}

/// `None` if `state` is not that of a conversion which has changed something.
pub fn changes(target: &dyn Target, containers: Containers, state: Addr) -> Option<Changes> {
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
    let replaced = rewrites + REWRITES_SIZE + BARE_VECTOR_SIZE + 2 * containers.dense_map_size();
    Some(Changes {
        subjects: subjects.filter_map(|at| target.pointer(at + REWRITE_SUBJECT).ok()).collect(),
        replaced: elements(replaced).collect(),
    })
}
