//! The last words of a process that aborted, where memory still holds them.

use memchr::memmem;

use crate::debuginfo::{Frame, Program};
use crate::escape::printable_lines;
use crate::layout::{small_string, symbols};
use crate::print::Line;
use crate::runtime::{cxx, glibc};
use crate::target::{Addr, Target};

const MAX_MESSAGE: usize = 4096;
/// The functions that report lie within this many frames of the signal.
const NEAR: usize = 12;
const LLVM_ERROR: &[u8] = b"LLVM ERROR: ";

/// Escaped, line by line. `frames` start at the signal.
pub fn find(program: &Program, frames: &[Frame]) -> Option<Line> {
    let frames = &frames[..frames.len().min(NEAR)];
    let from_frame = |index: usize| {
        let symbol = program.symbol_at(frames[index].code_address()).map(|symbol| symbol.name);
        let argument = |number| {
            Some(printable_lines(program.literal_argument(frames.get(index + 1)?.pc, number)?))
        };
        let text = match symbol.as_deref() {
            Some(name) if name.starts_with(symbols::UNREACHABLE) => {
                let text = argument(0).map(|text| format!(": {text}")).unwrap_or_default();
                let file = argument(1).map(|file| format!(" in {file}")).unwrap_or_default();
                Some(format!("UNREACHABLE executed{file}{text}"))
            }
            Some(name) if name.starts_with(symbols::BAD_ALLOC) => {
                let reason = argument(0).map(|text| format!(": {text}")).unwrap_or_default();
                Some(format!("LLVM ERROR: out of memory{reason}"))
            }
            Some(name) if name.starts_with(cxx::ASSERT_FAIL) => {
                Some(format!("Assertion '{}' failed.", argument(3)?))
            }
            Some(cxx::THROW) => Some(uncaught(program, &frames[index])),
            Some(name) if !name.starts_with(symbols::FATAL_ERROR) => None,
            _ => return fatal_error(program.target(), &frames[index..]),
        };
        text.map(Line::exact)
    };
    let of_c_library = glibc::abort_message(program, MAX_MESSAGE).map(printable_lines);
    of_c_library.map(Line::exact).or_else(|| (0..frames.len()).find_map(from_frame))
}

/// `report_fatal_error` builds its line in a `SmallVector`, which it destroys before it aborts.
/// A short line is still in its frame. A long one is in a freed chunk whose first bytes the
/// allocator has taken, and those are made good from the text that the caller passed.
fn fatal_error(target: &dyn Target, frames: &[Frame]) -> Option<Line> {
    const MAX_FRAME: u64 = 1024;
    let memory = |frame: &Frame| {
        target.bytes(frame.sp, (frame.cfa? - frame.sp).min(MAX_FRAME) as usize).ok()
    };
    let inline = frames[0].sp + memmem::find(&memory(&frames[0])?, LLVM_ERROR)? as u64;
    let data = target.pointer(inline - small_string::DATA_BEFORE).ok()?;
    let len = target.u64(inline - small_string::SIZE_BEFORE).ok()?.checked_sub(1)? as usize;
    let line = target.bytes(data, len.min(MAX_MESSAGE)).ok()?;
    let is_text = |bytes: &[u8]| {
        bytes.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace() || byte == 0x1b)
    };
    if line.starts_with(LLVM_ERROR) {
        return Some(Line::exact(printable_lines(line)));
    }

    let callers: Vec<_> = frames.iter().take(3).filter_map(memory).collect();
    let words =
        callers.iter().flat_map(|bytes| bytes.as_chunks().0).map(|it| u64::from_le_bytes(*it));
    let mut passed = std::iter::once(inline + LLVM_ERROR.len() as u64)
        .chain(words.map(Addr))
        .filter_map(|at| target.c_string(at, MAX_MESSAGE).ok());
    let reason = line.get(LLVM_ERROR.len()..)?;
    let mut losses = glibc::FREE_LINKS.into_iter().map(|taken| taken - LLVM_ERROR.len());
    let ends_line = target.array(data + len as u64) == Ok(*b"\n");
    let text = match losses.find(|&lost| ends_line && reason.get(lost..).is_some_and(is_text)) {
        Some(lost) => {
            const OVERLAP: usize = 6;
            let rest = &reason[lost..];
            let agrees = |text: &Vec<u8>| {
                text.get(lost..lost + OVERLAP)
                    .is_some_and(|it| rest.starts_with(it) && is_text(&text[..lost]))
            };
            match passed.find(agrees) {
                Some(text) => Line::exact(printable_lines([&text[..lost], rest].concat())),
                None => Line::mark(format_args!("{lost} bytes lost"))
                    .then(&Line::exact(printable_lines(rest))),
            }
        }
        None => Line::exact(printable_lines(
            passed.find(|text| text.len() == reason.len() && is_text(text))?,
        )),
    };
    Some(Line::exact("LLVM ERROR: ").then(&text))
}

fn uncaught(program: &Program, frame: &Frame) -> String {
    let object = cxx::thrown(program.target(), frame);
    let class = object.and_then(|object| program.dynamic_class(object));
    match class {
        Some(class) => format!("uncaught exception of type {}", printable_lines(class)),
        None => "uncaught exception".into(),
    }
}
