//! A stopped process: its memory, mappings, modules and threads.
//!
//! [`Target`] is the one interface through which everything else sees a process, be it a
//! core file, a live pid or a debugger's inferior. It is read-only and stands for a single
//! instant, so whatever was read from it may be cached for as long as it lives. Nothing here
//! knows about MLIR.

mod address;
mod cache;
mod corefile;
mod debuginfod;
mod discover;
mod embedded;
mod error;
mod file;
mod hosted;
mod image;
mod linux;
pub mod live;
mod locate;
mod maps;
mod memory;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod window;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::embedded::{Aligned, relocated};
pub use address::{Addr, FileOffset, LinkAddr, intersect};
pub use cache::BlockCache;
#[cfg(fuzzing)]
pub use corefile::Headers;
pub use corefile::{Codec, Core, open_core};
pub use debuginfod::{Artifact, Debuginfod};
pub use error::{AttachError, MissingFile, OpenError};
pub use file::ModuleFile;
pub use hosted::{Host, Hosted, Loaded};
pub use image::{Image, Load, PAGE};
pub use live::attach;
pub use locate::{DEBUG_ROOT, Search, build_id_path, package_path, under};
pub use memory::Fault;
pub use window::Window;

use crate::message::Message;

/// How much [`Target::stream`] reads at a time: little enough to stay in the processor's cache.
const STREAM_BLOCK: usize = 128 << 10;

/// How a result says that [`Target::is_truncated`].
pub const TRUNCATED: &str = "the core is truncated";

/// A process at one instant.
pub trait Target: Send + Sync {
    /// The bytes from `at` to the end of the run that holds it (a segment, or a cached
    /// block). Never empty. This is the hot path: it must not lock or allocate on a hit.
    fn chunk(&self, at: Addr) -> Result<&[u8], Fault>;

    /// [`chunk`](Self::chunk), with as much of what comes before it as is at hand, and its start.
    fn run(&self, at: Addr) -> Result<(Addr, &[u8]), Fault> {
        Ok((at, self.chunk(at)?))
    }

    /// Hands `visit` the readable parts of `range`, in order, keeping none of them in memory
    /// afterwards. For bulk work such as large constants. Stops when `visit` returns
    /// false. Parts that touch are not merged, so a caller must cope with any split.
    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool);

    /// [`stream`](Self::stream) for searches: it may also skip parts that are known to be all
    /// zero, such as the holes of a sparse core, and what the process keeps out of its cores.
    fn scan(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.stream(range, visit);
    }

    /// Appends the bytes of many small ranges to `out`. Returns whether all could be read.
    fn copy_ranges(&self, ranges: &[Range<Addr>], out: &mut Vec<u8>) -> bool {
        ranges.iter().all(|range| {
            let end = out.len() + (range.end - range.start) as usize;
            self.stream(range.clone(), &mut |_, bytes| {
                out.extend_from_slice(bytes);
                true
            });
            out.len() == end
        })
    }

    /// Whether threads other than the caller's may read. A debugger's API forbids it.
    fn allows_threads(&self) -> bool {
        true
    }

    /// Whether the user asked to stop, or there is no more to read. Long loops poll this.
    fn interrupted(&self) -> bool {
        false
    }

    /// Whether the process has gone since it was stopped, so that reads may have failed for that.
    fn has_ended(&self) -> bool {
        false
    }

    /// The instruction set.
    fn arch(&self) -> Arch;

    /// The address space, sorted and without overlaps.
    fn mappings(&self) -> &[Mapping];

    /// The executable, then the shared libraries.
    fn modules(&self) -> &[Module];

    /// Whether it is a core that ends before it should.
    fn is_truncated(&self) -> bool {
        false
    }

    /// The threads; the one that took the signal, if any, comes first.
    fn threads(&self) -> &[Thread];

    /// The thread pointer of any one thread. A debugger knows it without visiting them all.
    fn thread_pointer(&self) -> Option<Addr> {
        self.threads().iter().find_map(|thread| thread.thread_pointer?.non_null())
    }

    /// The bits of a return address that hold an AArch64 authentication code, if it says.
    fn signature_bits(&self) -> Option<u64> {
        None
    }

    /// What is known about the process as a whole.
    fn process(&self) -> &ProcessInfo;

    /// [`ProcessInfo::warnings`], and what reading has found amiss since.
    fn warnings(&self) -> Vec<Message> {
        self.process().warnings.clone()
    }

    /// The directory that stands for the process's `/`, if that is not this machine's: the
    /// sysroot, a bundle's contents, or a container's root. Look for debug files there first.
    fn root(&self) -> Option<&Path> {
        None
    }
}

/// The instruction sets that can be read. All are 64-bit and little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    AArch64,
}

impl Arch {
    /// The stack pointer's index in [`Registers::general`].
    pub const fn stack_pointer(self) -> usize {
        match self {
            Self::X86_64 => 7,
            Self::AArch64 => 31,
        }
    }

    /// The address that `pointer` leads to. AArch64 ignores the top byte, where allocators keep tags.
    pub const fn untagged(self, pointer: Addr) -> Addr {
        match self {
            Self::X86_64 => pointer,
            Self::AArch64 => Addr(pointer.0 << 8 >> 8),
        }
    }
}

/// One range of the address space.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub range: Range<Addr>,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    /// The file behind it, under the name that the process knew. `None` for heap and stacks.
    pub file: Option<(PathBuf, FileOffset)>,
}

/// A loaded executable or shared library.
#[derive(Clone, Debug)]
pub struct Module {
    /// The name that the process knew.
    pub path: PathBuf,
    /// From its lowest to its highest address, `.bss` included.
    pub range: Range<Addr>,
    /// Runtime address minus link-time address.
    pub bias: u64,
    /// As found in the target's memory.
    pub build_id: Option<Vec<u8>>,
    /// The matching file on this machine, or why there is none.
    pub file: Result<Arc<ModuleFile>, MissingFile>,
}

impl Module {
    /// Where a link-time address of this module lies in the process.
    pub fn to_runtime(&self, addr: LinkAddr) -> Addr {
        Addr(addr.0.wrapping_add(self.bias))
    }

    /// The link-time address of a runtime address in this module.
    pub fn to_link(&self, addr: Addr) -> LinkAddr {
        LinkAddr(addr.0.wrapping_sub(self.bias))
    }
}

/// One thread, as it stopped.
#[derive(Clone, Debug)]
pub struct Thread {
    pub tid: u32,
    pub registers: Registers,
    /// The base of its thread-local storage: `fs_base`, or `tpidr_el0`.
    pub thread_pointer: Option<Addr>,
    /// The signal that it was taking.
    pub signal: Option<Signal>,
}

/// The general registers.
#[derive(Clone, Debug, Default)]
pub struct Registers {
    pub pc: Addr,
    /// Indexed by DWARF register number; `None` where the value is lost.
    pub general: [Option<u64>; 32],
}

/// The parts of a `siginfo_t` that tell why.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub number: i32,
    pub code: i32,
    /// The faulting address, for the signals that have one.
    pub address: Option<Addr>,
}

/// Facts about the whole process.
#[derive(Clone, Debug, Default)]
pub struct ProcessInfo {
    pub pid: Option<u32>,
    pub command_line: Vec<Vec<u8>>,
    /// Whether only the start of the command line is known.
    pub is_command_line_cut: bool,
    /// What the user should know about how complete this target is, one line each.
    pub warnings: Vec<Message>,
}
