//! Finds the files that a core leans on: its modules, and the data that the process had mapped.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::backing::{BackingFile, is_newer};
use super::notes::{ListedModule, Notes};
use super::space::Backed;
use crate::save::is_same_file;
use crate::target::discover::{self, MappedFile};
use crate::target::image::{Image, page_ceil, page_floor};
use crate::target::locate::{Anchor, Located, Wanted, under};
use crate::target::{
    Addr, Arch, Artifact, FileOffset, Mapping, MissingFile, Module, OpenError, Search, Target,
};

/// Where this core's files may be.
pub struct Finder<'a> {
    pub arch: Arch,
    pub search: &'a Search,
    /// What stands for the process's `/`: a bundle's contents first, then the sysroot.
    pub roots: Vec<PathBuf>,
    /// The directory that holds the core.
    pub beside: Option<&'a Path>,
    /// No earlier than when the core was written.
    pub dumped: Option<SystemTime>,
}

impl Finder<'_> {
    /// The executable alone.
    pub fn executable(
        &self,
        memory: &dyn Target,
        notes: &Notes,
        mapped: &mut Vec<Wanted>,
    ) -> Result<Located, OpenError> {
        let mut wanted = discover::take_executable(mapped, &notes.files, notes.auxv.entry)
            .or_else(|| unlisted_executable(memory, notes))
            .ok_or(OpenError::UnknownExecutable)?;
        // Without its headers, the entry point is all that tells one executable from another.
        if let (None, None, Some(entry)) = (&wanted.image, wanted.build_id(), notes.auxv.entry) {
            wanted.anchor = Anchor::Entry(entry);
        }
        let candidates = match &self.search.exe {
            Some(exe) if wanted.path.as_os_str().is_empty() => {
                wanted.path = std::path::absolute(exe).unwrap_or_else(|_| exe.clone());
                vec![exe.clone()]
            }
            Some(exe) => vec![exe.clone()],
            None if wanted.path.as_os_str().is_empty() => return Err(OpenError::UnknownExecutable),
            None => return Ok(self.search_for(&wanted, None)),
        };
        Ok(wanted.locate(self.arch, candidates, self.search.ignore_build_ids))
    }

    pub fn library(&self, wanted: &Wanted, exe: &Located) -> Located {
        let exe_dir = exe.module.file.as_ref().ok().and_then(|file| file.path.parent());
        self.search_for(wanted, exe_dir)
    }

    /// On this machine, and then at the debuginfod servers.
    fn search_for(&self, wanted: &Wanted, exe_dir: Option<&Path>) -> Located {
        let download =
            || self.search.debuginfod.as_ref()?.download(Artifact::Executable, wanted.build_id()?);
        let local = self.candidates(wanted, exe_dir).into_iter();
        let candidates = local.chain(std::iter::once_with(download).flatten());
        let located = wanted.locate(self.arch, candidates, self.search.ignore_build_ids);
        match self.perhaps_rebuilt(&located.module) {
            Some(why) if self.search.ignore_build_ids => {
                Located { overridden: Some(why), ..located }
            }
            Some(why) => wanted.located(Err(why), None),
            None => located,
        }
    }

    /// The places to try, likeliest first.
    fn candidates(&self, wanted: &Wanted, exe_dir: Option<&Path>) -> Vec<PathBuf> {
        let path = &wanted.path;
        let Some(name) = path.file_name() else { return Vec::new() };
        let mut paths: Vec<_> = self.roots.iter().map(|root| under(root, path)).collect();
        paths.extend(self.roots.iter().map(|root| root.join(name)));
        let mut local = vec![path.clone()];
        local.extend(self.beside.into_iter().chain(exe_dir).map(|dir| dir.join(name)));
        local.extend(exe_dir.map(|dir| dir.join("../lib").join(name)));
        // With nothing at all to check it by, this machine's file of that name is a fair guess
        // only if the core is from here.
        let is_blind = wanted.image.is_none() && matches!(wanted.anchor, Anchor::Header(_));
        let is_local = !wanted.deleted && (self.roots.is_empty() || !is_blind);
        if !(is_local || wanted.is_verifiable() || self.search.ignore_build_ids) {
            local.retain(|place| !is_same_file(place, path));
        }
        paths.extend(local);
        if path.is_relative() && wanted.is_verifiable() {
            let multiarch = match self.arch {
                Arch::X86_64 => "usr/lib/x86_64-linux-gnu",
                Arch::AArch64 => "usr/lib/aarch64-linux-gnu",
            };
            for root in self.roots.iter().map(PathBuf::as_path).chain([Path::new("/")]) {
                paths.extend(
                    [multiarch, "usr/lib64", "usr/lib"].map(|dir| root.join(dir).join(name)),
                );
            }
        }
        paths
    }

    /// Whether a module's file is only there because the core names it: nothing in the core proves
    /// it, and the user has not supplied it.
    pub fn is_hearsay(&self, located: &Located) -> bool {
        !located.is_proven
            && located.module.file.as_ref().is_ok_and(|file| !self.is_supplied(&file.path))
    }

    fn is_supplied(&self, path: &Path) -> bool {
        self.search.exe.as_deref() == Some(path)
            || self.roots.iter().any(|root| path.starts_with(root))
    }

    /// Why not to use the file of a module without a build id: it was written after the core. Its
    /// segments are the same, but a small rebuild leaves them so.
    fn perhaps_rebuilt(&self, module: &Module) -> Option<MissingFile> {
        let path = &module.file.as_ref().ok()?.path;
        let is_suspect = module.build_id.is_none()
            && !self.is_supplied(path)
            && is_same_file(path, &module.path)
            && is_newer(path, self.dumped?);
        is_suspect.then(|| MissingFile::Newer { path: path.clone() })
    }

    /// The files behind `modules` and behind the other `mapped` files, and the pages that each
    /// can supply, sorted and without overlaps.
    pub fn backing(
        &self,
        modules: &[&Located],
        mapped: &[MappedFile],
    ) -> (Vec<BackingFile>, Vec<Backed>) {
        let mut files = Vec::new();
        let mut backed = Vec::new();
        for Located { module, image, .. } in modules {
            let index = module.file.as_ref().ok().map(|file| {
                files.push(BackingFile::of_module(&module.path, file.clone()));
                files.len() - 1
            });
            backed.extend(image.iter().flat_map(|image| segments(image, module, index)));
        }

        let mut module_ranges: Vec<_> = modules.iter().map(|it| it.module.range.clone()).collect();
        module_ranges.sort_by_key(|range| range.start);
        let mut indices = FxHashMap::default();
        for file in mapped {
            let before = module_ranges.partition_point(|range| range.start <= file.range.start);
            if module_ranges[..before].last().is_some_and(|it| it.contains(&file.range.start)) {
                continue;
            }
            let index = (!file.deleted).then(|| {
                *indices.entry(&file.path).or_insert_with(|| {
                    files.push(self.data_file(&file.path));
                    files.len() - 1
                })
            });
            let mapping = Mapping {
                range: file.range.clone(),
                readable: true,
                writable: false,
                executable: false,
                file: Some((file.path.clone(), file.offset)),
            };
            backed.push(Backed { mapping, file: index.map(|index| (index, file.offset)) });
        }

        backed.retain(|backed| !backed.mapping.range.is_empty());
        backed.sort_by_key(|backed| backed.mapping.range.start);
        // Where two segments share a page, the loader maps the later over the earlier.
        let mut next_start = Addr(u64::MAX);
        for Backed { mapping, .. } in backed.iter_mut().rev() {
            mapping.range.end = mapping.range.end.min(next_start);
            next_start = mapping.range.start;
        }
        backed.retain(|backed| !backed.mapping.range.is_empty());
        (files, backed)
    }

    fn data_file(&self, path: &Path) -> BackingFile {
        match self.roots.as_slice() {
            [] => {
                BackingFile::in_place(path, self.dumped.filter(|_| !self.search.ignore_build_ids))
            }
            roots => {
                BackingFile::copied(path, roots.iter().map(|root| under(root, path)).collect())
            }
        }
    }
}

