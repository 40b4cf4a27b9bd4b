//! Call frame information: finding the row for a pc, and applying it.

use std::sync::OnceLock;

use gimli::{BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Encoding};
use gimli::{EvaluationResult, Expression, FrameDescriptionEntry, Location, ParsedEhFrameHdr};
use gimli::{RegisterRule, UnwindContext, UnwindSection, Value, Vendor};

use super::Abi;
use super::frame::{RegisterSet, Slots};
use crate::debuginfo::binary::Binary;
use crate::debuginfo::elf::{Elf, Reader};
use crate::debuginfo::program::Program;
use crate::target::{Addr, Arch, LinkAddr, Module, Target};

/// Expressions may loop; those of compilers have a dozen operations.
const MAX_OPERATIONS: u32 = 256;

/// How many entries are tried one by one before all are sorted.
const NEARBY: usize = 512;

/// A binary's two tables, each opened when first needed.
#[derive(Default)]
pub struct Tables {
    eh_frame: OnceLock<Option<Table<EhFrame<Reader>>>>,
    debug_frame: OnceLock<Option<Table<DebugFrame<Reader>>>>,
}

struct Table<S> {
    section: S,
    bytes: Reader,
    bases: BaseAddresses,
    /// The linker's search table.
    header: Option<ParsedEhFrameHdr<Reader>>,
    /// Our own, where that fails: each entry's first address and offset, sorted.
    index: OnceLock<Vec<(u64, usize)>>,
}

// The vendor only says how to read one opcode, which x86-64 does not use.
fn eh_frame(elf: &Elf) -> Option<Table<EhFrame<Reader>>> {
    let bytes = elf.section(".eh_frame")?;
    let mut section = EhFrame::from(bytes.clone());
    section.set_address_size(8);
    section.set_vendor(Vendor::AArch64);
    let address = |name| elf.section_address(name).unwrap_or_default().0;
    let bases = BaseAddresses::default()
        .set_eh_frame(address(".eh_frame"))
        .set_eh_frame_hdr(address(".eh_frame_hdr"))
        .set_text(address(".text"))
        .set_got(address(".got"));
    let header =
        elf.section(".eh_frame_hdr").and_then(|it| EhFrameHdr::from(it).parse(&bases, 8).ok());
    Some(Table { section, bytes, bases, header, index: OnceLock::new() })
}

fn debug_frame(binary: &Binary) -> Option<Table<DebugFrame<Reader>>> {
    let separate = || binary.debug_info()?.elf().section(".debug_frame");
    let bytes = binary.elf().section(".debug_frame").or_else(separate)?;
    let mut section = DebugFrame::from(bytes.clone());
    section.set_address_size(8);
    section.set_vendor(Vendor::AArch64);
    Some(Table {
        section,
        bytes,
        bases: BaseAddresses::default(),
        header: None,
        index: OnceLock::new(),
    })
}

