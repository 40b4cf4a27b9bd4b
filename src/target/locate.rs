//! Finds, on this machine, the file behind a module, and proves that it is the same build.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::image::{Image, PAGE};
use super::{Addr, Arch, Debuginfod, MissingFile, Module, ModuleFile, OpenError, Target};
use crate::escape::{hex, printable_path as show};
use crate::message::{Message, Term, message};
use crate::progress::Observer;

/// Where to look for the target's files.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The executable, wherever it is now.
    pub exe: Option<PathBuf>,
    /// A directory that stands for the target's `/`, or that just holds its libraries.
    pub sysroot: Option<PathBuf>,
    /// Use a file of another build when the right one is nowhere.
    pub ignore_build_ids: bool,
    /// Who is asked for a file that is not on this machine.
    pub debuginfod: Option<Debuginfod>,
    /// Who is told how far unpacking has come.
    pub observer: Observer,
}

impl Search {
    /// Refuses options that name nothing, which would otherwise be passed over in silence.
    pub(super) fn validate(&self) -> Result<(), OpenError> {
        if let Some(root) = self.sysroot.as_ref().filter(|root| !root.is_dir()) {
            return Err(OpenError::BadSysroot(root.clone()));
        }
        match self.exe.as_ref().map(|exe| (exe, exe.metadata())) {
            Some((exe, Err(cause))) => Err(OpenError::Unreadable { path: exe.clone(), cause }),
            _ => Ok(()),
        }
    }
}

/// A module that the target is known to have loaded.
#[derive(Clone, Debug)]
pub(super) struct Wanted {
    pub path: PathBuf,
    /// The file had been unlinked or replaced, so whatever has its name now is suspect.
    pub deleted: bool,
    pub anchor: Anchor,
    /// Its headers as they stand in memory, unless the core lacks them.
    pub image: Option<Image>,
}

/// What fixes a module's place in the address space.
#[derive(Clone, Debug)]
pub(super) enum Anchor {
    /// The address of its ELF header.
    Header(Addr),
    /// The address of its entry point.
    Entry(Addr),
    /// Its entry in the dynamic linker's list.
    Linked { bias: u64, dynamic: Addr },
    /// The address of its ELF header, and what a minidump gives as its build id.
    Listed { header: Addr, id: Vec<u8> },
}

/// A module, with what was learned while finding its file.
pub(super) struct Located {
    pub module: Module,
    /// The headers of the file if there is one, else those in memory.
    pub image: Option<Image>,
    /// Set if the file is in use though it is another build.
    pub overridden: Option<MissingFile>,
    /// Whether the target holds the file's build id or headers, and so has really seen that file.
    pub is_proven: bool,
}

impl Module {
    /// The module whose ELF header lies at `header`, for a debugger's inferior. `path` is the
    /// debugger's copy of its file, which is used if it is the same build. Only
    /// [`Target::chunk`] and [`Target::arch`] are called. `None` if no ELF image is there.
    pub fn loaded_at(memory: &dyn Target, path: &Path, header: Addr) -> Option<Self> {
        let image = Some(Image::from_memory(memory, header)?);
        let wanted =
            Wanted { path: path.into(), deleted: false, anchor: Anchor::Header(header), image };
        Some(wanted.locate(memory.arch(), [path.to_owned()], false).module)
    }
}

impl Located {
    /// Whether it was only taken for a module because the core lacks its first page.
    pub fn is_data(&self) -> bool {
        self.image.is_none() && matches!(self.module.file, Err(MissingFile::Unusable { .. }))
    }
}

