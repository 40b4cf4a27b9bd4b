//! Read-only views of files on this machine.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, UncheckedAdvice};

/// A module's ELF image.
pub struct ModuleFile {
    /// Where it was found. Debug files are looked for beside it.
    pub path: PathBuf,
    bytes: Contents,
}

enum Contents {
    Mapped(Mmap),
    Copied(Vec<u8>),
}

impl ModuleFile {
    /// Maps the file at `path`. Safe for a path that came from the target: anything but a
    /// regular file is refused without being opened.
    pub fn open(path: &Path) -> io::Result<Self> {
        let bytes = Contents::Mapped(map(&open_regular(path)?)?);
        Ok(Self { path: path.to_owned(), bytes })
    }

    /// An image that no file holds, such as the vDSO.
    pub fn in_memory(path: PathBuf, bytes: Vec<u8>) -> Self {
        Self { path, bytes: Contents::Copied(bytes) }
    }

    /// The whole file.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Contents::Mapped(map) => map,
            Contents::Copied(bytes) => bytes,
        }
    }

    /// Drops `bytes` from resident memory, if they lie in the file. They stay readable.
    #[allow(unsafe_code)]
    pub fn release(&self, bytes: &[u8]) {
        let Contents::Mapped(map) = &self.bytes else { return };
        let offset = bytes.as_ptr().addr().wrapping_sub(map.as_ptr().addr());
        if offset < map.len() && bytes.len() <= map.len() - offset {
            // SAFETY: the range lies in a read-only mapping of a file, so its pages come back
            // unchanged when they are next read.
            let _ = unsafe {
                map.unchecked_advise_range(UncheckedAdvice::DontNeed, offset, bytes.len())
            };
        }
    }
}

impl std::fmt::Debug for ModuleFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

/// Opens `path` only if it is a regular file: opening a FIFO blocks, and opening a device acts.
pub(super) fn open_regular(path: &Path) -> io::Result<File> {
    let require_regular = |metadata: std::fs::Metadata| match metadata.is_file() {
        true => Ok(()),
        false => Err(io::Error::other("not a regular file")),
    };
    require_regular(path.metadata()?)?;
    // The flags and the second check cover a swap between the two calls.
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    require_regular(file.metadata()?)?;
    Ok(file)
}

#[allow(unsafe_code)]
pub(super) fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: the mapping is read-only, and all that reads it treats it as untrusted bytes.
    unsafe { Mmap::map(file) }
}
