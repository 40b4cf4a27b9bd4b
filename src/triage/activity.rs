//! What MLIR's own drivers were doing on a thread: the passes, and the pattern with its op.

use serde::Serialize;

use super::clues::{Clues, Link, WordPlace};
use crate::ir::{Operation, Pass, Pattern, Snapshot};
use crate::layout::functions::APPLY_PATTERNS;
use crate::layout::symbols::{self, ADAPTOR};
use crate::print::{is_adaptor, readable_name};
use crate::target::Addr;

/// A pass manager is held within this many frames of the one that runs its pass.
const MANAGER_FRAMES: usize = 5;

/// A stage of MLIR's work that a frame's name gives away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Parsing,
    Verifying,
    VerifyingAfterPass,
    Folding,
    Printing,
    Translating,
}

impl Task {
    fn of(symbol: &str) -> Option<Self> {
        let tasks = [
            (symbols::PARSERS, Self::Parsing),
            (symbols::VERIFIERS, Self::Verifying),
            (&[symbols::FOLD], Self::Folding),
            (symbols::PRINTERS, Self::Printing),
            (symbols::TRANSLATORS, Self::Translating),
        ];
        let is_among = |starts: &[&str]| starts.iter().any(|start| symbol.starts_with(start));
        tasks.into_iter().find(|(starts, _)| is_among(starts)).map(|(_, task)| task)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Parsing => "parsing",
            Self::Verifying => "verifying",
            Self::VerifyingAfterPass => "verifying the pass's result",
            Self::Folding => "folding",
            Self::Printing => "printing",
            Self::Translating => "translating",
        }
    }
}

/// A pattern that is being tried on an op.
#[derive(Clone, Copy)]
pub struct Rewrite<'c> {
    pub pattern: Pattern<'c>,
    pub op: Operation<'c>,
}

#[derive(Default)]
pub struct Activity<'c> {
    /// The running passes, innermost first, without the adaptors that nest them.
    pub passes: Vec<Pass<'c>>,
    /// Whether the pass was found on another thread, or beyond where unwinding ended.
    pub is_inferred: bool,
    /// The op of the innermost pass or adaptor.
    pub anchor: Option<Operation<'c>>,
    /// Within the innermost pass, innermost first: a conversion legalises what it creates.
    pub rewrites: Vec<Rewrite<'c>>,
    pub task: Option<Task>,
    /// The outermost pass or adaptor, and the pointers that may lead to its pass manager.
    pub outermost: Option<(Pass<'c>, Vec<Addr>)>,
    /// The index of the frame that runs the innermost pass or adaptor.
    runner: Option<usize>,
}

impl<'c> Activity<'c> {
    pub fn of(snapshot: &'c Snapshot, frames: &[Clues<'_, 'c>]) -> Self {
        let mut this = Self::default();
        for (index, clues) in frames.iter().enumerate() {
            for pass in running_passes(snapshot, clues) {
                this.runner.get_or_insert(index + usize::from(clues.is_rest));
                this.anchor.get_or_insert(pass.operation());
                let callers = frames[index..].iter().take(MANAGER_FRAMES);
                let words = callers.flat_map(|it| it.pointers.iter().chain(&it.locals));
                this.outermost = Some((pass, words.map(|&(word, _)| word).collect()));
                if !is_adaptor(pass.context(), pass.addr(), clues.frame.pc) {
                    this.is_inferred |= this.passes.is_empty() && clues.is_rest;
                    this.passes.push(pass);
                }
            }
            if this.runner.is_none() && !clues.is_rest {
                this.rewrites.extend(rewrite(snapshot, clues));
            }
        }
        this
    }

    /// Replaces what the frames seemed to say, if `passes` has any.
    pub fn overrule(&mut self, passes: Vec<Pass<'c>>) {
        if let Some(pass) = passes.first() {
            (self.anchor, self.is_inferred) = (Some(pass.operation()), false);
            self.passes = passes;
        }
    }

    /// Names the innermost stage. It reads every frame's symbol, so idle threads go without.
    pub fn find_task(&mut self, frames: &[Clues]) {
        let task = |clues: &Clues| Task::of(clues.symbol()?);
        self.task = frames.iter().find_map(task);
        let is_called_by_runner = frames.last().and_then(task) == Some(Task::Verifying);
        if is_called_by_runner && self.pass().is_some() {
            self.task = Some(Task::VerifyingAfterPass);
        }
    }

    pub fn pass(&self) -> Option<Pass<'c>> {
        self.passes.first().copied()
    }

    /// The name of the innermost pattern, escaped.
    pub fn pattern(&self) -> Option<String> {
        readable_name(self.rewrites.first()?.pattern.name()?)
    }

    /// How many frames lie within the innermost pass.
    pub fn depth(&self) -> usize {
        self.runner.unwrap_or(usize::MAX)
    }

    pub fn inherit(&mut self, pass: Pass<'c>, task: Option<Task>) {
        self.passes = vec![pass];
        self.anchor = Some(pass.operation());
        self.is_inferred = true;
        self.task = task.or(self.task);
    }
}

/// At most one, unless the frame stands for all the rest of the stack.
fn running_passes<'c>(snapshot: &'c Snapshot, clues: &Clues) -> Vec<Pass<'c>> {
    let slots =
        clues.pointers.iter().filter(|it| matches!(it.1, WordPlace::Slot | WordPlace::Captured));
    let mut passes: Vec<Pass> = Vec::new();
    for pass in slots.filter_map(|&(word, _)| Pass::running_in(snapshot, word, &clues.memory)) {
        if passes.iter().all(|seen| seen.addr() != pass.addr()) {
            passes.push(pass);
        }
    }
    // A large frame may hold all that a finished pass left behind.
    let is_runner =
        |symbol: &str| symbol.contains(ADAPTOR) || symbol.contains(symbols::PASS_MANAGER);
    passes.retain(|_| clues.is_rest || clues.symbol().is_none_or(is_runner));
    passes
}

/// What `PatternApplicator::matchAndRewrite` is doing, if this is its frame. Since MLIR 17 it
/// hands the pattern and the op to a closure by reference; before, they are in registers.
fn rewrite<'c>(snapshot: &'c Snapshot, clues: &Clues<'_, 'c>) -> Option<Rewrite<'c>> {
    let pair = |places: &[WordPlace]| {
        let ops = |&place| {
            clues.ops.iter().filter(move |it| it.place == place && it.link == Link::Itself)
        };
        let words = |&place| clues.pointers.iter().filter(move |it| it.1 == place);
        let mut ops = places.iter().flat_map(ops).map(|clue| clue.op).peekable();
        let cx = ops.peek()?.context();
        let patterns: Vec<_> =
            places.iter().flat_map(words).filter_map(|&(word, _)| Pattern::at(cx, word)).collect();
        ops.find_map(|op| {
            Some(Rewrite { pattern: *patterns.iter().find(|it| it.accepts(op))?, op })
        })
    };
    let found = pair(&[WordPlace::Captured, WordPlace::Register, WordPlace::Slot])?;
    if let Some(symbol) = clues.symbol() {
        return APPLY_PATTERNS.is_named(symbol).then_some(found);
    }
    let module = snapshot.target().module_at(clues.frame.pc)?;
    let would_be_named = |name: &&str| snapshot.program().symbol_in(module, name).is_some();
    let is_in_core = module.range.contains(&found.op.context().layouts().mlir_core);
    (is_in_core && !symbols::APPLICATORS.iter().any(would_be_named))
        .then(|| pair(&[WordPlace::Captured]))?
}
