//! Compares two texts of IR op by op, so that renumbered values and blocks are no change.
//!
//! Lines are paired without regard to their names: first those of one and the same op, where that
//! is known, then those that compute the same from the same, then those that merely look alike.
//! A pair is unchanged if each of its names stands for a definition that is paired too.

pub mod names;
#[cfg(test)]
mod tests;

use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashSet};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use self::names::{Definition, Line};
use crate::print::{Fidelity, SpanKind, Text};

/// One of the two texts.
pub struct Side<'t> {
    pub text: &'t str,
    /// For each line, something that tells its op from all others, and is the same on both sides.
    /// It may be empty.
    pub ops: Vec<Option<u64>>,
}

impl<'t> Side<'t> {
    pub fn plain(text: &'t str) -> Self {
        Self { text, ops: Vec::new() }
    }
}

impl<'t> From<&'t Text> for Side<'t> {
    /// An op is known by its address. If another has taken that, its line must still look alike.
    fn from(text: &'t Text) -> Self {
        let mut spans = text.spans().iter().filter(|it| it.kind == SpanKind::Operation).peekable();
        let mut end = 0;
        let op = |line: &str| {
            end += line.len();
            let starting = std::iter::from_fn(|| spans.next_if(|span| span.range.start < end));
            starting.last().map(|span| span.address())
        };
        Self { text: text.as_str(), ops: text.as_str().split_inclusive('\n').map(op).collect() }
    }
}

/// What changed between two states of the IR. It displays as the hunks of a unified diff.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Diff {
    /// All lines of both, in order.
    pub lines: Vec<DiffLine>,
    /// Whether either holds a `<<...>>` mark.
    pub fidelity: Fidelity,
    /// Why either may not be quite as it was.
    pub warnings: Vec<String>,
    /// The name and the text of each alias in its lines, after those that this uses.
    pub aliases: Vec<(String, String)>,
}

/// A line that was removed, added or, if it has both numbers, kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiffLine {
    /// Its number before, from 0.
    pub old: Option<usize>,
    /// Its number after, from 0.
    pub new: Option<usize>,
    /// Without its newline. A line that was kept has the names that it has after.
    pub text: String,
}

impl DiffLine {
    /// `-`, `+` or a space.
    pub fn sign(&self) -> char {
        match (self.old, self.new) {
            (_, None) => '-',
            (None, _) => '+',
            _ => ' ',
        }
    }
}

/// Changes that lie close together, with the lines around them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hunk<'d> {
    /// The lines before that it covers, from 0.
    pub old: Range<usize>,
    /// The lines after.
    pub new: Range<usize>,
    /// Its part of [`Diff::lines`].
    pub lines: &'d [DiffLine],
}

impl Hunk<'_> {
    /// Such as `@@ -3,7 +3,6 @@`.
    pub fn heading(&self) -> String {
        let range =
            |it: &Range<usize>| format!("{},{}", it.start + usize::from(!it.is_empty()), it.len());
        format!("@@ -{} +{} @@", range(&self.old), range(&self.new))
    }
}

impl Diff {
    pub(crate) fn between(old: Side, new: Side) -> Self {
        let (before, after) = (names::resolve(old.text), names::resolve(new.text));
        let mut pairs = Vec::new();
        let keys = [keys(&before, &old.ops), keys(&after, &new.ops)];
        pair(&keys, 0, [0..before.len(), 0..after.len()], &mut pairs);
        let mut pairs = straightened(pairs, &before, &after);
        let partners = Partners::new(&pairs, before.len(), after.len());
        pairs.retain(|&(old, new)| partners.agree(&before[old], &after[new]));

        let mut lines = Vec::new();
        let mut push = |old, new, line: &Line| {
            lines.push(DiffLine { old, new, text: line.text.into() });
        };
        let mut next = (0, 0);
        for (old, new) in pairs.into_iter().chain([(before.len(), after.len())]) {
            (next.0..old).for_each(|old| push(Some(old), None, &before[old]));
            (next.1..new).for_each(|new| push(None, Some(new), &after[new]));
            after.get(new).into_iter().for_each(|line| push(Some(old), Some(new), line));
            next = (old + 1, new + 1);
        }
        Self { lines, ..Self::default() }
    }

    /// Whether nothing changed but names.
    pub fn is_empty(&self) -> bool {
        self.lines.iter().all(|line| line.sign() == ' ')
    }

