//! The breakpoints of one address space, and the copies of the instructions that they cover.
//!
//! A copy is followed by a jump back. It lies in the few bytes between the end of a module's code
//! and the end of that page, so the process gets no new mapping.

use std::ops::Range;
use std::sync::Arc;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use rustc_hash::FxHashMap;

use super::call;
use super::patch::Patch;
use crate::target::live::{ReplacedBytes, ptrace};
use crate::target::{Addr, Image, Module, PAGE};

/// `jmp *0(%rip)`, which the address follows.
const JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

#[derive(Clone, Default)]
pub struct Breakpoints {
    /// Removed ones too, since a thread's hit may be on its way.
    known: FxHashMap<Addr, Passage>,
    patches: Arc<Vec<Patch>>,
    /// Of those that are set.
    replaced: Arc<ReplacedBytes>,
    /// The spare bytes that have been put to use.
    reserved: Vec<Range<Addr>>,
}

/// How a thread gets past a breakpoint.
#[derive(Clone)]
enum Passage {
    /// The copy of its instruction, and its bytes with those of the jump that follows.
    Copy(Range<Addr>, Arc<[u8]>),
    /// The instruction is a jump to there, or is run there by a probe.
    Jump(Addr),
    /// The instruction is a call, which is made for the thread.
    Call(Instruction),
    /// The instruction only works where it is, or there was no room for a copy.
    InPlace,
}

impl Breakpoints {
    /// Makes all that a breakpoint needs, short of setting it. `None` if the code cannot be read.
    pub fn prepare(&mut self, tid: u32, at: Addr, modules: &[Module]) -> Option<Patch> {
        let code = self.code(tid, at)?;
        let patch = Patch::trap(at, *code.first_chunk()?);
        let passage = self.make_passage(tid, at, &code, modules).unwrap_or(Passage::InPlace);
        self.known.insert(at, passage);
        Some(patch)
    }

    /// Has a thread that hits the breakpoint at `at` go on at `to`.
    pub fn lead(&mut self, at: Addr, to: Addr) {
        self.known.insert(at, Passage::Jump(to));
    }

    pub fn add(&mut self, patch: Patch) {
        Arc::make_mut(&mut self.patches).push(patch);
    }

    /// Sets one that has been added, and returns whether it is set.
    pub fn set(&mut self, tid: u32, at: Addr) -> bool {
        if !self.is_set(at)
            && let Some(patch) = self.patch_at(at).filter(|patch| patch.apply(tid))
        {
            Arc::make_mut(&mut self.replaced).extend(patch.covered());
        }
        self.is_set(at)
    }

    pub fn remove(&mut self, tid: u32, at: Addr) {
        if let Some(&byte) = self.replaced.get(&at)
            && ptrace::write(tid, at, &[byte]).is_some()
        {
            Arc::make_mut(&mut self.replaced).remove(&at);
        }
    }

    /// Notes that the process has been given its own code back.
    pub fn note_all_removed(&mut self) {
        self.replaced = Arc::default();
    }

    /// Makes a process's memory agree with what is noted here.
    pub fn write_all(&self, tid: u32) {
        for passage in self.known.values() {
            if let Passage::Copy(copy, bytes) = passage {
                ptrace::write(tid, copy.start, bytes);
            }
        }
        for patch in self.patches.iter() {
            // If that fails, the process's first hit shows that its memory is closed to us.
            _ = if self.is_set(patch.at) { patch.apply(tid) } else { patch.revert(tid) };
        }
    }

    /// Forgets those whose code, or whose copy, has been unloaded.
    pub fn keep_within(&mut self, modules: &[Module]) {
        let is_loaded = |at: &Addr| modules.iter().any(|module| module.range.contains(at));
        Arc::make_mut(&mut self.replaced).retain(|at, _| is_loaded(at));
        Arc::make_mut(&mut self.patches).retain(|patch| is_loaded(&patch.at));
        self.known.retain(|at, _| is_loaded(at));
        self.reserved.retain(|range| is_loaded(&range.start));
        for passage in self.known.values_mut() {
            if matches!(passage, Passage::Copy(copy, _) if !is_loaded(&copy.start)) {
                *passage = Passage::InPlace;
            }
        }
    }

    pub fn has_traps(&self) -> bool {
        !self.known.is_empty()
    }

    pub fn patches(&self) -> Arc<Vec<Patch>> {
        self.patches.clone()
    }

    fn patch_at(&self, at: Addr) -> Option<Patch> {
        self.patches.iter().find(|patch| patch.at == at).copied()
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
            Some(Passage::Copy(copy, _)) => Some(copy.start),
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
            Passage::Copy(copy, _) if (copy.start..=copy.end).contains(&pc) => {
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

    fn make_passage(
        &mut self,
        tid: u32,
        at: Addr,
        code: &[u8],
        modules: &[Module],
    ) -> Option<Passage> {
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
        let copy = self.reserve(bytes.len() as u64, modules)?;
        ptrace::write(tid, copy, &bytes)?;
        Some(Passage::Copy(copy..copy + len as u64, bytes.into()))
    }

    /// Takes unused bytes that can be executed.
    pub fn reserve(&mut self, size: u64, modules: &[Module]) -> Option<Addr> {
        // The kernel's own library cannot always be written to.
        let free =
            modules.iter().filter(|module| module.path.is_absolute()).find_map(|module| {
                let image = Image::from_file(module.file.as_ref().ok()?.bytes())?;
                let code = image.loads.iter().find(|load| load.executable && !load.writable)?;
                let start = code.start(module.bias) + code.memory_size;
                let spare = start..Addr(start.0.next_multiple_of(PAGE));
                let taken = self.reserved.iter().filter(|it| spare.contains(&it.start));
                let free = taken.map(|it| it.end).max().unwrap_or(start);
                (free + size <= spare.end && module.range.contains(&free)).then_some(free)
            })?;
        self.reserved.push(free..free + size);
        Some(free)
    }
}
