//! The `mlir` commands: their help, their parsing and their completion.
//!
//! Options come first, and the rest of the line is the debugger's to evaluate, untouched.

use super::show;
use crate::api::debug::{Error, Kind, Request, Session};
use crate::api::output::printable;

pub struct Command {
    /// What follows `mlir`.
    pub name: &'static str,
    pub usage: &'static str,
    /// One line, then the details.
    pub help: &'static str,
    run: fn(&mut Session, &str) -> Result<(), Error>,
}

pub const COMMANDS: [Command; 13] = [
    Command {
        name: "where",
        usage: "",
        help: "Show the pass, pattern and op of the selected thread.",
        run: show::place,
    },
    Command {
        name: "list",
        usage: "[EXPR]",
        help: "Show the IR around an op, by default the one of `mlir where`.\n\
               Its %values and ^blocks can then be used as EXPR.",
        run: show::list,
    },
    Command {
        name: "diff",
        usage: "[EXPR]",
        help: "Show what changed in an op's function since it was last listed or diffed.",
        run: show::diff,
    },
    Command {
        name: "verify",
        usage: "[EXPR]",
        help: "Run MLIR's verifier on an op, by default the function of `mlir where`.\n\
               It runs in a confined copy of the program's memory.",
        run: show::verify,
    },
    Command {
        name: "break",
        usage: "pass|pattern|create|erase NAME | error [at FILE:LINE] [in @SYMBOL]",
        help: "Set a breakpoint on one of MLIR's events.\n  \
               pass NAME     Where the pass with this flag or class begins.\n  \
               pattern NAME  Where the pattern of this class or debug name is tried.\n  \
               create OP     Where an op of this name has been created.\n  \
               erase OP      Where one is about to be erased or destroyed.\n  \
               error         Where an error is reported.\n\
               `at` is the op's location, and `in` a symbol around it.",
        run: add_breakpoint,
    },
    Command {
        name: "watch",
        usage: "EXPR",
        help: "Stop when an op is changed, moved or erased.\n\
               A change stops the program at once if its word has a debug register, and\n\
               otherwise at MLIR's next event. Name a result to give its type the first one.",
        run: Session::add_watch,
    },
    Command {
        name: "dump",
        usage: "[--locs] [--elide N] [--generic|--custom] [EXPR]",
        help: "Print an op, block, region or any other handle in full.\n\
               EXPR is a handle, a 0x address, or a %value, ^block or @symbol; then any steps such\n\
               as .operands[0] or .parent. Without it, all top-level ops are printed.\n  \
               --locs     Print locations.\n  \
               --elide N  Elide constants of more than N elements.\n  \
               --generic  Use MLIR's generic form, whatever `mlir set form` says.\n  \
               --custom   Use each dialect's own assembly form, likewise.",
        run: dump,
    },
    Command {
        name: "parents",
        usage: "EXPR",
        help: "List the ops around an op, value, block or region, innermost first.",
        run: show::parents,
    },
    Command {
        name: "uses",
        usage: "EXPR",
        help: "List the uses of a value, of an op's results, or of a block.",
        run: show::uses,
    },
    Command {
        name: "roots",
        usage: "",
        help: "List the top-level and detached ops.\nThis searches the whole heap.",
        run: show::roots,
    },
    Command {
        name: "crash",
        usage: "",
        help: "Show why the program stopped, and each thread's pass, pattern and op.",
        run: show::crash,
    },
    Command {
        name: "check",
        usage: "[EXPR]",
        help: "Look for broken links and dangling values.\n\
               With EXPR, only the root around it is checked.",
        run: show::check,
    },
    Command {
        name: "set",
        usage: "form generic|custom | view text|storage | exec on|off | layouts FILE",
        help: "Change how MLIR is printed.\n  \
               form generic|custom  Print ops and values in MLIR's generic form, or as\n                     \
               `mlir list` does, which is the default.\n  \
               view text|storage  Print handles as MLIR, or as the C++ objects behind them.\n  \
               exec on|off        Whether a dialect's own printer may run, in a confined copy\n                     \
               of the program's memory.\n  \
               layouts FILE       Use a layout file, for an MLIR that irdump does not know.",
        run: set,
    },
];

const DUMP_OPTIONS: [&str; 4] = ["--custom", "--elide", "--generic", "--locs"];

/// What may stand at the end of a command line.
pub enum Completion {
    Words(Vec<&'static str>),
    Expression,
    File,
}

/// The names that may end the `arguments` of `mlir break`.
pub fn complete_event(session: &mut Session, arguments: &str) -> Vec<String> {
    let Some((kind, start)) = arguments.split_once(' ').filter(|it| !it.1.contains(' ')) else {
        return Vec::new();
    };
    session.event_names(kind).into_iter().filter(|name| name.starts_with(start)).collect()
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
            ("set", []) => &["exec", "form", "layouts", "view"],
            ("set", ["form"]) => &["custom", "generic"],
            ("break", []) => &["create", "erase", "error", "pass", "pattern"],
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
    let mut options = session.print_options();
    while arguments.starts_with("--") {
        let option;
        let is_end = |c: char| c == '=' || c.is_whitespace();
        (option, arguments) = arguments.split_once(is_end).unwrap_or((arguments, ""));
        arguments = arguments.trim_start();
        match option {
            "--locs" | "--mlir-print-debuginfo" => options.locations = true,
            "--generic" | "--mlir-print-op-generic" => options.custom = false,
            "--custom" if session.settings().exec => options.custom = true,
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
    show::dump(session, arguments, options)
}

fn add_breakpoint(session: &mut Session, arguments: &str) -> Result<(), Error> {
    session.add_breakpoint(parse_event(arguments).ok_or_else(|| usage("break"))?, arguments)
}

fn parse_event(arguments: &str) -> Option<Request> {
    let mut words = arguments.split_whitespace();
    let first = words.next()?;
    let kind = Kind::ALL.into_iter().find(|kind| kind.word() == first)?;
    let name = if kind == Kind::Error { "" } else { words.next()? };
    let name = printable(name.trim_matches('"').trim_start_matches('-'));
    let (mut at, mut within) = (None, None);
    while let Some(word) = words.next() {
        match (word, words.next()?) {
            ("at", place) if at.is_none() => {
                let (file, line) = place.rsplit_once(':')?;
                at = Some((file.into(), line.parse().ok()?));
            }
            ("in", symbol) if within.is_none() => {
                within = Some(symbol.trim_start_matches('@').into())
            }
            _ => return None,
        }
    }
    Some(Request { kind, name, at, within })
}

fn set(session: &mut Session, arguments: &str) -> Result<(), Error> {
    let mut settings = session.settings().clone();
    match first_word(arguments) {
        ("view", view @ ("text" | "storage")) => {
            session.shows_storage = view == "storage";
            return Ok(());
        }
        ("form", form @ ("generic" | "custom")) => {
            session.is_custom = form == "custom";
            return Ok(());
        }
        ("exec", exec @ ("on" | "off")) => settings.exec = exec == "on",
        ("layouts", file) if !file.is_empty() => {
            settings.layouts = Some(std::path::absolute(file.trim_matches('"'))?);
        }
        _ => return Err(usage("set")),
    }
    session.change_settings(settings)
}
