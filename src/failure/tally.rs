//! The distinct failures of a command, each with how often it happened.
//!
//! Failures are the same if their keys are, and their tests expect both or neither.

use super::examine::Failure;
use super::suite::TestCase;
use crate::triage::FailureKey;

/// How many of those that were expected, and of the others, keep their evidence.
const MOST_KEPT: usize = 20;
/// After this many that ended a process or were crashes, one more is only counted.
const MOST_EXAMINED: usize = 3;
/// The same for errors that a process went on from, which are examined briefly and may prove its last.
const MOST_GLANCED_AT: usize = 128;
/// How many of the latest tests are remembered for each.
const MOST_TESTS: usize = 20;

/// What became of a failure, from most to least telling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// In MLIR's work, or of a process with MLIR that died of it.
    Crash,
    Hang,
    /// Its process failed.
    Error,
    /// Of any other process that failed.
    OtherCrash,
    /// An error that its process went on from.
    Survived,
}

pub struct Distinct {
    /// One of them, with evidence if any has.
    pub failure: Failure,
    pub fate: Fate,
    pub count: usize,
    pub tests: Vec<String>,
}

#[derive(Default)]
pub struct Tally(Vec<Distinct>);

impl Tally {
    /// Returns its index. With `is_preferred` it takes the place of an earlier one like it.
    pub fn add(&mut self, mut failure: Failure, fate: Fate, is_preferred: bool) -> usize {
        let test = failure.test.name.clone();
        let index = match self.find(&failure.key, &failure.test) {
            Some(index) => {
                let known = &mut self.0[index];
                let is_better =
                    is_preferred || fate < known.fate || known.failure.evidence.is_none();
                if is_better && failure.evidence.is_some() {
                    known.failure = failure;
                }
                index
            }
            None => {
                let is_rival = |it: &&Distinct| {
                    it.failure.test.expects_failure == failure.test.expects_failure
                        && it.fate <= fate
                };
                if self.0.iter().filter(is_rival).count() >= MOST_KEPT && !is_preferred {
                    failure.evidence = None;
                }
                self.0.push(Distinct { failure, fate, count: 0, tests: Vec::new() });
                self.0.len() - 1
            }
        };
        let known = &mut self.0[index];
        (known.count, known.fate) = (known.count + 1, known.fate.min(fate));
        known.tests.extend(test.filter(|test| !known.tests.contains(test)));
        known.tests.drain(..known.tests.len().saturating_sub(MOST_TESTS));
        index
    }

    /// Whether one more like this needs no evidence.
    pub fn has_enough(&self, key: &FailureKey, test: &TestCase) -> bool {
        self.find(key, test).is_some_and(|index| {
            let Distinct { count, fate, .. } = self.0[index];
            count >= MOST_EXAMINED && fate != Fate::Survived
        })
    }

    /// Whether one more error with the same words need not even be told from these.
    pub fn has_plenty(&self, key: &FailureKey, test: &TestCase) -> bool {
        self.find(key, test).is_some_and(|index| self.0[index].count >= MOST_GLANCED_AT)
    }

    fn find(&self, key: &FailureKey, test: &TestCase) -> Option<usize> {
        self.0.iter().position(|Distinct { failure, .. }| {
            failure.key.is_same(key) && failure.test.expects_failure == test.expects_failure
        })
    }

    /// The most telling first, and those that were expected last. `leader` leads those of its fate.
    pub fn into_sorted(self, leader: Option<usize>) -> Vec<Distinct> {
        let mut all: Vec<_> = self.0.into_iter().enumerate().collect();
        all.sort_by_key(|(index, it)| {
            (it.failure.test.expects_failure, it.fate, Some(*index) != leader)
        });
        all.into_iter().map(|(_, it)| it).collect()
    }
}
