//! Goes through a whole trace, and links each op to those that it came from.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::drops::Drops;
use super::infer::Inference;
use super::{Dropped, Evidence};
use crate::traces::outline::Outline;
use crate::traces::{Edit, EditKind, Ir, Op, OpName, Result, Rewrite, Step, Trace, Version};

/// More steps than lie in each other, and more clones of clones than one rewrite makes.
const LONGEST_CHAIN: usize = 64;

/// Some ops became others.
pub struct Link {
    pub cause: Cause,
    pub from: Vec<OpName>,
    /// Those that it made, and then those that were there already.
    pub to: Vec<OpName>,
    pub made: usize,
    /// Each with the id of the op that had the attribute, or that lacks the location.
    pub dropped: Vec<(u64, Dropped)>,
}

#[derive(Clone, PartialEq)]
pub struct Cause {
    /// `None` if the trace lacks it.
    pub step: Option<usize>,
    pub pass: Option<Arc<str>>,
    /// Its number and its pattern.
    pub rewrite: Option<(usize, Arc<str>)>,
    pub evidence: Evidence,
}

impl Cause {
    pub fn of(step: &Step, evidence: Evidence) -> Self {
        Self { step: Some(step.number), pass: None, rewrite: None, evidence }
    }
}

impl Link {
    pub fn new(cause: Cause, from: Vec<OpName>, made: Vec<OpName>) -> Self {
        Self { cause, from, made: made.len(), to: made, dropped: Vec::new() }
    }

    /// From an op to those that were there already.
    pub fn onto(cause: Cause, from: OpName, to: Vec<OpName>) -> Self {
        Self { made: 0, ..Self::new(cause, vec![from], to) }
    }

    pub fn is_in_place(&self) -> bool {
        matches!((&self.from[..], &self.to[..]), ([from], [to]) if from.id == to.id)
    }
}

#[derive(Default)]
pub struct Graph {
    /// In the order of time.
    pub links: Vec<Link>,
    /// Each op as it was first seen.
    pub ops: FxHashMap<u64, OpName>,
    /// The ids of those that no pass made, in order.
    pub inputs: Vec<u64>,
    /// Those that are left in the end, of any compilation.
    pub last: Vec<OpName>,
}

struct Builder<'t> {
    trace: &'t Trace,
    graph: Graph,
    /// The ops whose end has a link.
    ended: FxHashSet<u64>,
    /// For each op whose source is not known, the first op of its line.
    orphans: FxHashMap<u64, OpName>,
    /// The id of the op that each clone is a copy of, by its own.
    originals: FxHashMap<u64, u64>,
    /// The states whose ops have been seen, by id.
    seen: FxHashSet<u64>,
    /// The last state that was read of each of a few ops, by the op's id.
    recent: FxHashMap<u64, (Version, Rc<Outline>)>,
    /// By number.
    running: FxHashMap<usize, Running>,
    drops: Drops,
}

struct Running {
    given: Option<Rc<Outline>>,
    /// Those that have no links yet, each with its place among all.
    changes: VecDeque<(usize, Change)>,
    /// The place of the change that made each op, by its id.
    makers: FxHashMap<u64, usize>,
}

enum Change {
    Rewrite(Rewrite),
    Edit(Edit),
}

impl Op {
    pub(in crate::traces) fn named(&self) -> OpName {
        OpName { name: self.name.clone(), location: self.location.clone(), id: self.id }
    }
}

impl Graph {
    pub fn of(trace: &Trace) -> Result<Self> {
        let (graph, ended, orphans, originals, seen, recent, running, drops) = Default::default();
        let mut builder =
            Builder { trace, graph, ended, orphans, originals, seen, recent, running, drops };
        for moment in trace.moments() {
            match moment.is_end {
                true => builder.end(moment.step)?,
                false => builder.begin(moment.step)?,
            }
            let Graph { links, ops, .. } = &builder.graph;
            trace.check_held(size_of_val(&links[..]) + ops.len() * size_of::<OpName>())?;
        }
        let mut by_root = FxHashMap::default();
        for version in trace.index.pipelines.values().copied().chain(trace.last()) {
            let ir = trace.ir_shortened(version)?;
            builder.note_ops(&ir);
            by_root.insert(
                ir.ops[0].id,
                (version.id, ir.ops.iter().map(Op::named).collect::<Vec<_>>()),
            );
        }
        let mut ends: Vec<_> = by_root.into_values().collect();
        ends.sort_by_key(|it| it.0);
        Ok(Self { last: ends.into_iter().flat_map(|it| it.1).collect(), ..builder.graph })
    }
}

