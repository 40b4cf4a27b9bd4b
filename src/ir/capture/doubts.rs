//! What a capture does not copy, and so may show as it later became: the data of resources, which may
//! be gigabytes, and mutable types in a build where their changes cannot be seen.

use std::sync::{Mutex, PoisonError};

use super::Capture;
use crate::escape::printable;
use crate::ir::{AttrTypeWalker, Attribute, AttributeKind, Entity, Operation, Resource};
use crate::layout::flat::LOWEST_POINTER;
use crate::target::{Addr, Target};

/// Where a resource's data lay.
pub(super) struct Blob {
    key: String,
    /// The pointer and the length, and where those are kept.
    span: [u8; 16],
    span_at: Addr,
    is_mutable: bool,
}

impl Blob {
    /// A resource that cannot be read is marked when it is printed.
    fn of(resource: &Resource, target: &dyn Target) -> Option<Self> {
        let span_at = resource.length_at().ok()? - 8;
        let is_mutable = resource.blob().ok()?.is_some() && resource.is_mutable().unwrap_or(true);
        let span = target.array(span_at).ok()?;
        Some(Self { key: printable(&resource.key), span, span_at, is_mutable })
    }

    pub fn is_current(&self, target: &dyn Target) -> bool {
        target.array(self.span_at) == Ok(self.span)
    }
}

/// Whether a context's IR has had a resource. Most has none, and then each attribute is read once.
#[derive(Default)]
pub struct ResourceSearch(Mutex<(AttrTypeWalker, bool)>);

impl ResourceSearch {
    /// Looks at one more op. Returns whether this or any earlier one had a resource.
    pub(super) fn add(&self, op: Operation) -> bool {
        let (walker, has_found) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !*has_found {
            find_resources(op, walker, |_| *has_found = true);
        }
        *has_found
    }
}

/// Every word of the properties is tried, since to tell which are attributes would read them all.
fn find_resources<'c>(
    op: Operation<'c>,
    walker: &mut AttrTypeWalker,
    mut found: impl FnMut(Resource<'c>),
) {
    let bytes = op.property_bytes().unwrap_or_default();
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let pointers = words.filter(|&word| word >= LOWEST_POINTER && word.is_multiple_of(8));
    for attribute in
        pointers.map(|at| Attribute::new(op.context(), Addr(at))).chain([op.attributes()])
    {
        walker.walk(Entity::Attribute(attribute), |term| {
            if let Ok(Entity::Attribute(attribute)) = term
                && let Ok(AttributeKind::DenseResource(resource, _)) = attribute.kind()
            {
                found(resource);
            }
        });
    }
}

impl Capture {
    pub(super) fn add_blobs(&mut self, op: Operation, walker: &mut AttrTypeWalker) {
        let cx = op.context();
        if cx.registered.resources.add(op) {
            find_resources(op, walker, |it| self.blobs.extend(Blob::of(&it, cx.target())));
        }
    }

    /// Remarks on how it may differ from the op as it was. `root` is what is shown of it.
    pub fn doubts(&self, root: Operation) -> Vec<String> {
        let target = root.context().target();
        let (kept, replaced): (Vec<_>, Vec<_>) =
            self.blobs.iter().partition(|it| it.is_current(target));
        let mutable: Vec<_> = kept.into_iter().filter(|it| it.is_mutable).collect();
        let replaced = keys(&replaced).map(|keys| {
            format!("a pass replaced the data of {keys}; the earlier IR is shown with the new data")
        });
        let mutable = keys(&mutable).map(|keys| {
            format!("a pass may write to the data of {keys}; the earlier IR is shown with it as it is now")
        });
        let are_unseen = root.context().mutations().are_unseen() && has_dialect_type(root);
        replaced
            .into_iter()
            .chain(mutable)
            .chain(are_unseen.then(|| super::Mutations::UNSEEN.into()))
            .collect()
    }
}

fn keys(blobs: &[&Blob]) -> Option<String> {
    Some(match blobs {
        [] => return None,
        [only] => format!("the resource {}", only.key),
        [first, rest @ ..] => format!("the resource {} and {} more", first.key, rest.len()),
    })
}

/// No builtin type is mutable, and which of a dialect's are is not known.
fn has_dialect_type(root: Operation) -> bool {
    let (mut walker, mut found) = (AttrTypeWalker::default(), false);
    for start in root.walk().flat_map(Operation::held_terms) {
        walker.walk(start, |term| {
            found |= matches!(term, Ok(Entity::Type(ty)) if ty.builtin().is_none())
        });
    }
    found
}
