//! The commands that record a trace, and those that read one.

mod blame;
mod log;
mod paint;
pub mod record;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueHint};
use serde_json::json;

use self::paint::{Colour, Paint};
use super::args::{Options, or_standard};
use super::error::warn;
use super::{Error, Output};
use crate::history::trace::{Step, Trace};
use crate::print::Fidelity;

#[derive(Subcommand)]
pub enum Command {
    /// List the steps of a trace: each pass on each op
    Log(log::LogArgs),
    /// Print the IR after a step of a trace
    Show {
        #[command(flatten)]
        trace: TraceFile,
        /// Its number, as `irdump log` gives it
        step: usize,
        /// The IR that the step was given
        #[arg(long)]
        before: bool,
    },
    /// Show what a step of a trace changed; renumbered values are no change
    Diff {
        #[command(flatten)]
        trace: TraceFile,
        /// Its number, as `irdump log` gives it
        step: usize,
        /// How many lines to show around each change
        #[arg(short = 'U', long, value_name = "N", default_value_t = 3)]
        unified: usize,
    },
    /// Print the IR of a trace with the step and the pattern that made each op
    Blame {
        #[command(flatten)]
        trace: TraceFile,
        /// The IR after this step, not at the end
        step: Option<usize>,
    },
}

#[derive(Args)]
pub struct TraceFile {
    /// A file from `irdump trace`; - for standard input
    #[arg(value_name = "TRACE", value_hint = ValueHint::FilePath)]
    path: PathBuf,
    #[command(flatten)]
    colour: Colour,
}

impl TraceFile {
    fn open(&self) -> Result<(Trace, Paint), Error> {
        Ok((open(&or_standard(self.path.clone(), "/dev/stdin"))?, self.colour.paint()))
    }
}

/// Also gives its warnings.
pub fn open(path: &Path) -> Result<Trace, Error> {
    let trace = Trace::open(path)?;
    trace.warnings().iter().for_each(warn);
    Ok(trace)
}

pub fn run(command: Command, options: &Options, out: &mut Output) -> Result<Fidelity, Error> {
    let style = &options.style;
    if style.locs || style.custom || style.elide.is_some() {
        warn(
            "--locs, --elide and --custom have no effect here: a trace holds the text that `irdump trace` was asked for",
        );
    }
    match command {
        Command::Log(args) => log::run(args, options, out),
        Command::Show { trace, step, before } => {
            let (trace, _) = trace.open()?;
            let step = trace.step(step)?;
            let ir = trace.ir(if before { trace.before(step)? } else { trace.after(step)? })?;
            match out.wants_json {
                true => out.json(
                    &json!({ "step": log::step_json(step), "before": before, "text": ir.text }),
                )?,
                false => out.write_all(ir.text.as_bytes())?,
            }
            Ok(ir.fidelity)
        }
        Command::Diff { trace, step, unified } => {
            let (trace, paint) = trace.open()?;
            diff(&trace, trace.step(step)?, unified, paint, out)
        }
        Command::Blame { trace, step } => {
            let (trace, paint) = trace.open()?;
            blame::run(&trace, step, paint, out)
        }
    }
}

fn diff(
    trace: &Trace,
    step: &Step,
    context: usize,
    paint: Paint,
    out: &mut Output,
) -> Result<Fidelity, Error> {
    let diff = trace.diff(step)?;
    let hunks = diff.hunks(context);
    if out.wants_json {
        let hunk = |hunk: &crate::history::diff::Hunk| {
            let lines = hunk.lines.iter().map(|line| {
                json!({ "old": line.old.map(|it| it + 1), "new": line.new.map(|it| it + 1), "text": line.text })
            });
            json!({ "lines": lines.collect::<Vec<_>>() })
        };
        out.json(&json!({ "step": log::step_json(step), "hunks": hunks.iter().map(hunk).collect::<Vec<_>>() }))?;
    } else if !hunks.is_empty() {
        let title = format!("step {}: {} on {}", step.number, step.pass.title(), step.anchor);
        paint.line(out, paint::HEADING, format_args!("--- before {title}"))?;
        paint.line(out, paint::HEADING, format_args!("+++ after {title}"))?;
        for hunk in &hunks {
            paint.line(out, paint::HUNK, hunk.heading())?;
            for line in hunk.lines {
                let style = match line.sign() {
                    '+' => paint::GOOD,
                    '-' => paint::BAD,
                    _ => paint::PLAIN,
                };
                paint.line(out, style, format_args!("{}{}", line.sign(), line.text))?;
            }
        }
    }
    Ok(diff.fidelity)
}
