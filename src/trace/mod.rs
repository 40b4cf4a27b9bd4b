//! The trace file: JSON lines in zstd frames, written once and in order.
//!
//! Opening one checks all of it, and keeps the steps and the place of each other record. The IR,
//! the large constants and the patterns tried are read when they are asked for. Nothing in the
//! file is trusted: sizes are bounded by its own, and text is made safe for a terminal.

mod aliases;
mod blame;
pub mod compare;
mod error;
mod frames;
mod index;
mod ir;
mod limits;
pub mod lineage;
mod load;
pub mod log;
mod moments;
mod outline;
pub mod profile;
pub mod record;
pub mod records;
mod rewrite;
mod rewrite_diff;
mod search;
mod secrets;
pub mod sources;
mod splice;
mod step;
mod symbols;
pub mod syntax;
#[cfg(test)]
mod tests;
mod units;
mod unpack;
mod view;
mod write;

use std::path::{Path, PathBuf};

pub use self::aliases::Aliases;
pub use self::blame::KeptOrigins;
pub use self::error::{Problem, TraceError};
use self::index::Index;
pub use self::ir::{Ir, Op, Origin};
use self::limits::Limits;
pub use self::moments::Moment;
use self::records::Piece;
pub use self::rewrite::{Edit, EditKind, OpName, Replacement, Rewrite};
pub use self::rewrite_diff::{RewriteDiff, RewriteHunk, RewriteLine, Rewritten};
pub use self::search::Occurrences;
pub use self::step::{Anchor, Attempt, Ending, Outcome, Pass, Recording, Step, Version};
pub use self::units::Unit;
use self::unpack::Unpacked;
pub use self::view::View;
pub use self::write::{DataId, Table, Writer};
use crate::diff::Diff;
use crate::escape::printable;
use crate::near_miss::did_you_mean;
use crate::print::Fidelity;

type Result<T> = std::result::Result<T, TraceError>;

/// The history of a compilation, as `irdump trace` recorded it.
pub struct Trace {
    path: PathBuf,
    file: Vec<u8>,
    limits: Limits,
    index: Index,
    cache: frames::Cache,
}

