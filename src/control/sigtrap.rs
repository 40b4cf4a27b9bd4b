//! Keeps a program's own `SIGTRAP` as the program has set it.
//!
//! If a thread hits an `int3` while that signal is blocked or ignored, the kernel unblocks it and
//! resets its handler before we hear of the hit. So a process that has such breakpoints also gets
//! them where the C library changes handlers and masks, and each hit is repaired from what they saw.

use super::Tracees;
use super::inject::SyscallSite;
use super::linker::definition;
use crate::target::live::procfs::Status;
use crate::target::live::{UserRegs, ptrace, syscall};
use crate::target::{Addr, Module};

const TRAP: u64 = bit(libc::SIGTRAP);
/// The kernel never blocks the first two, and the C library keeps the others to itself.
const UNBLOCKABLE: u64 = bit(libc::SIGKILL) | bit(libc::SIGSTOP) | bit(32) | bit(33);
const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;

const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// What a program has asked to be done at `SIGTRAP`.
#[derive(Clone, Copy, Default)]
pub struct TrapAction {
    handler: u64,
    is_one_shot: bool,
}

/// A function of the C library that changes it.
#[derive(Clone, Copy)]
pub enum Setter {
    Action,
    Mask,
}

impl TrapAction {
    fn new(handler: u64, flags: u64) -> Self {
        Self { handler, is_one_shot: flags as i32 & libc::SA_RESETHAND != 0 }
    }

    /// That of a process that has just started a program.
    pub fn inherited(tid: u32) -> Self {
        let is_ignored = Status::of(tid).and_then(|it| it.ignores(libc::SIGTRAP)) == Some(true);
        Self::new(if is_ignored { IGNORE } else { DEFAULT }, 0)
    }

    pub fn is_ignored(self) -> bool {
        self.handler == IGNORE
    }

    /// Notes that the signal has been delivered.
    pub fn deliver(&mut self) {
        if self.is_one_shot && !self.is_ignored() {
            self.handler = DEFAULT;
        }
    }

    /// Undoes what a trap has done to a thread whose signal mask was last seen as `mask`. Returns
    /// whether the signal was blocked. With `is_in_doubt` it may have been so unseen, as in a handler.
    pub fn repair(self, tid: u32, mask: u64, is_in_doubt: bool, site: Option<SyscallSite>) -> bool {
        let is_unchanged = |now: u64| ((now | TRAP) ^ mask) & !UNBLOCKABLE == 0;
        let mut was_blocked =
            blocks_trap(mask) && ptrace::signal_mask(tid).is_some_and(is_unchanged);
        if self.handler != DEFAULT && (was_blocked || is_in_doubt || self.is_ignored()) {
            let was_reset = site.and_then(|site| self.reinstall(tid, site)) == Some(true);
            was_blocked |= was_reset && !self.is_ignored();
        }
        if was_blocked && let Some(now) = ptrace::signal_mask(tid) {
            ptrace::set_signal_mask(tid, now | TRAP);
        }
        was_blocked
    }

    /// Returns whether it had been reset. The kernel leaves the rest of the action as it was.
    fn reinstall(self, tid: u32, site: SyscallSite) -> Option<bool> {
        let action = read_action(tid, site)?;
        if ptrace::word(tid, action)? != DEFAULT {
            return Some(false);
        }
        ptrace::set_word(tid, action, self.handler)?;
        site.call(tid, syscall::RT_SIGACTION, &[libc::SIGTRAP as u64, action.0, 0, 8])?;
        Some(true)
    }
}

pub fn blocks_trap(mask: u64) -> bool {
    mask & TRAP != 0
}

/// Has a thread put the kernel's `struct sigaction` for the signal below its stack. Returns where.
fn read_action(tid: u32, site: SyscallSite) -> Option<Addr> {
    const RED_ZONE_AND_ACTION: u64 = 128 + 32;
    let action = UserRegs::of(tid)?.sp() - RED_ZONE_AND_ACTION;
    let result = site.call(tid, syscall::RT_SIGACTION, &[libc::SIGTRAP as u64, 0, action.0, 8])?;
    (result == 0).then_some(action)
}

