//! Chooses among a trace's steps and attempts, and finds where a pattern was never tried.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{Attempt, Op, Result, Rewrite, Step, Trace, Version};
use crate::escape::printable;
use crate::near_miss::did_you_mean;
use crate::print::short_pattern_name;

/// What a trace lacks that was recorded without `--patterns`.
pub const DECLINED_UNSEEN: &str =
    "the attempts that declined are only recorded by `irdump trace --patterns`";

/// What a log is narrowed to.
#[derive(Default)]
pub struct Filter {
    pub changed: bool,
    /// Arguments or names.
    pub passes: Vec<String>,
    /// With the numbers of the steps in it.
    pub symbol: Option<(String, FxHashSet<usize>)>,
    /// The numbers of a unit's steps, rising.
    pub unit: Option<Vec<usize>>,
    /// By number, the steps that changed how often a text occurs, with the counts before and after.
    pub occurrences: Option<FxHashMap<usize, (usize, usize)>>,
    /// The name of an op that a step must add or remove or, with `patterns`, be tried on.
    pub op: Option<String>,
    pub patterns: bool,
    /// Whether rewrites are listed, and `op` is one that they are on.
    pub rewrites: bool,
    /// A part of a pattern's name.
    pub pattern: Option<String>,
}

/// A step that passed a filter.
pub struct Entry<'t> {
    pub step: &'t Step,
    /// How many ops of the filter's name it added and removed.
    pub counts: Option<(usize, usize)>,
    /// How often the filter's text occurs before and after it.
    pub occurrences: Option<(usize, usize)>,
}

/// An op by its name and location.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Named {
    /// Such as `arith.addi`.
    pub name: Arc<str>,
    /// As MLIR prints it.
    pub location: Arc<str>,
}

/// What became of the patterns that were asked for.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// How often one was tried.
    pub tried: usize,
    /// How often one applied.
    pub applied: usize,
    /// How often it was tried on ops of each name.
    pub tried_on: BTreeMap<Arc<str>, usize>,
    /// The ops that it passed over, of the name that was asked for or else of those that it was tried on.
    pub never_tried: Vec<Named>,
    /// The names of the other ops in the steps that tried it.
    pub never_tried_names: BTreeSet<Arc<str>>,
    /// Why it may have been tried more often than the trace shows. If there is a reason, no op is
    /// said to have been passed over.
    pub unseen: Vec<String>,
}

impl Filter {
    fn takes(&self, step: &Step) -> bool {
        let is_named = |name: &String| *name == step.pass.argument || *name == step.pass.name;
        (step.changed || !self.changed)
            && (self.passes.is_empty() || self.passes.iter().any(is_named))
            && self.symbol.as_ref().is_none_or(|(_, steps)| steps.contains(&step.number))
            && self.unit.as_ref().is_none_or(|steps| steps.binary_search(&step.number).is_ok())
            && self.occurrences.as_ref().is_none_or(|steps| steps.contains_key(&step.number))
    }

    /// Whether it may leave out a step for anything but its ops and its patterns.
    pub fn narrows_steps(&self) -> bool {
        self.changed
            || !self.passes.is_empty()
            || self.symbol.is_some()
            || self.unit.is_some()
            || self.occurrences.is_some()
    }

    /// Its symbol without those around it, if no step lies in that.
    fn unused_symbol(&self) -> Option<&str> {
        let (symbol, _) = self.symbol.as_ref().filter(|(_, steps)| steps.is_empty())?;
        symbol.rsplit('@').next()
    }

