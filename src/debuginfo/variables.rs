//! The values of a frame's arguments and locals, and the addresses of globals.

use std::sync::Arc;

use gimli::{
    AttributeValue, EvaluationResult, Expression, Location, Operation, Piece, UnitOffset, Value,
};

use super::die::{Die, MAX_CHAIN, Unit};
use super::dwarf::DebugInfo;
use super::elf::Reader;
use super::part::holds_type;
use super::program::Program;
use super::types::Type;
use crate::target::{Addr, LinkAddr, Module, Registers, Target};

/// Larger variables are buffers, and get no value.
const MAX_VALUE: u64 = 1 << 16;

/// Expressions may loop; those of compilers have a few dozen operations.
const MAX_OPERATIONS: u32 = 10_000;

/// An argument or local variable that is in scope.
#[derive(Clone, Debug)]
pub struct FrameVariable {
    pub name: String,
    pub ty: Type,
    pub is_argument: bool,
    /// 0 in the innermost inlined function, and one more for each caller in the same frame.
    pub inline_depth: usize,
    /// Where it is declared.
    pub line: Option<u64>,
    /// Its bytes, unless any are optimised out or lost.
    pub value: Option<Vec<u8>>,
}

impl Program {
    /// The variables in scope at `pc`, innermost function first. For a frame that is in a call,
    /// `pc` must lie within the call instruction: the return address less one.
    pub fn frame_variables(
        &self,
        pc: Addr,
        registers: &Registers,
        cfa: Option<Addr>,
    ) -> Vec<FrameVariable> {
        let Some(module) = self.target().module_at(pc) else { return Vec::new() };
        let pc = module.to_link(pc);
        let Some(function) = self.debug_info(module).and_then(|info| function_at(info, pc)) else {
            return Vec::new();
        };
        let mut frame = Frame { target: self.target(), module, pc, registers, cfa, base: None };
        frame.base = frame.base_of(&function);

        let (found, innermost) = variables_in_scope(function, pc);
        let describe = |(die, depth): (Die, usize)| {
            let ty = Type::of(&die)?;
            let size =
                self.complete(&ty).and_then(|ty| ty.size()).filter(|&size| size <= MAX_VALUE);
            Some(FrameVariable {
                name: die.lineage().find_map(|die| die.name())?,
                is_argument: die.tag() == gimli::DW_TAG_formal_parameter,
                inline_depth: innermost - depth,
                line: die.lineage().find_map(|die| die.unsigned(gimli::DW_AT_decl_line)),
                value: size.and_then(|size| frame.value_of(&die, size as usize)),
                ty,
            })
        };
        let mut variables: Vec<_> = found.into_iter().filter_map(describe).collect();
        variables.sort_by_key(|variable| (variable.inline_depth, !variable.is_argument));
        variables
    }
}

/// Ranges of code, each with the offset of the unit or entry that describes it.
pub struct CodeMap(Vec<(gimli::Range, usize)>);

impl CodeMap {
    fn new(owners: impl Iterator<Item = (Die, usize)>) -> Self {
        let with_owner = |(die, offset)| ranges(&die).map(move |range| (range, offset));
        // Linkers give the code that they discard the address 0.
        let mut map: Vec<_> =
            owners.flat_map(with_owner).filter(|(range, _)| range.begin != 0).collect();
        map.sort_unstable();
        Self(map)
    }

    /// Each unit that had a copy of an inline function may claim the one copy that was kept.
    /// The linker keeps the first.
    fn find(&self, pc: LinkAddr) -> Option<usize> {
        let before = &self.0[..self.0.partition_point(|(range, _)| range.begin <= pc.0)];
        let begin = before.last()?.0.begin;
        let claims = before.iter().rev().take_while(|(range, _)| range.begin == begin);
        claims.filter(|(range, _)| pc.0 < range.end).map(|&(_, offset)| offset).min()
    }
}

fn ranges(die: &Die) -> impl Iterator<Item = gimli::Range> + use<> {
    let mut ranges = die.unit.gimli().die_ranges(&die.entry).ok();
    std::iter::from_fn(move || ranges.as_mut()?.next().ok()?)
        .filter(|range| range.begin < range.end)
}

fn function_at(info: &Arc<DebugInfo>, pc: LinkAddr) -> Option<Die> {
    let units = info.code.get_or_init(|| {
        let part = info.main();
        let roots =
            part.headers().iter().filter(|header| !holds_type(header)).filter_map(|header| {
                let data = Arc::new(part.parse_unit(header.clone())?);
                let unit = Unit { info: info.clone(), part: part.clone(), data };
                Some((unit.die(header.root_offset())?, header.offset().0))
            });
        let units = CodeMap::new(roots);
        part.release();
        units
    });
    let unit = info.full_unit(units.find(pc)?)?;
    let functions = unit.data.functions.get_or_init(|| {
        let offsets = unit.outline().functions.iter();
        CodeMap::new(offsets.filter_map(|&offset| Some((unit.die(offset)?, offset.0))))
    });
    unit.die(UnitOffset(functions.find(pc)?))
}

/// The variables of the scopes that hold `pc`, each with the number of inlined calls around
/// it; and the greatest such number.
fn variables_in_scope(function: Die, pc: LinkAddr) -> (Vec<(Die, usize)>, usize) {
    let (mut found, mut innermost) = (Vec::new(), 0);
    let mut scopes = vec![(function, 0, 0)];
    while let Some((scope, inlined, nesting)) = scopes.pop() {
        innermost = innermost.max(inlined);
        for child in scope.children() {
            let holds_pc = || ranges(&child).any(|range| (range.begin..range.end).contains(&pc.0));
            let inlined = match child.tag() {
                gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable => {
                    if !child.flag(gimli::DW_AT_declaration) {
                        found.push((child, inlined));
                    }
                    continue;
                }
                gimli::DW_TAG_GNU_formal_parameter_pack => inlined,
                gimli::DW_TAG_lexical_block if holds_pc() => inlined,
                gimli::DW_TAG_inlined_subroutine if holds_pc() => inlined + 1,
                _ => continue,
            };
            if nesting < MAX_CHAIN {
                scopes.push((child, inlined, nesting + 1));
            }
        }
    }
    (found, innermost)
}

