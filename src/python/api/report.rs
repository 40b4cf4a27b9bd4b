//! The command's answers, as Python sees them.

use pyo3::prelude::*;
use serde::Serialize;

use crate::api::{Fidelity, output};

/// What a command tells. `str` gives its text, and `data` or indexing its JSON.
#[pyclass(frozen, module = "irdump")]
pub struct Report {
    json: String,
    text: String,
    /// Whether it is complete, and its text holds no `<<...>>` mark.
    #[pyo3(get)]
    exact: bool,
    data: pyo3::sync::PyOnceLock<Py<PyAny>>,
}

impl Report {
    pub fn new(data: &impl Serialize, text: String, exact: bool) -> Self {
        let json = serde_json::to_string(data).unwrap_or_default();
        Self { json, text, exact, data: pyo3::sync::PyOnceLock::new() }
    }

    /// From the JSON and the text of a failure that another process has reported.
    pub fn of_failure(json: String, text: String) -> Self {
        let is_marked = text.split("<<").skip(1).any(|rest| rest.contains(">>"));
        Self { json, exact: !is_marked, text, data: pyo3::sync::PyOnceLock::new() }
    }

    pub fn of(report: &(impl output::Report + Serialize)) -> Self {
        let line = report.text();
        Self::new(report, line.text, line.fidelity == Fidelity::Exact)
    }
}

#[pymethods]
impl Report {
    /// What the command prints with `--json`, as a `dict`.
    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let parse = || py.import("json")?.call_method1("loads", (&self.json,)).map(Bound::unbind);
        Ok(self.data.get_or_try_init(py, parse)?.bind(py).clone())
    }

    fn __getitem__<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Bound<'py, PyAny>> {
        self.data(py)?.get_item(key)
    }

    fn __str__(&self) -> &str {
        &self.text
    }

    fn __repr__(&self) -> String {
        format!("<irdump.Report {}>", self.text.lines().next().unwrap_or_default())
    }
}
