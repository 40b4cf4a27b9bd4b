//! MLIR text with a few things left to finish, which control bytes stand for.
//!
//! Whatever comes from the target is escaped on its way in, so these bytes are never forged.

use std::fmt::Display;
use std::io::Write;
use std::ops::{Deref, DerefMut, Range};

use super::SpanKind;
use crate::escape::printable;
use crate::target::Addr;

/// Starts an order for the emitter: one letter, its argument, and [`END_ORDER`].
pub const ORDER: u8 = 0;
pub const END_ORDER: u8 = b';';
/// Write a range of target memory in hexadecimal.
pub const HEX: u8 = b'H';
/// Write the number of a `distinct` attribute. They count up in the order of the final text.
pub const DISTINCT: u8 = b'D';
/// Start a span: the digit of its kind, then its address in hexadecimal.
pub const OPEN_SPAN: u8 = b'S';
/// End the span that was started last.
pub const CLOSE_SPAN: u8 = b'E';
/// Around the text of a mark. Marks may nest; only the outermost is written.
pub const OPEN_MARK: u8 = 1;
pub const CLOSE_MARK: u8 = 2;

/// With no table, so that a loop over a constant's bytes is vectorised.
#[inline]
pub fn hex_digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|nibble| nibble + if nibble < 10 { b'0' } else { b'A' - 10 })
}

#[derive(Default)]
pub struct Draft(Vec<u8>);

impl Deref for Draft {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Draft {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

impl Draft {
    /// Our own text.
    #[inline]
    pub fn text(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }

    /// Our own text, or text that is already escaped.
    pub fn display(&mut self, value: impl Display) {
        let _ = write!(self, "{value}");
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    #[inline]
    pub fn indent(&mut self, columns: usize) {
        let len = self.len();
        self.resize(len + columns, b' ');
    }

    pub fn mark(&mut self, what: impl Display) {
        self.push(OPEN_MARK);
        self.display(what);
        self.push(CLOSE_MARK);
    }

    /// A string literal, as MLIR escapes it.
    pub fn string(&mut self, bytes: &[u8]) {
        self.push(b'"');
        for &byte in bytes {
            match byte {
                b'\\' => self.text(r"\\"),
                b' '..=b'~' if byte != b'"' => self.push(byte),
                _ => {
                    self.push(b'\\');
                    self.extend_from_slice(&hex_digits(byte));
                }
            }
        }
        self.push(b'"');
    }

    /// An identifier if it is one, and a string otherwise.
    pub fn keyword_or_string(&mut self, name: &[u8]) {
        let starts =
            name.first().is_some_and(|first| first.is_ascii_alphabetic() || *first == b'_');
        match starts && name.iter().all(|c| c.is_ascii_alphanumeric() || b"_$.".contains(c)) {
            true => self.extend_from_slice(name),
            false => self.string(name),
        }
    }

    /// Text that MLIR writes as it is. If that could act on a terminal or pass for lines of our
    /// own, it is escaped instead, and so marked.
    pub fn verbatim(&mut self, text: &[u8]) {
        match is_harmless(text) {
            true => self.extend_from_slice(text),
            false => self.mark(printable(text)),
        }
    }

    pub fn hex(&mut self, range: &Range<Addr>) {
        self.order(HEX, format_args!("{:x},{:x}", range.start.0, range.end.0));
    }

    /// `identity` is the same wherever one attribute appears.
    pub fn distinct_number(&mut self, identity: impl Display) {
        self.order(DISTINCT, identity);
    }

    #[cold]
    pub fn open_span(&mut self, kind: SpanKind, addr: Addr) {
        self.order(OPEN_SPAN, format_args!("{}{:x}", kind as u8, addr.0));
    }

    #[cold]
    pub fn close_span(&mut self) {
        self.extend_from_slice(&[ORDER, CLOSE_SPAN, END_ORDER]);
    }

    fn order(&mut self, letter: u8, argument: impl Display) {
        self.extend_from_slice(&[ORDER, letter]);
        self.display(argument);
        self.push(END_ORDER);
    }
}

/// Real attributes may span lines, but only inside their brackets and outside their strings.
pub fn is_harmless(text: &[u8]) -> bool {
    if text.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        return true;
    }
    let mut depth = 0i64;
    text.split(|&byte| byte == b'\n').enumerate().all(|(index, line)| {
        let continues = index == 0 || depth > 0 && !line.trim_ascii_start().starts_with(b"//");
        let mut scanner = Strings::default();
        let mut before = b' ';
        for &byte in line {
            match byte {
                _ if scanner.step(byte) => {}
                b'<' | b'[' | b'(' | b'{' => depth += 1,
                b'>' if before == b'-' => {}
                b'>' | b']' | b')' | b'}' => depth -= 1,
                _ => {}
            }
            before = byte;
        }
        let is_clean = |part: &[u8]| printable(part).as_bytes() == part;
        continues && !scanner.inside && line.split(|&byte| byte == b'\t').all(is_clean)
    })
}

/// Follows MLIR text byte by byte, to tell string literals from the rest.
#[derive(Default)]
pub struct Strings {
    inside: bool,
    escaped: bool,
}

impl Strings {
    /// Whether `byte`, the next one, belongs to a literal.
    pub fn step(&mut self, byte: u8) -> bool {
        let was_inside = self.inside;
        self.inside ^= byte == b'"' && !self.escaped;
        self.escaped = self.inside && byte == b'\\' && !self.escaped;
        was_inside || self.inside
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_escaped_as_mlir_does() {
        let mut draft = Draft::default();
        draft.string(b"a\"\\\n\xc3");
        assert_eq!(**draft, *br#""a\22\\\0A\C3""#);
    }

    #[test]
    fn only_lines_inside_brackets_are_harmless() {
        assert!(is_harmless("#a.b<\n\tx = (d0) -> (d0), y = \"é>\"\n>".as_bytes()));
        for forged in ["#a.b<>\n%0 = x", "#a.b<\n// -----\n>", "#a.b<\"\n\">", "#a.b<\x1b[2J>"] {
            assert!(!is_harmless(forged.as_bytes()), "{forged:?}");
        }
    }
}
