//! The start and the end of pipelines, adaptors and passes.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxBuildHasher;

use super::batch::{Pending, State};
use super::passes::unasked;
use super::{Recorder, Running};
use crate::escape::printable;
use crate::events::{Call, Follower};
use crate::ir::{Capture, Context, Mutations, Operation, Pass};
use crate::layout::events::{Arguments, is_true};
use crate::traces::records::StepRecord;
use crate::traces::{Anchor, Origin, Outcome};

/// What a running pass has that an adaptor has not.
pub struct Step {
    /// `None` if `--only` leaves it out.
    pub record: Option<StepRecord>,
    /// Whether its options are still to be asked for.
    lacks_options: bool,
    /// The time for which it had been held when it began.
    held: Duration,
}

/// How a call came to be followed no longer.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Returned(u64),
    /// By an exception or a jump, or because its thread ended.
    Abandoned,
    /// It goes on unseen.
    LetGo,
}

impl Recorder {
    /// Fails with a warning.
    pub(super) fn begin(&mut self, follower: &mut Follower, call: &Rc<Call>) -> Result<(), String> {
        let cx = follower.context(call).ok_or(
            "an MLIR whose layouts are not known was not recorded; `irdump info` on a core of it says why",
        )?;
        let op = Operation::at(&cx, call.op).map_err(|damage| {
            log::debug!("cannot read the op of a pass: {damage}");
            "a pass was not recorded: its op cannot be read"
        })?;
        let thread = follower.here().ok_or("a pass was not recorded: its thread is gone")?;
        let registers = thread.thread.registers.clone();
        let outer = call.chain().find_map(|call| self.running.get(&call.id));
        let own_context = || Rc::new(cx.later(cx.program().clone()));
        let context = outer.map(|it| it.context.clone()).filter(|it| it.addr() == cx.addr());
        if outer.is_none() {
            self.pipelines += 1;
        }
        let mut running = Running {
            call: call.clone(),
            is_last_of_context: context.is_none(),
            context: context.unwrap_or_else(own_context),
            pipeline: outer.map_or(self.pipelines, |it| it.pipeline),
            depth: outer.map_or(0, |it| it.depth + u32::from(it.call.is_pass())),
            origin: outer.map_or_else(|| self.input.clone(), |it| it.origin.clone()),
            around: outer
                .map(|it| it.around.iter().chain(&it.capture).cloned().collect())
                .unwrap_or_default(),
            capture: None,
            step: None,
            before: None,
            at_failure: None,
            tried: Vec::new(),
            unfinished: 0,
        };
        // A pipeline that a pass runs on its own op, or on another tree, adds nothing around it.
        let lies_in =
            |capture: &Rc<Capture>| op.ancestors().skip(1).any(|it| it.addr() == capture.root());
        running.around.retain(lies_in);
        running.around.reverse();
        running.around.dedup_by_key(|capture| capture.root());
        running.around.reverse();
        let is_outermost = outer.is_none();
        if cx.mutations().are_unseen() {
            self.printing.warn(Mutations::UNSEEN.into());
        }
        if is_outermost {
            self.begin_outermost(follower, call.pid);
        }

        let parent = running.origin.step.map(|id| id as u64);
        let classes = &mut self.processes.entry(call.pid).or_default().classes;
        let lasts = parent.is_none() && !is_outermost;
        let options = self.printing.options;
        let identify =
            |pass| classes.identify(call, &registers, Pass::new(pass, op), lasts, options);
        let pass = call.pass().map_or(Ok(None), identify).unwrap_or_else(|_| {
            self.printing.warn_unseen("a pass was not recorded: it cannot be read".into());
            None
        });
        running.capture = follower.capture(call);
        if pass.is_some() || is_outermost {
            let is_verified = verifies(call) && parent.is_none();
            running.before =
                self.state(&cx, &running, running.capture.clone(), is_verified, is_outermost);
        }
        if let Some((pass, lacks_options)) = pass {
            let (step, title) = (Some(call.id as usize), Some(pass.title().into()));
            running.origin = Arc::new(Origin { step, pass: title, ..Origin::of_input() });
            let only = &self.recording.only;
            if !only.is_empty() {
                self.names.passes.extend([pass.argument.clone(), pass.name.clone()]);
            }
            let is_wanted =
                only.is_empty() || only.contains(&pass.argument) || only.contains(&pass.name);
            let record = is_wanted.then(|| StepRecord {
                id: call.id,
                parent,
                depth: running.depth,
                pipeline: running.pipeline,
                process: call.pid,
                thread: call.tid,
                pass: if lacks_options { unasked(&pass) } else { pass },
                anchor: Anchor {
                    name: printable(&op.name().bytes),
                    symbol: op.symbol_name().map(printable),
                    id: self.processes.get(&call.pid).map_or(0, |it| it.ops.id(call.op)),
                },
                start_us: call.began.saturating_duration_since(self.began).as_micros() as u64,
                duration_us: 0,
                outcome: Outcome::Unfinished,
                let_go: false,
                changed: false,
                before: None,
                after: None,
            });
            running.step = Some(Step { record, lacks_options, held: self.held(call) });
        }
        self.running.insert(call.id, running);
        Ok(())
    }

