//! A trace's steps, listings, diffs and patterns, in the shapes that the page's script reads.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::document::{Document, Part};
use super::nesting::Nesting;
use super::rewrites::{Links, Rewrites};
use super::{Index, Listing, PageError, check_length};
use crate::diff::Diff;
use crate::escape::shell_words;
use crate::print::Fidelity;
use crate::streamed::streamed;
use crate::traces::lineage::Graph;
use crate::traces::{
    Aliases, Anchor, Attempt, Ir, KeptOrigins, Origin, Outcome, Recording, Rewritten, Step, Table,
    Trace, Version,
};

#[derive(Serialize)]
pub struct StepEntry<'t> {
    number: usize,
    pass: &'t str,
    name: &'t str,
    options: &'t str,
    /// The ops around its own, and that one last.
    #[serde(serialize_with = "as_texts")]
    path: Vec<&'t Anchor>,
    path_ids: Vec<u64>,
    parent: Option<usize>,
    process: u32,
    thread: u32,
    seconds: f64,
    changed: bool,
    /// How it ended, if it is known not to have succeeded.
    failed: Option<Outcome>,
    before: Option<Listing>,
    after: Option<Listing>,
    /// The size of the whole IR after it.
    total: Option<usize>,
    #[serde(flatten)]
    changes: Changes,
    rewrites: Option<Part>,
    #[serde(flatten)]
    attempts: Attempts,
}

