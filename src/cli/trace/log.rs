//! `irdump log`.

use std::io::{self, Write};
use std::time::Duration;

use clap::Args;

use super::paint::{self, Paint, width};
use super::{TraceFile, json};
use crate::api::output::{count, printable};
use crate::api::trace::{
    Attempt, DECLINED_UNSEEN, Entry, Filter, Occurrences, Outcome, Recording, Rewrite, Step, Trace,
    Unit, Verdict,
};
use crate::api::{self, Fidelity};
use crate::cli::args::Options;
use crate::cli::error::warn;
use crate::cli::{Error, Output};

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
    /// Only the steps that added or removed such an op; with --rewrites or --patterns, only those on one
    #[arg(long, value_name = "NAME")]
    op: Option<String>,
    /// Only the steps after which this text occurs more or less often
    #[arg(short = 'S', long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only the steps of this compilation, by its name or its number
    #[arg(long, value_name = "UNIT")]
    unit: Option<String>,
    /// List the compilations, such as Triton's kernels, and not the steps
    #[arg(long, conflicts_with_all = ["changed", "pass", "op", "search", "unit", "rewrites", "patterns", "pattern", "options"])]
    units: bool,
    /// Each step's key and its rewrites
    #[arg(long)]
    rewrites: bool,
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
    let units = if args.units || trace.recording().rewrites { trace.units()? } else { Vec::new() };
    if args.units {
        write_units(&trace, &units, paint, out)?;
        return Ok(Fidelity::Exact);
    }
    let mut unit_of = vec![None; trace.steps().len()];
    units.iter().for_each(|unit| unit.steps.iter().for_each(|step| unit_of[step - 1] = Some(unit)));
    let symbol = match super::symbol(options) {
        Some(symbol) => {
            let steps = trace.steps_in(&symbol)?.iter().map(|step| step.number).collect();
            Some((symbol, steps))
        }
        None => None,
    };
    let found = args.search.map(|text| trace.search(&text)).transpose()?;
    if found.as_ref().is_some_and(Vec::is_empty) {
        warn("no step changed how often that text occurs");
    }
    let counts = |it: &Occurrences| (it.step.number, (it.before, it.after));
    let filter = Filter {
        changed: args.changed,
        passes: args.pass,
        symbol,
        unit: args.unit.map(|name| trace.find_unit(&name)).transpose()?.map(|unit| unit.steps),
        occurrences: found.map(|found| found.iter().map(counts).collect()),
        op: args.op,
        patterns: args.patterns || args.pattern.is_some(),
        rewrites: args.rewrites,
        pattern: args.pattern,
    };
    let log = trace.log(&filter)?;
    let verdict = log.verdict()?;
    if filter.patterns && verdict.is_none() && !trace.recording().patterns {
        warn(DECLINED_UNSEEN);
    }
    log.unknown_steps().iter().for_each(warn);
    let mut entries = log.entries().peekable();
    if entries.peek().is_none() && (filter.op.is_some() || filter.pattern.is_some()) {
        log.unknown_contents()?.iter().for_each(warn);
    }
    if out.wants_json {
        json::write(&trace, &unit_of, log, entries, verdict, out)?;
        return Ok(Fidelity::Exact);
    }
    let table = Table::new(&trace, args.options, paint);
    let names_units = units.len() > 1
        && !filter.narrows_steps()
        && filter.op.is_none()
        && filter.pattern.is_none();
    let mut current = None;
    for (index, entry) in entries.enumerate() {
        if index == 0 {
            table.row(
                out,
                paint::HEADING,
                ["STEP", "PASS", "ON", "OPS", "TIME", "RESULT"].map(String::from),
            )?;
        }
        let entry = entry?;
        if let Some(unit) = unit_of[entry.step.number - 1].filter(|_| names_units)
            && current.replace(unit.number) != Some(unit.number)
        {
            paint.line(out, paint::HUNK, format_args!("unit {}: {}", unit.number, unit.name))?;
        }
        table.entry(out, &entry)?;
        if let Some(key) = entry.step.key.as_ref().filter(|_| filter.rewrites) {
            paint.line(out, paint::DIM, format_args!("{}key {key}", table.indent(entry.step)))?;
            for rewrite in log.rewrites(entry.step) {
                table.rewrite(out, entry.step, &rewrite?)?;
            }
        }
        let mut attempts = log.attempts(entry.step).peekable();
        while let Some(attempt) = attempts.next().transpose()? {
            // The log of a trace without rewrites has a line for each.
            let is_same = |next: &api::Result<Attempt>| {
                trace.recording().rewrites && next.as_ref().is_ok_and(|next| *next == attempt)
            };
            let repeats = std::iter::from_fn(|| attempts.next_if(is_same)).count();
            table.attempt(out, entry.step, &attempt, 1 + repeats)?;
        }
    }
    match (verdict, trace.ending().and_then(|ending| ending.report.as_ref())) {
        (Some(verdict), _) => write_verdict(&verdict, &filter, trace.recording(), out)?,
        (None, Some(report)) => write!(out, "\n{report}")?,
        (None, None) => {}
    }
    Ok(Fidelity::Exact)
}

