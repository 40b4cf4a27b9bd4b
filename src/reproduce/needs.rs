//! What printed IR needs in order to be parsed again: resources, and flags.

use std::collections::hash_map::Entry;
use std::io;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::file::{release, runs_on_request};
use crate::escape::printable;
use crate::ir::{AttrTypeWalker, AttributeKind, Entity, Operation, Resource, Value};
use crate::layout::Builtin;
use crate::print::{Fidelity, Renderer};
use crate::save::Spool;

/// One resource.
#[derive(Clone)]
pub struct Blob {
    /// The name that the IR knows it by.
    pub key: String,
    /// `dialect: { key: value }`, as it stands in `dialect_resources`.
    pub(super) text: Arc<Spool>,
    pub(super) fidelity: Fidelity,
}

/// The builtin resources that have been read at one stop, by key. They may be a model's weights.
#[derive(Default)]
pub struct BlobCache(FxHashMap<String, Blob>);

pub(super) struct Needs<'c> {
    root: Operation<'c>,
    /// The `dense_resource`s that the decoder sees, in the order of the text.
    resources: Vec<Resource<'c>>,
    unregistered_dialects: bool,
    /// Whether it has a dialect's own type or attribute, which may name resources too.
    has_leaves: bool,
}

impl<'c> Needs<'c> {
    pub fn of(root: Operation<'c>) -> Self {
        let mut needs =
            Self { root, resources: Vec::new(), unregistered_dialects: false, has_leaves: false };
        let (mut terms, mut keys) = (AttrTypeWalker::default(), FxHashSet::default());
        for op in root.walk() {
            needs.unregistered_dialects |= !op.name().has_dialect();
            let values = op.defined_values().flat_map(Value::location);
            for start in op.held_terms().chain(values.chain([op.location()]).map(Entity::Location))
            {
                terms.walk(start, |term| match term {
                    Ok(Entity::Type(ty)) => {
                        needs.unregistered_dialects |= ty.builtin() == Some(Builtin::OpaqueType);
                        needs.has_leaves |= ty.builtin().is_none();
                    }
                    Ok(Entity::Attribute(attribute)) => match attribute.kind() {
                        Ok(AttributeKind::Opaque { .. }) => needs.unregistered_dialects = true,
                        Ok(AttributeKind::DenseResource(blob, _))
                            if keys.insert(blob.key.clone()) =>
                        {
                            needs.resources.push(blob);
                        }
                        _ => needs.has_leaves |= attribute.builtin().is_none(),
                    },
                    _ => {}
                });
            }
        }
        needs
    }

    /// What `mlir-opt` needs in order to run a reproducer of this root.
    pub fn flags(&self) -> Vec<String> {
        let flags = [
            ("--run-reproducer", runs_on_request(release(self.root))),
            ("--no-implicit-module", self.root.name().bytes != b"builtin.module"),
            ("--allow-unregistered-dialect", self.unregistered_dialects),
        ];
        flags.into_iter().filter(|it| it.1).map(|it| it.0.to_owned()).collect()
    }

    /// The data of its resources. The custom form has them already.
    pub fn blobs(&self, renderer: &'c Renderer, cache: &mut BlobCache) -> io::Result<Vec<Blob>> {
        let mut blobs = Vec::new();
        if renderer.options().custom {
            return Ok(blobs);
        }
        for resource in self.resources.iter().filter(|it| !matches!(it.blob(), Ok(None))) {
            blobs.push(match cache.0.entry(printable(&resource.key)) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(place) => place.insert(self.read(resource, renderer)?).clone(),
            });
        }
        if self.has_leaves {
            let known: FxHashSet<_> = self.resources.iter().map(|it| printable(&it.key)).collect();
            let others = renderer.dialect_resources(self.root, &|key| known.contains(key))?;
            blobs.extend(others.into_iter().map(|(key, text)| Blob {
                key,
                text: Arc::new(text),
                fidelity: Fidelity::Exact,
            }));
        }
        Ok(blobs)
    }

    fn read(&self, resource: &Resource<'c>, renderer: &'c Renderer) -> io::Result<Blob> {
        let (cx, only) = (self.root.context(), std::slice::from_ref(resource));
        let (mut text, fidelity) = Spool::of(|out| renderer.builtin_resources(cx, only, out))?;
        text.drop_last_newline();
        Ok(Blob { key: printable(&resource.key), text: Arc::new(text), fidelity })
    }
}
