//! Prints an entity in full, streaming, and on all cores where it is large.
//!
//! One printer walks down through the large ops. The smaller ops that it meets there are handed
//! out in batches, and their text is written in order, so memory does not grow with the IR.

use std::io::{self, Write};
use std::sync::Mutex;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::emit::Emitter;
use super::names::{Extent, LARGE, Names, Survey, stray_block};
use super::operation::{INDENT, OpPrinter, Scope};
use super::self_check::NUMBERS_MAY_DIFFER;
use super::term::Printer;
use super::{Fidelity, Renderer, Sink, SpanKind, Text, lock};
use crate::ir::{Block, Entity, Operation, Result};
use crate::parallel;
use crate::target::Addr;

/// Lines to put above ops as `//` comments, by the op's address.
pub type Remarks = FxHashMap<Addr, Vec<String>>;

/// How many ops a thread takes at a time.
const BATCH: u64 = 2048;
/// How many batches for each thread are printed before any is written.
const BATCHES_AHEAD: usize = 8;
/// Shared attributes can give each op megabytes of text. What a batch has past this is streamed.
const MAX_BATCH_TEXT: usize = 4 << 20;
/// A draft is written out once it is this long.
const FLUSH_AT: usize = 64 << 10;

impl Renderer {
    /// Writes all of `entity`, and a newline. A root is numbered as MLIR numbers it, and
    /// anything inside one from its enclosing function.
    pub fn dump(
        &self,
        entity: Entity,
        remarks: &Remarks,
        mut out: &mut (dyn Write + Send),
    ) -> io::Result<Fidelity> {
        self.dump_to(entity, remarks, &mut out)
    }

    /// What [`Self::dump`] writes, with its spans. It fails only if the user interrupts.
    pub fn text(&self, entity: Entity, remarks: &Remarks) -> io::Result<Text> {
        Text::collect(|sink| self.dump_to(entity, remarks, sink))
    }

    /// [`Self::dump`] for a sink, which is also told of marks and spans.
    pub fn dump_to(
        &self,
        entity: Entity,
        remarks: &Remarks,
        out: &mut (dyn Sink + Send),
    ) -> io::Result<Fidelity> {
        let target = entity.context().target();
        let mut dump = || {
            let mut emitter = Emitter::new(target, &mut *out);
            match entity {
                Entity::Operation(op) if self.options.custom => {
                    self.custom(op, remarks, &mut emitter)
                }
                Entity::Block(_) | Entity::Region(_) if self.options.custom => {
                    emitter.write(b"// irdump: in generic form: only ops have a custom one\n")?;
                    self.generic(entity, remarks, &mut emitter)
                }
                _ => self.generic(entity, remarks, &mut emitter),
            }?;
            emitter.finish()
        };
        // Waking the pool costs more than printing one line, and there may be a root for each op.
        let is_one_line = matches!(entity, Entity::Operation(op) if op.num_regions() == 0);
        if target.allows_threads() && !is_one_line { parallel::install(dump) } else { dump() }
    }

    pub(super) fn generic(
        &self,
        entity: Entity,
        remarks: &Remarks,
        emitter: &mut Emitter,
    ) -> io::Result<()> {
        let cx = entity.context();
        let (outermost, owner) = match entity {
            Entity::Operation(op) => (Some(op), Some(op)),
            Entity::Region(region) => (None, region.parent_op().ok().flatten()),
            Entity::Block(block) => (None, block.parent_op().ok().flatten()),
            _ => {
                let mut draft = self.draft(entity, usize::MAX);
                draft.push(b'\n');
                return emitter.write(&draft);
            }
        };
        self.sandbox(cx).inspect(|sandbox| sandbox.count_as_in_use());
        if owner.is_some_and(|op| !self.settle_numbering(op)) {
            emitter.write(format!("// irdump: {NUMBERS_MAY_DIFFER}\n").as_bytes())?;
        }
        let stray = stray_block(entity);
        let function = owner.map(Operation::enclosing_function).filter(|_| stray.is_none());
        let survey = function.filter(|_| function == outermost && cx.target().allows_threads());
        let survey = survey.map(Survey::of);
        let names = match (function, &survey) {
            (Some(root), Some(survey)) => Names::of_surveyed(root, survey),
            (Some(function), None) => Names::of(function, |_| None),
            (None, _) => stray.map(Names::of_stray).unwrap_or_default(),
        };
        let extents = survey.unwrap_or_default().extents;
        let scope =
            Scope { outermost: owner, names: &names, remarks, spans: emitter.wants_spans() };
        let mut printer = OpPrinter::new(Printer::new(self, cx), &scope);
        printer.terms.ahead.extend(outermost.filter(|_| extents.is_empty()));
        let mut stream = Stream {
            scope: &scope,
            extents: &extents,
            emitter,
            error: None,
            idle: Mutex::default(),
        };
        let mut body = |printer: &mut _, block, indent| stream.body(printer, block, indent);
        match entity {
            Entity::Operation(op) => printer.remarked(op, 0, &mut body),
            Entity::Region(region) => {
                printer.region(region, 0, &mut body);
                printer.terms.out.push(b'\n');
            }
            Entity::Block(block) => printer.spanned(SpanKind::Block, block.addr(), |printer| {
                printer.block_label(block, names.block(block) == Some(0), 0);
                body(printer, block, INDENT);
            }),
            _ => {}
        }
        stream.flush(&mut printer.terms.out);
        stream.error.map_or(Ok(()), Err)
    }
}

