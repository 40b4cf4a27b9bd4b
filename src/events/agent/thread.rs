//! A thread's own memory: its buffer of records, its clock, and the calls that it is in.

use core::mem::offset_of;
use core::sync::atomic::{AtomicU64, Ordering};

use super::flat::Digest;
use super::looks::{Looking, MAX_NEIGHBOURS};
use super::wire::{self, BUFFER_WORDS, Node, SNAPSHOT_SLOTS, Shared, kind};
use super::{setting, shared, x86_64};

const MAX_DEPTH: usize = 640;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Or a pipeline.
    Pass,
    Applicator,
    Fold,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Idle,
    Trying,
    Matched,
}

/// A call that has not returned.
#[derive(Clone, Copy)]
pub struct Call {
    pub kind: Kind,
    pub phase: Phase,
    /// Whether `op` has been destroyed.
    pub is_gone: bool,
    pub sp: u64,
    pub returns_to: u64,
    pub op: u64,
    /// An applicator's rewriter, or the vector of a fold's results.
    pub helper: u64,
    /// The clock and the op when the attempt began. For a pass, the clock when the verifier did.
    pub began: u64,
    pub digest: Digest,
    /// For a pass, as [`Exit`](wire::Exit) has them.
    pub verifying: u64,
    pub first: u64,
    /// For a pass: zero if its rewrites need no permit, and else how many need none yet.
    pub policy: u64,
    pub budget: u64,
    /// For an applicator: the address of a word that is to be restored, and its value.
    pub changed_word: [u64; 2],
}

#[repr(C)]
pub struct Thread {
    /// How many words of the buffer irdump may read.
    ready: AtomicU64,
    /// The ticks that the agent and irdump have taken of this thread alone.
    lost: u64,
    pub last_ring: u64,
    depth: usize,
    was_too_deep: bool,
    /// The op that was last asked about, copied and destroyed, until something else happens.
    pub maybe_dead: u64,
    pub cloning: u64,
    pub destroyed: u64,
    /// The hashes of its latest snapshots.
    pub snapshots: [u64; SNAPSHOT_SLOTS],
    pub looking: Looking,
    calls: [Call; MAX_DEPTH],
    /// As they were before the attempt that is being checked. One that is destroyed has no address.
    pub neighbours: [Node; MAX_NEIGHBOURS],
}

const _: () = assert!(offset_of!(Thread, calls) <= wire::THREAD_HEADER);
const _: () = assert!(size_of::<Thread>() as u64 <= wire::BUFFER_OFFSET);

/// Returns irdump's reply. If it has gone, the agent falls silent.
fn ring(arguments: [u64; 2]) -> u64 {
    let reply = x86_64::ring(setting(offset_of!(Shared, doorbell)), arguments);
    if reply == 0 {
        shared(offset_of!(Shared, wants)).store(0, Ordering::Relaxed);
    }
    reply
}

/// Ticks that pass unless irdump holds the whole process.
pub fn shared_clock() -> u64 {
    x86_64::ticks().wrapping_sub(setting(offset_of!(Shared, held)))
}

