//! A few lines for each failure of a command that had several.

use std::fmt::{self, Display, Formatter};

use super::Outcome;
use super::report::WIDTH;
use crate::escape::printable_path;
use crate::print::{clip, count};
use crate::triage::field;

struct Summary<'a>(&'a Outcome);

impl Outcome {
    /// Each failure in a few lines, the chief one first. `None` unless there are several.
    pub fn summary(&self) -> Option<String> {
        (!self.others.is_empty()).then(|| Summary(self).to_string())
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Outcome { report, others, unreported, .. } = self.0;
        writeln!(f, "irdump: {} distinct failures", 1 + others.len() + unreported)?;
        for (number, report) in (1..).zip(report.iter().chain(others)) {
            let expected = if report.expected { ", as its test expects" } else { "" };
            writeln!(
                f,
                "{number}. {}{expected} ({})",
                report.headline,
                count(report.count, "time")
            )?;
            let message = report.crash.message().and_then(|text| text.lines().next());
            let lines = [
                ("  Message", message.map(|text| clip(text, WIDTH))),
                ("  Test", report.test_line()),
                ("  Kernel", report.crash.kernel.as_ref().map(|it| it.name.clone())),
                ("  Source", report.crash.position()),
                ("  Files", report.folder().map(printable_path)),
            ];
            for (label, line) in lines {
                line.iter().try_for_each(|line| field(f, label, line))?;
            }
        }
        match unreported {
            0 => Ok(()),
            more => writeln!(f, "... and {more} more, which have no report"),
        }
    }
}
