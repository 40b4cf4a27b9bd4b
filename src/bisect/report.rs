//! The answer of a search, as text, as JSON and as files.

use std::fmt::{self, Display, Formatter};
use std::io;
use std::path::Path;

use serde::Serialize;

use super::evidence::Evidence;
use super::gate::Rule;
use super::search::{Conclusion, Found};
use super::trial::TestRunner;
use crate::diff::{Diff, Side, write_clipped};
use crate::escape::{printable_path, shell_words};
use crate::failure::folder::{AFTER, BEFORE, Folder, JSON, TEXT};
use crate::inspect::write_json;
use crate::print::{NamedOp, NamedPass, Report, clip, short_pattern_name};
use crate::save::Spool;
use crate::secrets::mask_arguments;
use crate::triage::{SourceLine, field};

/// How much of a diff the text shows.
const DIFF_LINES: usize = 60;
const WIDTH: usize = 400;

/// What a search has come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// There is a culprit.
    Found,
    /// The test passes with nothing withheld.
    Passes,
    /// The test gave two answers to one trial.
    Flaky,
    /// It fails with all that is optional withheld, so the fault is in a required pass or outside MLIR.
    Required,
    /// It fails with all of MLIR's work withheld, or none was seen.
    Outside,
    /// The search was cancelled.
    #[default]
    Interrupted,
}

/// The result of `irdump bisect`. It displays as the report, and serializes as `report.json`.
#[derive(Serialize)]
pub struct Bisection {
    verdict: Verdict,
    /// With secrets masked.
    command: Vec<String>,
    trials: usize,
    required: Vec<NamedPass>,
    culprits: Vec<Culprit>,
    /// Earlier changes that only prepare the IR for the culprit.
    enablers: Vec<Culprit>,
    skip: Option<String>,
    /// After an interruption: the last key after which the test passed, and the first after which it failed.
    range: Option<[Option<String>; 2]>,
    remarks: Vec<String>,
    folder: Option<String>,
    #[serde(skip)]
    summary: String,
    #[serde(skip)]
    modules: [Option<Spool>; 2],
}

/// A rewrite, or else a step, without which the test passes.
#[derive(Serialize)]
pub struct Culprit {
    key: String,
    pass: Option<NamedPass>,
    /// The symbol of the op that the pass ran on.
    symbol: Option<String>,
    pattern: Option<String>,
    /// `FILE:LINE`, where there is DWARF.
    pattern_source: Option<String>,
    op: Option<NamedOp>,
    source: Option<SourceLine>,
    diff: Option<String>,
    /// The debugger's command that stops there.
    breakpoint: Option<String>,
    #[serde(skip)]
    position: Option<String>,
    #[serde(skip)]
    anchor: Option<String>,
}

/// The command of `mlir break` that stops nearest to it.
fn breakpoint(rule: Option<&Rule>, evidence: &Evidence) -> Option<String> {
    let op = evidence.op.as_ref();
    let line = op.and_then(|op| op.position.as_ref()?.rsplit_once(':'));
    let at = line.map(|it| format!(" at {}", shell_words(&[it.0])));
    let symbol =
        evidence.anchor.as_ref().and_then(|it| it.1.as_ref()).map(|it| format!(" in @{it}"));
    let (event, place) = match (rule, op) {
        (Some(Rule::Pattern(name)), _) if !name.starts_with('(') || name.contains("::") => {
            let short = short_pattern_name(name);
            (format!("pattern {}", short.split('<').next()?), at.or(symbol))
        }
        (Some(_), Some(op)) if op.is_erased => (format!("erase {}", op.name), at.or(symbol)),
        _ => (format!("pass {}", evidence.pass.as_ref()?.label()), symbol),
    };
    Some(format!("mlir break {event}{}", place.unwrap_or_default()))
}

