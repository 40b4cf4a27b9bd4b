//! The `irdump` Python module, which `python/irdump/__init__.pyi` describes.
//!
//! A Python object is a [`Handle`]: the shared session and an address. Each call reads the
//! target afresh, without the interpreter's lock, and gives back owned data. So closing a
//! process releases it at once, whatever objects are still held.

mod ir;

use std::ffi::{CString, OsString};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::{PyException, PyRuntimeWarning};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use self::ir::{Attribute, Operation, Value};
use crate::escape::printable;
use crate::ir::{Context, Damage};
use crate::message::{Message, Voice};
use crate::print;
use crate::session::{Files, Session, Source};
use crate::target::Addr;
use crate::target::Search;

pyo3::create_exception!(irdump, Error, PyException, "The target cannot be opened or read.");

fn error(cause: impl ToString) -> PyErr {
    Error::new_err(printable(cause.to_string()))
}

impl From<Damage> for PyErr {
    fn from(damage: Damage) -> Self {
        error(damage)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<Process>()?;
    module.add_class::<Operation>()?;
    module.add_class::<Value>()?;
    module.add_class::<Attribute>()?;
    module.add_function(wrap_pyfunction!(open, module)?)?;
    module.add_function(wrap_pyfunction!(attach, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)
}

/// Runs `work` while other Python threads do. A panic would escape `except Exception`.
fn guarded<T: Send>(py: Python, work: impl FnOnce() -> PyResult<T> + Send) -> PyResult<T> {
    py.detach(|| {
        catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(error("internal error; please report the message above")))
    })
}

/// Runs the irdump command, and returns its exit status.
#[pyfunction]
fn run(py: Python, arguments: Vec<OsString>) -> PyResult<u8> {
    guarded(py, || Ok(crate::run(arguments)))
}

/// Opens a core file, compressed or not, or a bundle.
#[pyfunction]
#[pyo3(signature = (core, *, exe=None, sysroot=None, debug_dirs=vec![], layouts=vec![], no_exec=false))]
fn open(
    py: Python,
    core: PathBuf,
    exe: Option<PathBuf>,
    sysroot: Option<PathBuf>,
    debug_dirs: Vec<PathBuf>,
    layouts: Vec<PathBuf>,
    no_exec: bool,
) -> PyResult<Process> {
    let files = Files { search: Search { exe, sysroot, ..Search::default() }, debug_dirs, layouts };
    Process::new(py, Source::Core(core), &files, no_exec)
}

/// Stops a running process until the result is closed.
#[pyfunction]
#[pyo3(signature = (pid, *, exe=None, sysroot=None, debug_dirs=vec![], layouts=vec![], no_exec=false))]
fn attach(
    py: Python,
    pid: u32,
    exe: Option<PathBuf>,
    sysroot: Option<PathBuf>,
    debug_dirs: Vec<PathBuf>,
    layouts: Vec<PathBuf>,
    no_exec: bool,
) -> PyResult<Process> {
    let files = Files { search: Search { exe, sysroot, ..Search::default() }, debug_dirs, layouts };
    Process::new(py, Source::Pid(pid), &files, no_exec)
}

/// A core, or a stopped process.
#[pyclass(frozen, module = "irdump")]
#[derive(Clone)]
struct Process(Arc<Mutex<Option<Arc<Session>>>>);

impl Process {
    fn new(py: Python, source: Source, files: &Files, no_exec: bool) -> PyResult<Self> {
        let options = print::Options { exec: !no_exec, ..print::Options::default() };
        let session = guarded(py, || {
            Session::open(source, files, options)
                .map_err(|it| error(it.message().spelled(Voice::Python)))
        })?;
        warn(py, session.new_warnings())?;
        Ok(Self(Arc::new(Mutex::new(Some(Arc::new(session))))))
    }

    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Session) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        guarded(py, || {
            let session = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
            work(&*session.ok_or_else(|| error("the process is closed"))?)
        })
    }

    /// Passes on what the calls so far have found amiss.
    fn warn(&self, py: Python) -> PyResult<()> {
        warn(py, self.with(py, |session| Ok(session.new_warnings()))?)
    }
}

fn warn(py: Python, warnings: Vec<Message>) -> PyResult<()> {
    warnings.into_iter().try_for_each(|text| {
        PyErr::warn(
            py,
            &py.get_type::<PyRuntimeWarning>(),
            &CString::new(text.spelled(Voice::Python))?,
            1,
        )
    })
}

#[pymethods]
impl Process {
    /// The ops that the irdump command prints; with `all`, detached and internal ones too.
    #[pyo3(signature = (*, all=false))]
    fn roots(&self, py: Python, all: bool) -> PyResult<Vec<Operation>> {
        let roots = self.with(py, |session| {
            let roots = session.roots().map_err(|it| error(it.message().spelled(Voice::Python)))?;
            let handle = |op: crate::ir::Operation| Handle {
                process: self.clone(),
                context: op.context().addr(),
                addr: op.addr(),
            };
            let wanted = roots.iter().filter(|root| all || root.is_shown(&roots));
            Ok(wanted.map(|root| Operation(handle(root.op))).collect())
        });
        self.warn(py).and(roots)
    }

    /// Lets a stopped process run on, and releases the files.
    fn close(&self, py: Python) -> PyResult<()> {
        guarded(py, || {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
            Ok(())
        })
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> PyResult<()> {
        self.close(py)
    }
}

/// Something in a context of a process.
#[derive(Clone)]
struct Handle {
    process: Process,
    context: Addr,
    addr: Addr,
}

impl Handle {
    /// Something else in the same context.
    fn at(&self, addr: Addr) -> Self {
        Self { addr, ..self.clone() }
    }

    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Session, &Context) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        self.process.with(py, |session| {
            let cx = session.snapshot.contexts().find(|cx| cx.addr() == self.context);
            work(session, cx.ok_or(Damage::Invalid("context", self.context))?)
        })
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.addr == other.addr && Arc::ptr_eq(&self.process.0, &other.process.0)
    }
}

impl std::hash::Hash for Handle {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.addr.hash(state);
    }
}
