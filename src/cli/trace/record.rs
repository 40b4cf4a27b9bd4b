//! `irdump trace`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::api::trace::TraceOptions;
use crate::cli::args::Options;
use crate::cli::error::tell;
use crate::cli::run::{self, FAILED, Launch};

#[derive(Args)]
pub struct TraceArgs {
    /// The trace to write
    #[arg(short, long, value_name = "FILE", default_value = "irdump.trace", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// Also record the patterns and folds that declined, and their reasons
    #[arg(long)]
    patterns: bool,
    /// Record the IR in generic form, not in each dialect's own
    #[arg(long)]
    generic: bool,
    /// Record only this pass, by its argument or its class; may be repeated
    #[arg(long, value_name = "PASS")]
    only: Vec<String>,
    #[command(flatten)]
    launch: Launch,
}

pub fn run(args: TraceArgs, options: &Options) -> u8 {
    if options.json {
        tell("error", "trace takes no --json; `irdump log --json` reads the trace as JSON");
        return FAILED;
    }
    if args.launch.conflicts_with(options.pid) {
        return FAILED;
    }
    let symbol = super::symbol(options);
    let what = TraceOptions::new().patterns(args.patterns).generic(args.generic);
    let what = symbol
        .into_iter()
        .fold(args.only.into_iter().fold(what, TraceOptions::only), TraceOptions::symbol);
    let run = args.launch.run(options.pid).print(options.print_options());
    run::status(run.trace(&args.output, &what, &options.open_options()), "")
}
