//! The history of a compilation, as `irdump trace` records it.
//!
//! ```no_run
//! let trace = irdump::trace::Trace::open("irdump.trace")?;
//! for step in trace.steps().iter().filter(|step| step.changed) {
//!     println!("{} on {}\n{}", step.pass.title(), step.anchor, trace.diff(step)?);
//! }
//! # Ok::<(), irdump::Error>(())
//! ```

use std::fmt;
use std::path::Path;

pub use super::record::TraceOptions;
use super::{Cause, Error, ErrorKind, Result};
pub use crate::diff::{Diff, DiffLine, Hunk};
use crate::traces::{self, Problem, TraceError};
pub use crate::traces::{
    Anchor, Attempt, Ending, Ir, Op, Origin, Outcome, Pass, Recording, Step, Version,
};

/// A trace file. Its steps are held in memory, and all else is read when it is asked for.
pub struct Trace(traces::Trace);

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
        self.0.before(step).and_then(|version| self.0.ir(version)).map_err(Cause::public)
    }

    /// The IR that `step` left.
    pub fn after(&self, step: &Step) -> Result<Ir> {
        self.0.after(step).and_then(|version| self.0.ir(version)).map_err(Cause::public)
    }

    /// The whole IR as the last pipeline left it.
    pub fn last(&self) -> Result<Ir> {
        self.0.end().and_then(|version| self.0.ir(version)).map_err(Cause::public)
    }

    /// What `step` changed. String literals of 1 KiB or more are shortened in it.
    pub fn diff(&self, step: &Step) -> Result<Diff> {
        self.0.diff(step).map_err(Cause::public)
    }

    /// The patterns and folds that `step` tried, in the order in which they began. It is empty if
    /// they were not recorded.
    pub fn attempts(&self, step: &Step) -> Result<Vec<Attempt>> {
        self.0.all_attempts(step).map_err(Cause::public)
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
