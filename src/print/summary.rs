//! One bounded line about anything, for debuggers and tables.

use std::sync::Arc;

use super::draft::Draft;
use super::dump::Remarks;
use super::emit::Emitter;
use super::names::{Extent, Names, stray_block};
use super::operation::{OpPrinter, Scope};
use super::term::Printer;
use super::{Line, Renderer, SpanKind, lock};
use crate::ir::{
    Block, Context, Entity, FieldValue, NamedAttribute, Operation, Result, Value, ValueKind,
};

/// Whether a value or a block says where it comes from. In a list that would be clutter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Full,
    Brief,
}

impl Renderer {
    /// `entity` in at most about `limit` bytes. An op's regions are left out. Values and blocks
    /// are numbered from the enclosing function, once for each function.
    pub fn summary(&self, entity: Entity, limit: usize) -> Line {
        self.summary_with(entity, Detail::Full, limit)
    }

    pub(super) fn summary_with(&self, entity: Entity, detail: Detail, limit: usize) -> Line {
        one_line(finish(entity.context(), &self.draft_with(entity, detail, limit), limit))
    }

    /// Such as `%3#1`, as this renderer's summaries have it.
    pub fn value_name(&self, value: Value) -> String {
        let names = self.names_around(Entity::Value(value)).ok().flatten().unwrap_or_default();
        self.listed_name(value).unwrap_or_else(|| {
            let mut draft = Draft::default();
            names.value(value).into_iter().for_each(|name| draft.value_name(name));
            String::from_utf8_lossy(&draft).into()
        })
    }

    /// A field's value in at most about `limit` bytes.
    pub fn field_summary<'c>(
        &'c self,
        cx: &'c Context,
        field_value: FieldValue<'c>,
        limit: usize,
    ) -> Line {
        one_line(self.with_printer(cx, limit, |printer| printer.field_value(field_value)))
    }

    /// `name = value` in at most about `limit` bytes.
    pub fn named_summary<'c>(&'c self, attribute: NamedAttribute<'c>, limit: usize) -> Line {
        let cx = attribute.value.context();
        one_line(self.with_printer(cx, limit, |printer| printer.named_attribute(attribute)))
    }

    pub(super) fn with_printer<'c>(
        &'c self,
        cx: &'c Context,
        limit: usize,
        print: impl FnOnce(&mut Printer<'c>),
    ) -> Line {
        let mut printer = Printer::new(self, cx);
        printer.limit = limit;
        print(&mut printer);
        finish(cx, &printer.out, limit)
    }

    pub(super) fn draft(&self, entity: Entity, limit: usize) -> Draft {
        self.draft_with(entity, Detail::Full, limit)
    }

    fn draft_with(&self, entity: Entity, detail: Detail, limit: usize) -> Draft {
        let names = self.names_around(entity).ok().flatten().unwrap_or_default();
        let scope =
            Scope { outermost: None, names: &names, remarks: &Remarks::default(), spans: false };
        let mut printer = OpPrinter::new(Printer::new(self, entity.context()), &scope);
        printer.terms.limit = limit;
        match entity {
            Entity::Operation(op) => match self.listed_op(op) {
                Some(text) => printer.terms.out.adopt(text.as_bytes(), false),
                None => printer.operation(op, |p, _| p.terms.out.text("{...}")),
            },
            Entity::Region(region) => {
                let blocks = count(region.blocks().flatten().count(), "block");
                printer.terms.out.display(format_args!("region with {blocks}"));
                printer.owner(" of ", region.parent_op());
            }
            Entity::Block(block) => {
                printer.block_head(block);
                if detail == Detail::Full {
                    printer.owner(" of ", block.parent_op());
                }
            }
            Entity::Value(value) => printer.value_summary(value, detail),
            Entity::Type(ty) => printer.terms.ty(ty),
            Entity::Attribute(attribute) => printer.terms.attribute(attribute),
            Entity::Location(location) => printer.terms.location(location),
        }
        printer.terms.out
    }

    fn names_around(&self, entity: Entity) -> Result<Option<Arc<Names>>> {
        if let Some(block) = stray_block(entity) {
            let mut scopes = lock(&self.shared.scopes);
            let names = scopes.entry((block.addr(), true));
            return Ok(Some(names.or_insert_with(|| Arc::new(Names::of_stray(block))).clone()));
        }
        let of_op = |op: Operation<'_>| {
            let has_operands = op.operands().is_ok_and(|operands| operands.len() > 0);
            let has_successors = op.successors().is_ok_and(|successors| successors.len() > 0);
            Ok((op.num_results() > 0 || has_operands || has_successors).then(|| {
                self.names(op.parent().ok().flatten().or(op.former_parent()).unwrap_or(op))
            }))
        };
        let of_block = |block: Block| Ok(block.parent_op()?.map(|owner| self.names(owner)));
        match entity {
            Entity::Operation(op) => of_op(op),
            Entity::Block(block) => of_block(block),
            Entity::Value(value) => match value.kind()? {
                ValueKind::Result { owner, .. } => of_op(owner),
                ValueKind::Argument { owner, .. } => of_block(owner),
            },
            _ => Ok(None),
        }
    }

    /// The names that hold in the regions of `owner`.
    fn names(&self, owner: Operation) -> Arc<Names> {
        let function = owner.enclosing_function();
        // A function's only region is numbered first, so what is nested in it does not matter.
        let is_deep = function != owner || function.num_regions() > 1;
        self.settle_numbering(function);
        let mut scopes = lock(&self.shared.scopes);
        let names = || Arc::new(Names::of(function, |_| (!is_deep).then(Extent::default)));
        scopes.entry((function.addr(), is_deep)).or_insert_with(names).clone()
    }
}

