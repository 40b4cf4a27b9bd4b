//! Looks at the IR before and after each attempt, for changes that nobody announces.
//!
//! A scan hashes the memory of every op and block that the thread works in, and sends those that have
//! changed since its last. To keep the time linear, each attempt earns only so many nodes' worth of
//! scanning. Without enough, the ops near the attempt's own are compared.

use core::mem::offset_of;

use super::flat::{FlatLayout, OpParts, REWRITER_LISTENER, mix};
use super::snapshot::{Doubt, Visit, arguments, require, walk};
use super::wire::{self, Look, MAX_NODES, Node, Op, Question, Shared, Words, answer, kind, wants};
use super::{Hit, read, setting};

/// In nodes. What a thread starts with lets all of a test's attempts be scanned.
const FIRST_CREDIT: u64 = 24 << 20;
const CREDIT_PER_ATTEMPT: u64 = 256;
/// Each op has a page, so more nodes than this overflow the processor's caches.
const CACHED_NODES: u64 = 1 << 14;
/// How far ahead a node is looked for in the last scan's list. Beyond that it is sent again.
const REACH: usize = 64;
const MAX_PRODUCERS: u64 = 6;
pub const MAX_NEIGHBOURS: usize = MAX_PRODUCERS as usize + 4;

/// What a scan takes of the credit.
fn price(nodes: u64) -> u64 {
    if nodes > CACHED_NODES { 4 * nodes } else { nodes }
}

/// The listener of a rewriter that has none: its virtual table, and its kind.
static mut NO_LISTENER: [u64; 2] = [0, REWRITER_LISTENER];

/// All zeros is a new thread's.
pub struct Looking {
    /// The depth of the attempt that is being checked, or zero.
    pub depth: usize,
    is_scanned: bool,
    pub neighbours: usize,
    /// The root of the last scan, which of the two lists holds its nodes, and how many those are.
    pub root: u64,
    side: usize,
    len: usize,
    earned: u64,
    spent: u64,
    /// irdump's answer for a thread that is in no pass, and how many passes had begun then.
    lane: [u64; 2],
}

fn hash_of(hash: u64, from: u64, words: u64) -> u64 {
    let add = |hash: u64, index| (hash.rotate_left(23) ^ read(from + index * 8)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..words).fold(hash, add)
}

impl FlatLayout {
    #[inline]
    fn hash_op(&self, op: u64, parts: &OpParts) -> u64 {
        let (start, end) = (op - self.results_size(parts.results), parts.regions.0 + parts.regions.1 * self.region_size);
        hash_of(hash_of(1, start, (end - start) / 8), parts.operands.0, parts.operands.1 * self.operand_size / 8)
    }

    fn hash_block(&self, block: u64) -> u64 {
        let (first, count) = arguments(self, block);
        let each = (0..count).map(|index| read(first + index * 8));
        each.fold(hash_of(1, block, self.block_size / 8), |hash, it| hash_of(hash ^ it, it, self.argument_size / 8))
    }

    fn op_node(&self, op: u64) -> Node {
        let parts = self.parts(read, op);
        let each = |(first, count): (u64, u64), size: u64, field: u64| {
            (0..count).map(|index| read(first + index * size + field)).fold(count, mix)
        };
        let types = (1..=parts.results).map(|count| read(op - self.results_size(count) + self.value_type));
        let (list, previous) = (read(op + self.op_block), read(op + self.op_node) & !7);
        Node {
            op: Op { addr: op, name: read(op + self.op_name), location: read(op + self.op_location) },
            attributes: read(op + self.op_attributes),
            own: types.fold(each(parts.property_words, 8, 0), mix),
            operands: each(parts.operands, self.operand_size, self.operand_value),
            successors: each(parts.successors, self.successor_size, self.successor_block),
            list,
            previous: if list == 0 || previous == list + self.block_operations { 0 } else { previous - self.op_node },
            parent: self.parent(op).unwrap_or(0),
            owns_memory: 0,
        }
    }

