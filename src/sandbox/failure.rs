//! Why a call gave no answer.

/// Why a call into the target's code gave no answer. Each message is one short line that holds
/// no address, and completes "the printer ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// No call will ever work on this target. The text is escaped.
    #[error("cannot be run: {0}")]
    Unavailable(String),
    /// The program lacks a function that this kind of call needs. Other kinds may work.
    #[error("needs {0}, which was not found in the program")]
    Missing(&'static str),
    #[error("crashed with {signal}")]
    Crashed { signal: &'static str },
    /// It called `abort` or `exit`, or an assertion failed.
    #[error("aborted")]
    Aborted,
    #[error("needs memory that is not in the core")]
    NotInCore,
    #[error("waits for another thread")]
    Deadlocked,
    #[error("timed out")]
    TimedOut,
    #[error("made forbidden system call {syscall}")]
    Forbidden { syscall: u64 },
    #[error("ran out of memory")]
    OutOfMemory,
    #[error("wrote too much")]
    TooMuchOutput,
    /// The child vanished: it used another system call ABI, or something else killed it.
    #[error("was killed")]
    Killed,
    /// The child sent what it never would unless the target's code had taken it over.
    #[error("gave a garbled reply")]
    Garbled,
    /// Failed calls have used up their budget of time. Every later call ends so.
    #[error("failed too often, and is no longer run")]
    GaveUp,
    #[error("was interrupted")]
    Interrupted,
}

impl Failure {
    /// For an error of the operating system while the sandbox is being set up.
    pub(super) fn cannot(step: &str, error: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!("cannot {step}: {error}"))
    }
}
