//! Packs a core with its files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::Object;
use tar::{EntryType, Header};

use super::{CORE, MANIFEST, ROOT, VERSION};
use crate::escape::hex;
use crate::progress::Progress;
use crate::target::corefile::Core;
use crate::target::file::open_regular;
use crate::target::locate::under;
use crate::target::{ModuleFile, OpenError, Search, Target};

/// Writes to `out` the core, its modules, the mapped files whose pages it lacks, and
/// `debug_files`. `out` appears whole or not at all, and only its owner can read it.
/// Returns the files that went in beside the core.
pub fn write_bundle(
    core_path: &Path,
    search: &Search,
    debug_files: &[PathBuf],
    out: &Path,
) -> Result<Vec<PathBuf>, OpenError> {
    let core = Core::open(core_path, search)?;
    let members = members(&core, debug_files);
    let sources: Vec<_> = members.iter().map(|member| member.source.clone()).collect();

    let failed = |cause| OpenError::Unwritable { path: out.to_owned(), cause };
    if let Ok(existing) = out.metadata() {
        let is_out = |path: &Path| {
            path.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (existing.dev(), existing.ino()))
        };
        if is_out(core_path) || sources.iter().any(|source| is_out(source)) {
            return Err(failed(io::Error::other("it is one of the files to be packed")));
        } else if !existing.is_file() {
            return Err(failed(io::Error::other("it is not a regular file")));
        }
    }
    let dir = out.parent().unwrap_or(out);
    let mut draft = tempfile::Builder::new().prefix(".irdump-").tempfile_in(dir).map_err(failed)?;
    pack(&core, &members, draft.as_file_mut()).map_err(failed)?;
    draft.as_file().sync_all().map_err(failed)?;
    draft.persist(out).map_err(|error| failed(error.error))?;
    Ok(sources)
}

/// A file, and its names in the archive.
struct Member {
    source: PathBuf,
    /// Never empty.
    names: Vec<PathBuf>,
}

fn members(core: &Core, debug_files: &[PathBuf]) -> Vec<Member> {
    let mut taken = BTreeSet::new();
    let mut claim =
        |path: &Path| Some(under(ROOT.as_ref(), path)).filter(|it| taken.insert(it.clone()));
    let mut members = Vec::new();
    for backing in core.needed_files() {
        let Some(file) = backing.get() else { continue };
        // Two builds of one library may have been loaded under one path.
        let name = claim(&backing.name).or_else(|| claim(backing.name.file_name()?.as_ref()));
        members.push(Member { source: file.path.clone(), names: Vec::from_iter(name) });
    }
    for source in debug_files {
        let names = debug_places(core, source).iter().filter_map(|place| claim(place)).collect();
        members.push(Member { source: source.clone(), names });
    }
    members.retain(|member| !member.names.is_empty());
    members
}

/// Every place where a reader of the bundle might look for a debug file: beside the module that
/// it lies beside now, at its own path, and under its build id.
fn debug_places(core: &Core, debug: &Path) -> Vec<PathBuf> {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let debug = absolute(debug);
    let mut places = Vec::new();
    for module in core.modules() {
        let Ok(file) = &module.file else { continue };
        let (found, known) = (absolute(&file.path), &module.path);
        if debug == package_of(&found) {
            places.push(package_of(known));
        } else if let Some(relative) = found.parent().and_then(|dir| debug.strip_prefix(dir).ok()) {
            places.push(known.with_file_name(relative));
        }
    }
    let in_root = core.root().and_then(|root| debug.strip_prefix(absolute(root)).ok());
    places.push(in_root.unwrap_or(&debug).to_owned());
    if let Ok(file) = ModuleFile::open(&debug)
        && let Ok(elf) = object::File::parse(file.bytes())
        && let Ok(Some([first, rest @ ..])) = elf.build_id()
    {
        places.push(format!("usr/lib/debug/.build-id/{first:02x}/{}.debug", hex(rest)).into());
    }
    places
}

fn pack(core: &Core, members: &[Member], out: &mut File) -> io::Result<()> {
    let sizes = members.iter().filter_map(|member| member.source.metadata().ok());
    let core_size = core.bytes.len() as u64;
    let progress =
        Progress::of_bytes("packing", Some(sizes.map(|it| it.len()).sum::<u64>() + core_size));
    let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut archive = tar::Builder::new(encoder);

    let exe = core.modules().first().map(|exe| exe.path.as_os_str()).unwrap_or_default();
    let manifest = [VERSION.as_bytes(), b"\n", exe.as_encoded_bytes()].concat();
    append(&mut archive, MANIFEST.as_ref(), manifest.len() as u64, manifest.as_slice())?;
    for Member { source, names } in members {
        let Some((name, aliases)) = names.split_first() else { continue };
        let file = open_regular(source).map_err(|cause| {
            io::Error::other(OpenError::Unreadable { path: source.clone(), cause })
        })?;
        append(&mut archive, name, file.metadata()?.len(), progress.reader(file))?;
        for alias in aliases {
            archive.append_link(&mut header(EntryType::Link, 0), alias, name)?;
        }
    }
    (&core.file).rewind()?;
    append(&mut archive, CORE.as_ref(), core_size, progress.reader(&core.file))?;
    archive.into_inner()?.finish().map(drop)
}

fn append(
    archive: &mut tar::Builder<impl Write>,
    name: &Path,
    size: u64,
    bytes: impl Read,
) -> io::Result<()> {
    let mut bytes = bytes.take(size);
    archive.append_data(&mut header(EntryType::Regular, size), name, &mut bytes)?;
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

fn package_of(module: &Path) -> PathBuf {
    let mut name = module.as_os_str().to_owned();
    name.push(".dwp");
    name.into()
}
