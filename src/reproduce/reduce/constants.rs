//! The constants that may stand for a value, so that a program still runs without its definition.
//!
//! The best is the one that it had. The compiler's own folders find those: a copy of the IR hands
//! each value to a function of its own, and what reaches those after folding is read back.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::{Entry, Id, Op, Signature, Stock, Value};
use crate::ir::{Type, TypeKind};
use crate::print::{Piece, Pieces};

const PROBE: &str = "irdump_value_";

/// A type whose zero and one can be spelled.
#[derive(Clone, Copy)]
pub struct Numeric {
    is_shaped: bool,
    is_float: bool,
    is_index: bool,
}

impl Numeric {
    pub fn of(ty: Type) -> Option<Self> {
        let (is_shaped, element) = match ty.kind().ok()? {
            TypeKind::Tensor { shape, element, .. } => {
                (true, shape?.iter().all(|&size| size >= 0).then_some(element)?)
            }
            TypeKind::Vector { element, .. } => (true, element),
            _ => (false, ty),
        };
        let (is_float, is_index) = match element.kind().ok()? {
            TypeKind::Integer { .. } => (false, false),
            TypeKind::Index => (false, true),
            TypeKind::Float(_) => (true, false),
            _ => return None,
        };
        Some(Self { is_shaped, is_float, is_index })
    }

    /// The likelier first. Zero is the safest index, but swallows products and cannot divide.
    fn literals(self) -> [String; 2] {
        (if self.is_index { [0, 1] } else { [1, 0] }).map(|digit| {
            let number = format!("{digit}{}", if self.is_float { ".0" } else { "" });
            if self.is_shaped { format!("dense<{number}>") } else { number }
        })
    }
}

#[derive(Default)]
pub struct Constants {
    /// Two guesses for each type.
    by_type: FxHashMap<Piece, [Op; 2]>,
    /// What each value is known to be.
    by_value: FxHashMap<Id, Op>,
}

impl Constants {
    /// New ones are made by the op that the IR uses for the like.
    pub fn new(root: &Op, numeric: &FxHashMap<Piece, Numeric>, pieces: &mut Pieces) -> Self {
        let mut it = Self::default();
        let all: Vec<_> = root.walk().filter(|op| op.is_constant).collect();
        for &op in all.iter().rev() {
            it.by_value.insert(op.results[0].id, op.clone());
            it.by_type.insert(op.results[0].ty, [op.clone(), op.clone()]);
        }
        let arith = pieces.add(r#""arith.constant""#);
        let has_arith = all.iter().any(|op| op.name == arith);
        for (&ty, number) in numeric {
            let is_like = |op: &&Op| {
                numeric.get(&op.results[0].ty).is_some_and(|it| it.is_shaped == number.is_shaped)
            };
            let like = || all.iter().copied().filter(|_| !has_arith).find(is_like);
            let model = it.by_type.get(&ty).map(|both| &both[0]).or_else(like);
            let is_plural = |entry: &Entry| {
                entry.constant_text().is_some_and(|text| pieces[text].starts_with("values "))
            };
            let key = if model.is_some_and(|op| op.entries().any(is_plural)) { "s" } else { "" };
            let name = model.map_or(arith, |op| op.name);
            let both = number.literals().map(|literal| {
                let entry = pieces.add(&format!("value{key} = {literal} : {}", &pieces[ty]));
                let op = Op::bare(0, name, vec![Value { id: 0, ty }]);
                Op { attributes: vec![Entry::Optional(entry)], is_constant: true, ..op }
            });
            it.by_type.insert(ty, both);
        }
        it
    }

    /// With `other`, the second guess, whatever is known.
    pub fn for_value(&self, value: Value, other: bool) -> Option<&Op> {
        let known = self.by_value.get(&value.id).filter(|_| !other);
        known.or_else(|| Some(&self.by_type.get(&value.ty)?[usize::from(other)]))
    }

    /// Notes the constants that reach the probes in `folded`, whose texts are `theirs`.
    pub fn learn(&mut self, folded: &Op, theirs: &Pieces, ours: &mut Pieces) {
        let constants = folded.walk().filter(|op| op.is_constant);
        let constants: FxHashMap<_, _> = constants.map(|op| (op.results[0].id, op)).collect();
        let probed = |call: &Op| {
            let name = theirs[*call.references.first()?].trim_matches('"');
            let id: Id = name.strip_prefix(PROBE)?.parse().ok()?;
            Some((id, *constants.get(&call.operands.first()?.id)?))
        };
        for (id, op) in folded.walk().filter_map(probed) {
            let mut take = |piece: Piece| ours.add(&theirs[piece]);
            let mut copy =
                Op::bare(id, take(op.name), vec![Value { id, ty: take(op.results[0].ty) }]);
            let mut entries = |all: &[Entry]| {
                let taken = all.iter().filter_map(|entry| match *entry {
                    Entry::Constant { whole, zeros } => {
                        Some(Entry::Constant { whole: take(whole), zeros: take(zeros) })
                    }
                    _ => entry.constant_text().map(|text| Entry::Optional(take(text))),
                });
                taken.collect()
            };
            (copy.properties, copy.attributes) = (entries(&op.properties), entries(&op.attributes));
            self.by_value.entry(id).or_insert(Op { is_constant: true, ..copy });
        }
    }
}

/// A copy of `root` with a call after each op in a function, for each of its numeric results.
pub fn with_probes(root: &Op, types: &FxHashSet<Piece>, pieces: &mut Pieces, stock: Stock) -> Op {
    let (call, function) = (pieces.add(r#""func.call""#), pieces.add(r#""func.func""#));
    let (mut root, mut declarations) = (root.clone(), Vec::new());
    let mut probe = |value: Value| {
        let mut entry = |text: String| Entry::Required(pieces.add(&text));
        let attributes = vec![
            entry(format!(r#"sym_name = "{PROBE}{}""#, value.id)),
            Entry::Visibility(stock.private),
            Entry::FunctionType(Signature { inputs: vec![value.ty], results: Vec::new() }),
        ];
        let regions = vec![Vec::new()];
        declarations.push(Op { attributes, regions, ..Op::bare(0, function, Vec::new()) });
        let attributes = vec![entry(format!("callee = @{PROBE}{}", value.id))];
        Op { attributes, operands: vec![value], ..Op::bare(0, call, Vec::new()) }
    };
    let Some(body) = root.blocks_mut().next() else { return root };
    // From within a nested module, the declarations could not be named.
    for function in body.ops.iter_mut().filter(|op| op.children().all(|it| it.symbol.is_none())) {
        function.walk_mut(&mut |parent| {
            for block in parent.blocks_mut() {
                for op in std::mem::take(&mut block.ops) {
                    let is_wanted = !op.is_constant && !op.is_terminator;
                    let values = op.results.iter().filter(|it| is_wanted && types.contains(&it.ty));
                    let probes: Vec<_> = values.map(|&value| probe(value)).collect();
                    block.ops.push(op);
                    block.ops.extend(probes);
                }
            }
        });
    }
    body.ops.splice(..0, declarations);
    root
}
