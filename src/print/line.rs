//! Short text that knows whether it holds a mark, and the reports that are made of it.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use super::Fidelity;
use crate::escape::printable;
use crate::secrets::{MASK, mask_arguments};
use crate::target::ProcessInfo;

/// Finished text. In JSON it is a string.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub text: String,
    pub fidelity: Fidelity,
}

impl Line {
    pub fn exact(text: impl Into<String>) -> Self {
        Self { text: text.into(), fidelity: Fidelity::Exact }
    }

    pub fn mark(what: impl Display) -> Self {
        let what = printable(what.to_string()).replace("<<", "< <").replace(">>", "> >");
        let gap = if what.ends_with('>') { " " } else { "" };
        Self { text: format!("<<{what}{gap}>>"), fidelity: Fidelity::Marked }
    }

    /// What stands for the rest of something that is too long.
    pub fn cut() -> Self {
        Self { fidelity: Fidelity::Shortened, ..Self::mark("...") }
    }

    /// The words of a process's command line, with its secrets masked.
    pub fn command_line(process: &ProcessInfo) -> Vec<Self> {
        let plain: Vec<_> =
            process.command_line.iter().map(|word| String::from_utf8_lossy(word)).collect();
        let masked = mask_arguments(&plain);
        // A word without a secret keeps the bytes that are not UTF-8.
        let words = process.command_line.iter().zip(masked).map(|(word, masked)| {
            Self::exact(printable(if masked.contains(MASK) { masked.as_bytes() } else { word }))
        });
        words.chain(process.is_command_line_cut.then(|| Self::mark("cut short"))).collect()
    }

    pub fn push(&mut self, more: &Self) {
        self.text.push_str(&more.text);
        self.fidelity = self.fidelity.max(more.fidelity);
    }

    pub fn then(mut self, more: &Self) -> Self {
        self.push(more);
        self
    }
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

/// A report's text as it is written. A [`Line`] gets onto it through [`Page::cite`].
#[derive(Default)]
pub struct Page {
    text: String,
    fidelity: std::cell::Cell<Fidelity>,
}

impl Page {
    /// The text of `line`, for this page. A report's lines are cut on purpose: that is no mark.
    pub fn cite<'l>(&self, line: &'l Line) -> &'l str {
        if line.fidelity > Fidelity::Shortened {
            self.fidelity.update(|before| before.max(line.fidelity));
        }
        &line.text
    }

    /// The text of a new mark, for this page.
    pub fn mark(&self, what: impl Display) -> String {
        self.cite(&Line::mark(what)).into()
    }
}

impl fmt::Write for Page {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.write_str(text)
    }
}

/// A value that can be written for people to read.
pub trait Report {
    fn write(&self, page: &mut Page) -> fmt::Result;

    /// All its text, and whether that shows a mark.
    fn text(&self) -> Line {
        let mut page = Page::default();
        // Writing to a string cannot fail.
        let _ = self.write(&mut page);
        Line { text: page.text, fidelity: page.fidelity.get() }
    }
}
