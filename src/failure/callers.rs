//! On whose behalf a thread reports an error.

use std::rc::Rc;

use crate::debuginfo::{Frame, Program};
use crate::events::{Call, Follower};
use crate::ir::{Diagnostic, Operation};
use crate::layout::symbols;

/// The starts of the names of MLIR's Python bindings, which are left by exceptions.
const BINDINGS: &str = "_ZN4mlir6python";
/// Part of the name of the function that a worker of the pool runs.
const WORKER: &str = "ThreadPool12processTasks";

/// The calls into MLIR that an error outside any pass is part of, by their ids.
#[derive(Default)]
pub struct Callers {
    pub outermost: Option<u64>,
    /// The one that has handed work to the thread pool, if a worker reports the error.
    pub parallel: Option<u64>,
}

/// Has the returns of those calls be events, for the thread that has stopped.
pub fn await_callers(follower: &mut Follower) -> Callers {
    let Some((program, here)) = follower.view().zip(follower.here().cloned()) else {
        return Callers::default();
    };
    let frames = program.unwind(&here.thread).frames;
    let await_frame = |follower: &mut Follower, tid, caller: Option<&Frame>| {
        Some(follower.await_return(tid, caller?.pc, caller?.sp)?.id)
    };
    if !is_worker(&program, &frames) {
        let caller = callers_of_mlir(&program, &frames).next_back();
        return Callers {
            outermost: await_frame(follower, here.thread.tid, caller),
            parallel: None,
        };
    }
    let program = follower.hold(here.pid).program().clone();
    for thread in program.target().threads() {
        let frames = program.unwind(thread).frames;
        let callers: Vec<_> = callers_of_mlir(&program, &frames).collect();
        if !callers.is_empty() && !is_worker(&program, &frames) {
            let [parallel, outermost] = [callers.first(), callers.last()]
                .map(|caller| await_frame(follower, thread.tid, caller.copied()));
            return Callers { outermost, parallel };
        }
    }
    Callers::default()
}

/// The frame after each of MLIR's, innermost first.
fn callers_of_mlir<'f>(
    program: &Program,
    frames: &'f [Frame],
) -> impl DoubleEndedIterator<Item = &'f Frame> {
    let is_mlir = |name: &str| name.starts_with(symbols::IN_MLIR) && !name.starts_with(BINDINGS);
    let pairs = frames.windows(2).filter(move |pair| {
        program.symbol_at(pair[0].code_address()).is_some_and(|it| is_mlir(&it.name))
    });
    pairs.map(|pair| &pair[1])
}

/// Whether these are the frames of a thread of LLVM's pool.
pub fn is_worker(program: &Program, frames: &[Frame]) -> bool {
    const OUTERMOST: usize = 8;
    let mut symbols =
        frames.iter().rev().take(OUTERMOST).filter_map(|it| program.symbol_at(it.code_address()));
    symbols.any(|it| it.name.contains(WORKER))
}

/// The pass that a thread with no call of its own is working for, as the verifier's threads do.
pub fn helped_pass(follower: &mut Follower, pid: u32, error: &Diagnostic) -> Option<Rc<Call>> {
    let mut calls: Vec<_> =
        follower.running(pid).filter(|call| call.runs_passes()).cloned().collect();
    if calls.len() <= 1 {
        return calls.pop();
    }
    calls.sort_by_key(|call| std::cmp::Reverse(call.id));
    let snapshot = follower.hold(pid);
    let cx = snapshot.context_of_storage(error.location)?;
    let ops = calls.iter().filter_map(|call| Some((call, Operation::at(cx, call.op).ok()?)));
    let has_it = |op: Operation| op.walk().any(|op| op.location().addr() == error.location);
    ops.min_by_key(|&(_, op)| !has_it(op)).map(|(call, _)| call.clone())
}
