//! Where the time went.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Result, Rewrite, Step, Trace};
use crate::print::short_pattern_name;

/// The time of a compilation by pass and by pattern, added up over all threads. None of it is the
/// time that irdump took to copy or print IR.
///
/// It displays as `irdump profile` prints it, and serializes as its JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// That of all passes.
    #[serde(flatten)]
    pub total: TimeSpent,
    /// Dearest first.
    pub passes: Vec<PassCost>,
    /// Likewise. All folds are one, named [`Rewrite::FOLD`].
    pub patterns: Vec<PatternCost>,
    /// What the trace lacks.
    pub warnings: Vec<String>,
}

/// The time of some steps, and three parts of it.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TimeSpent {
    /// Without the passes that they ran.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub own: Duration,
    /// In patterns, whether those applied or not.
    #[serde(rename = "pattern_seconds", serialize_with = "seconds")]
    pub patterns: Duration,
    /// In folders.
    #[serde(rename = "fold_seconds", serialize_with = "seconds")]
    pub folds: Duration,
    /// In the verifier.
    #[serde(rename = "verifier_seconds", serialize_with = "seconds")]
    pub verifier: Duration,
}

/// All the steps of one pass.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PassCost {
    /// Its argument, or its class if it has none.
    pub name: String,
    /// How many steps it has.
    pub calls: u64,
    /// Their time.
    #[serde(flatten)]
    pub time: TimeSpent,
}

/// All the attempts of one pattern.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PatternCost {
    /// Its debug name or class.
    pub name: Arc<str>,
    /// How often it was tried.
    pub calls: u64,
    /// How many rewrites it made that were not rolled back.
    pub applied: u64,
    /// Without the patterns and folds that ran within it.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub own: Duration,
}

fn seconds<S: Serializer>(time: &Duration, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}

impl TimeSpent {
    fn add(&mut self, other: Self) {
        self.own = self.own.saturating_add(other.own);
        self.patterns = self.patterns.saturating_add(other.patterns);
        self.folds = self.folds.saturating_add(other.folds);
        self.verifier = self.verifier.saturating_add(other.verifier);
    }
}

impl Trace {
    pub fn profile(&self) -> Result<Profile> {
        self.check_has_costs()?;
        let mut passes = FxHashMap::<_, PassCost>::default();
        let mut patterns = FxHashMap::<_, PatternCost>::default();
        let (mut total, mut held) = (TimeSpent::default(), 0);
        for step in self.steps() {
            let (own, verifier) =
                (step.own_time.unwrap_or_default(), step.verifier_time.unwrap_or_default());
            let mut time = TimeSpent { own, verifier, ..TimeSpent::default() };
            for (name, calls, own) in self.costs(step)? {
                let part =
                    if &*name == Rewrite::FOLD { &mut time.folds } else { &mut time.patterns };
                *part = part.saturating_add(own);
                let pattern = patterns.entry(name).or_insert_with_key(|name| {
                    held += name.len() + size_of::<PatternCost>();
                    PatternCost { name: name.clone(), ..PatternCost::default() }
                });
                pattern.calls = pattern.calls.saturating_add(calls);
                pattern.own = pattern.own.saturating_add(own);
            }
            self.check_held(held)?;
            for rewrite in self.rewrites(step) {
                let Rewrite { pattern, rolled_back, .. } = rewrite?;
                patterns.entry(pattern).and_modify(|it| it.applied += u64::from(!rolled_back));
            }
            // A pass may give its patterns to other threads, and one that never ended has no time of its own.
            time.own = own.max(time.patterns.saturating_add(time.folds).saturating_add(verifier));
            let pass = passes.entry(step.pass.title()).or_default();
            pass.calls += 1;
            pass.time.add(time);
            total.add(time);
        }
        let mut passes: Vec<_> =
            passes.into_iter().map(|(name, it)| PassCost { name: name.into(), ..it }).collect();
        let mut patterns: Vec<_> = patterns.into_values().collect();
        passes.sort_by(|a, b| (b.time.own, &a.name).cmp(&(a.time.own, &b.name)));
        patterns.sort_by(|a, b| (b.own, &a.name).cmp(&(a.own, &b.name)));

        let unended = self.steps().iter().filter(|step| step.own_time.is_none()).map(|step| {
            let (number, pass) = (step.number, step.pass.title());
            format!("step {number} ({pass}) was not seen to end, so only its attempts that did are counted")
        });
        let mut warnings: Vec<_> = self.warnings().iter().cloned().chain(unended).collect();
        if self.steps().iter().any(|step| step.own_time.is_some() && step.verifier_time.is_none()) {
            warnings
                .push("mlir::verify was not found, so the verifier's time is not set apart".into());
        }
        if !self.recording().only.is_empty() || self.recording().symbol.is_some() {
            warnings.push("only some steps were recorded, and only those are counted".into());
        }
        Ok(Profile { total, passes, patterns, warnings })
    }

