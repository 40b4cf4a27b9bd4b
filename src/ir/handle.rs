//! What a C++ variable holds, given its class and its bytes.
//!
//! The variable may be uninitialised, so nothing is taken on trust and nothing is searched
//! for: garbage is turned down after a few reads. The tags of `llvm::PointerUnion`s differ
//! between releases, so they are ignored, and what lies behind the pointer decides.

use super::{
    AffineExpr, AffineMap, Attribute, Block, Context, Damage, Entity, FieldValue, IntegerSet,
    Location, NamedAttribute, Operand, OperationName, Region, Result, Snapshot, Type, Value,
    ValueKind,
};
use crate::debuginfo::Global;
use crate::layout::{Access, Container, Described, HANDLE_WORDS, HandleClass, HandleKind, names};
use crate::message::Voice;
use crate::target::Addr;

/// The bits of a pointer that may hold a tag.
const TAG: u64 = 7;
/// A longer range or vector is an uninitialised one.
const MAX_LENGTH: u64 = 1 << 28;

/// A variable. It refers to no particular stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle {
    pub class: HandleClass,
    place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    /// Its first words, which may have come from registers.
    Words([u64; HANDLE_WORDS]),
    Memory(Addr),
}

impl Handle {
    /// The variable that lies at `addr`.
    pub fn at(class: HandleClass, addr: Addr) -> Self {
        Self { class, place: Place::Memory(addr) }
    }

    /// The variable that starts with `words`, of which [`HandleClass::words`] are needed.
    pub fn from_words(class: HandleClass, words: &[u64]) -> Self {
        let words = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
        Self { class, place: Place::Words(words) }
    }

    /// The op that it points to, if that takes no reading.
    pub fn operation(self) -> Option<Addr> {
        let Place::Words([first, ..]) = self.place else { return None };
        (self.class == HandleClass::plain(HandleKind::Operation)).then_some(Addr(first))
    }

    pub fn to(kind: HandleKind, addr: Addr) -> Self {
        Self::from_words(HandleClass::plain(kind), &[addr.0])
    }
}

