//! `mlir parents` and `mlir uses`: what lies around a thing, and what refers to it.

use std::io::{self, Write};

use super::{Error, MAX_TEXT};
use crate::ir::{self, Entity, Operand, Operation, Referent, Value, ValueKind};
use crate::print::{Line, Renderer};

/// The op that `referent` is, is defined by, or lies in.
pub fn operation_of(referent: Referent) -> Result<Operation, Error> {
    let parent = match referent {
        Referent::Operand(operand) => operand.owner().map(Some),
        Referent::Entity(Entity::Operation(op)) => Ok(Some(op)),
        Referent::Entity(Entity::Region(region)) => region.parent_op(),
        Referent::Entity(Entity::Block(block)) => block.parent_op(),
        Referent::Entity(Entity::Value(value)) => value.kind().and_then(|kind| match kind {
            ValueKind::Result { owner, .. } => Ok(Some(owner)),
            ValueKind::Argument { owner, .. } => owner.parent_op(),
        }),
        Referent::Labelled(_, inner) => return operation_of(*inner),
        Referent::Broken(damage) => Err(damage),
        _ => return Err(Error::of("not an op, value, block or region")),
    };
    parent.map_err(Error::of)?.ok_or_else(|| Error::of("it is detached, and lies in no op"))
}

/// `op` and each op around it, innermost first, as a backtrace lists frames.
pub fn parents(op: Operation, renderer: &Renderer, out: &mut dyn Write) -> io::Result<()> {
    let mut outermost = op;
    for (depth, op) in op.ancestors().enumerate() {
        writeln!(out, "#{depth:<2} {}", site(Ok(op), renderer))?;
        outermost = op;
    }
    match outermost.parent() {
        Ok(None) => Ok(()),
        Ok(Some(again)) => writeln!(out, "{}", Line::mark(ir::Damage::Cycle(again.addr())).text),
        Err(damage) => writeln!(out, "{}", Line::mark(damage).text),
    }
}

/// The uses of a value, of each result of an op, or of a block. `None` for anything else.
pub fn uses(entity: Entity, renderer: &Renderer, out: &mut dyn Write) -> Option<io::Result<()>> {
    let mut of_value = |value: Value| {
        let position =
            |user: Operand| user.owner().ok()?.operands().ok()?.position(|it| it == Ok(user));
        list(Entity::Value(value), value.uses(), "operand", position, renderer, out)
    };
    Some(match entity {
        Entity::Value(value) => of_value(value),
        Entity::Operation(op) => match op.results() {
            Ok(results) if results.len() == 0 => writeln!(out, "{} has no results", op.name()),
            Ok(mut results) => results.try_for_each(of_value),
            Err(damage) => writeln!(out, "{}", Line::mark(damage).text),
        },
        Entity::Block(block) => {
            let position =
                |user: Operand| user.owner().ok()?.successors().ok()?.position(|it| it == Ok(user));
            list(entity, block.uses(), "successor", position, renderer, out)
        }
        _ => return None,
    })
}

fn list<'c>(
    used: Entity,
    users: impl Iterator<Item = ir::Result<Operand<'c>>>,
    role: &str,
    position: impl Fn(Operand<'c>) -> Option<usize>,
    renderer: &Renderer,
    out: &mut dyn Write,
) -> io::Result<()> {
    let users: Vec<_> = users.collect();
    let used = renderer.summary(used, MAX_TEXT).text;
    match users.iter().flatten().count() {
        0 if users.is_empty() => writeln!(out, "{used} has no uses"),
        1 => writeln!(out, "{used} has 1 use:"),
        count => writeln!(out, "{used} has {count} uses:"),
    }?;
    // MLIR keeps the latest first.
    users.into_iter().rev().try_for_each(|user| match user {
        Ok(user) => {
            let index = position(user).map_or(Line::mark("?").text, |index| index.to_string());
            writeln!(out, "  {role} {index} of {}", site(user.owner(), renderer))
        }
        Err(damage) => writeln!(out, "  {}", Line::mark(damage).text),
    })
}

/// An op with its location, after the address that `mlir dump` takes.
fn site(op: ir::Result<Operation>, renderer: &Renderer) -> String {
    let text = |entity| renderer.summary(entity, MAX_TEXT).text;
    match op {
        Ok(op) => {
            let location = text(Entity::Location(op.location()));
            format!("{} {} {location}", op.addr(), text(Entity::Operation(op)))
        }
        Err(damage) => Line::mark(damage).text,
    }
}
