//! A trace, as Python sees it. Its parts are plain values, copied when they are asked for.

use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};
use serde::Serialize;

use super::launch::CommandLine;
use super::report::Report;
use super::traced::{Attempt, Rewrite, TracedOp, Unit};
use super::{error, guarded};
use crate::api::output::count;
use crate::api::{self, trace};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Trace>()?;
    module.add_class::<Step>()?;
    super::traced::register(module)?;
    module.add_function(wrap_pyfunction!(compare_runs, module)?)?;
    module.add_function(wrap_pyfunction!(open_trace, module)?)
}

/// Opens a file from `irdump trace`.
#[pyfunction]
fn open_trace(py: Python, path: PathBuf) -> PyResult<Trace> {
    let trace = guarded(py, || trace::Trace::open(path).map_err(error))?;
    warn(py, trace.warnings())?;
    Ok(Trace(Arc::new(trace)))
}

/// Runs a command up to `runs` times, as `irdump compare --repeat` does.
#[pyfunction]
#[pyo3(signature = (command, runs, *, folder=PathBuf::from("irdump-compare"), env=None))]
fn compare_runs(
    py: Python,
    command: Vec<OsString>,
    runs: usize,
    folder: PathBuf,
    env: Option<Bound<PyMapping>>,
) -> PyResult<Report> {
    let command = CommandLine::new(command, env)?;
    let run = || {
        let mut command = command.command();
        command.stdin(Stdio::null()).stdout(Stdio::null());
        api::Run::new(command)
    };
    let (what, options) = (trace::TraceOptions::new(), api::OpenOptions::from_env());
    let repeated =
        guarded(py, || trace::repeat(runs, run, folder, &what, &options).map_err(error))?;
    answer(py, &repeated, &repeated.comparison.warnings)
}

fn answer(py: Python, it: &(impl Serialize + ToString), warnings: &[String]) -> PyResult<Report> {
    warn(py, warnings).map(|()| Report::new(it, it.to_string(), warnings.is_empty()))
}

/// The `dict` or `list` of its JSON.
fn plain<'py>(py: Python<'py>, it: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (serde_json::to_string(it).unwrap_or_default(),))
}

pub fn warn(py: Python, warnings: &[String]) -> PyResult<()> {
    let category = py.get_type::<pyo3::exceptions::PyRuntimeWarning>();
    let warn = |text: &String| PyErr::warn(py, &category, &std::ffi::CString::new(&**text)?, 1);
    warnings.iter().try_for_each(warn)
}

fn view(module: bool, symbol: Option<String>) -> trace::View {
    trace::View::new().module(module).symbol(symbol)
}

/// The history of a compilation.
#[pyclass(frozen, module = "irdump")]
struct Trace(Arc<trace::Trace>);

impl Trace {
    /// `name` is a number, a key or a step.
    fn find(&self, name: &Bound<PyAny>) -> PyResult<&trace::Step> {
        match name.extract::<PyRef<Step>>() {
            Ok(step) if Arc::ptr_eq(&step.trace, &self.0) => {
                self.0.step(step.number).map_err(error)
            }
            Ok(_) => Err(PyValueError::new_err("the step is another trace's; give its key")),
            Err(_) => self.0.find_step(&name.str()?.to_cow()?).map_err(error),
        }
    }
}

#[pymethods]
impl Trace {
    /// The command that was run.
    #[getter]
    fn command(&self) -> Vec<String> {
        self.0.recording().command.clone()
    }

    /// Its exit status, or `None` if the trace was cut off.
    #[getter]
    fn status(&self) -> Option<u8> {
        self.0.ending().map(|ending| ending.status)
    }

    /// What `irdump run` says of its crash, error or hang.
    #[getter]
    fn report(&self) -> Option<String> {
        self.0.ending()?.report.clone()
    }

