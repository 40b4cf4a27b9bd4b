//! Ops, values and attributes, as Python sees them.

use num_bigint::BigInt;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyInt, PyIterator, PyList};

use super::{Handle, error};
use crate::escape::printable;
use crate::ir::{
    self, AttributeKind, Context, Entity, NamedAttribute, Signedness, TypeKind, ValueKind,
};
use crate::print::{Options, Remarks, Renderer};
use crate::session::Session;

/// How much of an object its `repr` shows.
const REPR_WIDTH: usize = 100;

type View = for<'c> fn(&'c Context, crate::target::Addr) -> ir::Result<Entity<'c>>;

impl Handle {
    fn repr(&self, py: Python, class: &str, view: View) -> String {
        let summary = self.with(py, |session, cx| {
            Ok(session.renderer.summary(view(cx, self.addr)?, REPR_WIDTH).text)
        });
        format!("<irdump.{class} {}>", summary.unwrap_or_else(|_| self.addr.to_string()))
    }

    fn named(&self, attributes: Vec<NamedAttribute>) -> PyResult<Vec<(String, Attribute)>> {
        let entry = |NamedAttribute { name, value }| {
            Ok((printable(name.as_string()?), Attribute(self.at(value.addr()))))
        };
        attributes.into_iter().map(entry).collect()
    }
}

/// All of `entity`, without the last newline.
fn text(renderer: &Renderer, entity: Entity) -> PyResult<String> {
    let mut bytes = Vec::new();
    renderer.dump(entity, &Remarks::default(), &mut bytes).map_err(error)?;
    Ok(String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned())
}

/// An `mlir::Operation`.
#[pyclass(frozen, eq, hash, module = "irdump")]
#[derive(PartialEq, Hash)]
pub struct Operation(pub(super) Handle);

impl Operation {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Session, ir::Operation) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        self.0.with(py, |session, cx| work(session, ir::Operation::at(cx, self.0.addr)?))
    }

    fn other(&self, op: ir::Operation) -> Self {
        Self(self.0.at(op.addr()))
    }
}

#[pymethods]
impl Operation {
    /// Such as `arith.addi`.
    #[getter]
    fn name(&self, py: Python) -> PyResult<String> {
        self.with(py, |_, op| Ok(op.name().to_string()))
    }

    /// What `irdump --at` takes.
    #[getter]
    fn address(&self) -> u64 {
        self.0.addr.0
    }

    /// Such as `loc("a.mlir":3:5)`.
    #[getter]
    fn location(&self, py: Python) -> PyResult<String> {
        self.with(py, |session, op| text(&session.renderer, Entity::Location(op.location())))
    }

    /// Its attributes by name, with those that it keeps as properties.
    #[getter]
    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let entries = self.with(py, |session, op| {
            let mut attributes = session.renderer.inherent_attributes(op)?;
            attributes.extend(op.attributes().as_dictionary()?);
            self.0.named(attributes)
        });
        entries?.into_py_dict(py)
    }

    #[getter]
    fn operands(&self, py: Python) -> PyResult<Vec<Value>> {
        self.with(py, |_, op| {
            op.operands()?.map(|operand| Ok(Value(self.0.at(operand?.value().addr())))).collect()
        })
    }

    #[getter]
    fn results(&self, py: Python) -> PyResult<Vec<Value>> {
        self.with(py, |_, op| {
            Ok(op.results()?.map(|value| Value(self.0.at(value.addr()))).collect())
        })
    }

    #[getter]
    fn parent(&self, py: Python) -> PyResult<Option<Self>> {
        self.with(py, |_, op| Ok(op.parent()?.map(|parent| self.other(parent))))
    }

    /// The ops directly inside its regions that can be read.
    #[getter]
    fn children(&self, py: Python) -> PyResult<Vec<Self>> {
        self.with(py, |_, op| {
            let children = op.regions()?.into_iter().flat_map(ir::Region::operations);
            Ok(children.map(|child| self.other(child)).collect())
        })
    }

    /// Itself and every op inside it that can be read, in the order of the text.
    fn walk<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        let ops: Vec<_> =
            self.with(py, |_, op| Ok(op.walk().map(|op| self.other(op)).collect()))?;
        PyList::new(py, ops)?.try_iter()
    }

    /// Its MLIR text, as the irdump command prints it with the same options.
    #[pyo3(signature = (*, custom=false, locs=false, elide=None))]
    fn text(&self, py: Python, custom: bool, locs: bool, elide: Option<u64>) -> PyResult<String> {
        let printed = self.with(py, |session, op| {
            let exec = session.renderer.options().exec;
            if custom && !exec {
                return Err(PyValueError::new_err("custom form runs code, which no_exec forbids"));
            }
            let options = Options { locations: locs, elide, custom, exec };
            text(session.renderer_with(options), Entity::Operation(op))
        });
        self.0.process.warn(py).and(printed)
    }

    fn __str__(&self, py: Python) -> PyResult<String> {
        self.text(py, false, false, None)
    }

    fn __repr__(&self, py: Python) -> String {
        self.0.repr(py, "Operation", |cx, addr| ir::Operation::at(cx, addr).map(Entity::Operation))
    }
}

