//! Hands page faults, traps and forbidden system calls to the parent.

use core::arch::naked_asm;
use core::sync::atomic::{AtomicBool, Ordering};

use crate::sys::{self, require};
use crate::wire::{self, reply, request};
use crate::{Area, channel, strings};

const SIGILL: u32 = 4;
const SIGTRAP: u32 = 5;
const SIGBUS: u32 = 7;
const SIGFPE: u32 = 8;
const SIGSEGV: u32 = 11;
const SIGSYS: u32 = 31;
const SEGV_MAPERR: i32 = 1;
const SIG_SETMASK: u64 = 2;
/// `SA_SIGINFO | SA_RESTORER | SA_ONSTACK`.
const ACTION_FLAGS: u64 = 0x4 | 0x0400_0000 | 0x0800_0000;

const STACK_SIZE: usize = 64 << 10;
static mut STACK: Area<STACK_SIZE> = Area([0; _]);
static COPY_MAY_END: AtomicBool = AtomicBool::new(false);

/// The start of `siginfo_t`.
#[repr(C)]
struct Info {
    _number_and_errno: [i32; 2],
    code: i32,
    address: u64,
}

/// The start of `ucontext_t`.
#[repr(C)]
struct Context {
    _header_and_r8_to_r15: [u64; 13],
    rdi: u64,
    rsi: u64,
    _rbp_and_rbx: [u64; 2],
    rdx: u64,
    rax: u64,
    rcx: u64,
    _rsp: u64,
    rip: u64,
}

pub fn install() {
    let stack = [&raw mut STACK as u64, 0, STACK_SIZE as u64];
    require(sys::SIGALTSTACK, &[stack.as_ptr() as u64]);
    let action = [handle as *const () as u64, ACTION_FLAGS, restore as *const () as u64, 0];
    let mut blocked = u64::MAX;
    for signal in [SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGSYS] {
        require(sys::RT_SIGACTION, &[signal.into(), action.as_ptr() as u64, 0, 8]);
        blocked &= !(1 << (signal - 1));
    }
    require(sys::RT_SIGPROCMASK, &[SIG_SETMASK, &raw const blocked as u64, 0, 8]);
}

#[unsafe(naked)]
extern "C" fn restore() -> ! {
    naked_asm!("mov eax, {}", "syscall", const sys::RT_SIGRETURN)
}

extern "C" fn handle(signal: u32, info: &Info, context: &mut Context) {
    match signal {
        SIGSEGV if info.code == SEGV_MAPERR => {
            let may_end = COPY_MAY_END.load(Ordering::SeqCst);
            channel::send(&[reply::FAULT, info.address, may_end.into()]);
        }
        SIGSYS => {
            channel::send(&[reply::SYSCALL, context.rax, context.rdi, context.rsi, context.rdx]);
        }
        _ => channel::send(&[reply::SIGNAL, signal.into(), context.rip]),
    }
    match channel::receive() {
        [request::MAP, at, size, executable, len, ..] => {
            let protection = if executable != 0 { wire::PROT_CODE } else { wire::PROT_DATA };
            sys::map(at, size, protection, if len > 0 { wire::MAP_POPULATE } else { 0 });
            channel::receive_at(at, len);
        }
        [request::END_COPY, ..] => context.rcx = 0,
        [request::JUMP, to, ..] => context.rip = to,
        [request::RESULT, result, ..] => context.rax = result,
        _ => sys::exit(),
    }
}

/// Copies up to `len` bytes, stopping where the target's memory ends.
///
/// # Safety
/// `to` must have room for `len` bytes.
pub unsafe fn copy_while_readable(to: *mut u8, from: *const u8, len: usize) {
    COPY_MAY_END.store(true, Ordering::SeqCst);
    // SAFETY: the caller vouches for `to`, and the handler for `from`.
    unsafe { strings::memcpy(to, from, len) };
    COPY_MAY_END.store(false, Ordering::SeqCst);
}
