//! The IR that the user looks at: a variable in full, the lines around an op, what has changed
//! since, and whether it verifies.

use std::io::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::place::Here;
use super::{Error, MAX_TEXT, Node, Session, relations};
use crate::api::{PrintOptions, Stop};
use crate::diff::{Diff, Side};
use crate::discover::looks_freed;
use crate::escape::printable_lines;
use crate::ir::{Entity, Location, Operation, Referent};
use crate::print::{Listed, Remarks, Text};
use crate::target::Addr;
use crate::triage::title;

/// The text of a function at one stop.
pub struct FunctionText {
    key: FunctionKey,
    pub title: String,
    listed: Arc<Listed>,
    /// To compare by, if either time it had no custom form.
    generic: Text,
}

/// A conversion replaces a function by another of the same name.
pub type FunctionKey = (Addr, Result<Vec<u8>, Addr>);

impl FunctionText {
    fn of(stop: &Stop, function: Operation) -> Result<Self, Error> {
        let name = function.symbol_name().map(Vec::from).ok_or(function.addr());
        let listed = stop.renderer().listed(function).ok_or_else(|| Error::of("interrupted"))?;
        let generic = stop.renderer().text(Entity::Operation(function), &Remarks::default())?;
        Ok(Self { key: (function.context().addr(), name), title: title(function), listed, generic })
    }

    fn custom(&self) -> Side<'_> {
        let mut ops = vec![None; self.listed.line_count()];
        for (op, lines) in &self.listed.listing.lines {
            ops.get_mut(lines.start).into_iter().for_each(|slot| *slot = Some(op.0));
        }
        Side { text: &self.listed.listing.text, ops }
    }
}

/// The op that an expression names, or else the one of `mlir where`, or else the one that was last
/// listed.
pub struct ChosenOp {
    expression: String,
    node: Option<Node>,
    here: Here,
    listed: Option<Addr>,
    seen: FxHashMap<FunctionKey, Arc<FunctionText>>,
}

/// The first line of a function, and the lines around one of its ops.
pub struct Excerpt {
    op: Addr,
    function: FunctionText,
    pub why_generic: Option<String>,
    /// Those of the aliases that the lines use.
    pub definitions: Vec<String>,
    pub lines: Vec<ExcerptLine>,
}

pub enum ExcerptLine {
    Shown { text: String, has_op: bool, tag: Option<&'static str> },
    LeftOut(usize),
}

/// The title of an op, and if it does not verify, the location and the text of each message.
pub type Verification = (String, Option<Vec<(String, String)>>);

impl Session {
    pub fn choose_op(&mut self, expression: &str) -> Result<ChosenOp, Error> {
        let (node, here) = (self.evaluate_any(expression)?, self.here());
        let (listed, seen) = (self.listed, self.seen.clone());
        Ok(ChosenOp { expression: expression.into(), node, here, listed, seen })
    }

    /// The names in `excerpt` can be used in expressions from now on.
    pub fn note_listed(&mut self, excerpt: Excerpt) {
        self.listed = Some(excerpt.op);
        self.note_seen(excerpt.function);
    }

