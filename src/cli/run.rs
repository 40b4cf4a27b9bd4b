//! `irdump run`, and what it shares with the other commands that start one.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use clap::{Args, ValueHint};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::args::Options;
use super::error::tell;
use crate::{ErrorKind, Outcome, Remote, Run};

/// As `timeout` has them.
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
    /// The compiler, or anything that starts one
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

impl Launch {
    /// From now on, irdump's signals are the command's.
    pub fn run(&self) -> Run {
        let mut words = self.command.iter();
        let mut command = Command::new(words.next().cloned().unwrap_or_default());
        command.args(words);
        Run::new(command).timeout(self.timeout).remote(pass_signals_on())
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|time| !time.is_zero()).ok_or("give a number of seconds above zero")
}

pub fn run(args: RunArgs, options: &Options) -> u8 {
    if options.pid.is_some() || options.json {
        tell("error", "run takes neither --pid nor --json; its JSON is report.json in the folder");
        return FAILED;
    }
    let RunArgs { output, reduce, opt, core, launch } = args;
    let run = launch.run().folder(output).opt(opt).reduce(reduce).core(core);
    let outcome = run.print(options.print_options()).execute(&options.open_options());
    status(outcome, "; name another folder with -o")
}

/// Tells the user how the command ended, and gives irdump's own exit status. If the command died of
/// a signal, irdump dies of it here. `cure` follows an error in saving.
pub fn status(outcome: crate::Result<Outcome>, cure: &str) -> u8 {
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(error) => {
            tell("error", error.message().clone());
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
    if let Some(error) = &outcome.unsaved {
        tell("error", format!("{error}{cure}"));
        return FAILED;
    }
    if let Some(signal) = outcome.status.signal().filter(|_| !outcome.timed_out) {
        die_of(signal);
    }
    outcome.exit_status()
}

/// Ends irdump with a signal, and without a core. It returns only in the first process of a
/// container, which its own signals do not end.
#[allow(unsafe_code)]
fn die_of(signal: i32) {
    // SAFETY: `only` is initialised before it is read, and the default action runs no code of ours.
    unsafe {
        // Unlike a limit of zero, this also holds where cores are piped to a program.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        let mut only = std::mem::zeroed();
        libc::sigemptyset(&raw mut only);
        libc::sigaddset(&raw mut only, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, std::ptr::null_mut());
        libc::raise(signal);
    }
}

/// Has the signals that would end irdump go to the command instead, and once that has ended, cut
/// short what irdump still has to do. Those that are ignored stay so, for the command too.
#[allow(unsafe_code)]
fn pass_signals_on() -> Remote {
    static REMOTE: OnceLock<Remote> = OnceLock::new();
    extern "C" fn pass_on(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        // SAFETY: the kernel passes a valid `siginfo_t` to a handler that asked for one.
        let is_typed = unsafe { (*info).si_code } == libc::SI_KERNEL && signal != libc::SIGHUP;
        let errno = nix::errno::Errno::last_raw();
        if let Some(remote) = REMOTE.get() {
            remote.cancel();
            // The terminal sends its keys' signals to the command too.
            if !is_typed {
                remote.signal(signal);
            }
        }
        nix::errno::Errno::set_raw(errno);
    }
    use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    let action =
        SigAction::new(SigHandler::SigAction(pass_on), SaFlags::SA_RESTART, SigSet::empty());
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
        // SAFETY: the handler uses only atomics and `kill`.
        unsafe {
            if let Ok(old) = sigaction(signal, &action)
                && matches!(old.handler(), SigHandler::SigIgn)
            {
                let _ = sigaction(signal, &old);
            }
        }
    }
    REMOTE.get_or_init(Remote::default).clone()
}
