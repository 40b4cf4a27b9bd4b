//! The `mlir` commands of gdb and lldb: their help, their arguments and the layout of their answers.
//!
//! What they show comes from a [`Session`](crate::api::debug::Session).

mod commands;
mod console;
mod show;

pub use self::commands::{COMMANDS, Command, Completion, complete_event};
