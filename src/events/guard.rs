//! Has the agent take over the memory of ops, so that the use of an erased one faults.

use std::ops::Range;

use super::wire::{GUARD_PAGE, GUARDED_OPS};
use super::{Follower, Gap};
use crate::debuginfo::Program;
use crate::layout::events::EventKind;
use crate::target::{Addr, Module};

/// What the agent needs of `malloc`, if it takes some of its calls.
const ALLOCATOR: [EventKind; 2] = [EventKind::Free, EventKind::Malloc];

impl Follower {
    /// `creators` are the functions that allocate ops. The thread that has stopped is about to run one.
    pub(super) fn guard_ops(&mut self, pid: u32, tid: u32, creators: &[Range<Addr>]) {
        let Some(program) = self.view().filter(|_| !creators.is_empty()) else { return };
        // AddressSanitizer has its own quarantine, and reports such a use itself.
        if self.processes.get(&pid).is_some_and(|it| it.hooks.has_leak_check) {
            return;
        }
        let guarded = match self.tracees.guarded(pid) {
            Some(known) => Ok(known),
            None => self.take_over_allocator(pid, tid, &program, creators[0].start),
        };
        match guarded
            .map(|pages| (pages, self.processes.get_mut(&pid).and_then(|it| it.link.as_mut())))
        {
            Ok((pages, Some(link))) => link.guard(&self.tracees, pages.start, creators),
            Ok(_) => {}
            Err(why) => _ = self.note_gap(pid, Gap::NotGuarded(why)),
        }
    }

    /// Every `free` must have its probe before the first op is guarded.
    fn take_over_allocator(
        &mut self,
        pid: u32,
        tid: u32,
        program: &Program,
        creator: Addr,
    ) -> Result<Range<Addr>, String> {
        for kind in ALLOCATOR {
            let modules = program.target().modules().iter();
            // MLIR's own module may have an allocator that it does not export.
            let find = |module: &Module| match module.range.contains(&creator) {
                true => program.symbol_in(module, kind.name()),
                false => program.exported_by(module, kind.name()),
            };
            let found: Vec<_> = modules.filter_map(find).collect();
            if found.is_empty() {
                return Err(format!("it has no {}", kind.name()));
            }
            for code in found.into_iter().map(|it| it.addr..it.addr + it.size) {
                if !self.tracees.fits_jump(pid, tid, code.clone())
                    || self.probe(code, kind).is_none()
                {
                    return Err(format!("no probe fits in its {}", kind.name()));
                }
            }
        }
        self.tracees
            .map_guarded(pid, tid, GUARDED_OPS as u64 * GUARD_PAGE)
            .map_err(|why| why.to_string())
    }

    /// The same for all addresses within an op that is guarded, and `None` for any other.
    pub fn guarded_page(&self, pid: u32, at: Addr) -> Option<Addr> {
        self.tracees
            .guarded(pid)
            .filter(|pages| pages.contains(&at))
            .map(|_| at - at.0 % GUARD_PAGE)
    }
}
