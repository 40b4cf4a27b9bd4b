//! The states of the IR that a trace holds, and the part of them that `--symbol` asks for.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Recorder, Running};
use crate::escape::printable;
use crate::events::{Call, CallNames, Follower, IrCopy};
use crate::ir::{Context, Operation};
use crate::traces::{Origin, Version};

/// One state of an op's IR.
pub struct State {
    pub context: Arc<Context>,
    pub copy: Rc<IrCopy>,
    /// Of each of its ops.
    pub origins: Vec<Arc<Origin>>,
    /// For a state that no verifier has passed, what its op lay in, outermost first.
    pub unverified: Option<Vec<Rc<IrCopy>>>,
    /// With a hash of its text.
    pub printed: Cell<Option<(Version, u64)>>,
}

impl Running {
    /// Whether the op of a call within this one is, or lies in, the op that `--symbol` names.
    pub(super) fn has_in_symbol(&self, call: &Call) -> bool {
        let symbol = self.before.as_ref().map(|state| state.copy.capture.root());
        let holds = |outer| call.op == outer || call.ancestors.contains(&outer);
        symbol.is_some_and(holds)
    }
}

impl Recorder {
    /// The same, from the op itself. The ops around it can be read only while its thread waits.
    pub(super) fn lies_in_symbol(
        &self,
        follower: &mut Follower,
        call: &Call,
        names: &CallNames,
    ) -> bool {
        let Some(symbol) = self.recording.symbol.as_deref().and_then(|it| it.rsplit('@').next())
        else {
            return true;
        };
        let cx = follower.here().is_some().then(|| follower.context(call)).flatten();
        let op = cx.as_ref().and_then(|cx| Operation::at(cx, call.op).ok());
        let mut symbols =
            op.into_iter().flat_map(Operation::ancestors).filter_map(Operation::symbol_name);
        names.symbol.as_deref() == Some(symbol) || symbols.any(|name| *name == *symbol.as_bytes())
    }

    /// The state of a call's op as `copy` has it, or that of the op in it that `--symbol` names.
    pub(super) fn state(
        &mut self,
        follower: &mut Follower,
        running: &Running,
        copy: &Rc<IrCopy>,
        is_verified: bool,
    ) -> Option<Rc<State>> {
        let (pid, root) = (running.call.pid, running.call.op);
        let latest = self.processes.entry(pid).or_default().latest.get(&root);
        if let Some((_, state)) = latest.filter(|(earlier, _)| earlier.is_same_as(copy)) {
            return Some(state.clone());
        }
        let origins = &mut self.processes.entry(pid).or_default().origins;
        let mut all: Vec<_> = copy.ops.iter().map(|op| origins.of(op, &running.origin)).collect();
        let part = if running.is_in_symbol {
            copy.clone()
        } else {
            self.symbol_in(follower, running, copy)?
        };
        self.names.has_found_symbol = true;
        if let Some(start) =
            (!running.is_in_symbol).then(|| copy.position(part.capture.root())).flatten()
        {
            all = all.into_iter().skip(start.index).take(part.ops.len()).collect();
        }
        let process = self.processes.entry(pid).or_default();
        process.batch.size += part.capture.size() + size_of_val(&part.ops[..]);
        let (context, unverified) =
            (running.context.clone(), (!is_verified).then(|| running.around.clone()));
        let state = Rc::new(State {
            context,
            copy: part,
            origins: all,
            unverified,
            printed: Cell::new(None),
        });
        process.latest.insert(root, (copy.clone(), state.clone()));
        Some(state)
    }

    fn symbol_in(
        &mut self,
        follower: &mut Follower,
        running: &Running,
        copy: &IrCopy,
    ) -> Option<Rc<IrCopy>> {
        let cx = follower.context_over(&running.call, copy)?;
        let Ok(root) = Operation::at(&cx, running.call.op) else {
            self.printing.warn("some steps lack their IR: their op cannot be read".into());
            return None;
        };
        let found = root.find_symbol(self.recording.symbol.as_ref()?.as_bytes()).first().copied();
        if found.is_none() && !self.names.has_found_symbol && running.call.parent.is_none() {
            self.names
                .symbols
                .extend(root.walk().filter_map(Operation::symbol_name).map(printable));
        }
        Some(follower.copy(running.call.pid, found?))
    }
}
