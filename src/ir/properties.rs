//! An op's properties: the struct that ODS generates for it, stored inside the op.
//!
//! Release builds have no description of that struct, but ODS lays it out by rule: the inherent
//! attributes, in the order of the op's registered attribute names; then the properties that
//! are not attributes; then the segment sizes. An attribute takes one word, or two if its C++
//! type is an interface. A null one does not show which, and a derived attribute has a name but
//! no slot. So the names are only certain if the whole struct adds up.

use smallvec::SmallVec;

use super::{Attribute, Bytes, FieldValue, Fields, NamedAttribute, Operation, OperationName};
use crate::layout::Shape;
use crate::target::Addr;

const OPERAND_SEGMENTS: &[u8] = b"operandSegmentSizes";
const RESULT_SEGMENTS: &[u8] = b"resultSegmentSizes";

pub struct Properties<'c> {
    op: Operation<'c>,
    /// The whole struct.
    pub bytes: Bytes<'c>,
    /// The attributes that are set, sorted by name, each with its offset in the struct.
    pub attributes: SmallVec<[(NamedAttribute<'c>, usize); 4]>,
    /// Where the attributes end.
    end: usize,
    /// How many of `attributes` come before the first null one.
    before_gap: usize,
    /// Whether each name had a slot, and each slot an attribute or null.
    fits: bool,
}

pub struct Segments {
    pub sizes: Vec<i32>,
    /// Their number is not stored, so a last zero may be a size or padding.
    pub may_be_padded: bool,
}

impl<'c> Properties<'c> {
    #[inline]
    pub(super) fn read(op: Operation<'c>, bytes: Bytes<'c>) -> Self {
        let cx = op.context();
        let word = |at: usize| Some(Addr(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?)));
        let (mut attributes, mut end, mut before_gap) = (SmallVec::new(), 0, None);
        let mut fits = true;
        for (name, _) in op.name().attribute_names.iter().filter(|(_, name)| !is_segments(name)) {
            let Some(addr) = word(end) else {
                fits = false;
                break;
            };
            if addr.is_null() {
                before_gap.get_or_insert(attributes.len());
            } else {
                let value = Attribute::new(cx, addr);
                attributes.push((NamedAttribute { name: Attribute::new(cx, *name), value }, end));
                let next = word(end + 8).and_then(Addr::non_null);
                match value.storage() {
                    Ok(storage) if next.is_some_and(|next| storage.has_concept(next)) => end += 8,
                    Ok(_) => {}
                    Err(_) => fits = false,
                }
            }
            end += 8;
        }
        let before_gap = before_gap.unwrap_or(attributes.len());
        Self { op, bytes, attributes, end, before_gap, fits }
    }

    /// An unregistered op keeps one attribute, which may be null, instead of a struct.
    pub fn unregistered(&self) -> Option<Attribute<'c>> {
        let cx = self.op.context();
        let word = u64::from_le_bytes((*self.bytes).try_into().ok()?);
        self.op.name().is_unregistered(cx).then(|| Attribute::new(cx, Addr(word)))
    }

    /// Whether `attributes` is all that there is.
    pub fn is_complete(&self) -> bool {
        self.fits && self.end == self.bytes.len() && !self.has_segments() || self.bytes.is_empty()
    }

    fn has_segments(&self) -> bool {
        self.op.name().attribute_names.last().is_some_and(|(_, name)| is_segments(name))
    }

    /// How many of `attributes` certainly have the right name.
    pub fn certain(&self) -> usize {
        if !self.fits {
            return 0;
        }
        let rest = &self.bytes[self.end..];
        // Were a slot wider than it seemed, the rest would start with a pointer or a null.
        let starts_as_segments = self.has_segments()
            && rest.first_chunk().is_some_and(|&word| {
                let word = u64::from_le_bytes(word);
                word != 0 && Attribute::new(self.op.context(), Addr(word)).storage().is_err()
            });
        if rest.is_empty() || starts_as_segments { self.attributes.len() } else { self.before_gap }
    }

    pub(super) fn get(&self, name: &str) -> Option<Attribute<'c>> {
        let names = &self.op.name().attribute_names;
        let (wanted, _) = names.iter().find(|(_, known)| known == name.as_bytes())?;
        let (found, _) = self.attributes.iter().find(|(entry, _)| entry.name.addr() == *wanted)?;
        Some(found.value)
    }

    /// An unset attribute of an interface type takes two words and looks like one, which puts each
    /// later attribute under the name after its own. IREE's `util.func` has one before `sym_name`.
    pub(super) fn displaced_symbol_name(&self) -> Option<Bytes<'c>> {
        let names = self.op.name().attribute_names.iter();
        let (next, _) = names.skip_while(|(_, name)| name != b"sym_name").nth(1)?;
        let (found, _) = self.attributes.iter().find(|(entry, _)| entry.name.addr() == *next)?;
        let name = found.value.as_string().ok().filter(|_| !self.is_complete())?;
        (!matches!(&*name, b"public" | b"private" | b"nested")).then_some(name)
    }

    /// What follows the attributes, as 32-bit numbers, which is what segment sizes are.
    pub fn rest(&self) -> Vec<i32> {
        self.bytes[self.end..].as_chunks().0.iter().copied().map(i32::from_le_bytes).collect()
    }

    /// The name of the segment sizes that `rest` ends with, if the op has exactly one such array.
    pub fn segments_name(&self) -> Option<&'c [u8]> {
        let mut names = self.op.name().attribute_names.iter().map(|(_, name)| name.as_slice());
        let only = names.find(|name| is_segments(name))?;
        names.next().is_none().then_some(only)
    }

    /// The segment sizes, if they are all of `rest`. A first zero may be another property.
    pub fn segments(&self) -> Option<Segments> {
        let total = match self.segments_name().filter(|_| self.fits)? {
            OPERAND_SEGMENTS => self.op.operands().ok()?.len() as i64,
            _ => self.op.num_results().into(),
        };
        let mut sizes = self.rest();
        let may_be_padded = sizes.last() == Some(&0);
        sizes.pop_if(|last| !(0..=total).contains(&i64::from(*last)));
        let adds_up = sizes.iter().map(|&size| i64::from(size)).sum::<i64>() == total;
        (adds_up && sizes.first()? > &0 && sizes.iter().all(|&size| size >= 0))
            .then_some(Segments { sizes, may_be_padded })
    }

    /// The struct's fields, where the target's DWARF describes it. Null attributes are left out.
    pub fn described(&self) -> Option<Fields<'c>> {
        let cx = self.op.context();
        let class = cx.layouts().properties_of(cx.program(), self.op.name().class_name(cx)?)?;
        if (class.size as usize).next_multiple_of(8) != self.bytes.len() {
            return None;
        }
        let is_set = |field: &&crate::layout::Field| {
            field.shape != Shape::Attribute || field.slot().get(&self.bytes) != 0
        };
        let at = self.op.properties_at();
        let fields = class.fields.iter().filter(is_set);
        Some(
            fields.map(|field| (field.name.clone(), FieldValue::of_field(cx, at, field))).collect(),
        )
    }
}

impl OperationName {
    /// How many of its attributes' names stand for an attribute, and not for segment sizes.
    pub fn attribute_slots(&self) -> usize {
        self.attribute_names.iter().filter(|(_, name)| !is_segments(name)).count()
    }
}

fn is_segments(name: &[u8]) -> bool {
    matches!(name, OPERAND_SEGMENTS | RESULT_SEGMENTS)
}
