//! Tests a layout on an object: each field must hold what its C++ type says.

use super::{Attribute, Context, Damage, Result, Storage};
use crate::layout::{Class, ClassChoice, Family, Field, Fit, Shape};
use crate::target::Addr;

impl Context {
    /// The layout, among those known for its class, that the object at `addr` has.
    #[inline]
    pub(super) fn layout_for<'l>(&self, choice: &'l ClassChoice, addr: Addr) -> &'l Class {
        choice.pick("its fields hold what their types say", |class| self.fit(class, addr))
    }

    /// As good as its worst field, of those that can be tested.
    fn fit(&self, class: &Class, object: Addr) -> Fit {
        let bytes = self.target().bytes(object, class.size as usize);
        if bytes.is_err_and(|cause| Damage::from(cause).is_lost()) {
            return Fit::Possible;
        }
        let fits = class.fields.iter().filter_map(|field| self.field_fit(class, field, object));
        fits.min().unwrap_or(Fit::Possible)
    }

    fn field_fit(&self, class: &Class, field: &Field, object: Addr) -> Option<Fit> {
        let (target, at) = (self.target(), object + field.offset.into());
        let word = target.pointer(at);
        let handle = |family| proof(|| Storage::at(self, family, word?).map(|_| true));
        let span = |size: u32| match self.span(at) {
            Ok((_, 0)) => Fit::Possible,
            Ok((first, count)) => proof(|| self.extent(first, count, size.into()).map(|_| true)),
            Err(_) => Fit::Refuted,
        };
        let shape = || self.span(object + class.offset("shape")?).ok();
        Some(match (field.name.as_str(), &field.shape) {
            ("abstractAttribute", _) => {
                Fit::proven_if(u64::from(field.offset) == self.structure().abstract_attribute)
            }
            // Any word on a stack may be tried as an op's name, so one attribute is no proof.
            ("dialect", Shape::Pointer) if word == Ok(Addr::NULL) => Fit::Possible,
            ("dialect", Shape::Pointer) => {
                let name =
                    Attribute::new(self, target.pointer(object + class.offset("name")?).ok()?);
                proof(|| Ok(name.as_string()?.starts_with(self.dialect(word?)?.name.as_bytes())))
            }
            ("numScalableDims", _) if u64::from(target.u32(at).ok()?) > shape()?.1 => Fit::Refuted,
            // A count with stale padding, and then the next type's first size, can pass for a list.
            // But the real one is allocated right after the shape, unless a new slab begins there.
            ("scalableDims", _) => match (self.span(at).ok()?, shape()?) {
                ((_, count), (_, rank)) if count != rank => Fit::Refuted,
                ((flags, _), (sizes, rank)) if flags == sizes + rank.wrapping_mul(8) => span(1),
                _ => span(1).min(Fit::Possible),
            },
            (_, Shape::Bool) if field.bits.is_none() && target.array(at).ok()? > [1] => {
                Fit::Refuted
            }
            (_, Shape::Attribute) if word == Ok(Addr::NULL) => return None,
            (_, Shape::Attribute) => handle(Family::Attribute),
            (_, Shape::Type) => handle(Family::Type),
            (_, Shape::String) => span(1),
            (_, Shape::ArrayRef(element)) => span(element.size.max(1)),
            _ => return None,
        })
    }
}

/// The result of a `test` that a wrong layout cannot pass. Lost memory refutes nothing.
fn proof(test: impl FnOnce() -> Result<bool>) -> Fit {
    match test() {
        Err(cause) if cause.is_lost() => Fit::Possible,
        holds => Fit::proven_if(holds == Ok(true)),
    }
}
