//! The debugger, as a script's `Host` object presents it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::debugger::{CommandError, PyNode};
use crate::debugger::{Debugger, Error, Moment};
use crate::escape::printable;
use crate::ir::Handle;
use crate::target::{Addr, Arch, FileOffset, Host, Mapping, Registers, Signal, Thread};

pub struct Script {
    host: Py<PyAny>,
    /// Set by Ctrl-C. All later requests of that call fail at once, which ends every loop.
    is_interrupted: AtomicBool,
}

impl Script {
    pub fn new(host: Py<PyAny>) -> Self {
        Self { host, is_interrupted: AtomicBool::new(false) }
    }

    pub fn begin_call(&self) {
        self.is_interrupted.store(false, Ordering::Relaxed);
    }

    fn try_call<T>(
        &self,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
        convert: impl FnOnce(&Bound<PyAny>) -> PyResult<T>,
    ) -> Result<T, Error> {
        let interrupted = || Error("interrupted".into());
        if self.is_interrupted.load(Ordering::Relaxed) {
            return Err(interrupted());
        }
        Python::attach(|py| {
            let answer = self.host.bind(py).call_method1(method, arguments);
            answer.and_then(|answer| convert(&answer)).map_err(|error| {
                if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                    self.is_interrupted.store(true, Ordering::Relaxed);
                    interrupted()
                } else if error.is_instance_of::<CommandError>(py) {
                    Error(error.value(py).to_string())
                } else {
                    Error(printable(format!("the debugger failed at `{method}`: {error}")))
                }
            })
        })
    }

    /// For requests whose failure is an answer too, if a poor one: the user is told.
    fn call<T: Default + for<'py> FromPyObjectOwned<'py>>(
        &self,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> T {
        let extract = |answer: &Bound<PyAny>| answer.extract().map_err(Into::into);
        self.try_call(method, arguments, extract).unwrap_or_else(|error| {
            let _ = self.try_call("warn", (error.0,), |_| Ok(()));
            T::default()
        })
    }
}

/// A thread's id, the values of the registers that were named, and its signal's number, code
/// and address.
type ThreadReply = (u32, Vec<Option<u64>>, Option<(i32, i32, u64)>);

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

impl Host for Script {
    fn read(&self, at: Addr, buffer: &mut [u8]) -> bool {
        let len = buffer.len();
        let copy = |answer: &Bound<PyAny>| {
            let bytes = answer.cast::<PyBytes>()?.as_bytes();
            Ok((bytes.len() == len).then(|| buffer.copy_from_slice(bytes)).is_some())
        };
        self.try_call("read", (at.0, len), copy).unwrap_or(false)
    }

    fn files(&self) -> Vec<(PathBuf, Addr)> {
        let files: Vec<(Vec<u8>, u64)> = self.call("files", ());
        files.into_iter().map(|(path, at)| (OsString::from_vec(path).into(), Addr(at))).collect()
    }

    fn regions(&self) -> Vec<Mapping> {
        let regions: Vec<(u64, u64, String, String)> = self.call("regions", ());
        let mapping = |(start, end, permissions, name): (u64, u64, String, String)| Mapping {
            range: Addr(start)..Addr(end),
            readable: permissions.contains('r'),
            writable: permissions.contains('w'),
            executable: permissions.contains('x'),
            file: name.starts_with('/').then(|| (name.into(), FileOffset::default())),
        };
        regions.into_iter().map(mapping).collect()
    }

    fn threads(&self, arch: Arch) -> Vec<Thread> {
        let threads: Vec<ThreadReply> = self.call("threads", (register_names(arch),));
        let thread = |(tid, values, signal): ThreadReply| {
            let value = |index: usize| values.get(index).copied().flatten();
            let general = std::array::from_fn(|number| value(number + 2));
            Some(Thread {
                tid,
                registers: Registers { pc: Addr(value(0)?), general },
                thread_pointer: value(1).map(Addr),
                signal: signal.map(|(number, code, at)| Signal::new(number, code, Addr(at))),
            })
        };
        threads.into_iter().filter_map(thread).collect()
    }

    fn thread_pointer(&self, arch: Arch) -> Option<Addr> {
        let name = register_names(arch).swap_remove(1);
        Addr(self.call::<Option<u64>>("register", (name,))?).non_null()
    }

    fn interrupted(&self) -> bool {
        // The call itself lets Python raise the `KeyboardInterrupt` that is pending.
        let is_asked = self.call("interrupted", ());
        self.is_interrupted.fetch_or(is_asked, Ordering::Relaxed) || is_asked
    }
}

impl Debugger for Script {
    fn moment(&self) -> Option<Moment> {
        let (process, stop) = self.call::<Option<_>>("moment", ())?;
        Some(Moment { process, stop })
    }

    fn architecture(&self) -> String {
        self.call("architecture", ())
    }

    fn evaluate(&self, expression: &str) -> Result<Option<Handle>, Error> {
        self.try_call("evaluate", (expression.to_owned(),), |node| {
            Ok(node.cast::<PyNode>().ok().map(|node| node.get().0.handle))
        })
    }

    fn write(&self, text: &str) {
        self.call::<Option<bool>>("write", (text.to_owned(),));
    }

    fn warn(&self, line: &str) {
        self.call::<Option<bool>>("warn", (line.to_owned(),));
    }
}
