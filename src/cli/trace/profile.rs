//! `irdump profile`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use crate::api::Fidelity;
use crate::api::trace::{Profile, Trace};
use crate::cli::args::or_standard;
use crate::cli::error::warn;
use crate::cli::{Error, Output};

#[derive(Args)]
pub struct ProfileArgs {
    /// A file from `irdump trace`; - for standard input
    #[arg(value_name = "TRACE", value_hint = ValueHint::FilePath)]
    path: PathBuf,
    /// How many passes, and how many patterns, to list; the JSON has all
    #[arg(long, value_name = "N", default_value_t = Profile::LISTED)]
    top: usize,
    /// Also write a timeline of the steps, for ui.perfetto.dev; with -, write only that, to standard output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    perfetto: Option<PathBuf>,
}

pub fn run(args: ProfileArgs, out: &mut Output) -> Result<Fidelity, Error> {
    let trace = Trace::open(or_standard(args.path, "/dev/stdin"))?;
    let profile = trace.profile()?;
    profile.warnings.iter().for_each(warn);
    if let Some(path) = &args.perfetto {
        trace.save_timeline(or_standard(path.clone(), "/dev/stdout"))?;
    }
    match args.perfetto {
        Some(path) if path.as_os_str() == "-" => {}
        _ if out.wants_json => out.json(&profile)?,
        _ => out.write_all(profile.text(args.top).as_bytes())?,
    }
    Ok(Fidelity::Exact)
}
