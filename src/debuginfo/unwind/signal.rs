//! The `rt_sigframe` that Linux pushes before it calls a signal handler.
//!
//! It is read directly rather than through the C library's unwind information, which is absent
//! on AArch64 and in musl, and says nothing of the signal.

use crate::target::{Addr, Arch, Registers, Signal, Target};

const SIGINFO_SIZE: usize = 128;

/// Whether the code at `pc` is the call of `rt_sigreturn` that handlers return to.
pub fn is_trampoline(target: &dyn Target, pc: Addr) -> bool {
    let code: &[u8] = match target.arch() {
        // mov $15, %rax; syscall
        Arch::X86_64 => &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05],
        // mov x8, #139; svc #0
        Arch::AArch64 => &[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4],
    };
    target.bytes(pc, code.len()).is_ok_and(|found| found == code)
}

/// The interrupted registers, and the signal if the frame tells it. `sp` is the trampoline's.
/// `dying_of` settles what the frame leaves open, since crash handlers raise the signal again.
pub fn read(
    target: &dyn Target,
    sp: Addr,
    dying_of: Option<Signal>,
) -> Option<(Registers, Option<Signal>)> {
    let context = match target.arch() {
        Arch::X86_64 => x86_64(target, sp)?,
        Arch::AArch64 => aarch64(target, sp, dying_of)?,
    };
    let from_trap = || {
        let mut signal = context.trap?;
        if signal.number == libc::SIGSEGV
            && let Some(address) = signal.address
        {
            const SEGV_MAPERR: i32 = 1;
            // Also BUS_ADRERR: the processor reports a read past a file's end as any page fault.
            const SEGV_ACCERR: i32 = 2;
            let is_mapped = target.mapping_at(address).is_some();
            signal.code = if is_mapped { SEGV_ACCERR } else { SEGV_MAPERR };
            if is_mapped && dying_of.is_some_and(|signal| signal.number == libc::SIGBUS) {
                signal.number = libc::SIGBUS;
            }
        }
        Some(signal)
    };
    let signal = siginfo(target, context.siginfo).or_else(from_trap);
    Some((context.registers, signal))
}

/// The nearest frame above `sp` that records a fault with the signal that the thread died of.
pub fn search(target: &dyn Target, sp: Addr, dying_of: Option<Signal>) -> Option<Addr> {
    const REACH: u64 = 64 << 10;
    const USER_CS: u16 = 0x33;
    const FPSIMD_MAGIC: u32 = 0x4650_8001;
    // A thread that died of a fault of its own was not in `raise`.
    let number = dying_of.filter(|signal| signal.code <= 0)?.number;
    let has_shape = |at: Addr| match target.arch() {
        // The saved code segment, and the pointer to the floating-point state just above.
        Arch::X86_64 => {
            target.u64(at + 184).is_ok_and(|selectors| selectors as u16 == USER_CS)
                && target.pointer(at + 224).is_ok_and(|state| (432..1024).contains(&(state - at)))
        }
        Arch::AArch64 => target.u32(at + 592) == Ok(FPSIMD_MAGIC),
    };
    let records_fault = |&at: &Addr| {
        let signal = read(target, at, dying_of).and_then(|(_, signal)| signal);
        signal.is_some_and(|signal| signal.number == number && signal.code > 0)
    };
    let slots = (0..REACH).step_by(16).map(|offset| Addr(sp.0 & !15) + offset);
    slots.filter(|&at| has_shape(at)).find(records_fault)
}

struct Context {
    registers: Registers,
    siginfo: Addr,
    /// The signal as the processor's own record implies it.
    trap: Option<Signal>,
}

fn words<const N: usize>(target: &dyn Target, at: Addr) -> Option<[u64; N]> {
    let bytes = target.bytes(at, N * 8).ok()?;
    let (words, _) = bytes.as_chunks();
    Some(std::array::from_fn(|index| u64::from_le_bytes(words[index])))
}

/// A `ucontext` with its `sigcontext` at 40, then the `siginfo_t`.
fn x86_64(target: &dyn Target, sp: Addr) -> Option<Context> {
    /// Where rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp and r8 to r15 lie.
    const SLOTS: [usize; 16] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7];
    /// Set by a fault. Without it, the trap number is left over from some earlier one.
    const RESUME_FLAG: u64 = 1 << 16;
    const SI_KERNEL: i32 = 0x80;
    let saved = words::<23>(target, sp + 40)?;
    let [.., rip, flags, _selectors, _error, trap, _mask, cr2] = saved;
    let signal =
        |number, code, address: Option<u64>| Signal { number, code, address: address.map(Addr) };
    let trap = match trap {
        _ if flags & RESUME_FLAG == 0 => None,
        0 => Some(signal(libc::SIGFPE, 1, Some(rip))),
        6 => Some(signal(libc::SIGILL, 2, Some(rip))),
        12 => Some(signal(libc::SIGBUS, SI_KERNEL, None)),
        13 => Some(signal(libc::SIGSEGV, SI_KERNEL, None)),
        14 => Some(signal(libc::SIGSEGV, 0, Some(cr2))),
        _ => None,
    };
    let general = std::array::from_fn(|number| SLOTS.get(number).map(|&slot| saved[slot]));
    Some(Context { registers: Registers { pc: Addr(rip), general }, siginfo: sp + 304, trap })
}

/// The `siginfo_t`, then a `ucontext` with its `sigcontext` at 176.
fn aarch64(target: &dyn Target, sp: Addr, dying_of: Option<Signal>) -> Option<Context> {
    let [fault_address, general @ .., pc] = words::<34>(target, sp + (SIGINFO_SIZE as u64 + 176))?;
    let is_memory_fault = |it: &Signal| matches!(it.number, libc::SIGSEGV | libc::SIGBUS);
    // Zero is both a null pointer and no fault at all.
    let trap = dying_of.filter(is_memory_fault).and(Addr(fault_address).non_null());
    let trap = trap.map(|at| Signal { number: libc::SIGSEGV, code: 0, address: Some(at) });
    let registers = Registers { pc: Addr(pc), general: general.map(Some) };
    Some(Context { registers, siginfo: sp, trap })
}

/// The kernel fills this in only for `SA_SIGINFO` handlers, and otherwise leaves what the stack
/// held. A real one has a valid number and code, no errno, and a long tail of zeros.
fn siginfo(target: &dyn Target, at: Addr) -> Option<Signal> {
    let bytes = target.array::<SIGINFO_SIZE>(at).ok()?;
    let signal = Signal::from_siginfo(&bytes)?;
    let mut unused = bytes[4..8].iter().chain(&bytes[12..16]).chain(&bytes[48..]);
    let is_valid = (1..=64).contains(&signal.number) && (-60..=0x80).contains(&signal.code);
    // One small integer among zeros looks like kill(2), but that names its sender.
    let is_blank = signal.code == 0 && bytes[16..20] == [0; 4];
    (is_valid && !is_blank && unused.all(|&byte| byte == 0)).then_some(signal)
}
