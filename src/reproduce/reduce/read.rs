//! Copies IR out of the process.

use rustc_hash::FxHashMap;

use super::Unreducible;
use super::constants::Numeric;
use super::tree::{Block, Entry, Id, Op, Signature, Stock, Value};
use crate::ir::{self, Attribute, AttributeKind, Operation, TypeKind};
use crate::print::{Fidelity, Piece, Pieces, Renderer, SpelledEntry, Speller};
use crate::target::Addr;

/// Edits recurse.
pub const MAX_DEPTH: usize = 256;

pub struct Copied {
    pub root: Op,
    pub pieces: Pieces,
    pub stock: Stock,
    pub next_id: Id,
    pub numeric: FxHashMap<Piece, Numeric>,
}

pub fn copy<'c>(root: Operation<'c>, renderer: &'c Renderer) -> Result<Copied, Unreducible> {
    let mut read = Err(Unreducible::Marked);
    let pieces = renderer.pieces(root.context(), |speller| {
        let stock = Stock {
            cast: speller.string(b"builtin.unrealized_conversion_cast"),
            private: speller.text(r#"sym_visibility = "private""#),
            no_attributes: speller.text("{}"),
        };
        let (ids, numeric) = Default::default();
        let mut reader = Reader { speller, ids, numeric, oldest_use: Id::MAX };
        read = reader.op(root, 0).map(|root| (root, stock, reader.ids.len() as Id, reader.numeric));
    });
    let (root, stock, next_id, numeric) = read?;
    let numeric = numeric.into_iter().filter_map(|(ty, it)| Some((ty, it?))).collect();
    match pieces.fidelity {
        Fidelity::Exact => Ok(Copied { root, pieces, stock, next_id, numeric }),
        _ => Err(Unreducible::Marked),
    }
}

impl From<ir::Damage> for Unreducible {
    fn from(_: ir::Damage) -> Self {
        Self::Marked
    }
}

struct Reader<'s, 'p, 'c> {
    speller: &'s mut Speller<'p, 'c>,
    /// In the order in which they were met.
    ids: FxHashMap<Addr, Id>,
    numeric: FxHashMap<Piece, Option<Numeric>>,
    /// The lowest number among the operands of the regions being read.
    oldest_use: Id,
}

impl<'c> Reader<'_, '_, 'c> {
    fn id(&mut self, addr: Addr) -> Id {
        let next = self.ids.len() as Id;
        *self.ids.entry(addr).or_insert(next)
    }

    fn value(&mut self, value: ir::Value<'c>) -> ir::Result<Value> {
        let ty = value.ty()?;
        let piece = self.speller.ty(ty);
        self.numeric.entry(piece).or_insert_with(|| Numeric::of(ty));
        Ok(Value { id: self.id(value.addr()), ty: piece })
    }

    fn op(&mut self, op: Operation<'c>, depth: usize) -> Result<Op, Unreducible> {
        if depth > MAX_DEPTH {
            return Err(Unreducible::TooDeep);
        }
        let id = self.id(op.addr());
        let results: Vec<_> = op.results()?.map(|it| self.value(it)).collect::<Result<_, _>>()?;
        let operands = op.operands()?.map(|operand| self.value(operand?.value()));
        let operands: Vec<_> = operands.collect::<Result<_, _>>()?;
        let successors = op.successors()?.map(|it| Ok(self.id(it?.block().addr())));
        let successors = successors.collect::<ir::Result<_>>()?;

        let outer_use = std::mem::replace(&mut self.oldest_use, Id::MAX);
        let mut regions = Vec::new();
        for region in op.regions()? {
            let blocks = region.blocks().map(|block| self.block(block?, op, depth));
            regions.push(blocks.collect::<Result<_, _>>()?);
        }
        let is_closed = self.oldest_use > id && operands.is_empty() && results.is_empty();
        let uses = operands.iter().map(|operand| operand.id);
        self.oldest_use = uses.fold(self.oldest_use.min(outer_use), Id::min);

        let dictionary = op.attributes().as_dictionary()?;
        let attributes = dictionary.iter().map(|&entry| self.speller.entry(entry));
        let attributes: Vec<_> = attributes.collect::<Result<_, _>>()?;
        let properties = self.speller.property_entries(op);
        let inherent = op.properties()?.attributes.into_iter().map(|(entry, _)| entry);
        let named: Vec<_> =
            inherent.chain(dictionary).flat_map(|it| references(it.value)).collect();
        let symbol = op.symbol_name().map(|name| self.speller.string(&name));
        let is_leaf = operands.is_empty() && results.len() == 1 && op.num_regions() == 0;
        let mut entries = properties.iter().flatten().chain(&attributes);
        let is_constant = is_leaf && entries.any(|it| matches!(&*it.name, b"value" | b"values"));
        Ok(Op {
            id,
            name: self.speller.string(&op.name().bytes),
            other_properties: properties.is_none().then(|| self.speller.properties(op)),
            properties: properties.into_iter().flatten().map(|it| self.entry(op, it)).collect(),
            attributes: attributes.into_iter().map(|it| self.entry(op, it)).collect(),
            location: Some(self.speller.trailing_location(op.location())),
            origin: op.location().addr(),
            references: named.iter().map(|name| self.speller.string(name)).collect(),
            is_scope: op.num_regions() > 0 && (is_closed || symbol.is_some()),
            is_terminator: false,
            is_constant,
            symbol,
            results,
            operands,
            successors,
            regions,
        })
    }

