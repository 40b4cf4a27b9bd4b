//! What the two debugger scripts call. None of it is public API.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use super::host::Script;
use crate::api::Addr;
use crate::api::debug::{self, CxxType, Node, Session, VariableClass};
use crate::cli::progress;
use crate::debugger::{Command, Completion, complete_event};

pyo3::create_exception!(_irdump, CommandError, PyException, "Why an `mlir` command failed.");

/// What is shown if the debugger asks for one value while it answers us about another.
const BUSY: &str = "<<irdump is busy>>";

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let debugger = PyModule::new(module.py(), "debugger")?;
    debugger.add("INTERFACE", crate::shims::INTERFACE)?;
    debugger.add("CommandError", module.py().get_type::<CommandError>())?;
    debugger.add_class::<PySession>()?;
    debugger.add_function(wrap_pyfunction!(classify, &debugger)?)?;
    debugger.add_function(wrap_pyfunction!(classify_any, &debugger)?)?;
    debugger.add_function(wrap_pyfunction!(complete, &debugger)?)?;
    debugger.add_function(wrap_pyfunction!(stand_ins, &debugger)?)?;
    module.setattr("debugger", debugger)
}

/// The script's view of one of its debugger's types. The first error is kept for the caller,
/// since an answer that ignored it would be cached.
struct ScriptType<'a, 'py> {
    object: Bound<'py, PyAny>,
    error: &'a RefCell<Option<PyErr>>,
}

impl<'py> ScriptType<'_, 'py> {
    fn ask(&self, method: &str, arguments: impl PyCallArgs<'py>) -> Option<Bound<'py, PyAny>> {
        let answer = self.object.call_method1(method, arguments);
        let keep = |error| _ = self.error.borrow_mut().get_or_insert(error);
        answer.map_err(keep).ok().filter(|answer| !answer.is_none())
    }

    fn related(&self, method: &str, arguments: impl PyCallArgs<'py>) -> Option<Self> {
        Some(Self { object: self.ask(method, arguments)?, error: self.error })
    }
}

impl CxxType for ScriptType<'_, '_> {
    fn name(&self) -> String {
        self.ask("name", ()).and_then(|name| name.extract().ok()).unwrap_or_default()
    }

    fn size(&self) -> Option<u64> {
        self.ask("size", ())?.extract().ok()
    }

    fn pointee(&self) -> Option<Self> {
        self.related("pointee", ())
    }

    fn first_base(&self) -> Option<Self> {
        self.related("first_base", ())
    }

    fn template_argument(&self, index: usize) -> Option<Self> {
        self.related("template_argument", (index,))
    }

    fn member(&self, name: &str) -> Option<(u64, Self)> {
        let (offset, object) = self.ask("member", (name,))?.extract().ok()?;
        Some((offset, Self { object, error: self.error }))
    }
}

fn classify_with(
    object: Bound<PyAny>,
    class_of: impl Fn(&ScriptType) -> Option<VariableClass>,
) -> PyResult<Option<PyHandleClass>> {
    let error = RefCell::default();
    let class = class_of(&ScriptType { object, error: &error });
    error.into_inner().map_or(Ok(class.map(PyHandleClass)), Err)
}

/// How to read variables of a type, if they get a printer.
#[pyfunction]
fn classify(ty: Bound<PyAny>) -> PyResult<Option<PyHandleClass>> {
    classify_with(ty, |ty| VariableClass::with_printer(ty))
}

/// The same for what the user names in a command, where any pointer or integer will do.
#[pyfunction]
fn classify_any(ty: Bound<PyAny>, is_scalar: bool) -> PyResult<Option<PyHandleClass>> {
    classify_with(ty, |ty| VariableClass::of_operand(ty, is_scalar))
}

/// The kind of completion, `words`, `expression` or `file`, and the words.
#[pyfunction]
fn complete(command: &str, arguments: &str) -> (&'static str, Vec<&'static str>) {
    match Command::named(command).map(|command| command.complete(arguments)) {
        Some(Completion::Words(words)) => ("words", words),
        Some(Completion::Expression) => ("expression", Vec::new()),
        Some(Completion::File) => ("file", Vec::new()),
        None => ("words", Vec::new()),
    }
}

