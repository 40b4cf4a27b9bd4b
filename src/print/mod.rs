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
//! That pass tells a [`Sink`] where each mark lies and, if it asks, each op, block and value.

mod affine;
mod attribute;
mod bulk;
mod custom;
mod cxx_name;
mod diagnostic;
mod dialect;
mod dialect_resources;
mod draft;
mod dump;
mod elements;
mod emit;
#[cfg(fuzzing)]
pub mod fuzzing;
mod invalid;
mod line;
mod listed;
mod listing;
mod location;
mod names;
mod number;
mod op_texts;
mod operation;
mod own;
mod pair;
mod pass;
mod pattern;
mod pieces;
mod properties;
mod referent;
mod resources;
mod self_check;
mod shapes;
mod sink;
mod storage;
mod summary;
mod term;
mod types;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use elsa::sync::FrozenMap;
use rustc_hash::FxHashMap;

pub use cxx_name::{clip, has_name, readable_name, shorten, without_anonymous};
pub use dump::Remarks;
pub use line::{Line, Page, Report};
pub use listed::Listed;
pub use listing::Listing;
pub use op_texts::{NamedOp, OpTexts};
pub use pair::pair;
pub use pass::{NamedPass, PassName, is_adaptor};
pub use pattern::short_pattern_name;
pub use pieces::{Piece, Pieces, SpelledEntry, Speller};
pub use referent::View;
pub use resources::resources_in;
pub use sink::{Fidelity, Sink, Span, SpanKind, Text};
pub use summary::count;

use crate::ir::Context;
use crate::message::{Message, Term, message};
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

/// Prints the IR of one stopped process. What it caches is only good for that stop.
pub struct Renderer {
    options: Options,
    /// By context.
    leaves: Arc<FrozenMap<Addr, Box<dialect::Leaves>>>,
    /// Whether summaries are cut from their function's custom form.
    is_listed: bool,
    shared: Arc<Shared>,
}

/// What does not depend on the options.
#[derive(Default)]
struct Shared {
    /// By context.
    sandboxes: FrozenMap<Addr, Box<Sandbox>>,
    /// By the op that they are numbered from, and whether its nested regions are included.
    scopes: Mutex<FxHashMap<(Addr, bool), Arc<names::Names>>>,
    /// By function.
    listed: Mutex<FxHashMap<Addr, Arc<listed::Listed>>>,
    warnings: Mutex<BTreeSet<Message>>,
}

impl Renderer {
    pub fn new(options: Options) -> Self {
        Self { options, leaves: Arc::default(), is_listed: false, shared: Arc::default() }
    }

    /// One for the same stop with other options. The two share their sandbox, their numbering
    /// and their warnings.
    pub fn with(&self, options: Options) -> Self {
        Self { shared: self.shared.clone(), ..Self::new(options) }
    }

    pub fn options(&self) -> Options {
        self.options
    }

    /// The sandbox for a context, unless running target code is turned off.
    pub fn sandbox(&self, cx: &Context) -> Option<&Sandbox> {
        self.options.exec.then(|| &self.leaves(cx).sandbox)
    }

    /// What the user should be told, each thing once.
    pub fn warnings(&self) -> Vec<Message> {
        lock(&self.shared.warnings).iter().cloned().collect()
    }

    fn leaves(&self, cx: &Context) -> &dialect::Leaves {
        self.leaves.get(&cx.addr()).unwrap_or_else(|| {
            let flags = PrintFlags { locations: self.options.locations, elide: self.options.elide };
            let new = || Box::new(Sandbox::new(cx.program().clone(), cx.layouts().clone(), flags));
            let sandbox = self.shared.sandboxes.insert_with(cx.addr(), new).with_flags(flags);
            self.leaves.insert(cx.addr(), Box::new(dialect::Leaves::new(sandbox)))
        })
    }

    /// Notes a failure that every later call will share. Returns whether it was one.
    fn note_lasting(&self, cx: &Context, failure: &Failure) -> bool {
        let lasting =
            matches!(failure, Failure::Unavailable(_) | Failure::Missing(_) | Failure::GaveUp);
        if lasting {
            let core = cx.target().module_at(cx.layouts().mlir_core);
            let cure = match core.is_some_and(|module| module.file.is_err()) {
                true => message!["; use ", Term::Exe, " or ", Term::Sysroot],
                false => Message::default(),
            };
            let problem = format!("the program's own printer {failure}");
            lock(&self.shared.warnings).insert(message![
                problem,
                cure,
                "; using the decoder alone"
            ]);
        }
        lasting
    }
}

/// These locks guard caches, which a panic elsewhere leaves usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
