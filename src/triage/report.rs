//! `irdump crash`, as a value. `text` displays it.

use std::path::Path;

use serde::Serialize;

use super::activity::Task;
use super::backtrace::{FrameRow, Namer, row_name};
use super::cause::is_at_breakpoint;
use super::evidence::{Claim, Evidence};
use super::kernel::Kernel;
use super::python;
use super::source::{Build, SourceLine};
use super::summary::{position, title};
use super::suspects::Suspects;
use super::{ThreadState, Triage};
use crate::debuginfo::StackEnd;
use crate::discover::looks_freed;
use crate::ir::{Entity, Location, Operation, OperationName, OperationState, Pass};
use crate::print::{Line, PassName, Renderer};
use crate::runtime::python::PythonFrame;
use crate::secrets::mask_text;
use crate::target::Addr;

const OP_WIDTH: usize = 200;
const LOCATION_WIDTH: usize = 1000;
/// How many ops are shown on each side of the op.
const NEIGHBOURS: usize = 2;

/// Why a process died or where it stands, and what each thread was doing.
#[derive(Serialize)]
pub struct CrashReport {
    pub signal: Option<String>,
    pub(super) cause: Option<&'static str>,
    /// Whether a debugger had stopped it at a breakpoint.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) breakpoint: bool,
    pub(super) fault_address: Option<Addr>,
    pub message: Option<Line>,
    pub(super) command_line: Vec<Line>,
    pub signature: String,
    pub kernel: Option<Kernel>,
    /// The frames that the culprit works for, innermost first, or why they are not known.
    pub(super) python: Vec<PythonFrame>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) python_unknown: Option<String>,
    pub threads: Vec<ThreadReport>,
    /// Whether it is about a diagnostic, and so about no signal.
    #[serde(skip)]
    pub(super) is_error: bool,
    /// Why it is incomplete, if it is.
    #[serde(skip)]
    pub gap: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) builds: Vec<Build>,
}

#[derive(Serialize)]
pub struct ThreadReport {
    pub tid: u32,
    pub faulted: bool,
    /// Whether it is the thread that the signature and the summary speak of.
    pub culprit: bool,
    /// False if it only waits, with no pass or op of its own.
    pub busy: bool,
    pub pass: Option<PassReport>,
    /// Set if it is the culprit, and may have had a pass that was not found.
    #[serde(skip)]
    pub(super) why_pass_is_unknown: Option<String>,
    /// The passes that run that one, innermost first.
    pub outer_passes: Vec<PassReport>,
    pub task: Option<Task>,
    pub pattern: Option<String>,
    pub op: Option<Suspect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    pub candidates: Vec<OpReport>,
    pub frames: Vec<FrameRow>,
    /// For the culprit: what could not be looked at, and may hold a better op or a pattern.
    pub unseen: Vec<String>,
    /// How many there are before recursion is folded.
    pub frame_count: usize,
    /// Why the frames end before the stack does.
    pub truncated: Option<String>,
}

#[derive(Serialize)]
pub struct PassReport {
    #[serde(flatten)]
    pub name: PassName,
    /// The op that it runs on.
    pub anchor: String,
    /// Whether no frame of this thread is known to run it.
    pub inferred: bool,
}

#[derive(Serialize)]
pub struct OpReport {
    pub name: String,
    pub location: Line,
    /// The same, cut to fit a line.
    #[serde(skip)]
    pub(super) short_location: Line,
    /// `None` for an op that is still being parsed or built.
    pub address: Option<Addr>,
    /// The first file, line and column in its location.
    pub position: Option<String>,
    pub function: Option<String>,
    pub erased: bool,
    /// The kind of evidence that speaks for it, and the same in a sentence.
    pub evidence: &'static str,
    pub reason: String,
}

/// The likeliest op, with the IR around it.
#[derive(Serialize)]
pub struct Suspect {
    #[serde(flatten)]
    pub op: OpReport,
    pub known: bool,
    pub before: Vec<Line>,
    pub text: Option<Line>,
    pub after: Vec<Line>,
}

impl CrashReport {
    pub fn of(triage: &Triage, renderer: &Renderer) -> Self {
        let (snapshot, cause) = (triage.snapshot, triage.cause.as_ref());
        // As in the debuggers, all ops and values are cut from one listing of their function, so
        // a value has the same name in the excerpt and among the variables.
        let renderer = &renderer.summarising(renderer.options().custom);
        let mut namer = Namer::new(snapshot, renderer);
        let thread = |state: &ThreadState| {
            let is_culprit = triage.culprit().is_some_and(|it| std::ptr::addr_eq(it, state));
            ThreadReport {
                why_pass_is_unknown: is_culprit.then(|| triage.why_pass_is_unknown()).flatten(),
                unseen: if is_culprit { triage.blind_spots() } else { Vec::new() },
                ..ThreadReport::new(state, is_culprit, renderer, &mut namer)
            }
        };
        let python = triage.python();
        Self {
            kernel: triage.kernel(),
            python_unknown: python.as_ref().err().cloned(),
            python: python.unwrap_or_default(),
            signal: cause.map(|cause| cause.name()),
            cause: cause.and_then(|cause| cause.meaning()),
            breakpoint: cause.is_none()
                && triage.diagnostic.is_none()
                && !triage.is_culprit_given
                && (triage.threads.first())
                    .is_some_and(|state| is_at_breakpoint(snapshot.program(), &state.stack)),
            fault_address: cause.and_then(|cause| cause.address()),
            message: triage.message(),
            command_line: Line::command_line(snapshot.target().process()),
            signature: triage.signature(),
            threads: triage.threads.iter().map(thread).collect(),
            is_error: triage.diagnostic.is_some(),
            gap: triage.gap(),
            builds: Vec::new(),
        }
    }

