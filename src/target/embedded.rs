//! The freestanding programs that irdump carries, and places in other processes itself.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment};

use super::Addr;

/// Bytes that an ELF parser can take as they are.
#[repr(align(8))]
pub struct Aligned<T: ?Sized>(pub T);

/// The memory of a shared object that needs no other, when it starts at `start`. The zeros at its end
/// are left out.
pub fn relocated(elf: &ElfFile64<LittleEndian>, start: Addr) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut put = |at: u64, part: &[u8]| {
        let range = at as usize..at as usize + part.len();
        if !range.is_empty() {
            bytes.resize(bytes.len().max(range.end), 0);
            bytes[range].copy_from_slice(part);
        }
    };
    for segment in elf.segments() {
        put(segment.address(), segment.data().unwrap_or_default());
    }
    // `-Bsymbolic` leaves only R_X86_64_RELATIVE.
    for (at, relocation) in elf.dynamic_relocations().into_iter().flatten() {
        put(at, &(start + relocation.addend() as u64).0.to_le_bytes());
    }
    bytes
}
