//! Reads the records that opening a trace passed over, and checks all that they claim.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::error::Problem;
use super::frames::Place;
use super::limits::{json_weight, text_weight};
use super::records::{
    AttemptRow, AttemptsRecord, Bulk, Constant, ConstantRecord, CostsRecord, IrRecord,
    OriginRecord, Piece, RewriteRow, RewritesRecord,
};
use super::{Attempt, Edit, Ir, Op, OpName, Origin, Replacement, Rewrite, Step, Trace, Version};
use crate::escape::printable;
use crate::print::Fidelity;
use crate::size::Size;

impl Trace {
    pub(super) fn ir_record(
        &self,
        version: Version,
    ) -> Result<(IrRecord<'static>, Place), Problem> {
        let place = self.place(Bulk::Ir, version.id)?;
        Ok((self.parse(place)?, place))
    }

    pub(super) fn load_ir(&self, version: Version, in_full: bool) -> Result<Ir, Problem> {
        let (mut record, place) = self.ir_record(version)?;
        let ir = self.text(std::mem::take(&mut record.text), in_full)?;
        let ops = self.ops(&record, ir.text.lines().count()).filter(|ops| !ops.is_empty());
        let ops = ops.ok_or_else(|| inconsistent(place))?;
        Ok(Ir { ops, fidelity: fidelity(record.marked), ..ir })
    }

