//! The x86-64 code of a probe, and the places in a function where a jump to it fits.
//!
//! A probe lies at a function's first instruction or at a `ret`. There only the general registers
//! hold anything, since none of these functions takes or returns a float, and the flags do not.

use std::mem::offset_of;
use std::ops::Range;

use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, Decoder, DecoderOptions, FlowControl, IcedError,
    Instruction, InstructionBlock, MemoryOperand, Mnemonic, Register,
};

use super::call::GENERAL;
use super::patch::JUMP_LEN;
use super::probe_frame::ProbeFrame;
use crate::target::{Addr, PAGE};

pub const FRAME_SIZE: u64 = size_of::<ProbeFrame>() as u64;
/// No trampoline is longer.
pub const MAX_SIZE: u64 = 384;

/// A place for a probe, with the program's instructions that move to its trampoline.
pub struct Site {
    /// The program's pc at the probe.
    at: Addr,
    before: Vec<Instruction>,
    after: Vec<Instruction>,
    /// Where the trampoline goes on, unless `after` ends in a jump or a return.
    then: Option<Addr>,
    /// What a jump to it makes unusable. If that is too short, it takes a breakpoint.
    pub covered: Range<Addr>,
}

impl Site {
    /// For a stand-in, which is called in the place of `function`.
    pub fn before(function: Addr) -> Self {
        let (before, after) = Default::default();
        Self { at: function, before, after, then: Some(function), covered: Addr::NULL..Addr::NULL }
    }

    /// A jump across pages could be undone by half, when one of them is discarded.
    pub fn fits_jump(&self) -> bool {
        self.covered.end - self.covered.start >= JUMP_LEN as u64
            && self.covered.start.0 % PAGE <= PAGE - JUMP_LEN as u64
    }
}

/// The decoded code of one function.
pub struct Function {
    range: Range<Addr>,
    /// With a few of those that follow it.
    code: Vec<Instruction>,
    targets: Vec<u64>,
    /// Whether it may be entered at places that its own jumps do not show.
    is_open: bool,
}

impl Function {
    /// `bytes` start with it.
    pub fn decode(range: Range<Addr>, bytes: &[u8]) -> Self {
        let decoder = Decoder::with_ip(64, bytes, range.start.0, DecoderOptions::NONE);
        let code: Vec<_> = decoder.into_iter().collect();
        let own = || code.iter().take_while(|it| it.ip() < range.end.0);
        let jumps = own().filter(|it| !it.is_call_near()).map(Instruction::near_branch_target);
        let targets: Vec<_> = jumps.filter(|&to| to != 0).collect();
        let is_open = own().any(|it| it.flow_control() == FlowControl::IndirectBranch)
            || targets.iter().any(|&to| !range.contains(&Addr(to)));
        Self { range, code, targets, is_open }
    }

    fn is_target(&self, instruction: &Instruction) -> bool {
        self.targets.contains(&instruction.ip())
    }

    /// `None` if it starts with a call, which would return to the trampoline.
    pub fn entry(&self) -> Option<Site> {
        let (mut moved, mut end, mut has_left) = (Vec::new(), self.range.start, false);
        for it in self.code.iter().take_while(|it| it.ip() < self.range.start.0 + JUMP_LEN as u64) {
            let is_usable = match it.flow_control() {
                _ if has_left => matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3),
                FlowControl::Call | FlowControl::IndirectCall | FlowControl::Exception => false,
                _ => true,
            };
            if !is_usable || !moved.is_empty() && self.is_target(it) {
                break;
            }
            moved.extend((!has_left).then_some(*it));
            has_left |= !falls_through(it);
            end = Addr(it.next_ip());
        }
        let then = (!has_left).then_some(end);
        let (at, covered) = (self.range.start, self.range.start..end);
        (!moved.is_empty()).then_some(Site { at, before: Vec::new(), after: moved, then, covered })
    }

    /// One for each `ret`, taking no instruction before `free`.
    pub fn exits(&self, free: Addr) -> Vec<Site> {
        let own = self.code.iter().enumerate().take_while(|(_, it)| it.ip() < self.range.end.0);
        let site = |(index, ret): (usize, &Instruction)| {
            let mut first = index;
            while ret.next_ip() - self.code[first].ip() < JUMP_LEN as u64
                && !self.is_target(&self.code[first])
                && let Some(earlier) = first.checked_sub(1).map(|index| &self.code[index])
                && earlier.flow_control() == FlowControl::Next
                && earlier.ip() >= free.0
                && (!self.is_open || ends_frame(earlier))
            {
                first -= 1;
            }
            Site {
                at: Addr(ret.ip()),
                before: self.code[first..index].to_vec(),
                after: vec![*ret],
                then: None,
                covered: Addr(self.code[first].ip())..Addr(ret.next_ip()),
            }
        };
        own.filter(|(_, it)| it.mnemonic() == Mnemonic::Ret).map(site).collect()
    }
}

