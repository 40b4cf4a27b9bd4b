//! Holds the decoder to the program's own printer, so that a change in MLIR is no silent error.
//!
//! The first few types, attributes and locations of each builtin class are printed by both. Where
//! they differ, that whole class is left to the printer. A quirk is settled in the same way, by the
//! first case of it that is met.

use std::sync::Mutex;

use super::term::Printer;
use super::{Renderer, lock};
use crate::escape::printable;
use crate::ir::{Context, Operation, Result, Storage};
use crate::layout::{Finding, Quirk};
use crate::sandbox::{Failure, Sandbox};
use crate::target::Addr;

/// Text this short is in no cache that could outlive its correction.
const MAX_SAMPLE: usize = 1 << 10;

pub const NUMBERS_MAY_DIFFER: &str =
    "value numbers may differ from this MLIR's own: its printer has not shown how it counts";

/// The form in which the decoder writes an object, for the printer to do the same.
#[derive(Clone, Copy)]
pub enum Form {
    Type,
    Attribute,
    /// As an element of an array.
    Terse,
    /// Without the `loc(...)` around it.
    Location,
}

/// The quirks that the printer failed on, and is not asked about again.
pub type Unanswered = Mutex<Vec<Quirk>>;

impl Renderer {
    /// The sandbox, if there is reason to ask it. A release is known well enough not to start one
    /// for a summary.
    fn witness(&self, cx: &Context) -> Option<&Sandbox> {
        self.sandbox(cx).filter(|sandbox| !cx.layouts().is_release || sandbox.is_in_use())
    }

    /// Whether the printer has `quirk`. `ask` shows it a case, and reads the answer.
    pub(super) fn quirk(
        &self,
        cx: &Context,
        quirk: Quirk,
        ask: impl FnOnce(&Sandbox) -> std::result::Result<Option<bool>, Failure>,
    ) -> Finding {
        if cx.quirks().observed(quirk).is_none()
            && let Some(sandbox) = self.sandbox(cx).filter(|_| !cx.layouts().is_release)
            && let mut unanswered = lock(&self.leaves(cx).unanswered)
            && !unanswered.contains(&quirk)
        {
            match ask(sandbox) {
                Ok(holds) => cx.quirks().observe(quirk, holds),
                Err(_) => unanswered.push(quirk),
            }
        }
        cx.quirks().get(quirk)
    }

    /// Prints the start of `root` to no one, which tests each layout and quirk that it meets.
    pub fn gather_evidence(&self, root: Operation) {
        const OPS: usize = 256;
        self.sandbox(root.context()).inspect(|sandbox| sandbox.count_as_in_use());
        self.settle_numbering(root);
        let mut printer = Printer::new(self, root.context());
        printer.limit = 4 * MAX_SAMPLE;
        for op in root.walk().take(OPS) {
            printer.location(op.location());
            printer.properties(op);
            for attribute in op.attributes().as_dictionary().into_iter().flatten() {
                printer.out.clear();
                printer.attribute(attribute.value);
            }
            for ty in op.results().into_iter().flatten().flat_map(|result| result.ty()) {
                printer.out.clear();
                printer.ty(ty);
            }
        }
    }

    /// Settles how values are numbered, before those around `op` are. Returns whether it is known.
    pub(super) fn settle_numbering(&self, op: Operation) -> bool {
        let outermost = || op.ancestors().last().unwrap_or(op).addr();
        let ask = |sandbox: &Sandbox| sandbox.numbers_values_uniquely(outermost());
        let is_guess = self.quirk(op.context(), Quirk::UniqueValueNumbers, ask).is_guess();
        if is_guess {
            lock(&self.shared.warnings).insert(NUMBERS_MAY_DIFFER.to_owned().into());
        }
        !is_guess
    }
}

impl<'c> Printer<'c> {
    /// Writes what `spell` does, unless the program's printer is known to write otherwise.
    #[inline]
    pub fn checked(
        &mut self,
        form: Form,
        storage: Storage<'c>,
        spell: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let settled = self.settled.get(&storage.type_id());
        if settled.is_some_and(|tally| !tally.differs) || storage.builtin().is_none() {
            return spell(self);
        }
        let Some(sandbox) = self.renderer.witness(self.cx) else { return spell(self) };
        let start = self.out.len();
        let tally =
            lock(&self.cx.layouts().tallies).get(&storage.type_id()).copied().unwrap_or_default();
        if tally.is_settled() {
            self.settled.insert(storage.type_id(), tally);
        }
        if tally.differs {
            match ask(sandbox, form, storage.addr()) {
                Ok(text) => self.out.reply(&text),
                Err(failure) => {
                    self.out.mark(format_args!("{}; its printer {failure}", class(storage)))
                }
            }
        } else {
            spell(self)?;
            if !tally.is_settled() {
                self.compare(sandbox, form, storage, start);
            }
        }
        Ok(())
    }

    /// Whether objects of this class need not go through [`Self::checked`].
    pub fn trusts(&self, storage: Storage) -> bool {
        match self.settled.get(&storage.type_id()) {
            Some(tally) => !tally.differs,
            None => self.renderer.witness(self.cx).is_none(),
        }
    }

    #[cold]
    fn compare(&mut self, sandbox: &Sandbox, form: Form, storage: Storage<'c>, start: usize) {
        let ours = &self.out[start..];
        // What is left to the emitter, cut or elided is not the printer's whole text.
        let is_whole = ours.len() <= MAX_SAMPLE
            && ours.iter().all(|byte| (b' '..=b'~').contains(byte))
            && !self.is_full()
            && memchr::memmem::find(ours, b"elided").is_none();
        let theirs = is_whole.then(|| ask(sandbox, form, storage.addr()));
        let mut classes = lock(&self.cx.layouts().tallies);
        let tally = classes.entry(storage.type_id()).or_default();
        tally.tries = tally.tries.saturating_add(1);
        match theirs {
            None => {}
            Some(Err(_)) => tally.tries = u8::MAX,
            Some(Ok(text)) if text == ours => tally.agreed = tally.agreed.saturating_add(1),
            Some(Ok(text)) => {
                tally.differs = true;
                self.out.truncate(start);
                self.out.reply(&text);
                let warning = format!(
                    "this MLIR prints {} in a way that irdump does not know; using its own printer",
                    class(storage)
                );
                lock(&self.renderer.shared.warnings).insert(warning.into());
            }
        }
    }
}

fn class(storage: Storage) -> String {
    printable(storage.class_name().unwrap_or_default())
}

fn ask(sandbox: &Sandbox, form: Form, addr: Addr) -> std::result::Result<Vec<u8>, Failure> {
    match form {
        Form::Type => sandbox.print_type(addr),
        Form::Attribute => sandbox.print_attribute(addr),
        Form::Terse => sandbox.print_element(addr),
        Form::Location => {
            let text = sandbox.print_attribute(addr)?;
            let inside = text.strip_prefix(b"loc(").and_then(|rest| rest.strip_suffix(b")"));
            inside.map(Vec::from).ok_or(Failure::Garbled)
        }
    }
}
