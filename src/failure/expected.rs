//! The errors that a test expects, which `--verify-diagnostics` takes for no failure.
//!
//! This follows `SourceMgrDiagnosticVerifierHandler`: an error is expected if the file that its
//! location names has an `expected-error` for its line, whose text the message holds.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use memchr::memmem;
use regex_lite::Regex;
use rustc_hash::FxHashMap;

use crate::escape::printable;
use crate::events::Follower;
use crate::ir::{Diagnostic, Location};
use crate::print::{Fidelity, Line, Options, Renderer};
use crate::target::live::procfs;
use crate::target::{Addr, Target};
use crate::triage::CommandLine;

const FLAG: &str = "verify-diagnostics";
const STDIN: &str = "<stdin>";
const MARKER: &str = "// -----";

static DESIGNATOR: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"expected-(error|note|remark|warning)(-re)? *(?:@([+-][0-9]+|above|below|unknown))? *\{\{(.*)\}\}$";
    Regex::new(pattern).expect("the pattern is a constant")
});
/// What a chunk is called in the releases that count its lines from its own start.
static CHUNK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^within split at (.*):([0-9]+) offset $").expect("the pattern is a constant")
});

/// Those of a process that verifies its diagnostics.
pub struct Expected {
    /// With `only-expected`, no error fails the test.
    accepts_all: bool,
    marker: String,
    /// The words of the command line that may name its input.
    inputs: Vec<String>,
    /// By name. `None` for one that cannot be read.
    files: FxHashMap<String, Option<Vec<String>>>,
    buffers: FxHashMap<String, Expectations>,
}

/// By line. Those for errors with no position are under `None`.
type Expectations = FxHashMap<Option<i64>, Vec<Regex>>;

impl Expected {
    /// Of the process that has stopped. `None` if it verifies nothing.
    pub fn of(follower: &mut Follower) -> Option<Self> {
        let command = CommandLine::parse(&follower.view()?.target().process().command_line);
        let marker = command.value("split-input-file").filter(|it| !it.is_empty());
        let inputs =
            command.inputs(&[], true).into_iter().map(|path| path.to_string_lossy().into_owned());
        command.switch(FLAG)?.then(|| Self {
            accepts_all: command.value(FLAG) == Some(b"only-expected"),
            marker: marker.map_or(MARKER.into(), |it| String::from_utf8_lossy(it).into()),
            inputs: inputs.chain([STDIN.into()]).collect(),
            files: FxHashMap::default(),
            buffers: FxHashMap::default(),
        })
    }

    pub fn has(&mut self, follower: &mut Follower, error: &Diagnostic, exec: bool) -> bool {
        if self.accepts_all {
            return true;
        }
        let Some((program, here)) = follower.view().zip(follower.here().cloned()) else {
            return false;
        };
        let snapshot = follower.snapshot(here.pid, program.shared_target());
        let cx = snapshot.context_of_storage(error.location);
        follower.keep_layouts(here.pid, &snapshot);
        let position = cx.and_then(|cx| Location::new(cx, error.location).position());
        let name = position.and_then(|it| it.filename.as_string().ok());
        let (target, tid) = (program.target(), here.thread.tid);
        let name = match name {
            Some(name) => Some(String::from_utf8_lossy(&name).into_owned()),
            None => {
                self.inputs.clone().into_iter().find(|it| self.lines(target, tid, it).is_some())
            }
        };
        let Some(name) = name else { return false };
        let line = position.map(|it| i64::from(it.start.0));
        let Some(patterns) = self.expectations(target, tid, &name).get(&line) else { return false };
        let message =
            |exec| Renderer::new(Options { exec, ..Options::default() }).diagnostic_in(cx, error);
        let is_matched = |line: &Line| patterns.iter().any(|it| it.is_match(&line.text));
        // Most messages need no dialect's printer. What stays behind a mark may be anything.
        let plain = message(false);
        is_matched(&plain)
            || plain.fidelity != Fidelity::Exact && (!exec || is_matched(&message(true)))
    }

    fn expectations(&mut self, target: &dyn Target, tid: u32, buffer: &str) -> &Expectations {
        if !self.buffers.contains_key(buffer) {
            let marker = self.marker.clone();
            let chunk = CHUNK.captures(buffer);
            let file = chunk.as_ref().map_or(buffer, |it| &it[1]);
            let mut lines = self.lines(target, tid, file).unwrap_or_default();
            if let Some(first) = chunk.as_ref().and_then(|it| it[2].parse::<usize>().ok()) {
                lines = lines.get(first.saturating_sub(1)..).unwrap_or_default();
                let len = lines.iter().skip(1).position(|line| line.contains(&marker));
                lines = &lines[..len.map_or(lines.len(), |len| len + 2)];
            }
            let expectations = parse(lines);
            self.buffers.insert(buffer.into(), expectations);
        }
        &self.buffers[buffer]
    }

