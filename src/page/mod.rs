//! `irdump html`: a trace, or one instant, as a page that needs nothing but itself.
//!
//! The page is the files of `page/`, and then its data as numbered parts. Each part is compressed
//! on its own, so that the browser unpacks only what it shows. The last is the [`Index`]. Diffs
//! and origins are worked out here; the script only draws them.
//!
//! No text of the target is ever markup: it travels in base64, and the script makes text nodes
//! of it. The page's Content-Security-Policy allows that one script and style sheet, and no more.

mod document;
mod instant;
mod nesting;
mod pair;
mod rewrites;
mod trace;

use std::io;

use serde::Serialize;

use self::document::Part;
pub use self::instant::{Caption, InstantIr};
pub use self::pair::write_pair;
pub use self::trace::write_trace;
use crate::size::Size;
use crate::traces::TraceError;

/// Browsers cannot hold a string of twice this length.
const MAX_LISTING: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum PageError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Trace(#[from] TraceError),
}

/// What the page reads first.
#[derive(Default, Serialize)]
struct Index<'a> {
    title: String,
    command: String,
    warnings: &'a [String],
    report: Option<&'a str>,
    /// The IR of an instant, or at the end of a trace.
    ir: Option<Listing>,
    /// The line of `ir` to point out.
    culprit: Option<usize>,
    steps: Vec<trace::StepEntry<'a>>,
    has_patterns: bool,
    /// The thread that the report blames, and the name and the location of its op.
    blamed: Option<[&'a serde_json::Value; 3]>,
    /// The name and the text of each alias in any listing.
    aliases: Vec<(String, String)>,
    profile: Option<Part>,
    lineage: Option<Part>,
    /// For two traces, in place of `steps` and `report`.
    pairs: Vec<pair::PairEntry<'a>>,
    comparison: Option<String>,
}

/// One state of the IR.
#[derive(Clone, Copy, Serialize)]
struct Listing {
    text: Part,
    /// Where its ops lie and what made them, and how many there are. Only a trace says.
    ops: Option<Part>,
    count: Option<usize>,
}

fn check_length(bytes: usize) -> io::Result<()> {
    if bytes <= MAX_LISTING {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "the IR has over {} of text, which a browser cannot show; keep to one symbol of it",
        Size(MAX_LISTING as u64)
    )))
}
