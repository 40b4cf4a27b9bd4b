//! Where finished text goes, and what is known about it besides its bytes.

use std::io::{self, Write};
use std::ops::Range;

use crate::target::Addr;

/// How far a result can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fidelity {
    /// All of it was read, and its text is what MLIR would print.
    #[default]
    Exact,
    /// It was cut to a length that was asked for, and says so with `<<...>>`.
    Shortened,
    /// Something is unreadable, unknown or approximate, and a `<<...>>` mark stands for it.
    Marked,
    /// Only a part of the process could be read, so more may be missing than any mark shows.
    Incomplete,
}

/// What a stretch of text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SpanKind {
    /// A `<<...>>` mark, with its brackets. It has no address.
    Mark,
    /// An op with its results and regions, without its indent and its last newline.
    Operation,
    /// A region, with its braces.
    Region,
    /// The whole lines of a block, with that of its label if it has one.
    Block,
    /// A value's name where it is defined. The results of one op share their `%0:2`.
    ValueDefinition,
    /// A value's name as an operand.
    ValueUse,
    /// A block's name in its label.
    BlockDefinition,
    /// A block's name as a successor, or in a list of predecessors.
    BlockUse,
}

impl SpanKind {
    /// In the order of their discriminants, by which drafts name them.
    pub(super) const ALL: [Self; 8] = [
        Self::Mark,
        Self::Operation,
        Self::Region,
        Self::Block,
        Self::ValueDefinition,
        Self::ValueUse,
        Self::BlockDefinition,
        Self::BlockUse,
    ];
}

/// Where a mark, an op, a region, a block or a name lies in printed text. Spans nest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// What lies there.
    pub kind: SpanKind,
    /// In bytes from the start of the text.
    pub range: Range<usize>,
    pub(crate) addr: Addr,
}

impl Span {
    /// Where the op, region, block or value lies in the process. It is 0 for a mark.
    pub fn address(&self) -> u64 {
        self.addr.0
    }
}

/// Takes text as it is printed. Any writer is one that wants only the text.
pub trait Sink {
    fn text(&mut self, text: &[u8]) -> io::Result<()>;

    /// Whether to find spans other than marks, which makes printing slower.
    fn wants_spans(&self) -> bool {
        false
    }

    /// Called once all of the span's text has been given, so an inner span comes first.
    fn span(&mut self, _span: Span) {}

    /// Offers the place of a large constant's data. If it is taken, the digits are not written.
    fn takes_data(&mut self, _data: &Range<Addr>) -> bool {
        false
    }
}

impl<W: Write> Sink for W {
    #[inline]
    fn text(&mut self, text: &[u8]) -> io::Result<()> {
        self.write_all(text)
    }
}

/// Printed IR, with the places of its marks, ops, regions, blocks and values.
///
/// Text in a dialect's own form comes from the program's printer, and has only its marks.
#[derive(Clone, Debug, Default)]
pub struct Text {
    text: String,
    spans: Vec<Span>,
    fidelity: Fidelity,
}

impl Text {
    /// Keeps all that `print` writes.
    pub(crate) fn collect(
        print: impl FnOnce(&mut (dyn Sink + Send)) -> io::Result<Fidelity>,
    ) -> io::Result<Self> {
        let mut collector = Collector::default();
        let fidelity = print(&mut collector)?;
        let Collector { text, mut spans } = collector;
        spans.reverse();
        spans.sort_by_key(|span| (span.range.start, std::cmp::Reverse(span.range.end)));
        // Only UTF-8 enters a draft, so no offset moves.
        let text = String::from_utf8(text).map_err(io::Error::other)?;
        Ok(Self { text, spans, fidelity })
    }

    /// The text itself.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// In the order of their starts, each before those inside it.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Whether it holds a mark.
    pub fn fidelity(&self) -> Fidelity {
        self.fidelity
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Default)]
struct Collector {
    text: Vec<u8>,
    spans: Vec<Span>,
}

impl Sink for Collector {
    fn text(&mut self, text: &[u8]) -> io::Result<()> {
        self.text.write_all(text)
    }

    fn wants_spans(&self) -> bool {
        true
    }

    fn span(&mut self, span: Span) {
        self.spans.push(span);
    }
}
