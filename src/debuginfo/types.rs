//! C++ types, as DWARF describes them.

use std::fmt;
use std::sync::Arc;

use gimli::{AttributeValue, Operation};

use super::die::{Die, MAX_CHAIN, is_class};
use super::dwarf::DebugInfo;
use super::names::{self, Namer};
use super::spelling::ANONYMOUS_NAMESPACE;

/// A type, with typedefs and qualifiers stripped. Two are equal if they are the same entry:
/// each unit has its own copy of a class. Every method reads the DWARF anew.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Type {
    die: Arc<Die>,
    /// One entry describes all the dimensions of an array; this many have been indexed away.
    indexed: usize,
}

/// What sort of type it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    /// Plain `char`. The signed and unsigned ones are `int8_t` and `uint8_t`, and so integers.
    Char,
    Int {
        signed: bool,
    },
    Float,
    Enum {
        signed: bool,
    },
    /// A pointer or a reference; to `void` if `None`.
    Pointer(Option<Type>),
    Array {
        element: Type,
        count: Option<u64>,
    },
    Class,
    Union,
    /// A class whose definition is elsewhere, if anywhere.
    Declaration,
    Other,
}

/// A base class or a non-static field.
#[derive(Clone, Debug)]
pub struct Member {
    /// Empty for a base, and for an anonymous struct or union.
    pub name: String,
    pub ty: Type,
    /// From the start of the class to the member's least significant bit.
    pub bit_offset: u64,
    /// The width of a bit-field.
    pub bit_size: Option<u64>,
    pub is_base: bool,
}

impl Type {
    /// `None` if the chain of typedefs is broken. One that ends in `void` gives a type of that
    /// name and of kind [`Kind::Other`].
    pub(super) fn new(mut die: Die) -> Option<Self> {
        for _ in 0..MAX_CHAIN {
            die = if is_alias(&die) && die.has(gimli::DW_AT_type) {
                die.follow(gimli::DW_AT_type)?
            } else if let Some(definition) = die.follow(gimli::DW_AT_signature) {
                definition
            } else {
                return Some(Self { die: Arc::new(die), indexed: 0 });
            };
        }
        None
    }

    /// The type of a variable or member, or the one that another type is built on.
    pub(super) fn of(die: &Die) -> Option<Self> {
        Self::new(die.lineage().find_map(|die| die.follow(gimli::DW_AT_type))?)
    }

    /// The qualified name as the compiler spelled it, or nothing for an anonymous type.
    pub fn name(&self) -> String {
        let mut namer = Namer::default();
        let name = match self.indexed {
            0 => namer.name(&self.die),
            indexed => namer.array_name(&self.die, indexed),
        };
        name.unwrap_or_default()
    }

    /// The qualified name without template arguments or inline namespaces: `std::basic_string`.
    pub fn base_name(&self) -> String {
        if is_class(self.die.tag()) {
            names::base_name(&self.die).unwrap_or_default()
        } else {
            self.name()
        }
    }

    /// In bytes. `None` for a declaration, and for an array of unknown length.
    pub fn size(&self) -> Option<u64> {
        let mut ty = self.clone();
        let mut elements = 1_u64;
        for _ in 0..MAX_CHAIN {
            let own = ty.die.unsigned(gimli::DW_AT_byte_size);
            let pointer = u64::from(ty.die.unit.raw().address_size());
            let size = match ty.die.tag() {
                gimli::DW_TAG_array_type => {
                    let Kind::Array { element, count } = ty.kind() else { return None };
                    (ty, elements) = (element, elements.checked_mul(count?)?);
                    continue;
                }
                gimli::DW_TAG_enumeration_type if own.is_none() => {
                    ty = Self::of(&ty.die)?;
                    continue;
                }
                gimli::DW_TAG_ptr_to_member_type => {
                    let is_method = Self::of(&ty.die)?.die.tag() == gimli::DW_TAG_subroutine_type;
                    if is_method { 2 * pointer } else { pointer }
                }
                // The only unspecified type of C++ is that of `nullptr`.
                tag if is_pointer(tag) || tag == gimli::DW_TAG_unspecified_type => {
                    own.unwrap_or(pointer)
                }
                _ if ty.is_declaration() => return None,
                _ => own?,
            };
            return size.checked_mul(elements);
        }
        None
    }

    /// An opaque `enum class E : int;` is complete enough to read.
    fn is_declaration(&self) -> bool {
        let die = &self.die;
        let is_sized_enum = die.tag() == gimli::DW_TAG_enumeration_type
            && (die.has(gimli::DW_AT_byte_size) || die.has(gimli::DW_AT_type));
        let is_stub = die.flag(gimli::DW_AT_declaration) || die.has(gimli::DW_AT_signature);
        is_class(die.tag()) && is_stub && !is_sized_enum
    }

