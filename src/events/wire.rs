//! What irdump and its agent agree on. Both are compiled with this file.
//!
//! The agent has one [`Shared`], and each thread a buffer of records. A record is a header, a
//! sequence number that orders it among all threads', and its words. The parts of a snapshot have no
//! sequence number, and come before the record that they belong to.
//!
//! A thread that needs irdump rings: it calls the doorbell, where irdump has a breakpoint, with the
//! end of the record that it waits with. irdump takes all records, empties that thread's buffer, and
//! puts its reply where the doorbell's result goes. A reply of zero means that nobody listens.

use super::flat::{Digest, FlatLayout, mix};

pub const MAX_THREADS: usize = 1024;
pub const MAX_MODULES: usize = 64;
pub const ANSWERS: usize = 1 << 13;
/// How far from its home an answer may lie.
pub const ANSWER_REACH: usize = 32;

/// A thread's memory starts with how many words of its buffer are ready.
pub const THREAD_SIZE: u64 = 608 << 10;
/// These many bytes must be zero for a new thread.
pub const THREAD_HEADER: usize = 256;
pub const BUFFER_OFFSET: u64 = 96 << 10;
pub const BUFFER_WORDS: usize = 64 << 10;
/// With [`wants::CHECKS`], two lists follow that: the address and the hash of this many nodes.
pub const MAX_NODES: usize = 1 << 18;
pub const CHECKING_THREAD_SIZE: u64 = THREAD_SIZE + 2 * 16 * MAX_NODES as u64;
/// How many ops may each have a page of their own, and how many of those are erased ones at most.
pub const GUARDED_OPS: usize = 1 << 17;
pub const QUARANTINED_OPS: usize = 1 << 12;
pub const GUARD_PAGE: u64 = 4096;
pub const MAX_CREATORS: usize = 8;
/// The most words of an object in one record.
pub const OBJECT_PART: u64 = 4096;
/// How many snapshots of a thread both sides remember.
pub const SNAPSHOT_SLOTS: usize = 8;

/// irdump writes all of it but `sequence` and `passes`.
#[repr(C)]
pub struct Shared {
    pub thread_count: u64,
    pub sequence: u64,
    pub doorbell: u64,
    /// A set of [`wants`].
    pub wants: u64,
    /// Changes when earlier snapshots are no longer good.
    pub salt: u64,
    /// The ticks for which irdump has held all threads.
    pub held: u64,
    /// The ticks that one reading of the clock takes.
    pub reading: u64,
    /// How many passes have begun.
    pub passes: u64,
    /// The pages for ops, and the code of the functions that get those from `malloc`.
    pub guarded: u64,
    pub creators: [[u64; 2]; MAX_CREATORS],
    /// Each thread's pointer, and its memory.
    pub threads: [[u64; 2]; MAX_THREADS],
    /// By module. One is not known while its `op_size` is zero.
    pub layouts: [FlatLayout; MAX_MODULES],
    /// A hash table from [`Question::key`] to irdump's answer. An answer of zero is none.
    pub answers: [[u64; 2]; ANSWERS],
}

/// What the agent is to record.
pub mod wants {
    pub const PASSES: u64 = 1;
    /// A snapshot of what each pass is given.
    pub const SNAPSHOTS: u64 = 1 << 1;
    /// Also of what it leaves, and the list of the ops in each.
    pub const RESULTS: u64 = 1 << 2;
    /// A stop at each pass that irdump does not know.
    pub const NAMES: u64 = 1 << 3;
    pub const ATTEMPTS: u64 = 1 << 4;
    /// Folds, and what becomes of ops.
    pub const CHANGES: u64 = 1 << 5;
    pub const REASONS: u64 = 1 << 6;
    pub const STOP_AT_PASSES: u64 = 1 << 7;
    pub const STOP_AT_ATTEMPTS: u64 = 1 << 8;
    /// irdump takes every snapshot itself.
    pub const NO_OWN_SNAPSHOTS: u64 = 1 << 9;
    /// Passes and rewrites need permission: see [`permit`](super::permit).
    pub const PERMITS: u64 = 1 << 10;
    /// What each attempt has done to the IR, and what it has told its rewriter.
    pub const CHECKS: u64 = 1 << 11;
}

