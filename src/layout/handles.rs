//! Which C++ class is which kind of handle. Both debuggers and `irdump print` ask here.
//!
//! A class is known by its name or by that of a base. Where the compiler left only a
//! declaration, as clang does, the name is all there is: MLIR's naming conventions then give
//! a guess, which memory has to confirm.

use super::composites::Composite;
use crate::debuginfo::{self, Program};

/// The most words that any handle is read from.
pub const HANDLE_WORDS: usize = 4;

/// A C++ type without its typedefs and qualifiers, as a debugger or the DWARF reader sees it.
pub trait CxxType: Sized {
    fn name(&self) -> String;
    /// `None` for a declaration.
    fn size(&self) -> Option<u64>;
    fn pointee(&self) -> Option<Self>;
    fn first_base(&self) -> Option<Self>;
    fn template_argument(&self, index: usize) -> Option<Self>;
    /// One of its own members, with its offset.
    fn member(&self, name: &str) -> Option<(u64, Self)>;
}

/// What a single handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HandleKind {
    Type,
    Attribute,
    Location,
    Value,
    Operation,
    Block,
    Region,
    Operand,
    OperationName,
    TypeId,
    /// A name and a value.
    NamedAttribute,
    /// An attribute or a value, with a tag in the low bits.
    FoldResult,
    AffineExpr,
    AffineMap,
    IntegerSet,
    /// A tagged pointer to values, operands or results, and a count.
    Values,
    /// The same, or to types.
    Types,
    /// Two iterators over values, each a tagged pointer and an index.
    TypesBetween,
    /// Two pointers into an array of values.
    TypesOfArray,
    /// A bare address, which may hold anything.
    Address,
}

/// How a variable leads to its handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Its first words are the handle.
    Words,
    /// It is the object itself, so its address is the handle.
    Object,
    /// It points to a handle.
    Pointer,
}

/// An `ArrayRef` or a `SmallVector` of handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Container {
    /// Whether the word after the pointer is a 32-bit length and a 32-bit capacity.
    pub has_capacity: bool,
    pub stride: u64,
    pub element: Access,
}

/// How to read a variable of one C++ type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HandleClass {
    /// For a container, that of its elements.
    pub kind: HandleKind,
    pub container: Option<Container>,
    /// For a class that is more than a handle. Its kind is then `Address`.
    pub composite: Option<Composite>,
    pub access: Access,
    pub evidence: Evidence,
}

/// How sure it is that a class is a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Evidence {
    /// Its name, or that of a base, is in the table.
    Certain,
    /// It is named like one, in MLIR's namespace. A null word is then a null handle.
    MlirName,
    /// It is named like one, and only what it points to can tell.
    OtherName,
}

use HandleKind::*;

/// By name, without template arguments.
const HANDLES: &[(HandleKind, &[&str])] = &[
    (Type, &["mlir::Type", "MlirType"]),
    (Attribute, &["mlir::Attribute", "MlirAttribute", "MlirIdentifier"]),
    (
        Attribute,
        &["mlir::detail::DenseArrayAttrImpl", "mlir::detail::DenseResourceElementsAttrBase"],
    ),
    (Location, &["mlir::Location", "mlir::LocationAttr", "MlirLocation"]),
    (Value, &["mlir::Value", "mlir::OpResult", "mlir::BlockArgument", "MlirValue"]),
    (Value, &["mlir::detail::TypedValue"]),
    (Operation, &["mlir::OpState", "mlir::Op", "mlir::OpInterface", "mlir::OwningOpRef"]),
    (Operation, &["MlirOperation", "MlirModule"]),
    (Block, &["MlirBlock"]),
    (Region, &["MlirRegion"]),
    (Operand, &["MlirOpOperand"]),
    (OperationName, &["mlir::OperationName", "mlir::RegisteredOperationName"]),
    (TypeId, &["mlir::TypeID", "MlirTypeID"]),
    (NamedAttribute, &["mlir::NamedAttribute", "MlirNamedAttribute"]),
    (FoldResult, &["mlir::OpFoldResult"]),
    (AffineExpr, &["mlir::AffineExpr", "mlir::AffineBinaryOpExpr", "mlir::AffineDimExpr"]),
    (AffineExpr, &["mlir::AffineSymbolExpr", "mlir::AffineConstantExpr", "MlirAffineExpr"]),
    (AffineMap, &["mlir::AffineMap", "MlirAffineMap"]),
    (IntegerSet, &["mlir::IntegerSet", "MlirIntegerSet"]),
    (Values, &["mlir::ValueRange", "mlir::OperandRange", "mlir::ResultRange"]),
    (Types, &["mlir::TypeRange"]),
];

