//! Keeps each distinct finding once, with a count.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::rules::{Change, How};
use super::{Doer, Sanitized, Suppressions};
use crate::events::{Actor, Follower, OpRef};
use crate::ir::{Context, Location};
use crate::print::{NamedOp, NamedPass, OpTexts, count, short_pattern_name};
use crate::target::live::procfs;
use crate::triage::{SourceLine, position};

/// The rule that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// An erased op or its value was used.
    UseAfterErase,
    /// A pattern declined, and had changed the IR, which the driver did not undo.
    ChangedButFailed,
    /// A pattern applied, and changed nothing.
    SucceededUnchanged,
    /// An op was changed, moved or erased behind the rewriter's back.
    UnannouncedChange,
    /// A pass changed what is outside its own op.
    OutsideAnchor,
    /// The IR stopped verifying after this rewrite.
    InvalidIr,
    /// A greedy driver gave up at its limit.
    NoConvergence,
    /// An op with a location was replaced by one without.
    LostLocation,
}

impl FindingKind {
    pub(super) const ALL: [Self; 8] = {
        use FindingKind::*;
        [
            UseAfterErase,
            ChangedButFailed,
            SucceededUnchanged,
            UnannouncedChange,
            OutsideAnchor,
            InvalidIr,
            NoConvergence,
            LostLocation,
        ]
    };

    /// As in JSON and in a suppression file.
    pub fn name(self) -> &'static str {
        match self {
            Self::UseAfterErase => "use-after-erase",
            Self::ChangedButFailed => "changed-but-failed",
            Self::SucceededUnchanged => "succeeded-unchanged",
            Self::UnannouncedChange => "unannounced-change",
            Self::OutsideAnchor => "outside-anchor",
            Self::InvalidIr => "invalid-ir",
            Self::NoConvergence => "no-convergence",
            Self::LostLocation => "lost-location",
        }
    }

    /// The others are warnings.
    pub fn is_error(self) -> bool {
        !matches!(self, Self::InvalidIr | Self::NoConvergence | Self::LostLocation)
    }
}

/// One distinct fault, as it was first seen.
#[derive(Serialize)]
pub struct Finding {
    pub(crate) kind: FindingKind,
    pub(super) severity: &'static str,
    pub(crate) pass: Option<NamedPass>,
    /// The key of the step.
    pub(crate) step: Option<String>,
    pub(crate) pattern: Option<String>,
    /// `FILE:LINE`, where there is DWARF.
    pub(crate) pattern_source: Option<String>,
    pub(crate) op: Option<NamedOp>,
    #[serde(skip)]
    pub(crate) position: Option<String>,
    pub(super) source: Option<SourceLine>,
    pub(super) count: usize,
    pub(crate) diff: Option<String>,
    /// What it did, in words.
    pub(crate) message: Option<String>,
    /// For a use after erase: the patterns and the passes that erased and made the op, and the stack of the use.
    pub(crate) erased_by: Option<String>,
    pub(crate) erased_in: Option<NamedPass>,
    #[serde(skip)]
    pub(super) eraser_source: Option<String>,
    pub(super) made_by: Option<String>,
    pub(super) made_in: Option<NamedPass>,
    pub(super) stack: Vec<String>,
    /// The line that suppresses it.
    pub(super) suppression: String,
}

/// One occurrence, with all that is needed to describe it.
pub struct Sighting<'a> {
    pub kind: FindingKind,
    pub doer: Doer,
    /// If not, `doer` only gives the context.
    pub is_in_step: bool,
    /// If it is not that of the attempt.
    pub op: Option<OpRef>,
    pub changes: Vec<Change>,
    pub message: Option<String>,
    pub eraser: Option<Doer>,
    pub maker: Option<Doer>,
    pub stack: Option<ReadStack<'a>>,
}

type ReadStack<'a> = &'a dyn Fn(&mut Follower) -> Vec<String>;

impl Sighting<'_> {
    pub fn new(kind: FindingKind, doer: Doer) -> Self {
        let (op, changes, message, eraser, maker, stack) = Default::default();
        Self { kind, doer, is_in_step: true, op, changes, message, eraser, maker, stack }
    }
}

impl Doer {
    pub fn pass(&self) -> Option<NamedPass> {
        Some(NamedPass::from(&self.call.names.as_ref()?.step.as_ref()?.pass.name()))
    }

    pub fn pattern(&self) -> Option<String> {
        self.attempt.as_ref().map(|it| it.0.name().into())
    }
}

pub struct Findings<'a> {
    pub runs_code: bool,
    pub texts: OpTexts,
    report: Sanitized,
    /// By their suppression and who had erased, the place of each in the report, unless it is suppressed.
    known: FxHashMap<(String, Option<String>, Option<String>), Option<usize>>,
    /// Up to this many findings, those with other messages are distinct.
    told_apart: usize,
    suppressions: &'a Suppressions,
    changed: &'a mut dyn FnMut(&Sanitized),
}

