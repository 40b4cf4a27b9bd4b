//! The start and the end of pipelines, adaptors and passes.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::Pending;
use super::rewrites::StepWork;
use super::{Recorder, Running};
use crate::events::{Call, CallEnd, CallKind, CallNames, Follower, PassInfo};
use crate::ir::{Mutations, Operation};
use crate::layout::events::EventKind;
use crate::traces::records::StepRecord;
use crate::traces::{Anchor, Origin, Outcome, Pass};

/// What a running pass has that an adaptor has not.
pub struct Step {
    /// `None` if `--only` or `--symbol` leaves it out.
    pub record: Option<StepRecord>,
    pass: Rc<PassInfo>,
    pub work: StepWork,
    /// Whether any of its attempts or rewrites has been handed on.
    has_work: bool,
}

/// How a call came to be followed no longer.
#[derive(Clone, Copy)]
pub enum End<'a> {
    Returned(&'a CallEnd),
    /// By an exception or a jump, or because its thread ended.
    Abandoned,
    /// It goes on unseen.
    LetGo,
}

impl Recorder {
    /// Fails with a warning.
    pub(super) fn begin(
        &mut self,
        follower: &mut Follower,
        call: &Rc<Call>,
    ) -> Result<(), &'static str> {
        let context = call.context.clone().ok_or(
            "an MLIR whose layouts are not known was not recorded; `irdump info` on a core of it says why",
        )?;
        let names = call.names.as_ref().ok_or("a pass was not recorded: its op cannot be read")?;
        let outer = call.chain().find_map(|call| self.running.get(&call.id));
        self.pipelines += u64::from(outer.is_none());
        // A pipeline that a pass runs on its own op, or on another tree, adds nothing around it.
        let mut around: Vec<_> =
            outer.iter().flat_map(|it| it.around.iter().chain(&it.call.given)).cloned().collect();
        around.retain(|copy| call.ancestors.contains(&copy.capture.root()));
        around.reverse();
        around.dedup_by_key(|copy| copy.capture.root());
        around.reverse();
        let mut running = Running {
            call: call.clone(),
            is_last_of_context: outer.is_none_or(|it| it.context.addr() != context.addr()),
            pipeline: outer.map_or(self.pipelines, |it| it.pipeline),
            depth: outer.map_or(0, |it| it.depth + u32::from(it.call.is_pass())),
            origin: outer.map_or_else(|| self.input.clone(), |it| it.origin.clone()),
            is_in_symbol: outer.is_some_and(|it| it.has_in_symbol(call)),
            around,
            context,
            step: None,
            before: None,
            at_failure: None,
        };
        let is_outermost = outer.is_none();
        if running.context.mutations().are_unseen() {
            self.printing.warn(Mutations::UNSEEN.into());
        }
        if is_outermost {
            self.begin_outermost(follower, call.pid);
        }
        running.is_in_symbol |= self.lies_in_symbol(follower, call, names);
        // An adaptor's state is only needed to find the symbol in.
        if names.step.is_some() || is_outermost || self.recording.symbol.is_some() {
            let is_verified = call.verifies() && running.origin.step.is_none();
            running.before = call
                .given
                .as_ref()
                .and_then(|copy| self.state(follower, &running, copy, is_verified));
        }
        if let Some(step) = &names.step {
            let (pass, parent) = (Pass::of(&step.pass.name()), running.origin.step);
            let (id, title) = (Some(call.id as usize), Some(pass.title().into()));
            running.origin = Arc::new(Origin { step: id, pass: title, ..Origin::of_input() });
            let record = self.wants_pass(&pass).then(|| StepRecord {
                id: call.id,
                key: Some(step.key.clone()),
                parent: parent.map(|id| id as u64),
                depth: running.depth,
                pipeline: running.pipeline,
                process: call.pid,
                thread: call.tid,
                pass,
                anchor: anchor(call, names),
                start_us: call.began.saturating_duration_since(self.began).as_micros() as u64,
                duration_us: 0,
                own_us: None,
                verifier_us: None,
                outcome: Outcome::Unfinished,
                let_go: false,
                changed: false,
                rewrites: 0,
                before: None,
                after: None,
            });
            let work = StepWork::new(running.origin.clone());
            running.step = Some(Step { record, pass: step.pass.clone(), work, has_work: false });
        }
        self.running.insert(call.id, running);
        Ok(())
    }

    fn wants_pass(&mut self, pass: &Pass) -> bool {
        let only = &self.recording.only;
        if !only.is_empty() {
            self.names.passes.extend([pass.argument.clone(), pass.name.clone()]);
        }
        only.is_empty() || only.contains(&pass.argument) || only.contains(&pass.name)
    }

    pub(super) fn end(&mut self, follower: &mut Follower, call: &Call, end: End) {
        // One that was not recorded has had its warning.
        let Some(mut running) = self.running.remove(&call.id) else { return };
        let is_outermost =
            call.parent.iter().flat_map(Call::chain).all(|it| !self.running.contains_key(&it.id));
        let returned = if let End::Returned(returned) = end { Some(returned) } else { None };
        let origins = &mut self.processes.entry(call.pid).or_default().origins;
        running
            .step
            .iter_mut()
            .for_each(|step| step.work.finish(call, returned.is_some(), origins));
        let after = match returned {
            None => running.at_failure.take().map(|(state, _)| state),
            Some(CallEnd { succeeded, result: Some(copy), .. })
                if running.step.is_some() || is_outermost =>
            {
                self.state(follower, &running, copy, *succeeded && call.verifies())
            }
            Some(_) => None,
        };
        if matches!(end, End::Abandoned)
            && after.is_none()
            && running.before.is_some()
            && running.is_recorded()
        {
            self.printing.warn(
                "a pass was killed or left by an exception, so the IR after it is not recorded"
                    .into(),
            );
        }
        // With `--symbol`, a step that has no such op is none of the user's business.
        let has_subject =
            self.recording.symbol.is_none() || running.before.is_some() || after.is_some();
        running.step.iter_mut().for_each(|step| _ = step.record.take_if(|_| !has_subject));
        self.hand_on(&mut running);
        let process = self.processes.entry(call.pid).or_default();
        let is_alone = call.kind == CallKind::PatternsAlone;
        if let Some(Step { record: Some(record), pass, work, has_work }) = running.step
            && (has_work || !is_alone)
        {
            let elapsed = returned.map_or_else(|| call.began.elapsed(), |it| it.elapsed);
            let elapsed = if is_alone { work.elapsed } else { elapsed };
            let micros = |time: Duration| time.as_micros() as u64;
            let verified = returned.filter(|_| follower.sees(call.pid, EventKind::Verify));
            let is_same = running.before.as_ref().map(Rc::as_ptr) == after.as_ref().map(Rc::as_ptr);
            let record = StepRecord {
                duration_us: micros(elapsed),
                own_us: returned.map(|it| micros(elapsed.saturating_sub(it.inner))),
                verifier_us: verified.map(|it| micros(it.verifying)),
                outcome: match returned.map(|it| it.succeeded) {
                    _ if returned.is_some_and(|it| it.is_withheld) => Outcome::Skipped,
                    Some(true) => Outcome::Succeeded,
                    Some(false) => Outcome::Failed,
                    None => Outcome::Unfinished,
                },
                let_go: matches!(end, End::LetGo),
                changed: if is_alone {
                    record.rewrites > 0
                } else {
                    !is_same && (after.is_some() || returned.is_some())
                },
                ..record
            };
            process.batch.push(Pending::Costs { step: record.id, rows: work.costs.into_rows() });
            process.batch.push(Pending::Step {
                record: record.into(),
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
    }

    /// Moves what is final of a step's work to the batch.
    pub(super) fn hand_on(&mut self, running: &mut Running) {
        let Some(Step { record, work, has_work, .. }) = &mut running.step else { return };
        for mut work in work.take_done() {
            let Some(record) = record else { continue };
            if !self.recording.patterns {
                work.attempts.retain(|it| it.outcome != crate::events::Outcome::Declined);
            }
            if work.is_empty() {
                continue;
            }
            record.rewrites += work.rewrites.len();
            *has_work |= work.len() > work.edits.len();
            let batch = &mut self.processes.entry(running.call.pid).or_default().batch;
            batch.push(Pending::Work { step: record.id, context: running.context.clone(), work });
        }
    }

    /// Ends the record of a process that is about to go on unseen. `why` completes "since ...".
    pub(super) fn let_go(&mut self, follower: &mut Follower, pid: u32, why: &str) {
        let calls = self.calls_of(pid);
        self.running
            .values_mut()
            .filter(|it| it.call.pid == pid)
            .for_each(|it| it.at_failure = None);
        self.flush_running_steps(follower, pid);
        for call in calls {
            self.end(follower, &call, End::LetGo);
        }
        if self.processes.remove(&pid).is_some() && !follower.tracees.is_let_go() {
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
    pub(super) fn flush_running_steps(&mut self, follower: &mut Follower, pid: u32) {
        /// A hang is stopped many times in a row.
        const FRESH: Duration = Duration::from_secs(2);
        let calls = self.calls_of(pid);
        if calls.is_empty() {
            return;
        }
        let program = follower.hold(pid).program().clone();
        for call in calls {
            let Some(mut running) = self.running.remove(&call.id) else { continue };
            let is_fresh = running.at_failure.as_ref().is_some_and(|(_, at)| at.elapsed() < FRESH);
            if !(is_fresh && follower.here().is_none()) {
                let origins = &mut self.processes.entry(pid).or_default().origins;
                running.step.iter_mut().for_each(|step| step.work.finish(&call, false, origins));
                self.hand_on(&mut running);
                let is_wanted =
                    running.is_recorded() || running.step.is_none() && call.parent.is_none();
                if let Some(before) = running.before.clone().filter(|_| is_wanted) {
                    let cx = running.context.later(program.clone());
                    let copy = Operation::at(&cx, call.op).ok().map(|op| follower.copy(pid, op));
                    let state = copy.and_then(|copy| self.state(follower, &running, &copy, false));
                    let batch = &mut self.processes.entry(pid).or_default().batch;
                    [before]
                        .into_iter()
                        .chain(state.clone())
                        .for_each(|it| batch.push(Pending::State(it)));
                    running.at_failure = state.map(|state| (state, Instant::now()));
                }
            }
            self.running.insert(call.id, running);
        }
        self.flush(follower, pid);
    }
}

fn anchor(call: &Call, names: &CallNames) -> Anchor {
    let root = call.given.as_ref().and_then(|copy| copy.ops.first());
    Anchor {
        name: names.op.clone(),
        symbol: names.symbol.clone(),
        id: root.map_or(0, |it| it.op.id),
    }
}
