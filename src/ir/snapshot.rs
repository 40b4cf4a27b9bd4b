//! All the MLIR in a stopped process: its contexts, and what an address holds.

use std::sync::{Arc, Mutex, PoisonError};

use elsa::sync::FrozenVec;
use rustc_hash::FxHashMap;

use super::{Attribute, Block, Context, Location, Operation, Region, Type, Value};
use crate::debuginfo::Program;
use crate::layout::{
    Catalog, ContextLead, Family, Layouts, LeadFinder, OperationLayout, TypeIds, Undecodable,
    operation_layouts,
};
use crate::target::{Addr, Target};

/// What a handle can hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Entity<'c> {
    Operation(Operation<'c>),
    Region(Region<'c>),
    Block(Block<'c>),
    Value(Value<'c>),
    Type(Type<'c>),
    Attribute(Attribute<'c>),
    Location(Location<'c>),
}

impl<'c> Entity<'c> {
    pub fn context(self) -> &'c Context {
        match self {
            Self::Operation(op) => op.context(),
            Self::Region(region) => region.context(),
            Self::Block(block) => block.context(),
            Self::Value(value) => value.context(),
            Self::Type(ty) => ty.context(),
            Self::Attribute(attribute) => attribute.context(),
            Self::Location(location) => location.as_attribute().context(),
        }
    }

    pub fn addr(self) -> Addr {
        match self {
            Self::Operation(op) => op.addr(),
            Self::Region(region) => region.addr(),
            Self::Block(block) => block.addr(),
            Self::Value(value) => value.addr(),
            Self::Type(ty) => ty.addr(),
            Self::Attribute(attribute) => attribute.addr(),
            Self::Location(location) => location.addr(),
        }
    }

    pub fn kind_name(self) -> &'static str {
        match self {
            Self::Operation(_) => "operation",
            Self::Region(_) => "region",
            Self::Block(_) => "block",
            Self::Value(_) => "value",
            Self::Type(_) => "type",
            Self::Attribute(_) => "attribute",
            Self::Location(_) => "location",
        }
    }
}

/// The layouts chosen so far, by the address of their context.
type Chosen = FxHashMap<Addr, Result<Arc<Layouts>, Undecodable>>;

/// Contexts are found as addresses lead to them; nothing here searches memory.
pub struct Snapshot {
    program: Arc<Program>,
    pub(super) catalog: Catalog,
    leads: LeadFinder,
    /// Where ops may keep their location, which is how an op leads to its context.
    location_offsets: Vec<u64>,
    type_ids: Arc<TypeIds>,
    contexts: FrozenVec<Box<Context>>,
    chosen: Mutex<Chosen>,
}

impl Snapshot {
    pub fn new(program: Arc<Program>, catalog: Catalog) -> Self {
        let mut location_offsets: Vec<u64> = (catalog.variants(crate::layout::names::OPERATION))
            .into_iter()
            .filter_map(|class| class.offset("location"))
            .collect();
        location_offsets.dedup();
        Self {
            program,
            leads: LeadFinder::new(&catalog),
            catalog,
            location_offsets,
            type_ids: Arc::default(),
            contexts: FrozenVec::new(),
            chosen: Mutex::default(),
        }
    }

    /// The same process at a later stop, with the same modules. Only the choice of layouts is
    /// kept, for the contexts that are still there.
    pub fn later(&self, program: Arc<Program>) -> Self {
        let mut chosen = self.chosen.lock().unwrap_or_else(PoisonError::into_inner).clone();
        chosen.retain(|_, layouts| layouts.as_ref().is_ok_and(|l| l.still_hold(program.target())));
        let later = Self::new(program, self.catalog.clone());
        for (&addr, layouts) in &chosen {
            layouts.iter().for_each(|layouts| _ = later.add_context(addr, layouts.clone()));
        }
        Self { chosen: Mutex::new(chosen), ..later }
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    pub fn target(&self) -> &dyn Target {
        self.program.target()
    }

    /// The C++ class that a TypeID names, where symbols say.
    pub fn class_of(&self, type_id: Addr) -> Option<String> {
        self.type_ids.class(&self.program, type_id)
    }

    /// The contexts found so far.
    pub fn contexts(&self) -> impl Iterator<Item = &Context> {
        self.contexts.iter()
    }

    /// The contexts that were found but cannot be decoded, and why. A destroyed one holds no IR.
    pub fn undecodable_contexts(&self) -> Vec<(Addr, Undecodable)> {
        let chosen = self.chosen.lock().unwrap_or_else(PoisonError::into_inner);
        let mut why: Vec<_> = chosen
            .iter()
            .filter_map(|(&addr, result)| Some((addr, result.clone().err()?)))
            .filter(|(_, why)| !matches!(why, Undecodable::Destroyed))
            .collect();
        why.sort_by_key(|&(addr, _)| addr);
        why
    }

    /// The layouts that an op may have here, likeliest first; some may repeat.
    pub fn operation_layouts(&self) -> impl Iterator<Item = OperationLayout> {
        operation_layouts(&self.program, &self.catalog)
    }

    /// The context of the type or attribute whose storage is at `storage`.
    pub fn context_of_storage(&self, storage: Addr) -> Option<&Context> {
        self.context_of_lead(&self.leads.find(self.target(), storage)?)
    }

    /// The `MLIRContext` at `addr`.
    pub fn context_at(&self, addr: Addr) -> Option<&Context> {
        (self.contexts().find(|cx| cx.addr() == addr))
            .or_else(|| self.context_of_lead(&self.leads.find_in_context(self.target(), addr)?))
    }

    fn context_of_lead(&self, lead: &ContextLead) -> Option<&Context> {
        let addr = lead.dialect.context;
        let known = || self.contexts().find(|cx| cx.addr() == addr);
        known().or_else(|| {
            let mut chosen = self.chosen.lock().unwrap_or_else(PoisonError::into_inner);
            let select = || Layouts::select(&self.program, &self.catalog, lead).map(Arc::new);
            let is_new = !chosen.contains_key(&addr);
            let layouts = chosen.entry(addr).or_insert_with(select).clone();
            // Stale words on a stack can pass for a dialect. Then no IR has been left out.
            let is_damaged = matches!(layouts, Err(Undecodable::DamagedContext));
            if is_new && is_damaged && self.program.virtual_function(lead.dialect.addr, 0).is_none()
            {
                chosen.remove(&addr);
            }
            let layouts = layouts.ok()?;
            Some(known().unwrap_or_else(|| self.add_context(addr, layouts)))
        })
    }

    fn add_context(&self, addr: Addr, layouts: Arc<Layouts>) -> &Context {
        let cx = Context::new(addr, self.program.clone(), layouts, self.type_ids.clone());
        self.contexts.push_get(Box::new(cx))
    }

    /// The op at `addr`, if its name, location and attributes all are what an op's are.
    pub fn operation(&self, addr: Addr) -> Option<Operation<'_>> {
        let read = |cx| {
            let op = Operation::at(cx, addr).ok()?;
            // One of the two may be what is broken about it.
            (op.location().kind().is_ok() || op.attributes().as_dictionary().is_ok()).then_some(op)
        };
        self.contexts().find_map(read).or_else(|| {
            self.location_offsets.iter().find_map(|&offset| {
                read(self.context_of_storage(self.target().pointer(addr + offset).ok()?)?)
            })
        })
    }

    /// The context of whatever the first few words at `addr` lead to in `hops` steps or fewer.
    /// A block or region holds no storage itself, but its ops, arguments or parent do.
    pub fn context_near(&self, addr: Addr, hops: u32) -> Option<&Context> {
        const WORDS: u64 = 8;
        self.context_of_storage(addr).or_else(|| {
            let hops = hops.checked_sub(1)?;
            let words = (0..WORDS).map_while(|word| self.target().u64(addr + word * 8).ok());
            (words.filter_map(|word| Addr(word & !7).non_null()))
                .find_map(|next| self.context_near(next, hops))
        })
    }

    /// What lies at `addr`, judged from memory alone.
    pub fn recognise(&self, addr: Addr) -> Option<Entity<'_>> {
        if let Some(op) = self.operation(addr) {
            return Some(Entity::Operation(op));
        }
        (self.contexts().find_map(|cx| recognise_in(cx, addr)))
            .or_else(|| (0..=3).find_map(|hops| recognise_in(self.context_near(addr, hops)?, addr)))
    }
}

fn recognise_in(cx: &Context, addr: Addr) -> Option<Entity<'_>> {
    let (ty, attribute) = (Type::new(cx, addr), Attribute::new(cx, addr));
    let (value, block, region) =
        (Value::new(cx, addr), Block::new(cx, addr), Region::new(cx, addr));
    let is_registered = |family, offset| {
        cx.target().pointer(addr + offset).is_ok_and(|at| cx.layouts().family(at) == Some(family))
    };
    let is_type = is_registered(Family::Type, cx.structure().abstract_type);
    let is_block = || match block.operations().next() {
        Some(first) => first.is_ok_and(|op| op.block() == Some(block)),
        None => block.arguments().is_ok() && block.parent_op().is_ok(),
    };
    let is_region =
        || region.parent_op().ok().flatten()?.regions().ok()?.contains(&region).then_some(());
    Some(match attribute.storage() {
        Ok(storage) if !is_type => match storage.builtin() {
            Some(builtin) if builtin.is_location() => Entity::Location(Location::new(cx, addr)),
            _ => Entity::Attribute(attribute),
        },
        _ if ty.storage().is_ok() => Entity::Type(ty),
        _ if value.ty().and_then(Type::storage).is_ok() => Entity::Value(value),
        _ if is_region().is_some() => Entity::Region(region),
        _ if is_block() => Entity::Block(block),
        _ => return None,
    })
}
