//! The fields of the classes that make up the IR's structure, looked up once because every
//! op needs them.

use std::sync::Arc;

use super::choice::Choice;
use super::classes::Classes;
use super::nesting::Nesting;
use super::schema::{Class, Slot};
use super::{NoLayout, names};
use crate::debuginfo::Program;

/// `llvm::ilist_node_base`, which also is the whole of a list: its sentinel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Links {
    /// Assertion builds keep a flag in the lowest bit.
    pub prev: u64,
    pub next: u64,
}

/// `mlir::Operation`. Its results lie before it, in reverse; after it come the operand
/// storage, the properties, the successors and the regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperationLayout {
    pub size: u64,
    pub links: Links,
    pub block: Slot,
    pub location: Slot,
    pub num_results: Slot,
    pub num_successors: Slot,
    pub num_regions: Slot,
    pub has_operand_storage: Slot,
    /// In units of eight bytes.
    pub properties_size: Slot,
    pub name: Slot,
    pub attrs: Slot,
}

pub struct OperandStorageLayout {
    pub size: u64,
    pub capacity: Slot,
    pub count: Slot,
    pub operands: Slot,
}

/// `mlir::OpOperand` or `mlir::BlockOperand`.
pub struct OperandLayout {
    pub size: u64,
    pub next_use: Slot,
    pub back: Slot,
    pub owner: Slot,
    pub value: Slot,
}

pub struct BlockLayout {
    pub first_use: u64,
    pub links: Links,
    /// Its low bits hold a flag.
    pub parent: u64,
}

pub struct RegionLayout {
    pub blocks: u64,
    pub container: u64,
}

/// `mlir::detail::ValueImpl` and the three classes derived from it.
pub struct ValueLayout {
    pub first_use: u64,
    /// Its low three bits hold the kind.
    pub type_and_kind: u64,
    pub inline_size: u64,
    pub out_of_line_size: u64,
    pub out_of_line_index: u64,
    pub argument_owner: u64,
    pub argument_index: u64,
    pub argument_location: u64,
}

impl ValueLayout {
    pub fn argument_size(&self) -> u64 {
        self.argument_owner.max(self.argument_index).max(self.argument_location) + 8
    }
}

pub struct Structure {
    /// The likeliest. Only [`Structure::counts_of`] knows where the counts and flags are.
    pub operation: OperationLayout,
    pub(super) operations: Choice<OperationLayout>,
    pub operand_storage: OperandStorageLayout,
    pub op_operand: OperandLayout,
    pub block_operand: OperandLayout,
    pub block: BlockLayout,
    pub region: RegionLayout,
    pub value: ValueLayout,
    pub(super) nestings: Choice<Nesting>,
    /// Where a storage keeps its `AbstractType *`.
    pub abstract_type: u64,
    /// Where a storage keeps its `AbstractAttribute *`.
    pub abstract_attribute: u64,
}

struct Fields(&'static str, Arc<Class>);

impl Fields {
    fn size(&self) -> u64 {
        self.1.size.into()
    }

    fn slot(&self, field: &'static str) -> Result<Slot, NoLayout> {
        self.1.slot(field).ok_or_else(|| NoLayout::field(self.0, field))
    }

    fn offset(&self, field: &'static str) -> Result<u64, NoLayout> {
        self.slot(field).map(Slot::offset)
    }

    fn links(&self) -> Result<Links, NoLayout> {
        let prev = self.offset("PrevAndSentinel").or_else(|_| self.offset("Prev"))?;
        Ok(Links { prev, next: self.offset("Next")? })
    }

    fn operand(&self) -> Result<OperandLayout, NoLayout> {
        Ok(OperandLayout {
            size: self.size(),
            next_use: self.slot("nextUse")?,
            back: self.slot("back")?,
            owner: self.slot("owner")?,
            value: self.slot("value")?,
        })
    }
}

impl OperationLayout {
    pub(super) fn of(class: Arc<Class>) -> Result<Self, NoLayout> {
        let op = Fields(names::OPERATION, class);
        Ok(Self {
            size: op.size(),
            links: op.links()?,
            block: op.slot("block")?,
            location: op.slot("location")?,
            num_results: op.slot("numResults")?,
            num_successors: op.slot("numSuccs")?,
            num_regions: op.slot("numRegions")?,
            has_operand_storage: op.slot("hasOperandStorage")?,
            properties_size: op.slot("propertiesStorageSize").unwrap_or(Slot::ABSENT),
            name: op.slot("name")?,
            attrs: op.slot("attrs")?,
        })
    }
}

impl Structure {
    pub(super) fn resolve(program: &Program, classes: &Classes) -> Result<Self, NoLayout> {
        let class = |name| Ok(classes.choice(program, name)?.best().clone());
        let fields = |name| class(name).map(|class| Fields(name, class));
        let storage = fields(names::OPERAND_STORAGE)?;
        let block = fields(names::BLOCK)?;
        let region = fields(names::REGION)?;
        let inline = fields(names::INLINE_RESULT)?;
        let out_of_line = fields(names::OUT_OF_LINE_RESULT)?;
        let argument = fields(names::BLOCK_ARGUMENT)?;
        let operation = OperationLayout::of(class(names::OPERATION)?)?;
        let operations = (classes.candidates(program, names::OPERATION))
            .filter_map(|(class, origin)| Some((OperationLayout::of(class).ok()?, origin)))
            .filter(|(other, _)| (other.size, other.name) == (operation.size, operation.name));
        let likeliest = classes.choice(program, names::BLOCK)?.provenance().origin;
        let nestings = std::iter::once((Nesting::of(&block.1, &region.1)?, likeliest))
            .chain(classes.releases.iter().filter_map(|it| Some((it.nesting()?, it.origin()))));
        Ok(Self {
            operation,
            operations: Choice::among(operations)
                .ok_or_else(|| NoLayout::class(names::OPERATION))?,
            operand_storage: OperandStorageLayout {
                size: storage.size(),
                capacity: storage.slot("capacity")?,
                count: storage.slot("numOperands")?,
                operands: storage.slot("operandStorage")?,
            },
            op_operand: fields(names::OP_OPERAND)?.operand()?,
            block_operand: fields(names::BLOCK_OPERAND)?.operand()?,
            block: BlockLayout {
                first_use: block.offset("firstUse")?,
                links: block.links()?,
                parent: block.offset("parentValidOpOrderPair")?,
            },
            region: RegionLayout {
                blocks: region.offset("blocks")?,
                container: region.offset("container")?,
            },
            nestings: Choice::among(nestings).ok_or_else(|| NoLayout::class(names::BLOCK))?,
            value: ValueLayout {
                first_use: inline.offset("firstUse")?,
                type_and_kind: inline.offset("typeAndKind")?,
                inline_size: inline.size(),
                out_of_line_size: out_of_line.size(),
                out_of_line_index: out_of_line.offset("outOfLineIndex")?,
                argument_owner: argument.offset("owner")?,
                argument_index: argument.offset("index")?,
                argument_location: argument.offset("loc")?,
            },
            abstract_type: fields(names::TYPE_STORAGE)?.offset("abstractType")?,
            abstract_attribute: fields(names::ATTRIBUTE_STORAGE)?.offset("abstractAttribute")?,
        })
    }
}
