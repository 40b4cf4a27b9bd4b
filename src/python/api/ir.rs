//! Ops, regions, blocks, values and attributes, as Python sees them.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyInt, PyIterator, PyList};

use super::Handle;
use super::location::Location;
use crate::api::{self, AttributeValue, PrintOptions, Result, Stop, View};

/// Defines a class for the library's view of the same name.
macro_rules! class {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[pyclass(frozen, eq, hash, module = "irdump")]
        #[derive(PartialEq, Hash)]
        pub struct $name(pub(super) Handle);

        impl $name {
            fn with<T: Send>(
                &self,
                py: Python,
                work: impl for<'s> FnOnce(&'s Stop, api::$name<'s>) -> Result<T> + Send,
            ) -> PyResult<T> {
                self.0.process.with(py, |stop| work(stop, View::from_key(stop, self.0.key)?))
            }

            /// `view`, which is in the same process as `near`.
            fn of(near: &Handle, view: api::$name) -> Self {
                Self(near.process.handle(view))
            }

            fn all<'s>(near: &Handle, views: impl IntoIterator<Item = api::$name<'s>>) -> Vec<Self> {
                views.into_iter().map(|view| Self::of(near, view)).collect()
            }

            fn repr(&self, py: Python) -> String {
                let summary = self.with(py, |_, view| Ok(format!("{view:?}")));
                let summary = summary.unwrap_or_else(|_| self.0.key.addr.to_string());
                format!("<irdump.{} {summary}>", stringify!($name))
            }
        }
    };
}

class! {
    /// An `mlir::Operation`.
    Operation
}

class! {
    /// An `mlir::Region`.
    Region
}

class! {
    /// An `mlir::Block`.
    Block
}

class! {
    /// An `mlir::Value`: an op's result or a block's argument.
    Value
}

class! {
    /// An `mlir::Attribute`. `str` gives its MLIR text, and `numpy.asarray` a dense one's data.
    Attribute
}

fn named(near: &Handle, entries: Vec<(String, api::Attribute)>) -> Vec<(String, Attribute)> {
    entries.into_iter().map(|(name, value)| (name, Attribute::of(near, value))).collect()
}

#[pymethods]
impl Operation {
    /// Such as `arith.addi`.
    #[getter]
    fn name(&self, py: Python) -> PyResult<String> {
        self.with(py, |_, op| Ok(op.name()))
    }

    /// What `irdump --at` takes.
    #[getter]
    fn address(&self) -> u64 {
        self.0.key.addr.0
    }

    /// Such as `loc("a.mlir":3:5)`.
    #[getter]
    fn location(&self, py: Python) -> PyResult<Location> {
        self.with(py, |_, op| Ok(Location(op.location().to_string(), op.location().position())))
    }

    /// Its attributes by name, with those that it keeps as properties.
    #[getter]
    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.with(py, |_, op| Ok(named(&self.0, op.attributes()?)))?.into_py_dict(py)
    }

    #[getter]
    fn operands(&self, py: Python) -> PyResult<Vec<Value>> {
        self.with(py, |_, op| Ok(Value::all(&self.0, op.operands()?)))
    }

    #[getter]
    fn results(&self, py: Python) -> PyResult<Vec<Value>> {
        self.with(py, |_, op| Ok(Value::all(&self.0, op.results()?)))
    }

    #[getter]
    fn regions(&self, py: Python) -> PyResult<Vec<Region>> {
        self.with(py, |_, op| Ok(Region::all(&self.0, op.regions()?)))
    }

    /// The blocks that it may branch to.
    #[getter]
    fn successors(&self, py: Python) -> PyResult<Vec<Block>> {
        self.with(py, |_, op| Ok(Block::all(&self.0, op.successors()?)))
    }

    /// The block that holds it.
    #[getter]
    fn block(&self, py: Python) -> PyResult<Option<Block>> {
        self.with(py, |_, op| Ok(op.block().map(|block| Block::of(&self.0, block))))
    }

    #[getter]
    fn parent(&self, py: Python) -> PyResult<Option<Self>> {
        self.with(py, |_, op| Ok(op.parent()?.map(|parent| Self::of(&self.0, parent))))
    }

    /// The ops directly inside its regions that can be read.
    #[getter]
    fn children(&self, py: Python) -> PyResult<Vec<Self>> {
        self.with(py, |_, op| {
            Ok(Self::all(&self.0, op.regions()?.into_iter().flat_map(api::Region::operations)))
        })
    }

    /// Itself and every op inside it that can be read, in the order of the text.
    fn walk<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.with(py, |_, op| Ok(Self::all(&self.0, op.walk())))?)?.try_iter()
    }

    /// Its MLIR text, as the irdump command prints it with the same options.
    #[pyo3(signature = (*, custom=false, locs=false, elide=None))]
    fn text(&self, py: Python, custom: bool, locs: bool, elide: Option<u64>) -> PyResult<String> {
        let options = PrintOptions::new().custom(custom).locations(locs).elide(elide);
        self.with(py, |stop, op| {
            let mut text = Vec::new();
            stop.print(op, options, &mut text)?;
            Ok(String::from_utf8_lossy(text.trim_ascii_end()).into_owned())
        })
    }

    fn __str__(&self, py: Python) -> PyResult<String> {
        self.text(py, false, false, None)
    }

    fn __repr__(&self, py: Python) -> String {
        self.repr(py)
    }
}

#[pymethods]
impl Region {
    /// The entry block comes first.
    #[getter]
    fn blocks(&self, py: Python) -> PyResult<Vec<Block>> {
        self.with(py, |_, region| Ok(Block::all(&self.0, region.blocks()?)))
    }

