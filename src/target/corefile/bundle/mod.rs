//! A core and all of its files in one archive, which `tar --zstd -xf` can also unpack.
//!
//! | Member | Holds |
//! |---|---|
//! | `irdump-bundle` | The format's version, a newline, and the executable's path. Always first. |
//! | `root/...` | Each file at the path that the process knew, so `root` is a sysroot. |
//! | `core` | The core. Last, so that a truncated bundle is only a truncated core. |

mod read;
mod write;

pub use read::{Unpacked, unpack};

const MANIFEST: &str = "irdump-bundle";
const ROOT: &str = "root";
const CORE: &str = "core";
const VERSION: &str = "1";

/// Whether `start` is the tar header of a manifest.
pub fn is_bundle(start: &[u8]) -> bool {
    start.strip_prefix(MANIFEST.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
}
