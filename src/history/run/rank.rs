//! Which of two errors comes first.

use crate::ir::{Operation, Region};

/// What decides between errors, apart from their order in time.
#[derive(Clone, Default)]
pub struct Rank {
    /// The handlers that it was reported to, less those that only put threads' reports in order.
    pub handlers: u32,
    thread: u32,
    /// The index of each op on the way down to its own. Empty if that is not known.
    place: Vec<usize>,
}

impl Rank {
    pub fn new(handlers: u32, thread: u32) -> Self {
        Self { handlers, thread, place: Vec::new() }
    }

    pub fn place_at(&mut self, op: Option<Operation>) {
        let index = |op: Operation| {
            let regions = op.parent().ok()??.regions().ok()?;
            regions.into_iter().flat_map(Region::operations).position(|it| it == op)
        };
        self.place = op.into_iter().flat_map(Operation::ancestors).map_while(index).collect();
        self.place.reverse();
    }

    /// Whether it takes the place of an earlier error. Between threads time is a matter of chance,
    /// so there the order of the IR decides, as it does for what MLIR prints.
    pub fn beats(&self, earlier: &Self) -> bool {
        let fork = self.place.iter().zip(&earlier.place).find(|(own, other)| own != other);
        self.handlers < earlier.handlers
            || self.may_beat(earlier) && fork.is_some_and(|(own, other)| own < other)
    }

    /// The same, whatever its place turns out to be.
    pub fn may_beat(&self, earlier: &Self) -> bool {
        self.handlers < earlier.handlers
            || self.handlers == earlier.handlers && self.thread != earlier.thread
    }
}
