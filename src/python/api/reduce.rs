//! `irdump.reduce`.

use std::ffi::{CString, OsString};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeWarning, PyValueError};
use pyo3::prelude::*;

use super::{error, guarded};
use crate::api::output::Voice;
use crate::api::{self, OpenOptions, Reduce, Remote};
use crate::cli::progress::reduction_line;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Reduction>()?;
    module.add_function(wrap_pyfunction!(reduce, module)?)
}

/// Writes to `out` the smallest IR on which `test` exits as it does on `file`. Each `{}` in `test`
/// stands for the candidate's path, which otherwise comes last. After Ctrl-C, `out` has the best so far.
#[pyfunction]
#[pyo3(signature = (file, out, test, *, opt=None, timeout=None))]
fn reduce(
    py: Python,
    file: PathBuf,
    out: PathBuf,
    test: Vec<PathBuf>,
    opt: Option<PathBuf>,
    timeout: Option<f64>,
) -> PyResult<Reduction> {
    let limit = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero());
    let invalid = || PyValueError::new_err("timeout must be a number of seconds above zero");
    let timeout = timeout.map(|seconds| limit(seconds).ok_or_else(invalid)).transpose()?;
    let (remote, (warn, warnings)) = (Remote::default(), mpsc::channel());
    let options = OpenOptions::from_env().on_warning(move |it| _ = warn.send(it));
    let test = test.into_iter().map(OsString::from);
    let reduce = Reduce::new(file, out, test).opt(opt).timeout(timeout).remote(remote.clone());
    let result = guarded(py, move || {
        let work = std::thread::spawn(move || reduce.execute(&options, reduction_line()));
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
    })?;
    let api::Reduction { ops_before, ops, trials, seconds, outcome, tool, generic, .. } = result;
    Ok(Reduction { ops_before, ops, trials, seconds, outcome, tool, generic })
}

/// What `reduce` has achieved.
#[pyclass(frozen, get_all, module = "irdump")]
struct Reduction {
    ops_before: usize,
    ops: usize,
    trials: usize,
    seconds: f64,
    outcome: String,
    tool: String,
    generic: bool,
}

#[pymethods]
impl Reduction {
    fn __repr__(&self) -> String {
        format!("<Reduction from {} ops to {}>", self.ops_before, self.ops)
    }
}
