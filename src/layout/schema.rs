//! What is known about a C++ class: its fields, where they lie, and how to read them.

use super::flat::Bits;
use serde::{Deserialize, Serialize};

/// A class, with the fields of its bases flattened into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    pub size: u32,
    pub fields: Vec<Field>,
}

impl Class {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn slot(&self, name: &str) -> Option<Slot> {
        self.field(name).map(Field::slot)
    }

    pub fn offset(&self, name: &str) -> Option<u64> {
        self.field(name).map(|field| field.offset.into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    /// In bytes.
    pub offset: u32,
    /// For a bit-field: its first bit within the byte at `offset`, and its width.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bits: Option<(u8, u8)>,
    pub shape: Shape,
}

impl Field {
    pub fn slot(&self) -> Slot {
        let (shift, width) = self.bits.unwrap_or((0, self.shape.scalar_size() * 8));
        let mask = u64::MAX.checked_shr(64u32.saturating_sub(width.into())).unwrap_or(0);
        Slot { offset: self.offset, shift: shift % 8, mask }
    }
}

/// A C++ type, reduced to what it takes to read and show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Shape {
    Bool,
    Char,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    Enum {
        name: String,
        size: u8,
        values: Vec<(String, i64)>,
    },
    Pointer,
    /// `mlir::Type`, or a class or interface derived from it.
    Type,
    /// `mlir::Attribute` or `mlir::Location`, or a class or interface derived from them.
    Attribute,
    TypeId,
    AffineExpr,
    AffineMap,
    IntegerSet,
    ApInt,
    ApFloat,
    /// A pointer, then a length: `llvm::StringRef`, and libstdc++'s `std::string`.
    String,
    /// A pointer, then a length.
    ArrayRef(Element),
    /// A pointer, then a length of `length_size` bytes.
    SmallVector {
        element: Element,
        length_size: u8,
    },
    /// Pointers to the first element and past the last: `std::vector`.
    Vector(Element),
    /// Elements in place: `T[N]` and `std::array`.
    Array {
        element: Element,
        count: u32,
    },
    /// A value in place, then a flag that says whether it is there.
    Optional(Element),
    Struct(Class),
    /// Anything that cannot be shown.
    Opaque,
}

impl Shape {
    /// The size of a scalar, or of the word that a larger shape starts with.
    pub fn scalar_size(&self) -> u8 {
        match self {
            Self::Bool | Self::Char | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::Enum { size, .. } => (*size).min(8),
            _ => 8,
        }
    }
}

/// What a container holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Element {
    pub size: u32,
    pub shape: Box<Shape>,
}

/// A scalar field, ready to be picked out of an object's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    offset: u32,
    shift: u8,
    mask: u64,
}

impl Slot {
    /// A field that this release lacks. It reads as zero.
    pub const ABSENT: Self = Self { offset: 0, shift: 0, mask: 0 };

    /// The first word of an object.
    pub(super) const WORD: Self = Self { offset: 0, shift: 0, mask: u64::MAX };

    /// Writes a field that is still zero. Bytes past the end of `object` are left out.
    pub(super) fn set(self, object: &mut [u8], value: u64) {
        let bytes = ((value & self.mask) << self.shift).to_le_bytes();
        object.iter_mut().skip(self.offset as usize).zip(bytes).for_each(|(old, new)| *old |= new);
    }

    pub fn offset(self) -> u64 {
        self.offset.into()
    }

    pub(super) fn bits(self) -> Bits {
        Bits { offset: self.offset.into(), shift: self.shift.into(), mask: self.mask }
    }

    /// The field's value. Bytes past the end of `object` read as zero.
    #[inline]
    pub fn get(self, object: &[u8]) -> u64 {
        let rest = object.get(self.offset as usize..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        u64::from_le_bytes(word) >> self.shift & self.mask
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_pick_bit_fields_and_short_tails() {
        let field = |offset, bits, shape| Field { name: String::new(), offset, bits, shape };
        let object = [0x03, 0, 0, 0x80, 0x34, 0x12];
        assert_eq!(field(0, Some((0, 30)), Shape::U32).slot().get(&object), 3);
        assert_eq!(field(3, Some((6, 2)), Shape::U32).slot().get(&object), 2);
        assert_eq!(field(4, None, Shape::U16).slot().get(&object), 0x1234);
        assert_eq!(field(99, None, Shape::U64).slot().get(&object), 0);
    }
}
