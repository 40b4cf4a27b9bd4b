//! Finds the rewrite that makes a test fail.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::{
    Bisection, Cause, Error, ErrorKind, OpenOptions, PrintOptions, Remote, Result, TrialNews,
};
use crate::bisect::{Stopped, TestRunner, bisect};
use crate::events::SymbolCache;
use crate::parallel::on_own_thread;
use crate::print;

/// A search for the first rewrite, or else step, after which a test fails, as by `irdump bisect`.
///
/// The test is any command that runs compilers and judges the outcome. It exits with 0 for right, 125
/// for cannot tell, and otherwise for wrong. It is not confined, and is run many times, one at a time
/// and with no input. It needs x86-64 Linux.
///
/// ```no_run
/// use irdump::{Bisect, OpenOptions};
///
/// let test = std::process::Command::new("./is-right.sh");
/// let result = Bisect::new(test).execute(&OpenOptions::from_env(), |_| {})?;
/// for culprit in result.culprits() {
///     println!("{} {:?}", culprit.key(), culprit.pattern());
/// }
/// # Ok::<(), irdump::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Bisect {
    test: Command,
    timeout: Option<Duration>,
    folder: Option<PathBuf>,
    print: PrintOptions,
    remote: Remote,
}

impl Bisect {
    /// It takes the program, the arguments, the folder and the variables that were set or removed.
    pub fn new(test: Command) -> Self {
        let (timeout, folder, print, remote) = Default::default();
        Self { test, timeout, folder, print, remote }
    }

    /// Limits each trial. By default that is 5 s and five times what the first takes.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Has the report, and the module before and after the culprit, written to a new numbered folder
    /// in this one.
    pub fn folder(self, path: Option<PathBuf>) -> Self {
        Self { folder: path, ..self }
    }

    /// How those modules are printed. They are always in custom form where they verify.
    pub fn print(self, print: PrintOptions) -> Self {
        Self { print, ..self }
    }

    /// Lets another thread end the search with [`Remote::cancel`], which gives the range so far. The
    /// test then runs once more, with nothing withheld, unless that is cancelled too.
    pub fn remote(self, remote: Remote) -> Self {
        Self { remote, ..self }
    }

    /// Runs the search, and tells `progress` of each trial.
    pub fn execute(
        self,
        options: &OpenOptions,
        progress: impl Fn(TrialNews) + Sync,
    ) -> Result<Bisection> {
        let symbols = SymbolCache::new(options.debug_files(None)?, options.catalog()?);
        let PrintOptions { locations, elide, .. } = self.print;
        let print =
            print::Options { locations, elide, custom: !options.no_exec, exec: !options.no_exec };
        let (test, stop) = (&self.test, self.remote.cancelled());
        let found = on_own_thread(|| {
            bisect(&mut TestRunner::new(test, symbols, print, self.timeout, stop, &progress)?)
        });
        let mut found = found.map_err(Stopped::from).flatten().map_err(Cause::public)?;
        self.folder.iter().for_each(|folder| found.save(folder));
        Ok(found)
    }
}

impl Cause for Stopped {
    fn public(self) -> Error {
        match self {
            Self::Launch(cause) => cause.public(),
            Self::Undecided(_) => Error::new(ErrorKind::Unsupported, self.to_string()),
            _ => Error::new(ErrorKind::Open, self.to_string()),
        }
    }
}
