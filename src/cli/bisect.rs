//! `irdump bisect`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::args::Options;
use super::error::Error;
use super::output::Output;
use super::progress::trial_line;
use super::run::{cancel_on_signals, parse_seconds};
use crate::api::{Bisect, Verdict};

pub const AFTER_HELP: &str = "\
TEST exits with 0 for a right result, 125 if it cannot tell, and otherwise for a wrong one.

Example: irdump bisect -- sh -c 'my-compiler model.mlir -o model && ./model | grep -qx 42'

Exit status: 0 a culprit was found; 1 none was; 2 usage.";

#[derive(Args)]
pub struct BisectArgs {
    /// The folder for the report, and the module before and after the culprit
    #[arg(short, long, value_name = "DIR", default_value = "irdump-bisect", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// The limit for each run of TEST [default: 5 s and five times what the first takes]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// Any command that runs compilers and judges the outcome
    #[arg(value_name = "TEST", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    test: Vec<OsString>,
}

/// Returns the exit status.
pub fn run(args: BisectArgs, options: &Options, out: &mut Output) -> Result<u8, Error> {
    let mut words = args.test.into_iter();
    let mut test = Command::new(words.next().unwrap_or_default());
    test.args(words);
    let bisect = Bisect::new(test).timeout(args.timeout).folder(Some(args.output));
    let bisect = bisect.print(options.print_options()).remote(cancel_on_signals());
    let result = bisect.execute(&options.open_options(), trial_line)?;
    match options.json {
        true => out.json(&result)?,
        false => write!(out, "{result}")?,
    }
    Ok((result.verdict() != Verdict::Found).into())
}
