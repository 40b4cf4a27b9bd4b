//! Makes a reproducer smaller while it fails in the same way.
//!
//! It knows no dialect and no process. The IR is copied into a tree (`tree`, `read`), in which
//! types and attributes are opaque texts. An `edit` takes something away, `repair` defines the
//! values that it took along, and the caller's test judges the text (`write`). `search` chooses
//! the edits.

mod blocks;
mod edit;
mod read;
mod repair;
mod search;
mod signatures;
mod tree;
mod write;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicBool;

use self::search::Search;
use self::tree::{Id, Op, Stock};
use crate::ir::Operation;
use crate::print::{Pieces, Renderer};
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
        let read::Copied { root, pieces, stock, next_id } = read::copy(root, renderer)?;
        let pass_ids = (0..).take(run.pipeline.passes().len()).collect();
        let start = Variant { root, run, pass_ids, has_resources: !file.blobs.is_empty(), next_id };
        Ok(Self { file, suspect: None, start, pieces, stock })
    }

    /// `still_fails` is given a whole file, and is called from several threads at once.
    /// Once `stop` is set, the best case so far is the result. `None` if the case does not fail
    /// even as it is.
    pub fn reduce(
        &self,
        still_fails: &(dyn Fn(&ReproducerFile) -> bool + Sync),
        stop: &AtomicBool,
        progress: &dyn Fn(Progress),
    ) -> Option<Reduced> {
        let mut search = Search::new(self, still_fails, stop, progress);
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
    fn size(&self, stock: Stock) -> [usize; 5] {
        let passes = self.run.pipeline.to_string().len();
        let (mut ops, mut own_ops, mut blocks, mut parts) = (0, 0, 0, 0);
        for op in self.root.walk() {
            ops += 1;
            own_ops += usize::from(!op.is_source(stock));
            blocks += op.blocks().count();
            parts += op.operands.len() + op.results.len() + op.entries().count();
            parts += op.signature().map_or(0, |it| it.inputs.len() + it.results.len());
            parts += op.large_constants() + usize::from(op.location.is_some());
        }
        [passes, ops, own_ops, blocks, parts + usize::from(self.has_resources)]
    }
}