impl<S: UnwindSection<Reader>> Table<S> {
    fn entry(&self, at: LinkAddr) -> Option<FrameDescriptionEntry<Reader>> {
        let read = |offset: usize| {
            self.section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()
        };
        let by_index = || {
            let index = self.index.get_or_init(|| self.sorted_entries());
            read(index[..index.partition_point(|&(start, _)| start <= at.0)].last()?.1)
        };
        let entry = match self.header.as_ref().and_then(|it| Some((it, it.table()?))) {
            Some((header, table)) => {
                let pointer = table.lookup(at.0, &self.bases).ok()?.direct().ok()?;
                let offset = pointer.checked_sub(header.eh_frame_ptr().direct().ok()?)?;
                // A function that was optimised to nothing has an empty entry at the next one's
                // address, and lld lists only one of the two. The other mostly follows soon.
                let next = |&offset: &usize| {
                    let length = u32::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?);
                    Some(offset + size_of::<u32>() + length as usize)
                };
                let following = std::iter::successors(Some(offset as usize), next).take(NEARBY);
                let soon = || following.filter_map(read).find(|entry| entry.contains(at.0));
                Some(read(offset as usize)?)
                    .filter(|it| it.len() > 0)
                    .or_else(soon)
                    .or_else(by_index)
            }
            None => by_index(),
        };
        entry.filter(|entry| entry.contains(at.0))
    }

    fn sorted_entries(&self) -> Vec<(u64, usize)> {
        let mut entries = self.section.entries(&self.bases);
        let mut index = Vec::new();
        while let Ok(Some(entry)) = entries.next() {
            // Linkers give the code that they discard the address 0.
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(S::cie_from_offset)
                && entry.initial_address() != 0
                && entry.len() > 0
            {
                index.push((entry.initial_address(), entry.offset()));
            }
        }
        index.sort_unstable();
        index
    }

    fn row(&self, at: LinkAddr, abi: &Abi) -> Option<Row> {
        let entry = self.entry(at)?;
        let mut context = UnwindContext::new();
        let row =
            entry.unwind_info_for_address(&self.section, &self.bases, &mut context, at.0).ok()?;
        let compute = |expression: &gimli::UnwindExpression<usize>| {
            Some(Computation(expression.get(&self.section).ok()?, entry.cie().encoding()))
        };
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Cfa::Register(register.0, *offset),
            CfaRule::Expression(expression) => Cfa::Computed(compute(expression)?),
        };
        let recovery = |column| {
            Some(match row.register(column) {
                None | Some(RegisterRule::SameValue) => Recovery::In(column.0),
                Some(RegisterRule::Register(other)) => Recovery::In(other.0),
                Some(RegisterRule::Offset(offset)) => Recovery::At(offset),
                Some(RegisterRule::ValOffset(offset)) => Recovery::Is(offset),
                Some(RegisterRule::Expression(it)) => Recovery::AtComputed(compute(&it)?),
                Some(RegisterRule::ValExpression(it)) => Recovery::IsComputed(compute(&it)?),
                Some(_) => Recovery::Undefined,
            })
        };
        let saved = abi.callee_saved.iter().map(|&it| Some((it, recovery(gimli::Register(it))?)));
        let saved: Vec<_> = saved.collect::<Option<_>>()?;
        let slots = slots(&saved, |_| None);
        let return_address = recovery(entry.cie().return_address_register())?;
        Some(Row { cfa, return_address, slots, saved })
    }
}

impl Program {
    /// Whether `at` lies in a stub through which a module calls other modules' functions.
    pub(super) fn is_in_plt(&self, at: Addr) -> bool {
        let holds = |name| {
            let module = self.target().module_at(at)?;
            let elf = self.binary(module)?.elf();
            let offset = module.to_link(at).0.checked_sub(elf.section_address(name)?.0)?;
            Some(offset < elf.section_size(name))
        };
        [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter().any(|name| holds(name) == Some(true))
    }

    /// Where the function that holds `at` starts. It needs no symbol.
    pub fn function_start(&self, at: Addr) -> Option<Addr> {
        self.function_range(at).map(|range| range.start)
    }

    /// The same, with its end.
    pub fn function_range(&self, at: Addr) -> Option<std::ops::Range<Addr>> {
        let (module, entry) = self.unwind_entry(at)?;
        let start = module.to_runtime(LinkAddr(entry.initial_address()));
        Some(start..start + entry.len())
    }

    /// The table of handlers and cleanups of the function that holds `at`, if it has any.
    pub fn exception_table(&self, at: Addr) -> Option<Addr> {
        let (module, entry) = self.unwind_entry(at)?;
        Some(module.to_runtime(LinkAddr(entry.lsda()?.direct().ok()?)))
    }

    fn unwind_entry(&self, at: Addr) -> Option<(&Module, FrameDescriptionEntry<Reader>)> {
        let module = self.target().module_at(at)?;
        let binary = self.binary(module)?;
        let table =
            binary.unwind_tables.eh_frame.get_or_init(|| eh_frame(binary.elf())).as_ref()?;
        Some((module, table.entry(module.to_link(at))?))
    }
}

/// How to get from one pc to the caller, for the registers that we follow.
pub struct Row {
    cfa: Cfa,
    return_address: Recovery,
    saved: Vec<(u16, Recovery)>,
    /// Those whose places are constants, shared by all frames at this pc.
    slots: Slots,
}

enum Cfa {
    Register(u16, i64),
    Computed(Computation),
}

/// Where the caller's value of a register is. Offsets are from the CFA.
enum Recovery {
    Undefined,
    In(u16),
    At(i64),
    Is(i64),
    AtComputed(Computation),
    IsComputed(Computation),
}

/// What a row is applied to.
#[derive(Clone, Copy)]
pub(super) struct State<'a> {
    pub target: &'a dyn Target,
    pub registers: &'a RegisterSet,
    pub pc: Addr,
}

