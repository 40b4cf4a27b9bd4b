//! What types and attributes share (TypeSupport.h, AttributeSupport.h): a uniqued storage that
//! points to the `AbstractType` or `AbstractAttribute` of its class.

use std::sync::{Arc, OnceLock};

use super::record::Record;
use super::{Context, Damage, Result};
use crate::layout::{Builtin, BuiltinClass, Class, ClassChoice, Family, NoLayout, registered_name};
use crate::target::Addr;

/// An `AbstractType` or `AbstractAttribute`.
pub(super) struct Abstract {
    addr: Addr,
    dialect: String,
    /// Such as `llvm.struct`, in releases that keep it.
    name: Option<String>,
    type_id: Addr,
    builtin: Option<BuiltinClass>,
    class: OnceLock<Option<String>>,
    storage: OnceLock<Option<(String, Arc<ClassChoice>)>>,
    concepts: OnceLock<Vec<Addr>>,
}

impl Abstract {
    pub(super) fn read(cx: &Context, family: Family, addr: Addr) -> Result<Self> {
        let (target, layouts) = (cx.target(), cx.layouts());
        let class = &layouts.abstract_class;
        let invalid = || cx.not_a("class", class, addr);
        if layouts.family(addr).is_some_and(|known| known != family) {
            return Err(invalid());
        }
        let pointer = |field| -> Result<Addr> {
            Ok(target.pointer(addr + class.offset(field).ok_or_else(invalid)?)?)
        };
        let (dialect, type_id) = (cx.dialect(pointer("dialect")?)?.name, pointer("typeID")?);
        let name = registered_name(target, class, addr);
        let builtin = match &name {
            Some(name) => BuiltinClass::named(family, name),
            // Other objects start with a dialect too, but only an abstract has a name here.
            None if class.field("name").is_some() && layouts.family(addr).is_none() => {
                return Err(invalid());
            }
            None if dialect != "builtin" => None,
            None => cx.class_of(type_id).and_then(|class| BuiltinClass::of_class(&class)),
        };
        if builtin.is_some_and(|builtin| builtin.family() != family) {
            return Err(invalid());
        }
        Ok(Self {
            addr,
            dialect,
            name,
            type_id,
            builtin,
            class: OnceLock::new(),
            storage: OnceLock::new(),
            concepts: OnceLock::new(),
        })
    }
}

/// The storage of a type or attribute, known to be one.
#[derive(Clone, Copy)]
pub struct Storage<'c> {
    pub(super) cx: &'c Context,
    pub(super) addr: Addr,
    kind: &'c Abstract,
}

super::view!(Storage);

impl<'c> Storage<'c> {
    #[inline]
    pub(super) fn at(cx: &'c Context, family: Family, addr: Addr) -> Result<Self> {
        let (what, offset) = match family {
            Family::Type => ("type", cx.structure().abstract_type),
            Family::Attribute => ("attribute", cx.structure().abstract_attribute),
        };
        let kind = (cx.target().pointer(addr + offset).map_err(Damage::from))
            .and_then(|kind| cx.abstract_at(family, kind))
            .map_err(|cause| Damage::not_a(what, addr).unless_lost(cause))?;
        Ok(Self { cx, addr, kind })
    }

    pub fn context(self) -> &'c Context {
        self.cx
    }

    #[inline]
    pub fn builtin(self) -> Option<Builtin> {
        self.kind.builtin.map(|class| class.builtin)
    }

    pub(super) fn abstract_addr(self) -> Addr {
        self.kind.addr
    }

    pub fn dialect(self) -> &'c str {
        &self.kind.dialect
    }

    /// The name that it is registered under, such as `llvm.struct`, from MLIR 18 on.
    pub fn registered_name(self) -> Option<&'c str> {
        self.kind.name.as_deref()
    }

    pub fn type_id(self) -> Addr {
        self.kind.type_id
    }

    /// The C++ class, such as `mlir::IntegerType`. A dialect's needs symbols.
    pub fn class_name(self) -> Option<&'c str> {
        let resolve = || match self.kind.builtin {
            Some(builtin) => Some(format!("mlir::{}", builtin.class)),
            None => self.cx.class_of(self.kind.type_id),
        };
        self.kind.class.get_or_init(resolve).as_deref()
    }

    /// The storage class's name and layout, where it has parameters and they are described.
    #[inline]
    pub(super) fn layout(self) -> Option<(&'c str, &'c Class)> {
        let resolve = || match self.kind.builtin {
            Some(builtin) => builtin.storage().and_then(|n| {
                Some((n.clone(), self.cx.layouts().choice(self.cx.program(), &n).ok()?))
            }),
            None => self.cx.layouts().storage_of(self.cx.program(), self.class_name()?),
        };
        let (name, choice) = self.kind.storage.get_or_init(resolve).as_ref()?;
        Some((name, self.cx.layout_for(choice, self.addr)))
    }

    #[inline]
    pub(super) fn record(self) -> Result<Record<'c, 'c>> {
        let missing = || NoLayout::class(self.class_name().unwrap_or(self.dialect()));
        let (name, class) = self.layout().ok_or_else(missing)?;
        Record::read(self.cx, name, class, self.addr)
    }

    /// Whether `pointer` is this class's implementation of an interface. A handle of an
    /// interface's type keeps one after the storage pointer.
    pub(super) fn has_concept(self, pointer: Addr) -> bool {
        let read = || {
            let map = self.kind.addr + self.cx.layouts().abstract_class.offset("interfaceMap")?;
            Some(self.cx.interface_map(map)?.into_iter().map(|(_, concept)| concept).collect())
        };
        self.kind.concepts.get_or_init(|| read().unwrap_or_default()).contains(&pointer)
    }
}
