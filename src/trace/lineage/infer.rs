//! What became of what, where a pass changed the IR by itself and the trace does not say.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Cause, Link};
use super::{Evidence, UNKNOWN};
use crate::traces::outline::Outline;
use crate::traces::{OpName, Step};

pub struct Inference<'a> {
    step: &'a Step,
    given: &'a Outline,
    left: &'a Outline,
    known: &'a FxHashMap<u64, OpName>,
    orphans: &'a FxHashMap<u64, OpName>,
    /// By index in `left`, whether an op is new and has no source yet.
    is_loose: Vec<bool>,
    /// The sources found here, likewise.
    sources: FxHashMap<usize, OpName>,
    /// By index in `given`, whether an op has gone, and nothing says yet what became of it.
    is_lost: Vec<bool>,
    /// The indices of an op that was given and of one that stands for it, whose operands are to be compared.
    pending: Vec<(usize, usize)>,
    /// The links that lead to the ops of the step's rewrites, and the others.
    early: Vec<Link>,
    late: Vec<Link>,
}

impl<'a> Inference<'a> {
    pub fn new(
        step: &'a Step,
        given: &'a Outline,
        left: &'a Outline,
        known: &'a FxHashMap<u64, OpName>,
        orphans: &'a FxHashMap<u64, OpName>,
        ended: &FxHashSet<u64>,
    ) -> Self {
        let is_loose =
            |id| !given.has(id) && (!known.contains_key(&id) || orphans.contains_key(&id));
        let is_loose = left.ir.ops.iter().map(|op| is_loose(op.id)).collect();
        let is_lost =
            given.ir.ops.iter().map(|op| !left.has(op.id) && !ended.contains(&op.id)).collect();
        let (sources, pending, early, late) = Default::default();
        Self { step, given, left, known, orphans, is_loose, sources, is_lost, pending, early, late }
    }

    /// The links that go before the step's `recorded` ones, and those that go after.
    pub fn links(mut self, recorded: &[Link]) -> (Vec<Link>, Vec<Link>) {
        if !self.is_loose.contains(&true) && !self.is_lost.contains(&true) {
            return (self.early, self.late);
        }
        let (given, left) = (self.given, self.left);
        self.start_from(recorded);
        let made_again = given.made_again(left);
        for (new, op) in left.ir.ops.iter().enumerate() {
            let original = op.origin.clone_of.as_ref().and_then(|it| self.known.get(&it.0));
            if let Some(&old) = given.indices.get(&op.id) {
                self.pending.push((old, new));
            } else if let Some(original) = original.filter(|it| !self.orphans.contains_key(&it.id))
            {
                self.link(original.clone(), new, Evidence::Clone);
            } else if let Some(&old) = made_again.get(&new) {
                self.link(given.ir.ops[old].named(), new, Evidence::Alike);
            }
        }
        self.follow_uses();
        self.follow_locations();
        self.follow_uses();
        self.follow_neighbours();
        for (op, _) in given.ir.ops.iter().zip(&self.is_lost).filter(|it| *it.1) {
            self.late.push(Link::onto(
                Cause::of(self.step, Evidence::None),
                op.named(),
                Vec::new(),
            ));
        }
        (self.early, self.late)
    }

    /// Takes note of the op that was given from which each recorded link leads on.
    fn start_from(&mut self, recorded: &[Link]) {
        let mut firsts = FxHashMap::<u64, usize>::default();
        for link in recorded.iter().filter(|link| !link.is_in_place()) {
            let first =
                |op: &OpName| self.given.indices.get(&op.id).or(firsts.get(&op.id)).copied();
            let Some(old) = link.from.iter().find_map(first) else { continue };
            let source = &self.given.ir.ops[old];
            for op in &link.to[..link.made] {
                firsts.insert(op.id, old);
                let Some(&new) = self.left.indices.get(&op.id) else { continue };
                self.sources.insert(new, source.named());
                if !self.left.has(source.id) {
                    self.pending.push((old, new));
                }
            }
            self.is_lost[old] = false;
        }
    }

