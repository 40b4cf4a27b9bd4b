//! All that gdb and lldb have in common: when to forget, what to show, and the `mlir` commands.
//!
//! A script lends its debugger to a [`Session`] through [`Debugger`], and passes on what it gets
//! back. Three things are kept, each for as long as it can be trusted: parsed files for the
//! whole session; the modules and the chosen layouts until a library is loaded or the process
//! changes; and memory, text and the sandbox for one stop. Conditional breakpoints make a stop
//! at every hit, so starting one reads almost nothing.

mod breakpoints;
mod children;
mod commands;
mod console;
mod expression;
mod listing;
mod op_names;
mod place;
mod relations;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::children::Node;
pub use self::commands::{COMMANDS, Command, Completion};
use crate::discover::looks_freed;
use crate::escape::printable;
use crate::ir::{Damage, Entity, Handle, Operation, Referent};
use crate::layout::Evidence;
use crate::message::Voice;
use crate::print::{Line, Renderer, View};
use crate::target::Addr;
use crate::{Host, OpenOptions, PrintOptions, Process, Stop};

/// Where a line of the text view is cut. `mlir dump` gives the rest.
const MAX_TEXT: usize = 1 << 10;
const MAX_STORAGE: usize = 64 << 10;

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
    fn evaluate(&self, expression: &str) -> Result<Option<Handle>, Error>;

    fn selected_thread(&self) -> Option<u32>;

    /// The pc of each of a thread's first frames as the debugger numbers them, and whether it is
    /// that of an inlined function.
    fn frames(&self, tid: u32, limit: usize) -> Vec<(Addr, bool)>;

    /// Adds a breakpoint without an address, which is listed by `description`, and returns its
    /// number. A watch needs a running process, and ends with it.
    fn add_breakpoint(&self, description: &str, is_watch: bool) -> Result<u32, Error>;

    /// Gives breakpoint `number` hidden helpers that ask [`Session::hit`], in place of those that it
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

/// Why nothing could be shown, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl Error {
    fn of(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        error.into_io().map_or_else(|it| Self(it.message().spelled(Voice::Debugger)), Self::of)
    }
}

/// What `mlir set` changes.
#[derive(Clone)]
struct Settings {
    shows_storage: bool,
    is_custom: bool,
    exec: bool,
    layouts: Option<PathBuf>,
}

impl Settings {
    fn print_options(&self) -> PrintOptions {
        PrintOptions { tags: true, ..PrintOptions::new().custom(self.is_custom && self.exec) }
    }
}

/// What writes summaries in this form.
fn renderer(stop: &Stop, is_custom: bool) -> Renderer {
    stop.renderer().summarising(is_custom)
}

/// Whether the summary of `op` would have a large module printed in custom form, for a line
/// that names no value. Every backtrace through a pass has one.
fn is_large_module(op: Operation) -> bool {
    const LARGE: usize = 2000;
    let scope = op.enclosing_function();
    op.num_results() == 0
        && op.operands().is_ok_and(|mut operands| operands.next().is_none())
        && !scope.is_function()
        && scope.walk().nth(LARGE).is_some()
}

pub struct Session {
    debugger: Arc<dyn Debugger>,
    settings: Settings,
    /// Made when it is first needed, and again when the settings change.
    process: Option<Process>,
    /// What `process` last saw.
    moment: Option<Moment>,
    /// The children that were handed out. A debugger keeps only the number of each.
    nodes: Vec<Node>,
    numbers: FxHashMap<Node, usize>,
    /// The op that was last listed.
    listed: Option<Addr>,
    seen: FxHashMap<listing::FunctionKey, Arc<listing::Seen>>,
    /// By the debugger's number.
    breakpoints: BTreeMap<u32, breakpoints::Breakpoint>,
    watches: BTreeMap<u32, watch::Watch>,
    /// Why one of them last stopped.
    event: Option<place::Event>,
    op_names: op_names::OpNames,
    /// Whether the last work came to its end, at a stop whose memory stands still.
    pub is_settled: bool,
}

impl Session {
    pub fn new(debugger: Arc<dyn Debugger>) -> Self {
        // A panic is reported as an error of the call that it ended.
        std::panic::set_hook(Box::new(|_| {}));
        Self {
            debugger,
            settings: Settings { shows_storage: false, is_custom: true, exec: true, layouts: None },
            process: None,
            moment: None,
            nodes: Vec::new(),
            numbers: FxHashMap::default(),
            listed: None,
            seen: FxHashMap::default(),
            breakpoints: BTreeMap::new(),
            watches: BTreeMap::new(),
            op_names: op_names::OpNames::default(),
            event: None,
            is_settled: false,
        }
    }

    /// Ends the current stop, and with it the sandbox.
    pub fn leave_stop(&mut self) {
        self.op_names.forget();
        self.process.iter_mut().for_each(Process::forget_stop);
    }

    pub fn shows_storage(&self) -> bool {
        self.settings.shows_storage
    }

    /// Whether to print the variable at all: a guess at its class needs memory to agree.
    pub fn accepts(&mut self, node: &Node) -> bool {
        let class = node.handle.class;
        let agrees = |stop: &Stop| match node.resolve(stop.snapshot()) {
            Referent::Broken(Damage::Null(_)) => Ok(class.evidence == Evidence::MlirName),
            Referent::Broken(_) => Ok(false),
            _ => Ok(true),
        };
        class.is_certain() || self.at_stop(agrees).unwrap_or(false)
    }

