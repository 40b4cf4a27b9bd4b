//! Carries out a plan, and notes what ran.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::evidence::{Collector, Evidence};
use super::gate::{Policy, Rule, Scene, Step};
use super::plan::{Class, Order, Plan, RewriteName, Treatment};
use crate::events::rewrites::Work;
use crate::events::{Actor, Call, CallEnd, IrCopy, Permit, Request, StepPermit};
use crate::print::PassName;

#[derive(Clone, Default)]
pub struct StepRun {
    pub key: Arc<str>,
    /// The keys of the steps that ran it.
    pub around: Vec<Arc<str>>,
    pub has_changed: bool,
    /// Zero if several threads have made them, which leaves them in no order.
    pub rewrites: usize,
}

/// What a class has changed after the cut.
#[derive(Clone, Default)]
pub struct Deeds {
    /// The place of the last step in which it did, among those that began.
    pub last_step: usize,
    /// The same in two trials if it made and erased as many ops of each name.
    pub hash: u64,
    /// Whether it looks like a lowering: it brought in a kind of op, or did away with one.
    pub lowers: bool,
    /// For a rule, the passes that it acted in.
    pub passes: BTreeSet<Class>,
}

#[derive(Default)]
pub struct Census {
    /// In the order in which they began. In a trial with a cut, only those on either side of that.
    pub steps: Vec<StepRun>,
    pub acted: FxHashMap<Class, Deeds>,
    /// The classes that were kept from running.
    pub refused: BTreeSet<Class>,
    pub passes: FxHashMap<Class, PassName>,
    /// The last before a cut that lies within a step.
    pub last_rewrite: Option<RewriteName>,
    /// How many of the pinned rewrites were made, and pinned steps changed the IR.
    pub pins_met: usize,
    pub evidence: Option<Evidence>,
}

pub struct Planned<'a> {
    plan: &'a Plan,
    /// Empty in the first run.
    order: &'a Order,
    collector: Option<Collector<'a>>,
    census: Census,
    begun: usize,
    /// By call.
    running: FxHashMap<u64, Running>,
    /// The places of the steps that are kept, with the steps.
    kept: Vec<(usize, StepRun)>,
    met: BTreeSet<usize>,
}

struct Running {
    place: usize,
    pass: Class,
    treatment: Treatment,
    has_converted: bool,
    /// The rules that have acted after the cut, with the ops that they acted on.
    rules: FxHashMap<(Rule, Arc<str>), u64>,
}

