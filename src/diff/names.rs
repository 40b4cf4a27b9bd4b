//! Which definition each `%value` and `^block` of a text stands for.
//!
//! Only a dialect's printer knows the syntax of its ops, but all of them share what is needed
//! here: results stand before ` = `, a label starts its line, a region is indented, and a name
//! that is not in scope where it is first written is a region's argument.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;

/// A name where it is defined: its line, and its place among the names of that line.
pub type Definition = (usize, usize);

pub struct Line<'t> {
    pub text: &'t str,
    /// A hash of all but its names and its comment.
    pub shape: u64,
    pub names: SmallVec<[Name<'t>; 3]>,
}

pub struct Name<'t> {
    pub text: &'t str,
    pub definition: Definition,
}

#[derive(Default)]
struct Scope<'t> {
    indent: usize,
    /// What its results and labels define.
    defines: Vec<(&'t str, Definition)>,
}

/// The lines of `text`, with their names resolved.
pub fn resolve(text: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    let (mut scopes, mut open) = (vec![Scope::default()], vec![0]);
    let mut scope_of = Vec::new();
    for (number, text) in text.lines().enumerate() {
        let (line, defined) = scan(text, number);
        let body = text.trim_start_matches(' ');
        // A label is written level with the op that holds its region.
        let indent = text.len() - body.len() + if body.starts_with('^') { 2 } else { 0 };
        let top = |open: &[usize]| open.last().copied().unwrap_or(0);
        while !body.is_empty() && scopes[top(&open)].indent > indent {
            open.pop();
        }
        if scopes[top(&open)].indent < indent {
            open.push(scopes.len());
            scopes.push(Scope { indent, defines: Vec::new() });
        }
        let names = line.names[..defined].iter().map(|name| (name.text, name.definition));
        scopes[top(&open)].defines.extend(names);
        scope_of.push((top(&open), open.len(), defined));
        lines.push(line);
    }

    let mut visible = Visible::default();
    for (number, line) in lines.iter_mut().enumerate() {
        let (scope, depth, defined) = scope_of[number];
        visible.enter(scope, depth, &mut scopes);
        let inner = scope_of.get(number + 1).filter(|next| next.1 > depth);
        for name in &mut line.names[defined..] {
            match visible.names.get(name.text).and_then(|all| all.last()) {
                Some(&definition) => name.definition = definition,
                None => match inner {
                    Some(inner) => scopes[inner.0].defines.push((name.text, name.definition)),
                    None => visible.define(name.text, name.definition),
                },
            }
        }
    }
    lines
}

/// The names in scope, innermost last, so that a lookup does not cost more in deep nests.
#[derive(Default)]
struct Visible<'t> {
    names: FxHashMap<&'t str, SmallVec<[Definition; 1]>>,
    open: Vec<(usize, Vec<&'t str>)>,
}

impl<'t> Visible<'t> {
    fn enter(&mut self, scope: usize, depth: usize, scopes: &mut [Scope<'t>]) {
        let is_entered = self.open.get(depth - 1).is_some_and(|open| open.0 == scope);
        let kept = self.open.len().min(depth - usize::from(!is_entered));
        for name in self.open.drain(kept..).flat_map(|(_, names)| names) {
            self.names.get_mut(name).and_then(SmallVec::pop);
        }
        if !is_entered {
            self.open.resize(depth, (scope, Vec::new()));
            for (name, definition) in std::mem::take(&mut scopes[scope].defines) {
                self.define(name, definition);
            }
        }
    }

    fn define(&mut self, name: &'t str, definition: Definition) {
        self.names.entry(name).or_default().push(definition);
        if let Some((_, names)) = self.open.last_mut() {
            names.push(name);
        }
    }
}

/// A line whose names are each their own definition, and how many at its start surely are.
fn scan(text: &str, number: usize) -> (Line<'_>, usize) {
    let (bytes, mut shape, mut names) = (text.as_bytes(), FxHasher::default(), SmallVec::new());
    let is_label = text.trim_start().starts_with('^');
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"$._-".contains(byte);
    let (mut at, mut hashed, mut end) = (0, 0, bytes.len());
    let (mut results, mut in_results) = (0, true);
    while let Some(&byte) = bytes.get(at) {
        let mut next = at + 1;
        match byte {
            b'"' => next = string_at(bytes, at).end,
            b'/' if is_label && bytes.get(next) == Some(&b'/') => {
                end = text[..at].trim_end().len();
                break;
            }
            b'%' | b'^' if bytes.get(next).filter(is_name).is_some() => {
                next += bytes[next..].iter().take_while(is_name).count();
                shape.write(&bytes[hashed..=at]);
                names.push(Name { text: &text[at..next], definition: (number, names.len()) });
                hashed = next;
            }
            b'=' if in_results => results = names.len(),
            _ => {}
        }
        in_results &= matches!(byte, b' ' | b'%' | b',' | b':' | b'0'..=b'9');
        at = next;
    }
    shape.write(&bytes[hashed..end]);
    let defined = if is_label { names.len() } else { results };
    (Line { text, shape: shape.finish(), names }, defined)
}

/// The string literal whose opening quote is at `start`, with its quotes. It ends with its line.
pub fn string_at(text: &[u8], start: usize) -> Range<usize> {
    let mut at = start + 1;
    while let Some(found) = text.get(at..).and_then(|it| memchr::memchr3(b'"', b'\\', b'\n', it)) {
        at += found;
        match text[at] {
            b'"' => return start..at + 1,
            b'\n' => return start..at,
            _ => at += 1 + usize::from(matches!(text.get(at + 1), Some(b'"' | b'\\'))),
        }
    }
    start..text.len()
}
