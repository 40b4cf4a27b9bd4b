//! What runs in each context: pipelines, or patterns with no pass around them.
//!
//! Records name types, attributes and ops' names, which are read later. So the agent only runs on
//! alone in a context whose end irdump is sure to hear of.

use std::rc::Rc;
use std::sync::Arc;

use super::hooks::Hook;
use super::keys::NO_PASS;
use super::questions::is_module;
use super::wire::{Ask, Question, answer, wants};
use super::{Call, CallEnd, CallKind, Event, Follower, Gap, PassInfo};
use crate::ir::{Context, Operation};
use crate::layout::events::EventKind;
use crate::print::PassName;
use crate::target::Addr;

/// What the agent knows the context of an op by.
fn token(cx: &Context, op: Addr) -> u64 {
    let (layout, read) = (cx.layouts().flat(), |at| cx.target().u64(Addr(at)).unwrap_or(0));
    layout.context_token(read, read(op.0 + layout.op_location))
}

impl Follower {
    /// Looks for the context of an op of the thread that has stopped here.
    pub(super) fn new_context(&mut self, pid: u32, op: Addr) -> Option<Arc<Context>> {
        let view = self.view_of(pid);
        let snapshot = self.snapshot(pid, view.shared_target());
        let context = snapshot.operation(op).map(|op| Arc::new(op.context().later(view)));
        self.processes.entry(pid).or_default().earlier = Some(snapshot);
        context
    }

    /// For a pipeline, or a pass whose pipeline was not seen. Its thread waits.
    pub(super) fn begin_root(&mut self, call: &Call, module: usize) {
        let (pid, Some(cx)) = (call.pid, self.context(call)) else { return };
        self.end_patterns_alone(pid, |other| other == cx.addr());
        self.give_layout(pid, module, &cx);
        let token = token(&cx, call.op);
        self.processes.entry(pid).or_default().roots.insert(call.id, token);
        self.answer(pid, Question::Context, token, answer::PIPELINE);
        if self.wants.given || self.wants.rewrites {
            self.hook_mutations(pid, &cx);
            if self.processes.entry(pid).or_default().extra_wants & wants::NO_OWN_SNAPSHOTS == 0 {
                self.find(&cx, EventKind::NewResource)
                    .iter()
                    .for_each(|it| _ = self.hook(it.start, Hook::NewResource));
            }
        }
    }

    /// For a pass within one, whose thread waits. The agent may have lacked its module's layout, or
    /// have had to forget its answers.
    pub(super) fn resume_root(&mut self, call: &Call, module: usize, cx: &Context) {
        self.give_layout(call.pid, module, cx);
        let token = token(cx, call.op);
        if self.processes.entry(call.pid).or_default().roots.values().any(|&it| it == token) {
            self.answer(call.pid, Question::Context, token, answer::PIPELINE);
        }
    }

    /// Once the listeners have heard of its end. Its context and its passes may go from now on.
    pub(super) fn end_root(&mut self, call: &Call) {
        let (pid, Some(process)) = (call.pid, self.processes.get_mut(&call.pid)) else { return };
        let Some(token) = process.roots.remove(&call.id) else { return };
        if process.roots.values().all(|&other| other != token) {
            let mut stale = std::mem::take(&mut process.passing_answers);
            stale.push((Question::Context, token));
            process.link.iter_mut().for_each(|link| link.forget_snapshots(&self.tracees));
            stale
                .into_iter()
                .for_each(|(question, subject)| self.answer(pid, question, subject, 0));
        }
        if call.parent.is_none() {
            self.forget_passes(pid, Some(call.id));
        }
        let process = self.processes.entry(pid).or_default();
        if process.roots.is_empty() {
            process.threads.values_mut().for_each(|thread| thread.copies = Default::default());
            self.want_less(pid, wants::STOP_AT_PASSES | wants::NO_OWN_SNAPSHOTS);
            self.unhook(|hook| hook == Hook::NewResource);
        }
    }

    /// A pass may replace a resource's data, which only irdump's own copies notice.
    pub(super) fn at_new_resource(&mut self, pid: u32) {
        self.want_more(pid, wants::NO_OWN_SNAPSHOTS);
        self.unhook(|hook| hook == Hook::NewResource);
    }

    /// Answers an applicator that knows of nothing that runs in the context of its op.
    pub(super) fn begin_patterns_alone(
        &mut self,
        pid: u32,
        tid: u32,
        ask: Ask,
        cx: Option<Context>,
    ) -> u64 {
        let refuse = |this: &mut Self, gap| {
            this.note_gap(pid, gap);
            this.answer(pid, Question::Context, ask.subject, answer::NO);
            answer::NO
        };
        let Some(cx) = cx else {
            return refuse(self, Gap::NoContext(EventKind::Applicator.name()));
        };
        self.give_layout(pid, ask.module as usize, &cx);
        if is_module(ask.subject)
            || self.running(pid).any(|call| call.context_addr() == Some(cx.addr()))
        {
            return answer::PIPELINE;
        }
        let ends = self.find(&cx, EventKind::DestroyContext);
        if !ends.iter().any(|it| self.hook(it.start, Hook::ContextEnding)) && self.wants.rewrites {
            return refuse(self, Gap::PatternsAlone);
        }
        let root = Operation::at(&cx, Addr(ask.op)).ok().and_then(|op| op.ancestors().last());
        self.calls += 1;
        let mut call = Call::bare(self.calls, pid, tid, CallKind::PatternsAlone, [Addr::NULL; 2]);
        (call.op, call.context) = (
            root.map_or(Addr(ask.op), Operation::addr),
            Some(Arc::new(cx.later(cx.program().clone()))),
        );
        if self.wants.names {
            let name = PassName {
                name: Some(NO_PASS.into()),
                options: Some(String::new()),
                ..PassName::default()
            };
            call.names = self.names(&call, Some(PassInfo::new(name)));
        }
        let call = Rc::new(call);
        let earlier =
            self.processes.entry(pid).or_default().patterns_alone.insert(ask.subject, call.clone());
        self.abandon(earlier.into_iter().collect());
        self.events.push_back(Event::Entered(call));
        self.answer(pid, Question::Context, ask.subject, answer::PATTERNS_ALONE);
        answer::PATTERNS_ALONE
    }

    /// For the contexts whose addresses `is_named`, which still live.
    pub(super) fn end_patterns_alone(&mut self, pid: u32, is_named: impl Fn(Addr) -> bool) {
        let all = &mut self.processes.entry(pid).or_default().patterns_alone;
        let ended: Vec<_> =
            all.extract_if(|_, call| call.context_addr().is_some_and(&is_named)).collect();
        if all.is_empty() && !ended.is_empty() {
            self.unhook(|hook| hook == Hook::ContextEnding);
        }
        for (token, call) in ended {
            self.answer(pid, Question::Context, token, 0);
            let end = CallEnd::plain();
            self.events.push_back(Event::Left { call, end: Some(end) });
        }
    }
}
