//! Answers about a whole process: where its IR is, and what state it is in.
//!
//! Each report is a plain value that serialises to its JSON and displays as its text, so the
//! command and the debuggers show the same thing.

mod check;
mod constant;
mod crash;
mod heap;
mod info;
mod repro;
mod roots;
mod scan;
mod stats;
mod table;
mod tensor;
mod terms;

pub use check::Check;
pub use crash::{CrashReport, Triage};
pub use heap::looks_freed;
pub use info::Info;
pub use repro::Reproducer;
pub use roots::{NoRoots, Root, RootsReport, find_roots};
pub use stats::Stats;
pub use tensor::{Tensor, TensorError};