fn as_texts<S: Serializer>(path: &[&Anchor], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(path.iter().map(ToString::to_string))
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Changes {
    diff: Option<Part>,
    pub added: usize,
    pub removed: usize,
}

impl Changes {
    pub fn of(diff: &Diff, document: &mut Document<impl Write>) -> Result<Self, PageError> {
        let runs = runs(diff);
        let sum = |column: usize| runs.iter().map(|run| run[column]).sum();
        Ok(Self { diff: Some(document.json(&runs)?), removed: sum(1), added: sum(2) })
    }
}

#[derive(Default, Serialize)]
struct Attempts {
    patterns: Option<Part>,
    tried: usize,
    applied: usize,
}

/// Writes the page of a trace, and returns whether any of its IR is marked.
pub fn write_trace(trace: &Trace, out: impl Write) -> Result<Fidelity, PageError> {
    let (recording, steps) = (trace.recording(), trace.steps());
    let mut document = Document::begin(out)?;
    let mut nesting = Nesting::new(steps);
    let (mut listings, mut fidelity) = (FxHashMap::default(), Fidelity::Exact);
    let (kept, mut aliases) = (KeptOrigins::of(trace)?, Aliases::default());

    let versions = steps.iter().flat_map(|step| [step.before, step.after]).chain([trace.last()]);
    let versions: BTreeMap<u64, Version> = versions.flatten().map(|it| (it.id, it)).collect();
    for (id, version) in versions {
        let mut ir = trace.ir_shortened(version)?;
        aliases.shorten(&mut ir);
        let mut first_ids = Vec::with_capacity(ir.ops.len());
        for op in &mut ir.ops {
            let (id, origin) = kept.first(op);
            first_ids.push(id);
            op.origin = origin;
        }
        check_length(ir.text.len())?;
        let (text, ops) = (
            document.text(ir.text.as_bytes())?,
            document.json(&Ops::of(&ir, &first_ids, recording))?,
        );
        listings.insert(id, Listing { text, ops: Some(ops), count: Some(version.ops) });
        nesting.see(&ir);
        fidelity = fidelity.max(ir.fidelity);
    }
    let listing = |version: Option<Version>| listings.get(&version?.id).copied();

    // Where passes went unrecorded, only the size of each step's own op is known.
    let totals = recording.only.is_empty().then(|| nesting.totals(steps));
    let outer = trace.outer_steps();
    let mut entries = Vec::with_capacity(steps.len());
    for (index, step) in steps.iter().enumerate() {
        let mut path: Vec<_> = nesting.outwards(step).collect();
        path.reverse();
        let (changes, rewrites) =
            changes(trace, step, outer.contains(&step.number), &mut document)?;
        entries.push(StepEntry {
            number: step.number,
            pass: step.pass.title(),
            name: &step.pass.name,
            options: &step.pass.options,
            path_ids: path.iter().map(|anchor| anchor.id).collect(),
            path,
            parent: step.parent,
            process: step.process,
            thread: step.thread,
            seconds: step.duration.as_secs_f64(),
            changed: step.changed,
            failed: Some(step.outcome).filter(|it| it.is_failure()),
            before: listing(step.before),
            after: listing(step.after),
            total: totals.as_ref().map(|all| all[index]).or(step.after.map(|it| it.ops)),
            changes,
            rewrites,
            attempts: attempts(trace, step, &mut document)?,
        });
    }

    let lineage = trace.last().map(|_| Graph::of(trace)).transpose()?;
    let lineage = lineage.map(|graph| document.json(&Links::of(&graph))).transpose()?;
    let profile = trace.check_has_costs().is_ok().then(|| trace.profile()).transpose()?;
    let profile = profile.map(|mut it| {
        it.patterns.iter_mut().for_each(|it| it.name = recording.pattern_text(&it.name).into());
        document.json(&it)
    });
    let report = trace.ending().and_then(|ending| ending.report_json.as_ref());
    let threads = report.and_then(|report| report["threads"].as_array());
    let blamed = threads.and_then(|all| all.iter().find(|thread| thread["culprit"] == true));

    let program = recording.command.first().and_then(|it| Path::new(it).file_name());
    document.end(&Index {
        title: program.map_or("trace".into(), |it| it.to_string_lossy().into()),
        command: shell_words(&recording.command),
        warnings: trace.warnings(),
        report: trace.ending().and_then(|ending| ending.report.as_deref()),
        ir: listing(trace.last()),
        culprit: None,
        steps: entries,
        has_patterns: recording.patterns || recording.rewrites,
        blamed: blamed.map(|it| [&it["tid"], &it["op"]["name"], &it["op"]["location"]]),
        aliases: aliases.definitions(),
        profile: profile.transpose()?,
        lineage,
        ..Index::default()
    })?;
    Ok(fidelity)
}

/// Its diff, and the part with its rewrites.
fn changes(
    trace: &Trace,
    step: &Step,
    is_outer: bool,
    document: &mut Document<impl Write>,
) -> Result<(Changes, Option<Part>), PageError> {
    let Some((before, after)) =
        step.before.zip(step.after).filter(|_| step.changed || step.rewrites > 0)
    else {
        return Ok(Default::default());
    };
    let (before, after) = (trace.ir_shortened(before)?, trace.ir_shortened(after)?);
    let diff = before.diff(&after);
    let changes = if step.changed { Changes::of(&diff, document)? } else { Changes::default() };
    if step.rewrites == 0 {
        return Ok((changes, None));
    }
    let rewritten = Rewritten::of(trace, step, is_outer, [&before, &after], &diff)?;
    Ok((changes, Some(document.json(&Rewrites::of(&rewritten))?)))
}

/// The diff as counts of lines: kept, then removed, then added, and so on.
fn runs(diff: &Diff) -> Vec<[usize; 3]> {
    let mut runs = Vec::<[usize; 3]>::new();
    for line in &diff.lines {
        let column = match (line.old, line.new) {
            (_, None) => 1,
            (None, _) => 2,
            _ => 0,
        };
        if runs.last().is_none_or(|run| run[column + 1..].iter().any(|&later| later > 0)) {
            runs.push([0; 3]);
        }
        runs.last_mut().into_iter().for_each(|run| run[column] += 1);
    }
    runs
}

/// They are read twice, since the page wants their strings first and there may be millions.
fn attempts(
    trace: &Trace,
    step: &Step,
    document: &mut Document<impl Write>,
) -> Result<Attempts, PageError> {
    let (mut counts, mut strings, mut held) =
        (Attempts::default(), Table::<Arc<str>>::default(), 0);
    let mut names = FxHashMap::<Arc<str>, Arc<str>>::default();
    let mut row = |it: &Attempt, strings: &mut Table<Arc<str>>| {
        let short = names
            .entry(it.pattern.clone())
            .or_insert_with_key(|name| trace.recording().pattern_text(name).into());
        let [pattern, name, location] =
            [&*short, &it.op_name, &it.location].map(|text| strings.index(text));
        let verdict =
            if it.rolled_back { "rolled back".into() } else { serde_json::Value::from(it.applied) };
        (pattern, name, location, verdict, it.reason.as_ref().map(|text| strings.index(text)))
    };
    for attempt in trace.attempts(step) {
        let (attempt, known) = (attempt?, strings.items.len());
        row(&attempt, &mut strings);
        held += strings.items[known..].iter().map(|text| text.len() + 64).sum::<usize>();
        trace.check_held(held)?;
        counts.tried += 1;
        counts.applied += usize::from(attempt.applied == Some(true));
    }
    if counts.tried > 0 {
        let texts = strings.items.clone();
        // Each has been read once, so none fails.
        let rows = trace.attempts(step).flatten().map(|it| row(&it, &mut strings));
        counts.patterns = Some(document.json(&(texts, streamed(rows)))?);
    }
    Ok(counts)
}

/// The ops that a listing shows, in columns. Locations and origins are indices into the tables.
#[derive(Default, Serialize)]
struct Ops<'a> {
    lines: Vec<usize>,
    ids: Vec<u64>,
    locations: Vec<u32>,
    origins: Vec<u32>,
    location_table: Vec<&'a str>,
    /// By id, for an op that was only made again, the id of the first that it stands for.
    first_ids: BTreeMap<u64, u64>,
    /// By id, the op that a clone is a copy of.
    originals: BTreeMap<u64, u64>,
    origin_table: Vec<OriginEntry<'a>>,
}

