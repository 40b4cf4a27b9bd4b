//! The IR and the running pass, in the format of MLIR's own crash reproducers.

#![allow(dead_code)]

mod file;
mod needs;
mod pipeline;

use std::io::{self, Write};

pub use self::file::{PassRun, ReproducerFile};
pub use self::needs::Blob;
use self::needs::Needs;
pub use self::pipeline::{Element, Pipeline};
use crate::ir::{Entity, Operation};
use crate::print::{Fidelity, Remarks, Renderer};
use crate::triage::{PassName, Triage};

pub struct Reproducer<'c> {
    root: Operation<'c>,
    renderer: &'c Renderer,
    needs: Needs<'c>,
    comments: Vec<String>,
    remarks: Remarks,
    run: PassRun,
    /// The pass, nested from the root down to the op that it ran on.
    pub pipeline: String,
    /// What `mlir-opt` needs besides the file.
    pub flags: Vec<String>,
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
        let elements = Some(element).filter(|it| !it.is_empty()).map(Element::Pass);
        let pipeline = Pipeline::around(anchor, elements.into_iter().collect());
        let run = PassRun { pipeline, verify_each: true, disable_threading: false };
        let mut comments = triage.headlines(renderer);
        if pass.is_some() {
            let remark = "this is the IR as it stood; the pass may already have changed it";
            comments.push(format!("irdump: {remark}"));
        }
        comments.extend(gap.iter().map(|gap| format!("irdump: {gap}")));
        let (needs, remarks) = (Needs::of(root), triage.remarks());
        let (pipeline, flags) = (run.pipeline.to_string(), needs.flags());
        Self { root, renderer, needs, comments, remarks, run, pipeline, flags, gap }
    }

    pub fn write(&self, out: &mut (dyn Write + Send)) -> io::Result<Fidelity> {
        file::write_comments(out, &self.comments, &self.flags)?;
        let fidelity = self.renderer.dump(Entity::Operation(self.root), &self.remarks, out)?;
        let (blobs, release) = (self.needs.blobs(self.renderer), file::release(self.root));
        Ok(fidelity.max(file::write_metadata(out, blobs, &self.run, release)?))
    }
}
