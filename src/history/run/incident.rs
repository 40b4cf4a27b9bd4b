//! All that is to be known of one failure. It is gathered while the process is held at it, since
//! by the time that it proves to be the cause, the IR and its context are gone.

use std::fs::File;
use std::path::PathBuf;
use std::rc::Rc;

use serde::Serialize;

use super::candidates::{self, Candidate, only_nests};
use super::parsed::text_being_parsed;
use super::steps::Steps;
use super::tool::Invocation;
use crate::escape::printable;
use crate::history::diff::{Diff, Side};
use crate::history::follow::{Call, Follower};
use crate::ir::{Diagnostic, Entity, Location, Operation, Restorer, Snapshot};
use crate::print::{self, Remarks, Renderer};
use crate::target::Addr;
use crate::triage::{CrashReport, Facts, Task, Triage, position};

const LAST_ERROR: &str =
    "this is MLIR's last error; the program may have dealt with it, and failed of something else";

/// How a compiler failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FailureKind {
    /// A fault or an abort, even one that a handler swallowed.
    Crash,
    /// An error diagnostic, or a pass that failed without one.
    Error,
    /// It ran out of time, or was interrupted.
    Hang,
}

/// What tells one failure from another.
#[derive(Clone, Debug)]
pub struct Identity {
    pub kind: FailureKind,
    pub signature: String,
    pub pass: Option<String>,
    pub op: Option<String>,
    pub task: Option<Task>,
}

pub struct Incident {
    pub identity: Identity,
    /// Absent from a replay's.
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
    /// The patterns that a hang repeats, or else the function that it stays in.
    pub cycle: Vec<String>,
    pub stays_in: Option<String>,
    /// What the pass was given, the same op at the failure, and the hunks between them.
    pub before: Option<String>,
    pub after: Option<String>,
    pub diff: Option<String>,
    pub candidates: Vec<Candidate>,
    /// For a failure outside any pass: the input file's name and text, the text that was being
    /// parsed, and the root with its locations.
    pub input: Option<(PathBuf, Vec<u8>)>,
    pub parsed: Option<Vec<u8>>,
    pub root: Option<String>,
    pub core: Option<File>,
}

/// What to gather besides the identity.
#[derive(Clone, Copy)]
pub struct Gathering {
    pub print: print::Options,
    pub reproduces: bool,
    pub reduces: bool,
    pub core: bool,
}

/// A failure that has just been seen.
pub struct Sighting<'a> {
    pub kind: FailureKind,
    pub pid: u32,
    /// `None` if the thread to blame is for triage to find.
    pub tid: Option<u32>,
    /// The innermost call that it is known to have happened in.
    pub call: Option<Rc<Call>>,
    pub error: Option<&'a Diagnostic>,
    /// What a crash has in place of a signal, such as a sanitizer's summary.
    pub summary: Option<&'a str>,
}

impl Identity {
    /// Whether MLIR was at work.
    pub fn is_in_mlir(&self) -> bool {
        self.pass.is_some() || self.task.is_some() || self.op.is_some()
    }
}

