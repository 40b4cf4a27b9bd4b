//! The history of a compilation, as `irdump trace` records it.
//!
//! ```no_run
//! let trace = irdump::trace::Trace::open("irdump.trace")?;
//! for step in trace.steps().iter().filter(|step| step.changed) {
//!     println!("{} on {}\n{}", step.pass.title(), step.anchor, trace.diff(step)?);
//! }
//! # Ok::<(), irdump::Error>(())
//! ```

use std::borrow::Cow;
use std::path::Path;
use std::str::FromStr;
use std::{fmt, io};

pub use super::record::TraceOptions;
pub use super::repeat::{Repeated, repeat};
use super::{Cause, Error, ErrorKind, Fidelity, FilePosition, Result};
pub use crate::diff::{Diff, DiffLine, Hunk};
use crate::escape::{printable, printable_path};
use crate::save::{SHARED, is_same_file, save};
pub use crate::traces::compare::{Comparison, Divergence, OtherOptions, Unpaired};
pub use crate::traces::lineage::{Dropped, Evidence, Hop, Lineage, Start};
pub(crate) use crate::traces::log::{DECLINED_UNSEEN, Entry, Filter};
pub use crate::traces::log::{Named, Verdict};
pub use crate::traces::profile::{PassCost, PatternCost, Profile, TimeSpent};
pub(crate) use crate::traces::sources::Sources;
use crate::traces::syntax::{Position, positions};
use crate::traces::{self, Moment, Problem, TraceError};
pub use crate::traces::{
    Anchor, Attempt, Ending, Ir, Occurrences, Op, OpName, Origin, Outcome, Pass, Recording,
    Replacement, Rewrite, RewriteDiff, RewriteHunk, RewriteLine, Step, Unit, Version, View,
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
        self.view_before(step, &View::new())
    }

    /// The IR that `step` left.
    pub fn after(&self, step: &Step) -> Result<Ir> {
        self.view_after(step, &View::new())
    }

    /// The whole IR as the last pipeline left it.
    pub fn last(&self) -> Result<Ir> {
        self.view_last(&View::new())
    }

    /// More or less than the IR that `step` was given.
    pub fn view_before(&self, step: &Step, view: &View) -> Result<Ir> {
        self.state_before(step, view)?.whole()
    }

    /// More or less than the IR that `step` left.
    pub fn view_after(&self, step: &Step, view: &View) -> Result<Ir> {
        self.state_after(step, view)?.whole()
    }

    /// A part of the IR that the last pipeline left.
    pub fn view_last(&self, view: &View) -> Result<Ir> {
        self.last_state(view)?.whole()
    }

    /// What `step` changed. String literals of 1 KiB or more are shortened in it.
    pub fn diff(&self, step: &Step) -> Result<Diff> {
        self.0.diff(step).map_err(Cause::public)
    }

    /// What changed from the start of `first` to the end of `last`, which may be the same step. If the
    /// steps from one to the other ran on several ops, it is the diff of the module.
    pub fn diff_range(&self, first: &Step, last: &Step, view: &View) -> Result<Diff> {
        self.0.diff_range(first, last, view).map_err(Cause::public)
    }

    /// What the rewrite of `step` with this number changed, with `context` lines around each change and
    /// perhaps with [`aliases`](View::aliases).
    pub fn diff_rewrite(
        &self,
        step: &Step,
        number: usize,
        context: usize,
        aliases: bool,
    ) -> Result<RewriteDiff> {
        self.0.diff_rewrite(step, number, context, aliases).map_err(Cause::public)
    }

    /// The steps after which `text` occurs more or less often in the IR of their op.
    pub fn search(&self, text: &str) -> Result<Vec<Occurrences<'_>>> {
        if text.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "the text to search for is empty"));
        }
        self.0.search(text).map_err(Cause::public)
    }

    /// Its compilations, each with its kernel's name.
    pub fn units(&self) -> Result<Vec<Unit>> {
        self.0.units().map_err(Cause::public)
    }

    /// The unit with this number in digits, or the only one with this name.
    pub fn find_unit(&self, name: &str) -> Result<Unit> {
        self.0.find_unit(name).map_err(Cause::public)
    }

    /// The steps that ran on the op that defines `symbol`, or within it.
    pub fn steps_in(&self, symbol: &str) -> Result<Vec<&Step>> {
        let numbers = self.0.steps_in(symbol).map_err(Cause::public)?;
        Ok(self.steps().iter().filter(|step| numbers.contains(&step.number)).collect())
    }

    /// The patterns and folds that `step` tried, in the order in which they began. Those that declined
    /// are there only if they were [recorded](TraceOptions::patterns).
    pub fn attempts(&self, step: &Step) -> Result<Vec<Attempt>> {
        self.0.all(self.0.attempts(step), |_| 16).map_err(Cause::public)
    }

    /// What the drivers in `step` changed, in the order of their numbers.
    pub fn rewrites(&self, step: &Step) -> Result<Vec<Rewrite>> {
        self.log(&Filter { rewrites: true, ..Filter::default() })?;
        self.0.all_rewrites(step).map_err(Cause::public)
    }

    /// The IR after `step`, or at the end, as `irdump blame` has it. An op that a pass only made again,
    /// alike, has the origin of the op that it stands for, and large constants are shortened.
    pub fn blame(&self, step: Option<&Step>, view: &View) -> Result<Ir> {
        let ir = self.0.view(step.map(Moment::after), view);
        ir.and_then(|ir| self.0.keep_origins(ir)).map_err(Cause::public)
    }

    /// What became of some ops or, if `back`, where they came from.
    pub fn lineage(&self, start: &Start, back: bool) -> Result<Lineage> {
        self.0.lineage(start, back).map_err(Cause::public)
    }

    /// Where the time went, by pass and by pattern.
    pub fn profile(&self) -> Result<Profile> {
        self.0.profile().map_err(Cause::public)
    }

    /// Writes a timeline of the steps, for Perfetto or `chrome://tracing`.
    pub fn save_timeline(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, name) = (path.as_ref(), printable_path(path.as_ref()));
        if path.is_file() && is_same_file(path, self.0.path()) {
            let message = "the timeline would replace its trace; name another file";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.0.check_has_costs().map_err(Cause::public)?;
        let saved = save(path, SHARED, |file| self.0.write_timeline(io::BufWriter::new(file)));
        saved.map_err(|error| Error::new(ErrorKind::Open, format!("cannot write {name}: {error}")))
    }

    /// How often the patterns whose names hold `pattern` were tried, on any op or on those named `op`, and
    /// on which they never were.
    pub fn tries(&self, pattern: &str, op: Option<&str>) -> Result<Verdict> {
        let (pattern, op) = (Some(pattern.into()), op.map(String::from));
        let filter = Filter { patterns: true, pattern, op, ..Filter::default() };
        self.log(&filter)?;
        self.0.verdict(&filter).map_err(Cause::public)
    }

    /// Where this compilation, as A, and another, as B, first part.
    pub fn compare(&self, other: &Self) -> Result<Comparison> {
        traces::compare::compare([&self.0, &other.0]).map_err(Cause::public)
    }
}

