//! Writes a core of a process that is held, as the kernel would have. x86-64 only.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use object::elf;

use super::{UserRegs, procfs};
use crate::target::{Mapping, PAGE, Target, Thread};

const FILE_HEADER: u64 = 64;
const PROGRAM_HEADER: u64 = 56;

/// A file with no name, in which untouched memory is a hole.
pub fn dump_core(target: &dyn Target, pid: u32) -> io::Result<File> {
    let tid = target.threads().first().map_or(pid, |thread| thread.tid);
    let (mappings, notes) = (target.mappings(), notes(target, pid, tid));
    let count = u16::try_from(mappings.len() + 1).map_err(io::Error::other)?;
    let notes_at = FILE_HEADER + u64::from(count) * PROGRAM_HEADER;
    let kinds = u64::from(elf::ET_CORE.0) | u64::from(elf::EM_X86_64.0) << 16 | 1 << 32;
    let sizes = FILE_HEADER << 32 | PROGRAM_HEADER << 48;
    let identity = u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0");
    let mut headers = vec![identity, 0, kinds, 0, FILE_HEADER, 0, sizes, count.into()];
    headers.extend([elf::PT_NOTE.0.into(), notes_at, 0, 0, notes.len() as u64, 0, 4]);

    let (file, undumpable) = (tempfile::tempfile()?, procfs::undumpable(tid));
    let mut offset = (notes_at + notes.len() as u64).next_multiple_of(PAGE);
    for (index, mapping) in mappings.iter().enumerate() {
        let (start, size) = (mapping.range.start, mapping.range.end - mapping.range.start);
        let is_kept = mapping.readable && !undumpable.contains(&mapping.range);
        let saved = if is_kept { saved_size(mapping, mappings.get(index + 1)) } else { 0 };
        let mut written = Ok(());
        target.scan(start..start + saved, &mut |at, bytes| {
            written = file.write_all_at(bytes, offset + (at - start));
            written.is_ok()
        });
        written?;
        let rights = [mapping.readable, mapping.writable, mapping.executable];
        let rights = rights.into_iter().fold(0, |bits, has| bits << 1 | u64::from(has));
        headers.extend([
            u64::from(elf::PT_LOAD.0) | rights << 32,
            offset,
            start.0,
            0,
            saved,
            size,
            PAGE,
        ]);
        offset += saved;
    }
    file.write_all_at(&[bytes_of(headers), notes].concat(), 0)?;
    file.set_len(offset)?;
    Ok(file)
}

/// Of what a file holds too, only the first page is saved, which identifies the file.
fn saved_size(mapping: &Mapping, next: Option<&Mapping>) -> u64 {
    let size = mapping.range.end - mapping.range.start;
    let Some((path, offset)) = mapping.file.as_ref().filter(|_| !mapping.writable) else {
        return size;
    };
    // What the dynamic linker has relocated, and then protected, lies just before the data.
    let is_data =
        |next: &Mapping| next.writable && next.file.as_ref().is_some_and(|it| it.0 == *path);
    match next.is_some_and(is_data) && !mapping.executable || !path.is_file() {
        true => size,
        false => PAGE * u64::from(offset.0 == 0),
    }
}

fn notes(target: &dyn Target, pid: u32, tid: u32) -> Vec<u8> {
    let mut notes = Vec::new();
    let mut add = |kind: elf::NoteType, contents: &[u8]| {
        notes.extend([5, contents.len() as u32, kind.0].into_iter().flat_map(u32::to_le_bytes));
        notes.extend([b"CORE\0\0\0\0", contents].concat());
        notes.resize(notes.len().next_multiple_of(4), 0);
    };
    let command = target.process().command_line.join(&b' ');
    let name = procfs::read(pid, "comm");
    let (name, command) = (name.trim_ascii_end(), &command[..command.len().min(79)]);
    add(elf::NT_PRPSINFO, &record(136, &[(24, &pid.to_le_bytes()), (40, name), (56, command)]));
    for thread in target.threads() {
        add(elf::NT_PRSTATUS, &status(thread));
        if let Some(signal) = thread.signal {
            let (number, code) = (signal.number.to_le_bytes(), signal.code.to_le_bytes());
            let address = signal.address.unwrap_or_default().0.to_le_bytes();
            add(elf::NT_SIGINFO, &record(128, &[(0, &number), (8, &code), (16, &address)]));
        }
    }
    add(elf::NT_AUXV, &procfs::read(tid, "auxv"));
    let files = target.mappings().iter().filter_map(|it| Some((&it.range, it.file.as_ref()?)));
    let ranges = files
        .clone()
        .flat_map(|(range, (_, offset))| [range.start.0, range.end.0, offset.0 / PAGE]);
    let table = bytes_of([files.clone().count() as u64, PAGE].into_iter().chain(ranges));
    let names = files.flat_map(|(_, (path, _))| [path.as_os_str().as_bytes(), b"\0"].concat());
    add(elf::NT_FILE, &table.into_iter().chain(names).collect::<Vec<_>>());
    notes
}

/// An `elf_prstatus`, of the thread as it would be without breakpoints and probes.
fn status(thread: &Thread) -> Vec<u8> {
    const REGISTERS: usize = 112;
    let signal = thread.signal.map_or(0, |signal| signal.number).to_le_bytes();
    let registers = UserRegs::of(thread.tid).map(|it| it.with_general(&thread.registers).bytes());
    let (tid, registers) = (thread.tid.to_le_bytes(), registers.unwrap_or_default());
    record(336, &[(0, &signal), (12, &signal), (32, &tid), (REGISTERS, &registers)])
}

/// `size` bytes, which are zero but for these fields at their offsets.
fn record(size: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; size];
    for &(offset, field) in fields {
        bytes[offset..].iter_mut().zip(field).for_each(|(byte, value)| *byte = *value);
    }
    bytes
}

fn bytes_of(words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}
