//! The dialects' own assembly form, which only the target's printer can write.
//!
//! That printer assumes valid IR: on anything else it crashes, or leaves out what is wrong. So
//! an op goes to it only if it verifies. One that does not is written in generic form, and
//! each function inside it is tried on its own. A function is the smallest part that can be,
//! since the two forms name values differently.

use std::io;

use super::draft::Draft;
use super::dump::Remarks;
use super::emit::Emitter;
use super::names::Names;
use super::operation::{OpPrinter, Scope};
use super::summary::{finish, one_line};
use super::term::Printer;
use super::{Line, Renderer};
use crate::escape::printable;
use crate::ir::{Block, Operation};
use crate::sandbox::{Failure, OpForm};

impl Renderer {
    pub(super) fn custom(
        &self,
        op: Operation,
        remarks: &Remarks,
        emitter: &mut Emitter,
    ) -> io::Result<()> {
        let refusal = match self.custom_text(op, op.block().is_some()) {
            Ok(text) => {
                let mut draft = Draft::default();
                for line in text.trim_ascii_end().split(|&byte| byte == b'\n') {
                    draft.custom_line(line, 0);
                    emitter.write(&std::mem::take(&mut draft))?;
                }
                return Ok(());
            }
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
        emitter.write(&printer.terms.out)
    }

    /// `op` without its regions, in its dialect's own form and at most about `limit` bytes.
    /// `None` if it does not verify, since its own printer is then wrong about it.
    pub fn custom_summary(&self, op: Operation, limit: usize) -> Option<Line> {
        let sandbox = self.sandbox(op.context())?;
        sandbox.verify(op.addr()).ok().filter(|&is_valid| is_valid)?;
        let print = |skip_regions| {
            let (form, mut text) =
                (OpForm { generic: false, local_scope: true, skip_regions }, vec![]);
            let mut take = |part: &[u8]| {
                text.extend(part.iter().take(limit.saturating_mul(16).saturating_sub(text.len())));
            };
            sandbox.print_operation(op.addr(), form, &mut take).map(|()| text)
        };
        let text = match print(true) {
            Err(Failure::Missing(_)) => {
                let mut text = print(false).ok()?;
                if let Some(end) = text.iter().position(|&byte| byte == b'\n') {
                    text.splice(end.., *b"...}");
                }
                text
            }
            text => text.ok()?,
        };
        let mut draft = Draft::default();
        text.split(|&byte| byte == b'\n').for_each(|line| draft.custom_line(line.trim_ascii(), 0));
        draft.pop();
        Some(one_line(finish(op.context(), &draft, limit)))
    }

    fn custom_text(&self, op: Operation, local_scope: bool) -> Result<Vec<u8>, Refusal> {
        let refusal = |why: &str, is_lasting| Refusal {
            remark: format!("irdump: this {} is in generic form: {why}", op.name()),
            is_lasting,
        };
        let failed = |who: &str, failure: Failure| {
            refusal(&format!("{who} {failure}"), self.note_lasting(op.context(), &failure))
        };
        let sandbox =
            self.sandbox(op.context()).ok_or_else(|| refusal("no target code may run", true))?;
        let mut text = Vec::new();
        match sandbox.verify(op.addr()) {
            Ok(true) | Err(Failure::Unavailable(_)) => {}
            Err(Failure::Missing(_)) => {
                text.extend(b"// irdump: not verified: the program has no verifier to call\n");
            }
            Ok(false) => return Err(refusal("it does not verify", false)),
            Err(failure) => return Err(failed("its verifier", failure)),
        }
        let form = OpForm { local_scope, ..OpForm::default() };
        (sandbox.print_operation(op.addr(), form, &mut |part| text.extend_from_slice(part)))
            .map_err(|failure| failed("its printer", failure))?;
        Ok(text)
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
                Some(Ok(text)) => {
                    for line in text.split(|&byte| byte == b'\n') {
                        printer.terms.out.custom_line(line, indent);
                    }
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
    pub(super) fn custom_line(&mut self, line: &[u8], indent: usize) {
        self.indent(indent);
        // The rule for one attribute's lines does not hold for a whole op's.
        let is_clean = |part: &[u8]| {
            part.iter().all(|byte| (b' '..=b'~').contains(byte))
                || printable(part).as_bytes() == part
        };
        match line.split(|&byte| byte == b'\t').all(is_clean) {
            true => self.adopt(line, false),
            false => self.mark(printable(line)),
        }
        self.push(b'\n');
    }
}
