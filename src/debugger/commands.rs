//! The `mlir` commands: their help, their parsing and their completion.
//!
//! Options come first, and the rest of the line is the debugger's to evaluate, untouched.

use std::io::{self, LineWriter, Write};

use super::children::handle_of;
use super::{Debugger, Error, Session, relations};
use crate::discover::looks_freed;
use crate::ir::{Handle, Referent};
use crate::layout::Access;
use crate::target::Addr;
use crate::{Object, Operation, PrintOptions, Roots, Stop};

pub struct Command {
    /// What follows `mlir`.
    pub name: &'static str,
    pub usage: &'static str,
    /// One line, then the details.
    pub help: &'static str,
    run: fn(&mut Session, &str) -> Result<(), Error>,
}

pub const COMMANDS: [Command; 7] = [
    Command {
        name: "dump",
        usage: "[--locs] [--elide N] [--custom] [EXPR]",
        help: "Print an op, block, region or any other handle in full.\n\
               EXPR is a handle, or the 0x address of an MLIR object. Without it, all top-level\n\
               ops are printed.\n  \
               --locs     Print locations.\n  \
               --elide N  Elide constants of more than N elements.\n  \
               --custom   Use each dialect's own assembly form, as plain mlir-opt does.",
        run: dump,
    },
    Command {
        name: "parents",
        usage: "EXPR",
        help: "List the ops around an op, value, block or region, innermost first.",
        run: parents,
    },
    Command {
        name: "uses",
        usage: "EXPR",
        help: "List the uses of a value, of an op's results, or of a block.",
        run: uses,
    },
    Command {
        name: "roots",
        usage: "",
        help: "List the top-level and detached ops.\nThis searches the whole heap.",
        run: roots,
    },
    Command {
        name: "crash",
        usage: "",
        help: "Show why the program stopped, and each thread's pass, pattern and op.",
        run: crash,
    },
    Command {
        name: "check",
        usage: "[EXPR]",
        help: "Look for broken links and dangling values.\n\
               With EXPR, only the root around it is checked.",
        run: check,
    },
    Command {
        name: "set",
        usage: "view text|storage | exec on|off | layouts FILE",
        help: "Change how MLIR is printed.\n  \
               view text|storage  Print handles as MLIR, or as the C++ objects behind them.\n  \
               exec on|off        Whether a dialect's own printer may run, in a confined copy\n                     \
               of the program's memory.\n  \
               layouts FILE       Use a layout file, for an MLIR that irdump does not know.",
        run: set,
    },
];

const DUMP_OPTIONS: [&str; 3] = ["--custom", "--elide", "--locs"];

/// What may stand at the end of a command line.
pub enum Completion {
    Words(Vec<&'static str>),
    Expression,
    File,
}

impl Command {
    pub fn named(name: &str) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.name == name)
    }

    pub fn run(&self, session: &mut Session, arguments: &str) -> Result<(), Error> {
        let arguments = arguments.trim();
        let is_misused = match self.usage {
            "" => !arguments.is_empty(),
            "EXPR" => arguments.is_empty(),
            _ => false,
        };
        if is_misused { Err(usage(self.name)) } else { (self.run)(session, arguments) }
    }

    /// Completes the last word of `arguments`, which is empty after a space.
    pub fn complete(&self, arguments: &str) -> Completion {
        let (before, last) = arguments.rsplit_once(' ').unwrap_or(("", arguments));
        let words: &[&str] = match (self.name, &before.split_whitespace().collect::<Vec<_>>()[..]) {
            ("set", []) => &["exec", "layouts", "view"],
            ("set", ["view"]) => &["storage", "text"],
            ("set", ["exec"]) => &["off", "on"],
            ("set", ["layouts"]) => return Completion::File,
            ("dump", _) if last.starts_with('-') => &DUMP_OPTIONS,
            ("dump", [.., "--elide"]) => &[],
            _ if self.usage.contains("EXPR") => return Completion::Expression,
            _ => &[],
        };
        Completion::Words(words.iter().copied().filter(|word| word.starts_with(last)).collect())
    }
}

