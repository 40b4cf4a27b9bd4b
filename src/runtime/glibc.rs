//! glibc: its `malloc`, its locks and its string functions.
//!
//! Each chunk of the heap has its size before it, the next chunk says whether it is in use, and a
//! free one has links written over its first words.

use std::ops::Range;

use crate::debuginfo::Program;
use crate::target::{Addr, Module, PAGE, Target};

/// The functions that take or release a lock, the commonest first. They return zero on success.
pub const LOCKS: &[&str] = &[
    "pthread_mutex_lock",
    "pthread_mutex_trylock",
    "pthread_mutex_unlock",
    "pthread_rwlock_rdlock",
    "pthread_rwlock_tryrdlock",
    "pthread_rwlock_wrlock",
    "pthread_rwlock_trywrlock",
    "pthread_rwlock_unlock",
    "pthread_spin_lock",
];

/// Functions for which glibc chose code to suit the target's processor, each with the
/// standard function that does the same.
pub const TUNED_FUNCTIONS: &[(&str, &str)] = &[
    // `memcpy` is the same code.
    ("memmove", "memmove"),
    ("mempcpy", "mempcpy"),
    ("memset", "memset"),
    ("memcmp", "memcmp"),
    ("__memcmpeq", "memcmp"),
    ("memchr", "memchr"),
    ("strlen", "strlen"),
    ("strnlen", "strnlen"),
    ("strcmp", "strcmp"),
    ("strncmp", "strncmp"),
    ("strchr", "strchr"),
    ("strchrnul", "strchrnul"),
];

const PREVIOUS_IN_USE: u64 = 1;
const IS_MMAPPED: u64 = 2;
const FLAGS: u64 = 7;

pub fn is_glibc(program: &Program, module: &Module) -> bool {
    program.symbol_in(module, "gnu_get_libc_version").is_some()
}

/// Whether it is one of the functions through which a process signals itself.
pub fn raises_signal(symbol: &str) -> bool {
    ["raise", "gsignal", "abort", "kill"].iter().any(|name| symbol.ends_with(name))
}

/// The text of a failed `assert` or heap check, which is kept for debuggers, after its size.
pub fn abort_message(program: &Program, limit: usize) -> Option<Vec<u8>> {
    let target = program.target();
    let mut libraries = target.modules().iter().filter(|module| {
        module.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libc."))
    });
    let module = libraries.next().or(target.modules().first())?;
    let record = target.pointer(program.symbol_in(module, "__abort_msg")?.addr).ok()?;
    target.c_string(record.non_null()? + 4, limit).ok()
}

/// How many of a chunk's first bytes `free` may overwrite with links.
pub const FREE_LINKS: [usize; 2] = [16, 32];

/// The usable size of the chunk whose data starts at `data`, unless it is free or no chunk.
pub fn chunk_in_use(target: &dyn Target, data: Addr) -> Option<u64> {
    let header = target.u64(data - 8).ok()?;
    let size = Some(header & !FLAGS).filter(|size| *size >= 32 && size.is_multiple_of(16))?;
    let in_use = match header & IS_MMAPPED {
        0 => target.u64(data + size - 8).ok()? & PREVIOUS_IN_USE != 0,
        // Another allocator's data may have this bit set by chance.
        _ => mapped_size(header).is_some(),
    };
    // A chunk that merged with a free one before it keeps its header, but that one has grown.
    let is_merged = header & (PREVIOUS_IN_USE | IS_MMAPPED) == 0 && {
        let previous = target.u64(data - 16).ok()?;
        target.u64(data - previous - 8).ok()? & !FLAGS != previous
    };
    (in_use && !is_merged).then_some(size - 8)
}

/// The size of the mapping, if `header` is that of a chunk that fills one of its own.
fn mapped_size(header: u64) -> Option<u64> {
    /// Since glibc 2.43 the size leaves these bytes out.
    const HEADER: u64 = 16;
    let size = header & !FLAGS;
    let is_mapped = header & FLAGS == IS_MMAPPED && size > 0;
    size.checked_next_multiple_of(PAGE)
        .filter(|all| is_mapped && [0, HEADER].contains(&(all - size)))
}

/// The parts of a mapping that are not the insides of allocations that glibc mapped one by
/// one. Those hold weights and buffers; an op is always an allocation of its own.
pub fn without_large_allocations(target: &dyn Target, mapping: Range<Addr>) -> Vec<Range<Addr>> {
    /// An op with tens of thousands of results is mapped like this too, and lies after them.
    const SEARCHED_ANYWAY: u64 = 2 << 20;
    let (mut parts, mut start, mut next) = (Vec::new(), mapping.start, mapping.start);
    while let (Ok(0), Ok(header)) = (target.u64(next), target.u64(next + 8)) {
        let Some(size) = mapped_size(header).filter(|&size| size <= mapping.end - next) else {
            break;
        };
        if size > 4 * SEARCHED_ANYWAY {
            parts.push(start..next + SEARCHED_ANYWAY);
            start = next + size;
        }
        next = next + size;
        if next == mapping.end {
            break;
        }
    }
    parts.push(start..mapping.end);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapped_chunk_fills_whole_pages() {
        assert_eq!(mapped_size(0x21002), Some(0x21000));
        assert_eq!(mapped_size(0x20ff2), Some(0x21000));
        for header in [0x2, 0x21001, 0x21003, 0x20fe2, 0x6f6f_6f6f_6f72, u64::MAX - 13] {
            assert_eq!(mapped_size(header), None, "{header:#x}");
        }
    }
}
