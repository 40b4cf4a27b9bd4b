//! Works out which modules a process had loaded.
//!
//! The kernel's list of mapped files is the best source: it needs no healthy heap. Cores from
//! qemu-user, and those from gcore that lost their end, have no such list; there we walk the
//! dynamic linker's.

use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use object::elf;
use rustc_hash::FxHashSet;

use super::image::{Image, page_floor};
use super::locate::{Anchor, Located, Wanted};
use super::{Addr, FileOffset, ModuleFile, Target};

/// Python with all of its scientific stack loads a few hundred.
pub const MAX_MODULES: usize = 8192;
const MAX_PARTS: usize = 64;
const MAX_DYNAMIC_ENTRIES: u64 = 4096;
pub const MAX_PATH: usize = 4096;

/// An entry of `NT_FILE`, or a line of `/proc/PID/maps` that names a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MappedFile {
    pub range: Range<Addr>,
    pub offset: FileOffset,
    pub path: PathBuf,
    pub deleted: bool,
}

/// The modules among `files`, which are sorted by address.
pub fn from_mapped_files(memory: &dyn Target, files: &[MappedFile]) -> Vec<Wanted> {
    let mut modules = Vec::new();
    let mut taken_until = Addr::NULL;
    for (index, first) in files.iter().enumerate() {
        // Small libraries from lld map offset 0 once for each segment.
        if first.offset.0 != 0 || first.range.start < taken_until {
            continue;
        }
        let header = first.range.start;
        let image = Image::from_memory(memory, header);
        let parts = files[index..].iter().take(MAX_PARTS).take_while(|it| it.path == first.path);
        let is_module = match &image {
            Some(image) => is_loaded(image, first, files),
            // The core lacks the first page. Data files are mapped whole, modules in parts.
            None => {
                let may_be_code = |part: &MappedFile| {
                    memory.mapping_at(part.range.start).is_none_or(|mapping| mapping.executable)
                };
                memory.chunk(header).is_err()
                    && parts.clone().count() > 1
                    && parts.clone().any(may_be_code)
            }
        };
        if !is_module {
            continue;
        }
        taken_until = match &image {
            Some(image) => image.range(image.bias(header)).end,
            None => parts.last().unwrap_or(first).range.end,
        };
        let (path, deleted) = (first.path.clone(), first.deleted);
        modules.push(Wanted { path, deleted, anchor: Anchor::Header(header), image });
        if modules.len() == MAX_MODULES {
            break;
        }
    }
    modules
}

/// Tells a loaded image from one that was mapped whole as data, as symbolizers do.
fn is_loaded(image: &Image, first: &MappedFile, files: &[MappedFile]) -> bool {
    let Some(last) = image.loads.iter().rfind(|load| load.file_size > 0) else { return false };
    let at = last.start(image.bias(first.range.start));
    file_at(files, at).is_some_and(|part| {
        part.path == first.path
            && part.offset.0.wrapping_add(at - part.range.start) == last.offset.0
            && (part.range != first.range || image.loads.len() == 1)
    })
}

/// The entry of the sorted `files` that holds `at`.
pub fn file_at(files: &[MappedFile], at: Addr) -> Option<&MappedFile> {
    let index = files.partition_point(|file| file.range.end <= at);
    files.get(index).filter(|file| file.range.start <= at)
}

/// Takes the executable, which holds `entry`, out of `modules`.
pub fn take_executable(
    modules: &mut Vec<Wanted>,
    files: &[MappedFile],
    entry: Option<Addr>,
) -> Option<Wanted> {
    let index = match entry.and_then(|entry| file_at(files, entry)) {
        Some(file) => modules.iter().position(|module| module.path == file.path)?,
        // Executables are loaded below their libraries.
        None => (!modules.is_empty()).then_some(0)?,
    };
    Some(modules.remove(index))
}

/// The libraries in the dynamic linker's list, given the executable's dynamic section.
pub fn from_link_map(memory: &dyn Target, dynamic: Addr) -> Vec<Wanted> {
    let debug = dynamic_value(memory, dynamic, elf::DT_DEBUG);
    let mut link = debug.and_then(|debug| memory.pointer(Addr(debug) + 8).ok());
    let mut seen = FxHashSet::default();
    let mut modules = Vec::new();
    while let Some(at) = link.filter(|&at| seen.len() < MAX_MODULES && seen.insert(at)) {
        modules.extend(linked_module(memory, at));
        link = memory.pointer(at + 24).ok();
    }
    modules
}

/// Reads a `struct link_map`.
fn linked_module(memory: &dyn Target, link: Addr) -> Option<Wanted> {
    let bias = memory.u64(link).ok()?;
    let name = memory.c_string(memory.pointer(link + 8).ok()?, MAX_PATH).ok()?;
    let dynamic = memory.pointer(link + 16).ok()?;
    // The executable has no name here, and the vDSO's has no directory.
    name.contains(&b'/').then(|| Wanted {
        path: OsString::from_vec(name).into(),
        deleted: false,
        anchor: Anchor::Linked { bias, dynamic },
        image: Image::from_memory(memory, Addr(bias)),
    })
}

/// The last resort: the module whose ELF header lies at `header`, under its `DT_SONAME`.
pub fn from_header(memory: &dyn Target, header: Addr) -> Option<Wanted> {
    let image = Image::from_memory(memory, header)?;
    let bias = image.bias(header);
    let soname = image.dynamic.and_then(|dynamic| {
        let value = |tag| dynamic_value(memory, Addr(dynamic.0) + bias, tag);
        // glibc relocates the dynamic section in place; musl does not.
        let strings = Addr(value(elf::DT_STRTAB)?);
        let strings = if strings < header { strings + bias } else { strings };
        memory.c_string(strings + value(elf::DT_SONAME)?, MAX_PATH).ok()
    });
    let path = OsString::from_vec(soname.unwrap_or_default()).into();
    Some(Wanted { path, deleted: false, anchor: Anchor::Header(header), image: Some(image) })
}

fn dynamic_value(memory: &dyn Target, dynamic: Addr, tag: elf::DynamicTag) -> Option<u64> {
    let entry = (0..MAX_DYNAMIC_ENTRIES)
        .map(|index| dynamic + index * 16)
        .map_while(|at| Some((at, memory.u64(at).ok().filter(|&tag| tag != 0)?)))
        .find(|&(_, found)| found == tag.0 as u64)?;
    memory.u64(entry.0 + 8).ok()
}

/// The kernel's own library, whose only copy is the one in memory.
pub fn vdso(memory: &dyn Target, header: Addr) -> Option<Located> {
    const MAX_SIZE: u64 = 1 << 20;
    let image = Image::from_memory(memory, header)?;
    let size = page_floor(memory.mapping_at(header)?.range.end) - header;
    let bytes = memory.bytes(header, size.min(MAX_SIZE) as usize).ok()?.into_owned();
    let path = PathBuf::from("[vdso]");
    let file = ModuleFile::in_memory(path.clone(), bytes);
    let anchor = Anchor::Header(header);
    let wanted = Wanted { path, deleted: false, anchor, image: Some(image.clone()) };
    Some(wanted.located(Ok((file, image)), None))
}
