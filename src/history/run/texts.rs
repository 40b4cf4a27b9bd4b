//! The IR and the input of a failure, from which its files are made.

use std::fs::File;
use std::path::PathBuf;
use std::rc::Rc;

use super::candidates::{self, Candidate};
use super::incident::Gathering;
use super::parsed::text_being_parsed;
use super::steps::Steps;
use super::tool::Invocation;
use crate::history::diff::{Diff, Side};
use crate::history::follow::{Call, Follower};
use crate::ir::{Entity, Location, Operation, Restorer, Snapshot};
use crate::print::{self, Remarks, Renderer};
use crate::triage::Triage;

/// A process that is held at its failure.
pub struct Held<'a> {
    pub follower: &'a Follower,
    pub steps: &'a Steps,
    pub snapshot: &'a Snapshot,
    pub triage: &'a Triage<'a>,
    pub pid: u32,
    /// The pass that failed.
    pub step: Option<Rc<Call>>,
}

#[derive(Default)]
pub struct Texts {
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

impl Texts {
    pub fn collect(
        held: &Held,
        invocation: &Invocation,
        gathering: Gathering,
        remarks: &mut Vec<String>,
    ) -> Self {
        let Held { follower, steps, snapshot, triage, pid, .. } = *held;
        let mut texts = Self::default();
        if gathering.core {
            match crate::target::live::dump_core(snapshot.target(), pid) {
                Ok(file) => texts.core = Some(file),
                Err(error) => remarks.push(format!("no core was written: {error}")),
            }
        }
        match &held.step {
            Some(step) => _ = texts.add_step(follower, steps, snapshot, step, gathering),
            None => {
                texts.parsed = text_being_parsed(snapshot);
                texts.input = invocation.input(texts.parsed.as_deref());
                texts.add_root(triage.current().and_then(|op| op.ancestors().last()), gathering);
            }
        }
        let cases = texts.candidates.iter_mut().filter_map(|it| it.case.as_mut()?.as_mut().ok());
        cases.for_each(|case| case.suspect = triage.location().map(Location::addr));
        texts
    }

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
