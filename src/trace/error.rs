//! Why a trace cannot be read.

use std::io;
use std::path::PathBuf;

use super::records::VERSION;
use crate::escape::{printable, printable_path};
use crate::size::Size;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", printable_path(path))]
pub struct TraceError {
    pub path: PathBuf,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("not a trace; `irdump trace -- COMMAND` records one")]
    NotATrace,
    #[error("it is packed with {0}; unpack it, or use gzip, xz, lz4 or zstd")]
    Packed(&'static str),
    #[error("the trace was cut off before its first line; copy or record it again")]
    Empty,
    #[error(
        "the trace is in version {0} of the format, and this irdump reads up to {VERSION}; \
         install a newer irdump"
    )]
    Newer(u64),
    #[error(
        "the trace is damaged from byte {at} on ({}); copy or record it again, or open its first \
         {at} bytes, which `head -c` gives",
        printable(why)
    )]
    Damaged { at: usize, why: String },
    #[error(
        "a part of the trace expands to over {}, the limit for a file of its size; record less, \
         with --only, --symbol or --elide",
        Size(*.0)
    )]
    TooLarge(u64),
    #[error("there is no step {number}: {}", match steps {
        0 => "the trace has none".into(),
        _ => format!("the steps are 1 to {steps}, and `irdump log` lists them"),
    })]
    NoStep { number: usize, steps: usize },
    #[error("step {0} comes after step {1}; name the earlier one first")]
    Backwards(usize, usize),
    #[error("the trace lacks {0}")]
    Lacks(String),
}
