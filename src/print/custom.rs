//! The dialects' own assembly form, which only the target's printer can write.
//!
//! Where that printer fails on the whole, the decoder writes the generic form, and each function
//! inside it is tried on its own. A function is the smallest part that can be, since the two name
//! values differently.

use std::io;

use rustc_hash::FxHashMap;

use super::Renderer;
use super::bulk::{Bulk, Constants};
use super::dialect::DISTINCT;
use super::draft::Draft;
use super::dump::Remarks;
use super::emit::Emitter;
use super::names::Names;
use super::operation::{OpPrinter, Scope};
use super::own::{OwnText, Request};
use super::term::Printer;
use crate::escape::printable;
use crate::ir::{Block, Operation};
use crate::sandbox::{Failure, OpForm};
use crate::target::Addr;

impl Renderer {
    pub(super) fn custom(
        &self,
        op: Operation,
        remarks: &Remarks,
        emitter: &mut Emitter,
    ) -> io::Result<()> {
        let refusal = match self.custom_text(op, op.block().is_some()) {
            Ok(text) => return text.lines(0, remarks).try_for_each(|line| emitter.write(&line)),
            Err(refusal) => refusal,
        };
        self.settle_numbering(op);
        let names = Names::of(op.enclosing_function(), |_| None);
        let scope =
            Scope { outermost: Some(op), names: &names, remarks, spans: emitter.wants_spans() };
        let mut printer = OpPrinter::new(Printer::new(self, op.context()), &scope);
        let mut mixed = Mixed { renderer: self, keep_trying: !refusal.is_lasting };
        printer.remark(&refusal.remark, 0);
        printer.remarked(op, 0, &mut |printer, block, indent| mixed.body(printer, block, indent));
        if op.block().is_none() && self.options.elide.is_none() {
            printer.terms.resource_section(&Constants::of(op, self.options).resources);
        }
        emitter.write(&printer.terms.out)
    }

    fn custom_text<'c>(&self, op: Operation<'c>, local_scope: bool) -> Result<Custom<'c>, Refusal> {
        let failed = |who: &str, failure: Failure| {
            let is_lasting = self.note_lasting(op.context(), &failure);
            Refusal { remark: generic_since(op, &format!("{who} {failure}")), is_lasting }
        };
        let sandbox = self.sandbox(op.context()).ok_or_else(|| Refusal {
            remark: generic_since(op, "no target code may run"),
            is_lasting: true,
        })?;
        if op.has_dangling_uses() {
            return Err(Refusal { remark: generic_since(op, DANGLING), is_lasting: false });
        }
        let form = OpForm { local_scope, ..OpForm::default() };
        let mut request = Request::new(sandbox, op, form, false);
        let is_verified = request.verify().map_err(|failure| match failure {
            Failure::Unavailable(_) => failed("its printer", failure),
            _ => failed("its verifier", failure),
        })?;
        let mut bulk = Bulk::of(op, self.options, !local_scope);
        match bulk.print(|edits| request.print(edits), |own| &own.text) {
            Ok(own) => Ok(Custom { own, bulk, is_verified, unverified: request.unverified }),
            Err(failure) if request.invalid.is_empty() => Err(failed("its printer", failure)),
            Err(_) => {
                let failures = request.invalid.iter().map(|it| request.unverified.get(&it.addr()));
                // One op that is known to be invalid makes the whole so.
                let why = why_invalid(failures.min_by_key(Option::is_some).flatten());
                Err(Refusal { remark: generic_since(op, &why), is_lasting: false })
            }
        }
    }
}

pub(super) const DANGLING: &str = "it uses what was erased";

fn why_invalid(failure: Option<&Failure>) -> String {
    failure.map_or("it does not verify".into(), |failure| format!("its verifier {failure}"))
}

fn generic_since(op: Operation, why: &str) -> String {
    format!("irdump: this {} is in generic form: {why}", op.name())
}

/// What the program's printer wrote, and what is yet to be put in it.
struct Custom<'c> {
    own: OwnText<'c>,
    bulk: Bulk,
    is_verified: bool,
    unverified: FxHashMap<Addr, Failure>,
}

