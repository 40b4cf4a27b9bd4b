//! What printed IR needs in order to be parsed again: resources, and flags.

use rustc_hash::FxHashSet;

use super::file::{release, runs_on_request};
use crate::escape::printable;
use crate::ir::{AttrTypeWalker, AttributeKind, Entity, Operation, Resource, Value};
use crate::layout::Builtin;
use crate::print::{Fidelity, Renderer};
use crate::sandbox::OpForm;

/// One resource.
#[derive(Clone)]
pub struct Blob {
    /// The name that the IR knows it by.
    pub key: String,
    /// `dialect: { key: value }`, as it stands in `dialect_resources`.
    pub(super) text: String,
    pub(super) fidelity: Fidelity,
}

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

    /// One at a time, since they may be a model's weights.
    pub fn blobs(&self, renderer: &'c Renderer) -> impl Iterator<Item = Blob> {
        let are_written = renderer.options().custom;
        let resources = if are_written { &[][..] } else { &self.resources };
        let has_data = |resource: &&Resource| !matches!(resource.blob(), Ok(None));
        let builtin = resources.iter().filter(has_data).map(move |resource| {
            let (mut text, cx) = (Vec::new(), self.root.context());
            let written = renderer.builtin_resources(cx, std::slice::from_ref(resource), &mut text);
            Blob {
                key: printable(&resource.key),
                text: String::from_utf8_lossy(text.trim_ascii_end()).into_owned(),
                fidelity: written.unwrap_or(Fidelity::Marked),
            }
        });
        let others = (self.has_leaves && !are_written).then(|| self.other_blobs(renderer));
        builtin.chain(others.into_iter().flatten())
    }

    /// Those that only the dialects know of. MLIR's printer lists them after a root, one to a line.
    fn other_blobs(&self, renderer: &Renderer) -> Vec<Blob> {
        let Some(sandbox) = renderer.sandbox(self.root.context()) else { return Vec::new() };
        let known: FxHashSet<_> = self.resources.iter().map(|it| printable(&it.key)).collect();
        let (mut blobs, mut is_inside, mut dialect) = (Vec::new(), false, String::new());
        let mut take = |line: &[u8]| {
            is_inside = is_inside && !line.starts_with(b"  }") || line == b"  dialect_resources: {";
            if !is_inside {
                return;
            }
            let line = printable(line);
            match line.trim().trim_end_matches(',').rsplit_once(": ") {
                Some((name, "{")) => dialect = name.to_owned(),
                Some(_) => {
                    let entry = line.trim_end_matches(',');
                    let key = entry.split(": ").next().unwrap_or(entry).trim().trim_matches('"');
                    if dialect != "builtin" || !known.contains(key) {
                        let text = format!("    {dialect}: {{\n{entry}\n    }}");
                        blobs.push(Blob { key: key.into(), text, fidelity: Fidelity::Exact });
                    }
                }
                None => {}
            }
        };
        let mut line = Vec::new();
        let form = OpForm { generic: true, ..OpForm::default() };
        // IR that crashes this printer does not parse again either.
        let _ = sandbox.print_operation(self.root.addr(), form, &mut |text| {
            for part in text.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(part);
                if let Some(whole) = line.strip_suffix(b"\n") {
                    take(whole);
                    line.clear();
                }
            }
        });
        blobs
    }
}
