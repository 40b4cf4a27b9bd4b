//! Reads the records that opening a trace passed over, and checks all that they claim.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::error::Problem;
use super::frames::{Limits, Place};
use super::records::{AttemptsRecord, Bulk, ConstantRecord, IrRecord, OriginRecord, Piece};
use super::{Attempt, Ir, Op, Origin, Trace, Version};
use crate::escape::printable;
use crate::print::Fidelity;
use crate::size::Size;

impl Trace {
    pub(super) fn load_ir(&self, version: Version, in_full: bool) -> Result<Ir, Problem> {
        let place = self.place(Bulk::Ir, version.id)?;
        let record: IrRecord = self.parse(place)?;
        let text = safe(self.text(&record.text, in_full)?);
        let ops = self.ops(&record, text.lines().count()).filter(|ops| !ops.is_empty());
        let ops = ops.ok_or_else(|| inconsistent(place))?;
        let fidelity = if record.marked { Fidelity::Marked } else { Fidelity::Exact };
        Ok(Ir { text, ops, fidelity })
    }

    pub(super) fn load_attempts(&self, step: u64) -> Result<Vec<Attempt>, Problem> {
        let (mut attempts, mut size, limit) = (Vec::new(), 0, Limits::of(&self.file).item);
        for &place in self.index.places.get(&(Bulk::Attempts, step)).into_iter().flatten() {
            let record: AttemptsRecord = self.parse(place)?;
            size +=
                record.strings.iter().map(|it| it.len()).sum::<usize>() + record.rows.len() * 16;
            if size as u64 > limit {
                return Err(Problem::TooLarge(limit));
            }
            let strings = Strings::of(&record.strings);
            for (pattern, op, name, location, applied, reason) in record.rows {
                let attempt = || {
                    Some(Attempt {
                        pattern: strings.get(pattern)?,
                        op,
                        op_name: strings.get(name)?,
                        location: strings.get(location)?,
                        applied,
                        reason: strings.optional(reason)?,
                    })
                };
                attempts.push(attempt().ok_or_else(|| inconsistent(place))?);
            }
        }
        Ok(attempts)
    }

    fn place(&self, kind: Bulk, id: u64) -> Result<Place, Problem> {
        let place = self.index.places.get(&(kind, id)).and_then(|places| places.first().copied());
        let name = if kind == Bulk::Ir { "IR" } else { "constant" };
        place.ok_or_else(|| Problem::Lacks(format!("{name} {id}, which it refers to")))
    }

    fn parse<T: DeserializeOwned>(&self, place: Place) -> Result<T, Problem> {
        (self.cache.with_line(&self.file, place, |line| serde_json::from_slice(line)))
            .map_err(|error| Problem::Damaged { at: place.frame, why: error.to_string() })
    }

    fn text(&self, pieces: &[Piece], in_full: bool) -> Result<String, Problem> {
        let (mut text, limit) = (String::new(), Limits::of(&self.file).item);
        // An empty part counts too, or a file could ask for any number of them.
        let mut size = 0;
        for piece in pieces {
            match *piece {
                Piece::Text(ref piece) => text += piece,
                Piece::Constant { constant, bytes, .. } if !in_full => {
                    text += &format!("<<constant {constant}, {}>>", Size(bytes));
                }
                Piece::Constant { constant, parts, .. } => {
                    for id in constant..constant.saturating_add(parts) {
                        let place = self.place(Bulk::Constant, id)?;
                        size += place.len() as u64;
                        if size > limit {
                            return Err(Problem::TooLarge(limit));
                        }
                        text += &self.parse::<ConstantRecord>(place)?.text;
                    }
                }
            }
        }
        Ok(text)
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

struct Strings(Vec<Arc<str>>);

impl Strings {
    fn of(strings: &[Arc<str>]) -> Self {
        let clean = |text: &Arc<str>| match text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            true => text.clone(),
            false => printable(&**text).into(),
        };
        Self(strings.iter().map(clean).collect())
    }

    fn get(&self, index: u32) -> Option<Arc<str>> {
        self.0.get(index as usize).cloned()
    }

    /// `None` if there is an index, and it is bad.
    fn optional(&self, index: Option<u32>) -> Option<Option<Arc<str>>> {
        index.map_or(Some(None), |index| self.get(index).map(Some))
    }
}

/// `text` with whole lines, and with nothing in them that a terminal would obey.
fn safe(text: String) -> String {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    if text.ends_with('\n') && text.as_bytes().iter().all(is_plain) {
        return text;
    }
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n";
    text.split_terminator('\n').map(line).collect()
}
