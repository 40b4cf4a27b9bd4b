//! The numbers of values and blocks, assigned in the order in which MLIR assigns them.
//!
//! MLIR numbers a whole region, then the regions of its ops, the last first. So the values
//! inside any one op get consecutive numbers, and once it is known how many each op holds, each
//! can be numbered and printed on its own.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};
use std::sync::Mutex;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::draft::Draft;
use super::lock;
use crate::ir::{Block, Entity, Operation, Region, Value, ValueKind};
use crate::layout::Quirk;
use crate::target::{Addr, Window};

/// An op that holds more ops than this is printed in pieces.
pub const LARGE: u64 = 8192;

/// The next numbers to give out.
#[derive(Clone, Copy, Default)]
pub struct Counters {
    values: u32,
    arguments: u32,
}

/// How much lies inside an op.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub ops: u64,
    numbers: Counters,
}

impl Extent {
    fn plus(self, other: Self) -> Self {
        Self { ops: self.ops + other.ops, numbers: self.numbers.plus(other.numbers) }
    }
}

impl Counters {
    fn plus(self, other: Self) -> Self {
        Self {
            values: self.values.wrapping_add(other.values),
            arguments: self.arguments.wrapping_add(other.arguments),
        }
    }
}

fn take(counter: &mut u32) -> u32 {
    std::mem::replace(counter, counter.wrapping_add(1))
}

#[derive(Clone, Copy)]
pub enum Name {
    /// `%arg3`
    Argument(u32),
    /// `%3`
    Single(u32),
    /// `%3#1`
    Grouped(u32, u32),
}

impl Draft {
    #[inline]
    pub fn value_name(&mut self, name: Name) {
        match name {
            Name::Argument(_) => self.text("%arg"),
            _ => self.push(b'%'),
        }
        let (Name::Argument(number) | Name::Single(number) | Name::Grouped(number, _)) = name;
        self.number(number);
        if let Name::Grouped(_, index) = name {
            self.push(b'#');
            self.number(index);
        }
    }
}

/// Scatters pages, but keeps the addresses of one page together. Ops mostly lie in the order of
/// the text, so the table of a huge function is then read in runs, not missed at every op.
#[derive(Default)]
struct PageHasher(u64);

