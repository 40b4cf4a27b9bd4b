//! What a whole function of x86-64 code does.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

use crate::debuginfo::{Program, Symbol};
use crate::target::Addr;

impl Program {
    /// Where its `ret` instructions lie.
    pub fn returns(&self, function: &Symbol) -> Vec<Addr> {
        let code = self.instructions(function.addr, function.size as usize);
        let returns = code.iter().filter(|it| it.flow_control() == FlowControl::Return);
        returns.map(|it| Addr(it.ip())).collect()
    }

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
