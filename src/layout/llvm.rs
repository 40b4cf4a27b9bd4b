//! LLVM's containers and streams (ADT/, Support/raw_ostream.h).

use std::borrow::Cow;

use crate::target::{Addr, Fault, Target};

/// The size of an `ArrayRef` or a `StringRef`.
pub const SPAN_SIZE: u64 = 16;

/// The pointer and length of the `ArrayRef` or `StringRef` at `at`.
#[inline]
pub fn span(target: &dyn Target, at: Addr) -> Result<(Addr, u64), Fault> {
    Ok((target.pointer(at)?, target.u64(at + 8)?))
}

/// The text of the `StringRef` at `at`, if it has from one to `limit` bytes.
pub fn string(target: &dyn Target, at: Addr, limit: u64) -> Option<Cow<'_, [u8]>> {
    let (data, len) = span(target, at).ok().filter(|(_, len)| (1..=limit).contains(len))?;
    target.bytes(data, len as usize).ok()
}

/// How many bytes a `SmallVector` counts elements of this size in.
pub fn small_vector_length_size(element_size: u32) -> u8 {
    if element_size < 4 { 8 } else { 4 }
}

/// The pointer and length of the `SmallVector` at `at`, whose length has `length_size` bytes.
pub fn small_vector(target: &dyn Target, at: Addr, length_size: u8) -> Result<(Addr, u64), Fault> {
    let length = target.bytes(at + 8, length_size.min(8).into())?;
    Ok((target.pointer(at)?, length.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))))
}

/// The length and capacity in the second word of a `SmallVector` of handles.
pub fn length_and_capacity(word: u64) -> (u64, u64) {
    (word & u64::from(u32::MAX), word >> 32)
}

/// The function and the closure of the `function_ref` at `at`.
pub fn function_ref(target: &dyn Target, at: Addr) -> Result<(Addr, Addr), Fault> {
    Ok((target.pointer(at)?, target.pointer(at + 8)?))
}

/// What a virtual function of `raw_ostream` is for.
#[derive(Clone, Copy)]
pub enum StreamMethod {
    Write,
    Position,
    /// Returns the stream.
    Colour,
    /// May do nothing and return zero.
    Hint,
    /// No printer calls it.
    Unused,
}

/// A stream whose other fields are all zero has always been an unbuffered one.
pub const RAW_OSTREAM_VTABLE: [StreamMethod; 13] = [
    StreamMethod::Unused,   // ~raw_ostream
    StreamMethod::Unused,   // ~raw_ostream, deleting
    StreamMethod::Hint,     // reserveExtraSpace
    StreamMethod::Colour,   // changeColor
    StreamMethod::Colour,   // resetColor
    StreamMethod::Colour,   // reverseColor
    StreamMethod::Hint,     // is_displayed
    StreamMethod::Hint,     // has_colors
    StreamMethod::Hint,     // enable_colors
    StreamMethod::Write,    // write_impl
    StreamMethod::Position, // current_pos
    StreamMethod::Hint,     // preferred_buffer_size
    StreamMethod::Unused,   // anchor
];

/// How a build lays out `DenseMap`, `SmallDenseMap` and `SmallPtrSet`.
///
/// With `LLVM_ENABLE_ABI_BREAKING_CHECKS`, which assertions turn on, each begins with an epoch: a
/// count of the changes that invalidate its iterators. Whatever follows one in an object moves too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Containers {
    pub has_epoch: bool,
}

impl Containers {
    /// For an object whose build is unknown, in the order to try them. Without its epoch, an empty
    /// table may hide the start of the one that follows it.
    pub const ALL: [Self; 2] = [Self { has_epoch: true }, Self { has_epoch: false }];

    /// The size of the epoch.
    pub fn epoch(self) -> u64 {
        if self.has_epoch { 8 } else { 0 }
    }

    /// Where the fields of the container at `at` start.
    pub fn fields(self, at: Addr) -> Addr {
        at + self.epoch()
    }

