//! What made each op, and what last changed it in place.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::events::rewrites::{Modification, Rewrite};
use crate::events::{CopiedOp, OpRef};
use crate::layout::flat::Digest;
use crate::target::Addr;
use crate::traces::Origin;

/// Those of the ops of one process.
#[derive(Default)]
pub struct Origins {
    known: FxHashMap<Addr, Known>,
    /// In a build whose creations cannot be seen, an op may be a new one at the address of an old.
    pub are_in_doubt: bool,
}

struct Known {
    op: OpRef,
    /// `None` until a step is found to have made it.
    origin: Option<Arc<Origin>>,
    /// `None` until it is first looked at: a new op is not finished yet.
    digest: Option<Digest>,
}

impl Origin {
    pub(super) fn of_input() -> Self {
        Self {
            step: None,
            pass: None,
            pattern: None,
            certain: true,
            clone_of: None,
            modified: None,
        }
    }

    fn modified_by(&self, by: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { modified: Some(by.clone()), ..self.clone() })
    }
}

impl Origins {
    fn get(&mut self, op: OpRef) -> Option<&mut Known> {
        self.known.get_mut(&op.addr).filter(|known| known.op.id == op.id)
    }

    /// `by` is the step of the thread that has made it.
    pub fn created(&mut self, op: OpRef, copy_of: Option<OpRef>, by: Option<&Arc<Origin>>) {
        let clone_of = copy_of.and_then(|original| {
            let origin = self.get(original)?.origin.as_ref()?;
            let own = || Arc::new(Origin { modified: None, ..Origin::clone(origin) });
            Some((original.id, origin.clone_of.as_ref().map_or_else(own, |it| it.1.clone())))
        });
        let origin = by.map(|by| match clone_of {
            None => by.clone(),
            clone_of => Arc::new(Origin { clone_of, ..Origin::clone(by) }),
        });
        self.known.insert(op.addr, Known { op, origin, digest: None });
    }

    pub fn destroyed(&mut self, op: OpRef) {
        self.known.remove(&op.addr);
    }

    /// `by` is its step, with its pattern.
    pub fn rewritten(&mut self, rewrite: &Rewrite, by: &Arc<Origin>) {
        for &op in &rewrite.made {
            let Some(Known { origin, .. }) = self.get(op) else { continue };
            *origin = Some(match origin.as_ref().and_then(|it| it.clone_of.clone()) {
                None => by.clone(),
                clone_of => Arc::new(Origin { clone_of, ..Origin::clone(by) }),
            });
        }
        for &Modification { op, digest, is_subject } in
            rewrite.modified.iter().filter(|_| !rewrite.is_rolled_back)
        {
            let Some(known) = self.get(op) else { continue };
            if known.digest.replace(digest).is_some_and(|was| was.is_rewritten_as(digest))
                || is_subject
            {
                known.origin = known.origin.as_ref().map(|origin| origin.modified_by(by));
            }
        }
    }

    /// The origin of an op of a copy. What is new or changed, and no rewrite's doing, is put down to `by`.
    pub fn of(&mut self, &CopiedOp { op, digest, .. }: &CopiedOp, by: &Arc<Origin>) -> Arc<Origin> {
        let new = || Known { op, origin: None, digest: None };
        let known = self.known.entry(op.addr).or_insert_with(new);
        let is_suspect = self.are_in_doubt
            && known.digest.is_some_and(|was| was != digest || known.op.location != op.location);
        // Between pipelines that is more likely the next compilation's.
        if known.op.id != op.id || is_suspect && by.pass.is_none() {
            *known = new();
        }
        let origin = known.origin.get_or_insert_with(|| by.clone());
        let was = known.digest.replace(digest);
        // A step that goes on with its own op has not rewritten anybody's.
        let is_its_own =
            origin.step == by.step || origin.modified.as_ref().is_some_and(|it| it.step == by.step);
        if was.is_some_and(|was| was.is_rewritten_as(digest)) && by.pass.is_some() && !is_its_own {
            *origin = origin.modified_by(by);
        }
        if is_suspect && was.is_some() {
            let doubted = |it: &Origin| Origin { certain: false, ..it.clone() };
            *origin = Arc::new(Origin {
                modified: origin.modified.as_deref().map(|it| doubted(it).into()),
                ..doubted(origin)
            });
        }
        known.op = op;
        origin.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn op(id: u64, own: u64, operands: u64) -> CopiedOp {
        let op = OpRef { id, addr: Addr(0x100), name: Addr(8), location: Addr(16) };
        CopiedOp { op, depth: 0, digest: Digest { own, operands, operand_set: operands } }
    }

    fn step(number: usize) -> Arc<Origin> {
        Arc::new(Origin { step: Some(number), pass: Some("pass".into()), ..Origin::of_input() })
    }

    #[test]
    fn a_new_op_at_an_old_address_is_its_makers() {
        let mut origins = Origins::default();
        assert_eq!(origins.of(&op(1, 0, 0), &Origin::of_input().into()).step, None);
        origins.created(op(2, 0, 0).op, None, Some(&step(4)));
        assert_eq!(origins.of(&op(2, 0, 0), &step(5)), step(4));
    }

    #[test]
    fn a_replaced_operand_is_no_change_in_place() {
        let mut origins = Origins::default();
        origins.of(&op(1, 0, 0), &step(1));
        assert_eq!(origins.of(&op(1, 0, 7), &step(2)), step(1));
        assert_eq!(origins.of(&op(1, 9, 7), &step(3)).modified, Some(step(3)));
    }

    #[test]
    fn without_creations_any_difference_is_a_doubt() {
        let mut origins = Origins { are_in_doubt: true, ..Origins::default() };
        origins.of(&op(1, 0, 0), &step(1));
        assert!(origins.of(&op(1, 0, 0), &step(2)).certain);
        assert!(!origins.of(&op(1, 0, 7), &step(3)).certain);
    }
}
