//! `mlir::OpPrintingFlags` (OperationSupport.h), for stripped builds, whose setters have no names.
//!
//! Those are from release 18 on. The limits come first, more of them in each release, and then
//! the bit-fields.

/// More than the object takes.
pub const MAX_WORDS: u64 = 12;

/// `elementsAttrElementLimit`, a `std::optional`, and its flag.
pub const ELIDE_LIMIT: u64 = 0;
pub const HAS_ELIDE_LIMIT: u64 = 8;

pub const DEBUG_INFO: u64 = 1;
pub const GENERIC: u64 = 1 << 2;
pub const SKIP_REGIONS: u64 = 1 << 3;
pub const ASSUME_VERIFIED: u64 = 1 << 4;
/// Where `printLocalScope` may be. Trunk has put a flag before it.
pub const LOCAL_SCOPES: [u64; 3] = [1 << 5, 1 << 6, 1 << 7];

/// The offset of the bit-fields, given what the constructor made of memory that was all ones.
/// `None` if that is not what it would make.
pub fn bit_fields(object: &[u8]) -> Option<u64> {
    let words = object.as_chunks::<8>().0;
    let last = words.iter().rposition(|&word| word != [0xff; 8])?;
    let is_flags = (2..words.len() - 1).contains(&last)
        && object[HAS_ELIDE_LIMIT as usize] == 0
        && words[last][0] & 0x3f == 0;
    is_flags.then_some(last as u64 * 8)
}
