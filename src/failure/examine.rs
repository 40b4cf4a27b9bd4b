//! Collects all that a report needs of one failure, while the process is stopped at it. By the time
//! that it turns out to be the cause, the IR and its context are gone.

use std::rc::Rc;
use std::sync::Arc;

use super::candidates::only_nests;
use super::exceptions::Escape;
use super::report::{ExceptionReport, HangReport};
use super::steps::Steps;
use super::suite::TestCase;
use super::texts::{Held, Texts};
use crate::debuginfo::FoundBy;
use crate::escape::printable;
use crate::events::{Call, Follower};
use crate::ir::{Diagnostic, Location, Snapshot};
use crate::layout::is_system;
use crate::print::{self, PassName, Renderer};
use crate::reproduce::Invocation;
use crate::runtime::exception::Thrown;
use crate::runtime::python::Python;
use crate::target::Addr;
use crate::triage::{
    CrashReport, Facts, FailureKey, FailureKind, Task, Triage, mask_echoes, position,
};

/// In a brief examination, IR that takes more memory than this is not printed.
const SMALL_IR: usize = 32 << 10;

pub struct Failure {
    pub key: FailureKey,
    pub test: TestCase,
    /// Absent from a replay's, and from one of many alike.
    pub evidence: Option<Box<Evidence>>,
}

pub struct Evidence {
    pub report: CrashReport,
    pub details: Details,
}

/// What a core could not tell.
pub struct Details {
    pub invocation: Invocation,
    /// The error's notes.
    pub notes: Vec<String>,
    /// What else the user should know, a line each.
    pub remarks: Vec<String>,
    pub hang: HangReport,
    pub exception: Option<ExceptionReport>,
    /// Whether it crashed in code that was made at run time.
    pub is_in_generated_code: bool,
    /// See [`FailureSite::is_brief`].
    pub is_brief: bool,
    pub texts: Texts,
}

/// What to collect besides the key.
#[derive(Clone, Copy)]
pub struct CollectOptions {
    pub print: print::Options,
    pub reproduces: bool,
    pub reduces: bool,
    /// Whether a process that takes no reproducers is copied, to try them in.
    pub copies: bool,
    pub core: bool,
}

/// A failure that has just been seen.
pub struct FailureSite<'a> {
    pub kind: FailureKind,
    pub pid: u32,
    /// `None` if the thread to blame is for triage to find.
    pub tid: Option<u32>,
    /// The innermost call that it is known to have happened in.
    pub call: Option<Rc<Call>>,
    pub error: Option<&'a Diagnostic>,
    /// What a crash has in place of a signal, such as a sanitizer's summary.
    pub summary: Option<&'a str>,
    /// What an error has in place of a diagnostic.
    pub escape: Option<&'a Escape>,
    /// Whether to look at this thread alone, and run none of the compiler's code.
    pub is_brief: bool,
    /// That of the errors with the same words, if it is one of many.
    pub usual_key: Option<FailureKey>,
}

impl Failure {
    pub fn message(&self) -> Option<&str> {
        self.evidence.as_ref()?.report.message()
    }

    pub fn remark(&mut self, remark: Option<String>) {
        if let Some(evidence) = &mut self.evidence {
            evidence.details.remarks.extend(remark);
        }
    }
}

