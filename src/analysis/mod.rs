//! Answers about a whole process: where its IR is, and what state it is in.
//!
//! Each report is a plain value that serialises to its JSON and displays as its text, so the
//! command and the debuggers show the same thing.

mod heap;
mod info;
mod roots;
mod scan;
mod table;

pub use heap::looks_freed;
pub use info::Info;
pub use roots::{NoRoots, Root, RootKind, RootsReport, find_roots};
