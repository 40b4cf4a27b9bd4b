//! Reads MLIR out of core dumps and live processes.
//!
//! The supported interfaces are the `irdump` command, the debugger scripts and the Python
//! module. The layers below are private, and each uses only those before it: `target`,
//! `debuginfo`, `layout`, `ir`, `sandbox`, `print`, `analysis`, and the front ends.

mod analysis;
mod cli;
mod debuginfo;
mod escape;
mod ir;
mod layout;
mod parallel;
mod print;
mod progress;
mod sandbox;
mod target;

pub use cli::run;
