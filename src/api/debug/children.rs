//! The tree that an IDE expands.
//!
//! A debugger keeps its variables across stops, so a node holds nothing that was read at one:
//! only a handle, and the way down from it to a part that has no handle of its own.

use crate::escape::printable;
use crate::ir::{
    Block, Context, Damage, Entity, FieldValue, Fields, Handle, NamedAttribute, Operand, Operation,
    Referent, Region, Result, Snapshot, Storage, Value, ValueKind,
};
use crate::layout::{HandleClass, HandleKind};

/// A longer list ends in a child that says so. `mlir dump` and `mlir uses` have no limit.
const MAX_CHILDREN: usize = 1000;

/// A variable, or one of its descendants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub(super) handle: Handle,
    /// The index of the child to take at each level.
    path: Vec<usize>,
    is_leaf: bool,
}

type Children<'c> = Box<dyn Iterator<Item = (String, Referent<'c>)> + 'c>;

impl Node {
    pub(super) fn new(handle: Handle) -> Self {
        Self { handle, path: Vec::new(), is_leaf: false }
    }

    /// Its handle, unless it is a part of what that holds.
    pub(super) fn plain_handle(&self) -> Option<Handle> {
        self.path.is_empty().then_some(self.handle)
    }

    pub(super) fn as_leaf(&self) -> Self {
        Self { is_leaf: true, ..self.clone() }
    }

    pub(super) fn resolve<'c>(&self, snapshot: &'c Snapshot) -> Referent<'c> {
        self.path.iter().fold(snapshot.referent(self.handle), |referent, &index| {
            let mut rest = children(referent).skip(index).map(|(_, child)| child);
            match index {
                MAX_CHILDREN if self.is_leaf => Referent::list(rest),
                _ => rest.next().unwrap_or(Referent::Broken(Damage::Null("child"))),
            }
        })
    }

    /// The child that is called `name`. An attribute in a list is also called by its own name.
    pub(super) fn child(
        &self,
        snapshot: &Snapshot,
        name: &str,
    ) -> std::result::Result<Self, super::Error> {
        let mut names = Vec::new();
        for (index, (label, child)) in children(self.resolve(snapshot)).enumerate() {
            let (is_it, child) = match child {
                Referent::Named(named)
                    if named.name.as_string().is_ok_and(|it| *it == *name.as_bytes()) =>
                {
                    (true, Referent::Entity(Entity::Attribute(named.value)))
                }
                child => (label == name, child),
            };
            let below = || Self { path: [&self.path[..], &[index]].concat(), ..self.clone() };
            if is_it {
                return Ok(handle_of(&child).map_or_else(below, Self::new));
            } else if matches!(child, Referent::Broken(_)) && index > MAX_CHILDREN {
                break;
            }
            names.extend((!label.starts_with('[')).then_some(label));
        }
        Err(super::Error(match &names[..] {
            [] => format!("there is no {name}"),
            names => format!("there is no {name}, only {}", names.join(", ")),
        }))
    }

    pub(super) fn children(&self, snapshot: &Snapshot) -> Vec<(String, Self)> {
        if self.is_leaf {
            return Vec::new();
        }
        let below = |index| Self { path: [&self.path[..], &[index]].concat(), ..self.clone() };
        let node = |(index, (name, referent))| match index {
            MAX_CHILDREN => ("[...]".into(), below(index).as_leaf()),
            _ => (name, handle_of(&referent).map_or_else(|| below(index), Self::new)),
        };
        children(self.resolve(snapshot)).take(MAX_CHILDREN + 1).enumerate().map(node).collect()
    }
}

pub(super) fn handle_of(referent: &Referent) -> Option<Handle> {
    let (kind, addr) = match referent {
        Referent::Entity(entity) => match entity {
            Entity::Operation(op) => (HandleKind::Operation, op.addr()),
            Entity::Region(region) => (HandleKind::Region, region.addr()),
            Entity::Block(block) => (HandleKind::Block, block.addr()),
            Entity::Value(value) => (HandleKind::Value, value.addr()),
            Entity::Type(ty) => (HandleKind::Type, ty.addr()),
            Entity::Attribute(attribute) => (HandleKind::Attribute, attribute.addr()),
            Entity::Location(location) => (HandleKind::Location, location.addr()),
        },
        Referent::Named(NamedAttribute { name, value }) => {
            let class = HandleClass::plain(HandleKind::NamedAttribute);
            return Some(Handle::from_words(class, &[name.addr().0, value.addr().0]));
        }
        _ => return None,
    };
    Some(Handle::to(kind, addr))
}

/// No two have the same name, which gdb/MI cannot bear.
fn children(referent: Referent) -> Children {
    let fields = match referent {
        Referent::Entity(Entity::Operation(op)) => of_operation(op),
        Referent::Entity(Entity::Region(region)) => of_region(region),
        Referent::Entity(Entity::Block(block)) => of_block(block),
        Referent::Entity(Entity::Value(value)) => of_value(value),
        Referent::Entity(Entity::Type(ty)) => return of_storage(ty.storage()),
        Referent::Entity(Entity::Attribute(attribute)) => return of_storage(attribute.storage()),
        Referent::Entity(Entity::Location(at)) => return of_storage(at.as_attribute().storage()),
        Referent::Operand(operand) => {
            vec![("value", value(operand.value())), ("owner", owner(Ok(operand)))]
        }
        Referent::Named(NamedAttribute { name, value }) => {
            let attribute = |it| Referent::Entity(Entity::Attribute(it));
            vec![("name", attribute(name)), ("value", attribute(value))]
        }
        Referent::Labelled(_, inner) => return children(*inner),
        Referent::Pair(pair) => ["key", "value"].into_iter().zip(*pair).collect(),
        Referent::Record(fields) => fields,
        Referent::List(items) => return indexed(items),
        Referent::FieldValue(cx, FieldValue::Struct(fields)) => return of_fields(cx, fields),
        Referent::FieldValue(cx, FieldValue::List(items)) => {
            let first: Vec<_> = items.iter().take(2 * MAX_CHILDREN).collect();
            return indexed(first.into_iter().map(move |item| field_value(cx, item)));
        }
        _ => Vec::new(),
    };
    Box::new(fields.into_iter().map(|(name, referent)| (name.into(), referent)))
}