impl Sighting<'_> {
    pub fn new(kind: FailureKind, pid: u32, tid: Option<u32>, call: Option<Rc<Call>>) -> Self {
        Self { kind, pid, tid, call, error: None, summary: None }
    }

    /// Holds the process and looks at it. `is_wanted` may spare the work of gathering.
    pub fn examine(
        self,
        follower: &mut Follower,
        steps: &Steps,
        gathering: Option<Gathering>,
        is_wanted: impl FnOnce(&Triage) -> bool,
    ) -> Option<Incident> {
        let snapshot = follower.hold(self.pid);
        let exec = gathering.is_none_or(|it| it.print.exec);
        let renderer = Renderer::new(print::Options { exec, custom: exec, ..Default::default() });
        let cx = self.error.and_then(|error| snapshot.context_of_storage(error.location));
        let error = self.error.zip(cx).map(|(it, cx)| (it.location, renderer.diagnostic(cx, it)));
        let error = error.or(self.summary.map(|text| (Addr::NULL, text.into())));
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
        is_wanted(&triage).then_some(())?;
        let identity = Identity {
            kind: self.kind,
            signature: triage.signature(),
            pass: triage
                .pass()
                .map(|pass| crate::triage::PassName::brief(pass, &renderer).label().into()),
            op: triage.op().map(|op| op.name().to_string()),
            task: triage.task(),
        };
        let gather = |gathering| {
            Box::new(self.gather(follower, steps, &snapshot, &triage, &renderer, gathering))
        };
        Some(Incident { identity, evidence: gathering.map(gather) })
    }

    fn gather(
        &self,
        follower: &Follower,
        steps: &Steps,
        snapshot: &Snapshot,
        triage: &Triage,
        renderer: &Renderer,
        gathering: Gathering,
    ) -> Evidence {
        let invocation = Invocation::of(self.pid, triage);
        let lacks =
            |name| format!("this build has no {name} to stop at, so its calls were not seen");
        let missing =
            follower.compilers().any(|it| it == self.pid).then(|| follower.missing(self.pid));
        let report = CrashReport::of(triage, renderer).with_sources(triage, &invocation.directory);
        let mut details = Details {
            notes: self.error.map(|error| notes(snapshot, renderer, error)).unwrap_or_default(),
            remarks: missing.into_iter().flatten().map(lacks).collect(),
            invocation,
            cycle: Vec::new(),
            stays_in: None,
            before: None,
            after: None,
            diff: None,
            candidates: Vec::new(),
            input: None,
            parsed: None,
            root: None,
            core: None,
        };
        let undecodable = snapshot.undecodable_contexts().into_iter();
        details
            .remarks
            .extend(undecodable.map(|(_, why)| format!("its MLIR cannot be decoded: {why}")));
        if gathering.core {
            match crate::target::live::dump_core(snapshot.target(), self.pid) {
                Ok(file) => details.core = Some(file),
                Err(error) => details.remarks.push(format!("no core was written: {error}")),
            }
        }
        let in_pass = |call: &Rc<Call>| call.chain().find(|call| call.is_pass()).cloned();
        let by_op = || follower.running_around(self.pid, triage.current()?);
        match self.call.clone().or_else(by_op).as_ref().and_then(in_pass) {
            Some(step) => _ = details.add_step(follower, steps, snapshot, &step, gathering),
            None => {
                details.parsed = text_being_parsed(snapshot);
                details.input = details.invocation.input(details.parsed.as_deref());
                if self.error.is_some() && details.invocation.driver.is_none() {
                    details.remarks.push(LAST_ERROR.into());
                }
                details.add_root(triage.current().and_then(|op| op.ancestors().last()), gathering);
            }
        }
        let cases = details.candidates.iter_mut().filter_map(|it| it.case.as_mut()?.as_mut().ok());
        cases.for_each(|case| case.suspect = triage.location().map(Location::addr));
        Evidence { report, details }
    }
}

impl Details {
    fn add_step(
        &mut self,
        follower: &Follower,
        steps: &Steps,
        live: &Snapshot,
        step: &Rc<Call>,
        gathering: Gathering,
    ) -> Option<()> {
        let context =
            live.operation(step.op).map(Operation::context).or_else(|| live.contexts().next())?;
        let mut restorer = Restorer::new(live.program().shared_target());
        let given = steps.given(step).map(|given| restorer.place(given, None).root());
        let plans =
            gathering.reproduces.then(|| candidates::plan(live, steps, step, &mut restorer));
        let snapshot = follower.snapshot(step.pid, restorer.finish());
        let cx = &context.later(snapshot.program().clone());
        let (before, after) =
            (given.and_then(|at| Operation::at(cx, at).ok()), Operation::at(cx, step.op).ok());

        let renderer = Renderer::new(gathering.print);
        (self.before, self.after) =
            (before.map(|op| text(op, &renderer)), after.map(|op| text(op, &renderer)));
        // Invalid IR falls back to generic form, and the two forms have no line in common.
        let plain = print::Options {
            custom: false,
            locations: false,
            elide: Some(ELIDED_FROM),
            ..gathering.print
        };
        let renderer = Renderer::new(plain);
        self.diff = before.zip(after).map(|(before, after)| {
            let (before, after) = (text(before, &renderer), text(after, &renderer));
            Diff::between(Side::plain(&before), Side::plain(&after)).to_string()
        });
        self.candidates =
            candidates::print(cx, &Renderer::new(whole(gathering)), &plans?, gathering.reduces);
        Some(())
    }

    fn add_root(&mut self, root: Option<Operation>, gathering: Gathering) {
        self.after = root.map(|op| text(op, &Renderer::new(gathering.print)));
        self.root = root.map(|op| text(op, &Renderer::new(whole(gathering))));
    }
}

/// The size of a constant that a diff leaves out.
const ELIDED_FROM: u64 = 64;

/// How a reproducer is printed: all of it, in the form that any IR has.
fn whole(gathering: Gathering) -> print::Options {
    print::Options { custom: false, locations: true, elide: None, ..gathering.print }
}

fn text(op: Operation, renderer: &Renderer) -> String {
    let mut bytes = Vec::new();
    // Memory takes every write.
    let _ = renderer.dump(Entity::Operation(op), &Remarks::default(), &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

fn notes(snapshot: &Snapshot, renderer: &Renderer, error: &Diagnostic) -> Vec<String> {
    let Some(cx) = snapshot.context_of_storage(error.location) else { return Vec::new() };
    let note = |note: &Diagnostic| {
        let text = renderer.diagnostic(cx, note);
        let line = text.lines().next().filter(|line| !line.starts_with("see current operation"))?;
        let place = position(Location::new(cx, note.location)).map(|at| format!("{at}: "));
        Some(printable(place.unwrap_or_default() + line))
    };
    error.notes.iter().filter_map(note).collect()
}
