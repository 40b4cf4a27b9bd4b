//! An op in local scope, in either form, with the lines of each op in it.

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::bulk::{Bulk, LargeConstants};
use super::custom::DANGLING;
use super::draft::Draft;
use super::emit::Emitter;
use super::own::{OwnText, Request};
use super::{Fidelity, Remarks, Renderer, Sink, Span, SpanKind};
use crate::ir::{Entity, Operation};
use crate::sandbox::{Failure, Located, OpForm, Sandbox};
use crate::target::Addr;

pub struct Listing {
    /// It ends with a newline.
    pub text: String,
    pub fidelity: Fidelity,
    /// From 0, with those of its regions. An op that its dialect's form leaves out has none.
    pub lines: FxHashMap<Addr, Range<usize>>,
    /// The data whose digits were left out, each with where in the text they belong: after a `"0x`.
    pub left_out: Vec<(usize, Range<Addr>)>,
    /// Why it is in generic form, where MLIR would have given it in custom form.
    pub generic_since: Option<String>,
}

impl Renderer {
    /// As MLIR does, it takes the generic form for an op that does not verify, which is not tested
    /// if the op `is_valid`. The decoder writes what the program's own printer cannot.
    pub fn listing(&self, op: Operation, is_valid: bool) -> io::Result<Listing> {
        self.list(op, is_valid, Collector::default())
    }

    /// The same for many ops of one context, without the digits of large constants, whose data is not
    /// read. Those that need no special care are printed together.
    pub fn listings_without_data(&self, ops: &[(Operation, bool)]) -> Vec<io::Result<Listing>> {
        let mut sizes = LargeConstants::default();
        let is_plain = |op: Operation| !sizes.are_in(op) && !op.has_dangling_uses();
        let are_plain: Vec<_> = ops.iter().map(|it| it.0).map(is_plain).collect();
        let plain = ops.iter().zip(&are_plain).filter(|it| *it.1);
        let plain: Vec<_> = plain.map(|(&(op, is_valid), _)| (op.addr(), is_valid)).collect();
        let sandbox = ops.first().and_then(|it| self.sandbox(it.0.context()));
        let printed = sandbox.map(|it| it.print_each_located(&plain, self.listing_form()));
        let mut printed = printed.into_iter().flatten();
        let listing = |(&(op, is_valid), is_plain): (&(Operation, bool), bool)| match is_plain
            .then(|| printed.next())
            .flatten()
            .flatten()
        {
            Some(located) => {
                let lines = place(op, &located);
                Listing::of(op, OwnText { text: located.text, lines, invalid: Vec::new() })
            }
            None => self.list(op, is_valid, Collector { takes_data: true, ..Collector::default() }),
        };
        ops.iter().zip(are_plain).map(listing).collect()
    }

    fn listing_form(&self) -> OpForm {
        OpForm { generic: !self.options.custom, local_scope: true, skip_regions: false }
    }

    fn list(&self, op: Operation, is_valid: bool, mut out: Collector) -> io::Result<Listing> {
        let generic_since = match self.sandbox(op.context()) {
            None => Some("no target code may run".into()),
            Some(_) if op.has_dangling_uses() => Some(DANGLING.into()),
            Some(sandbox) => match self.own_listing(sandbox, op, is_valid) {
                Ok(Some((own, bulk))) => return out.own(op, own, &bulk),
                Ok(None) => None,
                Err((part, failure)) => {
                    self.note_lasting(op.context(), &failure);
                    Some(format!("the program's {part} {failure}"))
                }
            },
        };
        let mut emitter = Emitter::new(op.context().target(), &mut out);
        self.generic(Entity::Operation(op), &Remarks::default(), &mut emitter)?;
        let fidelity = emitter.finish()?;
        let ends: Vec<_> = memchr::memchr_iter(b'\n', &out.text).collect();
        let line = |at: usize| ends.partition_point(|&end| end < at);
        let lines =
            out.ops.iter().map(|op| (op.addr, line(op.range.start)..line(op.range.end) + 1));
        let lines = lines.collect();
        let generic_since = generic_since.filter(|_| self.options.custom);
        Ok(Listing { generic_since, ..out.finish(fidelity, lines)? })
    }

    /// `None` if `op` does not verify. A failure comes with the name of what failed.
    fn own_listing<'c>(
        &self,
        sandbox: &Sandbox,
        op: Operation<'c>,
        is_valid: bool,
    ) -> Result<Option<(OwnText<'c>, Bulk)>, (&'static str, Failure)> {
        match if is_valid { Ok(true) } else { sandbox.verify(op.addr()) } {
            Ok(false) => return Ok(None),
            Ok(true) | Err(Failure::Missing(_)) => {}
            Err(failure @ Failure::Unavailable(_)) => return Err(("printer", failure)),
            Err(failure) => return Err(("verifier", failure)),
        }
        let request = Request::new(sandbox, op, self.listing_form(), true);
        let mut bulk = Bulk::of(op, self.options, false);
        let own = bulk.print(|edits| request.print(edits), |own| &own.text);
        Ok(Some((own.map_err(|failure| ("printer", failure))?, bulk)))
    }
}

