//! `mlir::Type` and the builtin types (BuiltinTypes.td).

use super::record::Record;
use super::{Attribute, Bytes, Context, Damage, Result, Storage};
use crate::layout::{Builtin, Family, FloatFormat};
use crate::target::Addr;

/// A handle that may be null or wild; reading it tells.
#[derive(Clone, Copy)]
pub struct Type<'c> {
    cx: &'c Context,
    addr: Addr,
}

super::view!(Type);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

pub enum TypeKind<'c> {
    Integer {
        width: u32,
        signedness: Signedness,
    },
    Index,
    Float(&'static FloatFormat),
    None,
    Token,
    Complex(Type<'c>),
    /// `FunctionType`, or `GraphType`, which is spelled alike.
    Function {
        inputs: Vec<Type<'c>>,
        results: Vec<Type<'c>>,
        is_graph: bool,
    },
    Tuple(Vec<Type<'c>>),
    /// Each size comes with whether it is scalable.
    Vector {
        shape: Vec<(i64, bool)>,
        element: Type<'c>,
    },
    /// No shape means unranked.
    Tensor {
        shape: Option<Vec<i64>>,
        element: Type<'c>,
        encoding: Option<Attribute<'c>>,
    },
    MemRef {
        shape: Option<Vec<i64>>,
        element: Type<'c>,
        layout: Option<Attribute<'c>>,
        memory_space: Option<Attribute<'c>>,
    },
    /// A type of a dialect that was not loaded.
    Opaque {
        dialect: Bytes<'c>,
        data: Bytes<'c>,
    },
    /// Only its own printer knows how to spell it.
    Dialect(Storage<'c>),
}

impl<'c> Type<'c> {
    pub fn new(cx: &'c Context, addr: Addr) -> Self {
        Self { cx, addr }
    }

    pub fn context(self) -> &'c Context {
        self.cx
    }

    pub fn storage(self) -> Result<Storage<'c>> {
        Storage::at(self.cx, Family::Type, self.addr)
    }

    pub fn builtin(self) -> Option<Builtin> {
        self.storage().ok()?.builtin()
    }

    pub fn kind(self) -> Result<TypeKind<'c>> {
        let storage = self.storage()?;
        Ok(match storage.builtin() {
            Some(Builtin::IndexType) => TypeKind::Index,
            Some(Builtin::NoneType) => TypeKind::None,
            Some(Builtin::TokenType) => TypeKind::Token,
            Some(Builtin::FloatType(format)) => TypeKind::Float(format),
            Some(builtin) => self.with_parameters(builtin, &storage.record()?)?,
            None => TypeKind::Dialect(storage),
        })
    }

    fn with_parameters(self, builtin: Builtin, record: &Record<'c, '_>) -> Result<TypeKind<'c>> {
        const MAX_WIDTH: u64 = (1 << 24) - 1;
        let invalid = Damage::Invalid("type", self.addr);
        let element = || record.ty("elementType");
        Ok(match builtin {
            Builtin::IntegerType => TypeKind::Integer {
                signedness: match record.number("signedness")? {
                    0 => Signedness::Signless,
                    1 => Signedness::Signed,
                    2 => Signedness::Unsigned,
                    _ => return Err(invalid),
                },
                width: Some(record.number("width")?).filter(|&w| w <= MAX_WIDTH).ok_or(invalid)?
                    as u32,
            },
            Builtin::ComplexType => TypeKind::Complex(element()?),
            Builtin::FunctionType | Builtin::GraphType => {
                let (inputs, results) = (record.number("numInputs")?, record.number("numResults")?);
                let first = record.pointer("inputsAndResults")?;
                TypeKind::Function {
                    inputs: self.cx.handles((first, inputs), Type::new)?,
                    results: self.cx.handles((first + inputs * 8, results), Type::new)?,
                    is_graph: builtin == Builtin::GraphType,
                }
            }
            Builtin::TupleType => TypeKind::Tuple(
                self.cx.handles((record.end(), record.number("numElements")?), Type::new)?,
            ),
            Builtin::VectorType => {
                TypeKind::Vector { shape: vector_shape(record)?, element: element()? }
            }
            Builtin::RankedTensorType => TypeKind::Tensor {
                shape: Some(record.dimensions("shape")?),
                element: element()?,
                encoding: record.optional_attribute("encoding")?,
            },
            Builtin::UnrankedTensorType => {
                TypeKind::Tensor { shape: None, element: element()?, encoding: None }
            }
            Builtin::MemRefType => TypeKind::MemRef {
                shape: Some(record.dimensions("shape")?),
                element: element()?,
                layout: Some(record.attribute("layout")?),
                memory_space: record.optional_attribute("memorySpace")?,
            },
            Builtin::UnrankedMemRefType => TypeKind::MemRef {
                shape: None,
                element: element()?,
                layout: None,
                memory_space: record.optional_attribute("memorySpace")?,
            },
            Builtin::OpaqueType => TypeKind::Opaque {
                dialect: record.attribute("dialectNamespace")?.as_string()?,
                data: record.string("typeData")?,
            },
            _ => return Err(invalid),
        })
    }

    /// The sizes and element type of a builtin ranked type.
    pub fn shaped(self) -> Result<Option<(Vec<i64>, Type<'c>)>> {
        Ok(match self.kind()? {
            TypeKind::Vector { shape, element } => {
                Some((shape.into_iter().map(|(size, _)| size).collect(), element))
            }
            TypeKind::Tensor { shape, element, .. } | TypeKind::MemRef { shape, element, .. } => {
                shape.map(|shape| (shape, element))
            }
            _ => None,
        })
    }
}

fn vector_shape(record: &Record) -> Result<Vec<(i64, bool)>> {
    let sizes = record.dimensions("shape")?;
    let rank = sizes.len() as u64;
    let scalable: Vec<bool> = if record.has("numScalableDims") {
        let count = record.number("numScalableDims")?;
        let fixed = rank.checked_sub(count).ok_or(Damage::Length(count))?;
        (0..rank).map(|dimension| dimension >= fixed).collect()
    } else {
        let (flags, count) = record.span("scalableDims")?;
        record.cx.elements(flags, count.min(rank), 1)?.iter().map(|&flag| flag != 0).collect()
    };
    Ok(sizes.into_iter().zip(scalable.into_iter().chain(std::iter::repeat(false))).collect())
}