    /// The same as its `report.json`.
    #[getter]
    fn report_data<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.ending().map(|ending| &ending.report_json))
    }

    /// The options that it was recorded with, as its header has them.
    #[getter]
    fn recording<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, self.0.recording())
    }

    /// How often the patterns whose names hold `pattern` were tried, and on which ops they never were.
    #[pyo3(signature = (pattern, *, op=None))]
    fn tries<'py>(
        &self,
        py: Python<'py>,
        pattern: &str,
        op: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &guarded(py, || self.0.tries(pattern, op).map_err(error))?)
    }

    /// The page of `irdump html`, as a notebook shows it.
    fn _repr_html_(&self, py: Python) -> PyResult<String> {
        let page = guarded(py, || {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("page.html");
            self.0.save_page(&path).map_err(error)?;
            Ok(std::fs::read_to_string(path)?)
        })?;
        // Its links would otherwise lead to the notebook's own address.
        let page = page.replacen("<meta", "<base href=\"about:srcdoc\"><meta", 1);
        let page = page.replace('&', "&amp;").replace('"', "&quot;");
        Ok(format!(
            "<iframe sandbox=\"allow-scripts\" style=\"width: 100%; height: 640px; border: 0\" srcdoc=\"{page}\"></iframe>"
        ))
    }

    /// What it lacks, and why.
    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.0.warnings().to_vec()
    }

    /// The steps, in the order of their numbers: all, or those on or within the op of `symbol`.
    #[pyo3(signature = (*, symbol=None))]
    fn steps(&self, py: Python, symbol: Option<&str>) -> PyResult<Vec<Step>> {
        let steps = match symbol {
            Some(symbol) => guarded(py, || self.0.steps_in(symbol).map_err(error))?,
            None => self.0.steps().iter().collect(),
        };
        Ok(steps.into_iter().map(|step| Step::new(&self.0, step)).collect())
    }

    /// Each step after which `text` occurs more or less often, with how often before and after it.
    fn search(&self, py: Python, text: &str) -> PyResult<Vec<(Step, usize, usize)>> {
        let found = guarded(py, || self.0.search(text).map_err(error))?;
        Ok(found.iter().map(|it| (Step::new(&self.0, it.step), it.before, it.after)).collect())
    }

    /// What changed from the start of one step to the end of another, as the hunks of a unified diff.
    #[pyo3(signature = (first, last, *, module=false, symbol=None, aliases=false))]
    fn diff(
        &self,
        py: Python,
        first: &Bound<PyAny>,
        last: &Bound<PyAny>,
        module: bool,
        symbol: Option<String>,
        aliases: bool,
    ) -> PyResult<String> {
        let (first, last, view) =
            (self.find(first)?, self.find(last)?, view(module, symbol).aliases(aliases));
        let diff = guarded(py, || self.0.diff_range(first, last, &view).map_err(error))?;
        warn(py, &diff.warnings).map(|()| diff.to_string())
    }

    /// The step with this number, from 1, or with this key.
    fn step(&self, number: &Bound<PyAny>) -> PyResult<Step> {
        Ok(Step::new(&self.0, self.find(number)?))
    }

    /// Its compilations, each with its kernel's name.
    fn units(&self, py: Python) -> PyResult<Vec<Unit>> {
        let units = guarded(py, || self.0.units().map_err(error))?;
        Ok(units.into_iter().map(Unit::of).collect())
    }

    /// The ops at the end, each with what made it. `unit` is the name or the number of a compilation.
    #[pyo3(signature = (*, symbol=None, unit=None))]
    fn blame(
        &self,
        py: Python,
        symbol: Option<String>,
        unit: Option<Bound<PyAny>>,
    ) -> PyResult<Vec<TracedOp>> {
        let unit = unit.map(|unit| unit.str().map(|it| it.to_string())).transpose()?;
        let view = view(false, symbol).unit(unit);
        guarded(py, || self.0.blame(None, &view).map(|ir| TracedOp::all_of(&ir)).map_err(error))
    }

    /// What became of the op with an id, or of those from `FILE:LINE`; or where they came from.
    #[pyo3(signature = (start, *, back=false))]
    fn lineage(&self, py: Python, start: &Bound<PyAny>, back: bool) -> PyResult<Report> {
        let start = match start.is_instance_of::<PyString>() {
            true => start.extract::<String>()?.parse().map_err(error)?,
            false => trace::Start::Op(start.extract()?),
        };
        let lineage = guarded(py, || self.0.lineage(&start, back).map_err(error))?;
        answer(py, &lineage, &lineage.warnings)
    }

    /// Where the time went, by pass and by pattern. `perfetto` names a file for a timeline.
    #[pyo3(signature = (*, perfetto=None))]
    fn profile(&self, py: Python, perfetto: Option<PathBuf>) -> PyResult<Report> {
        let profile = guarded(py, || {
            perfetto.iter().try_for_each(|path| self.0.save_timeline(path)).map_err(error)?;
            self.0.profile().map_err(error)
        })?;
        answer(py, &profile, &profile.warnings)
    }

    /// Where this compilation, as A, and another, as B, first part.
    fn compare(&self, py: Python, other: &Self) -> PyResult<Report> {
        let comparison = guarded(py, || self.0.compare(&other.0).map_err(error))?;
        answer(py, &comparison, &comparison.warnings)
    }

    fn __repr__(&self) -> String {
        let program = self.0.recording().command.first().map_or("", |it| it);
        format!("<irdump.Trace of {program}: {}>", count(self.0.steps().len(), "step"))
    }
}

