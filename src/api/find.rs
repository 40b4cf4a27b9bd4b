//! Finding IR: the roots, and what a name or an address stands for.

use std::fmt;

use super::{
    Attribute, Block, Cause, Error, ErrorKind, Key, Location, Operation, Region, Result, Stop,
    Type, Value, View,
};
use crate::discover::{Root, RootKind, find_roots};
use crate::ir::{Entity, Handle, Referent};
use crate::layout::HandleKind;
use crate::message::{Message, Term, message};
use crate::target::Addr;

/// Which of the ops that have no parent are meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Roots {
    /// The one that the process was working on, and the top-level ones. Detached ops stand in
    /// where there are none of those.
    #[default]
    Main,
    /// Detached ops and MLIR's internal modules too.
    All,
    /// The one with this index among [`Roots::All`].
    Nth(usize),
}

pub(super) struct FoundRoot {
    key: Key,
    kind: RootKind,
    is_current: bool,
}

impl Stop {
    /// The live ops that have no parent: the one that was being worked on first, then by size.
    /// The list is never empty. The first call searches the whole heap.
    pub fn roots(&self, which: Roots) -> Result<Vec<Operation<'_>>> {
        let roots = self.all_roots()?;
        let is_chosen = |(index, root): &(usize, &Root)| match which {
            Roots::Main => root.is_shown(&roots),
            Roots::All => true,
            Roots::Nth(number) => *index == number,
        };
        let is_left_out = |root: &Root| root.is_pattern_set() && !root.is_shown(&roots);
        if matches!(which, Roots::Main) && roots.iter().any(is_left_out) {
            let what = "modules of PDL patterns are taken for MLIR's own, and left out; ";
            self.warn(message![what, Term::All]);
        }
        let chosen = roots.iter().enumerate().filter(is_chosen);
        let chosen: Vec<_> = chosen.map(|(_, root)| Operation::new(self, root.op)).collect();
        match which {
            _ if !chosen.is_empty() => Ok(chosen),
            Roots::Nth(number) => Err(self.not_found(message![
                format!("there is no root {number}; "),
                Term::Roots,
                format!(" lists 0 to {}", roots.len() - 1),
            ])),
            _ => {
                Err(self.not_found(message!["only MLIR's internal modules are alive; ", Term::All]))
            }
        }
    }

    /// The ops in those roots that define `symbol`: `main`, `@main` or `@outer::@inner`. The list
    /// is never empty.
    pub fn find_symbol(
        &self,
        symbol: impl AsRef<[u8]>,
        roots: Roots,
    ) -> Result<Vec<Operation<'_>>> {
        let symbol = symbol.as_ref();
        let roots = self.roots(roots)?;
        let found: Vec<_> = roots.iter().flat_map(|root| root.find_symbol(symbol)).collect();
        let (wanted, known) = (String::from_utf8_lossy(symbol), || {
            roots.iter().flat_map(|root| root.walk()).filter_map(|op| op.symbol_name())
        });
        self.settled(match found.is_empty() {
            false => Ok(found),
            true => Err(self.not_found(message![
                "no op defines the symbol ",
                &*wanted,
                "; a nested one is @outer::@inner, and ",
                Term::Symbols,
                " shows them all",
                crate::near_miss::did_you_mean(wanted.trim_start_matches('@'), known()),
            ])),
        })
    }

    /// The op in [`Roots::Main`] that defines `symbol`, if just one does.
    pub fn symbol(&self, symbol: impl AsRef<[u8]>) -> Result<Operation<'_>> {
        match &self.find_symbol(&symbol, Roots::Main)?[..] {
            &[op] => Ok(op),
            ops => {
                let (count, symbol) = (ops.len(), String::from_utf8_lossy(symbol.as_ref()));
                let cure = "give a longer path, such as @outer::@inner, or one address";
                let problem = format!("{count} ops define {symbol}; {cure}");
                Err(ambiguous(problem, ops.iter().map(|op| Addr(op.address()))))
            }
        }
    }

    /// What lies at `address`, judged from memory alone.
    pub fn object_at(&self, address: u64) -> Option<Object<'_>> {
        self.told(self.snapshot().recognise(Addr(address))).map(|entity| Object::new(self, entity))
    }

    /// What `name` stands for: a `@symbol` that one op defines, a `0x` address, or the qualified
    /// name of a global variable that holds any of MLIR's handles.
    pub fn find(&self, name: impl AsRef<[u8]>) -> Result<Object<'_>> {
        let text = String::from_utf8_lossy(name.as_ref());
        self.settled(match name.as_ref() {
            symbol @ [b'@', ..] => self.symbol(symbol).map(Object::from),
            [b'0'..=b'9', ..] => match text.parse() {
                Ok(addr) => Ok(Object::held(self, addr, Handle::to(HandleKind::Address, addr))),
                Err(why) => Err(Error::new(ErrorKind::InvalidInput, format!("{text}: {why}"))),
            },
            _ => self.global(&text),
        })
    }

    fn global(&self, name: &str) -> Result<Object<'_>> {
        let snapshot = self.snapshot();
        let global = snapshot.program().global(name).ok_or_else(|| {
            not_found(format!(
                "no global variable is named {name}; give its qualified C++ name, a 0x address, or a @symbol of the IR"
            ))
        })?;
        if let places @ [_, _, ..] = &snapshot.program().namesakes(&global)[..] {
            let count = places.len();
            return Err(ambiguous(
                format!(
                    "{count} static variables are named {name}; give the address that one holds"
                ),
                places.iter().filter_map(|&at| snapshot.target().pointer(at).ok()),
            ));
        }
        let handle = snapshot.handle_of(&global).ok_or_else(|| {
            let class = global.ty.as_ref().map(|ty| format!("a {}, which is", ty.name()));
            let class = class.unwrap_or("without DWARF, and by its size".into());
            not_found(format!(
                "{name} is {class} no MLIR handle; give the 0x address that one holds"
            ))
        })?;
        let addr = snapshot.address_in(handle).map_err(|damage| {
            Error::new(ErrorKind::Damaged, format!("cannot read the variable {name}: {damage}"))
        })?;
        Ok(Object::held(self, addr, handle))
    }

    pub(super) fn all_roots(&self) -> Result<Vec<Root<'_>>> {
        if self.roots.get().is_none() {
            let found = find_roots(self.snapshot(), self.current().map(|op| op.inner));
            let keep = |&Root { op, kind, is_current }: &Root| FoundRoot {
                key: Key::of(op.context(), op.addr()),
                kind,
                is_current,
            };
            let kept = found.map(|roots| _ = self.roots.set(roots.iter().map(keep).collect()));
            self.settled(kept.map_err(Cause::public))?;
        }
        let root = |&FoundRoot { key, kind, is_current }| {
            Ok(Root { op: Operation::from_key(self, key)?.inner, kind, is_current })
        };
        self.roots.get().into_iter().flatten().map(root).collect()
    }
}

