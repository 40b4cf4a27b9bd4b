//! What kept the culprit's stack from telling all. That no pass was found does not then mean that
//! none ran.

use super::{Triage, backtrace};
use crate::debuginfo::StackEnd;
use crate::escape::printable_path;
use crate::layout::{is_system, symbols};
use crate::target::{Module, TRUNCATED};

impl Triage<'_> {
    /// Why the pass, the op or the signature may not be what the whole process would give.
    pub fn gap(&self) -> Option<String> {
        let (snapshot, target) = (self.snapshot, self.snapshot.target());
        if target.is_truncated() {
            return Some(TRUNCATED.into());
        }
        let state = self.culprit()?;
        let frames = backtrace::fold(state.frames());
        let code = || frames.iter().map(|(_, frame, _)| frame.code_address());
        // Every stack starts in the C library, which is no loss if the pass is reached before it.
        let reaches_pass = self.pass().is_some() && !state.activity.is_inferred;
        let is_needed = |it: &&Module| it.file.is_err() && !(reaches_pass && is_system(it));
        if let Some(module) = code().filter_map(|at| target.module_at(at)).find(is_needed) {
            return Some(format!("{} is missing or unusable", printable_path(&module.path)));
        }
        // Events tell of every pass, wherever the stack ends.
        if self.pass().is_some() || self.is_culprit_given {
            return None;
        }
        let is_runner = |at| {
            snapshot.program().symbol_at(at).is_some_and(|it| it.name.contains(symbols::ADAPTOR))
        };
        let has_undecodable = !snapshot.undecodable_contexts().is_empty();
        let is_undecodable = match snapshot.contexts().next() {
            None => has_undecodable || code().any(is_runner),
            // The process has several copies of MLIR, and the pass runs in one that is not known.
            Some(_) => has_undecodable && state.activity.anchor.is_none() && code().any(is_runner),
        };
        if is_undecodable {
            return Some("this MLIR cannot be decoded".into());
        }
        (state.stack.end != StackEnd::Outermost).then(|| "the stack cannot be followed".into())
    }

    /// What may hide a pattern or a better op from the culprit's report, though the pass is found.
    pub(super) fn blind_spots(&self) -> Vec<String> {
        let Some(state) = self.culprit().filter(|it| !it.suspects.is_known) else {
            return Vec::new();
        };
        let (program, target) = (self.snapshot.program(), self.snapshot.target());
        let mut spots = Vec::new();
        let is_runner_reached = state.activity.anchor.is_some() && !state.activity.is_inferred;
        let is_runner_reached = is_runner_reached && state.activity.depth() < state.frames().len();
        if state.stack.end != StackEnd::Outermost && !is_runner_reached {
            let last = state.frames().len() - 1;
            spots.push(format!("any pattern or fold beyond frame #{last}: {}", state.stack.end));
        }
        let cx = self.current().map(|op| op.context()).or_else(|| self.snapshot.contexts().next());
        let has_drivers =
            |module| symbols::APPLICATORS.iter().any(|it| program.symbol_in(module, it).is_some());
        let core = cx.and_then(|cx| target.module_at(cx.layouts().mlir_core));
        let has_unnamed_frame = |module: &Module| {
            let code = backtrace::fold(state.frames()).into_iter().map(|it| it.1.code_address());
            code.filter(|at| module.range.contains(at)).any(|at| program.symbol_at(at).is_none())
        };
        if let Some(module) = core.filter(|&it| has_unnamed_frame(it) && !has_drivers(it)) {
            let file = printable_path(module.path.file_name().unwrap_or_default().as_ref());
            spots.push(format!("any fold, walk, verifier or printer: {file} has no symbols"));
        }
        spots
    }

    /// The [`gap`](Self::gap), if it may hide a pass.
    pub fn why_pass_is_unknown(&self) -> Option<String> {
        self.pass().is_none().then(|| self.gap())?
    }
}