impl Thread {
    /// A new thread rings with its pointer, and is given its memory.
    pub fn current() -> Option<&'static mut Self> {
        let pointer = x86_64::thread_pointer();
        let count = (setting(offset_of!(Shared, thread_count)) as usize).min(wire::MAX_THREADS);
        let mut entries = (0..count).map(|index| offset_of!(Shared, threads) + index * 16);
        let memory = match entries.find(|&entry| setting(entry) == pointer) {
            Some(entry) => setting(entry + 8),
            None => ring([0, pointer]),
        };
        // SAFETY: irdump has mapped it for this thread alone.
        (memory > wire::answer::NO).then(|| unsafe { &mut *(memory as *mut Self) })
    }

    /// Ticks that only pass while the program itself runs, at that time of the shared clock.
    pub fn clock_at(&self, shared: u64) -> u64 {
        shared.wrapping_sub(self.lost)
    }

    /// At the end of a probe. Half of each of its two readings lies outside them. Its stores to the
    /// buffer miss the cache, and the program would wait for them if the probe did not.
    pub fn set_clock(&mut self, to: u64) {
        x86_64::settle();
        self.lost = shared_clock().wrapping_sub(to).wrapping_add(setting(offset_of!(Shared, reading)));
    }

    pub fn address(&self) -> u64 {
        &raw const *self as u64
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn calls(&mut self) -> &mut [Call] {
        &mut self.calls[..self.depth]
    }

    pub fn innermost(&mut self) -> Option<&mut Call> {
        self.calls().last_mut()
    }

    /// Whether one more call can be kept.
    pub fn has_room(&mut self) -> bool {
        if self.depth == MAX_DEPTH && !core::mem::replace(&mut self.was_too_deep, true) {
            self.send(kind::TOO_DEEP, &[]);
        }
        self.depth < MAX_DEPTH
    }

    pub fn push(&mut self, kind: Kind, sp: u64, op: u64, helper: u64) {
        let (phase, returns_to, digest) = (Phase::Idle, super::read(sp), Digest::default());
        let (is_gone, began, verifying, first, policy, budget, changed_word) = Default::default();
        self.calls[self.depth] = Call {
            kind, phase, is_gone, sp, returns_to, op, helper, began, digest, verifying, first, policy, budget,
            changed_word,
        };
        self.depth += 1;
    }

    pub fn pop(&mut self) {
        self.depth -= 1;
        if self.depth < self.looking.depth {
            self.looking.depth = 0;
        }
    }

    pub fn send(&mut self, kind: u8, parts: &[&[u64]]) {
        let end = self.write(kind, parts);
        self.ready.store(end, Ordering::Release);
    }

    /// Sends a record, and waits until irdump has dealt with it.
    pub fn wait(&mut self, kind: u8, parts: &[&[u64]]) -> u64 {
        let end = self.write(kind, parts);
        self.ring(end)
    }

    /// Returns the reply, or zero.
    pub fn send_or_wait(&mut self, waits: bool, kind: u8, parts: &[&[u64]]) -> u64 {
        if waits {
            return self.wait(kind, parts);
        }
        self.send(kind, parts);
        0
    }

    /// Sends the `len` words that `word` gives.
    #[inline]
    pub fn send_each(&mut self, kind: u8, len: usize, word: impl Fn(usize) -> u64) {
        let start = self.start(kind, len);
        (0..len).for_each(|index| self.put(start + index, word(index)));
        self.ready.store((start + len) as u64, Ordering::Release);
    }

    #[inline]
    fn write(&mut self, kind: u8, parts: &[&[u64]]) -> u64 {
        let mut at = self.start(kind, parts.iter().map(|part| part.len()).sum());
        for &word in parts.iter().copied().flatten() {
            self.put(at, word);
            at += 1;
        }
        at as u64
    }

    /// Begins a record, and gives the place of its first word. When the buffer is full, it waits.
    #[inline]
    fn start(&mut self, kind: u8, len: usize) -> usize {
        let mut at = self.ready.load(Ordering::Relaxed) as usize;
        if at + len + 2 > BUFFER_WORDS {
            self.ring(at as u64);
            at = 0;
        }
        self.maybe_dead = 0;
        self.put(at, u64::from(kind) | (len as u64) << 8);
        if kind >= kind::SNAPSHOT {
            return at + 1;
        }
        self.put(at + 1, shared(offset_of!(Shared, sequence)).fetch_add(1, Ordering::AcqRel));
        at + 2
    }

    #[inline]
    fn put(&mut self, index: usize, word: u64) {
        let buffer = (&raw mut *self as u64 + wire::BUFFER_OFFSET) as *mut u64;
        // SAFETY: the buffer lies there, and the index is kept within it.
        unsafe { buffer.add(index % BUFFER_WORDS).write_volatile(word) }
    }

    #[cold]
    fn ring(&mut self, end: u64) -> u64 {
        let reply = ring([&raw mut *self as u64, end]);
        self.ready.store(0, Ordering::Release);
        self.last_ring = x86_64::ticks();
        reply
    }
}
