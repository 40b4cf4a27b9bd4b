//! Packs a core with its files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use object::{Object, ObjectKind};
use tar::{EntryType, Header};

use super::{CORE, MANIFEST, ROOT, VERSION};
use crate::escape::printable_path;
use crate::message::{Message, Term, message};
use crate::save::{PRIVATE, is_same_file, save};
use crate::target::corefile::Core;
use crate::target::corefile::backing::BackingFile;
use crate::target::file::open_regular;
use crate::target::locate::{DEBUG_ROOT, build_id_path, package_path, under};
use crate::target::{ModuleFile, OpenError, Target};

impl Core {
    /// Writes to `out` the core, its modules, the mapped files from which IR has been read, and
    /// `debug_files`, some of which were found in `debug_dirs`. Returns the files that went in
    /// beside the core.
    pub fn write_bundle(
        &self,
        debug_files: &[PathBuf],
        debug_dirs: &[PathBuf],
        out: &Path,
    ) -> Result<Vec<PathBuf>, OpenError> {
        let members = members(self, debug_files, debug_dirs);
        let sources: Vec<_> = members.iter().map(|member| member.source.clone()).collect();

        let failed = |cause| OpenError::Unwritable { path: out.to_owned(), cause };
        if sources.iter().chain([&self.path]).any(|source| is_same_file(source, out)) {
            return Err(failed(io::Error::other("it is one of the files to be packed")));
        } else if out.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(failed(io::Error::other("it is not a regular file")));
        }
        save(out, PRIVATE, |file| pack(self, &members, file)).map_err(failed)?;
        let data = sources.iter().filter(|source| !is_binary(source)).map(|source| {
            Message::from(format!(
                "the bundle holds all of {}, since part of the IR lies in it",
                printable_path(source)
            ))
        });
        let withheld = self.hearsay.iter().filter(|path| self.withholds(path)).map(|path| {
            let why = "is left out: not everyone may read it, and the core does not prove that it was loaded; to pack it, supply it with ";
            message![printable_path(path), " ", why, Term::Sysroot]
        });
        let mut warnings = self.packing_warnings.lock().unwrap_or_else(PoisonError::into_inner);
        warnings.extend(data.chain(withheld));
        Ok(sources)
    }

    /// Whether a module's file stays out of bundles. A core can name any file as a library.
    pub fn withholds(&self, file: &Path) -> bool {
        self.hearsay.iter().any(|it| it == file) && !is_public(file)
    }

    /// Whether the core has left out pages of any file that is no module.
    pub fn maps_data(&self) -> bool {
        self.backing.iter().any(BackingFile::is_data)
    }
}

/// Whether every user of this machine may read the file.
fn is_public(path: &Path) -> bool {
    let allows = |path: &Path, bit| path.metadata().is_ok_and(|it| it.mode() & bit != 0);
    path.canonicalize().is_ok_and(|path| {
        allows(&path, libc::S_IROTH) && path.ancestors().skip(1).all(|it| allows(it, libc::S_IXOTH))
    })
}

fn is_binary(path: &Path) -> bool {
    ModuleFile::open(path).is_ok_and(|file| {
        object::File::parse(file.bytes()).is_ok_and(|elf| elf.kind() != ObjectKind::Core)
    })
}

/// A file, and its names in the archive.
struct Member {
    source: PathBuf,
    /// Never empty.
    names: Vec<PathBuf>,
}

fn members(core: &Core, debug_files: &[PathBuf], debug_dirs: &[PathBuf]) -> Vec<Member> {
    let mut taken = BTreeSet::new();
    let mut claim =
        |path: &Path| Some(under(ROOT.as_ref(), path)).filter(|it| taken.insert(it.clone()));
    let mut members = Vec::new();
    for backing in core.backing.iter().filter(|it| it.is_module() || it.holds_ir()) {
        let Some(file) = backing.get().filter(|file| !core.withholds(&file.path)) else { continue };
        // Two builds of one library may have been loaded under one path.
        let name = claim(&backing.name).or_else(|| claim(backing.name.file_name()?.as_ref()));
        members.push(Member { source: file.path.clone(), names: Vec::from_iter(name) });
    }
    for source in debug_files {
        let names = debug_places(core, source, debug_dirs)
            .iter()
            .filter_map(|place| claim(place))
            .collect();
        members.push(Member { source: source.clone(), names });
    }
    members.retain(|member| !member.names.is_empty());
    members
}

