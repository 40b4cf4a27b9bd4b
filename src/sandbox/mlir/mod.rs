//! The questions that MLIR's own code can answer.

mod edits;
mod leaves;
mod printer;
mod proof;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::Failure;
use crate::debuginfo::Program;
use crate::layout::{Family, Layouts};
use crate::target::Addr;
pub use edits::Edit;
use leaves::Leaf;
pub use printer::Attempt;
use printer::Printer;

/// What all calls print. The options that the target itself ran with have no effect.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PrintFlags {
    pub locations: bool,
    /// Elide constants with more elements than this.
    pub elide: Option<u64>,
}

/// How to print one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpForm {
    pub generic: bool,
    /// No aliases, and values numbered from the nearest op that is isolated from above.
    pub local_scope: bool,
    /// Needs MLIR 17.
    pub skip_regions: bool,
}

/// An op's text, and what the printer noted of where it put each op.
pub struct Located {
    pub text: Vec<u8>,
    /// The line from 1, and the indent. The printer does not count a newline that a dialect
    /// writes by itself, so the line may be too low. Keys that are no op's may be among them.
    pub places: FxHashMap<Addr, (u32, u32)>,
}

/// What a pass says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassInfo {
    pub argument: Vec<u8>,
    pub name: Vec<u8>,
    /// The pass and its options, as `--pass-pipeline` takes them.
    pub pipeline: Vec<u8>,
}

/// One copy of MLIR in the target, ready to be called.
///
/// Calls take turns, and each reads the target on the thread that made it. All text that they
/// return was written by the target's code, and is as untrusted as its memory.
#[derive(Clone)]
pub struct Sandbox {
    program: Arc<Program>,
    layouts: Arc<Layouts>,
    is_in_use: Arc<AtomicBool>,
    flags: PrintFlags,
    edits: Arc<[Edit]>,
    printer: Arc<Mutex<Option<Result<Printer, Failure>>>>,
}

impl Sandbox {
    /// For the copy of MLIR that `layouts` describe. Does no work: the child starts at the first call.
    pub fn new(program: Arc<Program>, layouts: Arc<Layouts>, flags: PrintFlags) -> Self {
        let (is_in_use, edits, printer) = Default::default();
        Self { program, layouts, is_in_use, flags, edits, printer }
    }

    /// Says that the work at hand is worth starting it for.
    pub fn count_as_in_use(&self) {
        self.is_in_use.store(true, Ordering::Relaxed);
    }

