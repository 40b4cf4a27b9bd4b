//! `mlir::Location` and the builtin locations (BuiltinLocationAttributes.td).

use super::record::Record;
use super::{Attribute, Context, Damage, Result, Storage};
use crate::layout::Builtin;
use crate::target::Addr;

/// A handle that may be null or wild; reading it tells.
#[derive(Clone, Copy)]
pub struct Location<'c> {
    cx: &'c Context,
    addr: Addr,
}

super::view!(Location);

/// A `FileLineColRange`, or a `FileLineColLoc`, which ends where it starts.
#[derive(Clone, Copy)]
pub struct FileRange<'c> {
    /// A `StringAttr`.
    pub filename: Attribute<'c>,
    /// Line and column.
    pub start: (u32, u32),
    pub end: (u32, u32),
}

pub enum LocationKind<'c> {
    Unknown,
    File(FileRange<'c>),
    Name {
        name: Attribute<'c>,
        child: Location<'c>,
    },
    CallSite {
        callee: Location<'c>,
        caller: Location<'c>,
    },
    Fused {
        locations: Vec<Location<'c>>,
        metadata: Option<Attribute<'c>>,
    },
    Opaque {
        fallback: Location<'c>,
    },
    /// Only its own printer knows how to spell it.
    Dialect(Storage<'c>),
}

impl<'c> Location<'c> {
    pub fn new(cx: &'c Context, addr: Addr) -> Self {
        Self { cx, addr }
    }

    pub fn as_attribute(self) -> Attribute<'c> {
        Attribute::new(self.cx, self.addr)
    }

    #[inline]
    pub fn kind(self) -> Result<LocationKind<'c>> {
        let storage = self.as_attribute().storage().map_err(|damage| match damage {
            Damage::Fault(_) => damage,
            _ => Damage::not_a("location", self.addr),
        })?;
        let builtin = match storage.builtin() {
            None => return Ok(LocationKind::Dialect(storage)),
            Some(Builtin::UnknownLoc) => return Ok(LocationKind::Unknown),
            Some(builtin) if builtin.is_location() => builtin,
            Some(_) => return Err(Damage::Invalid("location", self.addr)),
        };
        let record = storage.record()?;
        let location = |field| Ok::<_, Damage>(Self::new(self.cx, record.pointer(field)?));
        Ok(match builtin {
            Builtin::FileLineColRange => LocationKind::File(file_range(&record)?),
            Builtin::FileLineColLoc => {
                let start = (record.number("line")? as u32, record.number("column")? as u32);
                let filename = record.attribute("filename")?;
                LocationKind::File(FileRange { filename, start, end: start })
            }
            Builtin::NameLoc => {
                LocationKind::Name { name: record.attribute("name")?, child: location("childLoc")? }
            }
            Builtin::CallSiteLoc => {
                LocationKind::CallSite { callee: location("callee")?, caller: location("caller")? }
            }
            Builtin::FusedLoc => LocationKind::Fused {
                locations: self.cx.handles(record.span("locations")?, Self::new)?,
                metadata: record.optional_attribute("metadata")?,
            },
            _ => LocationKind::Opaque { fallback: location("fallbackLocation")? },
        })
    }

    /// The source position that a person would look at: the first one in it, callee first.
    pub fn position(self) -> Option<FileRange<'c>> {
        self.positions().next()
    }

    /// All the source positions in it, callees first.
    pub fn positions(self) -> impl Iterator<Item = FileRange<'c>> + use<'c> {
        const MAX_VISITS: usize = 100_000;
        let mut pending = vec![self];
        let visit = move |_| {
            match pending.pop()?.kind() {
                Ok(LocationKind::File(range)) => return Some(Some(range)),
                Ok(LocationKind::Name { child, .. }) => pending.push(child),
                Ok(LocationKind::Opaque { fallback }) => pending.push(fallback),
                Ok(LocationKind::CallSite { callee, caller }) => pending.extend([caller, callee]),
                Ok(LocationKind::Fused { locations, .. }) if pending.len() < MAX_VISITS => {
                    pending.extend(locations.into_iter().rev());
                }
                _ => {}
            }
            Some(None)
        };
        (0..MAX_VISITS).map_while(visit).flatten()
    }
}

#[inline]
fn file_range<'c>(record: &Record<'c, '_>) -> Result<FileRange<'c>> {
    let tagged = record.number("filenameAndTrailing")?;
    let line = record.number("startLine")? as u32;
    let trailing = |index: u64, default: u32| match index < tagged >> 1 & 3 {
        true => record.cx.target().u32(record.end() + index * 4),
        false => Ok(default),
    };
    let column = trailing(0, 0)?;
    Ok(FileRange {
        filename: Attribute::new(record.cx, Addr(tagged & !7)),
        start: (line, column),
        end: (trailing(2, line)?, trailing(1, column)?),
    })
}
