//! Walks a thread's stack.
//!
//! Each step turns a frame's registers into its caller's, by the first of these that applies:
//! the kernel's signal frame, the compiler's call frame information, the state at a call that
//! went astray, or the frame pointer. Callee-saved registers are recovered along the way, as
//! optimised code keeps its most interesting pointers in them. The rule for each pc is worked
//! out once, so deep recursion costs a few reads per frame.

mod cfi;
mod frame;
mod signal;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::cfi::Tables;
use self::cfi::{Row, State};
use self::frame::RegisterSet;
pub use self::frame::{FoundBy, Frame, Stack, StackEnd};
use super::program::Program;
use crate::target::{Addr, Arch, Registers, Signal, Target, Thread};

/// Twice what the usual 8 MiB stack can hold.
const MAX_FRAMES: usize = 1 << 20;

impl Program {
    /// The thread's frames, innermost first. Reads no symbols, and DWARF only for code that
    /// `.eh_frame` does not cover.
    pub fn unwind(&self, thread: &Thread) -> Stack {
        let mut walk = Walk {
            program: self,
            target: self.target(),
            abi: Abi::of(self.target().arch()),
            code_mask: code_mask(self.target()),
            dying_of: thread.signal,
            rules: FxHashMap::default(),
            descents: FxHashSet::default(),
        };
        let mut frames = Vec::new();
        let mut frame = walk.interrupted(&thread.registers, FoundBy::Thread, thread.signal);
        let end = loop {
            let caller = walk.step(&mut frame);
            frames.push(frame);
            frame = match caller {
                Err(end) => break end,
                Ok(_) if frames.len() == MAX_FRAMES => break StackEnd::TooDeep,
                Ok(_) if frames.len() % 4096 == 0 && walk.target.interrupted() => {
                    break StackEnd::TooDeep;
                }
                Ok(caller) => caller,
            };
        };
        Stack { frames, end }
    }
}

/// A calling convention, in DWARF register numbers.
struct Abi {
    sp: u16,
    fp: u16,
    callee_saved: &'static [u16],
}

impl Abi {
    fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::X86_64 => &Self { sp: 7, fp: 6, callee_saved: &[3, 6, 12, 13, 14, 15] },
            Arch::AArch64 => &Self {
                sp: 31,
                fp: 29,
                callee_saved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
            },
        }
    }
}

/// The bits of a return address that are neither a tag nor a pointer authentication code. Where
/// the target does not say, those are the bits that its addresses use.
fn code_mask(target: &dyn Target) -> u64 {
    let highest = || target.mappings().last().map_or(u64::MAX, |it| (it.range.end - 1).0.max(1));
    let mask = match (target.arch(), target.signature_bits()) {
        (Arch::X86_64, _) => u64::MAX,
        (Arch::AArch64, Some(bits)) => !bits,
        (Arch::AArch64, None) => u64::MAX >> highest().leading_zeros(),
    };
    target.arch().untagged(Addr(mask)).0
}

/// How to leave a frame.
#[derive(Clone)]
enum Rule {
    SignalReturn,
    Cfi(Rc<Row>),
    /// A PLT stub that nothing describes, as lld and mold leave them.
    Stub,
    /// Code that nothing describes.
    Unknown,
    NotCode,
}

struct Walk<'a> {
    program: &'a Program,
    target: &'a (dyn Target + 'static),
    abi: &'static Abi,
    code_mask: u64,
    dying_of: Option<Signal>,
    /// By pc, and whether it is exact rather than a return address.
    rules: FxHashMap<(Addr, bool), Rule>,
    /// The stack pointers at which a step did not go up. Only a change of stacks does that, and
    /// any cycle must.
    descents: FxHashSet<Addr>,
}

