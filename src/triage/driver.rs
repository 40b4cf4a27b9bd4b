//! What drives the whole process: its `main`, and its outermost pass manager.

use super::{ThreadState, Triage};
use crate::ir::Pass;
use crate::layout::symbols;
use crate::target::Addr;

/// One of MLIR's own `main`s, which out-of-tree tools call too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Opt,
    Translate,
}

impl<'c> Triage<'c> {
    /// By the main thread's outermost frames, or else by the program's name.
    pub fn driver(&self) -> Option<Driver> {
        const OUTERMOST: usize = 12;
        let (program, target) = (self.snapshot.program(), self.snapshot.target());
        let kinds = [
            (Driver::Opt, symbols::OPT_MAIN, "-opt"),
            (Driver::Translate, symbols::TRANSLATE_MAIN, "-translate"),
        ];
        let frames = self.main_thread().map(ThreadState::frames).unwrap_or_default();
        let frames = frames.iter().rev().take(OUTERMOST);
        let mut names = frames.filter_map(|frame| program.symbol_at(frame.code_address()));
        let by_frames = names.find_map(|it| kinds.iter().find(|kind| it.name.starts_with(kind.1)));
        let name = target.modules().first().and_then(|it| it.path.file_name()?.to_str());
        by_frames
            .or_else(|| kinds.iter().find(|kind| name.is_some_and(|it| it.ends_with(kind.2))))
            .map(|kind| kind.0)
    }

    /// The passes and adaptors of the pipeline that all the others run within.
    pub fn outermost_passes(&self) -> Option<Vec<Pass<'c>>> {
        let depth = |pass: Pass| pass.operation().ancestors().count();
        let running = self.main_thread().into_iter().chain(&self.threads);
        let (pass, holders) = running
            .filter_map(|state| state.activity.outermost.as_ref())
            .min_by_key(|it| depth(it.0))?;
        // An `OpPassManager` starts with the pointer to its implementation.
        let inner = holders.iter().filter_map(|&at| self.snapshot.target().pointer(at).ok());
        let on_heap = |at: &_| self.threads.iter().all(|state| !state.has_on_stack(*at));
        let all = holders.iter().copied().chain(inner).filter(on_heap);
        all.filter_map(|at| pass.siblings_in(at)).max_by_key(Vec::len)
    }

    fn main_thread(&self) -> Option<&ThreadState<'c>> {
        let pid = self.snapshot.target().process().pid;
        self.threads.iter().find(|state| Some(state.thread.tid) == pid)
    }
}

impl ThreadState<'_> {
    /// A loop over the passes keeps there what looks like a part of their vector.
    fn has_on_stack(&self, at: Addr) -> bool {
        let frames = self.frames();
        (frames[0].sp..frames[frames.len() - 1].sp).contains(&at)
    }
}
