//! The builtin attributes' syntax.

use super::draft::{CLOSE_MARK, Draft, OPEN_MARK};
use super::number::Notation;
use super::self_check::Form;
use super::term::{Printer, Spelling};
use crate::ir::{Attribute, AttributeKind, NamedAttribute, Result, Signedness, Type, TypeKind};
use crate::layout::{Builtin, Family, Quirk};
use crate::sandbox::Sandbox;

impl<'c> Printer<'c> {
    #[inline]
    pub fn attribute(&mut self, attribute: Attribute<'c>) {
        self.term(attribute.addr(), Spelling::Attribute, |p| {
            p.checked(Form::Attribute, attribute.storage()?, |p| {
                p.spell_attribute(attribute, false)
            })
        });
    }

    /// Leaves out the types `i64` and `f64`.
    pub fn terse_attribute(&mut self, attribute: Attribute<'c>) {
        self.term(attribute.addr(), Spelling::TerseAttribute, |p| {
            p.checked(Form::Terse, attribute.storage()?, |p| p.spell_attribute(attribute, true))
        });
    }

    /// A `StringAttr` as a bare string literal.
    #[inline]
    pub fn string_attribute(&mut self, string: Attribute<'c>) {
        self.term(string.addr(), Spelling::String, |p| string.as_string().map(|s| p.string(&s)));
    }

    /// `name = value`, or just the name of a unit attribute.
    #[inline]
    pub fn named_attribute(&mut self, NamedAttribute { name, value }: NamedAttribute<'c>) {
        self.term(name.addr(), Spelling::Key, |p| {
            name.as_string().map(|name| p.out.keyword_or_string(&name))
        });
        if value.builtin() != Some(Builtin::UnitAttr) {
            self.out.text(" = ");
            self.attribute(value);
        }
    }

    pub fn dictionary(&mut self, entries: impl IntoIterator<Item = NamedAttribute<'c>>) {
        self.out.push(b'{');
        self.list(entries, Self::named_attribute);
        self.out.push(b'}');
    }

    fn spell_attribute(&mut self, attribute: Attribute<'c>, is_terse: bool) -> Result<()> {
        match attribute.kind()? {
            AttributeKind::Unit => self.out.text("unit"),
            AttributeKind::Integer(value, ty) => match ty.kind()? {
                TypeKind::Integer { width, .. } if width != value.width => {
                    self.out.push(OPEN_MARK);
                    self.out.integer(&value.bytes, value.width, true);
                    self.out.display(format_args!(" in {} bits", value.width));
                    self.out.push(CLOSE_MARK);
                    self.trailing_type(ty);
                }
                TypeKind::Integer { width: 1, signedness: Signedness::Signless } => {
                    self.out.boolean(&value.bytes);
                }
                TypeKind::Integer { width: 64, signedness: Signedness::Signless } if is_terse => {
                    self.out.integer(&value.bytes, value.width, true);
                }
                kind => {
                    let unsigned =
                        matches!(kind, TypeKind::Integer { signedness: Signedness::Unsigned, .. });
                    self.out.integer(&value.bytes, value.width, !unsigned);
                    self.trailing_type(ty);
                }
            },
            AttributeKind::Float(value, ty) => {
                let is_hex = self.out.float(value) == Notation::Hexadecimal;
                if !is_terse || value.format.name != "f64" {
                    self.trailing_type(ty);
                } else if is_hex {
                    self.type_of_hex_f64(attribute);
                }
            }
            AttributeKind::String(text, ty) => {
                self.string(&text);
                self.trailing_type(ty);
            }
            AttributeKind::Array(elements) => {
                self.out.push(b'[');
                self.list(elements, Self::terse_attribute);
                self.out.push(b']');
            }
            AttributeKind::Dictionary(entries) => self.dictionary(entries),
            AttributeKind::Type(ty) => self.ty(ty),
            AttributeKind::SymbolRef(names) => {
                for (index, name) in names.iter().enumerate() {
                    self.out.text(if index == 0 { "@" } else { "::@" });
                    match name.is_empty() {
                        true => self.empty_symbol(attribute),
                        false => self.out.keyword_or_string(name),
                    }
                }
            }
            AttributeKind::AffineMap(map) => self.angled("affine_map", |p| p.affine_map(&map)),
            AttributeKind::IntegerSet(set) => self.angled("affine_set", |p| p.integer_set(&set)),
            AttributeKind::Strided { offset, strides } => self.angled("strided", |p| {
                p.out.push(b'[');
                p.list(strides, Self::size);
                p.out.push(b']');
                if offset != 0 {
                    p.out.text(", offset: ");
                    p.size(offset);
                }
            }),
            AttributeKind::Distinct(referenced) => {
                self.out.text("distinct[");
                self.distinct_number(attribute.storage()?);
                self.angled("]", |p| {
                    if referenced.builtin() != Some(Builtin::UnitAttr) {
                        p.attribute(referenced);
                    }
                });
            }
            AttributeKind::DenseArray(array) => self.dense_array(&array),
            AttributeKind::DenseElements(elements) => {
                self.dense(&elements);
                self.trailing_type(elements.ty);
            }
            AttributeKind::Sparse { indices, values, ty } => {
                self.sparse(&indices, &values);
                self.trailing_type(ty);
            }
            AttributeKind::DenseResource(resource, ty) => {
                self.angled("dense_resource", |p| p.resource_key(&resource.key, Some(attribute)));
                self.trailing_type(ty);
            }
            AttributeKind::Location(location) => self.location(location),
            AttributeKind::Opaque { dialect, data, ty } => {
                self.opaque(b'#', &dialect, &data);
                self.trailing_type(ty);
            }
            AttributeKind::Dialect(storage) => self.dialect_leaf(Family::Attribute, storage),
        }
        Ok(())
    }

