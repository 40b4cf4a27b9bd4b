//! Which files a failure gets.

use std::path::PathBuf;

pub struct RunFiles {
    pub folder: PathBuf,
    /// What replays a reproducer, if the command cannot.
    pub opt: Option<PathBuf>,
    /// Whether a replay may run where it cannot be confined.
    pub unconfined: bool,
    pub reduce: bool,
    pub core: bool,
}
