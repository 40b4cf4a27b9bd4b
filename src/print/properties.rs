//! An op's properties, the `<{...}>` of generic form.
//!
//! Properties that are all attributes need no help. For the rest, the sandbox is asked once for
//! each op name and each value of the other bytes, and its reply is kept as a template with a
//! hole for each attribute. So a million ops cost a few calls.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Renderer;
use super::bulk::Bulk;
use super::draft::{CLOSE_MARK, Draft, OPEN_MARK};
use super::term::Printer;
use crate::escape::printable;
use crate::ir::{FieldValue, NamedAttribute, Operation, Properties, Segments};
use crate::sandbox::{Failure, Sandbox};

const MAX_TEMPLATES: usize = 1 << 14;

/// Replies by op name and bytes. In the key of one with holes, the attributes are blanked out.
#[derive(Default)]
pub struct Templates {
    known: FxHashMap<Vec<u8>, Result<Arc<Template>, Failure>>,
}

struct Template {
    /// Empty if the properties print as nothing.
    text: Draft,
    /// Where each attribute's entry was in `text`, with its index among the attributes.
    holes: Vec<(Range<usize>, usize)>,
}

impl Renderer {
    /// The attributes among an op's properties whose names memory or the op's own code confirms.
    pub fn inherent_attributes<'c>(
        &'c self,
        op: Operation<'c>,
    ) -> crate::ir::Result<Vec<NamedAttribute<'c>>> {
        let (cx, properties) = (op.context(), op.properties()?);
        let is_confirmed = |sandbox| {
            let template = Printer::new(self, cx).template(sandbox, op, &properties);
            template.is_ok_and(|template| !template.holes.is_empty())
        };
        let mut count = properties.certain();
        if count < properties.attributes.len() && self.sandbox(cx).is_some_and(is_confirmed) {
            count = properties.attributes.len();
        }
        Ok(properties.attributes.iter().take(count).map(|&(attribute, _)| attribute).collect())
    }
}

impl<'c> Printer<'c> {
    #[inline]
    pub fn properties(&mut self, op: Operation<'c>) {
        let properties = match op.properties() {
            Ok(properties) if properties.bytes.is_empty() => return,
            Ok(properties) => properties,
            Err(damage) => return self.angled(" ", |p| p.damage(&damage)),
        };
        if properties.is_complete() {
            if !properties.attributes.is_empty() {
                self.angled(" ", |p| p.dictionary(properties.attributes.iter().map(|a| a.0)));
            }
        } else if let Some(attribute) = properties.unregistered() {
            if !attribute.addr().is_null() {
                self.angled(" ", |p| p.attribute(attribute));
            }
        } else {
            match self.renderer.sandbox(self.cx).map(|s| self.template(s, op, &properties)) {
                Some(Ok(template)) => self.fill(&template, &properties),
                Some(Err(failure)) => self.undecided_properties(&properties, Some(failure)),
                None => self.undecided_properties(&properties, None),
            }
        }
    }

    fn template(
        &mut self,
        sandbox: &Sandbox,
        op: Operation<'c>,
        properties: &Properties<'c>,
    ) -> Result<Arc<Template>, Failure> {
        let exact = [&properties.bytes[..], &op.name().addr.0.to_le_bytes()].concat();
        let mut blanked = exact.clone();
        for &(_, offset) in &properties.attributes {
            blanked[offset..offset + 8].fill(0xff);
        }
        let known = &self.templates.known;
        if let Some(template) = known.get(&blanked).or_else(|| known.get(&exact)) {
            return template.clone();
        }
        // An attribute that is also among the other bytes may owe its entry to that copy.
        let is_ambiguous = properties.attributes.iter().any(|(attribute, _)| {
            blanked.as_chunks().0.contains(&attribute.value.addr().0.to_le_bytes())
        });
        let (mut key, mut holes) = (exact, Vec::new());
        let mut bulk = Bulk::of_properties(op, self.renderer.options);
        let ask =
            |edits: &[_]| Ok(sandbox.edited(edits).properties(op.addr())?.unwrap_or_default());
        let template = bulk.print(ask, Vec::as_slice).map(|reply| {
            let mut text = Draft::default();
            bulk.write_reply(&reply, &mut text);
            if !is_ambiguous && let Some(found) = self.find_holes(&text, properties) {
                (key, holes) = (blanked, found);
            }
            Arc::new(Template { text, holes })
        });
        if self.templates.known.len() == MAX_TEMPLATES {
            self.templates.known.clear();
        }
        self.templates.known.insert(key, template.clone());
        template
    }

