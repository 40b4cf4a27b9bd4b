//! What has happened in a process and is not yet written.
//!
//! Printing needs the process held and a sandbox started, which costs far more than a pass. So
//! states wait as captures, and many are printed at one stop while their context still lives.

use std::hash::BuildHasher;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::output::{Item, Output};
use super::states::State;
use super::texts::Texts;
use super::weights::Weights;
use crate::debuginfo::Program;
use crate::events::rewrites::Work;
use crate::events::{CopiedOp, Follower, PassInfo};
use crate::ir::{Context, Operation, Placed, Restorer};
use crate::print::{self, Listing, Renderer};
use crate::target::Addr;
use crate::traces::records::{CostRow, PipelineRecord, Record, StepRecord};
use crate::traces::syntax::RESOURCE;
use crate::traces::{Ir, Op, Origin, Pass, Version};

const PRINTED_AT_ONCE: usize = 64;

pub enum Pending {
    /// Its pass may still have to be asked for its options.
    Step {
        record: Box<StepRecord>,
        pass: Rc<PassInfo>,
        states: [Option<Rc<State>>; 2],
    },
    Work {
        step: u64,
        context: Arc<Context>,
        work: Work,
    },
    Costs {
        step: u64,
        rows: Vec<CostRow>,
    },
    Pipeline {
        id: u64,
        state: Rc<State>,
    },
    /// One that may be needed when the process is gone.
    State(Rc<State>),
}

#[derive(Default)]
pub struct Batch {
    items: Vec<Pending>,
    /// Roughly how many bytes they hold.
    pub size: usize,
}

/// What all batches share.
pub struct Printing {
    pub options: print::Options,
    pub output: Output,
    pub versions: u64,
    pub weights: Weights,
    pub warnings: Vec<String>,
    /// The warnings that say that attempts were missed.
    unseen: Vec<String>,
}

impl Printing {
    pub fn new(options: print::Options, output: Output) -> Self {
        let (versions, weights, warnings, unseen) = Default::default();
        Self { options, output, versions, weights, warnings, unseen }
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            log::debug!("the trace has a gap: {warning}");
            self.output.send(Item::Record(Record::Warning(warning.clone())));
            self.output.flush();
            self.warnings.push(warning);
        }
    }

    /// Warns of a gap in which patterns or folds may have been tried.
    pub fn warn_unseen(&mut self, warning: String) {
        if !self.unseen.contains(&warning) {
            self.warn(warning.clone());
            self.output.send(Item::Record(Record::Unseen(warning.clone())));
            self.output.flush();
            self.unseen.push(warning);
        }
    }
}

/// A held process with the captures in it, and what has been printed of it.
struct View {
    program: Arc<Program>,
    contexts: FxHashMap<Addr, Rc<Context>>,
    renderer: Renderer,
}

impl View {
    fn new(program: Arc<Program>, options: print::Options) -> Self {
        Self { program, contexts: FxHashMap::default(), renderer: Renderer::new(options) }
    }

    fn context(&mut self, earlier: &Context) -> Rc<Context> {
        let later = || Rc::new(earlier.later(self.program.clone()));
        self.contexts.entry(earlier.addr()).or_insert_with(later).clone()
    }

    fn close(self, printing: &mut Printing) {
        self.renderer.warnings().into_iter().for_each(|warning| printing.warn(warning.to_string()));
    }

