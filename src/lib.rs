//! Reads MLIR out of core dumps and live processes.
//!
//! Open a [`Process`] and take its [`Stop`]. That finds the IR, prints it exactly as MLIR would,
//! and explains a crash. The program needs no debug information, and is never changed.
//!
//! ```no_run
//! use irdump::{OpenOptions, Process, Roots};
//!
//! let process = Process::open("core", &OpenOptions::from_env())?;
//! let stop = process.stop()?;
//! println!("died in {}", stop.crash()?.pass().unwrap_or("no pass"));
//! for op in stop.roots(Roots::Main)?[0].walk() {
//!     println!("{} at {}", op.name(), op.location());
//! }
//! # Ok::<(), irdump::Error>(())
//! ```
//!
//! The default features are for the `irdump` command (`cli`) and for the extension that Python
//! and the debuggers load (`python`). A user of the library turns them off.

// Some of what the layers offer is only for the command, or only for the debuggers.
#![cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]

mod api;
mod bisect;
#[cfg(feature = "cli")]
mod cli;
mod control;
#[cfg(feature = "cli")]
mod debugger;
mod debuginfo;
mod diff;
mod discover;
mod escape;
mod events;
mod failure;
#[cfg(fuzzing)]
pub mod fuzzing;
mod inspect;
mod ir;
#[cfg(test)]
mod layers;
mod layout;
mod message;
mod near_miss;
mod page;
mod parallel;
mod print;
mod progress;
#[cfg(feature = "python")]
mod python;
mod reproduce;
mod runtime;
mod sandbox;
mod sanitize;
mod save;
mod secrets;
#[cfg(feature = "cli")]
mod shims;
mod size;
mod streamed;
mod target;
// `trace` is the public module.
#[path = "trace/mod.rs"]
mod traces;
mod triage;

pub use api::trace;
pub use api::{
    Attribute, AttributeValue, Block, CheckReport, CrashReport, Error, ErrorKind, Event, EventKind,
    FailureKind, FailureReport, Fault, Fidelity, FilePosition, Host, HostMapping, HostThread, Info,
    Location, Object, OpenOptions, Operation, Outcome, PrintOptions, Process, Progress, Region,
    Remote, Reproducer, Result, Roots, RootsReport, Run, Span, SpanKind, Stats, Stop, Tensor, Text,
    Type, Value, Warning,
};
pub use api::{Bisect, Bisection, Culprit, TrialNews, Verdict};
pub use api::{Finding, FindingKind, SanitizeOptions, Sanitized};
pub use api::{Reduce, Reduction};
#[cfg(feature = "cli")]
pub use cli::run;