    /// Those of its aliases that these hunks need.
    pub fn aliases_in(&self, hunks: &[Hunk]) -> Vec<&(String, String)> {
        self.aliases_of(hunks.iter().flat_map(|hunk| hunk.lines).map(|line| &*line.text))
    }

    pub(crate) fn aliases_of<'t>(
        &self,
        lines: impl Iterator<Item = &'t str>,
    ) -> Vec<&(String, String)> {
        fn words(text: &str) -> impl Iterator<Item = &str> {
            text.split('#').skip(1).filter_map(|it| {
                it.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c)).next()
            })
        }
        let lines = lines.filter(|_| !self.aliases.is_empty());
        let mut used: FxHashSet<_> = lines.flat_map(words).collect();
        let mut needed = Vec::new();
        for alias in self.aliases.iter().rev() {
            if used.contains(alias.0.trim_start_matches('#')) {
                used.extend(words(&alias.1));
                needed.push(alias);
            }
        }
        needed.reverse();
        needed
    }

    /// The changes, each with up to `context` lines on either side.
    pub fn hunks(&self, context: usize) -> Vec<Hunk<'_>> {
        let mut parts: Vec<Range<usize>> = Vec::new();
        for (at, _) in self.lines.iter().enumerate().filter(|(_, line)| line.sign() != ' ') {
            let end = self.lines.len().min((at + 1).saturating_add(context));
            match parts.last_mut().filter(|last| last.end >= at.saturating_sub(context)) {
                Some(last) => last.end = end,
                None => parts.push(at.saturating_sub(context)..end),
            }
        }
        self.hunks_at(parts)
    }

    /// These ranges of its lines, which are in order.
    pub(crate) fn hunks_at(&self, parts: Vec<Range<usize>>) -> Vec<Hunk<'_>> {
        let (mut seen, mut old, mut new) = (0, 0, 0);
        let mut advance = |to: usize| {
            for line in &self.lines[seen..to] {
                old += usize::from(line.old.is_some());
                new += usize::from(line.new.is_some());
            }
            seen = to;
            (old, new)
        };
        let hunk = |part: Range<usize>| {
            let (start, end) = (advance(part.start), advance(part.end));
            Hunk { old: start.0..end.0, new: start.1..end.1, lines: &self.lines[part] }
        };
        parts.into_iter().map(hunk).collect()
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hunks = self.hunks(3);
        self.aliases_in(&hunks)
            .iter()
            .try_for_each(|(name, text)| writeln!(f, "{name} = {text}"))?;
        for hunk in hunks {
            writeln!(f, "{}", hunk.heading())?;
            hunk.lines.iter().try_for_each(|line| writeln!(f, "{}{}", line.sign(), line.text))?;
        }
        Ok(())
    }
}

/// What lines must share to be paired, from the strictest test to the loosest.
type Keys = [Option<u64>; 3];

fn keys(lines: &[Line], ops: &[Option<u64>]) -> Vec<Keys> {
    let mut computed: Vec<u64> = Vec::with_capacity(lines.len());
    let key = |(number, line): (usize, &Line)| {
        let operand = |&(at, place): &Definition| (computed.get(at).copied(), place);
        let hash = (line.names.iter()).fold(line.shape, |hash, name| {
            FxBuildHasher.hash_one((hash, operand(&name.definition)))
        });
        computed.push(hash);
        let op = ops.get(number).copied().flatten();
        [op.map(|op| FxBuildHasher.hash_one((op, line.shape))), Some(hash), Some(line.shape)]
    };
    lines.iter().enumerate().map(key).collect()
}

