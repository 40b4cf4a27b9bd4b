//! x86-64 machine code.

use super::MAX_LITERAL;
use crate::debuginfo::Program;
use crate::target::{Addr, Arch, Target};

impl Program {
    /// The C string that the call which returns to `pc` loaded as its argument number `index`,
    /// if it did so in its last few instructions. x86-64 only.
    pub fn literal_argument(&self, pc: Addr, index: usize) -> Option<Vec<u8>> {
        const REACH: usize = 48;
        const LEA_LEN: usize = 7;
        const CALL_LEN: usize = 5;
        let target = self.target();
        // The numbers of rdi, rsi, rdx and rcx.
        let register: u8 = *[7, 6, 2, 1].get(index)?;
        let start = pc - REACH as u64;
        let code = target.bytes(start, REACH).ok().filter(|_| target.arch() == Arch::X86_64)?;
        let loads = |at: &usize| match code[*at..] {
            [0x48, 0x8d, modrm, ..] if modrm == register << 3 | 5 => true,
            // Unoptimised code goes through rax.
            [0x48, 0x8d, 0x05, _, _, _, _, 0x48, 0x89, modrm, ..] => modrm == 0xc0 | register,
            _ => false,
        };
        let at = (0..=REACH - CALL_LEN - LEA_LEN).rfind(loads)?;
        // A call in between would have clobbered the register.
        let is_call = |call: &[u8]| call[0] == 0xe8 && matches!(call[4], 0 | 0xff);
        if code[at + LEA_LEN..REACH - CALL_LEN].windows(CALL_LEN).any(is_call) {
            return None;
        }
        target.c_string(relative(target, start + (at + 3) as u64)?, MAX_LITERAL).ok()
    }
}

/// Where the 32-bit displacement at `at`, which ends its instruction, leads.
fn relative(target: &dyn Target, at: Addr) -> Option<Addr> {
    Some(at + 4 + i64::from(target.u32(at).ok()?.cast_signed()).cast_unsigned())
}

/// rax and rdx, after a function that only loads an address and a number into them.
pub(super) fn returned_pair(target: &dyn Target, mut at: Addr) -> Option<(Addr, u64)> {
    let (mut data, mut len) = (None, None);
    for _ in 0..8 {
        let immediate = target.u32(at + 1).ok().map(u64::from);
        at = at
            + match target.array::<4>(at).ok()? {
                [0xc3, ..] => return data.zip(len),
                // endbr64; push and pop %rbp; mov %rsp, %rbp
                [0xf3, 0x0f, 0x1e, 0xfa] => 4,
                [0x55 | 0x5d, ..] => 1,
                [0x48, 0x89, 0xe5, _] => 3,
                [0x48, 0x8d, 0x05, _] => {
                    data = relative(target, at + 3);
                    7
                }
                [0xb8, ..] => {
                    data = immediate.map(Addr);
                    5
                }
                [0xba, ..] => {
                    len = immediate;
                    5
                }
                [0x31, 0xd2, ..] => {
                    len = Some(0);
                    2
                }
                _ => return None,
            };
    }
    None
}

/// `syscall`.
pub const SYSTEM_CALL: &[u8] = &[0x0f, 0x05];
/// `int3`.
pub const BREAKPOINT: u8 = 0xcc;
/// The size of a [`jump`].
pub const JUMP_SIZE: u64 = 12;

/// `movabs rax, to; jmp rax`.
pub fn jump(to: Addr) -> Vec<u8> {
    [&[0x48, 0xb8][..], &to.0.to_le_bytes(), &[0xff, 0xe0]].concat()
}

/// Whether the code at `at` is what compilers pad functions with: `int3` or one of the `nop`s.
pub fn is_padding(target: &dyn Target, at: Addr) -> bool {
    matches!(
        target.array(at),
        Ok([BREAKPOINT | 0x90, _] | [0x66, 0x66 | 0x2e | 0x0f | 0x90] | [0x0f, 0x1f])
    )
}
