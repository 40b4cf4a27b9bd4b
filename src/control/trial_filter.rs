//! The system calls that a trial may make. Any other ends it with `SIGSYS`.
//!
//! It may compute, allocate, read files and signal itself. It cannot open a file for writing, make a
//! socket, a thread or a process, or wait for a thread, since it has no other.

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch,
};

/// x86-64's numbers, since no other program is followed.
#[rustfmt::skip]
const HARMLESS: &[i64] = &[
    // read, write, close, stat, fstat, lstat, lseek, pread64, readv, writev, access
    0, 1, 3, 4, 5, 6, 8, 17, 19, 20, 21,
    // getcwd, readlink, getdents64, newfstatat, readlinkat, faccessat, statx, faccessat2
    79, 89, 217, 262, 267, 269, 332, 439,
    // mmap, mprotect, munmap, brk, mremap
    9, 10, 11, 12, 25,
    // rt_sigaction, rt_sigprocmask, rt_sigreturn, pause, sigaltstack, restart_syscall
    13, 14, 15, 34, 131, 219,
    // sched_yield, nanosleep, gettimeofday, getrusage, time, clock_gettime, clock_nanosleep
    24, 35, 96, 98, 201, 228, 230,
    // getpid, uname, sysinfo, getuid, geteuid, gettid, sched_getaffinity, getcpu, getrandom
    39, 63, 99, 102, 107, 186, 204, 309, 318,
    // exit, exit_group
    60, 231,
];
const OPEN: i64 = 2;
const IOCTL: i64 = 16;
const MADVISE: i64 = 28;
const PRCTL: i64 = 157;
const FUTEX: i64 = 202;
const TGKILL: i64 = 234;
const OPENAT: i64 = 257;

/// For the process that knows itself as `pid`, as the kernel takes it.
pub fn filter(pid: u64) -> Result<Vec<u8>, BackendError> {
    let any_of = |index, mask: i32, values: &[i32]| {
        let rule = |&value: &i32| {
            let (size, masked) = (SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(mask as u64));
            SeccompRule::new(vec![SeccompCondition::new(index, size, masked, value as u64)?])
        };
        values.iter().map(rule).collect::<Result<Vec<_>, _>>()
    };
    let writing = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
    let advice = [libc::MADV_DONTNEED, libc::MADV_FREE, libc::MADV_HUGEPAGE, libc::MADV_DONTDUMP];
    let restricted = [
        (OPEN, any_of(1, writing, &[0])?),
        (OPENAT, any_of(2, writing, &[0])?),
        // `isatty`.
        (IOCTL, any_of(1, !0, &[libc::TCGETS as i32])?),
        (MADVISE, any_of(2, !0, &advice)?),
        (PRCTL, any_of(0, !0, &[libc::PR_SET_PTRACER])?),
        (FUTEX, any_of(1, libc::FUTEX_CMD_MASK, &[libc::FUTEX_WAKE, libc::FUTEX_WAKE_BITSET])?),
        (TGKILL, any_of(0, !0, &[pid as i32])?),
    ];
    let rules = HARMLESS.iter().map(|&number| (number, Vec::new())).chain(restricted).collect();
    let (refuse, allow) = (SeccompAction::KillProcess, SeccompAction::Allow);
    let program =
        BpfProgram::try_from(SeccompFilter::new(rules, refuse, allow, TargetArch::x86_64)?)?;
    let bytes = program
        .iter()
        .flat_map(|it| [&it.code.to_le_bytes()[..], &[it.jt, it.jf], &it.k.to_le_bytes()].concat());
    Ok(bytes.collect())
}
