//! New threads and processes, which the kernel has already made tracees.

use super::{StopReason, Tracee, Tracees};
use crate::target::Addr;
use crate::target::live::procfs::Status;
use crate::target::live::{UserRegs, ptrace, syscall};

impl Tracees {
    /// The process of a thread that may be new. `None` if it has gone.
    pub(super) fn adopt(&mut self, tid: u32, maker: Option<u32>) -> Option<u32> {
        // A new thread's first stop may come before its maker's news of it.
        let maker = maker.and_then(|maker| self.threads.get(&maker)).map(|it| (it.pid, it.mask));
        if !self.threads.contains_key(&tid) {
            let status = Status::of(tid).filter(|status| !status.exited)?;
            let pid = status.process;
            // It may have been let go along with its maker.
            if status.tracer == Some(0) {
                return None;
            }
            let is_fork = !self.spaces.contains_key(&pid);
            if is_fork {
                let parent = maker.map_or(status.parent, |(pid, _)| pid);
                self.spaces.insert(pid, self.spaces.get(&parent).cloned().unwrap_or_default());
                self.reasons.push_back(StopReason::Forked { parent, child: pid });
            }
            self.threads.insert(tid, Tracee { is_new_fork: is_fork, ..Tracee::of(pid) });
            self.publish();
        }
        let tracee = self.threads.get_mut(&tid)?;
        tracee.mask = tracee.mask.or_else(|| maker?.1);
        Some(tracee.pid)
    }

    /// At the first stop of a fork. Its memory was copied before we heard of it, and another thread
    /// of its parent may have had a breakpoint set or removed in between.
    pub(super) fn update_fork(&mut self, pid: u32, tid: u32) {
        let is_new =
            self.threads.get_mut(&tid).is_some_and(|it| std::mem::take(&mut it.is_new_fork));
        if is_new
            && !shares_memory(tid)
            && let Some(space) = self.spaces.get(&pid)
        {
            space.breakpoints.write_all(tid);
            space
                .probes
                .program
                .iter()
                .for_each(|it| _ = ptrace::set_word(tid, it.cleared_in_forks, 0));
        }
    }
}

/// Whether a process that has not yet run lives in its parent's memory, as after `vfork`.
fn shares_memory(tid: u32) -> bool {
    let Some(registers) = UserRegs::of(tid) else { return false };
    let flags = match registers.system_call() {
        Some(syscall::VFORK) => return true,
        Some(syscall::CLONE) => registers.argument(0),
        Some(syscall::CLONE3) => ptrace::word(tid, Addr(registers.argument(0))).unwrap_or(0),
        _ => 0,
    };
    flags & libc::CLONE_VM as u64 != 0
}

/// The child of an ending thread that was killed as it made one, for which there is no event.
pub fn last_child(tid: u32) -> Option<u32> {
    use syscall::{CLONE, CLONE3, FORK, VFORK};
    let registers = UserRegs::of(tid)?;
    let child = u32::try_from(registers.result()).ok().filter(|&child| child != 0);
    child.filter(|_| matches!(registers.system_call(), Some(CLONE | CLONE3 | FORK | VFORK)))
}