/// The classes that handles point to.
const OBJECTS: &[(HandleKind, &[&str])] = &[
    (Operation, &["mlir::Operation"]),
    (Block, &["mlir::Block"]),
    (Region, &["mlir::Region"]),
    (Operand, &["mlir::OpOperand"]),
    (Value, &["mlir::detail::ValueImpl", "mlir::detail::OpResultImpl"]),
    (Value, &[super::names::INLINE_RESULT, super::names::OUT_OF_LINE_RESULT]),
    (Value, &[super::names::BLOCK_ARGUMENT]),
];

/// How the names of derived classes end. The first that fits decides.
const SUFFIXES: &[(HandleKind, &[&str])] = &[
    (Type, &["Type", "TypeInterface"]),
    (Attribute, &["Attr", "AttrInterface"]),
    (Location, &["Loc", "FileLineColRange"]),
    (Operation, &["Op", "Interface"]),
];

const ARRAYS: [&str; 2] = ["llvm::ArrayRef", "llvm::MutableArrayRef"];
const VECTORS: [&str; 2] = ["llvm::SmallVector", "llvm::SmallVectorImpl"];

impl HandleKind {
    fn words(self) -> usize {
        match self {
            NamedAttribute | Values | Types | TypesOfArray => 2,
            TypesBetween => 4,
            _ => 1,
        }
    }
}

impl HandleClass {
    pub const fn plain(kind: HandleKind) -> Self {
        Self {
            kind,
            container: None,
            composite: None,
            access: Access::Words,
            evidence: Evidence::Certain,
        }
    }

    /// `None` if `ty` is no handle.
    pub fn of(ty: &impl CxxType) -> Option<Self> {
        match ty.pointee() {
            Some(pointee) => Self::shown(&pointee)?.behind_pointer(),
            None => Self::of_class(ty),
        }
    }

    /// [`Self::of`], for what is to be shown without being asked for. A pointer to a handle is
    /// left alone, since it is as often an array or the end of one.
    pub fn shown(ty: &impl CxxType) -> Option<Self> {
        match ty.pointee() {
            // By name alone: asking a debugger for more makes it search for the definition.
            Some(pointee) => find(OBJECTS, |name| name == pointee.name()).map(Self::plain),
            None => Self::of_class(ty),
        }
    }

    pub fn is_certain(self) -> bool {
        self.evidence == Evidence::Certain
    }

    /// Whether its first words are a handle, or a vector of them.
    pub(super) fn is_plain(self) -> bool {
        self.access == Access::Words && self.composite.is_none()
    }

    /// How many of the variable's first words it is read from.
    pub fn words(self) -> usize {
        match (self.access, self.container) {
            (Access::Object, _) => 0,
            (Access::Pointer, _) => 1,
            (Access::Words, Some(_)) => 2,
            (Access::Words, None) => self.kind.words(),
        }
    }

    fn behind_pointer(self) -> Option<Self> {
        let access = match self.access {
            Access::Object => Access::Words,
            Access::Words => Access::Pointer,
            Access::Pointer => return None,
        };
        Some(Self { access, ..self })
    }

    fn of_class(ty: &impl CxxType) -> Option<Self> {
        let name = ty.name();
        let (template, arguments) = split_template(&name);
        let has_capacity = VECTORS.contains(&template);
        if has_capacity || ARRAYS.contains(&template) {
            return match ty.template_argument(0) {
                Some(element) => Self::container_of(&element, has_capacity),
                None => Self::container_of(&Spelled(first_argument(arguments)), has_capacity),
            };
        }
        if let composite @ Some(_) = Composite::of(ty, &name) {
            return Some(Self { composite, access: Access::Object, ..Self::plain(Address) });
        }
        match template {
            "mlir::NamedAttrList" => Self::container_of(&Spelled("mlir::NamedAttribute"), true),
            "mlir::ValueTypeRange" => match Self::of_class(&Spelled(arguments.trim()))? {
                Self { kind: Values, container: None, .. } => Some(Self::plain(TypesBetween)),
                Self { kind: Value, container: Some(_), .. } => Some(Self::plain(TypesOfArray)),
                _ => None,
            },
            _ => (find(OBJECTS, |object| object == name))
                .map(|kind| Self { access: Access::Object, ..Self::plain(kind) })
                .or_else(|| find(HANDLES, |handle| handle == template).map(Self::plain))
                .or_else(|| Self::derived(ty)),
        }
    }

    fn derived(ty: &impl CxxType) -> Option<Self> {
        /// An interface adds one word. A larger class has fields that a summary would hide.
        const MAX_SIZE: u64 = 16;
        const MAX_BASES: usize = 16;
        let guess = || {
            let name = ty.name();
            let kind = find(SUFFIXES, |suffix| split_template(&name).0.ends_with(suffix))?;
            let is_mlirs = name.starts_with("mlir::");
            let evidence = if is_mlirs { Evidence::MlirName } else { Evidence::OtherName };
            Some(Self { evidence, ..Self::plain(kind) })
        };
        let Some(size) = ty.size() else { return guess() };
        let first = ty.first_base().filter(|_| size <= MAX_SIZE);
        for base in std::iter::successors(first, CxxType::first_base).take(MAX_BASES) {
            let name = base.name();
            if let Some(kind) = find(HANDLES, |handle| handle == split_template(&name).0) {
                let may_add_a_word = matches!(kind, Type | Attribute | Location | Operation);
                return (may_add_a_word || size == kind.words() as u64 * 8)
                    .then_some(Self::plain(kind));
            } else if base.size().is_none() {
                return guess();
            }
        }
        None
    }

