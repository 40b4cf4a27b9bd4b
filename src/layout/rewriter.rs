//! `mlir::PatternRewriter` (PatternMatch.h), and the reason that a pattern gives it for failing.

use super::{llvm, pattern};
use crate::debuginfo::Program;
use crate::target::{Addr, Target};

/// The index of `notifyMatchFailure` in a listener's virtual table.
pub const NOTIFY_MATCH_FAILURE: u64 = 11;

const MAX_REASON: u64 = 1 << 16;

/// `None` also before MLIR 19, whose release builds drop a pattern's reason.
pub fn listener(target: &dyn Target, rewriter: Addr, llvm: u32) -> Option<Addr> {
    const LISTENER: u64 = 16;
    target.pointer(rewriter + LISTENER).ok().filter(|_| llvm >= 19)?.non_null()
}

/// The `MLIRContext` of a `RewritePattern`.
pub fn context_of_pattern(target: &dyn Target, at: Addr) -> Option<Addr> {
    Some(Addr(target.u64(at + pattern::IN_REWRITE_PATTERN + pattern::CONTEXT).ok()? & !7))
}

/// What patterns of one name share: their virtual table, and the address of their debug name.
pub fn pattern_key(target: &dyn Target, at: Addr) -> Option<[Addr; 2]> {
    let name = at + pattern::IN_REWRITE_PATTERN + pattern::DEBUG_NAME;
    Some([target.pointer(at).ok()?, target.pointer(name).ok()?])
}

/// The reason that a callback would write, if it is the usual one, which only passes on the `Twine`
/// that its closure points to. That spares most reasons a sandbox.
pub fn forwarded_twine(program: &Program, function: Addr, closure: Addr) -> Option<Vec<u8>> {
    let target = program.target();
    let at = target.pointer(closure).ok().filter(|_| program.only_forwards(function))?;
    let mut text = Vec::new();
    twine(target, at, &mut text, &mut 64)?;
    Some(text).filter(|text| !text.is_empty())
}

/// Appends an `llvm::Twine` that is made of no more than `nodes` others, and only of strings.
fn twine(target: &dyn Target, at: Addr, text: &mut Vec<u8>, nodes: &mut u32) -> Option<()> {
    const KINDS: u64 = 32;
    *nodes = nodes.checked_sub(1)?;
    let kinds: [u8; 2] = target.array(at + KINDS).ok()?;
    for (kind, child) in kinds.into_iter().zip([at, at + llvm::SPAN_SIZE]) {
        let pointer = target.pointer(child).ok()?;
        match kind {
            1 => {}
            2 => twine(target, pointer, text, nodes)?,
            3 => text.extend(target.c_string(pointer, MAX_REASON as usize).ok()?),
            5 | 6 => text.extend(&*llvm::string(target, child, MAX_REASON)?),
            _ => return None,
        }
    }
    Some(())
}
