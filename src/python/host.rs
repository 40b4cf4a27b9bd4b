//! The debugger, as a script's `Host` object presents it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::debugger::{CommandError, PyNode};
use crate::api::debug::{Debugger, Error, Moment, Node};
use crate::api::output::printable;
use crate::api::{Addr, Host, HostMapping, HostThread};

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

impl Host for Script {
    fn architecture(&self) -> String {
        self.call("architecture", ())
    }

    fn read(&self, at: u64, buffer: &mut [u8]) -> bool {
        let len = buffer.len();
        let copy = |answer: &Bound<PyAny>| {
            let bytes = answer.cast::<PyBytes>()?.as_bytes();
            Ok((bytes.len() == len).then(|| buffer.copy_from_slice(bytes)).is_some())
        };
        self.try_call("read", (at, len), copy).unwrap_or(false)
    }

    fn files(&self) -> Vec<(PathBuf, u64)> {
        let files: Vec<(Vec<u8>, u64)> = self.call("files", ());
        files.into_iter().map(|(path, at)| (OsString::from_vec(path).into(), at)).collect()
    }

    fn mappings(&self) -> Vec<HostMapping> {
        let regions: Vec<(u64, u64, String, String)> = self.call("regions", ());
        let mapping = |(start, end, permissions, name): &(u64, u64, String, String)| {
            HostMapping::new(*start..*end, permissions, name)
        };
        regions.iter().map(mapping).collect()
    }

    fn threads(&self, registers: &[String]) -> Vec<HostThread> {
        let threads: Vec<ThreadReply> = self.call("threads", (registers.to_vec(),));
        let thread = |(id, values, signal): ThreadReply| match signal {
            Some((number, code, at)) => HostThread::new(id, values).with_signal(number, code, at),
            None => HostThread::new(id, values),
        };
        threads.into_iter().map(thread).collect()
    }

    fn register(&self, name: &str) -> Option<u64> {
        self.call("register", (name.to_owned(),))
    }

    fn interrupted(&self) -> bool {
        // The call itself lets Python raise the `KeyboardInterrupt` that is pending.
        let is_asked = self.call("interrupted", ());
        self.is_interrupted.fetch_or(is_asked, Ordering::Relaxed) || is_asked
    }
}

impl Debugger for Script {
    fn moment(&self) -> Option<Moment> {
        let (process, stop, others_run) = self.call::<Option<_>>("moment", ())?;
        Some(Moment { process, stop, others_run })
    }

    fn evaluate(&self, expression: &str) -> Result<Option<Node>, Error> {
        self.try_call("evaluate", (expression.to_owned(),), |node| {
            Ok(node.cast::<PyNode>().ok().map(|node| node.get().0.clone()))
        })
    }

    fn selected_thread(&self) -> Option<u32> {
        self.call("selected_thread", ())
    }

    fn frames(&self, tid: u32, limit: usize) -> Vec<(Addr, bool)> {
        let frames: Vec<(u64, bool)> = self.call("frames", (tid, limit));
        frames.into_iter().map(|(pc, is_inlined)| (Addr(pc), is_inlined)).collect()
    }

    fn add_breakpoint(&self, description: &str, is_watch: bool) -> Result<u32, Error> {
        let arguments = (description.to_owned(), is_watch);
        self.try_call("add_breakpoint", arguments, |number| number.extract())
    }

    fn set_helpers(&self, number: u32, addresses: &BTreeSet<Addr>) {
        let addresses: Vec<_> = addresses.iter().map(|at| at.0).collect();
        self.call::<Option<bool>>("set_helpers", (number, addresses));
    }

    fn is_ignored(&self, number: u32) -> bool {
        self.call("is_ignored", (number,))
    }

    fn is_stepping(&self) -> bool {
        self.call("is_stepping", ())
    }

    fn watch_words(&self, number: u32, words: &[Addr]) -> usize {
        self.call("watch_words", (number, words.iter().map(|at| at.0).collect::<Vec<_>>()))
    }

    fn end_watch(&self, number: u32) {
        self.call::<Option<bool>>("end_watch", (number,));
    }

    fn argument(&self, index: usize) -> Option<Addr> {
        self.call::<Option<u64>>("argument", (index,)).map(Addr)
    }

    fn has_colour(&self) -> bool {
        self.call("has_colour", ())
    }

    fn write(&self, text: &str) {
        self.call::<Option<bool>>("write", (text.to_owned(),));
    }

    fn warn(&self, line: &str) {
        self.call::<Option<bool>>("warn", (line.to_owned(),));
    }
}
