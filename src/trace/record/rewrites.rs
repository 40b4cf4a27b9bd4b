//! The patterns and folds that steps try, and the ops that they make.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::batch::{Pending, Tried};
use super::identity::Traits;
use super::{Recorder, Running};
use crate::escape::printable;
use crate::events::{Call, Follower};
use crate::ir::{Operation, Pattern};
use crate::layout::events::{Arguments, is_true};
use crate::layout::rewriter::{forwarded_twine, pattern_key};
use crate::print::{Line, Renderer};
use crate::target::Addr;
use crate::traces::{Attempt, Origin};

/// A step hands its attempts on when it has this many.
const HELD_ATTEMPTS: usize = 8192;

#[derive(Default)]
pub struct Rewrites {
    /// By call.
    trying: FxHashMap<u64, Trying>,
    /// The op that a thread is about to copy.
    pub cloning: FxHashMap<u32, Addr>,
    names: FxHashMap<(u32, [Addr; 2]), Arc<str>>,
    /// By process and callback.
    fixed_reasons: FxHashMap<(u32, Addr), Option<Vec<u8>>>,
}

struct Trying {
    /// The call of its step, and its place among the attempts that this holds.
    step: u64,
    index: usize,
    traits: Traits,
}

impl Rewrites {
    /// Gives up the attempts that this step is in the middle of.
    pub fn forget(&mut self, step: u64) {
        self.trying.retain(|_, trying| trying.step != step);
    }
}

impl Recorder {
    /// Fails with the reason for which it is not recorded.
    pub(super) fn begin_attempt(
        &mut self,
        follower: &mut Follower,
        call: &Rc<Call>,
    ) -> Result<(), &'static str> {
        // A fold outside any pass is a verifier's, which only reads a constant.
        let Some(running) = self.step_around(call).and_then(|step| self.running.get_mut(&step))
        else {
            let is_fold = matches!(call.arguments, Some(Arguments::Fold { .. }));
            return if is_fold { Ok(()) } else { Err("they ran outside any pass") };
        };
        let cx = follower.context(call).ok_or("the layouts of their MLIR are not known")?;
        let pattern = match call.arguments {
            Some(Arguments::Pattern { pattern, .. }) => {
                let name = || {
                    let name = Pattern::at(&cx, pattern).and_then(Pattern::name).map(printable);
                    name.unwrap_or_else(|| Line::mark("pattern").text).into()
                };
                let key = pattern_key(cx.target(), pattern).ok_or("they cannot be read")?;
                self.rewrites.names.entry((call.pid, key)).or_insert_with(name).clone()
            }
            _ => Attempt::FOLD.into(),
        };
        let traits =
            Traits::of(Operation::at(&cx, call.op).map_err(|_| "their op cannot be read")?);
        let op = self.processes.get(&call.pid).map_or(0, |process| process.ops.id(call.op));
        let (name, location) = (traits.name, traits.location);
        running.tried.push(Tried { pattern, op, name, location, applied: None, reason: None });
        running.unfinished += 1;
        let trying = Trying { step: running.call.id, index: running.tried.len() - 1, traits };
        self.rewrites.trying.insert(call.id, trying);
        Ok(())
    }

    /// One that was not recorded, or was handed on as unfinished, is passed over.
    pub(super) fn end_attempt(
        &mut self,
        follower: &mut Follower,
        call: &Call,
        result: Option<u64>,
    ) {
        let Some(trying) = self.rewrites.trying.remove(&call.id) else { return };
        let Some(running) = self.running.get_mut(&trying.step) else { return };
        let Some(tried) = running.tried.get_mut(trying.index) else { return };
        let process = self.processes.entry(call.pid).or_default();
        running.unfinished -= 1;
        tried.applied = result.map(is_true);
        if tried.applied == Some(true) {
            tried.reason = None;
            // If the op was erased, this may read freed memory, but nobody asks for that op again.
            let cx = follower.context(call).filter(|_| process.ops.id(call.op) == tried.op);
            let now = cx.and_then(|cx| Operation::at(&cx, call.op).ok().map(Traits::of));
            if let Some(now) =
                now.filter(|now| now.name == trying.traits.name && *now != trying.traits)
            {
                process.ops.rewritten(call.op, now, &running.origin_of(trying.index));
            }
        }
        if running.unfinished == 0 && running.tried.len() >= HELD_ATTEMPTS {
            running.take_attempts().into_iter().for_each(|attempts| process.batch.push(attempts));
        }
    }

    pub(super) fn created(&mut self, follower: &Follower, pid: u32, tid: u32, addr: Addr) {
        let maker = |call: &Rc<Call>| match self.rewrites.trying.get(&call.id) {
            Some(trying) => Some(Arc::new(self.running.get(&trying.step)?.origin_of(trying.index))),
            None => Some(self.running.get(&call.id)?.origin.clone()),
        };
        let by = follower.innermost().and_then(|call| call.chain().find_map(maker));
        let copies = self.rewrites.cloning.remove(&tid);
        if let Some(process) = self.processes.get_mut(&pid) {
            process.ops.created(addr, by, copies, &mut self.ids);
        }
    }

    pub(super) fn match_failure(&mut self, follower: &mut Follower, function: Addr, closure: Addr) {
        let Some(call) = follower.innermost().cloned() else { return };
        let tried = self.rewrites.trying.get(&call.id).and_then(|trying| {
            let running = self.running.get_mut(&trying.step).filter(|it| it.is_recorded())?;
            running.tried.get_mut(trying.index)
        });
        let Some((tried, cx)) = tried.zip(follower.context(&call)) else { return };
        let renderer = Renderer::new(self.printing.options);
        let ask = |closure| renderer.sandbox(&cx)?.fill_diagnostic(function, closure).ok();
        let reason = forwarded_twine(cx.program(), function, closure).or_else(|| {
            // Each question starts a sandbox. A callback that needs no closure always says the same.
            let fixed = self.rewrites.fixed_reasons.entry((call.pid, function));
            fixed.or_insert_with(|| ask(Addr::NULL)).clone().or_else(|| ask(closure))
        });
        let reason = reason
            .map_or_else(|| Line::mark("reason not read").text, |it| printable(it.trim_ascii()));
        tried.reason = Some(reason.into());
    }

    /// The innermost step that `call` is part of.
    fn step_around(&self, call: &Rc<Call>) -> Option<u64> {
        let is_step = |id: &u64| self.running.get(id).is_some_and(|it| it.step.is_some());
        call.chain().map(|call| call.id).find(is_step)
    }
}

impl Running {
    fn origin_of(&self, attempt: usize) -> Origin {
        Origin {
            pattern: self.tried.get(attempt).map(|it| it.pattern.clone()),
            ..Origin::clone(&self.origin)
        }
    }

    /// Those that are still going on are handed on as unfinished.
    pub(super) fn take_attempts(&mut self) -> Option<Pending> {
        let tried = std::mem::take(&mut self.tried);
        let (step, context) = (self.call.id, self.context.clone());
        (self.is_recorded() && !tried.is_empty()).then_some(Pending::Attempts {
            step,
            context,
            tried,
        })
    }
}
