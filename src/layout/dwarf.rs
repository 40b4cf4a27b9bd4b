//! Turns DWARF's description of a class into a [`Class`].

use std::cell::Cell;

use super::release::MAX_CLASS_SIZE;
use super::schema::{Class, Element, Field, Shape};
use crate::debuginfo::{Kind, Type};

/// How deep bases, members and elements are followed. A class can hold an array of itself.
const MAX_DEPTH: u32 = 12;
/// How many types one class may be made of, since depth alone allows exponentially many.
const MAX_TYPES: u32 = 10_000;

/// A class as far as DWARF describes it.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Described {
    pub class: Class,
    /// Whether a base or member was only declared, as clang often leaves them.
    pub partial: bool,
}

/// Describes `ty`. `complete` finds the definition of a type that is only declared.
pub fn describe(ty: &Type, complete: &dyn Fn(&Type) -> Option<Type>) -> Option<Described> {
    let reader = Reader { complete, partial: Cell::new(false), budget: Cell::new(MAX_TYPES) };
    let class = reader.class(ty, 0)?;
    Some(Described { class, partial: reader.partial.get() })
}

/// The storage class that a type or attribute class names in its `StorageUserBase`.
pub fn storage_of(handle: &Type) -> Option<Type> {
    let base = handle.members().into_iter().find(|member| member.is_base)?.ty;
    (base.base_name() == "mlir::detail::StorageUserBase").then_some(())?;
    base.template_types().into_iter().nth(2)
}

struct Reader<'a> {
    complete: &'a dyn Fn(&Type) -> Option<Type>,
    partial: Cell<bool>,
    budget: Cell<u32>,
}