impl Builder<'_> {
    fn outline(&mut self, step: &Step, version: Version) -> Result<Rc<Outline>> {
        /// About as many as there are threads.
        const KEPT: usize = 64;
        if let Some((_, outline)) = self.recent.get(&step.anchor.id).filter(|it| it.0 == version) {
            return Ok(outline.clone());
        }
        if self.recent.len() >= KEPT {
            self.recent.clear();
        }
        let outline = Rc::new(Outline::of(self.trace.ir_shortened(version)?));
        self.recent.insert(step.anchor.id, (version, outline.clone()));
        Ok(outline)
    }

    fn begin(&mut self, step: &Step) -> Result<()> {
        let is_needed = |it: &Version| step.after != Some(*it) || !self.seen.contains(&it.id);
        let version = step.before.filter(is_needed);
        let given = version.map(|version| self.outline(step, version)).transpose()?;
        if let Some(given) =
            given.as_ref().filter(|_| version.is_some_and(|it| self.seen.insert(it.id)))
        {
            // The steps around it have made their changes up to the last whose ops it is given.
            let outer = std::iter::successors(step.parent, |&it| self.trace.steps()[it - 1].parent);
            for number in outer.take(LONGEST_CHAIN).collect::<Vec<_>>().into_iter().rev() {
                let Some(mut running) = self.running.remove(&number) else { continue };
                let last = given.ir.ops.iter().filter_map(|op| running.makers.get(&op.id)).max();
                let due = running.changes.partition_point(|it| Some(&it.0) <= last);
                for (_, change) in running.changes.drain(..due) {
                    let step = &self.trace.steps()[number - 1];
                    self.add_change(step, change, running.given.as_deref(), Some(given));
                }
                self.running.insert(number, running);
            }
            self.note_ops(&given.ir);
        }
        let running = self.running(step, given)?;
        self.running.insert(step.number, running);
        Ok(())
    }

    fn running(&mut self, step: &Step, given: Option<Rc<Outline>>) -> Result<Running> {
        let mut rewrites = self.trace.all_rewrites(step)?;
        let made: FxHashSet<_> = rewrites.iter().flat_map(|it| &it.made).map(|op| op.id).collect();
        rewrites.retain(|it| !it.rolled_back);
        let mut changes: Vec<_> =
            rewrites.into_iter().map(|it| (it.number, Change::Rewrite(it))).collect();
        for edit in self.trace.edits(step)? {
            if edit.kind != EditKind::Replacement {
                self.originals.extend(edit.with.iter().map(|clone| (clone.id, edit.op.id)));
            }
            let is_own_clone =
                edit.kind == EditKind::Clone && edit.with.iter().all(|op| !made.contains(&op.id));
            if is_own_clone || edit.kind == EditKind::Replacement {
                changes.push((edit.rewrites, Change::Edit(edit)));
            }
        }
        changes.sort_by_key(|it| it.0);
        let changes: VecDeque<_> = changes.into_iter().map(|it| it.1).enumerate().collect();
        let mut makers = FxHashMap::default();
        for (place, change) in changes.iter().rev() {
            let (Change::Rewrite(Rewrite { made: ops, .. }) | Change::Edit(Edit { with: ops, .. })) =
                change;
            makers.extend(
                ops.iter()
                    .filter(|op| !self.graph.ops.contains_key(&op.id))
                    .map(|op| (op.id, *place)),
            );
        }
        Ok(Running { given, changes, makers })
    }

    /// Takes note of the ops that no step has been seen to make.
    fn note_ops(&mut self, ir: &Ir) {
        for op in &ir.ops {
            if self.graph.ops.contains_key(&op.id) {
                continue;
            }
            let (origin, named) = (&op.origin, op.named());
            let original = origin.clone_of.as_ref().and_then(|it| self.graph.ops.get(&it.0));
            let evidence = if original.is_some() { Evidence::Clone } else { Evidence::None };
            let cause =
                Cause { step: origin.step, pass: origin.pass.clone(), rewrite: None, evidence };
            match original.cloned() {
                None if origin.pass.is_none() => self.graph.inputs.push(op.id),
                original => {
                    self.add(Link::new(cause, original.into_iter().collect(), vec![named.clone()]))
                }
            }
            self.graph.ops.insert(op.id, named);
        }
    }

    fn add(&mut self, link: Link) {
        let lines = link.from.iter().map(|op| self.orphans.get(&op.id));
        let lines: Option<Vec<_>> = lines.collect();
        let first = lines.map(|lines| lines.first().map(|&it| it.clone()));
        for op in link.to[..link.made].iter().filter(|_| !link.is_in_place()) {
            self.graph.ops.entry(op.id).or_insert_with(|| op.clone());
            match &first {
                Some(first) => self.orphans.insert(op.id, first.as_ref().unwrap_or(op).clone()),
                None => self.orphans.remove(&op.id),
            };
        }
        self.graph.links.push(link);
    }

    /// The pass's own code has made an op that is not known when a change names it.
    fn note_op(&mut self, step: &Step, op: &OpName) {
        if !self.graph.ops.contains_key(&op.id) {
            self.add(Link::new(Cause::of(step, Evidence::None), Vec::new(), vec![op.clone()]));
        }
    }

    /// The known op that this one is a clone of, perhaps by way of clones that have gone again.
    fn original(&self, id: u64) -> Option<&OpName> {
        let line = std::iter::successors(self.originals.get(&id), |id| self.originals.get(id));
        line.take(LONGEST_CHAIN).find_map(|id| self.graph.ops.get(id))
    }

    /// `later` is a state that has what it made, unless that has gone again.
    fn add_change(
        &mut self,
        step: &Step,
        change: Change,
        given: Option<&Outline>,
        later: Option<&Outline>,
    ) {
        let Edit { kind, op, with, .. } = match change {
            Change::Rewrite(rewrite) => return self.add_rewrite(step, rewrite, given, later),
            Change::Edit(edit) => edit,
        };
        let with = with.into_iter().map(|op| as_in(later, op));
        if kind == EditKind::Clone {
            for clone in with {
                self.note_op(step, &op);
                let original = self.graph.ops[&op.id].clone();
                self.add(Link::new(Cause::of(step, Evidence::Clone), vec![original], vec![clone]));
            }
            return;
        }
        self.note_op(step, &op);
        self.ended.insert(op.id);
        let is_new =
            |op: &OpName| !self.graph.ops.contains_key(&op.id) || self.orphans.contains_key(&op.id);
        let (new, old): (Vec<_>, Vec<_>) = with.partition(is_new);
        let mut link = Link::new(Cause::of(step, Evidence::Replacement), vec![op], new);
        link.to.extend(old);
        self.add(link);
    }

    fn add_rewrite(
        &mut self,
        step: &Step,
        rewrite: Rewrite,
        given: Option<&Outline>,
        later: Option<&Outline>,
    ) {
        let Rewrite { number, pattern, op: root, made, erased, modified, replaced, .. } = rewrite;
        let with = replaced.iter().flat_map(|it| &it.with);
        let made_ids: FxHashSet<_> = made.iter().map(|op| op.id).collect();
        for op in
            [&root].into_iter().chain(&erased).chain(with).filter(|op| !made_ids.contains(&op.id))
        {
            self.note_op(step, op);
        }

        let cause =
            Cause { rewrite: Some((number, pattern)), ..Cause::of(step, Evidence::Rewrite) };
        let (mut own, mut copied) = (Vec::new(), FxHashSet::default());
        for op in made.into_iter().map(|op| as_in(later, op)) {
            match self.original(op.id).filter(|it| it.id != root.id).cloned() {
                Some(original) => {
                    copied.insert(original.id);
                    self.add(Link::new(cause.clone(), vec![original], vec![op]));
                }
                None => own.push(op),
            }
        }
        let erased_ids: FxHashSet<_> = erased.iter().map(|op| op.id).collect();
        let replaced_ids: FxHashSet<_> = replaced.iter().map(|it| it.op.id).collect();
        // What it erased beside its op went into what it made, unless it only went with its parent.
        let lay_beside = |op: &OpName| {
            let parent =
                |it: &Outline| Some(it.ir.ops[it.details[*it.indices.get(&op.id)?].parent?].id);
            given.and_then(parent).is_some_and(|parent| !erased_ids.contains(&parent))
        };
        let is_left = |op: &OpName| {
            op.id != root.id && !replaced_ids.contains(&op.id) && !copied.contains(&op.id)
        };
        let (fused, dead): (Vec<_>, Vec<_>) =
            erased.into_iter().filter(is_left).partition(lay_beside);
        let own_ids: FxHashSet<_> = own.iter().map(|op| op.id).collect();
        if modified.iter().any(|op| op.id == root.id) {
            self.add(Link::new(cause.clone(), vec![root.clone()], vec![root.clone()]));
        }
        if !own.is_empty() || !fused.is_empty() || erased_ids.contains(&root.id) {
            let stays = own.is_empty() && !erased_ids.contains(&root.id);
            let from = (!stays).then(|| root.clone()).into_iter().chain(fused).collect();
            self.add(Link::new(cause.clone(), from, own));
        }
        for it in replaced {
            let is_new = |op: &OpName| own_ids.contains(&op.id);
            let (new, old): (Vec<_>, Vec<_>) = it.with.into_iter().partition(is_new);
            if it.op.id != root.id || !old.is_empty() {
                let mut link = Link::new(cause.clone(), vec![it.op], new);
                link.to.extend(old);
                self.add(link);
            }
        }
        dead.into_iter().for_each(|op| self.add(Link::onto(cause.clone(), op, Vec::new())));
        self.ended.extend(erased_ids);
    }

    fn end(&mut self, step: &Step) -> Result<()> {
        let Some(Running { given, changes, .. }) = self.running.remove(&step.number) else {
            return Ok(());
        };
        let version = step.after.filter(|&it| step.before != Some(it));
        let left = version.map(|version| self.outline(step, version)).transpose()?;
        let first = self.graph.links.len();
        for (_, change) in changes {
            self.add_change(step, change, given.as_deref(), left.as_deref());
        }
        let Some(left) = left else { return Ok(()) };
        if let Some(given) = given {
            let inference =
                Inference::new(step, &given, &left, &self.graph.ops, &self.orphans, &self.ended);
            let (early, late) = inference.links(&self.graph.links[first..]);
            // What the pass made by itself, its rewrites may have gone on with.
            let by_rewrites = self.graph.links.split_off(first);
            for link in early.into_iter().chain(by_rewrites).chain(late) {
                let is_explained = |op: &OpName| {
                    self.graph.ops.contains_key(&op.id) && !self.orphans.contains_key(&op.id)
                };
                if !link.from.is_empty() || !link.to.iter().all(is_explained) {
                    self.add(link);
                }
            }
            self.ended.extend(given.ir.ops.iter().map(|op| op.id).filter(|&id| !left.has(id)));
            let more = self.drops.find(step, &given, &left, &mut self.graph.links[first..]);
            self.graph.links.extend(more);
        }
        self.seen.extend(version.map(|it| it.id));
        self.note_ops(&left.ir);
        Ok(())
    }
}

/// An op's location may be set after it is made.
fn as_in(later: Option<&Outline>, op: OpName) -> OpName {
    later.and_then(|it| Some(it.ir.ops[*it.indices.get(&op.id)?].named())).unwrap_or(op)
}
