//! What tells one hang from another in the same pass.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::print::short_pattern_name;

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
