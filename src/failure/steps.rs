//! What each running pass was given, and what ran on its op before it.
//!
//! Only the pipeline's first capture and its last few are kept, so memory does not grow with the
//! number of passes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tally::Tally;
use crate::events::{Call, Event};
use crate::ir::Capture;
use crate::target::Addr;

/// How many passes a reproducer may go back one at a time, before it goes back to the start.
const RECENT: usize = 3;

#[derive(Default)]
pub struct Steps {
    /// How earlier passes have failed, which decides how much is collected of the next failure.
    pub tally: Tally,
    /// By the call that runs the passes, and the thread that it runs them on.
    sequences: FxHashMap<u64, FxHashMap<u32, Sequence>>,
}

/// The passes of one pipeline on one op, up to the one that is running.
pub struct Sequence {
    op: Addr,
    pub passes: Vec<Addr>,
    /// What some of them were given, each with its index.
    pub given: Vec<(usize, Arc<Capture>)>,
}

impl Steps {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Entered(call) => self.begin(call),
            Event::Left { call, .. } => _ = self.sequences.remove(&call.id),
            _ => {}
        }
    }

    /// The sequence that a running pass ends.
    pub fn of(&self, call: &Call) -> Option<&Sequence> {
        let sequence = self.sequences.get(&keeper(call))?.get(&call.tid)?;
        (sequence.op == call.op && sequence.passes.last().copied() == call.pass())
            .then_some(sequence)
    }

    /// What a running pass was given.
    pub fn given(&self, call: &Call) -> Option<&Arc<Capture>> {
        let sequence = self.of(call)?;
        let (index, capture) = sequence.given.last()?;
        (index + 1 == sequence.passes.len()).then_some(capture)
    }

    fn begin(&mut self, call: &Call) {
        let Some(pass) = call.pass() else { return };
        let new = || Sequence { op: call.op, passes: Vec::new(), given: Vec::new() };
        let sequences = self.sequences.entry(keeper(call)).or_default();
        let sequence = sequences.entry(call.tid).or_insert_with(new);
        // A pass that runs pipelines may run one again and again.
        if sequence.op != call.op || sequence.passes.first() == Some(&pass) {
            *sequence = new();
        }
        sequence.passes.push(pass);
        if sequence.given.len() > 1 + RECENT {
            sequence.given.remove(1);
        }
        // A failure in this pass then gets a remark.
        match &call.given {
            Some(copy) => sequence.given.push((sequence.passes.len() - 1, copy.capture.clone())),
            None => log::warn!("the op at {} cannot be read before its pass", call.op),
        }
    }
}

/// A pass whose pass manager was not seen starts a sequence of its own.
fn keeper(call: &Call) -> u64 {
    call.parent.as_ref().map_or(call.id, |parent| parent.id)
}
