//! The plain values of a trace, as Python sees them.

use pyo3::prelude::*;

use super::location::Location;
use super::trace::{Step, warn};
use crate::api::trace;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Attempt>()?;
    module.add_class::<Rewrite>()?;
    module.add_class::<NamedOp>()?;
    module.add_class::<TracedOp>()?;
    module.add_class::<Unit>()?;
    module.add_class::<Origin>()
}

/// One try of a pattern or, if `pattern` is `None`, of an op's folder.
#[pyclass(frozen, get_all, eq, hash, module = "irdump")]
#[derive(PartialEq, Hash)]
pub struct Attempt {
    pattern: Option<String>,
    op: String,
    op_id: u64,
    location: Location,
    applied: Option<bool>,
    rolled_back: bool,
    reason: Option<String>,
}

impl Attempt {
    pub fn of(it: &trace::Attempt) -> Self {
        Self {
            pattern: (!it.is_fold()).then(|| it.pattern.to_string()),
            op: it.op_name.to_string(),
            op_id: it.op,
            location: Location(it.location.to_string(), it.position()),
            applied: it.applied,
            rolled_back: it.rolled_back,
            reason: it.reason.as_deref().map(String::from),
        }
    }
}

#[pymethods]
impl Attempt {
    fn __repr__(&self) -> String {
        let outcome = match self.applied {
            _ if self.rolled_back => "rolled back",
            Some(true) => "applied",
            Some(false) => self.reason.as_deref().unwrap_or("no match"),
            None => "running",
        };
        let pattern = self.pattern.as_deref().unwrap_or("fold");
        format!("<irdump.Attempt {pattern} on {} #{}: {outcome}>", self.op, self.op_id)
    }
}

/// One change by a driver. Its `pattern` is a name, `"fold"` or `"dead"`.
#[pyclass(frozen, eq, hash, module = "irdump")]
#[derive(PartialEq, Hash)]
pub struct Rewrite {
    step: Step,
    #[pyo3(get)]
    number: usize,
    #[pyo3(get)]
    key: String,
    #[pyo3(get)]
    pattern: String,
    #[pyo3(get)]
    op: NamedOp,
    #[pyo3(get)]
    made: Vec<NamedOp>,
    #[pyo3(get)]
    erased: Vec<NamedOp>,
    #[pyo3(get)]
    modified: Vec<NamedOp>,
    #[pyo3(get)]
    replaced: Vec<(NamedOp, Vec<NamedOp>)>,
    #[pyo3(get)]
    rolled_back: bool,
}

impl Rewrite {
    pub fn of(step: &Step, it: &trace::Rewrite) -> Self {
        let ops = |ops: &[trace::OpName]| ops.iter().map(NamedOp::of).collect();
        Self {
            step: step.clone(),
            number: it.number,
            key: it.key.clone(),
            pattern: it.pattern.to_string(),
            op: NamedOp::of(&it.op),
            made: ops(&it.made),
            erased: ops(&it.erased),
            modified: ops(&it.modified),
            replaced: it.replaced.iter().map(|it| (NamedOp::of(&it.op), ops(&it.with))).collect(),
            rolled_back: it.rolled_back,
        }
    }
}

#[pymethods]
impl Rewrite {
    /// What it changed, as the hunks of a unified diff.
    #[pyo3(signature = (*, aliases=false))]
    fn diff(&self, py: Python, aliases: bool) -> PyResult<String> {
        let diff =
            self.step.read(py, |trace, it| trace.diff_rewrite(it, self.number, 3, aliases))?;
        warn(py, &diff.warnings).map(|()| diff.to_string())
    }

    fn __repr__(&self) -> String {
        let Self { key, pattern, op, .. } = self;
        let undone = if self.rolled_back { ", rolled back" } else { "" };
        format!("<irdump.Rewrite {key}: {pattern} on {} #{}{undone}>", op.name, op.id)
    }
}

