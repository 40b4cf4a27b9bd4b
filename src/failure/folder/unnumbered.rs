//! Recognises a report whose files lie in `DIR` itself, as they did before folders had numbers.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde::Deserialize;

use super::{ALL, JSON};

#[derive(Deserialize)]
struct SavedJson {
    #[serde(rename = "failure")]
    _failure: String,
    files: BTreeMap<String, String>,
}

/// The names of its files. `None` if there is no such report, or if the user has edited it since.
pub fn files(folder: &Path) -> Option<Vec<&'static str>> {
    let modified = |name: &str| {
        let metadata = folder.join(name).symlink_metadata().ok()?;
        if metadata.is_file() { metadata.modified().ok() } else { None }
    };
    // It was the last to be written.
    let finished = modified(JSON)?;
    let json = BufReader::new(File::open(folder.join(JSON)).ok()?);
    let SavedJson { files, .. } = serde_json::from_reader(json).ok()?;
    // A numbered folder's report lists paths.
    if files.get(JSON)?.contains('/') {
        return None;
    }
    let is_there = |name: &&str| files.contains_key(*name) && modified(name).is_some();
    let names: Vec<_> = ALL.into_iter().filter(is_there).collect();
    names.iter().all(|name| modified(name) <= Some(finished)).then_some(names)
}
