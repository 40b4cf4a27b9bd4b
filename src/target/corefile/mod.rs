//! Linux core files, from the kernel, gcore and qemu-user, and minidumps.
//!
//! A core holds the pages that the process had changed, and names the files behind the rest.
//! Opening one reads only headers and notes: it finds those files, checks them against the
//! build ids in the core, and builds one sorted table that says where each address's bytes lie.
//! A page that was dumped and then lost is never replaced by the file's stale copy.

mod arguments;
mod backing;
mod bundle;
mod compressed;
mod files;
mod headers;
mod input;
mod minidump;
mod notes;
mod space;
mod stream;

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::Mmap;

use self::backing::BackingFile;
use self::bundle::Unpacked;
pub use self::compressed::Codec;
use self::files::Finder;
pub use self::headers::Headers;
use self::input::Input;
use self::space::{Run, Source, Space};
use super::locate::{self, Located, Wanted};
use super::{
    Addr, Arch, Fault, FileOffset, Mapping, Module, OpenError, ProcessInfo, Search, Target, Thread,
};
use super::{discover, file};
use crate::escape::printable_path;
use crate::message::Message;
use crate::progress::Observer;
use crate::size::Size;

/// Opens a core file, compressed or not, or a bundle.
pub fn open_core(path: &Path, search: &Search) -> Result<Arc<dyn Target>, OpenError> {
    Ok(Arc::new(Core::open(path, search)?))
}

pub struct Core {
    path: PathBuf,
    file: File,
    bytes: Mmap,
    headers: Headers,
    space: Space,
    backing: Vec<BackingFile>,
    modules: Vec<Module>,
    /// The files of those for which there is only the core's word.
    hearsay: Vec<PathBuf>,
    process: ProcessInfo,
    root: Option<PathBuf>,
    observer: Observer,
    /// What the user should know of the bundles that were written of it.
    packing_warnings: Mutex<Vec<Message>>,
    _bundle: Option<Unpacked>,
}

impl Core {
    pub fn open(path: &Path, search: &Search) -> Result<Self, OpenError> {
        let Input { core: file, dumped, bundle } = Input::open(path, &search.observer)?;
        let bytes = file::map(&file).map_err(|cause| OpenError::reading(path, cause))?;
        let headers = Headers::parse(path, &bytes)?;
        search.validate()?;
        let exe = search.exe.clone().or_else(|| bundle.as_ref()?.exe.clone());
        let search = &Search { exe, ..search.clone() };
        let roots = bundle.iter().map(Unpacked::root).chain(search.sysroot.as_deref());
        let roots: Vec<_> = roots.map(Path::to_owned).collect();
        let mut core = Self {
            path: path.to_owned(),
            space: Space::new(&headers, bytes.len() as u64, &[]),
            backing: Vec::new(),
            modules: Vec::new(),
            hearsay: Vec::new(),
            process: ProcessInfo { pid: headers.notes.pid, ..ProcessInfo::default() },
            root: roots.first().cloned(),
            file,
            bytes,
            headers,
            observer: search.observer.clone(),
            packing_warnings: Mutex::default(),
            _bundle: bundle,
        };
        core.process.warnings.extend(core.truncation().map(Message::from));
        (core.process.command_line, core.process.is_command_line_cut) =
            arguments::command_line(&core, &core.headers.notes);
        core.load_modules(&Finder {
            arch: core.arch(),
            search,
            roots,
            beside: path.parent(),
            dumped,
        })?;
        Ok(core)
    }

    fn truncation(&self) -> Option<String> {
        let (size, full_size) = (self.bytes.len() as u64, self.headers.full_size);
        let threads = if self.threads().is_empty() { ", with all of its threads" } else { "" };
        self.is_truncated().then(|| {
            format!(
                "the core is truncated: {} of {} are missing{threads}; \
                 check `ulimit -c`, systemd's ExternalSizeMax and the free space",
                Size(full_size - size),
                Size(full_size),
            )
        })
    }