/// An op that a rewrite names.
#[pyclass(frozen, get_all, eq, hash, module = "irdump")]
#[derive(Clone, PartialEq, Hash)]
struct NamedOp {
    id: u64,
    name: String,
    location: Location,
}

impl NamedOp {
    fn of(it: &trace::OpName) -> Self {
        let location = Location(it.location.to_string(), it.position());
        Self { id: it.id, name: it.name.to_string(), location }
    }
}

#[pymethods]
impl NamedOp {
    fn __repr__(&self) -> String {
        format!("<irdump.NamedOp {} #{} {}>", self.name, self.id, self.location.0)
    }
}

/// What made or changed an op. For the input, all is `None`.
#[pyclass(frozen, get_all, eq, hash, module = "irdump")]
#[derive(Clone, PartialEq, Hash)]
struct Origin {
    step: Option<usize>,
    pass_name: Option<String>,
    pattern: Option<String>,
}

impl Origin {
    fn of(it: &trace::Origin) -> Self {
        let [pass_name, pattern] =
            [&it.pass, &it.pattern].map(|it| it.as_deref().map(String::from));
        Self { step: it.step, pass_name, pattern }
    }

    fn text(&self) -> String {
        let step = self.step.map(|step| format!("step {step}"));
        let pass = Some(self.pass_name.clone().unwrap_or("input".into()));
        [step, pass, self.pattern.clone()].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

#[pymethods]
impl Origin {
    fn __repr__(&self) -> String {
        format!("<irdump.Origin {}>", self.text())
    }
}

/// An op of a trace, with what `irdump blame` says of it.
#[pyclass(frozen, get_all, eq, hash, module = "irdump")]
#[derive(PartialEq, Hash)]
pub struct TracedOp {
    id: u64,
    name: String,
    location: Location,
    line: Option<usize>,
    step: Option<usize>,
    pass_name: Option<String>,
    pattern: Option<String>,
    certain: bool,
    created: Origin,
    modified: Option<Origin>,
    clone_of: Option<u64>,
    clone_origin: Option<Origin>,
}

impl TracedOp {
    pub fn all_of(ir: &trace::Ir) -> Vec<Self> {
        let op = |(index, op): (usize, &trace::Op)| {
            let (author, clone_of) = (ir.author(index), op.origin.clone_of.as_ref());
            let Origin { step, pass_name, pattern } = Origin::of(author);
            Self {
                id: op.id,
                name: op.name.to_string(),
                location: Location(op.location.to_string(), op.position()),
                line: (!op.lines.is_empty()).then_some(op.lines.start + 1),
                step,
                pass_name,
                pattern,
                certain: author.certain,
                created: Origin::of(&op.origin),
                modified: op.origin.modified.as_deref().map(Origin::of),
                clone_of: clone_of.map(|it| it.0),
                clone_origin: clone_of.map(|it| Origin::of(&it.1)),
            }
        };
        ir.ops.iter().enumerate().map(op).collect()
    }
}

#[pymethods]
impl TracedOp {
    fn __repr__(&self) -> String {
        let author = Origin {
            step: self.step,
            pass_name: self.pass_name.clone(),
            pattern: self.pattern.clone(),
        };
        format!("<irdump.TracedOp {} #{}: {}>", self.name, self.id, author.text())
    }
}

/// One compilation: all the pipelines that ran on one outermost op.
#[pyclass(frozen, get_all, eq, hash, module = "irdump")]
#[derive(PartialEq, Hash)]
pub struct Unit {
    number: usize,
    name: String,
    /// Their numbers.
    steps: Vec<usize>,
}

impl Unit {
    pub fn of(trace::Unit { number, name, steps, .. }: trace::Unit) -> Self {
        Self { number, name, steps }
    }
}

#[pymethods]
impl Unit {
    fn __repr__(&self) -> String {
        format!("<irdump.Unit {}: {}>", self.number, self.name)
    }
}
