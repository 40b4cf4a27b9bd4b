//! Opens a trace that was compressed once more, as stores of artifacts do.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;
use std::rc::Rc;

use super::error::Problem;
use super::frames;
use super::records::MAGIC;
use crate::target::Codec;

/// Enough for the first block of a frame, which holds the header.
const START: u64 = 256 << 10;
const MAX_LAYERS: usize = 4;
/// A trace is compressed already, so another layer saves little.
const MAX_RATIO: u64 = 4;
const SMALL: u64 = 16 << 20;

/// A file whose layers have been taken off as far as a trace, or as far as there are any.
pub struct Unpacked {
    start: Vec<u8>,
    rest: Box<dyn Read>,
    /// How much of the file itself has been read.
    read: Rc<Cell<u64>>,
}

impl Unpacked {
    pub fn open(path: &Path) -> io::Result<Self> {
        let read = Rc::default();
        let mut rest: Box<dyn Read> = Box::new(Counted(File::open(path)?, Rc::clone(&read)));
        let mut start = start_of(&mut rest)?;
        for _ in 0..MAX_LAYERS {
            let is_trace = frames::starts_with(&start, MAGIC);
            let Some(codec) = Codec::of(&start).filter(|_| !is_trace) else { break };
            rest = codec.decoder(BufReader::new(Cursor::new(start.clone()).chain(rest)))?;
            match start_of(&mut rest) {
                // It may be a trace that was cut off or damaged in its first frame.
                Ok(inner) if inner.is_empty() => break,
                Err(_) if matches!(codec, Codec::Zstd) => break,
                inner => start = inner?,
            }
        }
        Ok(Self { start, rest, read })
    }

    pub fn is_trace(&self) -> bool {
        frames::starts_with(&self.start, MAGIC)
    }

    /// All of a trace, or the start of anything else, and the size that its limits follow from.
    pub fn read(mut self) -> Result<(Vec<u8>, u64), Problem> {
        let is_trace = self.is_trace();
        let (mut bytes, most) = (self.start, || self.read.get().saturating_mul(MAX_RATIO));
        while is_trace && self.rest.by_ref().take(SMALL).read_to_end(&mut bytes)? > 0 {
            if bytes.len() as u64 > most().max(SMALL) {
                return Err(Problem::TooLarge(most().max(SMALL)));
            }
        }
        bytes.shrink_to_fit();
        let size = most().min(bytes.len() as u64);
        Ok((bytes, size))
    }
}

fn start_of(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    from.take(START).read_to_end(&mut start)?;
    Ok(start)
}

struct Counted(File, Rc<Cell<u64>>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| self.1.update(|read| read + len as u64))
    }
}
