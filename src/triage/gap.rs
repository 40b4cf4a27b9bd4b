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
        if snapshot.contexts().next().is_none()
            && (!snapshot.undecodable_contexts().is_empty() || code().any(is_runner))
        {
            return Some("this MLIR cannot be decoded".into());
        }
        (state.stack.end != StackEnd::Outermost).then(|| "the stack cannot be followed".into())
    }

    /// The [`gap`](Self::gap), if it may hide a pass.
    pub fn why_pass_is_unknown(&self) -> Option<String> {
        self.pass().is_none().then(|| self.gap())?
    }
}
