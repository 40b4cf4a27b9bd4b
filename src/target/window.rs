//! Reads that mostly fall close to each other, without looking up the address of each.

use std::borrow::Cow;

use super::{Addr, Fault, Target};

/// Reads memory, and keeps the run of bytes that the last read fell in.
pub struct Window<'t> {
    target: &'t dyn Target,
    start: Addr,
    run: &'t [u8],
}

impl<'t> Window<'t> {
    #[inline]
    pub fn new(target: &'t dyn Target) -> Self {
        Self { target, start: Addr::NULL, run: &[] }
    }

    /// The `len` bytes at `at`, and perhaps those that follow them.
    #[inline(always)]
    pub fn at_least(&mut self, at: Addr, len: usize) -> Result<Cow<'t, [u8]>, Fault> {
        match self.run.get((at - self.start) as usize..) {
            Some(rest) if rest.len() >= len => Ok(Cow::Borrowed(rest)),
            _ => self.move_to(at, len),
        }
    }

    #[inline(always)]
    pub fn u64(&mut self, at: Addr) -> Result<u64, Fault> {
        match self.run.get((at - self.start) as usize..).and_then(<[u8]>::first_chunk) {
            Some(&word) => Ok(u64::from_le_bytes(word)),
            None => self.distant_u64(at),
        }
    }

    #[inline(never)]
    fn distant_u64(&mut self, at: Addr) -> Result<u64, Fault> {
        let bytes = self.move_to(at, 8)?;
        bytes.first_chunk().copied().map(u64::from_le_bytes).ok_or(Fault::NotInCore(at))
    }

    #[inline(never)]
    fn move_to(&mut self, at: Addr, len: usize) -> Result<Cow<'t, [u8]>, Fault> {
        (self.start, self.run) = self.target.run(at)?;
        match self.run.get((at - self.start) as usize..) {
            Some(rest) if rest.len() >= len => Ok(Cow::Borrowed(rest)),
            _ => self.target.bytes(at, len),
        }
    }
}