impl Wanted {
    /// Takes the first of `candidates` that is the same build.
    pub fn locate(
        &self,
        arch: Arch,
        candidates: impl IntoIterator<Item = PathBuf>,
        ignore_build_ids: bool,
    ) -> Located {
        let (mut other_build, mut unusable) = (None, None);
        for path in candidates {
            match open_image(&path, arch) {
                Ok((file, image)) => match self.mismatch(&path, &image) {
                    None => return self.located(Ok((file, image)), None),
                    Some(why) => _ = other_build.get_or_insert((file, image, why)),
                },
                Err(MissingFile::NotFound) => {}
                Err(why @ MissingFile::OutOfMemory(_)) => return self.located(Err(why), None),
                Err(why) => _ = unusable.get_or_insert(why),
            }
        }
        match other_build {
            Some((file, image, why)) if ignore_build_ids => {
                self.located(Ok((file, image)), Some(why))
            }
            Some((.., why)) => self.located(Err(why), None),
            None => self.located(Err(unusable.unwrap_or(MissingFile::NotFound)), None),
        }
    }

    /// The strongest test that the target's memory allows.
    fn mismatch(&self, path: &Path, file: &Image) -> Option<MissingFile> {
        if let Some(expected) = self.build_id() {
            // For a file without one, lldb lists a checksum of 4 bytes and Breakpad one of 16.
            let is_checksum =
                self.image.is_none() && file.build_id.is_none() && matches!(expected.len(), 4 | 16);
            return (file.build_id.as_deref() != Some(expected) && !is_checksum).then(|| {
                MissingFile::OtherBuild {
                    path: path.to_owned(),
                    expected: hex(expected),
                    found: file.build_id.as_deref().map_or("none".to_owned(), hex),
                }
            });
        }
        let same = match (&self.image, &self.anchor) {
            (Some(memory), _) => memory.loads == file.loads && memory.entry == file.entry,
            (None, &Anchor::Linked { bias, dynamic }) => {
                file.dynamic.is_some_and(|at| Addr(at.0) + bias == dynamic)
            }
            (None, &Anchor::Entry(entry)) => (entry - file.entry.0).0.is_multiple_of(PAGE),
            (None, Anchor::Header(_) | Anchor::Listed { .. }) => true,
        };
        (!same).then(|| MissingFile::OtherSegments { path: path.to_owned() })
    }

    /// Whether a file can be told from another build of it for certain.
    pub fn is_verifiable(&self) -> bool {
        self.build_id().is_some()
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        match (&self.image, &self.anchor) {
            (Some(image), _) => image.build_id.as_deref(),
            (None, Anchor::Listed { id, .. }) => Some(id),
            (None, _) => None,
        }
    }

    pub fn located(
        &self,
        found: Result<(ModuleFile, Image), MissingFile>,
        overridden: Option<MissingFile>,
    ) -> Located {
        let (file, image) = match found {
            Ok((file, image)) => (Ok(Arc::new(file)), Some(image)),
            Err(why) => (Err(why), self.image.clone()),
        };
        let placed = self.image.as_ref().or(image.as_ref());
        let (bias, known) = match self.anchor {
            Anchor::Header(at) | Anchor::Listed { header: at, .. } => {
                (placed.map_or(at.0, |image| image.bias(at)), at)
            }
            Anchor::Entry(at) => ((at - placed.map_or(0, |image| image.entry.0)).0, at),
            Anchor::Linked { bias, dynamic } => (bias, dynamic),
        };
        let module = Module {
            path: self.path.clone(),
            range: placed.map_or(known..known, |image| image.range(bias)),
            bias,
            build_id: self.build_id().map(Vec::from),
            file,
        };
        let has_same_id = image.as_ref().is_some_and(|it| it.build_id.is_some());
        let is_proven =
            overridden.is_none() && (self.image.is_some() || self.is_verifiable() && has_same_id);
        Located { module, image, overridden, is_proven }
    }
}

fn open_image(path: &Path, arch: Arch) -> Result<(ModuleFile, Image), MissingFile> {
    let unusable = |cause: &str| MissingFile::Unusable { path: path.into(), cause: cause.into() };
    let file = ModuleFile::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => MissingFile::NotFound,
        io::ErrorKind::OutOfMemory => MissingFile::OutOfMemory(path.into()),
        _ => unusable(&error.to_string()),
    })?;
    match Image::from_file(file.bytes()) {
        Some(image) if image.arch != arch => Err(unusable("it is for another architecture")),
        Some(image) if image.file_size > file.bytes().len() as u64 => {
            Err(unusable("it is truncated"))
        }
        Some(image) => Ok((file, image)),
        None => Err(unusable("not a 64-bit ELF executable or library")),
    }
}

