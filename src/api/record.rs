//! Runs a compiler, and records its history.

use std::fs::File;
use std::io;
use std::path::Path;

use super::{Error, ErrorKind, OpenOptions, PrintOptions, Result, Run};
use crate::escape::{printable, printable_path};
use crate::history::record::{Loss, Output, Recorder};
use crate::history::run::Outcome;
use crate::history::trace::{Ending, Recording, Trace};
use crate::print::{self, count};

/// What [`Run::trace`] records.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TraceOptions(Recording);

impl TraceOptions {
    /// Every pass, in each dialect's own form, without patterns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether each pattern and fold that is tried is recorded, and which one makes each op. Each
    /// of those then stops the compiler.
    pub fn patterns(self, patterns: bool) -> Self {
        Self(Recording { patterns, ..self.0 })
    }

    /// Whether the IR is in generic form.
    pub fn generic(self, generic: bool) -> Self {
        Self(Recording { generic, ..self.0 })
    }

    /// Adds a pass, by its argument or its class, to the only ones that are recorded.
    pub fn only(mut self, pass: impl Into<String>) -> Self {
        self.0.only.push(pass.into());
        self
    }

    /// Records only the IR of the op that defines this symbol, and only the steps that have it.
    pub fn symbol(self, name: impl Into<String>) -> Self {
        Self(Recording { symbol: Some(name.into()), ..self.0 })
    }
}

impl Run {
    /// Runs the command to its end, and writes its history to `path`, which
    /// [`Trace::open`](crate::trace::Trace::open) reads. A file that is there is replaced only if it
    /// is a trace. If writing fails midway, the command still finishes, and [`Outcome::unsaved`]
    /// says what was lost.
    pub fn trace(
        self,
        path: impl AsRef<Path>,
        what: &TraceOptions,
        options: &OpenOptions,
    ) -> Result<Outcome> {
        let (path, name) = (path.as_ref(), printable_path(path.as_ref()));
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let recording = Recording {
            irdump: env!("CARGO_PKG_VERSION").into(),
            command: words.map(|word| printable(word.as_encoded_bytes())).collect(),
            generic: what.0.generic || options.no_exec,
            ..what.0.clone()
        };
        let unwritable =
            |why: String| Error::new(ErrorKind::Open, format!("cannot write {name}: {why}"));
        let has_content = path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        if has_content && !Trace::is_trace(path) {
            return Err(unwritable(
                "it exists, and is not a trace; remove it, or name another file".into(),
            ));
        }
        // It is emptied only once the command has started, so a mistyped one costs no trace.
        let existed = path.exists();
        let file = File::options().write(true).create(true).truncate(false).open(path);
        let file = file.map_err(|error| unwritable(error.to_string()))?;
        let output =
            Output::new(file, recording.clone()).map_err(|error| unwritable(error.to_string()))?;

        let PrintOptions { locations, elide, .. } = self.print;
        let print =
            print::Options { locations, elide, custom: !recording.generic, exec: !options.no_exec };
        let recorder = || Recorder::new(output, recording, print);
        let (mut outcome, unended) =
            self.execute_with(options, recorder, Recorder::finish).inspect_err(|_| {
                if !existed {
                    let _ = std::fs::remove_file(path);
                }
            })?;
        unended.warnings.iter().for_each(|warning| options.warn(warning.into()));
        let ending = Ending {
            status: outcome.exit_status(),
            report: outcome.report.as_ref().map(ToString::to_string),
            report_json: outcome
                .report
                .as_ref()
                .and_then(|report| serde_json::to_value(report).ok()),
        };
        match unended.end(ending) {
            Ok(0) if what.0.only.is_empty() && what.0.symbol.is_none() => {
                options
                    .warn(format!("{name} has no steps: no pass of MLIR's was seen to run").into());
            }
            Ok(0) => {
                options.warn(format!("{name} has no steps: none had that pass or symbol").into())
            }
            Ok(_) => {}
            Err(Loss { error, written, lost }) => {
                let (written, lost) = (count(written, "step"), count(lost, "later step"));
                let why = format!(
                    "cannot write all of {name}: {error}; it has {written}, and lacks {lost} and its end"
                );
                outcome.unsaved = Some(io::Error::new(error.kind(), why));
            }
        }
        Ok(outcome)
    }
}