/// The modules that the notes name, with the build ids that a minidump adds.
pub fn listed_modules(memory: &dyn Target, notes: &Notes) -> Vec<Wanted> {
    let mut modules = discover::from_mapped_files(memory, &notes.files);
    if notes.files.is_empty() {
        let has_file = |listed: &&ListedModule| listed.path.is_absolute();
        modules.extend(notes.modules.iter().filter(has_file).map(|listed| Wanted {
            path: listed.path.clone(),
            deleted: false,
            anchor: Anchor::Header(listed.header),
            image: Image::from_memory(memory, listed.header),
        }));
    }
    let ids: FxHashMap<_, _> = notes.modules.iter().map(|it| (it.header, &it.build_id)).collect();
    for module in modules.iter_mut().filter(|module| module.image.is_none()) {
        if let Anchor::Header(header) = module.anchor
            && let Some(Some(id)) = ids.get(&header)
        {
            module.anchor = Anchor::Listed { header, id: id.clone() };
        }
    }
    modules
}

/// The executable of a core that lists no files.
fn unlisted_executable(memory: &dyn Target, notes: &Notes) -> Option<Wanted> {
    let path = notes.auxv.exec_path.and_then(|at| memory.c_string(at, 4096).ok());
    let path = path.or_else(|| path_atop_stack(memory)).unwrap_or_default();
    let path = PathBuf::from(OsString::from_vec(path));
    let holds_entry = |wanted: &Wanted| match (notes.auxv.entry, &wanted.image, &wanted.anchor) {
        (Some(entry), Some(image), &Anchor::Header(at)) => {
            image.range(image.bias(at)).contains(&entry)
        }
        _ => true,
    };
    match headers_in_memory(memory).find(holds_entry) {
        Some(wanted) => Some(Wanted { path, ..wanted }),
        // qemu-user leaves out executable pages, and on AArch64 the headers are among them.
        None => {
            let anchor = Anchor::Entry(notes.auxv.entry?);
            Some(Wanted { path, deleted: false, anchor, image: None })
        }
    }
}