    /// Writes states of process `pid` that share a context.
    fn write_all(
        &mut self,
        pid: u32,
        states: &[(&State, Placed)],
        texts: &mut Texts,
        printing: &mut Printing,
    ) {
        let Some(cx) = states.first().map(|it| self.context(&it.0.context)) else { return };
        let roots = states.iter().map(|it| Some((it, Operation::at(&cx, it.1.root()).ok()?)));
        let roots: Vec<_> = roots.flatten().collect();
        if roots.len() < states.len() {
            printing.warn("some steps lack their IR: its op is damaged".into());
        }
        let ops: Vec<_> = roots.iter().map(|(it, op)| (*op, it.0.unverified.is_none())).collect();
        for (((state, placed), root), listing) in
            roots.iter().zip(self.renderer.listings_without_data(&ops))
        {
            let write = |listing| Self::write(pid, *root, state, placed, listing, texts, printing);
            if let Err(error) = listing.and_then(write) {
                printing.warn(format!("some steps lack their IR: {error}"));
            }
        }
    }

    fn write(
        pid: u32,
        root: Operation,
        state: &State,
        placed: &Placed,
        listing: Listing,
        texts: &mut Texts,
        printing: &mut Printing,
    ) -> io::Result<()> {
        if let Some(why) = &listing.generic_since {
            printing.warn(format!("some IR is in generic form: {why}"));
        }
        let (cx, Printing { weights, output, versions, .. }) = (root.context(), &mut *printing);
        if listing.text.contains(RESOURCE) {
            weights.note_resources(pid, root, *versions + 1, output);
        }
        let data = listing
            .left_out
            .into_iter()
            .map(|(at, data)| Ok((at, weights.id(pid, cx, data, output)?)));
        let data = data.collect::<io::Result<Vec<_>>>()?;
        let mut line = 0;
        let op = |(&CopiedOp { op, depth, .. }, origin): (_, &Arc<Origin>)| {
            let lines = placed.now(op.addr).and_then(|at| listing.lines.get(&at).cloned());
            let lines = lines.unwrap_or(line..line);
            line = lines.start;
            let named = texts.op(cx, op);
            Op {
                id: op.id,
                name: named.name,
                location: named.location,
                depth,
                lines,
                origin: Origin::clone(origin),
            }
        };
        let ops = state.copy.ops.iter().zip(&state.origins).map(op).collect();
        printing.versions += 1;
        let version = Version { id: printing.versions, ops: state.copy.ops.len() };
        state.printed.set(Some((version, FxBuildHasher.hash_one((&listing.text, &data)))));
        let ir = Ir::new(listing.text, ops, listing.fidelity);
        printing.output.send(Item::Ir(version.id, ir, data));
        Ok(())
    }
}

impl Pending {
    fn states(&self) -> impl Iterator<Item = &Rc<State>> {
        let states = match self {
            Self::Step { states, .. } => states.each_ref().map(Option::as_ref),
            Self::Pipeline { state, .. } | Self::State(state) => [Some(state), None],
            Self::Work { .. } | Self::Costs { .. } => [None, None],
        };
        states.into_iter().flatten()
    }
}

impl Batch {
    pub fn push(&mut self, item: Pending) {
        /// Roughly what a rewrite's lists of ops take.
        const LISTS: usize = 256;
        self.size += match &item {
            Pending::Work { work, .. } => {
                2 * size_of_val(&work.attempts[..])
                    + size_of_val(&work.rewrites[..])
                    + LISTS * (work.rewrites.len() + work.edits.len())
            }
            Pending::Costs { rows, .. } => size_of_val(&rows[..]),
            _ => 2 * size_of::<StepRecord>(),
        };
        self.items.push(item);
    }

