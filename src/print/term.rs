//! What printing any uniqued object needs: a cache of its text, and guards against cycles and
//! against sharing that makes the text exponentially long.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Renderer;
use super::draft::Draft;
use super::properties::Templates;
use crate::ir::{Context, Damage, FileLayout, Operation, Result};
use crate::layout::Tallies;
use crate::target::{Addr, Window};

/// The most text in one type or attribute that may be a repeat of other text in it.
const MAX_REPEATED: usize = 32 << 20;
/// Deeper than MLIR's own printer gets on a stack of 64 MB.
const MAX_DEPTH: u32 = 200_000;
/// Longer text is cached only where it stands alone, not at each level that it is nested in.
const MAX_NESTED_CACHED: usize = 1 << 10;
/// The cache starts afresh at this size, which keeps it close to the processor.
const MAX_CACHE_BYTES: usize = 8 << 20;
const MAX_CACHE_ENTRIES: usize = 1 << 15;
/// A list whose elements are garbage has the wrong length, and is given up.
const MAX_BAD_ELEMENTS: u32 = 16;

/// The ways in which one address may be spelled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Spelling {
    Type,
    Attribute,
    /// Without a type that goes without saying, as in an array.
    TerseAttribute,
    /// Without the `loc(...)` around it.
    Location,
    /// A `StringAttr`, without its type.
    String,
    /// A `StringAttr` as the name of an attribute.
    Key,
    /// A `DictionaryAttr` as an op's attributes.
    OpAttributes,
    OperationName,
    AffineExpr,
    /// As the operand of an operator that binds tightly.
    AffineOperand,
    /// A type or attribute in the storage view, at an indent.
    Storage(u8),
}

type Key = (Addr, Spelling);

/// Spells one context's objects into a draft. Each thread has its own.
pub struct Printer<'c> {
    pub renderer: &'c Renderer,
    pub cx: &'c Context,
    pub out: Draft,
    /// Printing may stop once the draft is this long.
    pub limit: usize,
    /// The ops that are about to be printed, whose leaves may be asked for all at once.
    pub ahead: Vec<Operation<'c>>,
    pub templates: Templates,
    /// The classes that need no more checking.
    pub settled: Tallies,
    /// That of file locations, once it is among them and the decoder is right about it.
    pub files: Option<(FileLayout, Window<'c>)>,
    cache: FxHashMap<Key, Range<u32>>,
    cached_text: Vec<u8>,
    /// Within the outermost term: where each was written, or `None` while it is being written.
    seen: FxHashMap<Key, Option<Range<usize>>>,
    depth: u32,
    /// The depth at which a term that is too long is replaced: an op's other attributes are spared.
    unit_depth: u32,
    /// The terms that alone repeat too much.
    too_long: FxHashSet<Key>,
    repeated: usize,
    failures: u32,
}

impl<'c> Printer<'c> {
    pub fn new(renderer: &'c Renderer, cx: &'c Context) -> Self {
        Self {
            renderer,
            cx,
            out: Draft::default(),
            limit: usize::MAX,
            ahead: Vec::new(),
            templates: Templates::default(),
            settled: Tallies::default(),
            files: None,
            cache: FxHashMap::default(),
            cached_text: Vec::new(),
            seen: FxHashMap::default(),
            depth: 0,
            unit_depth: 0,
            too_long: FxHashSet::default(),
            repeated: 0,
            failures: 0,
        }
    }

    /// Whether further text would be thrown away.
    pub fn is_full(&self) -> bool {
        self.repeated > MAX_REPEATED || self.out.len() > self.limit
    }

    /// Writes the object at `addr`, calling `spell` unless its text is known.
    #[inline]
    pub fn term(&mut self, addr: Addr, as_: Spelling, spell: impl FnOnce(&mut Self) -> Result<()>) {
        match self.cache.get(&(addr, as_)) {
            Some(range) if self.depth == 0 => {
                let text = &self.cached_text[range.start as usize..range.end as usize];
                self.out.extend_from_slice(text);
            }
            _ => self.nested_or_new((addr, as_), spell),
        }
    }

