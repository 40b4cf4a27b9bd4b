//! Writes the files that the user names, and leaves no other behind, however irdump ends.

mod spool;

use std::fs::{File, OpenOptions, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::linkat;

pub use self::spool::Spool;

/// Anyone may read it, as far as the umask allows.
pub const SHARED: u32 = 0o666;
/// For what holds a process's memory or the user's model.
pub const PRIVATE: u32 = 0o600;
pub const PRIVATE_FOLDER: u32 = 0o700;

/// A file appears whole or not at all, and a link to it stays a link. A pipe or a device is
/// written to as it is.
pub fn save<E: From<io::Error>>(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&File) -> Result<(), E>,
) -> Result<(), E> {
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return write(&File::create(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let dir = path.parent().unwrap_or(&path);
    let mut names = tempfile::Builder::new();
    names.prefix(".irdump-").permissions(Permissions::from_mode(mode));
    let write = |file: &File| write(file).and_then(|()| Ok(file.sync_all()?));
    let mut options = OpenOptions::new();
    let (draft, _janitor) =
        match options.write(true).mode(mode).custom_flags(libc::O_TMPFILE).open(dir) {
            // It has no name until it is whole.
            Ok(file) => {
                write(&file)?;
                let whole = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
                let link = |name: &Path| {
                    Ok(linkat(AT_FDCWD, &whole, AT_FDCWD, name, AtFlags::AT_SYMLINK_FOLLOW)?)
                };
                (names.make_in(dir, link)?.into_temp_path(), None)
            }
            // NFS has no such files.
            Err(_) => {
                let draft = names.tempfile_in(dir)?;
                let janitor = Janitor::of(draft.path());
                write(draft.as_file())?;
                (draft.into_temp_path(), Some(janitor))
            }
        };
    draft.persist(&path).map_err(io::Error::from)?;
    Ok(())
}

/// A temporary directory, for files that need names.
pub struct Scratch {
    path: PathBuf,
    janitor: Janitor,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        Self::inside(&std::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> io::Result<Self> {
        let mut names = tempfile::Builder::new();
        names.prefix("irdump-").permissions(Permissions::from_mode(PRIVATE_FOLDER));
        let path = names.tempdir_in(parent)?.keep();
        Ok(Self { janitor: Janitor::of(&path), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.janitor.is_ours() {
            let _ = std::fs::remove_dir_all(&self.path);
        }
    }
}

/// A shell that sees its input close if we end without running destructors, as on a signal, and
/// then removes a path. A handler would not do: the signals are the debugger's or Python's.
struct Janitor {
    shell: Option<Child>,
    owner: u32,
}

impl Janitor {
    fn of(path: &Path) -> Self {
        let shell = Command::new("sh")
            .args(["-c", r#"read -r line; rm -rf -- "$0""#])
            .arg(path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        Self { shell: shell.ok(), owner: std::process::id() }
    }

    /// A forked copy of us leaves the files to its parent.
    fn is_ours(&self) -> bool {
        self.owner == std::process::id()
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        if let Some(mut shell) = self.shell.take().filter(|_| self.is_ours()) {
            let _ = shell.kill();
            let _ = shell.wait();
        }
    }
}

/// Whether both exist and are one file, under whatever names.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    identity(a).is_some_and(|a| identity(b) == Some(a))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let (file, link) = (dir.path().join("file"), dir.path().join("link"));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();

        let half = |mut out: &File| out.write_all(b"half").and(Err(io::Error::other("full")));
        assert!(save::<io::Error>(&link, SHARED, half).is_err());
        assert_eq!(fs::read(&file).unwrap(), b"old");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 2);

        save(&link, PRIVATE, |mut out| out.write_all(b"new")).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(file.metadata().unwrap().mode() & 0o777, PRIVATE);
        assert!(link.is_symlink());
    }
}
