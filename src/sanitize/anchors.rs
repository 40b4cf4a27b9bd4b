//! Finds what a pass has changed outside its own op.
//!
//! An adaptor changes nothing itself. So what it leaves must be what it was given, with each nested
//! op as its last pass left it; and each of those passes must be given what the one before left. Events
//! say who has erased, made or announced a change to another op. For a silent change, the ops around each
//! step are looked at when it ends.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::erased::Erased;
use super::findings::{Findings, Sighting};
use super::rules::{Change, How};
use super::states::{self, Stage};
use super::{Doer, FindingKind};
use crate::events::{Action, Call, CallEnd, CopiedOp, Follower, IrCopy, OpRef};
use crate::ir::{Entity, Operation};
use crate::target::Addr;

/// Up to this many ops beside a step's own are looked at when it ends.
const MAX_SIBLINGS: usize = 64;
const WIDTH: usize = 300;

#[derive(Default)]
pub struct Anchors {
    /// By call.
    adaptors: FxHashMap<u64, Adaptor>,
    /// By the op's id, the steps that may have changed it from outside.
    suspects: FxHashMap<u64, Vec<Doer>>,
    /// The nested steps that are running, by call, with the ops that each has made.
    steps: FxHashMap<u64, (Doer, FxHashSet<u64>)>,
}

#[derive(Default)]
struct Adaptor {
    /// What the last pass on each nested op has left. `None` while one is running.
    latest: FxHashMap<Addr, Option<Rc<IrCopy>>>,
    /// One step of each pass that has run in it.
    passes: Vec<Doer>,
    /// What has changed between two passes, with the copies on either side.
    changes: Vec<(Difference, [Rc<IrCopy>; 2])>,
}

type Difference = (How, OpRef);

fn label(doer: &Doer) -> Option<String> {
    Some(doer.call.names.as_ref()?.step.as_ref()?.pass.name().label().into())
}

fn add_distinct(all: &mut Vec<Doer>, new: &Doer) {
    if all.iter().all(|known| label(known) != label(new)) {
        all.push(new.clone());
    }
}

/// The op at `index`, and all in it.
fn subtree(ops: &[CopiedOp], index: usize) -> &[CopiedOp] {
    let inside = ops[index + 1..].iter().take_while(|it| it.depth > ops[index].depth).count();
    &ops[index..=index + inside]
}

fn differences(old: &[CopiedOp], new: &[CopiedOp]) -> Vec<Difference> {
    let facts = |it: &CopiedOp| (it.op.id, it.digest);
    if old.iter().map(facts).eq(new.iter().map(facts)) {
        return Vec::new();
    }
    let mut before: FxHashMap<_, _> = old.iter().map(|it| (it.op.id, it)).collect();
    let changed = new.iter().filter_map(|it| match before.remove(&it.op.id) {
        None => Some((How::Made, it.op)),
        Some(old) => (old.digest != it.digest).then_some((How::Modified, it.op)),
    });
    let mut found: Vec<_> = changed.collect();
    found.extend(
        old.iter().filter(|it| before.contains_key(&it.op.id)).map(|it| (How::Erased, it.op)),
    );
    found
}

impl Anchors {
    pub fn note(&mut self, action: &Action, doer: impl Fn() -> Doer) {
        let (Action::Created { op, .. } | Action::Modified { op, .. } | Action::Destroyed(op)) =
            *action
        else {
            return;
        };
        let doer = doer();
        let Some((_, made)) = self.steps.get_mut(&doer.call.id) else { return };
        let is_given = || doer.call.given.as_ref().is_none_or(|it| it.position(op.addr).is_some());
        match action {
            Action::Created { .. } => _ = made.insert(op.id),
            _ if made.contains(&op.id) || is_given() => {}
            _ => _ = self.suspects.insert(op.id, vec![doer]),
        }
    }

    pub fn enter(&mut self, call: &Rc<Call>) {
        if call.is_pass() && call.key().is_none() {
            self.adaptors.insert(call.id, Adaptor::default());
        }
        let Some(parent) = call.parent.as_ref().filter(|it| self.adaptors.contains_key(&it.id))
        else {
            return;
        };
        if call.key().is_some() {
            let doer = Doer::step_of(call);
            for outer in call.chain().skip(1) {
                self.adaptors
                    .get_mut(&outer.id)
                    .into_iter()
                    .for_each(|it| add_distinct(&mut it.passes, &doer));
            }
            self.steps.insert(call.id, (doer, FxHashSet::default()));
        }
        let Some((adaptor, given)) = self.adaptors.get_mut(&parent.id).zip(call.given.as_ref())
        else {
            return;
        };
        let (earlier, found) = match (adaptor.latest.insert(call.op, None).flatten(), &parent.given)
        {
            (Some(left), _) if Rc::ptr_eq(&left, given) => return,
            (Some(left), _) => (left.clone(), differences(&left.ops, &given.ops)),
            (None, Some(outer)) => {
                let Some(position) = outer.position(call.op) else { return };
                (outer.clone(), differences(subtree(&outer.ops, position.index), &given.ops))
            }
            (None, None) => return,
        };
        adaptor.changes.extend(found.into_iter().map(|it| (it, [earlier.clone(), given.clone()])));
    }