type Batch<'c> = Vec<Result<Operation<'c>>>;

struct Stream<'a, 'c, 'e, 't> {
    scope: &'a Scope<'a, 'c>,
    extents: &'a FxHashMap<Addr, Extent>,
    emitter: &'e mut Emitter<'t>,
    /// The first failure to write, after which nothing more is printed.
    error: Option<io::Error>,
    /// Printers between batches, kept for their caches.
    idle: Mutex<Vec<OpPrinter<'a, 'c>>>,
}

impl<'a, 'c> Stream<'a, 'c, '_, '_> {
    fn body(&mut self, printer: &mut OpPrinter<'a, 'c>, block: Block<'c>, indent: usize) {
        let (mut batches, mut batch, mut weight) = (Vec::new(), Batch::new(), 0);
        for op in block.operations() {
            if self.error.is_some() {
                return;
            }
            let inside = match &op {
                Ok(op) if op.num_regions() > 0 => self.extents.get(&op.addr()).map(|e| e.ops),
                _ => printer.terms.cx.target().allows_threads().then_some(0),
            };
            let Some(inside) = inside.filter(|&ops| ops <= LARGE) else {
                self.print_all(printer, &mut batches, &mut batch, indent);
                self.print_one(printer, op, indent);
                weight = 0;
                continue;
            };
            batch.push(op);
            weight += inside + 1;
            if weight >= BATCH {
                batches.push(std::mem::take(&mut batch));
                weight = 0;
                if batches.len() >= BATCHES_AHEAD * rayon::current_num_threads() {
                    self.print_all(printer, &mut batches, &mut batch, indent);
                }
            }
        }
        self.print_all(printer, &mut batches, &mut batch, indent);
    }

    fn print_one(
        &mut self,
        printer: &mut OpPrinter<'a, 'c>,
        op: Result<Operation<'c>>,
        indent: usize,
    ) {
        printer.line(op, indent, &mut |printer, block, indent| self.body(printer, block, indent));
        if printer.terms.out.len() >= FLUSH_AT {
            self.flush(&mut printer.terms.out);
        }
    }

    /// Prints the full batches on all threads, and then the `rest` here.
    fn print_all(
        &mut self,
        printer: &mut OpPrinter<'a, 'c>,
        batches: &mut Vec<Batch<'c>>,
        rest: &mut Batch<'c>,
        indent: usize,
    ) {
        if !batches.is_empty() {
            let (renderer, cx) = (printer.terms.renderer, printer.terms.cx);
            let (scope, idle) = (self.scope, &self.idle);
            let print = |mut batch: Batch<'c>| {
                let worker = lock(idle).pop();
                let mut worker =
                    worker.unwrap_or_else(|| OpPrinter::new(Printer::new(renderer, cx), scope));
                worker.terms.limit = MAX_BATCH_TEXT;
                worker.terms.ahead.splice(.., batch.iter().flatten().copied());
                let fits = |op: &&Result<Operation<'c>>| {
                    let before = worker.terms.out.len();
                    worker.line((*op).clone(), indent, &mut OpPrinter::block_body);
                    let fits = !worker.terms.is_full();
                    worker.terms.out.truncate(if fits { usize::MAX } else { before });
                    fits
                };
                let printed = batch.iter().take_while(fits).count();
                let mut next = Draft::default();
                next.reserve(worker.terms.out.len());
                let draft = std::mem::replace(&mut worker.terms.out, next);
                lock(idle).push(worker);
                (draft, batch.split_off(printed))
            };
            let drafts: Vec<_> = batches.par_drain(..).with_max_len(1).map(print).collect();
            for (mut draft, left_over) in drafts {
                self.flush(&mut printer.terms.out);
                self.flush(&mut draft);
                self.print_here(printer, left_over.into_iter(), indent);
            }
        }
        if !self.extents.is_empty() {
            printer.terms.ahead.splice(.., rest.iter().flatten().copied());
        }
        self.print_here(printer, rest.drain(..), indent);
    }

    /// Prints `ops` and all inside them on this thread, holding no more than one op's own text.
    fn print_here(
        &mut self,
        printer: &mut OpPrinter<'a, 'c>,
        mut ops: impl Iterator<Item = Result<Operation<'c>>>,
        indent: usize,
    ) {
        loop {
            if printer.terms.out.len() >= FLUSH_AT {
                self.flush(&mut printer.terms.out);
            }
            let Some(op) = ops.next().filter(|_| self.error.is_none()) else { return };
            printer.line(op, indent, &mut |printer, block, indent| {
                self.print_here(printer, block.operations(), indent);
            });
        }
    }

    fn flush(&mut self, draft: &mut Draft) {
        if self.error.is_none() {
            self.error = self.emitter.write(draft).err();
        }
        draft.clear();
    }
}
