//! Gives every operand a definition again, after an edit has taken some away.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::{Entry, Id, Op, Stock, Value};
use crate::print::Piece;
use crate::target::Addr;

/// What an edit leaves to be mended.
#[derive(Default)]
pub struct Repair {
    /// The values that stand for lost ones. They may be lost in turn.
    pub heirs: FxHashMap<Id, Value>,
    /// Whether a lost value may become an argument that is there already, and not a new one.
    pub reuses_arguments: bool,
}

impl Repair {
    pub fn apply(self, root: &mut Op, stock: Stock) {
        let (mut defined, referenced) = (FxHashSet::default(), root.referenced());
        for op in root.walk() {
            let arguments = op.blocks().flat_map(|block| &block.arguments).map(|it| &it.0);
            defined.extend(op.results.iter().chain(arguments).map(|value| value.id));
        }
        Mender { repair: self, defined, referenced, stock }.mend(root, None);
    }
}

struct Mender {
    repair: Repair,
    defined: FxHashSet<Id>,
    referenced: FxHashSet<Piece>,
    stock: Stock,
}

/// What the ops inside one scope lack.
struct Wants {
    reusable: Vec<Value>,
    lost: Vec<Value>,
}

impl Mender {
    fn mend(&mut self, op: &mut Op, mut outer: Option<&mut Wants>) {
        if let Some(wants) = outer.as_deref_mut() {
            op.operands.iter_mut().for_each(|operand| *operand = self.resolve(*operand, wants));
        }
        let entry = op.blocks().next().filter(|_| self.repair.reuses_arguments);
        let reusable = entry.iter().flat_map(|it| &it.arguments).map(|it| it.0).collect();
        let mut own = Wants { reusable, lost: Vec::new() };
        let wants = outer.filter(|_| !op.is_scope).unwrap_or(&mut own);
        for child in op.blocks_mut().flat_map(|block| &mut block.ops) {
            self.mend(child, Some(wants));
        }
        if !own.lost.is_empty() {
            self.supply(op, own.lost);
        }
    }

    fn resolve(&mut self, mut value: Value, wants: &mut Wants) -> Value {
        // In a graph region, heirs may go round.
        let mut visited = Vec::new();
        while !self.defined.contains(&value.id) {
            let heir = self.repair.heirs.remove(&value.id);
            let reused = || wants.reusable.iter().find(|it| it.ty == value.ty).copied();
            match heir.or_else(reused) {
                Some(heir) => visited.push(std::mem::replace(&mut value, heir).id),
                None => {
                    self.defined.insert(value.id);
                    wants.lost.push(value);
                }
            }
        }
        self.repair.heirs.extend(visited.into_iter().map(|id| (id, value)));
        value
    }

    /// Defines `values` at the start of `op`: as arguments, unless callers would have to change.
    fn supply(&self, op: &mut Op, values: Vec<Value>) {
        let takes_arguments = op.is_uncalled(&self.referenced);
        for entry in op.entries_mut().filter(|_| takes_arguments) {
            match entry {
                Entry::FunctionType(it) => it.inputs.extend(values.iter().map(|value| value.ty)),
                Entry::PerArgument(it) => it.extend(vec![self.stock.no_attributes; values.len()]),
                _ => {}
            }
        }
        let Some(entry) = op.blocks_mut().next() else { return };
        match entry.ops.first_mut().filter(|first| first.is_source(self.stock)) {
            _ if takes_arguments => entry.arguments.extend(values.into_iter().map(|it| (it, None))),
            Some(source) => source.results.extend(values),
            None => entry.ops.insert(0, self.source_of(values)),
        }
    }

    fn source_of(&self, values: Vec<Value>) -> Op {
        Op {
            id: values[0].id,
            name: self.stock.cast,
            results: values,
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
        }
    }
}
