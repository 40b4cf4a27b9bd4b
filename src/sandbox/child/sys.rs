//! The little of Linux that the child needs.

use core::arch::asm;

use crate::channel;
use crate::wire::{self, reply};

pub const WRITE: u64 = 1;
pub const CLOSE: u64 = 3;
const MMAP: u64 = 9;
pub const MUNMAP: u64 = 11;
pub const RT_SIGACTION: u64 = 13;
pub const RT_SIGPROCMASK: u64 = 14;
pub const RT_SIGRETURN: u64 = 15;
pub const SENDTO: u64 = 44;
pub const RECVFROM: u64 = 45;
const EXIT: u64 = 60;
pub const GETRLIMIT: u64 = 97;
pub const CAPSET: u64 = 126;
pub const SIGALTSTACK: u64 = 131;
pub const PRCTL: u64 = 157;
pub const ARCH_PRCTL: u64 = 158;
pub const SETRLIMIT: u64 = 160;
pub const OPENAT: u64 = 257;
pub const CLOSE_RANGE: u64 = 436;

pub const PR_SET_PDEATHSIG: u64 = 1;
pub const PR_SET_DUMPABLE: u64 = 4;
pub const PR_SET_NAME: u64 = 15;
pub const PR_SET_SECCOMP: u64 = 22;
pub const PR_SET_NO_NEW_PRIVS: u64 = 38;
pub const SECCOMP_MODE_FILTER: u64 = 2;
pub const ARCH_SET_FS: u64 = 0x1002;
pub const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
pub const O_WRONLY: u64 = 1;
pub const RLIMIT_CPU: u64 = 0;
pub const RLIMIT_NOFILE: u64 = 7;
pub const SIGKILL: u64 = 9;
const ENOMEM: i64 = 12;

/// Makes a system call; missing arguments are 0. An error is a negative `errno`.
#[inline(always)]
pub fn syscall(number: u64, arguments: &[u64]) -> i64 {
    let argument = |index| arguments.get(index).copied().unwrap_or(0);
    let result;
    // SAFETY: callers pass the addresses of their own buffers, or of memory that Rust never sees.
    unsafe {
        asm!(
            "syscall",
            inout("rax") number => result,
            in("rdi") argument(0),
            in("rsi") argument(1),
            in("rdx") argument(2),
            in("r10") argument(3),
            in("r8") argument(4),
            in("r9") argument(5),
            out("rcx") _,
            out("r11") _,
            options(nostack),
        );
    }
    result
}

/// Makes a system call that the child cannot do without.
pub fn require(number: u64, arguments: &[u64]) {
    match -syscall(number, arguments) {
        ..=0 => {}
        ENOMEM => channel::fail(&[reply::OUT_OF_MEMORY]),
        errno => channel::fail(&[reply::REFUSED, number, errno as u64]),
    }
}

/// Maps zeroed memory at a vacant address.
pub fn map(at: u64, size: u64, protection: u64, more_flags: u64) {
    require(MMAP, &[at, size, protection, wire::MAP_FLAGS | more_flags, u64::MAX]);
}

pub fn exit() -> ! {
    loop {
        syscall(EXIT, &[]);
    }
}