    /// The op that holds it.
    #[getter]
    fn parent(&self, py: Python) -> PyResult<Option<Operation>> {
        self.with(py, |_, region| Ok(region.parent_op()?.map(|op| Operation::of(&self.0, op))))
    }

    fn __str__(&self, py: Python) -> PyResult<String> {
        self.with(py, |_, region| Ok(region.to_string()))
    }

    fn __repr__(&self, py: Python) -> String {
        self.repr(py)
    }
}

#[pymethods]
impl Block {
    #[getter]
    fn arguments(&self, py: Python) -> PyResult<Vec<Value>> {
        self.with(py, |_, block| Ok(Value::all(&self.0, block.arguments()?)))
    }

    #[getter]
    fn operations(&self, py: Python) -> PyResult<Vec<Operation>> {
        self.with(py, |_, block| {
            block.operations().map(|op| Ok(Operation::of(&self.0, op?))).collect()
        })
    }

    /// The region that holds it.
    #[getter]
    fn parent(&self, py: Python) -> PyResult<Option<Region>> {
        self.with(py, |_, block| Ok(block.parent()?.map(|region| Region::of(&self.0, region))))
    }

    fn __str__(&self, py: Python) -> PyResult<String> {
        self.with(py, |_, block| Ok(block.to_string()))
    }

    fn __repr__(&self, py: Python) -> String {
        self.repr(py)
    }
}

#[pymethods]
impl Value {
    /// Such as `tensor<4xf32>`.
    #[getter]
    fn r#type(&self, py: Python) -> PyResult<String> {
        self.with(py, |_, value| Ok(value.ty()?.to_string()))
    }

    /// `None` for a block's argument.
    #[getter]
    fn defining_op(&self, py: Python) -> PyResult<Option<Operation>> {
        self.with(py, |_, value| Ok(value.defining_op()?.map(|op| Operation::of(&self.0, op))))
    }

    /// The block whose argument it is, or that holds its op.
    #[getter]
    fn block(&self, py: Python) -> PyResult<Option<Block>> {
        self.with(py, |_, value| Ok(value.parent_block()?.map(|block| Block::of(&self.0, block))))
    }

    /// The op of each use.
    #[getter]
    fn users(&self, py: Python) -> PyResult<Vec<Operation>> {
        self.with(py, |_, value| Ok(Operation::all(&self.0, value.users()?)))
    }

    fn __repr__(&self, py: Python) -> String {
        self.repr(py)
    }
}

/// An [`AttributeValue`] that borrows nothing.
enum Contents {
    Plain(AttributeValue<'static>),
    List(Vec<Attribute>),
    Dictionary(Vec<(String, Attribute)>),
}

#[pymethods]
impl Attribute {
    /// The number, string, list or dictionary that it is; `True` for `unit`; else `None`.
    #[getter]
    fn value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        use AttributeValue::{Array, Bool, Dictionary, Float, Integer, Other, Unit, WideInteger};
        let contents = self.with(py, |_, attribute| {
            Ok(Contents::Plain(match attribute.value()? {
                Array(items) => return Ok(Contents::List(Self::all(&self.0, items))),
                Dictionary(entries) => return Ok(Contents::Dictionary(named(&self.0, entries))),
                Unit => Bool(true),
                Bool(value) => Bool(value),
                Integer(value) => Integer(value),
                WideInteger(bytes) => WideInteger(bytes),
                Float(value) => Float(value),
                AttributeValue::String(bytes) => AttributeValue::String(bytes),
                _ => Other,
            }))
        });
        match contents? {
            Contents::Plain(Bool(value)) => value.into_bound_py_any(py),
            Contents::Plain(Integer(value)) => value.into_bound_py_any(py),
            Contents::Plain(WideInteger(bytes)) => py.get_type::<PyInt>().call_method(
                "from_bytes",
                (PyBytes::new(py, &bytes), "little"),
                Some(&[("signed", true)].into_py_dict(py)?),
            ),
            Contents::Plain(Float(value)) => value.into_bound_py_any(py),
            Contents::Plain(AttributeValue::String(bytes)) => {
                PyBytes::new(py, &bytes).call_method1("decode", ("utf-8", "surrogateescape"))
            }
            Contents::Plain(_) => py.None().into_bound_py_any(py),
            Contents::List(items) => items.into_bound_py_any(py),
            Contents::Dictionary(entries) => Ok(entries.into_py_dict(py)?.into_any()),
        }
    }

    /// A copy of a dense constant's data, for `numpy.asarray`.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(false) {
            let why = "a constant cannot be read out of the process without a copy";
            return Err(pyo3::exceptions::PyValueError::new_err(why));
        }
        let size = self.with(py, |stop, attribute| Ok(stop.tensor(attribute)?.npy_size()))?;
        let size = isize::try_from(size).map_err(|_| PyMemoryError::new_err(()))?;
        let file = PyBytes::new_with(py, size.cast_unsigned(), |bytes| {
            self.with(py, |stop, attribute| stop.tensor(attribute)?.write_npy(bytes))
        })?;
        let (numpy, file) =
            (py.import("numpy")?, py.import("io")?.call_method1("BytesIO", (file,))?);
        numpy.call_method1("asarray", (numpy.call_method1("load", (file,))?, dtype))
    }

    fn __str__(&self, py: Python) -> PyResult<String> {
        self.with(py, |_, attribute| Ok(attribute.to_string()))
    }

    fn __repr__(&self, py: Python) -> String {
        self.repr(py)
    }
}
