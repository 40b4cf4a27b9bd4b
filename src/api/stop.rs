//! One instant of a process, and its text.

use std::fmt;
use std::io::Write;
use std::sync::{Arc, OnceLock};

use elsa::sync::FrozenVec;

use super::find::FoundRoot;
use super::outcome::write_remarks;
use super::process::Setup;
use super::{Cause, Error, ErrorKind, Key, Object, Operation, PrintOptions, Result, View as _};
use crate::ir::{Pending, Referent, Snapshot};
use crate::layout::Undecodable;
use crate::message::{Message, Term, message};
use crate::print::{self, Fidelity, Remarks, Renderer, Sink, Text, View};
use crate::target::Addr;
use crate::triage::Triage;

/// A process at one instant. It lends the views of the IR, and answers all questions about it.
///
/// What it reads it keeps, so a second question is cheaper than the first. Threads may share it.
/// Text is never wrong without saying so: what cannot be read is a `<<...>>` mark, and the
/// result's [`Fidelity`] tells whether there is one, or whether the stop is
/// [`incomplete`](Self::incomplete). Once a live process has ended, every answer is an error.
pub struct Stop {
    pub(super) setup: Arc<Setup>,
    snapshot: Snapshot,
    renderer: Renderer,
    /// For other options than the default. They share its sandbox and its numbering.
    others: FrozenVec<Box<Renderer>>,
    focus: OnceLock<Focus>,
    pub(super) roots: OnceLock<Vec<FoundRoot>>,
}

/// What is kept of a look at the threads.
struct Focus {
    current: Option<Key>,
    remarks: Remarks,
    /// Those of them that tell of half-done rewrites.
    tags: Remarks,
    pending: Arc<Pending>,
}

impl Stop {
    pub(super) fn new(snapshot: Snapshot, setup: Arc<Setup>) -> Self {
        let options = print::Options { exec: !setup.options.no_exec, ..print::Options::default() };
        let (focus, roots) = (OnceLock::new(), OnceLock::new());
        let renderer = Renderer::new(options);
        Self { setup, snapshot, renderer, others: FrozenVec::new(), focus, roots }
    }

