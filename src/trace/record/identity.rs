//! Which op is which from one state to the next, and what made each.
//!
//! An op is known by its address, which the allocator gives to another once it is erased. Where
//! creations are seen, that settles it. Otherwise an op is the one that was there before if it has
//! the same name and location, and is marked as uncertain if little else speaks for that.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::ir::{Block, Operation};
use crate::target::Addr;
use crate::traces::Origin;

/// The ops of one process.
#[derive(Default)]
pub struct Ops {
    known: FxHashMap<Addr, Known>,
    /// Whether every creation is told to [`Self::created`].
    pub sees_creations: bool,
}

struct Known {
    id: u64,
    /// `None` until a step is found to have made it.
    origin: Option<Arc<Origin>>,
    /// `None` until it is first looked at: a new op is not finished yet.
    traits: Option<Traits>,
}

/// What an op is, apart from its regions and its place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Traits {
    pub name: Addr,
    pub location: Addr,
    /// A hash of its attributes, properties and result types, and of how many operands it has.
    own: u64,
    /// Hashes of its operands and successors, in their order and in any.
    operands: u64,
    operand_set: u64,
}

/// An op of a state.
pub struct Row {
    pub addr: Addr,
    pub id: u64,
    pub name: Addr,
    pub location: Addr,
    pub depth: u32,
    pub origin: Arc<Origin>,
}

/// Gives the ids of ops, for all processes.
#[derive(Default)]
pub struct Ids(u64);

impl Ids {
    fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

impl Traits {
    pub fn of(op: Operation) -> Self {
        let (mut own, mut operands, mut operand_set) =
            (FxHasher::default(), FxHasher::default(), 0u64);
        op.attributes().addr().hash(&mut own);
        own.write(&op.property_bytes().unwrap_or_default());
        for result in op.results().into_iter().flatten() {
            result.ty().ok().map(|ty| ty.addr()).hash(&mut own);
        }
        let values = op.operands().into_iter().flatten().flatten().map(|it| it.value().addr());
        let blocks = op.successors().into_iter().flatten().flatten().map(|it| it.block().addr());
        for used in values.chain(blocks) {
            own.write_u8(1);
            operands.write_u64(used.0);
            operand_set = operand_set.wrapping_add(used.0.wrapping_mul(used.0.rotate_left(29)));
        }
        let (name, location) = (op.name().addr, op.location().addr());
        Self { name, location, own: own.finish(), operands: operands.finish(), operand_set }
    }

    /// Whether it was changed itself, and not merely given the replacements of its operands.
    fn is_rewritten_as(&self, now: &Self) -> bool {
        self.own != now.own || self.operands != now.operands && self.operand_set == now.operand_set
    }
}

/// What cannot be read is hashed as such, and is marked when it is printed.
fn hash_block(block: Block, hash: &mut FxHasher) {
    block.addr().hash(hash);
    for argument in block.arguments().unwrap_or_default() {
        let (ty, location) = (argument.ty().ok(), argument.location().ok());
        (argument.addr(), ty.map(|it| it.addr()), location.map(|it| it.addr())).hash(hash);
    }
}

impl Origin {
    pub(super) fn of_input() -> Self {
        Self {
            step: None,
            pass: None,
            pattern: None,
            certain: true,
            clone_of: None,
            modified: None,
        }
    }

