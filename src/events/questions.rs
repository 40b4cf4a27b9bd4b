//! irdump's answers to what the agent cannot find out. The thread that asks waits for each.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::wire::{self, Ask, Question, answer, site};
use super::{Follower, Gap};
use crate::escape::{printable, printable_path};
use crate::ir::{Capture, Context, Location, OperationName, Pattern};
use crate::layout::events::EventKind;
use crate::layout::flat::NOTIFY_MATCH_FAILURE;
use crate::print::Line;
use crate::target::Addr;

/// What stands for the name of a pattern that is bytecode, and has none.
const PDL: &str = "(PDL)";

/// The names of patterns, of all processes. Their numbers start above the answer for none.
#[derive(Default)]
pub(super) struct PatternNames {
    names: Vec<Arc<str>>,
    numbers: FxHashMap<Arc<str>, u64>,
}

impl PatternNames {
    fn number(&mut self, name: Arc<str>) -> u64 {
        *self.numbers.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            answer::NO + self.names.len() as u64
        })
    }

    pub fn name(&self, number: u64) -> Arc<str> {
        let known = self.names.get(number.wrapping_sub(answer::NO + 1) as usize);
        known.cloned().unwrap_or_else(|| Line::mark("pattern").text.into())
    }
}

impl Follower {
    /// Gives the answer, which the agent also keeps unless it may change unseen.
    pub(super) fn ask(&mut self, pid: u32, tid: u32, ask: Ask) -> u64 {
        let Some(&question) = Question::ALL.iter().find(|&&it| it as u64 == ask.question) else {
            return answer::NO;
        };
        let (subject, op, detail) = (Addr(ask.subject), Addr(ask.op), Addr(ask.detail));
        let cx = self.context_of(pid, op);
        let found = match (question, &cx) {
            (Question::Context, _) => return self.begin_patterns_alone(pid, tid, ask, cx),
            (Question::Scope, _) => return self.scope_of(pid, op, cx.as_ref()),
            (Question::Eavesdropper, Some(cx)) => self.eavesdropper(pid, tid, ask, cx),
            (Question::Callback, _) => self.stand_in(pid, tid, ask),
            (Question::OpName, Some(cx)) => {
                OperationName::at(cx, subject).ok().map(|name| name.attribute_slots() as u64 + 1)
            }
            (Question::Word, Some(cx)) => {
                Capture::can_ignore(cx, subject, detail).then_some(answer::YES)
            }
            (Question::Pattern, Some(cx)) => Some(self.pattern_number(pid, cx, detail)),
            (Question::Listener, Some(cx)) => self.probe_listener(cx, detail, ask.module),
            (Question::Reason, Some(cx)) => self.how_to_read_reason(pid, cx, subject),
            (Question::Rewriter, Some(cx)) => self.is_conversion(cx, detail).then_some(answer::YES),
            _ => None,
        };
        let found = found.unwrap_or(answer::NO);
        log::trace!("{question:?} {subject}: {found}");
        self.answer(pid, question, ask.subject, found);
        if matches!(question, Question::OpName | Question::Word) {
            self.processes.entry(pid).or_default().passing_answers.push((question, ask.subject));
        }
        found
    }

    /// For an op of the thread that has stopped here.
    fn context_of(&mut self, pid: u32, op: Addr) -> Option<Context> {
        let (view, process) = (self.view()?, self.processes.get(&pid)?);
        let calls = self.running(pid).chain(process.patterns_alone.values());
        let mut contexts =
            calls.filter_map(|call| Some(call.context.as_ref()?.later(view.clone())));
        let is_its_own = |cx: &Context| {
            let location =
                view.target().pointer(op + cx.layouts().structure.operation.location.offset());
            location.is_ok_and(|at| Location::new(cx, at).as_attribute().storage().is_ok())
        };
        let known = contexts.find(is_its_own);
        drop(contexts);
        known.or_else(|| self.new_context(pid, op).map(|cx| cx.later(view.clone())))
    }

