//! Bulk reads of the core file.
//!
//! These go through `pread` and a buffer that fits the cache rather than through the mapping:
//! nothing stays resident, and the cost is that of `cat`. Mapping and releasing is as fast on a
//! fresh core and faster on one in large folios, but fills the holes of a file on tmpfs.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};

use crate::target::STREAM_BLOCK as BLOCK;

/// Hands `visit` the bytes of `range` with their offsets. False if `visit` asked to stop.
pub fn read(file: &File, range: Range<u64>, visit: &mut dyn FnMut(u64, &[u8]) -> bool) -> bool {
    let mut buffer = vec![0; (range.end - range.start).min(BLOCK as u64) as usize];
    range.clone().step_by(BLOCK).all(|offset| {
        let block = &mut buffer[..(range.end - offset).min(BLOCK as u64) as usize];
        file.read_exact_at(block, offset).is_err() || visit(offset, block)
    })
}

/// The parts of `range` that are not holes. Holes smaller than a block are not worth a call.
pub fn extents(file: &File, mut range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    // Only the results are used, never the file's position, so threads may share the file.
    let seek =
        move |offset: u64, whence| lseek(file, offset as i64, whence).map(|found| found as u64);
    std::iter::from_fn(move || {
        let start = match seek(range.start, Whence::SeekData) {
            Ok(start) => start,
            Err(Errno::ENXIO) => return None,
            Err(_) => range.start,
        };
        let end = seek(start + BLOCK as u64, Whence::SeekHole).unwrap_or(range.end).min(range.end);
        range.start = end;
        (start < end).then_some(start..end)
    })
}
