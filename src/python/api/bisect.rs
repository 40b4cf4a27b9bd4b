//! `irdump.bisect`.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyMapping;

use super::attend::{attend, time_limit};
use super::launch::CommandLine;
use super::report::Report;
use crate::api::Bisect;
use crate::cli::progress::trial_line;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(bisect, module)?)
}

/// Finds the first rewrite, or else step, after which `test` fails. Files are written only if `folder`
/// is given. As for `subprocess`, `env` replaces the environment.
#[pyfunction]
#[pyo3(signature = (test, *, folder=None, timeout=None, env=None))]
fn bisect(
    py: Python,
    test: Vec<PathBuf>,
    folder: Option<PathBuf>,
    timeout: Option<f64>,
    env: Option<Bound<PyMapping>>,
) -> PyResult<Report> {
    let test = CommandLine::new(test.into_iter().map(OsString::from).collect(), env)?.command();
    let bisect = Bisect::new(test).folder(folder).timeout(time_limit(timeout)?);
    let result = attend(py, |options, remote| bisect.remote(remote).execute(options, trial_line))?;
    Ok(Report::new(&result, result.to_string(), true))
}
