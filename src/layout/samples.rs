//! Small objects of MLIR, laid out for the sandbox, on which the program's code is tried.
//!
//! They are never uniqued or registered, which no printer notices.

use super::schema::Slot;
use super::structure::Links;
use super::{Builtin, Layouts, names};
use crate::debuginfo::Program;
use crate::target::Addr;

/// Memory that is to lie at `base`. A builder gives `None` where a layout is unknown.
pub struct Samples<'a> {
    program: &'a Program,
    layouts: &'a Layouts,
    base: Addr,
    bytes: Vec<u8>,
}

/// What a sample op has besides two regions, each a block with an `i1` argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    None,
    /// No verifier accepts it.
    OneNull,
}

impl<'a> Samples<'a> {
    pub fn new(program: &'a Program, layouts: &'a Layouts, base: Addr) -> Self {
        Self { program, layouts, base, bytes: Vec::new() }
    }

    /// Each word, with its address.
    pub fn words(&self) -> impl ExactSizeIterator<Item = (Addr, u64)> {
        let words = self.bytes.as_chunks().0.iter().enumerate();
        words.map(|(index, &word)| (self.base + index as u64 * 8, u64::from_le_bytes(word)))
    }

    /// The type `i1`, which every context caches.
    pub fn boolean(&self) -> Option<Addr> {
        self.layouts.boolean
    }

    /// `"" : i1`.
    pub fn typed_string(&mut self) -> Option<Addr> {
        self.attribute(Builtin::StringAttr, &[("type", &[self.boolean()?.0])])
    }

    pub fn type_attribute(&mut self, ty: Addr) -> Option<Addr> {
        self.attribute(Builtin::TypeAttr, &[("value", &[ty.0])])
    }

    pub fn array(&mut self, elements: &[Addr]) -> Option<Addr> {
        let first = self.allocate(elements.len() as u64 * 8);
        elements.iter().zip(0..).for_each(|(element, index)| self.put(first + index * 8, *element));
        self.attribute(Builtin::ArrayAttr, &[("value", &[first.0, elements.len() as u64])])
    }

    /// A detached op with the name and the properties of `like`, at an unknown location.
    pub fn operation(&mut self, like: Addr, operands: Operands) -> Option<Addr> {
        /// `ValueImpl::Kind::BlockArgument`.
        const ARGUMENT: u64 = 7;
        /// More than a block or a value takes.
        const ROOM: u64 = 128;
        let (target, structure) = (self.program.target(), &self.layouts.structure);
        let header = target.bytes(like, structure.operation.size as usize).ok()?;
        let (layout, storage) =
            (structure.counts_of(target, like, &header), &structure.operand_storage);
        let their_storage = layout.has_operand_storage.get(&header) * storage.size;
        let properties_size = layout.properties_size.get(&header);
        let properties = like + layout.size + their_storage;
        let properties = target.bytes(properties, properties_size as usize * 8).ok()?;
        let nesting = structure.nestings.best();
        let location = self.attribute(Builtin::UnknownLoc, &[])?;
        let attributes = self.attribute(Builtin::DictionaryAttr, &[])?;

        let op = self.allocate(layout.size);
        self.set(op, layout.name, layout.name.get(&header));
        self.set(op, layout.location, location.0);
        self.set(op, layout.attrs, attributes.0);
        self.set(op, layout.num_regions, 2);
        self.set(op, layout.properties_size, properties_size);
        let fields = (operands == Operands::OneNull).then(|| self.allocate(storage.size));
        self.bytes.extend_from_slice(&properties);
        for region in [(); 2].map(|()| self.allocate(nesting.region_size)) {
            let [block, list, argument] = [ROOM, 8, ROOM].map(|size| self.allocate(size));
            let Links { prev, next } = structure.block.links;
            let (node, sentinel) = (block + prev.min(next), region + structure.region.blocks);
            self.put(region + structure.region.container, op);
            self.link(sentinel, node);
            self.link(node, sentinel);
            self.link(block + nesting.block_operations, block + nesting.block_operations);
            self.put(block + structure.block.parent, region);
            for (index, at) in (0..).zip([list, list + 8, list + 8]) {
                self.put(block + nesting.block_arguments + index * 8, at);
            }
            self.put(list, argument);
            self.put(argument + structure.value.type_and_kind, self.boolean()? + ARGUMENT);
            self.put(argument + structure.value.argument_owner, block);
            self.put(argument + structure.value.argument_location, location);
        }
        if let Some(fields) = fields {
            let operand = self.allocate(structure.op_operand.size);
            self.set(op, layout.has_operand_storage, 1);
            self.set(fields, storage.capacity, 1);
            self.set(fields, storage.count, 1);
            self.set(fields, storage.operands, operand.0);
            self.set(operand, structure.op_operand.owner, op.0);
        }
        Some(op)
    }

    /// A builtin attribute with these words in these fields, and zeros in the rest.
    fn attribute(&mut self, builtin: Builtin, fields: &[(&str, &[u64])]) -> Option<Addr> {
        let (&kind, row) = self.layouts.builtins.iter().find(|(_, row)| row.builtin == builtin)?;
        let name = row.storage().unwrap_or_else(|| names::ATTRIBUTE_STORAGE.into());
        let class = self.layouts.class(self.program, &name).ok()?;
        let object = self.allocate(class.size.into());
        self.put(object + self.layouts.structure.abstract_attribute, kind);
        for (field, words) in fields {
            for (&word, index) in words.iter().zip(0..) {
                self.put(object + class.offset(field)? + index * 8, Addr(word));
            }
        }
        Some(object)
    }

    fn allocate(&mut self, size: u64) -> Addr {
        let start = self.bytes.len();
        self.bytes.resize(start + size.next_multiple_of(8) as usize, 0);
        self.base + start as u64
    }

    /// Makes both links of the list node at `node` lead to `other`.
    fn link(&mut self, node: Addr, other: Addr) {
        self.put(node, other);
        self.put(node + 8, other);
    }

    fn put(&mut self, at: Addr, word: Addr) {
        self.set(at, Slot::WORD, word.0);
    }

    fn set(&mut self, object: Addr, slot: Slot, value: u64) {
        slot.set(self.bytes.get_mut((object - self.base) as usize..).unwrap_or_default(), value);
    }
}
