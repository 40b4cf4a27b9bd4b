//! Walks for the reports that count ops, and so must know when they have missed some.

use std::cell::Cell;

use crate::ir::Operation;
use crate::print::count;

/// How many places the walks have passed over.
#[derive(Default)]
pub struct Breaks(Cell<usize>);

impl Breaks {
    pub fn walk<'c>(&self, root: Operation<'c>) -> impl Iterator<Item = Operation<'c>> {
        root.walk_noting(|_| self.0.update(|count| count + 1))
    }

    /// The reason to call the report incomplete, if there is one.
    pub fn gap(&self) -> Option<String> {
        let places = self.0.get();
        (places > 0).then(|| format!("the ops at {} cannot be read", count(places, "place")))
    }
}
