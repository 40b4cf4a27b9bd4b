//! What a running process has loaded. It holds until the next `dlopen`, `dlclose` or `exec`.

use std::path::PathBuf;
use std::sync::Arc;

use super::{ARCH, Live, procfs};
use crate::target::discover::{self, MappedFile};
use crate::target::linux::Auxv;
use crate::target::locate::{self, Anchor, Wanted, under};
use crate::target::{AttachError, Module, OpenError, PAGE, ProcessInfo, Search};

#[derive(Default)]
pub struct LoadedFiles {
    pub(super) modules: Vec<Module>,
    pub(super) process: ProcessInfo,
    pub(super) root: Option<PathBuf>,
    pub(super) page_size: u64,
    pub auxv: Auxv,
}

impl LoadedFiles {
    /// Reads them through thread `tid`. Those of the `earlier` modules that are still in their
    /// places are not opened again.
    pub fn read(
        pid: u32,
        tid: u32,
        search: &Search,
        earlier: &[Module],
    ) -> Result<Self, OpenError> {
        let (mappings, mut files) = procfs::parse_maps(&procfs::read(tid, "maps"));
        let memory = Live::new(tid, Arc::default(), Vec::new(), Default::default());
        let mappings = memory.mappings.get_or_init(|| mappings);
        // A seccomp profile may allow ptrace, yet forbid reading memory.
        if !mappings.iter().any(|mapping| memory.read(mapping.range.start, &mut [0]) > 0) {
            return Err(AttachError::Refused(pid).into());
        }
        let arguments = procfs::read(tid, "cmdline");
        let arguments =
            arguments.strip_suffix(b"\0").unwrap_or(&arguments).split(|&byte| byte == 0);
        let auxv = Auxv::parse(&procfs::read(tid, "auxv"));
        let is_in_place = |module: &&Module| {
            discover::file_at(&files, module.range.start).is_some_and(|it| it.path == module.path)
        };
        let mut loaded = Self {
            modules: earlier.iter().filter(is_in_place).cloned().collect(),
            process: ProcessInfo {
                pid: Some(pid),
                command_line: arguments.map(<[u8]>::to_vec).collect(),
                ..ProcessInfo::default()
            },
            root: search.sysroot.clone().or_else(|| procfs::foreign_root(tid)),
            page_size: auxv.page_size.unwrap_or(PAGE),
            auxv,
        };
        files.retain(|file| !loaded.modules.iter().any(|it| it.range.contains(&file.range.start)));
        loaded.add_modules(&memory, &files, search)?;
        Ok(loaded)
    }

    /// The executable, then the shared libraries.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    fn add_modules(
        &mut self,
        memory: &Live,
        files: &[MappedFile],
        search: &Search,
    ) -> Result<(), OpenError> {
        let mut libraries = discover::from_mapped_files(memory, files);
        libraries.retain(|wanted| wanted.image.is_some());
        let candidates = |wanted: &Wanted| self.candidates(memory.tid, wanted, files);
        let locate = |wanted: &Wanted, paths| wanted.locate(ARCH, paths, search.ignore_build_ids);
        let mut added = Vec::new();
        if self.modules.is_empty() {
            let exe = discover::take_executable(&mut libraries, files, self.auxv.entry)
                .ok_or(OpenError::UnknownExecutable)?;
            let paths = match &search.exe {
                Some(path) => vec![path.clone()],
                None => [candidates(&exe), vec![procfs::path(memory.tid, "exe")]].concat(),
            };
            added.push(locate(&exe, paths));
        }
        added.extend(libraries.iter().map(|wanted| locate(wanted, candidates(wanted))));
        if self.modules.is_empty() {
            self.process.warnings = locate::review(&added)?;
        }
        added.extend(self.auxv.vdso.and_then(|at| discover::vdso(memory, at)));
        self.modules.extend(added.into_iter().map(|located| located.module));
        Ok(())
    }

    /// By name first, because debug files lie beside that. `map_files` reaches even a deleted
    /// file, but only for a privileged reader.
    fn candidates(&self, tid: u32, wanted: &Wanted, files: &[MappedFile]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if !wanted.deleted || wanted.is_verifiable() {
            paths.extend(self.root.iter().map(|root| under(root, &wanted.path)));
            paths.push(wanted.path.clone());
        }
        if let Anchor::Header(at) = wanted.anchor
            && let Some(MappedFile { range, .. }) = discover::file_at(files, at)
        {
            let name = format!("map_files/{:x}-{:x}", range.start.0, range.end.0);
            paths.push(procfs::path(tid, &name));
        }
        paths
    }
}
