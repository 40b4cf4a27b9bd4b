//! The ways to make a case smaller. Each lists its sites, and can be made at any number of them.
//!
//! An edit keeps what MLIR's core demands: definitions, terminators, symbols and signatures.
//! Whether a dialect accepts the result is left to the trial.

use rustc_hash::FxHashSet;

use super::dataflow::{self, Heirs, Uses};
use super::repair::Repair;
use super::tree::{Entry, Id, Op, Stock};
use super::{Case, Variant, blocks, signatures};
use crate::reproduce::{Element, Pipeline};

/// An op or a block, and perhaps the index of one of its parts.
pub type Site = (Id, usize);
pub type Sites = FxHashSet<Site>;

/// What stands for a value whose definition has gone. With all but the first, what has lost its last
/// use goes too, and a program that ran may still run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fill {
    Argument,
    /// One of the values that it was computed from, by its rank in [`dataflow::sources`].
    Source(usize),
    /// The constant that it is known to be, or else a guess.
    Constant,
    OtherConstant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// Drops an op at any depth, or a symbol that nothing names.
    Cut,
    /// Puts a function's body in the place of its only call.
    Inline,
    DropPass,
    DropPassOptions,
    DropResources,
    /// At this depth. Its results become new arguments.
    DropOp(usize),
    /// Its results become its own operands, or arguments that are there already.
    BypassOp,
    /// What only it used is returned from the function, so that no pass takes that for dead.
    ReturnOperands,
    DropTerminator,
    /// Puts the ops of one of its regions in its place.
    Hoist,
    EmptyRegion,
    JoinBlock,
    DropBlock,
    DropResult,
    DropArgument,
    DropOperand,
    DropAttribute,
    ZeroConstants,
    DropLocations,
}

impl Edit {
    /// Whether sites are worth trying together. Most operands are required.
    pub fn is_likely(self) -> bool {
        !matches!(self, Self::DropOperand | Self::DropTerminator)
    }

    /// Whether a site that failed is worth another trial once ops have gone.
    pub fn may_ripen(self) -> bool {
        use Edit::*;
        matches!(
            self,
            Cut | DropOp(_) | ReturnOperands | Hoist | JoinBlock | DropBlock | DropResult
        )
    }

    /// In the order of the text.
    pub fn sites(self, state: &Variant) -> Vec<Site> {
        let (root, inner) = (&state.root, || state.root.walk().skip(1));
        let whole = |op: &Op| (op.id, 0);
        let parts = |wanted: &dyn Fn(&Op) -> Vec<usize>| -> Vec<Site> {
            root.walk().flat_map(|op| wanted(op).into_iter().map(|at| (op.id, at))).collect()
        };
        let regions = |op: &Op, wanted: fn(usize) -> bool| -> Vec<usize> {
            let all = (0..op.regions.len()).filter(|_| op.id != root.id);
            all.filter(|&index| wanted(op.regions[index].len())).collect()
        };
        match self {
            Self::Cut => {
                let referenced = root.referenced();
                let is_named = |op: &Op| op.symbol.is_some_and(|it| referenced.contains(&it));
                inner().filter(|op| !op.is_terminator && !is_named(op)).map(whole).collect()
            }
            Self::Inline => dataflow::sole_calls(root).iter().map(|&(call, _)| (call, 0)).collect(),
            Self::DropPass => state.pass_ids.iter().map(|&id| (id, 0)).collect(),
            Self::DropPassOptions => (state.pass_ids.iter().zip(state.run.pipeline.passes()))
                .filter_map(|(&id, text)| text.contains('{').then_some((id, 0)))
                .collect(),
            Self::DropResources => Vec::from_iter(state.has_resources.then_some((0, 0))),
            Self::DropLocations => Vec::from_iter(root.location.map(|_| (0, 0))),
            Self::DropOp(depth) => at_depth(root, depth)
                .into_iter()
                .filter(|op| !op.is_terminator)
                .map(whole)
                .collect(),
            Self::BypassOp => {
                let used = root.used();
                let is_used = |op: &&Op| op.results.iter().any(|it| used.contains(&it.id));
                inner().filter(|op| !op.is_terminator).filter(is_used).map(whole).collect()
            }
            Self::ReturnOperands => (root.walk().filter(|op| op.signature().is_some()))
                .flat_map(Op::children)
                .filter(|op| !op.is_terminator && !op.operands.is_empty())
                .map(whole)
                .collect(),
            Self::DropTerminator => (root.walk().filter(|op| op.signature().is_none()))
                .flat_map(|op| op.blocks().filter_map(|block| block.exit()).map(whole))
                .collect(),
            Self::Hoist => parts(&|op| match op.signature() {
                None if !op.is_terminator => regions(op, |blocks| blocks == 1),
                _ => Vec::new(),
            }),
            Self::EmptyRegion => parts(&|op| regions(op, |blocks| blocks > 0)),
            Self::JoinBlock | Self::DropBlock => (root.walk().flat_map(|op| &op.regions))
                .flat_map(|region| region.iter().skip(1).map(|block| (block.id, 0)))
                .collect(),
            Self::DropResult => {
                let used = root.used();
                parts(&|op| signatures::spare_results(op, &used))
            }
            Self::DropArgument => {
                let used = root.used();
                parts(&|op| signatures::spare_arguments(op, &used))
            }
            Self::ZeroConstants => {
                root.walk().filter(|op| op.large_constants() > 0).map(whole).collect()
            }
            Self::DropOperand => parts(&|op| (0..op.operands.len()).collect()),
            Self::DropAttribute => parts(&|op| {
                // A property is mostly required, or else comes back with its default.
                let is_optional = |&(at, entry): &(usize, &Entry)| match entry {
                    Entry::Optional(_) | Entry::Constant { .. } => at >= op.properties.len(),
                    _ => matches!(entry, Entry::PerArgument(_) | Entry::PerResult(_)),
                };
                op.entries().enumerate().filter(is_optional).map(|(at, _)| at).collect()
            }),
        }
    }

