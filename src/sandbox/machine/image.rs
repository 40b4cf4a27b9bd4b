//! The child's executable, placed where the target has nothing.
//!
//! The kernel would load a position-independent program wherever it likes, and with address
//! randomisation off that is exactly where the target's executable was. So the program is
//! relocated here, and given to the kernel as one segment at a fixed address.

use std::fs::File;
use std::io::{self, Write};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol};

use crate::sandbox::Failure;
use crate::sandbox::wire::REGION_SIZE;
use crate::target::{Addr, Aligned, Mapping, PAGE, relocated};

/// Empty on hosts that the child is not written for.
static CHILD: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/child")));

/// Above AddressSanitizer's shadow, so that instrumented code can use the child's memory,
/// and below the kernel's stack.
const REGIONS: std::ops::Range<u64> = 0x1100_0000_0000..0x7000_0000_0000;

/// The child's program, ready to run.
pub struct Image {
    elf: ElfFile64<'static, LittleEndian>,
    /// The start of the child's own address space, where the program lies.
    pub start: Addr,
    /// The end of the program.
    pub end: Addr,
}

impl Image {
    /// Places the child clear of `mappings`.
    pub fn place(mappings: &[Mapping]) -> Result<Self, Failure> {
        let elf = ElfFile64::parse(&CHILD.0)
            .map_err(|_| Failure::Unavailable("the sandbox needs an x86-64 Linux host".into()))?;
        let is_vacant = |&start: &u64| {
            !mappings.iter().any(|Mapping { range, readable, .. }| {
                *readable && range.start.0 < start + REGION_SIZE && start < range.end.0
            })
        };
        let start = REGIONS.step_by(REGION_SIZE as usize).find(is_vacant).map(Addr);
        let start =
            start.ok_or_else(|| Failure::Unavailable("the address space is full".into()))?;
        let size = elf.segments().map(|segment| segment.address() + segment.size()).max();
        Ok(Self { elf, start, end: start + size.unwrap_or(0).next_multiple_of(PAGE) })
    }

    /// The address of one of the child's functions or variables.
    pub fn symbol(&self, name: &'static str) -> Result<Addr, Failure> {
        let symbol = self.elf.dynamic_symbols().find(|symbol| symbol.name() == Ok(name));
        symbol.map(|symbol| self.start + symbol.address()).ok_or(Failure::Missing(name))
    }

    /// The program as a sealed file in memory.
    pub fn to_file(&self) -> io::Result<File> {
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let executable = MFdFlags::from_bits_retain(libc::MFD_EXEC);
        let mut file = File::from(match memfd_create(c"irdump-sandbox", flags | executable) {
            // Before Linux 6.3, all were executable.
            Err(Errno::EINVAL) => memfd_create(c"irdump-sandbox", flags),
            result => result,
        }?);
        file.write_all(&self.executable())?;
        let seals = SealFlag::F_SEAL_WRITE | SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW;
        fcntl(&file, FcntlArg::F_ADD_SEALS(seals | SealFlag::F_SEAL_SEAL))?;
        Ok(file)
    }

    fn executable(&self) -> Vec<u8> {
        let mut bytes = relocated(&self.elf, self.start);

        // The linked file's own headers are kept, and turned from ET_DYN into ET_EXEC.
        let (e_type, e_entry, e_phoff, e_phnum) = (16, 24, 32, 56);
        let (header_size, load, stack) = (64u64, 1, 0x6474_e551);
        let (rwx, rw) = (7 << 32, 6 << 32);
        let (start, file_size) = (self.start.0, bytes.len() as u64);
        let segments: [[u64; 7]; 2] = [
            [load | rwx, 0, start, start, file_size, self.end - self.start, PAGE],
            [stack | rw, 0, 0, 0, 0, 0, 0],
        ];
        let mut put =
            |at: u64, part: &[u8]| bytes[at as usize..][..part.len()].copy_from_slice(part);
        put(e_type, &libc::ET_EXEC.to_le_bytes());
        put(e_entry, &(start + self.elf.entry()).to_le_bytes());
        put(e_phoff, &header_size.to_le_bytes());
        put(e_phnum, &(segments.len() as u16).to_le_bytes());
        let table: Vec<u8> = segments.as_flattened().iter().flat_map(|w| w.to_le_bytes()).collect();
        put(header_size, &table);
        bytes
    }
}
