//! Finds the ops that have no parent, in one pass over the heap and without any symbol.
//!
//! Such an op starts with three null pointers, its two list links and its block, and has three
//! that are not null: its location, name and attributes. Little else looks like that, and what
//! does is weeded out by following those pointers.

use std::ops::Range;

use rayon::prelude::*;

use crate::layout::{OperationLayout, Slot};
use crate::parallel;
use crate::progress::Observer;
use crate::runtime::glibc;
use crate::target::{Addr, Arch, Mapping, Target};

/// How much one thread takes at a time.
const SHARE: u64 = 2 << 20;
/// Shares of one mapping. A sanitizer's shadow, or a damaged header, may claim petabytes.
const MAX_SHARES: u64 = 1024;
/// How many positions are tested at once, without a branch.
const LANES: usize = 56;

/// Which words of an op are null and which are pointers, when it has no parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pattern {
    nulls: [usize; 3],
    pointers: [usize; 3],
    counts: [Slot; 3],
    /// How many words cover those.
    words: usize,
    arch: Arch,
}

impl Pattern {
    pub fn of(op: &OperationLayout, arch: Arch) -> Self {
        let word = |offset: u64| offset as usize / 8;
        let nulls = [op.links.prev, op.links.next, op.block.offset()].map(word);
        let pointers = [op.location.offset(), op.name.offset(), op.attrs.offset()].map(word);
        let counts = [op.num_results, op.num_successors, op.num_regions];
        let words = nulls.into_iter().chain(pointers).fold(0, usize::max) + 1;
        Self { nulls, pointers, counts, words, arch }
    }

    /// The addresses in the heap that match, in order.
    pub fn find(self, target: &dyn Target, observer: &Observer) -> Vec<Addr> {
        let overlap = self.words as u64 * 8 - 8;
        let shares: Vec<Range<Addr>> = (target.mappings().iter().filter(|m| may_be_heap(m)))
            .flat_map(|mapping| glibc::without_large_allocations(target, mapping.range.clone()))
            .flat_map(|Range { start, end }| {
                let share = SHARE * (end - start).div_ceil(SHARE * MAX_SHARES).max(1);
                let starts = (start.0..end.0).step_by(share as usize);
                starts.map(move |at| Addr(at)..Addr(at.saturating_add(share + overlap).min(end.0)))
            })
            .collect();
        let total = shares.iter().map(|share| share.end - share.start).fold(0, u64::saturating_add);
        let progress = observer.bytes("searching the heap", Some(total));
        let search = |share: &Range<Addr>| {
            let found = self.search(target, share.clone());
            progress.advance(share.end - share.start);
            found.into_iter().map(|op| with_tag(target, op))
        };
        match target.allows_threads() {
            true => parallel::install(|| shares.par_iter().flat_map_iter(search).collect()),
            false => shares.iter().flat_map(search).collect(),
        }
    }

    fn search(self, target: &dyn Target, range: Range<Addr>) -> Vec<Addr> {
        let carried = self.words * 8 - 8;
        let mut found = Vec::new();
        // An op may straddle two pieces, so each is searched with the end of the one before.
        let (mut seam, mut seam_end) = (Vec::new(), range.start);
        target.scan(range.clone(), &mut |at, piece| {
            if at != seam_end {
                seam = vec![0; carried.min((at - range.start) as usize)];
            }
            let before = seam.len();
            seam.extend_from_slice(&piece[..piece.len().min(carried)]);
            self.search_bytes(at - before as u64, &seam, &mut found);
            self.search_bytes(at, piece, &mut found);
            seam = piece[piece.len().saturating_sub(carried)..].to_vec();
            seam_end = at + piece.len() as u64;
            !target.interrupted()
        });
        found
    }

