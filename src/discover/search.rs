//! Finds given bytes in the heap.

use memchr::memmem::Finder;

use crate::target::{Addr, Target};

/// How much of a text is searched for, and how many places are enough.
const NEEDLE: usize = 64;
const MAX_PLACES: usize = 4096;

/// The aligned words that point to `addr`.
pub fn pointers_to(target: &dyn Target, addr: Addr) -> Vec<Addr> {
    let mut places = places(target, &addr.0.to_le_bytes());
    places.retain(|at| at.0.is_multiple_of(8));
    places
}

/// Whether all of `text` lies somewhere in one piece.
pub fn holds_text(target: &dyn Target, text: &[u8]) -> bool {
    // Memory comes in blocks, whose seam may cut one end but not both.
    let len = NEEDLE.min(text.len().div_ceil(2));
    [0, text.len() - len].into_iter().any(|offset| {
        let is_whole =
            |at: Addr| target.bytes(at - offset as u64, text.len()).is_ok_and(|it| it == text);
        places(target, &text[offset..offset + len]).into_iter().any(is_whole)
    })
}

fn places(target: &dyn Target, needle: &[u8]) -> Vec<Addr> {
    let (finder, mut found) = (Finder::new(needle), Vec::new());
    for mapping in target.mappings().iter().filter(|mapping| mapping.writable) {
        target.scan(mapping.range.clone(), &mut |at, bytes| {
            let room = MAX_PLACES - found.len();
            found.extend(finder.find_iter(bytes).take(room).map(|offset| at + offset as u64));
            found.len() < MAX_PLACES && !target.interrupted()
        });
    }
    found
}
