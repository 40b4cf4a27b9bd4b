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

/// What a process said as it aborted.
pub struct LastWords {
    /// Escaped, line by line.
    pub line: Line,
    /// The part that the program's source spells out, and so is the same for every input.
    pub literal: String,
}

impl LastWords {
    fn new(text: String, literal: String) -> Self {
        Self { line: Line::exact(text), literal }
    }

    /// From a message that the process itself put together. A failed `assert` gives its
    /// function and its file first, and the file's path differs from build to build.
    fn quoting(line: Line) -> Self {
        let literal = line.text.split_once("Assertion ").map_or("", |(_, check)| check).into();
        Self { line, literal }
    }
}

/// `frames` start at the signal.
pub fn find(program: &Program, frames: &[Frame]) -> Option<LastWords> {
    if let Some(text) = glibc::abort_message(program, MAX_MESSAGE) {
        return Some(LastWords::quoting(Line::exact(printable_lines(text))));
    }
    let frames = &frames[..frames.len().min(NEAR)];
    let symbol = |frame: &Frame| program.symbol_at(frame.code_address()).map(|it| it.name);
    let from_frame = |index: usize| {
        let argument = |number| {
            Some(printable_lines(program.literal_argument(frames.get(index + 1)?.pc, number)?))
        };
        match symbol(&frames[index]).as_deref() {
            Some(name) if name.starts_with(symbols::UNREACHABLE) => {
                let literal = argument(0);
                let text = literal.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
                let file = argument(1).map(|file| format!(" in {file}")).unwrap_or_default();
                let text = format!("UNREACHABLE executed{file}{text}");
                Some(LastWords::new(text, literal.unwrap_or_default()))
            }
            Some(name) if name.starts_with(symbols::BAD_ALLOC) => {
                let reason = argument(0).map(|text| format!(": {text}")).unwrap_or_default();
                Some(LastWords::new(format!("LLVM ERROR: out of memory{reason}"), String::new()))
            }
            Some(name) if name.starts_with(cxx::ASSERT_FAIL) => {
                let check = format!("'{}' failed.", argument(3)?);
                Some(LastWords::new(format!("Assertion {check}"), check))
            }
            Some(cxx::THROW) => Some(uncaught(program, &frames[index])),
            Some(name) if !name.starts_with(symbols::FATAL_ERROR) => None,
            _ => fatal_error(program.target(), &frames[index..]).map(LastWords::quoting),
        }
    };
    (0..frames.len()).find_map(from_frame).or_else(|| {
        frames.iter().filter_map(symbol).find(|name| name.starts_with(symbols::FATAL_ERROR))?;
        let line = Line::exact("LLVM ERROR: ").then(&Line::mark("its text is not in memory"));
        Some(LastWords { line, literal: String::new() })
    })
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
        None => {
            // Only its length is left to know it by, so no other text may have that length.
            let mut alike = passed.filter(|text| text.len() == reason.len() && is_text(text));
            let text = alike.next()?;
            if alike.any(|other| other != text) {
                return None;
            }
            Line::exact(printable_lines(text))
        }
    };
    Some(Line::exact("LLVM ERROR: ").then(&text))
}

fn uncaught(program: &Program, frame: &Frame) -> LastWords {
    let object = cxx::thrown(program.target(), frame);
    let class = object.and_then(|object| program.dynamic_class(object));
    let kind =
        class.map(|class| format!(" of type {}", printable_lines(class))).unwrap_or_default();
    LastWords::new(format!("uncaught exception{kind}"), kind)
}
