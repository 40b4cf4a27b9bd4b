//! `mlir::Location` and the builtin locations (BuiltinLocationAttributes.td).

use super::{Attribute, Context, Damage, Result, Storage};
use crate::layout::{Builtin, Slot};
use crate::target::{Addr, Window};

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
        let storage = self
            .as_attribute()
            .storage()
            .map_err(|cause| Damage::not_a("location", self.addr).unless_lost(cause))?;
        let builtin = match storage.builtin() {
            None => return Ok(LocationKind::Dialect(storage)),
            Some(Builtin::UnknownLoc) => return Ok(LocationKind::Unknown),
            Some(builtin) if builtin.is_location() => builtin,
            Some(_) => return Err(Damage::Invalid("location", self.addr)),
        };
        let record = storage.record()?;
        let location = |field| Ok::<_, Damage>(Self::new(self.cx, record.pointer(field)?));
        Ok(match builtin {
            Builtin::FileLineColRange | Builtin::FileLineColLoc => {
                let memory = &mut Window::new(self.cx.target());
                LocationKind::File(FileLayout::of(storage)?.read(self, memory)?)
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

/// The class of file locations, resolved once: nearly every op has one of its own.
#[derive(Clone, Copy)]
pub struct FileLayout {
    /// Its `AbstractAttribute`.
    class: Addr,
    size: u64,
    filename: Slot,
    /// The bits of that which count the numbers that follow a range.
    tag: u64,
    line: Slot,
    column: Slot,
}

impl FileLayout {
    /// That of a location whose kind is [`LocationKind::File`].
    pub fn of(storage: Storage) -> Result<Self> {
        let record = storage.record()?;
        let slot = |name| record.field(name).map(|field| field.slot());
        let (filename, tag, line, column) = match storage.builtin() {
            Some(Builtin::FileLineColLoc) => (slot("filename")?, 0, slot("line")?, slot("column")?),
            _ => (slot("filenameAndTrailing")?, 7, slot("startLine")?, Slot::ABSENT),
        };
        let (class, size) = (storage.abstract_addr(), record.end() - record.addr);
        Ok(Self { class, size, filename, tag, line, column })
    }

    /// `location`, if it is of this class and can be read.
    #[inline]
    pub fn get<'c>(&self, location: Location<'c>, memory: &mut Window) -> Option<FileRange<'c>> {
        let class = memory.u64(location.addr + location.cx.structure().abstract_attribute);
        (class == Ok(self.class.0)).then(|| self.read(location, memory).ok())?
    }

    #[inline(always)]
    fn read<'c>(&self, at: Location<'c>, memory: &mut Window) -> Result<FileRange<'c>> {
        let bytes = memory.at_least(at.addr, self.size as usize)?;
        let (tagged, line) = (self.filename.get(&bytes), self.line.get(&bytes) as u32);
        // Each is the upper half of a word, so that nothing past the last is read.
        let mut trailing = |index: u64, default: u32| match index < (tagged & self.tag) >> 1 {
            true => memory.u64(at.addr + self.size + index * 4 - 4).map(|it| (it >> 32) as u32),
            false => Ok(default),
        };
        let column = trailing(0, self.column.get(&bytes) as u32)?;
        Ok(FileRange {
            filename: Attribute::new(at.cx, Addr(tagged & !self.tag)),
            start: (line, column),
            end: (trailing(2, line)?, trailing(1, column)?),
        })
    }
}
