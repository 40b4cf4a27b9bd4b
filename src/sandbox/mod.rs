//! Calls the program's own printer inside a confined copy of its memory.
//!
//! Only a dialect's C++ code knows how its types are spelled, so [`Sandbox`] runs that code.
//! There are three layers. `child` is a small freestanding program, embedded in this library,
//! that becomes a copy of the target, page by page as it faults. `machine` starts and confines
//! it, serves its pages from a [`Target`](crate::target::Target), and makes calls in it; it
//! knows nothing of MLIR. `mlir` knows a few of MLIR's entry points. The target is never
//! changed, and a call that fails takes only its child with it. `docs/security.md` has the
//! threat model.

// `build.rs` compiles it as a program of its own. It is named here for rustfmt.
#[cfg(false)]
mod child;
mod failure;
mod machine;
mod mlir;
mod wire;

pub use failure::Failure;
#[cfg(fuzzing)]
pub use machine::reply::parse as parse_reply;
pub use mlir::{Attempt, Edit, Located, OpForm, PrintFlags, Sandbox};
