//! Turns whatever the user named into a plain file that can be mapped.
//!
//! A compressed core, or one on a pipe, is copied to an unlinked temporary file, with holes
//! where it is zero. So it costs disk only for what the process really used, and nothing stays
//! behind.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use super::bundle::{self, Unpacked};
use super::compressed::{Codec, skippable_frame};
use super::headers;
use super::minidump::is_minidump;
use crate::progress::Observer;
use crate::target::image::PAGE;
use crate::target::{OpenError, STREAM_BLOCK, file};

/// The most that a compressed core or a bundle may unpack to.
pub const MAX_UNPACKED: u64 = 1 << 40;

/// Enough to recognise every format: one tar header.
const SNIFF: u64 = 512;

pub struct Input {
    pub core: File,
    /// No earlier than when the core was written, if the file can tell. Copying makes it later.
    pub dumped: Option<SystemTime>,
    pub bundle: Option<Unpacked>,
}

impl Input {
    pub fn open(path: &Path, observer: &Observer) -> Result<Self, OpenError> {
        let unreadable = |cause| OpenError::reading(path, cause);
        let mut file = File::open(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        let dumped = metadata.modified().ok().filter(|_| metadata.is_file());
        let mut start = Vec::new();
        (&mut file).take(SNIFF).read_to_end(&mut start).map_err(unreadable)?;
        if metadata.is_file() && (start.starts_with(&object::elf::ELFMAG) || is_minidump(&start)) {
            return Ok(Self { core: file, dumped, bundle: None });
        }

        let progress = observer.bytes("unpacking", metadata.is_file().then_some(metadata.len()));
        let mut rest: Box<dyn Read> = Box::new(progress.reader(file));
        // Artifact stores compress again what was compressed already.
        for _ in 0..3 {
            while let Some(len) = skippable_frame(&start) {
                let mut ahead = Cursor::new(std::mem::take(&mut start)).chain(&mut rest);
                io::copy(&mut (&mut ahead).take(len), &mut io::sink())
                    .and_then(|_| ahead.take(SNIFF).read_to_end(&mut start))
                    .map_err(|it| damaged(path, &it))?;
            }
            let Some(codec) = Codec::of(&start) else { break };
            let packed = Cursor::new(std::mem::take(&mut start)).chain(rest);
            rest = codec
                .decoder(BufReader::with_capacity(STREAM_BLOCK, packed))
                .map_err(unreadable)?;
            (&mut rest).take(SNIFF).read_to_end(&mut start).map_err(|it| damaged(path, &it))?;
            if start.is_empty() {
                let what = "nothing in it can be decompressed".to_owned();
                return Err(OpenError::Damaged { path: path.to_owned(), what });
            }
        }
        let mut whole = start.as_slice().chain(rest);
        if bundle::is_bundle(&start) {
            let (core, bundle) = bundle::unpack(path, &mut whole)?;
            return Ok(Self { core, dumped: None, bundle: Some(bundle) });
        }
        if !is_minidump(&start) {
            headers::identify(path, &start)?;
        }
        Ok(Self { core: unpack_core(path, &mut whole)?, dumped, bundle: None })
    }
}

/// Copies a core to a temporary file, going no further than its own headers say it does.
pub fn unpack_core(path: &Path, from: &mut dyn Read) -> Result<File, OpenError> {
    /// Room for a million program headers before the memory, or section headers after it.
    const TABLES: u64 = 64 << 20;
    let mut core = tempfile::tempfile().map_err(|cause| no_room(path, cause))?;
    if copy_sparse(path, &mut from.take(TABLES), &mut core)? == TABLES {
        let start = file::map(&core).map_err(|cause| no_room(path, cause))?;
        // The list of a minidump's memory may come anywhere in it.
        let size = match is_minidump(&start) {
            true => MAX_UNPACKED,
            false => headers::full_size(path, &start)?,
        };
        if size > MAX_UNPACKED {
            return Err(too_large(path));
        }
        copy_sparse(path, &mut from.take(size), &mut core)?;
    }
    Ok(core)
}

/// Appends `from` to `to`, leaving holes for pages of zeros. Returns the new length.
pub fn copy_sparse(path: &Path, from: &mut dyn Read, to: &mut File) -> Result<u64, OpenError> {
    const ZEROS: &[u8] = &[0; PAGE as usize];
    let mut end = to.seek(io::SeekFrom::End(0)).map_err(|cause| no_room(path, cause))?;
    let mut block = Vec::with_capacity(STREAM_BLOCK);
    loop {
        block.clear();
        from.take(STREAM_BLOCK as u64).read_to_end(&mut block).map_err(|it| damaged(path, &it))?;
        if block.is_empty() {
            return to.set_len(end).map(|()| end).map_err(|cause| no_room(path, cause));
        }
        let mut rest = block.as_slice();
        while !rest.is_empty() {
            let is_hole = rest.starts_with(ZEROS);
            let alike = rest.chunks(ZEROS.len()).take_while(|&page| (page == ZEROS) == is_hole);
            let (run, after) = rest.split_at(alike.map(<[u8]>::len).sum());
            if !is_hole {
                to.write_all_at(run, end).map_err(|cause| no_room(path, cause))?;
            }
            end += run.len() as u64;
            rest = after;
        }
    }
}

pub fn damaged(path: &Path, cause: &io::Error) -> OpenError {
    let what = format!("unpacking it failed ({})", crate::escape::printable(cause.to_string()));
    OpenError::Damaged { path: path.to_owned(), what }
}

pub fn no_room(path: &Path, cause: io::Error) -> OpenError {
    OpenError::NoRoom { path: path.to_owned(), dir: std::env::temp_dir(), cause }
}

pub fn too_large(path: &Path) -> OpenError {
    OpenError::TooLarge { path: path.to_owned(), limit_gib: MAX_UNPACKED >> 30 }
}
