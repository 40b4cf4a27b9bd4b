//! Keeps large constants from MLIR's printer, which would hold several copies of each as text.
//!
//! In the sandbox each is cut to a length that no other constant has, and the printer writes that
//! stub. The emitter then streams the whole in its place. The data stays where it is, so a dialect
//! that reads its elements still gets them all.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::draft::HEX_DIGITS;
use crate::ir::{AttrTypeWalker, AttributeKind, ElementData, Entity, Operation, Resource};
use crate::sandbox::Edit;
use crate::target::Addr;

const LARGE: u64 = 1 << 20;
const SHORTEST_STUB: u64 = 1 << 9;
/// A blob's data follows its alignment.
const ALIGNMENT_BYTES: u64 = 4;
const OPENING: &[u8] = b"\"0x";

/// The constants of some IR, by the number of digits in their stubs.
#[derive(Default)]
pub(super) struct Bulk(FxHashMap<usize, Stub>);

struct Stub {
    length_at: Addr,
    data: Range<Addr>,
    /// Those of the bytes that are kept.
    digits: Vec<u8>,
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
        let (mut found, mut terms) = (Self::default(), AttrTypeWalker::default());
        let mut keys = FxHashSet::default();
        let is_shown = |count| options.elide.is_none_or(|limit| count <= limit);
        for attribute in root.walk().flat_map(Operation::held_attributes) {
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

impl Bulk {
    pub fn of(root: Operation, options: Options, has_resources: bool) -> Self {
        let Constants { dense, resources } = Constants::of(root, options);
        let blob = |it: &Resource| Some((it.length_at().ok()?, it.blob().ok()??.0));
        let blobs = resources.iter().filter(|_| has_resources).filter_map(blob);
        let all = dense.into_iter().map(|it| (it, 0)).chain(blobs.map(|it| (it, ALIGNMENT_BYTES)));
        let (large, small): (Vec<_>, Vec<_>) =
            all.partition(|((_, data), _)| data.end - data.start >= LARGE);
        let taken: FxHashSet<_> =
            small.into_iter().map(|((_, data), header)| data.end - data.start + header).collect();
        let lengths = (SHORTEST_STUB..LARGE).filter(|length| !taken.contains(length));
        let stubs =
            large.into_iter().zip(lengths).filter_map(|(((length_at, data), header), len)| {
                let kept =
                    root.context().target().bytes(data.start, (len - header) as usize).ok()?;
                let digits = kept.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                let digits = digits.map(|nibble| HEX_DIGITS[usize::from(nibble)]).collect();
                Some((2 * len as usize, Stub { length_at, data, digits }))
            });
        Self(stubs.collect())
    }

    pub fn edits(&self) -> impl Iterator<Item = Edit> {
        self.0.values().map(|stub| Edit::Word(stub.length_at, stub.digits.len() as u64 / 2))
    }

    /// Each stub in `text`, and the data that belongs there.
    pub fn find<'a>(
        &'a self,
        text: &'a [u8],
    ) -> impl Iterator<Item = (Range<usize>, &'a Range<Addr>)> {
        let text = if self.0.is_empty() { &[] } else { text };
        memchr::memmem::find_iter(text, OPENING).filter_map(move |at| {
            let start = at + OPENING.len();
            let end = start + memchr::memchr(b'"', &text[start..])?;
            let stub = self.0.get(&(end - start)).filter(|it| text[..end].ends_with(&it.digits))?;
            Some((end - stub.digits.len()..end, &stub.data))
        })
    }

    /// Gives up those that `text` lacks, since a dialect may have spelled them in its own way.
    /// Returns whether there were any.
    pub fn drop_unused(&mut self, text: &[u8]) -> bool {
        let used: FxHashSet<_> = self.find(text).map(|(_, data)| data.start).collect();
        self.0.extract_if(|_, stub| !used.contains(&stub.data.start)).count() > 0
    }
}