fn write_units(trace: &Trace, units: &[Unit], paint: Paint, out: &mut Output) -> io::Result<()> {
    if out.wants_json {
        return out.json(&serde_json::json!({ "units": units, "warnings": trace.warnings() }));
    }
    paint.line(out, paint::HEADING, "UNIT   STEPS   FIRST    LAST  NAME")?;
    for Unit { number, name, steps, .. } in units {
        let (count, first, last) = (steps.len(), steps[0], steps[steps.len() - 1]);
        writeln!(out, "{number:>4} {count:>7} {first:>7} {last:>7}  {name}")?;
    }
    Ok(())
}

/// Rows are written as they are read, so the widths are those of all steps.
struct Table<'t> {
    recording: &'t Recording,
    widths: [usize; 5],
    shows_options: bool,
    paint: Paint,
}

impl<'t> Table<'t> {
    fn new(trace: &'t Trace, shows_options: bool, paint: Paint) -> Self {
        let mut table =
            Self { recording: trace.recording(), widths: [4, 4, 2, 3, 4], shows_options, paint };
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
            Outcome::LetGo => "let go",
            Outcome::Skipped => "skipped",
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

    fn entry(
        &self,
        out: &mut Output,
        Entry { step, counts, occurrences }: &Entry,
    ) -> io::Result<()> {
        let mut cells = self.cells(step);
        cells[5]
            .extend(counts.map(|(added, removed)| format!(": {added} added, {removed} removed")));
        cells[5].extend(occurrences.map(|(before, after)| format!(": {before} -> {after} times")));
        let style = match step.outcome {
            Outcome::Succeeded if step.changed => paint::PLAIN,
            Outcome::Succeeded => paint::DIM,
            Outcome::LetGo | Outcome::Skipped => paint::PLAIN,
            _ => paint::BAD,
        };
        self.row(out, style, cells)?;
        if self.shows_options && !step.pass.options.is_empty() {
            let indent = self.indent(step);
            self.paint.line(out, paint::DIM, format_args!("{indent}{{{}}}", step.pass.options))?;
        }
        Ok(())
    }

    fn attempt(
        &self,
        out: &mut Output,
        step: &Step,
        attempt: &Attempt,
        times: usize,
    ) -> io::Result<()> {
        let Attempt { pattern, op_name, location, applied, reason, .. } = attempt;
        let (style, result) = match applied {
            _ if attempt.rolled_back => (paint::BAD, "rolled back"),
            Some(true) => (paint::GOOD, "applied "),
            Some(false) => (paint::DIM, "no match"),
            None => (paint::BAD, "running "),
        };
        self.paint.text(out, style, format_args!("{}{result}", self.indent(step)))?;
        write!(out, "  {} on {op_name} {location}", self.recording.pattern_text(pattern))?;
        if let Some(reason) = reason {
            self.paint.text(out, paint::STEP, format_args!(": {reason}"))?;
        }
        if times > 1 {
            self.paint.text(out, paint::DIM, format_args!(" ({times} times)"))?;
        }
        writeln!(out)
    }

    fn rewrite(&self, out: &mut Output, step: &Step, rewrite: &Rewrite) -> io::Result<()> {
        let Rewrite { number, pattern, op, made, erased, modified, .. } = rewrite;
        self.paint.text(
            out,
            paint::STEP,
            format_args!("{}{}.{number}", self.indent(step), step.number),
        )?;
        write!(out, "  {} on {} {}", self.recording.pattern_text(pattern), op.name, op.location)?;
        let lists = [("made", made), ("erased", erased), ("modified", modified)];
        let counts = lists
            .iter()
            .filter(|it| !it.1.is_empty())
            .map(|(verb, ops)| format!("{verb} {}", ops.len()));
        let counts: Vec<_> = counts.collect();
        if !counts.is_empty() {
            write!(out, ": {}", counts.join(", "))?;
        }
        if rewrite.rolled_back {
            self.paint.text(out, paint::BAD, " (rolled back)")?;
        }
        writeln!(out)
    }

    /// Of the lines under a step's row.
    fn indent(&self, step: &Step) -> String {
        " ".repeat(self.widths[0] + 4 + 2 * step.depth.min(16) as usize)
    }
}

fn time(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 10.0.. => format!("{seconds:.1} s"),
        seconds => format!("{:.1} ms", seconds * 1e3),
    }
}

fn write_verdict(
    verdict: &Verdict,
    filter: &Filter,
    recording: &Recording,
    out: &mut Output,
) -> io::Result<()> {
    const LISTED: usize = 20;
    let name = printable(filter.pattern.as_deref().unwrap_or_default());
    let op = printable(filter.op.as_deref().unwrap_or("op"));
    if verdict.tried == 0 && !verdict.unseen.is_empty() {
        writeln!(out, "The trace has no try of a pattern whose name holds `{name}` on any {op}.")?;
    } else if verdict.tried == 0 {
        let steps =
            match (filter.narrows_steps(), recording.only.is_empty() && recording.symbol.is_none())
            {
                (true, _) => "the steps asked for",
                (false, false) => "the steps that were recorded",
                (false, true) => "any pass",
            };
        writeln!(
            out,
            "No pattern whose name holds `{name}` was tried in {steps}: there it was never tried on any {op}."
        )?;
        writeln!(
            out,
            "Either no pass has it in its set, or no op that it is for came up before another pattern took it."
        )?;
        if !recording.rewrites {
            writeln!(
                out,
                "Patterns that are written in PDL, or that run outside any pass, are not recorded."
            )?;
        }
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
    for why in &verdict.unseen {
        writeln!(out, "The trace may lack tries of it: {why}.")?;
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
