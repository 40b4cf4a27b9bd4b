//! What the parent and the child agree on. Both compile this file.
//!
//! A message is a frame of eight words, the first being its kind, and then any payload.

/// The head of a message.
pub type Frame = [u64; 8];

/// The child's only file descriptor.
pub const CHANNEL: u64 = 0;
/// The longest payload of a [`reply::OUTPUT`].
pub const MAX_OUTPUT: usize = 64 << 10;

/// The child's own address space: its image, then the stack for calls, then its heap.
pub const REGION_SIZE: u64 = 1 << 38;
pub const STACK_SIZE: u64 = 256 << 20;
/// The size of the child's `SCRATCH`, where the parent builds objects.
pub const SCRATCH_SIZE: usize = 32 << 10;

/// The only kind of `mmap` allowed: private, anonymous, unreserved, at a vacant address.
pub const MAP_FLAGS: u64 = 0x2 | 0x20 | 0x4000 | 0x10_0000;
pub const MAP_POPULATE: u64 = 0x8000;
/// The only protections allowed. Both are writable, so `RLIMIT_DATA` counts every page.
pub const PROT_DATA: u64 = 3;
pub const PROT_CODE: u64 = 7;

/// From the parent.
pub mod request {
    /// Region start, image end, thread pointer, length; then the seccomp filter. Comes first.
    pub const CONFINE: u64 = 1;
    /// Function, six arguments.
    pub const CALL: u64 = 2;
    /// An address in the scratch area, length; then the bytes to write there. Has no reply.
    pub const STORE: u64 = 3;
    /// Answers a fault. Address, size, whether executable, length; then the bytes.
    pub const MAP: u64 = 4;
    /// Answers a fault in a copy that may end early: end it.
    pub const END_COPY: u64 = 5;
    /// Answers a trap. Where to go on.
    pub const JUMP: u64 = 6;
    /// Answers a system call. Its result.
    pub const RESULT: u64 = 7;
}

/// From the child.
pub mod reply {
    /// `rax`, `rdx`.
    pub const RETURNED: u64 = 1;
    /// Length; then the bytes.
    pub const OUTPUT: u64 = 2;
    /// Address, whether the access is part of a copy that may end early.
    pub const FAULT: u64 = 3;
    /// Signal, program counter.
    pub const SIGNAL: u64 = 4;
    /// Number, three arguments.
    pub const SYSCALL: u64 = 5;
    pub const ABORTED: u64 = 6;
    pub const OUT_OF_MEMORY: u64 = 7;
    /// Number of a system call that the child itself needs, `errno`.
    pub const REFUSED: u64 = 8;
}

/// The most bytes that the fields of a `DenseMap` take.
pub const MAP_FIELDS: usize = 24;

/// What `locate_each` is given. The ops follow it, each with whether it needs no verifying.
///
/// For each it emits the text, the buckets of the printer's `LocationMap`, the fields of that map,
/// and the length of the text. An op that does not verify has no text.
#[repr(C)]
pub struct LocatingJob {
    /// `verify`, the constructor of `AsmState`, `Operation::print`, and the state's destructor.
    pub functions: [u64; 4],
    pub stream: u64,
    pub flags: u64,
    pub state: u64,
    pub map: u64,
    pub map_fields: u64,
}
