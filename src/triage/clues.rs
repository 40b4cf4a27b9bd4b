//! What each frame holds, and how surely that is still in use.

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::debuginfo::{Frame, Program};
use crate::ir::{Block, Context, Operand, Operation, Region, Snapshot, Type, Value, ValueKind};
use crate::target::{Addr, Target};

/// Recursion says nothing new after this many frames at one pc.
const MAX_REPEATS: u32 = 8;
const MAX_FRAMES: usize = 1024;
/// Larger frames hold buffers.
const MAX_FRAME_SIZE: u64 = 32 << 10;
/// How much of a stack that cannot be unwound is read.
const MAX_REST: u64 = 256 << 10;

/// Where a frame keeps a word, surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WordPlace {
    /// A callee-saved register that this function has set.
    Register,
    /// A slot, perhaps a caller's, that one of those registers points to.
    Pointee,
    /// Any other register of the frame that was interrupted.
    Scratch,
    /// One of its slots whose address it has stored, as closures and `ArrayRef`s do.
    Captured,
    /// Any other slot. Many were last written by calls that have long returned.
    Slot,
}

impl WordPlace {
    /// Whether the function is sure to have put the word there itself.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Register | Self::Pointee)
    }
}

/// How a word leads to an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Itself,
    Result,
    Operand,
    /// One of its regions or blocks, or a block's argument.
    Body,
    /// The `end()` of the block whose last op it is.
    End,
}

#[derive(Clone, Copy)]
pub struct Clue<'c> {
    pub op: Operation<'c>,
    pub link: Link,
    pub place: WordPlace,
}

/// One frame, examined.
pub struct Clues<'f, 'c> {
    pub frame: &'f Frame,
    /// Whether unwinding lost its way here, so that it stands for all the rest of the stack.
    pub is_rest: bool,
    /// Its stack memory.
    pub memory: Range<Addr>,
    /// The words that point into writable memory other than the stack.
    pub pointers: Vec<(Addr, WordPlace)>,
    /// The words that point into the stack.
    pub locals: Vec<(Addr, WordPlace)>,
    pub ops: Vec<Clue<'c>>,
    program: &'c Program,
    symbol: OnceCell<Option<String>>,
}

impl Clues<'_, '_> {
    /// The mangled name of its function.
    pub fn symbol(&self) -> Option<&str> {
        let find = || Some(self.program.symbol_at(self.frame.code_address())?.name);
        self.symbol.get_or_init(find).as_deref()
    }

    /// The surest place in which it holds `op` itself. All that are live count alike.
    pub fn place_of(&self, op: Operation) -> Option<WordPlace> {
        let held = self.ops.iter().filter(|clue| clue.op == op && clue.link == Link::Itself);
        held.map(|clue| clue.place.max(WordPlace::Pointee)).min()
    }

    pub fn surely_holds_op(&self) -> bool {
        self.ops.iter().any(|clue| clue.place == WordPlace::Register && clue.link == Link::Itself)
    }
}

/// Tells what words point to, and remembers.
pub struct Recogniser<'c> {
    snapshot: &'c Snapshot,
    seen: FxHashMap<Addr, Option<(Operation<'c>, Link)>>,
}

impl<'c> Recogniser<'c> {
    pub fn new(snapshot: &'c Snapshot) -> Self {
        Self { snapshot, seen: FxHashMap::default() }
    }

    /// The frames that are worth a look, innermost first.
    pub fn examine<'f>(&mut self, frames: &'f [Frame], is_complete: bool) -> Vec<Clues<'f, 'c>> {
        let (program, target) = (&**self.snapshot.program(), self.snapshot.target());
        let mut repeats = FxHashMap::<Addr, u32>::default();
        let is_new = |frame: &&Frame| {
            let count = repeats.entry(frame.pc).or_default();
            *count += 1;
            *count <= MAX_REPEATS
        };
        let Some(last) = frames.last() else { return Vec::new() };
        let stack = frames[0].sp..memory_of(target, last, !is_complete).end;
        let mut all: Vec<_> = (frames.iter().filter(is_new).take(MAX_FRAMES))
            .map(|frame| {
                let is_rest = !is_complete && std::ptr::eq(frame, last);
                let memory = memory_of(target, frame, is_rest);
                let (locals, pointers) = (pointers(target, frame, &memory, &stack).into_iter())
                    .partition(|(word, _)| stack.contains(word));

                Clues {
                    frame,
                    is_rest,
                    memory,
                    pointers,
                    locals,
                    ops: Vec::new(),
                    program,
                    symbol: OnceCell::new(),
                }
            })
            .collect();
        // Only an op leads to a context, and the other kinds cannot be read without one.
        if self.snapshot.contexts().next().is_none() {
            let mut words = all.iter().flat_map(|clues| &clues.pointers);
            words.find_map(|&(word, _)| self.snapshot.operation(word));
        }
        for clues in &mut all {
            clues.ops = (clues.pointers.iter())
                .filter_map(|&(word, place)| {
                    let (op, link) = self.recognise(word)?;
                    Some(Clue { op, link, place })
                })
                .collect();
        }
        all
    }

    fn recognise(&mut self, word: Addr) -> Option<(Operation<'c>, Link)> {
        let snapshot = self.snapshot;
        *self.seen.entry(word).or_insert_with(|| {
            let itself = snapshot.operation(word).map(|op| (op, Link::Itself));
            let is_real = |(op, _): &(Operation, Link)| is_or_was_op(*op);
            let part = || snapshot.contexts().find_map(|cx| part_of_op(cx, word)).filter(is_real);
            itself.filter(is_real).or_else(part)
        })
    }
}

