//! The symbols that the ops of a state define.
//!
//! A trace has only their text. In generic form that names `sym_name`. In a dialect's own form a
//! definition has nothing but keywords before its `@name`, and stands in no function's body.

use rustc_hash::FxHashSet;

use super::{Ir, Result, Step, Trace};
use crate::diff::names::string_at;

pub struct Definition<'i> {
    /// That of its op.
    pub index: usize,
    /// Without its `@` and its quotes.
    pub name: &'i str,
    /// The place among the definitions of the one that it lies in.
    pub outer: Option<usize>,
}

impl Ir {
    /// In the order of the text.
    pub(super) fn definitions(&self) -> Vec<Definition<'_>> {
        let lines: Vec<_> = self.text.lines().collect();
        let (mut found, mut index) = (Vec::new(), 0);
        // The depth of each definition around the op, and its place.
        let mut around: Vec<(u32, usize)> = Vec::new();
        while let Some(op) = self.ops.get(index) {
            while around.pop_if(|it| it.0 >= op.depth).is_some() {}
            let defined = defined_by(lines.get(op.lines.clone()).unwrap_or_default());
            let may_hold_symbols = match defined {
                Some((_, is_function)) => !is_function,
                None => op.name.ends_with("module"),
            };
            if let Some((name, _)) = defined {
                let outer = around.last().map(|it| it.1);
                around.push((op.depth, found.len()));
                found.push(Definition { index, name, outer });
            }
            index = if may_hold_symbols { index + 1 } else { self.subtree(index).end };
        }
        found
    }

    /// The indices of the outermost ops that define `main`, `@main` or `@outer::@inner`.
    pub(super) fn find_symbol(&self, symbol: &str) -> Vec<usize> {
        let (path, definitions) = (path(symbol), self.definitions());
        let (mut found, mut end) = (Vec::new(), 0);
        for definition in &definitions {
            let chain = std::iter::successors(Some(definition), |it| definitions.get(it.outer?));
            let names = chain.map(|it| it.name).take(path.len());
            if definition.index >= end && names.eq(path.iter().rev().copied()) {
                found.push(definition.index);
                end = self.subtree(definition.index).end;
            }
        }
        found
    }
}

impl Trace {
    /// The steps that ran on the op that defines `symbol`, or within it, by number.
    pub fn steps_in(&self, symbol: &str) -> Result<FxHashSet<usize>> {
        let anchors: FxHashSet<_> = self.steps().iter().map(|step| step.anchor.id).collect();
        let (path, mut inside) = (path(symbol), FxHashSet::default());
        for version in self.versions() {
            let ir = self.ir_shortened(version)?;
            if path.iter().all(|name| ir.text.contains(name)) {
                let ops = ir.find_symbol(symbol).into_iter().flat_map(|it| &ir.ops[ir.subtree(it)]);
                inside.extend(ops.map(|op| op.id).filter(|id| anchors.contains(id)));
            }
        }
        // The symbols around it may be in no state.
        let goes_by_name = path.len() == 1 || inside.is_empty();
        let is_named = |step: &Step| step.anchor.symbol.as_deref() == path.last().copied();
        let mut numbers = FxHashSet::default();
        for step in self.steps().iter().rev() {
            if inside.contains(&step.anchor.id)
                || goes_by_name && is_named(step)
                || step.parent.is_some_and(|parent| numbers.contains(&parent))
            {
                numbers.insert(step.number);
            }
        }
        Ok(numbers)
    }
}

fn path(symbol: &str) -> Vec<&str> {
    let names = symbol.strip_prefix('@').unwrap_or(symbol).split("::@");
    names.map(|name| name.trim_matches('"')).collect()
}

/// The name that `text` starts with, bare or in quotes, and what follows it.
pub fn split_name(text: &str) -> (&str, &str) {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_$.-".contains(c);
    let end = match text.starts_with('"') {
        true => string_at(text.as_bytes(), 0).end,
        false => text.find(|c| !is_bare(c)).unwrap_or(text.len()),
    };
    (text[..end].trim_matches('"'), &text[end..])
}

/// The symbol that the op with these lines defines, and whether it is a function's.
fn defined_by<'i>(lines: &[&'i str]) -> Option<(&'i str, bool)> {
    let (first, last) = (lines.first()?.trim_start(), lines.last()?);
    if first.starts_with('"') {
        let (line, rest) = [first, last]
            .into_iter()
            .find_map(|line| Some((line, line.split_once("sym_name = ")?.1)))?;
        return Some((split_name(rest).0, line.contains("function_type = ")));
    }
    let (keywords, rest) = first.split_once('@')?;
    let (name, rest) = split_name(rest);
    let is_plain = keywords.bytes().all(|it| it.is_ascii_alphanumeric() || b" ._\"".contains(&it));
    (is_plain && keywords.ends_with(' ')).then_some((name, rest.starts_with('(')))
}
