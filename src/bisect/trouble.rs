//! The ways in which a run can fail besides the test's own verdict.
//!
//! Without a step that it needs, a compiler fails, and the test with it. That says nothing of the
//! fault. So a trial counts only if all that failed in it also failed when nothing was withheld.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustc_hash::FxHashMap;

use crate::escape::printable;
use crate::events::{Event, Follower, Listener, Wants};
use crate::ir::{Diagnostic, DiagnosticArgument};
use crate::target::live::{procfs, ptrace};

/// What LLVM's tools exit with when their reader has gone.
const BROKEN_PIPE: i32 = 74;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    /// The first words of an error, in a process or a pipeline that then failed.
    Error(String),
    Pipeline,
    Killed {
        program: String,
        signal: i32,
        is_compiler: bool,
    },
    Exited {
        program: String,
        code: i32,
        is_compiler: bool,
    },
}

/// Those of one run, or of all that withheld nothing.
#[derive(Clone, Default)]
pub struct Troubles {
    all: BTreeSet<Trouble>,
    /// How many pipelines began outside any other.
    pub pipelines: usize,
    pub has_mlir: bool,
}

impl Troubles {
    pub fn add(&mut self, other: &Self) {
        self.all.extend(other.all.iter().cloned());
        self.pipelines = self.pipelines.min(other.pipelines);
    }

    /// What went wrong here and not in the `usual` runs. When a test passes, programs such as `grep`
    /// may well fail anew, so then only compilers count.
    pub fn new_since(&self, usual: &Self, has_passed: bool) -> Option<String> {
        let describe = |trouble: &Trouble| match trouble {
            Trouble::Error(words) => Some(format!("a compiler failed with \"{words}...\"")),
            Trouble::Pipeline => Some("a pipeline failed".into()),
            Trouble::Killed { is_compiler: false, .. }
            | Trouble::Exited { is_compiler: false, .. }
                if has_passed =>
            {
                None
            }
            Trouble::Killed { program, .. } => Some(format!("{program} crashed")),
            Trouble::Exited { program, code, .. } => Some(format!("{program} exited with {code}")),
        };
        let has_stopped = !has_passed && self.pipelines < usual.pipelines;
        (self.all.difference(&usual.all).find_map(describe))
            .or_else(|| has_stopped.then(|| "the compilation stopped early".into()))
    }

    fn has_crash_of(&self, name: &str) -> bool {
        self.all.iter().any(|it| matches!(it, Trouble::Killed { program, .. } if program == name))
    }
}

pub struct TroubleWatch<'a> {
    pub found: Troubles,
    /// `None` while nothing is withheld.
    usual: Option<&'a Troubles>,
    /// By process.
    errors: FxHashMap<u32, BTreeSet<Trouble>>,
    programs: FxHashMap<u32, String>,
}

/// Without the names and numbers, which change with what is withheld.
fn first_words(error: &Diagnostic) -> String {
    const MAX_TEXTS: usize = 4;
    const MAX_LEN: usize = 60;
    let texts = error.arguments.iter().filter_map(|argument| match argument {
        DiagnosticArgument::String { text, .. } => Some(text),
        _ => None,
    });
    let bytes = texts.take(MAX_TEXTS).flatten().copied().filter(|it| !it.is_ascii_digit());
    printable(bytes.take(MAX_LEN).collect::<Vec<_>>().trim_ascii())
}

fn program_of(pid: u32) -> String {
    printable(procfs::read(pid, "comm").trim_ascii())
}

impl<'a> TroubleWatch<'a> {
    pub fn new(usual: Option<&'a Troubles>) -> Self {
        let (found, errors, programs) = Default::default();
        Self { found, usual, errors, programs }
    }

    fn ended(&mut self, pid: u32, status: ExitStatus, is_compiler: bool, is_test: bool) {
        let program = self.programs.remove(&pid).unwrap_or_else(|| "a program".into());
        let errors = self.errors.remove(&pid).unwrap_or_default();
        self.found.has_mlir |= is_compiler;
        let trouble = match (status.code(), status.signal()) {
            _ if is_test && !is_compiler => return,
            (Some(0 | BROKEN_PIPE), _) | (_, Some(libc::SIGPIPE)) | (None, None) => return,
            (Some(code), _) => Trouble::Exited { program, code, is_compiler },
            (_, Some(signal)) => Trouble::Killed { program, signal, is_compiler },
        };
        self.found.all.extend(errors.into_iter().chain([trouble]));
    }
}

impl Listener for TroubleWatch<'_> {
    fn wants(&self) -> Wants {
        Wants::default()
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        match (event, follower.here().map(|here| here.pid)) {
            (Event::Entered(call), _) => self.found.pipelines += usize::from(call.parent.is_none()),
            (Event::Left { call, end }, _)
                if call.parent.is_none() && end.as_ref().is_some_and(|it| !it.succeeded) =>
            {
                let errors = self.errors.remove(&call.pid).unwrap_or_default();
                self.found.all.extend(errors.into_iter().chain([Trouble::Pipeline]));
            }
            (Event::Error(error), Some(pid)) => {
                self.errors.entry(pid).or_default().insert(Trouble::Error(first_words(error)));
            }
            // A crash that withholding has caused is to leave no core.
            (Event::Fault { has_handler: false }, Some(pid))
                if self.usual.is_some_and(|usual| !usual.has_crash_of(&program_of(pid))) =>
            {
                ptrace::kill(pid, libc::SIGKILL)
            }
            (Event::ThreadEnding(status), Some(pid)) if !status.success() => {
                self.programs.entry(pid).or_insert_with(|| program_of(pid));
            }
            (&Event::Ended { pid, status, had_mlir, .. }, _) => {
                self.ended(pid, status, had_mlir, pid == follower.tracees.root())
            }
            _ => {}
        }
        Ok(())
    }
}
