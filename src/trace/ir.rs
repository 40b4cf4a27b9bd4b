//! One state of the IR, as a trace gives it back.

use std::ops::Range;
use std::sync::Arc;

use crate::print::Fidelity;

/// The text of an op in local scope, and where each op in it lies and came from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ir {
    /// It ends with a newline, and has no control character but that and the tab.
    pub text: String,
    /// In the order of the text. The first is the outermost.
    pub ops: Vec<Op>,
    /// Whether the text holds a `<<...>>` mark.
    pub fidelity: Fidelity,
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
