//! A core's notes: threads, signal, mapped files. A pure function of bytes.

use std::path::PathBuf;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::NoteIterator;

use crate::target::discover::{MAX_PATH, MappedFile};
use crate::target::linux::{self, Auxv, field, words};
use crate::target::locate::split_deleted;
use crate::target::{Addr, Arch, FileOffset, Signal, Thread};

/// What the notes say. Its size is bounded by a small multiple of theirs.
#[derive(Debug, Default)]
pub struct Notes {
    pub threads: Vec<Thread>,
    pub pid: Option<u32>,
    /// The first 80 bytes of the command line, with spaces between the arguments.
    pub short_command_line: Vec<u8>,
    /// All of it, which only a minidump has.
    pub command_line: Option<Vec<Vec<u8>>>,
    pub auxv: Auxv,
    pub signature_bits: Option<u64>,
    /// A minidump's own list, which makes up for the modules' first pages.
    pub modules: Vec<ListedModule>,
    /// Sorted, and without overlaps.
    pub files: Vec<MappedFile>,
}

#[derive(Debug)]
pub struct ListedModule {
    pub header: Addr,
    pub path: PathBuf,
    pub build_id: Option<Vec<u8>>,
}

/// Two words: the authentication bits of pointers to data, and of pointers to code.
const NT_ARM_PAC_MASK: elf::NoteType = elf::NoteType(0x406);

impl Notes {
    /// Adds what one `PT_NOTE` segment holds, up to its first malformed note.
    pub fn read(&mut self, arch: Arch, segment: &[u8]) {
        let Ok(notes) = NoteIterator::<FileHeader64<LE>>::new(LE, 4, segment) else { return };
        for note in notes.map_while(Result::ok) {
            let bytes = note.desc();
            match (note.name(), note.n_type(LE)) {
                (b"CORE", elf::NT_PRSTATUS) => self.add_thread(arch, bytes),
                (b"CORE", elf::NT_PRPSINFO) => self.set_process(bytes),
                (b"CORE", elf::NT_SIGINFO) => self.refine_signal(bytes),
                (b"CORE", elf::NT_AUXV) => self.auxv = Auxv::parse(bytes),
                (b"CORE", elf::NT_FILE) => self.files = mapped_files(bytes).unwrap_or_default(),
                (b"LINUX", elf::NT_ARM_TLS) => {
                    if let Some(thread) = self.threads.last_mut() {
                        thread.thread_pointer = words(bytes).next().map(Addr);
                    }
                }
                (b"LINUX", NT_ARM_PAC_MASK) => self.signature_bits = words(bytes).nth(1),
                _ => {}
            }
        }
    }

    /// Reads an `elf_prstatus`.
    fn add_thread(&mut self, arch: Arch, status: &[u8]) {
        let parse = || {
            let number = i32::from(i16::from_le_bytes(field(status, 12)?));
            let tid = u32::from_le_bytes(field(status, 32)?);
            let (registers, thread_pointer) = linux::user_registers(arch, status.get(112..)?)?;
            // Every thread repeats the first one's signal. SIGSTOP is only gcore attaching.
            let signalled = self.threads.is_empty() && number > 0 && number != libc::SIGSTOP;
            let signal = signalled.then_some(Signal { number, code: 0, address: None });
            Some(Thread { tid, registers, thread_pointer, signal })
        };
        let thread = parse();
        self.threads.extend(thread);
    }

    /// Reads an `elf_prpsinfo`.
    fn set_process(&mut self, info: &[u8]) {
        self.pid = field(info, 24).map(u32::from_le_bytes);
        let arguments = field::<80>(info, 56).unwrap_or([0; 80]);
        self.short_command_line = arguments.into_iter().take_while(|&byte| byte != 0).collect();
    }

    fn refine_signal(&mut self, siginfo: &[u8]) {
        if let Some(Thread { signal: Some(signal), .. }) = self.threads.last_mut()
            && let Some(full) = Signal::from_siginfo(siginfo)
            && full.number == signal.number
        {
            *signal = full;
        }
    }
}

/// `NT_FILE`: a count, a page size, a (start, end, page) triple for each file, then their names.
fn mapped_files(note: &[u8]) -> Option<Vec<MappedFile>> {
    let count = u64::from_le_bytes(field(note, 0)?);
    let page_size = u64::from_le_bytes(field(note, 8)?);
    let table_size = usize::try_from(count).ok()?.checked_mul(24)?;
    let (table, names) = note.get(16..)?.split_at_checked(table_size)?;
    let entries = table.chunks_exact(24).zip(names.split(|&byte| byte == 0));
    let files = entries
        .filter_map(|(entry, name)| {
            let mut entry = words(entry);
            let range = Addr(entry.next()?)..Addr(entry.next()?);
            let offset = FileOffset(entry.next()?.checked_mul(page_size)?);
            let (path, deleted) = split_deleted(name);
            (!range.is_empty() && path.as_os_str().len() <= MAX_PATH).then_some(MappedFile {
                range,
                offset,
                path,
                deleted,
            })
        })
        .collect();
    Some(without_overlaps(files))
}

/// Sorted by address.
pub fn without_overlaps(mut files: Vec<MappedFile>) -> Vec<MappedFile> {
    files.sort_by_key(|file| file.range.start);
    files.dedup_by(|next, kept| next.range.start < kept.range.end);
    files
}
