//! Copies the memory of an op and all in it to the buffer, unless it is as it was the last time.
//!
//! Whatever looks damaged, or may own memory elsewhere, is left for irdump to read.

use core::mem::offset_of;

use super::flat::{FlatLayout, LOWEST_POINTER, OpParts, mix};
use super::wire::{self, Question, Row, Shared, Snapshot, Words, answer, kind, snapshot, wants};
use super::{Hit, read, setting};

/// The end of the addresses that a process gets unasked.
const USER_END: u64 = 1 << 47;

pub struct Doubt;

pub fn require(holds: bool) -> Result<(), Doubt> {
    if holds { Ok(()) } else { Err(Doubt) }
}

pub enum Visit<'a> {
    Op { op: u64, depth: u64, parts: &'a OpParts },
    Block(u64),
}

/// Where a walk stands.
enum Cursor {
    Op(u64),
    /// An op's region with this index, which may be one past the last.
    Region(u64, u64),
    /// A region and a node in its list of blocks; a block and a node in its list of ops.
    AfterBlock(u64, u64),
    AfterOp(u64, u64),
}

/// The node that follows. Since each must lead back, a list cannot loop.
#[inline]
fn next(node: u64) -> Result<u64, Doubt> {
    let next = read(node + 8);
    require(next != 0 && read(next) & !7 == node).map(|()| next)
}

/// In the order of the text, with no recursion: the stack may be nearly full.
#[inline]
pub fn walk(
    it: &FlatLayout,
    root: u64,
    mut visit: impl FnMut(Visit) -> Result<(), Doubt>,
) -> Result<(), Doubt> {
    let (mut cursor, mut depth) = (Cursor::Op(root), 0);
    let after = |op: u64| Cursor::AfterOp(read(op + it.op_block), op + it.op_node);
    loop {
        cursor = match cursor {
            Cursor::Op(op) => {
                let parts = it.parts(read, op);
                visit(Visit::Op { op, depth, parts: &parts })?;
                if parts.regions.1 == 0 && op != root { after(op) } else { Cursor::Region(op, 0) }
            }
            Cursor::Region(op, index) => match it.parts(read, op).regions {
                (first, count) if index < count => {
                    let region = first + index * it.region_size;
                    require(read(region + it.region_container) == op)?;
                    depth += 1;
                    Cursor::AfterBlock(region, region + it.region_blocks)
                }
                _ if op == root => return Ok(()),
                _ => after(op),
            },
            Cursor::AfterBlock(region, node) => match next(node)? {
                end if end == region + it.region_blocks => {
                    let op = read(region + it.region_container);
                    depth -= 1;
                    Cursor::Region(op, (region - it.parts(read, op).regions.0) / it.region_size + 1)
                }
                node => {
                    let block = node - it.block_node;
                    require(it.region_of(block) == region)?;
                    visit(Visit::Block(block))?;
                    Cursor::AfterOp(block, block + it.block_operations)
                }
            },
            Cursor::AfterOp(block, node) => match next(node)? {
                end if end == block + it.block_operations => {
                    Cursor::AfterBlock(it.region_of(block), block + it.block_node)
                }
                node => {
                    let op = node - it.op_node;
                    require(read(op + it.op_block) == block && op != root)?;
                    Cursor::Op(op)
                }
            },
        };
    }
}

/// Where a block's pointers to its arguments lie, and how many there are.
pub fn arguments(it: &FlatLayout, block: u64) -> (u64, u64) {
    let first = read(block + it.block_arguments);
    (first, read(block + it.block_arguments + 8).wrapping_sub(first) / 8)
}

/// Not a small number, nor two such as the sizes of segments.
fn may_be_pointer(word: u64) -> bool {
    (LOWEST_POINTER..USER_END).contains(&word) && (word >> 40 != 0 || word as u32 >> 16 != 0)
}

