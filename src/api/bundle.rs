//! Packs a core with all the files that reading it takes.

use std::fmt::{self, Write};
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::{Cause, OpenOptions, PrintOptions, Process, Result, Roots, Stop};
use crate::debuginfo::Program;
use crate::escape::printable_path;
use crate::inspect::Answer;
use crate::ir::{AttrTypeWalker, AttributeKind, Entity};
use crate::print::{Page, Report};
use crate::target::{Core, Module, TRUNCATED};

#[derive(Serialize)]
pub struct Packed {
    bundle: String,
    files: Vec<String>,
}

impl Report for Packed {
    fn write(&self, f: &mut Page) -> fmt::Result {
        writeln!(f, "Packed {} files into {}", self.files.len(), self.bundle)
    }
}

/// Writes the bundle of `core` to `output`.
pub fn bundle(core: &Path, output: &Path, options: &OpenOptions) -> Result<Answer<Packed>> {
    let core = Arc::new(Core::open(core, &options.search).map_err(Cause::public)?);
    let program = Program::new(core.clone(), options.debug_files(Some(&*core))?);
    let target = program.target();
    if core.maps_data() {
        read_all_ir(&core, options)?;
    }
    let is_packed =
        |module: &&Module| !module.file.as_ref().is_ok_and(|it| core.withholds(&it.path));
    let debug_files: Vec<_> =
        target.modules().iter().filter(is_packed).flat_map(|it| program.debug_paths(it)).collect();
    let packed = core
        .write_bundle(&debug_files, &options.debug.debug_dirs, output)
        .map_err(Cause::public)?;
    target.warnings().into_iter().chain(program.warnings()).for_each(|it| options.warn(it));
    let bundle = printable_path(output);
    let report = Packed { bundle, files: packed.iter().map(|it| printable_path(it)).collect() };
    let incomplete = target.is_truncated().then(|| TRUNCATED.into()).into_iter().collect();
    Ok(Answer { report, incomplete })
}

/// Has the core note which of its mapped files hold part of the IR.
fn read_all_ir(core: &Arc<Core>, options: &OpenOptions) -> Result<()> {
    let process = Process::of_core(core.clone(), &options.clone().on_warning(drop))?;
    if let Err(error) = process.stop()?.touch_data() {
        log::info!("not all IR could be searched for data in mapped files: {error}");
    }
    Ok(())
}

impl Stop {
    /// Reads from all the data of all the IR. A core notes which of its files that takes.
    fn touch_data(&self) -> Result<()> {
        let (roots, mut terms) = (self.roots(Roots::All)?, AttrTypeWalker::default());
        for term in roots.iter().flat_map(|root| root.inner.walk()).flat_map(|op| op.held_terms()) {
            terms.walk(term, |term| {
                // What is damaged here leads to no file.
                if let Ok(Entity::Attribute(attribute)) = term
                    && let Ok(AttributeKind::DenseResource(resource, _)) = attribute.kind()
                    && let Ok(Some((data, _))) = resource.blob()
                {
                    self.snapshot().target().stream(data, &mut |_, _| false);
                }
            });
        }
        // Only a dialect's own printer knows where its resources lie.
        let custom = PrintOptions::new().custom(true);
        self.print_all(roots, custom, io::sink()).map(drop)
    }
}