    /// Whether it has been called, or is about to be, so that one more call costs little.
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(Ordering::Relaxed)
    }

    /// The same child, for calls that print in another way.
    pub fn with_flags(&self, flags: PrintFlags) -> Self {
        Self { flags, ..self.clone() }
    }

    /// The same child, for calls that are to see the IR with these changes.
    pub fn edited(&self, edits: &[Edit]) -> Self {
        Self { edits: edits.into(), ..self.clone() }
    }

    /// What [`Self::print_type`] or [`Self::print_attribute`] gives for each, in few calls. It ends
    /// at the first call that fails, and has `None` for one that must be asked for on its own.
    pub fn print_each(&self, family: Family, storages: &[Addr]) -> Vec<Option<Vec<u8>>> {
        let ask = |some| self.with(|printer| printer.leaves(family, some)).ok();
        storages.chunks(leaves::MAX_AT_ONCE).map_while(ask).flatten().collect()
    }

    /// A type's text, without aliases.
    pub fn print_type(&self, storage: Addr) -> Result<Vec<u8>, Failure> {
        self.with(|printer| printer.leaf(Leaf::Type(storage))?.ok_or(Failure::Garbled))
    }

    /// An attribute's text with its trailing type, without aliases. `distinct[N]` names the
    /// same attribute in all that this, `print_type` and `properties` return.
    pub fn print_attribute(&self, storage: Addr) -> Result<Vec<u8>, Failure> {
        self.with(|printer| printer.leaf(Leaf::Attribute(storage))?.ok_or(Failure::Garbled))
    }

    /// An attribute's text as an element of an array, where some lose their type.
    pub fn print_element(&self, storage: Addr) -> Result<Vec<u8>, Failure> {
        let text = self.with(|printer| printer.leaf(Leaf::InArray(storage)))?.unwrap_or_default();
        let inside = text.strip_prefix(b"[").and_then(|rest| rest.strip_suffix(b"]"));
        inside.map(Vec::from).ok_or(Failure::Garbled)
    }

    /// Whether generic form numbers sibling regions apart, as shown by a small op that has the
    /// name of `like`. `None` if it numbers them in neither known way.
    pub fn numbers_values_uniquely(&self, like: Addr) -> Result<Option<bool>, Failure> {
        self.with(|printer| printer.numbers_values_uniquely(like))
    }

    /// The text of `Operation::getPropertiesAsAttribute()`, or `None` if that is null.
    pub fn properties(&self, op: Addr) -> Result<Option<Vec<u8>>, Failure> {
        self.with(|printer| printer.leaf(Leaf::Properties(op)))
    }

    /// Streams `Operation::print`, which does not verify first. `out` must not call back, and
    /// may have had part of the text when the call fails.
    ///
    /// A root printed without local scope has its aliases and resources, and ends in a newline;
    /// `mlir-opt` adds a second. Nothing else ends in one.
    pub fn print_operation(
        &self,
        op: Addr,
        form: OpForm,
        out: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Failure> {
        // A second attempt prints the same text, of which `out` may have had the start.
        let mut delivered = 0;
        self.with(|printer| {
            let mut printed = 0;
            printer.operation(op, form, &mut |bytes| {
                out(bytes.get(delivered - printed..).unwrap_or_default());
                printed += bytes.len();
                delivered = delivered.max(printed);
            })
        })
    }

    /// The same text whole, with the place of each op in it.
    pub fn print_located(&self, op: Addr, form: OpForm) -> Result<Located, Failure> {
        self.with(|printer| {
            printer.located(&[(op, true)], form)?.pop().flatten().ok_or(Failure::Garbled)
        })
    }

    /// The same for many, in few calls. Each op comes with whether it is known to be valid. One that
    /// is not, or that was in a call which failed, gives `None`.
    pub fn print_each_located(&self, ops: &[(Addr, bool)], form: OpForm) -> Vec<Option<Located>> {
        const MAX_AT_ONCE: usize = 128;
        let ask = |some: &[_]| match self.with(|printer| printer.located(some, form)) {
            Ok(all) => all,
            Err(_) => some.iter().map(|_| None).collect(),
        };
        ops.chunks(MAX_AT_ONCE).flat_map(ask).collect()
    }

    /// What a `function_ref<void(Diagnostic &)>` adds to a diagnostic.
    pub fn fill_diagnostic(&self, function: Addr, closure: Addr) -> Result<Vec<u8>, Failure> {
        self.with(|printer| printer.diagnostic(function, closure))
    }

    /// Whether `op` and all within it pass MLIR's verifier.
    pub fn verify(&self, op: Addr) -> Result<bool, Failure> {
        self.with(|printer| printer.verify(op))
    }

    /// Asks the op of a region that has one block. Needs MLIR 17.
    pub fn may_be_graph_region(&self, region: Addr) -> Result<bool, Failure> {
        self.with(|printer| printer.may_be_graph_region(region))
    }

    /// Asks the `mlir::Pass` at `pass`.
    pub fn pass_info(&self, pass: Addr) -> Result<PassInfo, Failure> {
        self.with(|printer| printer.pass_info(pass))
    }

    /// `what()` of the `std::exception` at `exception`.
    pub fn exception_text(&self, exception: Addr) -> Result<Vec<u8>, Failure> {
        self.with(|printer| printer.exception_text(exception))
    }

    fn with<T>(
        &self,
        mut work: impl FnMut(&mut Printer) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.count_as_in_use();
        let mut printer = self.printer.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Printer::new(self.program.clone(), self.layouts.clone(), self.flags);
        let printer =
            printer.get_or_insert_with(new).as_mut().map_err(|failure| failure.clone())?;
        printer.want(self.flags);
        let mut work = |printer: &mut Printer| printer.edited(&self.edits, &mut work);
        match work(printer) {
            Err(Failure::Crashed { signal: "SIGILL" }) if printer.use_portable_strings() => {
                work(printer)
            }
            result => result,
        }
    }
}