    pub fn apply(self, state: &mut Variant, sites: &Sites, fill: Fill, case: &Case) {
        let mut repair = Repair { reuses_arguments: self == Self::BypassOp, ..Repair::default() };
        let Variant { root, run, pass_ids, has_resources, next_id } = state;
        let (stock, keeps_flow) = (case.stock, fill != Fill::Argument);
        let uses = keeps_flow.then(|| Uses::of(root));
        // What the arguments of a block that has gone were given.
        let mut given = Heirs::default();
        match self {
            Self::Cut => {
                if let Fill::Source(rank) = fill {
                    repair.heirs = dataflow::sources(root, sites, rank);
                }
                drop_ops(root, sites, &mut repair);
            }
            Self::Inline => dataflow::inline(root, sites, &mut repair.heirs),
            Self::DropPass => {
                let mut ids = pass_ids.iter();
                run.pipeline
                    .retain(&mut |_| ids.next().is_none_or(|&id| !sites.contains(&(id, 0))));
                pass_ids.retain(|&id| !sites.contains(&(id, 0)));
            }
            Self::DropPassOptions => {
                drop_options(
                    &mut run.pipeline,
                    &mut pass_ids.iter().map(|&id| sites.contains(&(id, 0))),
                );
            }
            Self::DropResources => *has_resources = false,
            Self::DropLocations => root.walk_mut(&mut |op| {
                op.location = None;
                op.blocks_mut().flat_map(|it| &mut it.arguments).for_each(|it| it.1 = None);
            }),
            Self::DropOp(_) | Self::DropTerminator | Self::BypassOp => {
                drop_ops(root, sites, &mut repair);
            }
            Self::ReturnOperands => {
                let used = root.used();
                drop_ops(root, sites, &mut repair);
                signatures::return_values(root, &(&used - &root.used()), stock);
            }
            Self::Hoist => {
                root.walk_mut(&mut |op| hoist_children(op, sites, &mut repair, &mut given))
            }
            Self::EmptyRegion => root.walk_mut(&mut |op| empty_regions(op, sites, stock)),
            Self::JoinBlock | Self::DropBlock => root.walk_mut(&mut |op| {
                for region in &mut op.regions {
                    blocks::remove(region, sites, self == Self::JoinBlock, next_id, &mut given);
                }
            }),
            Self::DropResult => signatures::drop_results(root, sites),
            Self::DropArgument => signatures::drop_arguments(root, sites),
            Self::ZeroConstants => root.walk_mut(&mut |op| {
                let is_chosen = sites.contains(&(op.id, 0));
                for entry in op.entries_mut().filter(|_| is_chosen) {
                    if let Entry::Constant { zeros, .. } = *entry {
                        *entry = Entry::Optional(zeros);
                    }
                }
            }),
            Self::DropOperand => {
                root.walk_mut(&mut |op| {
                    chosen(op.id, op.operands.len(), sites).for_each(|at| op.remove_operand(at));
                });
                // No op has gone, so `DropOp` would not try these again.
                let used = root.used();
                let is_idle = |op: &&Op| op.results.iter().all(|it| !used.contains(&it.id));
                let idle = root.walk().filter(|op| op.is_source(stock)).filter(is_idle);
                let idle = idle.map(|op| (op.id, 0)).collect();
                drop_ops(root, &idle, &mut repair);
            }
            Self::DropAttribute => root.walk_mut(&mut |op| {
                for at in chosen(op.id, op.entries().count(), sites) {
                    match at.checked_sub(op.properties.len()) {
                        Some(at) => op.attributes.remove(at),
                        None => op.properties.remove(at),
                    };
                }
            }),
        }
        if keeps_flow {
            repair.heirs.extend(given);
            repair.constants = Some((&case.constants, fill == Fill::OtherConstant));
        }
        if let Some(uses) = uses {
            // Pruning comes before the repair, or what is about to go would be given arguments.
            repair.follow_heirs(root);
            dataflow::prune(root, &uses);
        }
        repair.apply(root, stock);
    }
}

