//! The test that a process is running, and whether that expects it to fail.
//!
//! pytest and lit name the test in the environment. What a test expects is read from its source:
//! a `with pytest.raises` around a Python frame, or a `not` on the RUN line. `not` may also be a
//! process of its own.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::debuginfo::Program;
use crate::escape::{printable, printable_path};
use crate::runtime::python::PythonFrame;
use crate::target::live::procfs::{self, Status};

const PYTEST: &str = "PYTEST_CURRENT_TEST";
const LIT: &str = "LIT_CURRENT_TESTCASE";
const MAX_SOURCE: u64 = 16 << 20;
const MAX_ANCESTORS: usize = 64;

static RAISES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(async\s+)?with\b.*\b(raises|assertRaises\w*)\(").expect("it is a constant")
});

#[derive(Clone, Default)]
pub struct TestCase {
    /// pytest's node id, or lit's name for the test.
    pub name: Option<String>,
    pub expects_failure: bool,
}

impl TestCase {
    /// Of a process that is held, whose Python has these `frames`.
    pub fn of(pid: u32, program: &Program, frames: &[PythonFrame]) -> Self {
        let tid = program.target().threads().first().map_or(pid, |it| it.tid);
        let directory = procfs::path(tid, "cwd");
        let own = std::process::id();
        let ancestors = std::iter::successors(Some(pid), |&it| Some(Status::of(it)?.parent));
        let ancestors = ancestors.skip(1).take(MAX_ANCESTORS).take_while(|&it| it != own && it > 1);
        let ancestors: Vec<_> = ancestors.map(|it| procfs::read(it, "cmdline")).collect();
        let has_ancestor = |words: usize, names: &[&str]| {
            let mut all = ancestors.iter().flat_map(|it| it.split(|&byte| byte == 0).take(words));
            all.any(|word| names.iter().any(|name| file_name(word) == name.as_bytes()))
        };
        let (pytest, lit) = (variable(program, PYTEST), variable(program, LIT));
        let command = &program.target().process().command_line;
        let is_lits = lit.is_some() || has_ancestor(3, &["lit", "lit.py", "llvm-lit"]);
        let script = if is_lits { lit_script(tid, &directory, command) } else { None };

        let expects_failure = has_ancestor(1, &["not"])
            || script.as_ref().is_some_and(|(_, text)| is_negated(text, command))
            || frames.iter().any(|frame| expects_exception(&directory, frame));
        // It ends in the phase, such as ` (call)`.
        let pytest = pytest.map(|it| it.rsplit_once(" (").map_or(&*it, |it| it.0).to_owned());
        let name = pytest.or(lit).or(script.map(|(path, _)| printable_path(&path)));
        Self { name, expects_failure }
    }
}

fn file_name(word: &[u8]) -> &[u8] {
    word.rsplit(|&byte| byte == b'/').next().unwrap_or(word)
}

/// As the process has it now, escaped. `None` if irdump has the same, and so runs within the test.
fn variable(program: &Program, name: &str) -> Option<String> {
    const MAX_VARIABLES: u64 = 4096;
    let target = program.target();
    let environ = target.modules().iter().find_map(|it| program.exported_by(it, "__environ"))?;
    let first = target.pointer(environ.addr).ok()?;
    let entries =
        (0..MAX_VARIABLES).map_while(|it| target.pointer(first + it * 8).ok()?.non_null());
    let value = entries.filter_map(|at| target.c_string(at, 1024).ok()).find_map(|entry| {
        Some(entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?.to_vec())
    })?;
    (std::env::var_os(name).as_deref() != Some(OsStr::from_bytes(&value))).then(|| printable(value))
}

fn source(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_SOURCE)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

/// The argument or standard input that has RUN lines, with its text.
fn lit_script(tid: u32, directory: &Path, command: &[Vec<u8>]) -> Option<(PathBuf, String)> {
    let words = command.iter().skip(1).map(|word| PathBuf::from(OsStr::from_bytes(word)));
    words.chain(procfs::path(tid, "fd/0").read_link()).find_map(|path| {
        let text = source(&directory.join(&path)).filter(|text| text.contains("RUN:"))?;
        Some((path, text))
    })
}

/// Whether each of the RUN commands that fit `command` best has a `not`. lit does that one itself.
fn is_negated(script: &str, command: &[Vec<u8>]) -> bool {
    let lines = script.lines().filter_map(|line| Some(line.split_once("RUN:")?.1.trim_end()));
    let text: String =
        lines.map(|it| it.strip_suffix('\\').map_or(format!("{it};"), String::from)).collect();
    let tool = file_name(command.first().map_or(&[], Vec::as_slice));
    let fit = |piece: &str| {
        let words = shlex::split(piece)?;
        let start = words.iter().position(|word| file_name(word.as_bytes()) == tool)?;
        let flags = words[start..].iter().filter(|it| it.starts_with('-') && !it.contains('%'));
        let is_given = |flag: &String| command.iter().any(|word| word == flag.as_bytes());
        let is_plain = !words[..start].iter().any(|word| word == "not");
        flags.clone().all(is_given).then(|| (flags.count(), is_plain))
    };
    let best = text.split(['|', ';']).flat_map(|it| it.split("&&")).filter_map(fit).max();
    script.lines().any(|line| line.trim_end().ends_with("XFAIL: *"))
        || best.is_some_and(|(_, is_plain)| !is_plain)
}

fn expects_exception(directory: &Path, frame: &PythonFrame) -> bool {
    let is_inside =
        |text: String| frame.line.is_some_and(|line| is_in_raises(&text, line as usize));
    ["raises", "assertRaises", "assertRaisesRegex"].contains(&&*frame.function)
        || source(&directory.join(&frame.file)).is_some_and(is_inside)
}

/// Whether the line, counted from 1, lies in a `with` of its function that expects an exception.
fn is_in_raises(text: &str, line: usize) -> bool {
    let mut depth = usize::MAX;
    for line in text.lines().take(line).collect::<Vec<_>>().into_iter().rev() {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        if code.is_empty() || code.starts_with(['#', ')', ']']) || indent >= depth {
            continue;
        }
        if RAISES.is_match(line) {
            return true;
        }
        if code.starts_with("def ") || code.starts_with("async def ") {
            return false;
        }
        depth = indent;
    }
    false
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_inside_the_with_is_expected() {
        let text = "def t():\n  with pytest.raises(\n    E\n  ):\n    if x:\n      f()\n  g()\n  \
                    with self.assertRaises(E): h()\n  i()";
        let inside: Vec<_> = (5..=9).filter(|&line| super::is_in_raises(text, line)).collect();
        assert_eq!(inside, [5, 6, 8]);
    }

    #[test]
    fn the_run_line_with_the_same_flags_decides() {
        let script =
            "// RUN: opt %s -a | FileCheck %s\n// RUN: not opt %s -a \\\n// RUN:  -b='x y' 2>&1";
        let is_negated = |words: &[&str]| {
            super::is_negated(script, &words.iter().map(|&it| it.into()).collect::<Vec<_>>())
        };
        assert!(is_negated(&["/bin/opt", "in", "-a", "-b=x y"]));
        assert!(!is_negated(&["/bin/opt", "in", "-a"]) && !is_negated(&["other", "-a", "-b=x y"]));
    }
}
