//! Chooses among a trace's steps and attempts, and finds where a pattern was never tried.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{Attempt, Op, Result, Step, Trace, Version};

/// What a log is narrowed to.
#[derive(Default)]
pub struct Filter {
    pub changed: bool,
    /// Arguments or names.
    pub passes: Vec<String>,
    pub symbol: Option<String>,
    /// The name of an op that a step must add or remove or, with `patterns`, be tried on.
    pub op: Option<String>,
    pub patterns: bool,
    /// A part of a pattern's name.
    pub pattern: Option<String>,
}

/// A step that passed a filter.
pub struct Entry<'t> {
    pub step: &'t Step,
    pub attempts: Vec<Attempt>,
    /// How many ops of the filter's name it added and removed.
    pub counts: Option<(usize, usize)>,
}

/// An op by its name and location.
#[derive(Clone, Serialize)]
pub struct Named {
    pub name: Arc<str>,
    pub location: Arc<str>,
}

/// What became of the patterns that a filter names.
#[derive(Default, Serialize)]
pub struct Verdict {
    pub tried: usize,
    pub applied: usize,
    /// How often it was tried on ops of each name.
    pub tried_on: BTreeMap<Arc<str>, usize>,
    /// The ops that it passed over, of the filter's name or else of those that it was tried on.
    pub never_tried: Vec<Named>,
    /// The names of the other ops in the steps that tried it.
    pub never_tried_names: BTreeSet<Arc<str>>,
}

impl Filter {
    fn takes(&self, step: &Step) -> bool {
        let is_named = |name: &String| *name == step.pass.argument || *name == step.pass.name;
        let symbol = self.symbol.as_ref().map(|symbol| symbol.rsplit('@').next().unwrap_or(symbol));
        (step.changed || !self.changed)
            && (self.passes.is_empty() || self.passes.iter().any(is_named))
            && symbol.is_none_or(|symbol| step.anchor.symbol.as_deref() == Some(symbol))
    }

    fn takes_pattern(&self, attempt: &Attempt) -> bool {
        self.pattern.as_ref().is_none_or(|part| attempt.pattern.contains(part.as_str()))
    }

    fn takes_op(&self, name: &str) -> bool {
        self.op.as_ref().is_none_or(|op| op == name)
    }
}

impl Trace {
    /// One step is read at a time.
    pub fn log<'t>(&'t self, filter: &'t Filter) -> impl Iterator<Item = Result<Entry<'t>>> {
        let steps = self.steps().iter().filter(|step| filter.takes(step));
        steps.filter_map(|step| self.entry(step, filter).transpose())
    }

    fn entry<'t>(&self, step: &'t Step, filter: &Filter) -> Result<Option<Entry<'t>>> {
        let mut entry = Entry { step, attempts: Vec::new(), counts: None };
        if filter.patterns {
            entry.attempts = self.attempts(step)?;
            entry.attempts.retain(|it| filter.takes_pattern(it) && filter.takes_op(&it.op_name));
            let is_narrowed = filter.pattern.is_some() || filter.op.is_some();
            return Ok((!is_narrowed || !entry.attempts.is_empty()).then_some(entry));
        }
        if filter.op.is_some() {
            let Some((before, after)) = step.before.zip(step.after).filter(|it| it.0 != it.1)
            else {
                return Ok(None);
            };
            let ids = |version| -> Result<FxHashSet<u64>> {
                let ops = self.ir_shortened(version)?.ops;
                Ok(ops.iter().filter(|op| filter.takes_op(&op.name)).map(|op| op.id).collect())
            };
            let (before, after) = (ids(before)?, ids(after)?);
            entry.counts =
                Some((after.difference(&before).count(), before.difference(&after).count()));
        }
        Ok((entry.counts != Some((0, 0))).then_some(entry))
    }

    /// Sums up the attempts of the filter's pattern. The ops that it passed over are looked for in
    /// the steps that tried it or, if none did and the filter names an op, in all.
    pub fn verdict(&self, filter: &Filter) -> Result<Verdict> {
        let (mut verdict, mut seen) = (Verdict::default(), FxHashSet::default());
        let mut active = Vec::new();
        let steps = self.steps().iter().filter(|step| filter.takes(step));
        for step in steps.clone() {
            let mut attempts = self.attempts(step)?;
            attempts.retain(|attempt| filter.takes_pattern(attempt));
            active.extend((!attempts.is_empty()).then_some(step));
            for attempt in attempts.iter().filter(|attempt| filter.takes_op(&attempt.op_name)) {
                verdict.tried += 1;
                verdict.applied += usize::from(attempt.applied == Some(true));
                *verdict.tried_on.entry(attempt.op_name.clone()).or_default() += 1;
                seen.insert(attempt.op);
            }
        }
        if active.is_empty() && filter.op.is_some() {
            active = steps.collect();
        }
        let mut versions: Vec<Version> =
            active.iter().flat_map(|it| it.before.into_iter().chain(it.after)).collect();
        versions.sort_by_key(|version| version.id);
        versions.dedup();
        for version in versions {
            for Op { id, name, location, .. } in self.ir_shortened(version)?.ops {
                let is_of_interest = filter.op.is_some() || verdict.tried_on.contains_key(&name);
                match filter.takes_op(&name) && seen.insert(id) {
                    true if is_of_interest => verdict.never_tried.push(Named { name, location }),
                    true => _ = verdict.never_tried_names.insert(name),
                    false => {}
                }
            }
        }
        Ok(verdict)
    }
}
