//! How the command fails.

use std::io::{self, Write};

use clap::CommandFactory;

use super::args::Cli;
use crate::api::output::{Message, Voice, printable};
use crate::api::{self, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Usage(#[from] clap::Error),
    #[error("{}", .0.message().spelled(Voice::Command))]
    Library(api::Error),
    #[error(transparent)]
    NotInstalled(#[from] crate::shims::NotInstalled),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    /// What was asked for is not there. The text gives the cause and the cure.
    #[error("{0}")]
    Other(String),
}

impl From<api::Error> for Error {
    fn from(error: api::Error) -> Self {
        match error.into_io() {
            Ok(cause) => Self::Output(cause),
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                Self::usage(&error.message().spelled(Voice::Command))
            }
            Err(error) => Self::Library(error),
        }
    }
}

impl Error {
    pub fn usage(message: &str) -> Self {
        Self::Usage(Cli::command().error(clap::error::ErrorKind::InvalidValue, printable(message)))
    }

    /// Tells the user, and returns the exit status.
    pub fn report(self) -> u8 {
        match self {
            Self::Usage(error) => {
                let _ = error.print();
                if error.use_stderr() { 2 } else { 0 }
            }
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => 0,
            error => {
                tell("error", error.to_string());
                1
            }
        }
    }
}

pub fn warn(message: impl Into<Message>) {
    tell("warning", message);
}

pub fn tell(severity: &str, message: impl Into<Message>) {
    let _ =
        writeln!(io::stderr(), "irdump: {severity}: {}", message.into().spelled(Voice::Command));
}
