//! The attributes that hold many numbers: `DenseElementsAttr`, `DenseArrayAttr` and
//! `DenseResourceElementsAttr` (BuiltinAttributes.h, DialectResourceBlobManager.h).

use std::ops::Range;

use super::record::Record;
use super::{Attribute, Bytes, Context, Damage, Result, Signedness, Type, TypeKind};
use crate::layout::llvm::SPAN_SIZE;
use crate::layout::{Builtin, FLOAT_FORMATS, FloatFormat, names};
use crate::runtime::cxx;
use crate::target::Addr;

/// The type of one number.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    /// `index` is a signed 64-bit one.
    Integer {
        width: u32,
        signed: bool,
    },
    Float(&'static FloatFormat),
}

impl Scalar {
    pub fn of(ty: Type) -> Result<Option<Self>> {
        Ok(match ty.kind()? {
            TypeKind::Integer { width, signedness } => {
                Some(Self::Integer { width, signed: signedness != Signedness::Unsigned })
            }
            TypeKind::Index => Some(Self::Integer { width: 64, signed: true }),
            TypeKind::Float(format) => Some(Self::Float(format)),
            _ => None,
        })
    }

    /// The scalar of an element type, and whether an element is a complex pair of them.
    pub fn of_element(ty: Type) -> Result<Option<(Self, bool)>> {
        Ok(match ty.kind()? {
            TypeKind::Complex(part) => Self::of(part)?.map(|scalar| (scalar, true)),
            _ => Self::of(ty)?.map(|scalar| (scalar, false)),
        })
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Integer { width, .. } => width,
            Self::Float(format) => format.width,
        }
    }

    /// The bytes that one takes, when `count` of them take `len`. Releases differ on `tf32`.
    fn stride(self, len: u64, count: u64) -> Option<u64> {
        let tight = u64::from(self.width().div_ceil(8));
        let padded = if self.width() == 19 { 4 } else { tight };
        [tight, padded].into_iter().find(|stride| stride.checked_mul(count) == Some(len))
    }
}

/// How the elements of a [`DenseElements`] are stored.
#[derive(Clone, Copy, PartialEq)]
pub enum ElementData {
    /// Each scalar takes `stride` bytes; a complex element is two scalars.
    Numbers { scalar: Scalar, stride: u64, is_complex: bool },
    /// One bit each, as releases up to 22 keep `i1`.
    Bits,
    /// A `StringRef` each.
    Strings,
}

pub struct DenseElements<'c> {
    cx: &'c Context,
    pub ty: Type<'c>,
    pub shape: Vec<i64>,
    pub count: u64,
    /// Only one element is stored.
    pub is_splat: bool,
    pub data: ElementData,
    /// The raw data. It may be gigabytes, so stream it.
    pub raw: Range<Addr>,
    /// Whether this release keeps an `i1` in one bit.
    packs_booleans: bool,
}

impl<'c> DenseElements<'c> {
    /// `None` if a dialect's own type decides how it is stored.
    pub(super) fn read(attribute: Attribute<'c>) -> Result<Option<Self>> {
        let (cx, storage) = (attribute.context(), attribute.storage()?);
        let invalid = || Damage::Invalid("elements", attribute.addr());
        let is_strings = match storage.builtin() {
            Some(Builtin::DenseStringElementsAttr) => true,
            Some(Builtin::DenseElementsAttr) => false,
            _ => return Err(invalid()),
        };
        let record = storage.record()?;
        let ty = record.ty("type")?;
        let Some((shape, element)) = ty.shaped()? else { return Ok(None) };
        let count = element_count(&shape).ok_or_else(invalid)?;
        let (first, len) = record.span("data")?;
        let raw = first..first + cx.extent(first, len, if is_strings { SPAN_SIZE } else { 1 })?;
        // Trunk no longer stores the flag, and no longer packs `i1`.
        let flag = record.has("isSplat").then(|| record.number("isSplat")).transpose()?;

        let (data, is_splat) = if is_strings {
            let is_splat = flag.map_or(len == 1, |flag| flag != 0);
            (len == if is_splat { 1 } else { count }).then_some((ElementData::Strings, is_splat))
        } else {
            let Some((scalar, is_complex)) = Scalar::of_element(element)? else { return Ok(None) };
            let numbers = |is_splat: bool| {
                let scalars =
                    if is_splat { 1 } else { count }.checked_mul(1 + is_complex as u64)?;
                let stride = scalar.stride(len, scalars)?;
                Some((ElementData::Numbers { scalar, stride, is_complex }, is_splat))
            };
            match flag {
                Some(flag) if scalar.width() == 1 && !is_complex => (len
                    == if flag != 0 { 1 } else { count.div_ceil(8) })
                .then_some((ElementData::Bits, flag != 0)),
                Some(flag) => numbers(flag != 0),
                None if len == 0 => numbers(false),
                None => numbers(true).or_else(|| numbers(false)),
            }
        }
        .ok_or_else(invalid)?;
        Ok(Some(Self { cx, ty, shape, count, is_splat, data, raw, packs_booleans: flag.is_some() }))
    }

