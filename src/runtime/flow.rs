//! What a whole function of x86-64 code does.

mod first_line;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

use crate::debuginfo::Program;
use crate::target::Addr;

impl Program {
    /// Whether it only loads the first word of what it is given, and calls one function.
    pub fn only_forwards(&self, function: Addr) -> bool {
        const LONGEST: usize = 48;
        let (mut loads, mut calls) = (0, 0);
        for it in self.instructions(function, LONGEST) {
            match it.mnemonic() {
                Mnemonic::Mov
                    if it.op1_kind() == OpKind::Memory && it.memory_displacement64() == 0 =>
                {
                    loads += 1
                }
                Mnemonic::Mov
                    if (it.op0_kind(), it.op1_kind()) == (OpKind::Register, OpKind::Register) => {}
                Mnemonic::Endbr64
                | Mnemonic::Push
                | Mnemonic::Pop
                | Mnemonic::Sub
                | Mnemonic::Add => {}
                Mnemonic::Call => calls += 1,
                Mnemonic::Jmp => return (loads, calls) == (1, 0),
                Mnemonic::Ret => return (loads, calls) == (1, 1),
                _ => break,
            }
        }
        false
    }

    fn instructions(&self, at: Addr, len: usize) -> Vec<Instruction> {
        let code = self.target().bytes(at, len).unwrap_or_default();
        Decoder::with_ip(64, &code, at.0, DecoderOptions::NONE).into_iter().collect()
    }
}
