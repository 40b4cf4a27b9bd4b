//! Makes a file as small as a test allows.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::{Cause, Error, ErrorKind, OpenOptions, Reduction, Remote, Result};
use crate::events::SymbolCache;
use crate::message::{Term, message};
use crate::parallel::on_own_thread;
use crate::reproduce::by_test::{ReduceError, Reducer};

/// A search for the smallest IR on which a test exits as it does on a file, as by `irdump reduce`.
///
/// The test is not confined, and is run on one candidate at a time. It needs x86-64 Linux.
///
/// ```no_run
/// use irdump::{OpenOptions, Reduce};
///
/// let reduce = Reduce::new("model.mlir", "small.mlir", ["./is-right.sh", "{}"]);
/// let result = reduce.execute(&OpenOptions::from_env(), |now| eprintln!("{} ops", now.ops))?;
/// println!("from {} ops to {}", result.ops_before, result.ops);
/// # Ok::<(), irdump::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Reduce {
    file: PathBuf,
    out: PathBuf,
    test: Vec<OsString>,
    opt: Option<PathBuf>,
    timeout: Option<Duration>,
    remote: Remote,
}

impl Reduce {
    /// `test` is a program and its arguments. Each `{}` in them stands for the candidate's path,
    /// which otherwise comes last. `file` is only read, and `out` always holds the best so far.
    pub fn new(
        file: impl Into<PathBuf>,
        out: impl Into<PathBuf>,
        test: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let (test, remote) = (test.into_iter().map(Into::into).collect(), Remote::default());
        Self { file: file.into(), out: out.into(), test, opt: None, timeout: None, remote }
    }

    /// Names the `*-opt` tool that parses, verifies and prints the IR. By default it is the one that
    /// the test runs, or one that is installed with the test's compiler, or `mlir-opt`.
    pub fn opt(self, tool: Option<PathBuf>) -> Self {
        Self { opt: tool, ..self }
    }

    /// Limits each run of the test. By default that is 2 s and three times what it takes on the file.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Lets another thread end the search with [`Remote::cancel`], which keeps the best so far.
    pub fn remote(self, remote: Remote) -> Self {
        Self { remote, ..self }
    }

    /// Reduces the file, and tells `progress` of each step.
    pub fn execute(
        self,
        options: &OpenOptions,
        progress: impl Fn(&Reduction) + Sync,
    ) -> Result<Reduction> {
        let symbols = SymbolCache::new(options.debug_files(None)?, options.catalog()?);
        let reduced = on_own_thread(|| {
            let reducer = Reducer {
                file: &self.file,
                out: &self.out,
                test: &self.test,
                opt: self.opt.as_deref(),
                timeout: self.timeout,
                symbols,
                stop: self.remote.cancelled(),
                progress: &progress,
                warn: &|warning| options.warn(warning.into()),
            };
            reducer.run()
        });
        reduced.map_err(|error| ReduceError::Launch(error.into())).flatten().map_err(Cause::public)
    }
}

impl Cause for ReduceError {
    fn public(self) -> Error {
        let kind = match self {
            Self::Launch(cause) => return cause.public(),
            Self::NoTool(_) => {
                let cure = "; if it is valid, name the *-opt tool of its dialects with ";
                return Error::new(ErrorKind::NoIr, message![self.to_string(), cure, Term::Opt]);
            }
            Self::Unreadable { .. } => {
                let cure = "; name another *-opt tool with ";
                return Error::new(ErrorKind::NoIr, message![self.to_string(), cure, Term::Opt]);
            }
            Self::NoTest | Self::WouldReplace(_) => ErrorKind::InvalidInput,
            Self::Input(..) | Self::Unwritable(..) | Self::Scratch(_) => ErrorKind::Open,
            Self::Broken { .. } => ErrorKind::NotExecutable,
            Self::Flaky(..) | Self::Reprinted { .. } | Self::Interrupted => ErrorKind::Unsupported,
        };
        Error::new(kind, self.to_string())
    }
}
