//! The report of a failure: `crash`'s, and then what only following the command can tell.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use serde::Serialize;

use super::incident::FailureKind;
use super::saved::Saved;
use crate::print::{Report, count};
use crate::triage::{CrashReport, clip, field, shorten};

/// The rest of a longer diff is in the files.
const DIFF_LINES: usize = 30;
pub(super) const WIDTH: usize = 200;

/// Why a command failed. It displays as `report.txt`, and serialises as `report.json`.
#[derive(Serialize)]
pub struct FailureReport {
    pub(super) failure: FailureKind,
    #[serde(skip)]
    pub(super) headline: String,
    #[serde(flatten)]
    pub(super) crash: CrashReport,
    pub(super) incomplete: Vec<String>,
    pub(super) notes: Vec<String>,
    pub(super) cycle: Vec<String>,
    pub(super) stays_in: Option<String>,
    pub(super) diff: Option<String>,
    pub(super) remarks: Vec<String>,
    #[serde(flatten)]
    pub(super) saved: Saved,
}

impl FailureReport {
    /// Whether it was a crash, an error or a hang.
    pub fn kind(&self) -> FailureKind {
        self.failure
    }

    /// Whether a replay of the reproducer failed in the same way. `None` if none was tried.
    pub fn is_verified(&self) -> Option<bool> {
        self.saved.reproducer.verified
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
        write!(f, "irdump: {}\n{}", self.headline, self.crash.text().text)?;
        let cycle: Vec<_> = self.cycle.iter().map(|name| shorten(name)).collect();
        let lines = (self.notes.iter().map(|note| ("Note", clip(note, 2 * WIDTH))))
            .chain((!cycle.is_empty()).then(|| ("Repeats", cycle.join(", then "))))
            .chain(self.stays_in.iter().map(|function| ("Stays in", clip(function, WIDTH))))
            .chain(self.remarks.iter().map(|remark| ("Remark", remark.clone())));
        for (index, (label, line)) in lines.enumerate() {
            f.write_str(if index == 0 { "\n" } else { "" })?;
            field(f, label, line)?;
        }
        self.write_diff(f)?;
        self.saved.fmt(f)
    }
}
