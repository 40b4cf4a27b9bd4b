//! What opening a trace keeps.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use smallvec::SmallVec;

use super::error::Problem;
use super::frames::{self, Lines, Place};
use super::limits::{Limits, json_weight};
use super::records::{Bulk, Header, MAGIC, Record, ResourceRecord, StepRecord, VERSION};
use super::secrets::Secrets;
use super::{Ending, Outcome, Recording, Step, Version};
use crate::escape::{printable, printable_lines};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

#[derive(Default)]
pub struct Index {
    pub recording: Recording,
    pub steps: Vec<Step>,
    /// Each step's number, by its id.
    pub numbers: FxHashMap<u64, usize>,
    pub places: FxHashMap<(Bulk, u64), SmallVec<[Place; 1]>>,
    pub last: Option<Version>,
    /// The state at the end of each outermost pipeline.
    pub pipelines: BTreeMap<u64, Version>,
    /// By key, in the order of the file.
    pub resources: FxHashMap<String, Vec<ResourceRecord>>,
    pub warnings: Vec<String>,
    pub unseen: Vec<String>,
    /// Whether `unseen` is sure to be complete.
    pub lists_unseen: bool,
    pub has_costs: bool,
    pub ending: Option<Ending>,
}

struct Builder {
    index: Index,
    has_header: bool,
    parents: Vec<Option<u64>>,
    /// Roughly how many bytes are held.
    size: u64,
    limits: Limits,
    secrets: Secrets,
}

impl Index {
    pub fn of(file: &[u8], limits: Limits) -> Result<Self, Problem> {
        if !frames::starts_with(file, MAGIC) {
            let is_zstd = file.iter().zip(ZSTD_MAGIC).all(|(&byte, magic)| byte == magic);
            let is_cut = zstd::zstd_safe::find_frame_compressed_size(file).is_err();
            let is_empty = is_zstd && is_cut && file.len() < 1024;
            return Err(match file {
                _ if is_empty => Problem::Empty,
                [b'B', b'Z', b'h', ..] => Problem::Packed("bzip2"),
                [b'P', b'K', 3, 4, ..] => Problem::Packed("zip"),
                _ => Problem::NotATrace,
            });
        }
        let mut builder = Builder {
            index: Self::default(),
            has_header: false,
            parents: Vec::new(),
            size: 0,
            limits,
            secrets: Secrets::default(),
        };
        let is_whole = frames::scan(file, limits, &mut builder)?;
        let Builder { mut index, has_header: true, parents, .. } = builder else {
            return Err(Problem::Empty);
        };
        for (step, parent) in index.steps.iter_mut().zip(parents) {
            let parent = parent.and_then(|id| index.numbers.get(&id).copied());
            step.parent = parent.filter(|&parent| parent > step.number);
        }
        if !index.lists_unseen {
            // The other warnings are about printing.
            let is_gap = |it: &&String| {
                ["not seen", "not recorded", "patterns"].iter().any(|words| it.contains(words))
            };
            index.unseen = index.warnings.iter().filter(is_gap).cloned().collect();
        }
        if !is_whole || index.ending.is_none() {
            index.warnings.push(match index.steps.len() {
                0 => "the trace was cut off before its first step".into(),
                last => format!("the trace was cut off; it ends with step {last}"),
            });
            index.unseen.extend(index.warnings.last().cloned());
        }
        Ok(index)
    }
}

/// A record's kind, and what follows its colon.
fn kind(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = line.strip_prefix(b"{\"")?;
    let (kind, rest) = line.split_at(memchr::memchr(b'"', line)?);
    Some((kind, rest.strip_prefix(b"\":")?))
}

impl Lines for Builder {
    fn wants(&self, start: &[u8]) -> bool {
        !self.has_header
            || matches!(
                kind(start),
                Some((b"step" | b"pipeline" | b"resource" | b"warning" | b"unseen" | b"end", _))
            )
    }

