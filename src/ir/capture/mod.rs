//! A copy of the memory that makes up an op and all inside it, to be read after the op has changed.
//!
//! Printing the IR before every pass would cost more than the passes do. But only ops, blocks and
//! values ever change: the types, attributes and locations that they point to last as long as their
//! context. So a [`Capture`] copies those few objects as they are, and a [`Restorer`] later puts
//! them beside the process's own memory, where every reader and the sandbox take them for IR.
//!
//! There are two exceptions. Properties may own memory (`owned`), and a few types and attributes can
//! be changed after they were made (`mutations`). What cannot be kept is remarked on (`doubts`).

mod doubts;
mod mutations;
mod overlay;
mod owned;
mod restore;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use self::doubts::Blob;
pub(super) use self::doubts::ResourceSearch;
pub use self::mutations::{Moment, Mutations};
use self::owned::Watched;
pub use self::restore::{Placed, Restorer};
use super::{AttrTypeWalker, Block, Context, Operation, Region};
use crate::target::{Addr, Target};

/// Objects that lie this close are read in one piece. No page fits between them.
const GAP: u64 = 2048;
/// No real op is larger. A count that is damaged must not be copied.
const MAX_OBJECT: usize = 1 << 28;

pub struct Capture {
    root: Addr,
    /// The root's own object, and the fields that tie it to the ops around it.
    root_object: Range<Addr>,
    root_links: [Addr; 3],
    /// Sorted, and no two touch.
    objects: Vec<Range<Addr>>,
    bytes: Vec<u8>,
    /// The fields that point just past an object: the ends of vectors.
    end_pointers: Vec<Addr>,
    /// The words of properties that are not known to be pointers to any of the objects. A `bool`
    /// and the stale bytes that pad it may look like one.
    literals: Vec<Addr>,
    watched: Vec<Watched>,
    blobs: Vec<Blob>,
    moment: Moment,
}

/// The memory of an op and all inside it.
#[derive(Default)]
pub struct CaptureParts {
    /// The address of each object and its part of `bytes`, the root's first.
    pub objects: Vec<(Addr, Range<usize>)>,
    pub bytes: Vec<u8>,
    /// As in a [`Capture`].
    pub end_pointers: Vec<Addr>,
    pub literals: Vec<Addr>,
}

impl Capture {
    /// What cannot be read is left out, and shows as damage when it is restored.
    pub fn of(root: Operation) -> Self {
        let mut capture = Self::empty(root.context(), root.addr(), root.allocation());
        let mut attributes = AttrTypeWalker::default();
        let mut with_properties = Vec::new();
        for op in root.walk().filter(|op| length(&op.allocation()) <= MAX_OBJECT) {
            capture.add(op);
            with_properties.extend(owned::may_own_memory(op).then_some(op));
            capture.add_blobs(op, &mut attributes);
        }
        let (target, mut objects) = (root.context().target(), std::mem::take(&mut capture.objects));
        if !with_properties.is_empty() {
            let uniqued: FxHashSet<_> = root.walk().flat_map(owned::uniqued_parts).collect();
            let mut ir: Vec<_> = objects.iter().cloned().chain(uniqued).collect();
            ir.sort_unstable_by_key(|object| object.start);
            with_properties.into_iter().for_each(|op| capture.add_properties(op, &ir));
            objects.append(&mut capture.objects);
        }
        objects.sort_unstable_by_key(|object| object.start);
        for object in objects {
            capture.append(
                object.start,
                &target.bytes(object.start, length(&object)).unwrap_or_default(),
            );
        }
        capture
    }

    /// From a copy that was made within the process, whose properties own nothing.
    pub fn from_parts(cx: &Context, root: Addr, parts: CaptureParts) -> Self {
        let CaptureParts { mut objects, bytes, end_pointers, literals } = parts;
        let root_object = objects.first().map(|(at, part)| *at..*at + part.len() as u64);
        let mut capture = Self {
            end_pointers,
            literals,
            ..Self::empty(cx, root, root_object.unwrap_or_default())
        };
        capture.bytes.reserve_exact(bytes.len());
        objects.sort_unstable_by_key(|(at, _)| *at);
        objects.into_iter().for_each(|(at, part)| capture.append(at, &bytes[part]));
        capture
    }

