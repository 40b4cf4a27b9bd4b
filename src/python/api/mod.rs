//! The `irdump` Python module, which `python/irdump/__init__.pyi` describes.
//!
//! A Python object is a [`Handle`]: the shared process and an address. Each call reads the
//! target afresh, without the interpreter's lock, and gives back owned data. So closing a
//! process releases it at once, whatever objects are still held.

mod attend;
mod bisect;
mod ir;
mod launch;
mod location;
mod record;
mod reduce;
mod report;
mod trace;
mod traced;

use std::ffi::{CString, OsString};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::{PyException, PyRuntimeWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use self::ir::{Attribute, Block, Operation, Region, Value};
use self::report::Report;
use crate::api::output::Voice;
use crate::api::{self, ErrorKind, Key, OpenOptions, PrintOptions, Roots, Stop, View};

pyo3::create_exception!(irdump, Error, PyException, "The target cannot be opened or read.");

fn error(cause: api::Error) -> PyErr {
    let text = cause.message().spelled(Voice::Python);
    match cause.kind() {
        ErrorKind::InvalidInput => PyValueError::new_err(text),
        _ => Error::new_err(text),
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("Error", module.py().get_type::<Error>())?;
    bisect::register(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    launch::register(module)?;
    record::register(module)?;
    reduce::register(module)?;
    trace::register(module)?;
    module.add_class::<Process>()?;
    module.add_class::<Operation>()?;
    module.add_class::<Region>()?;
    module.add_class::<Block>()?;
    module.add_class::<Value>()?;
    module.add_class::<Report>()?;
    module.add_class::<Attribute>()?;
    module.add_function(wrap_pyfunction!(open, module)?)?;
    module.add_function(wrap_pyfunction!(attach, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)
}

/// Runs `work` while other Python threads do. A panic would escape `except Exception`.
fn guarded<T: Send>(py: Python, work: impl FnOnce() -> PyResult<T> + Send) -> PyResult<T> {
    py.detach(|| {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            Err(Error::new_err("internal error; please report the message above"))
        })
    })
}

/// Runs the irdump command, and returns its exit status.
#[pyfunction]
fn run(py: Python, arguments: Vec<OsString>) -> PyResult<u8> {
    guarded(py, || Ok(crate::cli::run(arguments)))
}

/// Defines a function that opens a process. Both take the same options.
macro_rules! opener {
    ($(#[$doc:meta])* $name:ident($source:ident: $ty:ty)) => {
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = ($source, *, exe=None, sysroot=None, debug_dirs=vec![], layouts=vec![], no_exec=false, ignore_build_ids=false))]
        #[allow(clippy::too_many_arguments)]
        fn $name(
            py: Python,
            $source: $ty,
            exe: Option<PathBuf>,
            sysroot: Option<PathBuf>,
            debug_dirs: Vec<PathBuf>,
            layouts: Vec<PathBuf>,
            no_exec: bool,
            ignore_build_ids: bool,
        ) -> PyResult<Process> {
            let options = OpenOptions::from_env().exec(!no_exec).ignore_build_ids(ignore_build_ids);
            let options = exe.iter().fold(options, OpenOptions::exe);
            let options = sysroot.iter().fold(options, OpenOptions::sysroot);
            let options = debug_dirs.iter().fold(options, OpenOptions::debug_dir);
            let options = layouts.iter().fold(options, OpenOptions::layouts);
            Process::new(py, options, |options| api::Process::$name($source, options))
        }
    };
}

opener! {
    /// Opens a core file, compressed or not, or a bundle.
    open(core: PathBuf)
}

opener! {
    /// Stops a running process until the result is closed.
    attach(pid: u32)
}

/// A core, or a stopped process.
#[pyclass(frozen, module = "irdump")]
#[derive(Clone)]
struct Process {
    /// `None` once it is closed.
    inner: Arc<Mutex<Option<Arc<api::Process>>>>,
    /// They arise without the interpreter's lock, and wait here for it.
    warnings: Arc<Mutex<Vec<String>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Process {
    fn new(
        py: Python,
        options: OpenOptions,
        open: impl FnOnce(&OpenOptions) -> api::Result<api::Process> + Send,
    ) -> PyResult<Self> {
        let warnings = Arc::<Mutex<Vec<String>>>::default();
        let waiting = warnings.clone();
        let options = (options.on_progress(crate::cli::progress::bars()))
            .on_warning(move |warning| lock(&waiting).push(warning.0.spelled(Voice::Python)));
        let inner = guarded(py, || open(&options).map_err(error))?;
        let process = Self { inner: Arc::new(Mutex::new(Some(Arc::new(inner)))), warnings };
        process.warn(py).map(|()| process)
    }

    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Stop) -> api::Result<T> + Send,
    ) -> PyResult<T> {
        let result = guarded(py, || {
            let inner = lock(&self.inner).clone();
            let inner = inner.ok_or_else(|| Error::new_err("the process is closed"))?;
            inner.stop().and_then(|stop| stop.unless_ended(work(stop))).map_err(error)
        });
        self.warn(py).and(result)
    }

    fn warn(&self, py: Python) -> PyResult<()> {
        let warnings = std::mem::take(&mut *lock(&self.warnings));
        warnings.into_iter().try_for_each(|text| {
            PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &CString::new(text)?, 1)
        })
    }

    fn handle<'s>(&self, view: impl View<'s>) -> Handle {
        Handle { process: self.clone(), key: view.key() }
    }

    /// `op`, which must be one of this process's.
    fn own<'s>(&self, stop: &'s Stop, op: &Operation) -> api::Result<api::Operation<'s>> {
        match Arc::ptr_eq(&op.0.process.inner, &self.inner) {
            true => View::from_key(stop, op.0.key),
            false => Err(api::Error::new(ErrorKind::InvalidInput, "the op is another process's")),
        }
    }

    /// `op`, or else the main roots.
    fn scope<'s>(
        &self,
        stop: &'s Stop,
        op: Option<&Operation>,
    ) -> api::Result<Vec<api::Operation<'s>>> {
        op.map_or_else(|| stop.roots(Roots::Main), |op| Ok(vec![self.own(stop, op)?]))
    }
}