    fn search_bytes(self, base: Addr, bytes: &[u8], found: &mut Vec<Addr>) {
        let words = bytes.as_chunks::<8>().0;
        let positions = (words.len() + 1).saturating_sub(self.words);
        for first in (0..positions).step_by(LANES) {
            let count = LANES.min(positions - first);
            let column = words[first + self.nulls[0]..][..count].iter().copied();
            // Weights have next to no null words, so one column settles most of a large heap.
            if !any(column.map(u64::from_le_bytes).map(is_null)) {
                continue;
            }
            // A bit for each word that is null, and then for each position that has the pattern's.
            let covered = words[first..].iter().take(64);
            let nulls = covered.rfold(0, |bits, word| bits << 1 | u64::from(*word == [0; 8]));
            let mut hits = u64::MAX >> (64 - count);
            // A fork's op may be longer than the bits reach.
            let near = |offset: &&usize| **offset + LANES <= 64;
            self.nulls.iter().filter(near).for_each(|offset| hits &= nulls >> offset);
            self.pointers.iter().filter(near).for_each(|offset| hits &= !nulls >> offset);
            while hits != 0 {
                let at = first + hits.trailing_zeros() as usize;
                if self.matches(&words[at..at + self.words]) {
                    found.push(base + at as u64 * 8);
                }
                hits &= hits - 1;
            }
        }
    }

    fn matches(self, op: &[[u8; 8]]) -> bool {
        /// Far above any real count, and below most halves of a pointer.
        const MAX_COUNT: u64 = 1 << 22;
        let address = |offset: usize| self.arch.untagged(Addr(u64::from_le_bytes(op[offset])));
        self.nulls.iter().all(|&offset| op[offset] == [0; 8])
            && self.pointers.iter().all(|&offset| may_be_pointer(address(offset).0))
            && self.counts.iter().all(|count| count.get(op.as_flattened()) < MAX_COUNT)
    }
}

/// The address of an op as the process has it, with its allocator's tag. Its regions and operands
/// point back to it.
fn with_tag(target: &dyn Target, op: Addr) -> Addr {
    /// Room for the largest properties.
    const WORDS: u64 = 300;
    let arch = target.arch();
    let words = (0..WORDS).map_while(|index| target.pointer(op + index * 8).ok());
    let mut tagged = words.filter(|&word| arch.untagged(word) == op);
    (arch == Arch::AArch64).then(|| tagged.next()).flatten().unwrap_or(op)
}

/// A word whose top bit says so. Unlike a comparison, it vectorises on every processor.
fn is_null(word: u64) -> u64 {
    word.wrapping_sub(1) & !word
}

/// Whether any of these words has its top bit set.
fn any(flags: impl Iterator<Item = u64>) -> bool {
    flags.fold(0, |all, flag| all | flag) >> 63 != 0
}

fn may_be_pointer(word: u64) -> bool {
    word.is_multiple_of(8) && (1 << 16..1 << 56).contains(&word)
}

/// Anonymous memory has a file name in the kernel's eyes if it is shared or of huge pages.
fn may_be_heap(mapping: &Mapping) -> bool {
    let is_anonymous = mapping.file.as_ref().is_none_or(|(path, _)| {
        let path = path.as_os_str().as_encoded_bytes();
        ["/dev/zero", "/anon_hugepage", "/memfd:"]
            .iter()
            .any(|name| path.starts_with(name.as_bytes()))
    });
    mapping.readable && mapping.writable && is_anonymous
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_pattern_at_every_position() {
        let pattern = Pattern {
            nulls: [0, 1, 2],
            pointers: [3, 6, 7],
            counts: [Slot::ABSENT; 3],
            words: 8,
            arch: Arch::X86_64,
        };
        let op = [0, 0, 0, 0x10000, 5, 5, 0x20000, 0x30000];
        for position in 0..=92 {
            let mut words = [7u64; 100];
            words[position..position + 8].copy_from_slice(&op);
            let mut found = Vec::new();
            pattern.search_bytes(Addr(0), words.map(u64::to_le_bytes).as_flattened(), &mut found);
            assert_eq!(found, [Addr(position as u64 * 8)]);
        }
    }
}