    fn type_of_hex_f64(&mut self, float: Attribute<'c>) {
        let ask =
            |sandbox: &Sandbox| Ok(Some(sandbox.print_element(float.addr())?.ends_with(b"f64")));
        match self.renderer.quirk(self.cx, Quirk::HexF64KeepsType, ask) {
            finding if finding.is_guess() => self.out.mark("perhaps : f64"),
            finding => self.out.text(if finding.holds { " : f64" } else { "" }),
        }
    }

    fn empty_symbol(&mut self, reference: Attribute<'c>) {
        let ask = |sandbox: &Sandbox| {
            let text = sandbox.print_attribute(reference.addr())?;
            Ok(Some(memchr::memmem::find(&text, br#"@"""#).is_none()))
        };
        match self.renderer.quirk(self.cx, Quirk::FlagsEmptySymbols, ask) {
            finding if finding.holds || finding.is_guess() => self.out.mark("INVALID EMPTY SYMBOL"),
            _ => self.out.string(b""),
        }
    }

    /// `user` is a `dense_resource` that has this key.
    pub fn resource_key(&mut self, key: &[u8], user: Option<Attribute<'c>>) {
        let mut quoted = Draft::default();
        quoted.keyword_or_string(key);
        let finding = match user.filter(|_| **quoted != *key) {
            Some(user) => self.renderer.quirk(self.cx, Quirk::QuotedResourceKeys, |sandbox| {
                Ok(Some(sandbox.print_attribute(user.addr())?.starts_with(b"dense_resource<\"")))
            }),
            None => self.cx.quirks().get(Quirk::QuotedResourceKeys),
        };
        if finding.is_guess() && **quoted != *key {
            self.out.mark(String::from_utf8_lossy(&quoted));
        } else if finding.holds {
            self.out.extend_from_slice(&quoted);
        } else {
            self.out.verbatim(key);
        }
    }

    fn trailing_type(&mut self, ty: Type<'c>) {
        if ty.builtin() != Some(Builtin::NoneType) {
            self.out.text(" : ");
            self.ty(ty);
        }
    }
}