    fn block_node(&self, block: u64) -> Node {
        let ((first, count), region) = (arguments(self, block), self.region_of(block));
        let argument = |it: u64| [it, read(it + self.value_type), read(it + self.argument_location)];
        let previous = read(block + self.block_node) & !7;
        Node {
            op: Op { addr: block, ..Op::default() },
            own: (0..count).flat_map(|index| argument(read(first + index * 8))).fold(0, mix),
            list: region,
            previous: if previous == region + self.region_blocks { 0 } else { previous - self.block_node },
            parent: read(region + self.region_container),
            ..Node::default()
        }
    }
}

impl Hit<'_> {
    /// Has what the rewriter tells its listener recorded first. Gives the word that it has changed, and
    /// what that held.
    pub fn eavesdrop(&mut self, op: u64, rewriter: u64) -> [u64; 2] {
        let Some(field) = self.layout.map(|it| it.listener).filter(|&it| it != 0) else { return [0; 2] };
        let listener = read(rewriter + field);
        let table = if listener == 0 { 0 } else { read(listener) };
        let ours = self.ask(Question::Eavesdropper, table, op, listener);
        if ours <= answer::NO {
            return [0; 2];
        }
        // SAFETY: all threads write the same word to ours, and the others are this thread's driver's.
        unsafe {
            if listener != 0 {
                (listener as *mut u64).write_volatile(ours);
                return [listener, table];
            }
            (&raw mut NO_LISTENER[0]).write_volatile(ours);
            ((rewriter + field) as *mut u64).write_volatile(&raw const NO_LISTENER as u64);
        }
        [rewriter + field, 0]
    }

    /// For an attempt of the innermost call. `is_current` says that there has just been a scan.
    pub fn look_before(&mut self, is_current: bool) {
        let Some((it, &mut call)) = self.layout.zip(self.thread.innermost()) else { return };
        if !self.wants(wants::CHECKS) || self.thread.looking.depth != 0 {
            return;
        }
        let root = if is_current { self.thread.looking.root } else { self.scope(call.op) };
        let looking = &mut self.thread.looking;
        looking.earned += CREDIT_PER_ATTEMPT;
        let (is_fresh, size) = (root != looking.root, looking.len as u64);
        // The size of a new root is not known yet.
        let cost = if is_fresh { 0 } else { 2 * price(size) };
        let is_due = root != 0 && looking.spent + cost <= FIRST_CREDIT + looking.earned;
        let is_scanned = is_due && (is_current || self.scan(it, root));
        self.thread.looking.neighbours = 0;
        if !is_scanned {
            self.note_neighbours(it, call.op);
        }
        let look = Look {
            is_after: 0,
            root: if is_scanned { root } else { 0 },
            is_fresh: is_fresh.into(),
            hears: (call.changed_word[0] != 0).into(),
        };
        self.thread.send(kind::LOOKED, &[look.words()]);
        let depth = self.thread.depth();
        (self.thread.looking.depth, self.thread.looking.is_scanned) = (depth, is_scanned);
    }

    /// Once that attempt's changes are made, or undone. Returns whether it has scanned.
    pub fn look_after(&mut self) -> bool {
        let Looking { depth, is_scanned, root, neighbours, .. } = self.thread.looking;
        if depth == 0 || depth != self.thread.depth() {
            return false;
        }
        let is_scanned = is_scanned && root != 0 && self.layout.is_some_and(|it| self.scan(it, root));
        let (mut changed, mut len) = ([0; 2 * MAX_NEIGHBOURS * Node::LEN], 0);
        for old in self.thread.neighbours.iter().take(neighbours).filter(|it| it.op.addr != 0) {
            let new = self.layout.map_or(*old, |it| it.op_node(old.op.addr));
            for node in [old, &new].into_iter().filter(|_| *old != new) {
                changed[len..len + Node::LEN].copy_from_slice(node.words());
                len += Node::LEN;
            }
        }
        let look = Look { is_after: 1, root: if is_scanned { root } else { 0 }, ..Look::default() };
        self.thread.send(kind::LOOKED, &[look.words(), &changed[..len]]);
        self.thread.looking.depth = 0;
        is_scanned
    }

    /// The op around `op` that no other thread is changing, or zero.
    fn scope(&mut self, op: u64) -> u64 {
        let ancestors = self.ancestors(op);
        let is_around = |root: u64| root == op || ancestors.ops().contains(&root);
        let top = ancestors.ops().last().copied().unwrap_or(op);
        let passes = setting(offset_of!(Shared, passes));
        match self.thread.step().map(|step| step.op) {
            Some(anchor) if is_around(anchor) => anchor,
            Some(anchor) if self.ancestors(anchor).ops().contains(&top) => 0,
            Some(_) => top,
            None => {
                let [lane, since] = self.thread.looking.lane;
                if since != passes || !is_around(lane) {
                    self.thread.looking.lane = [self.ask(Question::Scope, 0, op, 0), passes];
                    self.thread.looking.root = 0;
                }
                Some(self.thread.looking.lane[0]).filter(|&lane| is_around(lane)).unwrap_or(0)
            }
        }
    }

    fn note_neighbours(&mut self, it: &FlatLayout, op: u64) {
        let parts = it.parts(read, op);
        let (first, count) = parts.operands;
        let operand = |index: u64| read(first + index * it.operand_size + it.operand_value);
        let producers = (0..count.min(MAX_PRODUCERS)).filter_map(|index| it.defining_op(operand(index)));
        let first_use = (parts.results > 0).then(|| read(op - it.inline_result_size + it.value_first_use));
        let user = first_use.filter(|&at| at != 0).map(|at| read(at + it.operand_owner));
        let mut count = 0;
        for addr in [op].into_iter().chain(it.parent(op)).chain(user).chain(producers) {
            if self.thread.neighbours[..count].iter().all(|known| known.op.addr != addr) {
                self.thread.neighbours[count] = it.op_node(addr);
                count += 1;
            }
        }
        self.thread.looking.neighbours = count;
    }

    /// Returns whether it came to the end. If not, the next starts afresh.
    fn scan(&mut self, it: &FlatLayout, root: u64) -> bool {
        let list = |side: usize| self.thread.address() + wire::THREAD_SIZE + (side * MAX_NODES * 16) as u64;
        let Looking { side, len, root: last_root, .. } = self.thread.looking;
        // SAFETY: irdump has mapped both for this thread alone.
        let (old, new) = unsafe {
            let old = core::slice::from_raw_parts(list(side) as *const [u64; 2], len);
            (old, &mut *(list(side ^ 1) as *mut [[u64; 2]; MAX_NODES]))
        };
        let (mut old, mut len) = (if root == last_root { old } else { &[] }, 0);
        self.thread.looking.root = 0;
        self.thread.send(kind::SNAPSHOT, &[]);
        let walked = walk(it, root, |visit| {
            let (addr, hash) = match visit {
                Visit::Op { op, parts, .. } => (op, it.hash_op(op, parts)),
                Visit::Block(block) => (block, it.hash_block(block)),
            };
            *new.get_mut(len).ok_or(Doubt)? = [addr, hash];
            len += 1;
            if let Some(index) = old.iter().take(REACH).position(|entry| entry[0] == addr) {
                old[..index].iter().for_each(|entry| self.thread.send(kind::GONE, &[&entry[..1]]));
                let is_same = old[index][1] == hash;
                old = &old[index + 1..];
                if is_same {
                    return Ok(());
                }
            }
            self.send_node(it, visit)
        });
        old.iter().for_each(|entry| self.thread.send(kind::GONE, &[&entry[..1]]));
        let looking = &mut self.thread.looking;
        (looking.side, looking.len) = (side ^ 1, len);
        looking.spent += price(len as u64);
        looking.root = if walked.is_ok() { root } else { 0 };
        walked.is_ok()
    }

    #[cold]
    fn send_node(&mut self, it: &FlatLayout, visit: Visit) -> Result<(), Doubt> {
        let node = match visit {
            Visit::Op { op, parts, .. } => {
                let owns_memory = self.check_properties(it, op, parts).is_err().into();
                self.copy_op(it, op, parts);
                Node { owns_memory, ..it.op_node(op) }
            }
            Visit::Block(block) => {
                require(arguments(it, block).1 < 1 << 32)?;
                self.copy_block(it, block);
                it.block_node(block)
            }
        };
        self.thread.send(kind::NODE, &[node.words()]);
        Ok(())
    }
}