impl Hit<'_> {
    /// `depth` is the number of calls around that of `root`'s pass.
    pub fn snapshot(&mut self, root: u64, depth: usize) -> Snapshot {
        let slot = depth % wire::SNAPSHOT_SLOTS;
        let layout = self.layout.filter(|_| !self.wants(wants::NO_OWN_SNAPSHOTS));
        let taken = layout.ok_or(Doubt).and_then(|layout| {
            let hash = self.hash(layout, root)?;
            if self.thread.snapshots[slot] == hash {
                return Ok((snapshot::SAME, hash));
            }
            self.copy(layout, root).map(|()| (snapshot::NEW, hash))
        });
        let (state, hash) = taken.unwrap_or((snapshot::WANTED, 0));
        self.thread.snapshots[slot] = hash;
        Snapshot { state, slot: slot as u64, hash }
    }

    /// Of all that the op's text depends on, and of its place.
    fn hash(&mut self, it: &FlatLayout, root: u64) -> Result<u64, Doubt> {
        let links = [it.op_node, it.op_node + 8, it.op_block].map(|field| read(root + field));
        let mut hash = links.into_iter().fold(setting(offset_of!(Shared, salt)), mix);
        walk(it, root, |visit| {
            match visit {
                Visit::Op { op, depth, parts } => {
                    let (operands, count) = parts.operands;
                    let last = operands + count.wrapping_sub(1).wrapping_mul(it.operand_size);
                    require(count == 0 || read(last + it.operand_owner) == op)?;
                    self.check_properties(it, op, parts)?;
                    let digest = it.digest(read, op, parts);
                    // An op at the address of an erased one has none of that one's uses.
                    let first_result = op - it.inline_result_size + it.value_first_use;
                    let is_used = parts.results > 0 && read(first_result) != 0;
                    let (name, location) = (read(op + it.op_name), read(op + it.op_location));
                    let place = op ^ depth << 48 ^ u64::from(is_used);
                    let words = [place, name, location, digest.own, digest.operands];
                    hash = words.into_iter().fold(hash, mix);
                }
                Visit::Block(block) => {
                    let (first, count) = arguments(it, block);
                    require(count < 1 << 32)?;
                    hash = mix(mix(hash, block), it.region_of(block));
                    for argument in (0..count).map(|index| read(first + index * 8)) {
                        let fields = [it.value_type, it.argument_location];
                        hash = fields.iter().map(|at| read(argument + at)).fold(hash ^ argument, mix);
                    }
                }
            }
            Ok(())
        })?;
        Ok(hash | 1)
    }

    /// The addresses of the op's properties that follow its attributes.
    #[inline]
    fn plain_properties(
        &mut self,
        it: &FlatLayout,
        op: u64,
        parts: &OpParts,
    ) -> impl Iterator<Item = u64> + use<> {
        let (first, count) = parts.property_words;
        let has_pointers = (0..count).any(|index| may_be_pointer(read(first + index * 8)));
        let attributes = match has_pointers {
            true => self.ask(Question::OpName, read(op + it.op_name), op, 0).saturating_sub(1),
            false => count,
        };
        (attributes..count).map(move |index| first + index * 8)
    }

    #[inline]
    pub fn check_properties(&mut self, it: &FlatLayout, op: u64, parts: &OpParts) -> Result<(), Doubt> {
        let (first, count) = parts.property_words;
        for field in self.plain_properties(it, op, parts) {
            let word = read(field);
            if may_be_pointer(word) && word.is_multiple_of(8) && !(first..=first + count * 8).contains(&word) {
                require(self.ask(Question::Word, word, op, read(field - 8)) == answer::YES)?;
            }
        }
        Ok(())
    }

    fn copy(&mut self, it: &FlatLayout, root: u64) -> Result<(), Doubt> {
        self.thread.send(kind::SNAPSHOT, &[]);
        walk(it, root, |visit| {
            match visit {
                Visit::Op { op, depth, parts } => {
                    self.copy_op(it, op, parts);
                    if self.wants(wants::RESULTS) {
                        let row = Row { op: self.op(op), depth, digest: it.digest(read, op, parts) };
                        self.thread.send(kind::ROW, &[row.words()]);
                    }
                }
                Visit::Block(block) => self.copy_block(it, block),
            }
            Ok(())
        })
    }

    pub fn copy_block(&mut self, it: &FlatLayout, block: u64) {
        self.object(block, block + it.block_size);
        let (first, count) = arguments(it, block);
        if count > 0 {
            self.object(first, first + count * 8);
            self.thread.send(kind::END_POINTER, &[&[block + it.block_arguments + 8]]);
        }
        for argument in (0..count).map(|index| read(first + index * 8)) {
            self.object(argument, argument + it.argument_size);
        }
    }

    pub fn copy_op(&mut self, it: &FlatLayout, op: u64, parts: &OpParts) {
        let (start, (operands, count)) = (op - it.results_size(parts.results), parts.operands);
        let end = parts.regions.0 + parts.regions.1 * it.region_size;
        if operands == end {
            self.object(start, end + it.operand_capacity.of(read, op + it.op_size) * it.operand_size);
        } else {
            self.object(start, end);
            self.object(operands, operands + count * it.operand_size);
        }
        for field in self.plain_properties(it, op, parts).filter(|&at| !read(at).is_multiple_of(8)) {
            self.thread.send(kind::LITERAL, &[&[field]]);
        }
    }

    #[inline]
    fn object(&mut self, mut at: u64, end: u64) {
        while at < end {
            let len = wire::OBJECT_PART.min((end - at).div_ceil(8));
            let word = |index: usize| if index == 0 { at } else { read(at + index as u64 * 8 - 8) };
            self.thread.send_each(kind::OBJECT, len as usize + 1, word);
            at += len * 8;
        }
    }
}
