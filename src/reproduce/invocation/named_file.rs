//! The files that a tool's options name. The command may have made them, and may remove them before
//! the replay.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::escape::printable_path;
use crate::secrets::mask_text;

/// A file up to this size is copied at the failure. A larger one is only kept open.
const SMALL: u64 = 1 << 20;

pub struct NamedFile {
    /// As the option has it.
    pub name: PathBuf,
    path: PathBuf,
    stamp: Stamp,
    contents: Contents,
}

enum Contents {
    Copied(Vec<u8>),
    Open(File),
}

/// A size and a time of modification.
type Stamp = (u64, Option<SystemTime>);

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

impl NamedFile {
    /// Those that `word` names after its `=`, or among the options of its passes.
    pub fn all_in(word: &[u8], directory: &Path) -> Vec<Self> {
        let text = String::from_utf8_lossy(word);
        if mask_text(&text) != text {
            return Vec::new();
        }
        let value = word.splitn(2, |&byte| byte == b'=').last();
        let parts = word.split(|byte| b" =,(){}'\"".contains(byte));
        let mut names: Vec<_> =
            value.into_iter().chain(parts).filter(|it| !it.is_empty()).collect();
        names.sort_unstable();
        names.dedup();
        let names = names.into_iter().map(|name| Path::new(OsStr::from_bytes(name)));
        let keep = |name: &Path| {
            let failed = |error: &_| log::info!("cannot keep {}: {error}", printable_path(name));
            Self::keep(name, directory).inspect_err(failed).ok()
        };
        names.filter(|name| directory.join(name).is_file()).filter_map(keep).collect()
    }

    fn keep(name: &Path, directory: &Path) -> io::Result<Self> {
        let path = directory.join(name);
        let file = File::open(&path)?;
        let stamp = stamp(&file.metadata()?);
        let contents = if stamp.0 <= SMALL {
            let mut bytes = Vec::new();
            file.take(SMALL).read_to_end(&mut bytes)?;
            Contents::Copied(bytes)
        } else {
            Contents::Open(file)
        };
        Ok(Self { name: name.into(), path, stamp, contents })
    }

    pub fn was_written_since(&self, time: SystemTime) -> bool {
        self.stamp.1.is_some_and(|modified| modified >= time)
    }

    /// Whether it is still where it was, and as it was.
    pub fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|now| stamp(&now) == self.stamp)
    }

    /// Writes what it held at the failure.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.contents {
            Contents::Copied(bytes) => out.write_all(bytes),
            Contents::Open(file) if stamp(&file.metadata()?) == self.stamp => {
                let mut file = file;
                file.rewind()?;
                io::copy(&mut file, out).map(drop)
            }
            Contents::Open(_) => Err(io::Error::other("it has been written over")),
        }
    }
}