impl<'a> Ops<'a> {
    fn of(ir: &'a Ir, first_ids: &[u64], recording: &Recording) -> Self {
        let (mut ops, mut locations, mut origins) = <(Self, Table<_>, Table<_>)>::default();
        for (op, &first) in ir.ops.iter().zip(first_ids).filter(|it| !it.0.lines.is_empty()) {
            ops.first_ids.extend((first != op.id).then_some((op.id, first)));
            ops.originals.extend(op.origin.clone_of.as_ref().map(|it| (op.id, it.0)));
            ops.lines.push(op.lines.start);
            ops.ids.push(op.id);
            ops.locations.push(locations.index(&&*op.location));
            ops.origins.push(origins.index(&OriginEntry::of(&op.origin)));
        }
        let makers = origins.items.iter_mut().flat_map(|it: &mut OriginEntry| {
            [Some(&mut it.maker), it.original.as_mut(), it.modified.as_mut()].into_iter().flatten()
        });
        makers
            .filter_map(|it| it.pattern.as_mut())
            .for_each(|name| *name = recording.pattern_text(name).into());
        Self { location_table: locations.items, origin_table: origins.items, ..ops }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
struct OriginEntry<'a> {
    #[serde(flatten)]
    maker: Maker<'a>,
    /// What made the op that this is a clone of.
    original: Option<Maker<'a>>,
    modified: Option<Maker<'a>>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
struct Maker<'a> {
    step: Option<usize>,
    pass: Option<&'a str>,
    pattern: Option<Cow<'a, str>>,
    certain: bool,
}

impl<'a> OriginEntry<'a> {
    fn of(origin: &'a Origin) -> Self {
        let maker = |it: &'a Origin| Maker {
            step: it.step,
            pass: it.pass.as_deref(),
            pattern: it.pattern.as_deref().map(Cow::from),
            certain: it.certain,
        };
        Self {
            maker: maker(origin),
            original: origin.clone_of.as_ref().map(|(_, first)| maker(first)),
            modified: origin.modified.as_deref().map(maker),
        }
    }
}
