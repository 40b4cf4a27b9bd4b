//! The text that ops of one [`Shape`] share: all but their values' names and their location.
//!
//! Large IR repeats a few shapes, so most ops are printed by one lookup.

use rustc_hash::FxHashMap;

use crate::ir::Shape;

/// The cache starts afresh at this size, which keeps it close to the processor.
const MAX_SHAPES: usize = 1 << 12;
/// Longer text costs more to copy than to spell from its cached parts.
const MAX_TEXT: usize = 1 << 10;

#[derive(Default)]
pub struct Shapes {
    /// That of the op being printed.
    pub current: Shape,
    /// Where its text starts, where the operands go, and where it ends.
    known: FxHashMap<Box<[u64]>, [u32; 3]>,
    text: Vec<u8>,
}

impl Shapes {
    /// The current shape's text before and after the operands.
    #[inline]
    pub fn text(&self) -> Option<(&[u8], &[u8])> {
        let [start, operands, end] = self.known.get(self.current.words())?.map(|at| at as usize);
        Some((&self.text[start..operands], &self.text[operands..end]))
    }

    pub fn remember(&mut self, before: &[u8], after: &[u8]) {
        if before.len() + after.len() > MAX_TEXT {
            return;
        }
        if self.known.len() == MAX_SHAPES {
            self.known.clear();
            self.text.clear();
        }
        let ends = [&[], before, after].map(|part| {
            self.text.extend_from_slice(part);
            self.text.len() as u32
        });
        self.known.insert(self.current.words().into(), ends);
    }
}
