//! The resources that only a dialect knows of, which MLIR's printer lists after a root.

use std::io::{self, Write};

use super::bulk::Bulk;
use super::{Options, Renderer};
use crate::escape::printable;
use crate::ir::Operation;
use crate::sandbox::OpForm;
use crate::save::Spool;

/// What comes before the digits of a blob.
const BLOB: &[u8] = b": \"0x";
/// No more of a line of the IR is kept.
const LINE_START: usize = 64;

impl Renderer {
    /// Each key, and its `dialect: { key: value }`. The builtin ones that `is_known` are left out.
    pub fn dialect_resources(
        &self,
        root: Operation,
        is_known: &dyn Fn(&str) -> bool,
    ) -> io::Result<Vec<(String, Spool)>> {
        let Some(sandbox) = self.sandbox(root.context()) else { return Ok(Vec::new()) };
        // The constants that the decoder sees are cut short, so the printer does not spell them out.
        let edits: Vec<_> = Bulk::of(root, Options::default(), true).edits().collect();
        let (mut section, mut written) = (Section::default(), Ok(()));
        let form = OpForm { generic: true, ..OpForm::default() };
        let printed = sandbox.edited(&edits).print_operation(root.addr(), form, &mut |text| {
            for part in text.split_inclusive(|&byte| byte == b'\n') {
                if written.is_ok() {
                    written = section.take(part, is_known);
                }
            }
        });
        // IR that crashes this printer does not parse again either.
        if let Err(failure) = printed {
            log::warn!("the dialects' own resources are unknown: the program's printer {failure}");
        }
        written.map(|()| section.entries)
    }
}

/// Picks the entries out of the printer's text, which has one to a line.
#[derive(Default)]
struct Section {
    is_inside: bool,
    dialect: String,
    line: Vec<u8>,
    /// What is done with the rest of the line, once its start has been dealt with.
    rest: Option<Rest>,
    entries: Vec<(String, Spool)>,
}

enum Rest {
    Skip,
    /// Digits, up to a quote, that belong to the last entry.
    Digits,
}

impl Section {
    /// `part` has no newline but at its end.
    fn take(&mut self, part: &[u8], is_known: &dyn Fn(&str) -> bool) -> io::Result<()> {
        let is_end = part.ends_with(b"\n");
        if self.rest.is_some() {
            self.add_digits(part)?;
        } else if self.is_inside {
            self.line.extend_from_slice(part);
            if let Some(at) = memchr::memmem::find(&self.line, BLOB) {
                let digits = self.line.split_off(at + BLOB.len());
                let is_wanted = self.begin_entry(is_known)?;
                self.rest = Some(if is_wanted { Rest::Digits } else { Rest::Skip });
                self.add_digits(&digits)?;
            } else if is_end {
                self.end_line(is_known)?;
            }
        } else {
            self.line.extend(part.iter().take(LINE_START.saturating_sub(self.line.len())));
            self.is_inside = self.line == b"  dialect_resources: {\n";
        }
        if is_end {
            self.line.clear();
            self.rest = None;
        }
        Ok(())
    }

    /// A whole line that holds no blob.
    fn end_line(&mut self, is_known: &dyn Fn(&str) -> bool) -> io::Result<()> {
        self.is_inside = !self.line.starts_with(b"  }");
        self.line.pop();
        self.line.pop_if(|byte| *byte == b',');
        match printable(&self.line).trim().rsplit_once(": ") {
            Some((name, "{")) => self.dialect = name.to_owned(),
            Some(_) if self.begin_entry(is_known)? => self.write(b"\n    }")?,
            _ => {}
        }
        Ok(())
    }

    /// Starts an entry with the line so far. Returns false if it is not wanted.
    fn begin_entry(&mut self, is_known: &dyn Fn(&str) -> bool) -> io::Result<bool> {
        let line = printable(&self.line);
        let key = line.split(": ").next().unwrap_or_default().trim().trim_matches('"');
        if self.dialect == "builtin" && is_known(key) {
            return Ok(false);
        }
        self.entries.push((key.into(), Spool::default()));
        self.write(format!("    {}: {{\n{line}", self.dialect).as_bytes())?;
        Ok(true)
    }

    fn add_digits(&mut self, part: &[u8]) -> io::Result<()> {
        if matches!(self.rest, Some(Rest::Digits)) {
            let end = part.iter().position(|byte| !byte.is_ascii_hexdigit());
            self.write(&part[..end.unwrap_or(part.len())])?;
            if end.is_some() {
                self.rest = Some(Rest::Skip);
                self.write(b"\"\n    }")?;
            }
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.entries.last_mut().map_or(Ok(()), |(_, text)| text.write_all(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_same_entries_however_the_text_is_cut() {
        let text = "\"a.b\"() {k: \"0x11\"}\n{-#\n  dialect_resources: {\n    builtin: {\n      \
            known: \"0x01\",\n      w: \"0x02AB\"\n    },\n    t: {\n      on: true,\n      \
            known: \"0x03\"\n    }\n  },\n  external_resources: {\n    e: {\n      x: true\n";
        for size in [1, 7, text.len()] {
            let (mut section, mut all) = (Section::default(), Vec::new());
            let lines = text.as_bytes().split_inclusive(|&byte| byte == b'\n');
            for part in lines.flat_map(|line| line.chunks(size)) {
                section.take(part, &|key| key == "known").unwrap();
            }
            section.entries.iter().for_each(|(_, text)| text.write_to(&mut all).unwrap());
            let words: Vec<_> = str::from_utf8(&all).unwrap().split_whitespace().collect();
            let wanted = r#"builtin: { w: "0x02AB" } t: { on: true } t: { known: "0x03" }"#;
            assert_eq!(words.join(" "), wanted);
        }
    }
}
