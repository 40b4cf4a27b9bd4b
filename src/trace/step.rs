//! What a trace says of passes and patterns.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::print::{Line, PassName, short_pattern_name, without_anonymous};

/// One pass on one op. Adaptors, which only run other passes on nested ops, are not steps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// From 1, in the order in which steps ended, as `--mlir-print-ir-after-all` has them.
    pub number: usize,
    /// The same in every run of the command, such as `cse@main/sum:2`. `None` in a trace that has no
    /// [rewrites](Recording::rewrites).
    pub key: Option<String>,
    /// The pass.
    pub pass: Pass,
    /// The op that it ran on.
    pub anchor: Anchor,
    /// The step whose pass ran this one in a pipeline of its own. It ends later, so its number is
    /// higher.
    pub parent: Option<usize>,
    /// How many steps and adaptors it ran inside.
    pub depth: u32,
    /// Which call of `PassManager::run` it belongs to, from 1.
    pub pipeline: u64,
    /// The id of its process.
    pub process: u32,
    /// The id of its thread.
    pub thread: u32,
    /// When it began, from the start of the command.
    pub start: Duration,
    /// How long it took, less the time that irdump took to copy and print IR.
    pub duration: Duration,
    /// That without the passes that it ran or waited for. `None` if it was not seen to end, or if an
    /// earlier irdump wrote the trace.
    pub own_time: Option<Duration>,
    /// How much of that the verifier took, if that is known.
    pub verifier_time: Option<Duration>,
    /// How it ended.
    pub outcome: Outcome,
    /// Whether the text of the IR differs after it.
    pub changed: bool,
    /// How many rewrites it made, those that were rolled back included.
    pub rewrites: usize,
    /// The IR of its op before it, unless that could not be read.
    pub before: Option<Version>,
    /// The same after it. For an unfinished step, the IR at the failure.
    pub after: Option<Version>,
    pub(super) id: u64,
}

impl Step {
    /// The part of its key that names the ops from the outermost to its own.
    pub(super) fn path(&self) -> Option<&str> {
        Some(self.key.as_ref()?.split_once('@')?.1.rsplit_once(':')?.0)
    }
}

/// A pass, as it was configured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pass {
    /// Its name on a command line, such as `canonicalize`. Empty if it has none.
    pub argument: String,
    /// Its class, such as `Canonicalizer`.
    pub name: String,
    /// As in a pipeline's braces: `max-iterations=10 top-down=true`.
    pub options: String,
}

impl Pass {
    /// What could not be read or asked for is a mark.
    pub(super) fn of(name: &PassName) -> Self {
        Self {
            argument: name.argument.clone().unwrap_or_default(),
            name: name.name.clone().unwrap_or_else(|| Line::mark("pass").text),
            options: name.options.clone().unwrap_or_else(|| Line::mark("unknown").text),
        }
    }

    /// Its argument, or its name if it has none.
    pub fn title(&self) -> &str {
        if self.argument.is_empty() { &self.name } else { &self.argument }
    }
}

/// The op that a pass ran on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Anchor {
    /// Such as `func.func`.
    pub name: String,
    /// The symbol that it defines, without the `@`.
    pub symbol: Option<String>,
    /// Its [`Op::id`](super::Op::id).
    pub id: u64,
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.symbol.iter().try_for_each(|symbol| write!(f, " @{symbol}"))
    }
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The pass succeeded, and the verifier, if it ran, accepted the result.
    Succeeded,
    /// The pass failed, or the verifier rejected the result.
    Failed,
    /// It never returned: the process crashed, exited or was stopped meanwhile.
    Unfinished,
    /// irdump stopped following its process meanwhile, so how it ended is not known.
    #[serde(rename = "let-go")]
    LetGo,
    /// It was withheld by `--skip`.
    Skipped,
}

impl Outcome {
    /// Whether it is known not to have succeeded.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Unfinished)
    }
}

/// Names one state of an op's IR in a trace. A step that left all as it was has one for both
/// before and after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Version {
    /// Unique in its trace.
    #[serde(rename = "ir")]
    pub id: u64,
    /// How many ops it has, the outermost included.
    pub ops: usize,
}

/// One try of a pattern, or of an op's folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// The pattern's debug name or class. A fold's is [`Attempt::FOLD`].
    pub pattern: Arc<str>,
    /// The [`Op::id`](super::Op::id) of the op that it was tried on.
    pub op: u64,
    /// That op's name.
    pub op_name: Arc<str>,
    /// That op's location.
    pub location: Arc<str>,
    /// Whether it succeeded, and its changes were kept. `None` if it never returned.
    pub applied: Option<bool>,
    /// Whether it succeeded, and a conversion then undid its changes.
    pub rolled_back: bool,
    /// What it last told `notifyMatchFailure`, if it failed.
    pub reason: Option<Arc<str>>,
}

impl Attempt {
    /// What stands for a pattern's name where an op was folded.
    pub const FOLD: &str = "(fold)";

    /// Whether it is a fold, and not a pattern.
    pub fn is_fold(&self) -> bool {
        &*self.pattern == Self::FOLD
    }
}

/// What was recorded, and how.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recording {
    /// The version of irdump that wrote it.
    pub irdump: String,
    /// The command and its arguments.
    pub command: Vec<String>,
    /// Whether the IR is in generic form, and not each dialect's own.
    pub generic: bool,
    /// Whether the patterns and folds that declined were recorded.
    pub patterns: bool,
    /// Whether rewrites, and the attempts that made them, were. The first release recorded none.
    #[serde(default)]
    pub rewrites: bool,
    /// The passes that it was narrowed to, if any.
    pub only: Vec<String>,
    /// The symbol that it was narrowed to.
    pub symbol: Option<String>,
}

impl Recording {
    /// What text calls a pattern of this trace, whose whole name JSON has. A trace keeps the
    /// spelling of the release that wrote it.
    pub(crate) fn pattern_text(&self, name: &str) -> String {
        match name {
            Attempt::FOLD => name.into(),
            _ if self.rewrites => short_pattern_name(name),
            _ => without_anonymous(name),
        }
    }
}

/// How the command ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ending {
    /// As a shell gives it: 128 and the signal for a crash, and 124 for a timeout.
    pub status: u8,
    /// What `irdump run` says of a crash, an error or a hang.
    pub report: Option<String>,
    /// The same as its `report.json`.
    pub report_json: Option<serde_json::Value>,
}
