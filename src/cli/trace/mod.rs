//! The commands that record a trace, and those that read one.

mod blame;
mod json;
mod log;
mod paint;
pub mod record;
mod show;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueHint};
use serde::Serialize;
use serde_json::{Value, json};

use self::paint::{Colour, Paint};
use super::args::{Options, or_standard};
use super::error::warn;
use super::{Error, Output};
use crate::api::Fidelity;
use crate::api::output::streamed;
use crate::api::trace::{DiffLine, Step, Trace};

#[derive(Subcommand)]
pub enum Command {
    /// List the steps of a trace: each pass on each op
    Log(log::LogArgs),
    /// Print the IR after a step of a trace
    Show {
        #[command(flatten)]
        trace: TraceFile,
        /// Its number or its key, as `irdump log` gives them
        step: String,
        /// The IR that the step was given
        #[arg(long)]
        before: bool,
    },
    /// Show what a step of a trace changed; renumbered values are no change
    Diff {
        #[command(flatten)]
        trace: TraceFile,
        /// Its number or its key, as `irdump log` gives them
        step: String,
        /// How many lines to show around each change
        #[arg(short = 'U', long, value_name = "N", default_value_t = 3)]
        unified: usize,
    },
    /// Print the IR of a trace with the step and the pattern that made each op
    Blame {
        #[command(flatten)]
        trace: TraceFile,
        /// The IR after this step, not at the end
        step: Option<String>,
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
    match command {
        Command::Log(args) => log::run(args, options, out),
        Command::Show { trace, step, before } => {
            let (trace, _) = trace.open()?;
            show::run(&trace, trace.find_step(&step)?, before, out)
        }
        Command::Diff { trace, step, unified } => {
            let (trace, paint) = trace.open()?;
            diff(&trace, trace.find_step(&step)?, unified, paint, out)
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
        #[derive(Serialize)]
        struct Changes<'a, T> {
            hunks: T,
            step: Value,
            warnings: &'a [String],
        }
        let line = |line: &DiffLine| json!({ "old": line.old.map(|it| it + 1), "new": line.new.map(|it| it + 1), "text": line.text });
        let hunks = hunks
            .iter()
            .map(|hunk| BTreeMap::from([("lines", streamed(hunk.lines.iter().map(line)))]));
        out.json(&Changes {
            hunks: streamed(hunks),
            step: json::step(step),
            warnings: trace.warnings(),
        })?;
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
