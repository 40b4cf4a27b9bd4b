//! Which of two errors comes first.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::ir::{Operation, Region};
use crate::target::Addr;

/// What decides between errors, apart from their order in time.
#[derive(Clone, Default)]
pub struct Rank {
    /// The handlers that it was reported to, less those that only put threads' reports in order.
    /// `None` if it was not in flight.
    pub handlers: Option<u32>,
    /// Whether it fails its pass for sure, as an exception or the verifier after the pass does.
    pub is_decisive: bool,
    pub thread: u32,
    /// The index of each op on the way down to its own. Empty if that is not known.
    place: Vec<usize>,
    /// The locations that only ops after its own have, if they were looked for.
    later: Rc<FxHashSet<Addr>>,
}

impl Rank {
    pub fn new(handlers: Option<u32>, thread: u32) -> Self {
        Self { handlers, thread, ..Self::default() }
    }

    pub fn place_at(&mut self, op: Option<Operation>) {
        self.place = place(op, usize::MAX);
    }

    /// Lets [`Self::may_beat`] rule out the errors of later ops by their location.
    pub fn note_later_than(&mut self, op: Option<Operation>, scope: Option<Operation>) {
        let Some((op, scope)) = op.zip(scope) else { return };
        let mut ops = scope.walk();
        let location = |op: Operation| op.location().addr();
        let mut earlier: FxHashSet<_> =
            ops.by_ref().take_while(|&it| it != op).map(location).collect();
        earlier.insert(location(op));
        self.later = Rc::new(ops.map(location).filter(|it| !earlier.contains(it)).collect());
    }

    pub fn forget_place(&mut self) {
        (self.place, self.later) = Default::default();
    }

    /// Whether an error at `op` takes the place of an earlier one. Between threads time is a matter
    /// of chance, so there the order of the IR decides, as it does for what MLIR prints.
    pub fn beats<'c>(&self, earlier: &Self, op: impl FnOnce() -> Option<Operation<'c>>) -> bool {
        self.beats_anywhere(earlier).unwrap_or_else(|| {
            let own = place(op(), earlier.place.iter().max().map_or(0, |last| last + 1));
            let fork = own.iter().zip(&earlier.place).find(|(own, other)| own != other);
            fork.is_some_and(|(own, other)| own < other)
        })
    }

    /// The same for an error of which only the location is known so far.
    pub fn may_beat(&self, earlier: &Self, location: Addr) -> bool {
        self.beats_anywhere(earlier).unwrap_or_else(|| !earlier.later.contains(&location))
    }

    /// `None` if it depends on its place.
    fn beats_anywhere(&self, earlier: &Self) -> Option<bool> {
        match self.handlers.zip(earlier.handlers) {
            _ if self.is_decisive != earlier.is_decisive => Some(self.is_decisive),
            Some((own, other)) if own != other => Some(own < other),
            _ if self.thread == earlier.thread || earlier.place.is_empty() => Some(false),
            _ => None,
        }
    }
}

/// No index is counted further than `limit`.
fn place(op: Option<Operation>, limit: usize) -> Vec<usize> {
    let index = |op: Operation| {
        let regions = op.parent().ok()??.regions().ok()?;
        let siblings = regions.into_iter().flat_map(Region::operations);
        Some(siblings.take(limit).take_while(|&it| it != op).count())
    };
    let mut place: Vec<_> =
        op.into_iter().flat_map(Operation::ancestors).map_while(index).collect();
    place.reverse();
    place
}
