//! `irdump log`.

use std::cell::Cell;
use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::TraceFile;
use super::paint::{self, Paint, width};
use crate::cli::args::Options;
use crate::cli::{Error, Output};
use crate::escape::printable;
use crate::history::trace::log::{Entry, Filter, Verdict};
use crate::history::trace::{Attempt, Outcome, Step, Trace, TraceError};
use crate::print::{Fidelity, count};
use crate::triage::without_anonymous;

#[derive(Args)]
pub struct LogArgs {
    #[command(flatten)]
    trace: TraceFile,
    /// Only the steps that changed the IR
    #[arg(long)]
    changed: bool,
    /// Only this pass, by its argument or its class; may be repeated
    #[arg(long, value_name = "PASS")]
    pass: Vec<String>,
    /// Only the steps that added or removed such an op; with --patterns, only what was tried on one
    #[arg(long, value_name = "NAME")]
    op: Option<String>,
    /// Each pattern and fold that was tried, and why it did not apply
    #[arg(long)]
    patterns: bool,
    /// Only the patterns whose names hold this, and the ops that they were never tried on
    #[arg(long, value_name = "NAME")]
    pattern: Option<String>,
    /// Each pass's options
    #[arg(long)]
    options: bool,
}

pub fn run(args: LogArgs, options: &Options, out: &mut Output) -> Result<Fidelity, Error> {
    let (trace, paint) = args.trace.open()?;
    let filter = Filter {
        changed: args.changed,
        passes: args.pass,
        symbol: options.part.symbol.as_ref().map(|symbol| printable(symbol.as_encoded_bytes())),
        op: args.op,
        patterns: args.patterns || args.pattern.is_some(),
        pattern: args.pattern,
    };
    if filter.patterns && !trace.recording().patterns {
        return Err(trace
            .lacks("patterns; record them with `irdump trace --patterns`".into())
            .into());
    }
    let verdict = filter.pattern.as_ref().map(|_| trace.verdict(&filter)).transpose()?;
    if out.wants_json {
        write_json(&trace, &filter, verdict, out)?;
        return Ok(Fidelity::Exact);
    }
    let table = Table::new(&trace, args.options, paint);
    for (index, entry) in trace.log(&filter).enumerate() {
        if index == 0 {
            table.row(
                out,
                paint::HEADING,
                ["STEP", "PASS", "ON", "OPS", "TIME", "RESULT"].map(String::from),
            )?;
        }
        table.entry(out, &entry?)?;
    }
    match (verdict, trace.ending().and_then(|ending| ending.report.as_ref())) {
        (Some(verdict), _) => write_verdict(&verdict, &filter, out)?,
        (None, Some(report)) => write!(out, "\n{report}")?,
        (None, None) => {}
    }
    Ok(Fidelity::Exact)
}

/// Rows are written as they are read, so the widths are those of all steps.
struct Table {
    widths: [usize; 5],
    shows_options: bool,
    paint: Paint,
}

impl Table {
    fn new(trace: &Trace, shows_options: bool, paint: Paint) -> Self {
        let mut table = Self { widths: [4, 4, 2, 3, 4], shows_options, paint };
        for step in trace.steps() {
            let cells = table.cells(step);
            table
                .widths
                .iter_mut()
                .zip(cells)
                .for_each(|(most, cell)| *most = width([cell], 60).max(*most));
        }
        table
    }

    fn cells(&self, step: &Step) -> [String; 6] {
        let indent = "  ".repeat(step.depth.min(16) as usize);
        let ops = match (step.before, step.after) {
            (Some(before), Some(after)) if before.ops != after.ops => {
                format!("{} -> {}", before.ops, after.ops)
            }
            (before, after) => after.or(before).map_or("?".into(), |it| it.ops.to_string()),
        };
        let result = match step.outcome {
            Outcome::Succeeded if step.changed => "changed",
            Outcome::Succeeded => "",
            Outcome::Failed => "failed",
            Outcome::Unfinished => "unfinished",
        };
        let (number, pass) = (step.number.to_string(), indent + step.pass.title());
        [number, pass, step.anchor.to_string(), ops, time(step.duration), result.into()]
    }

    fn row(
        &self,
        out: &mut Output,
        style: clap::builder::styling::Style,
        cells: [String; 6],
    ) -> io::Result<()> {
        let ([number, pass, on, ops, time, result], [a, b, c, d, e]) = (cells, self.widths);
        let row = format!("{number:>a$}  {pass:<b$}  {on:<c$}  {ops:>d$}  {time:>e$}  {result}");
        self.paint.line(out, style, row.trim_end())
    }

