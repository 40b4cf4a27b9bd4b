//! The history of a compilation, as `irdump trace` records it.
//!
//! ```no_run
//! let trace = irdump::trace::Trace::open("irdump.trace")?;
//! for step in trace.steps().iter().filter(|step| step.changed) {
//!     println!("{} on {}\n{}", step.pass.title(), step.anchor, trace.diff(step)?);
//! }
//! # Ok::<(), irdump::Error>(())
//! ```

use std::path::Path;
use std::{fmt, io};

pub use super::record::TraceOptions;
use super::{Cause, Error, ErrorKind, Fidelity, Result};
pub use crate::diff::{Diff, DiffLine, Hunk};
pub(crate) use crate::traces::log::{DECLINED_UNSEEN, Entry, Filter, Verdict};
use crate::traces::{self, Problem, TraceError};
pub use crate::traces::{
    Anchor, Attempt, Ending, Ir, Op, OpName, Origin, Outcome, Pass, Recording, Replacement,
    Rewrite, Step, Version,
};

/// A trace file. Its steps are held in memory, and all else is read when it is asked for.
pub struct Trace(pub(super) traces::Trace);

impl Trace {
    /// Reads and checks the whole file. One that was cut off opens up to its last whole step, and
    /// says so in [`Self::warnings`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        traces::Trace::open(path).map(Self).map_err(Cause::public)
    }

    /// The command, and the options that it was recorded with.
    pub fn recording(&self) -> &Recording {
        self.0.recording()
    }

    /// All steps, by number.
    pub fn steps(&self) -> &[Step] {
        self.0.steps()
    }

    /// The step with this number, from 1.
    pub fn step(&self, number: usize) -> Result<&Step> {
        self.0.step(number).map_err(Cause::public)
    }

    /// The step with this [key](Step::key), or with this number in digits.
    pub fn find_step(&self, name: &str) -> Result<&Step> {
        self.0.find_step(name).map_err(Cause::public)
    }

    /// `None` if the trace was cut off.
    pub fn ending(&self) -> Option<&Ending> {
        self.0.ending()
    }

    /// What the trace lacks, and why.
    pub fn warnings(&self) -> &[String] {
        self.0.warnings()
    }

    /// The IR that `step` was given.
    pub fn before(&self, step: &Step) -> Result<Ir> {
        self.state_before(step)?.whole()
    }

    /// The IR that `step` left.
    pub fn after(&self, step: &Step) -> Result<Ir> {
        self.state_after(step)?.whole()
    }

    /// The whole IR as the last pipeline left it.
    pub fn last(&self) -> Result<Ir> {
        self.last_state()?.whole()
    }

    /// What `step` changed. String literals of 1 KiB or more are shortened in it.
    pub fn diff(&self, step: &Step) -> Result<Diff> {
        self.0.diff(step).map_err(Cause::public)
    }

    /// The patterns and folds that `step` tried, in the order in which they began. Those that declined
    /// are there only if they were [recorded](TraceOptions::patterns).
    pub fn attempts(&self, step: &Step) -> Result<Vec<Attempt>> {
        self.0.all(self.0.attempts(step), |_| 16).map_err(Cause::public)
    }

    /// What the drivers in `step` changed, in the order of their numbers.
    pub fn rewrites(&self, step: &Step) -> Result<Vec<Rewrite>> {
        self.log(&Filter { rewrites: true, ..Filter::default() })?;
        let weigh =
            |it: &Rewrite| 16 * (4 + it.made.len() + it.erased.len() + it.modified.len()) as u64;
        self.0.all(self.0.rewrites(step), weigh).map_err(Cause::public)
    }
}

/// For the commands, which hold no more of a trace at once than they must.
impl Trace {
    /// Whether `path` is a regular file that starts as a trace does.
    pub(crate) fn is_trace(path: &Path) -> bool {
        traces::Trace::is_trace(path)
    }