    /// Adds the compiler's build, and the source line. Relative paths start at `directory`.
    pub fn with_sources(mut self, triage: &Triage, directory: &Path) -> Self {
        self.builds = triage.builds();
        if let Some(thread) = self.threads.iter_mut().find(|thread| thread.culprit) {
            thread.source = triage.source_line(directory);
        }
        self
    }

    /// Where the op to blame comes from, or else the user's innermost line of Python.
    pub fn position(&self) -> Option<String> {
        let op = self.threads.iter().find(|thread| thread.culprit).and_then(|it| it.op.as_ref());
        let frame = || self.python.iter().find(|it| python::is_users(it)).map(python::describe);
        op.and_then(|it| it.op.position.clone()).or_else(frame)
    }

    pub fn message(&self) -> Option<&str> {
        self.message.as_ref().map(|line| &*line.text)
    }
}

impl ThreadReport {
    fn new(state: &ThreadState, culprit: bool, renderer: &Renderer, namer: &mut Namer) -> Self {
        let ThreadState { activity, suspects, stack, .. } = state;
        let mut passes = activity
            .passes
            .iter()
            .map(|&pass| PassReport::new(pass, activity.is_inferred, renderer));
        Self {
            tid: state.thread.tid,
            faulted: state.faulted,
            culprit,
            busy: culprit || state.is_busy(),
            pass: passes.next(),
            why_pass_is_unknown: None,
            outer_passes: passes.collect(),
            task: activity.task,
            pattern: activity.pattern(),
            op: (suspects.best().map(|claim| Suspect::new(claim, suspects, renderer)))
                .or_else(|| Some(Suspect::unfinished(suspects.unfinished?, renderer))),
            source: None,
            candidates: suspects
                .others()
                .iter()
                .map(|it| OpReport::new(it, suspects, renderer))
                .collect(),
            unseen: Vec::new(),
            frames: namer.rows(state.frames(), culprit),
            frame_count: state.frames().len(),
            truncated: (stack.end != StackEnd::Outermost).then(|| stack.end.to_string()),
        }
    }
}

impl PassReport {
    fn new(pass: Pass, inferred: bool, renderer: &Renderer) -> Self {
        let mut name = PassName::full(pass.context(), pass.addr(), renderer);
        // The last option's value ends before the brace.
        name.pipeline = name.pipeline.map(|text| match text.strip_suffix('}') {
            Some(open) => mask_text(open) + "}",
            None => mask_text(&text),
        });
        Self { name, anchor: title(pass.operation()), inferred }
    }
}

impl OpReport {
    fn new(claim: &Claim, suspects: &Suspects, renderer: &Renderer) -> Self {
        let Claim { op, ref evidence, .. } = *claim;
        let inline_depth = match evidence {
            Evidence::Variable { inline_depth, .. } => Some(*inline_depth),
            _ => None,
        };
        let program = op.context().program();
        let holder = suspects.frame_of(claim).map(|it| row_name(program, it, inline_depth));
        let function = op.parent().ok().flatten().map(Operation::enclosing_function);
        Self {
            address: Some(op.addr()),
            function: function.map(title),
            erased: looks_freed(op),
            evidence: evidence.kind(),
            reason: evidence.reason(&holder.unwrap_or_default()),
            ..Self::unfinished(op.name(), op.location(), renderer)
        }
    }

    fn unfinished(name: &OperationName, location: Location, renderer: &Renderer) -> Self {
        Self {
            name: name.to_string(),
            location: renderer.summary(Entity::Location(location), LOCATION_WIDTH),
            short_location: renderer.summary(Entity::Location(location), OP_WIDTH),
            address: None,
            position: position(location),
            function: None,
            erased: false,
            evidence: Evidence::Unfinished.kind(),
            reason: Evidence::Unfinished.reason(""),
        }
    }
}

impl Suspect {
    fn unfinished(state: OperationState, renderer: &Renderer) -> Self {
        let op = OpReport::unfinished(state.name, state.location, renderer);
        Self { op, known: false, before: Vec::new(), text: None, after: Vec::new() }
    }

    fn new<'c>(claim: &Claim<'c>, suspects: &Suspects, renderer: &Renderer) -> Self {
        let (op, known) = (claim.op, suspects.is_known);
        let beside = |step: fn(Operation<'c>) -> Option<Operation<'c>>| {
            std::iter::successors(step(op), move |&op| step(op)).take(NEIGHBOURS)
        };
        let report = OpReport::new(claim, suspects, renderer);
        let mut ops: Vec<_> = beside(Operation::previous).collect();
        ops.reverse();
        let index = ops.len();
        ops.extend((!report.erased).then_some(op).into_iter().chain(beside(Operation::next)));
        let line = |&op: &Operation| renderer.summary(Entity::Operation(op), OP_WIDTH);
        let mut lines: Vec<_> = ops.iter().map(line).collect();
        let before = lines.drain(..index).collect();
        let text = (!report.erased).then(|| lines.remove(0));
        Self { op: report, known, before, text, after: lines }
    }
}