impl FailureSite<'_> {
    pub fn new(kind: FailureKind, pid: u32, tid: Option<u32>, call: Option<Rc<Call>>) -> Self {
        let (error, summary, escape, is_brief, usual_key) = Default::default();
        Self { kind, pid, tid, call, error, summary, escape, is_brief, usual_key }
    }

    /// The failure without a look at the stack, if so many like it have been seen that it is only counted.
    fn counted(&self, follower: &mut Follower, steps: &Steps) -> Option<Failure> {
        let key = self.usual_key.clone()?;
        let (program, thread) = (follower.view()?, &follower.here()?.thread);
        let frames = match Python::find(&program) {
            Some(Ok(python)) => {
                python.frames(python.threads().into_iter().find(|it| it.is(thread))?)
            }
            _ => Vec::new(),
        };
        let test = TestCase::of(self.pid, &program, &frames);
        steps.tally.has_plenty(&key, &test).then_some(Failure { key, test, evidence: None })
    }

    /// Holds the process and looks at it. `is_wanted` may spare the work of collecting.
    pub fn examine(
        self,
        follower: &mut Follower,
        steps: &Steps,
        collect: Option<CollectOptions>,
        is_wanted: impl FnOnce(&Triage) -> bool,
    ) -> Option<Failure> {
        if let Some(failure) = self.counted(follower, steps) {
            return Some(failure);
        }
        let snapshot = self.snapshot(follower);
        let exec = !self.is_brief && collect.is_none_or(|it| it.print.exec);
        let renderer = Renderer::new(print::Options { exec, custom: exec, ..Default::default() });
        let thrown = self.escape.map(|escape| self.describe(escape, &snapshot, &renderer));
        let error = match (self.error, &thrown) {
            (Some(error), _) => {
                let cx = snapshot.context_of_storage(error.location);
                Some((error.location, renderer.diagnostic_in(cx, error).text))
            }
            (_, Some(Thrown { class, text: Some(text), .. })) => {
                Some((Addr::NULL, format!("{class}: {text}")))
            }
            (_, Some(Thrown { class, .. })) => Some((Addr::NULL, class.clone())),
            _ => self.summary.map(|text| (Addr::NULL, text.into())),
        };
        let calls = self
            .call
            .iter()
            .flat_map(Call::chain)
            .filter(|it| it.is_pass() && !only_nests(&snapshot, it));
        let passes = calls.filter_map(|call| Some((call.pass()?, call.op))).collect();
        let triage = match self.tid {
            Some(culprit) => Triage::with_facts(&snapshot, Facts { culprit, passes, error }),
            None => Triage::new(&snapshot),
        };
        follower.keep_layouts(self.pid, &snapshot);
        if !is_wanted(&triage) {
            return None;
        }
        let is_in_generated_code = self.kind == FailureKind::Crash && is_in_generated_code(&triage);
        let key = FailureKey {
            kind: self.kind,
            signature: triage.signature(),
            pass: triage
                .pass()
                .map(|pass| PassName::brief(pass.context(), pass.addr(), &renderer).label().into()),
            op: triage.op().filter(|_| !is_in_generated_code).map(|op| op.name().to_string()),
            task: triage.task(),
            hang: None,
        };
        log::info!("examined {:?} {} of process {}", self.kind, key.signature, self.pid);
        let test = collect.map_or_else(TestCase::default, |_| {
            TestCase::of(self.pid, snapshot.program(), &triage.python().unwrap_or_default())
        });
        let collect = collect.filter(|_| self.is_brief || !steps.tally.has_enough(&key, &test));
        let evidence = collect.map(|collect| {
            let mut evidence =
                self.collect(follower, steps, &snapshot, &triage, &renderer, collect);
            let Evidence { report, details } = &mut evidence;
            if let Some((escape, thrown)) = self.escape.zip(thrown) {
                details.exception =
                    Some(ExceptionReport::new(thrown, escape.thrower.is_some(), report));
            }
            // The ops that its stack still holds are those of a compilation that is over.
            for thread in report.threads.iter_mut().filter(|it| it.culprit && is_in_generated_code)
            {
                (thread.op, thread.source, thread.candidates) = (None, None, Vec::new());
            }
            details.is_in_generated_code = is_in_generated_code;
            Box::new(evidence)
        });
        Some(Failure { key, test, evidence })
    }

    fn snapshot(&self, follower: &mut Follower) -> Snapshot {
        let thrower = self.escape.and_then(|escape| escape.thrower.as_ref());
        let target: Arc<dyn crate::target::Target> =
            match thrower.or(follower.here().map(|it| &it.thread)).cloned() {
                Some(thread) if self.is_brief => {
                    Arc::new(follower.tracees.view(self.pid, Some(&thread)))
                }
                Some(thread) if thrower.is_some() => {
                    Arc::new(follower.tracees.hold(self.pid, Some(&thread)))
                }
                _ => return follower.hold(self.pid),
            };
        follower.snapshot(self.pid, target)
    }

    fn describe(&self, escape: &Escape, snapshot: &Snapshot, renderer: &Renderer) -> Thrown {
        escape.exception.describe(snapshot.program(), |exception| {
            let op = self.call.as_ref().and_then(|call| snapshot.operation(call.op));
            let cx = op.map(|op| op.context()).or_else(|| snapshot.contexts().next());
            let sandbox = cx.and_then(|cx| renderer.sandbox(cx)).ok_or("its code was not run")?;
            sandbox.exception_text(exception).map_err(|failure| failure.to_string())
        })
    }

    fn collect(
        &self,
        follower: &Follower,
        steps: &Steps,
        snapshot: &Snapshot,
        triage: &Triage,
        renderer: &Renderer,
        collect: CollectOptions,
    ) -> Evidence {
        let invocation = Invocation::of(self.pid, triage);
        let report = CrashReport::of(triage, renderer).with_sources(triage, &invocation.directory);
        let mut details = Details {
            notes: self.error.map(|error| notes(snapshot, renderer, error)).unwrap_or_default(),
            remarks: Vec::new(),
            invocation,
            hang: HangReport::default(),
            exception: None,
            is_in_generated_code: false,
            is_brief: self.is_brief,
            texts: Texts::default(),
        };
        let undecodable = snapshot.undecodable_contexts().into_iter();
        details
            .remarks
            .extend(undecodable.map(|(_, why)| format!("its MLIR cannot be decoded: {why}")));
        let in_pass = |call: &Rc<Call>| call.chain().find(|call| call.is_pass()).cloned();
        let by_op =
            || follower.running_around(self.pid, triage.current()?.ancestors().map(|op| op.addr()));
        let step = self.call.clone().or_else(by_op).as_ref().and_then(in_pass);
        let given = step.as_ref().map(|step| steps.given(step));
        if given.is_some_and(|given| given.is_none()) {
            details.remarks.push("the IR that the pass was given could not be read".into());
        }
        if self.is_brief && collect.core {
            details.remarks.push("no core was written: the error is one of many".into());
        }
        let collect = match self.is_brief {
            true => CollectOptions {
                print: print::Options { exec: false, custom: false, ..collect.print },
                core: false,
                copies: false,
                ..collect
            },
            false => collect,
        };
        if self.is_brief && given.flatten().is_some_and(|given| given.size() > SMALL_IR) {
            details
                .remarks
                .push("its IR was not printed: it is large, and the error is one of many".into());
        } else {
            let held = Held { follower, steps, snapshot, triage, pid: self.pid, step };
            details.texts =
                Texts::collect(&held, &details.invocation, collect, &mut details.remarks);
        }
        if triage.task() == Some(Task::VerifyingAfterPass)
            && details.texts.diff.as_deref() == Some("")
        {
            details.remarks.push(
                "the IR was invalid before this pass, which is only the first to be verified"
                    .into(),
            );
        }
        let texts =
            details.notes.iter_mut().chain(&mut details.remarks).chain(&mut details.texts.diff);
        texts.for_each(|text| {
            *text = mask_echoes(snapshot.target().process(), std::mem::take(text))
        });
        Evidence { report, details }
    }
}

