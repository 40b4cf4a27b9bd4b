//! Which file a trace is written to, so that no other trace is lost.
//!
//! A writer holds a lock on its file. A trace that is there already becomes `FILE.old`, but only once
//! there is something to write. If `FILE` is another writer's, this one takes `FILE.2`, and so on.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::escape::printable_path;
use crate::save::PRIVATE;
use crate::traces::Trace;

/// A file that no other writer has, and that has not been changed yet.
pub struct Claim {
    /// It is the name that was asked for, unless that was taken.
    path: PathBuf,
    file: File,
    holds: Content,
}

#[derive(PartialEq)]
enum Content {
    /// The file was made for this claim.
    New,
    /// It is empty, or a pipe or a device.
    Nothing,
    Trace,
}

impl Claim {
    pub fn new(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|it| !it.is_file()) {
            let file = File::options().write(true).open(path)?;
            return Ok(Self { path: path.into(), file, holds: Content::Nothing });
        }
        if let Some(claim) = Self::try_new(path, true)? {
            return Ok(claim);
        }
        let mut others =
            (2u64..).map(|number| Self::try_new(&suffixed(path, &number.to_string()), false));
        others.find_map(Result::transpose).unwrap_or_else(|| Err(ErrorKind::AlreadyExists.into()))
    }

    /// `None` if the name is taken.
    fn try_new(path: &Path, may_exist: bool) -> io::Result<Option<Self>> {
        let existed = path.exists();
        let mut options = File::options();
        let file = match options
            .write(true)
            .create(true)
            .create_new(!may_exist)
            .mode(PRIVATE)
            .open(path)
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            file => file?,
        };
        if !lock(&file) {
            return Ok(None);
        }
        // Whoever had the lock may have moved the file.
        let opened = file.metadata()?;
        if !path.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (opened.dev(), opened.ino())) {
            return Ok(None);
        }
        let holds = match opened.len() {
            0 if existed => Content::Nothing,
            0 => Content::New,
            _ if Trace::is_trace(path) => Content::Trace,
            _ => return Err(not_a_trace("it")),
        };
        if holds == Content::Trace
            && let old = suffixed(&path.canonicalize()?, "old")
            && let Ok(metadata) = old.metadata()
        {
            if metadata.is_file() && !lock(&File::open(&old)?) {
                return Ok(None);
            }
            if !(metadata.is_file() && metadata.len() == 0 || Trace::is_trace(&old)) {
                return Err(not_a_trace(&printable_path(&old)));
            }
        }
        Ok(Some(Self { path: path.into(), file, holds }))
    }

    /// Puts an earlier trace aside, and returns the empty file with its name.
    pub fn start(self) -> io::Result<(File, PathBuf)> {
        if self.holds == Content::Trace {
            // A link stays a link.
            let real = self.path.canonicalize()?;
            fs::rename(&real, suffixed(&real, "old"))?;
            if let Err(error) = self.file.set_permissions(Permissions::from_mode(PRIVATE)) {
                log::debug!("cannot make the earlier trace private: {error}");
            }
            log::info!("kept the earlier {} as .old", printable_path(&real));
            let (file, path) = Self::new(&real)?.start()?;
            return Ok((file, if path == real { self.path } else { path }));
        }
        if self.holds == Content::Nothing && self.file.metadata()?.is_file() {
            self.file.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        Ok((self.file, self.path))
    }

    /// Leaves all as it was found.
    pub fn give_up(self) {
        if self.holds == Content::New
            && let Err(error) = self.path.canonicalize().and_then(fs::remove_file)
        {
            log::warn!("cannot remove the empty {}: {error}", printable_path(&self.path));
        }
    }
}

/// Returns false if another has the lock.
fn lock(file: &File) -> bool {
    match file.try_lock() {
        Ok(()) => true,
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(error)) => {
            log::warn!("cannot lock the trace: {error}");
            true
        }
    }
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.extend([".", suffix].map(std::ffi::OsStr::new));
    name.into()
}

fn not_a_trace(what: &str) -> io::Error {
    io::Error::other(format!("{what} exists, and is not a trace; remove it, or name another file"))
}
