//! The changes to types and attributes that MLIR calls mutable, such as the body of a named struct.
//!
//! They are changed in place, so a capture that points to one would show it as it later became.
//! Whoever follows the process notes each word that was overwritten, and a capture's [`Moment`] puts
//! those words back.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::target::{Addr, Arch, Fault, Mapping, Module, ProcessInfo, Target, Thread};

/// An aligned word, with what it held before it was changed.
type Overwritten = (Addr, [u8; 8]);

/// Those of one context, oldest first. A clone shares them.
#[derive(Clone, Default)]
pub struct Mutations(Arc<Log>);

#[derive(Default)]
struct Log {
    words: Mutex<Vec<Overwritten>>,
    is_partial: AtomicBool,
}

impl PartialEq for Mutations {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Mutations {
    /// What to tell the user if they [are unseen](Self::are_unseen).
    pub const UNSEEN: &str = "StorageUniquer::mutateImpl could not be stopped at in this build, so a type \
        that a pass completed, such as a named struct, may show complete in earlier IR too";

    /// Notes that some may be made without being noted.
    pub fn miss(&self) {
        self.0.is_partial.store(true, Ordering::Relaxed);
    }

    pub fn are_unseen(&self) -> bool {
        self.0.is_partial.load(Ordering::Relaxed)
    }

    /// Notes that the storage at `at`, which held `old`, now holds `new`.
    pub fn note(&self, at: Addr, old: &[u8], new: &[u8]) {
        let words = old.as_chunks().0.iter().zip(new.as_chunks().0).zip((0..).step_by(8));
        let changed = words.filter(|((old, new), _)| old != new);
        self.words().extend(changed.map(|((&old, _), offset)| (at + offset, old)));
    }

    pub(super) fn now(&self) -> Moment {
        Moment { mutations: self.clone(), count: self.words().len() }
    }

    fn words(&self) -> MutexGuard<'_, Vec<Overwritten>> {
        self.0.words.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A point between two mutations.
#[derive(Clone, PartialEq)]
pub struct Moment {
    mutations: Mutations,
    count: usize,
}

impl Moment {
    /// Whether anything has been changed since.
    pub fn is_past(&self) -> bool {
        self.mutations.words().len() > self.count
    }

    pub(super) fn rewind(&self, target: Arc<dyn Target>) -> Arc<dyn Target> {
        // Of two changes to one word, the earlier has what it held at this moment.
        let words: BTreeMap<_, _> =
            self.mutations.words()[self.count..].iter().rev().copied().collect();
        if words.is_empty() { target } else { Arc::new(Rewound { target, words }) }
    }
}

struct Rewound {
    target: Arc<dyn Target>,
    words: BTreeMap<Addr, [u8; 8]>,
}

impl Rewound {
    /// The start of `bytes`, which lie at `at`, up to the next edge of an overwritten word.
    fn first_part<'a>(&'a self, at: Addr, bytes: &'a [u8]) -> &'a [u8] {
        let part = match self.words.range(Addr(at.0 & !7)..).next() {
            Some((&start, word)) if start <= at => &word[(at - start) as usize..],
            Some((&start, _)) => bytes.get(..(start - at) as usize).unwrap_or(bytes),
            None => bytes,
        };
        &part[..part.len().min(bytes.len())]
    }
}

impl Target for Rewound {
    fn chunk(&self, at: Addr) -> Result<&[u8], Fault> {
        Ok(self.first_part(at, self.target.chunk(at)?))
    }

    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        self.target.stream(range, &mut |mut at, mut bytes| {
            while !bytes.is_empty() {
                let part = self.first_part(at, bytes);
                if !visit(at, part) {
                    return false;
                }
                (at, bytes) = (at + part.len() as u64, &bytes[part.len()..]);
            }
            true
        });
    }

    fn arch(&self) -> Arch {
        self.target.arch()
    }

    fn mappings(&self) -> &[Mapping] {
        self.target.mappings()
    }

    fn modules(&self) -> &[Module] {
        self.target.modules()
    }

    fn threads(&self) -> &[Thread] {
        self.target.threads()
    }

    fn process(&self) -> &ProcessInfo {
        self.target.process()
    }

    fn root(&self) -> Option<&Path> {
        self.target.root()
    }
}
