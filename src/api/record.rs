//! Runs a compiler, and records its history.

use std::io;
use std::path::Path;

use super::{Error, ErrorKind, OpenOptions, PrintOptions, Result, Run};
use crate::escape::{printable, printable_path};
use crate::failure::Outcome;
use crate::print::{self, count};
use crate::traces::record::{Claim, Output, Recorder, Written};
use crate::traces::{Ending, Recording};

/// What [`Run::trace`] records.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TraceOptions(Recording);

impl TraceOptions {
    /// Every pass and every rewrite, with the IR in each dialect's own form.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the patterns and folds that declined are recorded too, with their reasons.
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
    /// [`Trace::open`](crate::trace::Trace::open) reads. Only its owner may read it.
    ///
    /// A trace that is there is kept as `path.old`, and any other file is an error. While another
    /// command writes `path`, this one writes `path.2`, and warns of that. If writing fails midway,
    /// the command still finishes, and [`Outcome::unsaved`] says what was lost.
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
            rewrites: true,
            generic: what.0.generic || options.no_exec,
            ..what.0.clone()
        };
        let output = Claim::new(path).and_then(|claim| Output::new(claim, recording.clone()));
        let output = output.map_err(|error| {
            Error::new(ErrorKind::Open, format!("cannot write {name}: {error}"))
        })?;

        let PrintOptions { locations, elide, .. } = self.print;
        let print =
            print::Options { locations, elide, custom: !recording.generic, exec: !options.no_exec };
        let (mut outcome, unended) = self.execute_with(options, |follow| {
            let mut recorder = Recorder::new(output, recording, print);
            follow(Some(&mut recorder)).map(|()| recorder.finish())
        })?;
        let warnings = outcome.unexplained.iter().chain(&unended.warnings);
        warnings.for_each(|warning| options.warn(warning.into()));
        let ending = Ending {
            status: outcome.exit_status(),
            report: outcome.report.as_ref().map(ToString::to_string),
            report_json: outcome
                .report
                .as_ref()
                .and_then(|report| serde_json::to_value(report).ok()),
        };
        let Written { path: written, steps, error, lost } = unended.end(ending);
        let (asked, name) = (name, printable_path(written.as_deref().unwrap_or(path)));
        if name != asked {
            options.warn(
                format!("another command was writing {asked}, so this trace is {name}").into(),
            );
        }
        match error {
            Some(error) => {
                let (steps, lost) = (count(steps, "step"), count(lost, "later step"));
                let why = format!(
                    "cannot write all of {name}: {error}; it has {steps}, and lacks {lost} and its end"
                );
                outcome.unsaved = Some(io::Error::new(error.kind(), why));
            }
            None if steps > 0 => {}
            None if what.0.only.is_empty() && what.0.symbol.is_none() => {
                let why =
                    outcome.cache_advice.as_deref().unwrap_or("no pass of MLIR's was seen to run");
                options.warn(format!("{name} has no steps: {why}").into());
            }
            None => {
                options.warn(format!("{name} has no steps: none had that pass or symbol").into())
            }
        }
        Ok(outcome)
    }
}
