//! Spells the names and locations of the ops that states, attempts and rewrites name.

use crate::events::rewrites::{self, Tried};
use crate::events::{Actor, OpRef, Outcome};
use crate::ir::Context;
use crate::print::OpTexts;
use crate::traces::{Attempt, Edit, EditKind, OpName, Replacement, Rewrite};

#[derive(Default)]
pub struct Texts(OpTexts);

impl Texts {
    pub fn op(&mut self, cx: &Context, op: OpRef) -> OpName {
        OpName {
            name: self.0.name(cx, op.name),
            location: self.0.location(cx, op.location),
            id: op.id,
        }
    }

    pub fn attempt(&mut self, cx: &Context, Tried { attempt, outcome, reason }: &Tried) -> Attempt {
        let OpName { name, location, id } = self.op(cx, attempt.op);
        Attempt {
            pattern: match &attempt.by {
                Actor::Pattern(name) => name.clone(),
                Actor::Fold | Actor::Dead => Attempt::FOLD.into(),
            },
            op: id,
            op_name: name,
            location,
            applied: (*outcome != Outcome::Unseen).then_some(*outcome == Outcome::Applied),
            rolled_back: *outcome == Outcome::RolledBack,
            reason: reason.clone(),
        }
    }

    pub fn edit(&mut self, cx: &Context, it: &rewrites::Edit) -> Edit {
        Edit {
            rewrites: it.rewrites,
            kind: match (it.is_clone, it.is_in_attempt) {
                (true, true) => EditKind::PatternClone,
                (true, false) => EditKind::Clone,
                (false, _) => EditKind::Replacement,
            },
            op: self.op(cx, it.op),
            with: it.with.iter().map(|&op| self.op(cx, op)).collect(),
        }
    }

    /// Its number and key are left to the reader.
    pub fn rewrite(&mut self, cx: &Context, it: &rewrites::Rewrite) -> Rewrite {
        let mut op = |op: &OpRef| self.op(cx, *op);
        let mut replacement = |(old, new): &(OpRef, Vec<OpRef>)| Replacement {
            op: op(old),
            with: new.iter().map(&mut op).collect(),
        };
        Rewrite {
            number: 0,
            key: String::new(),
            pattern: match &it.by {
                Actor::Pattern(name) => name.clone(),
                Actor::Fold => Rewrite::FOLD.into(),
                Actor::Dead => Rewrite::DEAD.into(),
            },
            replaced: it.replaced.iter().map(&mut replacement).collect(),
            op: op(&it.op),
            made: it.made.iter().map(&mut op).collect(),
            erased: it.erased.iter().map(&mut op).collect(),
            modified: it.modified.iter().map(|it| op(&it.op)).collect(),
            rolled_back: it.is_rolled_back,
        }
    }
}
