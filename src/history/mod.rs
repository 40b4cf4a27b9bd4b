//! What happened before this instant: the trace file, and the differences between states of the IR.

pub mod diff;
pub mod follow;
pub mod html;
pub mod record;
pub mod reduce;
pub mod run;
pub mod streamed;
pub mod trace;