/// The kernel ends the main stack with the executable's path and a null pointer.
fn path_atop_stack(memory: &dyn Target) -> Option<Vec<u8>> {
    let stack = memory.mappings().iter().rfind(|mapping| mapping.writable)?;
    let top = memory.bytes(stack.range.end - 4096, 4096).ok()?;
    let path = top.strip_suffix(&[0; 9])?.rsplit(|&byte| byte == 0).next()?;
    path.contains(&b'/').then(|| path.to_vec())
}

fn headers_in_memory(memory: &dyn Target) -> impl Iterator<Item = Wanted> {
    let starts = memory.mappings().iter().map(|mapping| mapping.range.start);
    starts.filter_map(|start| discover::from_header(memory, start))
}

/// The libraries of a core that lists no files. `memory` includes the executable's pages.
pub fn unlisted_libraries(memory: &dyn Target, exe: &Located) -> Vec<Wanted> {
    let dynamic = exe.image.as_ref().and_then(|image| image.dynamic);
    let linked = dynamic.map(|at| discover::from_link_map(memory, exe.module.to_runtime(at)));
    linked.filter(|linked| !linked.is_empty()).unwrap_or_else(|| {
        let is_library = |wanted: &Wanted| {
            let name = wanted.path.as_os_str().as_encoded_bytes();
            !name.is_empty() && !name.starts_with(b"linux-vdso")
        };
        headers_in_memory(memory).filter(is_library).take(discover::MAX_MODULES).collect()
    })
}

/// The pages that the loader maps from a module's file.
fn segments(image: &Image, module: &Module, file: Option<usize>) -> impl Iterator<Item = Backed> {
    image.loads.iter().filter(|load| load.file_size > 0).map(move |load| {
        let start = load.start(module.bias);
        let end = start + load.file_size;
        // The loader zeroes the rest of the page where `.bss` begins.
        let end = if load.memory_size > load.file_size { end } else { page_ceil(end) };
        let offset = FileOffset(load.offset.0.wrapping_sub(start - page_floor(start)));
        let mapping = Mapping {
            range: page_floor(start)..end,
            readable: load.readable,
            writable: load.writable,
            executable: load.executable,
            file: Some((module.path.clone(), offset)),
        };
        Backed { mapping, file: file.map(|index| (index, offset)) }
    })
}
