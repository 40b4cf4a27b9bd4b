//! `irdump check`: broken links and dangling values.
//!
//! This is not MLIR's verifier, which assumes sound links and crashes on the rest. It checks
//! what the verifier takes for granted, in two linear passes on the caller's thread:
//! [`structure`] follows every list and notes where each value is defined, and [`uses`] then
//! judges every operand and successor. A fault is reported only where it is certain. What
//! memory cannot settle, because the core lacks it or symbols are missing, is only counted.

mod dominance;
mod structure;
mod uses;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::escape::printable;
use crate::ir::AttrTypeWalker;
use crate::ir::{Block, Damage, Entity, Operation, Pending};
use crate::print::{Line, Page, Renderer, Report, count};
use crate::target::Addr;

/// One erased op can leave a million dangling uses. All are counted, and this many of each kind
/// are described.
const MAX_DESCRIBED: usize = 100;
const LINE_WIDTH: usize = 200;
const NOT_IN_CORE: &str = "objects that are not in the core";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
enum Kind {
    NullOperand,
    NullSuccessor,
    NullType,
    NullAttribute,
    UseOfErased,
    UseOfDetached,
    BrokenUseList,
    BrokenList,
    WrongParent,
    ForeignSuccessor,
    SelfUse,
    UseBeforeDefinition,
    UseOutsideRegion,
    /// Memory that is not what it should be, for no reason that can be told.
    Corrupt,
}

impl From<Kind> for &str {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::NullOperand => "null-operand",
            Kind::NullSuccessor => "null-successor",
            Kind::NullType => "null-type",
            Kind::NullAttribute => "null-attribute",
            Kind::UseOfErased => "use-of-erased",
            Kind::UseOfDetached => "use-of-detached",
            Kind::BrokenUseList => "broken-use-list",
            Kind::BrokenList => "broken-list",
            Kind::WrongParent => "wrong-parent",
            Kind::ForeignSuccessor => "foreign-successor",
            Kind::SelfUse => "self-use",
            Kind::UseBeforeDefinition => "use-before-definition",
            Kind::UseOutsideRegion => "use-outside-region",
            Kind::Corrupt => "corrupt",
        }
    }
}

#[derive(Default, Serialize)]
pub struct Check {
    ops: usize,
    faults: Vec<Fault>,
    /// Of all faults, described or not.
    counts: BTreeMap<Kind, usize>,
    /// How many things could not be judged, by the reason.
    unchecked: BTreeMap<&'static str, usize>,
    /// What is no fault, since a running conversion will put it right.
    pending: Unfinished,
    /// Whether the user stopped it early.
    interrupted: bool,
}

#[derive(Default, Serialize)]
struct Unfinished {
    /// Those that were replaced or erased, and are still in place.
    ops: usize,
    /// Those that are out of place until then.
    uses: usize,
}

#[derive(Serialize)]
struct Fault {
    kind: Kind,
    message: String,
    op: Site,
}

#[derive(Serialize)]
struct Site {
    name: String,
    location: Line,
    address: Addr,
    /// The symbol that it is or lies in.
    symbol: Option<String>,
    text: Line,
}

impl Check {
    /// Checks `roots`, which may be any ops, and all inside them.
    pub fn new<'c>(roots: &[Operation<'c>], pending: &Pending, renderer: &Renderer) -> Self {
        let mut checker = Checker {
            report: Self::default(),
            pending,
            renderer,
            ops: Vec::new(),
            positions: FxHashMap::default(),
            definitions: FxHashMap::default(),
            listed: FxHashSet::default(),
            unlistable: FxHashSet::default(),
            terms: AttrTypeWalker::default(),
        };
        for &root in roots {
            checker.structure(root);
        }
        checker.uses();
        let waiting = pending.waiting().filter(|op| checker.positions.contains_key(op));
        checker.report.pending.ops = waiting.count();
        Self { ops: checker.ops.len(), ..checker.report }
    }

    /// Why some of the IR went unseen, if it did.
    pub fn gap(&self) -> Option<String> {
        self.unchecked.contains_key(NOT_IN_CORE).then(|| "some of the IR is not in the core".into())
    }

    /// The kind, message and op of each fault that is described.
    pub fn faults(&self) -> impl ExactSizeIterator<Item = (&'static str, &str, Addr)> {
        self.faults.iter().map(|fault| (fault.kind.into(), &*fault.message, fault.op.address))
    }
}

