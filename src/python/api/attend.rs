//! Long work that runs commands, with its warnings and Ctrl-C as Python has them.

use std::ffi::CString;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeWarning, PyValueError};
use pyo3::prelude::*;

use super::{error, guarded};
use crate::api::output::Voice;
use crate::api::{self, OpenOptions, Remote};

pub fn time_limit(seconds: Option<f64>) -> PyResult<Option<Duration>> {
    let limit = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero());
    let invalid = || PyValueError::new_err("timeout must be a number of seconds above zero");
    seconds.map(|seconds| limit(seconds).ok_or_else(invalid)).transpose()
}

/// Runs `work` on another thread. Ctrl-C cancels its `Remote`, and is raised once it has ended.
pub fn attend<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&OpenOptions, Remote) -> api::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (remote, (warn, warnings)) = (Remote::default(), mpsc::channel());
    let options = OpenOptions::from_env().on_warning(move |it| _ = warn.send(it));
    guarded(py, move || {
        let theirs = remote.clone();
        let work = std::thread::spawn(move || work(&options, theirs));
        // Only this thread can run Python's signal handlers. The warnings end when the work does.
        let attended = loop {
            let warning = match warnings.recv_timeout(Duration::from_millis(100)) {
                Err(RecvTimeoutError::Disconnected) => break Ok(()),
                warning => warning.ok().map(|it| it.0.spelled(Voice::Python)),
            };
            let attend = |py: Python| {
                if let Some(text) = warning {
                    PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &CString::new(text)?, 1)?;
                }
                py.check_signals()
            };
            if let Err(raised) = Python::attach(attend) {
                remote.cancel();
                break Err(raised);
            }
        };
        let result = work.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        attended.and(result.map_err(error))
    })
}
