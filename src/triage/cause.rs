//! The signal that ended the process, and what it means.

use nix::sys::signal::Signal as Named;

use crate::debuginfo::{Frame, Program, Stack};
use crate::runtime::glibc;
use crate::target::{Addr, Signal};

pub struct Cause {
    pub signal: Signal,
    /// The index of the frame that it interrupted.
    pub frame: usize,
    /// Whether the thread faulted or aborted, and was not signalled from outside.
    pub is_own: bool,
    pub is_overflow: bool,
}

/// Whether the thread trapped where the program's own code has no trap, and so at a debugger's.
pub fn is_at_breakpoint(program: &Program, stack: &Stack) -> bool {
    stack.first_signal().is_some_and(|(frame, signal)| {
        signal.number == libc::SIGTRAP
            && signal.code > 0
            && !program.has_trap(stack.frames[frame].pc)
    })
}

impl Cause {
    /// `None` for a thread that a debugger merely stopped.
    pub fn of(program: &Program, stack: &Stack) -> Option<Self> {
        /// How far from the stack pointer a frame that does not fit may reach.
        const REACH: u64 = 64 << 10;
        const HANDLER_FRAME: u64 = 4096;
        const DEEP: usize = 100;
        let (frame, signal) = stack.first_signal()?;
        let frames = &stack.frames[frame..];
        if is_at_breakpoint(program, stack) || [0, libc::SIGSTOP].contains(&signal.number) {
            return None;
        }
        let raises = |at: Addr| match program.target().module_at(at).map(|it| it.file.is_ok()) {
            Some(true) => program.symbol_at(at).is_some_and(|it| glibc::raises_signal(&it.name)),
            // Without the C library there is no telling, and most such signals are `abort`'s.
            Some(false) => true,
            None => false,
        };
        let is_fault = signal.code > 0
            && [
                libc::SIGSEGV,
                libc::SIGBUS,
                libc::SIGFPE,
                libc::SIGILL,
                libc::SIGTRAP,
                libc::SIGSYS,
            ]
            .contains(&signal.number);
        // With the stack lost, all that is known is that it was sent as `raise` sends it.
        let is_raised_unseen =
            signal.code == libc::SI_TKILL && program.target().chunk(frames[0].sp).is_err();
        let is_own = is_fault
            || is_raised_unseen
            || frames.iter().take(3).any(|frame| raises(frame.code_address()));
        let Frame { pc, sp, .. } = frames[0];
        let is_exhausted = || {
            let is_stack = |at| program.target().mapping_at(at).is_some_and(|it| it.writable);
            frames.len() > DEEP && !(is_stack(sp) && is_stack(sp - HANDLER_FRAME))
        };
        let is_overflow = is_fault
            && signal.number == libc::SIGSEGV
            && match signal.address.filter(|_| signal.code != libc::SI_KERNEL) {
                Some(at) => at != pc && at.0.abs_diff(sp.0) < REACH,
                // The kernel found no room to call the handler, and forgot the address.
                None => is_exhausted(),
            };
        Some(Self { signal, frame, is_own, is_overflow })
    }

    /// Such as `SIGSEGV`.
    pub fn name(&self) -> String {
        let number = self.signal.number;
        Named::try_from(number).map_or(format!("signal {number}"), |it| it.as_str().into())
    }

    /// Where the processor faulted, if it says.
    pub fn address(&self) -> Option<Addr> {
        self.signal.address.filter(|_| self.signal.code > 0 && self.signal.code != libc::SI_KERNEL)
    }

    /// A few words without an address.
    pub fn meaning(&self) -> Option<&'static str> {
        const NULL_PAGE: u64 = 4096;
        const INTEGER_DIVISION: i32 = 1;
        Some(match (self.signal.number, self.address()) {
            _ if !self.is_own => "sent from outside",
            _ if self.is_overflow => "stack overflow",
            _ if self.signal.code <= 0 => return None,
            (libc::SIGSEGV, Some(at)) if at.0 < NULL_PAGE || at.0.wrapping_neg() < NULL_PAGE => {
                "null pointer"
            }
            (libc::SIGSEGV | libc::SIGBUS, _) => "bad pointer",
            (libc::SIGFPE, _) if self.signal.code == INTEGER_DIVISION => "integer division",
            _ => return None,
        })
    }
}
