//! The findings as text, as JSON and as files.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::{Finding, FindingKind};
use crate::diff::write_clipped;
use crate::print::{NamedPass, Report, clip, count, short_pattern_name};
use crate::triage::field;

const WIDTH: usize = 400;
const DIFF_LINES: usize = 30;

/// The result of `irdump sanitize`. It displays as the report, and serializes as `report.json`.
#[derive(Default, Serialize)]
pub struct Sanitized {
    pub(crate) findings: Vec<Finding>,
    /// How often something was found that is suppressed.
    pub(super) suppressed: usize,
    pub(super) gaps: Vec<String>,
}

impl FindingKind {
    /// The rule, and the usual cure.
    fn advice(self) -> [&'static str; 2] {
        match self {
            Self::UseAfterErase => [
                "an op and its results are gone once it is erased or replaced",
                "read what is needed of it first, and keep no pointer to it",
            ],
            Self::ChangedButFailed => [
                "a pattern or a folder that fails must leave the IR as it was",
                "make every check before the first change; creating an op is a change",
            ],
            Self::SucceededUnchanged => [
                "a pattern or a folder that succeeds must change the IR, or its driver tries it for ever",
                "return failure when there is nothing to do",
            ],
            Self::UnannouncedChange => [
                "a pattern makes every change through its rewriter, and a folder changes its own op alone",
                "use the rewriter's modifyOpInPlace, eraseOp, moveOpBefore, inlineRegionBefore or replaceAllUsesWith",
            ],
            Self::OutsideAnchor => [
                "a pass changes only its own op and what is in it, since others run beside it on other threads",
                "make it a pass on the op around, such as the module",
            ],
            Self::InvalidIr => [
                "the IR should verify after each rewrite, since the next pattern may rely on that",
                "finish the change within the one pattern",
            ],
            Self::NoConvergence => [
                "patterns must come to an end; this is the last that applied",
                "look for two that undo each other, or one that matches its own result",
            ],
            Self::LostLocation => [
                "a replacement keeps the location, from which errors and debug information come",
                "build the new op at the old one's getLoc()",
            ],
        }
    }
}

/// Such as `FoldAdd in canonicalize`.
fn doer(pattern: Option<&str>, pass: Option<&NamedPass>) -> Option<String> {
    let pattern = pattern.map(|name| match name {
        "fold" => "a folder".into(),
        "dead" => "the removal of dead ops".into(),
        name => clip(&short_pattern_name(name), WIDTH),
    });
    let words: Vec<_> = pattern.into_iter().chain(pass.map(|it| it.label().into())).collect();
    (!words.is_empty()).then(|| words.join(" in "))
}

impl Finding {
    /// The rule that was broken.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// The pass's argument, or else its name.
    pub fn pass(&self) -> Option<&str> {
        self.pass.as_ref().map(NamedPass::label)
    }

    /// The pattern's whole name, `fold` or `dead`. `None` for a pass's own code.
    pub fn pattern(&self) -> Option<&str> {
        self.pattern.as_deref()
    }

    /// The name and the location of the op.
    pub fn op(&self) -> Option<(&str, &str)> {
        self.op.as_ref().map(|it| (&*it.name, &*it.location))
    }

    /// How often it happened.
    pub fn count(&self) -> usize {
        self.count
    }

    /// What was changed the first time, as the hunks of a unified diff.
    pub fn diff(&self) -> Option<&str> {
        self.diff.as_deref()
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let by = doer(self.pattern(), self.pass.as_ref())
            .map(|it| format!(" by {it}"))
            .unwrap_or_default();
        let times = if self.count == 1 { "once".into() } else { count(self.count, "time") };
        writeln!(f, "irdump: {}: {}{by}, {times}", self.severity, self.kind.name())?;
        self.message.iter().try_for_each(|it| field(f, "  What", clip(it, WIDTH)))?;
        self.step.iter().try_for_each(|it| field(f, "  Step", it))?;
        self.pattern_source.iter().try_for_each(|it| field(f, "  Pattern", it))?;
        if let Some(op) = &self.op {
            field(
                f,
                "  Op",
                format!("{} at {}", op.name, self.position.as_deref().unwrap_or(&op.location)),
            )?;
        }
        self.source.iter().try_for_each(|source| f.write_str(&source.text().text))?;
        if self.kind == FindingKind::UseAfterErase {
            let eraser = doer(self.erased_by.as_deref(), self.erased_in.as_ref());
            field(f, "  Erased", format!("by {}", eraser.as_deref().unwrap_or("<<not seen>>")))?;
            let maker = doer(self.made_by.as_deref(), self.made_in.as_ref());
            field(
                f,
                "  Made",
                maker.map_or("outside any pass, as by the parser".into(), |it| format!("by {it}")),
            )?;
            self.stack.iter().zip(0..).try_for_each(|(frame, index)| {
                writeln!(f, "  #{index:<8}{}", clip(frame, WIDTH))
            })?;
        }
        let [rule, cure] = self.kind.advice();
        field(f, "  Rule", rule)?;
        field(f, "  Cure", cure)?;
        self.diff.iter().try_for_each(|diff| write_clipped(f, diff, DIFF_LINES))
    }
}

impl Sanitized {
    /// Errors come first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|it| it.kind.is_error())
    }

    /// What could not be checked, a clause each.
    pub fn gaps(&self) -> &[String] {
        &self.gaps
    }
}

/// Nothing if there are no findings.
impl Display for Sanitized {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.findings.is_empty() {
            return Ok(());
        }
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        let errors = self.findings.iter().filter(|it| it.kind.is_error()).count();
        let [errors, warnings] =
            [count(errors, "error"), count(self.findings.len() - errors, "warning")];
        writeln!(
            f,
            "irdump: {errors} and {warnings}. To silence those in code that you do not own, give --suppress a file with:"
        )?;
        let mut lines: Vec<_> = self.findings.iter().map(|it| &it.suppression).collect();
        lines.dedup();
        lines.into_iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
