//! Which op a thread was working on, likeliest first.
//!
//! Every clue is a vote. It counts for more the surer its place is, the more directly it leads to
//! the op, and the nearer its frame is to the fault. A function that has an op's class in its
//! name, as `AddIOp::fold` does, vouches for the ops of that class.

use rustc_hash::FxHashMap;

use super::activity::Activity;
use super::clues::{Clue, Clues, Link, Place};
use super::variables;
use crate::analysis::looks_freed;
use crate::ir::{Operation, Snapshot};
use crate::target::Addr;

const MAX_SUSPECTS: usize = 12;
/// What is left of a vote for each frame with ops that lies between it and the fault.
const DECAY: f64 = 0.85;
/// The vote of a frame whose function names the op's class.
const NAMED_CLASS: f64 = 2.0;
/// The share of its votes that an op keeps if it only surrounds the place of work.
const CONTAINER: f64 = 0.15;
/// How many frames, from the fault outwards, are asked for their DWARF variables.
const DESCRIBED_FRAMES: usize = 24;

#[derive(Default)]
pub struct Suspects<'c> {
    pub ops: Vec<Operation<'c>>,
    /// Whether the first is the root of the running pattern, and so no guess.
    pub is_known: bool,
}

impl<'c> Suspects<'c> {
    /// `frames` are those within the innermost pass.
    pub fn weigh(
        snapshot: &'c Snapshot,
        frames: &[Clues<'_, 'c>],
        activity: &Activity<'c>,
    ) -> Self {
        let mut scores = Scores::default();
        let mut nearness = 1.0;
        for (index, clues) in frames.iter().enumerate() {
            let mut votes = votes(clues);
            if activity.rewrites.is_empty() && index < DESCRIBED_FRAMES {
                let described = variables::ops(snapshot, clues.frame);
                if !described.is_empty() {
                    votes.values_mut().for_each(|(_, vote)| *vote *= 0.25);
                }
                described.into_iter().for_each(|op| raise(&mut votes, op, 1.2));
            }
            for &(op, vote) in votes.values() {
                scores.entry(op.addr()).or_insert((op, 0.0)).1 += vote * nearness;
            }
            if votes.values().any(|&(_, vote)| vote >= 0.5) {
                nearness *= DECAY;
            }
        }
        vouch_by_class(&mut scores, frames);

        let is_container = |op: Operation| {
            activity.anchor.is_some_and(|anchor| anchor.ancestors().any(|around| around == op))
                || op.name().bytes == b"builtin.module"
        };
        let mut ranked: Vec<_> = scores.into_values().collect();
        for (op, score) in &mut ranked {
            if is_container(*op) {
                *score *= CONTAINER;
            }
            if looks_freed(*op) {
                *score *= 0.3;
            }
        }
        let position = |op: Operation| op.location().position().map(|range| range.start);
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| position(a.0).cmp(&position(b.0))));

        let known = activity.rewrites.iter().map(|rewrite| rewrite.op);
        let mut ops = Vec::new();
        let last_resort = activity.anchor.filter(|_| activity.pass().is_some());
        for op in known.chain(ranked.into_iter().map(|(op, _)| op)).chain(last_resort) {
            if ops.len() < MAX_SUSPECTS && !ops.contains(&op) {
                ops.push(op);
            }
        }
        Self { ops, is_known: !activity.rewrites.is_empty() }
    }

    pub fn first(&self) -> Option<Operation<'c>> {
        self.ops.first().copied()
    }
}

type Scores<'c> = FxHashMap<Addr, (Operation<'c>, f64)>;

fn raise<'c>(votes: &mut Scores<'c>, op: Operation<'c>, vote: f64) {
    let (_, best) = votes.entry(op.addr()).or_insert((op, 0.0));
    *best = best.max(vote);
}

/// A frame votes once for each op, with its best clue.
fn votes<'c>(clues: &Clues<'_, 'c>) -> Scores<'c> {
    let mut votes = Scores::default();
    // A walk steps its iterator before it visits an op, so that the op may be erased.
    let is_walk =
        !clues.ops.is_empty() && clues.symbol().is_some_and(|it| it.contains("6detail4walk"));
    for &Clue { op, link, place } in &clues.ops {
        let sureness = match place {
            Place::Register => 1.0,
            Place::Pointee => 0.9,
            Place::Scratch => 0.6,
            Place::Captured => 0.6,
            Place::Slot => 0.25,
        };
        let (op, directness) = match link {
            Link::Itself if is_walk => (op.previous().unwrap_or(op), 0.7),
            Link::End if is_walk => (op, 0.7),
            Link::Itself => (op, 1.0),
            Link::Operand => (op, 0.7),
            Link::Result => (op, 0.6),
            Link::Body => (op, 0.3),
            Link::End => (op, 0.02),
        };
        raise(&mut votes, op, sureness * directness);
    }
    votes
}

fn vouch_by_class(scores: &mut Scores, frames: &[Clues]) {
    for (op, score) in scores.values_mut() {
        let Some(class) = op.name().class_name(op.context()) else { continue };
        let leaf = class.rsplit("::").next().unwrap_or(class);
        let mangled = format!("{}{leaf}", leaf.len());
        let names_it = |clues: &Clues| clues.symbol().is_some_and(|it| it.contains(&mangled));
        if let Some(depth) = frames.iter().position(names_it) {
            *score *= 1.0 + NAMED_CLASS * DECAY.powi(depth as i32 / 2);
        }
    }
}
