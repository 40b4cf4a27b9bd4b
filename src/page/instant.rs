//! The page of a process at one instant: its crash report beside its IR.

use std::io::{self, Write};

use super::document::Document;
use super::{Index, Listing, check_length};
use crate::escape::shell_words;
use crate::ir::Entity;
use crate::print::{Fidelity, Renderer, Sink, Span, SpanKind};
use crate::target::Addr;
use crate::triage::Triage;

/// What the page says besides the IR.
pub struct Caption {
    pub title: String,
    pub command: Vec<String>,
    pub warnings: Vec<String>,
    pub report: String,
}

/// The IR of an instant, with the op that the crash report names.
pub struct InstantIr {
    collector: Collector,
    pub fidelity: Fidelity,
}

impl InstantIr {
    pub fn new(triage: &Triage, renderer: &Renderer, entities: &[Entity]) -> io::Result<Self> {
        let wanted = triage.op().map(|op| op.addr());
        let mut collector = Collector { wanted, ..Collector::default() };
        let (mut fidelity, remarks) = (Fidelity::Exact, triage.remarks());
        for (index, &entity) in entities.iter().enumerate() {
            if index > 0 {
                collector.text(b"// -----\n")?;
            }
            collector.start = collector.text.len();
            fidelity = fidelity.max(renderer.dump_to(entity, &remarks, &mut collector)?);
        }
        Ok(Self { collector, fidelity })
    }

    pub fn write_page(&self, caption: &Caption, out: impl Write) -> io::Result<()> {
        let Collector { text, found, .. } = &self.collector;
        let mut document = Document::begin(out)?;
        let part = (!text.is_empty()).then(|| document.text(text)).transpose()?;
        document.end(&Index {
            title: caption.title.clone(),
            command: shell_words(&caption.command),
            warnings: &caption.warnings,
            report: Some(&caption.report),
            ir: part.map(|text| Listing { text, ops: None, count: None }),
            culprit: found.map(|at| memchr::memchr_iter(b'\n', &text[..at]).count()),
            ..Index::default()
        })
    }
}

/// Keeps the text, as far as a browser can show it, and where one op starts in it.
#[derive(Default)]
struct Collector {
    text: Vec<u8>,
    /// Of the entity that is being printed.
    start: usize,
    wanted: Option<Addr>,
    found: Option<usize>,
}

impl Sink for Collector {
    fn text(&mut self, text: &[u8]) -> io::Result<()> {
        check_length(self.text.len() + text.len())?;
        self.text.write_all(text)
    }

    fn wants_spans(&self) -> bool {
        self.wanted.is_some()
    }

    fn span(&mut self, span: Span) {
        if span.kind == SpanKind::Operation && Some(span.addr) == self.wanted {
            self.found = Some(self.start + span.range.start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_too_long_for_a_browser_is_refused() {
        let mut collector = Collector::default();
        collector.text(b"module {\n").unwrap();
        let error = collector.text(&vec![0; super::super::MAX_LISTING]).unwrap_err();
        assert!(error.to_string().contains("256"), "{error}");
    }
}