/// The number that a probe passes: its `EventKind`, then these.
pub mod site {
    pub const EXIT: u32 = 1 << 8;
    pub const MODULE_SHIFT: u32 = 16;
}

/// The low byte of a record's header. The rest is the number of its words.
pub mod kind {
    /// [`Entry`](super::Entry), then the ops around its op, innermost first.
    pub const ENTERED: u8 = 1;
    /// [`Exit`](super::Exit).
    pub const LEFT: u8 = 2;
    /// What follows is no part of a call on this thread: a context's token, an op, the ops around it.
    pub const WITHIN: u8 = 3;
    /// [`Op`](super::Op), the pattern's answer or 0 for a fold, and a hash of the rewriter.
    pub const TRIED: u8 = 4;
    /// The pattern has succeeded, and its driver may yet roll it back.
    pub const MATCHED: u8 = 5;
    /// One of the [`outcome`](super::outcome)s, and the ticks that it took.
    pub const ENDED: u8 = 6;
    /// The number of its bytes, and those.
    pub const REASON: u8 = 7;
    /// A reason that only its callback can give: the function and the closure.
    pub const REASON_CALLBACK: u8 = 8;
    /// [`Op`](super::Op), and the op that it is a copy of.
    pub const CREATED: u8 = 9;
    /// [`Op`](super::Op), its `Digest`, and whether it is the op of the attempt.
    pub const MODIFIED: u8 = 10;
    /// [`Op`](super::Op), whether it stays for now, and the [`Op`](super::Op)s that replace it.
    pub const REPLACED: u8 = 11;
    /// [`Op`](super::Op), which a conversion will erase.
    pub const DISCARDED: u8 = 12;
    /// [`Op`](super::Op), which is about to be erased as dead.
    pub const DEAD: u8 = 13;
    /// [`Op`](super::Op).
    pub const DESTROYED: u8 = 14;
    /// [`Ask`](super::Ask). The thread waits for the answer.
    pub const ASK: u8 = 15;
    /// Calls lay too deep within others to be recorded.
    pub const TOO_DEEP: u8 = 16;
    /// [`Request`](super::Request). The thread waits for a [`permit`](super::permit).
    pub const REQUEST: u8 = 17;
    /// [`Look`](super::Look), then each [`Node`](super::Node) near the op that has changed, as it was and
    /// as it is. The nodes of a scan come before it, as parts.
    pub const LOOKED: u8 = 18;
    /// The `EventKind` of what a rewriter has told its listener, and the op or the block.
    pub const NOTIFIED: u8 = 19;
    /// A greedy driver has given up.
    pub const UNCONVERGED: u8 = 20;

    /// The parts of a snapshot are this and above.
    pub const SNAPSHOT: u8 = 32;
    /// An address, and the words there.
    pub const OBJECT: u8 = 33;
    /// [`Row`](super::Row).
    pub const ROW: u8 = 34;
    /// The address of a field that points just past an object.
    pub const END_POINTER: u8 = 35;
    /// The address of a word that may look like a pointer, and is none.
    pub const LITERAL: u8 = 36;
    /// A [`Node`](super::Node) that is new or has changed, whose objects have come since the last.
    pub const NODE: u8 = 37;
    /// The address of a node that the last scan had there, and this one has not.
    pub const GONE: u8 = 38;
}

/// How an attempt or a call has ended.
pub mod outcome {
    pub const FAILED: u64 = 0;
    pub const SUCCEEDED: u64 = 1;
    /// It was left by an exception, a jump or a tail call.
    pub const UNSEEN: u64 = 2;
    pub const ROLLED_BACK: u64 = 3;
    /// The driver did not let the pattern try.
    pub const REFUSED: u64 = 4;
    /// A fold has given values to replace its op with.
    pub const FOLDED: u64 = 5;
    /// A pass was not let run, and its caller was told that it had succeeded.
    pub const WITHHELD: u64 = 6;
}

