//! The IR and the running pass, in the format of MLIR's own crash reproducers.

use std::io::{self, Write};

use rustc_hash::FxHashSet;

use crate::ir::AttrTypeWalker;
use crate::ir::{AttributeKind, Entity, Operation, Region, Resource};
use crate::layout::Builtin;
use crate::print::{Fidelity, Remarks, Renderer};
use crate::triage::{PassName, Triage};

const MODULE: &[u8] = b"builtin.module";

pub struct Reproducer<'c> {
    root: Operation<'c>,
    renderer: &'c Renderer,
    resources: Vec<Resource<'c>>,
    headlines: Vec<String>,
    remarks: Remarks,
    has_pass: bool,
    /// The pass, nested from the root down to the op that it ran on.
    pub pipeline: String,
    /// What `mlir-opt` needs besides the file.
    pub flags: Vec<&'static str>,
    /// What the pipeline lacks, and why.
    pub gap: Option<String>,
}

impl<'c> Reproducer<'c> {
    pub fn new(triage: &Triage<'c>, root: Operation<'c>, renderer: &'c Renderer) -> Self {
        let pass = triage.pass().filter(|pass| pass.operation().ancestors().last() == Some(root));
        let (element, gap) = match pass.map(|pass| PassName::full(pass, renderer)) {
            Some(PassName { pipeline: Some(pipeline), .. }) => (pipeline, None),
            Some(PassName { argument: Some(argument), .. }) => {
                let gap =
                    format!("the options of {argument} are left out: only its code knows them");
                (argument, Some(gap))
            }
            Some(name) => {
                let gap = format!(
                    "no flag is known for the pass {}; add it to the pipeline",
                    name.label()
                );
                (String::new(), Some(gap))
            }
            None => (
                String::new(),
                Some("no pass was running on this IR, so the pipeline is empty".into()),
            ),
        };
        let anchor = pass.map_or(root, |pass| pass.operation());
        let pipeline =
            anchor.ancestors().fold(element, |inner, op| format!("{}({inner})", op.name()));

        let mut flags = vec!["--run-reproducer"];
        if root.name().bytes != MODULE {
            flags.push("--no-implicit-module");
        }
        let Needs { resources, unregistered_dialects } = Needs::of(root);
        if unregistered_dialects {
            flags.push("--allow-unregistered-dialect");
        }
        let (headlines, remarks) = (triage.headlines(renderer), triage.remarks());
        Self {
            root,
            renderer,
            resources,
            headlines,
            remarks,
            has_pass: pass.is_some(),
            pipeline,
            flags,
            gap,
        }
    }

    pub fn write(&self, out: &mut (dyn Write + Send)) -> io::Result<Fidelity> {
        self.headlines.iter().try_for_each(|line| writeln!(out, "// {line}"))?;
        if self.has_pass {
            writeln!(
                out,
                "// irdump: this is the IR as it stood; the pass may already have changed it"
            )?;
        }
        self.gap.iter().try_for_each(|gap| writeln!(out, "// irdump: {gap}"))?;
        writeln!(out, "// irdump: run it with {}", self.flags.join(" "))?;
        let mut fidelity = self.renderer.dump(Entity::Operation(self.root), &self.remarks, out)?;

        writeln!(out, "\n{{-#")?;
        // In custom form MLIR's printer has written them.
        if !self.renderer.options().custom && !self.resources.is_empty() {
            writeln!(out, "  dialect_resources: {{")?;
            let cx = self.root.context();
            fidelity = fidelity.max(self.renderer.builtin_resources(cx, &self.resources, out)?);
            writeln!(out, "  }},")?;
        }
        writeln!(out, "  external_resources: {{\n    mlir_reproducer: {{")?;
        let pipeline = self.pipeline.replace('\\', r"\\").replace('"', r"\22");
        writeln!(out, "      pipeline: \"{pipeline}\",")?;
        writeln!(out, "      disable_threading: false,\n      verify_each: true")?;
        writeln!(out, "    }}\n  }}\n#-}}")?;
        Ok(fidelity)
    }
}

/// What the IR needs in order to be parsed again.
#[derive(Default)]
struct Needs<'c> {
    /// The blobs that it names, in the order of the text.
    resources: Vec<Resource<'c>>,
    unregistered_dialects: bool,
}

impl<'c> Needs<'c> {
    fn of(root: Operation<'c>) -> Self {
        let (mut needs, mut terms, mut keys) =
            (Self::default(), AttrTypeWalker::default(), FxHashSet::default());
        for op in root.walk() {
            needs.unregistered_dialects |= !op.name().has_dialect();
            for start in terms_of(op) {
                terms.walk(start, |term| match term {
                    Ok(Entity::Type(ty)) => {
                        needs.unregistered_dialects |= ty.builtin() == Some(Builtin::OpaqueType);
                    }
                    Ok(Entity::Attribute(attribute)) => match attribute.kind() {
                        Ok(AttributeKind::Opaque { .. }) => needs.unregistered_dialects = true,
                        Ok(AttributeKind::DenseResource(blob, _))
                            if keys.insert(blob.key.clone()) =>
                        {
                            needs.resources.push(blob);
                        }
                        _ => {}
                    },
                    _ => {}
                });
            }
        }
        needs
    }
}

/// The attributes, types and locations that `op` and its blocks' arguments hold directly.
fn terms_of(op: Operation<'_>) -> Vec<Entity<'_>> {
    let mut attributes = Vec::new();
    if let Ok(properties) = op.properties() {
        attributes.extend(properties.unregistered());
        attributes.extend(properties.attributes.iter().map(|(entry, _)| entry.value));
    }
    attributes.push(op.attributes());
    let blocks = op.regions().into_iter().flatten().flat_map(Region::blocks).flatten();
    let arguments = blocks.flat_map(|block| block.arguments().unwrap_or_default());
    let values =
        op.results().into_iter().flatten().chain(arguments).flat_map(|value| {
            [value.ty().map(Entity::Type), value.location().map(Entity::Location)]
        });
    let attributes = attributes.into_iter().map(Entity::Attribute);
    attributes.chain(values.flatten()).chain([Entity::Location(op.location())]).collect()
}
