//! Spells the names and locations of the ops that states, attempts and rewrites name.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::escape::printable;
use crate::events::rewrites::{self, Tried};
use crate::events::{Actor, OpRef, Outcome};
use crate::ir::{Context, Entity, Location, OperationName};
use crate::print::{self, Renderer};
use crate::target::Addr;
use crate::traces::{Attempt, OpName, Replacement, Rewrite};

const LOCATION_WIDTH: usize = 400;

pub struct Texts {
    renderer: Renderer,
    names: FxHashMap<Addr, Arc<str>>,
    locations: FxHashMap<Addr, Arc<str>>,
}

impl Texts {
    pub fn new() -> Self {
        let (names, locations) = Default::default();
        Self { renderer: Renderer::new(print::Options::default()), names, locations }
    }

    pub fn op(&mut self, cx: &Context, op: OpRef) -> OpName {
        let name = || {
            OperationName::at(cx, op.name)
                .map_or(print::Line::mark("op").text, |it| printable(&it.bytes))
        };
        let location = || {
            self.renderer.summary(Entity::Location(Location::new(cx, op.location)), LOCATION_WIDTH)
        };
        OpName {
            name: self.names.entry(op.name).or_insert_with(|| name().into()).clone(),
            location: self
                .locations
                .entry(op.location)
                .or_insert_with(|| location().text.into())
                .clone(),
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
