//! Keeps large constants from MLIR's printer, which would hold several copies of each as text.
//!
//! In the sandbox each is cut to a start that no other constant has, and the printer writes that
//! stub. The emitter then streams the whole in its place. The data stays where it is, so a dialect
//! that reads its elements still gets them all.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::draft::{Draft, hex_digits, is_harmless};
use crate::ir::{
    AttrTypeWalker, Attribute, AttributeKind, ElementData, Entity, Operation, Resource,
};
use crate::sandbox::{Edit, Failure};
use crate::target::{Addr, Target};

/// From this many bytes on, the digits cost more than cutting the constant does.
pub(super) const LARGE: u64 = 4 << 10;
/// In bytes. Few strings that start with `0x` have such a length.
const SHORTEST_STUB: u64 = 251;
const OPENING: &[u8] = b"\"0x";

/// The constants of some IR, by the digits that the printer writes for their stubs.
#[derive(Default)]
pub(super) struct Bulk(FxHashMap<Vec<u8>, Stub>);

struct Stub {
    length_at: Addr,
    data: Range<Addr>,
    /// How many bytes of it are kept.
    kept: u64,
}

/// What the attributes in some IR hold.
#[derive(Default)]
pub(super) struct Constants<'c> {
    /// Where each keeps its length, and its data.
    dense: Vec<(Addr, Range<Addr>)>,
    /// In the order of the text.
    pub resources: Vec<Resource<'c>>,
}

impl<'c> Constants<'c> {
    /// Those that are printed with these options.
    pub fn of(root: Operation<'c>, options: Options) -> Self {
        Self::within(root.walk().flat_map(Operation::held_attributes), options)
    }

    fn within(attributes: impl Iterator<Item = Attribute<'c>>, options: Options) -> Self {
        let (mut found, mut terms) = (Self::default(), AttrTypeWalker::default());
        let mut keys = FxHashSet::default();
        let is_shown = |count| options.elide.is_none_or(|limit| count <= limit);
        for attribute in attributes {
            terms.walk(Entity::Attribute(attribute), |term| {
                let Ok(Entity::Attribute(attribute)) = term else { return };
                match attribute.kind() {
                    Ok(AttributeKind::DenseElements(it))
                        if it.data != ElementData::Strings && is_shown(it.count) =>
                    {
                        found.dense.extend(attribute.data_length_at().map(|at| (at, it.raw)));
                    }
                    Ok(AttributeKind::DenseResource(it, _)) if keys.insert(it.key.clone()) => {
                        found.resources.push(it);
                    }
                    _ => {}
                }
            });
        }
        found
    }
}

/// Looks through many ops, and through what they share only once.
#[derive(Default)]
pub(super) struct LargeConstants(AttrTypeWalker);

impl LargeConstants {
    pub fn are_in(&mut self, root: Operation) -> bool {
        let mut is_found = false;
        for attribute in root.walk().flat_map(Operation::held_attributes) {
            self.0.walk(Entity::Attribute(attribute), |term| {
                if let Ok(Entity::Attribute(attribute)) = term
                    && let Ok(AttributeKind::DenseElements(it)) = attribute.kind()
                {
                    is_found |= it.raw.end - it.raw.start >= LARGE;
                }
            });
            if is_found {
                // The next op may hold the same one.
                *self = Self::default();
                return true;
            }
        }
        false
    }
}

impl Bulk {
    pub fn of(root: Operation, options: Options, has_resources: bool) -> Self {
        Self::new(root.context().target(), Constants::of(root, options), has_resources)
    }

    /// Those among one op's properties.
    pub fn of_properties(op: Operation, options: Options) -> Self {
        let attributes = op.held_attributes().filter(|&it| it != op.attributes());
        Self::new(op.context().target(), Constants::within(attributes, options), false)
    }

