//! The copy in generic form. Values and blocks are numbered as they are met.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::tree::{Block, Entry, Id, Op, Value, types};
use crate::print::{Piece, Pieces};

pub fn text(root: &Op, pieces: &Pieces) -> String {
    let (values, blocks) = Default::default();
    let mut writer = Writer { pieces, out: String::new(), values, blocks };
    writer.op(root, 0);
    writer.out
}

struct Writer<'a> {
    pieces: &'a Pieces,
    out: String,
    values: FxHashMap<Id, usize>,
    blocks: FxHashMap<Id, usize>,
}

impl Writer<'_> {
    fn op(&mut self, op: &Op, indent: usize) {
        self.indent(indent);
        if !op.results.is_empty() {
            self.list("", &op.results, " = ", Self::value);
        }
        self.piece(&op.name);
        self.list("(", &op.operands, ")", Self::value);
        if !op.successors.is_empty() {
            self.list("[", &op.successors, "]", Self::block_name);
        }
        if !op.properties.is_empty() {
            self.list(" <{", &op.properties, "}>", Self::entry);
        }
        op.other_properties.iter().for_each(|text| self.piece(text));
        if !op.regions.is_empty() {
            self.list(" (", &op.regions, ")", |this, region| {
                this.out.push_str("{\n");
                region.iter().enumerate().for_each(|(at, block)| this.block(block, at, indent));
                this.indent(indent);
                this.out.push('}');
            });
        }
        if !op.attributes.is_empty() {
            self.list(" {", &op.attributes, "}", Self::entry);
        }
        self.out.push_str(" : ");
        self.function_type(&types(&op.operands), &types(&op.results));
        op.location.iter().for_each(|text| self.piece(text));
        self.out.push('\n');
    }

    fn block(&mut self, block: &Block, index: usize, indent: usize) {
        if index > 0 || !block.arguments.is_empty() || block.ops.is_empty() {
            self.indent(indent);
            self.block_name(&block.id);
            if !block.arguments.is_empty() {
                self.list("(", &block.arguments, ")", |this, (value, location)| {
                    this.value(value);
                    this.out.push_str(": ");
                    [value.ty].iter().chain(location).for_each(|text| this.piece(text));
                });
            }
            self.out.push_str(":\n");
        }
        block.ops.iter().for_each(|op| self.op(op, indent + 2));
    }

    fn entry(&mut self, entry: &Entry) {
        match entry {
            Entry::Optional(text)
            | Entry::Required(text)
            | Entry::Visibility(text)
            | Entry::Constant { whole: text, .. } => {
                self.piece(text);
            }
            Entry::FunctionType(signature) => {
                self.out.push_str("function_type = ");
                self.function_type(&signature.inputs, &signature.results);
            }
            Entry::PerArgument(all) => self.list("arg_attrs = [", all, "]", Self::piece),
            Entry::PerResult(all) => self.list("res_attrs = [", all, "]", Self::piece),
            Entry::Segments(sizes) => {
                let size = |this: &mut Self, size: &usize| _ = write!(this.out, "{size}");
                self.list("operandSegmentSizes = array<i32: ", sizes, ">", size);
            }
        }
    }

    fn function_type(&mut self, inputs: &[Piece], results: &[Piece]) {
        self.list("(", inputs, ") -> ", Self::piece);
        match results {
            [only] if !self.pieces[*only].starts_with('(') => self.piece(only),
            _ => self.list("(", results, ")", Self::piece),
        }
    }

    fn value(&mut self, value: &Value) {
        let next = self.values.len();
        let _ = write!(self.out, "%{}", self.values.entry(value.id).or_insert(next));
    }

    fn block_name(&mut self, id: &Id) {
        let next = self.blocks.len();
        let _ = write!(self.out, "^bb{}", self.blocks.entry(*id).or_insert(next));
    }

    fn piece(&mut self, piece: &Piece) {
        self.out.push_str(&self.pieces[*piece]);
    }

    fn indent(&mut self, columns: usize) {
        self.out.extend(std::iter::repeat_n(' ', columns));
    }

    fn list<T>(&mut self, open: &str, items: &[T], close: &str, each: impl Fn(&mut Self, &T)) {
        self.out.push_str(open);
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            each(self, item);
        }
        self.out.push_str(close);
    }
}
