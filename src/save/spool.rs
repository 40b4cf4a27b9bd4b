//! Keeps text that may be as large as a model's weights until it is wanted.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::sys::statfs::{TMPFS_MAGIC, statfs};

use crate::escape::printable_path;

/// The most that stays in memory.
const IN_MEMORY: usize = 1 << 20;

/// Bytes that are written once and read many times. All but the last megabyte go to a file that has
/// no name, so nothing is left behind however irdump ends.
#[derive(Default)]
pub struct Spool {
    file: Option<File>,
    stored: u64,
    tail: Vec<u8>,
    /// How many of the [`places`] have been tried.
    tried: usize,
}

impl Spool {
    /// Keeps what `write` writes.
    pub fn of<T>(write: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<(Self, T)> {
        let mut spool = Self::default();
        let result = write(&mut spool)?;
        Ok((spool, result))
    }

    pub fn size(&self) -> u64 {
        self.stored + self.tail.len() as u64
    }

    pub fn drop_last_newline(&mut self) {
        self.tail.pop_if(|byte| *byte == b'\n');
    }

    pub fn starts_with(&self, start: &[u8]) -> bool {
        let mut first = vec![0; start.len()];
        match &self.file {
            Some(file) => file.read_exact_at(&mut first, 0).is_ok() && first == start,
            None => self.tail.starts_with(start),
        }
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_stored(out)?;
        out.write_all(&self.tail)
    }

    fn write_stored(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let mut buffer = vec![0; IN_MEMORY];
        for at in (0..self.stored).step_by(IN_MEMORY) {
            let part = &mut buffer[..IN_MEMORY.min((self.stored - at) as usize)];
            file.read_exact_at(part, at)?;
            out.write_all(part)?;
        }
        Ok(())
    }

    /// Moves the tail to the file. If that has no room, all of it moves to the next place.
    fn store_tail(&mut self) -> io::Result<()> {
        let mut stored = match &self.file {
            Some(file) => file.write_all_at(&self.tail, self.stored),
            None => Err(io::ErrorKind::NotFound.into()),
        };
        while let Err(error) = stored {
            let places = places();
            let Some(place) = places.get(self.tried) else {
                let cure = "set TMPDIR to a folder with room";
                return Err(io::Error::new(error.kind(), format!("{error}; {cure}")));
            };
            log::debug!("keeping a large text in {}", printable_path(place));
            self.tried += 1;
            stored = tempfile::tempfile_in(place).and_then(|mut file| {
                self.write_to(&mut file)?;
                self.file = Some(file);
                Ok(())
            });
        }
        self.stored += self.tail.len() as u64;
        self.tail.clear();
        Ok(())
    }
}

/// Where a file may be made. A tmpfs comes last, since it takes memory from the compiler.
fn places() -> [PathBuf; 3] {
    let mut places = [std::env::temp_dir(), "/var/tmp".into(), ".".into()];
    places.sort_by_key(|place| statfs(place).is_ok_and(|it| it.filesystem_type() == TMPFS_MAGIC));
    places
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.tail.len() >= IN_MEMORY && !bytes.is_empty() {
            self.store_tail()?;
        }
        let part = &bytes[..bytes.len().min(IN_MEMORY.saturating_sub(self.tail.len()))];
        self.tail.extend_from_slice(part);
        Ok(part.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl From<String> for Spool {
    /// For text that is in memory already.
    fn from(text: String) -> Self {
        Self { tail: text.into(), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_what_was_written_and_holds_little() {
        for size in [3, IN_MEMORY, IN_MEMORY + 1, 3 * IN_MEMORY + 7] {
            let bytes: Vec<_> = (0..size).map(|index| (index % 251) as u8).collect();
            let (spool, ()) = Spool::of(|spool| spool.write_all(&bytes)).unwrap();
            let mut again = Vec::new();
            spool.write_to(&mut again).unwrap();
            assert!(again == bytes && spool.size() == size as u64, "{size}");
            assert!(spool.tail.len() <= IN_MEMORY && spool.starts_with(&[0, 1, 2]));
        }
    }
}
