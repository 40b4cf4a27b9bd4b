//! Steps, rewrites and attempts as JSON.

use std::cell::Cell;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::api;
use crate::api::output::streamed;
use crate::api::trace::{Attempt, Entry, Log, Step, Trace, Unit, Verdict};
use crate::cli::{Error, Output};

pub fn step(step: &Step) -> Value {
    let mut fields = json!({
        "number": step.number,
        "pass": step.pass,
        "anchor": step.anchor,
        "changed": step.changed,
        "failed": step.outcome.is_failure(),
        "outcome": step.outcome,
        "parent": step.parent,
        "depth": step.depth,
        "pipeline": step.pipeline,
        "process": step.process,
        "thread": step.thread,
        "start": step.start.as_secs_f64(),
        "seconds": step.duration.as_secs_f64(),
        "ops_before": step.before.map(|version| version.ops),
        "ops_after": step.after.map(|version| version.ops),
    });
    if let Some(key) = &step.key {
        fields["key"] = key.as_str().into();
    }
    fields
}

/// The whole of `log --json`. Lists are written as they are read. `unit_of` has each step's unit.
pub fn write<'t>(
    trace: &Trace,
    unit_of: &[Option<&Unit>],
    log: Log<'t>,
    entries: impl Iterator<Item = api::Result<Entry<'t>>>,
    verdict: Option<Verdict>,
    out: &mut Output,
) -> Result<(), Error> {
    #[derive(Serialize)]
    struct Listed<'a, T> {
        command: &'a [String],
        status: Option<u8>,
        steps: T,
        #[serde(skip_serializing_if = "Option::is_none")]
        pattern: Option<Verdict>,
        report: Option<&'a Value>,
        warnings: &'a [String],
    }
    // A trace that has no rewrites does not know of rollbacks either.
    let (failure, has_rewrites) = (Cell::new(None), trace.recording().rewrites);
    let attempts = |step, is_fold| {
        let all =
            until_error(log.attempts(step), &failure).filter(move |it| it.is_fold() == is_fold);
        Field::Attempts(streamed(all.map(move |it| attempt(it, has_rewrites))))
    };
    let entry = |entry: Entry<'t>| {
        let mut fields = step(entry.step);
        if let Some(unit) = unit_of[entry.step.number - 1] {
            fields["unit"] = json!({ "number": unit.number, "name": unit.name });
        }
        if let Some((added, removed)) = entry.counts {
            (fields["added"], fields["removed"]) = (added.into(), removed.into());
        }
        if let Some((before, after)) = entry.occurrences {
            fields["occurrences"] = json!({ "before": before, "after": after });
        }
        let fields = fields.as_object_mut().map(std::mem::take).unwrap_or_default();
        let lists =
            [("patterns", false), ("folds", true)].into_iter().filter(|_| log.filter.patterns);
        let rewrites =
            || Field::Rewrites(streamed(until_error(log.rewrites(entry.step), &failure)));
        (fields.into_iter().map(|(key, value)| (key, Field::Value(value))))
            .chain(lists.map(|(key, is_fold)| (key.into(), attempts(entry.step, is_fold))))
            .chain(has_rewrites.then(|| ("rewrites".into(), rewrites())))
            .collect::<BTreeMap<_, _>>()
    };
    out.json(&Listed {
        command: &trace.recording().command,
        status: trace.ending().map(|ending| ending.status),
        steps: streamed(until_error(entries, &failure).map(entry)),
        pattern: verdict,
        report: trace.ending().and_then(|ending| ending.report_json.as_ref()),
        warnings: trace.warnings(),
    })?;
    failure.take().map_or(Ok(()), |error| Err(error.into()))
}

fn until_error<T>(
    items: impl Iterator<Item = api::Result<T>>,
    failure: &Cell<Option<api::Error>>,
) -> impl Iterator<Item = T> {
    items.map_while(|it| it.map_err(|error| failure.set(Some(error))).ok())
}

#[derive(Serialize)]
#[serde(untagged)]
enum Field<A, R> {
    Value(Value),
    Attempts(A),
    Rewrites(R),
}

fn attempt(it: Attempt, knows_rollbacks: bool) -> Value {
    let op = json!({ "name": it.op_name, "location": it.location, "id": it.op });
    let mut fields =
        json!({ "pattern": it.pattern, "op": op, "applied": it.applied, "reason": it.reason });
    if knows_rollbacks {
        fields["rolled_back"] = it.rolled_back.into();
    }
    fields
}
