//! A location, as Python sees it.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use crate::api::FilePosition;

/// It becomes an `irdump.Location`. That is a kind of `str`, which only Python itself can define.
#[derive(Clone, PartialEq, Hash)]
pub struct Location(pub String, pub Option<FilePosition>);

impl<'py> IntoPyObject<'py> for Location {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let location = CLASS.import(py, "irdump._location", "Location")?.call1((self.0,))?;
        if let Some(FilePosition { file, line, column }) = self.1 {
            location.setattr("file", file)?;
            location.setattr("line", line)?;
            location.setattr("column", column)?;
        }
        Ok(location)
    }
}
