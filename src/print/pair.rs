//! Two states of one op, printed in the same form so that their lines can be compared.
//!
//! Both are in custom form. An op that is invalid in either is generic in both, and where the
//! program's printer fails on either, so is the smallest symbol around the trouble.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Renderer;
use super::draft::Draft;
use super::dump::Remarks;
use super::names::Names;
use super::operation::{OpPrinter, Scope};
use super::own::Request;
use super::summary::finish;
use super::term::Printer;
use crate::ir::{Block, Operation, Region};
use crate::sandbox::{Failure, OpForm};
use crate::target::Addr;

/// What one op is in each state, if it is there.
type Pair<'c> = [Option<Operation<'c>>; 2];

/// The texts of an op before and after, each by its own renderer, without aliases or resources.
/// `earlier` gives the address that an op of the second has in the first.
pub fn pair<'c>(
    sides: [(&'c Renderer, Operation<'c>); 2],
    earlier: &dyn Fn(Addr) -> Option<Addr>,
) -> [String; 2] {
    let renderers = sides.map(|(renderer, _)| renderer);
    let mut printing = PairPrinting { renderers, earlier, custom: FxHashMap::default() };
    printing.try_custom(sides.map(|(_, op)| Some(op)));
    sides.map(|(renderer, op)| finish(op.context(), &printing.draft(renderer, op), usize::MAX).text)
}

struct PairPrinting<'a> {
    renderers: [&'a Renderer; 2],
    earlier: &'a dyn Fn(Addr) -> Option<Addr>,
    /// What the program's printer wrote, by op.
    custom: FxHashMap<Addr, Vec<u8>>,
}

impl PairPrinting<'_> {
    /// Has the program print the pair or, failing that, the symbols in it.
    fn try_custom(&mut self, pair: Pair) {
        let Err(failure) = self.print_custom(pair) else { return };
        log::info!("a part of the diff is in generic form: the program's printer {failure}");
        if matches!(failure, Failure::Unavailable(_) | Failure::Missing(_) | Failure::GaveUp) {
            return;
        }
        let (mut by_name, mut pairs) = (FxHashMap::default(), Vec::<Pair>::new());
        for (side, op) in pair.into_iter().enumerate() {
            let regions = op.into_iter().flat_map(Operation::regions).flatten();
            for inner in regions.flat_map(Region::operations).filter(|&it| Some(it) != op) {
                let Some(name) = inner.symbol_name().filter(|_| is_closed(inner)) else { continue };
                let index = *by_name.entry(name.to_vec()).or_insert(pairs.len());
                pairs.resize(pairs.len().max(index + 1), [None; 2]);
                pairs[index][side] = Some(inner);
            }
        }
        // Damaged IR may hold itself, so this goes one level down and no further.
        for pair in pairs {
            if self.print_custom(pair) == Err(Failure::GaveUp) {
                break;
            }
        }
    }

    fn print_custom(&mut self, pair: Pair) -> Result<(), Failure> {
        let mut requests = Vec::new();
        for (renderer, op) in self.renderers.into_iter().zip(pair) {
            let Some(op) = op else { continue };
            let Some(sandbox) = renderer.sandbox(op.context()) else { return Ok(()) };
            // The program's printer would show them as sound, where the decoder marks them.
            if op.has_dangling_uses() {
                return Err(Failure::Garbled);
            }
            let form = OpForm { local_scope: true, ..OpForm::default() };
            let mut request = Request::new(sandbox, op, form, false);
            // Without a verifier, a printer may be given an op that it is wrong about.
            if !request.verify()? {
                return Ok(());
            }
            requests.push(request);
        }
        // Printing may find that the ops around an invalid one must be generic too.
        loop {
            if let [before, after] = &mut requests[..] {
                self.share_invalid(before, after);
            }
            let texts: Vec<_> =
                requests.iter().map(|it| it.print(&[])).collect::<Result<_, _>>()?;
            if requests.iter().zip(&texts).all(|(it, own)| it.invalid.len() == own.invalid.len()) {
                let texts = texts.into_iter().map(|own| own.text);
                self.custom.extend(requests.iter().map(|it| it.op.addr()).zip(texts));
                return Ok(());
            }
            requests.iter_mut().zip(texts).for_each(|(it, own)| it.invalid = own.invalid);
        }
    }

    fn share_invalid<'c>(&self, before: &mut Request<'_, 'c>, after: &mut Request<'_, 'c>) {
        if before.invalid.is_empty() && after.invalid.is_empty() {
            return;
        }
        let addresses =
            |ops: &[Operation]| ops.iter().map(|op| op.addr()).collect::<FxHashSet<_>>();
        let (were_invalid, are_invalid) = (addresses(&before.invalid), addresses(&after.invalid));
        let old_ops: FxHashMap<_, _> = before.op.walk().map(|op| (op.addr(), op)).collect();
        for new in after.op.walk() {
            let old = (self.earlier)(new.addr()).and_then(|at| old_ops.get(&at));
            // A new op may have taken the memory of an erased one.
            let Some(&old) = old.filter(|old| old.name().addr == new.name().addr) else { continue };
            match (were_invalid.contains(&old.addr()), are_invalid.contains(&new.addr())) {
                (true, false) => after.invalid.push(new),
                (false, true) => before.invalid.push(old),
                _ => {}
            }
        }
    }

    fn draft<'c>(&self, renderer: &'c Renderer, op: Operation<'c>) -> Draft {
        let mut draft = Draft::default();
        if self.add_custom(op, 0, &mut draft) {
            return draft;
        }
        renderer.settle_numbering(op);
        let (names, remarks) = (Names::of(op.enclosing_function(), |_| None), Remarks::default());
        let scope = Scope { outermost: Some(op), names: &names, remarks: &remarks, spans: false };
        let mut printer = OpPrinter::new(Printer::new(renderer, op.context()), &scope);
        printer.remarked(op, 0, &mut |printer, block, indent| self.body(printer, block, indent));
        std::mem::take(&mut printer.terms.out)
    }

    fn body<'c>(&self, printer: &mut OpPrinter<'_, 'c>, block: Block<'c>, indent: usize) {
        for op in block.operations() {
            if !op.as_ref().is_ok_and(|&op| self.add_custom(op, indent, &mut printer.terms.out)) {
                printer.line(op, indent, &mut |printer, block, at| self.body(printer, block, at));
            }
        }
    }

    /// Returns whether `op` has a custom form.
    fn add_custom(&self, op: Operation, indent: usize, draft: &mut Draft) -> bool {
        let Some(text) = self.custom.get(&op.addr()) else { return false };
        for line in text.trim_ascii_end().split(|&byte| byte == b'\n') {
            draft.indent(indent);
            draft.own_text(line, None);
            draft.push(b'\n');
        }
        true
    }
}

/// Whether it shares no values with what is around it, so that its names cannot clash.
fn is_closed(op: Operation) -> bool {
    op.num_results() == 0 && op.operands().is_ok_and(|all| all.len() == 0)
}
