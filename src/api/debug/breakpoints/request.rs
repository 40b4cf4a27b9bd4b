//! What the user asked `mlir break` for, and how near the program has come to it.

use std::collections::BTreeSet;

use crate::escape::printable;
use crate::ir::{Location, Operation};
use crate::near_miss::did_you_mean;
use crate::print::has_name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Pass,
    Pattern,
    Create,
    Erase,
    Error,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Pass, Self::Pattern, Self::Create, Self::Erase, Self::Error];

    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Pattern => "pattern",
            Self::Create => "create",
            Self::Erase => "erase",
            Self::Error => "error",
        }
    }
}

pub struct Request {
    pub kind: Kind,
    /// Empty for an error.
    pub name: String,
    /// A file and a line.
    pub at: Option<(String, u32)>,
    /// A symbol around the op.
    pub within: Option<String>,
}

/// What a request has been tested against since the program started.
#[derive(Default)]
pub struct Met {
    pub name: bool,
    pub other_names: BTreeSet<String>,
    /// Whether an event of that name was at the line too.
    line: bool,
    /// The one that was nearest to it otherwise: whether in another file, how far off, and where.
    nearest_line: Option<(bool, u32, String)>,
    /// Whether an event had all that was asked for.
    pub all: bool,
}

impl Request {
    pub fn names(&self, name: &str) -> bool {
        has_name(name, &self.name)
    }

    pub fn is_named(&self, name: &str, met: &mut Met) -> bool {
        let is_it = self.names(name);
        met.name |= is_it;
        if !is_it && !met.other_names.contains(short_name(name)) {
            met.other_names.insert(short_name(name).into());
        }
        is_it
    }

    /// For an event that has the name.
    pub fn is_at(&self, location: Location, met: &mut Met) -> bool {
        let is_at = self.at.as_ref().is_none_or(|(file, line)| {
            location.positions().any(|range| {
                let path = range.filename.as_string().map(printable).unwrap_or_default();
                let is_file = std::path::Path::new(&path).ends_with(file);
                let (first, last) = (range.start.0, range.end.0);
                let near = (!is_file, first.abs_diff(*line), format!("{path}:{first}"));
                met.nearest_line = met.nearest_line.take().into_iter().chain([near]).min();
                is_file && (first..=last).contains(line)
            })
        });
        met.line |= is_at;
        is_at
    }

    pub fn is_within(&self, op: Operation) -> bool {
        let defines = |op: Operation, symbol: &str| {
            op.symbol_name().is_some_and(|it| *it == *symbol.as_bytes())
        };
        self.within.as_ref().is_none_or(|symbol| {
            op.former_parent().unwrap_or(op).ancestors().any(|op| defines(op, symbol))
        })
    }

    /// Whether `op` is at the line and in the symbol.
    pub fn is_about(&self, op: Operation, met: &mut Met) -> bool {
        self.is_at(op.location(), met) && self.is_within(op)
    }

    /// Why it never stopped, if that is news. `known` are more names that the user may have meant.
    pub fn shortfall(&self, met: &Met, known: impl FnOnce() -> Vec<String>) -> Option<String> {
        let what = format!("{} {}", self.kind.word(), self.name);
        let what = what.trim_end();
        Some(match (&self.at, &self.within) {
            _ if met.all => return None,
            _ if !met.name && self.kind == Kind::Error => return None,
            _ if !met.name => {
                let known = known();
                let names = met.other_names.iter().chain(&known);
                format!("met no {what}{}", did_you_mean(short_name(&self.name), names))
            }
            (Some((file, line)), _) if !met.line => {
                let nearest = match &met.nearest_line {
                    Some((.., place)) => format!("the nearest was at {place}"),
                    None => "none had a file and line".into(),
                };
                format!("met {what}, but never at {}:{line}; {nearest}", printable(file))
            }
            (_, Some(symbol)) => format!("met {what}, but never in @{}", printable(symbol)),
            _ => return None,
        })
    }
}

/// A class's name without its namespaces and its template arguments.
pub fn short_name(name: &str) -> &str {
    let template = name.split('<').next().unwrap_or(name);
    template.rsplit("::").next().unwrap_or(template)
}
