//! What gdb and lldb learn from irdump: what a variable is, where a thread stands, and whether a
//! breakpoint should stop. The `debugger` front end parses the commands and lays out the answers.
//!
//! A script lends its debugger to a [`Session`] through [`Debugger`], and passes on what it gets
//! back. Three things are kept, each for as long as it can be trusted: parsed files for the
//! whole session; the modules and the chosen layouts until a library is loaded or the process
//! changes; and memory, text and the sandbox for one stop. Conditional breakpoints make a stop
//! at every hit, so starting one reads almost nothing.

mod breakpoints;
mod children;
mod expression;
mod host;
mod listing;
mod op_names;
mod place;
mod relations;
mod variables;
mod watch;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::breakpoints::{Kind, Request};
pub use self::children::Node;
pub use self::host::{Debugger, Moment};
pub use self::listing::ExcerptLine;
pub use self::place::crash;
pub use self::relations::{Use, Used, Uses};
pub use self::variables::{VariableClass, stand_ins};
use super::{OpenOptions, PrintOptions, Process, Progress, Stop};
use crate::escape::printable;
use crate::ir::{Entity, Operation};
pub use crate::layout::CxxType;
use crate::message::Voice;
use crate::print::Renderer;
use crate::target::Addr;

/// Where a line of the text view is cut. `mlir dump` gives the rest.
const MAX_TEXT: usize = 1 << 10;

/// Why nothing could be shown, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl Error {
    pub fn of(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }

    /// Puts the user's expression in front.
    pub fn about(self, expression: &str) -> Self {
        Self(format!("{expression}: {self}"))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::of(error)
    }
}

impl From<super::Error> for Error {
    fn from(error: super::Error) -> Self {
        error.into_io().map_or_else(|it| Self(it.message().spelled(Voice::Debugger)), Self::of)
    }
}

/// The settings that take a new `Process` to change.
#[derive(Clone)]
pub struct Settings {
    pub exec: bool,
    pub layouts: Option<PathBuf>,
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

/// An op's line and its location.
fn located(op: Operation, renderer: &Renderer) -> String {
    let text = |entity| renderer.summary(entity, MAX_TEXT).text;
    format!("{} {}", text(Entity::Operation(op)), text(Entity::Location(op.location())))
}

pub struct Session {
    pub debugger: Arc<dyn Debugger>,
    on_progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
    /// Whether handles are shown as the C++ objects behind them.
    pub shows_storage: bool,
    /// Whether ops are shown in their dialects' own form.
    pub is_custom: bool,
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
    seen: FxHashMap<listing::FunctionKey, Arc<listing::FunctionText>>,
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
    pub fn new(
        debugger: Arc<dyn Debugger>,
        on_progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
    ) -> Self {
        // A panic is reported as an error of the call that it ended.
        std::panic::set_hook(Box::new(|_| {}));
        Self {
            debugger,
            on_progress,
            shows_storage: false,
            is_custom: true,
            settings: Settings { exec: true, layouts: None },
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

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Nothing changes if the layout file cannot be read.
    pub fn change_settings(&mut self, settings: Settings) -> Result<(), Error> {
        self.process = Some(self.host(&settings)?);
        self.settings = settings;
        Ok(())
    }

    pub fn print_options(&self) -> PrintOptions {
        let is_custom = self.is_custom && self.settings.exec;
        PrintOptions { tags: true, ..PrintOptions::new().custom(is_custom) }
    }

    pub fn others_run(&self) -> bool {
        self.moment.is_some_and(|moment| moment.others_run)
    }

    /// Runs `work` on the inferior as it is now.
    pub fn at_stop<T>(&mut self, work: impl FnOnce(&Stop) -> Result<T, Error>) -> Result<T, Error> {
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
        let (debugger, on_progress) = (self.debugger.clone(), self.on_progress.clone());
        let options = (OpenOptions::from_env().exec(settings.exec))
            .on_progress(move |progress| on_progress(progress))
            .on_warning(move |warning| debugger.warn(&warning.0.spelled(Voice::Debugger)));
        let options = settings.layouts.iter().fold(options, OpenOptions::layouts);
        Ok(Process::hosted(self.debugger.clone(), &options)?)
    }
}
