//! What the front ends write text, JSON and files with. None of it reads a process.

pub use crate::escape::{printable, printable_path};
pub use crate::inspect::write_json;
pub use crate::message::{Message, Voice};
pub use crate::print::{Page, Report, count};
pub use crate::save::{PRIVATE, SHARED, is_same_file, save};
pub use crate::size::Size;
pub use crate::streamed::streamed;
