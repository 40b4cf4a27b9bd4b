//! Finishes drafts, in order: writes their marks, constants and `distinct` numbers, and
//! measures their spans.

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::bulk::LARGE;
use super::draft::{
    CLOSE_MARK, CLOSE_SPAN, DISTINCT, END_ORDER, HEX, OPEN_MARK, OPEN_SPAN, ORDER, hex_digits,
};
use super::{Fidelity, Sink, Span, SpanKind};
use crate::target::{Addr, Fault, Target};

pub struct Emitter<'a> {
    target: &'a dyn Target,
    out: &'a mut dyn Sink,
    /// How many bytes `out` has had.
    written: usize,
    /// The spans that have started and not ended, outermost first.
    open: Vec<Span>,
    fidelity: Fidelity,
    distinct_numbers: FxHashMap<Vec<u8>, usize>,
    /// How many marks are open.
    depth: u32,
    /// The last byte written inside a mark.
    last: u8,
    /// How many more bytes may be written, for a summary.
    room: Option<usize>,
    is_cut: bool,
}

impl<'a> Emitter<'a> {
    pub fn new(target: &'a dyn Target, out: &'a mut dyn Sink) -> Self {
        Self {
            target,
            out,
            written: 0,
            open: Vec::new(),
            fidelity: Fidelity::Exact,
            distinct_numbers: FxHashMap::default(),
            depth: 0,
            last: b' ',
            room: None,
            is_cut: false,
        }
    }

    /// Cuts the text at `limit` bytes, and says so with a mark.
    pub fn limited_to(self, limit: usize) -> Self {
        Self { room: Some(limit), ..self }
    }

    pub fn wants_spans(&self) -> bool {
        self.out.wants_spans()
    }

    pub fn write(&mut self, mut draft: &[u8]) -> io::Result<()> {
        if self.target.interrupted() {
            return Err(interrupted());
        }
        while let Some(at) = memchr::memchr3(ORDER, OPEN_MARK, CLOSE_MARK, draft) {
            self.text(&draft[..at])?;
            let code = draft[at];
            draft = &draft[at + 1..];
            match code {
                OPEN_MARK => self.open_mark(Fidelity::Marked)?,
                CLOSE_MARK => self.close_mark()?,
                _ => {
                    let end = memchr::memchr(END_ORDER, draft).unwrap_or(draft.len());
                    self.order(&draft[..end])?;
                    draft = draft.get(end + 1..).unwrap_or_default();
                }
            }
        }
        self.text(draft)
    }

