//! What can be read from a line of IR without knowing its dialect.

use std::ops::Range;

use super::symbols::split_name;
use crate::diff::names::string_at;

/// The attributes or the properties of an op, or those of an argument.
pub struct Dictionary<'t> {
    /// Its entries, with the commas between them.
    pub inside: Range<usize>,
    /// All that is not printed when it is empty.
    pub whole: Range<usize>,
    pub is_properties: bool,
    pub entries: Vec<Entry<'t>>,
}

pub struct Entry<'t> {
    pub name: &'t str,
    /// Empty for a unit attribute.
    pub value: &'t str,
    pub text: &'t str,
}

impl Entry<'_> {
    /// Whether its value is one that usually means the same as none.
    pub fn looks_default(&self) -> bool {
        let value = self.value.split(" : ").next().unwrap_or_default();
        ["false", "0", "[]", "{}", "\"\"", "array<i32>", "array<i64>"].contains(&value)
            || value.ends_with("<none>")
    }
}

/// Those of a line that lie in no type and no other attribute.
pub fn dictionaries(line: &str) -> Vec<Dictionary<'_>> {
    let (bytes, mut found) = (line.as_bytes(), Vec::new());
    let (mut at, mut angles) = (0, 0u32);
    let end = memchr::memrchr(b'}', bytes).unwrap_or(0);
    while at < end {
        let is_properties = bytes[at..].starts_with(b") <{") || bytes[at..].starts_with(b"] <{");
        let open = if is_properties { at + 3 } else { at };
        if angles == 0 && bytes[open] == b'{' {
            let (entries, close) = entries(line, open + 1);
            if let Some(entries) = entries {
                let before = &line[..open - usize::from(is_properties)];
                let start = before.trim_end().trim_end_matches(" attributes").len();
                let end = close + 1 + usize::from(bytes[close..].starts_with(b"}>"));
                let (inside, whole) = (open + 1..close, start..end);
                found.push(Dictionary { inside, whole, is_properties, entries });
            }
            at = close + 1;
            continue;
        }
        match bytes[at] {
            b'"' => at = string_at(bytes, at).end - 1,
            b'<' if is_angle(bytes, at) => angles += 1,
            b'>' if is_angle(bytes, at) => angles = angles.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    found
}

/// Whether the `<` or `>` at this place is a bracket, and no part of `->`, `<=` or `>=`.
pub fn is_angle(bytes: &[u8], at: usize) -> bool {
    bytes.get(at + 1) != Some(&b'=') && !bytes[..=at].ends_with(b"->")
}

/// The entries from `at` on, if it is a dictionary, and where they end.
fn entries(line: &str, mut at: usize) -> (Option<Vec<Entry<'_>>>, usize) {
    let (bytes, mut entries) = (line.as_bytes(), Vec::new());
    loop {
        let (name, rest) = split_name(&line[at..]);
        let value = line.len() - rest.strip_prefix(" = ").unwrap_or(rest).len();
        if name.is_empty() || !rest.starts_with(" = ") && !rest.starts_with([',', '}']) {
            return (None, at - 1);
        }
        let (mut end, mut depth) = (value, 0u32);
        loop {
            match bytes.get(end) {
                None => return (None, end),
                Some(b',' | b'}') if depth == 0 => break,
                Some(b'"') => end = string_at(bytes, end).end - 1,
                Some(b'<' | b'>') if !is_angle(bytes, end) => {}
                Some(b'(' | b'[' | b'{' | b'<') => depth += 1,
                Some(b')' | b']' | b'}' | b'>') => depth = depth.saturating_sub(1),
                _ => {}
            }
            end += 1;
        }
        entries.push(Entry { name, value: &line[value..end], text: &line[at..end] });
        if bytes[end] == b'}' {
            return (Some(entries), end);
        }
        at = line.len() - line[end + 1..].trim_start().len();
    }
}

/// The string literals of a text, with their quotes.
pub fn literals(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let literal = string_at(bytes, at + memchr::memchr(b'"', &bytes[at..])?);
        at = literal.end;
        Some(literal)
    })
}

/// A place in a source file.
pub struct Position<'t> {
    pub file: &'t str,
    pub line: u32,
    pub column: u32,
}

/// Those in the text of a location, a callee before its caller.
pub fn positions(location: &str) -> impl Iterator<Item = Position<'_>> {
    literals(location).filter_map(|literal| {
        let mut numbers =
            location[literal.end..].strip_prefix(':')?.split(|c: char| !c.is_ascii_digit());
        let (line, column) =
            (numbers.next()?.parse().ok()?, numbers.next().and_then(|it| it.parse().ok()));
        Some(Position {
            file: location[literal].trim_matches('"'),
            line,
            column: column.unwrap_or(0),
        })
    })
}

/// What precedes the key of a resource.
pub const RESOURCE: &str = "dense_resource<";

/// Where the key of each resource is used, with its quotes.
pub fn resource_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(RESOURCE)? + RESOURCE.len();
        end = text.len() - split_name(&text[start..]).1.len();
        Some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::dictionaries;

    fn entries(line: &str) -> Vec<(&str, Vec<&str>)> {
        let all = dictionaries(line).into_iter();
        all.map(|it| (&line[it.whole], it.entries.iter().map(|it| it.name).collect())).collect()
    }

    #[test]
    fn finds_properties_and_attributes() {
        assert_eq!(
            entries(r#"%0 = "a.b"(%1) <{p = [1, 2]}> {"q r" = "},", unit} : (i1) -> t<{x = 1}>"#),
            [(" <{p = [1, 2]}>", vec!["p"]), (r#" {"q r" = "},", unit}"#, vec!["q r", "unit"])]
        );
        assert_eq!(
            entries("f @g() attributes {s = affine_set<(d) : (d >= 0, d <= 1)>, t} {"),
            [(" attributes {s = affine_set<(d) : (d >= 0, d <= 1)>, t}", vec!["s", "t"])]
        );
    }

    #[test]
    fn other_braces_are_no_dictionaries() {
        assert_eq!(entries("reduce { arith.addf } t<?>{%0} {a}"), [(" {a}", vec!["a"])]);
        assert_eq!(entries("}) {a = (} {"), []);
    }

    #[test]
    fn a_key_may_hold_what_precedes_one() {
        let text = r#"dense_resource<"dense_resource<w>"> dense_resource<w>"#;
        let keys: Vec<_> = super::resource_keys(text).map(|it| &text[it]).collect();
        assert_eq!(keys, [r#""dense_resource<w>""#, "w"]);
    }
}
