//! Makes a reproducer smaller while it fails in the same way.
//!
//! It knows no dialect and no process. The IR is copied into a tree (`tree`, `read`), in which
//! types and attributes are opaque texts. An `edit` takes something away, `repair` defines the
//! values that it took along, and the caller's test judges the text (`write`). `search` chooses
//! the edits. A program that is to be run keeps its `dataflow`, or gets `constants`.

mod blocks;
mod constants;
mod dataflow;
mod edit;
mod read;
mod repair;
mod search;
mod signatures;
mod tree;
mod write;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashSet;

use self::constants::Constants;
use self::search::Search;
use self::tree::{Id, Op, Stock};
use crate::ir::Operation;
use crate::print::{Piece, Pieces, Renderer};
use crate::reproduce::{PassRun, ReproducerFile};
use crate::target::Addr;

/// A reproducer that can be edited. It needs no process.
pub struct Case {
    /// What it starts from.
    file: ReproducerFile,
    /// The `Location` of the op that is blamed, if one is. It only saves trials.
    pub suspect: Option<Addr>,
    start: Variant,
    pieces: Pieces,
    stock: Stock,
    constants: Constants,
    /// The types of numbers, and of tensors and vectors of them.
    numeric: FxHashSet<Piece>,
}

/// What the caller's test asks of a candidate.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// That a pass fails on it. The test is called from several threads at once.
    SameFailure,
    /// It is not known, and may be that it runs. The test is called for one at a time.
    AnyTest,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreducible {
    #[error("part of the IR cannot be read, so its text would not parse")]
    Marked,
    #[error("the IR is nested more than {} deep", read::MAX_DEPTH)]
    TooDeep,
}

/// The size of the best case so far, and what it has cost.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub ops: usize,
    pub passes: usize,
    pub trials: usize,
}

pub struct Reduced {
    pub file: ReproducerFile,
    pub ops: usize,
    pub passes: usize,
    pub trials: usize,
}

/// A candidate as a file, and a hash of its text.
struct Trial {
    file: ReproducerFile,
    hash: u64,
}

/// One candidate.
#[derive(Clone)]
struct Variant {
    root: Op,
    run: PassRun,
    /// A number for each pass that is left, in order.
    pass_ids: Vec<Id>,
    has_resources: bool,
    next_id: Id,
}

impl Case {
    pub fn new<'c>(
        root: Operation<'c>,
        renderer: &'c Renderer,
        file: ReproducerFile,
    ) -> Result<Self, Unreducible> {
        let run = file.run.clone();
        let read::Copied { root, mut pieces, stock, next_id, numeric } =
            read::copy(root, renderer)?;
        let constants = Constants::new(&root, &numeric, &mut pieces);
        let numeric = numeric.into_keys().collect();
        let pass_ids = (0..).take(run.pipeline.passes().len()).collect();
        let start = Variant { root, run, pass_ids, has_resources: !file.blobs.is_empty(), next_id };
        Ok(Self { file, suspect: None, start, pieces, stock, constants, numeric })
    }

    /// As it is, before any edit.
    pub fn whole(&self) -> ReproducerFile {
        self.trial(&self.start).file
    }

    pub fn ops(&self) -> usize {
        self.start.root.walk().count()
    }

    /// Learns what its values are from `fold`, which is to inline and fold a file and read it back.
    pub fn learn_constants(&mut self, fold: impl FnOnce(&ReproducerFile) -> Option<Self>) {
        let root =
            constants::with_probes(&self.start.root, &self.numeric, &mut self.pieces, self.stock);
        if let Some(folded) = fold(&self.trial(&Variant { root, ..self.start.clone() }).file) {
            self.constants.learn(&folded.start.root, &folded.pieces, &mut self.pieces);
        }
    }

    /// `still_fails` is given a whole file.
    /// Once `stop` is set, the best case so far is the result. `None` if the case does not fail
    /// even as it is.
    pub fn reduce(
        &self,
        goal: Goal,
        still_fails: &(dyn Fn(&ReproducerFile) -> bool + Sync),
        stop: &AtomicBool,
        progress: &dyn Fn(Progress),
    ) -> Option<Reduced> {
        let mut search = Search::new(self, goal, still_fails, stop, progress);
        search.run().then(|| {
            let Progress { ops, passes, trials } = search.status();
            let file = self.trial(&search.best).file;
            Reduced { file, ops, passes, trials }
        })
    }

    fn trial(&self, state: &Variant) -> Trial {
        let ir = write::text(&state.root, &self.pieces);
        // Only a dialect knows how its attributes name a resource, but they do spell out its key.
        let is_plain =
            |key: &str| key.bytes().all(|c| c.is_ascii_graphic() && !br#"\""#.contains(&c));
        let mut blobs = if state.has_resources { self.file.blobs.clone() } else { Vec::new() };
        blobs.retain(|blob| !is_plain(&blob.key) || ir.contains(&blob.key));
        let mut hasher = DefaultHasher::new();
        (&ir, blobs.len(), state.run.pipeline.to_string()).hash(&mut hasher);
        Trial { file: self.file.with(ir, blobs, state.run.clone()), hash: hasher.finish() }
    }
}

impl Variant {
    /// Every step must lower this, so the search ends.
    fn size(&self, stock: Stock, goal: Goal) -> [usize; 5] {
        let passes = self.run.pipeline.to_string().len();
        let (mut ops, mut own_ops, mut blocks, mut parts) = (0, 0, 0, 0);
        for op in self.root.walk() {
            ops += 1;
            own_ops +=
                usize::from(!(op.is_source(stock) || op.is_constant && goal == Goal::AnyTest));
            blocks += op.blocks().count();
            parts += op.operands.len() + op.results.len() + op.entries().count();
            parts += op.signature().map_or(0, |it| it.inputs.len() + it.results.len());
            parts += op.large_constants() + usize::from(op.location.is_some());
        }
        parts += usize::from(self.has_resources);
        match goal {
            Goal::SameFailure => [passes, ops, own_ops, blocks, parts],
            // An op may have to give way to several constants before what it uses can go.
            Goal::AnyTest => [passes, own_ops, ops, blocks, parts],
        }
    }
}
