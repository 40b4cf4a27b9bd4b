//! Gives every operand a definition again, after an edit has taken some away.

use rustc_hash::FxHashSet;

use super::constants::Constants;
use super::dataflow::Heirs;
use super::tree::{Entry, Id, Op, Stock, Value};
use crate::print::Piece;

/// What an edit leaves to be mended.
#[derive(Default)]
pub struct Repair<'a> {
    /// The values that stand for lost ones. They may be lost in turn.
    pub heirs: Heirs,
    /// Whether a lost value may become an argument that is there already, and not a new one.
    pub reuses_arguments: bool,
    /// With these, it becomes a constant where its type has one, and with `true` the second guess.
    pub constants: Option<(&'a Constants, bool)>,
}

impl Repair<'_> {
    /// Gives each operand its last heir, and defines nothing.
    pub fn follow_heirs(&self, root: &mut Op) {
        root.walk_mut(&mut |op| {
            for operand in &mut op.operands {
                let line =
                    std::iter::successors(Some(*operand), |it| self.heirs.get(&it.id).copied());
                *operand = line.take(self.heirs.len() + 1).last().unwrap_or(*operand);
            }
        });
    }

    pub fn apply(self, root: &mut Op, stock: Stock) {
        let defined = root.walk().flat_map(Op::defined).map(|value| value.id).collect();
        Mender { repair: self, defined, referenced: root.referenced(), stock }.mend(root, None);
    }
}

struct Mender<'a> {
    repair: Repair<'a>,
    defined: FxHashSet<Id>,
    referenced: FxHashSet<Piece>,
    stock: Stock,
}

/// What the ops inside one scope lack.
struct Wants {
    reusable: Vec<Value>,
    lost: Vec<Value>,
    /// Those that the scope starts with, and then the new ones.
    constants: Vec<Op>,
}

impl Mender<'_> {
    fn mend(&mut self, op: &mut Op, mut outer: Option<&mut Wants>) {
        if let Some(wants) = outer.as_deref_mut() {
            op.operands.iter_mut().for_each(|operand| *operand = self.resolve(*operand, wants));
        }
        let entry = op.blocks().next().filter(|_| self.repair.reuses_arguments);
        let reusable = entry.iter().flat_map(|it| &it.arguments).map(|it| it.0).collect();
        let leading = op.blocks().take(1).flat_map(|it| &it.ops).take_while(|it| it.is_constant);
        let constants: Vec<_> = leading.cloned().collect();
        let old = constants.len();
        let mut own = Wants { reusable, lost: Vec::new(), constants };
        let wants = outer.filter(|_| !op.is_scope).unwrap_or(&mut own);
        for child in op.blocks_mut().flat_map(|block| &mut block.ops) {
            self.mend(child, Some(wants));
        }
        if let Some(entry) = op.blocks_mut().next() {
            entry.ops.splice(old..old, own.constants.drain(old..));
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
                None => match self.define(value, wants) {
                    Some(twin) => visited.push(std::mem::replace(&mut value, twin).id),
                    None => _ = self.defined.insert(value.id),
                },
            }
        }
        self.repair.heirs.extend(visited.into_iter().map(|id| (id, value)));
        value
    }

    /// Asks the scope for `value`, unless it has a constant that will do, which is then returned.
    fn define(&self, value: Value, wants: &mut Wants) -> Option<Value> {
        let constants = self.repair.constants;
        let Some(model) = constants.and_then(|(all, other)| all.for_value(value, other)) else {
            wants.lost.push(value);
            return None;
        };
        let is_same = |it: &&Op| {
            it.name == model.name
                && it.results[0].ty == value.ty
                && it.entries().eq(model.entries())
        };
        let twin = wants.constants.iter().find(is_same).map(|it| it.results[0]);
        if twin.is_none() {
            wants.constants.push(Op { id: value.id, results: vec![value], ..model.clone() });
        }
        twin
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
            None => entry.ops.insert(0, Op::bare(values[0].id, self.stock.cast, values)),
        }
    }
}