/// A symbol file that defines these classes as empty.
#[pyfunction]
fn stand_ins(names: Vec<String>, is_x86: bool) -> Vec<u8> {
    debug::stand_ins(&names, is_x86)
}

#[pyclass(frozen, name = "HandleClass")]
struct PyHandleClass(VariableClass);

#[pymethods]
impl PyHandleClass {
    /// How many of a variable's first words `of_words` needs. If none, only `at` will do.
    #[getter]
    fn words(&self) -> usize {
        self.0.words()
    }

    fn of_words(&self, words: Vec<u64>) -> PyNode {
        PyNode(self.0.of_words(&words))
    }

    fn at(&self, address: u64) -> PyNode {
        PyNode(self.0.at(Addr(address)))
    }
}

#[pyclass(frozen, name = "Node")]
pub(super) struct PyNode(pub Node);

#[pyclass(frozen, name = "Session")]
struct PySession {
    script: Arc<Script>,
    session: Mutex<Session>,
}

impl PySession {
    /// `None` if a call is under way. Waiting for it could deadlock: it may be this thread's,
    /// or need a lock of the debugger's that this thread holds.
    fn with<T>(&self, work: impl FnOnce(&mut Session) -> T) -> Option<T> {
        let mut session = self.session.try_lock().ok()?;
        self.script.begin_call();
        Some(work(&mut session))
    }
}

#[pymethods]
impl PySession {
    #[new]
    fn new(host: Py<PyAny>) -> Self {
        let script = Arc::new(Script::new(host));
        Self {
            session: Mutex::new(Session::new(script.clone(), Arc::new(progress::bars()))),
            script,
        }
    }

    fn leave_stop(&self) {
        self.with(Session::leave_stop);
    }

    #[getter]
    fn shows_storage(&self) -> bool {
        self.with(|session| session.shows_storage).unwrap_or(false)
    }

    /// Whether the last answer holds for the rest of the stop.
    #[getter]
    fn is_settled(&self) -> bool {
        self.with(|session| session.is_settled).unwrap_or(false)
    }

    fn accepts(&self, node: &PyNode) -> bool {
        self.with(|session| session.accepts(&node.0)).unwrap_or(false)
    }

    fn summary(&self, node: &PyNode, pretty: bool) -> String {
        self.with(|session| session.summary(&node.0, pretty)).unwrap_or(BUSY.into())
    }

    fn children(&self, node: &PyNode) -> Vec<(String, usize)> {
        self.with(|session| session.children(&node.0)).unwrap_or_default()
    }

    fn leaf(&self, node: &PyNode) -> Option<usize> {
        self.with(|session| session.leaf(&node.0))
    }

    fn child(&self, number: usize) -> Option<PyNode> {
        self.with(|session| session.child(number))?.map(PyNode)
    }

    fn op_name(&self, node: &PyNode) -> String {
        self.with(|session| session.op_name(&node.0)).unwrap_or(BUSY.into())
    }

    fn location(&self, node: &PyNode) -> String {
        self.with(|session| session.location(&node.0)).unwrap_or(BUSY.into())
    }

    /// Whether to stop.
    fn hit(&self, number: u32, helper: u64) -> bool {
        self.with(|session| session.hit(number, Addr(helper))).unwrap_or_default()
    }

    fn place_breakpoints(&self, numbers: Vec<u32>) {
        self.with(|session| session.place_breakpoints(&numbers));
    }

    fn forget_run(&self) {
        self.with(Session::forget_run);
    }

    fn ended(&self, numbers: Vec<u32>) {
        self.with(|session| session.ended(&numbers));
    }

    fn complete_event(&self, arguments: &str) -> Vec<String> {
        self.with(|session| complete_event(session, arguments)).unwrap_or_default()
    }

    fn run(&self, command: &str, arguments: &str) -> PyResult<()> {
        let command = Command::named(command).ok_or(CommandError::new_err("no such command"))?;
        let result = self.with(|session| command.run(session, arguments));
        result.ok_or(CommandError::new_err(BUSY))?.map_err(|error| CommandError::new_err(error.0))
    }
}
