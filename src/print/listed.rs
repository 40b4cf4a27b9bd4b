//! Summaries that name values as the custom form of their function does.
//!
//! The program's printer lists a function once for each stop, and the summaries are cut from that
//! text. So they cannot disagree with it, or with one another.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::bulk::Constants;
use super::own::Request;
use super::{Listing, Options, Renderer, lock};
use crate::escape::printable;
use crate::ir::{Operation, Value, ValueKind};
use crate::sandbox::{Edit, OpForm};
use crate::target::Addr;

/// A function's text: in custom form if its printer may run, and does not fail.
pub struct Listed {
    pub listing: Listing,
    /// Why it is not, as a clause.
    pub why_generic: Option<String>,
    /// The ops that are in generic form all the same, since they do not verify.
    pub invalid: Vec<Addr>,
    lines: Vec<Range<usize>>,
}

impl Listed {
    pub fn is_custom(&self) -> bool {
        self.why_generic.is_none()
    }

    pub fn line(&self, index: usize) -> &str {
        self.lines.get(index).map_or("", |range| &self.listing.text[range.clone()])
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// The lines at the top that define aliases, as each alias and what it stands for. One may use
    /// those before it.
    fn aliases(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        (0..self.first_line()).filter_map(|index| self.line(index).split_once(" = "))
    }

    /// The lines that define the aliases which these lines use.
    pub fn definitions_for(&self, lines: impl Iterator<Item = usize>) -> Vec<String> {
        let mut used: Vec<_> = lines.map(|index| self.line(index)).collect();
        let mut definitions = Vec::new();
        for (alias, meaning) in self.aliases().rev() {
            if used.iter().any(|text| whole_matches(text, alias).next().is_some()) {
                used.push(meaning);
                definitions.push(format!("{alias} = {meaning}"));
            }
        }
        definitions.reverse();
        definitions
    }

    /// That of the function itself.
    pub fn first_line(&self) -> usize {
        self.listing.lines.values().map(|lines| lines.start).min().unwrap_or(0)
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
        let plain = self.with(Options { exec: self.options.exec, ..Options::default() });
        let (listing, invalid, why_generic) = match plain.aliased(function) {
            Ok((listing, invalid)) => (listing, invalid, None),
            Err(why) => {
                log::info!("{} is listed in generic form, since {why}", function.name());
                (plain.listing(function, false).ok()?, Vec::new(), Some(why))
            }
        };
        let mut end = 0;
        let range = |line: &str| {
            end += line.len();
            end - line.len()..end - 1
        };
        let lines = listing.text.split_inclusive('\n').map(range).collect();
        let listed = Arc::new(Listed { listing, why_generic, invalid, lines });
        lock(&self.shared.listed).insert(function.addr(), listed.clone());
        Some(listed)
    }

    /// `function` in custom form, and its ops that do not verify. The aliases of long types and
    /// attributes come first, as they do for a root.
    fn aliased(&self, function: Operation) -> Result<(Listing, Vec<Addr>), String> {
        let sandbox = self.sandbox(function.context()).ok_or("the program's code may not run")?;
        // MLIR's printer has no names for the operands of such an op.
        let has_operands = function.operands().is_ok_and(|mut it| it.next().is_some());
        if !function.is_function() && (function.num_results() > 0 || has_operands) {
            return Err("it is in no function or module".into());
        }
        if function.has_dangling_uses() {
            return Err(super::custom::DANGLING.into());
        }
        let form = OpForm::default();
        let mut request = Request::new(sandbox, function, form, true);
        if !request.verify().map_err(|why| format!("MLIR's verifier {why}"))? {
            return Err("MLIR's verifier was not found in the program".into());
        }
        // The data of resources would follow, and is not wanted.
        let resources = Constants::of(function, self.options).resources;
        let empty = resources.iter().filter_map(|it| Some(Edit::Word(it.length_at().ok()?, 0)));
        // As a root it has no names for the values around it.
        request.form.local_scope = function.block().is_some() && uses_outer_values(function);
        let as_root = (!request.form.local_scope).then_some(Edit::Root(function.addr()));
        let mut own = (request.print(&empty.chain(as_root).collect::<Vec<_>>()))
            .map_err(|why| format!("MLIR's printer {why}"))?;
        own.text.truncate(memchr::memmem::find(&own.text, b"\n{-#\n").unwrap_or(usize::MAX));
        let end = own.text.trim_ascii_end().split(|&byte| byte == b'\n').count();
        own.lines.values_mut().for_each(|lines| lines.end = lines.end.min(end));
        let invalid = own.invalid.iter().map(|op| op.addr()).collect();
        let listing = Listing::of(function, own).map_err(|why| format!("MLIR's printer {why}"))?;
        Ok((listing, invalid))
    }

    /// A type's `text` with the aliases of the function that `value` lies in, if summaries are cut
    /// from that.
    pub(super) fn abbreviated(&self, value: Value, text: &mut Vec<u8>) -> Option<()> {
        let listed = self.custom_listing(holder(value)?)?;
        let mut short = String::from_utf8(text.clone()).ok()?;
        for (alias, meaning) in listed.aliases() {
            short = replace_whole(&short, meaning, alias);
        }
        *text = short.into_bytes();
        Some(())
    }

    fn custom_listing(&self, op: Operation) -> Option<Arc<Listed>> {
        self.is_listed.then(|| self.listed(op))?.filter(|listed| listed.is_custom())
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
                let listed = self.custom_listing(owner.parent_op().ok()??)?;
                let edits: Vec<_> = listed.invalid.iter().copied().map(Edit::Generic).collect();
                let name = self.sandbox(value.context())?.edited(&edits).value_name(value.addr());
                Some(name.map_or_else(|_| super::Line::mark("unnamed").text, printable))
            }
        }
    }
}

/// The op that has the value as a result, or as the argument of one of its blocks.
fn holder(value: Value<'_>) -> Option<Operation<'_>> {
    match value.kind().ok()? {
        ValueKind::Result { owner, .. } => Some(owner),
        ValueKind::Argument { owner, .. } => owner.parent_op().ok()?,
    }
}

/// A value of a function that is nested in it is no outer one.
fn uses_outer_values(function: Operation) -> bool {
    let ops: Vec<_> = function.walk().collect();
    let own: FxHashSet<_> = ops.iter().copied().map(Operation::addr).collect();
    let operands = ops.into_iter().flat_map(Operation::operands).flatten().flatten();
    let mut holders = operands.filter_map(|operand| holder(operand.value()));
    function.num_results() > 0
        || holders.any(|op| op.block().is_some() && !own.contains(&op.addr()))
}

/// Where `word` stands in `text`, and is not the start of a longer one.
fn whole_matches(text: &str, word: &str) -> impl Iterator<Item = usize> {
    let is_letter = |c: char| c.is_alphanumeric() || "_$.<".contains(c);
    let is_whole = move |at: &usize| !text[at + word.len()..].starts_with(is_letter);
    text.match_indices(word).map(|(at, _)| at).filter(is_whole)
}

fn replace_whole(text: &str, word: &str, by: &str) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for at in whole_matches(text, word) {
        result.extend([&text[done..at], by]);
        done = at + word.len();
    }
    result + &text[done..]
}
