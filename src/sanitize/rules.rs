//! The rules of each driver, applied to what one attempt has done.
//!
//! The greedy and the walk driver need to be told of every change, and take failure to mean that there
//! was none. A conversion undoes a pattern that fails, as far as it was told; and it moves ops and
//! redirects branches by itself, so there those do not count. A folder may change its own op alone.

#[cfg(test)]
mod tests;

use rustc_hash::{FxHashMap, FxHashSet};

use super::FindingKind;
use crate::events::{NodeFacts, Notice};
use crate::target::Addr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Driver {
    /// Or the walk driver.
    #[default]
    Greedy,
    Conversion,
    Folder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Result {
    Declined,
    /// For a folder, in place.
    Applied,
    /// A folder has given values.
    Folded,
}

/// In the order in which they are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum How {
    Erased,
    Modified,
    Moved,
    /// The blocks of the op, or their arguments.
    Blocks,
    Made,
}

/// A change to the op whose name lies at this address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change(pub How, pub Addr);

/// All that is known of one attempt. Ops and blocks go by their addresses.
#[derive(Default)]
pub struct Deeds {
    pub driver: Driver,
    pub op: Addr,
    /// Whether `notices` are all that the rewriter was told.
    pub hears: bool,
    pub notices: FxHashSet<(Notice, Addr)>,
    /// The ops that it has made and that live, with their names.
    pub made: FxHashMap<Addr, Addr>,
    /// The ops that it has destroyed. One that it had made itself is no change: if the driver knew of
    /// it, the driver's use of it is found.
    pub destroyed: Vec<Destroyed>,
    /// The nodes that differ, before and after.
    pub nodes: Vec<[Option<NodeFacts>; 2]>,
    /// Whether those are all.
    pub is_complete: bool,
}

pub struct Destroyed {
    pub at: Addr,
    pub name: Addr,
    pub was_announced: bool,
    pub was_made: bool,
}

/// The state after the attempt, and what else the rules need to read.
pub trait Reader {
    fn node(&self, at: Addr) -> Option<NodeFacts>;

    /// Whether two dictionaries of attributes differ only in what MLIR keeps there as a cache.
    fn differ_by_cache(&self, old: Addr, new: Addr) -> bool;
}

struct Judge<'a, R> {
    deeds: &'a Deeds,
    reader: &'a R,
    /// The nodes that differ, as they were.
    old: FxHashMap<Addr, NodeFacts>,
    /// Those that were not there.
    new: FxHashSet<Addr>,
    destroyed: FxHashSet<Addr>,
}

/// The rule that an attempt has broken, with the changes that break it.
pub fn judge(
    deeds: &Deeds,
    result: Result,
    reader: &impl Reader,
) -> Option<(FindingKind, Vec<Change>)> {
    let old = deeds.nodes.iter().filter_map(|it| it[0]).map(|it| (it.addr(), it)).collect();
    let destroyed = deeds.destroyed.iter().filter(|it| !it.was_made).map(|it| it.at).collect();
    let new = deeds
        .nodes
        .iter()
        .filter(|it| it[0].is_none())
        .filter_map(|it| Some(it[1]?.addr()))
        .collect();
    let judge = Judge { deeds, reader, old, new, destroyed };
    let mut changes = judge.changes();
    changes.sort();
    let only = |is_told: &dyn Fn(bool) -> bool| {
        changes.iter().filter(|it| is_told(it.1)).map(|it| it.0).collect::<Vec<_>>()
    };
    let (all, unannounced) = (only(&|_| true), only(&|is_announced| !is_announced));
    match result {
        Result::Declined => (!all.is_empty()).then_some((FindingKind::ChangedButFailed, all)),
        Result::Applied if all.is_empty() && judge.is_sure_of_no_change() => {
            Some((FindingKind::SucceededUnchanged, all))
        }
        _ => {
            let can_tell = deeds.hears || deeds.driver == Driver::Folder;
            (can_tell && !unannounced.is_empty())
                .then_some((FindingKind::UnannouncedChange, unannounced))
        }
    }
}