    pub fn leave(
        &mut self,
        follower: &mut Follower,
        call: &Rc<Call>,
        end: Option<&CallEnd>,
        erased: &Erased,
        findings: &mut Findings,
    ) {
        let result = end.and_then(|end| end.result.clone());
        if let Some(adaptor) = self.adaptors.remove(&call.id)
            && let Some((given, result)) = call.given.clone().zip(result.clone())
        {
            self.judge(follower, call, adaptor, [given, result], erased, findings);
        }
        if end.is_some() && self.steps.contains_key(&call.id) {
            self.look_around(follower, call);
        }
        self.steps.remove(&call.id);
        let outer = call.parent.as_ref().and_then(|parent| self.adaptors.get_mut(&parent.id));
        outer.into_iter().for_each(|adaptor| _ = adaptor.latest.insert(call.op, result.clone()));
        if self.adaptors.is_empty() {
            self.suspects.clear();
        }
    }

    /// For a step whose thread waits at its end.
    fn look_around(&mut self, follower: &mut Follower, call: &Rc<Call>) {
        let Some(cx) = follower.context(call) else { return };
        let (layout, read) = (cx.layouts().flat(), |at| cx.target().u64(Addr(at)).unwrap_or(0));
        for (outer, adaptor) in
            call.chain().filter_map(|it| Some((it.given.as_ref()?, self.adaptors.get(&it.id)?)))
        {
            let children =
                outer.ops.iter().take(MAX_SIBLINGS * MAX_SIBLINGS).filter(|it| it.depth == 1);
            for op in outer.ops.first().into_iter().chain(children.take(MAX_SIBLINGS)) {
                let known = match adaptor.latest.get(&op.op.addr) {
                    Some(Some(left)) => left.ops.first(),
                    Some(None) => None,
                    None => Some(op),
                };
                let at = op.op.addr.0;
                if !self.suspects.contains_key(&op.op.id)
                    && known.is_some_and(|it| {
                        it.digest != layout.digest(read, at, &layout.parts(read, at))
                    })
                {
                    let mut running = Vec::new();
                    self.steps.values().for_each(|it| add_distinct(&mut running, &it.0));
                    self.suspects.insert(op.op.id, running);
                }
            }
        }
    }

    fn judge(
        &mut self,
        follower: &mut Follower,
        call: &Rc<Call>,
        adaptor: Adaptor,
        [given, result]: [Rc<IrCopy>; 2],
        erased: &Erased,
        findings: &mut Findings,
    ) {
        let Adaptor { latest, passes, mut changes } = adaptor;
        let mut outside = |copy: &Rc<IrCopy>, is_result: bool| {
            let (mut index, mut ops) = (0, Vec::new());
            while let Some(op) = copy.ops.get(index) {
                let Some(left) = latest.get(&op.op.addr) else {
                    ops.push(*op);
                    index += 1;
                    continue;
                };
                let inside = subtree(&copy.ops, index);
                for left in left.iter().filter(|_| is_result) {
                    let found = differences(&left.ops, inside).into_iter();
                    changes.extend(found.map(|it| (it, [left.clone(), copy.clone()])));
                }
                // Only that it is there counts.
                ops.push(CopiedOp { digest: Default::default(), ..*op });
                index += inside.len();
            }
            ops
        };
        let found = differences(&outside(&given, false), &outside(&result, true));
        changes.extend(found.into_iter().map(|it| (it, [given.clone(), result.clone()])));

        let Some(cx) = (!changes.is_empty()).then(|| follower.context(call)).flatten() else {
            return;
        };
        let mut told = FxHashSet::default();
        for ((how, op), copies) in changes {
            // Asking such an op for its indexing maps fills a cache among its attributes.
            if how == How::Modified && findings.texts.name(&cx, op.name).starts_with("linalg.") {
                continue;
            }
            let maker = erased.maker_of(op).filter(|_| how == How::Made).map(|it| vec![it.clone()]);
            let suspects =
                maker.or_else(|| self.suspects.get(&op.id).cloned()).unwrap_or(passes.clone());
            // The ops inside one that was made or erased are part of the same change.
            let Some(first) = suspects
                .first()
                .filter(|it| told.insert((how, it.call.id, it.attempt.as_ref().map(|it| it.1.id))))
            else {
                continue;
            };
            let sighting = Sighting {
                op: Some(op),
                changes: vec![Change(how, op.name)],
                is_in_step: suspects.len() == 1,
                message: (suspects.len() > 1).then(|| {
                    let labels: Vec<_> = suspects.iter().filter_map(label).collect();
                    format!("one of these passes did: {}", labels.join(", "))
                }),
                ..Sighting::new(
                    FindingKind::OutsideAnchor,
                    Doer { attempt: first.attempt.clone(), call: first.call.clone() },
                )
            };
            let runs_code = findings.runs_code;
            findings.add(follower, sighting, |follower| {
                diff(follower, call, op, how, &copies, runs_code)
            });
        }
    }
}

/// The op's own line, before and after.
fn diff(
    follower: &mut Follower,
    call: &Rc<Call>,
    op: OpRef,
    how: How,
    copies: &[Rc<IrCopy>; 2],
    runs_code: bool,
) -> Option<String> {
    let mut stage = Stage::new(follower, call.pid);
    let places = copies.each_ref().map(|copy| stage.place(call, &copy.capture).now(op.addr));
    let (cx, renderer) =
        (stage.finish(follower)(call.context.as_ref()?), states::renderer(runs_code));
    let sides =
        ['-', '+'].into_iter().zip(places).zip([How::Made, How::Erased]).filter(|it| it.1 != how);
    let line = |((sign, at), _): ((char, Option<Addr>), How)| {
        let op = Operation::at(&cx, at?).ok()?;
        Some(format!("{sign}{}\n", renderer.summary(Entity::Operation(op), WIDTH).text))
    };
    sides.map(line).collect()
}
