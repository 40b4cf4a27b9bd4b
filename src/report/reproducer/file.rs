//! The file that `mlir-opt --run-reproducer` takes.

use std::borrow::Borrow;
use std::io::{self, Write};

use super::Pipeline;
use super::needs::{Blob, Needs};
use crate::escape::printable;
use crate::ir::{Entity, Operation};
use crate::print::{Fidelity, Remarks, Renderer};

/// The first release whose reproducers name the op that the pipeline starts from.
pub(super) const ANCHORED_SINCE: u32 = 16;
/// Before this release, `mlir-opt` runs a reproducer's pipeline without being asked to.
const FLAG_SINCE: u32 = 17;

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
    /// The lines at the top, without their `//`.
    pub comments: Vec<String>,
    /// The root's text.
    pub ir: String,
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
    pub fn new(root: Operation, renderer: &Renderer, run: PassRun) -> Self {
        let mut file = Self::without_ir(root, renderer, run);
        let mut ir = Vec::new();
        let printed = renderer.dump(Entity::Operation(root), &Remarks::default(), &mut ir);
        file.fidelity = file.fidelity.max(printed.unwrap_or(Fidelity::Marked));
        file.ir = String::from_utf8_lossy(&ir).into_owned();
        file
    }

    /// All but `ir`, for a caller that spells the root itself.
    pub fn without_ir(root: Operation, renderer: &Renderer, run: PassRun) -> Self {
        let needs = Needs::of(root);
        let blobs: Vec<_> = needs.blobs(renderer).collect();
        Self {
            comments: Vec::new(),
            ir: String::new(),
            fidelity: blobs.iter().map(|blob| blob.fidelity).max().unwrap_or_default(),
            blobs,
            run,
            flags: needs.flags(),
            release: release(root),
        }
    }

    pub fn text(&self) -> String {
        self.text_with(&self.ir, &self.blobs, &self.run)
    }

    /// The same file with other contents.
    pub fn text_with<'a>(
        &self,
        ir: &str,
        blobs: impl IntoIterator<Item = &'a Blob>,
        run: &PassRun,
    ) -> String {
        let mut text = Vec::new();
        // Memory takes every write.
        let _ = write_comments(&mut text, &self.comments, &self.flags)
            .and_then(|()| text.write_all(ir.as_bytes()))
            .and_then(|()| write_metadata(&mut text, blobs, Some(run), self.release));
        String::from_utf8_lossy(&text).into_owned()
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
    blobs: impl IntoIterator<Item = impl Borrow<Blob>>,
    run: Option<&PassRun>,
    release: u32,
) -> io::Result<Fidelity> {
    let mut blobs = blobs.into_iter().peekable();
    if blobs.peek().is_none() && run.is_none() {
        return Ok(Fidelity::Exact);
    }
    writeln!(out, "\n{{-#")?;
    let (mut fidelity, mut any) = (Fidelity::Exact, false);
    for blob in blobs {
        let before = if any { "," } else { "  dialect_resources: {" };
        write!(out, "{before}\n{}", blob.borrow().text)?;
        (fidelity, any) = (fidelity.max(blob.borrow().fidelity), true);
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
