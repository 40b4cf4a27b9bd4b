//! What a container, a builder, an iterator or the like holds.
//!
//! It may be uninitialised. So a table must hold as many entries as it says, and a place must be
//! one in a sound block.

use super::{
    Block, Damage, Entity, FieldValue, Float, Handle, Integer, Operand, Operation, OperationState,
    Referent, Result, Snapshot,
};
use crate::layout::composites::{self as layout, Composite, Entry, Part, UseAs};
use crate::layout::llvm::{self, Containers, DenseMap};
use crate::layout::{Access, Container, HandleClass, HandleKind};
use crate::target::Addr;

/// A larger table is taken for an uninitialised one.
const MAX_BUCKETS: u64 = 1 << 16;

fn operation(op: Operation<'_>) -> Referent<'_> {
    Referent::Entity(Entity::Operation(op))
}

fn block(block: Block<'_>) -> Referent<'_> {
    Referent::Entity(Entity::Block(block))
}

/// Empty and erased buckets have keys near the top of the address space.
fn is_key(key: Addr) -> bool {
    key.0 >> 56 != 0xff
}

/// Reads in the way that is known, or else in the first that the object bears out.
fn as_laid_out<T>(known: Option<Containers>, read: impl Fn(Containers) -> Result<T>) -> Result<T> {
    let [first, second] = Containers::ALL;
    known.map_or_else(|| read(first).or_else(|_| read(second)), &read)
}

impl Snapshot {
    pub(super) fn composite(&self, class: Composite, addr: Addr) -> Result<Referent<'_>> {
        let target = self.target();
        let word = |index: u64| target.pointer(addr + index * 8);
        let field = |offset: u32| addr + u64::from(offset);
        Ok(match class {
            Composite::Table { at, containers, entry } => {
                let read =
                    |containers: Containers| self.buckets(containers.fields(field(at)), entry);
                self.entries(entry, as_laid_out(containers, read)?)
            }
            Composite::SmallTable { at, entry, inline } => {
                self.entries(entry, self.small_buckets(field(at), entry, inline)?)
            }
            Composite::Vector { at, entry } => {
                let (count, capacity) = llvm::length_and_capacity(target.u64(field(at) + 8)?);
                let first = target.pointer(field(at))?;
                if count > capacity || count > 0 && target.chunk(first).is_err() {
                    return Err(Damage::Length(count));
                }
                self.entries(entry, (0..count).map(move |n| first + n * u64::from(entry.stride)))
            }
            Composite::PointerSet { element } => {
                let entry = Entry { key: element, value: None, stride: 8 };
                self.entries(entry, self.pointer_slots(addr)?)
            }
            Composite::Mapping { tables, containers } => {
                let kinds = [HandleKind::Value, HandleKind::Block, HandleKind::Operation];
                let all = as_laid_out(containers, |containers| {
                    let mut all = Vec::new();
                    for (index, kind) in (0..u64::from(tables)).zip(kinds) {
                        let entry = Entry::of_pointers(kind, kind);
                        let at = containers.fields(addr + index * containers.dense_map_size());
                        all.extend(self.buckets(at, entry)?.into_iter().map(|at| (entry, at)));
                    }
                    Ok(all)
                })?;
                Referent::list(all.into_iter().map(|(entry, at)| self.entry(entry, at)))
            }
            Composite::Member { at, part } => self.part(part, field(at)),
            Composite::FailureOr { flag, part } => match target.array(field(flag))? {
                [0] => Referent::Word("failure".into()),
                [1] => self.part(part, addr),
                _ => return Err(Damage::Invalid("FailureOr", addr)),
            },
            Composite::LogicalResult => match target.array(addr)? {
                [0] => Referent::Word("failure".into()),
                [1] => Referent::Word("success".into()),
                _ => return Err(Damage::Invalid("LogicalResult", addr)),
            },
            Composite::Builder => self.builder(addr).ok_or(Damage::Invalid("builder", addr))?,
            Composite::InsertPoint => self.insertion_point(addr)?,
            Composite::OperationState => self.operation_state(addr)?,
            Composite::MutableOperands => {
                let owner = word(0)?;
                let op = self.operation(owner).ok_or(Damage::not_a("operation", owner))?;
                let (start, len) =
                    (target.u32(addr + 8)? as usize, target.u32(addr + 12)? as usize);
                let operands = op.operands()?;
                if start + len > operands.len() {
                    return Err(Damage::Length(len as u64));
                }
                Referent::list(
                    operands.skip(start).take(len).map(|it| it.map(Referent::Operand).into()),
                )
            }
            Composite::Integer => {
                let cx = self.any_context("APInt", addr)?;
                let integer = Integer::read(cx, addr)?;
                let (value, width) = (integer.value(integer.width > 1), integer.width);
                match width {
                    ..=4096 => Referent::Word(format!("{value} : i{width}")),
                    _ => Referent::FieldValue(cx, FieldValue::Integer(integer)),
                }
            }
            Composite::Float => {
                let cx = self.any_context("APFloat", addr)?;
                Referent::FieldValue(cx, FieldValue::Float(Float::read(cx, addr, None)?))
            }
            Composite::OpIterator { at } => match self.position(target.pointer(field(at))?)? {
                Ok(op) => operation(op),
                Err(end) => Referent::Labelled("the end of ", Box::new(block(end))),
            },
            Composite::BlockIterator => self.block_at_node(word(0)?)?,
            Composite::OpRange => {
                let (first, end) = (self.position(word(0)?)?.ok(), self.position(word(1)?)?.ok());
                let mut seen = rustc_hash::FxHashSet::default();
                let ops = std::iter::successors(first, |op| op.next());
                Referent::list(
                    ops.take_while(move |&op| Some(op) != end && seen.insert(op.addr()))
                        .map(operation),
                )
            }
            Composite::RegionOpRange => {
                let at = addr + u64::from(layout::REGION_ITERATOR_OP);
                let first = target.pointer(at)?;
                let end = target.pointer(at + layout::REGION_ITERATOR_SIZE)?;
                let ops =
                    self.region(word(0)?)?.operations().skip_while(move |op| op.addr() != first);
                Referent::list(ops.take_while(move |op| op.addr() != end).map(operation))
            }
            Composite::OpList => {
                let holder = self.position(addr)?.err().ok_or(Damage::Invalid("list", addr))?;
                Referent::list(holder.operations().map(|op| op.map(operation).into()))
            }
            Composite::BlockList => {
                Referent::list(self.region(addr)?.blocks().map(|it| it.map(block).into()))
            }
            Composite::Uses(shown) if word(0)?.is_null() => uses([], shown),
            Composite::Uses(shown) => {
                let (first, end) = (self.operand(word(0)?)?, word(1)?);
                let rest = first.value().uses().skip_while(move |it| *it != Ok(first));
                uses(
                    rest.take_while(move |it| !it.as_ref().is_ok_and(|it| it.addr() == end)),
                    shown,
                )
            }
            // An iterator over the results, their end, and the use.
            Composite::ResultUses(shown) if word(1)? == word(3)? => uses([], shown),
            Composite::ResultUses(shown) => {
                let first = self.operand(word(4)?)?;
                let results = self.range(word(0)?, word(1)?.0..word(3)?.0, false)?;
                let Referent::List(results) = results else { return Ok(results) };
                let values = results.filter_map(|it| match it {
                    Referent::Entity(Entity::Value(value)) => Some(value),
                    _ => None,
                });
                uses(values.flat_map(|it| it.uses()).skip_while(move |it| *it != Ok(first)), shown)
            }
        })
    }

    fn part(&self, part: Part, at: Addr) -> Referent<'_> {
        match part {
            Part::Handle(kind, container) => {
                self.referent(Handle::at(HandleClass { container, ..HandleClass::plain(kind) }, at))
            }
            Part::Integer { bytes, is_signed } => match self.target().bytes(at, bytes.into()) {
                Ok(bytes) => {
                    let integer =
                        Integer { width: 8 * bytes.len() as u32, bytes: bytes[..].into() };
                    Referent::Word(integer.value(is_signed).to_string())
                }
                Err(fault) => Referent::Broken(fault.into()),
            },
        }
    }

    fn entry(&self, entry: Entry, at: Addr) -> Referent<'_> {
        let key = self.part(entry.key, at);
        match entry.value {
            Some((offset, value)) if !matches!(key, Referent::Broken(_)) => {
                Referent::Pair(Box::new([key, self.part(value, at + u64::from(offset))]))
            }
            _ => key,
        }
    }

    fn entries<'c>(
        &'c self,
        entry: Entry,
        places: impl IntoIterator<Item = Addr, IntoIter: 'c>,
    ) -> Referent<'c> {
        Referent::list(places.into_iter().map(move |at| self.entry(entry, at)))
    }

    /// The buckets in use of the `DenseMap` whose fields are at `at`.
    fn buckets(&self, at: Addr, entry: Entry) -> Result<Vec<Addr>> {
        let target = self.target();
        if target.pointer(at)?.is_null() && target.u64(at + 8)? == 0 {
            return Ok(Vec::new());
        }
        let mut readings = DenseMap::readings(target, at).filter_map(|table| {
            let buckets: Vec<_> = table.buckets(target, u64::from(entry.stride) / 8).collect();
            (buckets.len() == table.entries).then_some(buckets)
        });
        readings.next().ok_or(Damage::Invalid("hash table", at))
    }

    fn small_buckets(&self, at: Addr, entry: Entry, inline: u32) -> Result<Vec<Addr>> {
        let target = self.target();
        let (flags, storage) = (target.u32(at)?, at + 8);
        let (first, count) = match flags & 1 {
            1 => (storage, inline),
            _ => (target.pointer(storage)?, target.u32(storage + 8)?),
        };
        let used = self.slots(first, count.into(), entry.stride.into())?;
        let is_whole = used.len() == (flags >> 1) as usize;
        is_whole.then_some(used).ok_or(Damage::Invalid("hash table", at))
    }

    /// Those in use of a `SmallPtrSet`'s. While it is small, only the first few are initialised.
    fn pointer_slots(&self, set: Addr) -> Result<Vec<Addr>> {
        const INLINE_WITHIN: u64 = 32;
        let target = self.target();
        // clang only declares the base that has the fields. The first always points somewhere.
        let has_epoch = !target.is_mapped(target.pointer(set)?);
        let mut at = Containers { has_epoch }.fields(set);
        // Until LLVM 20 a pointer to the inline array came first, where now there are two counts.
        if target.chunk(target.pointer(at + 8)?).is_ok()
            && target.pointer(at)? - at == INLINE_WITHIN
        {
            at = at + 8;
        }
        let (first, size, used) = (target.pointer(at)?, target.u32(at + 8)?, target.u32(at + 12)?);
        if used > size {
            return Err(Damage::Length(used.into()));
        }
        self.slots(first, if first - at <= INLINE_WITHIN { used } else { size }.into(), 8)
    }

    fn slots(&self, first: Addr, count: u64, stride: u64) -> Result<Vec<Addr>> {
        if count > MAX_BUCKETS {
            return Err(Damage::Length(count));
        }
        let mut used = Vec::new();
        for at in (0..count).map(|index| first + index * stride) {
            used.extend(is_key(self.target().pointer(at)?).then_some(at));
        }
        Ok(used)
    }

    fn builder(&self, addr: Addr) -> Option<Referent<'_>> {
        let target = self.target();
        let is_context =
            |&at: &Addr| target.pointer(at).is_ok_and(|it| self.context_at(it).is_some());
        let context = layout::BUILDER_CONTEXT.into_iter().map(|at| addr + at).find(is_context)?;
        let [new, old] = layout::BUILDER_BLOCK_AFTER_CONTEXT.map(|at| context + at);
        Some(self.insertion_point(new).or_else(|why| self.insertion_point(old).or(Err(why))).into())
    }

    /// The block at `addr`, and the iterator after it.
    fn insertion_point(&self, addr: Addr) -> Result<Referent<'_>> {
        let (holder, node) = (self.target().pointer(addr)?, self.target().pointer(addr + 8)?);
        if holder.is_null() && node.is_null() {
            return Ok(Referent::Word("no insertion point".into()));
        }
        Ok(match self.position(node) {
            Ok(Ok(op)) if op.block().is_some_and(|it| it.addr() == holder) && op.is_listed() => {
                Referent::Labelled("before ", Box::new(operation(op)))
            }
            Ok(Err(end)) if end.addr() == holder => {
                Referent::Labelled("at the end of ", Box::new(block(end)))
            }
            _ => return Err(Damage::Invalid("insertion point", node)),
        })
    }

    /// The op that an iterator points to, or else the block whose end it is.
    fn position(&self, node: Addr) -> Result<std::result::Result<Operation<'_>, Block<'_>>> {
        if let Some(op) = self.operation(node) {
            return Ok(Ok(op));
        }
        let end = |cx| match Operation::before_end(cx, node) {
            Some(last) => last.block(),
            None => Block::empty_at(cx, node),
        };
        self.find("iterator", node, 3, end).map(Err)
    }

    fn block_at_node(&self, node: Addr) -> Result<Referent<'_>> {
        let at_node = |cx| {
            let block = Block::at_node(cx, node);
            block.parent().ok()??.blocks().flatten().find(|&it| it == block)
        };
        match (self.find("iterator", node, 3, at_node), self.region(node)) {
            (Ok(found), _) => Ok(block(found)),
            (_, Ok(it)) => Ok(Referent::Labelled(
                "the end of ",
                Box::new(Referent::Entity(Entity::Region(it))),
            )),
            (Err(damage), _) => Err(damage),
        }
    }

    fn operation_state(&self, addr: Addr) -> Result<Referent<'_>> {
        let state = self.find("OperationState", addr, 1, |cx| OperationState::at(cx, addr))?;
        let vector = |kind, stride, offset| {
            let container = Container { has_capacity: true, stride, element: Access::Words };
            self.part(Part::Handle(kind, Some(container)), addr + offset)
        };
        Ok(Referent::Record(vec![
            ("name", Referent::OperationName(state.name)),
            ("operands", vector(HandleKind::Value, 8, layout::STATE_OPERANDS)),
            ("types", vector(HandleKind::Type, 8, layout::STATE_TYPES)),
            ("attributes", vector(HandleKind::NamedAttribute, 16, layout::STATE_ATTRIBUTES)),
            ("location", Referent::Entity(Entity::Location(state.location))),
        ]))
    }

    /// A number leads to no context, but only a context has the layouts.
    fn any_context(&self, what: &'static str, addr: Addr) -> Result<&super::Context> {
        let known = || self.contexts().next();
        let on_stack =
            || (-64..512).find_map(|word: i64| self.context_near(addr + (word * 8) as u64, 1));
        known().or_else(on_stack).ok_or(Damage::Invalid(what, addr))
    }
}

fn uses<'c>(
    operands: impl IntoIterator<Item = Result<Operand<'c>>, IntoIter: 'c>,
    shown: UseAs,
) -> Referent<'c> {
    Referent::list(operands.into_iter().map(move |operand| {
        let user = operand.and_then(Operand::owner).map(operation).into();
        match shown {
            UseAs::User => user,
            UseAs::Operand => Referent::Labelled("use in ", Box::new(user)),
        }
    }))
}