    /// Writes all of `object`, and a newline. It streams, so memory does not grow with the IR.
    ///
    /// A root's values are numbered as MLIR numbers them, and those of anything inside one from
    /// its enclosing function.
    ///
    /// ```no_run
    /// # use irdump::{Fidelity, OpenOptions, PrintOptions, Process, Roots};
    /// # let process = Process::open("core", &OpenOptions::new())?;
    /// let stop = process.stop()?;
    /// let module = stop.roots(Roots::Main)?[0];
    /// let fidelity = stop.print(module, PrintOptions::new().custom(true), std::io::stdout())?;
    /// assert_eq!(fidelity, Fidelity::Exact);
    /// # Ok::<(), irdump::Error>(())
    /// ```
    pub fn print<'s>(
        &'s self,
        object: impl Into<Object<'s>>,
        options: PrintOptions,
        mut out: impl Write + Send,
    ) -> Result<Fidelity> {
        let renderer = self.renderer_for(options)?;
        let printed = self.dump(object.into(), renderer, options, &mut out);
        self.settled(printed.map_err(Cause::public))
    }

    /// [`print`](Self::print)s each of `objects`, with a `// -----` line between them, which is
    /// where `mlir-opt --split-input-file` splits. Comments at the top say if it is incomplete.
    pub fn print_all<'s>(
        &'s self,
        objects: impl IntoIterator<Item = impl Into<Object<'s>>>,
        options: PrintOptions,
        mut out: impl Write + Send,
    ) -> Result<Fidelity> {
        write_remarks(&self.incomplete(), &mut out).map_err(Cause::public)?;
        let mut worst = self.graded(Fidelity::Exact);
        for (index, object) in objects.into_iter().enumerate() {
            out.write_all(if index > 0 { b"// -----\n" } else { b"" }).map_err(Cause::public)?;
            worst = worst.max(self.print(object, options, &mut out)?);
        }
        Ok(worst)
    }

    /// What [`print`](Self::print) writes, with the place of each op, block and value in it.
    ///
    /// ```no_run
    /// # use irdump::{OpenOptions, PrintOptions, Process, SpanKind};
    /// # let process = Process::open("core", &OpenOptions::new())?;
    /// # let stop = process.stop()?;
    /// let text = stop.text(stop.find("@main")?, PrintOptions::new())?;
    /// for span in text.spans().iter().filter(|span| span.kind == SpanKind::Mark) {
    ///     println!("unreadable: {}", &text.as_str()[span.range.clone()]);
    /// }
    /// # Ok::<(), irdump::Error>(())
    /// ```
    pub fn text<'s>(
        &'s self,
        object: impl Into<Object<'s>>,
        options: PrintOptions,
    ) -> Result<Text> {
        let renderer = self.renderer_for(options)?;
        let text = Text::collect(|sink| self.dump(object.into(), renderer, options, sink));
        self.settled(text.map_err(Cause::public))
    }

    /// `object` on one line of at most about `limit` bytes, without an op's regions.
    pub fn summary<'s>(
        &'s self,
        object: impl Into<Object<'s>>,
        limit: usize,
    ) -> (String, Fidelity) {
        self.show(object.into(), View::Text, limit)
    }

    /// The C++ storage of a type, attribute, location or value, with a field on each line, in at
    /// most about `limit` bytes.
    pub fn storage<'s>(
        &'s self,
        object: impl Into<Object<'s>>,
        limit: usize,
    ) -> (String, Fidelity) {
        self.show(object.into(), View::Storage { pretty: true }, limit)
    }

    /// A few lines on why the process stopped, in which pass and at which op. They hold no
    /// address and no thread id, and are meant to stand above the IR as comments.
    pub fn headlines(&self) -> Vec<String> {
        self.told(self.triage().headlines(&self.renderer))
    }

    /// An op of the IR that the process was working on: the one that its pass runs on, if any.
    pub fn current(&self) -> Option<Operation<'_>> {
        Operation::from_key(self, self.focus().current?).ok()
    }

    fn dump(
        &self,
        object: Object,
        renderer: &Renderer,
        options: PrintOptions,
        out: &mut (dyn Sink + Send),
    ) -> std::io::Result<Fidelity> {
        let printed = match object.referent() {
            Referent::Entity(entity) if options.remarks => {
                renderer.dump_to(entity, &self.focus().remarks, out)
            }
            Referent::Entity(entity) if options.tags => renderer.dump_to(entity, self.tags(), out),
            referent => renderer.dump_referent(referent, out),
        };
        printed.map(|fidelity| self.graded(fidelity))
    }

    fn show(&self, object: Object, view: View, limit: usize) -> (String, Fidelity) {
        let line = self.told(self.renderer.show(object.referent(), view, limit));
        (line.text, self.graded(line.fidelity))
    }

    pub(super) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub(super) fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }

    /// The one with the default options.
    pub(super) fn renderer(&self) -> &Renderer {
        &self.renderer
    }

    pub(super) fn renderer_for(&self, options: PrintOptions) -> Result<&Renderer> {
        let PrintOptions { locations, elide, custom, .. } = options;
        let wanted = print::Options { locations, elide, custom, ..self.renderer.options() };
        if custom && !wanted.exec {
            let why = message!["custom form runs code, which ", Term::NoExec, " forbids"];
            return Err(Error::new(ErrorKind::InvalidInput, why));
        }
        let mut all = std::iter::once(&self.renderer).chain(&self.others);
        let known = all.find(|renderer| renderer.options() == wanted);
        Ok(known.unwrap_or_else(|| self.others.push_get(Box::new(self.renderer.with(wanted)))))
    }

    /// Looks at the threads afresh.
    pub(super) fn triage(&self) -> Triage<'_> {
        let triage = Triage::new(&self.snapshot);
        self.focus.get_or_init(|| Focus::of(&triage));
        triage
    }

    /// What running conversions have done by half.
    pub(super) fn pending(&self) -> &Pending {
        &self.focus().pending
    }

    /// The remarks on the ops that those will erase.
    pub(super) fn tags(&self) -> &Remarks {
        &self.focus().tags
    }

    fn focus(&self) -> &Focus {
        self.focus.get_or_init(|| Focus::of(&Triage::new(&self.snapshot)))
    }

    /// Returns `result`, after passing on what finding it has found amiss.
    pub(super) fn told<T>(&self, result: T) -> T {
        self.tell_warnings();
        result
    }

    pub(super) fn warn(&self, warning: Message) {
        self.setup.tell(vec![warning]);
    }

    /// Those whose IR the search for roots had to pass over.
    pub(super) fn contexts_left_out(&self) -> Vec<(Addr, Undecodable)> {
        // Where no context fits, that is the error. A debugger's variables may be any garbage.
        match self.roots.get().is_some() && self.snapshot.contexts().next().is_some() {
            true => self.snapshot.undecodable_contexts(),
            false => Vec::new(),
        }
    }

    pub(super) fn tell_warnings(&self) {
        let snapshot = &self.snapshot;
        if !self.setup.options.wants_warnings() {
            return;
        }
        let mut warnings = snapshot.target().warnings();
        warnings.extend(self.contexts_left_out().into_iter().map(|(addr, why)| {
            message![format!("the context at {addr} is left out: "), why.message()]
        }));
        warnings.extend(snapshot.program().warnings());
        warnings.extend(self.renderer.warnings());
        // Reads fail after an interrupt, and what was concluded from them is not so.
        if !warnings.is_empty() && !snapshot.target().interrupted() {
            self.setup.tell(warnings);
        }
    }
}

impl Focus {
    fn of(triage: &Triage) -> Self {
        let current = triage.current().map(|op| Key::of(op.context(), op.addr()));
        Self {
            current,
            remarks: triage.remarks(),
            tags: triage.tags(),
            pending: triage.pending().clone(),
        }
    }
}

impl fmt::Debug for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pid = self.snapshot.target().process().pid;
        f.debug_struct("Stop").field("pid", &pid).finish_non_exhaustive()
    }
}
