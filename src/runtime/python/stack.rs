//! The stacks of CPython's threads, for releases 3.9 to 3.15 with a GIL.
//!
//! `_PyRuntime` leads to the interpreters, those to their threads, and those to their frames.

use serde::Serialize;

use super::{LENGTH, text, type_name};
use crate::debuginfo::Program;
use crate::escape::printable;
use crate::target::{Addr, Target, Thread};

const MAX_THREADS: usize = 4096;
const MAX_FRAMES: usize = 1024;
const MAX_LINE_TABLE: u64 = 16 << 20;

#[derive(Clone, Serialize)]
pub struct PythonFrame {
    pub file: String,
    pub line: Option<u32>,
    pub function: String,
}

/// Where the fields lie. The names are those of `_Py_DebugOffsets`.
#[derive(Clone, Copy)]
struct Offsets {
    /// In the runtime and an interpreter.
    interpreters: [u64; 3],
    /// In a thread: `next`, `current_frame`, `thread_id`.
    thread: [u64; 3],
    /// In a frame: `previous`, `executable`, `instr_ptr`, `owner`.
    frame: [u64; 4],
    /// In code: `filename`, `name`, `linetable`, `firstlineno`, `co_code_adaptive`.
    code: [u64; 5],
}

impl Offsets {
    /// Since 3.13 the runtime starts with a table of them, and these are their places in that.
    fn of(minor: u8) -> Option<Self> {
        let (interpreters, thread, frame, code) = match minor {
            9 => ([32, 0, 8], [8, 24, 176], [24, 32, 104, 0], [104, 112, 120, 40, 0]),
            10 => ([32, 0, 8], [8, 24, 176], [24, 32, 96, 0], [104, 112, 120, 40, 0]),
            11 => ([40, 0, 16], [8, 56, 152], [48, 32, 56, 69], [112, 120, 136, 72, 184]),
            12 => ([40, 0, 72], [8, 56, 136], [8, 0, 56, 70], [112, 120, 136, 68, 192]),
            13 => ([40, 64, 72], [168, 184, 192], [232, 240, 248, 264], [280, 288, 304, 312, 344]),
            14 => ([40, 64, 72], [192, 208, 216], [256, 264, 272, 288], [320, 328, 344, 352, 384]),
            15 => ([40, 64, 72], [192, 208, 240], [320, 328, 336, 352], [384, 392, 408, 416, 448]),
            _ => return None,
        };
        Some(Self { interpreters, thread, frame, code })
    }

    fn looked_up(self, target: &dyn Target, table: Addr) -> Self {
        let read = |place| target.u64(table + place).unwrap_or(0);
        let Self { interpreters, thread, frame, code } = self;
        Self {
            interpreters: interpreters.map(read),
            thread: thread.map(read),
            frame: frame.map(read),
            code: code.map(read),
        }
    }
}

/// The CPython in a process.
pub struct Python<'a> {
    target: &'a dyn Target,
    runtime: Addr,
    minor: u8,
    offsets: Offsets,
}

/// A thread that is running Python code.
#[derive(Clone, Copy)]
pub struct PythonThread {
    /// Its `pthread_t`.
    id: u64,
    frame: Addr,
}

impl PythonThread {
    /// The C library's record of a thread lies at its thread pointer, or just below.
    pub fn is(&self, thread: &Thread) -> bool {
        thread.thread_pointer.is_some_and(|at| at.0.wrapping_sub(self.id) < 4096)
    }
}

impl<'a> Python<'a> {
    /// `None` if there is none, and an error if its frames cannot be read.
    pub fn find(program: &'a Program) -> Option<Result<Self, String>> {
        const FREE_THREADED: u64 = 16;
        let target = program.target();
        let holders = target.modules().iter().enumerate().filter(|(index, module)| {
            let name = module.path.file_name().unwrap_or_default();
            *index == 0 || name.as_encoded_bytes().starts_with(b"libpython")
        });
        let export = |name| holders.clone().find_map(|it| program.exported_by(it.1, name));
        let runtime = export("_PyRuntime")?.addr;
        let minor = match export("Py_Version") {
            Some(version) => target.array::<4>(version.addr).ok()?[2],
            None if export("Py_NewRef").is_some() => 10,
            None if export("PyFrame_GetBack").is_some() => 9,
            None => return Some(Err("this Python is older than 3.9".into())),
        };
        Some(match Offsets::of(minor) {
            None => Err(format!("irdump does not know the frames of Python 3.{minor}")),
            Some(offsets) if minor < 13 => Ok(Self { target, runtime, minor, offsets }),
            Some(_) if target.u64(runtime + FREE_THREADED) != Ok(0) => {
                Err("irdump does not know the frames of a Python without a GIL".into())
            }
            Some(it) => Ok(Self { target, runtime, minor, offsets: it.looked_up(target, runtime) }),
        })
    }

