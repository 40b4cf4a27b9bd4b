//! `mlir list`, `mlir diff` and `mlir verify`: the function that is being worked on.

use std::io::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::console::{Output, Style, styled};
use super::{Error, MAX_TEXT, Node, Session, relations};
use crate::Stop;
use crate::diff::{Diff, Side};
use crate::discover::looks_freed;
use crate::escape::printable_lines;
use crate::ir::{Entity, Location, Operation};
use crate::print::{Listed, Remarks, Text};
use crate::target::Addr;
use crate::triage::title;

/// How many lines are listed on each side of the op, and shown around a change.
const AROUND_OP: usize = 10;
const AROUND_CHANGE: usize = 3;

/// A function as it was when the user last saw it.
pub struct Seen {
    listed: Arc<Listed>,
    /// To compare by, if either time it had no custom form.
    generic: Text,
}

/// A conversion replaces a function by another of the same name.
pub type FunctionKey = (Addr, Result<Vec<u8>, Addr>);

fn key(function: Operation) -> FunctionKey {
    (function.context().addr(), function.symbol_name().map(Vec::from).ok_or(function.addr()))
}

impl Seen {
    fn of(stop: &Stop, function: Operation) -> Result<Self, Error> {
        let listed = stop.renderer().listed(function).ok_or_else(|| Error::of("interrupted"))?;
        let generic = stop.renderer().text(Entity::Operation(function), &Remarks::default())?;
        Ok(Self { listed, generic })
    }

    fn custom(&self) -> Side<'_> {
        let mut ops = vec![None; self.listed.line_count()];
        for (op, lines) in &self.listed.listing.lines {
            ops.get_mut(lines.start).into_iter().for_each(|slot| *slot = Some(op.0));
        }
        Side { text: &self.listed.listing.text, ops }
    }
}

impl Session {
    /// Runs `work` on the op that `expression` names, or else on the one of `mlir where`, or else
    /// on the one that was last listed.
    fn with_op<T>(
        &mut self,
        expression: &str,
        work: impl FnOnce(&Stop, Operation, &mut Output) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (node, here, listed) = (self.evaluate_any(expression)?, self.here(), self.listed);
        self.print(|stop, out| {
            let named = |node: &Node| relations::operation_of(node.resolve(stop.snapshot()));
            let op = match &node {
                Some(node) => named(node).map_err(super::commands::about(expression))?,
                None => (here.place(stop).focus())
                    .or_else(|| stop.snapshot().operation(listed?))
                    .ok_or_else(|| {
                    Error::of("this thread is at no op; name one, or a @symbol")
                })?,
            };
            match looks_freed(op) {
                true => Err(Error(format!("this {} looks freed", op.name()))),
                false => work(stop, op, out),
            }
        })
    }
}

pub fn list(session: &mut Session, expression: &str) -> Result<(), Error> {
    let (op, key, seen) = session.with_op(expression, |stop, op, out| {
        let function = op.enclosing_function();
        let seen = Seen::of(stop, function)?;
        let listed = &seen.listed;
        if let Some(why) = listed.why_generic.as_ref().filter(|_| stop.renderer().options().exec) {
            writeln!(out, "// irdump: in generic form, since {why}")?;
        }
        let line_of = |op: Operation| Some(listed.listing.lines.get(&op.addr())?.start);
        // An op that its dialect's form leaves out, as `scf.yield` may be, is shown by its parent.
        let (top, at) = (listed.first_line(), op.ancestors().find_map(line_of).unwrap_or(0));
        let first = at.saturating_sub(AROUND_OP).max(top);
        let end = (first + 2 * AROUND_OP + 1).min(listed.line_count());
        let shown = (top..first.min(top + 1)).chain(first..end);
        for definition in listed.definitions_for(shown.clone()) {
            writeln!(out, "   {definition}")?;
        }
        let tag = |op: Operation| {
            let invalid = listed.invalid.contains(&op.addr()).then_some("does not verify");
            stop.pending().tag(op).or(invalid)
        };
        let in_view = function.walk().filter_map(|op| Some((line_of(op)?, op)));
        let in_view = in_view.filter(|(line, _)| *line == top || (first..end).contains(line));
        let tags: FxHashMap<_, _> = in_view.filter_map(|(at, op)| Some((at, tag(op)?))).collect();
        for index in shown {
            let (arrow, style) = if index == at { ("=>", Some(Style::Bold)) } else { ("  ", None) };
            let tag = tags.get(&index).map(|tag| format!("  // {tag}")).unwrap_or_default();
            styled(out, style, &format!("{arrow} {}{tag}", listed.line(index)))?;
            if index == top && first > top + 1 {
                writeln!(out, "     // {} more lines", first - top - 1)?;
            }
        }
        if end < listed.line_count() {
            writeln!(out, "     // {} more lines", listed.line_count() - end)?;
        }
        Ok((op.addr(), key(function), seen))
    })?;
    session.listed = Some(op);
    session.seen.insert(key, Arc::new(seen));
    Ok(())
}

pub fn diff(session: &mut Session, expression: &str) -> Result<(), Error> {
    let known = session.seen.clone();
    let (key, seen) = session.with_op(expression, |stop, op, out| {
        let function = op.enclosing_function();
        let (key, now) = (key(function), Seen::of(stop, function)?);
        let Some(before) = known.get(&key) else {
            writeln!(out, "{} was not listed before; it is noted now.", title(function))?;
            return Ok((key, now));
        };
        let diff = match before.listed.is_custom() && now.listed.is_custom() {
            true => Diff::between(before.custom(), now.custom()),
            false => Diff::between((&before.generic).into(), (&now.generic).into()),
        };
        if diff.is_empty() {
            writeln!(out, "{} has not changed.", title(function))?;
        }
        for hunk in diff.hunks(AROUND_CHANGE) {
            styled(out, Some(Style::Cyan), &hunk.heading())?;
            for line in hunk.lines {
                let style = match line.sign() {
                    '-' => Some(Style::Red),
                    '+' => Some(Style::Green),
                    _ => None,
                };
                styled(out, style, &format!("{}{}", line.sign(), line.text))?;
            }
        }
        Ok((key, now))
    })?;
    session.seen.insert(key, Arc::new(seen));
    Ok(())
}

pub fn verify(session: &mut Session, expression: &str) -> Result<(), Error> {
    session.with_op(expression, |stop, op, out| {
        let op = if expression.is_empty() { op.enclosing_function() } else { op };
        let (renderer, cx) = (stop.renderer(), op.context());
        let forbidden = || Error::of("the verifier is the program's code; `mlir set exec on`");
        let verdict =
            renderer.sandbox(cx).ok_or_else(forbidden)?.verifier_messages(op.addr(), true);
        let failed = |why| Error(format!("the verifier {why}; `mlir check` finds broken links"));
        let Some(messages) = verdict.map_err(failed)? else {
            return Ok(writeln!(out, "{} verifies.", title(op))?);
        };
        writeln!(out, "{} does not verify.", title(op))?;
        for (location, text) in messages {
            let location = Entity::Location(Location::new(cx, location));
            writeln!(
                out,
                "{}: {}",
                renderer.summary(location, MAX_TEXT).text,
                printable_lines(text)
            )?;
        }
        Ok(())
    })
}
