//! The builtin dialect's types and attributes, by C++ class and by registered name.

use super::float::{FLOAT_FORMATS, FloatFormat};

/// Types and attributes are registered apart, and a name such as `builtin.integer` is in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Type,
    Attribute,
}

/// A builtin class that the decoder can spell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builtin {
    ComplexType,
    FloatType(&'static FloatFormat),
    FunctionType,
    GraphType,
    IndexType,
    IntegerType,
    MemRefType,
    NoneType,
    OpaqueType,
    RankedTensorType,
    TokenType,
    TupleType,
    UnrankedMemRefType,
    UnrankedTensorType,
    VectorType,

    AffineMapAttr,
    ArrayAttr,
    DenseArrayAttr,
    DenseArrayBaseAttr,
    DenseElementsAttr,
    DenseResourceElementsAttr,
    DenseStringElementsAttr,
    DictionaryAttr,
    DistinctAttr,
    FloatAttr,
    IntegerAttr,
    IntegerSetAttr,
    OpaqueAttr,
    SparseElementsAttr,
    StridedLayoutAttr,
    StringAttr,
    SymbolRefAttr,
    TypeAttr,
    UnitAttr,

    CallSiteLoc,
    FileLineColLoc,
    FileLineColRange,
    FusedLoc,
    NameLoc,
    OpaqueLoc,
    UnknownLoc,
}

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct BuiltinClass {
    pub builtin: Builtin,
    /// Without `mlir::`.
    pub class: &'static str,
    /// Without `builtin.`.
    name: &'static str,
}

use Builtin as B;

const OTHERS: [(Builtin, &str, &str); 41] = [
    (B::ComplexType, "ComplexType", "complex"),
    (B::FunctionType, "FunctionType", "function"),
    (B::GraphType, "GraphType", "graph"),
    (B::IndexType, "IndexType", "index"),
    (B::IntegerType, "IntegerType", "integer"),
    (B::MemRefType, "MemRefType", "memref"),
    (B::NoneType, "NoneType", "none"),
    (B::OpaqueType, "OpaqueType", "opaque"),
    (B::RankedTensorType, "RankedTensorType", "tensor"),
    (B::TokenType, "TokenType", "token"),
    (B::TupleType, "TupleType", "tuple"),
    (B::UnrankedMemRefType, "UnrankedMemRefType", "unranked_memref"),
    (B::UnrankedTensorType, "UnrankedTensorType", "unranked_tensor"),
    (B::VectorType, "VectorType", "vector"),
    (B::AffineMapAttr, "AffineMapAttr", "affine_map"),
    (B::ArrayAttr, "ArrayAttr", "array"),
    (B::DenseArrayAttr, "DenseArrayAttr", "dense_array"),
    (B::DenseArrayBaseAttr, "DenseArrayBaseAttr", "dense_array_base"),
    (B::DenseElementsAttr, "DenseIntOrFPElementsAttr", "dense_int_or_fp_elements"),
    (B::DenseElementsAttr, "DenseTypedElementsAttr", "dense_typed_elements"),
    (B::DenseResourceElementsAttr, "DenseResourceElementsAttr", "dense_resource_elements"),
    (B::DenseStringElementsAttr, "DenseStringElementsAttr", "dense_string_elements"),
    (B::DictionaryAttr, "DictionaryAttr", "dictionary"),
    (B::DistinctAttr, "DistinctAttr", "distinct"),
    (B::FloatAttr, "FloatAttr", "float"),
    (B::IntegerAttr, "IntegerAttr", "integer"),
    (B::IntegerSetAttr, "IntegerSetAttr", "integer_set"),
    (B::OpaqueAttr, "OpaqueAttr", "opaque"),
    (B::SparseElementsAttr, "SparseElementsAttr", "sparse_elements"),
    (B::StridedLayoutAttr, "StridedLayoutAttr", "strided_layout"),
    (B::StringAttr, "StringAttr", "string"),
    (B::SymbolRefAttr, "SymbolRefAttr", "symbol_ref"),
    (B::TypeAttr, "TypeAttr", "type"),
    (B::UnitAttr, "UnitAttr", "unit"),
    (B::CallSiteLoc, "CallSiteLoc", "call_site_loc"),
    (B::FileLineColLoc, "FileLineColLoc", "file_line_loc"),
    (B::FileLineColRange, "FileLineColRange", "file_line_range"),
    (B::FusedLoc, "FusedLoc", "fused_loc"),
    (B::NameLoc, "NameLoc", "name_loc"),
    (B::OpaqueLoc, "OpaqueLoc", "opaque_loc"),
    (B::UnknownLoc, "UnknownLoc", "unknown_loc"),
];

impl BuiltinClass {
    fn all() -> impl Iterator<Item = Self> {
        let floats = FLOAT_FORMATS.iter().map(|f| (B::FloatType(f), f.class, f.name));
        floats.chain(OTHERS).map(|(builtin, class, name)| Self { builtin, class, name })
    }

    /// By its registered name, such as `builtin.integer`.
    pub fn named(family: Family, name: &str) -> Option<Self> {
        let name = name.strip_prefix("builtin.")?;
        Self::all().find(|row| row.name == name && row.family() == family)
    }

    /// By its C++ class, such as `mlir::IntegerType`.
    pub fn of_class(class: &str) -> Option<Self> {
        let class = class.strip_prefix("mlir::")?;
        Self::all().find(|row| row.class == class)
    }

    pub fn family(&self) -> Family {
        if self.class.ends_with("Type") { Family::Type } else { Family::Attribute }
    }

    /// The class that holds its parameters, if it has any.
    pub fn storage(&self) -> Option<String> {
        let suffix = match self.builtin {
            B::FloatType(_) | B::IndexType | B::NoneType | B::TokenType => return None,
            B::UnitAttr | B::UnknownLoc => return None,
            B::GraphType => return Some("mlir::detail::FunctionTypeStorage".into()),
            builtin if builtin.is_location() => "AttrStorage",
            _ => "Storage",
        };
        Some(format!("mlir::detail::{}{suffix}", self.class))
    }
}

impl Builtin {
    pub fn is_location(self) -> bool {
        matches!(
            self,
            B::CallSiteLoc
                | B::FileLineColLoc
                | B::FileLineColRange
                | B::FusedLoc
                | B::NameLoc
                | B::OpaqueLoc
                | B::UnknownLoc
        )
    }
}
