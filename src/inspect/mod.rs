//! Answers about a whole process: what IR it has, and what state that is in.
//!
//! Each report is a plain value that serialises to its JSON and writes its text, so the
//! command and the debuggers show the same thing.

mod answer;
mod breaks;
mod check;
mod constant;
mod info;
mod json;
mod roots;
mod stats;
mod table;
mod tensor;

pub use answer::{Answer, incomplete};
pub use check::Check;
pub use info::Info;
pub use json::write_json;
pub use roots::RootsReport;
pub use stats::Stats;
pub use tensor::{Tensor, TensorError};
