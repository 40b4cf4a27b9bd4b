//! What a report needs of the step that holds a culprit.
//!
//! The two deciding trials differ by the culprit alone. So its diff is that of the step's two
//! results, both of which are whole IR, even in a conversion.

use std::io;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::gate::{Rule, Scene, Step};
use crate::events::rewrites::Rewrite;
use crate::events::{Actor, CallEnd, CopiedOp, IrCopy, OpRef, Request};
use crate::ir::{Capture, Context, Entity, Location, Operation, Restorer, ValueKind};
use crate::print::{self, PassName, Remarks, Renderer};
use crate::save::Spool;
use crate::target::Addr;
use crate::target::live::procfs;
use crate::triage::{SourceLine, position};

/// The size of a constant that a diff leaves out.
const ELIDED_FROM: u64 = 64;

pub struct Wanted {
    pub step: Arc<str>,
    /// That of the last rewrite before the cut, if that is the culprit.
    pub rule: Option<Rule>,
}

#[derive(Default)]
pub struct Evidence {
    pub pass: Option<PassName>,
    /// The name of the step's op, and the symbol that it defines.
    pub anchor: Option<(String, Option<String>)>,
    /// That op as the step left it, and the whole module around it.
    pub text: Option<String>,
    pub module: Option<Spool>,
    /// The op of the rewrite, or the one that the step changed.
    pub op: Option<OpEvidence>,
    /// The file and the line of the pattern's code.
    pub pattern_source: Option<String>,
    /// Why any of it is missing.
    pub failure: Option<String>,
}

pub struct OpEvidence {
    pub name: Arc<str>,
    pub location: Arc<str>,
    /// `model.mlir:3:8`
    pub position: Option<String>,
    pub source: Option<SourceLine>,
    pub is_erased: bool,
}

pub struct Collector<'a> {
    wanted: &'a Wanted,
    options: print::Options,
    evidence: Evidence,
}

impl<'a> Collector<'a> {
    pub fn new(wanted: &'a Wanted, options: print::Options) -> Self {
        Self { wanted, options, evidence: Evidence::default() }
    }

    pub fn finish(self) -> Evidence {
        self.evidence
    }

    fn is_for(&self, step: &Step) -> bool {
        step.key == self.wanted.step
    }

    /// For a request after the cut.
    pub fn asked(&mut self, scene: &mut Scene, request: &Request) {
        // Patterns outside a pass have no result, so their IR is taken as soon as they are cut off.
        if self.is_for(scene.step) && !scene.step.call.is_pass() && self.evidence.text.is_none() {
            let root =
                Operation::at(scene.cx, request.op.addr).ok().and_then(|op| op.ancestors().last());
            self.print(root, root);
        }
    }

    /// For the last rewrite before the cut.
    pub fn rewrote(&mut self, scene: &mut Scene, rewrite: &Rewrite) {
        if self.is_for(scene.step) && self.wanted.rule.is_some() {
            let is_erased = rewrite.erased.iter().any(|it| it.id == rewrite.op.id);
            self.evidence.op = Some(describe(scene, rewrite.op, is_erased));
            if let Actor::Pattern(name) = &rewrite.by {
                self.evidence.pattern_source =
                    scene.follower.pattern_source(scene.step.call.pid, scene.cx, name);
            }
        }
    }

    pub fn ended(&mut self, scene: &mut Scene, end: &CallEnd) {
        let (step, call) = (scene.step, &scene.step.call);
        if !self.is_for(step) {
            return;
        }
        self.evidence.pass = Some(step.pass.clone());
        self.evidence.anchor = call.names.as_ref().map(|it| (it.op.clone(), it.symbol.clone()));
        let Some((given, result)) = call.given.as_ref().zip(end.result.as_ref()) else { return };
        if self.wanted.rule.is_none() {
            let before = scene.follower.context_over(call, given);
            let op = before.and_then(|before| changed_op(&before, given, result));
            self.evidence.op = op.map(|op| describe(scene, op, false));
        }

        // Other threads are at work on its neighbours, so those are taken as they were given to the
        // passes around it.
        let live = scene.follower.hold(call.pid);
        let mut restorer = Restorer::new(live.program().shared_target());
        let given_at =
            |op: &Addr| call.chain().find(|it| it.op == *op && it.is_pass())?.given.as_ref();
        let outer = call.ancestors.iter().filter_map(given_at).map(|it| &*it.capture);
        let layers: Vec<&Capture> = [&*result.capture].into_iter().chain(outer).collect();
        let has_root = layers.last().map(|it| it.root()) == call.ancestors.last().copied();
        let placed = has_root.then(|| restorer.place_within(&layers)).flatten();
        let program = scene.follower.snapshot(call.pid, restorer.finish()).program().clone();
        let cx = scene.cx.later(program);
        let op = Operation::at(&cx, placed.unwrap_or(call.op)).ok();
        self.print(op, op.and_then(|op| [op].into_iter().chain(op.ancestors()).last()));
    }

