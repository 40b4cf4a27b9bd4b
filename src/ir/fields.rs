//! Any described object, field by field: the C++ truth behind a type, an attribute or a value.

use super::value::OUT_OF_LINE;
use super::{
    AffineExpr, AffineMap, Attribute, Bytes, Context, Damage, Float, Integer, IntegerSet, Location,
    LocationKind, Result, Storage, Type, Value,
};
use crate::layout::{Builtin, Class, Element, Field, Shape, llvm, names};
use crate::runtime::cxx;
use crate::target::Addr;

/// Each field's name and value, in order.
pub type Fields<'c> = Vec<(String, FieldValue<'c>)>;

/// The value of one field. What it points to is read only when it is looked into.
pub enum FieldValue<'c> {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(Float),
    Integer(Integer),
    /// The enum's class, and the enumerator or the `|` of flags that has this value.
    Enum {
        class: String,
        value: String,
    },
    Pointer(Addr),
    /// The class that it names, where symbols say.
    TypeId(Addr, Option<String>),
    String(Bytes<'c>),
    Type(Type<'c>),
    Attribute(Attribute<'c>),
    AffineExpr(AffineExpr<'c>),
    AffineMap(AffineMap<'c>),
    IntegerSet(IntegerSet<'c>),
    List(Items<'c>),
    Struct(Fields<'c>),
    /// An empty `std::optional`.
    Absent,
    /// Of a type that cannot be shown.
    Opaque,
    Damaged(Damage),
}

/// The elements of a container.
pub struct Items<'c> {
    /// Such as `llvm::ArrayRef`.
    pub container: &'static str,
    pub count: u64,
    cx: &'c Context,
    first: Addr,
    element: Element,
}

impl<'c> Items<'c> {
    pub fn iter(&self) -> impl Iterator<Item = FieldValue<'c>> {
        let at = |index: u64| self.first + index * u64::from(self.element.size);
        (0..self.count).map(move |index| FieldValue::at(self.cx, at(index), &self.element.shape))
    }
}

impl<'c> FieldValue<'c> {
    /// A field of the object at `object`.
    pub(super) fn of_field(cx: &'c Context, object: Addr, field: &Field) -> Self {
        let at = object + field.offset.into();
        let Some((shift, width)) = field.bits else { return Self::at(cx, at, &field.shape) };
        let len = (usize::from(shift) + usize::from(width)).div_ceil(8);
        match cx.target().bytes(at, len) {
            Ok(bytes) => {
                let value = Field { offset: 0, ..field.clone() }.slot().get(&bytes);
                Self::scalar(cx, &field.shape, value, width)
            }
            Err(fault) => Self::Damaged(fault.into()),
        }
    }

    fn at(cx: &'c Context, at: Addr, shape: &Shape) -> Self {
        Self::read(cx, at, shape).unwrap_or_else(Self::Damaged)
    }

    fn read(cx: &'c Context, at: Addr, shape: &Shape) -> Result<Self> {
        let target = cx.target();
        let unsigned = |at, size: u8| {
            let bytes = target.bytes(at, size.min(8).into())?;
            Ok::<_, Damage>(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
        };
        let list = |container, (first, count), element: &Element| {
            cx.extent(first, count, element.size.max(1).into())?;
            Ok::<_, Damage>(Self::List(Items {
                container,
                count,
                cx,
                first,
                element: element.clone(),
            }))
        };
        Ok(match shape {
            Shape::ApInt => Self::Integer(Integer::read(cx, at)?),
            Shape::ApFloat => Self::Float(Float::read(cx, at, None)?),
            Shape::String => Self::String(cx.string(at)?),
            Shape::AffineMap => Self::AffineMap(AffineMap::at(cx, target.pointer(at)?)?),
            Shape::IntegerSet => Self::IntegerSet(IntegerSet::at(cx, target.pointer(at)?)?),
            Shape::ArrayRef(element) => list("llvm::ArrayRef", cx.span(at)?, element)?,
            Shape::SmallVector { element, length_size } => {
                let span = llvm::small_vector(target, at, *length_size)?;
                list("llvm::SmallVector", span, element)?
            }
            Shape::Vector(element) => {
                let (begin, end) = cxx::vector(target, at)?;
                list(
                    "std::vector",
                    (begin, (end - begin) / u64::from(element.size.max(1))),
                    element,
                )?
            }
            Shape::Array { element, count } => list("array", (at, (*count).into()), element)?,
            Shape::Optional(value) => match cxx::has_value(target, at, value.size.into())? {
                false => Self::Absent,
                true => Self::at(cx, at, &value.shape),
            },
            Shape::Struct(class) => Self::Struct(fields_of(cx, at, class)),
            Shape::Opaque => Self::Opaque,
            _ => {
                let size = shape.scalar_size();
                Self::scalar(cx, shape, unsigned(at, size)?, size * 8)
            }
        })
    }

    fn scalar(cx: &'c Context, shape: &Shape, value: u64, width: u8) -> Self {
        let unused = 64u32.saturating_sub(width.into()).min(63);
        let signed = (value << unused).cast_signed() >> unused;
        let float = |index: usize| {
            Self::Float(Float { format: &crate::layout::FLOAT_FORMATS[index], bits: value.into() })
        };
        match shape {
            Shape::Bool => Self::Bool(value != 0),
            Shape::Char | Shape::I8 | Shape::I16 | Shape::I32 | Shape::I64 => Self::Signed(signed),
            Shape::F32 => float(0),
            Shape::F64 => float(1),
            Shape::Enum { name, values, .. } => {
                Self::Enum { class: name.clone(), value: enumerator(values, value, signed) }
            }
            Shape::Pointer => Self::Pointer(Addr(value)),
            Shape::TypeId => Self::TypeId(Addr(value), cx.class_of(Addr(value))),
            Shape::Type => Self::Type(Type::new(cx, Addr(value))),
            Shape::Attribute => Self::Attribute(Attribute::new(cx, Addr(value))),
            Shape::AffineExpr => Self::AffineExpr(AffineExpr::new(cx, Addr(value))),
            _ => Self::Unsigned(value),
        }
    }
}

fn fields_of<'c>(cx: &'c Context, object: Addr, class: &Class) -> Fields<'c> {
    (class.fields.iter())
        .filter(|field| !matches!(field.name.as_str(), "abstractType" | "abstractAttribute"))
        .map(|field| (field.name.clone(), FieldValue::of_field(cx, object, field)))
        .collect()
}

/// The name of a value: an enumerator's, or those of the single bits that make it up.
fn enumerator(values: &[(String, i64)], value: u64, signed: i64) -> String {
    if let Some((name, _)) = values.iter().find(|&&(_, n)| n as u64 == value || n == signed) {
        return name.clone();
    }
    let flags =
        values.iter().filter(|&&(_, n)| (n as u64).is_power_of_two() && value & n as u64 != 0);
    match flags.clone().fold(0, |all, &(_, n)| all | n as u64) == value && value != 0 {
        true => flags.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("|"),
        false => value.to_string(),
    }
}

impl<'c> Storage<'c> {
    /// The storage class's name and its fields, if it has parameters and they are described.
    /// What is packed or trails the object is shown as its accessors name it.
    pub fn fields(self) -> Option<(&'c str, Fields<'c>)> {
        let (name, class) = self.layout()?;
        let mut fields = fields_of(self.cx, self.addr, class);
        match self.unpacked_fields() {
            Ok(Some((false, more))) => fields.extend(more),
            Ok(Some((true, instead))) => fields = instead,
            Ok(None) => {}
            Err(damage) => fields.push(("...".into(), FieldValue::Damaged(damage))),
        }
        Some((name, fields))
    }

    /// Such fields, and whether they replace the stored ones.
    fn unpacked_fields(self) -> Result<Option<(bool, Fields<'c>)>> {
        use super::{AttributeKind, Signedness, TypeKind};
        let indexed = |name: &'static str, types: Vec<Type<'c>>| {
            let named = move |(index, ty)| (format!("{name}[{index}]"), FieldValue::Type(ty));
            types.into_iter().enumerate().map(named)
        };
        Ok(match self.builtin() {
            Some(Builtin::TupleType | Builtin::FunctionType | Builtin::GraphType) => {
                match Type::new(self.cx, self.addr).kind()? {
                    TypeKind::Tuple(types) => Some((false, indexed("elements", types).collect())),
                    TypeKind::Function { inputs, results, .. } => Some((
                        false,
                        indexed("inputs", inputs).chain(indexed("results", results)).collect(),
                    )),
                    _ => None,
                }
            }
            // An `APInt` is shown signed, which only the type can contradict.
            Some(Builtin::IntegerAttr) => match Attribute::new(self.cx, self.addr).kind()? {
                AttributeKind::Integer(value, ty) => match ty.kind()? {
                    TypeKind::Integer { signedness: Signedness::Unsigned, .. } => {
                        let value = ("value".into(), FieldValue::Integer(value.zero_extended()));
                        Some((true, vec![("type".into(), FieldValue::Type(ty)), value]))
                    }
                    _ => None,
                },
                _ => None,
            },
            Some(Builtin::FileLineColRange) => match Location::new(self.cx, self.addr).kind()? {
                LocationKind::File(range) => {
                    let numbers = ["startLine", "startColumn", "endLine", "endColumn"]
                        .into_iter()
                        .zip([range.start.0, range.start.1, range.end.0, range.end.1])
                        .map(|(name, number)| (name.into(), FieldValue::Unsigned(number.into())));
                    let filename = ("filename".into(), FieldValue::Attribute(range.filename));
                    Some((true, std::iter::once(filename).chain(numbers).collect()))
                }
                _ => None,
            },
            _ => None,
        })
    }
}

impl<'c> Value<'c> {
    /// The class behind it and its fields. Its owner is not consulted, so it need have none.
    pub fn fields(self) -> Result<(&'static str, Fields<'c>)> {
        let (class, kind) = match self.raw_kind()? {
            ..OUT_OF_LINE => (names::INLINE_RESULT, "InlineOpResult"),
            OUT_OF_LINE => (names::OUT_OF_LINE_RESULT, "OutOfLineOpResult"),
            _ => (names::BLOCK_ARGUMENT, "BlockArgument"),
        };
        let kind =
            FieldValue::Enum { class: "mlir::detail::ValueImpl::Kind".into(), value: kind.into() };
        let mut fields = vec![("type".into(), FieldValue::Type(self.ty()?)), ("kind".into(), kind)];
        let stored = fields_of(self.context(), self.addr(), &*self.context().class(class)?);
        fields.extend(stored.into_iter().filter(|(name, _)| name != "typeAndKind"));
        Ok((class, fields))
    }
}

#[cfg(test)]
mod tests {
    use super::enumerator;

    #[test]
    fn enums_are_named_whole_or_bit_by_bit() {
        let values = [("None", 0), ("A", 1), ("B", 2), ("C", 4), ("AB", 3), ("Minus", -1)]
            .map(|(name, value)| (name.to_owned(), value));
        let name = |value, signed| enumerator(&values, value, signed);
        assert_eq!(
            [name(3, 3), name(5, 5), name(9, 9), name(255, -1)],
            ["AB", "A|C", "9", "Minus"]
        );
    }
}
