//! The C++ names of the classes that are asked for by name.

pub const OPERATION: &str = "mlir::Operation";
pub const OPERATION_NAME: &str = "mlir::OperationName::Impl";
pub const OPERAND_STORAGE: &str = "mlir::detail::OperandStorage";
pub const OP_OPERAND: &str = "mlir::OpOperand";
pub const BLOCK_OPERAND: &str = "mlir::BlockOperand";
pub const BLOCK: &str = "mlir::Block";
pub const REGION: &str = "mlir::Region";
pub const INLINE_RESULT: &str = "mlir::detail::InlineOpResult";
pub const OUT_OF_LINE_RESULT: &str = "mlir::detail::OutOfLineOpResult";
pub const BLOCK_ARGUMENT: &str = "mlir::detail::BlockArgumentImpl";
pub const DIALECT: &str = "mlir::Dialect";
pub const ABSTRACT_TYPE: &str = "mlir::AbstractType";
pub const ABSTRACT_ATTRIBUTE: &str = "mlir::AbstractAttribute";
pub const TYPE_STORAGE: &str = "mlir::TypeStorage";
pub const ATTRIBUTE_STORAGE: &str = "mlir::AttributeStorage";
pub const AP_INT: &str = "llvm::APInt";
pub const AP_FLOAT: &str = "llvm::APFloat";
pub const IEEE_FLOAT: &str = "llvm::detail::IEEEFloat";

/// Those above: every release's headers define them.
pub const PUBLIC: [&str; 18] = [
    OPERATION,
    OPERATION_NAME,
    OPERAND_STORAGE,
    OP_OPERAND,
    BLOCK_OPERAND,
    BLOCK,
    REGION,
    INLINE_RESULT,
    OUT_OF_LINE_RESULT,
    BLOCK_ARGUMENT,
    DIALECT,
    ABSTRACT_TYPE,
    ABSTRACT_ATTRIBUTE,
    TYPE_STORAGE,
    ATTRIBUTE_STORAGE,
    AP_INT,
    AP_FLOAT,
    IEEE_FLOAT,
];

pub const BLOB_ENTRY: &str = "mlir::DialectResourceBlobManager::BlobEntry";
pub const BLOB: &str = "mlir::AsmResourceBlob";

pub const INTEGER_TYPE: &str = "mlir::detail::IntegerTypeStorage";
pub const STRING_ATTR: &str = "mlir::detail::StringAttrStorage";
pub const AFFINE_EXPR: &str = "mlir::detail::AffineExprStorage";
pub const AFFINE_BINARY: &str = "mlir::detail::AffineBinaryOpExprStorage";
pub const AFFINE_DIM: &str = "mlir::detail::AffineDimExprStorage";
pub const AFFINE_CONSTANT: &str = "mlir::detail::AffineConstantExprStorage";
pub const AFFINE_MAP: &str = "mlir::detail::AffineMapStorage";
pub const INTEGER_SET: &str = "mlir::detail::IntegerSetStorage";

/// What other releases call a class that was renamed. Its layout changed on another day.
pub(super) fn other_name(class: &str) -> Option<&'static str> {
    const DENSE: [&str; 2] = [
        "mlir::detail::DenseIntOrFPElementsAttrStorage",
        "mlir::detail::DenseTypedElementsAttrStorage",
    ];
    DENSE.iter().position(|name| *name == class).map(|index| DENSE[1 - index])
}
