//! A process that a debugger controls, and lends.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Error, ErrorKind, Result};
use crate::target::{self, Addr, Arch, FileOffset, Mapping, Registers, Signal, Thread};

/// A debugger, for [`Process::hosted`](super::Process::hosted).
///
/// It is only ever called on the thread that called into this library. Memory and the list of
/// files are enough to print an object whose address is known. Finding roots needs the mappings,
/// a crash report needs the threads, and a dialect's printer needs a thread pointer.
pub trait Host: Send + Sync {
    /// The instruction set, in any usual spelling: `i386:x86-64`, `x86_64`, `aarch64`, `arm64`.
    fn architecture(&self) -> String;

    /// Fills all of `buffer` from `address`, and returns whether it could.
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool;

    /// The executable and then each loaded library: its file, and any address inside it.
    fn files(&self) -> Vec<(PathBuf, u64)>;

    /// The address space.
    fn mappings(&self) -> Vec<HostMapping> {
        Vec::new()
    }

    /// The stopped threads, the one of interest first, with the values of the named `registers`.
    fn threads(&self, registers: &[String]) -> Vec<HostThread> {
        let _ = registers;
        Vec::new()
    }

    /// A register of any one thread.
    fn register(&self, name: &str) -> Option<u64> {
        *self.threads(&[name.into()]).first()?.registers.first()?
    }

    /// Whether the user has asked to stop. What a call returns after that must be thrown away,
    /// and [`Process::forget_files`](super::Process::forget_files) called.
    fn interrupted(&self) -> bool {
        false
    }
}

/// One range of a [`Host`]'s address space.
#[derive(Clone, Debug)]
pub struct HostMapping(Mapping);

impl HostMapping {
    /// Takes `permissions` and `name` as `/proc/PID/maps` spells them, such as `rw-p` and `[heap]`.
    pub fn new(range: Range<u64>, permissions: &str, name: &str) -> Self {
        Self(Mapping {
            range: Addr(range.start)..Addr(range.end),
            readable: permissions.contains('r'),
            writable: permissions.contains('w'),
            executable: permissions.contains('x'),
            file: name.starts_with('/').then(|| (name.into(), FileOffset::default())),
        })
    }
}

/// One of a [`Host`]'s threads.
#[derive(Clone, Debug)]
pub struct HostThread {
    id: u32,
    registers: Vec<Option<u64>>,
    signal: Option<Signal>,
}

impl HostThread {
    /// `registers` are those that were asked for, in order, with `None` for one that is unknown.
    pub fn new(id: u32, registers: Vec<Option<u64>>) -> Self {
        Self { id, registers, signal: None }
    }

    /// Says that it is taking a signal, with `si_signo`, `si_code` and `si_addr`.
    #[must_use]
    pub fn with_signal(self, number: i32, code: i32, address: u64) -> Self {
        Self { signal: Some(Signal::new(number, code, Addr(address))), ..self }
    }
}

/// A [`Host`], in the terms of the `target` layer.
pub(super) struct Adapter(pub Arc<dyn Host>);

impl Adapter {
    pub fn arch(&self) -> Result<Arch> {
        match self.0.architecture() {
            name if name.contains("x86-64") || name.contains("x86_64") => Ok(Arch::X86_64),
            name if name.starts_with("aarch64") || name.starts_with("arm64") => Ok(Arch::AArch64),
            name => {
                let why = format!("irdump reads x86-64 and AArch64 programs, not {name}");
                Err(Error::new(ErrorKind::Open, why))
            }
        }
    }
}

/// The pc, the thread pointer, then the general registers in DWARF's order.
fn register_names(arch: Arch) -> Vec<String> {
    let names = match arch {
        Arch::X86_64 => {
            "rip fs_base rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15".into()
        }
        Arch::AArch64 => {
            format!("pc tpidr {} sp", (0..31).map(|n| format!("x{n} ")).collect::<String>())
        }
    };
    names.split_whitespace().map(String::from).collect()
}

impl target::Host for Adapter {
    fn read(&self, at: Addr, buffer: &mut [u8]) -> bool {
        self.0.read(at.0, buffer)
    }

    fn files(&self) -> Vec<(PathBuf, Addr)> {
        self.0.files().into_iter().map(|(path, at)| (path, Addr(at))).collect()
    }

    fn regions(&self) -> Vec<Mapping> {
        self.0.mappings().into_iter().map(|mapping| mapping.0).collect()
    }

    fn threads(&self, arch: Arch) -> Vec<Thread> {
        let thread = |HostThread { id, registers, signal }| {
            let value = |index: usize| registers.get(index).copied().flatten();
            let general = std::array::from_fn(|number| value(number + 2));
            let registers = Registers { pc: Addr(value(0)?), general };
            Some(Thread { tid: id, registers, thread_pointer: value(1).map(Addr), signal })
        };
        self.0.threads(&register_names(arch)).into_iter().filter_map(thread).collect()
    }

    fn thread_pointer(&self, arch: Arch) -> Option<Addr> {
        Addr(self.0.register(&register_names(arch)[1])?).non_null()
    }

    fn interrupted(&self) -> bool {
        self.0.interrupted()
    }
}
