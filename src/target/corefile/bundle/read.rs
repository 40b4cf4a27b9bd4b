//! Unpacks a bundle, which may come from anyone.
//!
//! Only plain files are made, with our own permissions, and no symbolic link ever is. So a
//! name without `..` cannot lead out of the temporary directory.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use tar::EntryType;

use super::{CORE, MANIFEST, ROOT, VERSION};
use crate::escape::{printable, printable_path};
use crate::save::Scratch;
use crate::target::OpenError;
use crate::target::corefile::input::{self, MAX_UNPACKED};
use crate::target::locate::under;

const MAX_MEMBERS: usize = 200_000;
/// For a member's headers, which the tar reader holds in memory, and for the manifest.
const MAX_METADATA: u64 = 64 << 10;

/// A bundle's files, on disk for as long as this lives.
pub struct Unpacked {
    dir: Scratch,
    pub exe: Option<PathBuf>,
}

impl Unpacked {
    fn new() -> io::Result<Self> {
        Ok(Self { dir: Scratch::new()?, exe: None })
    }

    pub fn root(&self) -> &Path {
        self.dir.path()
    }

    /// Where the member called `name` goes, if that is a plain name below `root/`.
    fn place(&self, name: &Path) -> Option<PathBuf> {
        let relative = name.strip_prefix(ROOT).ok()?;
        let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_)));
        (is_plain && relative.file_name().is_some()).then(|| self.root().join(relative))
    }

    fn read_manifest(&mut self, path: &Path, member: &mut dyn Read) -> Result<(), OpenError> {
        let mut text = Vec::new();
        member.take(MAX_METADATA).read_to_end(&mut text).map_err(|it| input::damaged(path, &it))?;
        let mut lines = text.splitn(2, |&byte| byte == b'\n');
        let version = lines.next().unwrap_or_default();
        if version != VERSION.as_bytes() {
            let version = printable(&version[..version.len().min(16)]);
            return Err(OpenError::NewerBundle { path: path.to_owned(), version });
        }
        self.exe = lines.next().map(|exe| under(self.root(), OsStr::from_bytes(exe).as_ref()));
        Ok(())
    }

    fn add(&self, path: &Path, member: &mut tar::Entry<impl Read>) -> Result<(), OpenError> {
        let name = member.path().map_err(|cause| input::damaged(path, &cause))?.into_owned();
        let refused = || OpenError::Damaged {
            path: path.to_owned(),
            what: format!("its member {} is not a plain file under {ROOT}/", printable_path(&name)),
        };
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                input::no_room(path, cause)
            }
            _ => refused(),
        };
        let place = self.place(&name).ok_or_else(refused)?;
        place.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        match member.header().entry_type() {
            EntryType::Regular => {
                let mut file = File::create_new(place).map_err(failed)?;
                input::copy_sparse(path, member, &mut file)?;
                let age = Duration::from_secs(member.header().mtime().unwrap_or(0));
                file.set_modified(UNIX_EPOCH.checked_add(age).unwrap_or(UNIX_EPOCH)).map_err(failed)
            }
            EntryType::Link => {
                let original = member.link_name().ok().flatten().and_then(|it| self.place(&it));
                fs::hard_link(original.ok_or_else(refused)?, place).map_err(failed)
            }
            _ => Err(refused()),
        }
    }
}

/// Unpacks the tar stream `from`, and returns the core. `path` is only for messages.
pub fn unpack(path: &Path, from: &mut dyn Read) -> Result<(File, Unpacked), OpenError> {
    let mut unpacked = Unpacked::new().map_err(|cause| input::no_room(path, cause))?;
    let allowance = Cell::new(MAX_METADATA);
    let mut archive = tar::Archive::new(Rationed { from, allowance: &allowance });
    let mut members =
        archive.entries().map_err(|cause| input::damaged(path, &cause))?.take(MAX_MEMBERS);
    let mut total = 0_u64;
    let core = loop {
        let missing = || Err(io::Error::other("it ends before its core"));
        let mut member =
            members.next().unwrap_or_else(missing).map_err(|it| input::damaged(path, &it))?;
        total = total.saturating_add(member.size());
        if total > MAX_UNPACKED {
            return Err(input::too_large(path));
        }
        allowance.set(member.size() + MAX_METADATA);
        if *member.path_bytes() == *CORE.as_bytes() {
            break input::unpack_core(path, &mut member)?;
        } else if *member.path_bytes() == *MANIFEST.as_bytes() {
            unpacked.read_manifest(path, &mut member)?;
        } else {
            unpacked.add(path, &mut member)?;
        }
    };
    // The checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(|it| input::damaged(path, &it))?;
    Ok((core, unpacked))
}

/// Ends the stream when the allowance, which is renewed for each member, runs out.
struct Rationed<'a> {
    from: &'a mut dyn Read,
    allowance: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.from.take(self.allowance.get()).read(buffer)?;
        self.allowance.set(self.allowance.get() - len as u64);
        Ok(len)
    }
}
