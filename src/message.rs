//! Errors and warnings that name their cure, in the words of whichever front end shows them.
//!
//! A layer that lacks a file knows that a sysroot would help, but not whether its user would
//! type `--sysroot` or `sysroot=`. So it puts a [`Term`] in its message.

use std::fmt;

/// Who is speaking to the user.
#[derive(Clone, Copy)]
pub enum Voice {
    Library,
    Command,
    Python,
    Debugger,
}

/// An option or a call that a message points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    Exe,
    Sysroot,
    DebugDir,
    Layouts,
    IgnoreBuildIds,
    Attach,
    Output,
    Print,
    Stats,
    Info,
    NoExec,
    Roots,
    /// How to get at MLIR's internal modules, as a whole clause.
    All,
    Symbols,
    Opt,
}

impl Term {
    fn spelled(self, voice: Voice) -> &'static str {
        let words = match self {
            Self::Exe => ["`OpenOptions::exe`", "--exe", "`exe`", "`file`"],
            Self::Sysroot => ["`OpenOptions::sysroot`", "--sysroot", "`sysroot`", "a sysroot"],
            Self::DebugDir => {
                ["`OpenOptions::debug_dir`", "--debug-dir", "`debug_dirs`", "`irdump --debug-dir`"]
            }
            Self::Layouts => {
                ["`OpenOptions::layouts`", "--layouts", "`layouts`", "`mlir set layouts`"]
            }
            Self::IgnoreBuildIds => {
                ["`OpenOptions::ignore_build_ids`", "--ignore-build-ids", "`ignore_build_ids`", ""]
            }
            Self::Opt => ["`Reduce::opt`", "--opt", "`opt`", "--opt"],
            Self::NoExec => ["`OpenOptions::exec`", "--no-exec", "no_exec", "`mlir set exec off`"],
            Self::Attach => ["`Process::attach`", "--pid", "`irdump.attach`", "`attach`"],
            Self::Output => ["another path", "-o", "another path", "another path"],
            Self::Print => ["`Stop::find`", "`irdump print`", "`irdump print`", "`print`"],
            Self::Stats => ["`Stop::stats`", "`irdump stats`", "`stats()`", "`irdump stats`"],
            Self::Info => ["`Stop::info`", "`irdump info`", "`irdump info`", "`irdump info`"],
            Self::Roots => ["`Roots::All`", "`irdump roots`", "`roots(all=True)`", "`mlir roots`"],
            Self::All => [
                "`Roots::All` has them",
                "--all prints them",
                "`roots(all=True)` has them",
                "`mlir roots` lists them",
            ],
            Self::Symbols => {
                ["`Operation::walk`", "`irdump CORE | grep sym_name`", "`walk()`", "`mlir dump`"]
            }
        };
        words[voice as usize]
    }
}

/// One line for the user, which says what is amiss and what would help.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    text: String,
    /// Each with its place in `text`, in order.
    terms: Vec<(usize, Term)>,
}

/// Joins strings, terms and messages into a [`Message`].
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        $crate::message::Message::default()$(.then($part))+
    };
}
pub(crate) use message;

impl Message {
    pub(crate) fn then(mut self, more: impl Into<Self>) -> Self {
        let Self { text, terms } = more.into();
        self.terms.extend(terms.into_iter().map(|(at, term)| (self.text.len() + at, term)));
        self.text.push_str(&text);
        self
    }

    /// Its text, which is safe for a terminal.
    pub(crate) fn spelled(&self, voice: Voice) -> String {
        let mut text = self.text.clone();
        for &(at, term) in self.terms.iter().rev() {
            text.insert_str(at, term.spelled(voice));
        }
        crate::escape::printable(text)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(Voice::Library))
    }
}

impl<T: AsRef<str>> From<T> for Message {
    fn from(text: T) -> Self {
        Self { text: text.as_ref().into(), terms: Vec::new() }
    }
}

impl From<Term> for Message {
    fn from(term: Term) -> Self {
        Self { text: String::new(), terms: vec![(0, term)] }
    }
}

#[cfg(test)]
mod tests {
    use super::{Term, Voice};

    #[test]
    fn each_front_end_names_its_own_options_and_a_path_is_left_alone() {
        let cure = message!["use ", Term::Exe, " or ", Term::Sysroot];
        let line = message!["no file --exe\n; ", cure];
        assert_eq!(line.spelled(Voice::Command), r"no file --exe\0A; use --exe or --sysroot");
        assert_eq!(line.spelled(Voice::Python), r"no file --exe\0A; use `exe` or `sysroot`");
    }
}
