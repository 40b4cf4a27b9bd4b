//! The lines of a trace file. `docs/trace-file.md` is their specification.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Anchor, EditKind, Ending, Outcome, Pass, Recording, Version};

/// Raised only by a change that an older reader would misread. It skips unknown records and fields.
pub const VERSION: u32 = 1;

/// How every trace begins, once decompressed.
pub const MAGIC: &[u8] = br#"{"irdump_trace":"#;

/// The first line.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub irdump_trace: u32,
    /// Whether every gap in the attempts has an `unseen` record. The first release wrote none.
    #[serde(default)]
    pub lists_unseen: bool,
    /// Whether steps have their own times, and `costs` records.
    #[serde(default)]
    pub has_costs: bool,
    #[serde(flatten)]
    pub recording: Recording,
}

/// A record that is read when the trace is opened. Its line is `{"KIND":{...}}`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Record {
    Step(Box<StepRecord>),
    Pipeline(PipelineRecord),
    Resource(ResourceRecord),
    Warning(String),
    /// Repeats a warning, to say that patterns or folds may have been tried in that gap.
    Unseen(String),
    End(Ending),
}

/// A record that is read when it is asked for. Its line is `{"KIND":ID,...}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bulk {
    Ir,
    Constant,
    Attempts,
    Rewrites,
    Costs,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StepRecord {
    /// Given when it begins, since ops name the step that made them before it has a number.
    pub id: u64,
    pub key: Option<String>,
    pub parent: Option<u64>,
    pub depth: u32,
    pub pipeline: u64,
    pub process: u32,
    pub thread: u32,
    pub pass: Pass,
    pub anchor: Anchor,
    pub start_us: u64,
    pub duration_us: u64,
    pub own_us: Option<u64>,
    pub verifier_us: Option<u64>,
    pub outcome: Outcome,
    /// Whether it is unfinished only because irdump stopped following it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub let_go: bool,
    pub changed: bool,
    /// How many it made.
    #[serde(default)]
    pub rewrites: usize,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// The end of a pipeline that no pass ran.
#[derive(Serialize, Deserialize)]
pub struct PipelineRecord {
    pub id: u64,
    pub after: Version,
}

/// What the resource with this key holds, from the state with the id `since` on.
#[derive(Serialize, Deserialize)]
pub struct ResourceRecord {
    pub key: String,
    pub since: u64,
    pub bytes: u64,
    pub hash: String,
}

#[derive(Serialize, Deserialize)]
pub struct IrRecord<'a> {
    pub ir: u64,
    pub marked: bool,
    pub text: Vec<Piece<'a>>,
    /// What the columns and the origins refer to by index.
    pub strings: Vec<Arc<str>>,
    pub origins: Vec<OriginRecord>,
    pub ops: OpColumns,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Piece<'a> {
    Text(Cow<'a, str>),
    Constant(Constant),
}

/// The inside of a long string literal: `parts` records, with ids from `constant` on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Constant {
    pub constant: u64,
    pub parts: u64,
    pub bytes: u64,
}

/// A derived one would first copy the piece, whatever it holds.
impl<'de> Deserialize<'de> for Piece<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Piece<'static>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text or a constant")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(Piece::Text(text.to_owned().into()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Constant::deserialize(MapAccessDeserializer::new(map)).map(Piece::Constant)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

#[derive(Serialize, Deserialize)]
pub struct ConstantRecord<'a> {
    pub constant: u64,
    pub text: Cow<'a, str>,
}

/// Columns compress several times better than rows, and differences better than rising numbers.
#[derive(Default, Serialize, Deserialize)]
pub struct OpColumns {
    /// Less that of the op before.
    pub id: Vec<i64>,
    pub name: Vec<u32>,
    pub location: Vec<u32>,
    pub depth: Vec<u32>,
    /// The first line, less that of the op before.
    pub line: Vec<i64>,
    pub lines: Vec<u32>,
    pub origin: Vec<u32>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct OriginRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    /// An op's id, and an earlier origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clone_of: Option<(u64, u32)>,
    /// An earlier origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modified: Option<u32>,
}

/// Some of a step's attempts. A step may have many such records.
#[derive(Serialize, Deserialize)]
pub struct AttemptsRecord {
    /// The step's id.
    pub attempts: u64,
    pub strings: Vec<Arc<str>>,
    pub rows: Vec<AttemptRow>,
    /// The indices of the rows that were rolled back, rising.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rolled_back: Vec<u32>,
}

/// The pattern; the op's id, name and location; whether it applied; the reason.
pub type AttemptRow = (u32, u64, u32, u32, Option<bool>, Option<u32>);

/// Some of a step's rewrites. A step may have many such records.
#[derive(Serialize, Deserialize)]
pub struct RewritesRecord {
    /// The step's id.
    pub rewrites: u64,
    pub strings: Vec<Arc<str>>,
    /// The id, name and location of each op that the rows refer to by index.
    pub ops: Vec<(u64, u32, u32)>,
    pub rows: Vec<RewriteRow>,
    /// How many of the rows came before each, its kind, its op, and the op's clone or replacements.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<(u32, EditKind, u32, Vec<u32>)>,
}

#[derive(Serialize, Deserialize)]
pub struct RewriteRow {
    pub pattern: u32,
    pub op: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made: Vec<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub erased: Vec<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modified: Vec<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<(u32, Vec<u32>)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
}

/// What all of a step's attempts took.
#[derive(Serialize, Deserialize)]
pub struct CostsRecord {
    /// The step's id.
    pub costs: u64,
    pub rows: Vec<CostRow>,
}

/// A pattern, how often it was tried, and its own nanoseconds.
pub type CostRow = (Arc<str>, u64, u64);