/// One pass on one op.
#[pyclass(frozen, eq, hash, module = "irdump")]
#[derive(Clone)]
pub struct Step {
    trace: Arc<trace::Trace>,
    #[pyo3(get)]
    number: usize,
    /// The same in every run of the command.
    #[pyo3(get)]
    key: Option<String>,
    /// The pass's name on a command line.
    #[pyo3(get)]
    argument: String,
    /// The pass's class.
    #[pyo3(get)]
    name: String,
    #[pyo3(get)]
    options: String,
    /// The name of the op that it ran on.
    #[pyo3(get)]
    anchor: String,
    /// The symbol that this op defines.
    #[pyo3(get)]
    symbol: Option<String>,
    /// The number of the step whose pass ran this one.
    #[pyo3(get)]
    parent: Option<usize>,
    #[pyo3(get)]
    thread: u32,
    #[pyo3(get)]
    seconds: f64,
    #[pyo3(get)]
    changed: bool,
    #[pyo3(get)]
    failed: bool,
    /// The id of the op that it ran on.
    #[pyo3(get)]
    anchor_id: u64,
    /// How many steps and adaptors it ran inside.
    #[pyo3(get)]
    depth: u32,
    /// Which outermost pipeline it belongs to, from 1.
    #[pyo3(get)]
    pipeline: u64,
    #[pyo3(get)]
    process: u32,
    /// In seconds from the command's start.
    #[pyo3(get)]
    start: f64,
    /// Without the passes that it ran.
    #[pyo3(get)]
    own_seconds: Option<f64>,
    #[pyo3(get)]
    verifier_seconds: Option<f64>,
    #[pyo3(get)]
    outcome: String,
    #[pyo3(get)]
    ops_before: Option<usize>,
    #[pyo3(get)]
    ops_after: Option<usize>,
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number && Arc::ptr_eq(&self.trace, &other.trace)
    }
}

impl Hash for Step {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.number.hash(state);
    }
}

