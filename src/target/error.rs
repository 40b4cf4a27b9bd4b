//! Why a target cannot be opened. Each message is one line with the cause and the cure.

use std::io;
use std::path::{Path, PathBuf};

use crate::escape::printable_path as show;

/// Why a core, a bundle or a process cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}: no such file; to get a core, run `ulimit -c unlimited` before the crash, or `coredumpctl dump -o core` after it", show(.0))]
    NoSuchFile(PathBuf),
    #[error("cannot read {}: {cause}", show(path))]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is a directory; name the core file itself", show(.0))]
    Directory(PathBuf),
    #[error("{} is empty; check `ulimit -c` and the free space where cores are written", show(.0))]
    Empty(PathBuf),
    #[error(
        "{} is {what}, not a core dump; name the core that the crash left, or use --pid",
        show(path)
    )]
    NotACore { path: PathBuf, what: &'static str },
    #[error(
        "{} is {what}; only Linux cores of x86-64 and AArch64 processes can be read",
        show(path)
    )]
    Unsupported { path: PathBuf, what: String },
    #[error("{} is damaged: {what}; copy or dump it again", show(path))]
    Damaged { path: PathBuf, what: String },
    #[error(
        "{} unpacks to more than {limit_gib} GiB; if it really is a core, unpack it yourself first",
        show(path)
    )]
    TooLarge { path: PathBuf, limit_gib: u64 },
    #[error(
        "cannot unpack {} into {}: {cause}; set TMPDIR to a directory with room for it",
        show(path),
        show(dir)
    )]
    NoRoom { path: PathBuf, dir: PathBuf, cause: io::Error },
    #[error("--sysroot {} is not a directory; name the one that holds the crashed machine's files", show(.0))]
    BadSysroot(PathBuf),
    #[error("the core no longer says which executable it is of; name it with --exe")]
    UnknownExecutable,
    #[error("cannot find the executable {}; name it with --exe, or the directory that holds the crashed machine's files with --sysroot", show(.0))]
    MissingExecutable(PathBuf),
    #[error("{0}; name the executable that ran with --exe or --sysroot{hint}", hint = .0.override_hint())]
    WrongExecutable(MissingFile),
}

impl OpenError {
    pub(super) fn reading(path: &Path, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::NoSuchFile(path.to_owned()),
            io::ErrorKind::IsADirectory => Self::Directory(path.to_owned()),
            _ => Self::Unreadable { path: path.to_owned(), cause },
        }
    }
}

/// Why a module's file cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum MissingFile {
    #[error("not found")]
    NotFound,
    #[error("{} is another build (build id {found}, expected {expected})", show(path))]
    OtherBuild { path: PathBuf, expected: String, found: String },
    /// For modules without a build id.
    #[error("{} is another build (its segments differ from those in memory)", show(path))]
    OtherSegments { path: PathBuf },
    #[error("{} cannot be used ({cause})", show(path))]
    Unusable { path: PathBuf, cause: String },
}

impl MissingFile {
    fn override_hint(&self) -> &'static str {
        match self {
            Self::OtherBuild { .. } | Self::OtherSegments { .. } => ", or pass --ignore-build-ids",
            Self::NotFound | Self::Unusable { .. } => "",
        }
    }
}
