//! Keeps a thread waiting in a system call that only tracing has cut short.
//!
//! A traced thread is woken by signals that it ignores, and by our own interrupts. The kernel
//! restarts most calls after that, but `epoll_wait` and its kind would fail with `EINTR`.

use std::time::{Duration, Instant};

use super::Tracees;
use crate::target::Addr;
use crate::target::live::{UserRegs, ptrace, syscall};

/// A call that we have restarted. Until it ends, its thread stops at each system call.
pub struct RestartedCall {
    number: Option<u64>,
    sp: Addr,
    /// When its time is surely up, and its result then. Each restart begins that time anew, so
    /// signals that keep coming would otherwise keep it from ever ending.
    expiry: Option<(Instant, i64)>,
}

impl RestartedCall {
    fn new(tid: u32, registers: &UserRegs) -> Self {
        let expiry = time_limit(tid, registers)
            .and_then(|(limit, result)| Some((Instant::now().checked_add(limit)?, result)));
        Self { number: registers.system_call(), sp: registers.sp(), expiry }
    }

    /// Whether a thread that has stopped at a system call is entering this one, or has been woken in it.
    pub fn goes_on(&self, registers: &UserRegs) -> bool {
        (registers.system_call(), registers.sp()) == (self.number, self.sp)
            && (registers.has_failed_with(libc::ENOSYS) || registers.has_failed_with(libc::EINTR))
    }
}

/// How long a call may wait, and what it gives after that.
fn time_limit(tid: u32, registers: &UserRegs) -> Option<(Duration, i64)> {
    let timespec = |index| {
        let at = Addr(registers.argument(index));
        let seconds = Duration::from_secs(ptrace::word(tid, at)?);
        seconds.checked_add(Duration::from_nanos(ptrace::word(tid, at + 8)?))
    };
    let again = -i64::from(libc::EAGAIN);
    Some(match registers.system_call()? {
        syscall::EPOLL_WAIT | syscall::EPOLL_PWAIT => {
            // A negative one means no limit.
            (Duration::from_millis(u64::try_from(registers.argument(3) as i32).ok()?), 0)
        }
        syscall::EPOLL_PWAIT2 => (timespec(3)?, 0),
        syscall::IO_GETEVENTS => (timespec(4)?, 0),
        syscall::RT_SIGTIMEDWAIT => (timespec(2)?, again),
        syscall::SEMTIMEDOP => (timespec(3)?, again),
        _ => return None,
    })
}

impl Tracees {
    /// For a thread that has stopped at a signal or an interrupt.
    pub(super) fn keep_waiting(&mut self, tid: u32, registers: UserRegs) {
        let (Some(restarted), Some(tracee)) = (registers.restarted(), self.threads.get_mut(&tid))
        else {
            return;
        };
        let call = tracee.restarted.get_or_insert_with(|| RestartedCall::new(tid, &registers));
        match call.expiry.filter(|&(at, _)| at <= Instant::now()) {
            Some((_, result)) => {
                tracee.restarted = None;
                registers.with_result(result).store(tid);
            }
            None => restarted.store(tid),
        }
    }
}
