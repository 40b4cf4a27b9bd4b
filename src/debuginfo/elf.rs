//! The sections of one ELF file, as readers that keep the file alive.

use std::fmt;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use object::read::elf::ElfFile64;
use object::{CompressedFileRange, CompressionFormat, Object, ObjectSection};

use crate::target::{LinkAddr, ModuleFile};

/// No section of a real file inflates to more.
const MAX_INFLATED: u64 = 32 << 30;

/// The reader behind every gimli type here. Cloning it copies no data.
pub type Reader = gimli::EndianReader<gimli::LittleEndian, Bytes>;

/// What a [`Reader`] keeps alive.
#[derive(Clone)]
pub enum Bytes {
    File(Arc<ModuleFile>),
    Heap(Arc<Vec<u8>>),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::File(file) => file.bytes(),
            Self::Heap(bytes) => bytes,
        }
    }
}

// SAFETY: the bytes lie behind an `Arc` and are never changed, so moving a `Bytes` leaves them put.
#[allow(unsafe_code)]
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares that `Arc`.
#[allow(unsafe_code)]
unsafe impl gimli::CloneStableDeref for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

/// A reader over bytes that no file holds.
pub fn heap_reader(bytes: Vec<u8>) -> Reader {
    Reader::new(Bytes::Heap(Arc::new(bytes)), gimli::LittleEndian)
}

/// Tells a file from what replaced it: its size and modification time.
pub type Stamp = Option<(u64, SystemTime)>;

pub fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// A 64-bit little-endian ELF file.
pub struct Elf {
    file: Arc<ModuleFile>,
    stamp: Stamp,
    build_id: Option<Vec<u8>>,
    sections: Vec<Section>,
}

struct Section {
    name: String,
    address: LinkAddr,
    stored: CompressedFileRange,
    data: OnceLock<Option<Reader>>,
}

impl Elf {
    /// `None` unless `path` is a regular file in ELF format.
    pub fn open(path: &Path) -> Option<Arc<Self>> {
        Self::new(Arc::new(ModuleFile::open(path).ok()?))
    }

    pub fn new(file: Arc<ModuleFile>) -> Option<Arc<Self>> {
        let object = ElfFile64::<object::LittleEndian>::parse(file.bytes()).ok()?;
        let sections = object.sections().filter_map(|section| {
            let stored = section.compressed_file_range().ok()?;
            let name = section.name().ok()?.replacen(".zdebug_", ".debug_", 1);
            let address = LinkAddr(section.address());
            (stored.compressed_size > 0).then(|| Section {
                name,
                address,
                stored,
                data: OnceLock::new(),
            })
        });
        let sections = sections.collect();
        let build_id = object.build_id().ok().flatten().map(<[u8]>::to_vec);
        Some(Arc::new(Self { stamp: stamp(&file.path), build_id, sections, file }))
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        self.file.bytes()
    }

    /// As it was when the file was opened.
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.build_id.as_deref()
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.name == name)
    }

    /// A section's inflated size, 0 if it is absent. Reads none of it.
    pub fn section_size(&self, name: &str) -> u64 {
        self.named(name)
            .map(|section| section.stored.uncompressed_size)
            .fold(0, u64::saturating_add)
    }

    /// Where a section was linked.
    pub fn section_address(&self, name: &str) -> Option<LinkAddr> {
        self.named(name).next().map(|section| section.address)
    }

    /// A section's contents, inflated on first use. Sections of one name are joined: gcc
    /// gives each type unit of a `.dwo` file its own.
    pub fn section(&self, name: &str) -> Option<Reader> {
        let mut pieces = self.named(name);
        let first = pieces.next()?;
        let read = || {
            let data = self.inflate(first.stored)?;
            let Some(second) = pieces.next() else { return Some(data) };
            let mut joined = data.to_vec();
            let mut stored = first.stored.compressed_size;
            for piece in std::iter::once(second).chain(pieces) {
                // Headers that overlap could otherwise multiply the file.
                stored = stored.checked_add(piece.stored.compressed_size)?;
                if stored > self.bytes().len() as u64 {
                    return None;
                }
                joined.extend_from_slice(&self.inflate(piece.stored)?);
            }
            Some(heap_reader(joined))
        };
        first.data.get_or_init(read).clone()
    }

    /// The sections that were asked for, and could not be read.
    pub fn unreadable_sections(&self) -> impl Iterator<Item = &str> {
        let failed = self.sections.iter().filter(|it| matches!(it.data.get(), Some(None)));
        failed.map(|section| section.name.as_str())
    }

    fn inflate(&self, stored: CompressedFileRange) -> Option<Reader> {
        use std::io::Read;

        let range = file_range(stored)?;
        let bytes = self.bytes().get(range.clone())?;
        let decoder: Box<dyn Read> = match stored.format {
            CompressionFormat::None => {
                let file = Reader::new(Bytes::File(self.file.clone()), gimli::LittleEndian);
                return Some(file.range(range));
            }
            _ if stored.uncompressed_size > MAX_INFLATED => return None,
            CompressionFormat::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(bytes)),
            CompressionFormat::Zstandard => Box::new(zstd::Decoder::with_buffer(bytes).ok()?),
            _ => return None,
        };
        // The buffer grows with the data, so a size that lies costs nothing.
        let mut inflated = Vec::new();
        decoder.take(stored.uncompressed_size).read_to_end(&mut inflated).ok()?;
        self.release(bytes);
        Some(heap_reader(inflated))
    }

    /// The file in `.gnu_debugdata`, where Fedora and RHEL keep the symbols of the functions that
    /// are not exported.
    pub fn mini_debug_info(&self) -> Option<Arc<Self>> {
        use std::io::Read;

        /// Several times the symbols of the largest real library.
        const MAX_SIZE: u64 = 1 << 30;
        let (packed, mut bytes) = (self.section(".gnu_debugdata")?, Vec::new());
        lzma_rust2::XzReader::new(packed.bytes(), true)
            .take(MAX_SIZE)
            .read_to_end(&mut bytes)
            .ok()?;
        Self::new(Arc::new(ModuleFile::in_memory(self.path().to_owned(), bytes)))
    }

    /// See [`ModuleFile::release`].
    pub fn release(&self, bytes: &[u8]) {
        self.file.release(bytes);
    }
}

fn file_range(stored: CompressedFileRange) -> Option<Range<usize>> {
    let end = stored.offset.checked_add(stored.compressed_size)?;
    Some(usize::try_from(stored.offset).ok()?..usize::try_from(end).ok()?)
}

/// Splits `bytes` at the first NUL, which belongs to neither half.
pub fn split_c_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (text, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
    Some((text, rest.get(1..)?))
}
