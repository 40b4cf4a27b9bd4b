//! Limits the cost of a program that reports many errors and carries on.
//!
//! Any error may prove to be the last, and by then its IR is gone. But running the compiler's
//! printers for each would take far longer than the program does. So once it has gone on from
//! several like it, an error is examined without them. Only counts decide that, never the clock.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use crate::ir::{Diagnostic, DiagnosticArgument};
use crate::target::Addr;

/// How many errors are examined in full: with the same words, and with the same first words.
const SAME: usize = 8;
const SIMILAR: usize = 48;
const FIRST_WORDS: usize = 2;

/// What makes errors alike: their pass, and the words of their message without the numbers.
#[derive(Clone, Copy, Default)]
pub struct Likeness {
    pub class: Option<Addr>,
    pub same: u64,
    similar: u64,
}

impl Likeness {
    /// `class` stands for the pass, whose object is another in each pipeline.
    pub fn of(class: Option<Addr>, error: Option<&Diagnostic>) -> Self {
        let arguments = error.iter().flat_map(|error| &error.arguments);
        let strings = arguments.filter_map(|argument| match argument {
            DiagnosticArgument::String { text, .. } => Some(text),
            _ => None,
        });
        let line: Vec<_> = strings.flatten().copied().take_while(|&byte| byte != b'\n').collect();
        let unquoted = line.split(|&byte| byte == b'\'').step_by(2);
        let first: Vec<_> = unquoted.flat_map(words).take(FIRST_WORDS).collect();
        Self {
            class,
            same: hash((class, words(&line).collect::<Vec<_>>())),
            similar: hash((first, class)),
        }
    }
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Counts the errors that were examined in full, and that a process then went on from.
#[derive(Default)]
pub struct Repeats(FxHashMap<u64, usize>);

impl Repeats {
    pub fn add(&mut self, likeness: Likeness) {
        if !self.is_routine(likeness) {
            *self.0.entry(likeness.same).or_default() += 1;
            *self.0.entry(likeness.similar).or_default() += 1;
        }
    }

    pub fn is_routine(&self, likeness: Likeness) -> bool {
        let count = |key| self.0.get(&key).copied().unwrap_or(0);
        count(likeness.same) >= SAME || count(likeness.similar) >= SIMILAR
    }
}