/// Whether the culprit is outside MLIR's work, and in code that no file holds or in what the system's
/// libraries do for that.
fn is_in_generated_code(triage: &Triage) -> bool {
    let (program, target) = (triage.snapshot().program(), triage.snapshot().target());
    let is_idle = triage.pass().is_none() && triage.task().is_none();
    let Some(thread) = target.threads().first().filter(|_| is_idle) else { return false };
    // A crash handler may fault too, as it unwinds such code.
    let stack = program.unwind(thread);
    let frames = &stack.frames[stack.first_signal().map_or(0, |(index, _)| index)..];
    let mut frames = frames.iter().take_while(|it| it.found_by != FoundBy::FramePointer);
    let own = frames.find(|it| !target.module_at(it.code_address()).is_some_and(is_system));
    let Some(at) = own.map(|it| it.code_address()) else { return false };
    target.module_at(at).is_none() && program.is_code(at)
}

fn notes(snapshot: &Snapshot, renderer: &Renderer, error: &Diagnostic) -> Vec<String> {
    let cx = snapshot.context_of_storage(error.location);
    let note = |note: &Diagnostic| {
        let text = renderer.diagnostic_in(cx, note).text;
        let line = text.lines().next().filter(|line| !line.starts_with("see current operation"))?;
        let place = cx.and_then(|cx| position(Location::new(cx, note.location)));
        Some(printable(place.map(|at| format!("{at}: ")).unwrap_or_default() + line))
    };
    error.notes.iter().filter_map(note).collect()
}