impl Culprit {
    fn new(found: Found, remarks: &mut Vec<String>) -> Self {
        let (rule, [before, after]) = (found.pin.rewrite.map(|it| it.rule), found.evidence);
        let texts = before.text.as_ref().zip(after.text.as_ref());
        let diff =
            texts.map(|(old, new)| Diff::between(Side::plain(old), Side::plain(new)).to_string());
        if diff.is_none() {
            let why = after
                .failure
                .as_deref()
                .or(before.failure.as_deref())
                .unwrap_or("its IR was not seen");
            remarks.push(format!("{} has no diff: {why}", found.key));
        }
        let (anchor, symbol) = after.anchor.clone().unzip();
        Self {
            breakpoint: breakpoint(rule.as_ref(), &after),
            key: found.key,
            pass: after.pass.as_ref().map(NamedPass::from),
            symbol: symbol.flatten(),
            pattern: rule.map(|rule| match rule {
                Rule::Pattern(name) => name.to_string(),
                Rule::Fold(_) => "fold".into(),
                Rule::Dead => "dead".into(),
            }),
            pattern_source: after.pattern_source,
            op: after
                .op
                .as_ref()
                .map(|it| NamedOp { name: it.name.to_string(), location: it.location.to_string() }),
            position: after.op.as_ref().and_then(|it| it.position.clone()),
            source: after.op.and_then(|it| it.source),
            diff,
            anchor,
        }
    }

    /// Such as `canonicalize@main:1.7`. `--skip` takes it.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The pass's argument, or else its name.
    pub fn pass(&self) -> Option<&str> {
        self.pass.as_ref().map(NamedPass::label)
    }

    /// The pattern's whole name, `fold` or `dead`. `None` if the step as a whole is the culprit.
    pub fn pattern(&self) -> Option<&str> {
        self.pattern.as_deref()
    }

    /// The name and the location of the op that was rewritten. For a step it is the op that was
    /// changed, or the innermost around all that were.
    pub fn op(&self) -> Option<(&str, &str)> {
        self.op.as_ref().map(|it| (it.name.as_str(), it.location.as_str()))
    }

    /// The hunks of a unified diff.
    pub fn diff(&self) -> Option<&str> {
        self.diff.as_deref()
    }
}

impl Display for Culprit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(pass) = &self.pass {
            let class = pass.argument.as_ref().and(pass.name.as_ref()).map(|it| format!(" ({it})"));
            let anchor = self.anchor.as_ref().map(|it| format!(" on {it}"));
            let symbol = self.symbol.as_ref().map(|it| format!(" @{it}"));
            let rest: String = [class, anchor, symbol].into_iter().flatten().collect();
            field(f, "  Pass", format!("{}{rest}", pass.label()))?;
        }
        let what = match self.pattern.as_deref() {
            None => "none; the pass changed the IR by itself, or cannot stop halfway".into(),
            Some("fold") => "the op's folder".into(),
            Some("dead") => "none; the op was erased as dead".into(),
            Some(name) => clip(&short_pattern_name(name), WIDTH),
        };
        let source = self.pattern_source.as_ref().map(|it| format!(" at {it}"));
        field(f, "  Pattern", what + &source.unwrap_or_default())?;
        if let Some(op) = &self.op {
            field(
                f,
                "  Op",
                format!("{} at {}", op.name, self.position.as_ref().unwrap_or(&op.location)),
            )?;
        }
        self.source.iter().try_for_each(|source| f.write_str(&source.text().text))?;
        field(f, "  Key", &self.key)?;
        self.breakpoint.iter().try_for_each(|it| field(f, "  Stop", it))?;
        self.diff
            .iter()
            .try_for_each(|diff| writeln!(f).and_then(|()| write_clipped(f, diff, DIFF_LINES)))
    }
}

fn summary(it: &Conclusion, runner: &TestRunner) -> String {
    let culprits = it.found.iter().filter(|it| !it.only_enables);
    let is_rewrite = culprits.clone().all(|it| it.pin.rewrite.is_some());
    let noun = if is_rewrite { "rewrite" } else { "step" };
    match it.verdict {
        Verdict::Found => match culprits.count() {
            1 => format!("the test fails after this {noun}, and passes without it"),
            many => format!("the test fails after these {many} {noun}s together, and passes without any one"),
        },
        Verdict::Passes => "the test passes with nothing withheld, so there is nothing to find; it must exit with 0 \
            only for a right result".into(),
        Verdict::Flaky => format!(
            "the test is flaky: {}. Make it give one answer for one compilation, as by running its check several times",
            it.contradiction.as_deref().unwrap_or_default()
        ),
        Verdict::Required => "the test fails with all that is optional withheld, so the fault is in a required pass \
            or outside MLIR".into(),
        Verdict::Outside if it.has_steps => {
            "the test fails with all of MLIR's changes withheld, so the fault is in the input, the test or \
             outside MLIR".into()
        }
        Verdict::Outside => format!(
            "the test fails, but no pass ran in it{}. If a cache or a build tool kept an earlier result, have the \
             test remove that, and run the compiler itself",
            if runner.has_seen_mlir() { "" } else { ", and no MLIR was found in it" }
        ),
        Verdict::Interrupted => match &it.range {
            [right, Some(wrong)] => format!(
                "interrupted; the fault comes after {}, and no later than {wrong}",
                right.as_deref().unwrap_or("the start")
            ),
            _ => "interrupted before the range was narrowed; it is the whole compilation".into(),
        },
    }
}