/// Other objects keep an op's name beside a location, and memory is used again.
fn is_or_was_op(op: Operation) -> bool {
    let is_whole = || op.location().kind().is_ok() && op.attributes().as_dictionary().is_ok();
    op.is_listed() || op.block().is_none() && is_whole()
}

fn memory_of(target: &dyn Target, frame: &Frame, is_rest: bool) -> Range<Addr> {
    let size = match is_rest {
        true => target.mapping_at(frame.sp).map(|it| (it.range.end - frame.sp).min(MAX_REST)),
        false => frame.cfa.map(|cfa| (cfa - frame.sp).min(MAX_FRAME_SIZE)),
    };
    frame.sp..frame.sp + size.unwrap_or(0)
}

fn pointers(
    target: &dyn Target,
    frame: &Frame,
    memory: &Range<Addr>,
    stack: &Range<Addr>,
) -> Vec<(Addr, WordPlace)> {
    let registers = frame.registers().general;
    let saved: Vec<_> = frame.saved_slots().collect();
    let mut words = Vec::new();
    for (number, value) in (0..).zip(registers).filter_map(|(n, value)| Some((n, Addr(value?)))) {
        // A callee-saved register that a function does not save is still some caller's.
        let place = match saved.iter().find(|&&(register, _)| register == number) {
            // So is one that it has saved and not yet set.
            Some(&(_, slot)) if target.pointer(slot) == Ok(value) => continue,
            Some(_) => WordPlace::Register,
            None if frame.was_interrupted() => WordPlace::Scratch,
            None => continue,
        };
        words.push((value, place));
        if stack.contains(&value) && usize::from(number) != target.arch().stack_pointer() {
            words.extend(target.pointer(value).ok().map(|word| (word, WordPlace::Pointee)));
        }
    }
    let slots: Vec<(Addr, Addr)> = (memory.start.0..memory.end.0)
        .step_by(8)
        .filter(|&at| saved.iter().all(|&(_, slot)| slot.0 != at))
        .filter_map(|at| Some((Addr(at), target.pointer(Addr(at)).ok()?)))
        .collect();
    let captured: FxHashSet<Addr> =
        slots.iter().map(|&(_, word)| word).filter(|word| memory.contains(word)).collect();
    words.extend(slots.into_iter().map(|(at, word)| {
        (word, if captured.contains(&at) { WordPlace::Captured } else { WordPlace::Slot })
    }));
    words.retain(|&(word, _)| {
        word.0.is_multiple_of(8) && target.mapping_at(word).is_some_and(|mapping| mapping.writable)
    });
    words
}

/// The op that the value, operand, block or region at `addr` belongs to.
fn part_of_op(cx: &Context, addr: Addr) -> Option<(Operation<'_>, Link)> {
    let value = || {
        let value = Value::new(cx, addr);
        value.ty().and_then(Type::storage).ok()?;
        match value.kind().ok()? {
            ValueKind::Result { owner, .. } => Some((owner, Link::Result)),
            ValueKind::Argument { owner, .. } => Some((owner.parent_op().ok()??, Link::Body)),
        }
    };
    let operand = || {
        let owner = Operand::at(cx, addr).ok().filter(|it| it.is_linked())?.owner().ok()?;
        Some((owner, Link::Operand))
    };
    let block = || {
        let block = Block::new(cx, addr);
        let owner = block.parent_op().ok()??;
        (block.operations().next()?.ok()?.block() == Some(block)).then_some((owner, Link::Body))
    };
    let region = || {
        let region = Region::new(cx, addr);
        let owner = region.parent_op().ok()??;
        owner.regions().ok()?.contains(&region).then_some((owner, Link::Body))
    };
    let end = || Some((Operation::before_end(cx, addr)?, Link::End));
    // A region has an operand's shape: two links and an owner.
    value().or_else(region).or_else(block).or_else(operand).or_else(end)
}
