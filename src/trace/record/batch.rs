//! What has happened in a process and is not yet written.
//!
//! Printing needs the process held and a sandbox started, which costs far more than a pass. So
//! states wait as captures, and many are printed at one stop while their context still lives.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::identity::Row;
use super::output::{Item, Output};
use super::passes::describe;
use super::weights::Weights;
use crate::debuginfo::Program;
use crate::escape::printable;
use crate::events::Follower;
use crate::ir::{
    Capture, Context, Entity, Location, Moment, Operation, OperationName, Placed, Restorer,
};
use crate::print::{self, Renderer};
use crate::target::Addr;
use crate::traces::records::{PipelineRecord, Record, StepRecord};
use crate::traces::{Attempt, Ir, Op, Version};

const LOCATION_WIDTH: usize = 400;

/// One state of an op's IR.
pub struct State {
    pub context: Rc<Context>,
    pub capture: Rc<Capture>,
    /// For a state that no verifier has passed, what its op lay in, outermost first.
    pub unverified: Option<Vec<Rc<Capture>>>,
    pub rows: Vec<Row>,
    pub fingerprint: u64,
    /// With a hash of its text.
    pub printed: Cell<Option<(Version, u64)>>,
}

impl State {
    pub fn size(&self) -> usize {
        self.capture.size() + size_of_val(&self.rows[..])
    }
}

/// An [`Attempt`] whose op's name and location are still addresses.
pub struct Tried {
    pub pattern: Arc<str>,
    pub op: u64,
    pub name: Addr,
    pub location: Addr,
    pub applied: Option<bool>,
    pub reason: Option<Arc<str>>,
}

