//! `irdump sanitize`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::args::Options;
use super::run::{self, Launch};
use crate::api::SanitizeOptions;

pub const EXIT_STATUS: &str =
    "Exit status: as for `irdump run`; but 1 if COMMAND succeeded, and a finding is an error.";

#[derive(Args)]
pub struct SanitizeArgs {
    /// The folder for the findings, if there are any
    #[arg(short, long, value_name = "DIR", default_value = "irdump-sanitize", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// A file with a line KIND:NAME for each finding to leave out; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    suppress: Vec<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

pub fn run(args: SanitizeArgs, options: &Options) -> u8 {
    let what = SanitizeOptions::new().folder(Some(args.output));
    let what = args.suppress.iter().try_fold(what, SanitizeOptions::suppress);
    let mut has_errors = false;
    let outcome = what.and_then(|what| {
        let run = args.launch.run(None).print(options.print_options());
        let (outcome, found) = run.sanitize(&what, &options.open_options())?;
        if !found.findings().is_empty() {
            let _ = io::stderr().write_all(format!("\n{found}").as_bytes());
        }
        has_errors = found.has_errors();
        Ok(outcome)
    });
    match run::status(outcome, "; name another folder with -o") {
        0 => has_errors.into(),
        status => status,
    }
}
