//! The rewrites and attempts of a running step.
//!
//! A pass may hand the ops within its own to other threads. What those do is put in the order of
//! these ops, so that a rewrite's number does not depend on which thread was quicker.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::costs::Costs;
use super::origins::Origins;
use crate::events::rewrites::{Assembler, Rewrite, Work};
use crate::events::{Action, Activity, Actor, Call};
use crate::target::Addr;
use crate::traces::{Attempt, Origin};

/// A step hands on its work when it has this many attempts and rewrites.
const HELD: usize = 4096;

pub struct StepWork {
    own: Assembler,
    /// By the op that they work in, and the thread.
    helpers: FxHashMap<(Option<Addr>, u32), Assembler>,
    authors: Authors,
    /// What is final, in order.
    done: Vec<Work>,
    /// The time of all attempts that lay in no other.
    pub elapsed: Duration,
    pub costs: Costs,
}

/// The step's origin, and that with each pattern.
struct Authors(Arc<Origin>, FxHashMap<Arc<str>, Arc<Origin>>);

impl Authors {
    fn credit(&mut self, rewrite: &Rewrite, origins: &mut Origins) {
        let pattern = match &rewrite.by {
            Actor::Pattern(name) => name.clone(),
            Actor::Fold => Attempt::FOLD.into(),
            Actor::Dead => return,
        };
        let with = |name: &Arc<str>| {
            Arc::new(Origin { pattern: Some(name.clone()), ..Origin::clone(&self.0) })
        };
        origins.rewritten(rewrite, self.1.entry(pattern).or_insert_with_key(with));
    }
}

impl StepWork {
    pub fn new(origin: Arc<Origin>) -> Self {
        let (own, helpers, done, elapsed, costs) = Default::default();
        Self { own, helpers, authors: Authors(origin, FxHashMap::default()), done, elapsed, costs }
    }

    /// `call` is the step's.
    pub fn note(&mut self, call: &Call, activity: &Activity, origins: &mut Origins) {
        self.costs.note(activity);
        let assembler = if activity.tid == call.tid {
            if !self.helpers.is_empty() && self.helpers.values().all(Assembler::is_idle) {
                self.finish_helpers(call, false, origins);
            }
            &mut self.own
        } else {
            if self.helpers.is_empty() {
                self.done.extend(self.own.take_if_final());
            }
            self.helpers.entry((activity.lane, activity.tid)).or_default()
        };
        assembler.note(&activity.action);
        assembler.newly_settled(|rewrite| self.authors.credit(rewrite, origins));
        if let (Action::Ended(_, elapsed), true) = (&activity.action, assembler.is_idle()) {
            self.elapsed += *elapsed;
        }
        if self.own.len() >= HELD && self.helpers.is_empty() {
            self.done.extend(self.own.take_if_final());
        }
    }

    /// Makes all of it final: at the step's end, or at a failure within it.
    pub fn finish(&mut self, call: &Call, has_returned: bool, origins: &mut Origins) {
        self.done
            .push(self.own.finish(has_returned, |rewrite| self.authors.credit(rewrite, origins)));
        self.finish_helpers(call, has_returned, origins);
    }

    pub fn has_done(&self) -> bool {
        !self.done.is_empty()
    }

    pub fn take_done(&mut self) -> impl Iterator<Item = Work> {
        self.done.drain(..).filter(|work| !work.is_empty())
    }

    fn finish_helpers(&mut self, call: &Call, has_returned: bool, origins: &mut Origins) {
        let position = |lane: Option<Addr>| Some(call.given.as_ref()?.position(lane?)?.index);
        let mut helpers: Vec<_> = self.helpers.iter_mut().collect();
        helpers.sort_by_key(|((lane, _), _)| position(*lane).unwrap_or(usize::MAX));
        for (_, assembler) in helpers {
            self.done.push(
                assembler.finish(has_returned, |rewrite| self.authors.credit(rewrite, origins)),
            );
        }
        self.helpers.retain(|_, assembler| !assembler.is_idle());
    }
}
