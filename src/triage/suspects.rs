//! Which op a thread was working on, likeliest first.
//!
//! Every clue is a vote. It counts for more the surer its place is, the more directly it leads to
//! the op, and the nearer its frame is to the fault. A function that has an op's class in its
//! name, as `AddIOp::fold` does, vouches for the ops of that class. Work goes from an op to those
//! inside it, so once a frame holds an op, the frames further out say little for those around it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::{Activity, Task};
use super::clues::{Clue, Clues, Link, Place};
use super::variables;
use crate::discover::looks_freed;
use crate::ir::{Operation, OperationState, Pass, Snapshot, ValueKind};
use crate::layout::symbols;
use crate::target::Addr;

const MAX_SUSPECTS: usize = 12;
/// What is left of a vote for each frame with ops that lies between it and the fault.
const DECAY: f64 = 0.85;
/// The vote of a frame whose function names the op's class.
const NAMED_CLASS: f64 = 2.0;
/// What a frame's lesser clues to an op add to its best.
const CORROBORATION: f64 = 0.1;
/// A vote that marks its frame as one with ops.
const FIRM: f64 = 0.5;
/// The vote for an argument that DWARF locates, and the share that the frame's others then keep.
const ARGUMENT: f64 = 1.2;
const BESIDE_ARGUMENT: f64 = 0.25;
/// The share of its votes that an op keeps if it only surrounds the place of work, if it seems
/// to be where a loop goes next, and if it has been erased.
const CONTAINER: f64 = 0.15;
const NEXT_OP: f64 = 0.45;
const ERASED: f64 = 0.3;
/// The same if it lies outside the pass's IR, as what the pass is building does.
const OUTSIDE: f64 = 0.5;
/// With less than this, an erased op is only the trace of finished work.
const STALE: f64 = 0.7 * ERASED;
/// How many frames, from the fault outwards, are asked for their DWARF variables.
const DESCRIBED_FRAMES: usize = 24;

#[derive(Default)]
pub struct Suspects<'c> {
    /// The op that was being parsed or built. It comes before all `ops`.
    pub unfinished: Option<OperationState<'c>>,
    pub ops: Vec<Operation<'c>>,
    /// Whether the first is the one that MLIR was rewriting or folding, and so no guess.
    pub is_known: bool,
    /// Whether none of `ops` is likely enough to be named.
    is_vague: bool,
}

impl<'c> Suspects<'c> {
    /// `frames` are those within the innermost pass.
    pub fn weigh(
        snapshot: &'c Snapshot,
        frames: &[Clues<'_, 'c>],
        activity: &Activity<'c>,
    ) -> Self {
        let rewritten = activity.rewrites.iter().map(|rewrite| rewrite.op);
        let known: Vec<_> = rewritten.chain(frames.iter().rev().filter_map(folded)).collect();
        let is_known = !known.is_empty();

        let mut scores = tally(frames, (!is_known).then_some(snapshot));
        if !is_known {
            vouch_by_class(&mut scores, frames);
        }
        let ranked = rank(&scores, activity.anchor);

        // Outside MLIR's drivers, a stack may hold nothing but the traces of finished work.
        let is_driven = is_known || activity.anchor.is_some() || activity.task.is_some();
        let is_vague = !is_driven && ranked.first().is_none_or(|&(_, score)| score < FIRM);
        let last_resort = activity.pass().map(Pass::operation);
        let mut ops = Vec::new();
        for op in known.into_iter().chain(ranked.into_iter().map(|(op, _)| op)).chain(last_resort) {
            if ops.len() < MAX_SUSPECTS && !ops.contains(&op) {
                ops.push(op);
            }
        }
        let unfinished = match activity.task {
            Some(Task::Parsing) => unfinished(snapshot, frames.iter().flat_map(slots)),
            _ if is_driven => None,
            _ => unfinished(snapshot, frames.iter().flat_map(locals_in_registers)),
        };
        Self { unfinished: unfinished.filter(|_| !is_known), ops, is_known, is_vague }
    }

    /// Names `op`, if there is one, on other evidence than the stack's.
    pub fn promote(&mut self, op: Option<Operation<'c>>, is_known: bool) {
        if let Some(op) = op {
            self.ops.retain(|&other| other != op);
            self.ops.insert(0, op);
            (self.unfinished, self.is_known, self.is_vague) = (None, is_known, false);
        }
    }