    /// Where the reply has each attribute as the decoder spells it, if it has each just once.
    fn find_holes(
        &mut self,
        reply: &[u8],
        properties: &Properties<'c>,
    ) -> Option<Vec<(Range<usize>, usize)>> {
        let mut holes = Vec::new();
        for (index, &(attribute, _)) in properties.attributes.iter().enumerate() {
            let start = self.out.len();
            self.named_attribute(attribute);
            let entry = self.out.split_off(start);
            let is_entry = |found: &Range<usize>| {
                let (before, after) = (&reply[..found.start], &reply[found.end..]);
                (before == b"{" || before.ends_with(b", "))
                    && (after == b"}" || after.starts_with(b", "))
            };
            let mut found = (memchr::memmem::find_iter(reply, &entry))
                .map(|start| start..start + entry.len())
                .filter(is_entry);
            holes.push((found.next().filter(|_| found.next().is_none())?, index));
        }
        holes.sort_by_key(|(range, _)| range.start);
        holes.is_sorted_by(|(a, _), (b, _)| a.end <= b.start).then_some(holes)
    }

    fn fill(&mut self, template: &Template, properties: &Properties<'c>) {
        if template.text.is_empty() {
            return;
        }
        self.angled(" ", |p| {
            let mut done = 0;
            for (hole, index) in &template.holes {
                p.out.extend_from_slice(&template.text[done..hole.start]);
                if let Some(&(attribute, _)) = properties.attributes.get(*index) {
                    p.named_attribute(attribute);
                }
                done = hole.end;
            }
            p.out.extend_from_slice(&template.text[done..]);
        });
    }

    /// What memory alone shows. Entries are sorted by name, so if one has no certain name, no
    /// other has a certain place, and the mark holds them all.
    fn undecided_properties(&mut self, properties: &Properties<'c>, failure: Option<Failure>) {
        let attributes = properties.attributes.iter().map(|&(attribute, _)| attribute);
        let (certain, name) = (properties.certain(), properties.segments_name());
        let segments = properties.segments().filter(|_| certain == attributes.len());
        if let (Some(name), Some(Segments { sizes, may_be_padded })) = (name, segments) {
            let sorts_before =
                |key: &NamedAttribute| key.name.as_string().is_ok_and(|key| *key < *name);
            let (before, after): (Vec<_>, Vec<_>) = attributes.partition(sorts_before);
            let entries =
                before.into_iter().map(Some).chain([None]).chain(after.into_iter().map(Some));
            self.out.text(" <{");
            self.list(entries, |p, entry| match entry {
                Some(attribute) => p.named_attribute(attribute),
                None if may_be_padded => p.doubted(failure.clone(), |p| {
                    p.out.text("perhaps ");
                    p.segments(name, &sizes);
                }),
                None => p.segments(name, &sizes),
            });
            return self.out.text("}>");
        }
        let entries = |p: &mut Self| match properties.described() {
            Some(fields) => p.field_value(FieldValue::Struct(fields)),
            None => {
                p.list(attributes.clone().take(certain), Self::named_attribute);
                p.out.text(if certain > 0 { ", " } else { "" });
                p.guesses(attributes.clone().skip(certain), name, &properties.rest());
            }
        };
        if certain > 0 || name.is_some() {
            self.out.text(" <{");
            self.doubted(failure, entries);
            self.out.text("}>");
        } else {
            // MLIR may print nothing here, not even the space.
            self.doubted(failure, |p| {
                p.out.text("properties: ");
                entries(p);
            });
        }
    }

    fn doubted(&mut self, failure: Option<Failure>, write: impl FnOnce(&mut Self)) {
        self.out.push(OPEN_MARK);
        write(self);
        self.explain(failure);
        self.out.push(CLOSE_MARK);
    }

    fn guesses(
        &mut self,
        attributes: impl Iterator<Item = NamedAttribute<'c>>,
        segments: Option<&[u8]>,
        rest: &[i32],
    ) {
        let rest_entry = (!rest.is_empty()).then_some(None);
        self.list(attributes.map(Some).chain(rest_entry), |p, entry| {
            p.out.text(if entry.is_some() || segments.is_some() { "perhaps " } else { "" });
            match entry {
                Some(attribute) => p.named_attribute(attribute),
                None => p.segments(segments.unwrap_or(b"other bytes"), rest),
            }
        });
    }

    fn segments(&mut self, name: &[u8], sizes: &[i32]) {
        self.out.display(format_args!("{} = array<i32: ", printable(name)));
        self.list(sizes, |p, &size| p.out.number(size));
        self.out.push(b'>');
    }
}
