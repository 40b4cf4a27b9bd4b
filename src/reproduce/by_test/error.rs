//! Why a file was not reduced.

use std::io;
use std::path::Path;

use super::Exit;
use crate::control::LaunchError;
use crate::escape::printable_path;

#[derive(Debug, thiserror::Error)]
pub enum ReduceError {
    #[error("the test is empty")]
    NoTest,
    #[error("the output would replace {0}; name another file")]
    WouldReplace(String),
    #[error("cannot read {0}: {1}")]
    Input(String, io::Error),
    #[error("cannot write {0}: {1}")]
    Unwritable(String, io::Error),
    #[error("the test {exit}, as a shell does when it cannot run a command. It says: {said}")]
    Broken { exit: Exit, said: String },
    #[error(
        "the test is flaky: on the same file it {0}, and then {1}; have it repeat its check until the outcome is sure"
    )]
    Flaky(Exit, Exit),
    /// What each tool has said.
    #[error("no tool parses and verifies the file ({0})")]
    NoTool(String),
    #[error("cannot read the IR from {tool}: {why}")]
    Unreadable { tool: String, why: String },
    #[error(
        "the test {wanted} on the file, but not on the same IR as {tool} prints it; it must not depend on the names of values, on line numbers or on bytecode"
    )]
    Reprinted { wanted: Exit, tool: String },
    #[error("interrupted before anything was reduced")]
    Interrupted,
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("cannot keep temporary files: {0}; set TMPDIR to another folder")]
    Scratch(#[from] io::Error),
}

impl ReduceError {
    pub(super) fn unwritable(path: &Path, cause: io::Error) -> Self {
        Self::Unwritable(printable_path(path), cause)
    }
}