/// For the commands, which hold no more of a trace at once than they must.
impl Trace {
    /// Whether `path` is a regular file that starts as a trace does.
    pub(crate) fn is_trace(path: &Path) -> bool {
        traces::Trace::is_trace(path)
    }

    /// If there are several units, says whose the last IR is.
    pub(crate) fn which_unit_is_last(&self) -> Result<Option<String>> {
        let units = if self.recording().rewrites { self.units()? } else { Vec::new() };
        let last = units.iter().find(|unit| units.len() > 1 && unit.last == self.0.last());
        Ok(last.map(|Unit { number, name, .. }| {
            format!(
                "this is only unit {number} ({name}), the last to end of {} compilations",
                units.len()
            )
        }))
    }

    /// The step and the number of `STEP.N`, if the name has that form.
    pub(crate) fn find_rewrite(&self, name: &str) -> Result<Option<(&Step, usize)>> {
        self.0.find_rewrite(name).map_err(Cause::public)
    }

    /// The first and the last step of `STEP` or `FIRST..LAST`.
    pub(crate) fn find_range(&self, name: &str) -> Result<(&Step, &Step)> {
        self.0.find_range(name).map_err(Cause::public)
    }

    pub(crate) fn state_before(&self, step: &Step, view: &View) -> Result<IrState<'_>> {
        self.state(self.0.before(step), Some(Moment::before(step)), view)
    }

    pub(crate) fn state_after(&self, step: &Step, view: &View) -> Result<IrState<'_>> {
        self.state(self.0.after(step), Some(Moment::after(step)), view)
    }

    fn last_state(&self, view: &View) -> Result<IrState<'_>> {
        self.state(self.0.end(), None, view)
    }

    fn state(
        &self,
        own: Result<Version, TraceError>,
        at: Option<Moment>,
        view: &View,
    ) -> Result<IrState<'_>> {
        let content = match *view == View::new() {
            true => own.map(Content::Recorded),
            false => self.0.view(at, view).map(Content::Made),
        };
        Ok(IrState(&self.0, content.map_err(Cause::public)?))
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

