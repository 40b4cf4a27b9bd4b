//! Writes a trace. It holds one frame's window, and a hash for each large constant.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, RandomState};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use zstd::stream::raw::{CParameter, Encoder, Operation, OutBuffer};

use super::records::{
    AttemptsRecord, Constant, ConstantRecord, CostRow, CostsRecord, Header, IrRecord, OpColumns,
    OriginRecord, Piece, Record, RewriteRow, RewritesRecord, VERSION,
};
use super::secrets::Secrets;
use super::syntax::literals;
use super::{Attempt, Edit, Ir, OpName, Origin, Recording, Rewrite};
use crate::print::Fidelity;

/// A frame is closed once it holds this much. Each state of the IR is mostly a copy of one before
/// it, so a frame is worth more the longer it is; but to read one state takes its whole frame.
const FRAME: usize = 1 << WINDOW_LOG;
const WINDOW_LOG: u32 = 24;
/// A string literal of this length is stored once.
const LARGE_CONSTANT: usize = 1024;
const HEX_OPENING: &str = "0x";

/// Names the data of a large constant that was written apart from the text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DataId(pub u64);

pub struct Writer<W> {
    out: W,
    encoder: Encoder<'static>,
    line: Vec<u8>,
    compressed: Vec<u8>,
    in_frame: usize,
    /// How many records there are, and how many there were at the last flush.
    records: u64,
    flushed: u64,
    /// The first id and the number of parts of each constant, by a keyed hash and its length.
    constants: FxHashMap<(u64, usize), (u64, u64)>,
    hasher: RandomState,
    parts: u64,
    data: FxHashMap<DataId, Constant>,
    secrets: Secrets,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, mut recording: Recording) -> io::Result<Self> {
        let mut encoder = Encoder::new(3)?;
        encoder.set_parameter(CParameter::ChecksumFlag(true))?;
        encoder.set_parameter(CParameter::WindowLog(WINDOW_LOG))?;
        encoder.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
        let mut writer = Self {
            out,
            encoder,
            line: Vec::new(),
            compressed: Vec::with_capacity(256 << 10),
            in_frame: 0,
            records: 0,
            flushed: 0,
            constants: FxHashMap::default(),
            hasher: RandomState::new(),
            parts: 0,
            data: FxHashMap::default(),
            secrets: Secrets::default(),
        };
        writer.secrets.hide_in_command(&mut recording.command);
        writer.line(&Header {
            irdump_trace: VERSION,
            lists_unseen: true,
            has_costs: true,
            recording,
        })?;
        writer.end_frame()?;
        Ok(writer)
    }

    /// A file that is cut off later loses no more than a sixteenth of the records before the cut.
    pub fn record(&mut self, mut record: Record) -> io::Result<()> {
        self.secrets.hide_in(&mut record);
        self.line(&record)?;
        self.records += 1;
        match record {
            Record::End(_) => self.end_frame(),
            _ if self.records > self.flushed + self.flushed / 16 => self.flush(),
            _ => Ok(()),
        }
    }

    /// Once it returns, the file has all that was written.
    pub fn flush(&mut self) -> io::Result<()> {
        self.flushed = self.records;
        self.drain(|encoder, out| encoder.flush(out))
    }

    /// Adds the next bytes of a constant. Nothing else may be written between its parts.
    pub fn data(&mut self, id: DataId, bytes: &[u8]) -> io::Result<()> {
        self.parts += 1;
        let new = Constant { constant: self.parts, parts: 0, bytes: 0 };
        let constant = self.data.entry(id).or_insert(new);
        let opening = if constant.parts == 0 { HEX_OPENING } else { "" };
        constant.parts += 1;
        constant.bytes += (opening.len() + 2 * bytes.len()) as u64;
        let part = self.parts;
        // Digits need no escapes, so the JSON is written directly.
        self.raw_line(|line| {
            write!(line, r#"{{"constant":{part},"text":"{opening}"#)?;
            let start = line.len();
            line.resize(start + 2 * bytes.len(), 0);
            for (digits, &byte) in line[start..].as_chunks_mut().0.iter_mut().zip(bytes) {
                *digits =
                    [byte >> 4, byte & 15].map(|it| it + if it < 10 { b'0' } else { b'A' - 10 });
            }
            line.write_all(b"\"}")
        })
    }

    /// In `ir`, an origin's `step` is the step's id. `data` says after which `0x` of its text the
    /// digits of each such constant belong.
    pub fn ir(&mut self, id: u64, ir: &Ir, data: &[(usize, DataId)]) -> io::Result<()> {
        let place =
            |&(at, id): &(usize, DataId)| (at - HEX_OPENING.len()..at, self.data.get(&id).copied());
        let mut constants: Vec<_> = data.iter().map(place).collect();
        constants.extend(large_literals(&ir.text).map(|range| (range, None)));
        constants.sort_by_key(|(range, _)| range.start);
        let (mut text, mut done) = (Vec::new(), 0);
        for (range, written) in constants {
            let before = ir.text.get(done..range.start).ok_or(io::ErrorKind::InvalidData)?;
            text.push(Piece::Text(before.into()));
            done = range.end;
            text.push(Piece::Constant(written.map_or_else(|| self.constant(&ir.text[range]), Ok)?));
        }
        text.push(Piece::Text(ir.text[done..].into()));

        let (mut strings, mut origins, mut ops) = <(Table<_>, Table<_>, OpColumns)>::default();
        let mut last = (0, 0);
        for op in &ir.ops {
            ops.id.push(op.id.wrapping_sub(last.0) as i64);
            ops.name.push(strings.index(&op.name));
            ops.location.push(strings.index(&op.location));
            ops.depth.push(op.depth);
            ops.line.push(op.lines.start as i64 - last.1);
            ops.lines.push(op.lines.len() as u32);
            ops.origin.push(origin(&op.origin, &mut strings, &mut origins));
            last = (op.id, op.lines.start as i64);
        }
        let (strings, origins) = (strings.items, origins.items);
        let marked = ir.fidelity != Fidelity::Exact;
        self.line(&IrRecord { ir: id, marked, text, strings, origins, ops })
    }

    /// Adds to the attempts of the step with this id.
    pub fn attempts(&mut self, step: u64, attempts: &[Attempt]) -> io::Result<()> {
        let mut strings = Table::default();
        let row = |it: &Attempt| {
            let [pattern, name, location] =
                [&it.pattern, &it.op_name, &it.location].map(|text| strings.index(text));
            let reason = it.reason.as_ref().map(|text| strings.index(text));
            (pattern, it.op, name, location, it.applied, reason)
        };
        let rows = attempts.iter().map(row).collect();
        let rolled_back =
            attempts.iter().zip(0..).filter(|it| it.0.rolled_back).map(|it| it.1).collect();
        let record = AttemptsRecord { attempts: step, strings: strings.items, rows, rolled_back };
        if attempts.is_empty() { Ok(()) } else { self.line(&record) }
    }

    /// Adds to its rewrites, whose numbers and keys follow from their order. An edit counts only
    /// the rewrites that come with it.
    pub fn rewrites(&mut self, step: u64, rewrites: &[Rewrite], edits: &[Edit]) -> io::Result<()> {
        let (mut strings, mut ops) = <(Table<_>, Table<_>)>::default();
        let row = |it: &Rewrite| {
            let pattern = strings.index(&it.pattern);
            let mut op = |op: &OpName| {
                ops.index(&(op.id, strings.index(&op.name), strings.index(&op.location)))
            };
            RewriteRow {
                pattern,
                op: op(&it.op),
                made: it.made.iter().map(&mut op).collect(),
                erased: it.erased.iter().map(&mut op).collect(),
                modified: it.modified.iter().map(&mut op).collect(),
                replaced: it
                    .replaced
                    .iter()
                    .map(|it| (op(&it.op), it.with.iter().map(&mut op).collect()))
                    .collect(),
                rolled_back: it.rolled_back,
            }
        };
        let rows = rewrites.iter().map(row).collect();
        let mut op =
            |op: &OpName| ops.index(&(op.id, strings.index(&op.name), strings.index(&op.location)));
        let edit = |it: &Edit| {
            (it.rewrites as u32, it.kind, op(&it.op), it.with.iter().map(&mut op).collect())
        };
        let edits: Vec<_> = edits.iter().map(edit).collect();
        if rewrites.is_empty() && edits.is_empty() {
            return Ok(());
        }
        self.line(&RewritesRecord {
            rewrites: step,
            strings: strings.items,
            ops: ops.items,
            rows,
            edits,
        })
    }

    pub fn costs(&mut self, step: u64, rows: Vec<CostRow>) -> io::Result<()> {
        self.line(&CostsRecord { costs: step, rows })
    }

    fn constant(&mut self, text: &str) -> io::Result<Constant> {
        let key = (self.hasher.hash_one(text), text.len());
        if !self.constants.contains_key(&key) {
            let (first, mut rest) = (self.parts + 1, text);
            while !rest.is_empty() {
                let end = (0..=FRAME.min(rest.len())).rfind(|&at| rest.is_char_boundary(at));
                let (part, more) = rest.split_at(end.unwrap_or(rest.len()));
                self.parts += 1;
                self.line(&ConstantRecord { constant: self.parts, text: Cow::Borrowed(part) })?;
                rest = more;
            }
            self.constants.insert(key, (first, self.parts + 1 - first));
        }
        let (constant, parts) = self.constants[&key];
        Ok(Constant { constant, parts, bytes: text.len() as u64 })
    }

    fn line(&mut self, record: &impl Serialize) -> io::Result<()> {
        self.raw_line(|line| Ok(serde_json::to_writer(line, record)?))
    }

    fn raw_line(&mut self, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        if self.in_frame >= FRAME {
            self.end_frame()?;
        }
        let mut line = std::mem::take(&mut self.line);
        line.clear();
        write(&mut line)?;
        line.push(b'\n');
        let mut input = zstd::stream::raw::InBuffer::around(&line);
        self.drain(|encoder, out| {
            encoder.run(&mut input, out)?;
            Ok(input.src.len() - input.pos())
        })?;
        self.in_frame += line.len();
        self.line = line;
        Ok(())
    }

    fn end_frame(&mut self) -> io::Result<()> {
        self.in_frame = 0;
        self.drain(|encoder, out| encoder.finish(out, true))?;
        self.out.flush()
    }

    /// Writes what `step` gives, until it says that nothing is left.
    fn drain(
        &mut self,
        mut step: impl FnMut(&mut Encoder, &mut OutBuffer<Vec<u8>>) -> io::Result<usize>,
    ) -> io::Result<()> {
        loop {
            self.compressed.clear();
            let left = step(&mut self.encoder, &mut OutBuffer::around(&mut self.compressed))?;
            self.out.write_all(&self.compressed)?;
            if left == 0 {
                return Ok(());
            }
        }
    }
}

