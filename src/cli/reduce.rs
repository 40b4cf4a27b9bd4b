//! `irdump reduce`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::args::{Options, or_standard};
use super::error::{Error, tell};
use super::output::Output;
use super::progress::reduction_line;
use super::run::{cancel_on_signals, parse_seconds};
use crate::api::Reduce;
use crate::api::output::{count, printable_path};

const INTERRUPTED: u8 = 130;

pub const AFTER_HELP: &str = "\
Example: irdump reduce model.mlir -o small.mlir -- sh -c 'my-opt --my-pass {} | grep -q bad.op'

Exit status: 0 reduced; 1 failed; 2 usage; 130 interrupted, and OUT has the best so far.";

#[derive(Args)]
pub struct ReduceArgs {
    /// The IR, as text or bytecode. It is never changed
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The file for the result, or - for standard output
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// The *-opt tool that parses, verifies and prints the IR [default: the one that TEST runs, or
    /// one beside its compiler, or mlir-opt]
    #[arg(long, value_name = "TOOL", value_hint = ValueHint::CommandName)]
    opt: Option<PathBuf>,
    /// The limit for each run of TEST [default: 2 s and three times what it takes on FILE]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// Any command. Each {} in it stands for the candidate's path, which otherwise comes last
    #[arg(value_name = "TEST", required = true, last = true, value_hint = ValueHint::CommandWithArguments)]
    test: Vec<OsString>,
}

/// Returns the exit status.
pub fn run(args: ReduceArgs, options: &Options, out: &mut Output) -> Result<u8, Error> {
    let ReduceArgs { file, output, opt, timeout, test } = args;
    let is_piped = output.as_os_str() == "-";
    if is_piped && options.json {
        return Err(Error::usage("with --json, name a file for the IR"));
    }
    let (file, output) = (or_standard(file, "/dev/stdin"), or_standard(output, "/dev/stdout"));
    let remote = cancel_on_signals();
    let reduce = Reduce::new(file, &output, test).opt(opt).timeout(timeout).remote(remote.clone());
    let result = match reduce.execute(&options.open_options(), reduction_line()) {
        Err(error) if remote.cancelled().load(Ordering::Relaxed) => {
            tell("error", error.message().clone());
            return Ok(INTERRUPTED);
        }
        result => result?,
    };
    if options.json {
        out.json(&result)?;
    } else {
        let cut = if result.interrupted { ", until interrupted" } else { "" };
        let form = if result.generic { ", in generic form" } else { "" };
        let place = if is_piped { "the result".into() } else { printable_path(&output) };
        let _ = writeln!(
            io::stderr(),
            "Reduced from {} to {} in {} and {:.0} s{cut}. The test {} on {place}{form}.",
            count(result.ops_before, "op"),
            result.ops,
            count(result.trials, "trial"),
            result.seconds,
            result.outcome,
        );
    }
    Ok(if result.interrupted { INTERRUPTED } else { 0 })
}
