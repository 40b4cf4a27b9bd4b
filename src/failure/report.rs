//! The report of a failure: `crash`'s, and then what only following the command can tell.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use serde::Serialize;

use super::Outcome;
use super::cause::Causes;
use super::examine::Details;
use super::saved::Saved;
use super::tally::{Distinct, Fate};
use crate::print::{Report, clip, count, short_pattern_name, shorten};
use crate::runtime::cxx;
use crate::runtime::exception::Thrown;
use crate::triage::{CrashReport, FailureKind, HangKind, field};

/// The rest of a longer diff is in the files.
const DIFF_LINES: usize = 30;
pub(super) const WIDTH: usize = 200;

/// Why a command failed. It displays as `report.txt`, and serialises as `report.json`.
#[derive(Serialize)]
pub struct FailureReport {
    pub(super) failure: FailureKind,
    #[serde(skip)]
    pub(super) headline: String,
    /// Whether the names in the folder are to lead to it.
    #[serde(skip)]
    pub(super) is_chief: bool,
    pub(super) count: usize,
    test: Option<String>,
    tests: Vec<String>,
    pub(super) expected: bool,
    #[serde(flatten)]
    pub(super) crash: CrashReport,
    pub(super) incomplete: Vec<String>,
    pub(super) notes: Vec<String>,
    pub(super) exception: Option<ExceptionReport>,
    #[serde(flatten)]
    pub(super) hang: HangReport,
    pub(super) diff: Option<String>,
    #[serde(flatten)]
    pub(super) causes: Causes,
    pub(super) remarks: Vec<String>,
    #[serde(flatten)]
    pub(super) saved: Saved,
}

/// What a command did when its time was up.
#[derive(Clone, Default, Serialize)]
pub struct HangReport {
    pub hang: Option<HangKind>,
    /// The patterns of a cycle, in their order.
    pub cycle: Vec<String>,
    /// For a cycle that makes the IR grow, its ops at first and at last.
    pub growth: Option<[usize; 2]>,
    pub stays_in: Option<String>,
    pub slow: Vec<SlowPattern>,
}

#[derive(Clone, Serialize)]
pub struct SlowPattern {
    pub pattern: String,
    /// Of the samples of the stack.
    pub share: f64,
    /// How often it was tried and applied while patterns were followed.
    pub attempts: usize,
    pub applied: usize,
}

#[derive(Clone, Serialize)]
pub struct ExceptionReport {
    #[serde(rename = "type")]
    class: String,
    /// The function, with its file and line if those are known. `None` if its frame was gone.
    thrown_in: Option<String>,
}

impl ExceptionReport {
    /// With `is_at_throw`, the culprit's stack starts at the code that threw.
    pub fn new(
        Thrown { class, place, .. }: Thrown,
        is_at_throw: bool,
        crash: &CrashReport,
    ) -> Self {
        let culprit = crash.threads.iter().filter(|thread| thread.culprit && is_at_throw);
        let is_library = |name: &String| {
            cxx::is_standard(&shorten(name)) || name.starts_with("nanobind::detail::")
        };
        let mut rows = culprit.flat_map(|thread| &thread.frames);
        let row = rows.find(|row| {
            !row.function.as_ref().is_some_and(is_library)
                && !row.module.as_ref().is_some_and(|it| it.contains("libstdc++"))
        });
        let thrown_in = row.map(|row| {
            let unnamed = || {
                format!(
                    "{}+{}",
                    row.module.as_deref().unwrap_or("?"),
                    row.offset.unwrap_or(row.address)
                )
            };
            let place =
                row.file.as_ref().zip(row.line).map(|(file, line)| format!(" at {file}:{line}"));
            row.function.as_deref().map_or_else(unnamed, shorten) + &place.unwrap_or_default()
        });
        Self { class, thrown_in: place.or(thrown_in) }
    }

    fn line(&self) -> (&'static str, String) {
        let gone = "<<unknown: the pipeline had caught too many exceptions to stop at each>>";
        ("Thrown in", self.thrown_in.as_deref().map_or(gone.into(), |it| clip(it, 2 * WIDTH)))
    }
}

impl HangReport {
    fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines = Vec::new();
        if !self.cycle.is_empty() {
            let names: Vec<_> = self.cycle.iter().map(|name| short_pattern_name(name)).collect();
            lines.push(("Repeats", names.join(", then ")));
        }
        lines.extend(self.growth.map(|[first, last]| {
            ("Grows", format!("from {first} to {last} ops while it was watched, each time at what was just made"))
        }));
        lines.extend(self.stays_in.iter().map(|function| ("Stays in", clip(function, WIDTH))));
        lines.extend(self.slow.iter().map(|SlowPattern { pattern, share, attempts, applied }| {
            let (name, percent) = (short_pattern_name(pattern), (share * 10.0).round() * 10.0);
            let counts = format!("{applied} of {} applied", count(*attempts, "attempt"));
            (
                "Slow",
                format!("{name} has about {percent}% of the time ({counts} while it was watched)"),
            )
        }));
        if self.hang == Some(HangKind::Slow) {
            let label = if self.slow.is_empty() { "Slow" } else { "Remark" };
            lines.push((label, "it was getting on with its work, and no cycle was seen: it may end, given more time".into()));
        }
        lines
    }
}