    fn entry(&self, out: &mut Output, Entry { step, attempts, counts }: &Entry) -> io::Result<()> {
        let mut cells = self.cells(step);
        cells[5]
            .extend(counts.map(|(added, removed)| format!(": {added} added, {removed} removed")));
        let style = match step.outcome {
            Outcome::Succeeded if step.changed => paint::PLAIN,
            Outcome::Succeeded => paint::DIM,
            _ => paint::BAD,
        };
        self.row(out, style, cells)?;
        let indent = " ".repeat(self.widths[0] + 4 + 2 * step.depth.min(16) as usize);
        if self.shows_options && !step.pass.options.is_empty() {
            self.paint.line(out, paint::DIM, format_args!("{indent}{{{}}}", step.pass.options))?;
        }
        for Attempt { pattern, op_name, location, applied, reason, .. } in attempts {
            let (style, result) = match applied {
                Some(true) => (paint::GOOD, "applied "),
                Some(false) => (paint::DIM, "no match"),
                None => (paint::BAD, "running "),
            };
            self.paint.text(out, style, format_args!("{indent}{result}"))?;
            write!(out, "  {} on {op_name} {location}", without_anonymous(pattern))?;
            reason.iter().try_for_each(|reason| {
                self.paint.text(out, paint::STEP, format_args!(": {reason}"))
            })?;
            writeln!(out)?;
        }
        Ok(())
    }
}

fn time(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 10.0.. => format!("{seconds:.1} s"),
        seconds => format!("{:.1} ms", seconds * 1e3),
    }
}

fn write_verdict(verdict: &Verdict, filter: &Filter, out: &mut Output) -> io::Result<()> {
    const LISTED: usize = 20;
    let name = printable(filter.pattern.as_deref().unwrap_or_default());
    let op = printable(filter.op.as_deref().unwrap_or("op"));
    if verdict.tried == 0 {
        writeln!(
            out,
            "No pattern whose name holds `{name}` was tried: it was never tried on any {op}."
        )?;
        writeln!(
            out,
            "Either no pass has it in its set, or no op that it is for came up before another pattern took it."
        )?;
    } else {
        let on: Vec<_> =
            verdict.tried_on.iter().map(|(op, times)| format!("{op} ({times})")).collect();
        let (tried, applied) = (count(verdict.tried, "time"), count(verdict.applied, "time"));
        writeln!(
            out,
            "\n`{name}` was tried {tried}, on {}, and applied {applied}.",
            on.join(", ")
        )?;
    }
    for op in verdict.never_tried.iter().take(LISTED) {
        writeln!(out, "It was never tried on {} {}", op.name, op.location)?;
    }
    if let Some(more @ 1..) = verdict.never_tried.len().checked_sub(LISTED) {
        writeln!(out, "Nor on {more} more, which --json lists.")?;
    }
    if !verdict.never_tried_names.is_empty() {
        let names: Vec<&str> = verdict.never_tried_names.iter().map(|name| &**name).collect();
        writeln!(out, "It was never tried on the other ops of those steps: {}.", names.join(", "))?;
    }
    Ok(())
}

pub fn step_json(step: &Step) -> Value {
    json!({
        "number": step.number,
        "pass": step.pass,
        "anchor": step.anchor,
        "changed": step.changed,
        "failed": step.outcome != Outcome::Succeeded,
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
    })
}

fn write_json(
    trace: &Trace,
    filter: &Filter,
    verdict: Option<Verdict>,
    out: &mut Output,
) -> Result<(), Error> {
    /// Written as they are read: all attempts together may not fit in memory.
    struct Steps<'a>(&'a Trace, &'a Filter, Cell<Option<TraceError>>);
    impl Serialize for Steps<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let entries =
                self.0.log(self.1).map_while(|it| it.map_err(|error| self.2.set(Some(error))).ok());
            serializer.collect_seq(entries.map(|entry| entry_json(&entry, self.1.patterns)))
        }
    }
    #[derive(Serialize)]
    struct Log<'a> {
        command: &'a [String],
        status: Option<u8>,
        steps: &'a Steps<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pattern: Option<Verdict>,
        report: Option<&'a Value>,
        warnings: &'a [String],
    }
    let steps = Steps(trace, filter, Cell::new(None));
    out.json(&Log {
        command: &trace.recording().command,
        status: trace.ending().map(|ending| ending.status),
        steps: &steps,
        pattern: verdict,
        report: trace.ending().and_then(|ending| ending.report_json.as_ref()),
        warnings: trace.warnings(),
    })?;
    steps.2.take().map_or(Ok(()), |error| Err(error.into()))
}

fn entry_json(entry: &Entry, has_patterns: bool) -> Value {
    let mut step = step_json(entry.step);
    if let Some((added, removed)) = entry.counts {
        (step["added"], step["removed"]) = (added.into(), removed.into());
    }
    let attempt = |it: &Attempt| {
        let op = json!({ "name": it.op_name, "location": it.location, "id": it.op });
        json!({ "pattern": it.pattern, "op": op, "applied": it.applied, "reason": it.reason })
    };
    for (key, is_fold) in
        [("patterns", false), ("folds", true)].into_iter().filter(|_| has_patterns)
    {
        step[key] =
            entry.attempts.iter().filter(|it| it.is_fold() == is_fold).map(attempt).collect();
    }
    step
}
