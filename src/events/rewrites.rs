//! Puts one thread's actions within one step together into attempts and rewrites.
//!
//! A change belongs to the innermost pattern that is running. A fold's and a dead op's come after the
//! fact, so such a rewrite stays open until its op goes, or something else is tried. A conversion puts
//! off its erasures; if the step ends with those not made, the conversion has failed and undone its work.

#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Actor, Attempt, OpRef, Outcome};
use crate::layout::flat::Digest;

/// One change by a driver. An op that it both made and erased is in none of its lists.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub by: Actor,
    pub op: OpRef,
    pub made: Vec<OpRef>,
    pub erased: Vec<OpRef>,
    pub modified: Vec<Modification>,
    /// Each op that it replaced, with those that define the replacements.
    pub replaced: Vec<(OpRef, Vec<OpRef>)>,
    pub is_rolled_back: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Modification {
    pub op: OpRef,
    pub digest: Digest,
    pub is_subject: bool,
}

/// An attempt, and what came of it.
#[derive(Clone, Debug)]
pub struct Tried {
    pub attempt: Rc<Attempt>,
    /// `Applied`, `Declined` or `RolledBack`; `Unseen` if it has not returned.
    pub outcome: Outcome,
    /// The last that it gave, if it declined.
    pub reason: Option<Arc<str>>,
}

/// Attempts in the order in which they began, and rewrites in that in which they were made.
#[derive(Default)]
pub struct Work {
    pub attempts: Vec<Tried>,
    pub rewrites: Vec<Rewrite>,
    pub edits: Vec<Edit>,
}