    fn lines(&mut self, target: &dyn Target, tid: u32, name: &str) -> Option<&[String]> {
        let is_input = self.inputs.iter().any(|it| it == name);
        let read = || {
            // Under these names each process has its own.
            let own = name.strip_prefix("/dev/fd/").or(name.strip_prefix("/proc/self/fd/"));
            let path = match own.or([STDIN, "/dev/stdin"].contains(&name).then_some("0")) {
                Some(descriptor) => procfs::path(tid, "fd").join(descriptor),
                None => procfs::path(tid, "cwd").join(OsStr::from_bytes(name.as_bytes())),
            };
            let text = match path.metadata() {
                Ok(file) if file.is_file() => std::fs::read(path).ok(),
                _ if is_input => buffer_in_memory(target, name),
                _ => None,
            };
            if text.is_none() {
                log::info!("no expectations can be read from {}", printable(name));
            }
            Some(String::from_utf8_lossy(&text?).split('\n').map(String::from).collect())
        };
        self.files.entry(name.into()).or_insert_with(read).as_deref()
    }
}

/// The text of the `llvm::MemoryBuffer` of this name, for an input that was a pipe. One allocation
/// holds the object with the text's start and end, then the name, and then the text.
fn buffer_in_memory(target: &dyn Target, name: &str) -> Option<Vec<u8>> {
    const ALIGNMENT: u64 = 64;
    let needle = [name.as_bytes(), b"\0"].concat();
    let text_after = |at: Addr| {
        // Later releases put the name's length before it.
        [at - 16, at - 24].into_iter().find_map(|span| {
            let (start, end) = (target.pointer(span).ok()?, target.pointer(span + 8).ok()?);
            let is_mapped =
                target.mapping_at(start).is_some_and(|it| (start..it.range.end).contains(&end));
            let follows = start - (at + needle.len() as u64) < ALIGNMENT;
            (follows && is_mapped && target.array(end) == Ok([0])).then_some(())?;
            Some(target.bytes(start, (end - start) as usize).ok()?.into_owned())
        })
    };
    let mut text = None;
    for mapping in target.mappings().iter().filter(|it| it.writable && it.file.is_none()) {
        target.scan(mapping.range.clone(), &mut |at, bytes| {
            text =
                memmem::find_iter(bytes, &needle).find_map(|found| text_after(at + found as u64));
            text.is_none()
        });
        if text.is_some() {
            break;
        }
    }
    text
}

fn parse(lines: &[String]) -> Expectations {
    let designators: Vec<_> = lines
        .iter()
        .map(|line| line.contains("expected-").then(|| DESIGNATOR.captures(line.trim_end()))?)
        .collect();
    let mut expectations = Expectations::default();
    for (index, found) in designators.iter().enumerate() {
        let Some(found) = found.as_ref().filter(|it| &it[1] == "error") else { continue };
        let is_plain = |other: &usize| designators[*other].is_none();
        let own = index as i64;
        let target = match found.get(3).map(|it| it.as_str()) {
            None => Some(own),
            Some("unknown") => None,
            Some("above") => Some((0..index).rfind(is_plain).unwrap_or(0) as i64),
            Some("below") => {
                Some((index..lines.len()).find(is_plain).unwrap_or(lines.len() - 1) as i64)
            }
            Some(offset) => Some(own + i64::from(offset.parse::<i32>().unwrap_or(0))),
        };
        let patterns = expectations.entry(target.map(|index| index + 1)).or_default();
        patterns.extend(pattern(&found[4], found.get(2).is_some()));
    }
    expectations
}

/// For a message that has been escaped.
fn pattern(text: &str, has_expressions: bool) -> Option<Regex> {
    let literal = |text: &str| regex_lite::escape(&printable(text));
    let (mut whole, mut rest) = (String::from("(?s)"), text);
    while let Some((before, after)) = rest.split_once("{{").filter(|_| has_expressions) {
        let (expression, after) = after.split_once("}}")?;
        // POSIX allows a few things that this library does not, such as a `{` that starts no count.
        let expression = if Regex::new(expression).is_ok() { expression } else { ".*" };
        whole += &format!("{}({expression})", literal(before));
        rest = after;
    }
    // A message is rendered without the spaces at its end.
    let last = rest.trim_end();
    let spaces = &rest[last.len()..];
    Regex::new(&format!("{whole}{}(?:{spaces}|$)", literal(last))).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn places_each_kind_of_designator() {
        let input = "a // expected-error {{no {a}}}\n\
                     // expected-error @above {{up}}\n\
                     b\n\
                     // expected-error-re@below {{x {{[0-9]+}} (y)}}\n\
                     // expected-note @+1 {{n}}\n\
                     c\n\
                     // expected-error @-1 {{back}}\n\
                     // expected-error @unknown {{nowhere}}";
        let all = super::parse(&input.lines().map(String::from).collect::<Vec<_>>());
        let expects = |line, text| all[&line].iter().any(|it| it.is_match(text));
        assert!(expects(Some(1), "is no {a}") && expects(Some(1), "up"));
        assert!(expects(Some(6), "x 12 (y)") && expects(Some(6), "back"));
        assert!(!expects(Some(6), "x z (y)") && !expects(Some(6), "n"));
        assert!(expects(None, "nowhere"));
        assert_eq!(all.len(), 3);
    }
}
