//! The creation, change, replacement and erasure of ops.

use super::event_kind::EventKind;
use super::flat::{FlatLayout, value_range};
use super::wire::{Op, Words, kind, rule, wants};
use super::{Hit, read};

/// The most ops that are named as one op's replacement.
const MAX_REPLACEMENTS: usize = 16;

impl Hit<'_> {
    pub fn change(&mut self, event: EventKind) {
        use EventKind::*;
        if !self.wants(wants::CHANGES) {
            return;
        }
        let [first, second] = [0, 1].map(|index| self.registers.argument(index));
        match event {
            Create => {
                let op = self.op(self.registers.result());
                let original = core::mem::take(&mut self.thread.cloning);
                self.thread.destroyed = 0;
                self.thread.send(kind::CREATED, &[op.words(), &[original]]);
            }
            OpInserted | BlockInserted | BlockErased | OpModified | OpErased => {
                self.thread.send(kind::NOTIFIED, &[&[event as u64, second]])
            }
            Greedy if self.registers.result() as u8 == 0 => self.thread.send(kind::UNCONVERGED, &[]),
            Clone => self.thread.cloning = first,
            IsDead => {
                let needs_permit = self.wants(wants::PERMITS) && self.is_followed(first);
                if needs_permit && !self.permits(rule::DEAD, first, [0; 2]) {
                    self.registers.return_at_once(false.into());
                }
                self.thread.maybe_dead = first;
            }
            Modify if self.layout.is_some() => {
                let (op, digest) = (self.op(second), self.digest(second));
                self.thread.send(kind::MODIFIED, &[op.words(), digest.words(), &[0]]);
            }
            ReplaceWithValues | ReplaceWithOp => self.replace(second, event == ReplaceWithOp, false),
            ReplaceWithValuesLater | ReplaceWithOpLater => {
                self.replace(second, event == ReplaceWithOpLater, true)
            }
            EraseLater => self.thread.send(kind::DISCARDED, &[self.op(second).words()]),
            EraseByRewriter => self.erase_if_dead(second),
            Erase => {
                self.erase_if_dead(first);
                self.destroy(first);
            }
            DeleteNode | Destroy | Destruct => self.destroy(first),
            _ => {}
        }
    }

    fn erase_if_dead(&mut self, addr: u64) {
        if self.thread.maybe_dead == addr && self.is_followed(addr) {
            let op = self.op(addr);
            if self.thread.depth() == 0 {
                self.send_surroundings(addr);
            }
            self.thread.spend_budget();
            self.thread.send(kind::DEAD, &[op.words()]);
        }
    }

    fn destroy(&mut self, addr: u64) {
        if self.thread.destroyed != addr {
            let op = self.op(addr);
            self.thread.destroyed = addr;
            self.thread.calls().iter_mut().for_each(|call| call.is_gone |= call.op == addr);
            let neighbours = self.thread.neighbours.iter_mut().take(self.thread.looking.neighbours);
            neighbours.filter(|it| it.op.addr == addr).for_each(|it| it.op.addr = 0);
            self.thread.send(kind::DESTROYED, &[op.words()]);
        }
    }

    fn replace(&mut self, old: u64, is_with_op: bool, is_put_off: bool) {
        let [with, count] = [2, 3].map(|index| self.registers.argument(index));
        let (mut new, mut len) = ([0; MAX_REPLACEMENTS * Op::LEN], 0);
        let mut add = |addr: u64| {
            let is_new = new[..len].iter().step_by(Op::LEN).all(|&known| known != addr);
            if let Some(place) = new.get_mut(len..len + Op::LEN).filter(|_| is_new) {
                place.copy_from_slice(self.op(addr).words());
                len += Op::LEN;
            }
        };
        match self.layout {
            _ if is_with_op => add(with),
            Some(it) => (0..count).filter_map(|index| it.definer(with, index)).for_each(add),
            None => {}
        }
        self.thread.send(kind::REPLACED, &[self.op(old).words(), &[is_put_off.into()], &new[..len]]);
    }
}

impl FlatLayout {
    /// The op that defines a value of the `ValueRange` with this base.
    fn definer(&self, base: u64, index: u64) -> Option<u64> {
        let first = base & !7;
        self.defining_op(match base & value_range::TAG {
            value_range::VALUES => read(first + index * 8),
            value_range::OPERANDS => read(first + index * self.operand_size + self.operand_value),
            value_range::RESULTS => first,
            _ => return None,
        })
    }
}
