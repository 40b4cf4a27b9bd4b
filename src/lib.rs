//! Reads MLIR out of core dumps and live processes.
//!
//! The supported interfaces are the `irdump` command, the debugger scripts and the Python
//! module. The layers below are private, and each uses only those before it: `target`,
//! `debuginfo`, `runtime`, `layout`, `ir`, `sandbox`, `print`, `discover`, `triage`, `report`, and the front ends.

mod cli;
#[cfg_attr(not(feature = "python"), expect(dead_code, unused_imports))]
mod debugger;
mod debuginfo;
mod discover;
mod escape;
#[cfg(fuzzing)]
pub mod fuzzing;
mod history;
mod ir;
mod layout;
mod message;
mod parallel;
mod print;
mod progress;
#[cfg(feature = "python")]
mod python;
mod report;
mod runtime;
mod sandbox;
mod save;
mod session;
mod shims;
mod size;
mod target;
mod triage;

pub use cli::run;
pub use print::{Fidelity, Span, SpanKind, Text};
