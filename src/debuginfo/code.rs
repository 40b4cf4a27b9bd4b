//! What can be learned from machine code and virtual tables without running anything.
//!
//! Only the few instruction sequences that compilers emit for a string literal are recognised.
//! Anything else gives no answer.

use super::program::Program;
use super::symbols::demangle;
use crate::target::{Addr, Arch, Target};

const MAX_LITERAL: usize = 4096;

impl Program {
    pub fn is_code(&self, at: Addr) -> bool {
        self.target().mapping_at(at).is_some_and(|mapping| mapping.executable)
    }

    /// The function at `index` in the virtual table of `object`.
    pub fn virtual_function(&self, object: Addr, index: u64) -> Option<Addr> {
        let target = self.target();
        let table = target.pointer(object).ok().filter(|&at| target.module_at(at).is_some())?;
        target.pointer(table + index * 8).ok().filter(|&function| self.is_code(function))
    }

    /// The class of a polymorphic object: by RTTI, or else by its virtual table's symbol.
    pub fn dynamic_class(&self, object: Addr) -> Option<String> {
        let target = self.target();
        let table = target.pointer(object).ok()?;
        let by_rtti = || {
            let name = target.pointer(target.pointer(table - 8).ok()? + 8).ok()?;
            let name = String::from_utf8(target.c_string(name, MAX_LITERAL).ok()?).ok()?;
            // gcc stars the names that are local to one file.
            demangled_type(name.trim_start_matches('*'))
        };
        by_rtti().or_else(|| demangled_type(self.symbol_at(table)?.name.strip_prefix("_ZTV")?))
    }

    /// The text of a function that does nothing but return a literal's address and length.
    pub fn returned_literal(&self, function: Addr) -> Option<Vec<u8>> {
        let target = self.target();
        let (data, len) = match target.arch() {
            Arch::X86_64 => returned_pair_x86(target, function)?,
            Arch::AArch64 => returned_pair_arm(target, function)?,
        };
        let len = usize::try_from(len).ok().filter(|&len| len <= MAX_LITERAL)?;
        Some(target.bytes(data, len).ok()?.into())
    }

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

fn demangled_type(mangled: &str) -> Option<String> {
    // The demangler takes only whole symbols, so the type is made a function's parameter.
    Some(demangle(&format!("_Z1f{mangled}")).strip_prefix("f(")?.strip_suffix(')')?.to_owned())
        .filter(|name| !name.is_empty())
}

/// Where the 32-bit displacement at `at`, which ends its instruction, leads.
fn relative(target: &dyn Target, at: Addr) -> Option<Addr> {
    Some(at + 4 + i64::from(target.u32(at).ok()?.cast_signed()).cast_unsigned())
}

/// rax and rdx.
fn returned_pair_x86(target: &dyn Target, mut at: Addr) -> Option<(Addr, u64)> {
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

/// x0 and x1.
fn returned_pair_arm(target: &dyn Target, function: Addr) -> Option<(Addr, u64)> {
    let (mut data, mut len) = (None, None);
    for at in (0..8).map(|index| function + index * 4) {
        let word = target.u32(at).ok()?;
        let field = |low: u32, bits: u32| u64::from(word >> low & ((1 << bits) - 1));
        let offset =
            (((field(5, 19) << 2 | field(29, 2)) << 43).cast_signed() >> 43).cast_unsigned();
        match word {
            0xd65f_03c0 => return data.zip(len),
            // nop, bti and the other hints
            _ if word & 0xffff_f01f == 0xd503_201f => {}
            // adr x0; adrp x0; add x0, x0, #n
            _ if word & 0x9f00_001f == 0x1000_0000 => data = Some(at + offset),
            _ if word & 0x9f00_001f == 0x9000_0000 => {
                data = Some(Addr(at.0 & !0xfff) + (offset << 12))
            }
            _ if word & 0xffc0_03ff == 0x9100_0000 => data = Some(data? + field(10, 12)),
            // mov w1 or x1, #n
            _ if word & 0x7fe0_001f == 0x5280_0001 => len = Some(field(5, 16)),
            _ => return None,
        }
    }
    None
}