    pub fn check_has_costs(&self) -> Result<()> {
        let what = "the times of patterns, since an earlier irdump wrote it; record it again";
        if self.index.has_costs { Ok(()) } else { Err(self.lacks(what.into())) }
    }

    /// Writes a slice for each step, in the JSON format of Chrome's traces.
    pub fn write_timeline(&self, mut out: impl Write) -> io::Result<()> {
        // The clock of a step stands while irdump works, so the steps within it may seem to outlast it.
        let mut ends: Vec<_> =
            self.steps().iter().map(|it| it.start.saturating_add(it.duration)).collect();
        for step in self.steps() {
            step.parent
                .inspect(|&parent| ends[parent - 1] = ends[parent - 1].max(ends[step.number - 1]));
        }
        let mut steps: Vec<&Step> = self.steps().iter().collect();
        steps.sort_by_key(|step| (step.start, step.depth));
        out.write_all(br#"{"displayTimeUnit":"ms","traceEvents":["#)?;
        for (at, step) in steps.into_iter().enumerate() {
            let event = json!({
                "name": step.pass.title(),
                "cat": "pass",
                "ph": "X",
                "ts": step.start.as_micros() as u64,
                "dur": (ends[step.number - 1] - step.start).as_micros() as u64,
                "pid": step.process,
                "tid": step.thread,
                "args": {
                    "step": step.number,
                    "key": step.key,
                    "op": step.anchor.to_string(),
                    "changed": step.changed,
                    "rewrites": step.rewrites,
                    "seconds": step.duration.as_secs_f64(),
                    "own_seconds": step.own_time.map(|it| it.as_secs_f64()),
                    "verifier_seconds": step.verifier_time.map(|it| it.as_secs_f64()),
                },
            });
            write!(out, "{}\n{event}", if at == 0 { "" } else { "," })?;
        }
        out.write_all(b"\n]}\n")?;
        out.flush()
    }
}

impl Profile {
    /// How many passes and patterns its text has by default.
    pub(crate) const LISTED: usize = 15;

    /// Its text, with no more than this many passes, and as many patterns.
    pub(crate) fn text(&self, most: usize) -> String {
        let ms = |time: Duration| format!("{:.1}", time.as_secs_f64() * 1e3);
        let share =
            |time: Duration| 100.0 * time.as_secs_f64() / self.total.own.as_secs_f64().max(1e-9);
        let pass = |name: &str, calls: u64, TimeSpent { own, patterns, folds, verifier }| {
            let [time, patterns, folds, verifier] = [own, patterns, folds, verifier].map(ms);
            format!(
                "{time:>9} {:>5.1}% {calls:>8} {patterns:>9} {folds:>9} {verifier:>9}  {name}",
                share(own)
            )
        };
        let more =
            |count: usize| (count > most).then(|| format!("{:>9}  and {} more", "", count - most));

        let mut lines =
            vec!["   OWN MS  SHARE    STEPS  PATTERNS     FOLDS  VERIFIER  PASS".into()];
        lines.push(pass("(all)", self.passes.iter().map(|it| it.calls).sum(), self.total));
        lines.extend(self.passes.iter().take(most).map(|it| pass(&it.name, it.calls, it.time)));
        lines.extend(more(self.passes.len()));
        if !self.patterns.is_empty() {
            lines.push("\n   OWN MS  SHARE    TRIED   APPLIED  PATTERN".into());
        }
        lines.extend(self.patterns.iter().take(most).map(
            |PatternCost { name, calls, applied, own }| {
                format!(
                    "{:>9} {:>5.1}% {calls:>8} {applied:>9}  {}",
                    ms(*own),
                    share(*own),
                    short_pattern_name(name)
                )
            },
        ));
        lines.extend(more(self.patterns.len()));
        lines.join("\n") + "\n"
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(Self::LISTED))
    }
}
