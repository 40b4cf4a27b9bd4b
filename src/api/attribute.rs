//! What a context keeps one copy of: types, attributes and locations.

use super::views::named;
use super::{Cause, Result, Stop};
use crate::escape::printable;
use crate::ir::{self, AttributeKind, Signedness, TypeKind};

/// An `mlir::Type`. It displays as MLIR spells it, and equal types are the same object.
#[derive(Clone, Copy)]
pub struct Type<'s> {
    pub(super) stop: &'s Stop,
    pub(super) inner: ir::Type<'s>,
}

/// An `mlir::Attribute`. It displays as MLIR spells it, and equal attributes are the same object.
#[derive(Clone, Copy)]
pub struct Attribute<'s> {
    pub(super) stop: &'s Stop,
    pub(super) inner: ir::Attribute<'s>,
}

/// What an [`Attribute`] holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AttributeValue<'s> {
    /// `unit`, whose presence is all that it says.
    Unit,
    /// An integer of type `i1`.
    Bool(bool),
    /// It is taken for signed unless its type is unsigned.
    Integer(i128),
    /// One that no `i128` holds, in little-endian two's complement.
    WideInteger(Vec<u8>),
    /// The nearest `f64`.
    Float(f64),
    /// MLIR's strings may hold any bytes.
    String(Vec<u8>),
    /// A type as an attribute.
    Type(Type<'s>),
    /// `[a, b]`
    Array(Vec<Attribute<'s>>),
    /// `{name = a}`
    Dictionary(Vec<(String, Attribute<'s>)>),
    /// Any other, which can be printed. [`Stop::tensor`] reads a dense constant. A later release
    /// may give some of these a variant.
    Other,
}

impl<'s> Attribute<'s> {
    /// What it holds.
    pub fn value(self) -> Result<AttributeValue<'s>> {
        let stop = self.stop;
        Ok(match self.inner.kind().map_err(Cause::public)? {
            AttributeKind::Unit => AttributeValue::Unit,
            AttributeKind::Integer(integer, ty) => integer_value(&integer, ty)?,
            AttributeKind::Float(float, _) => AttributeValue::Float(float.to_f64()),
            AttributeKind::String(bytes, _) => AttributeValue::String(bytes.into_owned()),
            AttributeKind::Type(ty) => AttributeValue::Type(Type::new(stop, ty)),
            AttributeKind::Array(items) => {
                AttributeValue::Array(items.into_iter().map(|it| Self::new(stop, it)).collect())
            }
            AttributeKind::Dictionary(entries) => AttributeValue::Dictionary(named(stop, entries)?),
            _ => AttributeValue::Other,
        })
    }
}

fn integer_value<'s>(integer: &ir::Integer, ty: ir::Type) -> Result<AttributeValue<'s>> {
    let value = match ty.kind().map_err(Cause::public)? {
        TypeKind::Integer { width: 1, signedness: Signedness::Signless } => {
            return Ok(AttributeValue::Bool(integer.value(false).bits() > 0));
        }
        TypeKind::Integer { signedness: Signedness::Unsigned, .. } => integer.value(false),
        _ => integer.value(true),
    };
    Ok(match i128::try_from(&value) {
        Ok(value) => AttributeValue::Integer(value),
        Err(_) => AttributeValue::WideInteger(value.to_signed_bytes_le()),
    })
}

/// An `mlir::Location`. It displays as `loc("a.mlir":3:5)`.
#[derive(Clone, Copy)]
pub struct Location<'s> {
    pub(super) stop: &'s Stop,
    pub(super) inner: ir::Location<'s>,
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FilePosition {
    /// As the compiler was given it.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1.
    pub column: u32,
}

impl Location<'_> {
    /// The place that a person would look at: the first one in it, a callee before its caller.
    pub fn position(self) -> Option<FilePosition> {
        let range = self.inner.position()?;
        let (line, column) = range.start;
        Some(FilePosition { file: printable(range.filename.as_string().ok()?), line, column })
    }
}
