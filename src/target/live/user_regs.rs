//! The registers of a stopped x86-64 thread, for changing them. Nothing here allocates.

use super::{ARCH, ptrace};
use crate::target::{Addr, Arch, Registers};

/// The kernel's `user_regs_struct`.
#[derive(Clone, Copy)]
pub struct UserRegs([u64; 27]);

const RAX: usize = 10;
const ORIG_RAX: usize = 15;
const RIP: usize = 16;
const RSP: usize = 19;
/// rdi, rsi, rdx, r10, r8 and r9.
const ARGUMENTS: [usize; 6] = [14, 13, 12, 7, 9, 8];

/// In the order of their DWARF numbers.
const GENERAL: [usize; 16] = [RAX, 12, 11, 5, 13, 14, 4, RSP, 9, 8, 7, 6, 3, 2, 1, 0];

/// x86-64's numbers of the system calls that are looked at or made.
pub mod syscall {
    pub const CLOSE: u64 = 3;
    pub const MMAP: u64 = 9;
    pub const MPROTECT: u64 = 10;
    pub const RT_SIGACTION: u64 = 13;
    pub const RT_SIGRETURN: u64 = 15;
    pub const MADVISE: u64 = 28;
    pub const PAUSE: u64 = 34;
    pub const CLONE: u64 = 56;
    pub const FORK: u64 = 57;
    pub const VFORK: u64 = 58;
    pub const WAIT4: u64 = 61;
    pub const SETSID: u64 = 112;
    pub const RT_SIGTIMEDWAIT: u64 = 128;
    pub const PRCTL: u64 = 157;
    pub const SETRLIMIT: u64 = 160;
    pub const IO_GETEVENTS: u64 = 208;
    pub const SEMTIMEDOP: u64 = 220;
    pub const EPOLL_WAIT: u64 = 232;
    pub const EPOLL_PWAIT: u64 = 281;
    pub const CLONE3: u64 = 435;
    pub const EPOLL_PWAIT2: u64 = 441;

    /// Those that give `EINTR` at any stop, and have then done nothing. signal(7) lists them.
    pub fn fails_at_stops(number: u64) -> bool {
        match number {
            RT_SIGTIMEDWAIT | IO_GETEVENTS | SEMTIMEDOP => true,
            EPOLL_WAIT | EPOLL_PWAIT | EPOLL_PWAIT2 => true,
            // semop and io_uring_enter.
            65 | 426 => true,
            // On a socket with a time limit: read, write, readv, writev, connect to recvmsg,
            // accept4, recvmmsg and sendmmsg.
            0 | 1 | 19 | 20 | 42..=47 | 288 | 299 | 307 => true,
            _ => false,
        }
    }
}

impl UserRegs {
    /// `None` if the thread is not stopped, or is not an x86-64 one.
    pub fn of(tid: u32) -> Option<Self> {
        let mut bytes = [0; size_of::<Self>()];
        let len = ptrace::read_register_set(tid, libc::NT_PRSTATUS, &mut bytes)?;
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        (ARCH == Arch::X86_64 && len == bytes.len()).then(|| Self(std::array::from_fn(word)))
    }

    pub fn store(&self, tid: u32) {
        ptrace::write_registers(tid, &self.0);
    }

    pub fn pc(&self) -> Addr {
        Addr(self.0[RIP])
    }

    pub fn sp(&self) -> Addr {
        Addr(self.0[RSP])
    }

    /// The system call that the thread is in, or is just returning from.
    pub fn system_call(&self) -> Option<u64> {
        (self.0[ORIG_RAX].cast_signed() >= 0).then_some(self.0[ORIG_RAX])
    }

    /// Of a system call. A function has its first three in the same places.
    pub fn argument(&self, index: usize) -> u64 {
        self.0[ARGUMENTS[index]]
    }

    /// Of a system call: a negative `errno` if it has failed.
    pub fn result(&self) -> i64 {
        self.0[RAX].cast_signed()
    }

    pub fn has_failed_with(&self, errno: i32) -> bool {
        self.result() == -i64::from(errno)
    }

    pub fn with_pc(mut self, pc: Addr) -> Self {
        self.0[RIP] = pc.0;
        self
    }

    pub fn with_sp(mut self, sp: Addr) -> Self {
        self.0[RSP] = sp.0;
        self
    }

    pub fn with_result(mut self, result: i64) -> Self {
        self.0[RAX] = result.cast_unsigned();
        self
    }

    /// Ready for a `syscall` instruction, and with no earlier call for the kernel to restart.
    pub fn with_system_call(mut self, number: u64, arguments: &[u64]) -> Self {
        (self.0[RAX], self.0[ORIG_RAX]) = (number, u64::MAX);
        ARGUMENTS.into_iter().zip(arguments).for_each(|(slot, &value)| self.0[slot] = value);
        self
    }

    pub fn general(&self) -> Registers {
        let general = std::array::from_fn(|number| GENERAL.get(number).map(|&slot| self.0[slot]));
        Registers { pc: self.pc(), general }
    }

    /// With this pc, and those of these registers that are known.
    pub fn with_general(mut self, registers: &Registers) -> Self {
        for (slot, value) in GENERAL.into_iter().zip(registers.general) {
            self.0[slot] = value.unwrap_or(self.0[slot]);
        }
        self.with_pc(registers.pc)
    }

    /// As a core has them.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    /// If the stop has cut short a call that the kernel would not restart, the registers with which
    /// it will. A handler that runs first still makes the call fail with `EINTR`.
    ///
    /// Only for a stop at a signal or an interrupt.
    pub fn restarted(self) -> Option<Self> {
        const ERESTARTNOHAND: i64 = 514;
        let is_cut_short = self.has_failed_with(libc::EINTR)
            && self.system_call().is_some_and(syscall::fails_at_stops);
        is_cut_short.then(|| self.with_result(-ERESTARTNOHAND))
    }
}
