//! Linux minidumps, from lldb, Breakpad and Crashpad, read as the core that they stand for.
//!
//! A minidump holds whatever ranges its writer chose. Unlike the kernel, that may leave out pages
//! which the process changed, so no file stands in for a writable one as it is.

mod exports;
mod relink;
mod threads;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use minidump_common::format::{
    self as md, MINIDUMP_STREAM_TYPE as Stream, PlatformId, ProcessorArchitecture as Processor,
};
use scroll::ctx::{SizeWith, TryFromCtx};
use scroll::{Endian, LE, Pread};

pub use self::relink::{lacking_relocated_data, relink};
use super::headers::Headers;
use super::notes::{ListedModule, Notes};
use crate::target::discover::{MAX_MODULES, MAX_PATH, file_at};
use crate::target::image::Load;
use crate::target::linux::Auxv;
use crate::target::maps::{parse_mapping, parse_maps};
use crate::target::{Addr, Arch, FileOffset, LinkAddr, Mapping, OpenError};

/// Writers use about twenty, and lldb one more for each thread that took a signal.
const MAX_STREAMS: usize = 4096;
/// Less than this is only the code around the pc, and thread-local variables.
const SMALLEST_HEAP: u64 = 128 << 10;

pub fn is_minidump(start: &[u8]) -> bool {
    start.starts_with(&md::MINIDUMP_SIGNATURE.to_le_bytes())
}

/// `path` is only for messages.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Headers, OpenError> {
    let dump = Dump::new(bytes);
    let arch = dump.arch(path)?;
    let (mappings, files) = parse_maps(dump.stream(Stream::LinuxMaps));
    let arguments = dump.stream(Stream::LinuxCmdLine).strip_suffix(b"\0");
    let notes = Notes {
        threads: threads::read(&dump, arch),
        pid: dump.pid(),
        command_line: arguments.map(|all| all.split(|&it| it == 0).map(Vec::from).collect()),
        auxv: Auxv::parse(dump.stream(Stream::LinuxAuxv)),
        modules: dump.modules(),
        files: super::notes::without_overlaps(files),
        ..Notes::default()
    };

    let mut ranges = dump.ranges();
    let ends = ranges.iter().map(|(range, at)| at.0.saturating_add(range.end - range.start));
    let full_size = ends.chain(dump.directory.iter().map(|it| end_of(&it.location))).max();
    let full_size = full_size.unwrap_or(0);
    if !holds_heap(&dump, arch, &notes, &ranges) {
        // lldb lists the ranges after the stacks, so a cut may have taken the list.
        return Err(match full_size > bytes.len() as u64 {
            true => damaged(path, "it ends before the list of its memory"),
            false => OpenError::NoHeap(path.to_owned()),
        });
    }
    // This bounds the work when damaged lists name the same bytes again and again.
    let mut budget = 4 * bytes.len() as u64;
    ranges.retain(|(range, at)| {
        let len = (range.end - range.start).min((bytes.len() as u64).saturating_sub(at.0));
        budget.checked_sub(len).map(|left| budget = left).is_some()
    });
    let segments = segments(mappings, &ranges);
    Ok(Headers { arch, segments, notes, full_size, is_minidump: true })
}

/// Whether it has the kernel's `[heap]`, or else much beside stacks and files.
fn holds_heap(dump: &Dump, arch: Arch, notes: &Notes, saved: &[(Range<Addr>, FileOffset)]) -> bool {
    let mut lines = dump.stream(Stream::LinuxMaps).split(|&byte| byte == b'\n');
    if let Some((heap, _)) = lines.find(|it| it.ends_with(b" [heap]")).and_then(parse_mapping) {
        return saved.iter().any(|(range, _)| range.contains(&heap.range.start));
    }
    let pointers = notes.threads.iter().map(|it| it.registers.general[arch.stack_pointer()]);
    let pointers: BTreeSet<_> = pointers.flatten().map(Addr).collect();
    let others = saved.iter().map(|(range, _)| range).filter(|&range| {
        pointers.range(range.clone()).next().is_none()
            && file_at(&notes.files, range.start).is_none()
    });
    others.map(|range| range.end - range.start).sum::<u64>() >= SMALLEST_HEAP
}

