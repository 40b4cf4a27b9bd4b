//! The commands that write files: `irdump bundle` and `irdump layouts`.

use std::ffi::OsString;
use std::fmt::{self, Write as _};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::error::warn;
use super::{Error, Output};
use crate::OpenOptions;
use crate::api::Cause;
use crate::debuginfo::Program;
use crate::escape::printable_path;
use crate::print::{Fidelity, Page, Report};
use crate::report::Answer;
use crate::save::{SHARED, save};
use crate::target::{Core, TRUNCATED};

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
    let debug_files: Vec<_> =
        target.modules().iter().flat_map(|m| program.debug_paths(m)).collect();
    let packed = core
        .write_bundle(&debug_files, &options.debug.debug_dirs, output)
        .map_err(Cause::public)?;
    target.warnings().into_iter().chain(program.warnings()).for_each(warn);
    let bundle = printable_path(output);
    let report = Packed { bundle, files: packed.iter().map(|it| printable_path(it)).collect() };
    let incomplete = target.is_truncated().then(|| TRUNCATED.into()).into_iter().collect();
    out.report(&Answer { report, incomplete })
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
