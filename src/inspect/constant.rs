//! The attributes that hold tensors of data, which `stats` lists and `tensor` writes.

use std::ops::Range;

use crate::ir::AttrTypeWalker;
use crate::ir::{Attribute, AttributeKind, Entity, Operation, Result, Type};
use crate::layout::Builtin;
use crate::target::Addr;

#[derive(Clone)]
pub struct Constant<'c> {
    pub attribute: Attribute<'c>,
    pub ty: Type<'c>,
    /// `dense`, `splat`, `sparse` or `dense_resource`.
    pub form: &'static str,
    /// Where its values lie. A resource may be only declared.
    pub data: Option<Range<Addr>>,
}

impl<'c> Constant<'c> {
    pub fn of(attribute: Attribute<'c>) -> Result<Option<Self>> {
        let (ty, form, data) = match attribute.kind()? {
            AttributeKind::DenseElements(dense) => {
                (dense.ty, if dense.is_splat { "splat" } else { "dense" }, Some(dense.raw))
            }
            AttributeKind::Sparse { values, ty, .. } => (ty, "sparse", Some(values.raw)),
            AttributeKind::DenseResource(resource, ty) => {
                (ty, "dense_resource", resource.blob()?.map(|(data, _)| data))
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { attribute, ty, form, data }))
    }

    /// Those in `op`'s own attributes, at any depth, that `terms` has not met.
    pub fn held_by(op: Operation<'c>, terms: &mut AttrTypeWalker) -> Vec<Self> {
        let mut found = Vec::new();
        for attribute in op.held_attributes() {
            terms.walk(Entity::Attribute(attribute), |part| match part {
                Ok(Entity::Attribute(part)) if part.builtin() != Some(Builtin::DictionaryAttr) => {
                    found.extend(Self::of(part).ok().flatten());
                }
                _ => {}
            });
        }
        found
    }

    pub fn bytes(&self) -> u64 {
        self.data.as_ref().map_or(0, |data| data.end - data.start)
    }
}
