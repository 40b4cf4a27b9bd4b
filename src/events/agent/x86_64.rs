//! All that the agent knows of x86-64.

use core::arch::{asm, naked_asm};

use super::probe_frame::ProbeFrame;

/// The DWARF numbers of rdi, rsi, rdx, rcx, r8 and r9.
const ARGUMENTS: [usize; 6] = [5, 4, 1, 2, 8, 9];

impl ProbeFrame {
    /// The program's stack pointer. At any probe, the return address lies there.
    pub fn sp(&self) -> u64 {
        &raw const *self as u64 + size_of::<Self>() as u64
    }

    /// Those that the registers have no room for lie on the stack.
    fn place(&mut self, index: usize) -> *mut u64 {
        match ARGUMENTS.get(index) {
            Some(&register) => &raw mut self.registers[register],
            None => (self.sp() + 8 * (1 + index - ARGUMENTS.len()) as u64) as *mut u64,
        }
    }

    pub fn argument(&mut self, index: usize) -> u64 {
        load(self.place(index) as u64)
    }

    pub fn set_argument(&mut self, index: usize, value: u64) {
        // SAFETY: the function has this argument, and owns it.
        unsafe { self.place(index).write_volatile(value) }
    }

    pub fn result(&self) -> u64 {
        self.registers[0]
    }

    /// At a function's first instruction: returns `result` to its caller, from however deep in the
    /// agent. Once the stack is the program's, this looks like a leaf that it has called.
    pub fn return_at_once(&mut self, result: u64) -> ! {
        // SAFETY: the caller gets its stack and the registers that a callee must keep.
        unsafe {
            asm!(
                "mov rbx, [rdi + {registers} + 8 * 3]",
                "mov rbp, [rdi + {registers} + 8 * 6]",
                "mov r12, [rdi + {registers} + 8 * 12]",
                "mov r13, [rdi + {registers} + 8 * 13]",
                "mov r14, [rdi + {registers} + 8 * 14]",
                "mov r15, [rdi + {registers} + 8 * 15]",
                "lea rsp, [rdi + {size}]",
                "mov qword ptr [rdi], 0",
                "ret",
                registers = const core::mem::offset_of!(Self, registers),
                size = const size_of::<Self>(),
                in("rdi") &raw mut *self,
                in("rax") result,
                options(noreturn),
            )
        }
    }
}

#[inline]
pub fn load(at: u64) -> u64 {
    let word;
    // SAFETY: it only reads, and irdump deals with a fault.
    unsafe { asm!("mov {}, [{}]", out(reg) word, in(reg) at, options(nostack, readonly, preserves_flags)) };
    word
}

#[inline]
pub fn load_byte(at: u64) -> u8 {
    let byte;
    // SAFETY: the same.
    unsafe { asm!("mov {}, [{}]", out(reg_byte) byte, in(reg) at, options(nostack, readonly, preserves_flags)) };
    byte
}

pub fn thread_pointer() -> u64 {
    let pointer;
    // SAFETY: the ABI keeps the thread pointer's own value there.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    pointer
}

pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// Waits until all that came before is done, stores too.
pub fn settle() {
    // SAFETY: they only wait.
    unsafe { asm!("mfence", "lfence", options(nostack, preserves_flags)) };
}

/// Calls `doorbell`, which only returns, with a result of zero.
pub fn ring(doorbell: u64, arguments: [u64; 2]) -> u64 {
    let reply;
    // SAFETY: it runs one `ret`. Meanwhile irdump may write to the agent's memory.
    unsafe {
        asm!("call {}", in(reg) doorbell, inout("rax") 0u64 => reply, in("rdi") arguments[0], in("rsi") arguments[1]);
    }
    reply
}

/// Opens or closes memory. Returns whether the kernel did.
pub fn protect(at: u64, len: u64, is_open: bool) -> bool {
    const MPROTECT: u64 = 10;
    const READ_AND_WRITE: u64 = 3;
    let result: u64;
    let rights = if is_open { READ_AND_WRITE } else { 0 };
    // SAFETY: callers pass memory that irdump has mapped.
    unsafe {
        asm!("syscall", inout("rax") MPROTECT => result, in("rdi") at, in("rsi") len, in("rdx") rights, out("rcx") _, out("r11") _, options(nostack));
    }
    result == 0
}

pub fn fault() -> ! {
    // SAFETY: irdump has the program go on without the probe.
    unsafe { asm!("ud2", options(noreturn)) }
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    naked_asm!("mov rax, rdi", "mov rcx, rdx", "rep movsb", "ret")
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
    naked_asm!("mov r8, rdi", "mov eax, esi", "mov rcx, rdx", "rep stosb", "mov rax, r8", "ret")
}
