//! Layout files, for an MLIR that irdump does not know.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Error, ErrorKind, Result};

/// The text of the layout file for the headers in `includes`, on which it runs `compiler`.
pub fn generate_layouts(
    compiler: &Path,
    includes: &[PathBuf],
    flags: &[OsString],
) -> Result<String> {
    let text = crate::layout::generate(compiler, includes, flags);
    text.map_err(|error| Error::new(ErrorKind::Open, error.to_string()))
}
