//! All that is to be known of one failure. It is gathered while the process is held at it, since
//! by the time that it proves to be the cause, the IR and its context are gone.

use std::rc::Rc;

use serde::Serialize;

use super::candidates::only_nests;
use super::hang_key::{HangKey, HangKind};
use super::steps::Steps;
use super::texts::{Held, Texts};
use super::tool::Invocation;
use crate::escape::printable;
use crate::history::follow::{Call, Follower};
use crate::ir::{Diagnostic, Location, Snapshot};
use crate::print::{self, Renderer};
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
    pub hang: Option<HangKey>,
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
    pub texts: Texts,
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

#[allow(dead_code)]
impl Identity {
    /// Whether `other` is the same failure.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.kind, &self.signature, &self.hang) == (other.kind, &other.signature, &other.hang)
    }

    /// Whether time ran out though the compiler was getting on with its work.
    pub fn is_slow(&self) -> bool {
        self.hang.as_ref().is_some_and(|hang| hang.kind == HangKind::Slow)
    }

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
            hang: None,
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
            texts: Texts::default(),
        };
        let undecodable = snapshot.undecodable_contexts().into_iter();
        details
            .remarks
            .extend(undecodable.map(|(_, why)| format!("its MLIR cannot be decoded: {why}")));
        let in_pass = |call: &Rc<Call>| call.chain().find(|call| call.is_pass()).cloned();
        let by_op = || follower.running_around(self.pid, triage.current()?);
        let step = self.call.clone().or_else(by_op).as_ref().and_then(in_pass);
        if step.is_none() && self.error.is_some() && details.invocation.driver.is_none() {
            details.remarks.push(LAST_ERROR.into());
        }
        let held = Held { follower, steps, snapshot, triage, pid: self.pid, step };
        details.texts = Texts::collect(&held, &details.invocation, gathering, &mut details.remarks);
        Evidence { report, details }
    }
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
