//! The files that a replay reads, in the folder that the user gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::save::{PRIVATE, PRIVATE_FOLDER, save};

pub const REPRODUCER: &str = "repro.mlir";
pub const REDUCED: &str = "reduced.mlir";
const INPUTS: &str = "inputs";

pub struct ReplayFolder<'a> {
    path: &'a Path,
    /// The copies that a replay needs, by the original's name.
    inputs: BTreeMap<PathBuf, PathBuf>,
}

impl<'a> ReplayFolder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, inputs: BTreeMap::new() }
    }

    pub fn reproducer(&self) -> PathBuf {
        self.path.join(REPRODUCER)
    }

    pub fn write_reproducer(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        save(&self.reproducer(), PRIVATE, |mut file| write(&mut file))
    }

    /// Writes a file that a replay needs, and returns its absolute path. It is named like `original`.
    pub fn write_input(
        &mut self,
        original: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        if let Some(path) = self.inputs.get(original) {
            return Ok(path.clone());
        }
        let folder = self.path.join(INPUTS);
        DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(&folder)?;
        let mut name = OsString::from(format!("{}-", self.inputs.len() + 1));
        name.push(original.file_name().unwrap_or_default());
        let path = std::path::absolute(folder.join(name))?;
        save(&path, PRIVATE, |mut file| write(&mut file))?;
        self.inputs.insert(original.into(), path.clone());
        Ok(path)
    }
}
