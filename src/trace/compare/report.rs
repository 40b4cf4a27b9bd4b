//! What a comparison has found, as data, as JSON and as text.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::SIDES;
use crate::diff::Diff;
use crate::print::{count, short_pattern_name};
use crate::traces::{Pass, Rewrite, Step};

/// How two compilations, A and B, differ. Each diff goes from A to B, and leaves out the noise.
///
/// It displays as `irdump compare` prints it, and serializes as its JSON.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// How the modules that they began with differ, if they do.
    pub inputs: Option<Diff>,
    /// The first steps that were given different IR, though no recorded pass had made it so.
    pub outside: Option<Divergence>,
    /// The first steps that got the same IR, and gave another or did not both succeed.
    pub first: Option<Divergence>,
    /// How the last IR differs, if it does.
    pub ends: Option<Diff>,
    /// How many steps have their like in the other trace.
    pub steps: usize,
    /// The passes that A ran where B did not, and the reverse.
    pub only: [Vec<Unpaired>; 2],
    /// The passes that were given other options.
    pub options: Vec<OtherOptions>,
    /// Each difference that was passed over: a default attribute, a symbol's name or a path.
    pub noise: Vec<String>,
    /// What the traces lack.
    pub warnings: Vec<String>,
}

/// A place where two compilations part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Divergence {
    /// That of A and that of B. One is `None` if only the other ran a pass there.
    pub steps: [Option<Step>; 2],
    /// The first rewrites that differ, if both steps' are known. One is `None` if that step made no more,
    /// and both are if no rewrite is the cause.
    pub rewrites: Option<[Option<Rewrite>; 2]>,
    /// Whether the steps were given the same text, and not only the same ops.
    pub got_same_text: bool,
    /// How the IR differs.
    pub diff: Diff,
}

/// A pass with steps that have no like in the other trace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unpaired {
    /// The pass.
    #[serde(flatten)]
    pub pass: Pass,
    /// The numbers of those steps.
    pub steps: Vec<usize>,
}

/// A pass that has other options in each trace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OtherOptions {
    /// The pass, as A has it.
    pub pass: Pass,
    /// Those of A and those of B.
    pub options: [String; 2],
}

impl Comparison {
    /// Whether the IR was the same throughout, but for the noise.
    pub fn is_same(&self) -> bool {
        self.inputs.is_none()
            && self.outside.is_none()
            && self.first.is_none()
            && self.ends.is_none()
    }

    /// Its text in paragraphs, each with the diff that follows it.
    pub(crate) fn sections(&self) -> Vec<(String, Option<&Diff>)> {
        const MOST_NOISE: usize = 10;
        let mut sections = Vec::new();
        if let Some(diff) = &self.inputs {
            sections.push(("The inputs differ.".into(), Some(diff)));
        }
        if let Some(it) = &self.outside {
            let text = "These steps were given different IR, and no recorded pass had made it so:";
            sections.push((format!("{text}{}", it.step_lines()), Some(&it.diff)));
        }
        sections.extend(self.first.iter().map(|it| (it.text(), Some(&it.diff))));
        let is_explained = !sections.is_empty();
        sections.push(match &self.ends {
            None if is_explained => (
                "MLIR's last IR is the same again, so any difference in the output lies below MLIR.".into(),
                None,
            ),
            None => (
                format!(
                    "The IR is the same throughout {}. MLIR's last IR is the same, so any difference in the output lies below MLIR.",
                    count(self.steps, "step")
                ),
                None,
            ),
            Some(_) if self.first.is_some() => ("The last IR differs too.".into(), None),
            Some(_) if is_explained => ("No step that got the same IR gave another. The last IR differs.".into(), None),
            Some(diff) => ("The last IR differs, though no step that both ran made it so.".into(), Some(diff)),
        });

        let mut lines = Vec::new();
        for (passes, label) in self.only.iter().zip(SIDES) {
            lines.extend(passes.iter().map(|Unpaired { pass, steps }| {
                let more = if steps.len() > 1 {
                    format!(" and {} more", steps.len() - 1)
                } else {
                    String::new()
                };
                format!("Only in {label}: {}, step {}{more}", pass.title(), steps[0])
            }));
        }
        for OtherOptions { pass, options: [a, b] } in &self.options {
            let own = |ours: &str, theirs: &str| {
                let words = ours.split(' ').filter(|word| !theirs.split(' ').any(|it| it == *word));
                words.collect::<Vec<_>>().join(" ")
            };
            let (title, a, b) = (pass.title(), own(a, b), own(b, a));
            lines.push(format!("Other options: {title} has {{{a}}} in A and {{{b}}} in B"));
        }
        lines.extend(self.noise.iter().take(MOST_NOISE).map(|it| format!("Passed over: {it}")));
        if let Some(more @ 1..) = self.noise.len().checked_sub(MOST_NOISE) {
            lines.push(format!("Passed over: {more} more, which the JSON lists"));
        }
        sections.extend((!lines.is_empty()).then(|| (lines.join("\n"), None)));
        sections
    }
}