    pub fn dense_map_size(self) -> u64 {
        self.epoch() + DenseMap::FIELDS_SIZE as u64
    }
}

/// What may be a `DenseMap`.
#[derive(Clone, Copy)]
pub struct DenseMap {
    at: Addr,
    pub entries: usize,
    count: u64,
    /// The word after the pointer to its buckets.
    next: Addr,
}

impl DenseMap {
    /// The most that its fields take in any release, without the epoch.
    pub const FIELDS_SIZE: usize = 24;
    /// Where it keeps its numbers of entries and of buckets, from release to release.
    const COUNT_OFFSETS: [(u64, u64); 3] = [(16, 20), (8, 16), (8, 12)];

    /// Each way in which the words at `field` may be the fields of one.
    pub fn readings(target: &dyn Target, field: Addr) -> impl Iterator<Item = Self> {
        Self::COUNT_OFFSETS.into_iter().filter_map(move |counts| Self::at(target, field, counts))
    }

    /// Where the buckets are and how many, from a copy of fields that were zero at first.
    pub fn extent(copy: &[u8; Self::FIELDS_SIZE]) -> Option<(Addr, u64)> {
        let number = |at: u64| Some(u32::from_le_bytes(*copy[at as usize..].first_chunk()?));
        let count = Self::COUNT_OFFSETS.into_iter().find_map(|(entries, buckets)| {
            let entries = number(entries).filter(|&entries| entries > 0)?;
            number(buckets).filter(|&count| count.is_power_of_two() && count > entries)
        });
        Some((Addr(u64::from_le_bytes(*copy.first_chunk()?)), count?.into()))
    }

    /// Whether the word before its fields, at `field`, is an epoch. Each insertion adds one to that,
    /// so this is for a table that is only filled, and that otherwise follows a pointer.
    pub fn follows_epoch(self, target: &dyn Target, field: Addr) -> bool {
        const MAX_CHANGES: u64 = 1 << 20;
        target.u64(field - 8).is_ok_and(|word| (self.entries as u64..MAX_CHANGES).contains(&word))
    }

    fn at(target: &dyn Target, field: Addr, (entries, buckets): (u64, u64)) -> Option<Self> {
        const MAX_BUCKETS: u32 = 1 << 16;
        let is_plausible =
            |count: &u32| count.is_power_of_two() && (4..=MAX_BUCKETS).contains(count);
        Some(Self {
            count: target.u32(field + buckets).ok().filter(is_plausible)?.into(),
            entries: target.u32(field + entries).ok()? as usize,
            at: target.pointer(field).ok().filter(|&at| target.is_mapped(at))?,
            next: target.pointer(field + 8).ok()?,
        })
    }

    /// The address of each bucket in use, given their size in words.
    ///
    /// Up to LLVM 22 a key says that its bucket is empty. Later a bitmap after the buckets does,
    /// and an empty one keeps whatever was there, such as an entry of a table that was outgrown.
    pub fn buckets(self, target: &dyn Target, size: u64) -> impl Iterator<Item = Addr> {
        let bucket = move |index: u64| self.at + index * size * 8;
        let bitmap = Some(self.next).filter(|&next| next == bucket(self.count));
        let is_used = move |index: &u64| {
            bitmap.is_none_or(|bits| {
                target.array(bits + index / 8).is_ok_and(|[byte]| byte >> (index % 8) & 1 != 0)
            })
        };
        ((0..self.count).filter(is_used).map(bucket))
            .map_while(|at| Some((at, target.pointer(at).ok()?)))
            .filter_map(|(at, key)| (!key.is_null() && key.0 >> 56 == 0).then_some(at))
    }

    /// The same, each with its last word, where that is not null.
    pub fn occupied(self, target: &dyn Target, size: u64) -> impl Iterator<Item = (Addr, Addr)> {
        (self.buckets(target, size))
            .map_while(move |at| Some((at, target.pointer(at + (size - 1) * 8).ok()?)))
            .filter(|(_, value)| !value.is_null())
    }
}