    fn line(&mut self, line: &[u8], place: Place) -> Result<(), Problem> {
        self.size += line.len() as u64 + size_of::<Place>() as u64;
        if self.size > self.limits.index {
            return Err(Problem::TooLarge(self.limits.index));
        }
        // No step has that many values.
        if line.len() > 1 << 16 {
            self.limits.check_weight(json_weight(line))?;
        }
        let damaged = |why: String| Problem::Damaged { at: place.frame, why };
        let unparsed = |error: serde_json::Error| damaged(error.to_string());
        let (kind, rest) = kind(line).ok_or_else(|| damaged("a line is no record".into()))?;
        let number = || {
            let number = u64::deserialize(&mut serde_json::Deserializer::from_slice(rest));
            number.map_err(unparsed)
        };
        if !self.has_header {
            // A newer header may have any other shape.
            if number()? > VERSION.into() {
                return Err(Problem::Newer(number()?));
            }
            self.header(serde_json::from_slice(line).map_err(unparsed)?);
            return Ok(());
        }
        let bulk = match kind {
            b"ir" => Bulk::Ir,
            b"constant" => Bulk::Constant,
            b"attempts" => Bulk::Attempts,
            b"rewrites" => Bulk::Rewrites,
            b"costs" => Bulk::Costs,
            _ if self.wants(line) => {
                self.record(serde_json::from_slice(line).map_err(unparsed)?);
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.index.places.entry((bulk, number()?)).or_default().push(place);
        Ok(())
    }
}

impl Builder {
    fn header(&mut self, Header { mut recording, lists_unseen, has_costs, .. }: Header) {
        self.index.has_costs = has_costs;
        let Recording { irdump, command, only, symbol, .. } = &mut recording;
        clean(command.iter_mut().chain(only).chain(symbol).chain([irdump]));
        self.secrets.hide_in_command(command);
        (self.index.recording, self.index.lists_unseen, self.has_header) =
            (recording, lists_unseen, true);
    }

    fn record(&mut self, mut record: Record) {
        self.secrets.hide_in(&mut record);
        let index = &mut self.index;
        match record {
            Record::Step(step) => self.step(*step),
            Record::Pipeline(pipeline) => {
                index.last = Some(pipeline.after);
                index.pipelines.insert(pipeline.id, pipeline.after);
            }
            Record::Resource(mut resource) => {
                resource.hash = printable(resource.hash);
                index.resources.entry(resource.key.clone()).or_default().push(resource);
            }
            Record::Warning(warning) => index.warnings.push(printable(warning)),
            Record::Unseen(why) => index.unseen.push(printable(why)),
            Record::End(ending) => {
                let report = ending.report.map(|report| printable_lines(report) + "\n");
                index.ending = Some(Ending { report, ..ending });
            }
        }
    }

    fn step(&mut self, record: StepRecord) {
        let StepRecord { mut pass, mut anchor, mut key, .. } = record;
        let names = [&mut pass.argument, &mut pass.name, &mut pass.options, &mut anchor.name];
        clean(names.into_iter().chain(&mut anchor.symbol).chain(&mut key));
        let index = &mut self.index;
        let number = index.steps.len() + 1;
        index.numbers.insert(record.id, number);
        index.last = record.after.or(index.last);
        self.parents.push(record.parent);
        index.steps.push(Step {
            number,
            key,
            pass,
            anchor,
            parent: None,
            depth: record.depth,
            pipeline: record.pipeline,
            process: record.process,
            thread: record.thread,
            start: Duration::from_micros(record.start_us),
            duration: Duration::from_micros(record.duration_us),
            own_time: record.own_us.map(Duration::from_micros),
            verifier_time: record.verifier_us.map(Duration::from_micros),
            outcome: if record.let_go { Outcome::LetGo } else { record.outcome },
            changed: record.changed,
            rewrites: record.rewrites,
            before: record.before,
            after: record.after,
            id: record.id,
        });
    }
}

fn clean<'a>(texts: impl Iterator<Item = &'a mut String>) {
    texts.for_each(|text| *text = printable(&text));
}