    fn takes_pattern(&self, name: &str) -> bool {
        // A short name is not always a part of the whole one.
        let is_in = |part: &String| {
            name.contains(part) || name.contains('<') && short_pattern_name(name).contains(part)
        };
        self.pattern.as_ref().is_none_or(is_in)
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

    /// Those of a step's attempts that pass the filter.
    pub fn tried<'t>(
        &'t self,
        step: &Step,
        filter: &'t Filter,
    ) -> impl Iterator<Item = Result<Attempt>> + use<'t> {
        let takes =
            |it: &Attempt| filter.takes_pattern(&it.pattern) && filter.takes_op(&it.op_name);
        let all = filter.patterns.then(|| self.attempts(step)).into_iter().flatten();
        all.filter(move |it| it.as_ref().map_or(true, takes))
    }

    /// The same for its rewrites. Unless they are listed, an op narrows only the steps.
    pub fn rewrites_in<'t>(
        &'t self,
        step: &'t Step,
        filter: &'t Filter,
    ) -> impl Iterator<Item = Result<Rewrite>> + use<'t> {
        let is_listed = filter.patterns || filter.rewrites;
        let takes = move |it: &Rewrite| {
            filter.takes_pattern(&it.pattern) && (!is_listed || filter.takes_op(&it.op.name))
        };
        self.rewrites(step).filter(move |it| it.as_ref().map_or(true, takes))
    }

    fn entry<'t>(&'t self, step: &'t Step, filter: &'t Filter) -> Result<Option<Entry<'t>>> {
        let occurrences = filter.occurrences.as_ref().and_then(|it| it.get(&step.number).copied());
        let mut entry = Entry { step, counts: None, occurrences };
        if filter.patterns || filter.rewrites {
            let is_narrowed = filter.pattern.is_some() || filter.op.is_some();
            let is_kept = !is_narrowed
                || self.tried(step, filter).next().transpose()?.is_some()
                || filter.rewrites && self.rewrites_in(step, filter).next().transpose()?.is_some();
            return Ok(is_kept.then_some(entry));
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
        /// About what is held for each op, apart from its texts.
        const HELD: usize = 64;
        let (mut verdict, mut seen) = (Verdict::default(), FxHashSet::default());
        let (mut active, mut held) = (Vec::new(), 0);
        let steps = self.steps().iter().filter(|step| filter.takes(step));
        for step in steps.clone() {
            let mut is_active = false;
            for attempt in self.attempts(step) {
                let attempt = attempt?;
                is_active |= filter.takes_pattern(&attempt.pattern);
                if filter.takes_pattern(&attempt.pattern) && filter.takes_op(&attempt.op_name) {
                    verdict.tried += 1;
                    verdict.applied += usize::from(attempt.applied == Some(true));
                    let times = verdict.tried_on.entry(attempt.op_name.clone()).or_default();
                    *times += 1;
                    held += if *times == 1 { HELD + attempt.op_name.len() } else { 0 };
                    held += if seen.insert(attempt.op) { HELD } else { 0 };
                    self.check_held(held)?;
                }
            }
            active.extend(is_active.then_some(step));
        }
        verdict.unseen = self.unseen().to_vec();
        if !self.recording().patterns {
            verdict.unseen.push(DECLINED_UNSEEN.into());
        }
        if !self.index.lists_unseen && !self.has_patterns()? {
            verdict.unseen.push("it has no pattern at all, and the irdump that wrote it saw none in a build with assertions".into());
        }
        if !verdict.unseen.is_empty() {
            return Ok(verdict);
        }
        if active.is_empty() && filter.op.is_some() {
            active = steps.collect();
        }
        for version in versions(active) {
            for Op { id, name, location, .. } in self.ir_shortened(version)?.ops {
                let is_of_interest = filter.op.is_some() || verdict.tried_on.contains_key(&name);
                if !filter.takes_op(&name) || !seen.insert(id) {
                    continue;
                }
                // Within one state, ops share their texts.
                let unshared = |text: &Arc<str>| text.len() / Arc::strong_count(text);
                held += HELD + unshared(&name) + unshared(&location);
                self.check_held(held)?;
                match is_of_interest {
                    true => verdict.never_tried.push(Named { name, location }),
                    false => _ = verdict.never_tried_names.insert(name),
                }
            }
        }
        Ok(verdict)
    }

    fn has_patterns(&self) -> Result<bool> {
        let mut attempts = self.steps().iter().flat_map(|step| self.attempts(step));
        Ok(attempts.find(|it| !it.as_ref().is_ok_and(Attempt::is_fold)).transpose()?.is_some())
    }

    /// A warning for each of the filter's passes and its symbol that no step has.
    pub fn unknown_steps(&self, filter: &Filter) -> Vec<String> {
        let passes = self.steps().iter().flat_map(|step| [&*step.pass.argument, &step.pass.name]);
        let passes: FxHashSet<_> = passes.collect();
        let symbols =
            self.steps().iter().filter_map(|step| step.anchor.symbol.as_deref()).collect();
        let unknown_passes =
            filter.passes.iter().filter_map(|pass| unknown("no step has the pass", pass, &passes));
        unknown_passes
            .chain(
                filter
                    .unused_symbol()
                    .and_then(|it| unknown("no step ran on the symbol", it, &symbols)),
            )
            .collect()
    }

    /// The same for its op and its pattern. It may read the whole trace.
    pub fn unknown_contents(&self, filter: &Filter) -> Result<Vec<String>> {
        /// More than any compiler has, and no longer than anyone types.
        const MOST: usize = 1 << 16;
        const LONGEST: usize = 1 << 10;
        let (mut ops, mut patterns) = (FxHashSet::default(), FxHashSet::default());
        let add = |names: &mut FxHashSet<Arc<str>>, name: Arc<str>| {
            if names.len() < MOST && name.len() <= LONGEST {
                names.insert(name);
            }
        };
        let (mut op, mut pattern) = (filter.op.as_deref(), filter.pattern.as_deref());
        for step in self.steps().iter().filter(|_| filter.patterns) {
            for attempt in self.attempts(step) {
                let attempt = attempt?;
                op.take_if(|op| **op == *attempt.op_name);
                pattern.take_if(|part| attempt.pattern.contains(*part));
                add(&mut ops, attempt.op_name);
                add(&mut patterns, attempt.pattern);
            }
        }
        for version in versions(self.steps()) {
            if op.is_none() {
                break;
            }
            for Op { name, .. } in self.ir_shortened(version)?.ops {
                op.take_if(|op| **op == *name);
                add(&mut ops, name);
            }
        }
        let ops = ops.iter().map(|name| &**name).collect();
        // A pattern is asked for by a part of its name.
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let words = patterns.iter().flat_map(|name| name.split(|c| !is_word(c))).collect();
        let op = op.and_then(|op| unknown("the trace has no op named", op, &ops));
        Ok(op
            .into_iter()
            .chain(
                pattern.and_then(|it| {
                    unknown("the trace has no pattern whose name holds", it, &words)
                }),
            )
            .collect())
    }
}

fn unknown(problem: &str, name: &str, known: &FxHashSet<&str>) -> Option<String> {
    let near = || did_you_mean(name, known.iter().filter(|it| !it.is_empty()));
    (!known.contains(name)).then(|| format!("{problem} {}{}", printable(name), near()))
}

/// The states before and after these steps, in the order in which they are read fastest.
fn versions<'t>(steps: impl IntoIterator<Item = &'t Step>) -> Vec<Version> {
    let mut versions: Vec<Version> =
        steps.into_iter().flat_map(|it| it.before.into_iter().chain(it.after)).collect();
    versions.sort_by_key(|version| version.id);
    versions.dedup();
    versions
}