    fn load_modules(&mut self, finder: &Finder) -> Result<(), OpenError> {
        let mut libraries = files::listed_modules(self, &self.headers.notes);
        let exe = finder.executable(self, &self.headers.notes, &mut libraries)?;
        if self.headers.notes.files.is_empty() && libraries.is_empty() {
            // The dynamic linker's list points into the executable's read-only pages.
            self.back_with(finder, &[&exe]);
            libraries = files::unlisted_libraries(self, &exe);
        }
        let found: Vec<_> = libraries.iter().map(|wanted| finder.library(wanted, &exe)).collect();
        let mut modules: Vec<_> = std::iter::once(exe).chain(found).collect();
        // Without its first page, a data file mapped in parts looked like a library.
        let mut is_exe = true;
        modules.retain(|it| std::mem::take(&mut is_exe) || !it.is_data());
        let failure = finder.search.debuginfod.as_ref().and_then(|it| it.failure());
        self.process.warnings.extend(locate::review(&modules).map_err(|error| match failure {
            Some(why) => OpenError::NotDownloaded { missing: error.into(), why: why.into() },
            None => error,
        })?);
        self.process.warnings.extend(failure.map(Message::from));
        self.back_with(finder, &modules.iter().collect::<Vec<_>>());

        let is_used = |wanted: &&Wanted| {
            modules.iter().any(|it| it.module.path == wanted.path && it.module.file.is_ok())
        };
        let is_blind = |it: &&Wanted| it.image.is_none() && !it.is_verifiable();
        let unchecked = libraries.iter().filter(is_blind).filter(is_used).count();
        // qemu-user lists no files and dumps no headers, but the dynamic linker's list is a check.
        if unchecked > 0 && (self.is_truncated() || !self.headers.notes.files.is_empty()) {
            self.process.warnings.push(Message::from(format!(
                "the build ids of {unchecked} libraries are lost; their files are used unchecked"
            )));
        }
        let hearsay = modules.iter().filter(|it| finder.is_hearsay(it));
        self.hearsay =
            hearsay.flat_map(|it| &it.module.file).map(|file| file.path.clone()).collect();
        modules.extend(self.headers.notes.auxv.vdso.and_then(|at| discover::vdso(self, at)));
        self.modules = modules.into_iter().map(|located| located.module).collect();
        if self.headers.is_minidump && !self.is_truncated() {
            self.restore_relocated_data();
        }
        Ok(())
    }

    /// lldb's default leaves out what the dynamic linker wrote and then made read-only.
    fn restore_relocated_data(&mut self) {
        if minidump::lacking_relocated_data(self).next().is_none() {
            return;
        }
        for (at, bytes) in minidump::relink(self) {
            let range = at..at + bytes.len() as u64;
            self.space
                .replace(Run { range, source: Source::File(self.backing.len(), FileOffset(0)) });
            self.backing.push(BackingFile::derived(bytes));
        }
        let lacking = minidump::lacking_relocated_data(self);
        let largest = lacking.max_by_key(|it| it.range.end - it.range.start);
        let largest = largest.map(|it| printable_path(&it.path));
        self.process.warnings.extend(largest.map(|name| {
            Message::from(format!(
                "the minidump lacks the relocated data of {name}, so passes may go unnamed and \
                 the program's own printer fail; in lldb, write it with `process save-core --style full`"
            ))
        }));
    }

    fn back_with(&mut self, finder: &Finder, modules: &[&Located]) {
        let (backing, backed) = finder.backing(modules, &self.headers.notes.files);
        self.space = Space::new(&self.headers, self.bytes.len() as u64, &backed);
        self.backing = backing;
    }

    /// The bytes of `run`, or as many as its file has.
    #[inline]
    fn bytes_of(&self, run: &Run) -> Option<&[u8]> {
        let (file, offset) = match run.source {
            Source::Core(offset) => (&*self.bytes, offset),
            Source::File(index, offset) => (self.backing.get(index)?.get()?.bytes(), offset),
            Source::Lost => return None,
        };
        let rest = file.get(offset.0 as usize..)?;
        Some(&rest[..rest.len().min((run.range.end - run.range.start) as usize)])
    }

