//! One state of the IR, as a trace gives it back.

use std::ops::Range;
use std::sync::Arc;

use super::records::{Constant, Piece};
use crate::diff::{Diff, Side};
use crate::print::Fidelity;

/// The text of an op in local scope, and where each op in it lies and came from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ir {
    /// It ends with a newline, and has no control character but that and the tab.
    pub text: String,
    /// In the order of the text. The first is the outermost.
    pub ops: Vec<Op>,
    /// Whether the text holds a `<<...>>` mark.
    pub fidelity: Fidelity,
    /// Why a module that was put together from several steps may not be quite as it was.
    pub warnings: Vec<String>,
    /// Where the text has a short name in place of a large constant, in order.
    pub(super) constants: Vec<(Range<usize>, Constant)>,
}

/// An op in one state of the IR.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Op {
    /// The same in every state for as long as the op lives, and never used again.
    pub id: u64,
    /// Such as `arith.addi`.
    pub name: Arc<str>,
    /// As MLIR prints it, cut if it is very long.
    pub location: Arc<str>,
    /// How many ops it lies in, within this text.
    pub depth: u32,
    /// Its lines with those of its regions, from 0. Empty if the dialect's form leaves it out,
    /// as many do with a terminator.
    pub lines: Range<usize>,
    /// What made it.
    pub origin: Origin,
}

/// What made an op.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The step's number. `None` for an op of the input, or one made between pipelines, and for
    /// one whose step the trace lacks, which then has a `pass`.
    pub step: Option<usize>,
    /// The pass's argument, or its name if it has none.
    pub pass: Option<Arc<str>>,
    /// The pattern or fold, in a trace that has them.
    pub pattern: Option<Arc<str>>,
    /// False if the op may be another than it seems: one made at the address of an erased one.
    pub certain: bool,
    /// For a clone, the id of the op that it is a copy of, and what made the first of the line.
    pub clone_of: Option<(u64, Arc<Origin>)>,
    /// The last change in place to its operands, attributes, properties or result types.
    pub modified: Option<Arc<Origin>>,
}

impl Ir {
    pub(super) fn new(text: String, ops: Vec<Op>, fidelity: Fidelity) -> Self {
        Self { text, ops, fidelity, ..Self::default() }
    }

    pub(super) fn side(&self) -> Side<'_> {
        let ops = self.owners().into_iter().map(|owner| Some(self.ops[owner?].id));
        Side { text: &self.text, ops: ops.collect() }
    }

    /// Its text, as a record has it.
    pub(super) fn pieces(&self) -> Vec<Piece<'static>> {
        let text = |range: Range<usize>| Piece::Text(self.text[range].to_owned().into());
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (range, constant) in &self.constants {
            pieces.extend([text(done..range.start), Piece::Constant(*constant)]);
            done = range.end;
        }
        pieces.push(text(done..self.text.len()));
        pieces
    }

    /// What changed from this state to a later one.
    pub(crate) fn diff(&self, new: &Self) -> Diff {
        let more = new.warnings.iter().filter(|it| !self.warnings.contains(it));
        Diff {
            fidelity: self.fidelity.max(new.fidelity),
            warnings: self.warnings.iter().chain(more).cloned().collect(),
            ..Diff::between(self.side(), new.side())
        }
    }

    /// For each line, the index in [`Self::ops`] of the innermost op that it belongs to.
    pub fn owners(&self) -> Vec<Option<usize>> {
        let mut open: Vec<usize> = Vec::new();
        let mut ops = self.ops.iter().enumerate().filter(|(_, op)| !op.lines.is_empty()).peekable();
        let owner = |line: usize| {
            while let Some((index, _)) = ops.next_if(|(_, op)| op.lines.start <= line) {
                open.push(index);
            }
            while open.pop_if(|index| self.ops[*index].lines.end <= line).is_some() {}
            open.last().copied()
        };
        (0..self.text.lines().count()).map(owner).collect()
    }

    /// What `irdump blame` puts the op at this index down to: its last change in place, or else
    /// what made it. A pass that only adds to the attributes of a module or a function has not
    /// made that its own.
    ///
    /// # Panics
    /// If there is no such op.
    pub fn author(&self, index: usize) -> &Origin {
        let Op { origin, depth, .. } = &self.ops[index];
        let holds_ops = self.ops.get(index + 1).is_some_and(|next| next.depth > *depth);
        let modified = origin.modified.as_deref();
        modified.filter(|change| !holds_ops || change.pattern.is_some()).unwrap_or(origin)
    }
}