    fn container_of(element: &impl CxxType, has_capacity: bool) -> Option<Self> {
        let class = Self::shown(element)
            .filter(|it| it.container.is_none() && it.composite.is_none() && it.is_certain())?;
        let stride = match element.size() {
            Some(size) => size,
            None if class.access == Access::Words => class.kind.words() as u64 * 8,
            None => return None,
        };
        let container = Some(Container { has_capacity, stride, element: class.access });
        Some(Self { container, ..Self::plain(class.kind) })
    }
}

fn find(table: &[(HandleKind, &[&str])], fits: impl Fn(&str) -> bool) -> Option<HandleKind> {
    table.iter().find(|(_, names)| names.iter().any(|name| fits(name))).map(|&(kind, _)| kind)
}

/// `a::B` and `c, d` of `a::B<c, d>`. A class nested in a template is not split.
pub(super) fn split_template(name: &str) -> (&str, &str) {
    let split = name.strip_suffix('>').and_then(|open| open.split_once('<'));
    let is_balanced = |arguments: &str| {
        let step = |depth: u32, c| match c {
            '<' => Some(depth + 1),
            '>' => depth.checked_sub(1),
            _ => Some(depth),
        };
        arguments.chars().try_fold(0, step).is_some()
    };
    split.filter(|(_, arguments)| is_balanced(arguments)).unwrap_or((name, ""))
}

fn first_argument(arguments: &str) -> &str {
    arguments.split(',').next().unwrap_or_default().trim()
}

/// A type of which only the spelling is known: an argument of a template that is only declared.
struct Spelled<'a>(&'a str);

impl CxxType for Spelled<'_> {
    fn name(&self) -> String {
        self.0.trim_start_matches("const ").into()
    }

    fn size(&self) -> Option<u64> {
        None
    }

    fn pointee(&self) -> Option<Self> {
        self.0.strip_suffix('*').map(|pointee| Self(pointee.trim_end()))
    }

    fn first_base(&self) -> Option<Self> {
        None
    }

    fn template_argument(&self, _: usize) -> Option<Self> {
        None
    }

    fn member(&self, _: &str) -> Option<(u64, Self)> {
        None
    }
}

/// A type in a program's DWARF, completed where that can be done.
pub struct Described<'p>(pub &'p Program, pub debuginfo::Type);

impl Described<'_> {
    fn definition(&self) -> Option<debuginfo::Type> {
        self.0.complete(&self.1)
    }
}

impl CxxType for Described<'_> {
    fn name(&self) -> String {
        self.1.name()
    }

    fn size(&self) -> Option<u64> {
        self.definition()?.size()
    }

    fn pointee(&self) -> Option<Self> {
        match self.1.kind() {
            debuginfo::Kind::Pointer(pointee) => Some(Self(self.0, pointee?)),
            _ => None,
        }
    }

    fn first_base(&self) -> Option<Self> {
        let base = self.definition()?.members().into_iter().find(|member| member.is_base)?;
        Some(Self(self.0, base.ty))
    }

    fn template_argument(&self, index: usize) -> Option<Self> {
        Some(Self(self.0, self.definition()?.template_types().into_iter().nth(index)?))
    }

    fn member(&self, name: &str) -> Option<(u64, Self)> {
        let member = self.definition()?.members().into_iter().find(|it| it.name == name)?;
        Some((member.bit_offset / 8, Self(self.0, member.ty)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_alone_decides_where_there_is_no_definition() {
        let shown = |name| HandleClass::shown(&Spelled(name)).map(|it| (it.kind, !it.is_certain()));
        assert_eq!(shown("mlir::Operation *"), Some((Operation, false)));
        assert_eq!(shown("mlir::OwningOpRef<mlir::ModuleOp>"), Some((Operation, false)));
        assert_eq!(shown("llvm::SmallVector<mlir::Block *, 4U>"), Some((Block, false)));
        assert_eq!(shown("npu::TileType"), Some((Type, true)));
        for other in [
            "mlir::Type *",
            "llvm::Type *",
            "llvm::ArrayRef<int>",
            "llvm::ArrayRef<mlir::Type>::iterator<int>",
            "llvm::ArrayRef<mlir::Region>",
        ] {
            assert_eq!(shown(other), None, "{other}");
        }
    }
}
