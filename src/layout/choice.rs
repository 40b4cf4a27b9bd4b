//! A choice between layouts, which the first object that tells them apart decides.
//!
//! Most compilers are built from trunk, where each class changes on a day of its own. So the
//! closest release only says which layout to try first.

use std::sync::OnceLock;

use super::Origin;

/// What one object says about one layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Refuted,
    /// It would read as well under a wrong one, as an empty list does.
    Possible,
    Proven,
}

impl Fit {
    /// For a test that a wrong layout cannot pass.
    pub fn proven_if(holds: bool) -> Self {
        if holds { Self::Proven } else { Self::Refuted }
    }
}

/// Where a layout came from, and what in memory bore it out.
#[derive(Clone, Debug)]
pub struct Provenance {
    pub origin: Origin,
    pub evidence: Option<&'static str>,
}

pub struct Choice<T> {
    /// Distinct, likeliest first, and never none.
    candidates: Vec<(T, Origin)>,
    proven: OnceLock<(usize, &'static str)>,
}

impl<T: PartialEq> Choice<T> {
    /// `None` if there are no candidates.
    pub(super) fn among(all: impl IntoIterator<Item = (T, Origin)>) -> Option<Self> {
        let mut candidates: Vec<(T, Origin)> = Vec::new();
        for candidate in all {
            if candidates.iter().all(|(known, _)| *known != candidate.0) {
                candidates.push(candidate);
            }
        }
        (!candidates.is_empty()).then(|| Self { candidates, proven: OnceLock::new() })
    }

    /// The proven one, or else the likeliest.
    #[inline]
    pub fn best(&self) -> &T {
        &self.candidates[self.index()].0
    }

    /// The layout to read one object with. The first that `test` proves is kept for all objects,
    /// so that a damaged one is not taken for another release's.
    #[inline]
    pub fn pick(&self, evidence: &'static str, test: impl Fn(&T) -> Fit) -> &T {
        match self.proven.get() {
            Some(&(index, _)) => &self.candidates[index].0,
            None => self.try_all(evidence, &test),
        }
    }

    #[cold]
    fn try_all(&self, evidence: &'static str, test: &dyn Fn(&T) -> Fit) -> &T {
        let mut possible = None;
        for (index, (candidate, _)) in self.candidates.iter().enumerate() {
            match test(candidate) {
                Fit::Proven => {
                    self.proven.get_or_init(|| (index, evidence));
                    return self.best();
                }
                Fit::Possible => possible = possible.or(Some(candidate)),
                Fit::Refuted => {}
            }
        }
        possible.unwrap_or_else(|| self.best())
    }

    pub(super) fn candidates(&self) -> impl Iterator<Item = &(T, Origin)> {
        self.candidates.iter()
    }

    pub(super) fn is_likeliest(&self) -> bool {
        self.index() == 0
    }

    pub(super) fn provenance(&self) -> Provenance {
        let evidence = self.proven.get().map(|&(_, evidence)| evidence);
        Provenance { origin: self.candidates[self.index()].1.clone(), evidence }
    }

    fn index(&self) -> usize {
        self.proven.get().map_or(0, |&(index, _)| index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_proof_outlasts_its_object() {
        let choice = Choice::among([1, 2, 1, 3].map(|n| (n, Origin::BuiltIn(n)))).unwrap();
        assert_eq!(*choice.pick("", |_| Fit::Refuted), 1);
        assert_eq!(*choice.pick("", |&n| if n > 1 { Fit::Possible } else { Fit::Refuted }), 2);
        assert_eq!(choice.provenance().evidence, None);
        assert_eq!(*choice.pick("x", |&n| if n == 3 { Fit::Proven } else { Fit::Possible }), 3);
        assert_eq!(*choice.pick("y", |&n| Fit::proven_if(n == 1)), 3);
        assert_eq!(choice.provenance().evidence, Some("x"));
    }
}