    #[cold]
    fn tagged_chunk(&self, at: Addr) -> Result<&[u8], Fault> {
        match self.arch().untagged(at) {
            plain if plain == at => Err(Fault::Unmapped(at)),
            plain => self.chunk(plain),
        }
    }

    fn visit(
        &self,
        range: Range<Addr>,
        is_search: bool,
        visit: &mut dyn FnMut(Addr, &[u8]) -> bool,
    ) {
        let tag = range.start - self.arch().untagged(range.start);
        let visit = &mut |at: Addr, bytes: &[u8]| visit(at + tag, bytes);
        self.space.runs_in(range.start - tag..range.end - tag).all(|run| {
            let start = run.range.start;
            if let (Source::File(index, _), false) = (run.source, is_search) {
                self.backing[index].note_streamed();
            }
            let Source::Core(offset) = run.source else {
                return self.stream_file(&run, visit);
            };
            let offsets = offset.0..offset.0 + (run.range.end - start);
            let mut visit = |at: u64, bytes: &[u8]| visit(start + (at - offset.0), bytes);
            if is_search {
                let mut extents = stream::extents(&self.file, offsets);
                extents.all(|extent| stream::read(&self.file, extent, &mut visit))
            } else {
                stream::read(&self.file, offsets, &mut visit)
            }
        });
    }

    fn stream_file(&self, run: &Run, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) -> bool {
        let (Source::File(index, offset), Some(bytes)) = (run.source, self.bytes_of(run)) else {
            return true;
        };
        let start = run.range.start;
        let reopen = || file::open_regular(&self.backing.get(index)?.get()?.path).ok();
        // Mapped weights may be larger than memory; short runs are not worth opening a file.
        match (bytes.len() > 16 * super::STREAM_BLOCK).then(reopen).flatten() {
            Some(file) => {
                let mut visit = |at: u64, bytes: &[u8]| visit(start + (at - offset.0), bytes);
                stream::read(&file, offset.0..offset.0 + bytes.len() as u64, &mut visit)
            }
            None => bytes.is_empty() || visit(start, bytes),
        }
    }
}

impl Target for Core {
    #[inline]
    fn chunk(&self, at: Addr) -> Result<&[u8], Fault> {
        let Some(run) = self.space.run_at(at) else { return self.tagged_chunk(at) };
        let rest =
            self.bytes_of(run).and_then(|bytes| bytes.get((at - run.range.start) as usize..));
        rest.filter(|rest| !rest.is_empty()).ok_or(Fault::NotInCore(at))
    }

    fn run(&self, at: Addr) -> Result<(Addr, &[u8]), Fault> {
        let whole =
            self.space.run_at(at).and_then(|run| Some((run.range.start, self.bytes_of(run)?)));
        whole.map_or_else(|| Ok((at, self.chunk(at)?)), Ok)
    }

    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.visit(range, false, visit);
    }

    fn scan(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.visit(range, true, visit);
    }

    fn arch(&self) -> Arch {
        self.headers.arch
    }

    fn mappings(&self) -> &[Mapping] {
        &self.space.mappings
    }

    fn modules(&self) -> &[Module] {
        &self.modules
    }

    fn threads(&self) -> &[Thread] {
        &self.headers.notes.threads
    }

    fn is_truncated(&self) -> bool {
        (self.bytes.len() as u64) < self.headers.full_size
    }

    fn signature_bits(&self) -> Option<u64> {
        self.headers.notes.signature_bits
    }

    fn process(&self) -> &ProcessInfo {
        &self.process
    }

    fn warnings(&self) -> Vec<Message> {
        let of_files = self.backing.iter().filter_map(BackingFile::warning);
        let of_bundles = self.packing_warnings.lock().unwrap_or_else(PoisonError::into_inner);
        self.process.warnings.iter().chain(&*of_bundles).cloned().chain(of_files).collect()
    }

    fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }
}
