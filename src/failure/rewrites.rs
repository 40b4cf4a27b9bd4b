//! Whether the patterns of a pass that has not ended are getting anywhere.
//!
//! That a pattern applies again and again shows nothing: it may have many ops to work on. A cycle
//! needs IR that comes back to a state that it had, or that grows while each rewrite works on what
//! an earlier one made.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::Fingerprint;
use crate::target::Addr;

/// How often a state must come. The greedy driver goes over the same IR up to ten times, so fewer
/// will do only if the IR changes in between.
const RETURNS: usize = 12;
const RETURNS_WITH_CHANGES: usize = 3;
/// How many rewrites must each have worked on the result of the one before: to be sure at once, and
/// once time is up.
const GENERATIONS: usize = 256;
const GENERATIONS_AT_END: usize = 16;

#[derive(Default)]
pub struct Rewrites {
    /// How often each pattern was tried, and on which ops.
    attempts: FxHashMap<String, (usize, FxHashSet<Addr>)>,
    applied: Vec<Rewrite>,
    /// The ops after the latest rewrite. `None` before the first attempt.
    ops: Option<FxHashMap<Addr, OpState>>,
    /// By the IR's hash and the place of the op that was rewritten, the rewrites that gave it.
    states: FxHashMap<(u64, Option<usize>), Vec<usize>>,
}

struct Rewrite {
    pattern: String,
    /// The rewrite that made its op, and how long that chain is.
    parent: Option<usize>,
    generation: usize,
    state: (u64, Option<usize>),
    size: usize,
    op_count: usize,
}

#[derive(Clone, Copy)]
struct OpState {
    index: usize,
    name: Addr,
    maker: Option<usize>,
}

pub struct Cycle {
    /// In the order in which they apply.
    pub patterns: Vec<String>,
    /// If the IR grows, the ops that it had at first and at last.
    pub growth: Option<[usize; 2]>,
}

impl Rewrites {
    pub fn tried(&mut self, pattern: &str, op: Addr, ir: impl FnOnce() -> Option<Fingerprint>) {
        let (count, ops) = self.attempts.entry(pattern.into()).or_default();
        *count += 1;
        ops.insert(op);
        if self.ops.is_none() {
            self.ops = ir().map(|ir| op_states(&ir, |_, _| None));
        }
    }

    /// `ir` is what the pattern has left.
    pub fn applied(&mut self, pattern: String, op: Addr, ir: &Fingerprint) {
        let (before, number) = (self.ops.take().unwrap_or_default(), self.applied.len());
        // An op that is new since the last rewrite is a fold's, which went on from that.
        let parent = before.get(&op).map_or(number.checked_sub(1), |op| op.maker);
        let state = (ir.hash, before.get(&op).map(|op| op.index));
        self.ops = Some(op_states(ir, |at, name| {
            let old = before.get(&at).filter(|old| old.name == name && at != op);
            old.map_or(Some(number), |old| old.maker)
        }));
        self.states.entry(state).or_default().push(number);
        let generation = parent.map_or(0, |parent| self.applied[parent].generation + 1);
        let (size, op_count) = (ir.size, ir.ops.len());
        self.applied.push(Rewrite { pattern, parent, generation, state, size, op_count });
    }

    pub fn count(&self) -> usize {
        self.applied.len()
    }

    /// How often a pattern was tried, and how often it applied.
    pub fn counts_of(&self, pattern: &str) -> (usize, usize) {
        let tried = self.attempts.get(pattern).map_or(0, |it| it.0);
        (tried, self.applied.iter().filter(|it| it.pattern == pattern).count())
    }

    /// Whether a pattern has applied, or they were tried on other ops and not just on the same.
    pub fn has_progress(&self) -> bool {
        let tried: usize = self.attempts.values().map(|it| it.0).sum();
        let distinct: usize = self.attempts.values().map(|it| it.1.len()).sum();
        !self.applied.is_empty() || tried < distinct * RETURNS
    }

    /// Whether the latest rewrite shows the first sign of a cycle.
    pub fn may_be_cycle(&self) -> bool {
        self.applied.last().is_some_and(|it| it.generation > 1 || self.states[&it.state].len() > 1)
    }

    /// The cycle that the latest rewrite is part of. Less evidence will do if no more can be had.
    pub fn cycle(&self, is_at_end: bool) -> Option<Cycle> {
        self.recurrence(is_at_end).or_else(|| self.growth(is_at_end))
    }

    fn recurrence(&self, is_at_end: bool) -> Option<Cycle> {
        let last = self.applied.last()?;
        let returns = &self.states[&last.state];
        let round = &self.applied[returns.iter().nth_back(1)? + 1..];
        let changes = round.iter().any(|it| it.state.0 != last.state.0);
        let needed = if is_at_end && changes { RETURNS_WITH_CHANGES } else { RETURNS };
        (returns.len() >= needed).then(|| Cycle { patterns: names(round.iter()), growth: None })
    }

    fn growth(&self, is_at_end: bool) -> Option<Cycle> {
        let needed = if is_at_end { GENERATIONS_AT_END } else { GENERATIONS };
        // Each round may leave a few ops for other patterns to work on.
        let recent = self.applied.iter().rev().take(GENERATIONS_AT_END);
        let last = recent.max_by_key(|it| it.generation).filter(|it| it.generation >= needed)?;
        let chain: Vec<_> =
            std::iter::successors(Some(last), |it| Some(&self.applied[it.parent?])).collect();
        // A long round goes up and down, so the peaks of its thirds are compared.
        let thirds = chain.chunks(chain.len().div_ceil(3));
        let peaks: Vec<_> = thirds.filter_map(|part| part.iter().map(|it| it.size).max()).collect();
        peaks.is_sorted_by(|later, earlier| later > earlier).then(|| Cycle {
            patterns: names(chain[..chain.len() / 2].iter().rev().copied()),
            growth: Some([chain[chain.len() - 1].op_count, last.op_count]),
        })
    }
}

fn op_states(
    ir: &Fingerprint,
    maker: impl Fn(Addr, Addr) -> Option<usize>,
) -> FxHashMap<Addr, OpState> {
    let state = |(index, &(at, name))| (at, OpState { index, name, maker: maker(at, name) });
    ir.ops.iter().enumerate().map(state).collect()
}

/// Each once.
fn names<'r>(rewrites: impl Iterator<Item = &'r Rewrite>) -> Vec<String> {
    let mut seen = FxHashSet::default();
    rewrites.map(|it| &it.pattern).filter(|&name| seen.insert(name)).cloned().collect()
}
