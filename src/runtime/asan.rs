//! AddressSanitizer's allocator.

use crate::target::{Addr, Target};

/// The size that was asked for, if `data` starts a small chunk that is in use. The 16 bytes before
/// it start with the chunk's state, its flags, and the high and the low part of that size.
pub fn chunk_in_use(target: &dyn Target, data: Addr) -> Option<u64> {
    const ALLOCATED: u8 = 2;
    match target.array(data - 16).ok()? {
        [ALLOCATED, _, 0, 0, low, high, 0, 0] => Some(u16::from_le_bytes([low, high]).into()),
        _ => None,
    }
}