    fn block(
        &mut self,
        block: ir::Block<'c>,
        parent: Operation,
        depth: usize,
    ) -> Result<Block, Unreducible> {
        let id = self.id(block.addr());
        let argument = |value: ir::Value<'c>| {
            Ok((self.value(value)?, Some(self.speller.trailing_location(value.location()?))))
        };
        let arguments = block.arguments()?.into_iter().map(argument).collect::<ir::Result<_>>()?;
        let ops = block.operations().map(|op| self.op(op?, depth + 1));
        let mut ops: Vec<_> = ops.collect::<Result<_, _>>()?;
        if let Some(last) = ops.last_mut().filter(|_| parent.name().bytes != b"builtin.module") {
            last.is_terminator =
                !last.successors.is_empty() || last.results.is_empty() && last.symbol.is_none();
        }
        Ok(Block { id, arguments, ops })
    }

    fn entry(&mut self, op: Operation<'c>, entry: SpelledEntry) -> Entry {
        let SpelledEntry { name, piece, numbers } = entry;
        let name = str::from_utf8(&name).unwrap_or_default();
        let mut array = || match op.attribute(name)?.kind().ok()? {
            AttributeKind::Array(all) => {
                Some(all.into_iter().map(|it| self.speller.attribute(it)).collect())
            }
            _ => None,
        };
        let understood = match name {
            "sym_name" | "operand_segment_sizes" => None,
            "sym_visibility" => Some(Entry::Visibility(piece)),
            "function_type" => self.signature(op).map(Entry::FunctionType),
            "arg_attrs" => array().map(Entry::PerArgument),
            "res_attrs" => array().map(Entry::PerResult),
            "operandSegmentSizes" => numbers.map(Entry::Segments),
            _ => match op.attribute(name).and_then(|it| self.speller.zeros(name.as_bytes(), it)) {
                Some(zeros) => Some(Entry::Constant { whole: piece, zeros }),
                None => Some(Entry::Optional(piece)),
            },
        };
        understood.unwrap_or(Entry::Required(piece))
    }

    fn signature(&mut self, op: Operation<'c>) -> Option<Signature> {
        let AttributeKind::Type(ty) = op.attribute("function_type")?.kind().ok()? else {
            return None;
        };
        let TypeKind::Function { inputs, results, is_graph: false } = ty.kind().ok()? else {
            return None;
        };
        let mut spell = |types: Vec<_>| -> Vec<Piece> {
            types.into_iter().map(|ty| self.speller.ty(ty)).collect()
        };
        Some(Signature { inputs: spell(inputs), results: spell(results) })
    }
}

/// The symbols that an attribute names, by itself or in a list.
fn references(attribute: Attribute<'_>) -> Vec<ir::Bytes<'_>> {
    let all = match attribute.kind() {
        Ok(AttributeKind::Array(all)) => all,
        _ => vec![attribute],
    };
    let mut names = Vec::new();
    for attribute in all {
        if let Ok(AttributeKind::SymbolRef(path)) = attribute.kind() {
            names.extend(path);
        }
    }
    names
}
