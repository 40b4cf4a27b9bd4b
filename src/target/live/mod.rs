//! A running process, held still with ptrace while it is read.

mod procfs;
mod tracer;

use std::fs::File;
use std::io::IoSliceMut;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use self::procfs::Status;
use self::tracer::Tracer;
use super::discover::{self, MappedFile};
use super::image::{PAGE, page_floor};
use super::linux::{Auxv, words};
use super::locate::{self, Anchor, Wanted, under};
use super::{Addr, Arch, AttachError, BlockCache, Fault, Mapping, Module, OpenError, ProcessInfo};
use super::{STREAM_BLOCK, Search, Target, Thread};

const ARCH: Arch = if cfg!(target_arch = "aarch64") { Arch::AArch64 } else { Arch::X86_64 };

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
    let (mappings, files) = procfs::parse_maps(&procfs::read(tid, "maps"));
    let auxv = Auxv::parse(&procfs::read(tid, "auxv"));
    let arguments = procfs::read(tid, "cmdline");
    let arguments = arguments.strip_suffix(b"\0").unwrap_or(&arguments).split(|&byte| byte == 0);
    let stuck =
        |tid| format!("thread {tid} is stuck in the kernel; most of its registers are unknown");
    let mut live = Live {
        tid,
        cache: BlockCache::new(16),
        pagemap: File::open(procfs::path(tid, "pagemap")).ok(),
        page_size: auxv.page_size.unwrap_or(PAGE),
        undumpable: OnceLock::new(),
        mappings,
        modules: Vec::new(),
        threads: stopped.threads,
        process: ProcessInfo {
            pid: Some(pid),
            command_line: arguments.map(<[u8]>::to_vec).collect(),
            warnings: stopped.stuck.into_iter().map(stuck).map(Into::into).collect(),
            is_command_line_cut: false,
        },
        root: search.sysroot.clone().or_else(|| procfs::foreign_root(tid)),
        _tracer: tracer,
    };
    // A seccomp profile may allow ptrace, yet forbid reading memory.
    if !live.mappings.iter().any(|mapping| live.read(mapping.range.start, &mut [0]) > 0) {
        return Err(AttachError::Refused(pid).into());
    }
    live.load_modules(&files, &auxv, search)?;
    Ok(Arc::new(live))
}

struct Live {
    tid: u32,
    cache: BlockCache,
    pagemap: Option<File>,
    page_size: u64,
    undumpable: OnceLock<Vec<Range<Addr>>>,
    mappings: Vec<Mapping>,
    modules: Vec<Module>,
    threads: Vec<Thread>,
    process: ProcessInfo,
    root: Option<PathBuf>,
    _tracer: Tracer,
}

impl Live {
    fn load_modules(
        &mut self,
        files: &[MappedFile],
        auxv: &Auxv,
        search: &Search,
    ) -> Result<(), OpenError> {
        let mut libraries = discover::from_mapped_files(self, files);
        libraries.retain(|wanted| wanted.image.is_some());
        let exe = discover::take_executable(&mut libraries, files, auxv.entry)
            .ok_or(OpenError::UnknownExecutable)?;
        let exe_paths = match &search.exe {
            Some(path) => vec![path.clone()],
            None => [self.candidates(&exe, files), vec![procfs::path(self.tid, "exe")]].concat(),
        };
        let locate = |wanted: &Wanted, paths| wanted.locate(ARCH, paths, search.ignore_build_ids);
        let mut modules = vec![locate(&exe, exe_paths)];
        modules.extend(libraries.iter().map(|it| locate(it, self.candidates(it, files))));
        self.process.warnings.extend(locate::review(&modules)?);
        modules.extend(auxv.vdso.and_then(|at| discover::vdso(self, at)));
        self.modules = modules.into_iter().map(|located| located.module).collect();
        Ok(())
    }

    /// By name first, because debug files lie beside that. `map_files` reaches even a deleted
    /// file, but only for a privileged reader.
    fn candidates(&self, wanted: &Wanted, files: &[MappedFile]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if !wanted.deleted || wanted.is_verifiable() {
            paths.extend(self.root.iter().map(|root| under(root, &wanted.path)));
            paths.push(wanted.path.clone());
        }
        if let Anchor::Header(at) = wanted.anchor
            && let Some(MappedFile { range, .. }) = discover::file_at(files, at)
        {
            let name = format!("map_files/{:x}-{:x}", range.start.0, range.end.0);
            paths.push(procfs::path(self.tid, &name));
        }
        paths
    }

    /// Fills `buffer` up to the first page that the process itself could not read. Unlike
    /// `/proc/PID/mem`, this never touches a device's memory.
    fn read(&self, at: Addr, buffer: &mut [u8]) -> usize {
        let remote = [RemoteIoVec { base: at.0 as usize, len: buffer.len() }];
        let pid = Pid::from_raw(self.tid as i32);
        process_vm_readv(pid, &mut [IoSliceMut::new(buffer)], &remote).unwrap_or(0)
    }

    /// The readable mappings within `range`, each with its part of it.
    fn parts(&self, range: Range<Addr>) -> impl Iterator<Item = (&Mapping, Range<Addr>)> {
        let first = self.mappings.partition_point(|mapping| mapping.range.end <= range.start);
        let parts = self.mappings[first..].iter().map(move |mapping| {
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
        let page_size = self.page_size;
        let (first, last) = (at.0 / page_size, (at.0 + len as u64 - 1) / page_size);
        let mut entries = [0; (STREAM_BLOCK / PAGE as usize + 1) * 8];
        let entries = &mut entries[..(last - first + 1) as usize * 8];
        let known =
            self.pagemap.as_ref().is_some_and(|it| it.read_exact_at(entries, first * 8).is_ok());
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
        self.cache.chunk(at, |at, buffer| self.read(at, buffer)).ok_or(Fault::Unmapped(at))
    }

    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.parts(range).all(|(_, part)| self.visit(part, |_, _| true, visit));
    }

    fn scan(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.parts(range).filter(|(mapping, _)| !self.is_shadow(mapping)).all(|(mapping, part)| {
            self.visit(part, |at, len| mapping.file.is_some() || self.is_touched(at, len), visit)
        });
    }

    fn arch(&self) -> Arch {
        ARCH
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn modules(&self) -> &[Module] {
        &self.modules
    }

    fn threads(&self) -> &[Thread] {
        &self.threads
    }

    fn process(&self) -> &ProcessInfo {
        &self.process
    }

    fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }
}
