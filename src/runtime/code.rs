//! The functions of an x86-64 file that has no symbols: where they lie, what they call, and which
//! strings they refer to.
//!
//! A function starts where the unwind tables say. Code that was built without those starts at an
//! aligned address that something calls.

mod vtables;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;

use crate::debuginfo::{Program, Section};
use crate::target::{Arch, LinkAddr, Module};

/// What is longer is data, or no function that is looked for.
const MAX_FUNCTION: u64 = 256 << 10;
const ALIGNMENT: u64 = 16;

pub struct Code<'a> {
    program: &'a Program,
    module: &'a Module,
    text: Section,
    constants: Section,
    /// A bit for each aligned address of `text`.
    called: OnceCell<Vec<u64>>,
    bodies: RefCell<FxHashMap<LinkAddr, Rc<Body>>>,
}

/// What one function does.
#[derive(Default)]
pub struct Body {
    pub size: u64,
    /// Those in the same file that it calls or jumps to, each once.
    pub callees: Vec<LinkAddr>,
    /// The addresses that it takes.
    addresses: Vec<u64>,
    /// If it is a getter that starts by loading the byte at `[[this] + offset]`: that offset.
    pub flag_offset: Option<u64>,
}

impl<'a> Code<'a> {
    /// Reads nothing yet.
    pub fn of(program: &'a Program, module: &'a Module) -> Option<Self> {
        (program.target().arch() == Arch::X86_64).then_some(Self {
            text: program.section(module, ".text")?,
            constants: program.section(module, ".rodata")?,
            program,
            module,
            called: OnceCell::new(),
            bodies: RefCell::default(),
        })
    }

    /// For each of these C strings, the functions that refer to it. One pass over all the code.
    pub fn users<const N: usize>(&self, strings: [&str; N]) -> [Vec<LinkAddr>; N] {
        let mut wanted: Vec<(u64, usize)> = (strings.iter().enumerate())
            .flat_map(|(index, text)| self.constants.strings(text).map(move |at| (at.0, index)))
            .collect();
        wanted.sort_unstable();
        let (start, text) = (self.text.address.0, self.text.bytes());
        let mut users = [const { Vec::new() }; N];
        let mut note = |offset: usize, address: u64| {
            if let Ok(found) = wanted.binary_search_by_key(&address, |&(at, _)| at)
                && let Some(function) = self.function_around(start.wrapping_add(offset as u64))
                && !users[wanted[found].1].contains(&function)
                && self.body(function).addresses.contains(&address)
            {
                users[wanted[found].1].push(function);
            }
        };
        // `lea` relative to the instruction's end.
        for at in memchr::memchr_iter(0x8d, text) {
            if let Some(&[modrm, ref operand @ ..]) = text[at + 1..].first_chunk::<5>()
                && modrm & 0xc7 == 5
            {
                note(at, relative(start.wrapping_add(at as u64 + 6), *operand));
            }
        }
        // Code that is never moved has addresses as immediates.
        for &(address, _) in wanted.iter().filter(|_| self.module.bias == 0) {
            let immediate = (address as u32).to_le_bytes();
            memchr::memmem::find_iter(text, &immediate).for_each(|at| note(at, address));
        }
        users
    }

    /// The functions that call `function` from about as near as its own source file's do.
    pub fn callers_nearby(&self, function: LinkAddr) -> Vec<LinkAddr> {
        const NEAR: u64 = 32 << 10;
        let start = function.0.saturating_sub(NEAR).max(self.text.address.0);
        let text = self.text.from(LinkAddr(start));
        let calls = calls_in(start, &text[..text.len().min(2 * NEAR as usize)]);
        let calls = calls.filter(|&(_, callee)| callee == function.0);
        let mut callers: Vec<_> = calls.filter_map(|(at, _)| self.function_around(at)).collect();
        callers.dedup();
        callers
    }

    /// Whether `function` refers to this C string.
    pub fn refers_to(&self, function: LinkAddr, text: &str) -> bool {
        self.body(function).addresses.iter().any(|&address| {
            let rest = self.constants.from(LinkAddr(address)).strip_prefix(text.as_bytes());
            rest.is_some_and(|rest| rest.first() == Some(&0))
        })
    }