fn indexed<'c>(items: impl Iterator<Item = Referent<'c>> + 'c) -> Children<'c> {
    Box::new(items.enumerate().map(|(index, item)| (format!("[{index}]"), item)))
}

fn of_operation(op: Operation) -> Vec<(&'static str, Referent)> {
    let operand = |operand: Result<_>| operand.map(|it| value(Operand::value(it))).into();
    let successor = |successor: Result<_>| block(successor.map(Operand::block));
    let region = |region| Referent::Entity(Entity::Region(region));
    let mut fields = vec![
        ("operands", list(op.operands(), operand)),
        ("results", list(op.results(), value)),
        (
            "attributes",
            list(attributes(op), |named| named.map_or_else(Referent::Broken, Referent::Named)),
        ),
        ("regions", list(op.regions(), region)),
    ];
    if !op.successors().is_ok_and(|successors| successors.len() == 0) {
        fields.push(("successors", list(op.successors(), successor)));
    }
    fields.push(("location", Referent::Entity(Entity::Location(op.location()))));
    fields.push(("parent", parent(op.parent())));
    fields
}

/// Those among its properties, then the others.
fn attributes(op: Operation) -> Result<Vec<Result<NamedAttribute>>> {
    let properties = op.properties()?;
    let inherent = properties.attributes.iter().take(properties.certain()).map(|&(named, _)| named);
    let unnamed = (inherent.len() < properties.attributes.len()).then_some(Err(Damage::Unnamed));
    Ok(inherent.chain(op.attributes().as_dictionary()?).map(Ok).chain(unnamed).collect())
}

fn of_region(region: Region) -> Vec<(&'static str, Referent)> {
    vec![
        ("blocks", Referent::list(region.blocks().map(block))),
        ("parent", parent(region.parent_op())),
    ]
}

fn of_block(block: Block) -> Vec<(&'static str, Referent)> {
    vec![
        ("arguments", list(block.arguments(), value)),
        ("operations", Referent::list(block.operations().map(operation))),
        ("parent", parent(block.parent_op())),
    ]
}

fn of_value(value: Value) -> Vec<(&'static str, Referent)> {
    let definition = match value.kind() {
        Ok(ValueKind::Result { owner, .. }) => operation(Ok(owner)),
        Ok(ValueKind::Argument { owner, .. }) => block(Ok(owner)),
        Err(damage) => Referent::Broken(damage),
    };
    vec![
        ("type", value.ty().map(|ty| Referent::Entity(Entity::Type(ty))).into()),
        ("owner", definition),
        ("users", Referent::list(value.uses().map(owner))),
    ]
}

fn of_storage(storage: Result<Storage>) -> Children {
    let Ok(storage) = storage else { return Box::new(std::iter::empty()) };
    let id = Referent::TypeId(storage.type_id(), storage.class_name().map(String::from));
    let fields = storage.fields().map(|(_, fields)| fields).unwrap_or_default();
    Box::new(std::iter::once(("typeID".into(), id)).chain(of_fields(storage.context(), fields)))
}

fn of_fields<'c>(cx: &'c Context, fields: Fields<'c>) -> Children<'c> {
    // A class may repeat the name of a field of its base.
    let mut seen = rustc_hash::FxHashSet::from_iter(["typeID".to_owned(), "text".to_owned()]);
    Box::new(fields.into_iter().map(move |(name, field)| {
        let mut name = printable(name);
        while !seen.insert(name.clone()) {
            name.push('\'');
        }
        (name, field_value(cx, field))
    }))
}

fn field_value<'c>(cx: &'c Context, field_value: FieldValue<'c>) -> Referent<'c> {
    match field_value {
        FieldValue::Type(ty) if !ty.addr().is_null() => Referent::Entity(Entity::Type(ty)),
        FieldValue::Attribute(it) if !it.addr().is_null() => {
            Referent::Entity(Entity::Attribute(it))
        }
        other => Referent::FieldValue(cx, other),
    }
}

fn list<'c, T>(
    items: Result<impl IntoIterator<Item = T, IntoIter: 'c>>,
    each: impl FnMut(T) -> Referent<'c> + 'c,
) -> Referent<'c> {
    items.map(|items| Referent::list(items.into_iter().map(each))).into()
}

fn value(value: Value) -> Referent {
    Referent::Entity(Entity::Value(value))
}

fn block(block: Result<Block>) -> Referent {
    block.map(|block| Referent::Entity(Entity::Block(block))).into()
}

fn operation(op: Result<Operation>) -> Referent {
    op.map(|op| Referent::Entity(Entity::Operation(op))).into()
}

fn owner(operand: Result<Operand>) -> Referent {
    operation(operand.and_then(Operand::owner))
}

fn parent(op: Result<Option<Operation>>) -> Referent {
    operation(op.and_then(|op| op.ok_or(Damage::Null("operation"))))
}
