//! The text that MLIR's parser is reading, from `mlir::Lexer` (Lexer.h).

use std::ops::Range;

use crate::ir::Snapshot;
use crate::layout::{lexer, llvm, symbols};
use crate::target::Addr;

/// The buffer of the outermost lexer on the first thread's stack.
pub fn text_being_parsed(snapshot: &Snapshot) -> Option<Range<Addr>> {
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

/// A lexer has a context, and its position lies in its buffer, all of which can be read and whose
/// only NUL is the one that follows it.
fn buffer(snapshot: &Snapshot, at: Addr) -> Option<Range<Addr>> {
    let target = snapshot.target();
    let context = target.pointer(at - lexer::CONTEXT_BEFORE_BUFFER).ok()?;
    snapshot.contexts().find(|cx| cx.addr() == context)?;
    let (start, len) = llvm::span(target, at).ok()?;
    let position = target.pointer(at + lexer::POSITION_AFTER_BUFFER).ok()?;
    let is_mapped = target.mapping_at(start).is_some_and(|it| len < it.range.end - start);
    // At the end of the text it has stepped over the NUL.
    if len == 0 || !is_mapped || position - start > len + 1 || target.array(start + len) != Ok([0])
    {
        return None;
    }
    let mut clean = 0;
    target.stream(start..start + len, &mut |_, bytes| {
        let is_text = !bytes.contains(&0);
        clean += if is_text { bytes.len() as u64 } else { 0 };
        is_text
    });
    (clean == len).then_some(start..start + len)
}