impl Bisection {
    pub(super) fn new(mut it: Conclusion, runner: &TestRunner) -> Self {
        let summary = summary(&it, runner);
        let mut remarks: Vec<_> = runner.gaps.iter().cloned().collect();
        if !it.has_ended_plainly {
            remarks.push(
                "the test's files may have been built with steps withheld; run it again".into(),
            );
        }
        if it.verdict == Verdict::Found && it.skip.is_none() {
            remarks.push(
                "skipping its pattern, its pass or its key alone does not make the test pass"
                    .into(),
            );
        }
        let modules =
            it.found.first_mut().map(|found| found.evidence.each_mut().map(|it| it.module.take()));
        let (enablers, culprits) = it.found.into_iter().partition(|it| it.only_enables);
        let mut describe =
            |all: Vec<Found>| all.into_iter().map(|it| Culprit::new(it, &mut remarks)).collect();
        Self {
            verdict: it.verdict,
            command: mask_arguments(&runner.words()),
            trials: runner.trials,
            required: it.required.iter().map(NamedPass::from).collect(),
            culprits: describe(culprits),
            enablers: describe(enablers),
            skip: it.skip,
            range: Some(it.range).filter(|_| it.verdict == Verdict::Interrupted),
            remarks,
            folder: None,
            summary,
            modules: modules.unwrap_or_default(),
        }
    }

    /// Writes its files to a new numbered folder in `parent`. If that fails, a remark says so.
    pub(crate) fn save(&mut self, parent: &Path) {
        let mut write = || {
            let mut folder = Folder::create(parent)?;
            self.folder = Some(printable_path(&folder.path));
            for (name, module) in [BEFORE, AFTER].into_iter().zip(&self.modules) {
                module
                    .iter()
                    .try_for_each(|module| folder.write(name, |out| module.write_to(out)))?;
            }
            folder.write(TEXT, |out| write!(out, "{self}"))?;
            folder.write(JSON, |out| write_json(out, self))?;
            folder.make_latest();
            Ok::<_, io::Error>(folder.remarks)
        };
        match write() {
            Ok(remarks) => self.remarks.extend(remarks),
            Err(error) => {
                self.folder = None;
                self.remarks.push(format!("cannot write to {}: {error}", printable_path(parent)));
            }
        }
    }

    /// What the search has come to.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// How often the test was run.
    pub fn trials(&self) -> usize {
        self.trials
    }

    /// The last change that the fault needs, and then any earlier ones that it needs too.
    pub fn culprits(&self) -> &[Culprit] {
        &self.culprits
    }

    /// The passes that were found to be required. With a culprit, not all passes may have been tried.
    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.required.iter().map(NamedPass::label)
    }

    /// A name for [`Run::skip`](crate::Run::skip) with which the test has passed.
    pub fn skip(&self) -> Option<&str> {
        self.skip.as_deref()
    }
}

impl Display for Bisection {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "irdump: {}", self.summary)?;
        self.culprits.iter().try_for_each(|culprit| write!(f, "\n{culprit}"))?;
        writeln!(f)?;
        for it in &self.enablers {
            field(f, "Needs", format!("{}, which prepares the IR for it", it.key))?;
        }
        if let Some(name) = &self.skip {
            let start = ["irdump", "run", "--skip", name, "--"].map(String::from);
            field(f, "Avoid", shell_words(&[&start, &self.command[..]].concat()))?;
        }
        if self.verdict == Verdict::Required {
            field(f, "Required", self.required().collect::<Vec<_>>().join(", "))?;
        }
        field(f, "Trials", self.trials)?;
        self.remarks.iter().try_for_each(|remark| field(f, "Note", remark))?;
        let Some(folder) = &self.folder else { return Ok(()) };
        let modules = [BEFORE, AFTER].into_iter().zip(&self.modules).filter(|it| it.1.is_some());
        let files: Vec<_> = [TEXT, JSON].into_iter().chain(modules.map(|it| it.0)).collect();
        field(f, "Files", format!("{} in {folder}", files.join(", ")))
    }
}
