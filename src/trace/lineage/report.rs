//! A lineage as data, as JSON and as text.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::print::short_pattern_name;
use crate::traces::{OpName, Pass};

/// What became of some ops, or where they came from.
///
/// It displays as `irdump lineage` prints it, and serializes as its JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lineage {
    /// Whether it was followed back.
    pub back: bool,
    /// The ops that were asked for.
    pub start: Vec<OpName>,
    /// In the order of time, whichever way it was followed.
    pub hops: Vec<Hop>,
    /// The ops of the last IR that they became or, followed back, those of the input that they came from.
    pub end: Vec<OpName>,
    /// What the trace lacks.
    pub warnings: Vec<String>,
}

/// One change that concerns the ops of a lineage.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Hop {
    /// The step's number, unless the trace lacks that step.
    pub step: Option<usize>,
    /// The rewrite's number within it, unless it was the pass's own doing.
    pub rewrite: Option<usize>,
    /// The pass, unless the IR was changed between pipelines.
    pub pass: Option<Pass>,
    /// As [`Rewrite::pattern`](crate::trace::Rewrite::pattern) has it.
    pub pattern: Option<Arc<str>>,
    /// Empty if nothing tells what the pass made them from.
    pub from: Vec<OpName>,
    /// Empty if they were erased, or replaced by a block's arguments. An op that was changed in place is on both sides.
    pub to: Vec<OpName>,
    /// How it is known that the ones became the others.
    pub evidence: Evidence,
    /// What was lost on the way.
    pub dropped: Vec<Dropped>,
}

/// How a hop is known. The first three are recorded, and the others are inferred from the IR around a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Evidence {
    /// A rewrite did it.
    Rewrite,
    /// The pass's own code had a rewriter replace it.
    Replacement,
    /// The new op is a clone of the old.
    Clone,
    /// It has the same text, location and operands.
    Alike,
    /// It has taken the old one's place among a user's operands.
    Uses,
    /// It has the location that only the old one had.
    Location,
    /// It feeds, uses, holds or lies in another new op that came from the old one.
    Neighbour,
    /// The hop links no op to another.
    None,
}

/// What an op had, and those that it became have not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dropped {
    /// An attribute.
    Attribute {
        /// Its name.
        name: String,
        /// False if a later hop of the same step may be the one that dropped it.
        #[serde(rename = "certain")]
        is_certain: bool,
    },
    /// Its location. A constant is not expected to have one.
    Location,
}

/// Some ops, with no more of them than fit a line.
struct Ops<'a>(&'a [OpName]);

impl fmt::Display for Ops<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST: usize = 6;
        for (at, op) in self.0.iter().take(MOST).enumerate() {
            write!(f, "{}{} #{}", if at == 0 { "" } else { ", " }, op.name, op.id)?;
        }
        match self.0.len().checked_sub(MOST) {
            Some(more @ 1..) => write!(f, " and {more} more"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = self.step.map_or("?".into(), |step| step.to_string());
        let place = self.rewrite.map_or(step.clone(), |rewrite| format!("{step}.{rewrite}"));
        write!(f, "{place:>8}  {}", self.pass.as_ref().map_or("between pipelines", Pass::title))?;
        self.pattern.iter().try_for_each(|name| write!(f, ", {}", short_pattern_name(name)))?;
        let (from, to) = (Ops(&self.from), Ops(&self.to));
        match (&self.from[..], &self.to[..]) {
            ([], _) => write!(f, ": made {to}, from no op that the trace can name"),
            (_, []) => write!(f, ": erased {from}"),
            ([old], [new]) if old.id == new.id => write!(f, ": changed {from} in place"),
            _ => write!(f, ": {from} -> {to}"),
        }?;
        f.write_str(match self.evidence {
            Evidence::Rewrite | Evidence::Replacement | Evidence::None => "",
            Evidence::Clone => " (a clone)",
            Evidence::Alike => " (made again, alike)",
            Evidence::Uses => " (judging by its uses)",
            Evidence::Location => " (judging by its location)",
            Evidence::Neighbour => " (judging by its neighbours)",
        })?;
        self.dropped.iter().try_for_each(|dropped| {
            write!(f, "\n{:10}dropped the ", "")?;
            match dropped {
                Dropped::Attribute { name, is_certain: true } => write!(f, "attribute {name}"),
                Dropped::Attribute { name, .. } => {
                    write!(f, "attribute {name}, here or later in this step")
                }
                Dropped::Location => f.write_str("location"),
            }
        })
    }
}

impl fmt::Display for Lineage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |f: &mut fmt::Formatter<'_>, heading: &str, ops: &[OpName]| {
            const MOST: usize = 20;
            writeln!(f, "{heading}")?;
            for op in ops.iter().take(MOST) {
                writeln!(f, "  {} #{} {}", op.name, op.id, op.location)?;
            }
            match ops.len().checked_sub(MOST) {
                Some(more @ 1..) => writeln!(f, "  and {more} more, which the JSON lists"),
                _ => Ok(()),
            }
        };
        match self.back {
            true if self.end.is_empty() => {
                writeln!(f, "No op of the input is known to lead to it.")
            }
            true => list(f, "From the input's", &self.end),
            false => list(f, "From", &self.start),
        }?;
        self.hops.iter().try_for_each(|hop| writeln!(f, "{hop}"))?;
        match self.back {
            true => list(f, "To", &self.start),
            false if self.end.is_empty() => writeln!(f, "Nothing of it is left in the last IR."),
            false => list(f, "To the last IR's", &self.end),
        }
    }
}