    pub(crate) fn state_before(&self, step: &Step) -> Result<IrState<'_>> {
        Ok(IrState(&self.0, self.0.before(step).map_err(Cause::public)?))
    }

    pub(crate) fn state_after(&self, step: &Step) -> Result<IrState<'_>> {
        Ok(IrState(&self.0, self.0.after(step).map_err(Cause::public)?))
    }

    pub(crate) fn last_state(&self) -> Result<IrState<'_>> {
        Ok(IrState(&self.0, self.0.end().map_err(Cause::public)?))
    }

    /// It is an error to ask for patterns that were not recorded.
    pub(crate) fn log<'t>(&'t self, filter: &'t Filter) -> Result<Log<'t>> {
        let Recording { patterns, rewrites, .. } = *self.recording();
        if filter.patterns && !patterns && !rewrites {
            let what = "patterns; record them with `irdump trace --patterns`";
            return Err(self.0.lacks(what.into()).public());
        }
        if filter.rewrites && !rewrites {
            return Err(self
                .0
                .lacks("rewrites, since an earlier irdump wrote it; record it again".into())
                .public());
        }
        Ok(Log { trace: &self.0, filter })
    }
}

/// One state of the IR, not yet read.
#[derive(Clone, Copy)]
pub(crate) struct IrState<'t>(&'t traces::Trace, Version);

impl IrState<'_> {
    fn whole(self) -> Result<Ir> {
        self.0.ir(self.1).map_err(Cause::public)
    }

    /// With a short name in place of each large constant.
    pub fn shortened(self) -> Result<Ir> {
        self.0.ir_shortened(self.1).map_err(Cause::public)
    }

    /// Hands on its text in parts, so that no large constant is held whole.
    pub fn stream(self, mut write: impl FnMut(&str) -> io::Result<()>) -> Result<Fidelity> {
        struct StreamError(Error);
        impl From<TraceError> for StreamError {
            fn from(error: TraceError) -> Self {
                Self(error.public())
            }
        }
        let write = |part: &str| write(part).map_err(|error| StreamError(error.public()));
        self.0.stream(self.1, write).map_err(|error| error.0)
    }
}

/// What passes a filter.
#[derive(Clone, Copy)]
pub(crate) struct Log<'t> {
    trace: &'t traces::Trace,
    pub filter: &'t Filter,
}

impl<'t> Log<'t> {
    pub fn entries(self) -> impl Iterator<Item = Result<Entry<'t>>> {
        self.trace.log(self.filter).map(|entry| entry.map_err(Cause::public))
    }

    pub fn attempts(self, step: &Step) -> impl Iterator<Item = Result<Attempt>> + use<'t> {
        self.trace.tried(step, self.filter).map(|attempt| attempt.map_err(Cause::public))
    }

    pub fn rewrites(self, step: &'t Step) -> impl Iterator<Item = Result<Rewrite>> + use<'t> {
        self.trace.rewrites_in(step, self.filter).map(|rewrite| rewrite.map_err(Cause::public))
    }

    /// What became of the filter's pattern, if it has one.
    pub fn verdict(self) -> Result<Option<Verdict>> {
        let verdict = self.filter.pattern.as_ref().map(|_| self.trace.verdict(self.filter));
        verdict.transpose().map_err(Cause::public)
    }

    /// A warning for each of the filter's passes, and for its symbol, if no step has it.
    pub fn unknown_steps(self) -> Vec<String> {
        self.trace.unknown_steps(self.filter)
    }

    /// The same for its op and its pattern. It may read the whole trace.
    pub fn unknown_contents(self) -> Result<Vec<String>> {
        self.trace.unknown_contents(self.filter).map_err(Cause::public)
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("recording", self.recording()).finish_non_exhaustive()
    }
}

impl Cause for TraceError {
    fn public(self) -> Error {
        let kind = match self.problem {
            Problem::Damaged { .. } => ErrorKind::Damaged,
            Problem::NoStep { .. } | Problem::Lacks(_) => ErrorKind::NotFound,
            _ => ErrorKind::Open,
        };
        Error::new(kind, self.to_string())
    }
}
