//! `irdump stats`: what the IR is made of, and which constants take the memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::breaks::Breaks;
use super::constant::Constant;
use super::table::table;
use crate::escape::printable;
use crate::ir::AttrTypeWalker;
use crate::ir::{Entity, Operation};
use crate::print::{Line, Page, Renderer, Report};
use crate::size::Size;
use crate::target::Addr;

/// The text lists this many constants, and JSON all.
const LARGEST: usize = 20;
const COLUMN_WIDTH: usize = 80;

#[derive(Serialize)]
pub struct Stats {
    total_ops: usize,
    dialects: Vec<Count>,
    ops: Vec<Count>,
    /// Each once, however many ops hold it, and the largest first.
    constants: Vec<Row>,
    #[serde(skip)]
    pub gap: Option<String>,
}

#[derive(Serialize)]
struct Count {
    name: String,
    count: usize,
}

#[derive(Serialize)]
struct Row {
    /// What `irdump tensor` takes.
    address: Addr,
    bytes: u64,
    form: &'static str,
    r#type: Line,
    /// The first op that holds it.
    op: String,
    op_address: Addr,
    /// The symbol that this op defines.
    symbol: Option<String>,
    location: Line,
}

impl Stats {
    pub fn new(roots: &[Operation], renderer: &Renderer) -> Self {
        let (mut names, mut terms) = (FxHashMap::default(), AttrTypeWalker::default());
        let (mut constants, breaks) = (Vec::new(), Breaks::default());
        let line = |entity| renderer.summary(entity, COLUMN_WIDTH);
        for op in roots.iter().flat_map(|&root| breaks.walk(root)) {
            names.entry(op.name().addr).or_insert((op.name(), 0)).1 += 1;
            constants.extend(Constant::held_by(op, &mut terms).into_iter().map(|constant| Row {
                address: constant.attribute.addr(),
                bytes: constant.bytes(),
                form: constant.form,
                r#type: line(Entity::Type(constant.ty)),
                op: op.name().to_string(),
                op_address: op.addr(),
                symbol: op.symbol_name().map(printable),
                location: line(Entity::Location(op.location())),
            }));
        }
        constants.sort_by_key(|row| Reverse(row.bytes));
        let counts = || names.values().map(|(name, count)| (name.to_string(), *count));
        let dialect = |name: String| name.split('.').next().unwrap_or_default().to_owned();
        Self {
            total_ops: counts().map(|(_, count)| count).sum(),
            dialects: most_first(counts().map(|(name, count)| (dialect(name), count))),
            ops: most_first(counts()),
            constants,
            gap: breaks.gap(),
        }
    }

    pub fn ops(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.ops.iter().map(|Count { name, count }| (&**name, *count))
    }
}

fn most_first(counts: impl Iterator<Item = (String, usize)>) -> Vec<Count> {
    let mut sums = BTreeMap::<String, usize>::new();
    for (name, count) in counts {
        *sums.entry(name).or_default() += count;
    }
    let mut sums: Vec<_> = sums.into_iter().map(|(name, count)| Count { name, count }).collect();
    sums.sort_by_key(|sum| Reverse(sum.count));
    sums
}

impl Report for Stats {
    fn write(&self, f: &mut Page) -> fmt::Result {
        let count = |_: &Page, Count { name, count }: &Count| {
            let share = 100.0 * *count as f64 / self.total_ops as f64;
            [name.clone(), count.to_string(), format!("{share:.1}%")]
        };
        let total = Count { name: "(all)".into(), count: self.total_ops };
        table(f, ["DIALECT", "OPS", "SHARE"], self.dialects.iter().chain([&total]), count)?;
        writeln!(f)?;
        table(f, ["OP", "COUNT", "SHARE"], self.ops.iter(), count)?;
        if self.constants.is_empty() {
            return Ok(());
        }
        let constant = |f: &Page, row: &Row| {
            [
                row.address.to_string(),
                Size(row.bytes).to_string(),
                row.form.into(),
                f.cite(&row.r#type).into(),
                row.symbol.as_ref().map_or(row.op.clone(), |name| format!("{} @{name}", row.op)),
                f.cite(&row.location).into(),
            ]
        };
        writeln!(f)?;
        let largest = self.constants.iter().take(LARGEST);
        table(f, ["CONSTANT", "SIZE", "FORM", "TYPE", "OP", "LOCATION"], largest, constant)?;
        if self.constants.len() > LARGEST {
            let bytes = self.constants.iter().fold(0, |sum, row| row.bytes.saturating_add(sum));
            let (all, bytes) = (self.constants.len(), Size(bytes));
            writeln!(
                f,
                "These are the largest of {all} constants, {bytes} in all; --json lists each."
            )?;
        }
        writeln!(f, "`irdump tensor CORE CONSTANT -o FILE.npy` saves one.")
    }
}