fn not_found(message: impl Into<Message>) -> Error {
    Error::new(ErrorKind::NotFound, message)
}

fn ambiguous(problem: String, choices: impl Iterator<Item = Addr>) -> Error {
    const SHOWN: usize = 16;
    let choices: Vec<_> = choices.take(SHOWN).map(|addr| addr.to_string()).collect();
    Error::new(ErrorKind::Ambiguous, format!("{problem}: {}", choices.join(", ")))
}

/// Anything that can be printed: one of the views, or whatever a C++ variable holds, such as a
/// range, an affine map or a null handle.
#[derive(Clone, Copy)]
pub struct Object<'s> {
    stop: &'s Stop,
    addr: Addr,
    content: Content<'s>,
}

#[derive(Clone, Copy)]
enum Content<'s> {
    Entity(Entity<'s>),
    Held(Handle),
}

macro_rules! downcasts {
    ($($method:ident $view:ident $doc:literal,)*) => {$(
        #[doc = $doc]
        pub fn $method(self) -> Option<$view<'s>> {
            match self.entity()? {
                Entity::$view(inner) => Some($view::new(self.stop, inner)),
                _ => None,
            }
        }
    )*};
}

impl<'s> Object<'s> {
    pub(super) fn new(stop: &'s Stop, entity: Entity<'s>) -> Self {
        Self { stop, addr: entity.addr(), content: Content::Entity(entity) }
    }

    fn held(stop: &'s Stop, addr: Addr, handle: Handle) -> Self {
        Self { stop, addr, content: Content::Held(handle) }
    }

    /// Where it lies in the process.
    pub fn address(self) -> u64 {
        self.addr.0
    }

    /// `operation`, `region`, `block`, `value`, `type`, `attribute` or `location`, if it is one.
    pub fn kind(self) -> Option<&'static str> {
        self.entity().map(Entity::kind_name)
    }

    downcasts! {
        as_operation Operation "The op that it is.",
        as_region Region "The region that it is.",
        as_block Block "The block that it is.",
        as_value Value "The value that it is, or that it uses if it is an `OpOperand`.",
        as_type Type "The type that it is.",
        as_attribute Attribute "The attribute that it is, or holds if it is a `NamedAttribute`.",
        as_location Location "The location that it is.",
    }

    pub(super) fn entity(self) -> Option<Entity<'s>> {
        self.referent().entity()
    }

    pub(super) fn referent(self) -> Referent<'s> {
        match self.content {
            Content::Entity(entity) => Referent::Entity(entity),
            Content::Held(handle) => self.stop.snapshot().referent(handle),
        }
    }
}

/// All of its text, without the last newline.
impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        let printed = self.stop.print(*self, super::PrintOptions::new(), &mut text);
        f.write_str(&String::from_utf8_lossy(text.trim_ascii_end()))?;
        printed.map_or_else(|why| f.write_str(&crate::print::Line::mark(why).text), |_| Ok(()))
    }
}

/// Its summary.
impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDTH: usize = 100;
        f.write_str(&self.stop.summary(*self, WIDTH).0)
    }
}