/// An `mlir::Value`: an op's result or a block's argument.
#[pyclass(frozen, eq, hash, module = "irdump")]
#[derive(PartialEq, Hash)]
pub struct Value(Handle);

#[pymethods]
impl Value {
    /// Such as `tensor<4xf32>`.
    #[getter]
    fn r#type(&self, py: Python) -> PyResult<String> {
        self.0.with(py, |session, cx| {
            text(&session.renderer, Entity::Type(ir::Value::new(cx, self.0.addr).ty()?))
        })
    }

    /// `None` for a block's argument.
    #[getter]
    fn defining_op(&self, py: Python) -> PyResult<Option<Operation>> {
        self.0.with(py, |_, cx| match ir::Value::new(cx, self.0.addr).kind()? {
            ValueKind::Result { owner, .. } => Ok(Some(Operation(self.0.at(owner.addr())))),
            ValueKind::Argument { .. } => Ok(None),
        })
    }

    /// The op of each use.
    #[getter]
    fn users(&self, py: Python) -> PyResult<Vec<Operation>> {
        self.0.with(py, |_, cx| {
            let uses = ir::Value::new(cx, self.0.addr).uses();
            uses.map(|operand| Ok(Operation(self.0.at(operand?.owner()?.addr())))).collect()
        })
    }

    fn __repr__(&self, py: Python) -> String {
        self.0.repr(py, "Value", |cx, addr| Ok(Entity::Value(ir::Value::new(cx, addr))))
    }
}

/// An `mlir::Attribute`. `str` gives its MLIR text.
#[pyclass(frozen, eq, hash, module = "irdump")]
#[derive(PartialEq, Hash)]
pub struct Attribute(Handle);

/// What an attribute holds, where Python has a type for it.
enum Contents {
    Other,
    Bool(bool),
    Integer(BigInt),
    Float(f64),
    String(Vec<u8>),
    List(Vec<Attribute>),
    Dictionary(Vec<(String, Attribute)>),
}

impl Attribute {
    fn contents(&self, cx: &Context) -> PyResult<Contents> {
        Ok(match ir::Attribute::new(cx, self.0.addr).kind()? {
            AttributeKind::Unit => Contents::Bool(true),
            AttributeKind::Integer(integer, ty) => match ty.kind()? {
                TypeKind::Integer { width: 1, signedness: Signedness::Signless } => {
                    Contents::Bool(integer.value(false) != BigInt::ZERO)
                }
                TypeKind::Integer { signedness: Signedness::Unsigned, .. } => {
                    Contents::Integer(integer.value(false))
                }
                _ => Contents::Integer(integer.value(true)),
            },
            AttributeKind::Float(float, _) => Contents::Float(float.to_f64()),
            AttributeKind::String(bytes, _) => Contents::String(bytes.into_owned()),
            AttributeKind::Array(items) => {
                Contents::List(items.iter().map(|item| Self(self.0.at(item.addr()))).collect())
            }
            AttributeKind::Dictionary(entries) => Contents::Dictionary(self.0.named(entries)?),
            _ => Contents::Other,
        })
    }
}

#[pymethods]
impl Attribute {
    /// The number, string, list or dictionary that it is; `True` for `unit`; else `None`.
    #[getter]
    fn value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self.0.with(py, |_, cx| self.contents(cx))? {
            Contents::Other => py.None().into_bound_py_any(py),
            Contents::Bool(value) => value.into_bound_py_any(py),
            Contents::Integer(value) => py.get_type::<PyInt>().call1((format!("{value:x}"), 16)),
            Contents::Float(value) => value.into_bound_py_any(py),
            Contents::String(bytes) => {
                PyBytes::new(py, &bytes).call_method1("decode", ("utf-8", "surrogateescape"))
            }
            Contents::List(items) => items.into_bound_py_any(py),
            Contents::Dictionary(entries) => Ok(entries.into_py_dict(py)?.into_any()),
        }
    }

    fn __str__(&self, py: Python) -> PyResult<String> {
        self.0.with(py, |session, cx| {
            text(&session.renderer, Entity::Attribute(ir::Attribute::new(cx, self.0.addr)))
        })
    }

    fn __repr__(&self, py: Python) -> String {
        self.0.repr(py, "Attribute", |cx, addr| Ok(Entity::Attribute(ir::Attribute::new(cx, addr))))
    }
}
