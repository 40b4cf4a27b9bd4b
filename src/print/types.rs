//! The builtin types' syntax.

use super::self_check::Form;
use super::term::{Printer, Spelling};
use crate::ir::{Attribute, AttributeKind, Result, Signedness, Type, TypeKind};
use crate::layout::{Builtin, Family, Quirk};
use crate::sandbox::Sandbox;

/// `ShapedType::kDynamic`.
const DYNAMIC: i64 = i64::MIN;

impl<'c> Printer<'c> {
    #[inline]
    pub fn ty(&mut self, ty: Type<'c>) {
        self.term(ty.addr(), Spelling::Type, |p| {
            p.checked(Form::Type, ty.storage()?, |p| p.spell_type(ty))
        });
    }

    fn spell_type(&mut self, ty: Type<'c>) -> Result<()> {
        match ty.kind()? {
            TypeKind::Integer { width, signedness } => {
                self.out.text(match signedness {
                    Signedness::Signless => "i",
                    Signedness::Signed => "si",
                    Signedness::Unsigned => "ui",
                });
                self.out.number(width);
            }
            TypeKind::Index => self.out.text("index"),
            TypeKind::Float(format) => self.out.text(format.name),
            TypeKind::None => self.out.text("none"),
            TypeKind::Token => self.out.text("token"),
            TypeKind::Complex(element) => self.angled("complex", |p| p.ty(element)),
            TypeKind::Tuple(types) => self.angled("tuple", |p| p.list(types, Self::ty)),
            TypeKind::Function { inputs, results, is_graph } => {
                let nests = |result: Type| match result.builtin() {
                    Some(Builtin::GraphType) => is_graph,
                    other => other == Some(Builtin::FunctionType),
                };
                self.parenthesized(inputs);
                self.out.text(" -> ");
                match results[..] {
                    [only] if !nests(only) => self.ty(only),
                    _ => self.parenthesized(results),
                }
            }
            TypeKind::Vector { shape, element } => self.angled("vector", |p| {
                for (size, is_scalable) in shape {
                    match is_scalable {
                        true => p.out.display(format_args!("[{size}]x")),
                        false => p.out.display(format_args!("{size}x")),
                    }
                }
                p.ty(element);
            }),
            TypeKind::Tensor { shape, element, encoding } => self.angled("tensor", |p| {
                p.shape(ty, shape, element);
                if let Some(encoding) = encoding {
                    p.out.text(", ");
                    p.attribute(encoding);
                }
            }),
            TypeKind::MemRef { shape, element, layout, memory_space } => {
                self.angled("memref", |p| {
                    p.shape(ty, shape, element);
                    for attribute in
                        layout.filter(|&l| !is_identity(l)).into_iter().chain(memory_space)
                    {
                        p.out.text(", ");
                        p.terse_attribute(attribute);
                    }
                })
            }
            TypeKind::Opaque { dialect, data } => self.opaque(b'!', &dialect, &data),
            TypeKind::Dialect(storage) => self.dialect_leaf(Family::Type, storage),
        }
        Ok(())
    }

    /// `keyword<...>`.
    pub fn angled(&mut self, keyword: &str, inside: impl FnOnce(&mut Self)) {
        self.out.text(keyword);
        self.out.push(b'<');
        inside(self);
        self.out.push(b'>');
    }

    fn parenthesized(&mut self, types: Vec<Type<'c>>) {
        self.out.push(b'(');
        self.list(types, Self::ty);
        self.out.push(b')');
    }

    fn shape(&mut self, ty: Type<'c>, shape: Option<Vec<i64>>, element: Type<'c>) {
        if shape.is_none() {
            self.out.text("*x");
        }
        for size in shape.into_iter().flatten() {
            self.dimension(ty, size);
            self.out.push(b'x');
        }
        self.ty(element);
    }

    /// One size of `ty`. Before release 16, it was -1 that stood for a dynamic one.
    fn dimension(&mut self, ty: Type<'c>, size: i64) {
        if size != -1 {
            return self.size(size);
        }
        let ask = |sandbox: &Sandbox| {
            Ok(Some(memchr::memmem::find(&sandbox.print_type(ty.addr())?, b"-1x").is_some()))
        };
        match self.renderer.quirk(self.cx, Quirk::NegativeSizes, ask) {
            finding if finding.is_guess() => self.out.mark("? or -1"),
            finding => self.out.text(if finding.holds { "-1" } else { "?" }),
        }
    }

    /// A size, stride or offset, which may be dynamic.
    pub fn size(&mut self, size: i64) {
        match size {
            DYNAMIC => self.out.push(b'?'),
            _ => self.out.number(size),
        }
    }

    /// `!dialect.name<...>` where `data` has that form, and `!dialect<data>` otherwise.
    pub fn opaque(&mut self, sigil: u8, dialect: &[u8], data: &[u8]) {
        let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
        let body = &data[data.iter().take_while(in_name).count()..];
        let is_pretty = data.first().is_some_and(u8::is_ascii_alphabetic)
            && (body.is_empty() || body.starts_with(b"<") && body.ends_with(b">"));
        self.out.verbatim(&match is_pretty {
            true => [&[sigil], dialect, b".", data].concat(),
            false => [&[sigil], dialect, b"<", data, b">"].concat(),
        });
    }
}

fn is_identity(layout: Attribute) -> bool {
    matches!(layout.kind(), Ok(AttributeKind::AffineMap(map)) if map.is_identity())
}
