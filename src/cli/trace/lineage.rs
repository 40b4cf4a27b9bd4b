//! `irdump lineage`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::api::Fidelity;
use crate::api::trace::{Start, Trace};
use crate::cli::args::or_standard;
use crate::cli::error::warn;
use crate::cli::{Error, Output};

#[derive(Args)]
pub struct LineageArgs {
    /// A file from `irdump trace`; - for standard input
    #[arg(value_name = "TRACE", value_hint = ValueHint::FilePath)]
    path: PathBuf,
    /// The ops of the input from this source line; with --back, those of the last IR
    #[arg(value_name = "FILE:LINE", required_unless_present = "op", conflicts_with = "op")]
    line: Option<String>,
    /// The op with this id, as `irdump blame --ids` gives it
    #[arg(long, value_name = "ID", value_parser = |id: &str| id.trim_start_matches('#').parse::<u64>())]
    op: Option<u64>,
    /// Where it came from, back to the input, and not what became of it
    #[arg(long)]
    back: bool,
}

pub fn run(args: LineageArgs, out: &mut Output) -> Result<Fidelity, Error> {
    let start = match args.op {
        Some(id) => Start::Op(id),
        None => args.line.unwrap_or_default().parse()?,
    };
    let trace = Trace::open(or_standard(args.path, "/dev/stdin"))?;
    let lineage = trace.lineage(&start, args.back);
    lineage.as_ref().map_or(trace.warnings(), |it| &it.warnings).iter().for_each(warn);
    match out.wants_json {
        true => out.json(&lineage?)?,
        false => write!(out, "{}", lineage?)?,
    }
    Ok(Fidelity::Exact)
}
