//! The IR and the input of a failure, from which its files are made.
//!
//! They are printed while the process is held, and wait in spools, so a model's weights take no memory.

mod past;

use std::fs::File;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

pub use self::past::Past;
use super::candidates;
use super::examine::CollectOptions;
use super::steps::Steps;
use crate::diff::{Diff, Side};
use crate::events::{Call, Follower};
use crate::ir::{Entity, Location, Operation, Restorer, Snapshot};
use crate::print::{self, Remarks, Renderer};
use crate::reproduce::{Candidate, CompilerCopy, InputCopy, Invocation};
use crate::save::Spool;
use crate::triage::{Driver, Triage};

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
    pub before: Option<Spool>,
    pub after: Option<Spool>,
    pub diff: Option<String>,
    pub candidates: Arc<[Candidate]>,
    /// Where they can be tried with no tool, or why not.
    pub copy: Option<Result<CompilerCopy, String>>,
    /// For a failure outside any pass.
    pub input: Option<InputCopy>,
    pub core: Option<File>,
}

impl Texts {
    pub fn collect(
        held: &Held,
        invocation: &Invocation,
        collect: CollectOptions,
        remarks: &mut Vec<String>,
    ) -> Self {
        let Held { snapshot, pid, .. } = *held;
        let mut texts = Self::default();
        if collect.core {
            match crate::target::live::dump_core(snapshot.target(), pid) {
                Ok(file) => texts.core = Some(file),
                Err(error) => remarks.push(format!("no core was written: {error}")),
            }
        }
        let added = match &held.step {
            Some(step) => texts.add_step(held, step, collect, remarks),
            None => texts.add_input(held, invocation, collect),
        };
        remarks.extend(added.err().map(|error| format!("not all of the IR was kept: {error}")));
        let is_needed = !texts.candidates.is_empty() && invocation.driver != Some(Driver::Opt);
        if let Some(step) = held.step.as_ref().filter(|_| collect.copies && is_needed) {
            texts.copy = Some(copy(held, step).map_err(|error| error.to_string()));
        }
        texts
    }

    fn add_step(
        &mut self,
        held: &Held,
        step: &Rc<Call>,
        collect: CollectOptions,
        remarks: &mut Vec<String>,
    ) -> io::Result<()> {
        let Held { follower, steps, snapshot: live, .. } = *held;
        let context =
            live.operation(step.op).map(Operation::context).or_else(|| live.contexts().next());
        let context = context.ok_or_else(|| io::Error::other("no MLIRContext can be read"))?;
        let mut restorer = Restorer::new(live.program().shared_target());
        let given = steps.given(step).map(|given| restorer.place(given, None));
        let plans = match collect.reproduces {
            true => candidates::plan(live, steps, step, &mut restorer),
            false => Vec::new(),
        };
        let past = Past::new(follower, step.pid, context, restorer.finish(), collect.print);
        let then = steps.given(step).and_then(|given| past.at(given));
        let (then, now) = (then.as_ref().unwrap_or(&past.now), &past.now);
        let before = match &given {
            Some(given) => {
                readable(Operation::at(&then.cx, given.root()), "what the pass was given")
            }
            None => Err(io::Error::other("what the pass was given was not seen")),
        };
        let after = readable(Operation::at(&now.cx, step.op), "the pass's op");

        if let (Some(given), Ok(before), Ok(after)) = (&given, &before, &after) {
            let options =
                print::Options { locations: false, elide: Some(ELIDED_FROM), ..whole(collect) };
            let [earlier, later] = [then, now].map(|view| view.renderer.with(options));
            let [old, new] =
                print::pair([(&earlier, *before), (&later, *after)], &|op| given.now(op));
            self.diff = Some(Diff::between(Side::plain(&old), Side::plain(&new)).to_string());
        }
        if !collect.reproduces {
            return Ok(());
        }
        if let Ok(before) = &before {
            // Reproducers go back to what earlier and outer passes were given.
            let sequences = step.chain().filter_map(|call| steps.of(call));
            for doubt in sequences.flat_map(|it| &it.given).flat_map(|(_, it)| it.doubts(*before)) {
                remarks.extend((!remarks.contains(&doubt)).then_some(doubt));
            }
        }
        let mut candidates = candidates::print(&past, whole(collect), &plans, collect.reduces)?;
        let cases = candidates.iter_mut().filter_map(|it| it.case.as_mut()?.as_mut().ok());
        cases.for_each(|case| case.suspect = held.triage.location().map(Location::addr));
        self.candidates = candidates.into();
        let before = before.and_then(|op| text(op, &then.renderer));
        let after = after.and_then(|op| text(op, &now.renderer));
        // Either is worth having without the other.
        let before = before.map(|text| self.before = Some(text));
        after.map(|text| self.after = Some(text)).and(before)
    }

    fn add_input(
        &mut self,
        held: &Held,
        invocation: &Invocation,
        collect: CollectOptions,
    ) -> io::Result<()> {
        if !collect.reproduces {
            return Ok(());
        }
        let triage = held.triage;
        let root = triage.current().and_then(|op| op.ancestors().last());
        let renderer = Renderer::new(collect.print);
        self.after = root.map(|op| text(op, &renderer)).transpose()?;
        self.input = InputCopy::take(triage, invocation, &renderer.with(whole(collect)))?;
        Ok(())
    }
}

fn copy(held: &Held, step: &Call) -> io::Result<CompilerCopy> {
    let here = held.follower.here().filter(|here| here.pid == held.pid);
    let tid = here.map_or(step.tid, |here| here.thread.tid);
    let op = held.snapshot.operation(step.op).ok_or(io::Error::other("its op cannot be read"))?;
    CompilerCopy::new(&held.follower.tracees, held.pid, tid, op)
}

/// The size of a constant that a diff leaves out.
const ELIDED_FROM: u64 = 64;

/// How a reproducer is printed: all of it, in the form that any IR has.
fn whole(collect: CollectOptions) -> print::Options {
    print::Options { custom: false, locations: true, elide: None, ..collect.print }
}

fn readable<'c>(op: crate::ir::Result<Operation<'c>>, what: &str) -> io::Result<Operation<'c>> {
    op.map_err(|damage| io::Error::other(format!("{what} cannot be read: {damage}")))
}

fn text(op: Operation, renderer: &Renderer) -> io::Result<Spool> {
    Ok(Spool::of(|out| renderer.dump(Entity::Operation(op), &Remarks::default(), out))?.0)
}