#[expect(clippy::large_enum_variant, reason = "nearly all are steps")]
pub enum Pending {
    /// With its pass, if that is still to be asked for its options.
    Step {
        record: StepRecord,
        pass: Option<(Rc<Context>, Addr)>,
        states: [Option<Rc<State>>; 2],
    },
    Attempts {
        step: u64,
        context: Rc<Context>,
        tried: Vec<Tried>,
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
            self.warnings.push(warning);
        }
    }

    /// Warns of a gap in which patterns or folds may have been tried.
    pub fn warn_unseen(&mut self, warning: String) {
        if !self.unseen.contains(&warning) {
            self.warn(warning.clone());
            self.output.send(Item::Record(Record::Unseen(warning.clone())));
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

    /// Writes a state of process `pid`.
    fn write(
        &mut self,
        pid: u32,
        state: &State,
        placed: &Placed,
        texts: &mut Texts,
        printing: &mut Printing,
    ) -> io::Result<()> {
        let cx = self.context(&state.context);
        let root =
            Operation::at(&cx, placed.root()).map_err(|_| io::Error::other("its op is damaged"))?;
        let listing = self.renderer.listing_without_data(root, state.unverified.is_none())?;
        if let Some(why) = &listing.generic_since {
            printing.warn(format!("some IR is in generic form: {why}"));
        }
        let Printing { weights, output, .. } = printing;
        let data = listing
            .left_out
            .into_iter()
            .map(|(at, data)| Ok((at, weights.id(pid, &cx, data, output)?)));
        let data = data.collect::<io::Result<Vec<_>>>()?;
        let mut line = 0;
        let op = |row: &Row| {
            let lines = placed.now(row.addr).and_then(|at| listing.lines.get(&at).cloned());
            let lines = lines.unwrap_or(line..line);
            line = lines.start;
            let (name, location) = texts.of(&cx, row.name, row.location);
            Op {
                id: row.id,
                name,
                location,
                depth: row.depth,
                lines,
                origin: (*row.origin).clone(),
            }
        };
        let ops = state.rows.iter().map(op).collect();
        printing.versions += 1;
        let version = Version { id: printing.versions, ops: state.rows.len() };
        state.printed.set(Some((version, FxBuildHasher.hash_one((&listing.text, &data)))));
        let ir = Ir { text: listing.text, ops, fidelity: listing.fidelity };
        printing.output.send(Item::Ir(version.id, ir, data));
        Ok(())
    }
}

impl Pending {
    fn states(&self) -> impl Iterator<Item = &Rc<State>> {
        let states = match self {
            Self::Step { states, .. } => states.each_ref().map(Option::as_ref),
            Self::Pipeline { state, .. } | Self::State(state) => [Some(state), None],
            Self::Attempts { .. } => [None, None],
        };
        states.into_iter().flatten()
    }
}

impl Batch {
    pub fn push(&mut self, item: Pending) {
        self.size += 2 * size_of::<Pending>();
        if let Pending::Attempts { tried, .. } = &item {
            self.size += size_of_val(&tried[..]);
        }
        self.items.push(item);
    }

    /// Holds process `pid`, and writes everything.
    pub fn flush(&mut self, follower: &mut Follower, pid: u32, printing: &mut Printing) {
        if self.items.is_empty() {
            return;
        }
        let mut restorer = Restorer::new(follower.hold(pid).program().shared_target());
        let mut places = FxHashMap::default();
        let mut arounds = FxHashMap::default();
        for state in self.items.iter().flat_map(Pending::states) {
            if state.printed.get().is_some() || places.contains_key(&Rc::as_ptr(state)) {
                continue;
            }
            let mut outer = None;
            for capture in state.unverified.iter().flatten() {
                let key = Some(Rc::as_ptr(capture));
                if !arounds.contains_key(&key) {
                    let placed = restorer.place(capture, arounds.get(&outer));
                    arounds.insert(key, placed);
                }
                outer = key;
            }
            places.insert(Rc::as_ptr(state), restorer.place(&state.capture, arounds.get(&outer)));
        }
        let (restored, options) = (restorer.finish(), printing.options);
        let view_of = |target| View::new(follower.snapshot(pid, target).program().clone(), options);
        // States from before a type was changed need a view, and so a sandbox, of their own.
        let (mut present, mut past) = (view_of(restored.clone()), None::<(Moment, View)>);
        let (mut texts, mut passes) = (Texts::new(), FxHashMap::default());
        for item in &self.items {
            for state in item.states().filter(|state| state.printed.get().is_none()) {
                let moment = state.capture.moment();
                let view = if moment.is_past() {
                    past.take_if(|(at, _)| at != moment)
                        .into_iter()
                        .for_each(|it| it.1.close(printing));
                    let rewound =
                        || (moment.clone(), view_of(state.capture.rewind(restored.clone())));
                    &mut past.get_or_insert_with(rewound).1
                } else {
                    &mut present
                };
                let placed = &places[&Rc::as_ptr(state)];
                if let Err(error) = view.write(pid, state, placed, &mut texts, printing) {
                    printing.warn(format!("some steps lack their IR: {error}"));
                }
            }
            match item {
                Pending::Attempts { step, context, tried } => {
                    let cx = present.context(context);
                    let attempt = |it: &Tried| {
                        let (op_name, location) = texts.of(&cx, it.name, it.location);
                        let (pattern, reason) = (it.pattern.clone(), it.reason.clone());
                        Attempt {
                            pattern,
                            op: it.op,
                            op_name,
                            location,
                            applied: it.applied,
                            reason,
                        }
                    };
                    printing
                        .output
                        .send(Item::Attempts(*step, tried.iter().map(attempt).collect()));
                }
                Pending::Step { record, pass: Some((context, pass)), states } => {
                    let cx = present.context(context);
                    let pass = passes
                        .entry(*pass)
                        .or_insert_with(|| describe(&present.renderer, &cx, *pass));
                    let pass = pass.clone().unwrap_or_else(|| record.pass.clone());
                    write_step(StepRecord { pass, ..record.clone() }, states, printing);
                }
                _ => write_printed(item, printing),
            }
        }
        past.into_iter().map(|it| it.1).chain([present]).for_each(|view| view.close(printing));
        drop((places, arounds));
        *self = Self::default();
    }

    /// Writes what can be once its context is gone. `why` says what happened to that.
    pub fn abandon(self, why: &str, printing: &mut Printing) {
        let is_lost = |item: &&Pending| {
            matches!(item, Pending::Attempts { .. })
                || item.states().any(|it| it.printed.get().is_none())
        };
        if self.items.iter().any(|item| is_lost(&item)) {
            printing.warn_unseen(format!("{why}, so its last steps lack their IR and patterns"));
        }
        self.items.iter().for_each(|item| write_printed(item, printing));
    }
}

fn write_printed(item: &Pending, printing: &Printing) {
    match item {
        Pending::Step { record, states, .. } => write_step(record.clone(), states, printing),
        Pending::Pipeline { id, state } => {
            if let Some((after, _)) = state.printed.get() {
                printing
                    .output
                    .send(Item::Record(Record::Pipeline(PipelineRecord { id: *id, after })));
            }
        }
        Pending::Attempts { .. } | Pending::State(_) => {}
    }
}

fn write_step(record: StepRecord, states: &[Option<Rc<State>>; 2], printing: &Printing) {
    let [before, after] = states.each_ref().map(|state| state.as_ref()?.printed.get());
    let changed = match before.zip(after) {
        Some((before, after)) => before.1 != after.1,
        None => record.changed,
    };
    let [before, after] = [before, after].map(|printed| Some(printed?.0));
    printing.output.send(Item::Record(Record::Step(StepRecord {
        changed,
        before,
        after,
        ..record
    })));
}

/// The names and locations of ops.
struct Texts {
    renderer: Renderer,
    known: FxHashMap<Addr, Arc<str>>,
}

impl Texts {
    fn new() -> Self {
        Self { renderer: Renderer::new(print::Options::default()), known: FxHashMap::default() }
    }

    fn of(&mut self, cx: &Context, name: Addr, location: Addr) -> (Arc<str>, Arc<str>) {
        let spell = || {
            OperationName::at(cx, name)
                .map_or(print::Line::mark("op").text, |it| printable(&it.bytes))
        };
        let name = self.known.entry(name).or_insert_with(|| spell().into()).clone();
        let spell =
            || self.renderer.summary(Entity::Location(Location::new(cx, location)), LOCATION_WIDTH);
        (name, self.known.entry(location).or_insert_with(|| spell().text.into()).clone())
    }
}
