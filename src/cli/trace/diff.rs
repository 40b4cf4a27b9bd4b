//! `irdump diff`.

use std::collections::BTreeMap;
use std::io;

use serde::Serialize;
use serde_json::{Value, json};

use super::paint::{self, Paint};
use super::{json, warnings};
use crate::api::Fidelity;
use crate::api::output::streamed;
use crate::api::trace::{DiffLine, Hunk, Step, Trace, View};
use crate::cli::{Error, Output};

pub fn run(
    trace: &Trace,
    steps: &str,
    view: &View,
    context: usize,
    paint: Paint,
    out: &mut Output,
) -> Result<Fidelity, Error> {
    let (first, last) = trace.find_range(steps)?;
    let diff = trace.diff_range(first, last, view)?;
    let (hunks, warnings) = (diff.hunks(context), warnings(trace, &diff.warnings));
    let aliases = diff.aliases_in(&hunks);
    if out.wants_json {
        #[derive(Serialize)]
        struct Changes<'a, T> {
            hunks: T,
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            aliases: BTreeMap<&'a String, &'a String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            first: Option<Value>,
            step: Value,
            warnings: Vec<&'a String>,
        }
        let line = |line: &DiffLine| json!({ "old": line.old.map(|it| it + 1), "new": line.new.map(|it| it + 1), "text": line.text });
        let hunks = hunks
            .iter()
            .map(|hunk| BTreeMap::from([("lines", streamed(hunk.lines.iter().map(line)))]));
        out.json(&Changes {
            hunks: streamed(hunks),
            aliases: aliases.iter().map(|it| (&it.0, &it.1)).collect(),
            first: (first.number != last.number).then(|| json::step(first)),
            step: json::step(last),
            warnings,
        })?;
    } else if !hunks.is_empty() {
        for (name, text) in aliases {
            paint.line(out, paint::DIM, format_args!("{name} = {text}"))?;
        }
        let title = |it: &Step| format!("step {}: {} on {}", it.number, it.pass.title(), it.anchor);
        paint.line(out, paint::HEADING, format_args!("--- before {}", title(first)))?;
        paint.line(out, paint::HEADING, format_args!("+++ after {}", title(last)))?;
        write_hunks(&hunks, paint, out)?;
    }
    Ok(diff.fidelity)
}

pub fn write_hunks(hunks: &[Hunk], paint: Paint, out: &mut Output) -> io::Result<()> {
    for hunk in hunks {
        paint.line(out, paint::HUNK, hunk.heading())?;
        for line in hunk.lines {
            let style = match line.sign() {
                '+' => paint::GOOD,
                '-' => paint::BAD,
                _ => paint::PLAIN,
            };
            paint.line(out, style, format_args!("{}{}", line.sign(), line.text))?;
        }
    }
    Ok(())
}