fn usage(name: &str) -> Error {
    let arguments = Command::named(name).map_or("", |command| command.usage);
    Error(format!("usage: mlir {name} {arguments}").trim_end().into())
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn dump(session: &mut Session, mut arguments: &str) -> Result<(), Error> {
    let mut options = PrintOptions::new();
    while arguments.starts_with("--") {
        let option;
        let is_end = |c: char| c == '=' || c.is_whitespace();
        (option, arguments) = arguments.split_once(is_end).unwrap_or((arguments, ""));
        arguments = arguments.trim_start();
        match option {
            "--locs" | "--mlir-print-debuginfo" => options.locations = true,
            "--custom" if session.settings.exec => options.custom = true,
            "--custom" => {
                return Err(Error::of("--custom runs the dialects' printers; `mlir set exec on`"));
            }
            "--elide" | "--mlir-elide-elementsattrs-if-larger" => {
                let count;
                (count, arguments) = first_word(arguments);
                options.elide = Some(count.parse().map_err(|_| usage("dump"))?);
            }
            _ => return Err(usage("dump")),
        }
    }
    if arguments.split_whitespace().any(|word| DUMP_OPTIONS.iter().any(|it| word.starts_with(it))) {
        return Err(usage("dump"));
    }
    let handle = session.evaluate_any(arguments)?;
    session.print(|stop, out| {
        let Some(handle) = handle else {
            return Ok(stop.print_all(stop.roots(Roots::Main)?, options, out).map(drop)?);
        };
        let object = Object::held(stop, Addr::NULL, handle);
        if object.as_operation().is_some_and(|op| looks_freed(op.inner)) {
            writeln!(out, "// irdump: this op looks freed; what follows is what is left of it")?;
        }
        Ok(stop.print(object, options, out).map(drop)?)
    })
}

fn parents(session: &mut Session, expression: &str) -> Result<(), Error> {
    let handle = session.evaluate(expression)?;
    session.print(|stop, out| {
        let op =
            relations::operation_of(stop.snapshot().referent(handle)).map_err(about(expression))?;
        Ok(relations::parents(op, stop.renderer(), out)?)
    })
}

fn uses(session: &mut Session, expression: &str) -> Result<(), Error> {
    let handle = session.evaluate(expression)?;
    session.print(|stop, out| {
        let listed = match stop.snapshot().referent(handle) {
            Referent::Broken(damage) => return Err(about(expression)(Error::of(damage))),
            referent => {
                referent.entity().and_then(|entity| relations::uses(entity, stop.renderer(), out))
            }
        };
        Ok(listed.ok_or_else(|| about(expression)(Error::of("not a value, op or block")))??)
    })
}

fn roots(session: &mut Session, _: &str) -> Result<(), Error> {
    session.print(|stop, out| Ok(write!(out, "{}", stop.describe_roots()?)?))
}

fn crash(session: &mut Session, _: &str) -> Result<(), Error> {
    session.print(|stop, out| match stop.snapshot().target().threads() {
        [] => Err(Error::of("no thread is stopped; interrupt the program first")),
        _ => Ok(write!(out, "{}", stop.crash())?),
    })
}

fn check(session: &mut Session, expression: &str) -> Result<(), Error> {
    let handle = session.evaluate_any(expression)?;
    session.print(|stop, out| {
        let roots = match handle.map(|handle| stop.snapshot().referent(handle)) {
            Some(referent) => {
                let op = relations::operation_of(referent).map_err(about(expression))?;
                op.ancestors().last().map(|root| Operation::new(stop, root)).into_iter().collect()
            }
            None => stop.roots(Roots::Main)?,
        };
        Ok(write!(out, "{}", stop.check(&roots, PrintOptions::new())?)?)
    })
}

fn set(session: &mut Session, arguments: &str) -> Result<(), Error> {
    let mut settings = session.settings.clone();
    match first_word(arguments) {
        ("view", view @ ("text" | "storage")) => {
            session.settings.shows_storage = view == "storage";
            return Ok(());
        }
        ("exec", exec @ ("on" | "off")) => settings.exec = exec == "on",
        ("layouts", file) if !file.is_empty() => {
            settings.layouts = Some(std::path::absolute(file.trim_matches('"'))?);
        }
        _ => return Err(usage("set")),
    }
    session.process = Some(session.host(&settings)?);
    session.settings = settings;
    Ok(())
}

fn about(expression: &str) -> impl Fn(Error) -> Error {
    move |error| Error(format!("{expression}: {error}"))
}

impl Session {
    /// This must come before the stop is entered: the user's expression may run the target.
    fn evaluate(&mut self, expression: &str) -> Result<Handle, Error> {
        if let Some(element) = self.element(expression) {
            return Ok(element);
        }
        self.debugger.evaluate(expression)?.ok_or_else(|| {
            Error(format!("{expression} is not an MLIR handle, nor the address of an MLIR object"))
        })
    }

    /// `list[3]`, for which the debugger would have to call `operator[]`.
    fn element(&mut self, expression: &str) -> Option<Handle> {
        let (list, index) = expression.strip_suffix(']')?.rsplit_once('[')?;
        // Anything but a variable may have effects, and must be evaluated only once.
        let is_path =
            list.replace("->", ".").chars().all(|c| c.is_alphanumeric() || "_.:".contains(c));
        let index = index.parse().ok().filter(|_| is_path)?;
        let list = self.debugger.evaluate(list).ok()??;
        let element = |stop: &Stop| match stop.snapshot().referent(list) {
            Referent::List(mut items) if list.class.access == Access::Words => {
                Ok(items.nth(index).as_ref().and_then(handle_of))
            }
            _ => Ok(None),
        };
        self.at_stop(element).ok()?
    }

    fn evaluate_any(&mut self, expression: &str) -> Result<Option<Handle>, Error> {
        (!expression.is_empty()).then(|| self.evaluate(expression)).transpose()
    }

    fn print(
        &mut self,
        work: impl FnOnce(&Stop, &mut Output) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let debugger = self.debugger.clone();
        self.at_stop(|stop| {
            let mut out = LineWriter::new(Console { debugger: &*debugger, partial: Vec::new() });
            work(stop, &mut out)?;
            Ok(out.flush()?)
        })
    }
}

type Output<'a> = LineWriter<Console<'a>>;

/// The debugger's output, which takes whole characters only.
struct Console<'a> {
    debugger: &'a dyn Debugger,
    partial: Vec<u8>,
}

impl Write for Console<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.debugger.interrupted() {
            return Err(io::Error::other("interrupted"));
        }
        self.partial.extend_from_slice(bytes);
        let whole = match str::from_utf8(&self.partial) {
            Err(cut) if cut.error_len().is_none() => cut.valid_up_to(),
            _ => self.partial.len(),
        };
        self.debugger.write(&String::from_utf8_lossy(self.partial.drain(..whole).as_slice()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::of(error)
    }
}