impl Divergence {
    fn text(&self) -> String {
        let failed =
            self.steps.each_ref().map(|it| it.as_ref().is_some_and(|it| it.outcome.is_failure()));
        let heading = match &self.steps {
            [None, _] | [_, None] => "The first difference is a step that only one of them ran:",
            _ if failed[0] != failed[1] => {
                "The first difference is a step that only one of them got through:"
            }
            _ if self.got_same_text => "The first step that got the same IR and gave another:",
            _ => "The first step that got the same ops and gave others:",
        };
        let mut text = format!("{heading}{}", self.step_lines());
        match &self.rewrites {
            None => {}
            Some([None, None]) => text += "\nNo rewrite differs, so it is the pass's own code.",
            Some(rewrites) => {
                text += "\nIts first rewrite that differs:";
                for ((rewrite, step), label) in rewrites.iter().zip(&self.steps).zip(SIDES) {
                    text += &match rewrite.as_ref().zip(step.as_ref()) {
                        Some((it, step)) => {
                            format!("\n  {label}  {}.{}  {}", step.number, it.number, describe(it))
                        }
                        None => format!("\n  {label}  none: it made no more"),
                    };
                }
            }
        }
        text
    }

    fn step_lines(&self) -> String {
        let line = |(step, label): (&Option<Step>, _)| {
            let Some(step) = step else { return format!("\n  {label}  none") };
            let failed = if step.outcome.is_failure() { ", which failed" } else { "" };
            format!(
                "\n  {label}  step {}: {} on {}{failed}",
                step.number,
                step.pass.title(),
                step.anchor
            )
        };
        self.steps.iter().zip(SIDES).map(line).collect()
    }

    fn json(&self) -> Value {
        let steps = self.steps.each_ref().map(Option::as_ref);
        let step = steps[0].or(steps[1]);
        json!({
            "pass": step.map(|it| &it.pass),
            "symbol": step.map(|it| &it.anchor.symbol),
            "steps": steps.map(|it| it.map(|it| it.number)),
            "keys": steps.map(|it| it.map(|it| &it.key)),
            "outcomes": steps.map(|it| it.map(|it| it.outcome)),
            "rewrites": self.rewrites.as_ref().unwrap_or(&[None, None]),
            "got_same_text": self.got_same_text,
            "diff": self.diff.to_string(),
        })
    }
}

fn describe(rewrite: &Rewrite) -> String {
    const MOST: usize = 6;
    let Rewrite { pattern, op, made, .. } = rewrite;
    let mut text = format!("{} on {} {}", short_pattern_name(pattern), op.name, op.location);
    for (at, op) in made.iter().take(MOST).enumerate() {
        text.extend([if at == 0 { ": made " } else { ", " }, &op.name]);
    }
    text + if made.len() > MOST { ", ..." } else { "" }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (text, diff)) in self.sections().into_iter().enumerate() {
            writeln!(f, "{}{text}", if at == 0 { "" } else { "\n" })?;
            if let Some(diff) = diff.filter(|diff| !diff.is_empty()) {
                write!(f, "--- A\n+++ B\n{diff}")?;
            }
        }
        Ok(())
    }
}

impl Serialize for Comparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = json!({
            "same": self.is_same(),
            "same_input": self.inputs.is_none(),
            "same_end": self.ends.is_none(),
            "input_diff": self.inputs.as_ref().map(Diff::to_string),
            "outside": self.outside.as_ref().map(Divergence::json),
            "first": self.first.as_ref().map(Divergence::json),
            "paired": self.steps,
            "only_a": self.only[0],
            "only_b": self.only[1],
            "options": self.options,
            "noise": self.noise,
            "warnings": self.warnings,
        });
        fields.serialize(serializer)
    }
}
