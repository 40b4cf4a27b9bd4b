//! What the helper process of `irdump.record()` runs. A process cannot trace itself.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use pyo3::prelude::*;

use super::report::Report;
use super::{error, guarded};
use crate::api::trace::TraceOptions;
use crate::api::{OpenOptions, Remote, Run};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(follow, module)?)?;
    module.add_function(wrap_pyfunction!(report, module)?)
}

/// Its JSON and its text.
type Failure = (String, String);

/// Follows a process until standard input has a byte or ends. It writes an empty line once it has
/// attached. Returns the failures and the warnings.
#[pyfunction]
fn follow(
    py: Python,
    pid: u32,
    trace: Option<PathBuf>,
    patterns: bool,
    folder: Option<PathBuf>,
    reduce: bool,
) -> PyResult<(Vec<Failure>, Vec<String>)> {
    guarded(py, || {
        let (remote, (sender, warnings)) = (Remote::default(), std::sync::mpsc::channel());
        let later = remote.clone();
        remote.when_attached(move || {
            // If either fails, nobody is left to record for.
            let _ = writeln!(io::stdout()).and_then(|()| io::stdin().read(&mut [0]));
            later.let_go();
        })?;
        let options = OpenOptions::from_env().on_warning(move |it| _ = sender.send(it.to_string()));
        let run =
            folder.into_iter().fold(Run::attach(pid).remote(remote).reduce(reduce), Run::folder);
        let outcome = match trace {
            Some(path) => run.trace(path, &TraceOptions::new().patterns(patterns), &options),
            None => run.execute(&options),
        };
        let outcome = outcome.map_err(error)?;
        let reports = outcome.report.iter().chain(&outcome.others);
        let reports =
            reports.map(|it| (serde_json::to_string(it).unwrap_or_default(), it.to_string()));
        let unsaved = outcome.unsaved.iter().map(ToString::to_string);
        Ok((reports.collect(), warnings.try_iter().chain(unsaved).collect()))
    })
}

/// One of those failures.
#[pyfunction]
fn report(json: String, text: String) -> Report {
    Report::of_failure(json, text)
}
