//! A process's modules and breakpoints, from one `exec` to the next.

use std::sync::Arc;

use super::breakpoints::Breakpoints;
use super::inject::SyscallSite;
use super::linker::{Linker, Stub};
use super::probes::Probes;
use super::sigtrap::{Setter, TrapAction};
use super::{StopReason, Tracee, Tracees};
use crate::target::live::{LoadedFiles, ptrace};
use crate::target::{Addr, AttachError, OpenError, Search, Thread};

/// What a process shares with its forks, and loses at `exec`.
#[derive(Clone, Default)]
pub struct AddressSpace {
    /// Empty if it cannot be read, as for a 32-bit program.
    pub loaded: Arc<LoadedFiles>,
    pub linker: Option<Linker>,
    pub stub: Option<Stub>,
    pub breakpoints: Breakpoints,
    pub probes: Probes,
    /// Whether they have all been taken out for good.
    pub is_disarmed: bool,
    pub syscall_site: Option<SyscallSite>,
    pub trap_action: TrapAction,
    /// `None` until they are needed.
    pub setters: Option<Vec<(Addr, Setter)>>,
}

impl AddressSpace {
    pub fn setter_at(&self, pc: Addr) -> Option<Setter> {
        self.setters.iter().flatten().find(|&&(at, _)| at == pc).map(|&(_, setter)| setter)
    }
}

const CLOSED: &str = "it is not dumpable, which closes its memory to debuggers";

impl Tracees {
    /// Sets a breakpoint through `tid`, a stopped thread of the process. Returns whether it is set.
    pub fn break_at(&mut self, pid: u32, tid: u32, at: Addr) -> bool {
        self.spaces.get(&pid).is_some_and(|space| !space.probes.covers(at))
            && self.set_breakpoint(pid, tid, at, None)
    }

    /// With a `detour`, a thread goes on there and not with the instruction.
    pub(super) fn set_breakpoint(
        &mut self,
        pid: u32,
        tid: u32,
        at: Addr,
        detour: Option<Addr>,
    ) -> bool {
        let Some(space) = self.spaces.get_mut(&pid).filter(|it| !it.is_disarmed) else {
            return false;
        };
        if !space.breakpoints.ever_had(at) {
            let Some(patch) = space.breakpoints.prepare(tid, at, space.loaded.modules()) else {
                return false;
            };
            space.breakpoints.add(patch);
            self.publish();
        }
        self.spaces.get_mut(&pid).is_some_and(|space| {
            detour.into_iter().for_each(|to| space.breakpoints.lead(at, to));
            space.breakpoints.set(tid, at)
        })
    }

    pub fn remove_breakpoint(&mut self, pid: u32, tid: u32, at: Addr) {
        if let Some(space) = self.spaces.get_mut(&pid) {
            space.breakpoints.remove(tid, at);
        }
    }

    pub(super) fn executed(&mut self, pid: u32, tid: u32) {
        // Whichever thread made the call now has the process's id, and the others are gone.
        self.threads.retain(|_, tracee| tracee.pid != pid);
        self.threads.insert(tid, Tracee { mask: ptrace::signal_mask(tid), ..Tracee::of(pid) });
        let trap_action = TrapAction::inherited(tid);
        self.spaces.insert(pid, AddressSpace { trap_action, ..AddressSpace::default() });
        self.publish();
        match self.thread(pid, tid) {
            Some(thread) => self.reload(pid, thread, true),
            None if !ptrace::was_killed(tid) => self.unreadable(pid, "it is a 32-bit program"),
            None => {}
        }
    }

    /// For a thread that has stopped in the dynamic linker's hook.
    pub(super) fn at_linker_hook(&mut self, pid: u32, thread: Thread) {
        let linker = self.spaces.get(&pid).and_then(|space| space.linker);
        if linker.is_some_and(|linker| !linker.is_busy(thread.tid)) {
            self.loading = Some(pid);
            self.reload(pid, thread, false);
        }
    }

    pub(super) fn reload(&mut self, pid: u32, thread: Thread, is_new: bool) {
        let (tid, Some(space)) = (thread.tid, self.spaces.get_mut(&pid)) else { return };
        let read = LoadedFiles::read(pid, tid, &Search::default(), space.loaded.modules());
        let failure = read.map(|loaded| {
            space.breakpoints.keep_within(loaded.modules());
            space.probes.keep_within(loaded.modules());
            space.loaded = Arc::new(loaded);
        });
        self.publish();
        if is_new {
            self.hook_linker(pid, tid);
        }
        self.reasons.push_back(StopReason::Loaded { pid, thread: thread.clone(), is_new });
        match failure {
            Ok(()) => {}
            Err(_) if ptrace::was_killed(tid) => {}
            Err(_) if ptrace::word(tid, thread.registers.pc).is_none() => {
                self.unreadable(pid, CLOSED)
            }
            Err(OpenError::Attach(AttachError::Refused(_))) => self
                .unreadable(pid, "reading its memory is forbidden here, as by a seccomp profile"),
            Err(error) => self.unreadable(pid, &error.to_string()),
        }
    }

    fn hook_linker(&mut self, pid: u32, tid: u32) {
        let Some(space) = self.spaces.get_mut(&pid) else { return };
        let (auxv, modules) = (&space.loaded.auxv, space.loaded.modules());
        space.syscall_site =
            auxv.linker.or(auxv.entry).and_then(|at| SyscallSite::find(modules, at));
        space.linker = Linker::of(&space.loaded);
        let Some(Linker { hook, .. }) = space.linker else {
            if auxv.linker.is_some() {
                self.unreadable(
                    pid,
                    "its dynamic linker has no `_dl_debug_state` to tell of libraries",
                );
            }
            return;
        };
        let is_set = match Stub::place(tid, hook, &mut space.breakpoints, modules) {
            Some((stub, jump)) => {
                space.stub = Some(stub);
                space.breakpoints.add(jump);
                self.publish();
                self.spaces.get_mut(&pid).is_some_and(|space| space.breakpoints.set(tid, hook))
            }
            None => {
                log::debug!("the dynamic linker of process {pid} has no room for a stub");
                self.break_at(pid, tid, hook)
            }
        };
        if !is_set && !ptrace::was_killed(tid) {
            self.unreadable(pid, "its dynamic linker's code cannot be written to");
        }
    }

    /// Whether the memory of a process is closed to us. If it has just become so, the breakpoints are
    /// taken out at once: we will not see it unload the code that they are in.
    ///
    /// `tid` has stopped for one of them at `pc`.
    pub(super) fn disarm_if_closed(&mut self, pid: u32, tid: u32, pc: Addr) -> bool {
        let Some(space) = self.spaces.get_mut(&pid) else { return false };
        if space.is_disarmed || ptrace::word(tid, pc).is_some() {
            return space.is_disarmed;
        }
        if ptrace::was_killed(tid) {
            return true;
        }
        let discard =
            |site| space.breakpoints.patches().iter().all(|it| it.discard_page(tid, site));
        if space.syscall_site.is_some_and(discard) {
            space.breakpoints.note_all_removed();
            space.is_disarmed = true;
            self.publish();
        }
        self.unreadable(pid, CLOSED);
        true
    }

    fn unreadable(&mut self, pid: u32, why: &str) {
        self.reasons.push_back(StopReason::Unreadable { pid, why: why.into() });
    }
}
