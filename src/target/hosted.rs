//! The inferior of the debugger that we run inside, read through that debugger.
//!
//! Only memory and the list of loaded files are needed to print a handle. Mappings and threads
//! are slow to list, and are asked for only by what needs them. Code and constants come from
//! the modules' files, which spares a remote link, and which lldb does not do for a core.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::image::{Image, Load, PAGE, page_ceil, page_floor};
use super::{Addr, Arch, BlockCache, Fault, FileOffset, Mapping, Module, ModuleFile, ProcessInfo};
use super::{STREAM_BLOCK, Target, Thread};

/// No heap comes in one piece of this size, but a sanitizer's shadow does.
const MAX_SCANNED: u64 = 256 << 30;

/// What a debugger knows about its inferior. It is only called on the debugger's own thread.
pub trait Host: Send + Sync {
    /// Fills all of `buffer`, or returns false.
    fn read(&self, at: Addr, buffer: &mut [u8]) -> bool;

    /// The debugger's copy of each loaded file, with an address near that file's start. The
    /// executable comes first.
    fn files(&self) -> Vec<(PathBuf, Addr)>;

    /// The address space, in any order. It may leave out the modules.
    fn regions(&self) -> Vec<Mapping>;

    /// The selected thread comes first.
    fn threads(&self, arch: Arch) -> Vec<Thread>;

    /// That of the selected thread.
    fn thread_pointer(&self, arch: Arch) -> Option<Addr>;

    fn interrupted(&self) -> bool;
}

/// What stays the same from stop to stop, until a library is loaded or unloaded.
pub struct Loaded {
    arch: Arch,
    modules: Vec<Module>,
    /// Each module's segments, in the same order.
    loads: Vec<Vec<Load>>,
}

impl Loaded {
    pub fn discover(host: &Arc<dyn Host>, arch: Arch) -> Arc<Self> {
        /// Linkers put the first section on the page of the ELF header, or a few pages on.
        const MAX_PAGES_BACK: u64 = 512;
        let mut loaded = Self { arch, modules: Vec::new(), loads: Vec::new() };
        let nothing = Arc::new(Self { arch, modules: Vec::new(), loads: Vec::new() });
        let memory = Hosted::new(host.clone(), nothing);
        for (path, inside) in host.files() {
            let pages = (0..MAX_PAGES_BACK).map(|back| page_floor(inside) - back * PAGE);
            let found = pages.take_while(|&at| memory.chunk(at).is_ok()).find_map(|at| {
                Some((Module::loaded_at(&memory, &path, at)?, Image::from_memory(&memory, at)?))
            });
            if let Some((mut module, image)) = found
                && !loaded.modules.iter().any(|known| known.range == module.range)
            {
                if module.file.is_err() && !path.as_os_str().as_encoded_bytes().contains(&b'/') {
                    module = vdso(&memory, &module).unwrap_or(module);
                }
                loaded.modules.push(module);
                loaded.loads.push(image.loads);
            }
        }
        Arc::new(loaded)
    }

    /// The bytes from `at` on, if a read-only segment holds them and its file is at hand.
    fn constant(&self, at: Addr) -> Option<&[u8]> {
        let (module, loads) =
            self.modules.iter().zip(&self.loads).find(|(module, _)| module.range.contains(&at))?;
        let file = module.file.as_ref().ok()?.bytes();
        loads.iter().filter(|load| !load.writable).find_map(|load| {
            let start = load.start(module.bias);
            let pages = page_floor(start)..page_ceil(start + load.file_size);
            let offset = |at: Addr| load.offset.0.wrapping_add(at - start) as usize;
            let bytes = pages.contains(&at).then(|| offset(at)..offset(pages.end).min(file.len()));
            file.get(bytes?).filter(|bytes| !bytes.is_empty())
        })
    }

    fn mappings(&self) -> impl Iterator<Item = Mapping> {
        self.modules.iter().zip(&self.loads).flat_map(|(module, loads)| {
            loads.iter().map(move |load| {
                let start = load.start(module.bias);
                Mapping {
                    range: page_floor(start)..page_ceil(start + load.memory_size),
                    readable: load.readable,
                    writable: load.writable,
                    executable: load.executable,
                    file: Some((module.path.clone(), FileOffset(load.offset.0 & !(PAGE - 1)))),
                }
            })
        })
    }
}

/// The kernel's own library, which each debugger names in its own way, is only in memory.
fn vdso(memory: &dyn Target, module: &Module) -> Option<Module> {
    const MAX_SIZE: u64 = 1 << 20;
    let size = (page_ceil(module.range.end) - module.range.start).min(MAX_SIZE);
    let bytes = memory.bytes(module.range.start, size as usize).ok()?.into_owned();
    let path = PathBuf::from("[vdso]");
    let file = Ok(Arc::new(ModuleFile::in_memory(path.clone(), bytes)));
    Some(Module { path, file, ..module.clone() })
}

