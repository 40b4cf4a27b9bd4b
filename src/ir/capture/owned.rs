//! The memory outside an op that its properties point to.
//!
//! Properties are a C++ struct of no known shape. Attributes and types in it last as long as the
//! context. What a `std::vector`, a `std::string` or a `SmallVector` holds goes with the op, so it is
//! copied. Behind any other pointer, the first bytes are watched.
//!
//! Padding and an empty `std::optional` hold stale words, which may look like a container. What such
//! a one covers would be moved as its elements, so a buffer must be an allocation, and hold
//! nothing of the IR.

use std::ops::Range;

use super::Capture;
use crate::ir::{Attribute, Context, Operation, Type, Value};
use crate::layout::flat::LOWEST_POINTER;
use crate::runtime::{asan, glibc};
use crate::target::{Addr, Target};

/// Anything that claims to be larger is taken for no container.
const LARGEST: u64 = 64 << 20;
/// How far containers in containers are followed.
const MAX_DEPTH: u32 = 3;
/// A larger container is taken to hold plain data.
const LARGEST_SEARCHED: u64 = 256 << 10;

impl Capture {
    /// Whether an aligned `word` of some properties, which follows `before`, points to nothing that
    /// a capture would have to copy or watch.
    pub fn can_ignore(cx: &Context, word: Addr, before: Addr) -> bool {
        let target = cx.target();
        target.chunk(word).is_err()
            || is_uniqued(cx, word, Some(before))
            || target.module_at(word).is_some()
    }

    /// `ir` is the objects of all ops, blocks and values and their [`uniqued_parts`], sorted.
    pub(super) fn add_properties(&mut self, op: Operation, ir: &[Range<Addr>]) {
        let Ok(bytes) = op.property_bytes() else { return };
        let (cx, at) = (op.context(), op.properties_at());
        let has_sizes = op.block().is_some_and(|it| allocated(cx.target(), it.addr()).is_some());
        let (heap, first) = (Heap { cx, ir, has_sizes }, op.name().attribute_slots());
        self.add_pointees(heap, at..at + bytes.len() as u64, first, 0);
    }

    /// Looks at the words of `holder`, from the `first` on.
    fn add_pointees(&mut self, heap: Heap, holder: Range<Addr>, first: usize, depth: u32) {
        let (cx, target) = (heap.cx, heap.cx.target());
        let Ok(words) = cx.words(holder.start, (holder.end - holder.start) / 8) else { return };
        let mut indices = first..words.len();
        while let Some(index) = indices.next() {
            let (field, word) = (holder.start + index as u64 * 8, Addr(words[index]));
            let is_inline = (holder.start..=holder.end).contains(&word) && word.0.is_multiple_of(8);
            if word.0 < LOWEST_POINTER || is_inline {
                continue;
            }
            let before = index.checked_sub(1).map(|index| Addr(words[index]));
            if !word.0.is_multiple_of(8) || target.chunk(word).is_err() {
                self.literals.push(field);
            } else if is_uniqued(cx, word, before) || target.module_at(word).is_some() {
                continue;
            } else if let Some(container) = heap.container(&words[index..]) {
                let Container { buffer, used, has_end_pointers } = container;
                if has_end_pointers {
                    self.end_pointers.extend((!used.is_empty()).then_some(field + 8));
                    self.end_pointers.push(field + 16);
                    indices.nth(1);
                }
                if depth < MAX_DEPTH && used.end - used.start <= LARGEST_SEARCHED {
                    self.add_pointees(heap, used, 0, depth + 1);
                }
                self.objects.push(buffer);
            } else {
                self.literals.push(field);
                // A buffer's spare room holds stale pointers, which mean nothing.
                let start = target.array(word).ok().filter(|_| depth == 0);
                self.watched.extend(start.map(|start| Watched { field, to: word, start }));
            }
        }
    }
}

/// ODS puts the attributes first, and each takes at least a word.
pub(super) fn may_own_memory(op: Operation) -> bool {
    op.property_bytes().is_ok_and(|bytes| bytes.len() / 8 > op.name().attribute_slots())
}