/// The address of a global, unless it is thread-local or the linker discarded it.
pub fn static_address(variable: &Die) -> Option<LinkAddr> {
    let unit = variable.unit.gimli();
    let mut operations =
        variable.value(gimli::DW_AT_location)?.exprloc_value()?.operations(unit.encoding());
    let base = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => unit.address(index).ok()?,
        _ => return None,
    };
    // On AArch64, clang merges globals and addresses them from the first.
    let offset = match (operations.next().ok()?, operations.next().ok()?) {
        (None, _) => 0,
        (Some(Operation::PlusConstant { value }), None) => value,
        _ => return None,
    };
    (base != 0 && !unit.is_tombstone_address(base)).then_some(LinkAddr(base.wrapping_add(offset)))
}

/// What a location expression may ask about.
struct Frame<'a> {
    target: &'a dyn Target,
    module: &'a Module,
    pc: LinkAddr,
    registers: &'a Registers,
    cfa: Option<Addr>,
    base: Option<u64>,
}

impl Frame<'_> {
    fn register(&self, register: gimli::Register) -> Option<u64> {
        *self.registers.general.get(usize::from(register.0))?
    }

    fn base_of(&self, function: &Die) -> Option<u64> {
        match self.locate(function, gimli::DW_AT_frame_base)?.first()?.location {
            Location::Address { address } => Some(address),
            Location::Register { register } => self.register(register),
            _ => None,
        }
    }

    fn value_of(&self, variable: &Die, size: usize) -> Option<Vec<u8>> {
        if !variable.has(gimli::DW_AT_location) {
            return constant(
                &variable.lineage().find(|die| die.has(gimli::DW_AT_const_value))?,
                size,
            );
        }
        let mut value = Vec::with_capacity(size);
        for piece in self.locate(variable, gimli::DW_AT_location)? {
            let bits = piece.size_in_bits.unwrap_or(size as u64 * 8);
            if !bits.is_multiple_of(8) || piece.bit_offset.unwrap_or(0) != 0 {
                return None;
            }
            let len = usize::try_from(bits / 8).ok()?.min(size - value.len());
            match piece.location {
                Location::Address { address } => {
                    value.extend_from_slice(&self.target.bytes(Addr(address), len).ok()?)
                }
                Location::Register { register } => {
                    value.extend(self.register(register)?.to_le_bytes().get(..len)?)
                }
                Location::Value { value: word } => {
                    value.extend(word.to_u64(u64::MAX).ok()?.to_le_bytes().get(..len)?)
                }
                Location::Bytes { value: bytes } => value.extend(bytes.bytes().get(..len)?),
                Location::Empty | Location::ImplicitPointer { .. } => return None,
            }
        }
        (value.len() == size).then_some(value)
    }

    /// Evaluates the expression that an attribute has for this `pc`.
    fn locate(&self, die: &Die, attribute: gimli::DwAt) -> Option<Vec<Piece<Reader>>> {
        let value = die.value(attribute)?;
        let expression = value.exprloc_value().or_else(|| {
            let mut list = die.unit.gimli().attr_locations(value).ok()??;
            let mut entries = std::iter::from_fn(|| list.next().ok()?);
            Some(
                entries
                    .find(|entry| (entry.range.begin..entry.range.end).contains(&self.pc.0))?
                    .data,
            )
        })?;
        self.evaluate(&die.unit, expression)
    }

    fn evaluate(&self, unit: &Unit, expression: Expression<Reader>) -> Option<Vec<Piece<Reader>>> {
        let relocated = |address| self.module.to_runtime(LinkAddr(address)).0;
        let mut evaluation = expression.evaluation(unit.raw().encoding());
        evaluation.set_max_iterations(MAX_OPERATIONS);
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return Some(evaluation.result()),
                EvaluationResult::RequiresMemory {
                    address,
                    size,
                    space: None,
                    base_type: UnitOffset(0),
                } => {
                    let mut word = [0; 8];
                    let bytes = self.target.bytes(Addr(address), size.into()).ok()?;
                    word.get_mut(..bytes.len())?.copy_from_slice(&bytes);
                    evaluation.resume_with_memory(Value::Generic(u64::from_le_bytes(word)))
                }
                EvaluationResult::RequiresRegister { register, base_type: UnitOffset(0) } => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))
                }
                EvaluationResult::RequiresFrameBase => {
                    evaluation.resume_with_frame_base(self.base?)
                }
                EvaluationResult::RequiresCallFrameCfa => {
                    evaluation.resume_with_call_frame_cfa(self.cfa?.0)
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(relocated(address))
                }
                EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                    let address = unit.gimli().address(index).ok()?;
                    evaluation.resume_with_indexed_address(if relocate {
                        relocated(address)
                    } else {
                        address
                    })
                }
                // Above all, a register's value on entry to the function, which is gone.
                _ => return None,
            };
        }
    }
}

fn constant(variable: &Die, size: usize) -> Option<Vec<u8>> {
    match variable.value(gimli::DW_AT_const_value)? {
        AttributeValue::Block(bytes) => (bytes.len() == size).then(|| bytes.to_vec()),
        _ => Some(variable.integer(gimli::DW_AT_const_value)?.to_le_bytes().get(..size)?.to_vec()),
    }
}