    fn modified_by(&self, by: &Self, certain: bool) -> Arc<Self> {
        let modified = Some(Arc::new(Self { certain, ..by.clone() }));
        Arc::new(Self { modified, certain: self.certain && certain, ..self.clone() })
    }
}

impl Ops {
    /// The ops in `root` in the order of the text, and a hash of all that its text and origins
    /// depend on. What is new or changed is put down to `by`.
    ///
    /// With `is_unwatched`, anything may have happened since the last look.
    pub fn sketch(
        &mut self,
        root: Operation,
        by: &Arc<Origin>,
        is_unwatched: bool,
        ids: &mut Ids,
    ) -> (Vec<Row>, u64) {
        let (mut rows, mut hash) = (Vec::<Row>::new(), FxHasher::default());
        let (mut blocks, mut doubted) = (FxHashMap::<Addr, u32>::default(), Vec::new());
        let (mut is_all_new, mut dangling) = (false, FxHashSet::default());
        for op in root.walk() {
            let (addr, now) = (op.addr(), Traits::of(op));
            let block = op.block().filter(|_| op != root).map(|block| block.addr());
            let depth = block.and_then(|block| blocks.get(&block).copied()).unwrap_or(0);
            if op.num_regions() > 0 {
                for region in op.regions().into_iter().flatten() {
                    region.addr().hash(&mut hash);
                    for inner in region.blocks().flatten() {
                        blocks.insert(inner.addr(), depth + 1);
                        hash_block(inner, &mut hash);
                    }
                }
            }
            op.find_dangling_uses(&mut dangling);

            let is_sure = self.sees_creations && !is_unwatched;
            let is_same = |was: Traits| match is_unwatched {
                true => {
                    (was.name, was.location) == (now.name, now.location)
                        && (op == root || was.own == now.own)
                }
                false => was.name == now.name && (is_sure || was.location == now.location),
            };
            let is_known = !is_all_new
                && self.known.get(&addr).is_some_and(|it| it.traits.map_or(is_sure, is_same));
            is_all_new |= is_unwatched && op == root && !is_known;
            if !is_known {
                self.known.insert(addr, Known { id: ids.next(), origin: None, traits: None });
            }
            let Some(known) = self.known.get_mut(&addr) else { continue };
            let origin = known.origin.get_or_insert_with(|| by.clone());
            match known.traits.replace(now) {
                Some(was) if was.is_rewritten_as(&now) && by.pass.is_some() => {
                    // A step that goes on with its own op has not rewritten anybody's.
                    *origin = match origin.step == by.step {
                        true => origin.clone(),
                        false => origin.modified_by(by, is_sure || op.num_regions() > 0),
                    };
                }
                Some(was) if !is_sure && was.operands != now.operands => doubted.push(rows.len()),
                _ => {}
            }
            let (id, origin) = (known.id, origin.clone());
            (id, now, block, Arc::as_ptr(&origin)).hash(&mut hash);
            rows.push(Row { addr, id, name: now.name, location: now.location, depth, origin });
        }
        self.doubt(&mut rows, &doubted);
        dangling.iter().for_each(|operand| operand.hash(&mut hash));
        (rows, hash.finish())
    }

    /// An op with other operands than before may be another, unless its location is its own.
    fn doubt(&mut self, rows: &mut [Row], doubted: &[usize]) {
        let key = |row: &Row| (row.name, row.location);
        let mut counts: FxHashMap<_, u32> = doubted.iter().map(|&at| (key(&rows[at]), 0)).collect();
        for row in rows.iter().take_while(|_| !doubted.is_empty()) {
            counts.entry(key(row)).and_modify(|count| *count += 1);
        }
        for &at in doubted {
            let row = &mut rows[at];
            if counts[&key(row)] > 1 && row.origin.certain {
                row.origin = Arc::new(Origin { certain: false, ..Origin::clone(&row.origin) });
                self.known.entry(row.addr).and_modify(|it| it.origin = Some(row.origin.clone()));
            }
        }
    }

    /// Forgets the ops that a step has erased.
    pub fn bury(&mut self, before: &[Row], after: &[Row]) {
        let alive: FxHashSet<u64> = after.iter().map(|row| row.id).collect();
        for row in before.iter().filter(|row| !alive.contains(&row.id)) {
            if self.known.get(&row.addr).is_some_and(|known| known.id == row.id) {
                self.known.remove(&row.addr);
            }
        }
    }

    pub fn created(
        &mut self,
        addr: Addr,
        by: Option<Arc<Origin>>,
        copies: Option<Addr>,
        ids: &mut Ids,
    ) {
        let original = copies.and_then(|at| self.known.get(&at));
        let clone_of = original.and_then(|original| {
            let origin = original.origin.as_ref()?;
            let own = || Arc::new(Origin { modified: None, ..Origin::clone(origin) });
            Some((original.id, origin.clone_of.as_ref().map_or_else(own, |it| it.1.clone())))
        });
        let origin = by.map(|by| match clone_of {
            None => by,
            clone_of => Arc::new(Origin { clone_of, ..Origin::clone(&by) }),
        });
        self.known.insert(addr, Known { id: ids.next(), origin, traits: None });
    }

    /// The id of the op at `addr`, or 0 if it lies outside all that has been seen.
    pub fn id(&self, addr: Addr) -> u64 {
        self.known.get(&addr).map_or(0, |known| known.id)
    }

    /// Notes that a pattern has changed the op that it was tried on.
    pub fn rewritten(&mut self, addr: Addr, now: Traits, by: &Origin) {
        if let Some(Known { origin: Some(origin), traits, .. }) = self.known.get_mut(&addr) {
            (*origin, *traits) = (origin.modified_by(by, true), Some(now));
        }
    }
}
