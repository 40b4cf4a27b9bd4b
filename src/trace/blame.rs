//! Gives an op that a pass has only made again the origin of the op that it stands for.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::outline::Outline;
use super::{Ir, Origin, Result, Trace};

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
            let kept: FxHashSet<_> = after.ops.iter().map(|op| op.id).collect();
            let gone = before.ops.iter().filter(|op| !kept.contains(&op.id));
            let gone: FxHashSet<_> = gone.map(|op| &op.name).collect();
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
                let later = origin.modified.take().filter(|change| change.step != Some(number));
                *origin = Origin {
                    modified: later.or(old.origin.modified.clone()),
                    ..old.origin.clone()
                };
                if let Some(step) = origin.step.filter(|&step| step < number) {
                    made.entry(step).or_default().push((index, old.id));
                }
            }
        }
        Ok(ir)
    }
}
