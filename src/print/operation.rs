//! The generic form of ops, regions and blocks.

use std::ops::Range;

use smallvec::SmallVec;

use super::SpanKind;
use super::dump::Remarks;
use super::names::{Name, Names};
use super::shapes::Shapes;
use super::term::{Printer, Spelling};
use crate::escape::printable;
use crate::ir::{Block, Damage, Operand, Operation, Region, Result, Type, Value, ValueKind};
use crate::layout::Builtin;
use crate::target::{Addr, Window};

pub const INDENT: usize = 2;

/// What all threads that print one op share.
pub struct Scope<'a, 'c> {
    /// The op that was asked for. Meeting it again inside itself would never end.
    pub outermost: Option<Operation<'c>>,
    pub names: &'a Names,
    pub remarks: &'a Remarks,
    /// Whether drafts say where each op, block and value lies.
    pub spans: bool,
}

/// Prints the ops of a block, at an indent. [`OpPrinter::block_body`] is the plain way.
pub type Body<'b, 'a, 'c> = &'b mut dyn FnMut(&mut OpPrinter<'a, 'c>, Block<'c>, usize);

/// What stands for a value that is not defined in the text.
#[cold]
pub(super) fn stranger(value: Value) -> String {
    match (value.unlinked_block(), value.kind()) {
        (Some(_), Ok(ValueKind::Argument { index, .. })) => {
            format!("argument {index} of a detached block")
        }
        (Some(_), _) => "result in a detached block".into(),
        (None, _) => "UNKNOWN SSA VALUE".into(),
    }
}

pub struct OpPrinter<'a, 'c> {
    pub terms: Printer<'c>,
    scope: &'a Scope<'a, 'c>,
    /// The names inside the op being printed, where the scope's skipped it.
    local: Names,
    shapes: Shapes,
    memory: Window<'c>,
}

impl<'a, 'c> OpPrinter<'a, 'c> {
    pub fn new(terms: Printer<'c>, scope: &'a Scope<'a, 'c>) -> Self {
        let memory = Window::new(terms.cx.target());
        Self { terms, scope, local: Names::default(), shapes: Shapes::default(), memory }
    }

    /// Runs `print`, as a span if those are wanted.
    #[inline(always)]
    pub fn spanned(&mut self, kind: SpanKind, addr: Addr, print: impl FnOnce(&mut Self)) {
        if self.scope.spans {
            self.terms.out.open_span(kind, addr);
        }
        print(self);
        if self.scope.spans {
            self.terms.out.close_span();
        }
    }

    pub fn block_body(&mut self, block: Block<'c>, indent: usize) {
        for op in block.operations() {
            if self.terms.is_full() {
                return;
            }
            self.line(op, indent, &mut Self::block_body);
        }
    }

    /// An op of a block, with its remarks above it, or a mark where it should be.
    #[inline]
    pub fn line(&mut self, op: Result<Operation<'c>>, indent: usize, body: Body<'_, 'a, 'c>) {
        match op {
            Ok(op) if Some(op) != self.scope.outermost => self.remarked(op, indent, body),
            _ => {
                self.terms.out.indent(indent);
                self.terms.damage(&op.map_or_else(|damage| damage, |op| Damage::Cycle(op.addr())));
                self.terms.out.push(b'\n');
            }
        }
    }

    #[inline]
    pub fn remarked(&mut self, op: Operation<'c>, indent: usize, body: Body<'_, 'a, 'c>) {
        if !self.scope.remarks.is_empty() {
            for remark in self.scope.remarks.get(&op.addr()).into_iter().flatten() {
                self.remark(remark, indent);
            }
        }
        self.terms.out.indent(indent);
        self.spanned(SpanKind::Operation, op.addr(), |this| {
            this.operation(op, |this, region| this.region(region, indent, body));
        });
        self.terms.out.push(b'\n');
    }

    pub fn remarks(&self) -> &'a Remarks {
        self.scope.remarks
    }

    pub fn remark(&mut self, text: &str, indent: usize) {
        self.terms.out.indent(indent);
        self.terms.out.display(format_args!("// {}\n", printable(text)));
    }

    /// `op` itself, with each of its regions left to `region`.
    #[inline]
    pub fn operation(&mut self, op: Operation<'c>, region: impl FnMut(&mut Self, Region<'c>)) {
        self.results(op);
        let has_shape = self.scope.outermost.is_some()
            && !self.scope.spans
            && self.scope.names.dangling.is_empty()
            && self.shapes.current.read(op, &mut self.memory).is_some();
        if !has_shape || self.like_an_earlier_one().is_none() {
            let start = self.terms.out.len();
            let operands = self.spell(op, region);
            if has_shape && !self.terms.is_full() {
                let out = &self.terms.out;
                self.shapes.remember(&out[start..operands.start], &out[operands.end..]);
            }
        }
        self.terms.trailing_location(op.location());
    }

    /// What [`Self::spell`] writes, if an op of the current shape has been spelled.
    #[inline]
    fn like_an_earlier_one(&mut self) -> Option<()> {
        let (before, after) = self.shapes.text()?;
        let start = self.terms.out.len();
        self.terms.out.extend_from_slice(before);
        for (index, &operand) in self.shapes.current.operands().iter().enumerate() {
            let Some(name) = self.name(Value::new(self.terms.cx, operand)) else {
                self.terms.out.truncate(start);
                return None;
            };
            if index > 0 {
                self.terms.out.text(", ");
            }
            self.terms.out.value_name(name);
        }
        self.terms.out.extend_from_slice(after);
        Some(())
    }

    /// All from the op's name to its result types. Returns where the operands are.
    fn spell(
        &mut self,
        op: Operation<'c>,
        mut region: impl FnMut(&mut Self, Region<'c>),
    ) -> Range<usize> {
        let name = op.name();
        self.terms.term(name.addr, Spelling::OperationName, |p| {
            p.string(&name.bytes);
            Ok(())
        });
        self.terms.out.push(b'(');
        let start = self.terms.out.len();
        let operands = self.operands(op);
        let place = start..self.terms.out.len();
        self.terms.out.push(b')');
        self.successors(op);
        self.terms.properties(op);
        if op.num_regions() > 0 {
            let skipped = self.scope.names.start(op);
            if let Some(start) = skipped {
                self.local.number_skipped(op, start);
            }
            self.terms.out.text(" (");
            match op.regions() {
                Ok(regions) => self.list(regions, |this, each| {
                    stacker::maybe_grow(256 << 10, 8 << 20, || region(this, each));
                }),
                Err(damage) => self.terms.damage(&damage),
            }
            self.terms.out.push(b')');
            if skipped.is_some() {
                self.local.clear();
            }
        }
        let attributes = op.attributes();
        self.terms.term(attributes.addr(), Spelling::OpAttributes, |p| {
            let entries = attributes.as_dictionary().inspect_err(|_| p.out.push(b' '))?;
            if !entries.is_empty() {
                p.out.push(b' ');
                p.dictionary(entries);
            }
            Ok(())
        });
        self.signature(op, &operands);
        place
    }

    #[inline]
    fn results(&mut self, op: Operation<'c>) {
        match op.results().map(|mut results| (results.len(), results.next())) {
            Ok((_, None)) => return,
            Ok((count, Some(first))) => match self.name(first) {
                Some(Name::Grouped(number, _)) => {
                    let spans = if self.scope.spans { count } else { 0 };
                    for result in op.results().into_iter().flatten().take(spans) {
                        self.terms.out.open_span(SpanKind::ValueDefinition, result.addr());
                    }
                    self.terms.out.display(format_args!("%{number}:{count}"));
                    (0..spans).for_each(|_| self.terms.out.close_span());
                }
                _ => self.definition(first),
            },
            Err(damage) => self.terms.damage(&damage),
        }
        self.terms.out.text(" = ");
    }

    /// Prints them, and returns them for their types.
    #[inline]
    fn operands(&mut self, op: Operation<'c>) -> SmallVec<[Result<Value<'c>>; 4]> {
        let mut values = SmallVec::<[Result<Value>; 4]>::new();
        match op.operands() {
            Ok(operands) => {
                let value =
                    |operand: Result<_>| Ok(self.unless_dangling(operand?, "value")?.value());
                values.extend(operands.take(self.terms.limit).map(value));
            }
            Err(damage) => values.push(Err(damage)),
        }
        self.list(&values, |this, value| match value {
            Ok(value) => {
                this.spanned(SpanKind::ValueUse, value.addr(), |this| this.named(*value, false))
            }
            Err(damage) => this.terms.damage(damage),
        });
        values
    }

    #[inline]
    fn unless_dangling(&self, operand: Operand<'c>, what: &'static str) -> Result<Operand<'c>> {
        match self.scope.names.dangling.contains(&operand.addr()) {
            true => Err(Damage::Dangling(what)),
            false => Ok(operand),
        }
    }

    #[inline]
    fn successors(&mut self, op: Operation<'c>) {
        let successors = op.successors();
        if successors.as_ref().is_ok_and(|successors| successors.len() == 0) {
            return;
        }
        self.terms.out.push(b'[');
        match successors {
            Ok(successors) => self.list(successors, |this, successor| {
                match successor.and_then(|it| this.unless_dangling(it, "block")) {
                    Ok(successor) => this.block_name(successor.block(), SpanKind::BlockUse),
                    Err(damage) => this.terms.damage(&damage),
                }
            }),
            Err(damage) => self.terms.damage(&damage),
        }
        self.terms.out.push(b']');
    }

    #[inline]
    fn signature(&mut self, op: Operation<'c>, operands: &[Result<Value<'c>>]) {
        self.terms.out.text(" : (");
        self.list(operands, |this, operand| match operand {
            Ok(value) => this.type_of(*value),
            Err(_) => this.terms.out.mark("UNKNOWN TYPE"),
        });
        self.terms.out.text(") -> ");
        let Ok(results) = op.results() else { return self.terms.out.mark("UNKNOWN TYPE") };
        let is_function =
            |value: Value| value.ty().ok()?.builtin()?.eq(&Builtin::FunctionType).into();
        let is_bare = results.len() == 1
            && op.results().into_iter().flatten().next().and_then(is_function) != Some(true);
        self.terms.out.text(if is_bare { "" } else { "(" });
        self.list(results, Self::type_of);
        self.terms.out.text(if is_bare { "" } else { ")" });
    }

    #[inline]
    pub fn type_of(&mut self, value: Value<'c>) {
        match value.ty() {
            Ok(ty) => self.terms.ty(ty),
            Err(_) if value.addr().is_null() => {
                self.terms.ty(Type::new(self.terms.cx, value.addr()))
            }
            Err(damage) => self.terms.damage(&damage),
        }
    }

    pub fn region(&mut self, region: Region<'c>, indent: usize, body: Body<'_, 'a, 'c>) {
        self.spanned(SpanKind::Region, region.addr(), |this| this.blocks(region, indent, body));
    }

    fn blocks(&mut self, region: Region<'c>, indent: usize, body: Body<'_, 'a, 'c>) {
        self.terms.out.text("{\n");
        for (index, block) in region.blocks().enumerate() {
            match block {
                Ok(block) => self.spanned(SpanKind::Block, block.addr(), |this| {
                    let has_arguments = !block.arguments().is_ok_and(|all| all.is_empty());
                    if index > 0 || has_arguments || block.operation_addrs().next().is_none() {
                        this.block_label(block, index == 0, indent);
                    }
                    body(this, block, indent + INDENT);
                }),
                Err(damage) => self.line(Err(damage), indent, body),
            }
        }
        self.terms.out.indent(indent);
        self.terms.out.push(b'}');
    }

    /// `^bb1(%0: i32)`
    pub fn block_head(&mut self, block: Block<'c>) {
        self.block_name(block, SpanKind::BlockDefinition);
        let arguments = block.arguments();
        if arguments.as_ref().is_ok_and(Vec::is_empty) {
            return;
        }
        self.terms.out.push(b'(');
        match arguments {
            Ok(arguments) => self.list(arguments, |this, argument| {
                this.definition(argument);
                this.terms.out.text(": ");
                this.type_of(argument);
                if this.terms.renderer.options.locations {
                    this.terms.or_mark(|p| argument.location().map(|at| p.trailing_location(at)));
                }
            }),
            Err(damage) => self.terms.damage(&damage),
        }
        self.terms.out.push(b')');
    }

    pub fn block_label(&mut self, block: Block<'c>, is_entry: bool, indent: usize) {
        self.terms.out.indent(indent);
        self.block_head(block);
        self.terms.out.push(b':');
        let predecessors = block.uses().map(|successor| Ok(successor?.owner()?.block()));
        match predecessors.collect::<Result<Vec<_>>>() {
            Ok(none) if none.is_empty() && is_entry => {}
            Ok(none) if none.is_empty() => self.terms.out.text("  // no predecessors"),
            Ok(blocks) => {
                let mut numbers: Vec<_> = (blocks.into_iter())
                    .map(|block| {
                        block.map_or((None, Addr::NULL), |it| (self.block_number(it), it.addr()))
                    })
                    .collect();
                numbers.sort_unstable();
                match numbers.len() {
                    1 => self.terms.out.text("  // pred: "),
                    count => self.terms.out.display(format_args!("  // {count} preds: ")),
                }
                self.list(numbers, |this, (number, addr)| {
                    this.spanned(SpanKind::BlockUse, addr, |this| this.numbered_block(number));
                });
            }
            Err(damage) => {
                self.terms.out.text("  // preds: ");
                self.terms.damage(&damage);
            }
        }
        self.terms.out.push(b'\n');
    }

    #[inline]
    fn name(&self, value: Value) -> Option<Name> {
        self.local.value(value).or_else(|| self.scope.names.value(value))
    }

    #[inline]
    pub fn value(&mut self, value: Value) {
        match self.name(value) {
            Some(name) => self.terms.out.value_name(name),
            None if value.addr().is_null() => self.terms.damage(&Damage::Null("value")),
            None => self.terms.out.mark(stranger(value)),
        }
    }

    /// A value's name in a summary.
    pub fn summarised(&mut self, value: Value, is_defined_here: bool) {
        let is_detached = || matches!(value.kind(), Ok(ValueKind::Result { owner, .. }) if owner.block().is_none());
        match self.terms.renderer.listed_name(value) {
            Some(name) => self.terms.out.text(&name),
            // Any number would be that of another value in the function whose values it uses.
            None if is_defined_here && self.name(value).is_none() && is_detached() => {
                self.terms.out.mark("detached");
            }
            None => self.value(value),
        }
    }

    #[inline]
    fn named(&mut self, value: Value, is_defined_here: bool) {
        match self.scope.outermost {
            Some(_) => self.value(value),
            None => self.summarised(value, is_defined_here),
        }
    }

    #[inline]
    fn definition(&mut self, value: Value) {
        self.spanned(SpanKind::ValueDefinition, value.addr(), |this| this.named(value, true));
    }

    fn block_number(&self, block: Block) -> Option<u32> {
        self.local.block(block).or_else(|| self.scope.names.block(block))
    }

    pub fn block_name(&mut self, block: Block, role: SpanKind) {
        match block.addr().is_null() {
            true => self.terms.damage(&Damage::Null("block")),
            false => self
                .spanned(role, block.addr(), |this| this.numbered_block(this.block_number(block))),
        }
    }

    fn numbered_block(&mut self, number: Option<u32>) {
        match number {
            Some(number) => {
                self.terms.out.text("^bb");
                self.terms.out.number(number);
            }
            None => self.terms.out.mark("UNKNOWN BLOCK"),
        }
    }

    #[inline]
    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut each: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if self.terms.is_full() {
                return;
            }
            self.terms.out.text(if index > 0 { ", " } else { "" });
            each(self, item);
        }
    }
}
