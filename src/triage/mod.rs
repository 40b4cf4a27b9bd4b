//! Crash triage: which pass, which pattern and which op, from the threads alone.
//!
//! Nothing here searches the heap. Each thread is unwound, and the words that its frames hold
//! are the only clues (`clues`). A stack is full of stale pointers, so a clue counts by how surely
//! it is live. The pass manager and the pattern driver leave closures in their frames that prove
//! which pass, pattern and op they are running (`activity`); such an op is *known*. Elsewhere
//! the op is *inferred*, from the best `evidence` that any frame gives (`suspects`).
//!
//! Whoever follows a running process knows some of this from events, and passes it in ([`Facts`]).
//!
//! [`Triage`] is that much, and is cheap enough for every run. [`CrashReport`] adds what costs
//! more: the names of all frames, their variables, and the pass's options.

mod activity;
mod backtrace;
mod cause;
mod clues;
mod command_line;
mod conversions;
mod driver;
mod evidence;
mod facts;
mod gap;
mod kernel;
mod key;
mod message;
mod privacy;
mod python;
mod relations;
mod report;
mod signature;
mod source;
mod summary;
mod suspects;
mod text;
mod variables;

use std::sync::Arc;

use self::activity::Activity;
pub use self::activity::Task;
pub use self::backtrace::{Activation, function_name};
use self::cause::Cause;
use self::clues::Recogniser;
pub use self::command_line::{CommandLine, OptionTable, Role, is_named_as_ir};
pub use self::driver::Driver;
use self::facts::Diagnostic;
pub use self::facts::Facts;
pub use self::key::{FailureKey, FailureKind, HangKey, HangKind};
pub use self::privacy::{QuotableFiles, mask_echoes};
pub use self::report::{CrashReport, ThreadReport};
pub use self::source::SourceLine;
pub use self::summary::{position, title};
use self::suspects::Suspects;
pub use self::text::field;
use crate::debuginfo::{Frame, Stack, StackEnd};
use crate::discover::looks_freed;
use crate::ir::{Location, Operation, Pass, Pending, Snapshot};
use crate::layout::symbols;
use crate::target::Thread;

/// What every thread was doing.
pub struct Triage<'c> {
    snapshot: &'c Snapshot,
    /// `None` if the process was only stopped.
    cause: Option<Cause>,
    diagnostic: Option<Diagnostic<'c>>,
    /// The one that took the signal, or that facts blame, is first.
    threads: Vec<ThreadState<'c>>,
    is_culprit_given: bool,
    pending: Arc<Pending>,
}

struct ThreadState<'c> {
    thread: &'c Thread,
    stack: Stack,
    /// How many frames belong to crash handlers, or only carry a diagnostic.
    handlers: usize,
    faulted: bool,
    /// Whether it is blocked in a system call.
    is_waiting: bool,
    activity: Activity<'c>,
    suspects: Suspects<'c>,
}

impl<'c> Triage<'c> {
    /// Reads the stacks and no other bulk memory, and runs no target code.
    pub fn new(snapshot: &'c Snapshot) -> Self {
        Self::examine(snapshot, None)
    }

    /// For a process that is stopped at a fault, in a hang, or where an error is reported.
    pub fn with_facts(snapshot: &'c Snapshot, facts: Facts) -> Self {
        Self::examine(snapshot, Some(&facts))
    }

    fn examine(snapshot: &'c Snapshot, facts: Option<&Facts>) -> Self {
        let (program, target) = (snapshot.program(), snapshot.target());
        let mut recogniser = Recogniser::new(snapshot);
        let (mut cause, mut threads) = (None, Vec::new());
        let mut pending = Pending::default();
        let diagnostic = facts.and_then(|it| Some(Diagnostic::new(snapshot, it.error.as_ref()?)));
        let is_blamed = |thread: &Thread| facts.is_some_and(|it| it.culprit == thread.tid);
        let mut all: Vec<_> = target.threads().iter().collect();
        all.sort_by_key(|thread| !is_blamed(thread));
        for thread in all.into_iter().take_while(|_| !target.interrupted()) {
            let stack = program.unwind(thread);
            // A core repeats the signal for every thread.
            let own_diagnostic = diagnostic.as_ref().filter(|_| is_blamed(thread));
            let may_have_cause = threads.is_empty() && diagnostic.is_none();
            let own_cause = may_have_cause.then(|| Cause::of(program, &stack)).flatten();
            let handlers = match own_diagnostic {
                Some(_) => facts::reporting_frames(program, &stack.frames),
                None => own_cause.as_ref().map_or(0, |cause| cause.frame),
            };
            let frames = &stack.frames[handlers..];
            let is_waiting = own_cause.as_ref().is_none_or(|cause| !cause.is_own)
                && own_diagnostic.is_none()
                && program.is_in_system_call(frames[0].pc);
            let mut clues = recogniser.examine(frames, stack.end == StackEnd::Outermost);
            let mut activity = Activity::of(snapshot, &clues);
            if let Some(facts) = facts.filter(|_| is_blamed(thread)) {
                activity.overrule(facts.running(snapshot));
            }
            if activity.anchor.is_some() || !is_waiting {
                conversions::add(&mut pending, snapshot, &clues);
            }
            clues.truncate(activity.depth());
            let mut suspects =
                match is_waiting && !clues.iter().any(|frame| frame.surely_holds_op()) {
                    true => Suspects::default(),
                    false => {
                        activity.find_task(&clues);
                        Suspects::rank(snapshot, &clues, &activity)
                    }
                };
            if let Some(diagnostic) = own_diagnostic {
                diagnostic.accuse(&mut suspects, activity.anchor);
            }
            log::debug!(
                "thread {}: {} frames ({}), {} passes, {} patterns",
                thread.tid,
                stack.frames.len(),
                stack.end,
                activity.passes.len(),
                activity.rewrites.len()
            );
            let faulted = own_cause.is_some();
            threads.push(ThreadState {
                thread,
                stack,
                handlers,
                faulted,
                is_waiting,
                activity,
                suspects,
            });
            cause = cause.or(own_cause);
        }
        inherit_passes(&mut threads);
        let is_culprit_given = threads.first().is_some_and(|state| is_blamed(state.thread));
        Self { snapshot, cause, diagnostic, threads, is_culprit_given, pending: pending.into() }
    }

