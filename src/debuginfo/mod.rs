//! ELF symbols, DWARF types and variables, unwinding and source lines.
//!
//! A [`Program`] answers questions about a target by asking the [`Binary`] of each module.
//! Binaries belong to [`DebugFiles`], which outlives targets, so a debugger parses a library
//! once however often it stops. Nothing is read until it is asked for, and every answer, a
//! failure too, is kept. Finding files (`locate`) is apart from parsing them (`elf`, `dwarf`).
//! The one step that reads all of a module's DWARF builds a table of names (`index`), which is
//! kept on disk (`cache`); a [`Type`] is then a handle that reads its entry on demand.
//!
//! The files are untrusted: every walk is bounded, and what is damaged is treated as absent.
//! Nothing here knows about MLIR.

mod binary;
mod cache;
mod contents;
mod copies;
mod die;
mod dwarf;
mod elf;
#[cfg(fuzzing)]
pub mod fuzzing;
mod index;
mod lines;
mod locate;
mod names;
mod outline;
mod part;
mod program;
mod spelling;
mod stand_ins;
mod symbols;
#[cfg(test)]
mod tests;
mod types;
mod unwind;
mod variables;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use binary::{DebugFiles, classes_of_file};
pub use contents::Section;
pub use copies::copy_relocations;
pub use lines::SourceFrame;
pub use locate::DebugOptions;
pub use program::{Global, Program};
pub use stand_ins::stand_ins;
pub use symbols::{Symbol, demangle};
pub use types::{Kind, Type};
pub use unwind::{FoundBy, Frame, Stack, StackEnd};
pub use variables::FrameVariable;

/// The locks here guard memos, which stay valid even if their last holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