    /// Gives the op at `new` its source, unless it has one.
    fn link(&mut self, source: OpName, new: usize, evidence: Evidence) {
        if !std::mem::take(&mut self.is_loose[new]) {
            return;
        }
        let old = self.given.indices.get(&source.id).copied();
        if let Some(old) =
            old.filter(|_| evidence != Evidence::Neighbour && !self.left.has(source.id))
        {
            self.is_lost[old] = false;
            self.pending.push((old, new));
        }
        self.sources.insert(new, source.clone());
        let (op, cause) = (self.left.ir.ops[new].named(), Cause::of(self.step, evidence));
        match self.orphans.get(&op.id).filter(|_| old.is_some()) {
            Some(first) => {
                self.early.push(Link::new(
                    cause.clone(),
                    vec![source.clone()],
                    vec![first.clone()],
                ));
                // The links from there may be those of a step that this one ran, and so earlier still.
                if self.step.rewrites == 0 && first.id != op.id {
                    self.late.push(Link::new(cause, vec![source], vec![op]));
                }
            }
            None => self.late.push(Link::new(cause, vec![source], vec![op])),
        }
    }

    /// An op whose result has taken the place of another's, among the operands of one user, replaced it.
    fn follow_uses(&mut self) {
        let (given, left) = (self.given, self.left);
        while let Some((old, new)) = self.pending.pop() {
            let (before, after) = (&given.details[old].operands, &left.details[new].operands);
            if before.len() != after.len() || given.ir.ops[old].name != left.ir.ops[new].name {
                continue;
            }
            for (old, new) in before.iter().zip(after).filter(|it| it.0.is_result && it.1.is_result)
            {
                let (was, is) = (&given.ir.ops[old.op], &left.ir.ops[new.op]);
                if self.is_loose[new.op] {
                    self.link(was.named(), new.op, Evidence::Uses);
                } else if std::mem::take(&mut self.is_lost[old.op]) {
                    let cause = Cause::of(self.step, Evidence::Uses);
                    self.late.push(Link::onto(cause, was.named(), vec![is.named()]));
                    self.pending.push((old.op, new.op));
                }
            }
        }
    }

    /// For what has no users: the only op with its location, of its name or else of any.
    fn follow_locations(&mut self) {
        let (given, left) = (self.given, self.left);
        for (by_name, is_gone) in [(true, true), (false, true), (true, false), (false, false)] {
            let mut places = FxHashMap::default();
            let ops = given.ir.ops.iter().filter(|op| &*op.location != UNKNOWN);
            for op in ops.filter(|op| !is_gone || !left.has(op.id)) {
                let place = places.entry((by_name.then_some(&op.name), &op.location));
                place.and_modify(|only| *only = None).or_insert(Some(op));
            }
            for (new, op) in left.ir.ops.iter().enumerate() {
                if self.is_loose[new]
                    && let Some(Some(old)) =
                        places.get(&(by_name.then_some(&op.name), &op.location))
                {
                    self.link(old.named(), new, Evidence::Location);
                }
            }
        }
    }

    /// The rest was made for a new op that uses it or, failing that, along with one that holds or feeds it.
    fn follow_neighbours(&mut self) {
        let left = self.left;
        for (user, details) in left.details.iter().enumerate().rev() {
            let Some(source) = self.sources.get(&user).cloned() else { continue };
            for other in details.operands.iter().map(|it| it.op).chain(details.parent) {
                self.link(source.clone(), other, Evidence::Neighbour);
            }
        }
        for (new, details) in left.details.iter().enumerate() {
            let mut others = details.operands.iter().map(|it| it.op).chain(details.parent);
            if let Some(source) = others.find_map(|other| self.sources.get(&other)).cloned() {
                self.link(source, new, Evidence::Neighbour);
            }
        }
    }
}