impl Step {
    fn new(trace: &Arc<trace::Trace>, step: &trace::Step) -> Self {
        let (pass, anchor) = (step.pass.clone(), step.anchor.clone());
        Self {
            trace: trace.clone(),
            number: step.number,
            key: step.key.clone(),
            argument: pass.argument,
            name: pass.name,
            options: pass.options,
            anchor: anchor.name,
            symbol: anchor.symbol,
            parent: step.parent,
            thread: step.thread,
            seconds: step.duration.as_secs_f64(),
            changed: step.changed,
            failed: step.outcome.is_failure(),
            anchor_id: anchor.id,
            depth: step.depth,
            pipeline: step.pipeline,
            process: step.process,
            start: step.start.as_secs_f64(),
            own_seconds: step.own_time.map(|it| it.as_secs_f64()),
            verifier_seconds: step.verifier_time.map(|it| it.as_secs_f64()),
            outcome: serde_json::to_value(step.outcome)
                .ok()
                .and_then(|it| it.as_str().map(String::from))
                .unwrap_or_default(),
            ops_before: step.before.map(|it| it.ops),
            ops_after: step.after.map(|it| it.ops),
        }
    }

    pub fn read<T: Send>(
        &self,
        py: Python,
        read: impl FnOnce(&trace::Trace, &trace::Step) -> api::Result<T> + Send,
    ) -> PyResult<T> {
        guarded(py, || {
            self.trace.step(self.number).and_then(|it| read(&self.trace, it)).map_err(error)
        })
    }
}

#[pymethods]
impl Step {
    /// The text of the IR that it was given: its own op, the whole `module`, or only a `symbol`.
    #[pyo3(signature = (*, module=false, symbol=None, aliases=false))]
    fn before(
        &self,
        py: Python,
        module: bool,
        symbol: Option<String>,
        aliases: bool,
    ) -> PyResult<String> {
        let ir = self.read(py, |trace, step| {
            trace.view_before(step, &view(module, symbol).aliases(aliases))
        })?;
        warn(py, &ir.warnings).map(|()| ir.text)
    }

    /// The text of the IR that it left.
    #[pyo3(signature = (*, module=false, symbol=None, aliases=false))]
    fn after(
        &self,
        py: Python,
        module: bool,
        symbol: Option<String>,
        aliases: bool,
    ) -> PyResult<String> {
        let ir = self.read(py, |trace, step| {
            trace.view_after(step, &view(module, symbol).aliases(aliases))
        })?;
        warn(py, &ir.warnings).map(|()| ir.text)
    }

    /// What it changed, as the hunks of a unified diff.
    #[pyo3(signature = (*, module=false, symbol=None, aliases=false))]
    fn diff(
        &self,
        py: Python,
        module: bool,
        symbol: Option<String>,
        aliases: bool,
    ) -> PyResult<String> {
        let diff = self.read(py, |trace, it| {
            trace.diff_range(it, it, &view(module, symbol).aliases(aliases))
        })?;
        warn(py, &diff.warnings).map(|()| diff.to_string())
    }

    /// The ops that it left, each with what made it.
    #[pyo3(signature = (*, module=false, symbol=None))]
    fn blame(&self, py: Python, module: bool, symbol: Option<String>) -> PyResult<Vec<TracedOp>> {
        let ir = self.read(py, |trace, step| trace.blame(Some(step), &view(module, symbol)))?;
        warn(py, &ir.warnings).map(|()| TracedOp::all_of(&ir))
    }

    /// What its drivers changed, one pattern, fold or dead op at a time.
    fn rewrites(&self, py: Python) -> PyResult<Vec<Rewrite>> {
        Ok(self.read(py, trace::Trace::rewrites)?.iter().map(|it| Rewrite::of(self, it)).collect())
    }

    /// The patterns and folds that it tried.
    fn attempts(&self, py: Python) -> PyResult<Vec<Attempt>> {
        Ok(self.read(py, trace::Trace::attempts)?.iter().map(Attempt::of).collect())
    }

    fn __repr__(&self) -> String {
        let pass = if self.argument.is_empty() { &self.name } else { &self.argument };
        let symbol = self.symbol.as_ref().map(|it| format!(" @{it}")).unwrap_or_default();
        format!("<irdump.Step {}: {pass} on {}{symbol}>", self.number, self.anchor)
    }
}
