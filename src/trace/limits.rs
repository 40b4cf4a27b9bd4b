//! What a trace may expand to, so that the memory that reading takes follows the size of its file.
//!
//! Bytes alone are no measure: a newline or an empty list takes one byte in the file, and a hundred
//! once it is parsed and compared. So those are weighed too, before anything is made of them.

use super::error::Problem;
use crate::diff::names::string_at;

const MIB: u64 = 1 << 20;
/// About what readers hold for each line of IR, each name in it, and each value of JSON.
const LINE: u64 = 256;
const NAME: u64 = 32;
const VALUE: u64 = 32;

#[derive(Clone, Copy)]
pub struct Limits {
    /// For a frame, and the text of one IR.
    pub item: u64,
    /// For one IR with its large constants, unless those are streamed.
    pub whole: u64,
    /// For all that is held while the trace is open.
    pub index: u64,
    /// For what the lines, names and values of one item weigh.
    weight: u64,
}

impl Limits {
    /// For a file of this many bytes.
    pub fn of(size: u64) -> Self {
        let floor = if cfg!(fuzzing) { MIB / 4 } else { 64 * MIB };
        // Real IR has been seen to shrink to a few hundredths. Only constants shrink much further.
        let (usual, most) = (size.saturating_mul(200), size.saturating_mul(2000));
        let whole = usual.max(4 * floor);
        Self {
            item: usual.max(most.clamp(floor, 4 * floor)),
            whole,
            index: whole / 4,
            weight: most.max(2 * floor),
        }
    }

    pub fn check_weight(self, weight: u64) -> Result<(), Problem> {
        if weight > self.weight { Err(Problem::TooLarge(self.weight)) } else { Ok(()) }
    }
}

/// What the values of a line of JSON weigh.
pub fn json_weight(line: &[u8]) -> u64 {
    let (mut at, mut values) = (0, 0);
    while at < line.len() {
        let quote = memchr::memchr(b'"', &line[at..]).map_or(line.len(), |found| at + found);
        values += memchr::memchr3_iter(b',', b'[', b'{', &line[at..quote]).count() as u64;
        at = string_at(line, quote).end;
    }
    values * VALUE
}

/// What the lines and the names of some IR weigh.
pub fn text_weight(text: &str) -> u64 {
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
    lines * LINE + memchr::memchr2_iter(b'%', b'^', text.as_bytes()).count() as u64 * NAME
}
