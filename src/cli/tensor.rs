//! `irdump tensor`

use std::ffi::OsString;
use std::fmt;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use indicatif::BinaryBytes;
use serde::Serialize;

use super::args::Options;
use super::{Error, Output, Session};
use crate::analysis::{Tensor, TensorError};
use crate::escape::printable_path;
use crate::print::Fidelity;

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
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    if identity(output).is_some_and(|output| core.as_deref().and_then(identity) == Some(output)) {
        return Err(Error::usage("-o names the core itself"));
    }
    Session::run(core, options, |session| {
        let (address, entity) = super::print::resolve(session, what)?;
        let missing =
            || format!("no MLIR object is at {address}; `irdump stats` lists the constants");
        let tensor = Tensor::of(entity.ok_or_else(|| Error::Other(missing()))?)?;
        let file = printable_path(output);
        save(&tensor, output).map_err(|error| match error {
            TensorError::Write(cause) if cause.kind() == io::ErrorKind::BrokenPipe => cause.into(),
            TensorError::Write(cause) => Error::Other(format!("cannot write {file}: {cause}")),
            other => other.into(),
        })?;
        if identity(output).is_some_and(|it| identity("/dev/stdout".as_ref()) == Some(it)) {
            tensor.notes.iter().for_each(super::error::warn);
            return Ok(Fidelity::Exact);
        }
        out.report(&Report { file, tensor })
    })
}

/// A file appears whole or not at all. A pipe or a device is written to as it is.
fn save(tensor: &Tensor, path: &Path) -> Result<(), TensorError> {
    let write = |file: &File| {
        let mut out = BufWriter::new(file);
        tensor.write(&mut out)?;
        Ok(out.flush()?)
    };
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return write(&File::create(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let dir = path.parent().unwrap_or(&path);
    // A splat of a few bytes can stand for terabytes.
    let disk = nix::sys::statvfs::statvfs(dir).map_err(io::Error::from)?;
    let free = disk.blocks_available().saturating_mul(disk.fragment_size());
    if disk.blocks() > 0 && tensor.bytes > free {
        let (needed, free) = (BinaryBytes(tensor.bytes), BinaryBytes(free));
        return Err(io::Error::other(format!("it needs {needed}, and only {free} is free")).into());
    }
    let draft = (tempfile::Builder::new().prefix(".irdump-"))
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(dir)?;
    write(draft.as_file())?;
    draft.persist(&path).map_err(io::Error::from)?;
    Ok(())
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tensor { dtype, shape, bytes, notes, .. } = &self.tensor;
        let size = BinaryBytes(*bytes);
        writeln!(f, "Wrote {}: shape {shape:?}, dtype {dtype}, {size}", self.file)?;
        notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))
    }
}