impl Work {
    pub fn len(&self) -> usize {
        self.attempts.len() + self.rewrites.len() + self.edits.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// A clone, or a replacement that is no part of a rewrite.
pub struct Edit {
    /// How many of the rewrites came before it.
    pub rewrites: usize,
    pub is_clone: bool,
    pub is_in_attempt: bool,
    pub op: OpRef,
    pub with: Vec<OpRef>,
}

#[derive(Default)]
pub struct Assembler {
    work: Work,
    /// For each of its rewrites, its attempt and the conversion that it may be part of.
    sources: Vec<Source>,
    running: Vec<Running>,
    /// The fold or the removal whose changes are still coming, with its attempt.
    open: Option<(Rewrite, Option<usize>)>,
    /// The rewrite whose conversion has yet to erase each op, by the op's id. `None` while that is a draft.
    put_off: FxHashMap<u64, Option<usize>>,
    /// Rises whenever a conversion may have ended.
    round: u64,
    /// How many of the rewrites [`Self::newly_settled`] has given.
    settled: usize,
    /// What attempts changed that then declined, or have not returned.
    strays: Vec<Rewrite>,
}

struct Source {
    attempt: Option<usize>,
    conversion: Option<(u64, u64)>,
}

struct Running {
    attempt: Rc<Attempt>,
    /// Its place among the attempts, unless those have been taken since.
    index: Option<usize>,
    /// Its changes, or once it has matched its place among the rewrites.
    draft: Option<Rewrite>,
    rewrite: Option<usize>,
}

impl Rewrite {
    fn new(by: Actor, op: OpRef) -> Self {
        let (made, erased, modified, replaced) = Default::default();
        Self { by, op, made, erased, modified, replaced, is_rolled_back: false }
    }

    fn is_empty(&self) -> bool {
        self.made.is_empty() && self.erased.is_empty() && self.modified.is_empty()
    }

    fn has_changed_own_op(&self) -> bool {
        self.erased.iter().chain(self.replaced.iter().map(|it| &it.0)).any(|it| it.id == self.op.id)
    }

    /// Leaves each op in one list, once.
    fn tidy(&mut self) {
        let ids = |ops: &[OpRef]| ops.iter().map(|op| op.id).collect::<FxHashSet<_>>();
        let (made, erased, mut seen) = (ids(&self.made), ids(&self.erased), FxHashSet::default());
        self.made.retain(|op| !erased.contains(&op.id));
        self.erased.retain(|op| !made.contains(&op.id) && seen.insert(op.id));
        self.replaced.retain(|(op, _)| !made.contains(&op.id));
        // One overload of `replaceOp` calls the other.
        self.replaced.dedup_by_key(|(op, _)| op.id);
        // The last has the op as it was left, and says if it is the subject.
        self.modified.reverse();
        self.modified.retain(|it| !made.contains(&it.op.id) && seen.insert(it.op.id));
        self.modified.reverse();
    }
}

impl Assembler {
    pub fn note(&mut self, action: &Action) {
        match *action {
            Action::Tried(ref attempt) => {
                self.close();
                let index = Some(self.work.attempts.len());
                self.work.attempts.push(Tried {
                    attempt: attempt.clone(),
                    outcome: Outcome::Unseen,
                    reason: None,
                });
                self.running.push(Running {
                    attempt: attempt.clone(),
                    index,
                    draft: None,
                    rewrite: None,
                });
            }
            Action::Reason(ref reason) => {
                if let Some(index) = self.running.last().and_then(|running| running.index) {
                    self.work.attempts[index].reason = Some(reason.clone());
                }
            }
            Action::Matched => {
                let Some(mut running) = self.running.pop() else { return };
                running.rewrite =
                    Some(self.add(running.take_draft(), running.index, running.attempt.driver));
                self.running.push(running);
            }
            Action::Ended(outcome, _) => self.end(outcome),
            Action::Created { op, copy_of } => {
                copy_of.into_iter().for_each(|original| self.edit(true, original, vec![op]));
                self.change(|it| it.made.push(op))
            }
            Action::Modified { op, digest, is_subject } => {
                // A fold within a pattern has another subject.
                self.change(|it| {
                    it.modified.push(Modification {
                        op,
                        digest,
                        is_subject: is_subject && it.op.id == op.id,
                    })
                });
            }
            Action::Replaced { op, ref with, is_put_off } => {
                if self.running.is_empty()
                    && self.open.as_ref().is_none_or(|it| it.0.op.id != op.id)
                {
                    self.edit(false, op, with.clone());
                }
                self.change(|it| it.replaced.push((op, with.clone())));
                if is_put_off {
                    self.discard(op);
                }
            }
            Action::Discarded(op) => self.discard(op),
            Action::Dead(op) if !self.is_in_pattern() => {
                self.close();
                self.open = Some((Rewrite::new(Actor::Dead, op), None));
            }
            Action::Dead(_) | Action::Notified(..) | Action::Unconverged => {}
            Action::Destroyed(op) => {
                self.put_off.remove(&op.id);
                self.close_if_past(op);
                self.round += u64::from(self.running.is_empty() && self.open.is_none());
                // A rollback destroys what the patterns had made.
                if self.open.is_some() || self.running.last().is_some_and(|it| it.rewrite.is_none())
                {
                    self.change(|it| it.erased.push(op));
                }
                self.close_if_about(op);
            }
        }
    }

    /// The rewrites that no rollback of an attempt can undo any more, and the changes of attempts
    /// that are none. Each is given once.
    pub fn newly_settled(&mut self, mut take: impl FnMut(&Rewrite)) {
        self.strays.drain(..).for_each(|stray| take(&stray));
        if self.running.is_empty() {
            self.settle(take);
        }
    }

    /// How many attempts, rewrites and edits it holds.
    pub fn len(&self) -> usize {
        self.work.len()
    }

    /// How many rewrites it holds, with the one that is about to end.
    pub fn rewrite_count(&self) -> usize {
        let is_ending = self.open.as_ref().is_some_and(|it| it.0.has_changed_own_op());
        self.work.rewrites.len() + usize::from(is_ending)
    }

    /// Whether no attempt is running.
    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// All that it holds, if nothing can change that any more.
    pub fn take_if_final(&mut self) -> Option<Work> {
        (self.running.is_empty() && self.open.is_none() && self.put_off.is_empty())
            .then(|| self.take())
    }

    /// All that it holds, at the step's end or at a failure within it. Attempts that are running stay
    /// without an outcome. `has_returned` says that no conversion is running.
    pub fn finish(&mut self, has_returned: bool, mut settle: impl FnMut(&Rewrite)) -> Work {
        self.close();
        if has_returned {
            self.undo_conversions();
        }
        for running in &mut self.running {
            self.strays.extend(running.draft.take());
            (running.index, running.rewrite) = (None, None);
        }
        self.put_off.clear();
        self.strays.drain(..).for_each(|stray| settle(&stray));
        self.settle(settle);
        self.take()
    }

    fn settle(&mut self, mut take: impl FnMut(&Rewrite)) {
        for rewrite in &mut self.work.rewrites[self.settled..] {
            rewrite.tidy();
            take(rewrite);
        }
        self.settled = self.work.rewrites.len();
    }

    fn take(&mut self) -> Work {
        self.settle(|_| ());
        (self.sources, self.settled) = Default::default();
        let mut work = std::mem::take(&mut self.work);
        work.attempts.retain(|it| it.outcome != Outcome::Refused);
        work
    }

    fn is_in_pattern(&self) -> bool {
        self.running
            .iter()
            .rfind(|it| it.attempt.by != Actor::Fold)
            .is_some_and(|it| it.rewrite.is_none())
    }

    fn change(&mut self, change: impl FnOnce(&mut Rewrite)) {
        let owner = match self.is_in_pattern() {
            true => self.running.iter().rposition(|it| it.attempt.by != Actor::Fold),
            false => self.running.len().checked_sub(1),
        };
        match (&mut self.open, owner.map(|index| &mut self.running[index])) {
            (Some((open, _)), _) => change(open),
            (None, Some(Running { rewrite: Some(index), .. })) => {
                change(&mut self.work.rewrites[*index])
            }
            (None, Some(Running { attempt, draft, .. })) => {
                change(draft.get_or_insert_with(|| Rewrite::new(attempt.by.clone(), attempt.op)))
            }
            (None, None) => {}
        }
    }

    fn edit(&mut self, is_clone: bool, op: OpRef, with: Vec<OpRef>) {
        let Work { rewrites, edits, .. } = &mut self.work;
        // One overload of `replaceOp` calls the other.
        if is_clone || edits.last().is_none_or(|last| last.is_clone || last.op.id != op.id) {
            let is_in_attempt = !self.running.is_empty();
            edits.push(Edit { rewrites: rewrites.len(), is_clone, is_in_attempt, op, with });
        }
    }

    fn discard(&mut self, op: OpRef) {
        if self.open.is_some() || !self.running.is_empty() {
            self.change(|it| it.erased.push(op));
            let own = self.running.last().and_then(|it| it.rewrite).filter(|_| self.open.is_none());
            self.put_off.insert(op.id, own);
            self.close_if_about(op);
        }
    }

    fn add(&mut self, rewrite: Rewrite, attempt: Option<usize>, driver: u64) -> usize {
        self.sources
            .push(Source { attempt, conversion: (driver != 0).then_some((driver, self.round)) });
        let index = self.work.rewrites.len();
        for op in &rewrite.erased {
            self.put_off.entry(op.id).and_modify(|owner| *owner = Some(index));
        }
        self.work.rewrites.push(rewrite);
        index
    }

    fn end(&mut self, outcome: Outcome) {
        self.close();
        let Some(mut running) = self.running.pop() else { return };
        let is_own_fold = running.attempt.by == Actor::Fold && !self.is_in_pattern();
        let shown = match outcome {
            Outcome::Applied if is_own_fold => {
                self.add(running.take_draft(), running.index, 0);
                outcome
            }
            // Whether it has applied is seen from what its caller does.
            Outcome::Folded | Outcome::Unseen if is_own_fold => {
                self.open = Some((running.take_draft(), running.index));
                Outcome::Declined
            }
            Outcome::Folded => Outcome::Applied,
            Outcome::RolledBack => {
                let first = running.rewrite.unwrap_or(self.work.rewrites.len());
                (first..self.work.rewrites.len()).for_each(|index| self.roll_back(index));
                outcome
            }
            _ => outcome,
        };
        if let Some(draft) = running.draft.filter(|draft| !draft.is_empty()) {
            draft.erased.iter().for_each(|op| _ = self.put_off.remove(&op.id));
            self.strays.push(draft);
        }
        self.set_outcome(running.index, shown);
    }

    fn set_outcome(&mut self, attempt: Option<usize>, outcome: Outcome) {
        if let Some(tried) = attempt.map(|index| &mut self.work.attempts[index]) {
            tried.outcome = outcome;
            tried.reason.take_if(|_| outcome != Outcome::Declined);
        }
    }

    fn close_if_about(&mut self, op: OpRef) {
        if self.open.as_ref().is_some_and(|(open, _)| open.op.id == op.id) {
            self.close();
        }
    }

    /// An analysis may consult a folder, and go on to other ops. Then what follows is not the fold's.
    fn close_if_past(&mut self, erased: OpRef) {
        if let Some((fold, _)) = self.open.as_ref().filter(|it| it.0.by == Actor::Fold)
            && !fold.has_changed_own_op()
            && fold.made.iter().chain([&fold.op]).all(|op| op.id != erased.id)
        {
            self.close();
        }
    }

    /// A fold that has led to no change of its op has only told its caller something.
    fn close(&mut self) {
        let Some((rewrite, attempt)) = self.open.take() else { return };
        if rewrite.has_changed_own_op() {
            self.add(rewrite, attempt, 0);
            self.set_outcome(attempt, Outcome::Applied);
        } else {
            rewrite.erased.iter().for_each(|op| _ = self.put_off.remove(&op.id));
        }
    }

    fn roll_back(&mut self, index: usize) {
        let rewrite = &mut self.work.rewrites[index];
        rewrite.is_rolled_back = true;
        rewrite.erased.iter().for_each(|op| _ = self.put_off.remove(&op.id));
        self.set_outcome(self.sources[index].attempt, Outcome::RolledBack);
    }

    fn undo_conversions(&mut self) {
        let undone: FxHashSet<usize> = self.put_off.values().flatten().copied().collect();
        let failed: FxHashSet<_> =
            undone.iter().filter_map(|&index| self.sources.get(index)?.conversion).collect();
        for index in 0..self.work.rewrites.len() {
            if undone.contains(&index)
                || self.sources[index].conversion.is_some_and(|it| failed.contains(&it))
            {
                self.roll_back(index);
            }
        }
    }
}

impl Running {
    fn take_draft(&mut self) -> Rewrite {
        self.draft.take().unwrap_or_else(|| Rewrite::new(self.attempt.by.clone(), self.attempt.op))
    }
}