    /// The op to name, unless that is an unfinished one.
    pub fn first(&self) -> Option<Operation<'c>> {
        self.ops.first().copied().filter(|_| self.unfinished.is_none() && !self.is_vague)
    }

    /// Those after the likeliest.
    pub fn others(&self) -> impl Iterator<Item = Operation<'c>> {
        self.ops.iter().copied().skip(self.first().map_or(0, |_| 1))
    }
}

/// The op of `Operation::fold`, which keeps `this` in a register for after the op's own folder.
fn folded<'c>(clues: &Clues<'_, 'c>) -> Option<Operation<'c>> {
    let mut held =
        clues.ops.iter().filter(|it| it.place == Place::Register && it.link == Link::Itself);
    let op = held.next()?.op;
    // Constants are folded in passing, by whatever asks for their value.
    let is_constant = op.operands().is_ok_and(|all| all.len() == 0) && op.num_regions() == 0;
    let is_fold = clues.symbol()?.starts_with(symbols::FOLD);
    // It also looks at what defines the operands.
    let is_used = || clues.ops.iter().any(|other| other.op != op && uses(other.op, op));
    (is_fold && !is_constant && held.all(|other| other.op == op) && !is_used()).then_some(op)
}

fn unfinished(
    snapshot: &Snapshot,
    mut places: impl Iterator<Item = Addr>,
) -> Option<OperationState<'_>> {
    places.find_map(|at| snapshot.contexts().find_map(|cx| OperationState::at(cx, at)))
}

fn slots(clues: &Clues) -> impl Iterator<Item = Addr> + use<> {
    (clues.memory.start.0..clues.memory.end.0).step_by(8).map(Addr)
}

fn locals_in_registers(clues: &Clues) -> impl Iterator<Item = Addr> {
    clues.locals.iter().filter(|(_, place)| *place == Place::Register).map(|&(at, _)| at)
}

/// Adds up the frames' votes. Given `described`, DWARF's word counts for most.
fn tally<'c>(frames: &[Clues<'_, 'c>], described: Option<&'c Snapshot>) -> Scores<'c> {
    let (mut scores, mut nearness) = (Scores::default(), 1.0);
    let mut entered = FxHashSet::<Addr>::default();
    for (index, clues) in frames.iter().enumerate() {
        let mut votes = votes(clues);
        if let Some(snapshot) = described.filter(|_| index < DESCRIBED_FRAMES) {
            let arguments = variables::ops(snapshot, clues.frame);
            if !arguments.is_empty() {
                votes.values_mut().for_each(|(_, vote)| *vote *= BESIDE_ARGUMENT);
            }
            arguments.into_iter().for_each(|op| raise(&mut votes, op, ARGUMENT));
        }
        for &(op, vote) in votes.values() {
            let is_left = entered.contains(&op.addr()) && !vouches(frames, index, op);
            let share = if is_left { CONTAINER } else { 1.0 };
            scores.entry(op.addr()).or_insert((op, 0.0)).1 += vote * nearness * share;
        }
        for &(op, _) in votes.values().filter(|&&(_, vote)| vote >= FIRM) {
            op.ancestors().skip(1).all(|around| entered.insert(around.addr()));
        }
        if votes.values().any(|&(_, vote)| vote >= FIRM) {
            nearness *= DECAY;
        }
    }
    scores
}

fn rank<'c>(scores: &Scores<'c>, anchor: Option<Operation<'c>>) -> Vec<(Operation<'c>, f64)> {
    let around: FxHashSet<Addr> =
        anchor.iter().flat_map(|op| op.ancestors()).map(Operation::addr).collect();
    let discounted = |&(op, score): &(Operation<'c>, f64)| {
        let is_container = around.contains(&op.addr()) || op.name().bytes == b"builtin.module";
        // A loop over a block holds the next op too. One that uses the op is held for a reason.
        let is_next = op.previous().is_some_and(|before| {
            scores.get(&before.addr()).is_some_and(|it| it.1 * 2.0 >= score) && !uses(op, before)
        });
        let is_outside = anchor.is_some() && !op.ancestors().any(|it| around.contains(&it.addr()));
        let discounts = [
            (is_container, CONTAINER),
            (is_next, NEXT_OP),
            (looks_freed(op), ERASED),
            (is_outside && !looks_freed(op), OUTSIDE),
        ];
        (op, discounts.iter().filter(|it| it.0).fold(score, |score, it| score * it.1))
    };
    let mut ranked: Vec<_> = scores.values().map(discounted).collect();
    ranked.retain(|&(op, score)| score >= STALE || !looks_freed(op));
    let position = |op: Operation| op.location().position().map(|range| range.start);
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| position(a.0).cmp(&position(b.0))));
    ranked
}

