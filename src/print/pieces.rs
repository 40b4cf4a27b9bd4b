//! The parts of ops spelled one by one, for a caller that puts other ops together from them.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::draft::Strings;
use super::term::Printer;
use super::{Fidelity, Renderer};
use crate::ir::{
    Attribute, AttributeKind, Context, Location, NamedAttribute, Operation, Result, Type, TypeKind,
};

/// No text holds it, since control characters are escaped.
const SEPARATOR: u8 = 0x1f;

/// The number of a text. Equal texts have one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece(u32);

/// The texts, whose `distinct` numbers agree.
pub struct Pieces {
    texts: Vec<String>,
    pub fidelity: Fidelity,
    /// By the hash of their text. It is filled when one is first added.
    numbers: FxHashMap<u64, Piece>,
}

impl Pieces {
    /// The number of a text, which is new unless it has one.
    pub fn add(&mut self, text: &str) -> Piece {
        let hash = |text: &str| FxBuildHasher.hash_one(text);
        if self.numbers.is_empty() {
            self.numbers = self.texts.iter().map(|it| hash(it)).zip((0..).map(Piece)).collect();
        }
        if let Some(&known) = self.numbers.get(&hash(text)).filter(|&&it| self[it] == *text) {
            return known;
        }
        let new = Piece(self.texts.len() as u32);
        self.texts.push(text.into());
        self.numbers.insert(hash(text), new);
        new
    }
}

impl std::ops::Index<Piece> for Pieces {
    type Output = str;

    fn index(&self, piece: Piece) -> &str {
        self.texts.get(piece.0 as usize).map_or("", String::as_str)
    }
}

/// One `name = value` of a dictionary.
pub struct SpelledEntry {
    pub name: Vec<u8>,
    pub piece: Piece,
    /// Its value, if it is a property that prints as an `array<i32>` of counts.
    pub numbers: Option<Vec<usize>>,
}

pub struct Speller<'p, 'c> {
    printer: &'p mut Printer<'c>,
    numbers: FxHashMap<Vec<u8>, Piece>,
}

impl Renderer {
    /// Lends `work` a speller, and returns what it spelled.
    pub fn pieces<'c>(
        &'c self,
        cx: &'c Context,
        work: impl FnOnce(&mut Speller<'_, 'c>),
    ) -> Pieces {
        let all = self.with_printer(cx, usize::MAX, |printer| {
            let mut speller = Speller { printer, numbers: FxHashMap::default() };
            work(&mut speller);
            let mut drafts: Vec<_> = speller.numbers.into_iter().collect();
            drafts.sort_unstable_by_key(|(_, piece)| piece.0);
            for (draft, _) in drafts {
                printer.out.extend(draft);
                printer.out.push(SEPARATOR);
            }
        });
        let texts = all.text.split(char::from(SEPARATOR)).map(String::from).collect();
        Pieces { texts, fidelity: all.fidelity, numbers: FxHashMap::default() }
    }
}