    /// A resource's `raw` data as the elements of `ty`. `None` if its length does not fit that.
    pub fn over(ty: Type<'c>, raw: Range<Addr>) -> Result<Option<Self>> {
        let Some((shape, element)) = ty.shaped()? else { return Ok(None) };
        let Some((scalar, is_complex)) = Scalar::of_element(element)? else { return Ok(None) };
        Ok(element_count(&shape).and_then(|count| {
            let scalars = count.checked_mul(1 + is_complex as u64)?;
            let stride = scalar.stride(raw.end - raw.start, scalars)?;
            let data = ElementData::Numbers { scalar, stride, is_complex };
            Some(Self {
                cx: ty.context(),
                ty,
                shape,
                count,
                is_splat: false,
                packs_booleans: false,
                data,
                raw,
            })
        }))
    }

    pub fn context(&self) -> &'c Context {
        self.cx
    }

    /// The raw bytes of the scalar at `index`. For packed bits, one byte that is 0 or 1.
    pub fn scalar(&self, index: u64) -> Result<Bytes<'c>> {
        match self.data {
            ElementData::Numbers { stride, .. } => {
                Ok(self.cx.target().bytes(self.raw.start + index * stride, stride as usize)?)
            }
            ElementData::Bits => self.bit(index),
            ElementData::Strings => self.cx.string(self.raw.start + index * SPAN_SIZE),
        }
    }

    /// [`Self::scalar`] as MLIR's iterators give it, and so its printer and its passes. Releases
    /// that pack `i1` store the parts of a `complex<i1>` in bytes, yet read them back as bits.
    pub fn scalar_as_iterated(&self, index: u64) -> Result<Bytes<'c>> {
        match self.data {
            ElementData::Numbers { scalar, .. } if self.packs_booleans && scalar.width() == 1 => {
                self.bit(index)
            }
            _ => self.scalar(index),
        }
    }

    fn bit(&self, index: u64) -> Result<Bytes<'c>> {
        let [byte] = self.cx.target().array(self.raw.start + index / 8)?;
        Ok(Bytes::Borrowed(if byte >> (index % 8) & 1 == 0 { &[0] } else { &[1] }))
    }
}

impl Attribute<'_> {
    /// Where a dense constant keeps the length of its raw data.
    pub fn data_length_at(self) -> Result<Addr> {
        Ok(self.storage()?.record()?.at("data")? + 8)
    }
}

fn element_count(shape: &[i64]) -> Option<u64> {
    shape.iter().try_fold(1u64, |count, &size| count.checked_mul(size.try_into().ok()?))
}

pub struct DenseArray<'c> {
    /// MLIR 15 keeps none, and has its own syntax.
    pub element: Option<Type<'c>>,
    pub scalar: Scalar,
    pub count: u64,
    pub stride: usize,
    pub data: Bytes<'c>,
}

impl<'c> DenseArray<'c> {
    pub(super) fn read(record: &Record<'c, '_>) -> Result<Option<Self>> {
        let invalid = Damage::Invalid("dense array", record.addr);
        let (element, scalar, count, data);
        if record.has("eltType") {
            scalar = match record.number("eltType")? {
                kind @ 0..4 => Scalar::Integer { width: 8 << kind, signed: true },
                kind @ 4..6 => Scalar::Float(&FLOAT_FORMATS[kind as usize - 4]),
                _ => return Err(invalid),
            };
            (element, data) = (None, record.string("elements")?);
            count = data.len() as u64 * 8 / u64::from(scalar.width());
        } else {
            let ty = record.ty("elementType")?;
            let Some(of_type) = Scalar::of(ty)? else { return Ok(None) };
            (element, scalar) = (Some(ty), of_type);
            (count, data) = (record.number("size")?, record.string("rawData")?);
        }
        // Elements of no width take no bytes, so their count needs its own bound.
        let stride = scalar.stride(data.len() as u64, count).filter(|_| count >> 32 == 0);
        Ok(Some(Self { element, scalar, count, stride: stride.ok_or(invalid)? as usize, data }))
    }
}

/// A `DialectResourceBlobManager::BlobEntry`.
pub struct Resource<'c> {
    cx: &'c Context,
    addr: Addr,
    pub key: Bytes<'c>,
}

impl<'c> Resource<'c> {
    pub(super) fn at(cx: &'c Context, addr: Addr) -> Result<Self> {
        let key = cx.with_record(names::BLOB_ENTRY, addr, |entry| entry.string("key"))?;
        Ok(Self { cx, addr, key })
    }

    /// Where it keeps the length of its data.
    pub fn length_at(&self) -> Result<Addr> {
        let blob = self.cx.with_record(names::BLOB_ENTRY, self.addr, |entry| entry.at("blob"))?;
        self.cx.with_record(names::BLOB, blob, |blob| Ok(blob.at("data")? + 8))
    }

    /// Whether its data may be written to. It must have some.
    pub fn is_mutable(&self) -> Result<bool> {
        let blob = self.cx.with_record(names::BLOB_ENTRY, self.addr, |entry| entry.at("blob"))?;
        self.cx.with_record(names::BLOB, blob, |blob| Ok(blob.number("dataIsMutable")? != 0))
    }

    /// Its data and that data's alignment, unless it is only declared.
    pub fn blob(&self) -> Result<Option<(Range<Addr>, u64)>> {
        let cx = self.cx;
        let blob = cx.with_record(names::BLOB_ENTRY, self.addr, |entry| entry.at("blob"))?;
        cx.with_record(names::BLOB, blob, |blob| {
            if !cxx::has_value(cx.target(), blob.addr, blob.end() - blob.addr)? {
                return Ok(None);
            }
            let (first, len) = blob.span("data")?;
            Ok(Some((first..first + cx.extent(first, len, 1)?, blob.number("dataAlignment")?)))
        })
    }
}
