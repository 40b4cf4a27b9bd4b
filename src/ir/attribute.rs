//! `mlir::Attribute` and the builtin attributes (BuiltinAttributes.td).

use super::record::Record;
use super::{
    AffineMap, Bytes, Context, Damage, DenseArray, DenseElements, Float, Integer, IntegerSet,
    Location, Resource, Result, Storage, Type, TypeKind,
};
use crate::layout::{Builtin, Family};
use crate::target::Addr;

/// A handle that may be null or wild; reading it tells.
#[derive(Clone, Copy)]
pub struct Attribute<'c> {
    cx: &'c Context,
    addr: Addr,
}

super::view!(Attribute);

#[derive(Clone, Copy)]
pub struct NamedAttribute<'c> {
    /// A `StringAttr`.
    pub name: Attribute<'c>,
    pub value: Attribute<'c>,
}

pub enum AttributeKind<'c> {
    Unit,
    Integer(Integer, Type<'c>),
    Float(Float, Type<'c>),
    String(Bytes<'c>, Type<'c>),
    Array(Vec<Attribute<'c>>),
    Dictionary(Vec<NamedAttribute<'c>>),
    Type(Type<'c>),
    /// The root's name, then the nested ones.
    SymbolRef(Vec<Bytes<'c>>),
    AffineMap(AffineMap<'c>),
    IntegerSet(IntegerSet<'c>),
    Strided {
        offset: i64,
        strides: Vec<i64>,
    },
    Distinct(Attribute<'c>),
    DenseArray(DenseArray<'c>),
    DenseElements(DenseElements<'c>),
    DenseResource(Resource<'c>, Type<'c>),
    Sparse {
        indices: DenseElements<'c>,
        values: DenseElements<'c>,
        ty: Type<'c>,
    },
    Location(Location<'c>),
    /// An attribute of a dialect that was not loaded.
    Opaque {
        dialect: Bytes<'c>,
        data: Bytes<'c>,
        ty: Type<'c>,
    },
    /// Only its own printer knows how to spell it.
    Dialect(Storage<'c>),
}

impl<'c> Attribute<'c> {
    pub fn new(cx: &'c Context, addr: Addr) -> Self {
        Self { cx, addr }
    }

    pub fn context(self) -> &'c Context {
        self.cx
    }

    #[inline]
    pub fn storage(self) -> Result<Storage<'c>> {
        Storage::at(self.cx, Family::Attribute, self.addr)
    }

    pub fn builtin(self) -> Option<Builtin> {
        self.storage().ok()?.builtin()
    }

    pub fn kind(self) -> Result<AttributeKind<'c>> {
        let storage = self.storage()?;
        let decoded = match storage.builtin() {
            Some(Builtin::UnitAttr) => Some(AttributeKind::Unit),
            Some(builtin) if builtin.is_location() => {
                Some(AttributeKind::Location(Location::new(self.cx, self.addr)))
            }
            Some(builtin) => self.with_parameters(builtin, &storage.record()?)?,
            None => None,
        };
        Ok(decoded.unwrap_or(AttributeKind::Dialect(storage)))
    }

    /// `None` for a builtin attribute over a dialect's own type, which gives it its meaning.
    fn with_parameters(
        self,
        builtin: Builtin,
        record: &Record<'c, '_>,
    ) -> Result<Option<AttributeKind<'c>>> {
        use AttributeKind as Kind;
        let cx = self.cx;
        let ty = || record.ty("type");
        Ok(Some(match builtin {
            Builtin::IntegerAttr => Kind::Integer(Integer::read(cx, record.at("value")?)?, ty()?),
            Builtin::FloatAttr => match ty()?.kind()? {
                TypeKind::Float(format) => {
                    Kind::Float(Float::read(cx, record.at("value")?, Some(format))?, ty()?)
                }
                _ => return Ok(None),
            },
            Builtin::StringAttr => Kind::String(record.string("value")?, ty()?),
            Builtin::ArrayAttr => Kind::Array(cx.handles(record.span("value")?, Self::new)?),
            Builtin::DictionaryAttr => {
                let (first, count) = record.span("value")?;
                Kind::Dictionary(NamedAttribute::array(cx, first, count)?)
            }
            Builtin::TypeAttr => Kind::Type(record.ty("value")?),
            Builtin::SymbolRefAttr => {
                let nested = cx.handles(record.span("nestedReferences")?, Self::new)?;
                let nested = (nested.into_iter())
                    .map(|leaf| leaf.record(Builtin::SymbolRefAttr)?.attribute("rootReference"));
                let names = std::iter::once(record.attribute("rootReference")).chain(nested);
                Kind::SymbolRef(names.map(|name| name?.as_string()).collect::<Result<_>>()?)
            }
            Builtin::AffineMapAttr => Kind::AffineMap(AffineMap::at(cx, record.pointer("value")?)?),
            Builtin::IntegerSetAttr => {
                Kind::IntegerSet(IntegerSet::at(cx, record.pointer("value")?)?)
            }
            Builtin::StridedLayoutAttr => Kind::Strided {
                offset: record.number("offset")?.cast_signed(),
                strides: record.dimensions("strides")?,
            },
            Builtin::DistinctAttr => Kind::Distinct(record.attribute("referencedAttr")?),
            Builtin::DenseArrayAttr | Builtin::DenseArrayBaseAttr => {
                return Ok(DenseArray::read(record)?.map(Kind::DenseArray));
            }
            Builtin::DenseElementsAttr | Builtin::DenseStringElementsAttr => {
                return Ok(DenseElements::read(self)?.map(Kind::DenseElements));
            }
            Builtin::DenseResourceElementsAttr => {
                Kind::DenseResource(Resource::at(cx, record.pointer("rawHandle")?)?, ty()?)
            }
            Builtin::SparseElementsAttr => {
                let part = |field| DenseElements::read(record.attribute(field)?);
                match (part("indices")?, part("values")?) {
                    (Some(indices), Some(values)) => Kind::Sparse { indices, values, ty: ty()? },
                    _ => return Ok(None),
                }
            }
            Builtin::OpaqueAttr => Kind::Opaque {
                dialect: record.attribute("dialectNamespace")?.as_string()?,
                data: record.string("attrData")?,
                ty: ty()?,
            },
            _ => return Ok(None),
        }))
    }

    /// Its storage, if it is of the class `expected`.
    fn record(self, expected: Builtin) -> Result<Record<'c, 'c>> {
        let storage = self.storage()?;
        match storage.builtin() == Some(expected) {
            true => storage.record(),
            false => Err(Damage::Invalid("attribute", self.addr)),
        }
    }

    /// The text of a `StringAttr`.
    pub fn as_string(self) -> Result<Bytes<'c>> {
        self.record(Builtin::StringAttr)?.string("value")
    }

    /// The entries of a `DictionaryAttr`.
    pub fn as_dictionary(self) -> Result<Vec<NamedAttribute<'c>>> {
        let (first, count) = self.record(Builtin::DictionaryAttr)?.span("value")?;
        NamedAttribute::array(self.cx, first, count)
    }
}

impl<'c> NamedAttribute<'c> {
    /// `count` of them, side by side at `first`.
    pub fn array(cx: &'c Context, first: Addr, count: u64) -> Result<Vec<Self>> {
        let handles = cx.handles((first, count.saturating_mul(2)), Attribute::new)?;
        Ok(handles.as_chunks().0.iter().map(|&[name, value]| Self { name, value }).collect())
    }
}
