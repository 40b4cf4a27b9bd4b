//! The folder that a report goes to. Only what irdump itself wrote there is ever replaced.
//!
//! `report.json` lists the files with their checksums, so one that the user has made or edited
//! is known for theirs. The report then goes to a new folder inside.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::save::{PRIVATE, SHARED, is_same_file, save};

pub const TEXT: &str = "report.txt";
pub const JSON: &str = "report.json";
pub const BEFORE: &str = "before.mlir";
pub const AFTER: &str = "after.mlir";
pub const REPRODUCER: &str = "repro.mlir";
pub const REDUCED: &str = "reduced.mlir";
pub const CORE: &str = "core";
const ALL: [&str; 7] = [JSON, TEXT, BEFORE, AFTER, REPRODUCER, REDUCED, CORE];

const UNSUMMED: &str = "00000000";

/// Each file's CRC-32, in hexadecimal.
pub type Checksums = BTreeMap<String, String>;

pub struct Folder {
    pub path: PathBuf,
    /// Whether it is not the one that was asked for.
    pub is_diverted: bool,
    pub written: Checksums,
}

impl Folder {
    /// Makes the folder if need be, and clears it of an earlier report. The `unused` names may stay
    /// the user's, and the command's `inputs` are theirs whoever wrote them.
    pub fn prepare(wanted: &Path, unused: &[&str], inputs: &[PathBuf]) -> io::Result<Self> {
        fs::create_dir_all(wanted)?;
        let (mut path, mut number) = (wanted.to_owned(), 1);
        let earlier = loop {
            let own = own_files(&path);
            let is_input = |name: &&str| inputs.iter().any(|it| is_same_file(it, &path.join(name)));
            let has_input = own.iter().any(is_input);
            let is_free = |path: &Path| path.symlink_metadata().is_err();
            let is_usable =
                |name| unused.contains(name) || own.contains(name) || is_free(&path.join(name));
            if is_free(&path) || path.is_dir() && !has_input && ALL.iter().all(is_usable) {
                break own;
            }
            number += 1;
            path = wanted.join(format!("report-{number}"));
        };
        fs::create_dir_all(&path)?;
        earlier.iter().rev().try_for_each(|name| fs::remove_file(path.join(name)))?;
        Ok(Self { is_diverted: path != wanted, path, written: Checksums::new() })
    }

    pub fn write(&mut self, name: &str, contents: impl Read) -> io::Result<()> {
        let mut summed = flate2::CrcReader::new(contents);
        let mode = if name == CORE { PRIVATE } else { SHARED };
        save(&self.path.join(name), mode, |mut file| {
            io::copy(&mut summed, &mut file).and(file.flush())
        })?;
        self.written.insert(name.into(), format!("{:08x}", summed.crc().sum()));
        Ok(())
    }

    /// Writes the JSON that `spell` makes of the list of files. Its own checksum there is that of
    /// the text with zeros in its place.
    pub fn write_json(
        &self,
        mut spell: impl FnMut(Checksums) -> io::Result<Vec<u8>>,
    ) -> io::Result<()> {
        let mut listed = |sum: String| {
            spell(self.written.clone().into_iter().chain([(JSON.into(), sum)]).collect())
        };
        let sum = checksum(&listed(UNSUMMED.into())?[..])?;
        let text = listed(sum)?;
        save(&self.path.join(JSON), SHARED, |mut file| file.write_all(&text))
    }

    pub fn write_core(&mut self, mut core: &File) -> io::Result<()> {
        core.rewind()?;
        self.write(CORE, core)
    }
}

/// The files of an earlier report in `folder` that are as it left them.
fn own_files(folder: &Path) -> Vec<&'static str> {
    #[derive(Deserialize)]
    struct Earlier {
        files: Checksums,
    }
    let open = |name| {
        let path = folder.join(name);
        path.symlink_metadata().ok()?.is_file().then(|| File::open(path).ok())?
    };
    let text = open(JSON).and_then(|file| io::read_to_string(file).ok()).unwrap_or_default();
    let Ok(Earlier { files }) = serde_json::from_str(&text) else { return Vec::new() };
    let is_own = |&name: &&'static str| {
        let found = |listed: &str| match name {
            JSON => checksum(text.replace(listed, UNSUMMED).as_bytes()).ok(),
            _ => checksum(open(name)?).ok(),
        };
        files.get(name).is_some_and(|listed| found(listed).as_ref() == Some(listed))
    };
    ALL.into_iter().filter(is_own).collect()
}

fn checksum(contents: impl Read) -> io::Result<String> {
    let mut summed = flate2::CrcReader::new(contents);
    io::copy(&mut summed, &mut io::sink())?;
    Ok(format!("{:08x}", summed.crc().sum()))
}