    fn empty(cx: &Context, root: Addr, root_object: Range<Addr>) -> Self {
        let layout = &cx.structure().operation;
        let links = [layout.links.prev, layout.links.next, layout.block.offset()];
        Self {
            root,
            root_object,
            root_links: links.map(|offset| root + offset),
            objects: Vec::new(),
            bytes: Vec::new(),
            end_pointers: Vec::new(),
            literals: Vec::new(),
            watched: Vec::new(),
            blobs: Vec::new(),
            moment: cx.mutations().now(),
        }
    }

    /// Whether it uses a resource, whose data a pass may replace.
    pub fn has_resources(&self) -> bool {
        !self.blobs.is_empty()
    }

    /// Where the op lay.
    pub fn root(&self) -> Addr {
        self.root
    }

    /// `target`, with the types and attributes as they were when this was taken.
    pub fn rewind(&self, target: Arc<dyn Target>) -> Arc<dyn Target> {
        self.moment.rewind(target)
    }

    /// How many bytes it holds.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// When it was taken, among the changes to its context's types and attributes.
    pub fn moment(&self) -> &Moment {
        &self.moment
    }

    /// Whether no byte of it has changed in `target`. This costs much less than a new one.
    pub fn is_current(&self, target: &dyn Target) -> bool {
        if self.moment.is_past()
            || !self.blobs.iter().all(|it| it.is_current(target))
            || !self.watched.iter().all(|it| it.is_current(target))
        {
            return false;
        }
        let near = |a: &Range<Addr>, b: &Range<Addr>| b.start - a.end <= GAP;
        let runs: Vec<_> = self.objects.chunk_by(near).collect();
        let pieces: Vec<_> = runs.iter().map(|run| run[0].start..run[run.len() - 1].end).collect();
        let mut read = Vec::new();
        if !target.copy_ranges(&pieces, &mut read) {
            return false;
        }
        let (mut now, mut then) = (&read[..], &self.bytes[..]);
        runs.iter().zip(&pieces).all(|(run, piece)| {
            let piece_bytes = now.split_off(..length(piece)).unwrap_or_default();
            run.iter().all(|object| {
                let start = (object.start - piece.start) as usize;
                piece_bytes.get(start..start + length(object)) == then.split_off(..length(object))
            })
        })
    }

    fn add(&mut self, op: Operation) {
        let object = op.allocation();
        let size = op.context().structure().op_operand.size;
        if let Ok(mut operands) = op.operands() {
            let count = operands.len() as u64;
            let first = operands.next().and_then(Result::ok).map(|operand| operand.addr());
            let apart = first.filter(|first| !object.contains(first));
            self.objects.extend(apart.map(|first| first..first + count * size));
        }
        self.objects.push(object);
        if op.num_regions() > 0 {
            let blocks = op.regions().into_iter().flatten().flat_map(Region::blocks);
            blocks.flatten().for_each(|block| self.add_block(block));
        }
    }

    fn add_block(&mut self, block: Block) {
        let (target, structure) = (block.context().target(), block.context().structure());
        self.objects.push(block.addr()..block.addr() + structure.block_size(target, block.addr()));
        let (vector, arguments) = (block.arguments_at(), block.arguments().unwrap_or_default());
        if let (Ok(first), count @ 1..) = (target.pointer(vector), arguments.len()) {
            self.objects.push(first..first + count as u64 * 8);
            self.end_pointers.push(vector + 8);
        }
        let size = structure.value.argument_size();
        self.objects.extend(arguments.iter().map(|value| value.addr()..value.addr() + size));
    }

    /// Objects come in the order of their addresses. Only damaged ones overlap.
    fn append(&mut self, at: Addr, bytes: &[u8]) {
        let (start, end) =
            (self.objects.last().map_or(at, |last| last.end.max(at)), at + bytes.len() as u64);
        if start < end {
            self.bytes.extend_from_slice(&bytes[(start - at) as usize..]);
            match self.objects.last_mut().filter(|last| last.end == start) {
                Some(last) => last.end = end,
                None => self.objects.push(start..end),
            }
        }
    }
}

fn length(range: &Range<Addr>) -> usize {
    (range.end - range.start) as usize
}