impl Trace {
    /// Reads and checks the whole file. One that was cut off opens up to its last whole step, and
    /// says so in [`Self::warnings`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            let (file, size) = Unpacked::open(path)?.read()?;
            Self::within(path, file, Limits::of(size))
        };
        read().map_err(|problem| TraceError { path: path.into(), problem })
    }

    #[cfg(any(test, fuzzing))]
    pub(crate) fn of(path: &Path, file: Vec<u8>) -> std::result::Result<Self, Problem> {
        let limits = Limits::of(file.len() as u64);
        Self::within(path, file, limits)
    }

    fn within(path: &Path, file: Vec<u8>, limits: Limits) -> std::result::Result<Self, Problem> {
        let index = Index::of(&file, limits)?;
        Ok(Self { path: path.into(), file, limits, index, cache: frames::Cache::default() })
    }

    /// Whether `path` is a regular file that starts as a trace does, compressed or not.
    pub(crate) fn is_trace(path: impl AsRef<Path>) -> bool {
        path.as_ref().is_file() && Unpacked::open(path.as_ref()).is_ok_and(|it| it.is_trace())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The command, and the options that it was recorded with.
    pub fn recording(&self) -> &Recording {
        &self.index.recording
    }

    /// All steps, by number.
    pub fn steps(&self) -> &[Step] {
        &self.index.steps
    }

    /// The step with this number, from 1.
    pub fn step(&self, number: usize) -> Result<&Step> {
        let steps = self.steps().len();
        (self.steps().get(number.wrapping_sub(1)))
            .ok_or_else(|| self.error(Problem::NoStep { number, steps }))
    }

    /// The step with this number or this key.
    pub fn find_step(&self, name: &str) -> Result<&Step> {
        if let Ok(number) = name.parse() {
            return self.step(number);
        }
        let keys = || self.steps().iter().filter_map(|step| step.key.as_deref());
        let step = self.steps().iter().find(|step| step.key.as_deref() == Some(name));
        step.ok_or_else(|| {
            self.lacks(format!("a step {}{}", printable(name), did_you_mean(name, keys())))
        })
    }

    /// `None` if the trace was cut off.
    pub fn ending(&self) -> Option<&Ending> {
        self.index.ending.as_ref()
    }

    /// The whole IR as the last pipeline left it. If the trace was cut off in a pipeline, it is
    /// only the op of the last step.
    pub fn last(&self) -> Option<Version> {
        self.index.last
    }

    /// The same, or an error that says why there is none.
    pub fn end(&self) -> Result<Version> {
        let lacks = if self.steps().is_empty() {
            "any IR, since no pass was seen to run"
        } else {
            "the IR after each of its steps"
        };
        self.last().ok_or_else(|| self.lacks(lacks.into()))
    }

    /// What the trace lacks, and why.
    pub fn warnings(&self) -> &[String] {
        &self.index.warnings
    }

    /// Why a pattern may have been tried though the trace does not have it.
    pub fn unseen(&self) -> &[String] {
        &self.index.unseen
    }

    /// Hands on the text of one state in parts, so that no large constant is held whole.
    pub fn stream<E: From<TraceError>>(
        &self,
        version: Version,
        take: impl FnMut(&str) -> std::result::Result<(), E>,
    ) -> std::result::Result<Fidelity, E> {
        let (record, _) = self.ir_record(version).map_err(|problem| self.error(problem))?;
        self.stream_pieces(record.text, take).map(|()| load::fidelity(record.marked))
    }

    /// The same for a state whose constants have been shortened.
    pub fn stream_in_full<E: From<TraceError>>(
        &self,
        ir: &Ir,
        take: impl FnMut(&str) -> std::result::Result<(), E>,
    ) -> std::result::Result<Fidelity, E> {
        self.stream_pieces(ir.pieces(), take).map(|()| ir.fidelity)
    }

    fn stream_pieces<E: From<TraceError>>(
        &self,
        pieces: Vec<Piece<'static>>,
        mut take: impl FnMut(&str) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut is_whole_line = true;
        for part in self.parts(pieces) {
            let part = load::safe(part.map_err(|problem| self.error(problem))?);
            is_whole_line = part.chars().last().map_or(is_whole_line, |last| last == '\n');
            take(&part)?;
        }
        take(if is_whole_line { "" } else { "\n" })
    }

    /// Puts back the constants that have been shortened.
    pub fn in_full(&self, ir: Ir) -> Result<Ir> {
        let whole = self.text(ir.pieces(), true).map_err(|problem| self.error(problem))?;
        Ok(Ir { text: whole.text, constants: Vec::new(), ..ir })
    }

    /// All states of steps and pipelines, in the order in which they are read fastest.
    fn versions(&self) -> Vec<Version> {
        let of_steps = self.steps().iter().flat_map(|it| it.before.into_iter().chain(it.after));
        let mut versions: Vec<_> = of_steps.chain(self.index.pipelines.values().copied()).collect();
        versions.sort_by_key(|version| version.id);
        versions.dedup_by_key(|version| version.id);
        versions
    }

    /// One state of the IR. Reading them in the order of their ids is fastest.
    pub fn ir(&self, version: Version) -> Result<Ir> {
        self.load_ir(version, true).map_err(|problem| self.error(problem))
    }

    /// The same, with each string literal of 1 KiB or more as `"<<constant 3, 1.50 MiB>>"`. Equal
    /// ones have the same number.
    pub fn ir_shortened(&self, version: Version) -> Result<Ir> {
        self.load_ir(version, false).map_err(|problem| self.error(problem))
    }

    /// The state after `step`, or an error that says that it could not be recorded.
    pub fn after(&self, step: &Step) -> Result<Version> {
        step.after.ok_or_else(|| self.lacks(format!("the IR after step {}", step.number)))
    }

    /// The state before `step`, or an error that says that it could not be recorded.
    pub fn before(&self, step: &Step) -> Result<Version> {
        step.before.ok_or_else(|| self.lacks(format!("the IR before step {}", step.number)))
    }

    /// What `step` changed, with large constants shortened.
    pub fn diff(&self, step: &Step) -> Result<Diff> {
        self.diff_range(step, step, &View::new())
    }

    /// The patterns and folds that `step` tried, in the order in which they began. Those that declined
    /// are there only if they were recorded. One record of them is held at a time.
    pub fn attempts(&self, step: &Step) -> impl Iterator<Item = Result<Attempt>> + use<'_> {
        self.load_attempts(step.id).map(|it| it.map_err(|problem| self.error(problem)))
    }

    /// The rewrites of `step`, likewise.
    pub fn rewrites<'t>(
        &'t self,
        step: &'t Step,
    ) -> impl Iterator<Item = Result<Rewrite>> + use<'t> {
        self.load_rewrites(step).map(|it| it.map_err(|problem| self.error(problem)))
    }

    /// The same at once, if the file can account for them.
    pub fn all_rewrites(&self, step: &Step) -> Result<Vec<Rewrite>> {
        let weigh =
            |it: &Rewrite| 16 * (4 + it.made.len() + it.erased.len() + it.modified.len()) as u64;
        self.all(self.rewrites(step), weigh)
    }

    /// What else `step` has cloned and replaced, in order.
    pub fn edits(&self, step: &Step) -> Result<Vec<Edit>> {
        self.load_edits(step).map_err(|problem| self.error(problem))
    }

    /// All of these at once, if the file can account for what they `weigh`.
    pub fn all<T>(
        &self,
        items: impl Iterator<Item = Result<T>>,
        weigh: impl Fn(&T) -> u64,
    ) -> Result<Vec<T>> {
        let (mut size, limit) = (0, self.limits.whole);
        let counted = |item: Result<T>| {
            size += item.as_ref().map_or(0, &weigh);
            if size > limit { Err(self.error(Problem::TooLarge(limit))) } else { item }
        };
        items.map(counted).collect()
    }

    /// Refuses to hold more bytes, gathered from many records, than the file can account for.
    pub(crate) fn check_held(&self, bytes: usize) -> Result<()> {
        self.limits.check_weight(bytes as u64).map_err(|problem| self.error(problem))
    }

    pub(crate) fn lacks(&self, what: String) -> TraceError {
        self.error(Problem::Lacks(what))
    }

    fn error(&self, problem: Problem) -> TraceError {
        TraceError { path: self.path.clone(), problem }
    }
}
