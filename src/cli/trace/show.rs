//! `irdump show`.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{json, warnings};
use crate::api::trace::{IrState, Step, Trace, View};
use crate::api::{self, Fidelity};
use crate::cli::{Error, Output};

pub fn run(
    trace: &Trace,
    step: &Step,
    before: bool,
    view: &View,
    out: &mut Output,
) -> Result<Fidelity, Error> {
    #[derive(Serialize)]
    struct Shown<'a> {
        before: bool,
        step: Value,
        text: &'a Text<'a>,
        warnings: Vec<&'a String>,
    }
    let state =
        if before { trace.state_before(step, view)? } else { trace.state_after(step, view)? };
    let warnings = warnings(trace, state.warnings());
    if !out.wants_json {
        return Ok(state.stream(|part| out.write_all(part.as_bytes()))?);
    }
    // What is wrong with the record is then told before any JSON is written.
    let fidelity = state.shortened()?.fidelity;
    let text = Text { state: &state, error: Cell::new(None) };
    out.json(&Shown { before, step: json::step(step), text: &text, warnings })?;
    text.error.take().map_or(Ok(fidelity), |error| Err(error.into()))
}

/// A string that is read as it is written.
struct Text<'a> {
    state: &'a IrState<'a>,
    error: Cell<Option<api::Error>>,
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut written = Ok(());
        let read = self.state.stream(|part| {
            written = f.write_str(part);
            written.map_err(io::Error::other)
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
