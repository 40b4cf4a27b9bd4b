//! What happened before this instant: the trace file, and the differences between states of the IR.
#![allow(dead_code)]

pub mod diff;
pub mod follow;
pub mod reduce;
pub mod run;
pub mod trace;