fn falls_through(it: &Instruction) -> bool {
    matches!(it.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch)
}

/// Whether it is part of an epilogue, into whose middle nothing jumps.
fn ends_frame(it: &Instruction) -> bool {
    matches!(it.mnemonic(), Mnemonic::Pop | Mnemonic::Leave)
        || matches!(it.mnemonic(), Mnemonic::Add | Mnemonic::Lea)
            && it.op0_register() == Register::RSP
}

/// A probe as it lies in a process.
#[derive(Clone)]
pub struct Trampoline {
    pub range: Range<Addr>,
    pub covered: Range<Addr>,
    /// The program's pc at the probe.
    pub at: Addr,
    /// From after the frame has been made until it is filled. The registers are still the program's.
    pub saves: Range<Addr>,
    /// From then until the frame is gone. Its end is where the program goes on.
    pub calls: Range<Addr>,
    pub returns: Addr,
    /// Where each of its other instructions lies, and where the program is then.
    pub moved: Vec<(Addr, Addr)>,
}

impl Trampoline {
    /// Also gives its bytes. It calls `callee` with a [`ProbeFrame`] that holds `number`.
    pub fn build(
        site: &Site,
        start: Addr,
        number: u32,
        callee: Addr,
    ) -> Result<(Self, Vec<u8>), IcedError> {
        use Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI, RSP};
        let field = |offset: usize| MemoryOperand::with_base_displ(RSP, offset as i64);
        let slots = || {
            let slot = |index: usize| field(offset_of!(ProbeFrame, registers) + index * 8);
            GENERAL.into_iter().enumerate().map(move |(index, it)| (it, slot(index)))
        };
        let move_sp =
            |by| Instruction::with2(Code::Lea_r64_m, RSP, MemoryOperand::with_base_displ(RSP, by));
        let (mark, site_field) =
            (field(offset_of!(ProbeFrame, mark)), field(offset_of!(ProbeFrame, site)));

        let mut code = site.before.clone();
        let probe = code.len();
        code.push(move_sp(-(FRAME_SIZE as i64))?);
        for (register, slot) in slots().filter(|it| it.0 != RSP) {
            code.push(Instruction::with2(Code::Mov_rm64_r64, slot, register)?);
        }
        code.push(Instruction::with2(Code::Mov_rm64_imm32, site_field, number as i32)?);
        let calls = code.len();
        code.push(Instruction::with2(Code::Mov_rm64_r64, mark, RSP)?);
        code.push(Instruction::with2(Code::Mov_r64_rm64, RDI, RSP)?);
        code.push(Instruction::with2(Code::Mov_r64_imm64, RAX, callee.0)?);
        code.push(Instruction::with1(Code::Call_rm64, RAX)?);
        let returns = code.len();
        code.push(Instruction::with2(Code::Mov_rm64_imm32, mark, 0)?);
        let clobbered = [RAX, RDX, RCX, RSI, RDI, R8, R9, R10, R11];
        for (register, slot) in slots().filter(|it| clobbered.contains(&it.0)) {
            code.push(Instruction::with2(Code::Mov_r64_rm64, register, slot)?);
        }
        code.push(move_sp(FRAME_SIZE as i64)?);
        let resumes = code.len();
        code.extend(&site.after);
        if let Some(then) = site.then {
            code.push(Instruction::with_branch(Code::Jmp_rel32_64, then.0)?);
        }

