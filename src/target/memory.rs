//! Typed reads on top of [`Target::chunk`].

use std::borrow::Cow;

use super::{Addr, Mapping, Module, Target};

/// Why memory could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The process itself could not have read it.
    #[error("unmapped address {0}")]
    Unmapped(Addr),
    /// The process had it, but neither the core nor a file on this machine does.
    #[error("address {0} is not in the core")]
    NotInCore(Addr),
}

impl dyn Target + '_ {
    /// `len` bytes at `at`, borrowed where they lie in one run. The caller bounds `len`;
    /// a wild one costs no more than the readable bytes that follow `at`.
    #[inline]
    pub fn bytes(&self, at: Addr, len: usize) -> Result<Cow<'_, [u8]>, Fault> {
        if len == 0 {
            return Ok(Cow::Borrowed(&[]));
        }
        match self.chunk(at)?.get(..len) {
            Some(bytes) => Ok(Cow::Borrowed(bytes)),
            None => self.gather(at, len).map(Cow::Owned),
        }
    }

    #[cold]
    fn gather(&self, at: Addr, len: usize) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            let chunk = self.chunk(at + bytes.len() as u64)?;
            bytes.extend_from_slice(&chunk[..chunk.len().min(len - bytes.len())]);
        }
        Ok(bytes)
    }

    /// `N` bytes at `at`.
    #[inline]
    pub fn array<const N: usize>(&self, at: Addr) -> Result<[u8; N], Fault> {
        let mut array = [0; N];
        array.copy_from_slice(&self.bytes(at, N)?);
        Ok(array)
    }

    #[inline]
    pub fn u32(&self, at: Addr) -> Result<u32, Fault> {
        self.array(at).map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&self, at: Addr) -> Result<u64, Fault> {
        self.array(at).map(u64::from_le_bytes)
    }

    /// The pointer stored at `at`.
    #[inline]
    pub fn pointer(&self, at: Addr) -> Result<Addr, Fault> {
        self.u64(at).map(Addr)
    }

    /// The NUL-terminated string at `at`, cut at `limit` bytes.
    pub fn c_string(&self, at: Addr, limit: usize) -> Result<Vec<u8>, Fault> {
        let mut text = Vec::new();
        while text.len() < limit {
            let chunk = self.chunk(at + text.len() as u64)?;
            let chunk = &chunk[..chunk.len().min(limit - text.len())];
            let end = memchr::memchr(0, chunk);
            text.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            if end.is_some() {
                break;
            }
        }
        Ok(text)
    }

    /// The mapping that holds `at`.
    pub fn mapping_at(&self, at: Addr) -> Option<&Mapping> {
        let (mappings, at) = (self.mappings(), self.arch().untagged(at));
        let index = mappings.partition_point(|mapping| mapping.range.end <= at);
        mappings.get(index).filter(|mapping| mapping.range.start <= at)
    }

    /// Where `at` can be read, this spares a live process the reading of its list of mappings.
    pub fn is_mapped(&self, at: Addr) -> bool {
        self.chunk(at).is_ok() || self.mapping_at(at).is_some()
    }

    /// The module that holds `at`.
    pub fn module_at(&self, at: Addr) -> Option<&Module> {
        self.modules().iter().find(|module| module.range.contains(&at))
    }
}
