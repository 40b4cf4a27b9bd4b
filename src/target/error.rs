//! Why a target cannot be opened. Each message is one line with the cause and the cure.

use std::io;
use std::path::{Path, PathBuf};

use crate::escape::printable_path as show;
use crate::message::{Message, Term, message};

/// Why a core, a bundle or a process cannot be opened. [`Self::message`] has all of its text.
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
    #[error("{} is {what}, not a core dump", show(path))]
    NotACore { path: PathBuf, what: &'static str },
    #[error(
        "{}: this is a trace, not a core dump; read it with `irdump log`, `show`, `diff`, `blame` or `html`",
        show(.0)
    )]
    IsATrace(PathBuf),
    #[error(
        "{} is {what}; only Linux cores of x86-64 and AArch64 processes can be read",
        show(path)
    )]
    Unsupported { path: PathBuf, what: String },
    #[error(
        "{} is a minidump without the heap, where the IR lies; in lldb, write it with `process save-core --style full`, and with Breakpad or Crashpad let the kernel dump a core as well",
        show(.0)
    )]
    NoHeap(PathBuf),
    #[error("there is too little memory to map {}; raise `ulimit -v`, or free some", show(.0))]
    OutOfMemory(PathBuf),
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
    #[error("{} is not a directory; name the one that holds the crashed machine's files", show(.0))]
    BadSysroot(PathBuf),
    #[error("the core no longer says which executable it is of")]
    UnknownExecutable,
    #[error("cannot find the executable {}", show(path))]
    MissingExecutable { path: PathBuf, build_id: String },
    #[error("{missing}; {why}")]
    NotDownloaded { missing: Box<Self>, why: String },
    #[error(transparent)]
    WrongExecutable(MissingFile),
    #[error(
        "{} is a bundle of format {version}, which this irdump predates; upgrade it",
        show(path)
    )]
    NewerBundle { path: PathBuf, version: String },
    #[error("cannot write {}: {cause}", show(path))]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Attach(#[from] AttachError),
}

/// Why a running process cannot be held.
#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    #[error(
        "there is no process {0}; `pgrep -a NAME` finds a pid (inside a container, pids differ)"
    )]
    NoSuchProcess(u32),
    #[error("process {0} has exited, and its memory is gone; read its core if it left one")]
    Exited(u32),
    #[error("process {0} is irdump itself; give the compiler's pid")]
    Itself(u32),
    #[error("process {0} is 32-bit; only x86-64 and AArch64 processes can be read")]
    Not64Bit(u32),
    #[error(
        "process {pid} is already traced by {name} (pid {tracer}); detach that, or use the `mlir` commands in that debugger"
    )]
    AlreadyTraced { pid: u32, tracer: u32, name: String },
    #[error("process {pid} belongs to user {uid}; run irdump as that user, or with sudo")]
    OtherUser { pid: u32, uid: u32 },
    #[error(
        "Yama forbids attaching to process {0}; use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0` (in a container: --cap-add=SYS_PTRACE)"
    )]
    Yama(u32),
    #[error(
        "ptrace is off until reboot (kernel.yama.ptrace_scope is 3); end the process with `kill -ABRT {0}` and read its core"
    )]
    Disabled(u32),
    #[error(
        "not permitted to trace process {0}; use sudo, or start its container with --cap-add=SYS_PTRACE"
    )]
    Refused(u32),
    #[error(
        "cannot attach to process {0}: ptrace is not implemented here, which usually means emulation, as by qemu-user or Rosetta; use a machine of the program's own architecture, or read its core"
    )]
    Emulated(u32),
    #[error("cannot attach to process {pid}: {cause}")]
    Failed { pid: u32, cause: String },
}

impl OpenError {
    /// The cause, and the option that would cure it if there is one.
    pub fn message(&self) -> Message {
        let cause = self.to_string();
        match self {
            Self::NotACore { .. } => {
                message![cause, "; name the core that the crash left, or use ", Term::Attach]
            }
            Self::BadSysroot(_) => message![Term::Sysroot, " ", cause],
            Self::UnknownExecutable => message![cause, "; name it with ", Term::Exe],
            Self::MissingExecutable { build_id, .. } => {
                message![cause, "; name it with ", Term::Exe]
                    .then(", or the directory that holds the crashed machine's files with ")
                    .then(message![Term::Sysroot, " (its build id is ", build_id, ")"])
            }
            Self::WrongExecutable(why) => message![cause, "; name the executable that ran with "]
                .then(message![Term::Exe, " or ", Term::Sysroot, why.override_hint()]),
            Self::NotDownloaded { missing, why } => message![missing.message(), "; ", why],
            Self::Unwritable { .. } => {
                message![cause, "; choose another place with ", Term::Output]
            }
            _ => cause.into(),
        }
    }

    pub(super) fn reading(path: &Path, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::NoSuchFile(path.to_owned()),
            io::ErrorKind::OutOfMemory => Self::OutOfMemory(path.to_owned()),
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
    #[error(
        "{} is newer than the core, and has no build id to show that it is the same",
        show(path)
    )]
    Newer { path: PathBuf },
    #[error("{} cannot be used ({cause})", show(path))]
    Unusable { path: PathBuf, cause: String },
    #[error("there is too little memory to map {}", show(.0))]
    OutOfMemory(PathBuf),
}

impl MissingFile {
    fn override_hint(&self) -> Message {
        match self {
            Self::OtherBuild { .. } | Self::OtherSegments { .. } | Self::Newer { .. } => {
                message![", or pass ", Term::IgnoreBuildIds]
            }
            Self::NotFound | Self::Unusable { .. } | Self::OutOfMemory(_) => Message::default(),
        }
    }
}
