//! The Python extension, `_irdump`. It converts values and decides nothing.
//!
//! One abi3 build serves every Python from 3.9 on, and links to none, so the debuggers load
//! it into whichever they embed.

mod api;
mod debugger;
mod host;

use pyo3::prelude::*;

#[pymodule]
fn _irdump(module: &Bound<PyModule>) -> PyResult<()> {
    crate::cli::logging::start(0);
    api::register(module)?;
    debugger::register(module)
}
