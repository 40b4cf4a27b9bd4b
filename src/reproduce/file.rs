//! The file that `mlir-opt --run-reproducer` takes.

use std::io::{self, Write};
use std::sync::Arc;

use super::Pipeline;
use super::needs::{Blob, BlobCache, Needs};
use crate::escape::printable;
use crate::ir::{Entity, Operation};
use crate::print::{Fidelity, Remarks, Renderer};
use crate::save::Spool;

/// The first release whose reproducers name the op that the pipeline starts from.
pub(super) const ANCHORED_SINCE: u32 = 16;
/// Before this release, `mlir-opt` runs a reproducer's pipeline without being asked to.
const FLAG_SINCE: u32 = 17;

/// What to say of a pipeline that has been masked.
pub const PUT_BACK: &str =
    "to replay it, put the secret back in place of the mask in the pipeline at the end of the file";

/// What a pass manager is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassRun {
    pub pipeline: Pipeline,
    pub verify_each: bool,
    pub disable_threading: bool,
}

/// A reproducer that outlives the process.
#[derive(Clone)]
pub struct ReproducerFile {
    /// The root's text.
    pub ir: Arc<Spool>,
    pub blobs: Vec<Blob>,
    pub run: PassRun,
    /// What `mlir-opt` needs besides the file.
    pub flags: Vec<String>,
    /// Text with a mark does not parse.
    pub fidelity: Fidelity,
    /// The release of MLIR that is to read it.
    release: u32,
}

impl ReproducerFile {
    /// Passes read locations too, so `renderer` should print them.
    pub fn new(
        root: Operation,
        renderer: &Renderer,
        run: PassRun,
        cache: &mut BlobCache,
    ) -> io::Result<Self> {
        let needs = Needs::of(root);
        let blobs = needs.blobs(renderer, cache)?;
        let (ir, fidelity) =
            Spool::of(|out| renderer.dump(Entity::Operation(root), &Remarks::default(), out))?;
        Ok(Self {
            ir: Arc::new(ir),
            fidelity: blobs.iter().map(|blob| blob.fidelity).fold(fidelity, Fidelity::max),
            blobs,
            run,
            flags: needs.flags(),
            release: release(root),
        })
    }

    /// The same file with other contents.
    pub fn with(&self, ir: String, blobs: Vec<Blob>, run: PassRun) -> Self {
        Self { ir: Arc::new(ir.into()), blobs, run, flags: self.flags.clone(), ..*self }
    }

    /// Whether [`Self::write`] masks something.
    pub fn has_secret(&self) -> bool {
        self.run.pipeline.masked() != self.run.pipeline
    }

    /// Writes it as it may be shared.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let comments = Vec::from_iter(self.has_secret().then(|| format!("irdump: {PUT_BACK}")));
        let run = PassRun { pipeline: self.run.pipeline.masked(), ..self.run };
        self.write_with(out, &comments, &run)
    }

    /// Writes it with its secrets, for a replay.
    pub fn write_whole(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_with(out, &[], &self.run)
    }

    /// Writes the IR and its resources, with no pipeline.
    pub fn write_ir(&self, out: &mut dyn Write) -> io::Result<()> {
        self.ir.write_to(out)?;
        write_metadata(out, &self.blobs, None, self.release).map(drop)
    }

    fn write_with(
        &self,
        out: &mut dyn Write,
        comments: &[String],
        run: &PassRun,
    ) -> io::Result<()> {
        write_comments(out, comments, &self.flags)?;
        self.ir.write_to(out)?;
        write_metadata(out, &self.blobs, Some(run), self.release).map(drop)
    }
}

pub(super) fn release(root: Operation) -> u32 {
    root.context().layouts().llvm
}

/// Whether that release's `mlir-opt` takes `--run-reproducer`.
pub(super) fn runs_on_request(release: u32) -> bool {
    release >= FLAG_SINCE
}

pub(super) fn write_comments(
    out: &mut dyn Write,
    comments: &[String],
    flags: &[String],
) -> io::Result<()> {
    comments.iter().try_for_each(|line| writeln!(out, "// {}", printable(line)))?;
    match flags.is_empty() {
        true => writeln!(out, "// irdump: it needs no flags"),
        false => writeln!(out, "// irdump: run it with {}", crate::escape::shell_words(flags)),
    }
}

/// The `{-# ... #-}` after the IR.
pub(super) fn write_metadata(
    out: &mut dyn Write,
    blobs: &[Blob],
    run: Option<&PassRun>,
    release: u32,
) -> io::Result<Fidelity> {
    if blobs.is_empty() && run.is_none() {
        return Ok(Fidelity::Exact);
    }
    writeln!(out, "\n{{-#")?;
    let (mut fidelity, mut any) = (Fidelity::Exact, false);
    for blob in blobs {
        let before = if any { "," } else { "  dialect_resources: {" };
        writeln!(out, "{before}")?;
        blob.text.write_to(out)?;
        (fidelity, any) = (fidelity.max(blob.fidelity), true);
    }
    if any {
        writeln!(out, "\n  }}{}", if run.is_some() { "," } else { "" })?;
    }
    let Some(PassRun { pipeline, verify_each, disable_threading }) = run else {
        return writeln!(out, "#-}}").map(|()| fidelity);
    };
    let pipeline = if release < ANCHORED_SINCE { pipeline.body() } else { pipeline.to_string() };
    let pipeline = printable(pipeline.replace('\\', r"\\").replace('"', r"\22"));
    writeln!(out, "  external_resources: {{\n    mlir_reproducer: {{")?;
    writeln!(out, "      pipeline: \"{pipeline}\",")?;
    writeln!(out, "      disable_threading: {disable_threading},")?;
    writeln!(out, "      verify_each: {verify_each}\n    }}\n  }}\n#-}}")?;
    Ok(fidelity)
}
