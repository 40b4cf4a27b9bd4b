//! The kinds of evidence that an op is the one to blame, and what each frame gives.

use rustc_hash::FxHashSet;

use super::clues::{Clue, Clues, Link, WordPlace};
use super::relations::uses;
use super::variables;
use crate::escape::printable;
use crate::ir::{Operation, Snapshot};
use crate::layout::frames::{driver_work, is_walk_over_ops};
use crate::layout::{is_system, symbols};
use crate::target::Addr;

/// A method's op is looked for in its own frame, and in this many callers: those that dispatch.
const DISPATCH_FRAMES: usize = 3;

/// Why an op is named. Within one frame, an earlier kind counts for more than a later one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// The error that is being reported has its location.
    ErrorLocation,
    /// The error's text quotes its name.
    ErrorText,
    /// The pattern driver is applying a pattern to it.
    Pattern,
    /// `Operation::fold` is folding it.
    Fold,
    /// It is only an `OperationState` so far.
    Unfinished,
    /// A walk's iterator stands just after it.
    Walk,
    /// A variable that DWARF locates. The function that was inlined last comes first.
    Variable { inline_depth: usize, is_local: bool, name: String },
    /// The frame's function has the op's class in its name, as `AddIOp::verify` does.
    Method,
    /// The frame is that of a driver which does this to one op.
    Driver(&'static str),
    /// A register that the function has set, or a slot that such a register points to.
    Register,
    /// The same, for one of its results, operands or blocks.
    Part,
    /// Any other register or slot. It may be left from work that is finished.
    Leftover,
    /// No frame holds an op inside the one that the pass runs on.
    Anchor,
}

impl Evidence {
    /// Its name in JSON.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::ErrorLocation | Self::ErrorText => "error",
            Self::Pattern => "pattern",
            Self::Fold => "fold",
            Self::Unfinished => "unfinished",
            Self::Walk => "walk",
            Self::Variable { .. } => "variable",
            Self::Method => "method",
            Self::Driver(_) => "driver",
            Self::Register => "register",
            Self::Part => "part",
            Self::Leftover => "leftover",
            Self::Anchor => "anchor",
        }
    }

    /// `function` is that of the frame which gave it.
    pub fn reason(&self, function: &str) -> String {
        match self {
            Self::ErrorLocation => "the error is reported at its location".into(),
            Self::ErrorText => "the error names it".into(),
            Self::Pattern => "a pattern was being applied to it".into(),
            Self::Fold => "it was being folded".into(),
            Self::Unfinished => "it was being parsed or built".into(),
            Self::Walk => "a walk was visiting it".into(),
            Self::Variable { name, .. } => format!("it is the variable `{name}` of {function}"),
            Self::Method => format!("{function} is code for its class, and was given it"),
            Self::Driver(work) => format!("{function} was {work} it"),
            Self::Register => format!("{function} holds it in a register"),
            Self::Part => format!("{function} holds one of its values, operands or blocks"),
            Self::Leftover => {
                format!("a weak guess: {function} points to it, perhaps from finished work")
            }
            Self::Anchor => "the pass runs on it, and no frame surely holds an op inside it".into(),
        }
    }
}

/// An op, and the evidence for it.
#[derive(Clone)]
pub struct Claim<'c> {
    pub op: Operation<'c>,
    pub evidence: Evidence,
    /// The index of the frame that gave it, among those that were examined.
    pub frame: Option<usize>,
}

impl<'c> Claim<'c> {
    /// One that rests on no single frame.
    pub fn new(op: Operation<'c>, evidence: Evidence) -> Self {
        Self { op, evidence, frame: None }
    }
}

