//! Gives an op that a pass has only made again the origin of the op that it stands for.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::Outline;
use super::{Ir, Op, Origin, Result, Trace};

impl Trace {
    /// Each step is read at most once, from the last backwards.
    pub fn keep_origins(&self, mut ir: Ir) -> Result<Ir> {
        // Without rewrites, a trace is not sure which op is which.
        if !self.recording().rewrites {
            return Ok(ir);
        }
        // By the step that made it, the index of each op and the id that it had then.
        let mut made = BTreeMap::<usize, Vec<(usize, u64)>>::new();
        for (index, op) in ir.ops.iter().enumerate() {
            op.origin.step.inspect(|&step| made.entry(step).or_default().push((index, op.id)));
        }
        while let Some((number, ops)) = made.pop_last() {
            let step = self.step(number)?;
            let Some((before, after)) = step.before.zip(step.after) else { continue };
            let (before, after) = (self.ir_shortened(before)?, self.ir_shortened(after)?);
            let gone = names_gone(&before, &after);
            if !ops.iter().any(|it| gone.contains(&ir.ops[it.0].name)) {
                continue;
            }
            let (before, after) = (Outline::of(before), Outline::of(after));
            let pairs = before.made_again(&after);
            for (index, id) in ops {
                let Some(&old) = after.indices.get(&id).and_then(|new| pairs.get(new)) else {
                    continue;
                };
                let (old, origin) = (&before.ir.ops[old], &mut ir.ops[index].origin);
                *origin = origin.standing_for(&old.origin);
                if let Some(step) = origin.step.filter(|&step| step < number) {
                    made.entry(step).or_default().push((index, old.id));
                }
            }
        }
        Ok(ir)
    }
}

/// The same for all states at once. By id, each op that was only made again, with the id and the origin
/// of the first op that it stands for.
#[derive(Default)]
pub struct KeptOrigins(FxHashMap<u64, (u64, Origin)>);

impl KeptOrigins {
    pub fn of(trace: &Trace) -> Result<Self> {
        let mut kept = Self::default();
        for step in trace.steps().iter().filter(|_| trace.recording().rewrites) {
            let Some((before, after)) = step.before.zip(step.after).filter(|it| it.0 != it.1)
            else {
                continue;
            };
            let (before, after) = (trace.ir_shortened(before)?, trace.ir_shortened(after)?);
            let is_made = |op: &Op| op.origin.step == Some(step.number);
            let gone = names_gone(&before, &after);
            if !after.ops.iter().any(|op| is_made(op) && gone.contains(&op.name)) {
                continue;
            }
            let (before, after) = (Outline::of(before), Outline::of(after));
            for (new, old) in before.made_again(&after) {
                if is_made(&after.ir.ops[new]) {
                    kept.0.insert(after.ir.ops[new].id, kept.first(&before.ir.ops[old]));
                }
            }
            trace.check_held(kept.0.len() * size_of::<Origin>())?;
        }
        Ok(kept)
    }

    /// The id that the op had in the step that made it, and its origin.
    pub fn first(&self, op: &Op) -> (u64, Origin) {
        let Some((id, old)) = self.0.get(&op.id) else { return (op.id, op.origin.clone()) };
        (*id, op.origin.standing_for(old))
    }
}

impl Origin {
    /// `old`, with any change that came after this one's step.
    fn standing_for(&self, old: &Self) -> Self {
        let later = self.modified.clone().filter(|change| change.step != self.step);
        Self { modified: later.or(old.modified.clone()), ..old.clone() }
    }
}

fn names_gone<'i>(before: &'i Ir, after: &Ir) -> FxHashSet<&'i Arc<str>> {
    let kept: FxHashSet<_> = after.ops.iter().map(|op| op.id).collect();
    before.ops.iter().filter(|op| !kept.contains(&op.id)).map(|op| &op.name).collect()
}
