//! A report together with what it may lack. Every report about a stop reaches its reader as one.

use std::fmt::{self, Write};
use std::ops::{Deref, DerefMut};

use serde::Serialize;

use crate::print::{Fidelity, Line, Page, Report};

#[derive(Serialize)]
pub struct Answer<R> {
    #[serde(flatten)]
    pub report: R,
    /// Why only a part could be read, a clause for each reason. Empty if all was.
    pub incomplete: Vec<String>,
}

/// The mark that stands for a reason.
pub fn incomplete(why: &str) -> Line {
    Line { fidelity: Fidelity::Incomplete, ..Line::mark(format!("incomplete: {why}")) }
}

impl<R: Report> Report for Answer<R> {
    fn write(&self, f: &mut Page) -> fmt::Result {
        self.report.write(f)?;
        self.incomplete.iter().try_for_each(|why| writeln!(f, "{}", f.cite(&incomplete(why))))
    }
}

impl<R> Deref for Answer<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.report
    }
}

impl<R> DerefMut for Answer<R> {
    fn deref_mut(&mut self) -> &mut R {
        &mut self.report
    }
}
