//! The table of roots.

use std::fmt;

use serde::Serialize;

use super::table::table;
use crate::discover::{Root, RootKind};
use crate::escape::printable;
use crate::ir::Entity;
use crate::print::Renderer;
use crate::target::Addr;

/// `irdump roots`
#[derive(Serialize)]
pub struct RootsReport {
    roots: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    number: usize,
    kind: RootKind,
    current: bool,
    name: String,
    symbol: Option<String>,
    ops: usize,
    location: String,
    address: Addr,
    context: Addr,
}

impl RootsReport {
    pub fn new(roots: &[Root], renderer: &Renderer) -> Self {
        const LOCATION_WIDTH: usize = 120;
        let row = |(number, &Root { op, kind, is_current }): (usize, &Root)| Row {
            number,
            kind,
            current: is_current,
            name: op.name().to_string(),
            symbol: op.symbol_name().map(printable),
            ops: op.walk().count(),
            location: renderer.summary(Entity::Location(op.location()), LOCATION_WIDTH).text,
            address: op.addr(),
            context: op.context().addr(),
        };
        Self { roots: roots.iter().enumerate().map(row).collect() }
    }
}

impl fmt::Display for RootsReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |row: &Row| {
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
                row.location.clone(),
            ]
        };
        table(f, ["ROOT", "KIND", "OP", "OPS", "ADDRESS", "LOCATION"], self.roots.iter().map(row))
    }
}