impl Walk<'_> {
    /// Completes `frame` and returns its caller.
    fn step(&mut self, frame: &mut Frame) -> Result<Frame, StackEnd> {
        let caller = match self.rule(frame) {
            Rule::SignalReturn => self.leave_handler(frame, frame.sp, FoundBy::Signal)?,
            Rule::Cfi(row) if row.is_outermost() => return Err(StackEnd::Outermost),
            Rule::Cfi(row) => match row.cfa(self.state(frame)) {
                Some(cfa) => self.follow_row(frame, &row, cfa)?,
                None => self.follow_frame_pointer(frame).ok_or(StackEnd::Lost)?,
            },
            Rule::NotCode => (self.undo_call(frame, 0, FoundBy::WildCall))
                .or_else(|| self.follow_frame_pointer(frame))
                .ok_or(StackEnd::Damaged)?,
            // On the way to the dynamic linker it pushes two words, neither of them code.
            Rule::Stub => ((0..=2).find_map(|words| self.undo_call(frame, words, FoundBy::Stub)))
                .ok_or(StackEnd::NoUnwindInfo)?,
            Rule::Unknown => (self.search_for_handler(frame))
                .or_else(|| self.follow_frame_pointer(frame))
                .ok_or(StackEnd::NoUnwindInfo)?,
        };
        if caller.sp <= frame.sp && !self.descents.insert(frame.sp) {
            return Err(StackEnd::Damaged);
        }
        Ok(caller)
    }

    fn rule(&mut self, frame: &Frame) -> Rule {
        let Self { program, target, abi, .. } = *self;
        let find = || {
            let at = frame.code_address();
            if signal::is_trampoline(target, frame.pc) {
                return Rule::SignalReturn;
            }
            let module = target.module_at(at);
            if !target.mapping_at(at).map_or(module.is_some(), |mapping| mapping.executable) {
                return Rule::NotCode;
            }
            let row = module.and_then(|module| Row::find(program, module, at, abi));
            match row {
                Some(row) => Rule::Cfi(Rc::new(row)),
                None if frame.was_interrupted() && program.is_in_plt(at) => Rule::Stub,
                None => Rule::Unknown,
            }
        };
        self.rules.entry((frame.pc, frame.was_interrupted())).or_insert_with(find).clone()
    }

    fn state<'a>(&'a self, frame: &'a Frame) -> State<'a> {
        State { target: self.target, registers: &frame.registers, pc: frame.pc }
    }

    fn follow_row(&mut self, frame: &mut Frame, row: &Row, cfa: Addr) -> Result<Frame, StackEnd> {
        frame.cfa = Some(cfa);
        frame.slots = Some(row.slots(self.state(frame), cfa));
        let (pc, mut registers) = row.recover(self.state(frame), cfa).ok_or(StackEnd::Lost)?;
        registers.set(self.abi.sp, cfa.0);
        self.caller(pc, cfa, registers, FoundBy::Cfi)
    }

    /// For a callee that has touched nothing but to push a few words. A call through a null or
    /// wild pointer faults before even that.
    fn undo_call(&mut self, frame: &mut Frame, pushed: u64, by: FoundBy) -> Option<Frame> {
        let top = frame.sp + pushed * 8;
        let (pc, sp) = match self.target.arch() {
            Arch::X86_64 => (self.target.u64(top).ok()?, top + 8),
            Arch::AArch64 => (frame.registers.get(gimli::AArch64::X30.0)?, frame.sp),
        };
        let kept = self.abi.callee_saved.iter().map(|&it| (it, frame.registers.get(it)));
        let mut registers: RegisterSet = kept.collect();
        registers.set(self.abi.sp, sp.0);
        let caller = self.caller(pc, sp, registers, by).ok()?;
        frame.cfa = Some(sp);
        Some(caller)
    }

    fn follow_frame_pointer(&mut self, frame: &Frame) -> Option<Frame> {
        const MAX_FRAME_SIZE: u64 = 8 << 20;
        let record = Addr(frame.registers.get(self.abi.fp)?);
        if record - frame.sp > MAX_FRAME_SIZE || !record.0.is_multiple_of(8) {
            return None;
        }
        let mut registers = RegisterSet::default();
        registers.set(self.abi.fp, self.target.u64(record).ok()?);
        // On AArch64 the record may lie anywhere in the frame, so it only bounds the caller's sp.
        if self.target.arch() == Arch::X86_64 {
            registers.set(self.abi.sp, (record + 16).0);
        }
        let pc = self.target.u64(record + 8).ok()?;
        self.caller(pc, record + 16, registers, FoundBy::FramePointer).ok()
    }

    /// The frame that a return to `pc` resumes, if that is code.
    fn caller(
        &mut self,
        pc: u64,
        sp: Addr,
        registers: RegisterSet,
        found_by: FoundBy,
    ) -> Result<Frame, StackEnd> {
        let pc = Addr(pc & self.code_mask).non_null().ok_or(StackEnd::Damaged)?;
        let caller = Frame::new(pc, sp, registers, found_by);
        match self.rule(&caller) {
            Rule::NotCode => Err(StackEnd::Damaged),
            _ => Ok(caller),
        }
    }

    fn leave_handler(&self, frame: &mut Frame, at: Addr, by: FoundBy) -> Result<Frame, StackEnd> {
        let (registers, signal) =
            signal::read(self.target, at, self.dying_of).ok_or(StackEnd::Lost)?;
        frame.is_trampoline = by == FoundBy::Signal;
        Ok(self.interrupted(&registers, by, signal))
    }

    /// A core that has moved often lacks its C library, and so the way out of `raise`. The
    /// fault that the handler was called for can still be found.
    fn search_for_handler(&self, frame: &mut Frame) -> Option<Frame> {
        let lacks_file = self.target.module_at(frame.pc)?.file.is_err();
        let at = (lacks_file && frame.found_by == FoundBy::Thread)
            .then(|| signal::search(self.target, frame.sp, self.dying_of))??;
        self.leave_handler(frame, at, FoundBy::Search).ok()
    }

    fn interrupted(
        &self,
        registers: &Registers,
        found_by: FoundBy,
        signal: Option<Signal>,
    ) -> Frame {
        let general: RegisterSet = (0..).zip(registers.general).collect();
        let sp = Addr(general.get(self.abi.sp).unwrap_or(0));
        Frame { signal, ..Frame::new(registers.pc, sp, general, found_by) }
    }
}
