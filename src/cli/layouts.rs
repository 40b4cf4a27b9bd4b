//! `irdump layouts`

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Error, Output};
use crate::api::output::{SHARED, printable_path, save};
use crate::api::{Fidelity, generate_layouts};

pub fn run(
    compiler: &Path,
    includes: &[PathBuf],
    flags: &[OsString],
    output: Option<&Path>,
    out: &mut Output,
) -> Result<Fidelity, Error> {
    let text = generate_layouts(compiler, includes, flags)?;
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
