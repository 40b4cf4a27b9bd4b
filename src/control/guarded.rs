//! Memory whose pages the program of ours closes. A fault there is told, and the thread goes on.

use std::ops::Range;

use super::probes::PlaceError;
use super::{StopReason, Tracees};
use crate::target::live::{ptrace, syscall};
use crate::target::{Addr, PAGE};

const OPEN: u64 = (libc::PROT_READ | libc::PROT_WRITE) as u64;

impl Tracees {
    /// It holds the program's own data, so views and cores show it. From now on the probes stay, even
    /// if the process is let go.
    pub fn map_guarded(
        &mut self,
        pid: u32,
        tid: u32,
        size: u64,
    ) -> Result<Range<Addr>, PlaceError> {
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE) as u64;
        let at = Addr(self.system_call(
            pid,
            tid,
            syscall::MMAP,
            &[0, size, OPEN, flags, u64::MAX, 0],
        )?);
        Ok(self.probes(pid)?.guarded.insert(at..at + size).clone())
    }

    pub fn guarded(&self, pid: u32) -> Option<Range<Addr>> {
        self.spaces.get(&pid)?.probes.guarded.clone()
    }

    /// Whether the fault that a thread has stopped at lies there. If so, that page is opened.
    pub(super) fn open_guarded(&mut self, pid: u32, tid: u32) -> bool {
        let Some(pages) = self.guarded(pid) else { return false };
        let at = ptrace::arriving_signal(tid).and_then(|signal| signal.address);
        let Some((at, thread)) = at.filter(|at| pages.contains(at)).zip(self.thread(pid, tid))
        else {
            return false;
        };
        let page = at.0 - at.0 % PAGE;
        let is_open = self.system_call(pid, tid, syscall::MPROTECT, &[page, PAGE, OPEN]).is_ok();
        self.reasons.extend(is_open.then_some(StopReason::Guarded { pid, thread, at }));
        is_open
    }
}