    /// The function's next changes are those from this text.
    pub fn note_seen(&mut self, function: FunctionText) {
        self.seen.insert(function.key.clone(), Arc::new(function));
    }
}

impl ChosenOp {
    fn op<'s>(&self, stop: &'s Stop) -> Result<Operation<'s>, Error> {
        let op = match &self.node {
            Some(node) => relations::operation_of(node.resolve(stop.snapshot()))
                .map_err(|why| why.about(&self.expression))?,
            None => (self.here.place(stop).focus())
                .or_else(|| stop.snapshot().operation(self.listed?))
                .ok_or_else(|| Error::of("this thread is at no op; name one, or a @symbol"))?,
        };
        match looks_freed(op) {
            true => Err(Error(format!("this {} looks freed", op.name()))),
            false => Ok(op),
        }
    }

    /// With `around` lines on each side of the op.
    pub fn excerpt(&self, stop: &Stop, around: usize) -> Result<Excerpt, Error> {
        let op = self.op(stop)?;
        let function = FunctionText::of(stop, op.enclosing_function())?;
        let listed = &function.listed;
        let why_generic = listed.why_generic.as_ref().filter(|_| stop.renderer().options().exec);
        let why_generic = why_generic.map(ToString::to_string);
        let line_of = |op: Operation| Some(listed.listing.lines.get(&op.addr())?.start);
        // An op that its dialect's form leaves out, as `scf.yield` may be, is shown by its parent.
        let (top, at) = (listed.first_line(), op.ancestors().find_map(line_of).unwrap_or(0));
        let first = at.saturating_sub(around).max(top);
        let end = (first + 2 * around + 1).min(listed.line_count());
        let shown = (top..first.min(top + 1)).chain(first..end);
        let definitions = listed.definitions_for(shown.clone());
        let tag = |op: Operation| {
            let invalid = listed.invalid.contains(&op.addr()).then_some("does not verify");
            stop.pending().tag(op).or(invalid)
        };
        let in_view = op.enclosing_function().walk().filter_map(|op| Some((line_of(op)?, op)));
        let in_view = in_view.filter(|(line, _)| *line == top || (first..end).contains(line));
        let tags: FxHashMap<_, _> = in_view.filter_map(|(at, op)| Some((at, tag(op)?))).collect();
        let mut lines = Vec::new();
        for index in shown {
            let (text, tag) = (listed.line(index).into(), tags.get(&index).copied());
            lines.push(ExcerptLine::Shown { text, has_op: index == at, tag });
            if index == top && first > top + 1 {
                lines.push(ExcerptLine::LeftOut(first - top - 1));
            }
        }
        if end < listed.line_count() {
            lines.push(ExcerptLine::LeftOut(listed.line_count() - end));
        }
        Ok(Excerpt { op: op.addr(), function, why_generic, definitions, lines })
    }

    /// Its function, and what has changed in that if it was seen before.
    pub fn changes(&self, stop: &Stop) -> Result<(FunctionText, Option<Diff>), Error> {
        let now = FunctionText::of(stop, self.op(stop)?.enclosing_function())?;
        let diff = self.seen.get(&now.key).map(|before| {
            match before.listed.is_custom() && now.listed.is_custom() {
                true => Diff::between(before.custom(), now.custom()),
                false => Diff::between((&before.generic).into(), (&now.generic).into()),
            }
        });
        Ok((now, diff))
    }

    /// Runs MLIR's verifier on it or, if the user named none, on its function.
    pub fn verify(&self, stop: &Stop) -> Result<Verification, Error> {
        let op = self.op(stop)?;
        let op = if self.node.is_none() { op.enclosing_function() } else { op };
        let (renderer, cx) = (stop.renderer(), op.context());
        let forbidden = || Error::of("the verifier is the program's code; `mlir set exec on`");
        let verdict =
            renderer.sandbox(cx).ok_or_else(forbidden)?.verifier_messages(op.addr(), true);
        let failed = |why| Error(format!("the verifier {why}; `mlir check` finds broken links"));
        let describe = |(location, text)| {
            let location = Entity::Location(Location::new(cx, location));
            (renderer.summary(location, MAX_TEXT).text, printable_lines(text))
        };
        Ok((title(op), verdict.map_err(failed)?.map(|all| all.into_iter().map(describe).collect())))
    }
}

impl Node {
    /// Writes all of it.
    pub fn dump(
        &self,
        stop: &Stop,
        options: PrintOptions,
        out: &mut (impl Write + Send),
    ) -> Result<(), Error> {
        let referent = self.resolve(stop.snapshot());
        if matches!(referent, Referent::Entity(Entity::Operation(op)) if looks_freed(op)) {
            writeln!(out, "// irdump: this op looks freed; what follows is what is left of it")?;
        }
        let renderer = stop.renderer_for(options)?.summarising(options.custom);
        match referent {
            Referent::Entity(
                entity @ (Entity::Operation(_) | Entity::Block(_) | Entity::Region(_)),
            ) => renderer.dump(entity, stop.tags(), out),
            _ => renderer.dump_referent(referent, out),
        }?;
        Ok(())
    }
}
