//! The IR and the running pass, in the format of MLIR's own crash reproducers.

use std::io::{self, Write};

use rustc_hash::FxHashSet;

use super::crash::{PassName, Triage};
use crate::ir::{Attribute, AttributeKind, Entity, Operation, Resource};
use crate::print::{Fidelity, Remarks, Renderer};

const MODULE: &[u8] = b"builtin.module";

pub struct Reproducer<'c> {
    root: Operation<'c>,
    renderer: &'c Renderer,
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
        if root.walk().any(|op| !op.name().has_dialect()) {
            flags.push("--allow-unregistered-dialect");
        }
        let (headlines, remarks) = (triage.headlines(renderer), triage.remarks());
        Self { root, renderer, headlines, remarks, has_pass: pass.is_some(), pipeline, flags, gap }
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
        let resources =
            if self.renderer.options().custom { Vec::new() } else { resources(self.root) };
        if !resources.is_empty() {
            writeln!(out, "  dialect_resources: {{")?;
            let cx = self.root.context();
            fidelity = fidelity.max(self.renderer.builtin_resources(cx, &resources, out)?);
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

/// The blobs that the ops' attributes name, in the order of the text.
fn resources(root: Operation<'_>) -> Vec<Resource<'_>> {
    let (mut found, mut seen, mut keys) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
    let mut pending: Vec<Attribute> = Vec::new();
    for op in root.walk() {
        pending.push(op.attributes());
        if let Ok(properties) = op.properties() {
            pending.extend(properties.unregistered());
            pending.extend(properties.attributes.iter().rev().map(|(entry, _)| entry.value));
        }
        while let Some(attribute) = pending.pop() {
            match seen.insert(attribute.addr()).then(|| attribute.kind()) {
                Some(Ok(AttributeKind::Array(elements))) => pending.extend(elements.iter().rev()),
                Some(Ok(AttributeKind::Dictionary(entries))) => {
                    pending.extend(entries.iter().rev().map(|entry| entry.value));
                }
                Some(Ok(AttributeKind::Distinct(inner))) => pending.push(inner),
                Some(Ok(AttributeKind::DenseResource(resource, _)))
                    if keys.insert(resource.key.clone()) =>
                {
                    found.push(resource);
                }
                _ => {}
            }
        }
    }
    found
}