    #[inline(never)]
    fn nested_or_new(&mut self, key: Key, spell: impl FnOnce(&mut Self) -> Result<()>) {
        if self.depth == 0 {
            self.unit_depth = (key.1 == Spelling::OpAttributes).into();
        }
        if let Some(start) = self.enter(key) {
            let (before, mut result) = (self.repeated, Ok(()));
            match self.too_long.contains(&key) {
                true => self.repeated += MAX_REPEATED + 1,
                false => result = stacker::maybe_grow(256 << 10, 8 << 20, || spell(self)),
            }
            if self.repeated - before > MAX_REPEATED {
                self.too_long.insert(key);
                if self.depth <= self.unit_depth + 1 {
                    return self.give_up(start, before);
                }
            }
            self.leave(key, start, result);
        }
    }

    /// Whether this term is being written, so that what is written now lies inside it.
    pub fn is_open(&self, addr: Addr, as_: Spelling) -> bool {
        self.seen.get(&(addr, as_)) == Some(&None)
    }

    /// Where the term starts, unless it has been dealt with.
    fn enter(&mut self, key: Key) -> Option<usize> {
        if self.is_full() {
            return None;
        }
        if let Some(range) = self.cache.get(&key) {
            let text = &self.cached_text[range.start as usize..range.end as usize];
            // Short repeats are what a long flat list is made of, and cannot multiply.
            self.repeated += if text.len() > MAX_NESTED_CACHED { text.len() } else { 0 };
            self.out.extend_from_slice(text);
            return None;
        }
        match self.seen.get(&key).cloned() {
            Some(Some(earlier)) => {
                self.repeated += earlier.len();
                self.out.extend_from_within(earlier);
            }
            Some(None) => self.damage(&Damage::Cycle(key.0)),
            None if self.depth >= MAX_DEPTH => self.out.mark("nested too deeply"),
            None => {
                self.seen.insert(key, None);
                self.depth += 1;
                return Some(self.out.len());
            }
        }
        None
    }

    fn leave(&mut self, key: Key, start: usize, result: Result<()>) {
        self.depth -= 1;
        if let Err(damage) = &result {
            self.damage(damage);
        }
        if self.depth == 0 {
            self.seen.clear();
            self.seen.shrink_to(64);
            self.repeated = 0;
        }
        let len = self.out.len() - start;
        let most = if self.depth == 0 { MAX_CACHE_BYTES / 8 } else { MAX_NESTED_CACHED };
        if len <= most && result.is_ok() && !self.is_full() {
            self.remember(key, start);
            self.seen.remove(&key);
        } else if result.is_err() {
            self.seen.remove(&key);
        } else if self.depth > 0 {
            self.seen.insert(key, Some(start..self.out.len()));
        }
    }

    /// Replaces the term that began at `start`, when `repeated` stood at `before`, with a mark.
    #[cold]
    fn give_up(&mut self, start: usize, before: usize) {
        (self.depth, self.repeated) = (self.depth - 1, before);
        self.seen.clear();
        self.out.truncate(start);
        self.out.mark(format_args!("too long: it repeats over {} MB", MAX_REPEATED >> 20));
    }

    fn remember(&mut self, key: Key, start: usize) {
        if self.cached_text.len() > MAX_CACHE_BYTES || self.cache.len() >= MAX_CACHE_ENTRIES {
            self.cache.clear();
            self.cached_text.clear();
        }
        let at = self.cached_text.len() as u32;
        self.cached_text.extend_from_slice(&self.out[start..]);
        self.cache.insert(key, at..self.cached_text.len() as u32);
    }

    pub fn damage(&mut self, damage: &Damage) {
        self.failures += 1;
        self.out.mark(damage);
    }

    /// Runs `print`, and marks what stopped it.
    #[inline]
    pub fn or_mark(&mut self, print: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(damage) = print(self) {
            self.damage(&damage);
        }
    }

    /// Prints each of `items`, with commas between.
    #[inline]
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut each: impl FnMut(&mut Self, T),
    ) {
        let mut bad_in_a_row = 0;
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.out.text(", ");
            }
            if bad_in_a_row == MAX_BAD_ELEMENTS || self.is_full() {
                return self.out.mark("...");
            }
            let failures = self.failures;
            each(self, item);
            bad_in_a_row = if self.failures == failures { 0 } else { bad_in_a_row + 1 };
        }
    }

    /// A string literal, of which a summary takes only the start.
    pub fn string(&mut self, bytes: &[u8]) {
        self.out.string(&bytes[..bytes.len().min(self.limit)]);
    }
}
