//! The second pass: what each operand and successor refers to.
//!
//! Erasing an op that is still in use leaves its users pointing at freed memory. If another op
//! then takes that memory, they point at a sound value, and the IR even prints. What gives them
//! away is that the new value's use list, which began empty, does not hold them, while the
//! first of them still points back to its head.

use std::fmt::Display;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dominance::Dominance;
use super::{Checker, Kind, Placed};
use crate::discover::looks_freed;
use crate::ir::{Block, Damage, Entity, Operand, Operation, Region, Value, ValueKind};
use crate::target::Addr;

/// What is remembered so that a million uses of one value cost little more than one.
#[derive(Default)]
struct Known<'c> {
    /// The operands that no use list holds: each with its op and its name.
    strays: Vec<(Operation<'c>, String, Operand<'c>)>,
    /// What is wrong with using each value that lies outside the roots.
    outsiders: FxHashMap<Addr, Option<(Kind, String)>>,
    freed: FxHashMap<Addr, bool>,
    /// The outermost op around each op.
    tops: FxHashMap<Addr, Operation<'c>>,
    /// Whether each block lies in each region, at any depth.
    within: FxHashMap<(Addr, Addr), bool>,
    dominance: Dominance,
}

impl<'c> Checker<'_, 'c> {
    pub(super) fn uses(&mut self) {
        let mut known = Known::default();
        for position in 0..self.ops.len() {
            let Placed { op, block, .. } = self.ops[position];
            if self.is_interrupted(op) {
                return;
            }
            match op.operands() {
                Ok(operands) => operands.enumerate().for_each(|(index, operand)| match operand {
                    Ok(operand) => self.operand(position, index, operand, &mut known),
                    Err(damage) => {
                        self.damage(Kind::Corrupt, op, format_args!("operand {index}"), &damage);
                    }
                }),
                Err(damage) => self.damage(Kind::Corrupt, op, "its operands", &damage),
            }
            match op.successors() {
                Ok(all) => all.enumerate().for_each(|(index, successor)| match successor {
                    Ok(successor) => self.successor(op, block, index, successor, &mut known),
                    Err(damage) => {
                        self.damage(Kind::Corrupt, op, format_args!("successor {index}"), &damage);
                    }
                }),
                Err(damage) => self.damage(Kind::Corrupt, op, "its successors", &damage),
            }
        }
        self.strays(known.strays);
    }

    fn operand(&mut self, user: usize, index: usize, operand: Operand<'c>, known: &mut Known<'c>) {
        let (op, value) = (self.ops[user].op, operand.value());
        if value.addr().is_null() {
            return self.fault(Kind::NullOperand, op, format_args!("operand {index} is null"));
        }
        if !self.definitions.contains_key(&value.addr())
            && !known.outsiders.contains_key(&value.addr())
        {
            let verdict = self.outsider(op, value, known);
            known.outsiders.insert(value.addr(), verdict);
        }
        if let Some(Some((kind, what))) = known.outsiders.get(&value.addr()) {
            self.misplaced(*kind, op, value, format_args!("operand {index} is {what}"));
        } else if self.is_stray(operand) {
            known.strays.push((op, format!("operand {index}"), operand));
        } else if self.is_out_of_scope(user, value, known) {
            let message =
                format_args!("operand {index} is defined in a region that the op is not in");
            self.misplaced(Kind::UseOutsideRegion, op, value, message);
        } else if let Some(&Some(definer)) = self.definitions.get(&value.addr()) {
            self.order(user, index, value, definer, &mut known.dominance);
        }
    }

    /// Reports a use of `value`, unless a conversion is about to remove one or the other.
    pub(super) fn misplaced(
        &mut self,
        kind: Kind,
        op: Operation<'c>,
        value: Value,
        message: impl Display,
    ) {
        match kind != Kind::UseOfErased
            && (self.pending.will_erase(op) || self.pending.will_replace(value))
        {
            true => self.report.pending.uses += 1,
            false => self.fault(kind, op, message),
        }
    }

    /// Whether `value` is defined in the same root as the op at `user`, in a region that does not
    /// hold that op.
    fn is_out_of_scope(&self, user: usize, value: Value<'c>, known: &mut Known<'c>) -> bool {
        let home = match self.definitions.get(&value.addr()) {
            Some(&Some(definer)) => self.ops[definer].block,
            _ => match value.kind() {
                Ok(ValueKind::Argument { owner, .. }) => Some(owner),
                Ok(ValueKind::Result { owner, .. }) => owner.block(),
                Err(_) => None,
            },
        };
        let Placed { op, block, .. } = self.ops[user];
        let Some((home, block)) = home.zip(block).filter(|(home, block)| home != block) else {
            return false;
        };
        let Ok(Some(region)) = home.parent() else { return false };
        let Ok(Some(owner)) = region.parent_op() else { return false };
        !known.is_within(block, region) && known.top(owner) == known.top(op)
    }

    fn is_stray(&self, operand: Operand) -> bool {
        !self.listed.contains(&operand.addr()) && !self.unlistable.contains(&operand.value().addr())
    }

    /// Judges a value that the first pass did not meet, and follows its uses if it is sound.
    fn outsider(
        &mut self,
        user: Operation<'c>,
        value: Value<'c>,
        known: &mut Known<'c>,
    ) -> Option<(Kind, String)> {
        let owner = value.kind().and_then(|kind| match kind {
            ValueKind::Result { owner, .. } => Ok(Some(owner)),
            ValueKind::Argument { owner, .. } => owner
                .parent_op()
                .or_else(|cause| if cause.is_lost() { Err(cause) } else { Ok(None) }),
        });
        let owner_root = owner.map(|owner| owner.map(|owner| known.top(owner)));
        let is_cut_off = |top: Operation| top.parent().is_err_and(|cause| cause.is_lost());
        if owner_root.as_ref().map_or_else(Damage::is_lost, |top| top.is_some_and(is_cut_off)) {
            self.unchecked(super::NOT_IN_CORE);
            self.unlistable.insert(value.addr());
            return None;
        }
        let mut is_freed =
            |op: &Operation| *known.freed.entry(op.addr()).or_insert_with(|| looks_freed(*op));
        let describe = |op: Operation| {
            let location = self.line(Entity::Location(op.location())).text;
            format!("\"{}\" at {location}", op.name())
        };
        // A sound argument may lie where an erased op's results did.
        let is_argument = matches!(value.kind(), Ok(ValueKind::Argument { .. }));
        if !is_argument && let Some(erased) = value.former_owners().find(&mut is_freed) {
            return Some((
                Kind::UseOfErased,
                format!("a result of the erased {}", describe(erased)),
            ));
        }
        let Ok(owner_root) = owner_root else {
            let what = format!("{}, which is no value: its op or block was erased", value.addr());
            return Some((Kind::UseOfErased, what));
        };
        // Ops that are being built or moved may use what is elsewhere, but a module may not.
        let top = known.top(user);
        if top.name().bytes == b"builtin.module" && owner_root != Some(top) {
            let what = match owner_root {
                Some(owner_root) => {
                    format!("defined in or by the detached {}", describe(owner_root))
                }
                None => "an argument of a detached block".into(),
            };
            return Some((Kind::UseOfDetached, what));
        }
        self.define(user, "an operand's value", value.addr(), value.uses(), None);
        None
    }

    fn successor(
        &mut self,
        op: Operation<'c>,
        from: Option<Block<'c>>,
        index: usize,
        successor: Operand<'c>,
        known: &mut Known<'c>,
    ) {
        let (block, name) = (successor.block(), format_args!("successor {index}"));
        if block.addr().is_null() {
            return self.fault(Kind::NullSuccessor, op, format_args!("{name} is null"));
        }
        if !self.definitions.contains_key(&block.addr()) {
            // A freed block has the allocator's links where its use list began.
            if let Some(Err(damage)) = block.uses().next() {
                let what = format_args!("{name} is a block that was erased");
                return self.damage(Kind::UseOfErased, op, what, &damage);
            }
            self.define(op, name, block.addr(), block.uses(), None);
        }
        let region = from.and_then(|from| from.parent().ok()?);
        if self.is_stray(successor) {
            known.strays.push((op, name.to_string(), successor));
        } else if region.is_some() && block.parent().is_ok_and(|parent| parent != region) {
            let message = format_args!("{name} is not in the op's region");
            match self.pending.will_erase(op) || self.pending.has_unlinked(block) {
                true => self.report.pending.uses += 1,
                false => self.fault(Kind::ForeignSuccessor, op, message),
            }
        }
    }

    fn strays(&mut self, strays: Vec<(Operation<'c>, String, Operand<'c>)>) {
        let reused: FxHashSet<Addr> = (strays.iter().map(|&(_, _, operand)| operand))
            .filter(|operand| operand.claims_to_be_first())
            .map(|operand| operand.value().addr())
            .collect();
        for (op, name, operand) in strays {
            let (kind, why) = match reused.contains(&operand.value().addr()) {
                true => (Kind::UseOfErased, "was erased, and something else has taken its memory"),
                false => (Kind::BrokenUseList, "is missing from the use list of what it uses"),
            };
            self.fault(kind, op, format_args!("{name} {why}"));
        }
    }
}

impl<'c> Known<'c> {
    /// Links that cannot be followed are a fault of their own, and count as leading there.
    fn is_within(&mut self, mut block: Block<'c>, region: Region<'c>) -> bool {
        let mut path = Vec::new();
        let answer = loop {
            let key = (block.addr(), region.addr());
            if let Some(&known) = self.within.get(&key) {
                break known;
            }
            self.within.insert(key, true);
            path.push(key);
            match block.parent_op().map(|op| op.and_then(Operation::block)) {
                _ if block.parent() == Ok(Some(region)) => break true,
                Ok(Some(outer)) => block = outer,
                Ok(None) => break false,
                Err(_) => break true,
            }
        };
        self.within.extend(path.into_iter().map(|key| (key, answer)));
        answer
    }

    fn top(&mut self, op: Operation<'c>) -> Operation<'c> {
        let (mut path, mut top) = (Vec::new(), op);
        for around in op.ancestors() {
            if let Some(&known) = self.tops.get(&around.addr()) {
                top = known;
                break;
            }
            path.push(around.addr());
            top = around;
        }
        self.tops.extend(path.into_iter().map(|addr| (addr, top)));
        top
    }
}
