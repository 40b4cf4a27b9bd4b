//! A name for the bug, which is the same for every core of it.
//!
//! It is made of the signal, the pass, the pattern, the failed check and the code at the fault.
//! Addresses, paths, threads, the input and the depth of recursion have no part in it. An error's
//! is made of the pass and the wording of the message.

use std::collections::BTreeSet;

use super::backtrace::fold;
use super::{ThreadState, Triage};
use crate::debuginfo::{Frame, Program};
use crate::layout::{may_hold_mlir, symbols};
use crate::print::readable_name;

/// How many different functions, from the fault outwards, tell bugs apart.
const FUNCTIONS: usize = 3;

impl Triage<'_> {
    /// Such as `SIGSEGV/canonicalize/1f0c83d2`.
    pub fn signature(&self) -> String {
        let Some(state) = self.culprit() else { return "unknown".into() };
        // Not by the sandbox, so that `--no-exec` changes nothing.
        let pass = self.pass().map(|pass| pass.object()).and_then(|pass| {
            pass.argument().and_then(readable_name).or_else(|| readable_name(pass.class()?.into()))
        });
        let pass = pass.as_deref().unwrap_or(match self.pass() {
            Some(_) => "pass",
            None if self.gap().is_some() => "unknown",
            None => "none",
        });
        let mut checksum = flate2::Crc::new();
        if let Some(diagnostic) = &self.diagnostic {
            // Not the code, so that it holds from a compiler to its `opt` tool.
            checksum.update(diagnostic.wording().as_bytes());
            return format!("error/{pass}/{:08x}", checksum.sum());
        }
        let Some(cause) = self.cause.as_ref().filter(|it| it.is_own) else {
            // A hang is caught at a different instruction every time.
            return format!("stopped/{pass}");
        };
        let program = self.snapshot.program();
        let parts =
            if cause.is_overflow { cycle(program, state) } else { innermost(program, state) };
        let pattern = state.activity.rewrites.first().filter(|_| !cause.is_overflow);
        checksum.update(&pattern.and_then(|it| it.pattern.class_name()).unwrap_or_default());
        checksum.update(self.last_words().map(|it| it.literal).unwrap_or_default().as_bytes());
        checksum.update(parts.join("\n").as_bytes());
        format!("{}/{pass}/{:08x}", cause.name(), checksum.sum())
    }
}

fn innermost(program: &Program, state: &ThreadState) -> Vec<String> {
    let in_program =
        |frame: &&Frame| program.target().module_at(frame.pc).is_some_and(may_hold_mlir);
    let (mut functions, mut reporter) = (Vec::new(), None);
    for function in fold(state.frames()).into_iter().map(|it| it.1).filter(in_program) {
        let function = identity(program, function);
        // Beyond the pass, a worker's stack is not the main thread's.
        if functions.len() == FUNCTIONS || function.contains(symbols::ADAPTOR) {
            break;
        }
        match symbols::REPORTERS.into_iter().find(|it| function.contains(it)) {
            Some(name) => reporter = Some(name.to_owned()),
            None if functions.contains(&function) => {}
            None => functions.push(function),
        }
    }
    functions.extend(reporter);
    functions
}

/// The stack may run out anywhere in a recursion, or in anything that it calls.
fn cycle(program: &Program, state: &ThreadState) -> Vec<String> {
    let frames = fold(state.frames());
    let most = frames.iter().map(|&(.., count)| count).max().unwrap_or(0);
    let recursive = frames.iter().filter(|&&(.., count)| count * 16 > most);
    let functions: BTreeSet<_> = recursive.map(|&(_, frame, _)| identity(program, frame)).collect();
    functions.into_iter().collect()
}

/// A function without a name goes by its place in its file, which holds for one build.
fn identity(program: &Program, frame: &Frame) -> String {
    let at = frame.code_address();
    let place = || {
        let start = program.function_start(at).unwrap_or(at);
        Some(program.target().module_at(at)?.to_link(start).0.to_string())
    };
    program.symbol_at(at).map(|symbol| symbol.name).or_else(place).unwrap_or_default()
}
