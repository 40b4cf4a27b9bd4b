//! `irdump show`.

use std::cell::Cell;
use std::fmt;
use std::io::Write;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::log::step_json;
use crate::cli::{Error, Output};
use crate::print::Fidelity;
use crate::traces::{Step, Trace, Version};

pub fn run(trace: &Trace, step: &Step, before: bool, out: &mut Output) -> Result<Fidelity, Error> {
    #[derive(Serialize)]
    struct Shown<'a> {
        before: bool,
        step: Value,
        text: &'a Text<'a>,
        warnings: &'a [String],
    }
    let version = if before { trace.before(step)? } else { trace.after(step)? };
    if !out.wants_json {
        return trace.stream(version, |part| Ok(out.write_all(part.as_bytes())?));
    }
    // What is wrong with the record is then told before any JSON is written.
    let fidelity = trace.ir_shortened(version)?.fidelity;
    let text = Text { trace, version, error: Cell::new(None) };
    out.json(&Shown { before, step: step_json(step), text: &text, warnings: trace.warnings() })?;
    text.error.take().map_or(Ok(fidelity), Err)
}

/// A string that is read as it is written.
struct Text<'a> {
    trace: &'a Trace,
    version: Version,
    error: Cell<Option<Error>>,
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut written = Ok(());
        let read = self.trace.stream(self.version, |part| {
            written = f.write_str(part);
            written.map_err(|error| Error::Other(error.to_string()))
        });
        self.error.set(read.err());
        written
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
