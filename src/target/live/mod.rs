//! A running process, which ptrace holds still while it is read.

mod dump;
mod loaded;
pub mod procfs;
pub mod ptrace;
mod tracer;
mod user_regs;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::IoSliceMut;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

pub use self::dump::dump_core;
pub use self::loaded::LoadedFiles;
use self::procfs::Status;
use self::tracer::Tracer;
pub use self::user_regs::{UserRegs, syscall};
use super::image::{PAGE, page_floor};
use super::linux::words;
use super::{Addr, Arch, AttachError, BlockCache, Fault, Mapping, Module, OpenError, ProcessInfo};
use super::{STREAM_BLOCK, Search, Target, Thread};

pub const ARCH: Arch = if cfg!(target_arch = "aarch64") { Arch::AArch64 } else { Arch::X86_64 };

/// The program's own bytes, by address.
pub type ReplacedBytes = BTreeMap<Addr, u8>;

/// What irdump has done to a process, and no view of it shows.
#[derive(Default)]
pub struct Footprint {
    /// By breakpoints, and by probes.
    pub replaced: [Arc<ReplacedBytes>; 2],
    pub mapped: Arc<Vec<Range<Addr>>>,
}

impl Footprint {
    fn is_ours(&self, range: &Range<Addr>) -> bool {
        let parts =
            self.mapped.iter().map(|it| super::intersect(it, range)).filter(|it| !it.is_empty());
        parts.map(|it| it.end - it.start).sum::<u64>() == range.end - range.start
    }
}

/// Stops all threads of process `pid` until the target is dropped, or irdump ends in any way.
pub fn attach(pid: u32, search: &Search) -> Result<Arc<dyn Target>, OpenError> {
    search.validate()?;
    let pid = Status::of(pid).ok_or(AttachError::NoSuchProcess(pid))?.process;
    if pid == std::process::id() {
        return Err(AttachError::Itself(pid).into());
    }
    let (tracer, stopped) = Tracer::hold(pid)?;
    // Not the pid: a main thread that has exited has no memory.
    let tid = stopped.threads.first().map_or(pid, |thread| thread.tid);
    let has_exited = || Status::of(tid).is_none_or(|status| status.exited);
    let mut loaded = LoadedFiles::read(pid, tid, search, &[])
        .map_err(|error| if has_exited() { AttachError::Exited(pid).into() } else { error })?;
    let stuck =
        |tid| format!("thread {tid} is stuck in the kernel; most of its registers are unknown");
    loaded.process.warnings.splice(..0, stopped.stuck.into_iter().map(stuck).map(Into::into));
    let live = Live::new(tid, Arc::new(loaded), stopped.threads, Footprint::default());
    Ok(Arc::new(Live { block_pages: 16, tracer: Some(tracer), ..live }))
}

/// A process that somebody holds still. Making one reads nothing.
pub struct Live {
    tid: u32,
    loaded: Arc<LoadedFiles>,
    threads: Vec<Thread>,
    footprint: Footprint,
    block_pages: u64,
    cache: OnceLock<BlockCache>,
    mappings: OnceLock<Vec<Mapping>>,
    pagemap: OnceLock<Option<File>>,
    undumpable: OnceLock<Vec<Range<Addr>>>,
    has_ended: AtomicBool,
    tracer: Option<Tracer>,
}

impl Live {
    /// The process of thread `tid`, as it would be without irdump.
    pub fn new(
        tid: u32,
        loaded: Arc<LoadedFiles>,
        threads: Vec<Thread>,
        footprint: Footprint,
    ) -> Self {
        Self {
            tid,
            loaded,
            threads,
            footprint,
            // Most stops of a running compiler read one function, which lies here and there.
            block_pages: 1,
            cache: OnceLock::new(),
            mappings: OnceLock::new(),
            pagemap: OnceLock::new(),
            undumpable: OnceLock::new(),
            has_ended: false.into(),
            tracer: None,
        }
    }

    /// Fills `buffer` up to the first page that the process itself could not read.
    fn read(&self, at: Addr, buffer: &mut [u8]) -> usize {
        let part = RemoteIoVec { base: at.0 as usize, len: buffer.len() };
        let filled = self.read_parts(&[part], buffer);
        let range = at..at.max(at + filled as u64);
        for (&place, &byte) in self.footprint.replaced.iter().flat_map(|it| it.range(range.clone()))
        {
            buffer[(place - at) as usize] = byte;
        }
        filled
    }

    /// Unlike `/proc/PID/mem`, this never touches a device's memory.
    fn read_parts(&self, parts: &[RemoteIoVec], buffer: &mut [u8]) -> usize {
        let pid = Pid::from_raw(self.tid as i32);
        let filled = process_vm_readv(pid, &mut [IoSliceMut::new(buffer)], parts);
        if filled == Err(Errno::ESRCH) {
            self.has_ended.store(true, Relaxed);
        }
        filled.unwrap_or(0)
    }

