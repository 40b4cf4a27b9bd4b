//! What a trial withholds.
//!
//! The first run puts the steps in an order. A trial lets all run that comes before a cut in that
//! order, which therefore runs as it did at first. After the cut it withholds some classes.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::gate::Rule;

/// What is withheld as a whole, or not at all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// By its label.
    Pass(Arc<str>),
    /// In the passes that run.
    Rule(Rule),
}

/// The place of each step in the first run, by its key.
pub type Order = FxHashMap<Arc<str>, usize>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cut {
    /// How many steps lie before it, whole.
    pub steps: usize,
    /// If the next has begun, how many of its rewrites lie before it too.
    pub rewrites: Option<usize>,
}

/// A rewrite, by what stays the same when earlier ones are withheld.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RewriteName {
    pub rule: Rule,
    pub op: Arc<str>,
    pub location: Arc<str>,
}

/// Something after the cut that runs all the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pin {
    pub step: Arc<str>,
    /// The keys of the steps that run it.
    pub around: Vec<Arc<str>>,
    /// `None` for the whole step.
    pub rewrite: Option<RewriteName>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    pub cut: Cut,
    pub pins: Vec<Pin>,
    pub withheld: BTreeSet<Class>,
}

/// What a plan means for one step.
#[derive(Debug, PartialEq)]
pub enum Treatment {
    /// It lies before the cut, or is pinned.
    Whole,
    Withheld,
    /// After so many rewrites, the classes are withheld. If its pass is among those, all its rules are.
    After {
        free: usize,
    },
}

impl Plan {
    pub fn treatment(&self, order: &Order, key: &str, pass: &Class) -> Treatment {
        let place = order.get(key).copied().unwrap_or(usize::MAX);
        let is_whole = |pin: &Pin| *pin.step == *key && pin.rewrite.is_none();
        let is_needed = |pin: &Pin| pin.around.iter().chain([&pin.step]).any(|it| **it == *key);
        match self.cut.rewrites {
            _ if place < self.cut.steps || self.pins.iter().any(is_whole) => Treatment::Whole,
            Some(free) if place == self.cut.steps => Treatment::After { free },
            _ if self.withheld.contains(pass) && !self.pins.iter().any(is_needed) => {
                Treatment::Withheld
            }
            _ => Treatment::After { free: 0 },
        }
    }

    pub fn pinned_in<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a RewriteName> {
        self.pins.iter().filter(move |pin| *pin.step == *key).flat_map(|pin| &pin.rewrite)
    }
}
