//! Gives long attributes short names, as MLIR's printer does outside local scope.
//!
//! A trace has each attribute in full, and not what its dialect would call it. So the names are those
//! that MLIR and Triton are known to give, and else the attribute's mnemonic.

use rustc_hash::FxHashMap;

use super::Ir;
use super::symbols::split_name;
use super::syntax::is_angle;
use crate::diff::names::string_at;

/// An attribute with no known name gets one if it is as long as this.
const LONG: usize = 48;

/// `None` for those that their dialect always spells out.
const KNOWN: &[(&str, Option<&str>)] = &[
    ("affine_map", Some("map")),
    ("affine_set", Some("set")),
    ("loc", Some("loc")),
    ("#ttg.blocked", Some("blocked")),
    ("#ttg.linear", Some("linear")),
    ("#ttg.nvidia_mma", Some("mma")),
    ("#ttg.amd_mfma", Some("mma")),
    ("#ttg.amd_wmma", Some("mma")),
    ("#ttg.swizzled_shared", Some("shared")),
    ("#ttg.nvmma_shared", Some("shared")),
    ("#ttg.padded_shared", Some("shared")),
    ("#ttg.shared_linear", Some("shared")),
    ("#ttg.amd_rotating_shared", Some("shared")),
    ("#ttg.shared_memory", Some("smem")),
    ("#ttng.tensor_memory_encoding", Some("tmem")),
    ("#ttng.tensor_memory_scales_encoding", Some("tmem_scales")),
    ("#ttg.slice", None),
    ("#ttg.dot_op", None),
];

/// The same attribute has the same name in all the states that go through one of these.
#[derive(Default)]
pub struct Aliases {
    /// By the attribute's text, in which those within it have their names already.
    all: FxHashMap<String, Alias>,
    /// How many start with each word.
    counts: FxHashMap<String, usize>,
}

struct Alias {
    name: String,
    /// How deeply aliases nest in it, its word, and its number.
    order: (usize, String, usize),
}

/// An attribute whose end is still to come.
struct Open<'t> {
    /// Such as `#ttg.blocked`. Empty for a mere bracket.
    keyword: &'t str,
    /// In the new text.
    start: usize,
    closer: u8,
    depth: usize,
}

impl Aliases {
    /// Keeps its lines as they are.
    pub fn shorten(&mut self, ir: &mut Ir) {
        let (old, mut done) = (std::mem::take(&mut ir.text), 0);
        // What holds a large constant is never closed within a part, and so stays.
        for (range, _) in &mut ir.constants {
            let start = range.start.saturating_sub(1).max(done);
            let end = old.len().min(range.end + 1);
            let Some((before, literal)) = old.get(done..start).zip(old.get(start..end)) else {
                continue;
            };
            self.append(before, &mut ir.text);
            *range = ir.text.len() + range.start - start..ir.text.len() + range.end - start;
            ir.text += literal;
            done = end;
        }
        self.append(&old[done..], &mut ir.text);
    }

    fn append(&mut self, text: &str, new: &mut String) {
        let (bytes, mut open, mut at) = (text.as_bytes(), Vec::<Open>::new(), 0);
        while let Some(next) = text[at..].chars().next() {
            let (start, byte) = (new.len(), bytes[at]);
            let mut end = at + next.len_utf8();
            let mut closed = None;
            match byte {
                b'"' => end = string_at(bytes, at).end,
                b'\n' => open.clear(),
                b'#' | b'!' | b'@' | b'%' | b'a'..=b'z' | b'A'..=b'Z' | b'_'
                    if bytes.get(end) != Some(&b'"') =>
                {
                    end += split_name(&text[end..]).0.trim_end_matches('-').len();
                    let (keyword, closer) = (
                        &text[at..end],
                        bytes.get(end).map(|&it| if it == b'(' { b')' } else { b'>' }),
                    );
                    let opener = if keyword == "loc" { b'(' } else { b'<' };
                    let is_attribute = byte == b'#' && keyword.contains('.')
                        || KNOWN.iter().any(|it| it.0 == keyword);
                    if let Some(closer) = closer.filter(|_| is_attribute && bytes[end] == opener) {
                        open.push(Open { keyword, start, closer, depth: 0 });
                        end += 1;
                    } else if is_attribute && byte == b'#' {
                        closed = Some(Open { keyword, start, closer: 0, depth: 0 });
                    }
                }
                b'<' | b'>' if !is_angle(bytes, at) => {}
                b'<' | b'(' if !open.is_empty() => {
                    open.push(Open {
                        keyword: "",
                        start,
                        closer: if byte == b'(' { b')' } else { b'>' },
                        depth: 0,
                    });
                }
                b'>' | b')' => closed = open.pop_if(|it| it.closer == byte),
                _ => {}
            }
            *new += &text[at..end];
            at = end;
            if let Some(closed) = closed {
                let depth = self.replace(&closed, new).unwrap_or(closed.depth);
                open.last_mut().into_iter().for_each(|outer| outer.depth = outer.depth.max(depth));
            }
        }
    }

