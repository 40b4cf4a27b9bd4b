//! `mlir::Operation` and `mlir::OperationName` (Operation.h, OperationSupport.h).

use std::ops::Range;
use std::sync::OnceLock;

use super::value::results_size;
use super::{
    Attribute, Block, Context, Damage, Location, Operand, Properties, Region, Result, Value,
};
use crate::escape::printable;
use crate::layout::{OperandLayout, names};
use crate::target::{Addr, Window};

/// An `OperationName::Impl`.
pub struct OperationName {
    pub addr: Addr,
    /// Such as `arith.addi`. An unregistered op's may hold any bytes.
    pub bytes: Vec<u8>,
    pub type_id: Addr,
    /// The names of its inherent attributes, each with its `StringAttr`.
    pub(super) attribute_names: Vec<(Addr, Vec<u8>)>,
    has_dialect: bool,
    class: OnceLock<Option<String>>,
}

impl OperationName {
    #[inline]
    pub fn at(cx: &Context, addr: Addr) -> Result<&Self> {
        cx.registered.operation_names.get_or_try(addr, || {
            Self::read(cx, addr).map_err(|damage| match damage {
                Damage::NoLayout(_) => damage,
                _ => Damage::not_a("operation name", addr).unless_lost(damage),
            })
        })
    }

    fn read(cx: &Context, addr: Addr) -> Result<Self> {
        const MAX_NAME: usize = 4096;
        const MAX_ATTRIBUTES: u64 = 1024;
        cx.with_record(names::OPERATION_NAME, addr, |record| {
            let bytes = record.attribute("name")?.as_string()?;
            let dialect = record.pointer("dialect")?.non_null();
            dialect.map(|at| cx.dialect(at)).transpose()?;
            if bytes.len() > MAX_NAME {
                return Err(Damage::Invalid("operation name", addr));
            }
            // Without its attributes' names an op is still an op; its properties get a mark.
            let attribute_names = record.span("attributeNames").and_then(|(first, count)| {
                let names = cx.handles((first, count.min(MAX_ATTRIBUTES)), Attribute::new)?;
                names.into_iter().map(|name| Ok((name.addr(), name.as_string()?.into()))).collect()
            });
            Ok(Self {
                addr,
                bytes: bytes.into(),
                type_id: record.pointer("typeID")?,
                attribute_names: attribute_names.unwrap_or_default(),
                has_dialect: dialect.is_some(),
                class: OnceLock::new(),
            })
        })
    }

    /// The C++ class, such as `mlir::arith::AddIOp`, where symbols say.
    pub fn class_name(&self, cx: &Context) -> Option<&str> {
        self.class.get_or_init(|| cx.class_of(self.type_id)).as_deref()
    }

    /// Where an op keeps the pointer to its name.
    pub fn offset_in_operation(cx: &Context) -> u64 {
        cx.structure().operation.name.offset()
    }

    /// Whether its dialect is loaded.
    pub fn has_dialect(&self) -> bool {
        self.has_dialect
    }

    /// Whether it is certain that no dialect registered it.
    pub(super) fn is_unregistered(&self, cx: &Context) -> bool {
        self.attribute_names.is_empty()
            && (!self.has_dialect || self.class_name(cx) == Some("void"))
    }
}

impl std::fmt::Display for OperationName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&printable(&self.bytes))
    }
}

/// An op whose name is valid. It may still have been freed.
#[derive(Clone, Copy)]
pub struct Operation<'c> {
    cx: &'c Context,
    addr: Addr,
    name: &'c OperationName,
    block: Addr,
    location: Addr,
    attrs: Addr,
    num_results: u32,
    num_successors: u32,
    num_regions: u32,
    properties_size: u16,
    has_operand_storage: bool,
}

super::view!(Operation);

impl<'c> Operation<'c> {
    pub fn at(cx: &'c Context, addr: Addr) -> Result<Self> {
        Self::read(cx, &mut Window::new(cx.target()), addr)
    }

    #[inline(always)]
    pub(super) fn read(cx: &'c Context, memory: &mut Window<'c>, addr: Addr) -> Result<Self> {
        let layout = &cx.structure().operation;
        let invalid = || Damage::not_a("operation", addr);
        let bytes = (memory.at_least(addr, layout.size as usize))
            .map_err(|cause| invalid().unless_lost(cause))?;
        let name = OperationName::at(cx, Addr(layout.name.get(&bytes)))
            .map_err(|cause| invalid().unless_lost(cause))?;
        let layout = cx.structure().counts_of(cx.target(), addr, &bytes);
        Ok(Self {
            cx,
            addr,
            name,
            block: Addr(layout.block.get(&bytes)),
            location: Addr(layout.location.get(&bytes)),
            attrs: Addr(layout.attrs.get(&bytes)),
            num_results: layout.num_results.get(&bytes) as u32,
            num_successors: layout.num_successors.get(&bytes) as u32,
            num_regions: layout.num_regions.get(&bytes) as u32,
            properties_size: (layout.properties_size.get(&bytes) as u16).saturating_mul(8),
            has_operand_storage: layout.has_operand_storage.get(&bytes) != 0,
        })
    }