fn damaged(path: &Path, what: &str) -> OpenError {
    OpenError::Damaged { path: path.to_owned(), what: what.to_owned() }
}

fn end_of(location: &md::MINIDUMP_LOCATION_DESCRIPTOR) -> u64 {
    u64::from(location.rva) + u64::from(location.data_size)
}

/// The address space, cut wherever a mapping or a saved range starts or ends. Both are sorted.
fn segments(mut mappings: Vec<Mapping>, saved: &[(Range<Addr>, FileOffset)]) -> Vec<Load> {
    mappings.sort_by_key(|it| it.range.start);
    mappings.dedup_by(|next, kept| next.range.start < kept.range.end);
    let ranges = mappings.iter().map(|it| &it.range).chain(saved.iter().map(|(range, _)| range));
    let mut bounds: Vec<_> = ranges.flat_map(|range| [range.start, range.end]).collect();
    bounds.sort_unstable();
    bounds.dedup();
    let segment = |(&start, &end): (&Addr, &Addr)| {
        let mapping = mappings[..mappings.partition_point(|it| it.range.start <= start)].last();
        let mapping = mapping.filter(|it| it.range.contains(&start));
        let range = saved[..saved.partition_point(|(it, _)| it.start <= start)].last();
        let offset = (range.filter(|(range, _)| range.contains(&start)))
            .map(|(range, at)| FileOffset(at.0.saturating_add(start - range.start)));
        (mapping.is_some() || offset.is_some()).then(|| Load {
            addr: LinkAddr(start.0),
            offset: offset.unwrap_or(FileOffset(0)),
            file_size: offset.map_or(0, |_| end - start),
            memory_size: end - start,
            readable: mapping.is_none_or(|it| it.readable),
            writable: mapping.is_none_or(|it| it.writable),
            executable: mapping.is_some_and(|it| it.executable),
        })
    };
    bounds.iter().zip(bounds.iter().skip(1)).filter_map(segment).collect()
}

/// One of the format's structs.
trait Record<'a>: TryFromCtx<'a, Endian, Error = scroll::Error> + SizeWith<Endian> {}

impl<'a, T: TryFromCtx<'a, Endian, Error = scroll::Error> + SizeWith<Endian>> Record<'a> for T {}

/// As many whole records as `bytes` holds.
fn records<'a, T: Record<'a>>(bytes: &'a [u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(T::size_with(&LE)).map_while(|bytes| bytes.pread_with(0, LE).ok())
}

struct Dump<'a> {
    bytes: &'a [u8],
    directory: Vec<md::MINIDUMP_DIRECTORY>,
}