    /// Puts a name in place of the attribute that `new` ends with, if it is to have one. Returns its depth.
    fn replace(&mut self, attribute: &Open, new: &mut String) -> Option<usize> {
        let (keyword, text) = (attribute.keyword, &new[attribute.start..]);
        let word = match KNOWN.iter().find(|it| it.0 == keyword) {
            Some(known) => known.1?,
            None if text.len() >= LONG => keyword.rsplit_once('.')?.1,
            None => return None,
        };
        if !self.all.contains_key(text) {
            // A number must not run into the word.
            let is_plain = word.ends_with(|c: char| c.is_ascii_alphabetic());
            let word = format!("{word}{}", if is_plain { "" } else { "_" });
            let number = *self.counts.entry(word.clone()).and_modify(|it| *it += 1).or_default();
            let name = if number == 0 { format!("#{word}") } else { format!("#{word}{number}") };
            self.all
                .insert(text.into(), Alias { name, order: (attribute.depth + 1, word, number) });
        }
        let alias = &self.all[text];
        // A location stays one, with its alias inside.
        let name = if keyword == "loc" { &format!("loc({})", alias.name) } else { &alias.name };
        new.replace_range(attribute.start.., name);
        Some(alias.order.0)
    }

    /// Each name with its attribute, after those that this uses.
    pub fn definitions(self) -> Vec<(String, String)> {
        let mut all: Vec<_> = self.all.into_iter().collect();
        all.sort_by(|a, b| a.1.order.cmp(&b.1.order));
        all.into_iter().map(|(text, alias)| (alias.name, text)).collect()
    }
}

impl Ir {
    /// With aliases, which its first lines define.
    pub(super) fn with_aliases(mut self) -> Self {
        let mut aliases = Aliases::default();
        aliases.shorten(&mut self);
        let lines: Vec<_> =
            aliases.definitions().iter().map(|(name, text)| format!("{name} = {text}\n")).collect();
        let header = lines.concat();
        self.text.insert_str(0, &header);
        for (range, _) in &mut self.constants {
            *range = range.start + header.len()..range.end + header.len();
        }
        for op in &mut self.ops {
            op.lines = op.lines.start + lines.len()..op.lines.end + lines.len();
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tritons_layouts_have_the_names_that_it_gives_them() {
        let text = "\
a : t<#ttg.slice<{parent = #ttg.blocked<{o = [1]}>}>> -> t<#ttg.nvidia_mma<{v = 3}>>
b \"#ttg.blocked<>\" : !m<#ttg.blocked<{o = [0]}>, #ttg.shared_memory>, t<#ttg.blocked<{o = [1]}>>
";
        let expected = "\
#blocked = #ttg.blocked<{o = [1]}>
#blocked1 = #ttg.blocked<{o = [0]}>
#mma = #ttg.nvidia_mma<{v = 3}>
#smem = #ttg.shared_memory
a : t<#ttg.slice<{parent = #blocked}>> -> t<#mma>
b \"#ttg.blocked<>\" : !m<#blocked1, #smem>, t<#blocked>
";
        assert_eq!(Ir { text: text.into(), ..Ir::default() }.with_aliases().text, expected);
    }
}
