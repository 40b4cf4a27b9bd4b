//! An owned copy of IR: its structure as data, and all that a dialect spells as text.

use rustc_hash::FxHashSet;

use crate::print::Piece;
use crate::target::Addr;

/// Ops, blocks and values share one series of numbers, which edits leave as they are.
pub type Id = u32;

#[derive(Clone, Copy)]
pub struct Value {
    pub id: Id,
    pub ty: Piece,
}

#[derive(Clone)]
pub struct Op {
    pub id: Id,
    pub name: Piece,
    pub results: Vec<Value>,
    pub operands: Vec<Value>,
    pub successors: Vec<Id>,
    pub properties: Vec<Entry>,
    /// Properties that are no dictionary, whole.
    pub other_properties: Option<Piece>,
    pub regions: Vec<Region>,
    pub attributes: Vec<Entry>,
    pub location: Option<Piece>,
    /// Where its location lay in the process.
    pub origin: Addr,
    /// The symbol that it defines, and those that it names.
    pub symbol: Option<Piece>,
    pub references: Vec<Piece>,
    /// Whether its regions may be barred from using the values around it.
    pub is_scope: bool,
    /// Whether it seems to be what must end its block.
    pub is_terminator: bool,
    /// Whether it seems to make its one result from an attribute alone.
    pub is_constant: bool,
}

pub type Region = Vec<Block>;

#[derive(Clone)]
pub struct Block {
    pub id: Id,
    /// Each with its location.
    pub arguments: Vec<(Value, Option<Piece>)>,
    pub ops: Vec<Op>,
}

/// An attribute of an op. Those that MLIR's core gives a meaning to must follow its edits.
#[derive(Clone, PartialEq)]
pub enum Entry {
    /// `name = value`, which an op may be able to do without.
    Optional(Piece),
    /// The same for a symbol's name, or a signature that only its dialect understands.
    Required(Piece),
    Visibility(Piece),
    /// A large constant, and the same with all its elements zero.
    Constant {
        whole: Piece,
        zeros: Piece,
    },
    FunctionType(Signature),
    /// `arg_attrs` and `res_attrs`.
    PerArgument(Vec<Piece>),
    PerResult(Vec<Piece>),
    /// How many operands each group has.
    Segments(Vec<usize>),
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub inputs: Vec<Piece>,
    pub results: Vec<Piece>,
}

pub fn types(values: &[Value]) -> Vec<Piece> {
    values.iter().map(|value| value.ty).collect()
}

impl Entry {
    /// Its text, if it is of a kind that a constant's value can be.
    pub fn constant_text(&self) -> Option<Piece> {
        match *self {
            Self::Optional(text) | Self::Constant { whole: text, .. } => Some(text),
            _ => None,
        }
    }
}

impl Block {
    pub fn argument_types(&self) -> Vec<Piece> {
        self.arguments.iter().map(|(value, _)| value.ty).collect()
    }

    /// Its terminator, if that leaves the region.
    pub fn exit(&self) -> Option<&Op> {
        self.ops.last().filter(|op| op.is_terminator && op.successors.is_empty())
    }
}

impl Op {
    pub fn bare(id: Id, name: Piece, results: Vec<Value>) -> Self {
        Self {
            id,
            name,
            results,
            operands: Vec::new(),
            successors: Vec::new(),
            properties: Vec::new(),
            other_properties: None,
            regions: Vec::new(),
            attributes: Vec::new(),
            location: None,
            origin: Addr::NULL,
            symbol: None,
            references: Vec::new(),
            is_scope: false,
            is_terminator: false,
            is_constant: false,
        }
    }

    /// Its results, and the arguments of its blocks.
    pub fn defined(&self) -> impl Iterator<Item = &Value> {
        self.results.iter().chain(self.blocks().flat_map(|it| &it.arguments).map(|it| &it.0))
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.regions.iter().flatten()
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.regions.iter_mut().flatten()
    }

    pub fn children(&self) -> impl Iterator<Item = &Op> {
        self.blocks().flat_map(|block| &block.ops)
    }

    /// Itself and all inside it, in the order of the text.
    pub fn walk(&self) -> impl Iterator<Item = &Op> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let (op, start) = (pending.pop()?, pending.len());
            pending.extend(op.children());
            pending[start..].reverse();
            Some(op)
        })
    }

    /// Visits all inside it, and then itself.
    pub fn walk_mut(&mut self, visit: &mut dyn FnMut(&mut Op)) {
        self.blocks_mut().flat_map(|block| &mut block.ops).for_each(|op| op.walk_mut(visit));
        visit(self);
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.properties.iter().chain(&self.attributes)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.properties.iter_mut().chain(&mut self.attributes)
    }

    /// Its function type, if that is the builtin one and its body agrees.
    pub fn signature(&self) -> Option<&Signature> {
        let signature = self.entries().find_map(|entry| match entry {
            Entry::FunctionType(signature) => Some(signature),
            _ => None,
        })?;
        let agrees = |entry: &Block| entry.argument_types() == signature.inputs;
        self.blocks().next().is_none_or(agrees).then_some(signature)
    }

    /// Whether it only makes values from nothing.
    pub fn is_source(&self, stock: Stock) -> bool {
        self.name == stock.cast && self.operands.is_empty()
    }

    /// The values that the ops inside it use.
    pub fn used(&self) -> FxHashSet<Id> {
        self.walk().skip(1).flat_map(|op| &op.operands).map(|value| value.id).collect()
    }

    /// The symbols that it and the ops inside it name.
    pub fn referenced(&self) -> FxHashSet<Piece> {
        self.walk().flat_map(|op| &op.references).copied().collect()
    }

    /// Whether it is a function whose type may change, given the symbols that are `referenced`.
    pub fn is_uncalled(&self, referenced: &FxHashSet<Piece>) -> bool {
        self.signature().is_some() && self.symbol.is_none_or(|it| !referenced.contains(&it))
    }

    pub fn large_constants(&self) -> usize {
        self.entries().filter(|entry| matches!(entry, Entry::Constant { .. })).count()
    }

    pub fn remove_operand(&mut self, index: usize) {
        self.operands.remove(index);
        for entry in self.entries_mut() {
            if let Entry::Segments(sizes) = entry {
                let mut end = 0;
                let holds = |size: &&mut usize| {
                    end += **size;
                    index < end
                };
                sizes.iter_mut().find(holds).into_iter().for_each(|size| *size -= 1);
            }
        }
    }
}

/// The texts that edits add.
#[derive(Clone, Copy)]
pub struct Stock {
    /// The one op that can make a value of any type from nothing.
    pub cast: Piece,
    pub private: Piece,
    pub no_attributes: Piece,
}
