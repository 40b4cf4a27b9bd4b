//! `irdump.reduce`.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

use super::attend::{attend, time_limit};
use crate::api::{self, Reduce};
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
    let test = test.into_iter().map(OsString::from);
    let reduce = Reduce::new(file, out, test).opt(opt).timeout(time_limit(timeout)?);
    let result =
        attend(py, |options, remote| reduce.remote(remote).execute(options, reduction_line()))?;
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
