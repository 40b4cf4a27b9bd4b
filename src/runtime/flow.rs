//! What a whole function of x86-64 code does.

mod first_line;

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

    /// The indirect call that returns to `returns_to`, and those like it in its function and in the
    /// one around `also`, since a compiler may have copied it. Each with where it returns to.
    pub fn calls_like(&self, returns_to: Addr, also: Addr) -> Option<Vec<(Addr, Addr)>> {
        let mut calls = Vec::new();
        for at in [returns_to - 1, also] {
            let function = self.function_range(at)?;
            let code = self.instructions(function.start, (function.end - function.start) as usize);
            calls.extend(code.into_iter().filter(Instruction::is_call_near_indirect));
        }
        let form = |call: &Instruction| (call.op0_kind(), call.memory_displacement64());
        let known = form(calls.iter().find(|call| call.next_ip() == returns_to.0)?);
        let alike = calls.iter().filter(|call| form(call) == known);
        Some(alike.map(|call| (Addr(call.ip()), Addr(call.next_ip()))).collect())
    }

    /// Whether it calls `callee`, itself or through the stub of a shared library.
    pub fn calls(&self, function: &Symbol, callee: Addr) -> bool {
        let through_slot = |it: &Instruction| {
            let slot = it.is_ip_rel_memory_operand().then(|| Addr(it.ip_rel_memory_address()));
            slot.is_some_and(|slot| self.target().pointer(slot) == Ok(callee))
        };
        let is_stub = |at: Addr| {
            let first =
                self.instructions(at, 16).into_iter().find(|it| it.mnemonic() != Mnemonic::Endbr64);
            first.is_some_and(|it| it.is_jmp_near_indirect() && through_slot(&it))
        };
        self.instructions(function.addr, function.size as usize).iter().any(|it| {
            let to = Addr(it.near_branch_target());
            it.is_call_near() && (to == callee || is_stub(to))
                || it.is_call_near_indirect() && through_slot(it)
        })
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