fn uses(user: Operation, definer: Operation) -> bool {
    user.operands().into_iter().flatten().flatten().any(|operand| {
        matches!(operand.value().kind(), Ok(ValueKind::Result { owner, .. }) if owner == definer)
    })
}

type Scores<'c> = FxHashMap<Addr, (Operation<'c>, f64)>;

fn raise<'c>(votes: &mut Scores<'c>, op: Operation<'c>, vote: f64) {
    let (_, best) = votes.entry(op.addr()).or_insert((op, 0.0));
    *best = best.max(vote) + CORROBORATION * best.min(vote);
}

/// A frame votes once for each op, mostly by its best clue.
fn votes<'c>(clues: &Clues<'_, 'c>) -> Scores<'c> {
    let mut votes = Scores::default();
    // A walk steps its iterator before it visits an op, so that the op may be erased. It holds
    // the op that it was called for too, but then nothing of that op's block.
    let is_walk = || clues.symbol().is_some_and(|it| it.contains(symbols::WALK));
    let is_iterator = |op: Operation| {
        let is_its_block = |other: &Clue| match other.link {
            Link::End => other.op.block() == op.block(),
            _ => op.parent().is_ok_and(|parent| parent == Some(other.op)),
        };
        is_walk() && clues.ops.iter().any(is_its_block)
    };
    // `end()` is also the bound of the loop, and the iterator only if no op is.
    let is_at_end = |last: Operation| {
        let is_in_block =
            |other: &Clue| other.link == Link::Itself && other.op.block() == last.block();
        is_walk() && !clues.ops.iter().any(is_in_block)
    };
    // The op that a walk was called for, while the walk is inside it.
    let is_walked = |op: Operation| {
        let is_child = |other: &Clue| {
            other.place == Place::Register && other.op.parent().is_ok_and(|it| it == Some(op))
        };
        is_walk() && clues.ops.iter().any(is_child)
    };
    for &Clue { op, link, place } in &clues.ops {
        let sureness = match place {
            Place::Register => 1.0,
            Place::Pointee => 0.9,
            Place::Scratch => 0.6,
            Place::Captured => 0.6,
            Place::Slot => 0.25,
        };
        let (op, directness) = match link {
            Link::Itself if is_iterator(op) => (op.previous().unwrap_or(op), 0.7),
            _ if is_walked(op) => (op, 0.1),
            Link::End if is_at_end(op) => (op, 0.7),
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
        if let Some(depth) = (0..frames.len()).position(|index| vouches(frames, index, *op)) {
            *score *= 1.0 + NAMED_CLASS * DECAY.powi(depth as i32 / 2);
        }
    }
}

/// Whether that frame names the op's class, and has not handed the work on. It has if the function
/// that dispatched to it has been called again, as an interpreter's is for each op of a body.
fn vouches(frames: &[Clues], index: usize, op: Operation) -> bool {
    let is_handed_on = || {
        let mut outer = frames[index..].iter().filter(|it| !names_class(it, op));
        let dispatcher = outer.find_map(Clues::symbol);
        dispatcher.is_some() && frames[..index].iter().any(|it| it.symbol() == dispatcher)
    };
    names_class(&frames[index], op) && !is_handed_on()
}

fn names_class(clues: &Clues, op: Operation) -> bool {
    let leaf = op.name().class_name(op.context()).and_then(|class| class.rsplit("::").next());
    let mangled = leaf.map(|leaf| format!("{}{leaf}", leaf.len()));
    mangled.is_some_and(|mangled| clues.symbol().is_some_and(|it| it.contains(&mangled)))
}
