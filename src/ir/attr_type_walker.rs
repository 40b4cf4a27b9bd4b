//! A walk over the types, attributes and locations that IR holds, however they nest or are shared.

use rustc_hash::FxHashSet;

use super::{Damage, Entity};
use crate::target::Addr;

/// Remembers what it has walked, so that a whole module costs one visit to each.
#[derive(Default)]
pub struct AttrTypeWalker {
    seen: FxHashSet<Addr>,
}

impl AttrTypeWalker {
    /// Visits those that are new among `start` and all inside it. One that cannot be read comes
    /// with its damage, each time, and ends the list that it is in: the length may be what is wrong.
    pub fn walk<'c>(
        &mut self,
        start: Entity<'c>,
        mut visit: impl FnMut(Result<Entity<'c>, Damage>),
    ) {
        if self.seen.contains(&start.addr()) {
            return;
        }
        let mut pending = vec![vec![start].into_iter()];
        while let Some(list) = pending.last_mut() {
            let Some(term) = list.find(|term| !self.seen.contains(&term.addr())) else {
                pending.pop();
                continue;
            };
            match term.parts() {
                Ok(parts) => {
                    self.seen.insert(term.addr());
                    visit(Ok(term));
                    pending.push(parts.into_iter());
                }
                Err(damage) => {
                    pending.pop();
                    visit(Err(damage));
                }
            }
        }
    }
}
