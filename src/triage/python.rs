//! The Python code that the culprit works for.

use std::fmt::{self, Write};

use super::{ThreadState, Triage, field};
use crate::layout::functions::RUN_PASS_MANAGER;
use crate::layout::may_hold_mlir;
use crate::print::{clip, count};
use crate::runtime::python::{Python, PythonFrame, PythonThread};

/// Parts of the paths of what a user has installed and not written.
const LIBRARIES: [&str; 10] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3.",
    "/lib64/python3.",
    "<frozen ",
    "/triton/compiler/",
    "/triton/runtime/",
    "/triton/backends/",
    "/jax/_src/",
    "/iree/compiler/",
];
/// How many frames of each kind the text shows.
const OWN_FRAMES: usize = 6;
const LIBRARY_FRAMES: usize = 2;

impl Triage<'_> {
    /// The culprit's Python frames, innermost first, or why they are unknown. If it has none, as a
    /// worker, they are those of the one thread that is in the same compiler.
    pub fn python(&self) -> Result<Vec<PythonFrame>, String> {
        let program = self.snapshot.program();
        let (Some(python), Some(culprit)) = (Python::find(program), self.culprit()) else {
            return Ok(Vec::new());
        };
        let python = python?;
        let all = python.threads();
        let modules = |state: &ThreadState| -> Vec<_> {
            let all = state.frames().iter().filter_map(|it| program.target().module_at(it.pc));
            all.filter(|it| may_hold_mlir(it)).map(|it| it.range.start).collect()
        };
        let compiler = modules(culprit).first().copied();
        let is_in_compiler =
            |it: &ThreadState| compiler.is_some_and(|at| modules(it).contains(&at));
        let runs_passes = |state: &ThreadState| {
            let mut symbols = state.frames().iter().filter_map(|it| program.symbol_at(it.pc));
            symbols.any(|it| RUN_PASS_MANAGER.is_named(&it.name))
        };
        let only = |is_wanted: &dyn Fn(&ThreadState) -> bool| {
            let has = |it: &&PythonThread| {
                self.threads.iter().any(|state| it.is(state.thread) && is_wanted(state))
            };
            let mut found = all.iter().filter(has);
            found.next().filter(|_| found.next().is_none())
        };
        let thread = (all.iter().find(|it| it.is(culprit.thread)))
            .or_else(|| only(&runs_passes))
            .or_else(|| only(&is_in_compiler))
            .or(all.first().filter(|_| all.len() == 1));
        match thread {
            None if !all.is_empty() => {
                Err("it is not known which thread of Python this one works for".into())
            }
            thread => Ok(thread.map(|&it| python.frames(it)).unwrap_or_default()),
        }
    }
}

pub fn is_users(frame: &PythonFrame) -> bool {
    !LIBRARIES.iter().any(|part| frame.file.contains(part))
}

/// `kernel.py:12 in main`
pub fn describe(PythonFrame { file, line, function }: &PythonFrame) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{}{line} in {}", clip(file, 300), clip(function, 100))
}

/// The user's frames, and then the innermost of the libraries'.
pub fn write(f: &mut impl Write, frames: &[PythonFrame]) -> fmt::Result {
    let (own, others): (Vec<_>, Vec<_>) = frames.iter().partition(|it| is_users(it));
    let mut rest = frames.len();
    for (label, frames, most) in [("Python", own, OWN_FRAMES), ("Library", others, LIBRARY_FRAMES)]
    {
        for (index, frame) in frames.iter().take(most).enumerate() {
            rest -= 1;
            match index {
                0 => field(f, label, describe(frame))?,
                _ => writeln!(f, "           {}", describe(frame))?,
            }
        }
    }
    match rest {
        0 => Ok(()),
        _ => writeln!(f, "           ... and {}", count(rest, "more Python frame")),
    }
}
