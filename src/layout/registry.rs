//! Tells a context from a later one in its place.
//!
//! Layouts know classes by the addresses of their abstracts. A new context, as for each chunk of
//! `--split-input-file`, often gets the old one's address and some of its memory, in another order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::census::{CONTEXT_WORDS, Census};
use super::llvm::DenseMap;
use crate::target::{Addr, Target};

/// What a context had registered when its layouts were chosen.
#[derive(Default)]
pub(super) struct Registry {
    /// The offsets of its tables of abstracts in the `MLIRContextImpl`.
    tables: Vec<u64>,
    /// By `TypeID`.
    abstracts: FxHashMap<Addr, Addr>,
    places: FxHashSet<Addr>,
    /// The type `i1`, and the offset at which it is cached.
    boolean: Option<(Addr, u64)>,
}

impl Registry {
    pub fn of(target: &dyn Target, context: Addr, census: &Census, boolean: Option<Addr>) -> Self {
        let Ok(start) = target.pointer(context) else { return Self::default() };
        let offsets = || (0..CONTEXT_WORDS).map(|word| word * 8);
        let tables: Vec<_> =
            offsets().filter(|&offset| census.table_fields.contains(&(start + offset))).collect();
        let abstracts: FxHashMap<_, _> = entries(target, start, &tables).collect();
        let offset_of = |ty| offsets().find(|&offset| target.pointer(start + offset) == Ok(ty));
        let boolean = boolean.and_then(|ty| Some((ty, offset_of(ty)?)));
        Self { tables, places: abstracts.values().copied().collect(), abstracts, boolean }
    }

    /// Whether the context now has any of that elsewhere. More classes are no sign of that, and nor is
    /// memory that cannot be read.
    pub fn has_moved(&self, target: &dyn Target, context: Addr) -> bool {
        let Ok(start) = target.pointer(context) else { return false };
        let is_storage = |at| target.pointer(at).is_ok_and(|it| self.places.contains(&it));
        let has_other_boolean = self.boolean.is_some_and(|(was, offset)| {
            target.pointer(start + offset).is_ok_and(|now| now != was && is_storage(now))
        });
        has_other_boolean
            || entries(target, start, &self.tables).any(|(id, now)| match self.abstracts.get(&id) {
                Some(&was) => now != was,
                None => self.places.contains(&now),
            })
    }
}

/// Each `TypeID` in these tables, with its abstract.
fn entries(target: &dyn Target, start: Addr, tables: &[u64]) -> impl Iterator<Item = (Addr, Addr)> {
    let maps = tables.iter().flat_map(move |&offset| DenseMap::readings(target, start + offset));
    let buckets = maps.flat_map(move |map| map.occupied(target, 2));
    buckets.filter_map(move |(bucket, value)| Some((target.pointer(bucket).ok()?, value)))
}
