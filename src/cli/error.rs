//! How the command fails.

use std::io::{self, Write};

use clap::CommandFactory;

use super::args::Cli;
use crate::discover::NoRoots;
use crate::escape::printable;
use crate::layout::GenerateError;
use crate::message::{Message, Voice};
use crate::target::OpenError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Usage(#[from] clap::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Session(#[from] crate::session::Error),
    #[error(transparent)]
    Generate(#[from] GenerateError),
    #[error(transparent)]
    NoRoots(#[from] NoRoots),
    #[error(transparent)]
    Tensor(#[from] crate::report::TensorError),
    #[error(transparent)]
    NotInstalled(#[from] crate::shims::NotInstalled),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    /// What was asked for is not there. The text gives the cause and the cure.
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub fn usage(message: &str) -> Self {
        Self::Usage(Cli::command().error(clap::error::ErrorKind::InvalidValue, printable(message)))
    }

    fn message(&self) -> Message {
        match self {
            Self::Open(error) => error.message(),
            Self::Session(error) => error.message(),
            Self::NoRoots(error) => error.message(),
            Self::Tensor(error) => error.message(),
            _ => self.to_string().into(),
        }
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
                tell("error", error.message());
                1
            }
        }
    }
}

pub fn warn(message: impl Into<Message>) {
    tell("warning", message);
}

fn tell(severity: &str, message: impl Into<Message>) {
    let _ =
        writeln!(io::stderr(), "irdump: {severity}: {}", message.into().spelled(Voice::Command));
}