/// What a handle turned out to hold.
pub enum Referent<'c> {
    Entity(Entity<'c>),
    Operand(Operand<'c>),
    Named(NamedAttribute<'c>),
    OperationName(&'c OperationName),
    /// With the class that it names, where symbols say.
    TypeId(Addr, Option<String>),
    /// An affine object, or a field of a storage.
    FieldValue(&'c Context, FieldValue<'c>),
    /// Read only as far as it is walked.
    List(Box<dyn Iterator<Item = Referent<'c>> + 'c>),
    /// A number or a word that is our own.
    Word(String),
    /// After a few words, such as `before `.
    Labelled(&'static str, Box<Self>),
    /// A key and its value.
    Pair(Box<[Self; 2]>),
    Record(Vec<(&'static str, Self)>),
    Broken(Damage),
}

impl<'c> Referent<'c> {
    pub fn list(items: impl IntoIterator<Item = Self, IntoIter: 'c>) -> Self {
        Self::List(Box::new(items.into_iter()))
    }

    /// The op, block, value or the like that it stands for.
    pub fn entity(&self) -> Option<Entity<'c>> {
        match self {
            Self::Entity(entity) => Some(*entity),
            Self::Operand(operand) => Some(Entity::Value(operand.value())),
            Self::Labelled(_, inner) => inner.entity(),
            Self::Named(named) => Some(Entity::Attribute(named.value)),
            _ => None,
        }
    }
}

impl<'c> From<Result<Referent<'c>>> for Referent<'c> {
    fn from(result: Result<Self>) -> Self {
        result.unwrap_or_else(Self::Broken)
    }
}

impl Snapshot {
    pub fn referent(&self, handle: Handle) -> Referent<'_> {
        self.read(handle).into()
    }

    /// `None` if it is no handle. One of an unknown class is taken for a pointer to an object, or
    /// else for one, if it holds nothing more.
    pub fn handle_of(&self, global: &Global) -> Option<Handle> {
        let described = global.ty.clone().map(|ty| Described(self.program(), ty));
        if let Some(class) = described.as_ref().and_then(HandleClass::of) {
            return Some(Handle::at(class, global.addr));
        }
        let size = self.program().symbol_at(global.addr).map_or(8, |symbol| symbol.size);
        let word =
            |index: u64| self.recognise(self.target().pointer(global.addr + index * 8).ok()?);
        let access = match size {
            8 => Access::Words,
            _ if described.is_some() => return None,
            // An interface adds a pointer to its methods.
            16 if word(1).is_none() && !matches!(word(0), None | Some(Entity::Value(_))) => {
                Access::Words
            }
            _ => self.recognise(global.addr).map(|_| Access::Object)?,
        };
        Some(Handle::at(
            HandleClass { access, ..HandleClass::plain(HandleKind::Address) },
            global.addr,
        ))
    }

    /// The first word of a handle: the address of what it stands for, but for any tag.
    pub fn address_in(&self, handle: Handle) -> Result<Addr> {
        Ok(Addr(self.words(handle)?[0]))
    }

    fn words(&self, Handle { class, place }: Handle) -> Result<[u64; HANDLE_WORDS]> {
        let mut words = [0; HANDLE_WORDS];
        match place {
            Place::Words(given) => words = given,
            Place::Memory(addr) if class.access == Access::Object => words[0] = addr.0,
            Place::Memory(addr) => {
                for (word, index) in words.iter_mut().zip(0..class.words() as u64) {
                    *word = self.target().u64(addr + index * 8)?;
                }
            }
        }
        let direct = HandleClass { access: Access::Words, ..class };
        match class.access {
            Access::Pointer => self.words(Handle::at(direct, Addr(words[0]))),
            _ => Ok(words),
        }
    }

    fn read(&self, handle: Handle) -> Result<Referent<'_>> {
        if let Some(composite) = handle.class.composite {
            return self.composite(composite, self.address_in(handle)?);
        }
        let [first, second, _, end] = self.words(handle)?;
        let (kind, addr) = (handle.class.kind, Addr(first));
        if let Some(container) = handle.class.container {
            return self.elements(kind, container, addr, second);
        }
        let entity = |entity| Ok(Referent::Entity(entity));
        match kind {
            HandleKind::Type => entity(Entity::Type(self.ty(addr)?)),
            HandleKind::Attribute => entity(Entity::Attribute(self.attribute(addr)?)),
            HandleKind::Location => entity(Entity::Location(self.location(addr)?)),
            HandleKind::Value => entity(Entity::Value(self.value(addr)?)),
            HandleKind::Block => entity(Entity::Block(self.block(addr)?)),
            HandleKind::Region => entity(Entity::Region(self.region(addr)?)),
            HandleKind::Operation => {
                let op = self.operation(addr).ok_or_else(|| self.not_a("operation", addr))?;
                entity(Entity::Operation(op))
            }
            HandleKind::Address => {
                entity(self.recognise(addr).ok_or_else(|| self.not_a("MLIR object", addr))?)
            }
            HandleKind::Operand => self.operand(addr).map(Referent::Operand),
            HandleKind::OperationName => self
                .find("operation name", addr, 1, |cx| OperationName::at(cx, addr).ok())
                .map(Referent::OperationName),
            HandleKind::TypeId => match self.target().chunk(addr) {
                Ok(_) => Ok(Referent::TypeId(addr, self.class_of(addr))),
                Err(_) => Err(Damage::not_a("TypeID", addr)),
            },
            HandleKind::NamedAttribute => {
                let name = self.attribute(addr)?;
                let value = Attribute::new(name.context(), Addr(second));
                Ok(Referent::Named(NamedAttribute { name, value }))
            }
            HandleKind::FoldResult => {
                let addr = Addr(first & !TAG);
                (self.attribute(addr).map(Entity::Attribute))
                    .or_else(|_| self.value(addr).map(Entity::Value))
                    .map_or_else(|_| Err(self.not_a("fold result", addr)), entity)
            }
            HandleKind::AffineExpr | HandleKind::AffineMap | HandleKind::IntegerSet => {
                self.affine(kind, addr)
            }
            HandleKind::Values => self.range(Addr(first & !TAG), 0..second, false),
            HandleKind::Types => self.range(Addr(first & !TAG), 0..second, true),
            HandleKind::TypesBetween => self.range(Addr(first & !TAG), second..end, true),
            HandleKind::TypesOfArray => self.range(addr, 0..second.wrapping_sub(first) / 8, true),
        }
    }

    fn not_a(&self, what: &'static str, addr: Addr) -> Damage {
        match self.undecodable_contexts().pop() {
            Some((_, why)) if !addr.is_null() && self.contexts().next().is_none() => {
                Damage::Undecodable(why.message().spelled(Voice::Command).into())
            }
            _ => Damage::not_a(what, addr),
        }
    }

    /// What `read` makes of `addr` in a known context, or in the one that lies `hops` away.
    pub(super) fn find<'c, T>(
        &'c self,
        what: &'static str,
        addr: Addr,
        hops: u32,
        read: impl Fn(&'c Context) -> Option<T>,
    ) -> Result<T> {
        (self.contexts().find_map(&read))
            .or_else(|| (0..=hops).find_map(|hops| read(self.context_near(addr, hops)?)))
            .ok_or_else(|| self.not_a(what, addr))
    }

    fn ty(&self, addr: Addr) -> Result<Type<'_>> {
        self.find("type", addr, 0, |cx| Some(Type::new(cx, addr)).filter(|it| it.storage().is_ok()))
    }

    fn attribute(&self, addr: Addr) -> Result<Attribute<'_>> {
        let read = |cx| Some(Attribute::new(cx, addr)).filter(|it| it.storage().is_ok());
        self.find("attribute", addr, 0, read)
    }

    fn location(&self, addr: Addr) -> Result<Location<'_>> {
        let read = |cx| Attribute::new(cx, addr).storage().ok().map(|_| Location::new(cx, addr));
        self.find("location", addr, 0, read)
    }

    fn value(&self, addr: Addr) -> Result<Value<'_>> {
        // One of the two may be what is broken about it.
        let holds = |it: &Value| it.ty().and_then(Type::storage).is_ok() || it.kind().is_ok();
        self.find("value", addr, 2, |cx| Some(Value::new(cx, addr)).filter(holds))
    }

    pub(super) fn operand(&self, addr: Addr) -> Result<Operand<'_>> {
        let is_owned = |operand: &Operand| {
            let operands = operand.owner().and_then(|owner| owner.operands());
            operands.is_ok_and(|operands| operands.flatten().any(|it| it == *operand))
        };
        self.find("operand", addr, 2, |cx| Operand::at(cx, addr).ok().filter(is_owned))
    }

    fn block(&self, addr: Addr) -> Result<Block<'_>> {
        let holds = |block: &Block| match block.operations().next() {
            Some(Ok(first)) => first.block() == Some(*block),
            Some(Err(_)) => block.parent().ok().flatten().is_some_and(|region| {
                region.parent_op().is_ok() && region.blocks().flatten().any(|it| it == *block)
            }),
            None => block.arguments().is_ok() && block.parent_op().is_ok(),
        };
        self.find("block", addr, 3, |cx| Some(Block::new(cx, addr)).filter(holds))
    }

    pub(super) fn region(&self, addr: Addr) -> Result<Region<'_>> {
        let holds = |region: &Region| match (region.parent_op(), region.blocks().next()) {
            (Ok(Some(op)), _) => op.regions().is_ok_and(|regions| regions.contains(region)),
            (Ok(None), None) => true,
            (Ok(None), Some(Ok(first))) => first.parent() == Ok(Some(*region)),
            _ => false,
        };
        self.find("region", addr, 3, |cx| Some(Region::new(cx, addr)).filter(holds))
    }

    fn affine(&self, kind: HandleKind, addr: Addr) -> Result<Referent<'_>> {
        let read = |cx| {
            let field_value = match kind {
                HandleKind::AffineMap => FieldValue::AffineMap(AffineMap::at(cx, addr).ok()?),
                HandleKind::IntegerSet => {
                    let set = IntegerSet::at(cx, addr).ok()?;
                    set.constraints.first()?.0.kind().ok().map(|_| FieldValue::IntegerSet(set))?
                }
                _ => Some(AffineExpr::new(cx, addr))
                    .filter(|expr| expr.kind().is_ok())
                    .map(FieldValue::AffineExpr)?,
            };
            Some(Referent::FieldValue(cx, field_value))
        };
        let what = match kind {
            HandleKind::AffineMap => "affine map",
            HandleKind::IntegerSet => "integer set",
            _ => "affine expr",
        };
        (self.contexts().find_map(read))
            .or_else(|| read(self.context_at(self.affine_context(kind, addr)?)?))
            .ok_or_else(|| self.not_a(what, addr))
    }

    /// Affine objects point to their context and to no dialect. Trying an address for a context
    /// is costly, so the object must first look like one of its kind.
    fn affine_context(&self, kind: HandleKind, addr: Addr) -> Option<Addr> {
        let field = |class: &str, name: &str| {
            let class = *self.catalog.variants(class).first()?;
            Some(class.slot(name)?.get(&self.target().bytes(addr, class.size as usize).ok()?))
        };
        let (class, small, limit) = match kind {
            HandleKind::IntegerSet => {
                let class = *self.catalog.variants(names::INTEGER_SET).first()?;
                let constraints =
                    self.target().pointer(addr + class.offset("constraints")?).ok()?;
                let first = self.target().pointer(constraints).ok()?;
                return self.affine_context(HandleKind::AffineExpr, first);
            }
            HandleKind::AffineMap => (names::AFFINE_MAP, "numSymbols", 1 << 12),
            _ => (names::AFFINE_EXPR, "kind", 8),
        };
        field(class, small).filter(|&number| number < limit)?;
        field(class, "context").map(Addr)
    }

    fn elements(
        &self,
        kind: HandleKind,
        container: Container,
        first: Addr,
        length: u64,
    ) -> Result<Referent<'_>> {
        let (count, capacity) = match container.has_capacity {
            true => crate::layout::llvm::length_and_capacity(length),
            false => (length, length),
        };
        if count > capacity.min(MAX_LENGTH) {
            return Err(Damage::Length(count));
        }
        let class = HandleClass { access: container.element, ..HandleClass::plain(kind) };
        let at = move |index: u64| first + index.wrapping_mul(container.stride);
        if let Some(last) = count.checked_sub(1) {
            self.target().chunk(first).and(self.target().chunk(at(last)))?;
        }
        Ok(Referent::list((0..count).map(move |index| self.referent(Handle::at(class, at(index))))))
    }

    /// Part of a range whose base is an operand, a result, or an array of values or types.
    pub(super) fn range(
        &self,
        base: Addr,
        part: std::ops::Range<u64>,
        as_types: bool,
    ) -> Result<Referent<'_>> {
        let count = part.end.wrapping_sub(part.start);
        if count == 0 {
            return Ok(Referent::list([]));
        } else if count > MAX_LENGTH || part.start > MAX_LENGTH {
            return Err(Damage::Length(count));
        }
        self.target().chunk(base)?;
        let shown = move |value| match as_types {
            true => Value::ty(value).map(Entity::Type),
            false => Ok(Entity::Value(value)),
        };
        let (start, len) = (part.start as usize, count as usize);
        let of_owner = |values: Vec<_>| match values.get(start..start + len) {
            Some(values) => {
                let referent =
                    |value: &Result<_>| value.clone().and_then(shown).map(Referent::Entity).into();
                Ok(Referent::list(values.iter().map(referent).collect::<Vec<Referent>>()))
            }
            None => Err(Damage::Length(count)),
        };
        if let Ok(first) = self.operand(base) {
            let rest = first.owner()?.operands()?.skip_while(|it| it.as_ref().ok() != Some(&first));
            return of_owner(rest.take(start + len).map(|it| Ok(it?.value())).collect());
        }
        if let Ok(ValueKind::Result { owner, index }) = self.value(base).and_then(Value::kind) {
            let rest = owner.results()?.skip(index as usize);
            return of_owner(rest.take(start + len).map(Ok).collect());
        }
        self.target().chunk(base + (part.end - 1) * 8)?;
        let element = move |index: u64| {
            let addr = self.target().pointer(base + index * 8)?;
            match as_types {
                true => (self.ty(addr).map(Entity::Type))
                    .or_else(|damage| shown(self.value(addr).or(Err(damage))?)),
                false => shown(self.value(addr)?),
            }
        };
        Ok(Referent::list(part.map(move |index| element(index).map(Referent::Entity).into())))
    }
}
