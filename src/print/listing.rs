//! An op in local scope, in either form, with the lines of each op in it.

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::emit::Emitter;
use super::own::{OwnText, Request};
use super::{Fidelity, Remarks, Renderer, SpanKind, Text};
use crate::ir::{Entity, Operation};
use crate::sandbox::{Failure, Located, OpForm};
use crate::target::Addr;

pub struct Listing {
    /// It ends with a newline.
    pub text: String,
    pub fidelity: Fidelity,
    /// From 0, with those of its regions. An op that its dialect's form leaves out has none.
    pub lines: FxHashMap<Addr, Range<usize>>,
}

impl Renderer {
    /// As MLIR does, it takes the generic form for an op that does not verify, which is not tested
    /// if the op `is_valid`. The decoder writes what the program's own printer cannot.
    pub fn listing(&self, op: Operation, is_valid: bool) -> io::Result<Listing> {
        let ask = |sandbox: &crate::sandbox::Sandbox| {
            let is_valid = is_valid
                || sandbox.verify(op.addr()).or_else(|failure| match failure {
                    Failure::Missing(_) => Ok(true),
                    _ => Err(failure),
                })?;
            let form =
                OpForm { generic: !self.options.custom, local_scope: true, skip_regions: false };
            let request = Request { sandbox, op, form, wants_lines: true, invalid: Vec::new() };
            is_valid.then(|| request.print(&[])).transpose()
        };
        match self.sandbox(op.context()).map(ask) {
            Some(Ok(Some(own))) => return Listing::of(op, own),
            Some(Err(failure)) => _ = self.note_lasting(op.context(), &failure),
            Some(Ok(None)) | None => {}
        }
        let text = Text::collect(|sink| {
            let mut emitter = Emitter::new(op.context().target(), sink);
            self.generic(Entity::Operation(op), &Remarks::default(), &mut emitter)?;
            emitter.finish()
        })?;
        let ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_str().as_bytes()).collect();
        let line = |at: usize| ends.partition_point(|&end| end < at);
        let ops = text.spans().iter().filter(|span| span.kind == SpanKind::Operation);
        let lines = ops.map(|span| (span.addr, line(span.range.start)..line(span.range.end) + 1));
        Ok(Listing { lines: lines.collect(), fidelity: text.fidelity(), text: text.to_string() })
    }
}

impl Listing {
    pub(super) fn of(root: Operation, own: OwnText) -> io::Result<Self> {
        let first_line = |op: &Operation| own.lines.get(&op.addr()).map(|lines| lines.start);
        let invalid: FxHashMap<_, _> =
            own.invalid.iter().filter_map(|op| Some((first_line(op)?, *op))).collect();
        let mut draft = Draft::default();
        for (index, line) in own.text.trim_ascii_end().split(|&byte| byte == b'\n').enumerate() {
            draft.own_text(line, invalid.get(&index).copied());
            draft.push(b'\n');
        }
        let mut clean = Vec::with_capacity(draft.len());
        let mut emitter = Emitter::new(root.context().target(), &mut clean);
        emitter.write(&draft)?;
        let fidelity = emitter.finish()?;
        let text = String::from_utf8(clean).map_err(io::Error::other)?;
        Ok(Self { text, fidelity, lines: own.lines })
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