    /// The thread to blame: the one that faulted, or in a hang the one that is at work.
    fn culprit(&self) -> Option<&ThreadState<'c>> {
        if self.is_crash() || self.is_culprit_given {
            return self.threads.first();
        }
        self.threads.iter().min_by_key(|state| {
            let has_work = state.activity.pass().is_some() || state.suspects.first().is_some();
            (!has_work, state.is_waiting, state.activity.pass().is_none())
        })
    }

    /// Whether the process brought its end on itself.
    fn is_crash(&self) -> bool {
        self.cause.as_ref().is_some_and(|cause| cause.is_own)
    }

    /// The pass that the culprit was running.
    pub fn pass(&self) -> Option<Pass<'c>> {
        self.culprit()?.activity.pass()
    }

    /// Replacements that running conversions have not committed.
    pub fn pending(&self) -> &Arc<Pending> {
        &self.pending
    }

    pub fn snapshot(&self) -> &'c Snapshot {
        self.snapshot
    }

    /// That of the op to blame, even if it is unfinished.
    pub fn location(&self) -> Option<Location<'c>> {
        let unfinished = self.culprit()?.suspects.unfinished;
        self.op().map(Operation::location).or(unfinished.map(|op| op.location))
    }

    pub fn task(&self) -> Option<Task> {
        self.culprit()?.activity.task
    }

    /// The name of the pattern that the culprit was trying, escaped.
    pub fn pattern(&self) -> Option<String> {
        self.culprit()?.activity.pattern()
    }

    /// Whether [`Self::op`] is known, and not only inferred.
    pub fn is_op_known(&self) -> bool {
        self.culprit().is_some_and(|state| state.suspects.is_known)
    }

    /// The op to blame. It may be erased.
    pub fn op(&self) -> Option<Operation<'c>> {
        self.culprit()?.suspects.first()
    }

    /// The culprit's functions within its pass, innermost first, as the report names them.
    pub fn functions(&self) -> Vec<Activation> {
        let Some(state) = self.culprit() else { return Vec::new() };
        backtrace::activations(self.snapshot.program(), state.thread.tid, state.frames())
            .take_while(|it| !it.name.contains(symbols::ADAPTOR))
            .collect()
    }

    /// An op in the root that the culprit was working on.
    pub fn current(&self) -> Option<Operation<'c>> {
        let state = self.culprit()?;
        // The op itself may be erased, or not inserted yet.
        let is_placed =
            |op: &Operation| !looks_freed(*op) && (op.block().is_some() || op.num_regions() > 0);
        let named = state.suspects.first().is_some() || state.suspects.unfinished.is_some();
        let placed = state.suspects.ops().find(is_placed).filter(|_| named);
        state.activity.anchor.or(placed)
    }
}

impl ThreadState<'_> {
    /// Its frames, without those of crash handlers. Never empty.
    fn frames(&self) -> &[Frame] {
        &self.stack.frames[self.handlers..]
    }

    fn is_busy(&self) -> bool {
        self.faulted
            || !self.is_waiting
            || self.activity.pass().is_some()
            || self.suspects.first().is_some()
    }
}

/// A pass, or the verifier after it, may hand work to the thread pool and wait. The workers
/// then have the op but not the pass.
fn inherit_passes(threads: &mut [ThreadState]) {
    let waiting: Vec<_> = (threads.iter().filter(|state| !state.faulted || state.is_waiting))
        .filter_map(|state| Some((state.activity.pass()?, state.activity.task)))
        .collect();
    for state in threads.iter_mut().filter(|state| state.activity.anchor.is_none()) {
        let around = state.suspects.first().into_iter().flat_map(Operation::ancestors);
        let mut owners = around.filter_map(|op| waiting.iter().find(|it| it.0.operation() == op));
        // The work may also be on a copy of the IR, which only its context ties to the pass.
        let context = state.suspects.first().map(|op| op.context().addr());
        let sole = match &waiting[..] {
            [only] if Some(only.0.operation().context().addr()) == context => Some(only),
            _ => None,
        };
        if let Some(&(pass, task)) = owners.next().or(sole) {
            state.activity.inherit(pass, task.filter(|&task| task == Task::VerifyingAfterPass));
        }
    }
}