    fn stand_in(&mut self, pid: u32, tid: u32, ask: Ask) -> Option<u64> {
        let (kind, function) = ((ask.subject >> 56) as u32, Addr(ask.subject << 8 >> 8));
        let is_code = self.view()?.is_code(function);
        let function = if function.is_null() { self.link(pid)?.succeed } else { function };
        let number = kind | (ask.module as u32) << site::MODULE_SHIFT;
        let placed = match is_code || ask.subject << 8 == 0 {
            true => {
                self.tracees.stand_in(pid, tid, function, number).map_err(|why| why.to_string())
            }
            false => Err("its callbacks are not where they belong".into()),
        };
        let gap = |why| Gap::NotProbed { function: EventKind::Applicator.name(), why };
        placed.map_err(|why| self.note_gap(pid, gap(why))).ok().map(|at| at.0)
    }

    fn pattern_number(&mut self, pid: u32, cx: &Context, object: Addr) -> u64 {
        let Some(pattern) = Pattern::at(cx, object) else {
            return self.patterns.number(PDL.into());
        };
        let class = pattern.class_name();
        let function = pattern.function_name(class.as_deref());
        let by_function = if function.is_some() { answer::BY_FUNCTION } else { 0 };
        let Some(name) = function.or(class).map(|name| Arc::from(printable(name))) else {
            return answer::NO;
        };
        if self.wants.permits || self.wants.checks {
            let classes = &mut self.processes.entry(pid).or_default().pattern_classes;
            classes.insert(Arc::clone(&name), pattern.class(by_function != 0).into());
        }
        self.patterns.number(name) | by_function
    }

    /// The file and the line of a pattern that has been tried in a process, where there is DWARF.
    pub fn pattern_source(&self, pid: u32, cx: &Context, name: &str) -> Option<String> {
        let code = self.processes.get(&pid)?.pattern_classes.get(name)?.authored_code(cx)?;
        let frame = cx.program().source_frames(code).pop()?;
        Some(format!("{}:{}", printable_path(&frame.file?), frame.line?))
    }

    fn is_conversion(&self, cx: &Context, rewriter: Addr) -> bool {
        let own = cx.program().virtual_functions(rewriter);
        self.find(cx, EventKind::EraseLater).iter().any(|function| own.contains(&function.start))
    }

    fn probe_listener(&mut self, cx: &Context, listener: Addr, module: u64) -> Option<u64> {
        let function = cx.program().virtual_function(listener, NOTIFY_MATCH_FAILURE)?;
        let end = cx.program().function_range(function).map_or(function + 1, |it| it.end);
        let own = self.probe(function..end, EventKind::MatchFailure)?;
        if own as u64 != module {
            self.give_layout(self.here.as_ref()?.pid, own, cx);
        }
        Some(answer::YES)
    }

    fn how_to_read_reason(&mut self, pid: u32, cx: &Context, function: Addr) -> Option<u64> {
        cx.target().module_at(function)?;
        if cx.program().only_forwards(function) {
            return Some(answer::TWINE);
        }
        // A callback that needs no closure always says the same.
        let fixed = self.run_reason(cx, function, Addr::NULL);
        let how = if fixed.is_some() { answer::FIXED } else { answer::CLOSURE };
        self.processes
            .entry(pid)
            .or_default()
            .fixed_reasons
            .extend(fixed.map(|text| (function, text)));
        Some(how)
    }

    /// Each call starts a sandbox.
    pub(super) fn run_reason(
        &self,
        cx: &Context,
        function: Addr,
        closure: Addr,
    ) -> Option<Arc<str>> {
        let text = self.renderer().sandbox(cx)?.fill_diagnostic(function, closure).ok()?;
        Some(printable(text.trim_ascii()).into())
    }
}

/// Whether the subject of a question about a context is a module, whose layout is not yet known.
pub(super) fn is_module(subject: u64) -> bool {
    subject < wire::MAX_MODULES as u64
}
