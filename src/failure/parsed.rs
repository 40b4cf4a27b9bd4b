//! The input of a failure outside any pass: the text that a parser is reading, and the file that
//! holds it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::tool::Invocation;
use crate::ir::{Location, Snapshot};
use crate::layout::{lexer, llvm, symbols};
use crate::save::Spool;
use crate::target::live::procfs;
use crate::target::{Addr, Target};

/// A file is taken to hold a text if it has this much of each end.
const SAMPLE: u64 = 1 << 20;

/// The input file as the command names it, with what it holds now. If MLIR is reading a text, it is
/// the file that holds that.
pub fn input_file(
    snapshot: &Snapshot,
    invocation: &Invocation,
    locations: &[Location],
    parsed: Option<&Range<Addr>>,
) -> io::Result<Option<(PathBuf, Spool)>> {
    let (target, command) = (snapshot.target(), invocation.command_line());
    let is_driver = invocation.driver.is_some();
    let names = command.inputs(locations, is_driver || parsed.is_some());
    let mut files: Vec<_> = names.iter().map(|&it| (it, invocation.directory.join(it))).collect();
    let stdin = target.threads().first().filter(|_| is_driver);
    files.extend(stdin.map(|thread| (Path::new("-"), procfs::path(thread.tid, "fd/0"))));
    for (name, path) in files {
        // What these lead to depends on who looks.
        let is_ours = ["/dev/fd", "/dev/stdin", "/proc/self"].iter().any(|it| name.starts_with(it));
        if !is_ours
            && path.is_file()
            && parsed.map_or(Ok(true), |text| holds(&path, target, text))?
        {
            let (text, _) = Spool::of(|out| io::copy(&mut File::open(&path)?, out))?;
            return Ok(Some((name.into(), text)));
        }
    }
    Ok(None)
}

fn holds(path: &Path, target: &dyn Target, text: &Range<Addr>) -> io::Result<bool> {
    let len = SAMPLE.min(text.end - text.start);
    for start in [text.start, text.end - len] {
        let sample = target.bytes(start, len as usize).map_err(io::Error::other)?;
        let (mut file, mut window) = (File::open(path)?, Vec::new());
        while memchr::memmem::find(&window, sample.trim_ascii()).is_none() {
            window.drain(..window.len().saturating_sub(len as usize));
            if (&mut file).take(4 * SAMPLE).read_to_end(&mut window)? == 0 {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

pub fn copy(target: &dyn Target, text: &Range<Addr>) -> io::Result<Spool> {
    let (mut spool, mut written) = (Spool::default(), Ok(()));
    target.stream(text.clone(), &mut |_, bytes| {
        written = spool.write_all(bytes);
        written.is_ok()
    });
    written.map(|()| spool)
}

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
