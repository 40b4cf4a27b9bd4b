//! `irdump compare`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::{Args, ValueHint};

use super::diff::write_hunks;
use super::paint::{self, Colour, Paint};
use crate::api::Run;
use crate::api::trace::{Comparison, Trace, TraceOptions, repeat};
use crate::cli::args::{Options, or_standard};
use crate::cli::error::warn;
use crate::cli::run::parse_seconds;
use crate::cli::{Error, Output};

pub const TROUBLE: u8 = 2;

#[derive(Args)]
#[command(after_help = "Exit status: 0 they do not part; 1 they do; 2 trouble.")]
#[command(override_usage = "irdump compare [OPTIONS] <A> <B>
       irdump compare [OPTIONS] --repeat <N> -- <COMMAND>...")]
pub struct CompareArgs {
    /// A file from `irdump trace`
    #[arg(required_unless_present = "repeat", conflicts_with = "repeat", value_hint = ValueHint::FilePath)]
    a: Option<PathBuf>,
    /// Another
    #[arg(required_unless_present = "repeat", value_hint = ValueHint::FilePath)]
    b: Option<PathBuf>,
    /// How many lines to show around each change
    #[arg(short = 'U', long, value_name = "N", default_value_t = 3)]
    unified: usize,
    #[command(flatten)]
    colour: Colour,
    /// Run COMMAND up to N times, each with another layout of the heap, until a run differs from the first
    #[arg(long, value_name = "N", requires = "command")]
    repeat: Option<usize>,
    /// The folder that keeps the traces of two runs that differ
    #[arg(short, long, value_name = "DIR", default_value = "irdump-compare", conflicts_with = "a", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// Give up if a run takes longer
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, conflicts_with = "a")]
    timeout: Option<Duration>,
    /// The compiler, or anything that starts one. It gets no input, and its output is dropped
    #[arg(last = true, requires = "repeat", conflicts_with = "a")]
    command: Vec<OsString>,
}

/// Returns the exit status.
pub fn run(args: CompareArgs, options: &Options, out: &mut Output) -> u8 {
    let is_same =
        compare(args, options, out).and_then(|is_same| Ok(out.flush().map(|()| is_same)?));
    is_same.map_or_else(|error| error.report().max(TROUBLE), |is_same| u8::from(!is_same))
}

fn compare(args: CompareArgs, options: &Options, out: &mut Output) -> Result<bool, Error> {
    let comparison = if let Some((a, b)) = args.a.zip(args.b) {
        let open = |path| Trace::open(or_standard(path, "/dev/stdin"));
        let comparison = open(a)?.compare(&open(b)?)?;
        if out.wants_json {
            out.json(&comparison)?;
        }
        comparison
    } else {
        let run = || {
            let mut words = args.command.iter();
            let mut command = Command::new(words.next().cloned().unwrap_or_default());
            command.args(words).stdin(Stdio::null()).stdout(Stdio::null());
            Run::new(command).timeout(args.timeout).print(options.print_options())
        };
        let (runs, what) = (args.repeat.unwrap_or_default(), TraceOptions::new());
        let repeated = repeat(runs, run, &args.output, &what, &options.open_options())?;
        match out.wants_json {
            true => out.json(&repeated)?,
            false => writeln!(out, "{}\n", repeated.heading())?,
        }
        repeated.comparison
    };
    comparison.warnings.iter().for_each(warn);
    if !out.wants_json {
        write(&comparison, args.unified, args.colour.paint(), out)?;
    }
    Ok(comparison.is_same())
}

fn write(
    comparison: &Comparison,
    context: usize,
    paint: Paint,
    out: &mut Output,
) -> Result<(), Error> {
    for (at, (text, diff)) in comparison.sections().into_iter().enumerate() {
        writeln!(out, "{}{text}", if at == 0 { "" } else { "\n" })?;
        if let Some(diff) = diff.filter(|diff| !diff.is_empty()) {
            paint.line(out, paint::HEADING, "--- A\n+++ B")?;
            write_hunks(&diff.hunks(context), paint, out)?;
        }
    }
    Ok(())
}
