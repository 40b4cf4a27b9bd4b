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
    /// Masks of signals. Not every kernel has them: gVisor does not.
    pub blocked: Option<u64>,
    ignored: Option<u64>,
    handled: Option<u64>,
    /// Zero if it has none.
    pub tracer: Option<u32>,
    pub uid: Option<u32>,
    pub may_trace_any: bool,
}

impl Status {
    /// `None` if the thread has gone.
    pub fn of(id: u32) -> Option<Self> {
        const CAP_SYS_PTRACE: u64 = 1 << 19;
        let bytes = read(id, "status");
        let text = String::from_utf8_lossy(&bytes);
        let field =
            |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let number = |name| field(name)?.split('\t').next()?.parse().ok();
        let mask = |name| hex(field(name)?.as_bytes());
        Some(Self {
            name: printable(field("Name:").unwrap_or_default()),
            process: number("Tgid:")?,
            parent: number("PPid:")?,
            blocked: mask("SigBlk:"),
            ignored: mask("SigIgn:"),
            handled: mask("SigCgt:"),
            exited: field("State:")?.starts_with(['Z', 'X']),
            tracer: number("TracerPid:"),
            uid: number("Uid:"),
            may_trace_any: mask("CapEff:").is_some_and(|it| it & CAP_SYS_PTRACE != 0),
        })
    }

    pub fn ignores(&self, signal: i32) -> Option<bool> {
        Some(self.ignored? >> (signal - 1) & 1 != 0)
    }

    pub fn has_handler(&self, signal: i32) -> Option<bool> {
        Some(self.handled? >> (signal - 1) & 1 != 0)
    }

    /// The name and id of the process that traces it.
    pub fn traced_by(&self) -> Option<(String, u32)> {
        let tracer = self.tracer.filter(|&tracer| tracer != 0)?;
        Some((Self::of(tracer).map(|status| status.name).unwrap_or_default(), tracer))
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
