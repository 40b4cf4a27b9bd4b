//! The rewrites of a step and the links of lineage. There may be millions, so both are columns of
//! small numbers, which pack well.

use std::sync::Arc;

use serde::Serialize;

use crate::print::short_pattern_name;
use crate::traces::lineage::{Dropped, Evidence, Graph};
use crate::traces::{Rewritten, Table};

/// A column in which each number is given by its difference from the one before.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Deltas {
    differences: Vec<i64>,
    #[serde(skip)]
    last: i64,
}

impl Deltas {
    fn push(&mut self, number: u64) {
        self.differences.push((number as i64).wrapping_sub(self.last));
        self.last = number as i64;
    }
}

#[derive(Default, Serialize)]
pub struct Rewrites {
    strings: Vec<String>,
    has_other_changes: bool,
    /// For each rewrite: its pattern, its op's name, whether it was rolled back, and how many lines it has.
    heads: Vec<[u32; 4]>,
    /// For each of those lines: its side, then its mark and its remark from 1 or else 0, and how far
    /// away the rewrite is that the remark names.
    lines: Vec<[i64; 4]>,
    /// The numbers of the lines that are no marks, before and after the step.
    numbers: [Deltas; 2],
}

impl Rewrites {
    pub fn of(all: &Rewritten) -> Self {
        let (mut it, mut strings) = (Self::default(), Table::<String>::default());
        let mut patterns = rustc_hash::FxHashMap::<Arc<str>, u32>::default();
        for rewrite in &all.rewrites {
            let first = it.lines.len();
            for op in all.touched(rewrite) {
                let mut text = |text: String| i64::from(strings.index(&text)) + 1;
                let (side, words) = (op.is_after, op.remark.map_or(0, |it| text(it.0.into())));
                let by = op.remark.and_then(|it| it.1);
                let by = by.map_or(0, |by| by as i64 - rewrite.number as i64);
                if op.lines.is_empty() {
                    it.lines.push([side.into(), text(op.mark()), words, by]);
                }
                for (at, &line) in op.lines.iter().enumerate() {
                    it.lines.push([side.into(), 0, if at == 0 { words } else { 0 }, by]);
                    it.numbers[usize::from(side)].push(line as u64);
                }
            }
            let pattern = *(patterns.entry(rewrite.pattern.clone()))
                .or_insert_with_key(|name| strings.index(&short_pattern_name(name)));
            let (name, lines) =
                (strings.index(&rewrite.op.name.to_string()), it.lines.len() - first);
            it.heads.push([pattern, name, rewrite.rolled_back.into(), lines as u32]);
        }
        Self { strings: strings.items, has_other_changes: all.has_other_changes, ..it }
    }
}

/// The links that make an op or change it in place, in the order of time.
#[derive(Default, Serialize)]
pub struct Links<'g> {
    causes: Vec<Cause<'g>>,
    names: Vec<&'g str>,
    /// For each link: its cause, and how many ops it leads from and to.
    heads: Vec<[u32; 3]>,
    /// For each link, or 0.
    rewrites: Deltas,
    /// The ops that they lead from, and those that they lead to.
    ids: [Deltas; 2],
    name_indices: [Vec<u32>; 2],
    /// A link's index, an op's id, and what was dropped.
    dropped: Vec<(usize, u64, &'g Dropped)>,
    inputs: Deltas,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Cause<'g> {
    step: Option<usize>,
    pass: Option<&'g str>,
    pattern: Option<std::borrow::Cow<'g, str>>,
    evidence: Evidence,
}

impl<'g> Links<'g> {
    pub fn of(graph: &'g Graph) -> Self {
        let (mut it, mut names) = (Self::default(), Table::<&str>::default());
        let mut causes = Table::<Option<Cause>>::default();
        for link in graph.links.iter().filter(|link| link.made > 0) {
            let (cause, rewrite) = (&link.cause, link.cause.rewrite.as_ref());
            let cause = causes.index(&Some(Cause {
                step: cause.step,
                pass: cause.pass.as_deref(),
                pattern: rewrite.map(|it| (&*it.1).into()),
                evidence: cause.evidence,
            }));
            it.dropped.extend(link.dropped.iter().map(|(id, what)| (it.heads.len(), *id, what)));
            it.heads.push([cause, link.from.len() as u32, link.made as u32]);
            it.rewrites.push(rewrite.map_or(0, |it| it.0 as u64));
            for (side, ops) in [&link.from[..], &link.to[..link.made]].into_iter().enumerate() {
                for op in ops {
                    it.ids[side].push(op.id);
                    it.name_indices[side].push(names.index(&&*op.name));
                }
            }
        }
        graph.inputs.iter().for_each(|&id| it.inputs.push(id));
        let short = |it: Cause<'g>| Cause {
            pattern: it.pattern.as_deref().map(|name| short_pattern_name(name).into()),
            ..it
        };
        let causes = causes.items.into_iter().flatten().map(short).collect();
        Self { causes, names: names.items, ..it }
    }
}