    pub fn context(self) -> &'c Context {
        self.cx
    }

    pub fn name(self) -> &'c OperationName {
        self.name
    }

    pub fn location(self) -> Location<'c> {
        Location::new(self.cx, self.location)
    }

    /// The `DictionaryAttr` of the attributes that are not kept as properties.
    pub fn attributes(self) -> Attribute<'c> {
        Attribute::new(self.cx, self.attrs)
    }

    #[inline]
    pub fn properties(self) -> Result<Properties<'c>> {
        Ok(Properties::read(self, self.property_bytes()?))
    }

    #[inline]
    pub fn property_bytes(self) -> Result<super::Bytes<'c>> {
        Ok(self.cx.target().bytes(self.properties_at(), self.properties_size.into())?)
    }

    /// An attribute by name, be it a property or not.
    pub fn attribute(self, name: &str) -> Option<Attribute<'c>> {
        self.properties().ok().and_then(|properties| properties.get(name)).or_else(|| {
            let mut entries = self.attributes().as_dictionary().ok()?.into_iter();
            let is_it = |key: Attribute| key.as_string().is_ok_and(|key| *key == *name.as_bytes());
            Some(entries.find(|entry| is_it(entry.name))?.value)
        })
    }

    /// The name that it defines as a symbol.
    pub fn symbol_name(self) -> Option<super::Bytes<'c>> {
        let displaced = || self.properties().ok()?.displaced_symbol_name();
        self.attribute("sym_name").map_or_else(displaced, |name| name.as_string().ok())
    }

    /// `None` if it is detached.
    pub fn block(self) -> Option<Block<'c>> {
        self.block.non_null().map(|addr| Block::new(self.cx, addr))
    }

    /// Whether either link to its neighbours is set. A detached op's are null.
    pub fn has_list_links(self) -> bool {
        let links = self.cx.structure().operation.links;
        [links.prev, links.next].iter().any(|&link| self.cx.target().u64(self.addr + link) != Ok(0))
    }

    pub fn parent(self) -> Result<Option<Self>> {
        self.block().map_or(Ok(None), Block::parent_op)
    }

    /// Itself, then each op around it, for as long as the links can be read and do not loop.
    pub fn ancestors(self) -> impl Iterator<Item = Self> + use<'c> {
        let mut seen = rustc_hash::FxHashSet::default();
        std::iter::successors(Some(self), |op| op.parent().ok()?)
            .take_while(move |op| seen.insert(op.addr))
    }

    /// Whether it is a symbol with a body.
    pub fn is_function(self) -> bool {
        self.num_regions > 0 && self.symbol_name().is_some()
    }

    /// The function that it is or lies in, or else the root.
    pub fn enclosing_function(self) -> Self {
        let mut outermost = self;
        self.ancestors()
            .inspect(|&op| outermost = op)
            .find(|op| op.is_function())
            .unwrap_or(outermost)
    }

    /// Itself and every op inside it that can be read, in the order of the text.
    pub fn walk(self) -> impl Iterator<Item = Self> + use<'c> {
        self.walk_noting(|_| ())
    }

    /// [`walk`](Self::walk), which tells `note` of each thing that it passes over.
    pub fn walk_noting<F: Fn(Damage) + Copy>(
        self,
        note: F,
    ) -> impl Iterator<Item = Self> + use<'c, F> {
        let children = move |op: Self| {
            let regions = op.regions().map_err(note).into_iter().flatten();
            regions.flat_map(move |region| region.operations_noting(note))
        };
        let mut pending = vec![children(self)];
        std::iter::once(self).chain(std::iter::from_fn(move || {
            loop {
                match pending.last_mut()?.next() {
                    // Lists are checked, so the only way round is through the start.
                    Some(op) if op == self => {}
                    Some(op) => {
                        pending.extend((op.num_regions > 0).then(|| children(op)));
                        return Some(op);
                    }
                    None => drop(pending.pop()),
                }
            }
        }))
    }

    /// The ops in or at it that define `symbol`: `main`, `@main`, or `@outer::@inner`. The
    /// bodies of functions are not searched.
    pub fn find_symbol(self, symbol: &[u8]) -> Vec<Self> {
        let symbol = symbol.strip_prefix(b"@").unwrap_or(symbol);
        let unquoted = symbol.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
        let (mut found, mut pending) = (Vec::new(), vec![(self, Vec::new())]);
        while let Some((op, mut path)) = pending.pop() {
            if let Some(name) = op.symbol_name() {
                path.extend([b"::@", &*name].concat());
                let rest = path.strip_suffix(unquoted.unwrap_or(symbol));
                found.extend(rest.is_some_and(|rest| rest.ends_with(b"::@")).then_some(op));
                path.drain(..path.len().saturating_sub(symbol.len() + "::@".len()));
            }
            if op == self || op.attribute("function_type").is_none() {
                let start = pending.len();
                let children = op.regions().into_iter().flatten().flat_map(Region::operations);
                pending.extend(children.filter(|&child| child != self).map(|c| (c, path.clone())));
                pending[start..].reverse();
            }
        }
        found
    }

    pub fn num_results(self) -> u32 {
        self.num_results
    }

    pub fn num_regions(self) -> u32 {
        self.num_regions
    }

    #[inline]
    pub fn results(self) -> Result<impl ExactSizeIterator<Item = Value<'c>> + use<'c>> {
        let Self { cx, addr, num_results, .. } = self;
        let result =
            move |index: u32| Value::new(cx, addr - results_size(cx, u64::from(index) + 1));
        // If the last one knows its number, the count is no accident.
        match num_results.checked_sub(1).filter(|&last| last > 0) {
            Some(last) if result(last).index() != Ok(last.into()) => {
                Err(Damage::Length(num_results.into()).unless_unchecked(result(last).index()))
            }
            _ => Ok((0..num_results).map(result)),
        }
    }

    #[inline]
    pub fn operands(self) -> Result<impl ExactSizeIterator<Item = Result<Operand<'c>>> + use<'c>> {
        let (first, count) = self.operand_storage(&mut Window::new(self.cx.target()))?;
        self.operand_array(first, count, &self.cx.structure().op_operand)
    }

    /// Where its operands start, and how many there are.
    #[inline(always)]
    pub(super) fn operand_storage(self, memory: &mut Window<'c>) -> Result<(Addr, u32)> {
        if !self.has_operand_storage {
            return Ok((Addr::NULL, 0));
        }
        let structure = self.cx.structure();
        let layout = &structure.operand_storage;
        let bytes = memory.at_least(self.addr + structure.operation.size, layout.size as usize)?;
        match layout.count.get(&bytes) {
            count if count > layout.capacity.get(&bytes) => Err(Damage::Length(count)),
            count => Ok((Addr(layout.operands.get(&bytes)), count as u32)),
        }
    }

    /// Each one's [`Operand::block`] is a successor.
    pub fn successors(
        self,
    ) -> Result<impl ExactSizeIterator<Item = Result<Operand<'c>>> + use<'c>> {
        let layout = &self.cx.structure().block_operand;
        self.operand_array(self.successors_at(), self.num_successors, layout)
    }

    #[inline]
    fn operand_array(
        self,
        first: Addr,
        count: u32,
        layout: &'c OperandLayout,
    ) -> Result<impl ExactSizeIterator<Item = Result<Operand<'c>>> + use<'c>> {
        /// Longer arrays are checked before they are walked.
        const SHORT: u32 = 8;
        let Self { cx, addr, .. } = self;
        let mut memory = Window::new(cx.target());
        let mut operand = move |index: u32| {
            let at = first + u64::from(index) * layout.size;
            Some(Operand::read(cx, &mut memory, at, layout)?)
                .filter(|operand| operand.owner_addr() == addr)
                .ok_or(Damage::Invalid("operand", at))
        };
        match count > SHORT && operand(count - 1).is_err() {
            true => Err(Damage::Length(count.into()).unless_unchecked(operand(count - 1))),
            false => Ok((0..count).map(operand)),
        }
    }

    /// Every region must name this op as its container, so no two ops share one.
    pub fn regions(self) -> Result<Vec<Region<'c>>> {
        let size = self.region_size();
        (0..u64::from(self.num_regions))
            .map(|index| Region::new(self.cx, self.regions_at() + index * size))
            .map(|region| match region.container()? == self.addr {
                true => Ok(region),
                false => Err(Damage::Invalid("region", region.addr())),
            })
            .collect()
    }

    /// The memory that was allocated for it, results and inline operands included. An operand
    /// list that has since grown hides how many were inline; they are left out.
    pub fn allocation(self) -> Range<Addr> {
        let structure = self.cx.structure();
        let mut end = self.regions_at() + u64::from(self.num_regions) * self.region_size();
        let layout = &structure.operand_storage;
        if self.has_operand_storage
            && let Ok(storage) =
                self.cx.target().bytes(self.addr + structure.operation.size, layout.size as usize)
            && layout.operands.get(&storage) == end.0
        {
            end = end + layout.capacity.get(&storage) * structure.op_operand.size;
        }
        self.addr - results_size(self.cx, self.num_results.into())..end
    }

    #[inline]
    pub(super) fn properties_at(self) -> Addr {
        let structure = self.cx.structure();
        let operands = if self.has_operand_storage { structure.operand_storage.size } else { 0 };
        self.addr + structure.operation.size + operands
    }

    #[inline]
    pub(super) fn properties_size(self) -> u64 {
        self.properties_size.into()
    }

    /// Whether it has neither regions nor successors.
    #[inline]
    pub(super) fn is_leaf(self) -> bool {
        self.num_regions == 0 && self.num_successors == 0
    }

    fn successors_at(self) -> Addr {
        self.properties_at() + self.properties_size()
    }

    fn region_size(self) -> u64 {
        let Self { cx, addr, num_regions, .. } = self;
        cx.structure().region_size(cx.target(), addr, self.regions_at(), num_regions)
    }

    fn regions_at(self) -> Addr {
        self.successors_at()
            + u64::from(self.num_successors) * self.cx.structure().block_operand.size
    }
}
