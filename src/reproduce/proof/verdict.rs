//! What one replay says of a reproducer.

use crate::reproduce::replay::Replayed;
use crate::triage::{FailureKey, FailureKind, Task};

/// What a tool says when it is the replay's circumstances that stop it.
const HINDRANCES: [&str; 4] =
    ["Permission denied", "No space left on device", "Disk quota exceeded", "out of memory"];

/// From worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// No replay came as far as the failure, so nothing is known.
    #[default]
    Untried,
    Differs,
    /// It failed otherwise, but in the same pass.
    Similar,
    Verified,
}

impl Verdict {
    pub fn of(wanted: &FailureKey, replayed: &Replayed) -> Self {
        let is_hindered = HINDRANCES.iter().any(|words| replayed.errors.contains(words));
        let is_cut_short = replayed.timed_out.is_some() && wanted.kind != FailureKind::Hang;
        match replayed.key() {
            _ if replayed.rank_of(wanted).is_some() => Self::Verified,
            _ if is_hindered || is_cut_short => Self::Untried,
            None if replayed.status.success() => Self::Differs,
            // It refused its flags or the pipeline, or was killed.
            None => Self::Untried,
            Some(found) if found.pass.is_some() && found.pass == wanted.pass => Self::Similar,
            Some(found) if found.pass.is_some() => Self::Differs,
            Some(found) if wanted.pass.is_none() && found.task == wanted.task => Self::Similar,
            // It printed the result, so it had got past the failure.
            Some(found) if found.task == Some(Task::Printing) => Self::Differs,
            Some(_) => Self::Untried,
        }
    }
}