    pub(super) fn load_attempts(
        &self,
        step: u64,
    ) -> impl Iterator<Item = Result<Attempt, Problem>> + use<'_> {
        let places = self.index.places.get(&(Bulk::Attempts, step)).into_iter().flatten();
        places.flat_map(|&place| {
            let (strings, rows, rolled_back, error) = match self.parse::<AttemptsRecord>(place) {
                Ok(record) => (Strings::of(&record.strings), record.rows, record.rolled_back, None),
                Err(problem) => (Strings::of(&[]), Vec::new(), Vec::new(), Some(Err(problem))),
            };
            let attempt = move |(row, index)| {
                strings
                    .attempt(row, rolled_back.binary_search(&index).is_ok())
                    .ok_or_else(|| inconsistent(place))
            };
            rows.into_iter().zip(0..).map(attempt).chain(error)
        })
    }

    pub(super) fn load_rewrites<'t>(
        &'t self,
        step: &'t Step,
    ) -> impl Iterator<Item = Result<Rewrite, Problem>> + use<'t> {
        let places = self.index.places.get(&(Bulk::Rewrites, step.id)).into_iter().flatten();
        let all = places.flat_map(|&place| match self.rewrites_at(place) {
            Ok(rewrites) => rewrites.into_iter().map(Ok).collect(),
            Err(problem) => vec![Err(problem)],
        });
        all.zip(1..).map(|(rewrite, number)| {
            let key = format!("{}.{number}", step.key.as_deref().unwrap_or_default());
            Ok(Rewrite { number, key, ..rewrite? })
        })
    }

    fn rewrites_at(&self, place: Place) -> Result<Vec<Rewrite>, Problem> {
        let record: RewritesRecord = self.parse(place)?;
        let strings = Strings::of(&record.strings);
        let op = |index: u32| strings.op(&record, index);
        let ops = |indices: &[u32]| indices.iter().copied().map(op).collect::<Option<Vec<_>>>();
        let replacement =
            |(old, new): &(u32, Vec<u32>)| Some(Replacement { op: op(*old)?, with: ops(new)? });
        let rewrite = |row: &RewriteRow| {
            Some(Rewrite {
                number: 0,
                key: String::new(),
                pattern: strings.get(row.pattern)?,
                op: op(row.op)?,
                made: ops(&row.made)?,
                erased: ops(&row.erased)?,
                modified: ops(&row.modified)?,
                replaced: row.replaced.iter().map(replacement).collect::<Option<_>>()?,
                rolled_back: row.rolled_back,
            })
        };
        record.rows.iter().map(rewrite).collect::<Option<_>>().ok_or_else(|| inconsistent(place))
    }

    pub(super) fn load_edits(&self, step: &Step) -> Result<Vec<Edit>, Problem> {
        let (mut edits, mut earlier, mut held) = (Vec::new(), 0, 0);
        for &place in self.index.places.get(&(Bulk::Rewrites, step.id)).into_iter().flatten() {
            let record: RewritesRecord = self.parse(place)?;
            let strings = Strings::of(&record.strings);
            for &(rows, kind, op, ref with) in &record.edits {
                let with: Option<Vec<_>> = with.iter().map(|&op| strings.op(&record, op)).collect();
                let (op, with) =
                    strings.op(&record, op).zip(with).ok_or_else(|| inconsistent(place))?;
                held += size_of::<Edit>() + size_of_val(&with[..]);
                edits.push(Edit { rewrites: earlier + rows as usize, kind, op, with });
            }
            self.limits.check_weight(held as u64)?;
            earlier += record.rows.len();
        }
        Ok(edits)
    }

    /// Each pattern that `step` tried, how often, and its own time.
    pub(super) fn costs(&self, step: &Step) -> super::Result<Vec<(Arc<str>, u64, Duration)>> {
        let Some(places) = self.index.places.get(&(Bulk::Costs, step.id)) else {
            return Ok(Vec::new());
        };
        let record: CostsRecord = self.parse(places[0]).map_err(|problem| self.error(problem))?;
        let rows = record.rows.into_iter();
        Ok(rows
            .map(|(name, calls, time)| (clean(&name), calls, Duration::from_nanos(time)))
            .collect())
    }

    fn place(&self, kind: Bulk, id: u64) -> Result<Place, Problem> {
        let place = self.index.places.get(&(kind, id)).and_then(|places| places.first().copied());
        let name = if kind == Bulk::Ir { "IR" } else { "constant" };
        place.ok_or_else(|| Problem::Lacks(format!("{name} {id}, which it refers to")))
    }

    fn parse<T: DeserializeOwned>(&self, place: Place) -> Result<T, Problem> {
        self.cache.with_line(&self.file, self.limits, place, |line| {
            self.limits.check_weight(json_weight(line))?;
            serde_json::from_slice(line)
                .map_err(|error| Problem::Damaged { at: place.frame, why: error.to_string() })
        })
    }

    /// A state that has only its text.
    pub(super) fn text(
        &self,
        mut pieces: Vec<Piece<'static>>,
        in_full: bool,
    ) -> Result<Ir, Problem> {
        let mut shortened = Vec::new();
        for (at, piece) in pieces.iter_mut().enumerate().filter(|_| !in_full) {
            if let Piece::Constant(it @ Constant { constant, bytes, .. }) = *piece {
                *piece = Piece::Text(format!("<<constant {constant}, {}>>", Size(bytes)).into());
                shortened.push((at, it));
            }
        }
        let (mut shortened, mut constants) = (shortened.into_iter().peekable(), Vec::new());
        let limit = if in_full { self.limits.whole } else { self.limits.item };
        let (mut text, mut size, mut weight) = (String::new(), 0, 0);
        for (at, part) in self.parts(pieces).enumerate() {
            let part = safe(part?);
            let place = text.len()..text.len() + part.len();
            constants.extend(shortened.next_if(|it| it.0 == at).map(|it| (place, it.1)));
            // An empty part counts too, or a file could ask for any number of them.
            size += part.len().max(16) as u64;
            if size > limit {
                return Err(Problem::TooLarge(limit));
            }
            weight += text_weight(&part);
            self.limits.check_weight(weight)?;
            if text.is_empty() { text = part } else { text += &part }
        }
        text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        Ok(Ir { text, constants, ..Ir::default() })
    }

    /// The text of the pieces, with each constant in its parts.
    pub(super) fn parts(
        &self,
        pieces: Vec<Piece<'static>>,
    ) -> impl Iterator<Item = Result<String, Problem>> {
        let part =
            |id| Ok(self.parse::<ConstantRecord>(self.place(Bulk::Constant, id)?)?.text.into());
        pieces.into_iter().flat_map(move |piece| {
            let (text, ids) = match piece {
                Piece::Text(text) => (Some(Ok(text.into())), 0..0),
                Piece::Constant(it) => (None, it.constant..it.constant.saturating_add(it.parts)),
            };
            text.into_iter().chain(ids.map(part))
        })
    }

    fn ops(&self, record: &IrRecord, lines: usize) -> Option<Vec<Op>> {
        let (strings, columns) = (Strings::of(&record.strings), &record.ops);
        let mut origins = Vec::new();
        for origin in &record.origins {
            origins.push(Arc::new(self.origin(origin, &strings, &origins)?));
        }
        let (mut id, mut line, mut depth) = (0u64, 0usize, None);
        let op = |index: usize| {
            id = id.wrapping_add_signed(columns.id[index]);
            line = line.checked_add_signed(*columns.line.get(index)? as isize)?;
            let end = line.checked_add(*columns.lines.get(index)? as usize)?;
            let deepest = depth.map_or(0, |depth| depth + 1);
            depth = Some(*columns.depth.get(index).filter(|&&it| it <= deepest && end <= lines)?);
            Some(Op {
                id,
                name: strings.get(*columns.name.get(index)?)?,
                location: strings.get(*columns.location.get(index)?)?,
                depth: depth?,
                lines: line..end,
                origin: Origin::clone(origins.get(*columns.origin.get(index)? as usize)?),
            })
        };
        (0..columns.id.len()).map(op).collect()
    }

    fn origin(
        &self,
        it: &OriginRecord,
        strings: &Strings,
        known: &[Arc<Origin>],
    ) -> Option<Origin> {
        // What an origin refers to refers to nothing more, so there are no long chains to drop.
        let simple = |index: u32| {
            let origin = known.get(index as usize)?;
            (origin.clone_of.is_none() && origin.modified.is_none()).then(|| origin.clone())
        };
        Some(Origin {
            step: it.step.and_then(|id| self.index.numbers.get(&id).copied()),
            pass: strings.optional(it.pass)?,
            pattern: strings.optional(it.pattern)?,
            certain: !it.uncertain,
            clone_of: match it.clone_of {
                Some((op, first)) => Some((op, simple(first)?)),
                None => None,
            },
            modified: it.modified.map_or(Some(None), |index| simple(index).map(Some))?,
        })
    }
}