        let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
        let encoded = BlockEncoder::encode(64, InstructionBlock::new(&code, start.0), options)?;
        // A jump that had to be rewritten has no offset. The last lies where the probe ends.
        let place = |index: usize| match encoded.new_instruction_offsets[index] {
            u32::MAX => start + u64::from(encoded.new_instruction_offsets[index - 1]),
            offset => start + u64::from(offset),
        };
        let resumes_at = place(resumes - 1) + 8;
        let (before, after) = (0..probe, resumes..resumes + site.after.len());
        let is_placed = |index: &usize| encoded.new_instruction_offsets[*index] != u32::MAX;
        let moved =
            before.chain(after).filter(is_placed).map(|it| (place(it), Addr(code[it].ip())));
        let last = site.then.filter(|_| is_placed(&(code.len() - 1)));
        let moved = moved
            .chain([(place(probe), site.at), (resumes_at, site.at)])
            .chain(last.map(|then| (place(code.len() - 1), then)));
        let trampoline = Self {
            range: start..start + encoded.code_buffer.len() as u64,
            covered: site.covered.clone(),
            at: site.at,
            saves: place(probe + 1)..place(calls),
            calls: place(calls)..resumes_at,
            returns: place(returns),
            moved: moved.collect(),
        };
        Ok((trampoline, encoded.code_buffer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Addr = Addr(0x1000);

    fn function(bytes: &[u8], size: u64) -> Function {
        Function::decode(START..START + size, bytes)
    }

    fn offsets(site: &Site) -> (u64, u64, bool) {
        (site.covered.start - START, site.covered.end - START, site.fits_jump())
    }

    #[test]
    fn a_prologue_and_an_epilogue_take_jumps() {
        // push rbp; push r15; push r14; call .; pop r14; pop r15; pop rbp; ret
        let code = b"\x55\x41\x57\x41\x56\xe8\0\0\0\0\x41\x5e\x41\x5f\x5d\xc3";
        let function = function(code, 16);
        assert_eq!(offsets(&function.entry().unwrap()), (0, 5, true));
        assert_eq!(
            function.exits(START + 5).iter().map(offsets).collect::<Vec<_>>(),
            [(10, 16, true)]
        );
    }

    #[test]
    fn no_jump_covers_a_call_or_the_target_of_another() {
        // push rax; call .; je +3; mov rax, rbx; leave; ret
        let function = function(b"\x50\xe8\0\0\0\0\x74\x03\x48\x89\xd8\xc9\xc3", 13);
        assert_eq!(offsets(&function.entry().unwrap()), (0, 1, false));
        assert_eq!(offsets(&function.exits(START + 1)[0]), (11, 13, false));
    }

    #[test]
    fn an_empty_function_lends_its_padding_but_not_its_neighbour() {
        assert_eq!(
            offsets(&function(b"\xc3\xcc\xcc\xcc\xcc\xcc", 1).entry().unwrap()),
            (0, 5, true)
        );
        assert_eq!(
            offsets(&function(b"\xc3\x55\x48\x89\xe5\x90", 1).entry().unwrap()),
            (0, 1, false)
        );
    }

    #[test]
    fn a_stand_in_reaches_a_function_that_is_far_away() {
        let far = Addr(0x7000_0000_0000);
        let (built, bytes) = Trampoline::build(&Site::before(far), START, 7, far).unwrap();
        let offset = (built.calls.end - START) as usize;
        let jump = Decoder::with_ip(64, &bytes[offset..], built.calls.end.0, 0).decode();
        let slot = (jump.ip_rel_memory_address() - START.0) as usize;
        assert_eq!(bytes[slot..slot + 8], far.0.to_le_bytes());
        assert!(bytes.len() as u64 <= MAX_SIZE);
    }
}