impl Hasher for PageHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(self.0.rotate_left(8) ^ u64::from(byte)));
    }

    #[inline]
    fn write_u64(&mut self, addr: u64) {
        const TAG: u64 = 0x7f << 57;
        let bucket = FxBuildHasher.hash_one(addr >> 12).wrapping_add(addr >> 5 & 0x7f);
        // The table picks a bucket by the low bits, and tells neighbours apart by the top seven.
        self.0 = bucket & !TAG | addr.wrapping_mul(0x9e37_79b9_7f4a_7c15) & TAG;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

type ByAddress<V> = HashMap<Addr, V, BuildHasherDefault<PageHasher>>;

#[derive(Default)]
pub struct Names {
    values: ByAddress<Name>,
    blocks: ByAddress<u32>,
    /// For the ops whose insides were skipped: where their numbers start.
    starts: FxHashMap<Addr, Counters>,
    /// The operands and successors that must get no name, since what they use is gone.
    pub dangling: FxHashSet<Addr>,
    /// Whether those are looked for in the ops that are numbered.
    finds_dangling: bool,
}

/// What one pass over a root finds, on all cores.
#[derive(Default)]
pub struct Survey {
    /// Of the ops that lie directly in a large op. Empty if the root is not large.
    pub extents: FxHashMap<Addr, Extent>,
    dangling: FxHashSet<Addr>,
}

impl Names {
    /// Numbers `op`'s results and all inside it, except inside the ops that `skip` measures.
    pub fn of<'c>(op: Operation<'c>, skip: impl Fn(Operation<'c>) -> Option<Extent>) -> Self {
        Self { finds_dangling: true, ..Self::default() }.number(op, skip)
    }

    /// The same for a root, less the insides of the ops that can be numbered on their own.
    pub fn of_surveyed(root: Operation, survey: &Survey) -> Self {
        let is_small = |op: Operation| survey.extents.get(&op.addr()).filter(|it| it.ops <= LARGE);
        Self { dangling: survey.dangling.clone(), ..Self::default() }
            .number(root, |op| is_small(op).copied())
    }

    fn number<'c>(self, op: Operation<'c>, skip: impl Fn(Operation<'c>) -> Option<Extent>) -> Self {
        let (mut names, mut counters) = (self, Counters::default());
        names.number_results(op, &mut counters);
        let is_unique = op.context().quirks().get(Quirk::UniqueValueNumbers).holds;
        names.number_inside(op, if is_unique { counters } else { Counters::default() }, skip);
        names
    }

    /// Numbers a block that no op holds, and the rest of its region if it has one.
    pub fn of_stray(block: Block) -> Self {
        let mut names = Self { finds_dangling: true, ..Self::default() };
        let (mut counters, mut nested) = (Counters::default(), Vec::new());
        match block.parent() {
            Ok(Some(region)) => {
                names.number_blocks(region.blocks().flatten(), &mut counters, &mut nested)
            }
            _ => names.number_blocks([block], &mut counters, &mut nested),
        }
        nested.into_iter().rfold(counters, |next, op| names.number_inside(op, next, |_| None));
        names
    }

    /// Numbers the inside of an op that other names skipped.
    pub fn number_skipped(&mut self, op: Operation, start: Counters) {
        self.number_inside(op, start, |_| None);
    }

    pub fn clear(&mut self) {
        // Clearing takes as long as the table is large, so one large op must not leave it so.
        let (values, blocks) = (self.values.len(), self.blocks.len());
        self.values.clear();
        self.values.shrink_to(4 * values);
        self.blocks.clear();
        self.blocks.shrink_to(4 * blocks);
    }

    #[inline]
    pub fn value(&self, value: Value) -> Option<Name> {
        self.values.get(&value.addr()).copied()
    }

    pub fn block(&self, block: Block) -> Option<u32> {
        self.blocks.get(&block.addr()).copied()
    }

    pub fn start(&self, op: Operation) -> Option<Counters> {
        self.starts.get(&op.addr()).copied()
    }

    fn number_inside<'c>(
        &mut self,
        outermost: Operation<'c>,
        mut counters: Counters,
        skip: impl Fn(Operation<'c>) -> Option<Extent>,
    ) -> Counters {
        enum Pending<'c> {
            Region(Region<'c>),
            Skipped(Addr, Extent),
        }
        let is_unique = outermost.context().quirks().get(Quirk::UniqueValueNumbers).holds;
        let regions = |op: Operation<'c>| op.regions().into_iter().flatten().map(Pending::Region);
        let mut pending: Vec<_> = regions(outermost).map(|region| (region, counters)).collect();
        let mut nested = Vec::new();
        while let Some((next, inherited)) = pending.pop() {
            if !is_unique {
                counters = inherited;
            }
            match next {
                Pending::Skipped(op, extent) => {
                    self.starts.insert(op, counters);
                    counters = counters.plus(extent.numbers);
                }
                Pending::Region(region) => {
                    self.number_blocks(region.blocks().flatten(), &mut counters, &mut nested)
                }
            }
            for op in nested.drain(..).filter(|&op| op != outermost) {
                match skip(op) {
                    Some(extent) => pending.push((Pending::Skipped(op.addr(), extent), counters)),
                    None => pending.extend(regions(op).map(|region| (region, counters))),
                }
            }
        }
        counters
    }

    fn number_blocks<'c>(
        &mut self,
        blocks: impl IntoIterator<Item = Block<'c>>,
        counters: &mut Counters,
        nested: &mut Vec<Operation<'c>>,
    ) {
        for (block, index) in blocks.into_iter().zip(0..) {
            self.blocks.insert(block.addr(), index);
            for argument in block.arguments().unwrap_or_default() {
                let name = match index {
                    0 => Name::Argument(take(&mut counters.arguments)),
                    _ => Name::Single(take(&mut counters.values)),
                };
                self.values.insert(argument.addr(), name);
            }
            let mut memory = Window::new(block.context().target());
            for op in block.operations().flatten() {
                self.number_results(op, counters);
                if self.finds_dangling {
                    op.find_dangling_uses(&mut memory, &mut self.dangling);
                }
                if op.num_regions() > 0 {
                    nested.push(op);
                }
            }
        }
    }

    #[inline]
    fn number_results(&mut self, op: Operation, counters: &mut Counters) {
        if op.num_results() == 0 {
            return;
        }
        let number = take(&mut counters.values);
        for (result, index) in op.results().into_iter().flatten().zip(0..) {
            let name = match op.num_results() {
                1 => Name::Single(number),
                _ => Name::Grouped(number, index),
            };
            self.values.insert(result.addr(), name);
        }
    }
}