/// All that `frames[index]` says. Its variables are read only if `with_variables`, as that is slow.
pub fn of_frame<'c>(
    snapshot: &'c Snapshot,
    frames: &[Clues<'_, 'c>],
    index: usize,
    with_variables: bool,
) -> Vec<Claim<'c>> {
    let clues = &frames[index];
    // The C library is never given an op, so all that its frames hold is left from others.
    if !clues.is_rest && snapshot.target().module_at(clues.frame.pc).is_some_and(is_system) {
        return Vec::new();
    }
    let mut found = Vec::new();
    if with_variables {
        found.extend(variables::ops(snapshot, clues.frame).into_iter().map(|(op, it)| {
            let (inline_depth, is_local) = (it.inline_depth, !it.is_argument);
            (op, Evidence::Variable { inline_depth, is_local, name: printable(it.name) })
        }));
    }
    found.extend(receiver(frames, index).map(|op| (op, Evidence::Method)));
    let walked = walked(clues);
    found.extend(walked.map(|op| (op, Evidence::Walk)));
    let work = sole_op(clues).and_then(|_| driver_work(clues.symbol()?));
    for &Clue { op, link, place } in &clues.ops {
        let evidence = match link {
            Link::End => continue,
            // Once a walk is inside an op, its frame holds only the next op and the parent.
            _ if !place.is_live() || walked.is_some() => Evidence::Leftover,
            Link::Itself => work.map_or(Evidence::Register, Evidence::Driver),
            Link::Result | Link::Operand | Link::Body => Evidence::Part,
        };
        // A frame is full of the values and blocks that it has looked at.
        if link == Link::Itself || evidence == Evidence::Part {
            found.push((op, evidence));
        }
    }
    found.into_iter().map(|(op, evidence)| Claim { op, evidence, frame: Some(index) }).collect()
}

/// The op of `Operation::fold`, if this is its frame. It keeps `this` for after the op's own folder.
pub fn folded<'c>(snapshot: &'c Snapshot, clues: &Clues<'_, 'c>) -> Option<Operation<'c>> {
    if clues.ops.is_empty() || !clues.symbol()?.starts_with(symbols::FOLD) {
        return None;
    }
    let mut described = variables::ops(snapshot, clues.frame).into_iter();
    let this = described.rfind(|(_, variable)| variable.name == "this").map(|(op, _)| op);
    // It also looks at what defines the operands.
    let is_looked_at = |op| clues.ops.iter().any(|other| other.op != op && uses(other.op, op));
    let op = this.or_else(|| sole_op(clues).filter(|&op| !is_looked_at(op)))?;
    // Constants are folded in passing, by whatever asks for their value.
    let is_constant = op.operands().is_ok_and(|all| all.len() == 0) && op.num_regions() == 0;
    (!is_constant).then_some(op)
}

fn in_registers<'a, 'c>(
    clues: &'a Clues<'_, 'c>,
    link: Link,
) -> impl Iterator<Item = Operation<'c>> + 'a {
    clues
        .ops
        .iter()
        .filter(move |it| it.place == WordPlace::Register && it.link == link)
        .map(|it| it.op)
}

/// The op in the frame's registers, if there is only one.
fn sole_op<'c>(clues: &Clues<'_, 'c>) -> Option<Operation<'c>> {
    let mut held = in_registers(clues, Link::Itself);
    held.next().filter(|&op| held.all(|other| other == op))
}

/// The op before the iterator, if this is the frame of a walk that is inside a block. It then
/// holds that block's `end()`, and the iterator unless that has reached the end.
fn walked<'c>(clues: &Clues<'_, 'c>) -> Option<Operation<'c>> {
    let last = in_registers(clues, Link::End).next()?;
    if !is_walk_over_ops(clues.symbol()?) {
        return None;
    }
    match in_registers(clues, Link::Itself).find(|op| op.block() == last.block()) {
        Some(next) => next.previous(),
        None => Some(last),
    }
}

/// The op that a function of an op's class was called for: the one of that class which is held
/// most surely, and then nearest.
fn receiver<'c>(frames: &[Clues<'_, 'c>], index: usize) -> Option<Operation<'c>> {
    let near = frames[index..].iter().take(1 + DISPATCH_FRAMES).enumerate();
    let mut held: Vec<_> =
        near.flat_map(|(distance, it)| it.ops.iter().map(move |clue| (distance, clue))).collect();
    held.retain(|(_, clue)| clue.link == Link::Itself);
    held.sort_by_key(|&(distance, clue)| (!clue.place.is_live(), distance));
    let mut tried = FxHashSet::<Addr>::default();
    let mut ops = held.into_iter().map(|(_, clue)| clue.op);
    ops.find(|&op| tried.insert(op.name().addr) && names_class(&frames[index], op))
}

fn names_class(clues: &Clues, op: Operation) -> bool {
    let Some(symbol) = clues.symbol() else { return false };
    let leaf = op.name().class_name(op.context()).and_then(|class| class.rsplit("::").next());
    leaf.is_some_and(|leaf| symbol.contains(&format!("{}{leaf}", leaf.len())))
}
