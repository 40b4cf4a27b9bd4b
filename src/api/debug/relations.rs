//! What lies around a variable, and what refers to it.

use super::{Error, MAX_TEXT, Node, located, renderer};
use crate::api::{self, Stop};
use crate::ir::{self, Entity, Operand, Operation, Referent, Value, ValueKind};
use crate::print::{Line, Renderer};

/// What uses one value or block.
pub struct Uses {
    /// Its summary.
    pub used: String,
    /// `operand` or `successor`.
    pub role: &'static str,
    /// The earliest first. Where the list is damaged, there is a mark.
    pub uses: Vec<Result<Use, String>>,
}

pub struct Use {
    /// Its number among the user's operands or successors, or a mark.
    pub position: String,
    pub user: String,
}

/// The answer of [`Node::uses`].
pub enum Used {
    Lists(Vec<Uses>),
    /// The name of an op that has no results.
    NoResults(String),
    /// The mark for an op's results that cannot be read.
    Damaged(String),
}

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

impl Node {
    /// The outermost op around it.
    pub fn root<'s>(&self, stop: &'s Stop) -> Result<api::Operation<'s>, Error> {
        let op = operation_of(self.resolve(stop.snapshot()))?;
        Ok(api::Operation::new(stop, op.ancestors().last().unwrap_or(op)))
    }

    /// Its op and each op around that, innermost first, and a mark if they end short of a root.
    pub fn parents(
        &self,
        stop: &Stop,
        is_custom: bool,
    ) -> Result<(Vec<String>, Option<String>), Error> {
        let (op, renderer) =
            (operation_of(self.resolve(stop.snapshot()))?, renderer(stop, is_custom));
        let parents = op.ancestors().map(|op| with_address(Ok(op), &renderer)).collect();
        let damage = match op.ancestors().last().unwrap_or(op).parent() {
            Ok(again) => again.map(|op| ir::Damage::Cycle(op.addr())),
            Err(damage) => Some(damage),
        };
        Ok((parents, damage.map(|damage| Line::mark(damage).text)))
    }

    /// The uses of a value, of each result of an op, or of a block.
    pub fn uses(&self, stop: &Stop, is_custom: bool) -> Result<Used, Error> {
        let renderer = renderer(stop, is_custom);
        let of_value = |value: Value| {
            let position =
                |user: Operand| user.owner().ok()?.operands().ok()?.position(|it| it == Ok(user));
            list(Entity::Value(value), value.uses(), "operand", position, &renderer)
        };
        let entity = match self.resolve(stop.snapshot()) {
            Referent::Broken(damage) => return Err(Error::of(damage)),
            referent => referent.entity(),
        };
        Ok(match entity {
            Some(Entity::Value(value)) => Used::Lists(vec![of_value(value)]),
            Some(Entity::Operation(op)) => match op.results() {
                Ok(results) if results.len() == 0 => Used::NoResults(op.name().to_string()),
                Ok(results) => Used::Lists(results.map(of_value).collect()),
                Err(damage) => Used::Damaged(Line::mark(damage).text),
            },
            Some(entity @ Entity::Block(block)) => {
                let position = |user: Operand| {
                    user.owner().ok()?.successors().ok()?.position(|it| it == Ok(user))
                };
                Used::Lists(vec![list(entity, block.uses(), "successor", position, &renderer)])
            }
            _ => return Err(Error::of("not a value, op or block")),
        })
    }
}

fn list<'c>(
    used: Entity,
    users: impl Iterator<Item = ir::Result<Operand<'c>>>,
    role: &'static str,
    position: impl Fn(Operand<'c>) -> Option<usize>,
    renderer: &Renderer,
) -> Uses {
    let (users, used) = (users.collect::<Vec<_>>(), renderer.summary(used, MAX_TEXT).text);
    let describe = |user: ir::Result<Operand<'c>>| match user {
        Ok(user) => Ok(Use {
            position: position(user).map_or(Line::mark("?").text, |index| index.to_string()),
            user: with_address(user.owner(), renderer),
        }),
        Err(damage) => Err(Line::mark(damage).text),
    };
    // MLIR keeps the latest first.
    Uses { used, role, uses: users.into_iter().rev().map(describe).collect() }
}

/// An op with its location, after the address that `mlir dump` takes.
fn with_address(op: ir::Result<Operation>, renderer: &Renderer) -> String {
    match op {
        Ok(op) => format!("{} {}", op.addr(), located(op, renderer)),
        Err(damage) => Line::mark(damage).text,
    }
}
