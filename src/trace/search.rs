//! Finds the steps after which a text occurs more or less often.

use std::collections::hash_map::Entry;

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use super::records::{Constant, Piece};
use super::{Result, Step, Trace, Version, load};

/// A step that changed how often a text occurs in the IR of its op.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Occurrences<'t> {
    /// The step.
    pub step: &'t Step,
    /// How often the text occurs before it.
    pub before: usize,
    /// And after it.
    pub after: usize,
}

/// Counts in a text that comes in parts.
struct Counter<'f> {
    finder: &'f Finder<'f>,
    count: usize,
    /// The last bytes, with which a match may begin.
    rest: Vec<u8>,
}

impl<'f> Counter<'f> {
    fn new(finder: &'f Finder) -> Self {
        Self { finder, count: 0, rest: Vec::new() }
    }

    fn feed(&mut self, part: &[u8]) {
        let (len, mut end) = (self.finder.needle().len(), 0);
        self.rest.extend(part);
        for start in self.finder.find_iter(&self.rest) {
            (self.count, end) = (self.count + 1, start + len);
        }
        self.rest.drain(..end.max((self.rest.len() + 1).saturating_sub(len)));
    }
}

impl Trace {
    /// `text` is not empty. Each state is read once, and so is each large constant.
    pub fn search(&self, text: &str) -> Result<Vec<Occurrences<'_>>> {
        let finder = Finder::new(text);
        let (mut counts, mut constants) = (FxHashMap::default(), FxHashMap::default());
        for version in self.versions() {
            counts.insert(version.id, self.count(version, &finder, &mut constants)?);
        }
        let found = self.steps().iter().filter_map(|step| {
            let (before, after) = (counts[&step.before?.id], counts[&step.after?.id]);
            (before != after).then_some(Occurrences { step, before, after })
        });
        Ok(found.collect())
    }

    /// `constants` has, for each that has been read, its first bytes and a counter at its end.
    fn count<'f>(
        &self,
        version: Version,
        finder: &'f Finder,
        constants: &mut FxHashMap<u64, (Vec<u8>, Counter<'f>)>,
    ) -> Result<usize> {
        let (record, _) = self.ir_record(version).map_err(|problem| self.error(problem))?;
        let (mut counter, longest) = (Counter::new(finder), finder.needle().len() - 1);
        for piece in record.text {
            let id = match piece {
                Piece::Text(text) => {
                    counter.feed(load::safe(text.into()).as_bytes());
                    continue;
                }
                Piece::Constant(Constant { constant, .. }) => constant,
            };
            if let Entry::Vacant(entry) = constants.entry(id) {
                let (mut start, mut within) = (Vec::new(), Counter::new(finder));
                for part in self.parts(vec![piece]) {
                    let part = load::safe(part.map_err(|problem| self.error(problem))?);
                    start.extend(part.bytes().take(longest - start.len()));
                    within.feed(part.as_bytes());
                }
                entry.insert((start, within));
            }
            let (start, within) = &constants[&id];
            counter.feed(start);
            if start.len() == longest {
                counter.count += within.count;
                counter.rest.clone_from(&within.rest);
            }
        }
        Ok(counter.count)
    }
}
