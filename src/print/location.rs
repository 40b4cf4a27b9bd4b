//! The builtin locations' syntax.

use super::self_check::Form;
use super::term::{Printer, Spelling};
use crate::ir::{FileLayout, FileRange, Location, LocationKind};
use crate::layout::{Builtin, Family};
use crate::target::Window;

impl<'c> Printer<'c> {
    #[inline]
    pub fn location(&mut self, location: Location<'c>) {
        self.out.text("loc(");
        self.bare_location(location);
        self.out.push(b')');
    }

    /// The location after an op or a block argument, if locations are wanted.
    #[inline]
    pub fn trailing_location(&mut self, location: Location<'c>) {
        if self.renderer.options.locations {
            self.out.push(b' ');
            self.location(location);
        }
    }

    fn bare_location(&mut self, location: Location<'c>) {
        match self.files.as_mut().and_then(|(layout, memory)| layout.get(location, memory)) {
            // Nearly every op has one of its own, so caching these would only cost.
            Some(range) => self.file_range(range),
            None => self.term(location.addr(), Spelling::Location, |p| {
                let (kind, storage) = (location.kind()?, location.as_attribute().storage()?);
                if matches!(kind, LocationKind::File(_)) && p.trusts(storage) {
                    p.files = Some((FileLayout::of(storage)?, Window::new(p.cx.target())));
                }
                p.checked(Form::Location, storage, |p| {
                    p.spell_location(kind);
                    Ok(())
                })
            }),
        }
    }

    fn spell_location(&mut self, kind: LocationKind<'c>) {
        match kind {
            LocationKind::Unknown => self.out.text("unknown"),
            LocationKind::File(range) => self.file_range(range),
            LocationKind::Name { name, child } => {
                self.string_attribute(name);
                if child.as_attribute().builtin() != Some(Builtin::UnknownLoc) {
                    self.out.push(b'(');
                    self.bare_location(child);
                    self.out.push(b')');
                }
            }
            LocationKind::CallSite { callee, caller } => {
                self.out.text("callsite(");
                self.bare_location(callee);
                self.out.text(" at ");
                self.bare_location(caller);
                self.out.push(b')');
            }
            LocationKind::Fused { locations, metadata } => {
                self.out.text("fused");
                if let Some(metadata) = metadata {
                    self.angled("", |p| p.attribute(metadata));
                }
                self.out.push(b'[');
                self.list(locations, Self::bare_location);
                self.out.push(b']');
            }
            LocationKind::Opaque { fallback } => self.bare_location(fallback),
            LocationKind::Dialect(storage) => self.dialect_leaf(Family::Attribute, storage),
        }
    }

    #[inline]
    fn file_range(&mut self, FileRange { filename, start, end }: FileRange<'c>) {
        self.string_attribute(filename);
        for number in [start.0, start.1] {
            self.out.push(b':');
            self.out.number(number);
        }
        if end != start {
            self.out.text(" to ");
            if end.0 != start.0 {
                self.out.number(end.0);
            }
            self.out.push(b':');
            self.out.number(end.1);
        }
    }
}
