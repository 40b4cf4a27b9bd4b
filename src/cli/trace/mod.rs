//! The commands that record a trace, and those that read one.

mod blame;
pub mod compare;
mod diff;
mod json;
mod lineage;
mod log;
mod margin;
mod paint;
mod profile;
pub mod record;
mod show;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueHint};

use self::paint::{Colour, Paint};
use super::args::{Options, or_standard};
use super::error::warn;
use super::{Error, Output};
use crate::api::Fidelity;
use crate::api::output::printable;
use crate::api::trace::{Trace, View};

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
        #[command(flatten)]
        view: ViewArgs,
    },
    /// Show what a step, a range of steps or one rewrite changed; renumbered values are no change
    Diff {
        #[command(flatten)]
        trace: TraceFile,
        /// Its number or its key, as `irdump log` gives them; FIRST..LAST for a range of steps; STEP.N for one rewrite
        step: String,
        /// How many lines to show around each change
        #[arg(short = 'U', long, value_name = "N", default_value_t = 3)]
        unified: usize,
        #[command(flatten)]
        view: ViewArgs,
    },
    /// Print the IR of a trace with the step and the pattern that made each op
    Blame(blame::BlameArgs),
    /// Follow an op of a trace through each replacement, forwards or back to the input
    Lineage(lineage::LineageArgs),
    /// Show where the time of a trace went, by pass and by pattern
    Profile(profile::ProfileArgs),
}

#[derive(Args)]
pub struct ViewArgs {
    /// The whole module as it was then, not only the op that the pass ran on
    #[arg(long)]
    module: bool,
    /// Define long attributes once, and call them #map, #blocked, #mma and so on
    #[arg(long)]
    aliases: bool,
}

impl ViewArgs {
    fn view(&self, options: &Options) -> View {
        View::new().module(self.module).symbol(symbol(options)).aliases(self.aliases)
    }
}

fn symbol(options: &Options) -> Option<String> {
    options.part.symbol.as_ref().map(|symbol| printable(symbol.as_encoded_bytes()))
}

/// Tells the warnings of one answer, and gives them with the trace's own.
fn warnings<'a>(trace: &'a Trace, more: &'a [String]) -> Vec<&'a String> {
    more.iter().for_each(warn);
    trace.warnings().iter().chain(more).collect()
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
        Command::Show { trace, step, before, view } => {
            let (trace, _) = trace.open()?;
            show::run(&trace, trace.find_step(&step)?, before, &view.view(options), out)
        }
        Command::Diff { trace, step, unified, view } => {
            let (trace, paint) = trace.open()?;
            diff::run(&trace, &step, &view.view(options), unified, paint, out)
        }
        Command::Blame(args) => blame::run(args, options, out),
        Command::Profile(args) => profile::run(args, out),
        Command::Lineage(args) => lineage::run(args, out),
    }
}