impl<'a> Dump<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let directory = records::<md::MINIDUMP_HEADER>(bytes).take(1).flat_map(|header| {
            let table = bytes.get(header.stream_directory_rva as usize..).unwrap_or_default();
            records(table).take(MAX_STREAMS.min(header.stream_count as usize))
        });
        Self { bytes, directory: directory.collect() }
    }

    /// As much of it as the file holds.
    fn at(&self, location: &md::MINIDUMP_LOCATION_DESCRIPTOR) -> &'a [u8] {
        let rest = self.bytes.get(location.rva as usize..).unwrap_or_default();
        &rest[..rest.len().min(location.data_size as usize)]
    }

    fn streams(&self, kind: Stream) -> impl Iterator<Item = &'a [u8]> {
        let entries = self.directory.iter().filter(move |it| it.stream_type == kind as u32);
        entries.map(|entry| self.at(&entry.location))
    }

    /// Empty if there is none.
    fn stream(&self, kind: Stream) -> &'a [u8] {
        self.streams(kind).next().unwrap_or_default()
    }

    /// The records of a stream that starts with their count, which some writers pad to 8 bytes.
    fn list<T: Record<'a>>(&self, kind: Stream) -> impl Iterator<Item = T> + use<'a, T> {
        let bytes = self.stream(kind);
        let count = bytes.pread_with::<u32>(0, LE).unwrap_or(0) as usize;
        let start = if bytes.len() == 8 + count * T::size_with(&LE) { 8 } else { 4 };
        records(bytes.get(start..).unwrap_or_default()).take(count)
    }

    fn arch(&self, path: &Path) -> Result<Arch, OpenError> {
        const AMD64: u16 = Processor::PROCESSOR_ARCHITECTURE_AMD64 as u16;
        const ARM64: u16 = Processor::PROCESSOR_ARCHITECTURE_ARM64 as u16;
        const BREAKPAD_ARM64: u16 = Processor::PROCESSOR_ARCHITECTURE_ARM64_OLD as u16;
        let system = records::<md::MINIDUMP_SYSTEM_INFO>(self.stream(Stream::SystemInfoStream))
            .next()
            .ok_or_else(|| damaged(path, "the minidump does not say which system it is of"))?;
        let is_of = |platforms: [PlatformId; 2]| {
            platforms.into_iter().any(|platform| platform as u32 == system.platform_id)
        };
        let what = match system.processor_architecture {
            _ if is_of([PlatformId::MacOs, PlatformId::Ios]) => "a macOS minidump",
            _ if system.platform_id < PlatformId::Unix as u32 => "a Windows minidump",
            _ if !is_of([PlatformId::Linux, PlatformId::Android]) => "another system's minidump",
            AMD64 => return Ok(Arch::X86_64),
            ARM64 | BREAKPAD_ARM64 => return Ok(Arch::AArch64),
            _ => "another architecture's minidump",
        };
        Err(OpenError::Unsupported { path: path.to_owned(), what: what.into() })
    }

    fn pid(&self) -> Option<u32> {
        let info = records::<md::MINIDUMP_MISC_INFO>(self.stream(Stream::MiscInfoStream)).next();
        let has_pid = md::MiscInfoFlags::MINIDUMP_MISC1_PROCESS_ID.bits();
        info.filter(|info| info.flags1 & has_pid != 0).map(|info| info.process_id)
    }

    fn modules(&self) -> Vec<ListedModule> {
        /// No linker's is longer.
        const MAX_BUILD_ID: usize = 64;
        let module = |module: md::MINIDUMP_MODULE| {
            let (len, name) =
                self.bytes.get(module.module_name_rva as usize..)?.split_first_chunk()?;
            let units = name.get(..u32::from_le_bytes(*len) as usize)?.as_chunks().0;
            let units: Vec<_> =
                units.iter().take(MAX_PATH).map(|&it| u16::from_le_bytes(it)).collect();
            let signature = (md::CvSignature::Elf as u32).to_le_bytes();
            let id = self.at(&module.cv_record).strip_prefix(&signature);
            Some(ListedModule {
                header: Addr(module.base_of_image),
                path: String::from_utf16_lossy(&units).trim_end_matches('\0').into(),
                build_id: id.filter(|id| (1..=MAX_BUILD_ID).contains(&id.len())).map(Vec::from),
            })
        };
        self.list(Stream::ModuleListStream).take(MAX_MODULES).filter_map(module).collect()
    }

    /// The saved memory and where each range lies, sorted and without overlaps.
    fn ranges(&self) -> Vec<(Range<Addr>, FileOffset)> {
        let stacks = self.list(Stream::ThreadListStream).map(|it: md::MINIDUMP_THREAD| it.stack);
        let small = self.list(Stream::MemoryListStream).chain(stacks).map(|it| {
            (it.start_of_memory_range, u64::from(it.memory.data_size), u64::from(it.memory.rva))
        });
        // A count and an offset, from which the ranges follow one another.
        let list = self.stream(Stream::Memory64ListStream);
        let [count, first] = [0, 8].map(|at| list.pread_with::<u64>(at, LE).unwrap_or(0));
        let large = records(list.get(16..).unwrap_or_default()).take(count as usize);
        let large = large.scan(first, |next, it: md::MINIDUMP_MEMORY_DESCRIPTOR64| {
            let at = std::mem::replace(next, next.saturating_add(it.data_size));
            Some((it.start_of_memory_range, it.data_size, at))
        });
        let mut all: Vec<_> = small.chain(large).collect();
        all.sort_unstable();
        let mut covered = 0;
        let uncovered = |(start, size, at): (u64, u64, u64)| {
            let end = start.checked_add(size).filter(|&end| end > start.max(covered))?;
            let from = start.max(std::mem::replace(&mut covered, end));
            Some((Addr(from)..Addr(end), FileOffset(at.saturating_add(from - start))))
        };
        all.into_iter().filter_map(uncovered).collect()
    }
}
