//! The report of a failure: `crash`'s, and then what only following the command can tell.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::folder::{self, Checksums};
use super::incident::FailureKind;
use crate::escape::printable_path;
use crate::print::{Report, count};
use crate::triage::{CrashReport, clip, field, shorten};

/// The rest of a longer diff is in the files.
const DIFF_LINES: usize = 30;
const WIDTH: usize = 200;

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
    pub(super) reproducer: ReproducerReport,
    pub(super) reduced: Option<ReducedReport>,
    pub(super) remarks: Vec<String>,
    #[serde(skip)]
    pub(super) folder: Option<PathBuf>,
    pub(super) files: Checksums,
}

#[derive(Default, Serialize)]
pub(super) struct ReproducerReport {
    pub verified: Option<bool>,
    pub pipeline: Option<String>,
    /// `None` if there is no reproducer.
    pub command: Option<String>,
    pub remarks: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct ReducedReport {
    pub ops: usize,
    pub passes: usize,
    pub ops_before: usize,
    pub passes_before: usize,
    pub trials: usize,
    pub interrupted: bool,
    pub command: String,
}

impl FailureReport {
    /// Whether it was a crash, an error or a hang.
    pub fn kind(&self) -> FailureKind {
        self.failure
    }

    /// Whether a replay of the reproducer failed in the same way. `None` if none was tried.
    pub fn is_verified(&self) -> Option<bool> {
        self.reproducer.verified
    }

    /// Where its files were written.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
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

    fn write_files(&self, f: &mut Formatter<'_>, path: &Path) -> fmt::Result {
        let ReproducerReport { verified, pipeline, command, remarks } = &self.reproducer;
        let verdict = match (command, verified) {
            (None, _) => "none",
            (_, Some(true)) => "verified: it fails in the same way",
            (_, Some(false)) => "does not fail in the same way",
            (_, None) => "not verified",
        };
        writeln!(f)?;
        field(f, "Repro", verdict)?;
        remarks.iter().try_for_each(|remark| field(f, "  Note", remark))?;
        pipeline.iter().try_for_each(|text| field(f, "  Passes", clip(text, 2 * WIDTH)))?;
        command.iter().try_for_each(|command| field(f, "  Replay", command))?;
        if let Some(reduced) = &self.reduced {
            let ReducedReport { ops, passes, ops_before, passes_before, trials, .. } = *reduced;
            let cut = if reduced.interrupted { ", until interrupted" } else { "" };
            let sizes = format!(
                "from {ops_before} to {}, and from {passes_before} to {passes} of the passes",
                count(ops, "op")
            );
            field(f, "Reduced", format!("{sizes}, in {}{cut}", count(trials, "trial")))?;
            field(f, "  Replay", &reduced.command)?;
        }
        let others = self
            .files
            .keys()
            .map(String::as_str)
            .filter(|&name| name != folder::TEXT && name != folder::JSON);
        let names: Vec<_> = [folder::TEXT, folder::JSON].into_iter().chain(others).collect();
        field(f, "Files", format!("{} in {}", names.join(", "), printable_path(path)))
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
        self.folder.as_ref().map_or(Ok(()), |path| self.write_files(f, path))
    }
}