    /// Holds process `pid`, and writes everything.
    pub fn flush(&mut self, follower: &mut Follower, pid: u32, printing: &mut Printing) {
        if self.items.is_empty() {
            return;
        }
        let mut restorer = Restorer::new(follower.hold(pid).program().shared_target());
        let (mut states, mut seen) = (Vec::new(), FxHashSet::default());
        let mut arounds = FxHashMap::default();
        for state in self.items.iter().flat_map(Pending::states) {
            if state.printed.get().is_some() || !seen.insert(Rc::as_ptr(state)) {
                continue;
            }
            let mut outer = None;
            for copy in state.unverified.iter().flatten() {
                let key = Some(Rc::as_ptr(copy));
                if !arounds.contains_key(&key) {
                    let placed = restorer.place(&copy.capture, arounds.get(&outer));
                    arounds.insert(key, placed);
                }
                outer = key;
            }
            states.push((&**state, restorer.place(&state.copy.capture, arounds.get(&outer))));
        }
        let (restored, options) = (restorer.finish(), printing.options);
        let mut present =
            View::new(follower.snapshot(pid, restored.clone()).program().clone(), options);
        follower.ask_passes(pid, &present.program, &present.renderer);
        let mut texts = Texts::default();
        // The writer works on one part while the next is printed.
        let parts = states.chunks(PRINTED_AT_ONCE);
        let are_alike = |a: &(&State, _), b: &(&State, _)| {
            a.0.context.addr() == b.0.context.addr()
                && a.0.copy.capture.moment() == b.0.copy.capture.moment()
        };
        for alike in parts.flat_map(|part| part.chunk_by(are_alike)) {
            let capture = &alike[0].0.copy.capture;
            if capture.moment().is_past() {
                // States from before a type was changed need a view, and so a sandbox, of their own.
                let past = follower.snapshot(pid, capture.rewind(restored.clone()));
                let mut view = View::new(past.program().clone(), options);
                view.write_all(pid, alike, &mut texts, printing);
                view.close(printing);
            } else {
                present.write_all(pid, alike, &mut texts, printing);
            }
        }
        for item in &self.items {
            match item {
                Pending::Work { step, context, work } => {
                    let cx = present.context(context);
                    let attempts = work.attempts.iter().map(|it| texts.attempt(&cx, it)).collect();
                    let rewrites = work.rewrites.iter().map(|it| texts.rewrite(&cx, it)).collect();
                    let edits = work.edits.iter().map(|it| texts.edit(&cx, it)).collect();
                    printing.output.send(Item::Work(*step, attempts, rewrites, edits));
                }
                _ => write_printed(item, printing),
            }
        }
        present.close(printing);
        printing.output.flush();
        drop((states, arounds));
        *self = Self::default();
    }

    /// Writes what can be once its context is gone. `why` says what happened to that.
    pub fn abandon(self, why: &str, printing: &mut Printing) {
        let is_lost = |item: &&Pending| {
            matches!(item, Pending::Work { .. })
                || item.states().any(|it| it.printed.get().is_none())
        };
        if self.items.iter().any(|item| is_lost(&item)) {
            printing.warn_unseen(format!("{why}, so its last steps lack their IR and patterns"));
        }
        self.items.iter().for_each(|item| write_printed(item, printing));
        printing.output.flush();
    }
}

fn write_printed(item: &Pending, printing: &mut Printing) {
    match item {
        Pending::Step { record, pass, states } => write_step(
            StepRecord { pass: Pass::of(&pass.name()), ..StepRecord::clone(record) },
            states,
            printing,
        ),
        Pending::Pipeline { id, state } => {
            if let Some((after, _)) = state.printed.get() {
                printing
                    .output
                    .send(Item::Record(Record::Pipeline(PipelineRecord { id: *id, after })));
            }
        }
        Pending::Costs { step, rows } if !rows.is_empty() => {
            printing.output.send(Item::Costs(*step, rows.clone()))
        }
        Pending::Work { .. } | Pending::Costs { .. } | Pending::State(_) => {}
    }
}

fn write_step(record: StepRecord, states: &[Option<Rc<State>>; 2], printing: &mut Printing) {
    let [before, after] = states.each_ref().map(|state| state.as_ref()?.printed.get());
    let changed = match before.zip(after) {
        Some((before, after)) => before.1 != after.1,
        None => record.changed,
    };
    let [before, after] = [before, after].map(|printed| Some(printed?.0));
    printing
        .output
        .send(Item::Record(Record::Step(StepRecord { changed, before, after, ..record }.into())));
}