impl<R: Reader> Judge<'_, R> {
    fn was_told(&self, notice: Notice, at: Addr) -> bool {
        self.deeds.notices.contains(&(notice, at))
    }

    /// Whether the driver knows that it has to look at the op again.
    fn is_known(&self, op: Addr) -> bool {
        match self.deeds.driver {
            Driver::Folder => op == self.deeds.op,
            _ => [Notice::Modified, Notice::Inserted, Notice::Erased]
                .iter()
                .any(|&it| self.was_told(it, op)),
        }
    }

    /// Whether the op was there before, and still is.
    fn lasts(&self, op: Addr) -> bool {
        !self.deeds.made.contains_key(&op) && !self.destroyed.contains(&op)
    }

    fn name_of(&self, op: Addr) -> Addr {
        Addr(self.reader.node(op).or(self.old.get(&op).copied()).map_or(0, |it| it.op.name))
    }

    /// Each change, and whether it was announced.
    fn changes(&self) -> Vec<(Change, bool)> {
        let Deeds { driver, made, destroyed, nodes, is_complete, .. } = self.deeds;
        let erased = destroyed.iter().filter(|it| !it.was_made);
        let mut changes: Vec<_> =
            erased.map(|it| (Change(How::Erased, it.name), it.was_announced)).collect();
        // A conversion keeps some of the casts that it makes for a pattern.
        let is_in_ir = |op: Addr| match driver {
            Driver::Conversion => {
                self.was_told(Notice::Inserted, op) && self.reader.node(op).is_some()
            }
            _ if *is_complete => self.reader.node(op).is_some(),
            _ => self.was_told(Notice::Inserted, op),
        };
        let made = made.iter().filter(|it| is_in_ir(*it.0));
        changes.extend(made.map(|(_, &name)| (Change(How::Made, name), *driver != Driver::Folder)));
        for &[old, new] in nodes {
            // An op's memory may have gone to a block, or a block's to an op.
            let pairs = match old.zip(new).is_some_and(|it| it.0.is_block() != it.1.is_block()) {
                true => [[old, None], [None, new]],
                false => [[old, new], [None, None]],
            };
            for [old, new] in pairs {
                match old.or(new) {
                    Some(node) if node.is_block() => changes.extend(self.block_change(old, new)),
                    Some(node) if self.lasts(node.addr()) => {
                        changes.extend(self.op_changes(node, old, new))
                    }
                    _ => {}
                }
            }
        }
        changes
    }

    fn op_changes(
        &self,
        op: NodeFacts,
        old: Option<NodeFacts>,
        new: Option<NodeFacts>,
    ) -> Vec<(Change, bool)> {
        let (at, name, mut changes) = (op.addr(), Addr(op.op.name), Vec::new());
        let is_conversion = self.deeds.driver == Driver::Conversion;
        if let Some((old, new)) = old.zip(new) {
            let has_other_attributes = old.attributes != new.attributes
                && !self.reader.differ_by_cache(Addr(old.attributes), Addr(new.attributes));
            // One that does not roll back drops the uses of what it erases.
            let may_be_drivers = is_conversion && !self.destroyed.is_empty();
            if has_other_attributes
                || (old.own, old.op.location) != (new.own, new.op.location)
                || old.operands != new.operands && !may_be_drivers
                || old.successors != new.successors && !is_conversion
            {
                changes.push((Change(How::Modified, name), self.is_known(at)));
            }
        }
        if !is_conversion && self.has_moved(old, new) {
            let block = old.map(|it| Addr(it.list));
            // To take the ops of a block that goes, or to lose them with one that moves, harms no driver.
            let is_harmless =
                self.deeds.is_complete && block.is_none_or(|it| self.reader.node(it).is_none());
            let is_told = self.was_told(Notice::Inserted, at) || self.was_told(Notice::Erased, at);
            changes.push((
                Change(How::Moved, name),
                is_told || is_harmless || self.moves_with_block(old),
            ));
        }
        changes
    }

    /// Whether the block that it lay in was announced, or belonged to an op that has gone.
    fn moves_with_block(&self, old: Option<NodeFacts>) -> bool {
        old.is_some_and(|it| {
            [Notice::Inserted, Notice::Erased]
                .iter()
                .any(|&notice| self.was_told(notice, Addr(it.list)))
                || !self.lasts(Addr(it.parent))
        })
    }

    fn block_change(
        &self,
        old: Option<NodeFacts>,
        new: Option<NodeFacts>,
    ) -> Option<(Change, bool)> {
        let block = old.or(new)?.addr();
        let has_other_arguments = old.zip(new).is_some_and(|(old, new)| old.own != new.own);
        let has_moved = self.deeds.driver != Driver::Conversion && self.has_moved(old, new);
        let owners = [old, new].into_iter().flatten().map(|it| Addr(it.parent));
        let mut owners = owners.filter(|&op| self.lasts(op) && self.reader.node(op).is_some());
        let owner = owners.clone().next().filter(|_| has_other_arguments || has_moved)?;
        let is_told = [Notice::Inserted, Notice::Erased].iter().any(|&it| self.was_told(it, block));
        Some((
            Change(How::Blocks, self.name_of(owner)),
            is_told || owners.all(|op| self.is_known(op)),
        ))
    }

    /// Whether it lies elsewhere, and has not merely got or lost a neighbour.
    fn has_moved(&self, old: Option<NodeFacts>, new: Option<NodeFacts>) -> bool {
        let Some((old, new)) = old.zip(new) else { return true };
        if old.list != new.list || old.previous == new.previous || !self.deeds.is_complete {
            return old.list != new.list;
        }
        let before = |at: Addr| self.old.get(&at).copied().or_else(|| self.reader.node(at));
        let after = |at: Addr| self.reader.node(at);
        let has_stayed = |at: Addr| {
            self.lasts(at)
                && !self.was_told(Notice::Inserted, at)
                && before(at).zip(after(at)).is_some_and(|it| it.0.list == it.1.list)
                && !self.new.contains(&at)
        };
        let first_that_stayed = |start: NodeFacts, node: &dyn Fn(Addr) -> Option<NodeFacts>| {
            let earlier = std::iter::successors(Addr(start.previous).non_null(), |&at| {
                Addr(node(at)?.previous).non_null()
            });
            earlier
                .take(self.deeds.nodes.len() + self.deeds.notices.len() + 1)
                .find(|&at| has_stayed(at))
        };
        first_that_stayed(old, &before) != first_that_stayed(new, &after)
    }

    /// For an attempt in which no change was found.
    fn is_sure_of_no_change(&self) -> bool {
        let Deeds { driver, notices, made, is_complete, op, .. } = self.deeds;
        // What lies outside the scan, or behind a property's pointer, is not seen.
        let is_seen = |at: Addr| match self.reader.node(at) {
            Some(node) => node.owns_memory == 0,
            None => self.deeds.destroyed.iter().any(|it| it.at == at) || !is_complete && at == *op,
        };
        match driver {
            Driver::Conversion => {
                *is_complete && notices.is_empty() && made.is_empty() && self.deeds.nodes.is_empty()
            }
            Driver::Folder => is_seen(*op),
            Driver::Greedy => {
                (*is_complete || !notices.is_empty()) && notices.iter().all(|it| is_seen(it.1))
            }
        }
    }
}