/// One state of the IR, whose large constants are not yet read.
pub(crate) struct IrState<'t>(&'t traces::Trace, Content);

enum Content {
    Recorded(Version),
    /// From the parts of recorded ones.
    Made(Ir),
}

impl IrState<'_> {
    fn whole(self) -> Result<Ir> {
        let ir = match self.1 {
            Content::Recorded(version) => self.0.ir(version),
            Content::Made(ir) => self.0.in_full(ir),
        };
        ir.map_err(Cause::public)
    }

    /// With a short name in place of each large constant.
    pub fn shortened(&self) -> Result<Cow<'_, Ir>> {
        Ok(match &self.1 {
            Content::Recorded(it) => Cow::Owned(self.0.ir_shortened(*it).map_err(Cause::public)?),
            Content::Made(ir) => Cow::Borrowed(ir),
        })
    }

    pub fn warnings(&self) -> &[String] {
        match &self.1 {
            Content::Recorded(_) => &[],
            Content::Made(ir) => &ir.warnings,
        }
    }

    /// Hands on its text in parts, so that no large constant is held whole.
    pub fn stream(&self, mut write: impl FnMut(&str) -> io::Result<()>) -> Result<Fidelity> {
        struct StreamError(Error);
        impl From<TraceError> for StreamError {
            fn from(error: TraceError) -> Self {
                Self(error.public())
            }
        }
        let write = |part: &str| write(part).map_err(|error| StreamError(error.public()));
        let streamed = match &self.1 {
            Content::Recorded(version) => self.0.stream(*version, write),
            Content::Made(ir) => self.0.stream_in_full(ir, write),
        };
        streamed.map_err(|error| error.0)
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

impl Op {
    /// The first place in a file that its location has, a callee before its caller.
    pub fn position(&self) -> Option<FilePosition> {
        position(&self.location)
    }
}

impl OpName {
    /// The first place in a file that its location has, a callee before its caller.
    pub fn position(&self) -> Option<FilePosition> {
        position(&self.location)
    }
}

impl Attempt {
    /// The first place in a file that its op's location has, a callee before its caller.
    pub fn position(&self) -> Option<FilePosition> {
        position(&self.location)
    }
}

fn position(location: &str) -> Option<FilePosition> {
    let Position { file, line, column } = positions(location).next()?;
    Some(FilePosition { file: file.into(), line, column })
}

/// From `FILE:LINE`.
impl FromStr for Start {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let line = text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        match line.filter(|(file, _)| !file.is_empty()) {
            Some((file, line)) => Ok(Self::Line(file.into(), line)),
            None => {
                let message = format!("{} is no FILE:LINE, such as model.mlir:12", printable(text));
                Err(Error::new(ErrorKind::InvalidInput, message))
            }
        }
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
            Problem::Backwards(..) => ErrorKind::InvalidInput,
            _ => ErrorKind::Open,
        };
        Error::new(kind, self.to_string())
    }
}
