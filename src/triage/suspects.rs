//! Which op a thread was working on, likeliest first.
//!
//! Each frame gives [`Claim`]s. They are ordered by how surely the frame was using the op
//! ([`Strength`]), then from the fault outwards, and then by their kind. Nothing is added up, so the
//! first claim is the whole reason for the op that is named.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::{Activity, Task};
use super::clues::{Clues, Link, WordPlace};
use super::evidence::{self, Claim, Evidence};
use super::relations::{is_last, lies_in, uses};
use crate::debuginfo::Frame;
use crate::discover::looks_freed;
use crate::ir::{Operation, OperationState, Pass, Snapshot};
use crate::target::Addr;

const MAX_SUSPECTS: usize = 12;
/// How many frames, from the fault outwards, are asked for their DWARF variables.
const DESCRIBED_FRAMES: usize = 24;

/// How much a claim says about the place of work, most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    /// The frame was using the op.
    InUse,
    /// It was using a part of the op, or an op that is not in the pass's IR.
    Nearby,
    /// It has the pass's own op in a variable, and no op inside that.
    DescribedAnchor,
    /// It may have been using the op.
    Possible,
    /// The op is the pass's own, one around that or a module, which most frames hold.
    Surrounding,
    /// The op is the last of its block, where every finished loop has left a pointer.
    Finished,
}

#[derive(Default)]
pub struct Suspects<'c> {
    /// The op that was being parsed or built. It comes before all `claims`.
    pub unfinished: Option<OperationState<'c>>,
    /// The best for each op.
    claims: Vec<Claim<'c>>,
    /// The frames that claims count.
    frames: Vec<Frame>,
    /// Whether the first is the one that MLIR was rewriting or folding, and so no guess.
    pub is_known: bool,
    /// Whether none of the ops is likely enough to be named.
    is_vague: bool,
}

impl<'c> Suspects<'c> {
    /// `frames` are those within the innermost pass.
    pub fn rank(snapshot: &'c Snapshot, frames: &[Clues<'_, 'c>], activity: &Activity<'c>) -> Self {
        let rewritten = activity.rewrites.iter().map(|it| Claim::new(it.op, Evidence::Pattern));
        let folded = frames.iter().rev().filter_map(|clues| evidence::folded(snapshot, clues));
        let known: Vec<_> =
            rewritten.chain(folded.map(|op| Claim::new(op, Evidence::Fold))).collect();
        let is_known = !known.is_empty();

        let inferred = infer(snapshot, frames, activity.anchor, !is_known);
        // Outside MLIR's drivers, a stack may hold nothing but the traces of finished work.
        let is_driven = is_known || activity.anchor.is_some() || activity.task.is_some();
        let is_vague = !is_driven && inferred.first().is_none_or(|it| it.0 > Strength::Nearby);

        let (likely, unlikely): (Vec<_>, Vec<_>) =
            inferred.into_iter().partition(|it| it.0 < Strength::Surrounding);
        let anchor =
            activity.pass().map(Pass::operation).map(|op| Claim::new(op, Evidence::Anchor));
        let mut claims = known;
        claims.extend(likely.into_iter().map(|it| it.1));
        claims.extend(anchor);
        claims.extend(unlikely.into_iter().map(|it| it.1));
        let mut seen = FxHashSet::default();
        claims.retain(|claim| seen.len() < MAX_SUSPECTS && seen.insert(claim.op.addr()));
        for Claim { op, evidence, frame } in &claims {
            log::debug!("suspect {} at {}: {evidence:?} in frame {frame:?}", op.name(), op.addr());
        }

        let unfinished = match activity.task {
            _ if is_known => None,
            Some(Task::Parsing) => unfinished(snapshot, frames.iter().flat_map(slots)),
            _ if is_driven => None,
            _ => unfinished(snapshot, frames.iter().flat_map(locals_in_registers)),
        };
        let frames = frames.iter().map(|clues| clues.frame.clone()).collect();
        Self { unfinished, claims, frames, is_known, is_vague }
    }

    /// Names an op on other evidence than the stack's.
    pub fn promote(&mut self, claim: Claim<'c>, is_known: bool) {
        self.claims.retain(|other| other.op != claim.op);
        self.claims.insert(0, claim);
        (self.unfinished, self.is_known, self.is_vague) = (None, is_known, false);
    }

    /// The claim of the op to name, unless that is an unfinished one.
    pub fn best(&self) -> Option<&Claim<'c>> {
        self.claims.first().filter(|_| self.unfinished.is_none() && !self.is_vague)
    }

    pub fn first(&self) -> Option<Operation<'c>> {
        Some(self.best()?.op)
    }

    /// Those after the likeliest.
    pub fn others(&self) -> &[Claim<'c>] {
        &self.claims[usize::from(self.best().is_some())..]
    }

    /// All, whether or not one is named.
    pub fn ops(&self) -> impl Iterator<Item = Operation<'c>> {
        self.claims.iter().map(|claim| claim.op)
    }

    pub fn frame_of(&self, claim: &Claim) -> Option<&Frame> {
        self.frames.get(claim.frame?)
    }
}