    /// The readable mappings within `range`, each with its part of it.
    fn parts(&self, range: Range<Addr>) -> impl Iterator<Item = (&Mapping, Range<Addr>)> {
        let first = self.mappings().partition_point(|mapping| mapping.range.end <= range.start);
        let parts = self.mappings()[first..].iter().map(move |mapping| {
            (mapping, mapping.range.start.max(range.start)..mapping.range.end.min(range.end))
        });
        parts.take_while(|(_, part)| !part.is_empty()).filter(|(mapping, _)| mapping.readable)
    }

    /// Reads `part` in blocks, passing over those that are not `wanted`.
    fn visit(
        &self,
        part: Range<Addr>,
        wanted: impl Fn(Addr, usize) -> bool,
        visit: &mut dyn FnMut(Addr, &[u8]) -> bool,
    ) -> bool {
        let mut buffer = vec![0; (part.end - part.start).min(STREAM_BLOCK as u64) as usize];
        let mut at = part.start;
        while at < part.end {
            let len = (part.end - at).min(STREAM_BLOCK as u64) as usize;
            if !wanted(at, len) {
                at = at + len as u64;
                continue;
            }
            match self.read(at, &mut buffer[..len]) {
                0 => at = page_floor(at) + PAGE,
                filled if visit(at, &buffer[..filled]) => at = at + filled as u64,
                _ => return false,
            }
        }
        true
    }

    /// Whether any page of a block is in memory or in swap. Reading the others, which are all
    /// zero if no file backs them, would make the process's page tables grow.
    fn is_touched(&self, at: Addr, len: usize) -> bool {
        const PRESENT_OR_SWAPPED: u64 = 0b11 << 62;
        let page_size = self.loaded.page_size;
        let (first, last) = (at.0 / page_size, (at.0 + len as u64 - 1) / page_size);
        let mut entries = [0; (STREAM_BLOCK / PAGE as usize + 1) * 8];
        let entries = &mut entries[..(last - first + 1) as usize * 8];
        let pagemap =
            self.pagemap.get_or_init(|| File::open(procfs::path(self.tid, "pagemap")).ok());
        let known = pagemap.as_ref().is_some_and(|it| it.read_exact_at(entries, first * 8).is_ok());
        !known || words(entries).any(|entry| entry & PRESENT_OR_SWAPPED != 0)
    }

    /// Only asked of huge mappings, since the kernel walks all page tables to answer.
    fn is_shadow(&self, mapping: &Mapping) -> bool {
        mapping.range.end - mapping.range.start >= 1 << 30
            && self.undumpable.get_or_init(|| procfs::undumpable(self.tid)).contains(&mapping.range)
    }
}

impl Target for Live {
    #[inline]
    fn chunk(&self, at: Addr) -> Result<&[u8], Fault> {
        let cache = self.cache.get_or_init(|| BlockCache::new(self.block_pages));
        cache.chunk(at, |at, buffer| self.read(at, buffer)).ok_or(Fault::Unmapped(at))
    }

    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.parts(range).all(|(_, part)| self.visit(part, |_, _| true, visit));
    }

    fn scan(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.parts(range).filter(|(mapping, _)| !self.is_shadow(mapping)).all(|(mapping, part)| {
            self.visit(part, |at, len| mapping.file.is_some() || self.is_touched(at, len), visit)
        });
    }

    /// One system call serves a thousand ranges.
    fn copy_ranges(&self, ranges: &[Range<Addr>], out: &mut Vec<u8>) -> bool {
        ranges.chunks(libc::UIO_MAXIOV as usize).all(|ranges| {
            let part = |range: &Range<Addr>| RemoteIoVec {
                base: range.start.0 as usize,
                len: (range.end - range.start) as usize,
            };
            let parts: Vec<_> = ranges.iter().map(part).collect();
            let (start, len) = (out.len(), parts.iter().map(|part| part.len).sum::<usize>());
            out.resize(start + len, 0);
            self.read_parts(&parts, &mut out[start..]) == len
        })
    }

    /// Whoever follows a command learns of its end otherwise, and keeps what it could read.
    fn interrupted(&self) -> bool {
        self.tracer.is_some() && self.has_ended.load(Relaxed)
    }

    /// Its files in `/proc` are empty by then, so no read need have failed.
    fn has_ended(&self) -> bool {
        self.read(Addr::NULL, &mut [0]);
        self.has_ended.load(Relaxed)
    }

    fn arch(&self) -> Arch {
        ARCH
    }

    fn mappings(&self) -> &[Mapping] {
        self.mappings.get_or_init(|| {
            let mut mappings = procfs::parse_maps(&procfs::read(self.tid, "maps")).0;
            // Ours are left out of cores, so the kernel joins them only to others that are.
            mappings.retain(|it| !self.footprint.is_ours(&it.range));
            mappings
        })
    }

    fn modules(&self) -> &[Module] {
        &self.loaded.modules
    }

    fn threads(&self) -> &[Thread] {
        &self.threads
    }

    fn process(&self) -> &ProcessInfo {
        &self.loaded.process
    }

    fn root(&self) -> Option<&Path> {
        self.loaded.root.as_deref()
    }
}
