//! What a trace says of one rewrite.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// One change by a driver within a step: a pattern that applied, a fold that changed something, or
/// the removal of a dead op.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rewrite {
    /// From 1, within its step.
    pub number: usize,
    /// Its step's key, a dot and its number.
    pub key: String,
    /// The pattern's debug name or class, or [`Rewrite::FOLD`] or [`Rewrite::DEAD`].
    pub pattern: Arc<str>,
    /// The op that it was tried on.
    pub op: OpName,
    /// The ops that it made and left.
    pub made: Vec<OpName>,
    /// Those that were there before it, and that it erased.
    pub erased: Vec<OpName>,
    /// Those that it changed in place, which includes the users of what it replaced.
    pub modified: Vec<OpName>,
    /// What replaced what.
    pub replaced: Vec<Replacement>,
    /// Whether a conversion undid it.
    pub rolled_back: bool,
}

impl Rewrite {
    /// What stands for a pattern's name where an op was folded.
    pub const FOLD: &str = "fold";
    /// The same where a dead op was removed.
    pub const DEAD: &str = "dead";

    /// What text calls its pattern.
    pub(crate) fn short_pattern(&self) -> String {
        crate::print::short_pattern_name(&self.pattern)
    }
}

/// An op that a rewrite names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OpName {
    /// Such as `arith.addi`.
    pub name: Arc<str>,
    /// As MLIR prints it, cut if it is very long.
    pub location: Arc<str>,
    /// Its [`Op::id`](super::Op::id).
    pub id: u64,
}

/// An op whose results a rewrite replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replacement {
    /// The old op.
    pub op: OpName,
    /// The ops that define the new values. A block's argument has none.
    pub with: Vec<OpName>,
}

/// A clone or a replacement that no rewrite lists.
#[derive(Clone, Debug)]
pub struct Edit {
    /// How many of its step's rewrites came before it.
    pub rewrites: usize,
    pub kind: EditKind,
    pub op: OpName,
    /// Its clone, or the ops that define what replaced it.
    pub with: Vec<OpName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EditKind {
    /// By the pass's own code.
    Clone,
    /// By a pattern, which may yet have declined.
    PatternClone,
    /// By the pass's own code.
    Replacement,
}
