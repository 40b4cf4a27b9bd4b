//! Which step of one trace is which of the other.
//!
//! Steps are paired as their keys pair them, by their pass and the path of their op. But a pass that
//! was added would shift the counts in the later keys, so the passes on each path are aligned as the
//! lines of a diff are, from the outermost op inwards.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::noise::Noise;
use crate::traces::Step;

type Path<'t> = Vec<&'t str>;
/// Some steps of each trace.
pub type Sides<'t> = [Vec<&'t Step>; 2];

pub struct Pairing<'t> {
    pub pairs: Vec<[&'t Step; 2]>,
    /// The steps that stand at one place in the two traces, and have no like in the other. Those on a
    /// symbol that the other lacks are left out.
    pub gaps: Vec<Sides<'t>>,
    /// By side and number, each step's place in an order that does not depend on threads.
    ranks: [Vec<(usize, usize)>; 2],
    /// Whether the first steps of both ran in the same outermost op.
    pub begin_alike: bool,
}

impl<'t> Pairing<'t> {
    pub fn of(noise: &[Noise<'t>; 2]) -> Self {
        let steps = noise.each_ref().map(|it| it.trace.steps());
        let paths = paths(noise);
        let mut by_path = BTreeMap::<&[&str], Sides>::new();
        for side in 0..2 {
            for (step, path) in steps[side].iter().zip(&paths[side]) {
                by_path.entry(path).or_default()[side].push(step);
            }
        }
        let (mut pairs, mut gaps) = (Vec::<[&Step; 2]>::new(), Vec::new());
        let mut paired = FxHashMap::default();
        let renamed: FxHashSet<_> = noise[1].renamed.values().collect();
        // A path comes after those that it starts with.
        for (path, sides) in by_path {
            let is_shared = |name: &&str| {
                noise[0].survey.has_symbol(name) == noise[1].survey.has_symbol(name)
                    || renamed.contains(name)
            };
            let is_shared = sides.iter().all(|it| !it.is_empty()) || path.iter().all(is_shared);
            let outer: Vec<_> =
                (1..path.len()).filter_map(|len| paired.get(&path[..len])).collect();
            // No step is paired across a pair of steps on an op around its own.
            let mut stretches = BTreeMap::<usize, Sides>::new();
            for (side, steps) in sides.into_iter().enumerate() {
                for step in steps {
                    let passed = |range: &&std::ops::Range<usize>| {
                        pairs[(*range).clone()].partition_point(|it| it[side].number < step.number)
                    };
                    stretches.entry(outer.iter().map(passed).sum()).or_default()[side].push(step);
                }
            }
            let first = pairs.len();
            for [a, b] in stretches.into_values() {
                let mut next = (0, 0);
                for (ours, theirs) in align(&a, &b).into_iter().chain([(a.len(), b.len())]) {
                    if is_shared && next != (ours, theirs) {
                        gaps.push([a[next.0..ours].to_vec(), b[next.1..theirs].to_vec()]);
                    }
                    pairs.extend(a.get(ours).zip(b.get(theirs)).map(|(&a, &b)| [a, b]));
                    next = (ours + 1, theirs + 1);
                }
            }
            paired.insert(path, first..pairs.len());
        }

        let mut ranks = steps.map(|steps| vec![(0, 0); steps.len() + 1]);
        let [a, b] = [0, 1].map(|side| order(steps[side], &paths[side]));
        a.iter().zip(1..).for_each(|(step, rank)| ranks[0][step.number] = (rank, 0));
        let partners: FxHashMap<_, _> = pairs.iter().map(|[a, b]| (b.number, a.number)).collect();
        let mut rank = (0, 0);
        for step in b {
            rank = partners.get(&step.number).map_or((rank.0, rank.1 + 1), |&it| ranks[0][it]);
            ranks[1][step.number] = rank;
        }
        let [ours, theirs] = paths.each_ref().map(|paths| paths.first().map(|path| path[0]));
        Self { pairs, gaps, ranks, begin_alike: ours == theirs }
    }

    /// The place of the earlier of these steps.
    pub fn rank(&self, steps: [Option<&Step>; 2]) -> Option<(usize, usize)> {
        (0..2).filter_map(|side| Some(self.ranks[side][steps[side]?.number])).min()
    }
}

/// The indices of the steps of one pass at one place.
fn align(a: &[&Step], b: &[&Step]) -> Vec<(usize, usize)> {
    let [ours, theirs] = [a, b].map(|it| it.iter().map(|it| it.pass.title()).collect::<Vec<_>>());
    let runs = capture_diff_slices(Algorithm::Myers, &ours, &theirs);
    let runs = runs.iter().map(|run| run.as_tag_tuple()).filter(|run| run.0 == DiffTag::Equal);
    let mut pairs: Vec<_> = runs.flat_map(|(_, ours, theirs)| ours.zip(theirs)).collect();
    // Where a pass now runs twice, the step that did the work stands for the old one.
    for at in 0..pairs.len() {
        let start = at.checked_sub(1).map_or((0, 0), |at| (pairs[at].0 + 1, pairs[at].1 + 1));
        let (end, (i, j)) = (pairs.get(at + 1).copied().unwrap_or((a.len(), b.len())), pairs[at]);
        let mut others = (start.0..end.0).map(|i| (i, j)).chain((start.1..end.1).map(|j| (i, j)));
        let both_changed =
            |&(i, j): &(usize, usize)| ours[i] == theirs[j] && a[i].changed && b[j].changed;
        if a[i].changed != b[j].changed {
            pairs[at] = others.find(both_changed).unwrap_or((i, j));
        }
    }
    pairs
}

/// That of each step, with the second trace's names as the first has them.
fn paths<'t>(noise: &[Noise<'t>; 2]) -> [Vec<Path<'t>>; 2] {
    /// Deeper than any nest of pass managers.
    const DEEPEST: usize = 64;
    let has_keys = noise.iter().all(|it| it.trace.recording().rewrites);
    let mut paths = noise.each_ref().map(|noise| {
        let path = |step: &'t Step| -> Path {
            let path = step.path().filter(|_| has_keys);
            let path = path.or(step.anchor.symbol.as_deref()).unwrap_or(&step.anchor.name);
            let names = path.splitn(DEEPEST, '/');
            names.map(|name| noise.renamed.get(name).copied().unwrap_or(name)).collect()
        };
        noise.trace.steps().iter().map(path).collect::<Vec<_>>()
    });
    // A module without a name goes by its first symbol, which may be another in each.
    let own_roots = |side: usize| -> Vec<&'t str> {
        let mut seen: FxHashSet<_> = paths[1 - side].iter().map(|path| path[0]).collect();
        paths[side]
            .iter()
            .map(|path| path[0])
            .filter(|root| has_keys && seen.insert(root))
            .collect()
    };
    let roots: FxHashMap<_, _> = own_roots(1).into_iter().zip(own_roots(0)).collect();
    paths[1].iter_mut().for_each(|path| path[0] = roots.get(path[0]).copied().unwrap_or(path[0]));
    paths
}

