//! The commands that write files: `irdump bundle` and `irdump layouts`.

use std::ffi::OsString;
use std::fmt::{self, Write as _};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::error::warn;
use super::{Error, Output};
use crate::api::Cause;
use crate::debuginfo::Program;
use crate::escape::printable_path;
use crate::inspect::Answer;
use crate::print::{Fidelity, Page, Report};
use crate::save::{SHARED, save};
use crate::target::{Core, Module, TRUNCATED};
use crate::{OpenOptions, Process};

#[derive(Serialize)]
struct Packed {
    bundle: String,
    files: Vec<String>,
}

impl Report for Packed {
    fn write(&self, f: &mut Page) -> fmt::Result {
        writeln!(f, "Packed {} files into {}", self.files.len(), self.bundle)
    }
}

pub fn bundle(
    core: &Path,
    output: &Path,
    options: &OpenOptions,
    out: &mut Output,
) -> Result<Fidelity, Error> {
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
    target.warnings().into_iter().chain(program.warnings()).for_each(warn);
    let bundle = printable_path(output);
    let report = Packed { bundle, files: packed.iter().map(|it| printable_path(it)).collect() };
    let incomplete = target.is_truncated().then(|| TRUNCATED.into()).into_iter().collect();
    out.report(&Answer { report, incomplete })
}

/// By that the core learns which of its mapped files the IR lies in.
fn read_all_ir(core: &Arc<Core>, options: &OpenOptions) -> Result<(), Error> {
    let process = Process::of_core(core.clone(), &options.clone().on_warning(drop))?;
    if let Err(error) = process.stop()?.touch_data() {
        log::info!("not all IR could be searched for data in mapped files: {error}");
    }
    Ok(())
}

pub fn layouts(
    compiler: &Path,
    includes: &[PathBuf],
    flags: &[OsString],
    output: Option<&Path>,
    out: &mut Output,
) -> Result<Fidelity, Error> {
    let text = crate::layout::generate(compiler, includes, flags)?;
    match output {
        Some(path) => {
            save(path, SHARED, |mut file| file.write_all(text.as_bytes())).map_err(|error| {
                Error::Other(format!("cannot write {}: {error}", printable_path(path)))
            })?
        }
        None => out.write_all(text.as_bytes())?,
    }
    Ok(Fidelity::Exact)
}