impl<'c> OpPrinter<'_, 'c> {
    /// `%0 : i32 (result of "arith.addi")`
    fn value_summary(&mut self, value: Value<'c>, detail: Detail) {
        if let Err(damage) =
            value.ty().and_then(|ty| ty.storage().map(drop).or(value.kind().map(drop)))
        {
            return self.terms.damage(&damage);
        }
        self.summarised(value, true);
        self.terms.out.text(" : ");
        let start = self.terms.out.len();
        self.type_of(value);
        let mut ty = self.terms.out.split_off(start);
        self.terms.renderer.abbreviated(value, &mut ty);
        self.terms.out.extend(ty);
        match value.kind() {
            _ if detail == Detail::Brief => return,
            Ok(ValueKind::Result { owner, .. }) => self.owner(" (result of ", Ok(Some(owner))),
            Ok(ValueKind::Argument { owner, index }) => {
                self.terms.out.display(format_args!(" (argument {index} of "));
                self.block_name(owner, SpanKind::BlockUse);
            }
            Err(_) => {
                self.terms.out.text(" (");
                self.terms.out.mark("no owner");
            }
        }
        self.terms.out.push(b')');
    }

    /// ` of "func.func" @main`
    fn owner(&mut self, prefix: &str, op: Result<Option<Operation<'c>>>) {
        match op {
            Ok(None) => self.terms.out.text(", detached"),
            Ok(Some(op)) => {
                self.terms.out.text(prefix);
                self.terms.string(&op.name().bytes);
                if let Some(name) = op.symbol_name() {
                    self.terms.out.text(" @");
                    self.terms.out.keyword_or_string(&name);
                }
            }
            Err(damage) => {
                self.terms.out.text(prefix);
                self.terms.damage(&damage);
            }
        }
    }
}

/// `1 op`, `2 ops`
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn finish(cx: &Context, draft: &[u8], limit: usize) -> Line {
    let mut text = Vec::new();
    let mut emitter = Emitter::new(cx.target(), &mut text).limited_to(limit);
    match emitter.write_start(draft, limit).and_then(|()| emitter.finish()) {
        Ok(fidelity) => Line { text: String::from_utf8_lossy(&text).into_owned(), fidelity },
        Err(error) => Line::mark(error),
    }
}

pub(super) fn one_line(line: Line) -> Line {
    Line { text: line.text.lines().map(str::trim).collect::<Vec<_>>().join(" "), ..line }
}