/// The steps pass by pass, and within a pass op by op, whichever thread was quicker.
fn order<'t>(steps: &'t [Step], paths: &[Path]) -> Vec<&'t Step> {
    let mut pipelines = BTreeMap::<_, Vec<_>>::new();
    steps.iter().for_each(|step| pipelines.entry(step.pipeline).or_default().push(step));
    pipelines.values().flat_map(|steps| order_within(steps, paths, 1)).collect()
}

/// The same for steps whose paths share their first `level` names.
fn order_within<'t>(steps: &[&'t Step], paths: &[Path], level: usize) -> Vec<&'t Step> {
    let (inner, mut ordered) = (|step: &Step| paths[step.number - 1].get(level), Vec::new());
    for run in steps.chunk_by(|a, b| inner(a).is_some() == inner(b).is_some()) {
        if inner(run[0]).is_none() {
            ordered.extend(run);
            continue;
        }
        let mut by_op = FxHashMap::<_, Vec<_>>::default();
        run.iter().for_each(|&step| by_op.entry(inner(step)).or_default().push(step));
        let mut all = Vec::new();
        for steps in by_op.into_values() {
            let op = steps.iter().map(|step| step.anchor.id).min();
            let steps = order_within(&steps, paths, level + 1).into_iter().enumerate();
            all.extend(steps.map(|(place, step)| ((place, op), step)));
        }
        all.sort_by_key(|it| it.0);
        ordered.extend(all.into_iter().map(|it| it.1));
    }
    ordered
}
