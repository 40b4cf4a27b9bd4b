//! Runs a compiler, and explains its failure.
//!
//! `watch` follows the command. It keeps a capture of what each running pass was given (`steps`),
//! and decides which fault, error or hang is the cause (`faults`, `errors`, `exceptions`, `hang`),
//! or else says what it could not see (`gaps`). All distinct failures are counted (`tally`), each with its
//! test (`suite`). While the
//! process is held at one, all that could be needed is collected (`examine`, `candidates`). Once the
//! command has ended, `save` writes the files, and has `reproduce` replay the candidates under the same watch.
//! One more replay looks for the `cause`, and for what a conversion tried (`legalization`).

mod callers;
mod candidates;
mod cause;
mod errors;
mod examine;
mod exceptions;
mod expected;
mod faults;
pub mod folder;
mod gaps;
mod hang;
mod legalization;
mod options;
mod process_errors;
mod rank;
mod repeats;
mod report;
mod rewrites;
mod save;
mod saved;
mod steps;
mod suite;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod texts;
mod watch;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use self::examine::{CollectOptions, Evidence};
pub use self::gaps::CACHES_OFF;
pub use self::options::RunFiles;
pub use self::report::FailureReport;
use self::watch::{Watch, WatchOptions, Watched};
use crate::control::Remote;
use crate::events::SymbolCache;
use crate::message::Message;
use crate::print;
use crate::progress::Observer;

/// How to run a command.
pub struct Runner<'a> {
    pub symbols: Arc<SymbolCache>,
    pub remote: Remote,
    pub timeout: Option<Duration>,
    /// How `before.mlir` and `after.mlir` are printed.
    pub print: print::Options,
    /// Without it there is only the report: no files, and no reproducer.
    pub files: Option<RunFiles>,
    pub observer: Observer,
    pub warn: &'a (dyn Fn(Message) + Sync),
}

/// How a command ended.
#[non_exhaustive]
pub struct Outcome {
    /// That of its own process.
    pub status: ExitStatus,
    /// Whether it was ended because its time ran out.
    pub timed_out: bool,
    /// Why it failed, if that is known. A crash has one even if the command recovered.
    pub report: Option<FailureReport>,
    /// Its other distinct failures, the most telling first, and those that a test expected last.
    pub others: Vec<FailureReport>,
    /// How many more there were, which were only counted.
    pub unreported: usize,
    pub(crate) cache_advice: Option<String>,
    /// What is known of a failure that no report explains.
    pub(crate) unexplained: Option<String>,
    /// Why the report's files are missing or incomplete, if they are.
    pub unsaved: Option<io::Error>,
    /// A sentence for each name given to [`Run::skip`](crate::Run::skip) that withheld nothing.
    pub unskipped: Vec<String>,
}

impl Outcome {
    /// As a shell and `timeout` give it: 128 and the signal for a crash, and 124 if time ran out.
    pub fn exit_status(&self) -> u8 {
        match self.status.code() {
            _ if self.timed_out => 124,
            Some(code) => code as u8,
            None => 128 + self.status.signal().unwrap_or(0) as u8,
        }
    }
}

impl Runner<'_> {
    /// The listener, to be made on the thread that follows the command.
    pub fn watch(&self) -> Watch<'_> {
        let files = self.files.as_ref();
        let (reduces, core) = files.map_or((false, false), |files| (files.reduce, files.core));
        let (reproduces, copies) = (files.is_some(), files.is_some_and(|it| it.opt.is_none()));
        let collect = Some(CollectOptions { print: self.print, reproduces, reduces, copies, core });
        Watch::new(WatchOptions { timeout: self.timeout, collect, stop: None, warn: self.warn })
    }

    /// Reports what that has seen of a command which `began` then, and tries its reproducer.
    pub fn conclude(&self, mut watched: Watched, began: SystemTime) -> Outcome {
        let (status, timed_out, elapsed) = (watched.status, watched.timed_out, watched.elapsed);
        let (report, others, unreported, unexplained, unsaved, unskipped) = Default::default();
        let cache_advice = watched.gaps.cache_advice();
        let mut outcome = Outcome {
            cache_advice,
            status,
            timed_out,
            report,
            others,
            unreported,
            unexplained,
            unsaved,
            unskipped,
        };
        for mut distinct in std::mem::take(&mut watched.failures) {
            let Some(evidence) = distinct.failure.evidence.take() else {
                outcome.unreported += 1;
                continue;
            };
            let Evidence { report: crash, details } = *evidence;
            let mut report = FailureReport::new(&distinct, crash, &details, &outcome);
            let saved = self.save(&mut report, &distinct.failure.key, &details, (began, elapsed));
            outcome.unsaved = outcome.unsaved.or(saved.err());
            match outcome.report {
                None => outcome.report = Some(report),
                Some(_) => outcome.others.push(report),
            }
        }
        outcome.unexplained = match &outcome.report {
            _ if status.success() && !timed_out => None,
            None => gaps::unexplained(&watched),
            Some(chief) if chief.expected => Some(
                "the command failed, but each failure in MLIR was one that its test expects".into(),
            ),
            Some(_) => None,
        };
        outcome
    }
}
