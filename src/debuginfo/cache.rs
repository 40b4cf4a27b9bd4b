//! Results kept on disk between runs.
//!
//! An entry is one file: the payload, its whole key, and a checksum of both. It is written
//! under a temporary name and renamed, so readers see all of it or none. Whatever goes wrong
//! is a miss.

use std::fs;
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rustc_hash::FxBuildHasher;

/// Past either limit, the oldest entries go.
const MAX_BYTES: u64 = 512 << 20;
const MAX_ENTRIES: usize = 1000;

/// Marks our files, since the user may name a directory that holds others.
const SUFFIX: &str = ".irdump-cache";

/// A directory of entries. The default keeps nothing.
#[derive(Default)]
pub struct Cache {
    pub dir: Option<PathBuf>,
    /// How many entries were stored.
    stored: AtomicUsize,
}

impl Cache {
    pub fn new(dir: Option<PathBuf>) -> Self {
        Self { dir, stored: 0.into() }
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(format!("{:016x}{SUFFIX}", FxBuildHasher.hash_one(key))))
    }

    pub fn load(&self, key: &str) -> Option<Vec<u8>> {
        let mut entry = fs::read(self.path(key)?).ok()?;
        let (checked, sum) = entry.split_last_chunk()?;
        let payload = checked.strip_suffix(key.as_bytes())?;
        if checksum(checked) != u32::from_le_bytes(*sum) {
            return None;
        }
        entry.truncate(payload.len());
        Some(entry)
    }

    /// How long ago `key` was stored.
    pub fn age(&self, key: &str) -> Option<Duration> {
        self.path(key)?.metadata().ok()?.modified().ok()?.elapsed().ok()
    }

    pub fn store(&self, key: &str, payload: &[u8]) {
        let (Some(dir), Some(path)) = (&self.dir, self.path(key)) else { return };
        let write = || -> io::Result<()> {
            fs::create_dir_all(dir)?;
            // Listing the directory costs more than storing a small entry.
            if self.stored.fetch_add(1, Relaxed).is_multiple_of(64) || payload.len() > 1 << 20 {
                prune(dir)?;
            }
            let file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(dir)?;
            let mut summed = flate2::CrcWriter::new(file);
            summed.write_all(payload)?;
            summed.write_all(key.as_bytes())?;
            let sum = summed.crc().sum();
            let mut file = summed.into_inner();
            file.write_all(&sum.to_le_bytes())?;
            file.persist(path)?;
            Ok(())
        };
        let _ = write();
    }
}

fn prune(dir: &Path) -> io::Result<()> {
    let ours =
        |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes());
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let mut entries: Vec<_> =
        fs::read_dir(dir)?.flatten().filter(ours).filter_map(describe).collect();
    entries.sort_unstable();
    let mut bytes = 0_u64;
    for (newer, (_, size, path)) in entries.iter().rev().enumerate() {
        bytes = bytes.saturating_add(*size);
        if bytes > MAX_BYTES || newer >= MAX_ENTRIES {
            // Another run may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

/// CRC-32, which is also what `.gnu_debuglink` holds.
pub fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
