//! Puts captures where the process has nothing, with their pointers to one another moved too.
//!
//! Their old places will not do: the process may have given those to something else since.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{Capture, length};
use crate::target::{
    Addr, Arch, Fault, Mapping, Module, PAGE, ProcessInfo, Target, Thread, intersect,
};

/// Where to look for room: above the sandbox's own program, and below the kernel's mappings.
const PLACES: Range<u64> = 0x7000_0000_0000..0x7e00_0000_0000;
const ROOM: u64 = 1 << 38;
/// No address with these bits is mapped. A null pointer would pass for a property that is not set.
const UNMAPPED: u64 = 0x00ad << 48;

/// Gathers captures into one [`Target`].
pub struct Restorer {
    process: Arc<dyn Target>,
    base: Addr,
    bytes: Vec<u8>,
}

/// Where a capture was put.
pub struct Placed<'a> {
    capture: &'a Capture,
    /// The new address of each of its objects.
    starts: Vec<Addr>,
}

impl Placed<'_> {
    pub fn root(&self) -> Addr {
        self.now(self.capture.root).unwrap_or_default()
    }

    /// The new address of what lay at `at`.
    pub fn now(&self, at: Addr) -> Option<Addr> {
        let objects = &self.capture.objects;
        let index = objects.partition_point(|object| object.end <= at);
        let object = objects.get(index).filter(|object| object.start <= at)?;
        Some(self.starts[index] + (at - object.start))
    }

    fn range(&self) -> Range<Addr> {
        let start = self.starts.first().copied().unwrap_or_default();
        start..start + self.capture.bytes.len() as u64
    }
}

impl Restorer {
    /// `process` is a later stop, at which the captures' context still lives.
    pub fn new(process: Arc<dyn Target>) -> Self {
        let is_vacant = |&start: &u64| {
            let room = Addr(start)..Addr(start + ROOM);
            process.mappings().iter().all(|mapping| intersect(&mapping.range, &room).is_empty())
        };
        let base = PLACES.step_by(ROOM as usize).find(is_vacant).unwrap_or(PLACES.start);
        Self { process, base: Addr(base), bytes: Vec::new() }
    }

