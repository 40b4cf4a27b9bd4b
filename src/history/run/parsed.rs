//! The text that a parser is reading, for an input that was a pipe or a string.

use crate::ir::Snapshot;
use crate::layout::{lexer, llvm, symbols};
use crate::target::Addr;

/// The buffer of the outermost lexer on the first thread's stack.
pub fn text_being_parsed(snapshot: &Snapshot) -> Option<Vec<u8>> {
    let (program, target) = (snapshot.program(), snapshot.target());
    let frames = program.unwind(target.threads().first()?).frames;
    let parsers = frames.iter().rev().filter(|frame| {
        let symbol = program.symbol_at(frame.code_address());
        symbol.is_some_and(|it| symbols::PARSERS.iter().any(|start| it.name.starts_with(start)))
    });
    let mut slots =
        parsers.flat_map(|frame| (frame.sp.0..frame.cfa.unwrap_or_default().0).step_by(8));
    slots.find_map(|slot| buffer(snapshot, Addr(slot)))
}

/// A lexer has a context, and its position lies in its buffer, which a NUL follows.
fn buffer(snapshot: &Snapshot, at: Addr) -> Option<Vec<u8>> {
    let target = snapshot.target();
    let context = target.pointer(at - lexer::CONTEXT_BEFORE_BUFFER).ok()?;
    snapshot.contexts().find(|cx| cx.addr() == context)?;
    let (start, len) = llvm::span(target, at).ok()?;
    let position = target.pointer(at + lexer::POSITION_AFTER_BUFFER).ok()?;
    let is_lexer = len > 0 && position - start <= len && target.array(start + len) == Ok([0]);
    let is_mapped = || target.mapping_at(start).is_some_and(|it| len < it.range.end - start);
    let text = (is_lexer && is_mapped()).then(|| target.bytes(start, len as usize).ok())??;
    (!text.contains(&0)).then(|| text.into())
}