impl Reader<'_> {
    fn definition(&self, ty: &Type, depth: u32) -> Option<Type> {
        self.budget.set(self.budget.get().checked_sub(1).filter(|_| depth <= MAX_DEPTH)?);
        if !matches!(ty.kind(), Kind::Declaration) {
            return Some(ty.clone());
        }
        let definition = (self.complete)(ty);
        self.partial.set(self.partial.get() || definition.is_none());
        definition
    }

    fn class(&self, ty: &Type, depth: u32) -> Option<Class> {
        let ty = self.definition(ty, depth)?;
        let size = u32::try_from(ty.size()?).ok().filter(|&size| size <= MAX_CLASS_SIZE)?;
        let mut fields = Vec::new();
        for member in ty.members() {
            let offset = u32::try_from(member.bit_offset / 8).ok().filter(|&at| at <= size)?;
            if member.is_base {
                let inherited = self.class(&member.ty, depth + 1).map(|base| base.fields);
                let moved = |field: Field| Field { offset: field.offset + offset, ..field };
                fields.extend(inherited.into_iter().flatten().map(moved));
            } else if !member.name.starts_with("_vptr") {
                let bits = member.bit_size.map(|width| (member.bit_offset as u8 % 8, width as u8));
                let shape = self.shape(&member.ty, depth + 1).unwrap_or(Shape::Opaque);
                fields.push(Field { name: member.name, offset, bits, shape });
            }
        }
        Some(Class { size, fields })
    }

    fn shape(&self, ty: &Type, depth: u32) -> Option<Shape> {
        let name = ty.base_name();
        if let Some(shape) = well_known(&name) {
            return Some(shape);
        }
        let Some(ty) = self.definition(ty, depth) else { return guess_handle(&name) };
        Some(match (ty.kind(), ty.size()) {
            (Kind::Bool, _) => Shape::Bool,
            (Kind::Char, Some(1)) if name == "char" => Shape::Char,
            (Kind::Char, Some(1)) if name == "signed char" => Shape::I8,
            (Kind::Int { signed: true }, Some(1)) => Shape::I8,
            (Kind::Int { signed: true }, Some(2)) => Shape::I16,
            (Kind::Int { signed: true }, Some(4)) => Shape::I32,
            (Kind::Int { signed: true }, Some(8)) => Shape::I64,
            (Kind::Int { .. } | Kind::Char, Some(1)) => Shape::U8,
            (Kind::Int { .. } | Kind::Char, Some(2)) => Shape::U16,
            (Kind::Int { .. } | Kind::Char, Some(4)) => Shape::U32,
            (Kind::Int { .. }, Some(8)) => Shape::U64,
            (Kind::Float, Some(4)) => Shape::F32,
            (Kind::Float, Some(8)) => Shape::F64,
            (Kind::Pointer(_), _) => Shape::Pointer,
            (Kind::Enum { .. }, Some(size @ 1..=8)) => {
                let values = ty.enumerators().into_iter().map(|(name, n)| (name, n as i64));
                Shape::Enum { name, size: size as u8, values: values.collect() }
            }
            (Kind::Array { element, count }, _) => Shape::Array {
                element: self.element(&element, depth)?,
                count: count?.try_into().ok()?,
            },
            (Kind::Class, _) => self.class_shape(&name, &ty, depth)?,
            _ => return None,
        })
    }

    fn class_shape(&self, name: &str, ty: &Type, depth: u32) -> Option<Shape> {
        let element = || self.element(ty.template_types().first()?, depth);
        Some(match name {
            "llvm::ArrayRef" | "llvm::MutableArrayRef" => Shape::ArrayRef(element()?),
            "llvm::SmallVector" => {
                let element = element()?;
                let length_size = super::llvm::small_vector_length_size(element.size);
                Shape::SmallVector { length_size, element }
            }
            "std::vector" => Shape::Vector(element().filter(|of| *of.shape != Shape::Bool)?),
            "std::optional" | "llvm::Optional" => Shape::Optional(element()?),
            "std::array" => {
                let element = element()?;
                let count = u32::try_from(ty.size()?).ok()?.checked_div(element.size)?;
                Shape::Array { element, count }
            }
            // Other standard libraries pack short strings differently.
            "std::basic_string" => (ty.members().iter())
                .any(|member| member.name == "_M_string_length")
                .then_some(Shape::String)?,
            _ if name.starts_with("std::") && name != "std::pair" => return None,
            _ => {
                let class = self.class(ty, depth)?;
                self.handle(ty, depth).unwrap_or(Shape::Struct(class))
            }
        })
    }

    /// The handle that `ty` derives from, if any.
    fn handle(&self, ty: &Type, depth: u32) -> Option<Shape> {
        let name = ty.base_name();
        well_known(&name).or_else(|| match self.definition(ty, depth) {
            None => guess_handle(&name),
            Some(ty) => (ty.members().iter().filter(|member| member.is_base))
                .find_map(|base| self.handle(&base.ty, depth + 1)),
        })
    }

    fn element(&self, ty: &Type, depth: u32) -> Option<Element> {
        let shape = self.shape(ty, depth + 1)?;
        let size = self.definition(ty, depth)?.size()?.try_into().ok()?;
        Some(Element { size, shape: Box::new(shape) })
    }
}

fn well_known(name: &str) -> Option<Shape> {
    Some(match name {
        "mlir::Type" | "mlir::TypeInterface" => Shape::Type,
        "mlir::Attribute" | "mlir::AttributeInterface" | "mlir::Location" => Shape::Attribute,
        "mlir::TypeID" => Shape::TypeId,
        "mlir::AffineExpr" => Shape::AffineExpr,
        "mlir::AffineMap" => Shape::AffineMap,
        "mlir::IntegerSet" => Shape::IntegerSet,
        "llvm::APInt" => Shape::ApInt,
        "llvm::APFloat" => Shape::ApFloat,
        "llvm::StringRef" => Shape::String,
        _ => return None,
    })
}

/// A class that is only declared is taken by its name. What it points to is checked when read.
fn guess_handle(name: &str) -> Option<Shape> {
    let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    if ends_with(&["Attr", "AttrInterface", "Loc", "DenseArrayAttrImpl"]) {
        Some(Shape::Attribute)
    } else {
        ends_with(&["Type", "TypeInterface"]).then_some(Shape::Type)
    }
}
