//! `irdump diff`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;

use serde::Serialize;
use serde_json::{Value, json};

use super::paint::{self, Paint};
use super::{json, warnings};
use crate::api::Fidelity;
use crate::api::output::streamed;
use crate::api::trace::{DiffLine, Hunk, RewriteDiff, Step, Trace, View};
use crate::cli::{Error, Output};

pub fn run(
    trace: &Trace,
    steps: &str,
    view: &View,
    context: usize,
    paint: Paint,
    out: &mut Output,
) -> Result<Fidelity, Error> {
    if let Some((step, number)) = trace.find_rewrite(steps)? {
        if view.clone().aliases(false) != View::new() {
            return Err(Error::usage(
                "a rewrite is shown within its step's op; leave out --module and --symbol",
            ));
        }
        let diff = trace.diff_rewrite(step, number, context, *view != View::new())?;
        return write_rewrite(trace, step, &diff, paint, out).map(|()| diff.fidelity);
    }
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

fn write_rewrite(
    trace: &Trace,
    step: &Step,
    diff: &RewriteDiff,
    paint: Paint,
    out: &mut Output,
) -> Result<(), Error> {
    let (warnings, rewrite) = (warnings(trace, &diff.warnings), &diff.rewrite);
    if out.wants_json {
        let mut fields = json!({
            "hunks": diff.hunks, "step": json::step(step), "rewrite": rewrite, "warnings": warnings
        });
        if !diff.aliases.is_empty() {
            fields["aliases"] = diff.aliases.iter().cloned().collect();
        }
        out.json(&fields)?;
    } else if !diff.hunks.is_empty() {
        for (name, text) in &diff.aliases {
            paint.line(out, paint::DIM, format_args!("{name} = {text}"))?;
        }
        let title = format!(
            "rewrite {}.{}: {} on {}",
            step.number,
            rewrite.number,
            rewrite.short_pattern(),
            rewrite.op.name
        );
        paint.line(out, paint::HEADING, format_args!("--- before {title}"))?;
        paint.line(out, paint::HEADING, format_args!("+++ after {title}"))?;
        for hunk in &diff.hunks {
            paint.line(out, paint::HUNK, &hunk.heading)?;
            hunk.lines.iter().try_for_each(|line| write_line(line.sign, line, paint, out))?;
        }
    }
    Ok(())
}

fn write_line(sign: char, line: impl Display, paint: Paint, out: &mut Output) -> io::Result<()> {
    let style = match sign {
        '+' => paint::GOOD,
        '-' => paint::BAD,
        _ => paint::PLAIN,
    };
    paint.line(out, style, line)
}

pub fn write_hunks(hunks: &[Hunk], paint: Paint, out: &mut Output) -> io::Result<()> {
    for hunk in hunks {
        paint.line(out, paint::HUNK, hunk.heading())?;
        for line in hunk.lines {
            write_line(line.sign(), format_args!("{}{}", line.sign(), line.text), paint, out)?;
        }
    }
    Ok(())
}
