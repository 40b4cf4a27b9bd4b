//! Stepping a command, as Python sees it.
//!
//! Each event lends a `Process` of its own, which the next event closes. So an op that is kept
//! from an earlier one raises an error, and never reads what has taken its place.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyMapping;

use super::ir::Operation;
use super::{Error, Process, error, guarded, lock};
use crate::api::{self, EventKind, OpenOptions};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Launch>()?;
    module.add_class::<Event>()?;
    module.add_function(wrap_pyfunction!(launch, module)?)
}

/// A command as Python gives it, with the whole of its environment if that is not this process's.
pub struct CommandLine {
    words: Vec<OsString>,
    env: Option<Vec<(OsString, OsString)>>,
}

impl CommandLine {
    pub fn new(words: Vec<OsString>, env: Option<Bound<PyMapping>>) -> PyResult<Self> {
        if words.is_empty() {
            return Err(PyValueError::new_err("the command is empty"));
        }
        Ok(Self { words, env: env.map(|env| env.items()?.extract()).transpose()? })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        if let Some(env) = &self.env {
            // Unlike `env_clear`, this shows in a command that is copied to be run again.
            std::env::vars_os().for_each(|(name, _)| _ = command.env_remove(name));
            command.envs(env.iter().cloned());
        }
        command
    }
}

/// Starts a command, which runs only while the result is asked for its next event. As for
/// `subprocess`, `env` replaces the environment.
#[pyfunction]
#[pyo3(signature = (command, *, patterns=false, env=None))]
fn launch(
    py: Python,
    command: Vec<OsString>,
    patterns: bool,
    env: Option<Bound<PyMapping>>,
) -> PyResult<Launch> {
    let command = CommandLine::new(command, env)?.command();
    let current = Process::new(py, OpenOptions::from_env(), |options| {
        api::Process::launch(command, options)
    })?;
    Ok(Launch { current, patterns, returncode: None })
}

/// A command, as an iterator of its events.
#[pyclass(module = "irdump")]
struct Launch {
    current: Process,
    /// Whether patterns have events, from the next one on.
    #[pyo3(get, set)]
    patterns: bool,
    /// As `subprocess` gives it, once the command has ended.
    #[pyo3(get)]
    returncode: Option<i32>,
}

#[pymethods]
impl Launch {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> PyResult<Option<Event>> {
        let Some(shared) = lock(&self.current.inner).take() else { return Ok(None) };
        let mut process = Arc::try_unwrap(shared).map_err(|shared| {
            *lock(&self.current.inner) = Some(shared);
            Error::new_err("another thread is still reading the last event")
        })?;
        process.follow_patterns(self.patterns);
        let Some(event) = guarded(py, || process.resume().map_err(error))? else {
            self.returncode = process
                .exit_status()
                .and_then(|it| it.code().or(it.signal().map(|signal| -signal)));
            return Ok(None);
        };
        self.current.inner = Arc::new(Mutex::new(Some(Arc::new(process))));
        let process = self.current.clone();
        let op = process.with(py, |stop| Ok(event.operation(stop).map(|op| process.handle(op))))?;
        Ok(Some(Event {
            kind: match event.kind {
                EventKind::PassBegins => "pass-begins",
                EventKind::PassEnds => "pass-ends",
                EventKind::PatternBegins => "pattern-begins",
                EventKind::PatternEnds => "pattern-ends",
                EventKind::Error => "error",
                EventKind::Fault => "fault",
            },
            name: event.name,
            succeeded: event.succeeded,
            thread: event.thread,
            op: op.map(|op| Py::new(py, Operation(op))).transpose()?,
            process: Py::new(py, process)?,
        }))
    }

    /// Kills the command, unless it has ended.
    fn close(&self, py: Python) {
        let process = lock(&self.current.inner).take();
        py.detach(|| drop(process));
    }

    fn __repr__(&self) -> String {
        match self.returncode {
            Some(code) => format!("<irdump.Launch, ended with {code}>"),
            None if lock(&self.current.inner).is_some() => "<irdump.Launch, paused>".into(),
            None => "<irdump.Launch, closed>".into(),
        }
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<pyo3::types::PyTuple>) {
        self.close(py);
    }
}

/// What a launched command has stopped for. Its `op` and `process` last until the next.
#[pyclass(frozen, get_all, module = "irdump")]
struct Event {
    kind: &'static str,
    name: Option<String>,
    succeeded: Option<bool>,
    thread: u32,
    op: Option<Py<Operation>>,
    process: Py<Process>,
}

#[pymethods]
impl Event {
    fn __repr__(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let failed = if self.succeeded == Some(false) { ", failed" } else { "" };
        format!("<irdump.Event {}{name}{failed}>", self.kind)
    }
}
