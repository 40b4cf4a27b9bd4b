//! Writes the files that the user names with `-o`.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// Anyone may read it, as far as the umask allows.
pub const SHARED: u32 = 0o666;
/// For what holds a process's memory.
pub const PRIVATE: u32 = 0o600;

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
    let draft = (tempfile::Builder::new().prefix(".irdump-"))
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    write(draft.as_file())?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(io::Error::from)?;
    Ok(())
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