#[pymethods]
impl Process {
    /// Why any answer may lack something, as from a truncated core. Empty if all can be read.
    #[getter]
    fn incomplete(&self, py: Python) -> PyResult<Vec<String>> {
        self.with(py, |stop| Ok(stop.incomplete()))
    }

    /// The ops that the irdump command prints; with `all`, detached and internal ones too.
    #[pyo3(signature = (*, all=false))]
    fn roots(&self, py: Python, all: bool) -> PyResult<Vec<Operation>> {
        self.with(py, |stop| match stop.roots(if all { Roots::All } else { Roots::Main }) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            roots => Ok(roots?.into_iter().map(|op| Operation(self.handle(op))).collect()),
        })
    }

    /// The one op that defines `main`, `@main` or `@outer::@inner`.
    fn find(&self, py: Python, symbol: &str) -> PyResult<Operation> {
        self.with(py, |stop| Ok(Operation(self.handle(stop.symbol(symbol)?))))
    }

    /// Why it died or where it stands, as `irdump crash` tells it.
    fn crash(&self, py: Python) -> PyResult<Report> {
        self.with(py, |stop| Ok(Report::of(&stop.crash()?.0)))
    }

    /// Broken links and dangling values in `op`, or in all the roots, as `irdump check` tells them.
    #[pyo3(signature = (op=None))]
    fn check(&self, py: Python, op: Option<&Operation>) -> PyResult<Report> {
        self.with(py, |stop| {
            Ok(Report::of(&stop.check(&self.scope(stop, op)?, PrintOptions::new())?.0))
        })
    }

    /// What `op` is made of, or all the roots are, as `irdump stats` tells it.
    #[pyo3(signature = (op=None))]
    fn stats(&self, py: Python, op: Option<&Operation>) -> PyResult<Report> {
        self.with(py, |stop| Ok(Report::of(&stop.stats(&self.scope(stop, op)?)?.0)))
    }

    /// A file for `mlir-opt --run-reproducer`, as `irdump repro` writes it.
    #[pyo3(signature = (root=None, *, custom=false))]
    fn reproducer(&self, py: Python, root: Option<&Operation>, custom: bool) -> PyResult<Report> {
        self.with(py, |stop| {
            let root = root.map(|op| self.own(stop, op)).transpose()?;
            let reproducer = stop.reproducer(root, PrintOptions::new().custom(custom))?;
            lock(&self.warnings).extend(reproducer.caveats().map(String::from));
            let file = reproducer.collect()?;
            Ok(Report::new(&file, file.text.clone(), file.exact))
        })
    }

    /// Lets a stopped process run on, and releases the files.
    fn close(&self, py: Python) -> PyResult<()> {
        guarded(py, || {
            lock(&self.inner).take();
            Ok(())
        })
    }

    fn __repr__(&self) -> &'static str {
        if lock(&self.inner).is_some() {
            "<irdump.Process, open>"
        } else {
            "<irdump.Process, closed>"
        }
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> PyResult<()> {
        self.close(py)
    }
}

/// Something in a process.
#[derive(Clone)]
struct Handle {
    process: Process,
    key: Key,
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && Arc::ptr_eq(&self.process.inner, &other.process.inner)
    }
}

impl std::hash::Hash for Handle {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}
