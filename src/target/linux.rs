//! The kernel's structures that both core notes and ptrace hand out, parsed from plain bytes.

use super::image::PAGE;
use super::{Addr, Arch, Registers, Signal};

/// The little-endian 64-bit words of `bytes`.
pub fn words(bytes: &[u8]) -> impl DoubleEndedIterator<Item = u64> + Clone {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

/// The `N` bytes at `offset`.
pub fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// A `user_regs_struct`, and the thread pointer where that holds it.
pub fn user_registers(arch: Arch, bytes: &[u8]) -> Option<(Registers, Option<Addr>)> {
    let word = |index: usize| field(bytes, index * 8).map(u64::from_le_bytes);
    let mut general = [None; 32];
    let (pc, thread_pointer) = match arch {
        Arch::X86_64 => {
            // Where rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp and r8 to r15 lie.
            const SLOTS: [usize; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];
            general.iter_mut().zip(SLOTS).for_each(|(register, slot)| *register = word(slot));
            (word(16)?, word(21))
        }
        Arch::AArch64 => {
            general = std::array::from_fn(word);
            (word(32)?, None)
        }
    };
    Some((Registers { pc: Addr(pc), general }, thread_pointer.map(Addr)))
}

impl Registers {
    pub fn stack_pointer(&self, arch: Arch) -> Option<Addr> {
        self.general[arch.stack_pointer()].map(Addr)
    }

    /// At a function's first instruction, its integer or pointer argument number `index`.
    pub fn argument(&self, arch: Arch, index: usize) -> Option<u64> {
        let numbers: &[usize] = match arch {
            Arch::X86_64 => &[5, 4, 1, 2, 8, 9],
            Arch::AArch64 => &[0, 1, 2, 3, 4, 5, 6, 7],
        };
        self.general[*numbers.get(index)?]
    }

    /// What a function has just returned, in `rax` or `x0`.
    pub fn result(&self) -> Option<u64> {
        self.general[0]
    }
}

impl Signal {
    /// Reads a `siginfo_t`.
    pub fn from_siginfo(bytes: &[u8]) -> Option<Self> {
        let number = i32::from_le_bytes(field(bytes, 0)?);
        let code = i32::from_le_bytes(field(bytes, 8)?);
        Some(Self::new(number, code, Addr(u64::from_le_bytes(field(bytes, 16)?))))
    }

    /// From the fields of a `siginfo_t`.
    pub fn new(number: i32, code: i32, address: Addr) -> Self {
        const SI_KERNEL: i32 = 0x80;
        // A signal that was sent, not caused, has the sender's pid in the place of the address.
        let caused = code > 0 && code < SI_KERNEL;
        let is_fault = matches!(
            number,
            libc::SIGSEGV | libc::SIGBUS | libc::SIGILL | libc::SIGFPE | libc::SIGTRAP
        );
        Self { number, code, address: (caused && is_fault).then_some(address) }
    }
}

/// The entries of the auxiliary vector that we use.
#[derive(Clone, Debug, Default)]
pub struct Auxv {
    /// The executable's entry point.
    pub entry: Option<Addr>,
    /// The path that was given to `execve`.
    pub exec_path: Option<Addr>,
    pub vdso: Option<Addr>,
    /// The dynamic linker's ELF header.
    pub linker: Option<Addr>,
    pub page_size: Option<u64>,
    /// The value of `AT_RANDOM`, and that entry's index. The bytes lie just above the vector.
    pub random: Option<(Addr, u64)>,
}

impl Auxv {
    pub const AT_RANDOM: u64 = 25;

    pub fn parse(bytes: &[u8]) -> Self {
        const AT_NULL: u64 = 0;
        const AT_PAGESZ: u64 = 6;
        const AT_BASE: u64 = 7;
        const AT_ENTRY: u64 = 9;
        const AT_EXECFN: u64 = 31;
        const AT_SYSINFO_EHDR: u64 = 33;
        let mut auxv = Self::default();
        let pairs = words(bytes).step_by(2).zip(words(bytes).skip(1).step_by(2));
        for (index, (key, value)) in (0..).zip(pairs) {
            let value = Addr(value).non_null();
            match key {
                AT_NULL => break,
                AT_PAGESZ => auxv.page_size = value.map(|size| size.0.max(PAGE)),
                AT_BASE => auxv.linker = value,
                AT_ENTRY => auxv.entry = value,
                AT_EXECFN => auxv.exec_path = value,
                AT_SYSINFO_EHDR => auxv.vdso = value,
                Self::AT_RANDOM => auxv.random = value.map(|at| (at, index)),
                _ => {}
            }
        }
        auxv
    }
}