/// Every place where a reader of the bundle might look for a debug file: where it lies now
/// relative to a module or to a debug directory, at its own path, and under its build id.
fn debug_places(core: &Core, debug: &Path, debug_dirs: &[PathBuf]) -> Vec<PathBuf> {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let debug = absolute(debug);
    let mut places = Vec::new();
    for module in core.modules() {
        let Ok(file) = &module.file else { continue };
        let (found, known) = (absolute(&file.path), &module.path);
        if debug == package_path(&found) {
            places.push(package_path(known));
        }
        let mut trees = found.ancestors().zip(known.ancestors());
        places.extend(trees.find_map(|(now, then)| Some(then.join(debug.strip_prefix(now).ok()?))));
    }
    let in_debug_dirs = debug_dirs.iter().filter_map(|dir| debug.strip_prefix(absolute(dir)).ok());
    places.extend(in_debug_dirs.map(|relative| Path::new(DEBUG_ROOT).join(relative)));
    let in_root = core.root().and_then(|root| debug.strip_prefix(absolute(root)).ok());
    places.push(in_root.unwrap_or(&debug).to_owned());
    if let Ok(file) = ModuleFile::open(&debug)
        && let Ok(elf) = object::File::parse(file.bytes())
        && let Ok(Some(id)) = elf.build_id()
    {
        places.extend(build_id_path(DEBUG_ROOT.as_ref(), id));
    }
    places
}

fn pack(core: &Core, members: &[Member], out: &File) -> io::Result<()> {
    let sizes = members.iter().filter_map(|member| member.source.metadata().ok());
    let core_size = core.bytes.len() as u64;
    let progress =
        core.observer.bytes("packing", Some(sizes.map(|it| it.len()).sum::<u64>() + core_size));
    let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut archive = tar::Builder::new(encoder);

    let exe = core.modules().first().map(|exe| exe.path.as_os_str()).unwrap_or_default();
    let manifest = [VERSION.as_bytes(), b"\n", exe.as_encoded_bytes()].concat();
    let plain = |size| header(EntryType::Regular, size);
    append(&mut archive, plain(manifest.len() as u64), MANIFEST.as_ref(), manifest.as_slice())?;
    for Member { source, names } in members {
        let Some((name, aliases)) = names.split_first() else { continue };
        let file = open_regular(source).map_err(|cause| {
            io::Error::other(OpenError::Unreadable { path: source.clone(), cause })
        })?;
        // With their times, the files find their entries in the cache each time it is opened.
        let metadata = file.metadata()?;
        let mut dated = plain(metadata.len());
        dated.set_mtime(metadata.mtime().try_into().unwrap_or(0));
        append(&mut archive, dated, name, progress.reader(file))?;
        for alias in aliases {
            archive.append_link(&mut header(EntryType::Link, 0), alias, name)?;
        }
    }
    (&core.file).rewind()?;
    append(&mut archive, plain(core_size), CORE.as_ref(), progress.reader(&core.file))?;
    archive.into_inner()?.finish().map(drop)
}

fn append(
    archive: &mut tar::Builder<impl Write>,
    mut header: Header,
    name: &Path,
    bytes: impl Read,
) -> io::Result<()> {
    let mut bytes = bytes.take(header.size()?);
    archive.append_data(&mut header, name, &mut bytes)?;
    match bytes.limit() {
        0 => Ok(()),
        _ => Err(io::Error::other("a file shrank while it was being packed")),
    }
}

fn header(kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o600);
    header
}