    /// The root's links lead to the ops `around` it, if they were placed, or else to the process's.
    pub fn place<'a>(&mut self, capture: &'a Capture, around: Option<&Placed>) -> Placed<'a> {
        let mut next = self.base + self.bytes.len() as u64;
        let starts = capture.objects.iter().map(|object| {
            next = next + length(object) as u64;
            next - length(object) as u64
        });
        let placed = Placed { capture, starts: starts.collect() };
        self.bytes.extend_from_slice(&capture.bytes);
        // Tags in a pointer's low bits keep it within its object. Most words lie in none.
        let (first, last) = (capture.objects.first(), capture.objects.last());
        let all = first.zip(last).map_or(Addr::NULL..Addr::NULL, |it| it.0.start..it.1.end);
        self.rewrite(
            placed.range(),
            |word| if all.contains(&word) { placed.now(word) } else { None },
        );
        let process = self.process.clone();
        let mut mend = |field: Addr, moved: &dyn Fn(Addr) -> Option<Addr>| {
            let Some(field) = placed.now(field) else { return };
            let was = original(&placed, field);
            self.rewrite(field..field + 8, |_| moved(was).or(Some(was)));
        };
        for &field in &capture.end_pointers {
            mend(field, &|end| Some(placed.now(end - 1)? + 1));
        }
        for &field in &capture.root_links {
            mend(field, &|link| around?.now(link));
        }
        for &field in &capture.literals {
            mend(field, &|_| None);
        }
        // The op's printer then crashes, which gives a mark.
        for gone in capture.watched.iter().filter(|it| !it.is_current(&*process)) {
            mend(gone.field, &|word| Some(Addr(word.0 | UNMAPPED)));
        }
        placed
    }

    /// Places captures of which each lies inside the next. Gives the new address of the first's root.
    pub fn place_within(&mut self, layers: &[&Capture]) -> Option<Addr> {
        let mut outer = self.place(layers.last()?, None);
        for layer in layers.iter().rev().skip(1) {
            let inner = self.place(layer, Some(&outer));
            if !self.graft(&outer, &inner) {
                return None;
            }
            outer = inner;
        }
        Some(outer.root())
    }

    /// Puts `inner` in the place of the older copy of its root that `outer` holds. Returns false
    /// if that has no such op, or has it between other ops.
    fn graft(&mut self, outer: &Placed, inner: &Placed) -> bool {
        let Capture { root_object, root_links, .. } = inner.capture;
        let link = |placed: &Placed, field| Some(original(placed, placed.now(field)?));
        let is_same =
            |&field: &Addr| link(outer, field).is_some_and(|it| Some(it) == link(inner, field));
        let old = outer.now(root_object.start).filter(|_| root_links.iter().all(is_same));
        let Some((old, new)) = old.zip(inner.now(root_object.start)) else { return false };
        let old = old..old + length(root_object) as u64;
        // The older copy's own operands and regions go with it.
        for range in [outer.range().start..old.start, old.end..outer.range().end] {
            self.rewrite(range, |word| old.contains(&word).then(|| new + (word - old.start)));
        }
        true
    }

    pub fn finish(mut self) -> Arc<dyn Target> {
        self.bytes.resize((self.bytes.len() + 1).next_multiple_of(PAGE as usize), 0);
        let range = self.base..self.base + self.bytes.len() as u64;
        let mut mappings = self.process.mappings().to_vec();
        let index = mappings.partition_point(|mapping| mapping.range.start < range.start);
        let own = Mapping { range, readable: true, writable: true, executable: false, file: None };
        mappings.insert(index, own);
        Arc::new(Restored { restorer: self, mappings })
    }

    fn rewrite(&mut self, range: Range<Addr>, new: impl Fn(Addr) -> Option<Addr>) {
        let inside = (range.start - self.base) as usize..(range.end - self.base) as usize;
        for word in self.bytes.get_mut(inside).unwrap_or_default().as_chunks_mut().0 {
            if let Some(moved) = new(Addr(u64::from_le_bytes(*word))) {
                *word = moved.0.to_le_bytes();
            }
        }
    }
}

/// What the word that was placed at `at` held when it was captured.
fn original(placed: &Placed, at: Addr) -> Addr {
    let bytes = placed.capture.bytes.get((at - placed.range().start) as usize..);
    Addr(bytes.and_then(<[u8]>::first_chunk).copied().map_or(0, u64::from_le_bytes))
}

struct Restored {
    restorer: Restorer,
    mappings: Vec<Mapping>,
}

impl Restored {
    #[inline]
    fn own(&self, at: Addr) -> Option<&[u8]> {
        let Restorer { base, bytes, .. } = &self.restorer;
        bytes.get((at - *base) as usize..).filter(|rest| !rest.is_empty())
    }
}

impl Target for Restored {
    #[inline]
    fn chunk(&self, at: Addr) -> Result<&[u8], Fault> {
        self.own(at).map_or_else(|| self.restorer.process.chunk(at), Ok)
    }

    fn stream(&self, range: Range<Addr>, visit: &mut dyn FnMut(Addr, &[u8]) -> bool) {
        match self.own(range.start) {
            Some(rest) => _ = visit(range.start, &rest[..rest.len().min(length(&range))]),
            None => self.restorer.process.stream(range, visit),
        }
    }

    fn copy_ranges(&self, ranges: &[Range<Addr>], out: &mut Vec<u8>) -> bool {
        ranges.iter().all(|range| match self.own(range.start) {
            Some(rest) => rest.get(..length(range)).map(|it| out.extend_from_slice(it)).is_some(),
            None => self.restorer.process.copy_ranges(std::slice::from_ref(range), out),
        })
    }

    fn arch(&self) -> Arch {
        self.restorer.process.arch()
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn modules(&self) -> &[Module] {
        self.restorer.process.modules()
    }

    fn threads(&self) -> &[Thread] {
        self.restorer.process.threads()
    }

    fn process(&self) -> &ProcessInfo {
        self.restorer.process.process()
    }

    fn root(&self) -> Option<&Path> {
        self.restorer.process.root()
    }
}
