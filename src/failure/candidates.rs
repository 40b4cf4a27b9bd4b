//! The reproducers that are worth trying for a failure in a pass, smallest first.
//!
//! The first is the failing pass alone. Then come the passes before it, which may have left a stale
//! analysis, and then the same for each pass or adaptor around it. Each holds the whole root: the
//! op that a pass was given is grafted into what the passes around it were given.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use super::steps::Steps;
use super::texts::Past;
use crate::events::Call;
use crate::ir::{Capture, Operation, Restorer, Snapshot};
use crate::print::{Options, is_adaptor};
use crate::reproduce::{BlobCache, Candidate};
use crate::target::Addr;

/// Once the candidates have this much text, only the last, which goes furthest back, is added.
const MAX_TEXT: u64 = 256 << 20;

/// A candidate whose IR has been placed, and is yet to be printed.
pub struct Plan {
    op: Addr,
    /// What the first pass was given.
    given: Arc<Capture>,
    passes: Vec<Addr>,
    verifies: bool,
}

/// Places the IR of each candidate for a failure in `step`.
pub fn plan(
    snapshot: &Snapshot,
    steps: &Steps,
    step: &Rc<Call>,
    restorer: &mut Restorer,
) -> Vec<Plan> {
    let mut plans = Vec::new();
    for call in step.chain() {
        let Some((sequence, op)) = steps.of(call).zip(snapshot.operation(call.op)) else {
            continue;
        };
        // A pass may change the IR between the pipelines that it runs, and destroy their passes.
        let is_plain = call.parent.as_ref().is_some_and(|it| only_nests(snapshot, it));
        let starts = sequence.given.iter().rev().take(if is_plain { usize::MAX } else { 1 });
        for (index, given) in starts {
            let placed = within_given(steps, call, given, op, restorer)
                .or_else(|| within_root(given, op, restorer));
            plans.extend(placed.map(|op| Plan {
                op,
                given: given.clone(),
                passes: sequence.passes[*index..].into(),
                verifies: call.verifies(),
            }));
        }
    }
    plans
}

/// Whether the call is a pass manager's or an adaptor's, which do nothing but run passes.
pub fn only_nests(snapshot: &Snapshot, call: &Call) -> bool {
    let pass = call.pass().zip(snapshot.operation(call.op));
    call.is_pipeline()
        || pass.is_some_and(|(pass, op)| is_adaptor(op.context(), pass, call.returns_to))
}

/// Places `given` in the root as the passes around `call` were given it.
fn within_given(
    steps: &Steps,
    call: &Rc<Call>,
    given: &Capture,
    op: Operation,
    restorer: &mut Restorer,
) -> Option<Addr> {
    let mut layers = vec![given];
    for outer in op.ancestors().skip(1) {
        let on_outer = call.chain().find(|it| it.op == outer.addr() && it.is_pass());
        layers.extend(on_outer.and_then(|it| steps.given(it)).map(|capture| &**capture));
    }
    if layers.last()?.root() != op.ancestors().last()?.addr() {
        return None;
    }
    restorer.place_within(&layers)
}

/// Places `given` in the root as it is now.
fn within_root(given: &Capture, op: Operation, restorer: &mut Restorer) -> Option<Addr> {
    restorer.place_within(&[given, &Capture::of(op.ancestors().last()?)])
}

/// Prints the plans. `options` include locations, which passes read too.
pub fn print(
    past: &Past,
    options: Options,
    plans: &[Plan],
    reduces: bool,
) -> io::Result<Vec<Candidate>> {
    let (mut candidates, mut bytes, mut blobs) = (Vec::new(), 0, BlobCache::default());
    for (index, plan) in plans.iter().enumerate() {
        if bytes > MAX_TEXT && index + 1 < plans.len() {
            continue;
        }
        let then = past.at(&plan.given);
        let view = then.as_ref().unwrap_or(&past.now);
        let renderer = &view.renderer.with(options);
        match Operation::at(&view.cx, plan.op) {
            Ok(op) => {
                let Plan { passes, verifies, .. } = plan;
                candidates
                    .push(Candidate::new(op, renderer, passes, *verifies, reduces, &mut blobs)?);
            }
            Err(damage) => log::warn!("what a pass was given cannot be read: {damage}"),
        }
        bytes += candidates.last().map_or(0, |candidate| candidate.file.ir.size());
    }
    candidates.sort_by_key(|candidate| (!candidate.is_sound, candidate.gap.is_some()));
    Ok(candidates)
}