/// Fails if the executable, which comes first, has no file. Otherwise, what to warn of.
pub(super) fn review(modules: &[Located]) -> Result<Vec<Message>, OpenError> {
    for Located { module, .. } in modules {
        if let Err(MissingFile::OutOfMemory(path)) = &module.file {
            return Err(OpenError::OutOfMemory(path.clone()));
        }
    }
    let exe = &modules.first().ok_or(OpenError::UnknownExecutable)?.module;
    match &exe.file {
        Ok(_) => {}
        Err(MissingFile::NotFound) => {
            let build_id = exe.build_id.as_deref().map_or("unknown".to_owned(), hex);
            return Err(OpenError::MissingExecutable { path: exe.path.clone(), build_id });
        }
        Err(why) => return Err(OpenError::WrongExecutable(why.clone())),
    }
    let mut warnings = Vec::new();
    let mut missing = Vec::new();
    for Located { module, overridden, .. } in modules {
        match &module.file {
            Ok(file) => log::debug!("{} is read from {}", show(&module.path), show(&file.path)),
            Err(why) => log::info!("{} has no file: {why}", show(&module.path)),
        }
        match (&module.file, overridden) {
            (Ok(_), None) => {}
            (Ok(_), Some(why)) => warnings.push(format!("{why}; using it anyway").into()),
            (Err(MissingFile::NotFound), _) => missing.push(show(&module.path)),
            (Err(why), _) => {
                warnings.push(message![format!("{why}; supply the right one with "), Term::Sysroot])
            }
        }
    }
    // A moved core may lack hundreds of libraries, which must not bury the output.
    const NAMED: usize = 5;
    if !missing.is_empty() {
        let more = match missing.len().saturating_sub(NAMED) {
            0 => Message::default(),
            count => message![format!(" and {count} more ("), Term::Info, " lists them)"],
        };
        missing.truncate(NAMED);
        let names = missing.join(", ");
        warnings.push(message![
            "cannot find ",
            names,
            more,
            "; say where to look with ",
            Term::Sysroot
        ]);
    }
    Ok(warnings)
}

/// Where `path` of the target lies if `root` is its `/`. Never above `root`.
pub fn under(root: &Path, path: &Path) -> PathBuf {
    let mut relative = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => relative.push(name),
            Component::ParentDir => _ = relative.pop(),
            _ => {}
        }
    }
    root.join(relative)
}

/// Where a system keeps separate debug files.
pub const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Where a tree of debug files keeps the one with this build id.
pub fn build_id_path(tree: &Path, id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_at_checked(1)?;
    Some(tree.join(format!(".build-id/{}/{}.debug", hex(first), hex(rest))))
}

/// Where the package of a module's split DWARF lies.
pub fn package_path(module: &Path) -> PathBuf {
    let mut name = module.as_os_str().to_owned();
    name.push(".dwp");
    name.into()
}

/// A path as the kernel reports it, without the suffix that marks an unlinked file. In
/// `/proc/PID/maps`, which gcore copies, a newline is `\012`.
pub(super) fn split_deleted(path: &[u8]) -> (PathBuf, bool) {
    let stripped = path.strip_suffix(b" (deleted)");
    let (mut rest, mut plain) = (stripped.unwrap_or(path), Vec::new());
    while let Some(at) = memchr::memmem::find(rest, br"\012") {
        plain.extend([&rest[..at], b"\n"].concat());
        rest = &rest[at + 4..];
    }
    plain.extend(rest);
    (OsStr::from_bytes(&plain).into(), stripped.is_some())
}