impl Listing {
    pub(super) fn of(root: Operation, own: OwnText) -> io::Result<Self> {
        Collector::default().own(root, own, &Bulk::default())
    }
}

#[derive(Default)]
struct Collector {
    text: Vec<u8>,
    ops: Vec<Span>,
    takes_data: bool,
    left_out: Vec<(usize, Range<Addr>)>,
}

impl Collector {
    fn own(mut self, root: Operation, own: OwnText, bulk: &Bulk) -> io::Result<Listing> {
        let first_line = |op: &Operation| own.lines.get(&op.addr()).map(|lines| lines.start);
        let invalid: FxHashMap<_, _> =
            own.invalid.iter().filter_map(|op| Some((first_line(op)?, *op))).collect();
        let mut draft = Draft::default();
        for (index, line) in own.text.trim_ascii_end().split(|&byte| byte == b'\n').enumerate() {
            bulk.write_line(line, invalid.get(&index).copied(), &mut draft);
            draft.push(b'\n');
        }
        self.text.reserve(draft.len());
        let mut emitter = Emitter::new(root.context().target(), &mut self);
        emitter.write(&draft)?;
        let fidelity = emitter.finish()?;
        self.finish(fidelity, own.lines)
    }

    fn finish(
        self,
        fidelity: Fidelity,
        lines: FxHashMap<Addr, Range<usize>>,
    ) -> io::Result<Listing> {
        let text = String::from_utf8(self.text).map_err(io::Error::other)?;
        Ok(Listing { text, fidelity, lines, left_out: self.left_out, generic_since: None })
    }
}

impl Sink for Collector {
    fn text(&mut self, text: &[u8]) -> io::Result<()> {
        self.text.extend_from_slice(text);
        Ok(())
    }

    fn wants_spans(&self) -> bool {
        true
    }

    fn span(&mut self, span: Span) {
        self.ops.extend((span.kind == SpanKind::Operation).then_some(span));
    }

    fn takes_data(&mut self, data: &Range<Addr>) -> bool {
        self.left_out.extend(self.takes_data.then(|| (self.text.len(), data.clone())));
        self.takes_data
    }
}

/// Finds each op at or after the line that the printer noted, and ends it where the indent does.
pub(super) fn place(root: Operation, located: &Located) -> FxHashMap<Addr, Range<usize>> {
    /// More newlines than any printer writes by itself between two ops.
    const MAX_DRIFT: usize = 256;
    let lines: Vec<_> = located.text.trim_ascii_end().split(|&byte| byte == b'\n').collect();
    let indent = |line: &[u8]| line.iter().position(|&byte| byte != b' ');
    let noted = root.walk().filter_map(|op| Some((*located.places.get(&op.addr())?, op)));
    let mut noted: Vec<_> = noted.collect();
    noted.sort_by_key(|&(place, _)| place);

    let (mut starts, mut drift) = (vec![None; lines.len()], 0);
    for ((line, column), op) in noted {
        let first = (line as usize).saturating_sub(1) + drift;
        let name = &op.name().bytes[..];
        let mnemonic = name.rsplit(|&byte| byte == b'.').next().unwrap_or(name);
        let fits = |&at: &usize| {
            starts[at].is_none()
                && indent(lines[at]) == Some(column as usize)
                && lines[at].windows(mnemonic.len().max(1)).any(|word| word == mnemonic)
        };
        if let Some(at) = (first..lines.len()).take(MAX_DRIFT).find(fits) {
            (starts[at], drift) = (Some(op.addr()), drift + at - first);
        }
    }

    let (mut ranges, mut open) = (FxHashMap::default(), Vec::<(Addr, usize, usize)>::new());
    let mut end = 0;
    for (at, line) in lines.iter().enumerate() {
        let Some(indent) = indent(line) else { continue };
        // What closes or labels a region stands level with the op that holds it.
        let has_ended =
            |op: &mut (_, _, usize)| op.2 > indent || op.2 == indent && starts[at].is_some();
        while let Some((op, start, _)) = open.pop_if(has_ended) {
            ranges.insert(op, start..end);
        }
        open.extend(starts[at].map(|op| (op, at, indent)));
        end = at + 1;
    }
    ranges.extend(open.into_iter().map(|(op, start, _)| (op, start..end)));
    ranges
}