/// The insides of the long string literals. Dense constants are such, in hexadecimal.
fn large_literals(text: &str) -> impl Iterator<Item = Range<usize>> {
    (literals(text).filter(|it| it.len() >= LARGE_CONSTANT && text[..it.end].ends_with('"')))
        .map(|literal| literal.start + 1..literal.end - 1)
}

fn origin(it: &Origin, strings: &mut Table<Arc<str>>, origins: &mut Table<OriginRecord>) -> u32 {
    let record = OriginRecord {
        step: it.step.map(|id| id as u64),
        pass: it.pass.as_ref().map(|text| strings.index(text)),
        pattern: it.pattern.as_ref().map(|text| strings.index(text)),
        uncertain: !it.certain,
        clone_of: it.clone_of.as_ref().map(|(op, first)| (*op, origin(first, strings, origins))),
        modified: it.modified.as_ref().map(|change| origin(change, strings, origins)),
    };
    origins.index(&record)
}

/// Distinct items, in the order in which they came.
#[derive(Default)]
pub struct Table<T> {
    pub items: Vec<T>,
    indices: FxHashMap<T, u32>,
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub fn index(&mut self, item: &T) -> u32 {
        if let Some(&index) = self.indices.get(item) {
            return index;
        }
        self.indices.insert(item.clone(), self.items.len() as u32);
        self.items.push(item.clone());
        self.items.len() as u32 - 1
    }
}
