//! Notes what a pass overwrites in a mutable type or attribute, so that earlier captures can still be
//! shown as they were. Every such change goes through one function of MLIR's.

use super::hooks::Hook;
use super::{Call, Follower, Here};
use crate::ir::{Attribute, Context, Mutations, Type};
use crate::layout::events::EventKind;
use crate::target::Addr;
use crate::target::live::ARCH;

/// A storage's size is not known. None is known to be larger.
const STORAGE_SIZE: u64 = 256;

/// A change that a thread has begun.
pub(super) struct Mutating {
    storage: Addr,
    old: Vec<u8>,
    /// Those of the running calls in the storage's context.
    noted_in: Vec<Mutations>,
}

impl Follower {
    /// Follows them from the start of a pipeline in this context on.
    pub(super) fn hook_mutations(&mut self, pid: u32, cx: &Context) {
        if self.processes.get(&pid).is_some_and(|process| process.hooks.holds(Hook::Mutating)) {
            return;
        }
        // A build that has symbols and lacks the function has no type that needs it.
        let is_seen = match self.find(cx, EventKind::Mutate).first() {
            Some(function) => self.hook(function.start, Hook::Mutating),
            None => !self.find(cx, EventKind::Create).is_empty(),
        };
        if !is_seen {
            log::info!(
                "cannot stop at {}, so changes to mutable types are not seen",
                EventKind::Mutate.name()
            );
            cx.mutations().miss();
        }
    }

    pub(super) fn begin_mutation(&mut self) {
        let (Some(Here { pid, thread }), Some(view)) = (self.here.clone(), self.view()) else {
            return;
        };
        // The parser makes many, and no capture is kept meanwhile.
        if self.running(pid).next().is_none() {
            return self.unhook(|hook| matches!(hook, Hook::Mutating | Hook::Mutated));
        }
        let storage = Addr(thread.registers.argument(ARCH, 2).unwrap_or_default());
        let mut noted_in = Vec::new();
        for cx in self.running(pid).flat_map(Call::chain).filter_map(|call| call.context.as_ref()) {
            let cx = cx.later(view.clone());
            let is_its_own = || {
                Type::new(&cx, storage).storage().or(Attribute::new(&cx, storage).storage()).is_ok()
            };
            if !noted_in.contains(cx.mutations()) && is_its_own() {
                noted_in.push(cx.mutations().clone());
            }
        }
        let mut old = Vec::new();
        // The memory may end sooner, and then so does the storage.
        view.target().stream(storage..storage + STORAGE_SIZE, &mut |at, bytes| {
            let is_next = at == storage + old.len() as u64;
            old.extend_from_slice(if is_next { bytes } else { &[] });
            is_next
        });
        match self.tracees.return_address(&thread) {
            Some(returns_to) if self.hook(returns_to, Hook::Mutated) => {
                let thread = self.processes.entry(pid).or_default().threads.entry(thread.tid);
                thread.or_default().mutating = Some(Mutating { storage, old, noted_in });
            }
            _ => noted_in.iter().for_each(Mutations::miss),
        }
    }

    pub(super) fn end_mutation(&mut self) {
        let (Some(Here { pid, thread }), Some(view)) = (self.here.clone(), self.view()) else {
            return;
        };
        let process = self.processes.entry(pid).or_default();
        let begun = process.threads.get_mut(&thread.tid).and_then(|thread| thread.mutating.take());
        process.link.iter_mut().for_each(|link| link.forget_snapshots(&self.tracees));
        if let Some(Mutating { storage, old, noted_in }) = begun
            && let Ok(new) = view.target().bytes(storage, old.len())
        {
            noted_in.iter().for_each(|mutations| mutations.note(storage, &old, &new));
        }
    }
}