/// The claims of all frames, best first.
fn infer<'c>(
    snapshot: &'c Snapshot,
    frames: &[Clues<'_, 'c>],
    anchor: Option<Operation<'c>>,
    with_variables: bool,
) -> Vec<(Strength, Claim<'c>)> {
    let mut ranked = Vec::new();
    // How many frames so far have held each op. What is passed down is held by many.
    let mut holders = FxHashMap::<Addr, usize>::default();
    for (index, clues) in frames.iter().enumerate() {
        let itself = clues.ops.iter().filter(|clue| clue.link == Link::Itself);
        for op in itself.map(|clue| clue.op.addr()).collect::<FxHashSet<_>>() {
            *holders.entry(op).or_default() += 1;
        }
        let with_variables = with_variables && index < DESCRIBED_FRAMES;
        let claims = evidence::of_frame(snapshot, frames, index, with_variables);
        let mut claims: Vec<_> =
            claims.into_iter().filter_map(|it| Some((strength(&it, anchor)?, it))).collect();
        let in_use = claims.iter().filter(|it| it.0 == Strength::InUse);
        let in_use: Vec<_> = in_use.map(|it| it.1.op).collect();
        claims.sort_by_cached_key(|(_, Claim { op, evidence, .. })| {
            // A loop over a block holds the op around it, and often the next op too.
            let is_entered = in_use.iter().any(|&other| lies_in(other, *op) && !is_last(other));
            let place = |op| clues.place_of(op).unwrap_or(WordPlace::Slot);
            let is_next =
                op.previous().and_then(|before| clues.place_of(before)) == Some(place(*op));
            (
                is_entered && *evidence != Evidence::Method,
                evidence.clone(),
                place(*op),
                Reverse(holders.get(&op.addr()).copied()),
                is_next,
                op.location().position().map(|range| range.start),
            )
        });
        ranked.extend(claims);
    }
    ranked.sort_by_key(|it| it.0);
    if let Some(index) = better_than_first(&ranked) {
        ranked[..=index].rotate_right(1);
    }
    ranked
}

/// `None` for an erased op that no frame was using.
fn strength(Claim { op, evidence, .. }: &Claim, anchor: Option<Operation>) -> Option<Strength> {
    let is_module = op.name().bytes == b"builtin.module";
    let is_surrounding = is_module || anchor.is_some_and(|it| it == *op || lies_in(it, *op));
    let is_erased = looks_freed(*op);
    let is_outside = !is_erased && anchor.is_some_and(|anchor| !lies_in(*op, anchor));
    Some(match evidence {
        Evidence::Part | Evidence::Leftover | Evidence::Variable { is_local: true, .. }
            if is_erased =>
        {
            return None;
        }
        _ if is_erased && is_module => return None,
        Evidence::Method | Evidence::Driver(_) if !is_module => Strength::InUse,
        Evidence::Variable { .. } if anchor == Some(*op) => Strength::DescribedAnchor,
        _ if is_surrounding => Strength::Surrounding,
        Evidence::Leftover if is_last(*op) => Strength::Finished,
        Evidence::Leftover => Strength::Possible,
        Evidence::Part if is_outside => Strength::Possible,
        Evidence::Part => Strength::Nearby,
        Evidence::Register if is_outside => Strength::Nearby,
        _ => Strength::InUse,
    })
}

/// The two cases in which the innermost op in use is not the place of work.
fn better_than_first(ranked: &[(Strength, Claim)]) -> Option<usize> {
    let (Strength::InUse, first) = ranked.first()? else { return None };
    // Code that works on an op looks at what defines its operands, and at the ops around it.
    if first.evidence == Evidence::Register {
        let is_explained =
            |it: &(_, Claim)| it.0 == Strength::InUse && it.1.evidence < first.evidence;
        if let Some(index) = ranked.iter().position(is_explained) {
            let op = ranked[index].1.op;
            if op == first.op || uses(op, first.op) || lies_in(op, first.op) {
                return Some(index);
            }
        }
    }
    // Code that is given a function works on the ops in it, and may hold only their values.
    let is_given_function = first.op.is_function()
        && matches!(
            first.evidence,
            Evidence::Walk | Evidence::Variable { .. } | Evidence::Register
        );
    ranked.iter().position(|(strength, claim)| {
        is_given_function
            && *strength == Strength::Nearby
            && claim.frame <= first.frame
            && lies_in(claim.op, first.op)
    })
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
    clues.locals.iter().filter(|(_, place)| *place == WordPlace::Register).map(|&(at, _)| at)
}