    pub fn kind(&self) -> Kind {
        match self.die.tag() {
            _ if self.is_declaration() => Kind::Declaration,
            gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type => Kind::Class,
            gimli::DW_TAG_union_type => Kind::Union,
            gimli::DW_TAG_enumeration_type => {
                let encoding = self.encoding().or_else(|| Self::of(&self.die)?.encoding());
                let has_negative = || self.enumerators().iter().any(|&(_, value)| value < 0);
                Kind::Enum { signed: encoding.map_or_else(has_negative, is_signed) }
            }
            gimli::DW_TAG_base_type => match self.encoding() {
                Some(gimli::DW_ATE_boolean) => Kind::Bool,
                Some(gimli::DW_ATE_float) => Kind::Float,
                _ if self.die.name().as_deref() == Some("char") => Kind::Char,
                Some(encoding) if is_signed(encoding) => Kind::Int { signed: true },
                Some(gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF) => {
                    Kind::Int { signed: false }
                }
                _ => Kind::Other,
            },
            gimli::DW_TAG_array_type => {
                let dimensions = names::dimensions(&self.die);
                let indexed = self.indexed + 1;
                let row =
                    (indexed < dimensions.len()).then(|| Self { die: self.die.clone(), indexed });
                let count = dimensions.get(self.indexed).copied().flatten();
                row.or_else(|| Self::of(&self.die))
                    .map_or(Kind::Other, |element| Kind::Array { element, count })
            }
            tag if is_pointer(tag) => {
                Kind::Pointer(Self::of(&self.die).filter(|ty| !is_alias(&ty.die)))
            }
            _ => Kind::Other,
        }
    }

    fn encoding(&self) -> Option<gimli::DwAte> {
        match self.die.value(gimli::DW_AT_encoding)? {
            AttributeValue::Encoding(encoding) => Some(encoding),
            _ => None,
        }
    }

    /// The direct bases and non-static fields, in order of declaration. Virtual bases have no
    /// fixed place and are left out.
    pub fn members(&self) -> Vec<Member> {
        self.die.children().iter().filter_map(Member::new).collect()
    }

    /// The template's type arguments, with packs flattened.
    pub fn template_types(&self) -> Vec<Self> {
        let parameters = self.die.template_parameters().into_iter();
        parameters
            .filter(|die| die.tag() == gimli::DW_TAG_template_type_parameter)
            .filter_map(Self::new)
            .collect()
    }

    pub fn enumerators(&self) -> Vec<(String, i128)> {
        let enumerators =
            self.die.children().into_iter().filter(|die| die.tag() == gimli::DW_TAG_enumerator);
        enumerators
            .filter_map(|die| Some((die.name()?, die.integer(gimli::DW_AT_const_value)?)))
            .collect()
    }

    /// Whether two definitions have the same members in the same places.
    pub(super) fn is_laid_out_like(&self, other: &Self) -> bool {
        let shape = |ty: &Self| {
            let place = |member: Member| {
                (member.name, member.bit_offset, member.bit_size, member.ty.name())
            };
            (ty.size(), ty.members().into_iter().map(place).collect::<Vec<_>>(), ty.enumerators())
        };
        shape(self) == shape(other)
    }

    /// The definition of a declaration, from its own module or else from one of `others`.
    pub(super) fn complete<'a>(
        &self,
        others: impl IntoIterator<Item = &'a Arc<DebugInfo>>,
    ) -> Option<Self> {
        if !self.is_declaration() {
            return Some(self.clone());
        }
        if names::is_local(&self.die) {
            return None;
        }
        let (name, unit) = (self.name(), &self.die.unit);
        if name.contains(ANONYMOUS_NAMESPACE) {
            // Another file's class of this name is another class.
            return unit.info.definitions(&name).find(|ty| ty.die.unit.data.id == unit.data.id);
        }
        unit.info.class(&name).or_else(|| others.into_iter().find_map(|info| info.class(&name)))
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

impl Member {
    fn new(die: &Die) -> Option<Self> {
        let is_base = die.tag() == gimli::DW_TAG_inheritance;
        let is_field = die.tag() == gimli::DW_TAG_member && !die.flag(gimli::DW_AT_declaration);
        if !is_base && !is_field {
            return None;
        }
        let ty = Type::of(die)?;
        let bit_size = die.unsigned(gimli::DW_AT_bit_size);
        let mut bit_offset = match die.unsigned(gimli::DW_AT_data_bit_offset) {
            Some(bits) => bits,
            None => byte_offset(die)?.checked_mul(8)?,
        };
        if let Some(from_top) = die.integer(gimli::DW_AT_bit_offset) {
            // The older encoding counts from the most significant bit of a storage unit. In a
            // packed class that can be negative, which clang writes as 64 unsigned bits.
            let storage = die.unsigned(gimli::DW_AT_byte_size).or_else(|| ty.size())?;
            let top = bit_offset.checked_add(storage.checked_mul(8)?)?;
            bit_offset =
                top.checked_add_signed((from_top as i64).checked_neg()?)?.checked_sub(bit_size?)?;
        }
        Some(Self { name: die.name().unwrap_or_default(), ty, bit_offset, bit_size, is_base })
    }
}

/// `None` if it depends on the object, as a virtual base's does.
fn byte_offset(member: &Die) -> Option<u64> {
    // The members of a union need not say.
    let Some(location) = member.value(gimli::DW_AT_data_member_location) else { return Some(0) };
    location.udata_value().or_else(|| {
        let mut operations = location.exprloc_value()?.operations(member.unit.raw().encoding());
        match (operations.next().ok()??, operations.next().ok()?) {
            (Operation::PlusConstant { value }, None) => Some(value),
            _ => None,
        }
    })
}

/// Whether the entry only stands for its `DW_AT_type`.
fn is_alias(die: &Die) -> bool {
    matches!(
        die.tag(),
        gimli::DW_TAG_typedef
            | gimli::DW_TAG_template_alias
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type
            | gimli::DW_TAG_template_type_parameter
    )
}

fn is_pointer(tag: gimli::DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
    )
}

fn is_signed(encoding: gimli::DwAte) -> bool {
    matches!(encoding, gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)
}
