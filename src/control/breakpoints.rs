//! The breakpoints of one address space, and the copies of the instructions that they cover.
//!
//! A copy is followed by a jump back. It lies in the few bytes between the end of a module's code
//! and the end of that page, so the process gets no new mapping and runs no system call for us.

use std::ops::Range;
use std::sync::Arc;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use rustc_hash::FxHashMap;

use super::call;
use crate::target::live::{ReplacedBytes, ptrace};
use crate::target::{Addr, Image, Module, PAGE};

const INT3: u8 = 0xcc;
/// `jmp *0(%rip)`, which the address follows.
const JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

#[derive(Clone, Default)]
pub struct Breakpoints {
    /// Removed ones too, since a thread's hit may be on its way.
    known: FxHashMap<Addr, Passage>,
    replaced: Arc<ReplacedBytes>,
}

/// How a thread gets past a breakpoint.
#[derive(Clone)]
enum Passage {
    /// The copy of its instruction, without the jump that follows.
    Copy(Range<Addr>),
    /// The instruction is a jump to there.
    Jump(Addr),
    /// The instruction is a call, which is made for the thread.
    Call(Instruction),
    /// The instruction only works where it is, or there was no room for a copy.
    InPlace,
}

impl Breakpoints {
    pub fn insert(&mut self, tid: u32, at: Addr, modules: &[Module]) -> Option<()> {
        if self.is_set(at) {
            return Some(());
        }
        let code = self.code(tid, at)?;
        if !self.known.contains_key(&at) {
            let passage = self.make_passage(tid, at, &code, modules).unwrap_or(Passage::InPlace);
            self.known.insert(at, passage);
        }
        ptrace::write(tid, at, &[INT3])?;
        Arc::make_mut(&mut self.replaced).insert(at, code[0]);
        Some(())
    }

    pub fn remove(&mut self, tid: u32, at: Addr) {
        if let Some(byte) = Arc::make_mut(&mut self.replaced).remove(&at) {
            ptrace::write(tid, at, &[byte]);
        }
    }

    pub fn remove_all(&mut self, tid: u32) {
        self.replaced.clone().keys().for_each(|&at| self.remove(tid, at));
    }

    /// Forgets those whose code, or whose copy, has been unloaded.
    pub fn keep_within(&mut self, modules: &[Module]) {
        let is_loaded = |at: &Addr| modules.iter().any(|module| module.range.contains(at));
        Arc::make_mut(&mut self.replaced).retain(|at, _| is_loaded(at));
        self.known.retain(|at, _| is_loaded(at));
        for passage in self.known.values_mut() {
            if matches!(passage, Passage::Copy(copy) if !is_loaded(&copy.start)) {
                *passage = Passage::InPlace;
            }
        }
    }

    pub fn is_set(&self, at: Addr) -> bool {
        self.replaced.contains_key(&at)
    }

    pub fn ever_had(&self, at: Addr) -> bool {
        self.known.contains_key(&at)
    }

    pub fn replaced(&self) -> Arc<ReplacedBytes> {
        self.replaced.clone()
    }

    /// The pc from which a thread that has hit the breakpoint can simply run on.
    pub fn way_on(&self, tid: u32, at: Addr) -> Option<Addr> {
        match self.known.get(&at).filter(|_| self.is_set(at)) {
            None => Some(at),
            Some(Passage::Copy(copy)) => Some(copy.start),
            Some(&Passage::Jump(to)) => Some(to),
            Some(Passage::Call(instruction)) => call::make(tid, instruction),
            Some(Passage::InPlace) => None,
        }
    }

    /// Where in the program's own code a thread with this pc is.
    pub fn true_pc(&self, pc: Addr, has_trapped: bool) -> Addr {
        if has_trapped && self.ever_had(pc - 1) {
            return pc - 1;
        }
        let original = self.known.iter().find_map(|(&at, passage)| match passage {
            Passage::Copy(copy) if (copy.start..=copy.end).contains(&pc) => {
                Some(at + (pc - copy.start))
            }
            _ => None,
        });
        original.unwrap_or(pc)
    }

    /// The program's own bytes at `at`: enough for any instruction, unless the code ends first.
    fn code(&self, tid: u32, at: Addr) -> Option<Vec<u8>> {
        let words = [at, at + 8].into_iter().map_while(|at| ptrace::word(tid, at));
        let mut code: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        for (&place, &byte) in self.replaced.range(at..at + code.len() as u64) {
            code[(place - at) as usize] = byte;
        }
        (!code.is_empty()).then_some(code)
    }

    fn make_passage(&self, tid: u32, at: Addr, code: &[u8], modules: &[Module]) -> Option<Passage> {
        let instruction = Decoder::with_ip(64, code, at.0, DecoderOptions::NONE).decode();
        match instruction.flow_control() {
            FlowControl::UnconditionalBranch if !instruction.is_jmp_far() => {
                return Some(Passage::Jump(Addr(instruction.near_branch_target())));
            }
            _ if instruction.is_call_near() || instruction.is_call_near_indirect() => {
                return Some(Passage::Call(instruction));
            }
            FlowControl::Next | FlowControl::Return | FlowControl::IndirectBranch
                if !instruction.is_ip_rel_memory_operand() => {}
            _ => return None,
        }
        let len = instruction.len();
        let bytes = [&code[..len], &JUMP, &instruction.next_ip().to_le_bytes()].concat();
        let copy = self.room(bytes.len() as u64, modules)?;
        ptrace::write(tid, copy, &bytes)?;
        Some(Passage::Copy(copy..copy + len as u64))
    }

    /// Unused bytes that can be executed.
    fn room(&self, size: u64, modules: &[Module]) -> Option<Addr> {
        // The kernel's own library cannot always be written to.
        modules.iter().filter(|module| module.path.is_absolute()).find_map(|module| {
            let image = Image::from_file(module.file.as_ref().ok()?.bytes())?;
            let code = image.loads.iter().find(|load| load.executable && !load.writable)?;
            let start = code.start(module.bias) + code.memory_size;
            let spare = start..Addr(start.0.next_multiple_of(PAGE));
            let taken = self.known.values().filter_map(|passage| match passage {
                Passage::Copy(copy) if spare.contains(&copy.start) => Some(copy.end),
                _ => None,
            });
            let free = taken.max().map_or(start, |end| end + (JUMP.len() + 8) as u64);
            (free + size <= spare.end && module.range.contains(&free)).then_some(free)
        })
    }
}
