//! MLIR's syntax, and the storage view.
//!
//! The decoder walks all structure and spells everything builtin, exactly as MLIR's own printer
//! does in generic form with local scope. It runs no target code. Only the leaves that it
//! cannot spell, a dialect's own types, attributes and properties, go to the sandbox; failing
//! that they become a `<<...>>` mark that shows their fields.
//!
//! Printers write a [`draft`](draft::Draft), which leaves out what depends on all that came
//! before it or is too large to hold. So drafts can be cached for each uniqued type and
//! attribute, and made on several threads, and one [`emit`](emit::Emitter) pass finishes them.

mod affine;
mod attribute;
mod custom;
mod dialect;
mod draft;
mod dump;
mod elements;
mod emit;
#[cfg(fuzzing)]
pub mod fuzzing;
mod location;
mod names;
mod number;
mod operation;
mod properties;
mod referent;
mod resources;
mod storage;
mod summary;
mod term;
mod types;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use elsa::sync::FrozenMap;
use rustc_hash::FxHashMap;

pub use dump::Remarks;
pub use referent::View;
pub use summary::{Line, count};

use crate::ir::Context;
use crate::sandbox::{Failure, PrintFlags, Sandbox};
use crate::target::Addr;

/// How to print.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub locations: bool,
    /// Elide constants with more elements than this.
    pub elide: Option<u64>,
    /// Use each dialect's own assembly form. It needs `exec`.
    pub custom: bool,
    /// Whether the target's own printer may be run, in the sandbox.
    pub exec: bool,
}

/// Whether printed text holds a `<<...>>` mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fidelity {
    #[default]
    Exact,
    Marked,
}

impl Fidelity {
    /// That of a report, whose lines are shortened on purpose: the mark of a cut does not count.
    pub fn of_report(text: &str) -> Self {
        let is_mark = |(at, _): (usize, &str)| {
            let inside = text[at + 2..].lines().next().and_then(|rest| rest.split_once(">>"));
            !text[..at].ends_with("operator") && inside.is_some_and(|(inside, _)| inside != "...")
        };
        if text.match_indices("<<").any(is_mark) { Self::Marked } else { Self::Exact }
    }
}

/// Prints the IR of one stopped process. What it caches is only good for that stop.
pub struct Renderer {
    options: Options,
    /// By context.
    leaves: FrozenMap<Addr, Box<dialect::Leaves>>,
    /// By the op that they are numbered from, and whether its nested regions are included.
    scopes: Mutex<FxHashMap<(Addr, bool), Arc<names::Names>>>,
    warnings: Mutex<BTreeSet<String>>,
}

impl Renderer {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            leaves: FrozenMap::new(),
            scopes: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    pub fn options(&self) -> Options {
        self.options
    }

    /// The sandbox for a context, unless running target code is turned off.
    pub fn sandbox(&self, cx: &Context) -> Option<&Sandbox> {
        self.options.exec.then(|| &self.leaves(cx).sandbox)
    }

    /// What the user should be told, each thing once.
    pub fn warnings(&self) -> Vec<String> {
        lock(&self.warnings).iter().cloned().collect()
    }

    fn leaves(&self, cx: &Context) -> &dialect::Leaves {
        self.leaves.get(&cx.addr()).unwrap_or_else(|| {
            let flags = PrintFlags { locations: self.options.locations, elide: self.options.elide };
            let sandbox = Sandbox::new(cx.program().clone(), cx.layouts().mlir_core, flags);
            self.leaves.insert(cx.addr(), Box::new(dialect::Leaves::new(sandbox)))
        })
    }

    /// Notes a failure that every later call will share. Returns whether it was one.
    fn note_lasting(&self, failure: &Failure) -> bool {
        let lasting =
            matches!(failure, Failure::Unavailable(_) | Failure::Missing(_) | Failure::GaveUp);
        if lasting {
            let warning = format!("the program's own printer {failure}; using the decoder alone");
            lock(&self.warnings).insert(warning);
        }
        lasting
    }
}

/// These locks guard caches, which a panic elsewhere leaves usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::Fidelity;

    #[test]
    fn a_report_is_marked_by_damage_and_not_by_cuts_or_operators() {
        assert_eq!(Fidelity::of_report("a\n() -> <<NULL TYPE>>"), Fidelity::Marked);
        let whole = "{a = <<...>>\n#1 mlir::operator<< <A<B>>\n1 << 2\n3 >> 1";
        assert_eq!(Fidelity::of_report(whole), Fidelity::Exact);
    }
}
