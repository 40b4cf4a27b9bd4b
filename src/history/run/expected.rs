//! The errors that a test expects, which `--verify-diagnostics` takes for no failure.

use crate::history::follow::Follower;
use crate::ir::Diagnostic;
use crate::print::{Options, Renderer};
use crate::report::CommandLine;
use crate::target::live::procfs;

/// For each `expected-error` of a tool's input, the words that a message must hold.
#[derive(Default)]
pub struct Expected(Vec<Vec<String>>);

impl Expected {
    /// Of the process that has stopped.
    pub fn read(follower: &mut Follower) -> Option<Self> {
        let tid = follower.here()?.thread.tid;
        let command = CommandLine::parse(&follower.view()?.target().process().command_line);
        command.value("verify-diagnostics")?;
        let files = command.paths().map(|path| procfs::path(tid, "cwd").join(path));
        let input = files.rev().chain([procfs::path(tid, "fd/0")]).find(|path| path.is_file())?;
        Some(Self::parse(&String::from_utf8_lossy(&std::fs::read(input).ok()?)))
    }

    /// Of a regular expression, only the plain text around its `{{...}}` parts is kept.
    fn parse(input: &str) -> Self {
        let expectation = |line: &str| {
            let (kind, text) = line.split_once("expected-error")?.1.split_once("{{")?;
            let text = text.rsplit_once("}}")?.0;
            Some(match kind.starts_with("-re") {
                true => text
                    .split("{{")
                    .filter_map(|it| it.rsplit("}}").next())
                    .map(String::from)
                    .collect(),
                false => vec![text.into()],
            })
        };
        Self(input.lines().filter_map(expectation).collect())
    }

    pub fn has(&self, follower: &mut Follower, pid: u32, error: &Diagnostic, exec: bool) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let (snapshot, renderer) =
            (follower.hold(pid), Renderer::new(Options { exec, ..Options::default() }));
        let message =
            snapshot.context_of_storage(error.location).map(|cx| renderer.diagnostic(cx, error));
        message.is_some_and(|text| {
            self.0.iter().any(|parts| parts.iter().all(|part| text.contains(part)))
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_plain_texts_and_the_plain_parts_of_expressions() {
        let input = "// expected-error @+1 {{no {a}}}\n// expected-note {{n}}\nx // expected-error-re {{a {{.*}} b}}";
        assert_eq!(super::Expected::parse(input).0, [vec!["no {a}"], vec!["a ", " b"]]);
    }
}
