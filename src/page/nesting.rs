//! Which of the steps' ops lie in which, and from that the size of the whole IR at each step.

use rustc_hash::FxHashMap;

use crate::traces::{Anchor, Ir, Step};

/// Deeper than any pipeline. It also ends a cycle, which ops that trade places could make.
const MAX_DEPTH: usize = 32;

pub struct Nesting<'t> {
    /// By op id, as is `parents`.
    anchors: FxHashMap<u64, &'t Anchor>,
    parents: FxHashMap<u64, u64>,
}

impl<'t> Nesting<'t> {
    pub fn new(steps: &'t [Step]) -> Self {
        let anchors = steps.iter().map(|step| (step.anchor.id, &step.anchor)).collect();
        Self { anchors, parents: FxHashMap::default() }
    }

    /// Learns from one state of the IR.
    pub fn see(&mut self, ir: &Ir) {
        let mut open = Vec::<(u32, u64)>::new();
        for op in &ir.ops {
            while open.pop_if(|(depth, _)| *depth >= op.depth).is_some() {}
            if self.anchors.contains_key(&op.id) {
                if let Some(&(_, parent)) = open.last() {
                    self.parents.entry(op.id).or_insert(parent);
                }
                open.push((op.depth, op.id));
            }
        }
    }

    /// The step's op, and then those around it that some step ran on.
    pub fn outwards(&self, step: &'t Step) -> impl Iterator<Item = &'t Anchor> {
        let parent = |it: &&Anchor| self.anchors.get(self.parents.get(&it.id)?).copied();
        std::iter::successors(Some(&step.anchor), parent).take(MAX_DEPTH)
    }

    /// After each step, how many ops there are in all the ops that its pipeline runs passes on.
    ///
    /// A step on an outermost op gives that op's size. Between two such, and before the first,
    /// the steps on ops inside it give the differences.
    pub fn totals(&self, steps: &'t [Step]) -> Vec<usize> {
        let root = |step: &'t Step| (step.pipeline, self.outwards(step).last().map(|it| it.id));
        let size = |step: &'t Step| {
            let version = step.after.or(step.before);
            version.filter(|_| root(step).1 == Some(step.anchor.id)).map(|it| it.ops as i128)
        };
        let whole = |step: &Step| {
            step.after.zip(step.before).map_or(0, |(new, old)| new.ops as i128 - old.ops as i128)
        };
        // What a pass's own pipeline did has been counted when the pass ends.
        let mut growths: Vec<i128> = steps.iter().map(whole).collect();
        for step in steps {
            step.parent.iter().for_each(|parent| growths[parent - 1] -= whole(step));
        }

        // Going backwards leaves the size that each outermost op started with.
        let mut sizes = FxHashMap::<_, i128>::default();
        for (step, growth) in steps.iter().zip(&growths).rev() {
            let known = sizes.entry(root(step)).or_default();
            *known = size(step).unwrap_or(*known) - growth;
        }
        let mut totals = FxHashMap::<u64, i128>::default();
        sizes.iter().for_each(|(root, size)| *totals.entry(root.0).or_default() += size);
        let total_after = |(step, growth): (&'t Step, i128)| {
            let known = sizes.entry(root(step)).or_default();
            let change = size(step).map_or(growth, |size| size - *known);
            *known += change;
            let total = totals.entry(step.pipeline).or_default();
            *total += change;
            usize::try_from(*total).unwrap_or(0)
        };
        steps.iter().zip(growths).map(total_after).collect()
    }
}