fn setters(modules: &[Module]) -> Vec<(Addr, Setter)> {
    let find = |library: &str, name| {
        let is_named = |module: &&Module| {
            let file = module.path.file_name().unwrap_or_default().as_encoded_bytes();
            matches!(file.strip_prefix(library.as_bytes()), Some([b'.' | b'-', ..]))
        };
        modules.iter().filter(is_named).find_map(|module| definition(module, name))
    };
    let masks = match find("libc", "pthread_sigmask") {
        // Since glibc 2.32, `sigprocmask` calls it.
        Some(at) => [Some(at), None],
        None => [find("libc", "sigprocmask"), find("libpthread", "pthread_sigmask")],
    };
    let actions = ["libc", "libpthread"].map(|library| find(library, "sigaction"));
    let masks = masks.into_iter().flatten().map(|at| (at, Setter::Mask));
    actions.into_iter().flatten().map(|at| (at, Setter::Action)).chain(masks).collect()
}

impl Tracees {
    /// Starts to follow the signal in a process, once that has an `int3`. `tid` has stopped in the
    /// dynamic linker's hook.
    pub(super) fn follow_sigtrap(&mut self, pid: u32, tid: u32) {
        let Some(space) = self.spaces.get_mut(&pid) else { return };
        if space.setters.is_some() || !space.breakpoints.has_traps() {
            return;
        }
        let action = space.syscall_site.and_then(|site| read_action(tid, site));
        match action.and_then(|at| ptrace::word(tid, at).zip(ptrace::word(tid, at + 8))) {
            Some((handler, flags)) => space.trap_action = TrapAction::new(handler, flags),
            None => log::debug!("the SIGTRAP handler of process {pid} cannot be read"),
        }
        let setters = setters(space.loaded.modules());
        space.setters = Some(setters.clone());
        for (&id, tracee) in self.threads.iter_mut().filter(|(_, tracee)| tracee.pid == pid) {
            let mask = ptrace::signal_mask(id).or_else(|| Status::of(id)?.blocked);
            tracee.mask = mask.or(tracee.mask);
        }
        self.publish();
        for (at, _) in setters {
            if !self.break_at(pid, tid, at) {
                log::debug!("no breakpoint can be set at {at} to follow SIGTRAP in process {pid}");
            }
        }
    }

    /// Repairs a thread that has just trapped at `at`, and returns whether it blocks the signal.
    pub(super) fn repair_sigtrap(&self, pid: u32, tid: u32, at: Addr) -> bool {
        let (Some(space), Some(tracee)) = (self.spaces.get(&pid), self.threads.get(&tid)) else {
            return false;
        };
        let (mask, is_in_doubt) = (tracee.mask.unwrap_or(0), space.setter_at(at).is_some());
        space.trap_action.repair(tid, mask, is_in_doubt, space.syscall_site)
    }

    /// Notes what a thread that has entered one of the [`Setter`]s is about to change.
    pub(super) fn at_setter(&mut self, pid: u32, tid: u32, setter: Setter) {
        /// In the C library's `struct sigaction`.
        const FLAGS: u64 = 136;
        let Some(registers) = UserRegs::of(tid) else { return };
        let (which, new) = (registers.argument(0) as i32, Addr(registers.argument(1)));
        // Without a new value the call only asks.
        let Some(value) = ptrace::word(tid, new) else { return };
        match (setter, self.spaces.get_mut(&pid), self.threads.get_mut(&tid)) {
            (Setter::Action, Some(space), _) if which == libc::SIGTRAP => {
                let flags = ptrace::word(tid, new + FLAGS).unwrap_or(0);
                space.trap_action = TrapAction::new(value, flags);
            }
            (Setter::Mask, _, Some(tracee)) => {
                tracee.mask = ptrace::signal_mask(tid).map(|now| match which {
                    libc::SIG_BLOCK => now | value,
                    libc::SIG_UNBLOCK => now & !value,
                    libc::SIG_SETMASK => value,
                    _ => now,
                });
            }
            _ => return,
        }
        self.publish();
    }
}