impl<'c> Speller<'_, 'c> {
    fn piece(&mut self, spell: impl FnOnce(&mut Printer<'c>)) -> Piece {
        spell(self.printer);
        let (draft, next) = (&mut self.printer.out, Piece(self.numbers.len() as u32));
        let known = self.numbers.get(&**draft).copied();
        let piece = known.unwrap_or_else(|| *self.numbers.entry(draft.to_vec()).or_insert(next));
        draft.clear();
        piece
    }

    /// Our own text.
    pub fn text(&mut self, text: &str) -> Piece {
        self.piece(|p| p.out.text(text))
    }

    /// With its quotes.
    pub fn string(&mut self, bytes: &[u8]) -> Piece {
        self.piece(|p| p.string(bytes))
    }

    pub fn ty(&mut self, ty: Type<'c>) -> Piece {
        self.piece(|p| p.ty(ty))
    }

    pub fn attribute(&mut self, attribute: Attribute<'c>) -> Piece {
        self.piece(|p| p.attribute(attribute))
    }

    /// ` loc(...)`, or nothing if locations are not wanted.
    pub fn trailing_location(&mut self, location: Location<'c>) -> Piece {
        self.piece(|p| p.trailing_location(location))
    }

    pub fn entry(&mut self, entry: NamedAttribute<'c>) -> Result<SpelledEntry> {
        let name = entry.name.as_string()?.into();
        Ok(SpelledEntry { name, piece: self.piece(|p| p.named_attribute(entry)), numbers: None })
    }

    /// `name = dense<0> : type`, if `value` is a constant of many numbers.
    pub fn zeros(&mut self, name: &[u8], value: Attribute<'c>) -> Option<Piece> {
        const MANY: u64 = 16;
        let ty = match value.kind().ok()? {
            AttributeKind::DenseElements(it) if !it.is_splat && it.count > MANY => it.ty,
            AttributeKind::DenseResource(_, ty) => ty,
            _ => return None,
        };
        let zero = match ty.shaped().ok()??.1.kind().ok()? {
            TypeKind::Integer { .. } | TypeKind::Index => "0",
            TypeKind::Float(_) => "0.0",
            _ => return None,
        };
        Some(self.piece(|p| {
            p.out.keyword_or_string(name);
            p.out.display(format_args!(" = dense<{zero}> : "));
            p.ty(ty);
        }))
    }

    /// The entries of an op's properties. `None` if they are no dictionary.
    pub fn property_entries(&mut self, op: Operation<'c>) -> Option<Vec<SpelledEntry>> {
        let properties = op.properties().ok()?;
        if properties.is_complete() {
            return properties.attributes.iter().map(|it| self.entry(it.0).ok()).collect();
        }
        // Only the op's own code knows the rest, and it gives them all in one text.
        let sandbox = self.printer.renderer.sandbox(self.printer.cx)?;
        let reply = sandbox.properties(op.addr()).ok()??;
        let entry = |text: &[u8]| SpelledEntry {
            name: text.split(|&byte| byte == b' ').next().unwrap_or(text).into(),
            piece: self.piece(|p| p.out.reply(text)),
            numbers: numbers(text),
        };
        Some(split_entries(reply.strip_prefix(b"{")?.strip_suffix(b"}")?).map(entry).collect())
    }

    /// ` <{...}>`, or nothing.
    pub fn properties(&mut self, op: Operation<'c>) -> Piece {
        self.piece(|p| p.properties(op))
    }
}

fn numbers(entry: &[u8]) -> Option<Vec<usize>> {
    let (_, list) = str::from_utf8(entry).ok()?.strip_suffix('>')?.split_once(" = array<i32: ")?;
    list.split(", ").map(|number| number.parse().ok()).collect()
}

/// Splits at the commas that are outside strings and brackets.
fn split_entries(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut strings, mut depth, mut before) = (Strings::default(), 0_i64, b' ');
    let is_boundary = move |&byte: &u8| {
        let (is_syntax, before) = (!strings.step(byte), std::mem::replace(&mut before, byte));
        match byte {
            _ if !is_syntax => {}
            b'<' | b'[' | b'(' | b'{' => depth += 1,
            // An arrow, or the `>=` of an integer set.
            b'>' if matches!(before, b'-' | b' ') => {}
            b'>' | b']' | b')' | b'}' => depth -= 1,
            _ => {}
        }
        is_syntax && byte == b',' && depth == 0
    };
    text.split(is_boundary).map(<[u8]>::trim_ascii).filter(|entry| !entry.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn entries_end_at_the_outermost_commas() {
        let entries =
            [r#"a = "x, \"y""#, "m = set<(d0) -> (d0 >= 0, 1)>", "u", "s = array<i32: 1, 0>"];
        let text = entries.join(", ");
        assert!(super::split_entries(text.as_bytes()).eq(entries.map(str::as_bytes)));
    }
}
