//! The whole module at any moment.
//!
//! A step has only the IR of its own op. So the module is put together from the nearest state of the
//! outermost op, and in that the latest state of each op that a pass has run on since.

use rustc_hash::FxHashMap;

use super::{Ir, Result, Step, Trace, Version};
use crate::diff::Diff;

/// The start or the end of a step.
#[derive(Clone, Copy)]
pub struct Moment<'t> {
    pub step: &'t Step,
    pub is_end: bool,
}

impl<'t> Moment<'t> {
    pub fn before(step: &'t Step) -> Self {
        Self { step, is_end: false }
    }

    pub fn after(step: &'t Step) -> Self {
        Self { step, is_end: true }
    }

    pub(super) fn version(self) -> Option<Version> {
        if self.is_end { self.step.after } else { self.step.before }
    }
}

/// The states of each op that a pass of one pipeline ran on, by its id, with their places among the moments.
type Timeline = FxHashMap<u64, Vec<(usize, Version)>>;

impl Trace {
    /// All of them in order. A step starts just before the first step within it does.
    pub(super) fn moments(&self) -> Vec<Moment<'_>> {
        let steps = self.steps();
        let (mut moments, mut has_begun) = (Vec::new(), vec![false; steps.len() + 1]);
        for step in steps {
            let first = moments.len();
            let chain = std::iter::successors(Some(step), |it| steps.get(it.parent? - 1));
            let new = chain.take_while(|it| !std::mem::replace(&mut has_begun[it.number], true));
            moments.extend(new.map(Moment::before));
            moments[first..].reverse();
            moments.push(Moment::after(step));
        }
        moments
    }

    /// The outermost op at that moment, with large constants shortened.
    pub(super) fn module(&self, at: Moment) -> Result<Ir> {
        let step = at.step;
        let lacks =
            |why: &str| self.lacks(format!("the module around step {}: {why}", step.number));
        let own = if at.is_end { self.after(step)? } else { self.before(step)? };
        if self.recording().symbol.is_some() {
            return Err(lacks("it was recorded with --symbol"));
        }
        if step.depth == 0 {
            return self.ir_shortened(own);
        }
        let mut moments = self.moments();
        moments.retain(|it| it.step.pipeline == step.pipeline);
        let mut timeline = Timeline::default();
        let mut places = FxHashMap::default();
        for (place, moment) in moments.iter().enumerate() {
            places.insert((moment.step.number, moment.is_end), place);
            let states = timeline.entry(moment.step.anchor.id).or_default();
            states.extend(moment.version().map(|version| (place, version)));
        }
        let now = places[&(step.number, at.is_end)];
        let root = moments.iter().find(|it| it.step.depth == 0);
        let state = root.and_then(|root| nearest(&timeline[&root.step.anchor.id], now));
        let state = state.or(self.index.pipelines.get(&step.pipeline).map(|&it| (usize::MAX, it)));
        let state = state.ok_or_else(|| lacks("its pipeline has no state of the outermost op"))?;
        let mut module = self.compose(&timeline, state, now, 0)?;
        if !module.ops.iter().any(|op| op.id == step.anchor.id) {
            return Err(lacks(&match step.parent {
                Some(parent) => format!("its op was not in the IR that step {parent} was given"),
                None => "its op is in no recorded state of the outermost op".into(),
            }));
        }
        // What a pass does itself, between the passes that it runs, shows only at its end.
        for &Moment { step: running, .. } in moments[..now].iter().filter(|it| !it.is_end) {
            let end = places[&(running.number, true)];
            if end <= now || !running.changed || running.number == step.number {
                continue;
            }
            let latest = nearest(&timeline[&running.anchor.id], end - 1);
            let Some((latest, after)) = latest.zip(running.after) else { continue };
            let by_others = self.compose(&timeline, latest, end - 1, 0)?;
            if !Diff::between(by_others.side(), self.ir_shortened(after)?.side()).is_empty() {
                module.warnings.push(format!(
                    "step {} ({}) was running, and what it had itself changed by then may be missing",
                    running.number,
                    running.pass.title()
                ));
            }
        }
        if !self.recording().only.is_empty() {
            let why = "the trace was recorded with --only, so other ops may be as they were earlier or later";
            module.warnings.push(why.into());
        }
        Ok(module)
    }

    /// The state from the moment `then`, with each op in it as it is `now`.
    fn compose(
        &self,
        timeline: &Timeline,
        (then, version): (usize, Version),
        now: usize,
        depth: usize,
    ) -> Result<Ir> {
        /// Deeper than any nest of pass managers.
        const DEEPEST: usize = 64;
        let ir = self.ir_shortened(version)?;
        let (mut parts, mut index, mut held) = (Vec::new(), 1, 0);
        while let Some(op) = ir.ops.get(index).filter(|_| depth < DEEPEST) {
            let state = timeline.get(&op.id).and_then(|states| nearest(states, now));
            let is_nearer = |&(at, _): &(usize, Version)| match then <= now {
                true => then < at && at <= now,
                false => at < then,
            };
            let Some(state) = state.filter(is_nearer) else {
                index += 1;
                continue;
            };
            let part = self.compose(timeline, state, now, depth + 1)?;
            held += part.text.len() + size_of_val(&part.ops[..]);
            self.check_held(held)?;
            parts.push((index, part));
            index = ir.subtree(index).end;
        }
        Ok(ir.spliced(parts))
    }
}

/// The last state up to `now`, or else the first.
fn nearest(states: &[(usize, Version)], now: usize) -> Option<(usize, Version)> {
    states.get(states.partition_point(|it| it.0 <= now).saturating_sub(1)).copied()
}
