//! What a session asks of its debugger.

use std::collections::BTreeSet;

use super::{Error, Node};
use crate::api::Host;
use crate::target::Addr;

/// Which process the debugger is looking at, and when. The numbers are only compared.
#[derive(Clone, Copy)]
pub struct Moment {
    /// Changes with the process, and with its list of libraries.
    pub process: i64,
    /// Changes whenever memory may have. `None` if it may change unannounced.
    pub stop: Option<i64>,
    /// Whether other threads than the selected one are running, as in gdb's non-stop mode.
    pub others_run: bool,
}

/// The debugger that we run inside.
pub trait Debugger: Host {
    /// `None` if there is no process.
    fn moment(&self) -> Option<Moment>;

    /// The value of the user's expression, if it is a handle or an address.
    fn evaluate(&self, expression: &str) -> Result<Option<Node>, Error>;

    fn selected_thread(&self) -> Option<u32>;

    /// The pc of each of a thread's first frames as the debugger numbers them, and whether it is
    /// that of an inlined function.
    fn frames(&self, tid: u32, limit: usize) -> Vec<(Addr, bool)>;

    /// Adds a breakpoint without an address, which is listed by `description`, and returns its
    /// number. A watch needs a running process, and ends with it.
    fn add_breakpoint(&self, description: &str, is_watch: bool) -> Result<u32, Error>;

    /// Gives breakpoint `number` hidden helpers that ask [`super::Session::hit`], in place of those that it
    /// had. They are in place before the program goes on.
    fn set_helpers(&self, number: u32, addresses: &BTreeSet<Addr>);

    /// Whether the user has asked to ignore this event of the breakpoint, which is then counted.
    fn is_ignored(&self, number: u32) -> bool;

    /// Whether new helpers would cut short a command such as `next`.
    fn is_stepping(&self) -> bool;

    /// Gives a watch helpers on as many of these words as there are debug registers for, in place
    /// of those that it had. Returns how many.
    fn watch_words(&self, number: u32, words: &[Addr]) -> usize;

    /// Disables a watch and its helpers.
    fn end_watch(&self, number: u32);

    /// An argument of the function whose breakpoint is being tested.
    fn argument(&self, index: usize) -> Option<Addr>;

    fn has_colour(&self) -> bool;

    /// Prints part of a command's output.
    fn write(&self, text: &str);

    fn warn(&self, line: &str);
}
