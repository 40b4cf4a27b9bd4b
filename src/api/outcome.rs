//! What every result passes on its way out of a stop, so that none is taken for more than it is.
//!
//! A process that has ended makes it an error, since nothing that was read can then be trusted.
//! Whatever else kept a part from being read makes it [`Fidelity::Incomplete`].

use std::io::{self, Write};

use super::{Error, ErrorKind, Result, Stop};
use crate::inspect::{Answer, incomplete};
use crate::message::{Message, message};
use crate::print::{Fidelity, count};
use crate::target::TRUNCATED;

impl Stop {
    /// Why any answer may lack something, as from a truncated core. Empty if all can be read.
    pub fn incomplete(&self) -> Vec<String> {
        let is_truncated = self.snapshot().target().is_truncated();
        let left_out = self.contexts_left_out().len();
        let reasons = [
            is_truncated.then(|| TRUNCATED.into()),
            (left_out > 0).then(|| format!("the IR of {} is left out", count(left_out, "context"))),
        ];
        reasons.into_iter().flatten().collect()
    }

    /// `result`, after passing on what finding it has found amiss.
    pub(super) fn settled<T>(&self, result: Result<T>) -> Result<T> {
        self.told(self.unless_ended(result))
    }

    pub(crate) fn unless_ended<T>(&self, result: Result<T>) -> Result<T> {
        let target = self.snapshot().target();
        if target.has_ended() {
            let pid = target.process().pid.unwrap_or_default();
            let why =
                format!("process {pid} ended while it was read; read its core if it left one");
            return Err(Error::new(ErrorKind::Ended, why));
        }
        result
    }

    /// `gap` is the report's own reason to be incomplete.
    pub(crate) fn answer<R>(&self, gap: Option<String>, report: R) -> Result<Answer<R>> {
        let mut incomplete = self.incomplete();
        incomplete.extend(gap);
        incomplete.dedup();
        self.settled(Ok(Answer { report, incomplete }))
    }

    /// That of a result whose own text has `fidelity`.
    pub(crate) fn graded(&self, fidelity: Fidelity) -> Fidelity {
        if self.incomplete().is_empty() { fidelity } else { Fidelity::Incomplete }
    }

    /// What is not found may lie in what could not be read.
    pub(super) fn not_found(&self, problem: impl Into<Message>) -> Error {
        let problem = match self.incomplete().first() {
            Some(why) => message![why, ", and in the rest ", problem.into()],
            None => problem.into(),
        };
        Error::new(ErrorKind::NotFound, problem)
    }
}

/// Writes the reasons as comments in IR.
pub(super) fn write_remarks(reasons: &[String], out: &mut impl Write) -> io::Result<()> {
    reasons.iter().try_for_each(|why| writeln!(out, "// irdump: {}", incomplete(why).text))
}
