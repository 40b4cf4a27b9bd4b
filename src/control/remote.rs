//! How other threads, and signal handlers, reach a command that is being followed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use crate::target::live::ptrace;

/// A handle on a command that is being run. Its methods may be called from a signal handler.
#[derive(Clone, Debug, Default)]
pub struct Remote(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    /// Zero unless the command is running.
    pid: AtomicU32,
    is_cancelled: AtomicBool,
}

impl Remote {
    /// Sends the command a signal, if it is running.
    pub fn signal(&self, signal: i32) {
        match self.0.pid.load(SeqCst) {
            0 => {}
            pid => ptrace::kill(pid, signal),
        }
    }

    /// Cuts short the work that follows the command's end, such as reducing, and keeps what is done.
    /// It does nothing while the command runs.
    pub fn cancel(&self) {
        self.0.is_cancelled.fetch_or(self.0.pid.load(SeqCst) == 0, SeqCst);
    }

    pub(crate) fn cancelled(&self) -> &AtomicBool {
        &self.0.is_cancelled
    }

    pub(super) fn connect(&self, pid: Option<u32>) {
        self.0.pid.store(pid.unwrap_or(0), SeqCst);
    }
}
