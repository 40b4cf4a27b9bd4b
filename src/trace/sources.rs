//! The source lines that a trace's locations name, as the files have them now.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use crate::escape::printable;
use crate::triage::QuotableFiles;

/// A trace may be a stranger's, so a private file is read only from within the working directory.
#[derive(Default)]
pub struct Sources(BTreeMap<String, io::Result<Vec<String>>>);

impl Sources {
    /// `None` if it cannot be read. `line` counts from 1.
    pub fn line(&mut self, file: &str, line: u32) -> Option<&str> {
        let lines = self.0.entry(file.into()).or_insert_with(|| read(Path::new(file)));
        lines.as_ref().ok()?.get((line as usize).checked_sub(1)?).map(|line| &**line)
    }

    /// For each file that was asked for and could not be read.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let failures =
            self.0.iter().filter_map(|(file, lines)| Some((file, lines.as_ref().err()?)));
        failures.map(|(file, why)| format!("the lines of {file} are not shown: {why}"))
    }
}

fn read(path: &Path) -> io::Result<Vec<String>> {
    const LARGEST: u64 = 64 << 20;
    const LONGEST: usize = 200;
    let (directory, mut bytes) = (std::env::current_dir()?, Vec::new());
    QuotableFiles::within(&directory).open(path)?.take(LARGEST).read_to_end(&mut bytes)?;
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    Ok(lines.map(|line| printable(&line[..line.len().min(LONGEST)])).collect())
}
