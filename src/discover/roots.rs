//! The ops that have no parent: which there are, which matter, and in what order.

use std::cmp::Reverse;

use serde::Serialize;

use super::heap::is_known_alive;
use super::scan::Pattern;
use crate::escape::printable_path;
use crate::ir::{Operation, Region, Snapshot};
use crate::layout::{Undecodable, holds_mlir, is_too_old};
use crate::message::{Message, Term, message};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RootKind {
    /// A module, or whatever stands in the place of one.
    TopLevel,
    /// Not yet inserted, or removed and not erased.
    Detached,
    /// MLIR's own, such as the transform dialect's library.
    Internal,
}

#[derive(Clone, Copy)]
pub struct Root<'c> {
    pub op: Operation<'c>,
    pub kind: RootKind,
    /// Whether the faulting thread was working inside it.
    pub is_current: bool,
}

impl Root<'_> {
    /// Whether it is taken for a pattern set's module, which memory cannot prove.
    pub fn is_pattern_set(&self) -> bool {
        self.kind == RootKind::Internal && is_patterns(self.op)
    }

    /// Whether it is printed without being asked for, among `all` in their order.
    pub fn is_shown(&self, all: &[Self]) -> bool {
        // After the current one they are sorted by kind.
        let most_wanted = all.iter().take(2).map(|root| root.kind).min();
        self.is_current || self.kind != RootKind::Internal && Some(self.kind) == most_wanted
    }
}

/// Why there is no IR to show.
#[derive(Debug, thiserror::Error)]
pub enum NoRoots {
    #[error("cannot decode the MLIR in this process")]
    Undecodable(Undecodable),
    #[error("found no MLIR operation, but {0} is needed and missing")]
    MissingFile(String),
    #[error("found no MLIR operation in what is left of this truncated core; dump it again")]
    Truncated,
    #[error(
        "this process has MLIR but no live operation: it stopped before any IR was built, or after \
         the IR was destroyed"
    )]
    NoOperations,
    #[error(
        "found no MLIR in this process; check that it is the compiler's, not its driver's or shell's"
    )]
    NoMlir,
}

impl NoRoots {
    /// The cause, and its cure.
    pub fn message(&self) -> Message {
        let cause = self.to_string();
        match self {
            Self::Undecodable(why) => message![cause, ": ", why.message()],
            Self::MissingFile(_) => message![cause, "; supply it with ", Term::Sysroot],
            Self::NoOperations => {
                message![cause, "; ", Term::Print, " still reads its types and attributes"]
            }
            _ => cause.into(),
        }
    }
}

/// The roots: the one around `current` first, then by kind and size. This reads the whole heap.
pub fn find_roots<'c>(
    snapshot: &'c Snapshot,
    current: Option<Operation<'c>>,
) -> Result<Vec<Root<'c>>, NoRoots> {
    let current = current.and_then(|op| op.ancestors().last());
    let mut ops = parentless(snapshot);
    ops.extend(current.filter(|op| !ops.contains(op)));
    if ops.is_empty() {
        return Err(why_none(snapshot));
    }
    let mut roots: Vec<Root> = (ops.into_iter())
        .map(|op| Root { op, kind: kind_of(op), is_current: Some(op) == current })
        .collect();
    // The user's own IR may be patterns too, but then there is nothing else.
    let has_program =
        roots.iter().any(|root| root.kind == RootKind::TopLevel && !is_patterns(root.op));
    for root in roots.iter_mut().filter(|root| has_program && is_patterns(root.op)) {
        root.kind = RootKind::Internal;
    }
    let rank = |root: &Root| (!root.is_current, root.kind);
    roots.sort_by_key(rank);
    // Counting walks the whole root, so it is done only to break a tie.
    for peers in roots.chunk_by_mut(|a, b| rank(a) == rank(b)) {
        peers.sort_by_cached_key(|root| {
            let position = root.op.location().position().map(|range| range.start);
            (
                Reverse(root.op.walk().count()),
                &root.op.name().bytes,
                root.op.symbol_name(),
                position,
            )
        });
    }
    Ok(roots)
}

fn parentless(snapshot: &Snapshot) -> Vec<Operation<'_>> {
    let mut tried = Vec::new();
    for pattern in
        snapshot.operation_layouts().map(|layout| Pattern::of(&layout, snapshot.target().arch()))
    {
        if !tried.contains(&pattern) {
            tried.push(pattern);
            let mut found = pattern.find(snapshot.target(), snapshot.program().observer());
            found.dedup();
            let ops: Vec<_> = (found.into_iter().filter_map(|addr| snapshot.operation(addr)))
                .filter(|&op| op.block().is_none() && is_known_alive(op))
                .collect();
            if !ops.is_empty() {
                return ops;
            }
        }
    }
    Vec::new()
}

fn kind_of(op: Operation) -> RootKind {
    let has_body =
        op.regions().into_iter().flatten().any(|region| region.blocks().next().is_some());
    let has_operands = op.operands().is_ok_and(|operands| operands.len() > 0);
    if op.symbol_name().is_some_and(|name| *name == *b"__transform_library") {
        RootKind::Internal
    } else if has_body && !has_operands && op.num_results() == 0 {
        RootKind::TopLevel
    } else {
        RootKind::Detached
    }
}

/// Whether it is a module of PDL patterns such as a pattern set keeps: compiled in from PDLL, or
/// lowered when the set was frozen. Patterns that were written as IR are the user's own.
fn is_patterns(op: Operation) -> bool {
    let is_from_pdll = |pattern: Operation| {
        let file = pattern.location().position().and_then(|at| at.filename.as_string().ok());
        file.is_some_and(|file| file.ends_with(b".pdll"))
    };
    let first = op.regions().into_iter().flatten().flat_map(Region::operations).next();
    first.is_some_and(|first| match &*first.name().bytes {
        b"pdl.pattern" => is_from_pdll(first),
        name => name == b"pdl_interp.func",
    })
}

fn why_none(snapshot: &Snapshot) -> NoRoots {
    let modules = snapshot.target().modules();
    let has_mlir = |module| holds_mlir(snapshot.program(), module);
    let has_old_mlir = |module| is_too_old(snapshot.program(), module);
    let missing = (modules.iter().filter(|module| module.file.is_err()))
        .max_by_key(|module| module.range.end - module.range.start);
    match (snapshot.undecodable_contexts().pop(), missing) {
        _ if snapshot.target().is_truncated() => NoRoots::Truncated,
        // The symbols that would name the types are in the missing file, not stripped.
        (Some((_, Undecodable::NoTypeNames)), Some(missing)) => {
            NoRoots::MissingFile(printable_path(&missing.path))
        }
        (Some((_, why)), _) => NoRoots::Undecodable(why),
        _ if snapshot.contexts().next().is_some() => NoRoots::NoOperations,
        (_, Some(missing)) => NoRoots::MissingFile(printable_path(&missing.path)),
        _ if modules.iter().any(has_old_mlir) => NoRoots::Undecodable(Undecodable::TooOld),
        _ if modules.iter().any(has_mlir) => NoRoots::NoOperations,
        _ => NoRoots::NoMlir,
    }
}
