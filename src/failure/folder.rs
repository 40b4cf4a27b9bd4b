//! The folders that reports go to.
//!
//! Each failure gets a new folder `DIR/N`, which no other run touches. `DIR/latest` is a link to one
//! of them, and `DIR/report.txt` and the other names are links through that, so one rename moves
//! them all. Nothing but those links is ever replaced.

mod unnumbered;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::escape::printable_path;
use crate::reproduce::{REDUCED, REPRODUCER};
use crate::save::{PRIVATE, PRIVATE_FOLDER, save};

pub const TEXT: &str = "report.txt";
pub const JSON: &str = "report.json";
pub const BEFORE: &str = "before.mlir";
pub const AFTER: &str = "after.mlir";
pub const CORE: &str = "core";
const ALL: [&str; 7] = [TEXT, BEFORE, AFTER, REPRODUCER, REDUCED, CORE, JSON];

const LATEST: &str = "latest";

/// The folder of one failure.
pub struct Folder {
    /// `DIR/N`.
    pub path: PathBuf,
    pub written: BTreeSet<&'static str>,
    /// What the user should know of `DIR`, a line each.
    pub remarks: Vec<String>,
    parent: PathBuf,
    number: u64,
}

impl Folder {
    /// Makes the next numbered folder in `parent`, and `parent` too if need be.
    pub fn create(parent: &Path) -> io::Result<Self> {
        if let Some(above) = parent.parent() {
            fs::create_dir_all(above)?;
        }
        DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(parent)?;
        let _lock = lock(parent);
        let mut remarks = Vec::new();
        if let Some(names) = unnumbered::files(parent) {
            let (_, path) = make_numbered(parent)?;
            names.iter().try_for_each(|name| fs::rename(parent.join(name), path.join(name)))?;
            let (from, to) = (printable_path(parent), printable_path(&path));
            remarks.push(format!("the report that was in {from} is now in {to}"));
        }
        let (number, path) = make_numbered(parent)?;
        log::info!("writing the report to {}", printable_path(&path));
        Ok(Self { path, written: BTreeSet::new(), remarks, parent: parent.into(), number })
    }

    /// The file appears whole or not at all.
    pub fn write(
        &mut self,
        name: &'static str,
        write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> io::Result<()> {
        save(&self.path.join(name), PRIVATE, |mut file| write(&mut file))?;
        self.written.insert(name);
        Ok(())
    }

    /// Makes the names in `DIR` lead to what has been written here, unless a later failure has them.
    /// A name that cannot is noted in `remarks`.
    pub fn make_latest(&mut self) {
        let remark = match self.link() {
            Ok(taken) if taken.is_empty() => return,
            Ok(taken) => format!(
                "left alone in {}, and no part of this report: {}",
                printable_path(&self.parent),
                taken.join(", ")
            ),
            Err(error) => {
                format!(
                    "no links to this report were made in {}: {error}",
                    printable_path(&self.parent)
                )
            }
        };
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// Returns the names that the user's own files have.
    fn link(&self) -> io::Result<Vec<&'static str>> {
        let parent = &self.parent;
        let _lock = lock(parent);
        let exists = |name: &str| parent.join(name).symlink_metadata().is_ok();
        let through_latest = |name: &str| Path::new(LATEST).join(name);
        let is_link =
            |name: &str| parent.join(name).read_link().is_ok_and(|it| it == through_latest(name));
        let taken: Vec<_> = ALL.into_iter().filter(|it| exists(it) && !is_link(it)).collect();
        match latest(parent) {
            Some(later) if later > self.number => return Ok(taken),
            None if exists(LATEST) => {
                return Err(io::Error::other("`latest` there is not irdump's"));
            }
            // Links among the files of another report would mix the two.
            _ if taken.contains(&JSON) && taken.contains(&TEXT) => return Ok(taken),
            _ => {}
        }
        for name in ALL.into_iter().filter(|it| is_link(it) && !self.written.contains(it)) {
            fs::remove_file(parent.join(name))?;
        }
        let draft = self.path.join(LATEST);
        symlink(self.number.to_string(), &draft)?;
        fs::rename(draft, parent.join(LATEST))?;
        for name in &self.written {
            match symlink(through_latest(name), parent.join(name)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(taken)
    }
}

/// The number that `DIR/latest` leads to, if it is a link to a report or to one that was deleted.
fn latest(parent: &Path) -> Option<u64> {
    let link = parent.join(LATEST);
    let number: u32 = link.read_link().ok()?.to_str()?.parse().ok()?;
    let has_report = [TEXT, JSON].iter().any(|name| link.join(name).exists());
    let is_empty = || link.read_dir().map_or(!link.exists(), |mut files| files.next().is_none());
    (has_report || is_empty()).then_some(number.into())
}

/// Numbers go on from the latest, so that an old Replay line never names another failure's files.
fn make_numbered(parent: &Path) -> io::Result<(u64, PathBuf)> {
    let mut number = latest(parent).unwrap_or(0);
    loop {
        number += 1;
        let path = parent.join(number.to_string());
        match DirBuilder::new().mode(PRIVATE_FOLDER).create(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return made.map(|()| (number, path)),
        }
    }
}

/// Keeps other runs from changing the links. No report depends on it, so it is done without where
/// the file system has no locks, or where another program holds this one.
fn lock(folder: &Path) -> Option<File> {
    const TRIES: u32 = 1000;
    const PAUSE: Duration = Duration::from_millis(5);
    let wait = || {
        let file = File::open(folder)?;
        for _ in 0..TRIES {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(ErrorKind::TimedOut.into())
    };
    wait().inspect_err(|error| log::warn!("cannot lock {}: {error}", printable_path(folder))).ok()
}