    fn new(
        target: &dyn Target,
        Constants { dense, resources }: Constants,
        has_resources: bool,
    ) -> Self {
        // A blob's data follows its alignment.
        let blob = |it: &Resource| {
            let (data, alignment) = it.blob().ok()??;
            Some((it.length_at().ok()?, data, (alignment as u32).to_le_bytes().to_vec()))
        };
        let blobs = resources.iter().filter(|_| has_resources).filter_map(blob);
        let all = dense.into_iter().map(|(at, data)| (at, data, Vec::new())).chain(blobs);
        let (large, small): (Vec<_>, Vec<_>) =
            all.partition(|(_, data, _)| data.end - data.start >= LARGE);
        let taken: FxHashSet<_> = small
            .iter()
            .map(|(_, data, header)| data.end - data.start + header.len() as u64)
            .collect();
        // Those that start alike are told apart by their lengths.
        let mut lengths = FxHashMap::default();
        let stub = |(length_at, data, header): (Addr, Range<Addr>, Vec<u8>)| {
            let digits = |len: u64| {
                let kept = len as usize - header.len();
                let kept = target.bytes(data.start, kept).ok()?;
                Some(header.iter().chain(&*kept).flat_map(|&byte| hex_digits(byte)).collect())
            };
            let lengths = lengths.entry(digits(SHORTEST_STUB)?).or_insert(SHORTEST_STUB..);
            let len = lengths.find(|len| !taken.contains(len))?;
            let digits: Vec<u8> = digits(len).filter(|_| len < data.end - data.start)?;
            Some((digits, Stub { length_at, kept: len - header.len() as u64, data }))
        };
        // One that gets no stub is printed whole.
        Self(large.into_iter().filter_map(stub).collect())
    }

    pub fn edits(&self) -> impl Iterator<Item = Edit> {
        self.0.values().map(|stub| Edit::Word(stub.length_at, stub.kept))
    }

    /// Has `print` run with the constants cut, and returns its result, in which `text` finds what was
    /// printed. A dialect may spell one in its own way, so those that the text lacks are given up.
    pub fn print<T>(
        &mut self,
        mut print: impl FnMut(&[Edit]) -> Result<T, Failure>,
        text: impl Fn(&T) -> &[u8],
    ) -> Result<T, Failure> {
        loop {
            let printed = print(&self.edits().collect::<Vec<_>>())?;
            let used: FxHashSet<_> =
                self.find(text(&printed)).map(|(_, data)| data.start).collect();
            if self.0.extract_if(|_, stub| !used.contains(&stub.data.start)).count() == 0 {
                return Ok(printed);
            }
        }
    }

    /// Each stub in `text`, and the data that belongs there.
    fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (Range<usize>, &'a Range<Addr>)> {
        let text = if self.0.is_empty() { &[] } else { text };
        memchr::memmem::find_iter(text, OPENING).filter_map(move |at| {
            let start = at + OPENING.len();
            let end = start + memchr::memchr(b'"', &text[start..])?;
            let stub = self.0.get(&text[start..end])?;
            Some((end - 2 * stub.kept as usize..end, &stub.data))
        })
    }

    /// Writes a line of the program's printer, with each stub's whole data in its place. `op` is as
    /// for [`Draft::own_text`].
    pub fn write_line(&self, line: &[u8], mut op: Option<Operation>, draft: &mut Draft) {
        self.write(line, draft, |draft, part| draft.own_text(part, op.take()));
    }

    /// The same for what [`Draft::reply`] takes.
    pub fn write_reply(&self, text: &[u8], draft: &mut Draft) {
        match is_harmless(text) {
            true => self.write(text, draft, |draft, part| draft.adopt(part, true)),
            false => draft.reply(text),
        }
    }

    fn write(&self, text: &[u8], draft: &mut Draft, mut copy: impl FnMut(&mut Draft, &[u8])) {
        let mut done = 0;
        for (stub, data) in self.find(text) {
            copy(draft, &text[done..stub.start]);
            draft.hex(data);
            // The quotes keep what follows from being taken for a string.
            draft.push(b'"');
            done = stub.end + 1;
        }
        copy(draft, &text[done..]);
    }
}