impl Custom<'_> {
    /// With `remarks` only where some op is invalid: other text is MLIR's alone.
    fn lines<'a>(&'a self, indent: usize, remarks: &'a Remarks) -> impl Iterator<Item = Draft> {
        let placed =
            remarks.iter().filter_map(|(op, text)| Some((self.own.lines.get(op)?.start, text)));
        let remarks: FxHashMap<_, _> = placed.collect();
        let first_line = |op: &Operation| self.own.lines.get(&op.addr()).map(|lines| lines.start);
        let invalid: FxHashMap<_, _> =
            self.own.invalid.iter().filter_map(|op| Some((first_line(op)?, *op))).collect();
        let lines = self.own.text.trim_ascii_end().split(|&byte| byte == b'\n');
        lines.enumerate().map(move |(index, line)| {
            let mut draft = Draft::default();
            if index == 0 && !self.is_verified {
                draft.indent(indent);
                draft.text("// irdump: not verified: the program has no verifier to call\n");
            }
            let op = invalid.get(&index).copied();
            let own = op.map(|op| generic_since(op, &why_invalid(self.unverified.get(&op.addr()))));
            for remark in remarks.get(&index).into_iter().copied().flatten().chain(&own) {
                draft.indent(indent + line.len() - line.trim_ascii_start().len());
                draft.display(format_args!("// {}\n", printable(remark)));
            }
            draft.indent(indent);
            self.bulk.write_line(line, op, &mut draft);
            draft.push(b'\n');
            draft
        })
    }
}

/// Why an op is not in custom form.
struct Refusal {
    remark: String,
    /// No other op would fare better.
    is_lasting: bool,
}

struct Mixed<'r> {
    renderer: &'r Renderer,
    keep_trying: bool,
}

impl Mixed<'_> {
    fn body<'c>(&mut self, printer: &mut OpPrinter<'_, 'c>, block: Block<'c>, indent: usize) {
        for op in block.operations() {
            // These share no values with what is around them, so their names cannot clash.
            let stands_alone = |op: &&Operation| {
                let is_closed =
                    op.num_results() == 0 && op.operands().is_ok_and(|all| all.len() == 0);
                is_closed && (op.symbol_name().is_some() || op.name().bytes == b"builtin.module")
            };
            let candidate = op.as_ref().ok().filter(|_| self.keep_trying).filter(stands_alone);
            match candidate.map(|&op| self.renderer.custom_text(op, true)) {
                // Each run of the printer counts these from zero.
                Some(Ok(text)) if memchr::memmem::find(&text.own.text, DISTINCT).is_some() => {}
                Some(Ok(text)) => {
                    text.lines(indent, printer.remarks())
                        .for_each(|line| printer.terms.out.extend_from_slice(&line));
                    continue;
                }
                Some(Err(refusal)) => {
                    self.keep_trying = !refusal.is_lasting;
                    printer.remark(&refusal.remark, indent);
                }
                None => {}
            }
            printer
                .line(op, indent, &mut |printer, block, indent| self.body(printer, block, indent));
        }
    }
}

impl Draft {
    /// A line of the program's printer, or a part of one. If it starts the generic form of `op`, its
    /// unknown operands are told apart.
    pub(super) fn own_text(&mut self, mut line: &[u8], op: Option<Operation>) {
        const UNKNOWN: &[u8] = b"<<UNKNOWN SSA VALUE>>";
        // The rule for one attribute's lines does not hold for a whole op's.
        let is_clean = |part: &[u8]| {
            part.iter().all(|byte| (b' '..=b'~').contains(byte))
                || printable(part).as_bytes() == part
        };
        if !line.split(|&byte| byte == b'\t').all(is_clean) {
            return self.mark(printable(line));
        }
        let operands = op.into_iter().flat_map(Operation::operands).flatten().flatten();
        let strays = operands.map(|it| it.value()).filter(|it| it.unlinked_block().is_some());
        let strays: Vec<_> = strays.collect();
        if !strays.is_empty() && memchr::memmem::find_iter(line, UNKNOWN).count() == strays.len() {
            for value in strays {
                let at = memchr::memmem::find(line, UNKNOWN).unwrap_or_default();
                self.adopt(&line[..at], false);
                self.mark(super::operation::stranger(value));
                line = &line[at + UNKNOWN.len()..];
            }
        }
        self.adopt(line, false);
    }
}
