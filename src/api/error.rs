//! What goes wrong.

use std::{fmt, io};

use crate::discover::NoRoots;
use crate::inspect::TensorError;
use crate::ir::Damage;
use crate::layout::LayoutFileError;
use crate::message::Message;
use crate::target::OpenError;

/// What the calls of this library return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It displays as one line that gives the cause and, where there is one, the
/// cure. Text from the process is escaped in it.
pub struct Error(Box<Inner>);

struct Inner {
    kind: ErrorKind,
    message: Message,
    io: Option<io::Error>,
}

/// The kinds of [`Error`] that a caller may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The core or the process cannot be opened or traced, or a file that the options name cannot.
    Open,
    /// The command that was to be run does not exist.
    CommandNotFound,
    /// That command exists, but cannot be run.
    NotExecutable,
    /// The process ended while it was read.
    Ended,
    /// The process has no op that can be read.
    NoIr,
    /// Nothing has that name or number, or it is not the kind of thing that was asked for.
    NotFound,
    /// Several things have that name.
    Ambiguous,
    /// An argument is malformed, or at odds with the options.
    InvalidInput,
    /// Memory is missing, or does not hold what it should.
    Damaged,
    /// The answer cannot be given in this form, as a sparse constant cannot to NumPy.
    Unsupported,
    /// The caller's writer failed. [`Error::into_io`] gives its error.
    Output,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self(Box::new(Inner { kind, message: message.into(), io: None }))
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The writer's own error for [`ErrorKind::Output`], and otherwise itself.
    pub fn into_io(mut self) -> Result<io::Error, Self> {
        self.0.io.take().ok_or(self)
    }

    pub(crate) fn message(&self) -> &Message {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.message.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

/// An error of a layer below. `From` would show their names in the public interface.
pub(super) trait Cause {
    fn public(self) -> Error;
}

impl Cause for OpenError {
    fn public(self) -> Error {
        Error::new(ErrorKind::Open, self.message())
    }
}

impl Cause for LayoutFileError {
    fn public(self) -> Error {
        Error::new(ErrorKind::Open, self.to_string())
    }
}

impl Cause for NoRoots {
    fn public(self) -> Error {
        Error::new(ErrorKind::NoIr, self.message())
    }
}

impl Cause for Damage {
    fn public(self) -> Error {
        Error::new(ErrorKind::Damaged, self.to_string())
    }
}

impl Cause for io::Error {
    fn public(self) -> Error {
        let message = format!("cannot write the output: {self}").into();
        Error(Box::new(Inner { kind: ErrorKind::Output, message, io: Some(self) }))
    }
}

impl Cause for TensorError {
    fn public(self) -> Error {
        let kind = match self {
            Self::Write(cause) => return cause.public(),
            Self::NoConstant(_) | Self::NoData(_) => ErrorKind::NotFound,
            Self::Several(_) => ErrorKind::Ambiguous,
            Self::Unsupported(_) => ErrorKind::Unsupported,
            Self::Damaged(_) => ErrorKind::Damaged,
        };
        Error::new(kind, self.message())
    }
}

/// Something that the user should know, such as that the core is truncated or that a library is
/// missing. It displays as one line.
#[derive(Clone, PartialEq, Eq)]
pub struct Warning(pub(crate) Message);

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}
