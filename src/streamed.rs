//! JSON that is written as it is made, since all of it at once may not fit in memory.

use std::cell::Cell;

use serde::{Serialize, Serializer};

/// A list. It is empty once it has been written.
pub struct Streamed<I>(Cell<Option<I>>);

pub fn streamed<I: Iterator<Item: Serialize>>(items: I) -> Streamed<I> {
    Streamed(Cell::new(Some(items)))
}

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.take().into_iter().flatten())
    }
}