    fn print(&mut self, op: Option<Operation>, root: Option<Operation>) {
        let whole = Renderer::new(self.options);
        let brief = whole.with(print::Options {
            locations: false,
            elide: Some(ELIDED_FROM),
            ..self.options
        });
        let mut print = || {
            let (op, root) =
                op.zip(root).ok_or_else(|| io::Error::other("its op cannot be read"))?;
            self.evidence.text = Some(brief.listing(op, false)?.text);
            let dump =
                |out: &mut Spool| whole.dump(Entity::Operation(root), &Remarks::default(), out);
            self.evidence.module = Some(Spool::of(dump)?.0);
            Ok::<_, io::Error>(())
        };
        self.evidence.failure = print().err().map(|error| error.to_string());
    }
}

fn describe(scene: &mut Scene, op: OpRef, is_erased: bool) -> OpEvidence {
    let (cx, pid) = (scene.cx, scene.step.call.pid);
    let location = Location::new(cx, op.location);
    OpEvidence {
        name: scene.op_name(op),
        location: scene.location(op),
        position: position(location),
        source: SourceLine::at(location, cx.target().process(), &procfs::path(pid, "cwd")),
        is_erased,
    }
}

/// The one op that a step has moved, changed or erased, or else the innermost that holds all of them.
/// An op that was merely given the replacements of erased values does not count. `before` reads `given`.
fn changed_op(before: &Context, given: &IrCopy, result: &IrCopy) -> Option<OpRef> {
    let (old_parents, new_parents) = (parents(&given.ops), parents(&result.ops));
    let parent_id = |ops: &[CopiedOp], parent: Option<usize>| parent.map(|it| ops[it].op.id);
    let now: FxHashMap<_, _> = (result.ops.iter().zip(new_parents))
        .map(|(it, parent)| (it.op.id, (it.digest, parent_id(&result.ops, parent))))
        .collect();
    let erased = given.ops.iter().filter(|it| !now.contains_key(&it.op.id));
    let erased: FxHashSet<_> = erased.map(|it| it.op.addr).collect();
    let used_erased = |op: Addr| {
        let operands = Operation::at(before, op).and_then(Operation::operands);
        operands.into_iter().flatten().any(|it| {
            matches!(it.and_then(|it| it.value().kind()),
                Ok(ValueKind::Result { owner, .. }) if erased.contains(&owner.addr()))
        })
    };
    let is_changed = |&index: &usize| {
        let it = &given.ops[index];
        now.get(&it.op.id).is_none_or(|&(digest, parent)| {
            parent != parent_id(&given.ops, old_parents[index])
                || it.digest.is_rewritten_as(digest)
                || it.digest != digest && !used_erased(it.op.addr)
        })
    };
    let chain = |index: usize| std::iter::successors(Some(index), |&it| old_parents[it]);
    let common = (0..given.ops.len()).filter(is_changed).reduce(|a, b| {
        let around: Vec<_> = chain(a).collect();
        chain(b).find(|it| around.contains(it)).unwrap_or(0)
    });
    given.ops.get(common.unwrap_or(0)).map(|it| it.op)
}

/// The index of the op around each.
fn parents(ops: &[CopiedOp]) -> Vec<Option<usize>> {
    let mut open = Vec::new();
    let parent = |(index, it): (usize, &CopiedOp)| {
        open.truncate(it.depth as usize);
        let parent = open.last().copied();
        open.push(index);
        parent
    };
    ops.iter().enumerate().map(parent).collect()
}