/// The block around `entity` that no op holds, unless a function comes first. A conversion unlinks
/// blocks, and a builder fills a region before it makes the op.
pub fn stray_block(entity: Entity<'_>) -> Option<Block<'_>> {
    let inner = match entity {
        Entity::Operation(op) if op.is_function() => return None,
        Entity::Operation(op) => op.block()?,
        Entity::Block(block) => block,
        Entity::Region(region) => region.blocks().next()?.ok()?,
        Entity::Value(value) => match value.kind().ok()? {
            ValueKind::Result { owner, .. } => owner.block()?,
            ValueKind::Argument { owner, .. } => owner,
        },
        _ => return None,
    };
    let outer = match inner.parent_op().ok()? {
        Some(op) => Some(op.enclosing_function()).filter(|top| !top.is_function())?.block()?,
        None => inner,
    };
    outer.parent_op().ok()?.is_none().then_some(outer)
}

impl Survey {
    pub fn of(root: Operation) -> Self {
        let survey = Mutex::default();
        measure_inside(root, root, &survey);
        std::mem::take(&mut lock(&survey))
    }
}

fn measure_inside<'c>(op: Operation<'c>, root: Operation<'c>, survey: &Mutex<Survey>) -> Extent {
    /// With fewer ops that have regions, threads cost more than they save.
    const WORTH_THREADS: usize = 32;
    let (mut own, mut nested, mut dangling) = (Extent::default(), Vec::new(), FxHashSet::default());
    let mut memory = Window::new(op.context().target());
    for region in op.regions().unwrap_or_default() {
        for (index, block) in region.blocks().flatten().enumerate() {
            let count = block.arguments().map_or(0, |arguments| arguments.len() as u32);
            let (values, arguments) = if index == 0 { (0, count) } else { (count, 0) };
            own.numbers = own.numbers.plus(Counters { values, arguments });
            for child in block.operations().flatten() {
                own.ops += 1;
                child.find_dangling_uses(&mut memory, &mut dangling);
                own.numbers.values = own.numbers.values.wrapping_add(child.num_results().min(1));
                if child.num_regions() > 0 && child != root {
                    nested.push(child);
                }
            }
        }
    }
    let inside = |&child: &Operation<'c>| {
        stacker::maybe_grow(256 << 10, 8 << 20, || measure_inside(child, root, survey))
    };
    let parts: Vec<Extent> = match nested.len() >= WORTH_THREADS {
        true => nested.par_iter().map(inside).collect(),
        false => nested.iter().map(inside).collect(),
    };
    let total = parts.iter().fold(own, |sum, &part| sum.plus(part));
    if total.ops > LARGE {
        lock(survey).extents.extend(nested.iter().map(|child| child.addr()).zip(parts));
    }
    if !dangling.is_empty() {
        lock(survey).dangling.extend(dangling);
    }
    total
}
