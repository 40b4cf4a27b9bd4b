//! `irdump tensor`

use std::ffi::OsString;
use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::args::{Options, or_standard};
use super::{Error, Output};
use crate::api::output::{self, PRIVATE, Page, Size, is_same_file, printable_path, save};
use crate::api::{Fidelity, Tensor};

#[derive(Serialize)]
struct Report<'c> {
    file: String,
    #[serde(flatten)]
    tensor: Tensor<'c>,
}

pub fn run(
    core: Option<PathBuf>,
    names: &[OsString],
    output: &Path,
    options: &Options,
    out: &mut Output,
) -> Result<Fidelity, Error> {
    let [what] = names else { return Err(Error::usage("name one constant")) };
    if core.clone().is_some_and(|core| is_same_file(&or_standard(core, "/dev/stdin"), output)) {
        return Err(Error::usage("-o names the core itself"));
    }
    options.with_stop(core, |stop| {
        let tensor = stop.tensor(stop.find(what.as_encoded_bytes())?)?;
        let file = printable_path(output);
        let is_stdout = is_same_file(output, "/dev/stdout".as_ref());
        let written = match is_stdout {
            true => tensor.write_npy(&mut *out).map_err(Error::from),
            false => save(output, PRIVATE, |file| write(&tensor, file)),
        };
        written.map_err(|error| match error {
            Error::Output(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Error::Other(format!("cannot write {file}: {cause}"))
            }
            other => other,
        })?;
        if is_stdout {
            tensor.notes().iter().for_each(super::error::warn);
            return Ok(Fidelity::Exact);
        }
        out.report(&stop.answer(None, Report { file, tensor })?)
    })
}

fn write(tensor: &Tensor, file: &File) -> Result<(), Error> {
    // A splat of a few bytes can stand for terabytes.
    let disk = nix::sys::statvfs::fstatvfs(file).map_err(io::Error::from)?;
    let free = disk.blocks_available().saturating_mul(disk.fragment_size());
    if file.metadata()?.is_file() && disk.blocks() > 0 && tensor.npy_size() > free {
        let (needed, free) = (Size(tensor.npy_size()), Size(free));
        return Err(io::Error::other(format!("it needs {needed}, and only {free} is free")).into());
    }
    let mut out = BufWriter::new(file);
    tensor.write_npy(&mut out)?;
    Ok(out.flush()?)
}

impl output::Report for Report<'_> {
    fn write(&self, f: &mut Page) -> fmt::Result {
        let tensor = &self.tensor;
        let (dtype, shape, size) = (tensor.dtype(), tensor.shape(), Size(tensor.npy_size()));
        writeln!(f, "Wrote {}: shape {shape:?}, dtype {dtype}, {size}", self.file)?;
        tensor.notes().iter().try_for_each(|note| writeln!(f, "Note: {note}"))
    }
}
