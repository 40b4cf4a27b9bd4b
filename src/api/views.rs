//! The IR's structure, under MLIR's names.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::{Attribute, Cause, Location, Object, Result, Stop, Type};
use crate::escape::printable;
use crate::ir::{self, Context, Damage, Entity, NamedAttribute, ValueKind};
use crate::target::Addr;

/// What finds a view again, for an owner that cannot borrow its stop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    context: Addr,
    pub addr: Addr,
}

impl Key {
    pub fn of(cx: &Context, addr: Addr) -> Self {
        Self { context: cx.addr(), addr }
    }
}

pub(crate) trait View<'s>: Sized {
    fn key(self) -> Key;
    fn from_key(stop: &'s Stop, key: Key) -> Result<Self>;
}

/// Gives each view what all have. `$read` makes the inner one from a context and an address.
macro_rules! views {
    ($($view:ident $read:expr,)*) => {$(
        impl<'s> $view<'s> {
            pub(super) fn new(stop: &'s Stop, inner: ir::$view<'s>) -> Self {
                Self { stop, inner }
            }

            /// Where it lies in the process, which [`Stop::object_at`] takes.
            pub fn address(self) -> u64 {
                self.inner.addr().0
            }
        }

        impl<'s> View<'s> for $view<'s> {
            fn key(self) -> Key {
                Key::of(Entity::$view(self.inner).context(), self.inner.addr())
            }

            fn from_key(stop: &'s Stop, key: Key) -> Result<Self> {
                let read: fn(&'s Context, Addr) -> ir::Result<ir::$view<'s>> = $read;
                let cx = stop.snapshot().context_at(key.context);
                let cx = cx.ok_or(Damage::Invalid("context", key.context));
                Ok(Self::new(stop, cx.and_then(|cx| read(cx, key.addr)).map_err(Cause::public)?))
            }
        }

        impl<'s> From<$view<'s>> for Object<'s> {
            fn from(view: $view<'s>) -> Self {
                Self::new(view.stop, Entity::$view(view.inner))
            }
        }

        /// Whether both are the same object of the same stop.
        impl PartialEq for $view<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.address() == other.address() && std::ptr::eq(self.stop, other.stop)
            }
        }

        impl Eq for $view<'_> {}

        impl Hash for $view<'_> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.address().hash(state);
            }
        }

        /// All of its text, without the last newline.
        impl fmt::Display for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&Object::from(*self), f)
            }
        }

        /// Its summary.
        impl fmt::Debug for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&Object::from(*self), f)
            }
        }
    )*};
}

views! {
    Operation ir::Operation::at,
    Region |cx, addr| Ok(ir::Region::new(cx, addr)),
    Block |cx, addr| Ok(ir::Block::new(cx, addr)),
    Value |cx, addr| Ok(ir::Value::new(cx, addr)),
    Type |cx, addr| Ok(ir::Type::new(cx, addr)),
    Attribute |cx, addr| Ok(ir::Attribute::new(cx, addr)),
    Location |cx, addr| Ok(ir::Location::new(cx, addr)),
}

/// The public views of what `read` gives, unless any of it is damaged.
fn each<'s, I: IntoIterator<Item = ir::Result<T>>, T, V>(
    stop: &'s Stop,
    view: fn(&'s Stop, T) -> V,
    read: impl FnOnce() -> ir::Result<I>,
) -> Result<Vec<V>> {
    let items = read().map_err(Cause::public)?.into_iter();
    items.map(|item| Ok(view(stop, item.map_err(Cause::public)?))).collect()
}

fn passed_over(stop: &Stop) -> impl Fn(Damage) + Copy {
    move |_| stop.warn("a walk is incomplete: it passed over ops that cannot be read".into())
}