/// The indices of an op's sites, the last first, so that removing one moves no other.
pub fn chosen(op: Id, count: usize, sites: &Sites) -> impl Iterator<Item = usize> {
    (0..count).rev().filter(move |&index| sites.contains(&(op, index)))
}

pub fn at_depth(root: &Op, depth: usize) -> Vec<&Op> {
    (0..depth).fold(vec![root], |ops, _| ops.into_iter().flat_map(Op::children).collect())
}

fn drop_options(pipeline: &mut Pipeline, is_chosen: &mut dyn Iterator<Item = bool>) {
    for element in &mut pipeline.elements {
        match element {
            Element::Nested(inner) => drop_options(inner, is_chosen),
            Element::Pass(text) if is_chosen.next() == Some(true) => {
                text.truncate(text.find('{').unwrap_or(text.len()));
            }
            Element::Pass(_) => {}
        }
    }
}

/// The ops that name a symbol go with it.
fn drop_ops(root: &mut Op, sites: &Sites, repair: &mut Repair) {
    let symbols = |root: &Op| -> FxHashSet<_> { root.walk().filter_map(|op| op.symbol).collect() };
    let (mut before, mut gone) = (symbols(root), FxHashSet::default());
    loop {
        let mut stays = |op: &Op| {
            let is_orphan = !op.is_terminator && op.references.iter().any(|it| gone.contains(it));
            let stays = !is_orphan && !sites.contains(&(op.id, 0));
            for result in op.results.iter().filter(|_| !stays && repair.reuses_arguments) {
                let heir = op.operands.iter().find(|operand| operand.ty == result.ty);
                repair.heirs.extend(heir.map(|&heir| (result.id, heir)));
            }
            stays
        };
        root.walk_mut(&mut |op| op.blocks_mut().for_each(|block| block.ops.retain(&mut stays)));
        let after = symbols(root);
        gone = &before - &after;
        if gone.is_empty() {
            return;
        }
        before = after;
    }
}

fn hoist_children(parent: &mut Op, sites: &Sites, repair: &mut Repair, given: &mut Heirs) {
    for block in parent.blocks_mut() {
        for mut op in std::mem::take(&mut block.ops) {
            let region = chosen(op.id, op.regions.len(), sites).last();
            let Some(mut body) = region.and_then(|index| op.regions[index].pop()) else {
                block.ops.push(op);
                continue;
            };
            given.extend(dataflow::passed(&body, &op.operands));
            let yielded = body.ops.pop_if(|last| last.is_terminator).map(|it| it.operands);
            let pairs = op.results.iter().rev().zip(yielded.iter().flatten().rev());
            repair.heirs.extend(pairs.filter(|it| it.0.ty == it.1.ty).map(|it| (it.0.id, *it.1)));
            block.ops.append(&mut body.ops);
        }
    }
}

/// A function becomes a declaration, which may not be public.
fn empty_regions(op: &mut Op, sites: &Sites, stock: Stock) {
    for index in chosen(op.id, op.regions.len(), sites) {
        op.regions[index].clear();
        if op.symbol.is_some() && op.signature().is_some() {
            let private = Entry::Visibility(stock.private);
            let visibility = op.entries_mut().find(|it| matches!(it, Entry::Visibility(_)));
            match visibility {
                Some(entry) => *entry = private,
                None => op.attributes.push(private),
            }
        }
    }
}
