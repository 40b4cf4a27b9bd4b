//! A core's ELF headers, and the name of whatever was given in its place. Pure functions of bytes.

use std::path::Path;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::FileHeader as _;

use super::minidump::{self, is_minidump};
use super::notes::Notes;
use crate::target::image::Load;
use crate::target::linux::field;
use crate::target::{Arch, FileOffset, OpenError};

/// Everything in a core but the memory itself.
#[derive(Debug)]
pub struct Headers {
    pub arch: Arch,
    /// Sorted, not empty, and without overlaps or sizes that wrap.
    pub segments: Vec<Load>,
    pub notes: Notes,
    /// How long the file was before any truncation.
    pub full_size: u64,
    pub is_minidump: bool,
}

impl Headers {
    /// `path` is only for messages.
    pub fn parse(path: &Path, core: &[u8]) -> Result<Self, OpenError> {
        if is_minidump(core) {
            return minidump::parse(path, core);
        }
        let (header, arch) = identify(path, core)?;
        let mut headers = Self {
            arch,
            segments: Vec::new(),
            notes: Notes::default(),
            full_size: full_size(path, core)?,
            is_minidump: false,
        };
        // These bound the work when damaged headers name the same bytes again and again. A few
        // wrong sizes must not cost the segments after them.
        let (mut note_budget, mut load_budget) = (core.len(), 4 * core.len() as u64);
        for entry in program_headers(header, core) {
            let mut segment = Load::new(entry);
            match entry.p_type.get(LE) {
                elf::PT_LOAD if segment.addr.0.checked_add(segment.memory_size).is_some() => {
                    segment.file_size = segment.file_size.min(segment.memory_size);
                    let rest = (core.len() as u64).saturating_sub(segment.offset.0);
                    match load_budget.checked_sub(segment.file_size.min(rest)) {
                        Some(left) => load_budget = left,
                        None => segment.offset = FileOffset(core.len() as u64),
                    }
                    headers.segments.push(segment);
                }
                elf::PT_NOTE => {
                    let rest = core.get(segment.offset.0 as usize..).unwrap_or_default();
                    let len = rest.len().min(segment.file_size as usize).min(note_budget);
                    note_budget -= len;
                    headers.notes.read(arch, &rest[..len]);
                }
                _ => {}
            }
        }
        let segments = &mut headers.segments;
        segments.retain(|segment| segment.memory_size > 0);
        segments.sort_by_key(|segment| segment.addr);
        segments.dedup_by(|next, kept| next.addr.0 < kept.addr.0 + kept.memory_size);
        if !segments.iter().any(|segment| segment.offset.0 < core.len() as u64) {
            let what = "it ends before any of the process's memory".to_owned();
            return Err(OpenError::Damaged { path: path.to_owned(), what });
        }
        Ok(headers)
    }
}

/// How long the core that begins with `start` should be.
pub fn full_size(path: &Path, start: &[u8]) -> Result<u64, OpenError> {
    let parts = program_headers(identify(path, start)?.0, start).iter().map(Load::new);
    let ends =
        parts.filter(|it| it.file_size > 0).map(|it| it.offset.0.saturating_add(it.file_size));
    Ok(ends.max().unwrap_or(0))
}

/// As much of the table as the file holds.
fn program_headers<'a>(header: &FileHeader64<LE>, core: &'a [u8]) -> &'a [ProgramHeader64<LE>] {
    const ENTRY: usize = size_of::<ProgramHeader64<LE>>();
    let start = header.e_phoff.get(LE) as usize;
    let bytes = core.get(start..).unwrap_or_default();
    let table: &[ProgramHeader64<LE>] =
        object::slice_from_bytes(bytes, bytes.len() / ENTRY).map_or(&[], |(table, _)| table);
    // Past 65,534 the count is in a section header at the very end, the first thing to be cut
    // off. The table then runs up to the first byte that any of its entries points at.
    let count = header.phnum(LE, core).map(|count| count as usize).unwrap_or_else(|_| {
        let mut data = u64::MAX;
        let before_data = |(index, entry): &(usize, &ProgramHeader64<LE>)| {
            if entry.p_filesz.get(LE) > 0 {
                data = data.min(entry.p_offset.get(LE));
            }
            (start + (index + 1) * ENTRY) as u64 <= data
        };
        table.iter().enumerate().take_while(before_data).count()
    });
    &table[..count.min(table.len())]
}

/// Accepts the start of a core that we can read, and says what anything else is.
pub fn identify<'a>(
    path: &Path,
    start: &'a [u8],
) -> Result<(&'a FileHeader64<LE>, Arch), OpenError> {
    let path = path.to_owned();
    if !start.starts_with(&elf::ELFMAG) {
        return Err(match start {
            [] => OpenError::Empty(path),
            _ if start.starts_with(br#"{"irdump_trace":"#) => OpenError::IsATrace(path),
            [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] if field(start, 12) == Some([4, 0, 0, 0]) => {
                OpenError::Unsupported { path, what: "a macOS (Mach-O) core".into() }
            }
            _ => OpenError::NotACore { path, what: describe(start) },
        });
    }
    let Ok((header, _)) = object::from_bytes::<FileHeader64<LE>>(start) else {
        return Err(OpenError::Damaged { path, what: "it ends within its ELF header".into() });
    };
    let big_endian = header.e_ident.data == elf::ELFDATA2MSB;
    let kind = header.e_type.get(LE).0;
    let what = match elf::FileType(if big_endian { kind.swap_bytes() } else { kind }) {
        elf::ET_CORE => {
            let what = match Arch::of(header) {
                Some(arch) => return Ok((header, arch)),
                None if big_endian => "a big-endian core".to_owned(),
                None if header.e_ident.class != elf::ELFCLASS64 => "a 32-bit core".to_owned(),
                None => match header.e_machine.get(LE) {
                    elf::EM_RISCV => "a RISC-V core".to_owned(),
                    elf::EM_PPC64 => "a PowerPC core".to_owned(),
                    elf::EM_LOONGARCH => "a LoongArch core".to_owned(),
                    other => format!("a core for ELF machine {}", other.0),
                },
            };
            return Err(OpenError::Unsupported { path, what });
        }
        elf::ET_EXEC => "an executable",
        elf::ET_DYN => "an executable or a shared library",
        elf::ET_REL => "an object file",
        _ => "an ELF file of an unknown type",
    };
    Err(OpenError::NotACore { path, what })
}

fn describe(start: &[u8]) -> &'static str {
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    match start {
        [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] => "a macOS binary",
        [b'M', b'Z', 0x90 | 0x78, ..] => "a Windows binary",
        [b'M', b'L', 0xef, b'R', ..] => "MLIR bytecode",
        [b'P', b'K', 3, 4, ..] => "a zip archive (unpack it)",
        [b'B', b'Z', b'h', ..] => "compressed with bzip2 (unpack it)",
        _ if field(start, 257) == Some(*b"ustar") => "a tar archive (unpack it)",
        _ if start.starts_with(b"ProblemType:") => "an apport report (run apport-unpack on it)",
        _ if start.iter().take(512).all(is_text) => "a text file",
        _ => "data of an unknown kind",
    }
}