/// The first line says no more than is known: outside MLIR's work, a process may be any program.
fn headline(distinct: &Distinct, details: &Details, outcome: &Outcome) -> String {
    let key = &distinct.failure.key;
    let mut headline = String::from(match key.kind {
        FailureKind::Crash if details.is_in_generated_code => {
            "the program crashed in code that was generated at run time"
        }
        FailureKind::Crash if !key.is_in_mlir() => "the program crashed outside any MLIR pass",
        FailureKind::Crash => "the compiler crashed",
        FailureKind::Error if details.exception.is_some() => "the compiler threw an exception",
        FailureKind::Error => "the compiler reported an error",
        FailureKind::Hang if outcome.timed_out => "time ran out",
        FailureKind::Hang => "the compiler was interrupted",
    });
    headline.extend(key.pass.as_ref().map(|pass| format!(" in pass {pass}")));
    headline.extend(key.task.map(|task| format!(" while {}", task.words())));
    // A suite goes on after any failure.
    let went_on = outcome.status.success() || distinct.fate == Fate::Survived;
    let went_on = went_on && distinct.failure.test.name.is_none();
    headline.extend(went_on.then_some(", and the command went on"));
    headline
}

impl FailureReport {
    pub(super) fn new(
        distinct: &Distinct,
        crash: CrashReport,
        details: &Details,
        outcome: &Outcome,
    ) -> Self {
        Self {
            failure: distinct.failure.key.kind,
            headline: headline(distinct, details, outcome),
            is_chief: outcome.report.is_none(),
            count: distinct.count,
            test: distinct.failure.test.name.clone(),
            tests: distinct.tests.clone(),
            expected: distinct.failure.test.expects_failure,
            incomplete: crash.gap.iter().cloned().collect(),
            crash,
            notes: details.notes.clone(),
            exception: details.exception.clone(),
            hang: details.hang.clone(),
            diff: details.texts.diff.clone(),
            remarks: details.remarks.clone(),
            causes: Causes::default(),
            saved: Saved::default(),
        }
    }

    /// Whether it was a crash, an error or a hang.
    pub fn kind(&self) -> FailureKind {
        self.failure
    }

    /// Whether a replay of the reproducer failed in the same way. `None` if none was tried.
    pub fn is_verified(&self) -> Option<bool> {
        self.saved.reproducer.verified
    }

    /// How often the command failed in this way.
    pub fn count(&self) -> usize {
        self.count
    }

    /// pytest's node id or lit's name of the test that it happened in.
    pub fn test(&self) -> Option<&str> {
        self.test.as_deref()
    }

    /// Whether that test expected a failure.
    pub fn is_expected(&self) -> bool {
        self.expected
    }

    pub(super) fn test_line(&self) -> Option<String> {
        let test = self.test.as_ref()?;
        let has_others = self.tests.iter().any(|other| other != test);
        Some(format!("{}{}", clip(test, 2 * WIDTH), if has_others { ", among others" } else { "" }))
    }

    /// Where its files were written.
    pub fn folder(&self) -> Option<&Path> {
        self.saved.folder.as_deref()
    }

    fn write_diff(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.diff.as_deref() {
            None => Ok(()),
            Some("") => writeln!(f, "\nThe pass had not changed the IR."),
            Some(diff) => {
                writeln!(f, "\nWhat the pass had changed:")?;
                diff.lines()
                    .take(DIFF_LINES)
                    .try_for_each(|line| writeln!(f, "  {}", clip(line, WIDTH)))?;
                match diff.lines().count().saturating_sub(DIFF_LINES) {
                    0 => Ok(()),
                    more => writeln!(f, "  ... and {}", count(more, "more line")),
                }
            }
        }
    }
}

impl Display for FailureReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "irdump: {}", self.headline)?;
        self.test_line().iter().try_for_each(|test| field(f, "Test", test))?;
        if self.expected {
            field(f, "Expected", "yes, by a `not`, an XFAIL or a `raises` around it")?;
        }
        if self.count > 1 {
            field(f, "Count", format!("{} times", self.count))?;
        }
        f.write_str(&self.crash.text().text)?;
        let lines = (self.notes.iter().map(|note| ("Note", clip(note, 2 * WIDTH))))
            .chain(self.exception.iter().map(ExceptionReport::line))
            .chain(self.hang.lines())
            .chain(self.remarks.iter().map(|remark| ("Remark", remark.clone())));
        for (index, (label, line)) in lines.enumerate() {
            f.write_str(if index == 0 { "\n" } else { "" })?;
            field(f, label, line)?;
        }
        self.write_diff(f)?;
        self.causes.fmt(f)?;
        self.saved.fmt(f)
    }
}