fn hash_of(value: impl std::hash::Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Those that by MLIR's rules only tidy up.
fn is_cleanup(pass: &PassName) -> bool {
    pass.label() == "cse" || pass.label().to_lowercase().contains("canonicalize")
}

impl<'a> Planned<'a> {
    pub fn new(plan: &'a Plan, order: &'a Order, collector: Option<Collector<'a>>) -> Self {
        let (census, begun, running, kept, met) = Default::default();
        Self { plan, order, collector, census, begun, running, kept, met }
    }

    pub fn finish(mut self) -> Census {
        self.kept.sort_by_key(|it| it.0);
        let steps = self.kept.into_iter().map(|it| it.1).collect();
        let evidence = self.collector.map(Collector::finish);
        Census { steps, evidence, pins_met: self.met.len(), ..self.census }
    }

    /// For a rewrite after the cut.
    fn is_withheld(&mut self, pass: &Class, rule: Option<&Rule>) -> bool {
        let classes = [Some(pass.clone()), rule.cloned().map(Class::Rule)];
        let withheld = classes.into_iter().flatten().find(|it| self.plan.withheld.contains(it));
        withheld.map(|class| self.census.refused.insert(class)).is_some()
    }
}

/// How many ops of each name.
fn count_ops(scene: &mut Scene, copy: &IrCopy) -> FxHashMap<Arc<str>, u64> {
    let mut counts = FxHashMap::default();
    copy.ops.iter().for_each(|it| *counts.entry(scene.op_name(it.op)).or_default() += 1);
    counts
}

impl Policy for Planned<'_> {
    fn begin(&mut self, step: &Step) -> Option<StepPermit> {
        let pass = Class::Pass(step.pass.label().into());
        let treatment = self.plan.treatment(self.order, &step.key, &pass);
        let is_ordinary =
            !self.plan.withheld.contains(&pass) && self.plan.pinned_in(&step.key).next().is_none();
        let permit = match treatment {
            Treatment::Whole => None,
            Treatment::Withheld => {
                self.census.refused.insert(pass.clone());
                Some(StepPermit::Withhold)
            }
            Treatment::After { free: 0 } if is_ordinary => Some(StepPermit::Policy(0)),
            Treatment::After { .. } => Some(StepPermit::Policy(step.call.id)),
        };
        self.census.passes.entry(pass.clone()).or_insert_with(|| step.pass.clone());
        let (place, rules) = (self.begun, FxHashMap::default());
        self.running
            .insert(step.call.id, Running { place, pass, treatment, has_converted: false, rules });
        self.begun += 1;
        permit
    }

    fn permit(&mut self, scene: &mut Scene, rule: Option<&Rule>, request: &Request) -> Permit {
        let (step, plan) = (scene.step, self.plan);
        let Some(running) = self.running.get(&step.call.id) else { return Permit::Once(true) };
        let left = match running.treatment {
            Treatment::Whole => return Permit::Once(true),
            Treatment::After { free } if scene.is_own_thread() => {
                free.saturating_sub(step.rewrites())
            }
            _ => 0,
        };
        let pass = running.pass.clone();
        if left > 0 {
            return Permit::Next(left);
        }
        self.collector.iter_mut().for_each(|it| it.asked(scene, request));
        let is_its_rule = |pin: &&RewriteName| rule.is_none_or(|rule| *rule == pin.rule);
        let mut pinned = plan.pinned_in(&step.key).filter(is_its_rule).peekable();
        if pinned.peek().is_some() && !request.is_by_op {
            return Permit::ByOp;
        }
        let is_pinned = pinned.any(|pin| {
            pin.op == scene.op_name(request.op) && pin.location == scene.location(request.op)
        });
        Permit::Always(is_pinned || !self.is_withheld(&pass, rule))
    }

    fn worked(&mut self, scene: &mut Scene, work: &Work, first: Option<usize>) {
        let step = scene.step;
        let Some(running) = self.running.get_mut(&step.call.id) else { return };
        let converting =
            work.attempts.iter().map(|it| &it.attempt).filter(|it| it.is_in_conversion());
        let converting: Vec<&Actor> =
            converting.map(|it| &it.by).fold(Vec::new(), |mut all, by| {
                all.extend((!all.contains(&by)).then_some(by));
                all
            });
        running.has_converted |= !converting.is_empty();
        let Treatment::After { free } = running.treatment else { return };
        for (index, rewrite) in work.rewrites.iter().enumerate() {
            let number = first.map_or(usize::MAX, |first| first + index + 1);
            if number < free {
                continue;
            }
            let (rule, op) = (scene.rule(&rewrite.by, rewrite.op), scene.op_name(rewrite.op));
            let mut is_pinned = false;
            if number == free || self.plan.pinned_in(&step.key).any(|pin| pin.rule == rule) {
                let location = scene.location(rewrite.op);
                let name = RewriteName { rule: rule.clone(), op: op.clone(), location };
                let pin = self.plan.pins.iter().position(|it| it.rewrite.as_ref() == Some(&name));
                is_pinned = pin.is_some();
                self.met.extend(pin);
                if number == free {
                    self.collector.iter_mut().for_each(|it| it.rewrote(scene, rewrite));
                    self.census.last_rewrite = Some(name);
                }
            }
            // A conversion cannot do without any of its patterns.
            if number > free && !is_pinned && !converting.contains(&&rewrite.by) {
                let made: Vec<_> = rewrite.made.iter().map(|&op| scene.op_name(op)).collect();
                let hash = running.rules.entry((rule, op)).or_default();
                *hash = hash.wrapping_add(hash_of(made) | 1);
            }
        }
    }

    fn end(&mut self, scene: &mut Scene, end: &CallEnd) {
        let step = scene.step;
        let Some(running) = self.running.remove(&step.call.id) else { return };
        let copies = step.call.given.as_deref().zip(end.result.as_deref());
        let has_changed = copies.map_or(step.rewrites() > 0, |it| !it.0.is_same_as(it.1));
        let place = self.order.get(&step.key);
        if self.order.is_empty() || place.is_some_and(|it| it.abs_diff(self.plan.cut.steps) <= 1) {
            let keys = step.call.chain().skip(1).filter_map(Call::key);
            let rewrites = if step.has_helpers { 0 } else { step.rewrites() };
            let (key, around) = (step.key.clone(), keys.map(Arc::from).collect());
            self.kept.push((running.place, StepRun { key, around, has_changed, rewrites }));
        }
        self.collector.iter_mut().for_each(|it| it.ended(scene, end));
        let is_pin = |pin: &super::plan::Pin| pin.step == step.key && pin.rewrite.is_none();
        self.met.extend(self.plan.pins.iter().position(is_pin).filter(|_| has_changed));
        if running.treatment == Treatment::Whole || !has_changed {
            return;
        }

        let (before, after) =
            copies.map(|it| (count_ops(scene, it.0), count_ops(scene, it.1))).unwrap_or_default();
        let may_lower = !is_cleanup(&step.pass);
        let mut add = |class, hash: u64, lowers| {
            let deeds = self.census.acted.entry(class).or_default();
            deeds.last_step = deeds.last_step.max(running.place);
            deeds.hash = deeds.hash.wrapping_add(hash);
            deeds.lowers |= lowers && may_lower;
            deeds.passes.insert(running.pass.clone());
        };
        let total = |counts: &FxHashMap<Arc<str>, u64>| {
            counts.iter().fold(0u64, |sum, it| sum.wrapping_add(hash_of(it.0).wrapping_mul(*it.1)))
        };
        let has_other_ops =
            before.len() != after.len() || before.keys().any(|it| !after.contains_key(it));
        let lowers = running.has_converted || has_other_ops || copies.is_none();
        add(running.pass.clone(), total(&after).wrapping_sub(total(&before)), lowers);
        for ((rule, op), hash) in running.rules {
            let lowers = matches!(rule, Rule::Pattern(_)) && !after.contains_key(&op);
            add(Class::Rule(rule), hash.wrapping_mul(hash_of(op) | 1), lowers);
        }
    }
}
