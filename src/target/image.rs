//! What an ELF image's own headers say about it, read alike from a file and from memory.

use std::borrow::Cow;
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::NoteIterator;

use super::{Addr, Arch, FileOffset, LinkAddr, Target};

/// The smallest page of any supported system. Every mapping is aligned to it.
pub const PAGE: u64 = 4096;

/// Linkers write about a dozen.
const MAX_PROGRAM_HEADERS: usize = 256;
const MAX_NOTE_BYTES: u64 = 64 << 10;

/// The headers of an executable or a shared library.
#[derive(Clone, Debug)]
pub struct Image {
    pub arch: Arch,
    pub entry: LinkAddr,
    /// Never empty.
    pub loads: Vec<Load>,
    pub dynamic: Option<LinkAddr>,
    pub build_id: Option<Vec<u8>>,
    /// How long its file must be to hold the segments and the section headers.
    pub file_size: u64,
}

/// A `PT_LOAD` header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub addr: LinkAddr,
    pub offset: FileOffset,
    pub file_size: u64,
    pub memory_size: u64,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
}

impl Load {
    pub fn new(header: &ProgramHeader64<LE>) -> Self {
        let flags = header.p_flags.get(LE);
        Self {
            addr: LinkAddr(header.p_vaddr.get(LE)),
            offset: FileOffset(header.p_offset.get(LE)),
            file_size: header.p_filesz.get(LE),
            memory_size: header.p_memsz.get(LE),
            readable: flags.contains(elf::PF_R),
            writable: flags.contains(elf::PF_W),
            executable: flags.contains(elf::PF_X),
        }
    }

    /// Its first address in the process.
    pub fn start(&self, bias: u64) -> Addr {
        Addr(self.addr.0) + bias
    }
}

impl Arch {
    pub(super) fn of(header: &FileHeader64<LE>) -> Option<Self> {
        let ident = &header.e_ident;
        if ident.class != elf::ELFCLASS64 || ident.data != elf::ELFDATA2LSB {
            return None;
        }
        match header.e_machine.get(LE) {
            elf::EM_X86_64 => Some(Self::X86_64),
            elf::EM_AARCH64 => Some(Self::AArch64),
            _ => None,
        }
    }
}

impl Image {
    pub fn from_file(bytes: &[u8]) -> Option<Self> {
        let read = |offset: u64, len| bytes.get(offset as usize..)?.get(..len).map(Cow::Borrowed);
        Self::parse(read, |note, _| note.offset.0)
    }

    /// The image whose ELF header lies at `at`.
    pub fn from_memory(memory: &dyn Target, at: Addr) -> Option<Self> {
        let read = |offset, len| memory.bytes(at + offset, len).ok();
        Self::parse(read, |note, base| note.addr.0.wrapping_sub(base.0))
    }

    /// `read` takes distances from the ELF header, and `distance` gives that of a segment.
    fn parse<'a>(
        read: impl Fn(u64, usize) -> Option<Cow<'a, [u8]>>,
        distance: impl Fn(Load, LinkAddr) -> u64,
    ) -> Option<Self> {
        let header = read(0, size_of::<FileHeader64<LE>>())?;
        let (header, _) = object::from_bytes::<FileHeader64<LE>>(&header).ok()?;
        let count = usize::from(header.e_phnum.get(LE));
        if header.e_ident.magic != elf::ELFMAG
            || !matches!(header.e_type.get(LE), elf::ET_EXEC | elf::ET_DYN)
            || count > MAX_PROGRAM_HEADERS
        {
            return None;
        }
        let table = read(header.e_phoff.get(LE), count * size_of::<ProgramHeader64<LE>>())?;
        let table = object::slice_from_all_bytes::<ProgramHeader64<LE>>(&table).ok()?;
        let of_type = |kind| table.iter().filter(move |header| header.p_type.get(LE) == kind);

        let loads: Vec<_> = of_type(elf::PT_LOAD).map(Load::new).collect();
        let base = header_address(loads.first()?);
        let build_id = of_type(elf::PT_NOTE).find_map(|header| {
            let note = Load::new(header);
            let bytes = read(distance(note, base), note.file_size.min(MAX_NOTE_BYTES) as usize)?;
            find_build_id(&bytes, header.p_align.get(LE))
        });
        let sections = u64::from(header.e_shnum.get(LE)) * u64::from(header.e_shentsize.get(LE));
        let parts =
            loads.iter().filter(|it| it.file_size > 0).map(|it| (it.offset.0, it.file_size));
        let parts = parts.chain([(header.e_shoff.get(LE), sections)]);
        Some(Self {
            file_size: parts.map(|(start, size)| start.saturating_add(size)).max()?,
            arch: Arch::of(header)?,
            entry: LinkAddr(header.e_entry.get(LE)),
            dynamic: of_type(elf::PT_DYNAMIC).next().map(|header| Load::new(header).addr),
            loads,
            build_id,
        })
    }

    /// The load bias, given where the ELF header lies in the process.
    pub fn bias(&self, header: Addr) -> u64 {
        header.0.wrapping_sub(self.loads.first().map_or(0, |load| header_address(load).0))
    }

    /// From its lowest to its highest address in the process.
    pub fn range(&self, bias: u64) -> Range<Addr> {
        let starts = self.loads.iter().map(|load| load.start(bias));
        let ends = self.loads.iter().map(|load| load.start(bias) + load.memory_size);
        page_floor(starts.min().unwrap_or_default())..ends.max().unwrap_or_default()
    }
}

fn header_address(first: &Load) -> LinkAddr {
    LinkAddr(first.addr.0.wrapping_sub(first.offset.0))
}

fn find_build_id(notes: &[u8], align: u64) -> Option<Vec<u8>> {
    NoteIterator::<FileHeader64<LE>>::new(LE, align, notes)
        .ok()?
        .map_while(Result::ok)
        .find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID)
        .map(|note| note.desc().to_vec())
}

pub fn page_floor(at: Addr) -> Addr {
    Addr(at.0 & !(PAGE - 1))
}

pub fn page_ceil(at: Addr) -> Addr {
    page_floor(at + (PAGE - 1))
}
