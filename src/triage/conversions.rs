//! The dialect conversions that are running, on any thread.

use rustc_hash::FxHashSet;

use super::clues::Clues;
use crate::ir::{Pending, Snapshot};
use crate::layout::conversion::DRIVERS;
use crate::target::Addr;

/// Adds those of one thread. A rewriter lies in a frame of its driver, or in one beside it.
pub fn add(pending: &mut Pending, snapshot: &Snapshot, frames: &[Clues]) {
    const BESIDE: usize = 2;
    let is_driver = |clues: &Clues| {
        clues.symbol().is_some_and(|it| DRIVERS.iter().any(|name| it.contains(name)))
    };
    let Some(first) = frames.iter().position(is_driver) else { return };
    let last = frames.iter().rposition(is_driver).unwrap_or(first);
    let mut seen = FxHashSet::default();
    for clues in frames.iter().take(last + 1 + BESIDE).skip(first) {
        for slot in (clues.memory.start.0..clues.memory.end.0).step_by(8) {
            snapshot.contexts().for_each(|cx| pending.add(cx, Addr(slot), &mut seen));
        }
    }
}