    pub(super) fn end(&mut self, follower: &mut Follower, call: &Call, end: End) {
        // One that was not recorded has had its warning.
        let Some(mut running) = self.running.remove(&call.id) else { return };
        let result = if let End::Returned(result) = end { Some(result) } else { None };
        let elapsed = call.began.elapsed();
        let is_outermost = call
            .parent
            .as_ref()
            .is_none_or(|it| it.chain().all(|it| !self.running.contains_key(&it.id)));
        if result.is_none() && running.at_failure.is_some() {
            // They came after the failure, and can no longer be named.
            if !running.tried.is_empty() && running.is_recorded() {
                self.printing.warn_unseen(
                    "the patterns that an unfinished step tried last were not recorded".into(),
                );
            }
            running.tried.clear();
        }
        let after = match result {
            None => running.at_failure.take().map(|(state, _)| state),
            Some(result) if running.step.is_some() || is_outermost => {
                let (cx, capture) = (follower.context(call), follower.capture(call));
                let is_verified = is_true(result) && verifies(call);
                cx.and_then(|cx| self.state(&cx, &running, capture, is_verified, false))
            }
            Some(_) => None,
        };
        if end == End::Abandoned
            && after.is_none()
            && running.before.is_some()
            && running.is_recorded()
        {
            self.printing.warn(
                "a pass was killed or left by an exception, so the IR after it is not recorded"
                    .into(),
            );
        }
        let held = self.held(call);
        let process = self.processes.entry(call.pid).or_default();
        process.classes.forget(call);
        let is_same = running.before.as_ref().map(Rc::as_ptr) == after.as_ref().map(Rc::as_ptr);
        if let (Some(before), Some(after), false) = (&running.before, &after, is_same) {
            process.ops.bury(&before.rows, &after.rows);
        }
        // With `--symbol`, a step that has no such op is none of the user's business.
        let has_subject =
            self.recording.symbol.is_none() || running.before.is_some() || after.is_some();
        running
            .take_attempts()
            .filter(|_| has_subject)
            .into_iter()
            .for_each(|it| process.batch.push(it));
        if let Some(Step { record: Some(record), lacks_options, held: before }) =
            running.step.filter(|_| has_subject)
        {
            let record = StepRecord {
                duration_us: elapsed.saturating_sub(held - before).as_micros() as u64,
                outcome: match result.map(is_true) {
                    Some(true) => Outcome::Succeeded,
                    Some(false) => Outcome::Failed,
                    None => Outcome::Unfinished,
                },
                let_go: end == End::LetGo,
                changed: !is_same && (after.is_some() || result.is_some()),
                ..record
            };
            let pass =
                call.pass().filter(|_| lacks_options).map(|pass| (running.context.clone(), pass));
            process.batch.push(Pending::Step {
                record,
                pass,
                states: [running.before, after.clone()],
            });
        }
        if let Some(state) = after.filter(|_| is_outermost) {
            process.batch.push(Pending::Pipeline { id: running.pipeline, state });
        }
        if running.is_last_of_context {
            process.latest.retain(|_, (_, state)| state.context.addr() != running.context.addr());
            match end {
                End::Returned(_) | End::LetGo => self.flush(follower, call.pid),
                // Its context may be gone. What could be printed was, at the failure.
                End::Abandoned => std::mem::take(&mut process.batch)
                    .abandon("a pipeline was killed or left by an exception", &mut self.printing),
            }
            self.printing.weights.forget(call.pid, running.context.addr());
        }
        if is_outermost && result.is_some() {
            self.end_outermost(follower, call.pid);
        }
    }

    /// Ends the record of a process that is about to go on unseen. `why` completes "since ...".
    pub(super) fn let_go(&mut self, follower: &mut Follower, pid: u32, why: &str) {
        let calls = self.calls_of(pid);
        self.running
            .values_mut()
            .filter(|it| it.call.pid == pid)
            .for_each(|it| it.at_failure = None);
        self.secure(follower, pid);
        for call in calls {
            self.end(follower, &call, End::LetGo);
        }
        if self.processes.remove(&pid).is_some() {
            self.printing.warn_unseen(format!(
                "a process was let go, since {why}; what it did afterwards is not recorded"
            ));
        }
    }

