//! What a debugger shows for a variable: whether it has a printer, its summary and its children.

use super::{Error, MAX_TEXT, Node, Session, is_large_module, relations, renderer};
use crate::api::Stop;
use crate::discover::looks_freed;
use crate::ir::{Damage, Entity, Handle, Referent};
use crate::layout::{CxxType, Evidence, HandleClass, HandleKind};
use crate::print::{Line, View};
use crate::target::{Addr, Arch};

const MAX_STORAGE: usize = 64 << 10;

/// How to read the variables of one C++ type.
#[derive(Clone, Copy)]
pub struct VariableClass(HandleClass);

impl VariableClass {
    /// `None` if variables of this type get no printer.
    pub fn with_printer(ty: &impl CxxType) -> Option<Self> {
        HandleClass::shown(ty).map(Self)
    }

    /// For what the user names in a command, where any pointer or integer will do.
    pub fn of_operand(ty: &impl CxxType, is_scalar: bool) -> Option<Self> {
        let address = is_scalar.then_some(HandleClass::plain(HandleKind::Address));
        HandleClass::of(ty).filter(|it| it.is_certain() || !is_scalar).or(address).map(Self)
    }

    /// How many of a variable's first words [`Self::of_words`] needs. If none, only [`Self::at`]
    /// will do.
    pub fn words(self) -> usize {
        self.0.words()
    }

    pub fn of_words(self, words: &[u64]) -> Node {
        Node::new(Handle::from_words(self.0, words))
    }

    pub fn at(self, address: Addr) -> Node {
        Node::new(Handle::at(self.0, address))
    }
}

/// A symbol file that defines these classes as empty.
pub fn stand_ins(names: &[String], is_x86: bool) -> Vec<u8> {
    crate::debuginfo::stand_ins(names, if is_x86 { Arch::X86_64 } else { Arch::AArch64 })
}

impl Session {
    /// Whether to print the variable at all: a guess at its class needs memory to agree.
    pub fn accepts(&mut self, node: &Node) -> bool {
        let class = node.handle.class;
        let agrees = |stop: &Stop| match node.resolve(stop.snapshot()) {
            Referent::Broken(Damage::Null(_)) => Ok(class.evidence == Evidence::MlirName),
            Referent::Broken(_) => Ok(false),
            _ => Ok(true),
        };
        class.is_certain() || self.at_stop(agrees).unwrap_or(false)
    }

    /// What stands beside the variable's name. `pretty` is gdb's `set print pretty`.
    pub fn summary(&mut self, node: &Node, pretty: bool) -> String {
        let (view, limit) = match self.shows_storage {
            true => (View::Storage { pretty }, MAX_STORAGE),
            false => (View::Text, MAX_TEXT),
        };
        let is_custom = self.is_custom;
        let text = self.text(|stop| {
            let referent = node.resolve(stop.snapshot());
            let is_freed =
                matches!(referent, Referent::Entity(Entity::Operation(op)) if looks_freed(op));
            let is_large = matches!(referent, Referent::Entity(Entity::Operation(op)) if is_custom && is_large_module(op));
            let is_custom = is_custom && !is_freed && !is_large;
            let text = renderer(stop, is_custom).show(referent, view, limit).text;
            Ok(if is_freed { format!("{} {text}", Line::mark("looks freed").text) } else { text })
        });
        match self.others_run() {
            true => format!("{} {text}", Line::mark("other threads are running").text),
            false => text,
        }
    }

    /// Each child's name, and its number for [`Self::child`].
    pub fn children(&mut self, node: &Node) -> Vec<(String, usize)> {
        let children = self.at_stop(|stop| Ok(node.children(stop.snapshot()))).unwrap_or_default();
        children.into_iter().map(|(name, child)| (name, self.number(child))).collect()
    }

    /// The number of a node that has `node`'s summary and no children.
    pub fn leaf(&mut self, node: &Node) -> usize {
        self.number(node.as_leaf())
    }

    pub fn child(&self, number: usize) -> Option<Node> {
        self.nodes.get(number).cloned()
    }

    /// The name of the op that `node` is or belongs to.
    pub fn op_name(&mut self, node: &Node) -> String {
        let op = node.plain_handle().and_then(Handle::operation);
        if let Some(name) = op.and_then(|op| self.op_names.of_operation(&*self.debugger, op)) {
            return name.into();
        }
        let mut names = std::mem::take(&mut self.op_names);
        let text = self.text(|stop| {
            Ok(match node.resolve(stop.snapshot()) {
                Referent::OperationName(name) => name.to_string(),
                referent => {
                    let op = relations::operation_of(referent)?;
                    names.learn(op.context(), op.name());
                    op.name().to_string()
                }
            })
        });
        self.op_names = names;
        text
    }

    /// The location of an op or a value.
    pub fn location(&mut self, node: &Node) -> String {
        self.text(|stop| {
            let location = match node.resolve(stop.snapshot()) {
                Referent::Entity(Entity::Value(value)) => value.location().map_err(Error::of)?,
                Referent::Entity(Entity::Location(location)) => location,
                referent => relations::operation_of(referent)?.location(),
            };
            Ok(stop.renderer().summary(Entity::Location(location), MAX_STORAGE).text)
        })
    }

    fn number(&mut self, node: Node) -> usize {
        *self.numbers.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    fn text(&mut self, work: impl FnOnce(&Stop) -> Result<String, Error>) -> String {
        self.at_stop(work).unwrap_or_else(|error| Line::mark(error).text)
    }
}