    pub fn threads(&self) -> Vec<PythonThread> {
        let Offsets { interpreters: [first, next_interpreter, threads], thread, .. } = self.offsets;
        let [next, current, id] = thread;
        let running = |state: Addr| {
            let frame = self.link(state + current)?;
            // These two have a `_PyCFrame` in between.
            let frame = match self.minor {
                11 => self.link(frame + 8)?,
                12 => self.link(frame)?,
                _ => frame,
            };
            Some(PythonThread { id: self.target.u64(state + id).ok()?, frame })
        };
        let interpreters = self.list(self.link(self.runtime + first), next_interpreter);
        let states =
            interpreters.take(MAX_THREADS).flat_map(|it| self.list(self.link(it + threads), next));
        states.take(MAX_THREADS).filter_map(running).collect()
    }

    /// Innermost first.
    pub fn frames(&self, thread: PythonThread) -> Vec<PythonFrame> {
        let frames = self.list(Some(thread.frame), self.offsets.frame[0]).take(MAX_FRAMES);
        frames.filter_map(|at| self.frame(at)).collect()
    }

    fn link(&self, at: Addr) -> Option<Addr> {
        self.target.pointer(at).ok()?.non_null()
    }

    fn list(&self, first: Option<Addr>, next: u64) -> impl Iterator<Item = Addr> {
        std::iter::successors(first, move |&at| self.link(at + next))
    }

    /// `None` for one that only marks a call from C.
    fn frame(&self, at: Addr) -> Option<PythonFrame> {
        const OWNED_BY_C: u8 = 3;
        let (target, [_, executable, instruction, owner]) = (self.target, self.offsets.frame);
        let [file, name, _, _, start] = self.offsets.code;
        let code = Addr(self.link(at + executable)?.0 & !7);
        let is_entry = self.minor >= 12 && target.array::<1>(at + owner).ok()?[0] >= OWNED_BY_C;
        if is_entry || type_name(target, code)? != b"code" {
            return None;
        }
        let offset = match self.minor {
            9 => target.u32(at + instruction).ok().map(u64::from),
            10 => target.u32(at + instruction).ok().map(|index| u64::from(index) * 2),
            _ => self.link(at + instruction).and_then(|pc| pc.0.checked_sub((code + start).0)),
        };
        let string = |field| {
            let text = self.link(code + field).and_then(|it| text(target, it));
            text.map_or("<<unreadable>>".into(), printable)
        };
        let line = offset.and_then(|offset| self.line(code, offset));
        Some(PythonFrame { file: string(file), line, function: string(name) })
    }

    /// That of the instruction which is `offset` bytes into `code`.
    fn line(&self, code: Addr, offset: u64) -> Option<u32> {
        const BYTES: u64 = 32;
        let [_, _, table, first_line, _] = self.offsets.code;
        let table = self.link(code + table)?;
        let len = self.target.u64(table + LENGTH).ok().filter(|&len| len <= MAX_LINE_TABLE)?;
        let table = self.target.bytes(table + BYTES, len as usize).ok()?;
        let (mut line, mut end) = (i64::from(self.target.u32(code + first_line).ok()?), 0);
        if self.minor == 9 {
            for &[size, step] in table.as_chunks().0 {
                end += u64::from(size);
                line += if end <= offset { i64::from(step.cast_signed()) } else { 0 };
            }
            return line.try_into().ok();
        }
        for (size, step) in ranges(self.minor, &table) {
            (end, line) = (end + size, line + step.unwrap_or(0));
            if offset < end {
                return step.and(line.try_into().ok());
            }
        }
        None
    }
}

/// The bytes that each entry of a line table covers, and how far its line is from the last, if it has one.
fn ranges(minor: u8, table: &[u8]) -> Vec<(u64, Option<i64>)> {
    if minor == 10 {
        let pairs = table.as_chunks().0.iter();
        return pairs
            .map(|&[size, step]| (size.into(), (step != 0x80).then_some(step.cast_signed().into())))
            .collect();
    }
    let entry = |bytes: &[u8]| {
        let step = match bytes[0] >> 3 & 15 {
            15 => None,
            13 | 14 => {
                let len = bytes[1..].iter().take(5).take_while(|&byte| byte & 64 != 0).count() + 1;
                let digits = bytes[1..].iter().take(len).rev();
                let value = digits.fold(0, |value, &byte| value << 6 | i64::from(byte & 63));
                Some(if value & 1 == 0 { value >> 1 } else { -(value >> 1) })
            }
            kind => Some(kind.saturating_sub(10).into()),
        };
        (2 * u64::from((bytes[0] & 7) + 1), step)
    };
    table.chunk_by(|_, next| next & 0x80 == 0).map(entry).collect()
}