    /// The running calls of a process, innermost first.
    fn calls_of(&self, pid: u32) -> Vec<Rc<Call>> {
        let calls = self.running.values().map(|it| it.call.clone()).filter(|it| it.pid == pid);
        let mut calls: Vec<_> = calls.collect();
        calls.sort_unstable_by_key(|call| std::cmp::Reverse(call.id));
        calls
    }

    /// Prints what each step of a process was given and has made of it, in case it never ends.
    pub(super) fn secure(&mut self, follower: &mut Follower, pid: u32) {
        /// A hang is stopped many times in a row.
        const FRESH: Duration = Duration::from_secs(2);
        let calls = self.calls_of(pid);
        if calls.is_empty() {
            return;
        }
        let program = follower.hold(pid).program().clone();
        for id in calls.iter().map(|call| call.id) {
            let Some(mut running) = self.running.remove(&id) else { continue };
            let is_fresh = running.at_failure.as_ref().is_some_and(|(_, at)| at.elapsed() < FRESH);
            if running.before.is_some() && !(is_fresh && follower.here().is_none()) {
                let cx = running.context.later(program.clone());
                let state = self.state(&cx, &running, None, false, false);
                running.at_failure = state.map(|state| (state, std::time::Instant::now()));
                let states = [running.before.clone(), running.at_failure.clone().map(|it| it.0)];
                let is_wanted = running.is_recorded() || running.step.is_none();
                let batch = &mut self.processes.entry(pid).or_default().batch;
                states
                    .into_iter()
                    .flatten()
                    .filter(|_| is_wanted)
                    .for_each(|it| batch.push(Pending::State(it)));
                running.take_attempts().into_iter().for_each(|it| batch.push(it));
                self.rewrites.forget(id);
                running.unfinished = 0;
                if let Some(Step { record: Some(record), lacks_options: lacks @ true, .. }) =
                    &mut running.step
                {
                    let renderer = crate::print::Renderer::new(self.printing.options);
                    let pass = running
                        .call
                        .pass()
                        .and_then(|pass| super::passes::describe(&renderer, &cx, pass));
                    (record.pass, *lacks) = (pass.unwrap_or(record.pass.clone()), false);
                }
            }
            self.running.insert(id, running);
        }
        self.flush(follower, pid);
    }

    /// The state of the call's op, or of the op in it that `--symbol` names. `capture` is of the former.
    fn state(
        &mut self,
        cx: &Context,
        running: &Running,
        capture: Option<Rc<Capture>>,
        is_verified: bool,
        is_unwatched: bool,
    ) -> Option<Rc<State>> {
        let Ok(mut op) = Operation::at(cx, running.call.op) else {
            self.printing.warn("some steps lack their IR: their op cannot be read".into());
            return None;
        };
        if let Some(symbol) = &self.recording.symbol {
            let innermost = symbol.rsplit('@').next().unwrap_or(symbol).as_bytes();
            if !op.ancestors().any(|op| op.symbol_name().is_some_and(|name| *name == *innermost)) {
                let found = op.find_symbol(symbol.as_bytes()).first().copied();
                if found.is_none() && !self.names.has_found_symbol && is_unwatched {
                    self.names
                        .symbols
                        .extend(op.walk().filter_map(Operation::symbol_name).map(printable));
                }
                op = found?;
            }
            self.names.has_found_symbol = true;
        }
        let process = self.processes.entry(running.call.pid).or_default();
        let capture = capture.filter(|capture| capture.root() == op.addr());
        let latest = process.latest.get(&op.addr());
        if let Some((_, state)) =
            latest.filter(|(was, _)| capture.as_ref().is_some_and(|it| Rc::ptr_eq(it, was)))
        {
            return Some(state.clone());
        }
        let capture = capture.unwrap_or_else(|| Rc::new(Capture::of(op)));
        let (rows, fingerprint) =
            process.ops.sketch(op, &running.origin, is_unwatched, &mut self.ids);
        let fingerprint = FxBuildHasher.hash_one((fingerprint, capture.outside_hash()));
        let same =
            latest.map(|(_, state)| state.clone()).filter(|it| it.fingerprint == fingerprint);
        let state = same.unwrap_or_else(|| {
            let unverified = (!is_verified).then(|| running.around.clone());
            let (context, capture) = (running.context.clone(), capture.clone());
            let state =
                State { context, capture, unverified, rows, fingerprint, printed: Cell::new(None) };
            process.batch.size += state.size();
            Rc::new(state)
        });
        process.latest.insert(op.addr(), (capture, state.clone()));
        Some(state)
    }
}

/// Whether the pass manager verifies the op after the pass.
fn verifies(call: &Call) -> bool {
    matches!(call.arguments, Some(Arguments::Pass { verifies: true, .. }))
}