fn inconsistent(place: Place) -> Problem {
    Problem::Damaged { at: place.frame, why: "a record refers to what it does not have".into() }
}

fn clean(text: &Arc<str>) -> Arc<str> {
    match text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        true => text.clone(),
        false => printable(&**text).into(),
    }
}

struct Strings(Vec<Arc<str>>);

impl Strings {
    fn of(strings: &[Arc<str>]) -> Self {
        Self(strings.iter().map(clean).collect())
    }

    fn get(&self, index: u32) -> Option<Arc<str>> {
        self.0.get(index as usize).cloned()
    }

    fn op(&self, record: &RewritesRecord, index: u32) -> Option<OpName> {
        let &(id, name, location) = record.ops.get(index as usize)?;
        Some(OpName { id, name: self.get(name)?, location: self.get(location)? })
    }

    fn attempt(
        &self,
        (pattern, op, name, location, applied, reason): AttemptRow,
        rolled_back: bool,
    ) -> Option<Attempt> {
        Some(Attempt {
            pattern: self.get(pattern)?,
            op,
            op_name: self.get(name)?,
            location: self.get(location)?,
            applied,
            rolled_back,
            reason: self.optional(reason)?,
        })
    }

    /// `None` if there is an index, and it is bad.
    fn optional(&self, index: Option<u32>) -> Option<Option<Arc<str>>> {
        index.map_or(Some(None), |index| self.get(index).map(Some))
    }
}

pub(super) fn fidelity(is_marked: bool) -> Fidelity {
    if is_marked { Fidelity::Marked } else { Fidelity::Exact }
}

/// `text` with nothing in it that a terminal would obey.
pub(super) fn safe(text: String) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return text;
    }
    let mut safe = String::new();
    for part in text.split_inclusive(['\n', '\t']) {
        let inside = part.strip_suffix(['\n', '\t']).unwrap_or(part);
        safe.extend([&printable(inside), &part[inside.len()..]]);
    }
    safe
}