/// The replies to the start of a pass, and to a [`Request`].
pub mod permit {
    /// To a pass: it runs, and none of its rewrites asks. To a request: no.
    pub const PLAIN: u64 = super::answer::NO;
    /// To a pass: it does not run.
    pub const WITHHOLD: u64 = 2;
    /// To a pass, plus the number of a policy: its rewrites ask, and share the kept answers of all
    /// steps with that policy.
    pub const POLICY: u64 = 3;

    pub const YES: u64 = super::answer::YES;
    /// It depends on the op, so the answers are kept by op.
    pub const BY_OP: u64 = 3;
    /// Plus a number: the step may make that many rewrites before it asks again.
    pub const BUDGET: u64 = 4;
}

/// What asks for a permit, unless it is a pattern's number.
pub mod rule {
    pub const FOLD: u64 = 0;
    pub const DEAD: u64 = u64::MAX;
    /// All the patterns of a conversion. If they are withheld, the op passes for legal.
    pub const CONVERSION: u64 = u64::MAX - 1;
}

/// Set in the hash of a driver that is a conversion.
pub const CONVERSION_DRIVER: u64 = 1;

/// Marks a type that is nothing but words.
///
/// # Safety
/// It must be `repr(C)`, and made of `u64`s alone.
pub unsafe trait Words: Copy + Default {
    const LEN: usize = size_of::<Self>() / 8;

    fn words(&self) -> &[u64] {
        // SAFETY: the trait promises that it is these words.
        unsafe { core::slice::from_raw_parts((&raw const *self).cast(), Self::LEN) }
    }

    /// Takes one from the start of `words`. The program can overwrite a record, so it may be short.
    fn take(words: &mut &[u64]) -> Option<Self> {
        let own = words.split_off(..Self::LEN)?;
        // SAFETY: there are enough words, and any will do.
        Some(unsafe { own.as_ptr().cast::<Self>().read() })
    }
}

