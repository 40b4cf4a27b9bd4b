//! The events of patterns, which are so frequent that they are only followed on request.
//!
//! A pattern's function is virtual and has no name to look for. But the applicator is given an op
//! before it tries any pattern on it, and it knows which those are. The first that it calls shows
//! the instruction that calls them all, and from then on that is the only place to stop at.

use super::hooks::{Hook, name_of};
use super::{Call, Follower, Gap, Here};
use crate::debuginfo::Program;
use crate::ir::Pattern;
use crate::layout::applicator;
use crate::layout::events::{EventKind, PATTERN_SLOTS};
use crate::target::Addr;

impl Follower {
    /// Starts or stops following the patterns of a process, which is held for that.
    pub fn follow_patterns(&mut self, pid: u32, follows: bool) {
        let snapshot = self.hold(pid);
        let Some(thread) = snapshot.target().threads().first().cloned() else { return };
        (self.here, self.view) = (Some(Here { pid, thread }), Some(snapshot.program().clone()));
        self.processes.entry(pid).or_default().vtables.clear();
        match follows {
            true => {
                self.hook_in(snapshot.target().modules(), EventKind::Applicator);
                self.hook_pdl(pid, snapshot.program());
            }
            false => self.unhook(|hook| {
                use EventKind::{Applicator, Pattern};
                matches!(
                    hook,
                    Hook::Entry(Applicator | Pattern) | Hook::PatternCall { .. } | Hook::Pdl
                )
            }),
        }
    }

    /// Most applicators are never stopped at, so only their bytecode's interpreter shows PDL at work.
    fn hook_pdl(&mut self, pid: u32, program: &Program) {
        let hooks = &self.processes.entry(pid).or_default().hooks;
        let modules = hooks
            .all(Hook::Entry(EventKind::Applicator))
            .filter_map(|at| program.target().module_at(at));
        let found: Vec<_> =
            modules.filter_map(|it| program.symbol_in(it, applicator::MATCH_PDL)).collect();
        for function in found {
            self.hook_function(function.addr, Hook::Pdl, "PDLByteCode::match");
        }
    }

    pub(super) fn note_pdl(&mut self, pid: u32) {
        self.note_gap(pid, Gap::Pdl);
        self.unhook(|hook| hook == Hook::Pdl);
    }

    /// Stops at the call that has led to a pattern, in place of its applicator.
    pub(super) fn hook_pattern_calls(&mut self, pid: u32, returns_to: Addr) -> Option<()> {
        let program = self.view()?;
        let module = program.target().module_at(returns_to)?;
        let mut applicators =
            self.processes.get(&pid)?.hooks.all(Hook::Entry(EventKind::Applicator));
        let applicator = applicators.find(|at| module.range.contains(at))?;
        drop(applicators);
        let calls = program.calls_like(returns_to, applicator)?;
        let mut hook = |&(at, returns_to): &_| self.hook(at, Hook::PatternCall { returns_to });
        calls.iter().all(&mut hook).then(|| self.unhook_at(|at, _| at == applicator))
    }

    /// Takes out the breakpoints in patterns, unless a thread may be past the call of one.
    pub(super) fn unhook_patterns_if_spare(&mut self, pid: u32) -> Option<()> {
        let process = self.processes.get(&pid)?;
        let is_needed = process.hooks.has(EventKind::Applicator)
            || process.stacks.values().flatten().any(|call| call.is_applicator());
        (!is_needed).then(|| self.unhook(|hook| hook == Hook::Entry(EventKind::Pattern)))
    }

    pub(super) fn hook_patterns(&mut self, call: &Call, applicator: Addr) -> Option<()> {
        let cx = self.context(call)?;
        // `op_of` has noted why.
        let name = self.op_of(call, &cx).ok()?.name().addr;
        if applicator::has_pdl(cx.target(), cx.layouts().containers, applicator) {
            self.note_pdl(call.pid);
        }
        for addr in
            applicator::patterns(cx.target(), cx.layouts().containers, applicator, Some(name))
        {
            // A hash table's leftovers may point anywhere.
            let Ok(vtable) = cx.target().pointer(addr) else { continue };
            let is_known = self.processes.get(&call.pid)?.vtables.contains(&vtable);
            if is_known || Pattern::at(&cx, addr).is_none() {
                continue;
            }
            self.processes.get_mut(&call.pid)?.vtables.insert(vtable);
            let functions = PATTERN_SLOTS.map(|slot| cx.program().virtual_function(addr, slot));
            let hooked = functions
                .into_iter()
                .flatten()
                .filter(|&at| self.hook(at, Hook::Entry(EventKind::Pattern)));
            if hooked.count() == 0 && self.living_pid().is_some() {
                self.note_gap(call.pid, Gap::NotHooked(name_of(EventKind::Pattern)));
            }
        }
        Some(())
    }
}
