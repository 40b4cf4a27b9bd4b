//! A change to a process's code, with all that is needed to take it out again.

use super::inject::SyscallSite;
use crate::target::live::{ptrace, syscall};
use crate::target::{Addr, PAGE};

const INT3: u8 = 0xcc;
const JUMP: u8 = 0xe9;
pub const JUMP_LEN: usize = 5;

#[derive(Clone, Copy)]
pub struct Patch {
    pub at: Addr,
    /// The program's own bytes there, and some that follow, by which the place is recognised.
    original: [u8; 8],
    ours: [u8; JUMP_LEN],
    len: usize,
}

impl Patch {
    pub fn trap(at: Addr, original: [u8; 8]) -> Self {
        Self { at, original, ours: [INT3; JUMP_LEN], len: 1 }
    }

    /// `None` if `to` is out of reach.
    pub fn jump(at: Addr, original: u64, to: Addr) -> Option<Self> {
        let distance = to.0.wrapping_sub(at.0 + JUMP_LEN as u64).cast_signed();
        let [a, b, c, d] = i32::try_from(distance).ok()?.to_le_bytes();
        Some(Self { at, original: original.to_le_bytes(), ours: [JUMP, a, b, c, d], len: JUMP_LEN })
    }

    pub fn is_trap(&self) -> bool {
        self.len == 1
    }

    /// The program's bytes that it covers.
    pub fn covered(&self) -> impl Iterator<Item = (Addr, u8)> {
        (0..self.len).map(|index| (self.at + index as u64, self.original[index]))
    }

    /// Returns whether it is in place.
    pub fn apply(&self, tid: u32) -> bool {
        ptrace::write(tid, self.at, &self.ours[..self.len]).is_some()
    }

    /// Returns whether it is gone. It may never have been applied, and other code may have been
    /// loaded in its place.
    pub fn revert(&self, tid: u32) -> bool {
        let Some(now) = ptrace::word(tid, self.at).map(u64::to_le_bytes) else { return true };
        let is_in_place = now[..self.len] == self.ours[..self.len]
            && (self.len..8)
                // What follows a jump may be a probe that came or went since.
                .take_while(|&index| now[index] != JUMP && self.original[index] != JUMP)
                .all(|index| {
                    now[index] == self.original[index]
                        || now[index] == INT3
                        || self.original[index] == INT3
                });
        !is_in_place || ptrace::write(tid, self.at, &self.original[..self.len]).is_some()
    }

    /// Reverts it in a process whose memory is closed to us, as a non-dumpable one's is. The thread
    /// drops its own copy of the page, and so gets the file's again.
    pub fn discard_page(&self, tid: u32, site: SyscallSite) -> bool {
        const MADV_DONTNEED: u64 = 4;
        const MADV_DONTNEED_LOCKED: u64 = 24;
        let page = self.at.0 / PAGE * PAGE;
        let len = self.at.0 + self.len as u64 - page;
        let advise = |advice| site.call(tid, syscall::MADVISE, &[page, len, advice]) == Some(0);
        advise(MADV_DONTNEED) || advise(MADV_DONTNEED_LOCKED)
    }
}