macro_rules! words {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name { $($(#[$field_doc])* pub $field: $ty,)* }
        // SAFETY: each field below is a word, or is made of words.
        unsafe impl Words for $name {}
    )*};
}

// SAFETY: it is one word.
unsafe impl Words for u64 {}
// SAFETY: it is three.
unsafe impl Words for Digest {}
// SAFETY: it is words and `Bits`, which are words.
unsafe impl Words for FlatLayout {}

words! {
    /// The name and the location are null if they could not be read.
    struct Op {
        addr: u64,
        name: u64,
        location: u64,
    }

    /// An op of a snapshot. They come in the order of the text.
    struct Row {
        op: Op,
        depth: u64,
        digest: Digest,
    }

    /// An op or a block, without what lies in it.
    struct Node {
        /// A block has only the address.
        op: Op,
        attributes: u64,
        /// Hashes: of its properties and result types, or a block's arguments; and of what it uses.
        own: u64,
        operands: u64,
        successors: u64,
        /// The block or the region that it lies in, what precedes it there, and the op that has that.
        list: u64,
        previous: u64,
        parent: u64,
        /// Whether its properties may own memory, which is not copied.
        owns_memory: u64,
    }

    struct Look {
        is_after: u64,
        /// The op that was scanned. Zero if only the ops near the attempt's are looked at.
        root: u64,
        /// Whether all nodes have come, and not only the changes since the thread's last scan.
        is_fresh: u64,
        /// Whether what the rewriter tells its listener is recorded.
        hears: u64,
    }

    struct Snapshot {
        /// One of the [`snapshot`] values.
        state: u64,
        slot: u64,
        hash: u64,
    }

    /// The start of a pipeline or a pass.
    struct Entry {
        module: u64,
        /// The stack pointer, at which lies the return address.
        sp: u64,
        returns_to: u64,
        op: u64,
        /// Null for a pipeline.
        pass: u64,
        vtable: u64,
        verifies: u64,
        /// All ticks, and those that were the thread's own.
        ticks: u64,
        clock: u64,
        snapshot: Snapshot,
    }

    struct Exit {
        module: u64,
        sp: u64,
        outcome: u64,
        clock: u64,
        /// The ticks in the verifier.
        verifying: u64,
        /// The clock that all threads share, before the agent began with the call and when it was done with it.
        first: u64,
        last: u64,
        snapshot: Snapshot,
    }

    struct Request {
        /// What the answer may be kept under. Zero if it must not be.
        subject: u64,
        is_by_op: u64,
        /// One of the [`rule`]s, or a pattern's number.
        rule: u64,
        op: Op,
        /// For a pattern, the `RewritePattern` and the rewriter.
        pattern: u64,
        rewriter: u64,
    }

    struct Ask {
        question: u64,
        /// What the answer is kept under.
        subject: u64,
        module: u64,
        /// An op that it concerns, and what the question says.
        op: u64,
        detail: u64,
    }
}

pub mod snapshot {
    pub const NONE: u64 = 0;
    /// It is the one that its slot has.
    pub const SAME: u64 = 1;
    /// Its parts have come, and take that slot.
    pub const NEW: u64 = 2;
    /// The agent is not sure of the IR, so the thread waits for irdump to read it.
    pub const WANTED: u64 = 3;
}

/// What the agent cannot find out, and asks once. Each says what its subject is.
#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// A context's token: an [`answer`] that says what runs in it.
    Context = 1,
    /// An op name: one more than the number of its properties that are attributes.
    OpName,
    /// A word of some properties, with the one before it as the detail: `YES` if it owns no memory.
    Word,
    /// A pass's address or virtual table: `YES` if irdump has its names. This is never asked.
    Pass,
    /// A callback's address plus its `EventKind` in the top byte: the address of its stand-in.
    Callback,
    /// A hash of a pattern, which is the detail: its number, plus `BY_FUNCTION`.
    Pattern,
    /// A listener's virtual table. The listener is the detail.
    Listener,
    /// The callback of a reason: an [`answer`] that says how to read it.
    Reason,
    /// A rewriter's virtual table: `YES` if it is a conversion's. The rewriter is the detail.
    Rewriter,
    /// The subject of a [`Request`]. This is never asked.
    Permit,
    /// A listener's virtual table, or zero for none: a table of stand-ins for it. The listener is the detail.
    Eavesdropper,
    /// Nothing: the op around this one that the thread has to itself. The answer is not kept.
    Scope,
}

pub mod answer {
    pub const NO: u64 = 1;
    pub const YES: u64 = 2;

    /// In a context.
    pub const PIPELINE: u64 = 2;
    pub const PATTERNS_ALONE: u64 = 3;

    /// A reason's callback passes on a `Twine`, always says the same, or needs its closure.
    pub const TWINE: u64 = 2;
    pub const FIXED: u64 = 3;
    pub const CLOSURE: u64 = 4;

    /// Patterns with this hash differ in the function that they hold.
    pub const BY_FUNCTION: u64 = 1 << 32;
}

impl Question {
    pub const ALL: [Self; 12] = {
        use Question::*;
        [
            Context,
            OpName,
            Word,
            Pass,
            Callback,
            Pattern,
            Listener,
            Reason,
            Rewriter,
            Permit,
            Eavesdropper,
            Scope,
        ]
    };

    /// Never zero.
    pub fn key(self, subject: u64) -> u64 {
        mix(mix(0, self as u64), subject) | 1
    }
}

/// The places where the answer with this key may lie.
pub fn places(key: u64) -> impl Iterator<Item = usize> {
    (0..ANSWER_REACH).map(move |step| ((key >> 8) as usize + step) % ANSWERS)
}