    /// Writes a draft whose printer was free to leave out whatever lies past `limit` bytes of it.
    pub fn write_start(&mut self, draft: &[u8], limit: usize) -> io::Result<()> {
        let Some(start) = draft.get(..limit).filter(|start| start.len() < draft.len()) else {
            return self.write(draft);
        };
        let last_order = memchr::memrchr(ORDER, start);
        let end = last_order.and_then(|at| Some(at + 1 + memchr::memchr(END_ORDER, &draft[at..])?));
        self.write(&draft[..limit.max(end.unwrap_or(0))])?;
        self.is_cut = true;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Fidelity> {
        if self.is_cut {
            (self.is_cut, self.room) = (false, None);
            self.depth = self.depth.min(1);
            if self.depth == 0 {
                self.open_mark(Fidelity::Shortened)?;
            }
            self.text(b"...")?;
            self.close_mark()?;
        }
        Ok(self.fidelity)
    }

    fn open_mark(&mut self, fidelity: Fidelity) -> io::Result<()> {
        if !self.is_cut {
            self.fidelity = self.fidelity.max(fidelity);
            self.depth += 1;
            if self.depth == 1 {
                self.last = b'<';
                self.open_span(SpanKind::Mark, Addr::NULL);
                self.put(b"<<")?;
            }
        }
        Ok(())
    }

    fn close_mark(&mut self) -> io::Result<()> {
        if !self.is_cut && self.depth > 0 {
            self.depth -= 1;
            if self.depth == 0 {
                self.put(if self.last == b'>' { b" >>" } else { b">>" })?;
                self.close_span();
            }
        }
        Ok(())
    }

    fn open_span(&mut self, kind: SpanKind, addr: Addr) {
        self.open.push(Span { kind, range: self.written..self.written, addr });
    }

    fn close_span(&mut self) {
        if let Some(mut span) = self.open.pop() {
            span.range.end = self.written;
            self.out.span(span);
        }
    }

    fn put(&mut self, text: &[u8]) -> io::Result<()> {
        self.written += text.len();
        self.out.text(text)
    }

    fn mark(&mut self, text: &str) -> io::Result<()> {
        self.open_mark(Fidelity::Marked)?;
        self.text(text.as_bytes())?;
        self.close_mark()
    }

    fn text(&mut self, mut text: &[u8]) -> io::Result<()> {
        if let Some(room) = &mut self.room {
            self.is_cut |= text.len() > *room;
            text = &text[..text.len().min(*room)];
            *room -= text.len();
        }
        if self.depth == 0 {
            return self.put(text);
        }
        // A mark stays on one line, and the first `>>` in it is its end.
        let mut inside = Vec::with_capacity(text.len());
        for &byte in text {
            if matches!(byte, b'<' | b'>') && byte == self.last {
                inside.push(b' ');
            }
            self.last = if byte == b'\n' { b' ' } else { byte };
            inside.push(self.last);
        }
        self.put(&inside)
    }

    fn order(&mut self, order: &[u8]) -> io::Result<()> {
        match order.split_first() {
            Some((&DISTINCT, identity)) => {
                let next = self.distinct_numbers.len();
                let number =
                    self.distinct_numbers.entry(identity.into()).or_insert(next).to_string();
                // An earlier mark may hide others, which MLIR would have counted.
                match self.fidelity {
                    Fidelity::Exact => self.text(number.as_bytes()),
                    _ => self.mark(&number),
                }
            }
            Some((&HEX, range)) => parse_range(range).map_or(Ok(()), |range| self.hex(range)),
            Some((&OPEN_SPAN, [kind, addr @ ..])) => {
                let kind = SpanKind::ALL[usize::from(kind - b'0')];
                self.open_span(kind, parse_addr(addr).unwrap_or(Addr::NULL));
                Ok(())
            }
            Some((&CLOSE_SPAN, _)) => {
                self.close_span();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn hex(&mut self, range: Range<Addr>) -> io::Result<()> {
        if self.depth == 0 && range.end - range.start >= LARGE && self.out.takes_data(&range) {
            return Ok(());
        }
        let (mut next, mut result, mut digits) = (range.start, Ok(()), Vec::new());
        let target = self.target;
        target.stream(range.clone(), &mut |at, bytes| {
            if at != next {
                return false;
            }
            next = at + bytes.len() as u64;
            digits.clear();
            digits.extend(bytes.iter().map(|&byte| hex_digits(byte)));
            result = if target.interrupted() {
                Err(interrupted())
            } else {
                self.text(digits.as_flattened())
            };
            result.is_ok() && !self.is_cut
        });
        result?;
        match next == range.end || self.is_cut {
            true => Ok(()),
            false => {
                self.mark(&target.chunk(next).err().unwrap_or(Fault::NotInCore(next)).to_string())
            }
        }
    }
}

#[inline]
fn parse_addr(digits: &[u8]) -> Option<Addr> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok().map(Addr)
}

fn parse_range(text: &[u8]) -> Option<Range<Addr>> {
    let mut ends = text.split(|&byte| byte == b',').map(parse_addr);
    Some(ends.next()??..ends.next()??)
}

/// Not of the kind `Interrupted`, which tells `write_all` to try again.
fn interrupted() -> io::Error {
    io::Error::other("interrupted")
}
