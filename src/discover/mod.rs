//! Finds the IR in a process: the ops that have no parent, and which of them are alive.
//!
//! MLIR keeps no list of its modules, so the heap is searched for the shape of a parentless op.

mod heap;
mod roots;
mod scan;
mod search;

pub use heap::looks_freed;
pub use roots::{NoRoots, Root, RootKind, find_roots};
pub use search::{holds_text, pointers_to};