/// An `mlir::Operation`.
///
/// Like every view it is a cheap copy of an address, and reads the process when asked. Since any
/// of that memory may be damaged, most questions can fail.
///
/// ```no_run
/// # let process = irdump::Process::open("core", &irdump::OpenOptions::new())?;
/// # let stop = process.stop()?;
/// for op in stop.roots(irdump::Roots::Main)?[0].walk() {
///     for result in op.results()? {
///         if result.users()?.is_empty() {
///             println!("unused {} from {} at {}", result.ty()?, op.name(), op.location());
///         }
///     }
/// }
/// # Ok::<(), irdump::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Operation<'s> {
    stop: &'s Stop,
    pub(super) inner: ir::Operation<'s>,
}

impl<'s> Operation<'s> {
    /// Such as `arith.addi`. Like all names here, it is escaped if a terminal would act on it.
    pub fn name(self) -> String {
        self.inner.name().to_string()
    }

    /// Where in the source it comes from.
    pub fn location(self) -> Location<'s> {
        Location::new(self.stop, self.inner.location())
    }

    /// The symbol that it defines, without the `@`.
    pub fn symbol_name(self) -> Option<String> {
        self.inner.symbol_name().map(printable)
    }

    /// Its attributes with their names: those that it keeps as properties, then the others.
    /// Properties that are no attributes, such as segment sizes, are only in its text.
    pub fn attributes(self) -> Result<Vec<(String, Attribute<'s>)>> {
        let inherent = self.stop.renderer().inherent_attributes(self.inner);
        let discardable = self.inner.attributes().as_dictionary();
        let all = inherent.and_then(|inherent| Ok([inherent, discardable?].concat()));
        named(self.stop, all.map_err(Cause::public)?)
    }

    /// The one of its [`attributes`](Self::attributes) that has this name.
    pub fn attribute(self, name: &str) -> Result<Option<Attribute<'s>>> {
        Ok(self.attributes()?.into_iter().find(|(key, _)| key == name).map(|(_, value)| value))
    }

    /// The values that it uses.
    pub fn operands(self) -> Result<Vec<Value<'s>>> {
        each(self.stop, Value::new, || Ok(self.inner.operands()?.map(|it| Ok(it?.value()))))
    }

    /// The values that it defines.
    pub fn results(self) -> Result<Vec<Value<'s>>> {
        each(self.stop, Value::new, || Ok(self.inner.results()?.map(Ok)))
    }

    /// The regions that it holds.
    pub fn regions(self) -> Result<Vec<Region<'s>>> {
        each(self.stop, Region::new, || Ok(self.inner.regions()?.into_iter().map(Ok)))
    }

    /// The blocks that it may branch to.
    pub fn successors(self) -> Result<Vec<Block<'s>>> {
        each(self.stop, Block::new, || Ok(self.inner.successors()?.map(|it| Ok(it?.block()))))
    }

    /// The block that holds it. `None` if it is a root.
    pub fn block(self) -> Option<Block<'s>> {
        self.inner.block().map(|block| Block::new(self.stop, block))
    }

    /// The op around it. `None` if it is a root.
    pub fn parent(self) -> Result<Option<Self>> {
        Self::around(self.stop, self.inner.parent())
    }

    /// Itself and every op inside it, in the order of the text. It passes over what cannot be
    /// read, with a warning; [`Stop::check`] says what that is.
    pub fn walk(self) -> impl Iterator<Item = Self> + use<'s> {
        self.inner.walk_noting(passed_over(self.stop)).map(move |op| Self::new(self.stop, op))
    }

    /// The ops at or in it that define `symbol`: `main`, `@main` or `@outer::@inner`.
    pub fn find_symbol(self, symbol: impl AsRef<[u8]>) -> Vec<Self> {
        let found = self.inner.find_symbol(symbol.as_ref());
        found.into_iter().map(|op| Self::new(self.stop, op)).collect()
    }

    fn around(stop: &'s Stop, op: ir::Result<Option<ir::Operation<'s>>>) -> Result<Option<Self>> {
        Ok(op.map_err(Cause::public)?.map(|op| Self::new(stop, op)))
    }
}

