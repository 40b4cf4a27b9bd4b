//! An object that is read once, then picked apart by field name.

use super::{Attribute, Bytes, Context, Result, Type};
use crate::layout::{Class, Field, NoLayout};
use crate::target::Addr;

pub(super) struct Record<'c, 'l> {
    pub cx: &'c Context,
    pub addr: Addr,
    name: &'l str,
    class: &'l Class,
    bytes: Bytes<'c>,
}

impl<'c, 'l> Record<'c, 'l> {
    #[inline]
    pub fn read(cx: &'c Context, name: &'l str, class: &'l Class, addr: Addr) -> Result<Self> {
        Ok(Self { cx, addr, name, class, bytes: cx.target().bytes(addr, class.size as usize)? })
    }

    pub fn has(&self, field: &str) -> bool {
        self.class.field(field).is_some()
    }

    #[inline]
    pub fn field(&self, name: &str) -> Result<&'l Field> {
        self.class.field(name).ok_or_else(|| NoLayout::field(self.name, name).into())
    }

    /// Where the field lies.
    pub fn at(&self, field: &str) -> Result<Addr> {
        Ok(self.addr + self.field(field)?.offset.into())
    }

    /// Where trailing objects start.
    pub fn end(&self) -> Addr {
        self.addr + self.class.size.into()
    }

    #[inline]
    pub fn number(&self, field: &str) -> Result<u64> {
        Ok(self.field(field)?.slot().get(&self.bytes))
    }

    #[inline]
    pub fn pointer(&self, field: &str) -> Result<Addr> {
        self.number(field).map(Addr)
    }

    pub fn ty(&self, field: &str) -> Result<Type<'c>> {
        Ok(Type::new(self.cx, self.pointer(field)?))
    }

    pub fn attribute(&self, field: &str) -> Result<Attribute<'c>> {
        Ok(Attribute::new(self.cx, self.pointer(field)?))
    }

    pub fn optional_attribute(&self, field: &str) -> Result<Option<Attribute<'c>>> {
        Ok(self.pointer(field)?.non_null().map(|addr| Attribute::new(self.cx, addr)))
    }

    /// An `ArrayRef`'s pointer and length.
    pub fn span(&self, field: &str) -> Result<(Addr, u64)> {
        self.cx.span(self.at(field)?)
    }

    pub fn string(&self, field: &str) -> Result<Bytes<'c>> {
        self.cx.string(self.at(field)?)
    }

    /// An `ArrayRef<int64_t>` with an entry for each dimension.
    pub fn dimensions(&self, field: &str) -> Result<Vec<i64>> {
        const MAX_RANK: u64 = 1 << 16;
        match self.span(field)? {
            (at, rank @ ..=MAX_RANK) => {
                Ok(self.cx.words(at, rank)?.into_iter().map(u64::cast_signed).collect())
            }
            (_, rank) => Err(super::Damage::Length(rank)),
        }
    }
}