/// What both passes share.
struct Checker<'r, 'c> {
    report: Check,
    pending: &'r Pending,
    renderer: &'r Renderer,
    /// In the order of the text. An op's index here is its position.
    ops: Vec<Placed<'c>>,
    positions: FxHashMap<Addr, usize>,
    /// The values and blocks that were met, each with the position of its op if it is a result.
    definitions: FxHashMap<Addr, Option<usize>>,
    /// The operands that were found in the use list of what they use.
    listed: FxHashSet<Addr>,
    /// The values and blocks whose use lists could not be followed to the end.
    unlistable: FxHashSet<Addr>,
    terms: AttrTypeWalker,
}

#[derive(Clone, Copy)]
struct Placed<'c> {
    op: Operation<'c>,
    /// The block whose list holds it, whatever its own link says.
    block: Option<Block<'c>>,
    /// The position of the first op in its block.
    block_start: usize,
    /// The position after the last op inside it.
    end: usize,
}

impl<'c> Checker<'_, 'c> {
    fn fault(&mut self, kind: Kind, op: Operation<'c>, message: impl Display) {
        let count = self.report.counts.entry(kind).or_default();
        *count += 1;
        if *count <= MAX_DESCRIBED {
            let op = Site {
                name: op.name().to_string(),
                location: self.line(Entity::Location(op.location())),
                address: op.addr(),
                symbol: op.enclosing_function().symbol_name().map(printable),
                text: self.line(Entity::Operation(op)),
            };
            self.report.faults.push(Fault { kind, message: message.to_string(), op });
        }
    }

    /// Reports `damage` to the part of `op` that `what` names, unless the IR is not to blame.
    fn damage(&mut self, kind: Kind, op: Operation<'c>, what: impl Display, damage: &Damage) {
        match damage {
            Damage::NoLayout(_) => self.unchecked("objects that no layout describes"),
            _ if damage.is_lost() => self.unchecked(NOT_IN_CORE),
            _ => self.fault(kind, op, format_args!("{what}: {damage}")),
        }
    }

    fn unchecked(&mut self, reason: &'static str) {
        *self.report.unchecked.entry(reason).or_default() += 1;
    }

    fn line(&self, entity: Entity) -> Line {
        self.renderer.summary(entity, LINE_WIDTH)
    }

    fn is_interrupted(&mut self, op: Operation) -> bool {
        self.report.interrupted |= op.context().target().interrupted();
        self.report.interrupted
    }
}

impl Report for Check {
    fn write(&self, f: &mut Page) -> fmt::Result {
        for Fault { kind, message, op } in &self.faults {
            writeln!(f, "{}: {message}", <&str>::from(*kind))?;
            writeln!(f, "  {}", f.cite(&op.text))?;
            let symbol = op.symbol.as_ref().map(|name| format!(" in @{name}")).unwrap_or_default();
            writeln!(f, "  op {}{symbol} at {}\n", op.address, f.cite(&op.location))?;
        }
        for (reason, count) in &self.unchecked {
            writeln!(f, "Not checked: {reason} ({count}).")?;
        }
        if let Unfinished { ops, uses } = self.pending
            && ops + uses > 0
        {
            let (ops, uses) = (count(ops, "op"), count(uses, "use"));
            writeln!(
                f,
                "A conversion is under way: it has yet to erase {ops}, and to mend {uses}."
            )?;
        }
        if self.interrupted {
            writeln!(f, "Interrupted before the end.")?;
        }
        let (total, ops) = (self.counts.values().sum::<usize>(), count(self.ops, "op"));
        if total == 0 {
            return writeln!(f, "No faults in {ops}.");
        }
        let counts: Vec<_> =
            self.counts.iter().map(|(&kind, n)| format!("{n} {}", <&str>::from(kind))).collect();
        write!(f, "{} in {ops}: {}.", count(total, "fault"), counts.join(", "))?;
        match total > self.faults.len() {
            true => writeln!(f, " The first {MAX_DESCRIBED} of each kind are shown."),
            false => writeln!(f),
        }
    }
}