pub(super) fn named<'s>(
    stop: &'s Stop,
    entries: Vec<NamedAttribute<'s>>,
) -> Result<Vec<(String, Attribute<'s>)>> {
    let entry = |NamedAttribute { name, value }| {
        Ok((printable(name.as_string().map_err(Cause::public)?), Attribute::new(stop, value)))
    };
    entries.into_iter().map(entry).collect()
}

/// An `mlir::Region`.
#[derive(Clone, Copy)]
pub struct Region<'s> {
    stop: &'s Stop,
    inner: ir::Region<'s>,
}

impl<'s> Region<'s> {
    /// Its blocks, the entry block first.
    pub fn blocks(self) -> Result<Vec<Block<'s>>> {
        each(self.stop, Block::new, || Ok(self.inner.blocks()))
    }

    /// The ops of all its blocks. It passes over what cannot be read, with a warning.
    pub fn operations(self) -> impl Iterator<Item = Operation<'s>> + use<'s> {
        let ops = self.inner.operations_noting(passed_over(self.stop));
        ops.map(move |op| Operation::new(self.stop, op))
    }

    /// The op that holds it. `None` while it is being built.
    pub fn parent_op(self) -> Result<Option<Operation<'s>>> {
        Operation::around(self.stop, self.inner.parent_op())
    }
}

/// An `mlir::Block`.
#[derive(Clone, Copy)]
pub struct Block<'s> {
    stop: &'s Stop,
    inner: ir::Block<'s>,
}

impl<'s> Block<'s> {
    /// The values that it takes.
    pub fn arguments(self) -> Result<Vec<Value<'s>>> {
        each(self.stop, Value::new, || Ok(self.inner.arguments()?.into_iter().map(Ok)))
    }

    /// Its ops in order, with an error in place of each that cannot be read.
    pub fn operations(self) -> impl Iterator<Item = Result<Operation<'s>>> + use<'s> {
        let view = move |op| Operation::new(self.stop, op);
        self.inner.operations().map(move |op| op.map(view).map_err(Cause::public))
    }

    /// The region that holds it. `None` if it is detached.
    pub fn parent(self) -> Result<Option<Region<'s>>> {
        Ok(self.inner.parent().map_err(Cause::public)?.map(|it| Region::new(self.stop, it)))
    }

    /// The op around it. `None` if it, or its region, is detached.
    pub fn parent_op(self) -> Result<Option<Operation<'s>>> {
        Operation::around(self.stop, self.inner.parent_op())
    }
}

/// An `mlir::Value`: an op's result or a block's argument.
#[derive(Clone, Copy)]
pub struct Value<'s> {
    stop: &'s Stop,
    inner: ir::Value<'s>,
}

impl<'s> Value<'s> {
    /// Its type.
    pub fn ty(self) -> Result<Type<'s>> {
        Ok(Type::new(self.stop, self.inner.ty().map_err(Cause::public)?))
    }

    /// Where in the source it comes from.
    pub fn location(self) -> Result<Location<'s>> {
        Ok(Location::new(self.stop, self.inner.location().map_err(Cause::public)?))
    }

    /// The op whose result it is. `None` for a block's argument.
    pub fn defining_op(self) -> Result<Option<Operation<'s>>> {
        Ok(match self.inner.kind().map_err(Cause::public)? {
            ValueKind::Result { owner, .. } => Some(Operation::new(self.stop, owner)),
            ValueKind::Argument { .. } => None,
        })
    }

    /// The block whose argument it is, or that holds its op. `None` if that op is detached.
    pub fn parent_block(self) -> Result<Option<Block<'s>>> {
        let block = match self.inner.kind().map_err(Cause::public)? {
            ValueKind::Result { owner, .. } => owner.block(),
            ValueKind::Argument { owner, .. } => Some(owner),
        };
        Ok(block.map(|block| Block::new(self.stop, block)))
    }

    /// The op of each use, the latest use first.
    pub fn users(self) -> Result<Vec<Operation<'s>>> {
        each(self.stop, Operation::new, || Ok(self.inner.uses().map(|it| it?.owner())))
    }
}