/// The first word of each type and attribute that an op points to. Printers compare those by address.
pub(super) fn uniqued_parts(op: Operation) -> Vec<Range<Addr>> {
    let cx = op.context();
    let slots = op.name().attribute_slots() as u64;
    let inherent = cx.words(op.properties_at(), slots).unwrap_or_default();
    let operands = op.operands().into_iter().flatten().flatten().map(|operand| operand.value());
    let types = op.results().into_iter().flatten().chain(operands).flat_map(Value::ty);
    let own = [op.location().as_attribute().addr(), op.attributes().addr()];
    let all = inherent.iter().copied().map(Addr).chain(types.map(Type::addr)).chain(own);
    all.map(|at| at..at + 8).collect()
}

/// Memory of unknown size that a field points to.
pub(super) struct Watched {
    pub field: Addr,
    to: Addr,
    /// Freeing the memory overwrites these bytes.
    start: [u8; 16],
}

impl Watched {
    pub fn is_current(&self, target: &dyn Target) -> bool {
        target.array(self.to) == Ok(self.start)
    }
}

/// Whether `word` is an attribute, a type, or the interface of the one `before` it.
fn is_uniqued(cx: &Context, word: Addr, before: Option<Addr>) -> bool {
    let storage = |at| Attribute::new(cx, at).storage().or_else(|_| Type::new(cx, at).storage());
    before.is_some_and(|before| storage(before).is_ok_and(|it| it.has_concept(word)))
        || storage(word).is_ok()
}

#[derive(Clone, Copy)]
struct Heap<'a> {
    cx: &'a Context,
    ir: &'a [Range<Addr>],
    /// Whether its allocator is one whose chunks can be read.
    has_sizes: bool,
}

impl Heap<'_> {
    fn container(self, words: &[u64]) -> Option<Container> {
        let target = self.cx.target();
        let container = Container::at(target, words)?;
        let Range { start, end } = container.buffer;
        let is_allocation = !self.has_sizes
            || allocated(target, start).is_some_and(|size| end - start <= size.next_multiple_of(8));
        let next = self.ir.get(self.ir.partition_point(|object| object.end <= start));
        (is_allocation && next.is_none_or(|object| end <= object.start)).then_some(container)
    }
}

/// The size of the allocation that starts there.
fn allocated(target: &dyn Target, start: Addr) -> Option<u64> {
    let size = asan::chunk_in_use(target, start).or_else(|| glibc::chunk_in_use(target, start));
    size.filter(|&size| size <= LARGEST)
}

struct Container {
    /// In whole words.
    buffer: Range<Addr>,
    /// The part that may hold further pointers.
    used: Range<Addr>,
    has_end_pointers: bool,
}

impl Container {
    /// The container whose fields `words` start with, if they look like one's.
    fn at(target: &dyn Target, words: &[u64]) -> Option<Self> {
        let start = Addr(*words.first()?);
        let of = |size: u64, used: u64, has_end_pointers| Self {
            buffer: start..start + size.next_multiple_of(8),
            used: start..start + used,
            has_end_pointers,
        };
        let allocated = || allocated(target, start);
        match *words {
            // `std::vector`
            [first, end, limit, ..]
                if (first..=limit).contains(&end) && (1..=LARGEST).contains(&(limit - first)) =>
            {
                Some(of(limit - first, end - first, true))
            }
            // `std::string`
            [_, len, capacity, ..]
                if len <= capacity
                    && allocated().is_some_and(|size| (16..size).contains(&capacity))
                    && target.array(start + len) == Ok([0]) =>
            {
                Some(of(allocated()?, 0, false))
            }
            // `SmallVector`, whose elements' size only the allocator knows.
            [_, counts, ..] => {
                let (len, capacity) = (counts & 0xffff_ffff, counts >> 32);
                let size = allocated()?;
                let is_one = (1..=size).contains(&capacity) && len <= capacity;
                is_one.then(|| of(size, size / capacity * len, false))
            }
            _ => None,
        }
    }
}
