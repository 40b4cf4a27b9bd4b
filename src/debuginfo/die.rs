//! Handles to units and entries, which follow references from file to file.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, DwTag, UnitOffset};

use super::dwarf::DebugInfo;
use super::elf::Reader;
use super::outline::Outline;
use super::part::{Part, UnitData, UnitId};

/// The longest chain of references, or nest of scopes, that is followed. It also ends cycles.
pub const MAX_CHAIN: usize = 128;

/// A unit, and all that is needed to follow its references.
#[derive(Clone)]
pub struct Unit {
    pub info: Arc<DebugInfo>,
    pub part: Arc<Part>,
    pub data: Arc<UnitData>,
}

impl Unit {
    pub fn raw(&self) -> &gimli::Unit<Reader> {
        &self.data.raw
    }

    pub fn gimli(&self) -> gimli::UnitRef<'_, Reader> {
        self.raw().unit_ref(&self.part.dwarf)
    }

    /// The first call passes over the whole unit.
    pub fn outline(&self) -> &Outline {
        self.data.outline.get_or_init(|| Outline::scan(self.raw()))
    }

    pub fn die(&self, offset: UnitOffset) -> Option<Die> {
        Some(Die { entry: self.raw().entry(offset).ok()?, unit: self.clone() })
    }
}

/// A debugging information entry.
#[derive(Clone)]
pub struct Die {
    pub unit: Unit,
    pub entry: gimli::DebuggingInformationEntry<Reader>,
}

impl Die {
    /// Tells it from the module's other entries.
    pub fn id(&self) -> (UnitId, usize) {
        (self.unit.data.id, self.entry.offset().0)
    }

    pub fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub fn value(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.entry.attr_value(name)
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.entry.has_attr(name)
    }

    pub fn flag(&self, name: DwAt) -> bool {
        matches!(self.value(name), Some(AttributeValue::Flag(true)))
    }

    pub fn unsigned(&self, name: DwAt) -> Option<u64> {
        self.entry.attr(name)?.udata_value()
    }

    /// Compilers give negative constants a signed form, so the others are zero-extended.
    pub fn integer(&self, name: DwAt) -> Option<i128> {
        match self.entry.attr_value_raw(name)? {
            AttributeValue::Sdata(value) => Some(value.into()),
            AttributeValue::Data16(value) => Some(value.cast_signed()),
            AttributeValue::Block(bytes) => {
                Some(i128::from_le_bytes(bytes.bytes().try_into().ok()?))
            }
            value => value.udata_value().map(i128::from),
        }
    }

    pub fn string(&self, name: DwAt) -> Option<String> {
        let text = self.unit.gimli().attr_string(self.value(name)?).ok()?;
        Some(String::from_utf8_lossy(&text).into_owned())
    }

    pub fn name(&self) -> Option<String> {
        self.string(gimli::DW_AT_name)
    }

    /// The entry that an attribute refers to.
    pub fn follow(&self, name: DwAt) -> Option<Self> {
        self.unit.info.resolve(&self.unit, self.value(name)?)
    }

    /// The entry that this one completes, instantiates or stands for.
    pub fn origin(&self) -> Option<Self> {
        [gimli::DW_AT_specification, gimli::DW_AT_abstract_origin, gimli::DW_AT_signature]
            .into_iter()
            .find_map(|name| self.follow(name))
    }

    /// This entry, then each one's [`Self::origin`]. Attributes are inherited along it.
    pub fn lineage(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.clone()), Self::origin).take(MAX_CHAIN)
    }

    /// The direct children. Damage ends the list early.
    pub fn children(&self) -> Vec<Self> {
        let mut children = Vec::new();
        let _ = self.read_children(&mut children);
        children
    }

    fn read_children(&self, children: &mut Vec<Self>) -> gimli::Result<()> {
        let mut entries = self.unit.raw().entries_raw(Some(self.entry.offset()))?;
        loop {
            if entries.next_depth() == 1 {
                let mut entry = gimli::DebuggingInformationEntry::null();
                if entries.read_entry(&mut entry)? {
                    children.push(Self { unit: self.unit.clone(), entry });
                }
            } else if let Some(abbreviation) = entries.read_abbreviation()? {
                entries.skip_attributes(abbreviation.attributes())?;
            }
            if entries.next_depth() <= 0 {
                return Ok(());
            }
        }
    }

    /// The template parameters, with packs flattened.
    pub fn template_parameters(&self) -> Vec<Self> {
        let flatten = |child: Self| match child.tag() {
            gimli::DW_TAG_GNU_template_parameter_pack => child.children(),
            tag if is_template_parameter(tag) => vec![child],
            _ => Vec::new(),
        };
        self.children().into_iter().flat_map(flatten).collect()
    }
}

impl PartialEq for Die {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.unit.info, &other.unit.info) && self.id() == other.id()
    }
}

impl Eq for Die {}

impl Hash for Die {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

/// Whether the tag is of a class, struct, union or enum.
pub fn is_class(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_class_type
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
    )
}

pub fn is_template_parameter(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_template_type_parameter
            | gimli::DW_TAG_template_value_parameter
            | gimli::DW_TAG_GNU_template_template_param
            | gimli::DW_TAG_GNU_template_parameter_pack
    )
}
