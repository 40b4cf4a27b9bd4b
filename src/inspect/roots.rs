//! The table of roots.

use std::fmt;

use serde::Serialize;

use super::breaks::Breaks;
use super::table::table;
use crate::discover::{Root, RootKind};
use crate::escape::printable;
use crate::ir::Entity;
use crate::print::{Line, Page, Renderer, Report};
use crate::target::Addr;

/// `irdump roots`
#[derive(Serialize)]
pub struct RootsReport {
    roots: Vec<Row>,
    #[serde(skip)]
    pub gap: Option<String>,
}

#[derive(Serialize)]
struct Row {
    number: usize,
    kind: RootKind,
    current: bool,
    name: String,
    symbol: Option<String>,
    ops: usize,
    location: Line,
    address: Addr,
    context: Addr,
}

impl RootsReport {
    pub fn new(roots: &[Root], renderer: &Renderer) -> Self {
        const LOCATION_WIDTH: usize = 120;
        let breaks = Breaks::default();
        let row = |(number, &Root { op, kind, is_current }): (usize, &Root)| Row {
            number,
            kind,
            current: is_current,
            name: op.name().to_string(),
            symbol: op.symbol_name().map(printable),
            ops: breaks.walk(op).count(),
            location: renderer.summary(Entity::Location(op.location()), LOCATION_WIDTH),
            address: op.addr(),
            context: op.context().addr(),
        };
        Self { roots: roots.iter().enumerate().map(row).collect(), gap: breaks.gap() }
    }
}

impl Report for RootsReport {
    fn write(&self, f: &mut Page) -> fmt::Result {
        let row = |f: &Page, row: &Row| {
            let kind = match row.kind {
                RootKind::TopLevel => "top-level",
                RootKind::Detached => "detached",
                RootKind::Internal => "internal",
            };
            [
                row.number.to_string(),
                format!("{kind}{}", if row.current { ", current" } else { "" }),
                row.symbol
                    .as_ref()
                    .map_or(row.name.clone(), |name| format!("{} @{name}", row.name)),
                row.ops.to_string(),
                row.address.to_string(),
                f.cite(&row.location).into(),
            ]
        };
        table(f, ["ROOT", "KIND", "OP", "OPS", "ADDRESS", "LOCATION"], &self.roots, row)
    }
}
