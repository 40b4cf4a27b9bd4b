//! The folder that a report goes to. Only what irdump itself wrote there is ever replaced.
//!
//! `report.json` lists the other files with their checksums, so one that the user has made or edited
//! is known for theirs. The report then goes to a new folder inside.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::save::{PRIVATE, SHARED, save};

pub const TEXT: &str = "report.txt";
pub const JSON: &str = "report.json";
pub const BEFORE: &str = "before.mlir";
pub const AFTER: &str = "after.mlir";
pub const REPRODUCER: &str = "repro.mlir";
pub const REDUCED: &str = "reduced.mlir";
pub const CORE: &str = "core";
const ALL: [&str; 7] = [JSON, TEXT, BEFORE, AFTER, REPRODUCER, REDUCED, CORE];

/// Each file's CRC-32, in hexadecimal.
pub type Checksums = BTreeMap<String, String>;

pub struct Folder {
    pub path: PathBuf,
    /// Whether it is not the one that was asked for.
    pub is_diverted: bool,
    pub written: Checksums,
}

impl Folder {
    /// Makes the folder if need be, and clears it of an earlier report.
    pub fn prepare(wanted: &Path) -> io::Result<Self> {
        fs::create_dir_all(wanted)?;
        let inside = (2..).map(|number| wanted.join(format!("report-{number}")));
        let mut paths = [wanted.to_owned()].into_iter().chain(inside);
        let path = paths.find(|path| is_ours(path)).unwrap_or_default();
        fs::create_dir_all(&path)?;
        let present = ALL.iter().rev().map(|name| path.join(name)).filter(|file| file.exists());
        present.into_iter().try_for_each(fs::remove_file)?;
        Ok(Self { is_diverted: path != wanted, path, written: Checksums::new() })
    }

    pub fn write(&mut self, name: &str, contents: impl Read) -> io::Result<()> {
        let mut summed = flate2::CrcReader::new(contents);
        let mode = if name == CORE { PRIVATE } else { SHARED };
        save(&self.path.join(name), mode, |mut file| {
            io::copy(&mut summed, &mut file).and(file.flush())
        })?;
        if name != JSON {
            self.written.insert(name.into(), format!("{:08x}", summed.crc().sum()));
        }
        Ok(())
    }

    pub fn write_core(&mut self, mut core: &File) -> io::Result<()> {
        core.rewind()?;
        self.write(CORE, core)
    }
}

/// Whether each name that a report uses is free in `folder`, or is an earlier report's.
fn is_ours(folder: &Path) -> bool {
    #[derive(Deserialize)]
    struct Earlier {
        #[expect(dead_code, reason = "only a report has it")]
        signature: String,
        files: Checksums,
    }
    let open = |name| {
        let path = folder.join(name);
        path.symlink_metadata().ok()?.is_file().then(|| File::open(path).ok())?
    };
    let earlier = open(JSON)
        .and_then(|file| serde_json::from_reader::<_, Earlier>(io::BufReader::new(file)).ok());
    let checksum = |name| {
        let mut summed = flate2::CrcReader::new(open(name)?);
        io::copy(&mut summed, &mut io::sink()).ok()?;
        Some(format!("{:08x}", summed.crc().sum()))
    };
    let is_free = |path: &Path| path.symlink_metadata().is_err();
    let is_replaceable = |name: &&'static str| match &earlier {
        _ if is_free(&folder.join(name)) => true,
        Some(earlier) => {
            *name == JSON
                || earlier.files.get(*name).is_some_and(|sum| Some(sum) == checksum(name).as_ref())
        }
        None => false,
    };
    (is_free(folder) || folder.is_dir()) && ALL.iter().all(is_replaceable)
}
