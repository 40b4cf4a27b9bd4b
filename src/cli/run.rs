//! `irdump run`, and what it shares with the other commands that start one.

mod inherited;
mod stand_in;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use clap::{Args, ValueHint};

pub use self::stand_in::cancel_on_signals;
use super::args::Options;
use super::error::tell;
use crate::api::{self, Ending, ErrorKind, Outcome, Run};

/// As `timeout` has them.
pub const TIMED_OUT: u8 = 124;
pub const FAILED: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

pub const EXIT_STATUS: &str = "Exit status: COMMAND's own, and irdump dies of the signal that it dies of; \
    124 time ran out; 125 irdump failed; 126 or 127 COMMAND could not be run.";

#[derive(Args)]
pub struct RunArgs {
    /// The folder for the report and the reproducer
    #[arg(short, long, value_name = "DIR", default_value = "irdump-report", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// Also make the reproducer as small as it can be
    #[arg(long)]
    reduce: bool,
    /// The *-opt tool that replays the reproducer, if COMMAND is not one
    #[arg(long, value_name = "TOOL", value_hint = ValueHint::CommandName)]
    opt: Option<PathBuf>,
    /// Replay even where the kernel cannot keep that from changing your files
    #[arg(long)]
    unconfined: bool,
    /// Also write a core of the process that failed
    #[arg(long)]
    core: bool,
    #[command(flatten)]
    launch: Launch,
}

#[derive(Args)]
pub struct Launch {
    /// Take it for a hang after this long, and end it
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// Withhold a pass, a pattern, fold:OP, or the step or rewrite with this key; may be repeated
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    skip: Vec<String>,
    /// The compiler, or anything that starts one
    #[arg(value_name = "COMMAND", required_unless_present = "pid", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

impl Launch {
    /// Tells the user if it cannot go with `pid`.
    pub fn conflicts_with(&self, pid: Option<u32>) -> bool {
        let conflicts = pid.is_some()
            && (!self.command.is_empty() || self.timeout.is_some() || !self.skip.is_empty());
        if conflicts {
            tell("error", "--pid takes no command, --skip or --timeout; press Ctrl-C to stop");
        }
        conflicts
    }

    /// From now on, irdump's signals are the command's. With `pid`, they end the following.
    pub fn run(&self, pid: Option<u32>) -> Run {
        if let Some(pid) = pid {
            let remote = stand_in::stand_in_for(&mut Command::new(""));
            let notice =
                move || eprintln!("irdump: following process {pid}; press Ctrl-C to let it go");
            if let Err(error) = remote.when_attached(notice) {
                log::warn!("cannot say when the process is followed: {error}");
            }
            return Run::attach(pid).remote(remote);
        }
        let mut words = self.command.iter();
        let mut command = Command::new(words.next().cloned().unwrap_or_default());
        command.args(words);
        let remote = stand_in::stand_in_for(&mut command);
        self.skip.iter().fold(Run::new(command).timeout(self.timeout).remote(remote), Run::skip)
    }
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|time| !time.is_zero()).ok_or("give a number of seconds above zero")
}

pub fn run(args: RunArgs, options: &Options) -> u8 {
    if options.json {
        tell("error", "run takes no --json; its JSON is report.json in the folder");
        return FAILED;
    }
    if args.launch.conflicts_with(options.pid) {
        return FAILED;
    }
    let RunArgs { output, reduce, opt, unconfined, core, launch } = args;
    let run = launch
        .run(options.pid)
        .folder(output)
        .opt(opt)
        .unconfined(unconfined)
        .reduce(reduce)
        .core(core);
    let outcome = run.print(options.print_options()).execute(&options.open_options());
    status(outcome, "; name another folder with -o")
}

/// Tells the user how the command ended, and gives irdump's own exit status. If the command died of
/// a signal, irdump dies of it here. `cure` follows an error in saving.
pub fn status(outcome: api::Result<Outcome>, cure: &str) -> u8 {
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(error) => {
            tell("error", error.message().clone());
            if let Some(ending) = stand_in::ending() {
                tell("error", "the command was let go, and has finished without irdump");
                return stand_in::end_as(ending);
            }
            return match error.kind() {
                ErrorKind::CommandNotFound => NOT_FOUND,
                ErrorKind::NotExecutable => NOT_EXECUTABLE,
                _ => FAILED,
            };
        }
    };
    if let Some(report) = &outcome.report {
        let _ = io::stderr().write_all(format!("\n{report}").as_bytes());
    }
    if let Some(summary) = outcome.summary() {
        let _ = io::stderr().write_all(format!("\n{summary}").as_bytes());
    }
    if let Some(error) = &outcome.unsaved {
        tell("error", format!("{error}{cure}"));
        return FAILED;
    }
    outcome.unskipped.iter().for_each(|sentence| tell("error", sentence.as_str()));
    if !outcome.unskipped.is_empty() && outcome.status.success() {
        return FAILED;
    }
    stand_in::end_as(Ending { status: outcome.status, timed_out: outcome.timed_out })
}
