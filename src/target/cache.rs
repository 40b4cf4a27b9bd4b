//! Serves [`Target::chunk`](super::Target::chunk) from memory that has to be fetched.

use std::sync::OnceLock;

use super::Addr;
use super::image::PAGE;

/// Blocks of target memory, fetched once and kept until the cache is dropped. A hit takes no
/// lock. Failures are remembered too.
///
/// Nothing is ever moved or evicted, which is what lets readers borrow from it: the blocks
/// form a trie over the low bits of their numbers, and each slot is written once.
pub struct BlockCache {
    block_size: u64,
    roots: Box<[Slot]>,
}

type Slot = OnceLock<Box<Block>>;

struct Block {
    number: u64,
    /// One bit for each page that could be read.
    readable: u64,
    bytes: Box<[u8]>,
    children: [Slot; 4],
}

impl BlockCache {
    /// A cache that fetches `pages` pages of 4 KiB at a time, from 1 to 64. Choose 1 where
    /// each byte costs, as through a debugger.
    pub fn new(pages: u64) -> Self {
        let block_size = pages.clamp(1, 64).next_power_of_two() * PAGE;
        // A running compiler gets a new cache at every stop, and most read a few pages.
        let roots = if pages == 1 { 128 } else { 4096 };
        Self { block_size, roots: (0..roots).map(|_| Slot::new()).collect() }
    }

    /// The cached bytes from `at` on, never empty; `None` if `at` cannot be read.
    ///
    /// On a miss `read` is asked to fill a buffer of whole pages from an address, and answers
    /// how many leading bytes it filled.
    #[inline]
    pub fn chunk(&self, at: Addr, mut read: impl FnMut(Addr, &mut [u8]) -> usize) -> Option<&[u8]> {
        let number = at.0 >> self.block_size.trailing_zeros();
        let mut slot = &self.roots[number as usize & (self.roots.len() - 1)];
        let mut path = number >> self.roots.len().trailing_zeros();
        let block = loop {
            let block = slot.get_or_init(|| self.fetch(number, &mut read));
            if block.number == number {
                break block;
            }
            slot = &block.children[(path % 4) as usize];
            path /= 4;
        };
        let offset = at.0 & (self.block_size - 1);
        let pages = u64::from((block.readable >> (offset / PAGE)).trailing_ones());
        let end = (offset / PAGE + pages) * PAGE;
        block.bytes.get(offset as usize..end as usize).filter(|bytes| !bytes.is_empty())
    }

    #[cold]
    fn fetch(&self, number: u64, read: &mut dyn FnMut(Addr, &mut [u8]) -> usize) -> Box<Block> {
        let mut bytes = vec![0; self.block_size as usize];
        let mut readable = 0;
        let mut offset = 0;
        while offset < self.block_size {
            let at = Addr(number * self.block_size + offset);
            let filled =
                (read(at, &mut bytes[offset as usize..]) as u64).min(self.block_size - offset);
            for page in offset / PAGE..(offset + filled) / PAGE {
                readable |= 1 << page;
            }
            // The page after a short read is the one that failed.
            offset += (filled / PAGE + 1) * PAGE;
        }
        let bytes = if readable == 0 { Box::default() } else { bytes.into() };
        Box::new(Block { number, readable, bytes, children: Default::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serves_the_pages_around_a_hole_and_fetches_each_once() {
        let cache = BlockCache::new(4);
        let mut calls = 0;
        let mut read = |at: Addr, buffer: &mut [u8]| {
            calls += 1;
            let len = if at.0 <= PAGE { (PAGE - at.0) as usize } else { buffer.len() };
            buffer[..len].fill(1 + (at.0 / PAGE) as u8);
            len
        };
        assert_eq!(cache.chunk(Addr(PAGE - 2), &mut read), Some(&[1, 1][..]));
        assert_eq!(cache.chunk(Addr(PAGE + 5), &mut read), None);
        assert_eq!(cache.chunk(Addr(2 * PAGE), &mut read), Some(&[3; 2 * PAGE as usize][..]));
        assert_eq!(calls, 2);
    }

    #[test]
    fn tells_apart_blocks_that_share_a_root() {
        let cache = BlockCache::new(1);
        let read = |at: Addr, buffer: &mut [u8]| {
            buffer[..8].copy_from_slice(&at.0.to_le_bytes());
            buffer.len()
        };
        let addresses = (0..100).map(|index| index * 4096 * PAGE).chain([!(PAGE - 1)]);
        for at in addresses.clone().chain(addresses) {
            assert_eq!(cache.chunk(Addr(at), read).unwrap()[..8], at.to_le_bytes());
        }
    }
}
