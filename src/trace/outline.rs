//! A state of the IR, with what each op uses, as far as its text tells.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Ir;
use crate::diff::names::resolve;

pub struct Outline {
    pub ir: Ir,
    /// For each of its ops.
    pub details: Vec<Details>,
    /// The index of each op, by its id.
    pub indices: FxHashMap<u64, usize>,
}

#[derive(Clone, Default)]
pub struct Details {
    pub parent: Option<usize>,
    /// A hash of its own lines, without the names of values and blocks.
    pub shape: u64,
    pub operands: SmallVec<[Operand; 2]>,
    /// Its own lines, as ranges of the text.
    lines: SmallVec<[Range<usize>; 1]>,
}

#[derive(Clone, Copy)]
pub struct Operand {
    /// The index of the op whose result it is, or whose region it is an argument of.
    pub op: usize,
    pub is_result: bool,
    /// Which of that op's own lines defines it, and which name of that line it is.
    place: (usize, usize),
}

impl Outline {
    pub fn of(ir: Ir) -> Self {
        let mut details = vec![Details::default(); ir.ops.len()];
        let mut around = Vec::new();
        for (index, op) in ir.ops.iter().enumerate() {
            around.truncate(op.depth as usize);
            details[index].parent = around.last().copied();
            around.push(index);
        }
        let (lines, owners) = (resolve(&ir.text), ir.owners());
        // For each line, which of its op's it is, and how many results it names.
        let (mut facts, mut start) = (Vec::with_capacity(lines.len()), 0);
        for (line, owner) in lines.iter().zip(&owners) {
            let body = line.text.trim_start();
            let results = body.split_once(" = ").filter(|_| body.starts_with('%'));
            let own = owner.map_or(0, |owner| details[owner].lines.len());
            facts.push((own, results.map_or(0, |it| it.0.matches('%').count())));
            if let Some(it) = owner.map(|owner| &mut details[owner]) {
                it.shape = FxBuildHasher.hash_one((it.shape, line.shape));
                it.lines.push(start..start + line.text.len());
            }
            start += line.text.len() + 1;
        }
        for (number, (line, owner)) in lines.iter().zip(&owners).enumerate() {
            let Some(owner) = *owner else { continue };
            for (at, name) in line.names.iter().enumerate().filter(|it| it.1.text.starts_with('%'))
            {
                let (line, place) = name.definition;
                if let Some(op) = owners[line].filter(|_| name.definition != (number, at)) {
                    let (own, results) = facts[line];
                    let (is_result, place) = (own == 0 && place < results, (own, place));
                    details[owner].operands.push(Operand { op, is_result, place });
                }
            }
        }
        drop(lines);
        let indices = ir.ops.iter().map(|op| op.id).zip(0..).collect();
        Self { ir, details, indices }
    }

    /// The lines of the op at this index, without those of the ops in it.
    pub fn lines(&self, index: usize) -> impl Iterator<Item = &str> {
        self.details[index].lines.iter().filter_map(|range| self.ir.text.get(range.clone()))
    }

    pub fn has(&self, id: u64) -> bool {
        self.indices.contains_key(&id)
    }

    /// For each op of a `later` state that has only been made again, the index here of the op that it
    /// stands for. Both have the same text, location and parent, and use the same values.
    pub fn made_again(&self, later: &Self) -> FxHashMap<usize, usize> {
        let mut gone = FxHashMap::<_, VecDeque<_>>::default();
        for index in (0..self.details.len()).filter(|&it| !later.has(self.ir.ops[it].id)) {
            gone.entry(self.likeness(index, Some, true)).or_default().push_back(index);
        }
        let (mut pairs, mut heirs) = (FxHashMap::default(), FxHashMap::default());
        for (index, op) in later.ir.ops.iter().enumerate().filter(|it| !self.has(it.1.id)) {
            let earlier =
                |it: usize| self.indices.get(&later.ir.ops[it].id).or(pairs.get(&it)).copied();
            let is_free = |it: &usize| !heirs.contains_key(it) && !later.has(self.ir.ops[*it].id);
            // A clone's operands may have been replaced by others, as those of an op that stays may.
            let is_copied = |&old: &usize| {
                let mut operands =
                    self.details[old].operands.iter().zip(&later.details[index].operands);
                is_free(&old)
                    && self.likeness(old, Some, false) == later.likeness(index, earlier, false)
                    && operands
                        .all(|(old, new)| is_free(&old.op) || earlier(new.op) == Some(old.op))
            };
            let original = op.origin.clone_of.as_ref().and_then(|it| self.indices.get(&it.0));
            let old = original.copied().filter(is_copied).or_else(|| {
                let queue = gone.get_mut(&Some(later.likeness(index, earlier, true)?))?;
                std::iter::from_fn(|| queue.pop_front()).find(is_free)
            });
            if let Some(old) = old {
                pairs.insert(index, old);
                heirs.insert(old, index);
            }
        }
        pairs
    }

    /// A hash of an op, in which `rename` gives the index of each other op, unless it has none for one.
    fn likeness(
        &self,
        index: usize,
        rename: impl Fn(usize) -> Option<usize>,
        with_operands: bool,
    ) -> Option<u64> {
        let (op, Details { parent, shape, operands, .. }) =
            (&self.ir.ops[index], &self.details[index]);
        let own = FxBuildHasher.hash_one((&op.name, &op.location, shape, rename((*parent)?)?));
        operands.iter().filter(|_| with_operands).try_fold(own, |hash, operand| {
            let op = if operand.op == index { usize::MAX } else { rename(operand.op)? };
            Some(FxBuildHasher.hash_one((hash, op, operand.place)))
        })
    }
}
