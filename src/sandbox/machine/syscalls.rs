//! What the child may ask of the kernel, and what becomes of everything else.

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch,
};

use crate::sandbox::Failure;
use crate::sandbox::wire::{CHANNEL, MAP_FLAGS, MAP_POPULATE, PROT_CODE, PROT_DATA};

/// The seccomp filter, as the kernel takes it. It allows the channel, new anonymous memory,
/// returning from a signal handler, and exiting. Any other call raises SIGSYS without being
/// made, as do x32 calls, whose numbers match nothing. An i386 call kills the child.
pub fn filter() -> Result<Vec<u8>, BackendError> {
    let rule = |arguments: &[(u8, u64)]| {
        let equals = |&(index, value): &(u8, u64)| {
            SeccompCondition::new(index, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, value)
        };
        SeccompRule::new(arguments.iter().map(equals).collect::<Result<_, _>>()?)
    };
    // No flags and no address.
    let channel = || rule(&[(0, CHANNEL), (3, 0), (4, 0)]);
    let mut memory = Vec::new();
    for protection in [PROT_DATA, PROT_CODE] {
        for flags in [MAP_FLAGS, MAP_FLAGS | MAP_POPULATE] {
            memory.push(rule(&[(2, protection), (3, flags)])?);
        }
    }
    let rules = [
        (libc::SYS_sendto, vec![channel()?]),
        (libc::SYS_recvfrom, vec![channel()?]),
        (libc::SYS_mmap, memory),
        (libc::SYS_rt_sigreturn, vec![]),
        (libc::SYS_exit, vec![]),
    ];
    let filter = SeccompFilter::new(
        rules.into(),
        SeccompAction::Trap,
        SeccompAction::Allow,
        TargetArch::x86_64,
    )?;
    let mut bytes = Vec::new();
    for instruction in BpfProgram::try_from(filter)? {
        bytes.extend(instruction.code.to_le_bytes());
        bytes.extend([instruction.jt, instruction.jf]);
        bytes.extend(instruction.k.to_le_bytes());
    }
    Ok(bytes)
}

/// The result to pretend for a system call that the filter stopped, if it is one that honest
/// code makes in passing. Nothing is ever done on the child's behalf.
pub fn pretend(number: u64, arguments: [u64; 3]) -> Result<u64, Failure> {
    let [first, second, third] = arguments;
    let error = |errno: i32| Ok(-i64::from(errno) as u64);
    let is_console = matches!(first, 1 | 2);
    match number as libc::c_long {
        // A printer's logging, or the last words before an abort.
        libc::SYS_write if is_console => Ok(third),
        libc::SYS_writev if is_console => error(libc::EBADF),
        libc::SYS_futex => match second as i32 & libc::FUTEX_CMD_MASK {
            libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET => Ok(0),
            _ => Err(Failure::Deadlocked),
        },
        libc::SYS_getpid | libc::SYS_gettid => Ok(1),
        libc::SYS_rt_sigprocmask | libc::SYS_sched_yield => Ok(0),
        libc::SYS_exit_group => Err(Failure::Aborted),
        libc::SYS_tgkill if third == libc::SIGABRT as u64 => Err(Failure::Aborted),
        _ => Err(Failure::Forbidden { syscall: number }),
    }
}