    /// What stands beside the variable's name. `pretty` is gdb's `set print pretty`.
    pub fn summary(&mut self, node: &Node, pretty: bool) -> String {
        let (view, limit) = match self.settings.shows_storage {
            true => (View::Storage { pretty }, MAX_STORAGE),
            false => (View::Text, MAX_TEXT),
        };
        let is_custom = self.settings.is_custom;
        let text = self.text(|stop| {
            let referent = node.resolve(stop.snapshot());
            let is_freed =
                matches!(referent, Referent::Entity(Entity::Operation(op)) if looks_freed(op));
            let is_large = matches!(referent, Referent::Entity(Entity::Operation(op)) if is_custom && is_large_module(op));
            let is_custom = is_custom && !is_freed && !is_large;
            let text = renderer(stop, is_custom).show(referent, view, limit).text;
            Ok(if is_freed { format!("{} {text}", Line::mark("looks freed").text) } else { text })
        });
        match self.others_run() {
            true => format!("{} {text}", Line::mark("other threads are running").text),
            false => text,
        }
    }

    /// Each child's name, and its number for [`Self::child`].
    pub fn children(&mut self, node: &Node) -> Vec<(String, usize)> {
        let children = self.at_stop(|stop| Ok(node.children(stop.snapshot()))).unwrap_or_default();
        children.into_iter().map(|(name, child)| (name, self.number(child))).collect()
    }

    /// The number of a node that has `node`'s summary and no children.
    pub fn leaf(&mut self, node: &Node) -> usize {
        self.number(node.as_leaf())
    }

    pub fn child(&self, number: usize) -> Option<Node> {
        self.nodes.get(number).cloned()
    }

    /// The name of the op that `node` is or belongs to.
    pub fn op_name(&mut self, node: &Node) -> String {
        let op = node.plain_handle().and_then(Handle::operation);
        if let Some(name) = op.and_then(|op| self.op_names.of_operation(&*self.debugger, op)) {
            return name.into();
        }
        let mut names = std::mem::take(&mut self.op_names);
        let text = self.text(|stop| {
            Ok(match node.resolve(stop.snapshot()) {
                Referent::OperationName(name) => name.to_string(),
                referent => {
                    let op = relations::operation_of(referent)?;
                    names.learn(op.context(), op.name());
                    op.name().to_string()
                }
            })
        });
        self.op_names = names;
        text
    }

    /// The location of an op or a value.
    pub fn location(&mut self, node: &Node) -> String {
        self.text(|stop| {
            let location = match node.resolve(stop.snapshot()) {
                Referent::Entity(Entity::Value(value)) => value.location().map_err(Error::of)?,
                Referent::Entity(Entity::Location(location)) => location,
                referent => relations::operation_of(referent)?.location(),
            };
            Ok(stop.renderer().summary(Entity::Location(location), MAX_STORAGE).text)
        })
    }

    fn others_run(&self) -> bool {
        self.moment.is_some_and(|moment| moment.others_run)
    }

    fn number(&mut self, node: Node) -> usize {
        *self.numbers.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    fn text(&mut self, work: impl FnOnce(&Stop) -> Result<String, Error>) -> String {
        self.at_stop(work).unwrap_or_else(|error| Line::mark(error).text)
    }

    /// Runs `work` on the inferior as it is now.
    fn at_stop<T>(&mut self, work: impl FnOnce(&Stop) -> Result<T, Error>) -> Result<T, Error> {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let stop = self.stop()?;
            let result = work(stop);
            stop.tell_warnings();
            Ok(result)
        }));
        self.is_settled = false;
        let failure = match outcome {
            _ if self.debugger.interrupted() => Error::of("interrupted"),
            Ok(Ok(result)) => {
                self.is_settled = self.moment.is_some_and(|moment| moment.stop.is_some());
                return result;
            }
            Ok(Err(error)) => error,
            Err(panic) => {
                let message = (panic.downcast_ref::<&str>().copied())
                    .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
                Error(format!("a bug in irdump: {}", printable(message.unwrap_or_default())))
            }
        };
        // Reads fail after an interrupt, and nothing that was concluded from them may be kept.
        self.process.iter_mut().for_each(Process::forget_files);
        Err(failure)
    }

    /// Brings the process up to date with the debugger.
    fn stop(&mut self) -> Result<&Stop, Error> {
        let no_process = || Error::of("no process to read; run the program, or open a core");
        let now = self.debugger.moment().ok_or_else(no_process)?;
        let process = self.process.take().map_or_else(|| self.host(&self.settings), Ok)?;
        let process = self.process.insert(process);
        match self.moment.replace(now) {
            Some(before) if before.process != now.process => {
                process.forget_files();
                self.listed = None;
                self.seen.clear();
            }
            Some(before) if now.stop.is_some() && before.stop == now.stop => {}
            _ => process.forget_stop(),
        }
        Ok(process.stop()?)
    }

    fn host(&self, settings: &Settings) -> Result<Process, Error> {
        let debugger = self.debugger.clone();
        let options = (OpenOptions::from_env().exec(settings.exec))
            .on_progress(crate::cli::progress::bars())
            .on_warning(move |warning| debugger.warn(&warning.0.spelled(Voice::Debugger)));
        let options = settings.layouts.iter().fold(options, OpenOptions::layouts);
        Ok(Process::hosted(self.debugger.clone(), &options)?)
    }
}