impl Row {
    pub(super) fn find(program: &Program, module: &Module, at: Addr, abi: &Abi) -> Option<Self> {
        let binary = program.binary(module)?;
        let (tables, at) = (&binary.unwind_tables, module.to_link(at));
        let loaded = tables.eh_frame.get_or_init(|| eh_frame(binary.elf()));
        loaded.as_ref().and_then(|table| table.row(at, abi)).or_else(|| {
            tables.debug_frame.get_or_init(|| debug_frame(binary)).as_ref()?.row(at, abi)
        })
    }

    /// `_start` and `clone` say so by having no return address.
    pub fn is_outermost(&self) -> bool {
        matches!(self.return_address, Recovery::Undefined)
    }

    pub(super) fn cfa(&self, state: State) -> Option<Addr> {
        match &self.cfa {
            Cfa::Register(register, offset) => {
                Some(Addr(state.registers.get(*register)?) + *offset as u64)
            }
            Cfa::Computed(computation) => computation.run(state, None),
        }
    }

    /// Where the frame keeps its caller's registers.
    pub(super) fn slots(&self, state: State, cfa: Addr) -> Slots {
        if !self.saved.iter().any(|(_, recovery)| matches!(recovery, Recovery::AtComputed(_))) {
            return self.slots.clone();
        }
        slots(&self.saved, |place| Some((place.run(state, Some(cfa))? - cfa) as i64))
    }

    /// The return address and the caller's callee-saved registers.
    pub(super) fn recover(&self, state: State, cfa: Addr) -> Option<(u64, RegisterSet)> {
        let value = |recovery: &Recovery| match recovery {
            Recovery::Undefined => None,
            Recovery::In(register) => state.registers.get(*register),
            Recovery::At(offset) => state.target.u64(cfa + *offset as u64).ok(),
            Recovery::Is(offset) => Some((cfa + *offset as u64).0),
            Recovery::AtComputed(it) => state.target.u64(it.run(state, Some(cfa))?).ok(),
            Recovery::IsComputed(it) => Some(it.run(state, Some(cfa))?.0),
        };
        let saved = self.saved.iter().map(|(register, recovery)| (*register, value(recovery)));
        Some((value(&self.return_address)?, saved.collect()))
    }
}

fn slots(saved: &[(u16, Recovery)], offset_of: impl Fn(&Computation) -> Option<i64>) -> Slots {
    let slot = |(register, recovery): &(u16, Recovery)| match recovery {
        Recovery::At(offset) => Some((*register, *offset)),
        Recovery::AtComputed(place) => Some((*register, offset_of(place)?)),
        _ => None,
    };
    saved.iter().filter_map(slot).collect()
}

/// A DWARF expression, as in PLT stubs and functions that realign the stack.
struct Computation(Expression<Reader>, Encoding);

impl Computation {
    fn run(&self, state: State, cfa: Option<Addr>) -> Option<Addr> {
        let mut evaluation = self.0.clone().evaluation(self.1);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa.0);
        }
        let mut result = evaluation.evaluate();
        loop {
            result = match result.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, size: 8, .. } => evaluation
                    .resume_with_memory(Value::Generic(state.target.u64(Addr(address)).ok()?)),
                EvaluationResult::RequiresRegister { register, .. } => {
                    let is_rip =
                        state.target.arch() == Arch::X86_64 && register == gimli::X86_64::RA;
                    let value =
                        if is_rip { state.pc.0 } else { state.registers.get(register.0)? };
                    evaluation.resume_with_register(Value::Generic(value))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(Addr(address)),
            _ => None,
        }
    }
}