    /// What `functions` call, directly or through up to `depth - 1` others, nearest first.
    pub fn reach(&self, functions: &[LinkAddr], depth: u32) -> Vec<LinkAddr> {
        let (mut found, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
        let mut level = functions.to_vec();
        for _ in 0..depth {
            level = level.iter().flat_map(|&caller| self.body(caller).callees.clone()).collect();
            level.retain(|&callee| seen.insert(callee));
            found.extend(&level);
        }
        found
    }

    pub fn body(&self, function: LinkAddr) -> Rc<Body> {
        self.bodies.borrow_mut().entry(function).or_insert_with(|| self.decode(function)).clone()
    }

    fn decode(&self, function: LinkAddr) -> Rc<Body> {
        let bytes = self.text.from(function);
        let bytes = &bytes[..bytes.len().min(MAX_FUNCTION as usize)];
        let has_tables = self.start_in_tables(function.0).is_some();
        let is_another = |at: u64| match self.start_in_tables(at) {
            Some(start) => start != function,
            None => !has_tables && self.is_called(at),
        };
        let (mut body, mut may_end, mut loads) = (Body::default(), false, Vec::new());
        for instruction in Decoder::with_ip(64, bytes, function.0, DecoderOptions::NONE) {
            if instruction.is_invalid() || may_end && is_another(instruction.ip()) {
                break;
            }
            body.size = instruction.next_ip().wrapping_sub(function.0);
            let flow = instruction.flow_control();
            // A call may be to a function that never returns.
            may_end = !matches!(flow, FlowControl::Next | FlowControl::ConditionalBranch)
                || may_end && instruction.mnemonic() == Mnemonic::Nop;
            match (instruction.mnemonic(), instruction.op1_kind()) {
                (Mnemonic::Call | Mnemonic::Jmp, _) => {
                    body.callees.push(LinkAddr(instruction.near_branch_target()))
                }
                (Mnemonic::Lea, _) if instruction.is_ip_rel_memory_operand() => {
                    body.addresses.push(instruction.ip_rel_memory_address())
                }
                (Mnemonic::Mov, OpKind::Immediate32 | OpKind::Immediate32to64) => {
                    body.addresses.push(instruction.immediate(1))
                }
                (Mnemonic::Mov | Mnemonic::Movzx, OpKind::Memory) if body.size <= ALIGNMENT => {
                    loads.push(instruction)
                }
                _ => {}
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        body.callees.retain(|&callee| {
            let is_inside = callee.0.wrapping_sub(function.0) < body.size;
            !is_inside && !self.text.from(callee).is_empty() && seen.insert(callee)
        });
        body.flag_offset = flag_offset(&loads).filter(|_| body.callees.is_empty());
        Rc::new(body)
    }

    fn function_around(&self, at: u64) -> Option<LinkAddr> {
        self.start_in_tables(at).or_else(|| {
            let earlier =
                (0..MAX_FUNCTION / ALIGNMENT).map_while(|n| (at / ALIGNMENT).checked_sub(n));
            earlier.map(|slot| slot * ALIGNMENT).find(|&start| self.is_called(start)).map(LinkAddr)
        })
    }

    fn start_in_tables(&self, at: u64) -> Option<LinkAddr> {
        let start = self.program.function_start(self.module.to_runtime(LinkAddr(at)))?;
        Some(self.module.to_link(start))
    }

    /// The first question costs a pass over all the code.
    fn is_called(&self, at: u64) -> bool {
        let (start, text) = (self.text.address.0, self.text.bytes());
        let bit = |at: u64| {
            let slot = (at / ALIGNMENT).wrapping_sub(start / ALIGNMENT);
            at.is_multiple_of(ALIGNMENT).then_some(((slot / 64) as usize, 1 << (slot % 64)))
        };
        let called = self.called.get_or_init(|| {
            let mut called = vec![0; text.len() / ALIGNMENT as usize / 64 + 1];
            for (_, callee) in calls_in(start, text) {
                if let Some((word, mask)) = bit(callee)
                    && let Some(word) = called.get_mut(word)
                {
                    *word |= mask;
                }
            }
            called
        });
        bit(at).is_some_and(|(word, mask)| called.get(word).is_some_and(|word| word & mask != 0))
    }
}

impl Drop for Code<'_> {
    fn drop(&mut self) {
        if let Ok(file) = &self.module.file {
            file.release(self.text.bytes());
        }
    }
}

/// What looks like a direct call in `text`, which lies at `start`: where it is, and where it leads.
fn calls_in(start: u64, text: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    memchr::memchr_iter(0xe8, text).filter_map(move |offset| {
        let at = start.wrapping_add(offset as u64);
        Some((at, relative(at.wrapping_add(5), *text[offset + 1..].first_chunk()?)))
    })
}

fn relative(end: u64, operand: [u8; 4]) -> u64 {
    end.wrapping_add_signed(i32::from_le_bytes(operand).into())
}

fn flag_offset(loads: &[Instruction]) -> Option<u64> {
    let [object, flag, ..] = loads else { return None };
    let is_getter = object.memory_base() == Register::RDI
        && object.memory_displacement64() == 0
        && flag.memory_base() == object.op0_register()
        && flag.memory_size().size() == 1;
    is_getter.then(|| flag.memory_displacement64())
}
