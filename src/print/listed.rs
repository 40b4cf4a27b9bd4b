//! Summaries that name values as the custom form of their function does.
//!
//! The program's printer lists a function once for each stop, and the summaries are cut from that
//! text. So they cannot disagree with it, or with one another.

use std::ops::Range;
use std::sync::Arc;

use super::{Listing, Options, Renderer, lock};
use crate::escape::printable;
use crate::ir::{Operation, Value, ValueKind};

/// A function's text: in custom form if it verifies and its printer may run.
pub struct Listed {
    pub listing: Listing,
    pub is_custom: bool,
    lines: Vec<Range<usize>>,
}

impl Listed {
    pub fn line(&self, index: usize) -> &str {
        self.lines.get(index).map_or("", |range| &self.listing.text[range.clone()])
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// The name of a result, from the `%a, %b:2 = ` that its op starts with.
    fn result_name(&self, op: Operation, mut index: u64) -> Option<String> {
        let (names, _) = self.line(self.listing.lines.get(&op.addr())?.start).split_once(" = ")?;
        for group in names.trim_start().split(", ") {
            let (name, count) = group.split_once(':').unwrap_or((group, "1"));
            match count.parse().ok()? {
                1 if index == 0 => return Some(name.into()),
                count if index < count => return Some(format!("{name}#{index}")),
                count => index -= count,
            }
        }
        None
    }
}

impl Renderer {
    /// The same, with or without summaries in custom form wherever a function has one.
    pub fn summarising(&self, is_listed: bool) -> Self {
        Self { is_listed, leaves: self.leaves.clone(), ..self.with(self.options) }
    }

    /// The function that `op` is or lies in. `None` if the user interrupts.
    pub fn listed(&self, op: Operation) -> Option<Arc<Listed>> {
        let function = op.enclosing_function();
        if let Some(known) = lock(&self.shared.listed).get(&function.addr()) {
            return Some(known.clone());
        }
        let verifies = |sandbox: &crate::sandbox::Sandbox| sandbox.verify(function.addr());
        let is_custom = self.sandbox(op.context()).map(verifies) == Some(Ok(true));
        let options = Options { custom: true, exec: is_custom, ..Options::default() };
        let listing = match is_custom {
            true => self.with(options).listing(function, true),
            false => self
                .with(Options { exec: self.options.exec, ..Options::default() })
                .listing(function, false),
        };
        let listing = listing.ok()?;
        let mut end = 0;
        let range = |line: &str| {
            end += line.len();
            end - line.len()..end - 1
        };
        let lines = listing.text.split_inclusive('\n').map(range).collect();
        let listed = Arc::new(Listed { listing, is_custom, lines });
        lock(&self.shared.listed).insert(function.addr(), listed.clone());
        Some(listed)
    }

    fn custom_listing(&self, op: Operation) -> Option<Arc<Listed>> {
        self.is_listed.then(|| self.listed(op))?.filter(|listed| listed.is_custom)
    }

    /// `op` on one line and without its regions, if it is to be shown in custom form.
    pub(super) fn listed_op(&self, op: Operation) -> Option<String> {
        let listed = self.custom_listing(op)?;
        let lines = listed.listing.lines.get(&op.addr())?;
        let part = |index| listed.line(index).trim();
        Some(match lines.len() {
            _ if op.num_regions() == 0 => lines.clone().map(part).collect::<Vec<_>>().join(" "),
            ..=1 => part(lines.start).into(),
            _ => format!("{}...{}", part(lines.start), part(lines.end - 1)),
        })
    }

    /// The name of `value`, if it is to be shown in custom form.
    pub(super) fn listed_name(&self, value: Value) -> Option<String> {
        self.is_listed.then_some(())?;
        match value.kind().ok()? {
            ValueKind::Result { owner, index } => {
                self.custom_listing(owner)?.result_name(owner, index)
            }
            ValueKind::Argument { owner, .. } => {
                self.custom_listing(owner.parent_op().ok()??)?;
                let name = self.sandbox(value.context())?.value_name(value.addr());
                Some(name.map_or_else(|_| super::Line::mark("unnamed").text, printable))
            }
        }
    }
}
