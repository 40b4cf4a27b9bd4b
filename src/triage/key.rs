//! What tells one failure from another.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::Task;
use crate::print::short_pattern_name;

/// How a compiler failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FailureKind {
    /// A fault or an abort, even one that a handler swallowed.
    Crash,
    /// An error diagnostic, an exception that left a pass, or a pass that failed without either.
    Error,
    /// It ran out of time, or was interrupted.
    Hang,
}

/// A replay has reproduced a failure if their keys are [the same](Self::is_same).
#[derive(Clone, Debug)]
pub struct FailureKey {
    pub kind: FailureKind,
    pub signature: String,
    pub pass: Option<String>,
    pub op: Option<String>,
    pub task: Option<Task>,
    pub hang: Option<HangKey>,
}

impl FailureKey {
    /// Whether `other` is the same failure.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.kind, &self.signature, &self.hang) == (other.kind, &other.signature, &other.hang)
    }

    /// Whether time ran out though the compiler was getting on with its work.
    pub fn is_slow(&self) -> bool {
        self.hang.as_ref().is_some_and(|hang| hang.kind == HangKind::Slow)
    }

    /// Whether MLIR was at work.
    pub fn is_in_mlir(&self) -> bool {
        self.pass.is_some() || self.task.is_some() || self.op.is_some()
    }
}

/// Why a command did not end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HangKind {
    /// Its patterns bring the IR back to an earlier state, or keep adding to what they have made.
    Cycle,
    /// It stays in one function, and was not seen to get anywhere.
    Stuck,
    /// It gets on with its work, so it may well end.
    Slow,
}

/// What tells one hang from another in the same pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HangKey {
    pub kind: HangKind,
    /// Those of a cycle, sorted. Otherwise the one that has the time, if any does.
    pub patterns: Vec<String>,
}

impl Display for HangKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.patterns.iter().map(|name| short_pattern_name(name)).collect();
        match (self.kind, names.join(", ")) {
            (HangKind::Cycle, names) => write!(f, "repeats {names}"),
            (HangKind::Stuck, name) if name.is_empty() => f.write_str("stays in one function"),
            (HangKind::Stuck, name) => write!(f, "stays in pattern {name}"),
            (HangKind::Slow, name) if name.is_empty() => f.write_str("is slow"),
            (HangKind::Slow, name) => write!(f, "is slow in pattern {name}"),
        }
    }
}