/// Pairs the lines of two ranges by the key at `level`, and what is left between by the next.
fn pair(
    keys: &[Vec<Keys>; 2],
    level: usize,
    ranges: [Range<usize>; 2],
    pairs: &mut Vec<(usize, usize)>,
) {
    if level == Keys::default().len() || ranges.iter().any(Range::is_empty) {
        return;
    }
    let keyed = |side: usize| {
        ranges[side].clone().filter_map(move |line| Some((line, keys[side][line][level]?)))
    };
    // Most lines that changed have no like on the other side, and would only slow the search.
    let shared = |side: usize| -> (Vec<usize>, Vec<u64>) {
        let others: FxHashSet<u64> = keyed(1 - side).map(|(_, key)| key).collect();
        keyed(side).filter(|(_, key)| others.contains(key)).unzip()
    };
    let ((old_lines, old), (new_lines, new)) = (shared(0), shared(1));
    let mut next = (ranges[0].start, ranges[1].start);
    for run in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (DiffTag::Equal, old, new) = run.as_tag_tuple() else { continue };
        for (&old, &new) in old_lines[old].iter().zip(&new_lines[new]) {
            pair(keys, level + 1, [next.0..old, next.1..new], pairs);
            pairs.push((old, new));
            next = (old + 1, new + 1);
        }
    }
    pair(keys, level + 1, [next.0..ranges[0].end, next.1..ranges[1].end], pairs);
}

/// Pairs line by line each stretch that has the same text on both sides. Ops that look alike may have
/// traded places in it, but no reader could tell.
fn straightened(
    pairs: Vec<(usize, usize)>,
    before: &[Line],
    after: &[Line],
) -> Vec<(usize, usize)> {
    let mut straight = Vec::with_capacity(pairs.len() + 1);
    // Where the stretch starts on each side and in `straight`, and how many of its lines are alike.
    let (mut start, mut first, mut alike) = ((0, 0), 0, 0);
    for (old, new) in pairs.into_iter().chain([(before.len(), after.len())]) {
        let (shorter, is_level) =
            ((old - start.0).min(new - start.1), old - start.0 == new - start.1);
        let is_alike =
            (alike..shorter).all(|at| before[start.0 + at].text == after[start.1 + at].text);
        alike = shorter;
        if is_alike && is_level {
            straight.truncate(first);
            straight.extend((start.0..old).zip(start.1..new));
        }
        straight.push((old, new));
        if is_level || !is_alike {
            (start, first, alike) = ((old + 1, new + 1), straight.len(), 0);
        }
    }
    straight.pop();
    straight
}

/// Where each line stands among the pairs.
struct Partners {
    old: Vec<Place>,
    new: Vec<Place>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// It is in the pair with this number.
    Paired(usize),
    /// It is in no pair, and is one of several such lines before the pair with this number.
    Among(usize),
    /// It is the only such line, so that its like on the other side has replaced it.
    Alone(usize),
}

impl Partners {
    fn new(pairs: &[(usize, usize)], old: usize, new: usize) -> Self {
        let places = |paired: &mut dyn Iterator<Item = usize>, len: usize| {
            let mut places = Vec::with_capacity(len + 1);
            for (number, line) in paired.chain([len]).enumerate() {
                let is_alone = line - places.len() == 1;
                places.resize(
                    line,
                    if is_alone { Place::Alone(number) } else { Place::Among(number) },
                );
                places.push(Place::Paired(number));
            }
            places
        };
        Self {
            old: places(&mut pairs.iter().map(|pair| pair.0), old),
            new: places(&mut pairs.iter().map(|pair| pair.1), new),
        }
    }

    /// Whether two lines of one shape use the same values. An op that was replaced or moved shows
    /// as a change itself, so its users need not, as long as they cannot mislead.
    fn agree(&self, old: &Line, new: &Line) -> bool {
        old.names.len() == new.names.len()
            && old.names.iter().zip(&new.names).all(|(old, new)| {
                let is_same_place = old.definition.1 == new.definition.1;
                match (self.old[old.definition.0], self.new[new.definition.0]) {
                    (was @ Place::Paired(_), is) | (is, was @ Place::Paired(_)) => {
                        was == is && is_same_place
                    }
                    (Place::Alone(was), Place::Alone(is)) if was == is && is_same_place => true,
                    _ => old.text == new.text,
                }
            })
    }
}

/// Writes the first `limit` lines of some hunks, indented, for a report whose JSON has them all.
pub fn write_clipped(
    out: &mut impl std::fmt::Write,
    hunks: &str,
    limit: usize,
) -> std::fmt::Result {
    const WIDTH: usize = 400;
    hunks
        .lines()
        .take(limit)
        .try_for_each(|line| writeln!(out, "  {}", crate::print::clip(line, WIDTH)))?;
    match hunks.lines().count().saturating_sub(limit) {
        0 => Ok(()),
        more => writeln!(out, "  ... {} in report.json", crate::print::count(more, "more line")),
    }
}