/// The inferior at one stop.
pub struct Hosted {
    host: Arc<dyn Host>,
    loaded: Arc<Loaded>,
    cache: BlockCache,
    mappings: OnceLock<Vec<Mapping>>,
    threads: OnceLock<Vec<Thread>>,
    process: ProcessInfo,
}

impl Hosted {
    pub fn new(host: Arc<dyn Host>, loaded: Arc<Loaded>) -> Self {
        let (mappings, threads) = (OnceLock::new(), OnceLock::new());
        Self {
            host,
            loaded,
            cache: BlockCache::new(1),
            mappings,
            threads,
            process: ProcessInfo::default(),
        }
    }
}

impl Target for Hosted {
    fn chunk(&self, at: Addr) -> Result<&[u8], Fault> {
        let read = |at: Addr, page: &mut [u8]| {
            let constant = self.loaded.constant(at).and_then(|bytes| bytes.get(..page.len()));
            let is_read = constant.map(|bytes| page.copy_from_slice(bytes)).is_some()
                || !at.is_null() && self.host.read(at, page);
            if is_read { page.len() } else { 0 }
        };
        self.cache.chunk(at, read).ok_or(Fault::Unmapped(at))
    }

    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        let (mut at, mut buffer) = (range.start, Vec::new());
        // A block that cannot be read whole is read page by page.
        let mut by_page_until = at;
        while at < range.end && !self.interrupted() {
            let most = if at < by_page_until { PAGE - at.0 % PAGE } else { STREAM_BLOCK as u64 };
            let len = (range.end - at).min(most) as usize;
            let bytes = match self.loaded.constant(at) {
                Some(bytes) => Some(&bytes[..len.min(bytes.len())]),
                None => {
                    buffer.resize(len, 0);
                    self.host.read(at, &mut buffer).then_some(&buffer[..])
                }
            };
            match bytes {
                Some(bytes) if visit(at, bytes) => at = at + bytes.len() as u64,
                Some(_) => return,
                None if at < by_page_until => at = at + len as u64,
                None => by_page_until = at + len as u64,
            }
        }
    }

    fn scan(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        let mapping = (self as &dyn Target).mapping_at(range.start);
        if mapping.is_none_or(|it| it.range.end - it.range.start < MAX_SCANNED) {
            self.stream(range, visit);
        }
    }

    fn allows_threads(&self) -> bool {
        false
    }

    fn interrupted(&self) -> bool {
        self.host.interrupted()
    }

    fn arch(&self) -> Arch {
        self.loaded.arch
    }

    fn mappings(&self) -> &[Mapping] {
        self.mappings.get_or_init(|| overlay(self.loaded.mappings().collect(), self.host.regions()))
    }

    fn modules(&self) -> &[Module] {
        &self.loaded.modules
    }

    fn threads(&self) -> &[Thread] {
        self.threads.get_or_init(|| {
            let mut threads = self.host.threads(self.arch());
            // These two are how the debugger stopped it.
            for thread in &mut threads {
                thread.signal.take_if(|it| matches!(it.number, 0 | libc::SIGTRAP | libc::SIGSTOP));
            }
            threads.sort_by_key(|thread| thread.signal.is_none());
            threads
        })
    }

    fn thread_pointer(&self) -> Option<Addr> {
        self.host.thread_pointer(self.arch())
    }

    fn process(&self) -> &ProcessInfo {
        &self.process
    }
}

/// The `segments`, and the parts of `regions` that they leave, sorted and without overlaps.
fn overlay(mut segments: Vec<Mapping>, regions: Vec<Mapping>) -> Vec<Mapping> {
    segments.sort_by_key(|segment| segment.range.start);
    let mut all = segments.clone();
    for region in regions {
        let Range { mut start, end } = region.range;
        let first = segments.partition_point(|segment| segment.range.end <= start);
        for segment in segments[first..].iter().take_while(|segment| segment.range.start < end) {
            all.push(Mapping { range: start..segment.range.start, ..region.clone() });
            start = segment.range.end;
        }
        all.push(Mapping { range: start..end, ..region });
    }
    all.sort_by_key(|mapping| mapping.range.start);
    let mut covered = Addr::NULL;
    all.retain_mut(|Mapping { range, .. }| {
        range.start = range.start.max(covered);
        let is_kept = range.start < range.end;
        covered = if is_kept { range.end } else { covered };
        is_kept
    });
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_cut_the_regions_that_overlap_them() {
        let mapping = |&(start, end, executable): &(u64, u64, bool)| Mapping {
            range: Addr(start)..Addr(end),
            readable: true,
            writable: false,
            executable,
            file: None,
        };
        let segments = [(30, 40, true), (10, 20, true)].iter().map(mapping).collect();
        let regions = [(35, 50, false), (0, 25, false), (10, 20, false)];
        let all = overlay(segments, regions.iter().map(mapping).collect());
        let all: Vec<_> =
            all.iter().map(|m| (m.range.start.0, m.range.end.0, m.executable)).collect();
        assert_eq!(
            all,
            [(0, 10, false), (10, 20, true), (20, 25, false), (30, 40, true), (40, 50, false)]
        );
    }
}
