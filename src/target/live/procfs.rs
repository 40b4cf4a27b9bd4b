//! What `/proc` says about a process.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::ARCH;
use crate::escape::printable;
pub use crate::target::maps::parse_maps;
use crate::target::maps::{hex, parse_mapping};
use crate::target::{Addr, Registers};

/// `/proc/ID/name`. Threads have such a directory too, though `/proc` does not list it.
pub fn path(id: u32, name: &str) -> PathBuf {
    format!("/proc/{id}/{name}").into()
}

/// The file's bytes, or none if the process has gone.
pub fn read(id: u32, name: &str) -> Vec<u8> {
    fs::read(path(id, name)).unwrap_or_default()
}

/// The fields of `status` that we use.
pub struct Status {
    /// Escaped.
    pub name: String,
    pub process: u32,
    pub parent: u32,
    pub exited: bool,
    /// The signals that wait for this thread, those that are ignored, and those with a handler.
    pending: u64,
    ignored: u64,
    handled: u64,
    pub tracer: u32,
    pub uid: u32,
    pub may_trace_any: bool,
}

impl Status {
    pub fn of(id: u32) -> Option<Self> {
        const CAP_SYS_PTRACE: u64 = 1 << 19;
        let bytes = read(id, "status");
        let text = String::from_utf8_lossy(&bytes);
        let field =
            |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let number = |name| field(name)?.split('\t').next()?.parse().ok();
        Some(Self {
            name: printable(field("Name:")?),
            process: number("Tgid:")?,
            parent: number("PPid:")?,
            pending: hex(field("SigPnd:")?.as_bytes())?,
            ignored: hex(field("SigIgn:")?.as_bytes())?,
            handled: hex(field("SigCgt:")?.as_bytes())?,
            exited: field("State:")?.starts_with(['Z', 'X']),
            tracer: number("TracerPid:")?,
            uid: number("Uid:")?,
            may_trace_any: hex(field("CapEff:")?.as_bytes())? & CAP_SYS_PTRACE != 0,
        })
    }

    pub fn is_pending(&self, signal: i32) -> bool {
        self.pending >> (signal - 1) & 1 != 0
    }

    pub fn ignores(&self, signal: i32) -> bool {
        self.ignored >> (signal - 1) & 1 != 0
    }

    pub fn has_handler(&self, signal: i32) -> bool {
        self.handled >> (signal - 1) & 1 != 0
    }
}

/// How far the Yama security module restricts ptrace, from 0 to 3.
pub fn yama_scope() -> u8 {
    let text = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    text.trim().parse().unwrap_or(0)
}

pub fn thread_ids(pid: u32) -> impl Iterator<Item = u32> {
    let entries = fs::read_dir(path(pid, "task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The stack pointer and pc of a thread that is blocked in the kernel.
pub fn blocked_registers(tid: u32) -> Option<Registers> {
    let line = read(tid, "syscall");
    let fields = line.trim_ascii().rsplit(|&byte| byte == b' ');
    let mut numbers = fields.map(|field| hex(field.strip_prefix(b"0x")?));
    let mut registers = Registers { pc: Addr(numbers.next()??), ..Registers::default() };
    registers.general[ARCH.stack_pointer()] = numbers.next()?;
    Some(registers)
}

/// The process's `/`, if it sees other files than we do.
pub fn foreign_root(id: u32) -> Option<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let differs = |name| identity(&path(id, name)) != identity(&Path::new("/proc/self").join(name));
    (differs("root") || differs("ns/mnt")).then(|| path(id, "root"))
}

/// The mappings that the process asked to keep out of its cores, such as a sanitizer's shadow.
pub fn undumpable(id: u32) -> Vec<Range<Addr>> {
    let mut current = None;
    let mut ranges = Vec::new();
    for line in read(id, "smaps").split(|&byte| byte == b'\n') {
        if let Some((mapping, _)) = parse_mapping(line) {
            current = Some(mapping.range);
        } else if let Some(flags) = line.strip_prefix(b"VmFlags:")
            && flags.split(|&byte| byte == b' ').any(|flag| flag == b"dd")
        {
            ranges.extend(current.take());
        }
    }
    ranges
}
