//! What is known of the C++ library, the allocators and the processors, a file for each.
//!
//! These are facts about every C++ program on Linux; nothing here knows about MLIR. From machine
//! code, only the few sequences that compilers emit are recognised, and anything else gives no
//! answer.

pub mod aarch64;
pub mod asan;
pub mod calls;
mod code;
pub mod cxx;
pub mod exception;
mod flow;
pub mod glibc;
pub mod python;
pub mod sanitizer;
pub mod x86_64;

pub use code::Code;

use crate::debuginfo::Program;
use crate::target::{Addr, Arch, Image, Load, Module};

const MAX_LITERAL: usize = 4096;

impl Program {
    pub fn is_code(&self, at: Addr) -> bool {
        // A module's headers say so without a list of mappings, which a live process is slow to give.
        let is_in_text = |module: &Module| {
            let image = module.file.as_ref().ok().and_then(|file| Image::from_file(file.bytes()));
            let holds = |it: &Load| at.0.wrapping_sub(it.start(module.bias).0) < it.memory_size;
            image.is_some_and(|it| it.loads.iter().any(|load| load.executable && holds(load)))
        };
        self.target().module_at(at).is_some_and(is_in_text)
            || self.target().mapping_at(at).is_some_and(|mapping| mapping.executable)
    }

    /// Whether a thread that stands at `pc` is inside a system call.
    pub fn is_in_system_call(&self, pc: Addr) -> bool {
        let target = self.target();
        let instruction = match target.arch() {
            Arch::X86_64 => x86_64::SYSTEM_CALL,
            Arch::AArch64 => aarch64::SYSTEM_CALL,
        };
        // A call that is to be restarted has its pc wound back.
        [pc - instruction.len() as u64, pc]
            .into_iter()
            .any(|at| target.bytes(at, instruction.len()).is_ok_and(|code| code == instruction))
    }

    /// Whether the program itself has the trap that stops at `pc`. A debugger takes its own out.
    pub fn has_trap(&self, pc: Addr) -> bool {
        let target = self.target();
        match target.arch() {
            // The same byte pads the room before a function.
            Arch::X86_64 => {
                target.array(pc - 1) == Ok([x86_64::BREAKPOINT])
                    && self.function_start(pc) != Some(pc)
            }
            Arch::AArch64 => target.u32(pc).is_ok_and(aarch64::is_breakpoint),
        }
    }

    /// The text of a function that does nothing but return a literal's address and length.
    pub fn returned_literal(&self, function: Addr) -> Option<Vec<u8>> {
        let target = self.target();
        let (data, len) = match target.arch() {
            Arch::X86_64 => x86_64::returned_pair(target, function)?,
            Arch::AArch64 => aarch64::returned_pair(target, function)?,
        };
        let len = usize::try_from(len).ok().filter(|&len| len <= MAX_LITERAL)?;
        Some(target.bytes(data, len).ok()?.into())
    }
}