impl<'a> Findings<'a> {
    pub fn new(
        suppressions: &'a Suppressions,
        runs_code: bool,
        changed: &'a mut dyn FnMut(&Sanitized),
    ) -> Self {
        let (texts, report, known) = Default::default();
        Self { runs_code, texts, report, known, told_apart: 0, suppressions, changed }
    }

    pub fn into_report(mut self) -> Sanitized {
        self.report
            .findings
            .sort_by(|a, b| (a.kind, &a.suppression).cmp(&(b.kind, &b.suppression)));
        self.report
    }

    /// In the order of time.
    pub fn all(&self) -> &[Finding] {
        &self.report.findings
    }

    pub fn tell_messages_apart(&mut self) {
        self.told_apart = 64;
    }

    /// For when a context may be about to go.
    pub fn forget_texts(&mut self) {
        self.texts = OpTexts::default();
    }

    pub fn note_gap(&mut self, gap: String) {
        if !self.report.gaps.contains(&gap) {
            self.report.gaps.push(gap);
        }
    }

    /// `diff` is asked only for the first of its kind.
    pub fn add(
        &mut self,
        follower: &mut Follower,
        it: Sighting,
        diff: impl FnOnce(&mut Follower) -> Option<String>,
    ) {
        let Some(cx) = follower.context(&it.doer.call) else { return };
        let doer = Some(&it.doer).filter(|_| it.is_in_step);
        let (pass, pattern) = (doer.and_then(Doer::pass), doer.and_then(Doer::pattern));
        let name = match doer.and_then(|it| it.attempt.as_ref()) {
            Some((Actor::Pattern(name), _)) => short_pattern_name(name),
            Some((Actor::Fold, op)) => format!("fold:{}", self.texts.name(&cx, op.name)),
            _ => pass.as_ref().map_or("*", NamedPass::label).into(),
        };
        let erased_by = it.eraser.as_ref().and_then(Doer::pattern);
        let message = it.message.clone().filter(|_| self.report.findings.len() < self.told_apart);
        let key =
            (format!("{}:{name}", it.kind.name()), pattern.clone(), erased_by.clone().or(message));
        match self.known.get(&key) {
            Some(None) => return self.report.suppressed += 1,
            Some(&Some(index)) => return self.report.findings[index].count += 1,
            None => {}
        }
        let passes = pass.iter().flat_map(|it| [it.argument.clone(), it.name.clone()]).flatten();
        let names: Vec<_> = [name].into_iter().chain(pattern.clone()).chain(passes).collect();
        if self.suppressions.has(it.kind, &names) {
            self.known.insert(key, None);
            return self.report.suppressed += 1;
        }
        let op = it.op.or(it.doer.attempt.as_ref().map(|it| it.1));
        let (pid, location) = (it.doer.call.pid, op.map(|op| Location::new(&cx, op.location)));
        let finding = Finding {
            kind: it.kind,
            severity: if it.kind.is_error() { "error" } else { "warning" },
            step: doer.and_then(|it| it.call.key()).map(String::from),
            pattern_source: pattern
                .as_ref()
                .and_then(|name| follower.pattern_source(pid, &cx, name)),
            op: op.map(|op| self.texts.op(&cx, op.name, op.location)),
            position: location.and_then(position),
            source: location.and_then(|at| {
                SourceLine::at(at, cx.target().process(), &procfs::path(pid, "cwd"))
            }),
            count: 1,
            message: it.message.or_else(|| self.words(&cx, &it.changes)),
            eraser_source: erased_by
                .as_ref()
                .and_then(|name| follower.pattern_source(pid, &cx, name)),
            erased_by,
            erased_in: it.eraser.as_ref().and_then(Doer::pass),
            made_by: it.maker.as_ref().and_then(Doer::pattern),
            made_in: it.maker.as_ref().and_then(Doer::pass),
            stack: it.stack.map(|stack| stack(follower)).unwrap_or_default(),
            diff: diff(follower),
            suppression: key.0.clone(),
            pass,
            pattern,
        };
        self.known.insert(key, Some(self.report.findings.len()));
        self.report.findings.push(finding);
        (self.changed)(&self.report);
    }

    /// Such as `it erased arith.addi, and changed scf.for`.
    fn words(&mut self, cx: &Context, changes: &[Change]) -> Option<String> {
        const MAX_TOLD: usize = 3;
        let mut distinct = changes.to_vec();
        distinct.dedup();
        let word = |&Change(how, name): &Change| {
            let verb = match how {
                How::Erased => "erased",
                How::Modified => "changed",
                How::Moved => "moved",
                How::Blocks => "changed the blocks of",
                How::Made => "made",
            };
            format!("{verb} {}", self.texts.name(cx, name))
        };
        let mut words: Vec<_> = distinct.iter().take(MAX_TOLD).map(word).collect();
        words.extend(
            distinct
                .get(MAX_TOLD..)
                .filter(|it| !it.is_empty())
                .map(|it| count(it.len(), "more change")),
        );
        (!words.is_empty()).then(|| format!("it {}", words.join(", ")))
    }
}
