//! A dialect's own types and attributes: asked of its printer, or else shown field by field.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::draft::{CLOSE_MARK, Draft, OPEN_MARK, Strings, is_harmless};
use super::lock;
use super::self_check::Unanswered;
use super::term::Printer;
use crate::escape::printable;
use crate::ir::{AttrTypeWalker, Entity, FieldValue, Operation, Storage};
use crate::layout::Family;
use crate::sandbox::{Failure, Sandbox};
use crate::target::Addr;

/// What MLIR's printer writes for what it cannot print.
const MLIR_MARKS: [&[u8]; 3] = [b"<<NULL ", b"<<UNKNOWN ", b"<<INVALID "];
pub(super) const DISTINCT: &[u8] = b"distinct[";

type Reply = Result<Arc<[u8]>, Failure>;

/// One context's sandbox, and its replies, so that no thread asks twice.
pub struct Leaves {
    pub sandbox: Sandbox,
    pub unanswered: Unanswered,
    replies: Mutex<FxHashMap<Addr, Reply>>,
}

impl Leaves {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, unanswered: Unanswered::default(), replies: Mutex::default() }
    }

    /// Whether `storage` is new, after so many others that more will be. Most IR has few leaves.
    fn is_one_of_many(&self, storage: Addr) -> bool {
        const MANY: usize = 64;
        let replies = lock(&self.replies);
        replies.len() >= MANY && !replies.contains_key(&storage)
    }

    /// Asks for all that `ops` hold and that is not known yet, in few calls.
    fn ask_ahead<'c>(&self, ops: impl Iterator<Item = Operation<'c>>) {
        let (mut terms, mut wanted) = (AttrTypeWalker::default(), [Vec::new(), Vec::new()]);
        for start in ops.flat_map(Operation::held_terms) {
            terms.walk(start, |term| match term {
                Ok(Entity::Type(it)) if it.builtin().is_none() => wanted[0].push(it.addr()),
                Ok(Entity::Attribute(it)) if it.builtin().is_none() => wanted[1].push(it.addr()),
                _ => {}
            });
        }
        for (family, mut storages) in [Family::Type, Family::Attribute].into_iter().zip(wanted) {
            let replies = lock(&self.replies);
            storages.retain(|storage| !replies.contains_key(storage));
            drop(replies);
            let texts = storages.iter().zip(self.sandbox.print_each(family, &storages));
            let texts = texts.filter_map(|(&storage, text)| Some((storage, Ok(text?.into()))));
            lock(&self.replies).extend(texts);
        }
    }

    fn ask(&self, family: Family, storage: Addr) -> Reply {
        let mut replies = lock(&self.replies);
        if let Some(reply) = replies.get(&storage) {
            return reply.clone();
        }
        let reply = match family {
            Family::Type => self.sandbox.print_type(storage),
            Family::Attribute => self.sandbox.print_attribute(storage),
        };
        let reply = reply.map(Arc::from);
        if reply != Err(Failure::Interrupted) {
            replies.insert(storage, reply.clone());
        }
        reply
    }
}

impl<'c> Printer<'c> {
    fn ask(&mut self, family: Family, storage: Storage) -> Option<Reply> {
        let leaves = self.renderer.options.exec.then(|| self.renderer.leaves(self.cx))?;
        if !self.ahead.is_empty() && leaves.is_one_of_many(storage.addr()) {
            leaves.ask_ahead(self.ahead.drain(..).flat_map(Operation::walk));
        }
        Some(leaves.ask(family, storage.addr()))
    }

    pub fn dialect_leaf(&mut self, family: Family, storage: Storage<'c>) {
        let failure = match self.ask(family, storage) {
            Some(Ok(text)) => return self.out.reply(&text),
            Some(Err(failure)) => Some(failure),
            None => None,
        };
        self.out.push(OPEN_MARK);
        let sigil = if family == Family::Type { '!' } else { '#' };
        match (storage.class_name(), storage.registered_name()) {
            (Some(class), _) => self.out.text(&printable(class)),
            (None, Some(name)) => self.out.display(format_args!("{sigil}{name}")),
            (None, None) => self.out.display(format_args!("{sigil}{}.?", storage.dialect())),
        }
        if let Some((_, fields)) = storage.fields().filter(|(_, fields)| !fields.is_empty()) {
            self.out.push(b' ');
            self.field_value(FieldValue::Struct(fields));
        }
        self.explain(failure);
        self.out.push(CLOSE_MARK);
    }

    /// Says, inside a mark, why the sandbox had no answer, unless a warning says it for all.
    pub fn explain(&mut self, failure: Option<Failure>) {
        if let Some(failure) =
            failure.filter(|failure| !self.renderer.note_lasting(self.cx, failure))
        {
            self.out.display(format_args!("; its printer {failure}"));
        }
    }

    /// The sandbox numbers those inside a dialect's attributes, so it must name all of them.
    pub fn distinct_number(&mut self, storage: Storage<'c>) {
        let reply = self.ask(Family::Attribute, storage).and_then(Result::ok);
        match reply.as_deref().and_then(distinct_digits) {
            Some(digits) => self.out.distinct_number(digits),
            None => self.out.distinct_number(storage.addr()),
        }
    }

    /// A field's value on one line, with types and attributes in MLIR's syntax.
    pub fn field_value(&mut self, field_value: FieldValue<'c>) {
        match field_value {
            FieldValue::Bool(value) => self.out.display(value),
            FieldValue::Signed(value) => self.out.number(value),
            FieldValue::Unsigned(value) => self.out.number(value),
            FieldValue::Float(value) => _ = self.out.float(value),
            FieldValue::Integer(value) => {
                self.out.integer(&value.bytes, value.width, value.width > 1)
            }
            FieldValue::Enum { value, .. } => self.out.text(&printable(value)),
            FieldValue::Pointer(addr) | FieldValue::TypeId(addr, None) => self.out.display(addr),
            FieldValue::TypeId(_, Some(class)) => {
                self.out.display(format_args!("mlir::TypeID::get<{}>()", printable(class)));
            }
            FieldValue::String(text) => self.string(&text),
            FieldValue::Type(ty) if ty.addr().is_null() => self.out.text("null"),
            FieldValue::Attribute(attribute) if attribute.addr().is_null() => self.out.text("null"),
            FieldValue::Type(ty) => self.ty(ty),
            FieldValue::Attribute(attribute) => self.attribute(attribute),
            FieldValue::AffineExpr(expr) => self.affine_expr(expr),
            FieldValue::AffineMap(map) => self.affine_map(&map),
            FieldValue::IntegerSet(set) => self.integer_set(&set),
            FieldValue::List(items) => {
                /// These are approximate already, and a wrong length must stay cheap.
                const MAX_SHOWN: usize = 1024;
                self.out.push(b'[');
                self.list(items.iter().take(MAX_SHOWN), Self::field_value);
                self.out.text(if items.count > MAX_SHOWN as u64 { ", ...]" } else { "]" });
            }
            FieldValue::Struct(fields) => {
                self.out.push(b'{');
                self.list(fields, |p, (name, value)| {
                    p.out.display(format_args!("{} = ", printable(name)));
                    p.field_value(value);
                });
                self.out.push(b'}');
            }
            FieldValue::Absent => self.out.text("none"),
            FieldValue::Opaque => self.out.mark("?"),
            FieldValue::Damaged(damage) => self.damage(&damage),
        }
    }
}

impl Draft {
    /// A type or attribute as the target's printer wrote it.
    pub fn reply(&mut self, text: &[u8]) {
        match is_harmless(text) {
            true => self.adopt(text, true),
            false => self.mark(printable(text)),
        }
    }

    /// Copies harmless text from MLIR's printer, turning its marks into ours and, if asked, its
    /// `distinct` numbers too.
    pub fn adopt(&mut self, mut text: &[u8], renumber: bool) {
        let mut strings = Strings::default();
        while let Some((&byte, rest)) = text.split_first() {
            let is_syntax = !strings.step(byte);
            if is_syntax
                && byte == b'd'
                && renumber
                && let Some(digits) = distinct_digits(text)
            {
                self.extend_from_slice(DISTINCT);
                self.distinct_number(digits);
                text = &text[DISTINCT.len() + digits.len()..];
            } else if is_syntax
                && byte == b'<'
                && let Some(mark) = mlir_mark(text)
            {
                self.mark(printable(mark));
                text = &text[mark.len() + "<<>>".len()..];
            } else {
                self.push(byte);
                text = rest;
            }
        }
    }
}

/// The `N` of the `distinct[N]<` that `text` starts with.
fn distinct_digits(text: &[u8]) -> Option<&str> {
    let rest = text.strip_prefix(DISTINCT)?;
    let (digits, rest) = rest.split_at(rest.iter().take_while(|c| c.is_ascii_digit()).count());
    str::from_utf8(digits).ok().filter(|digits| !digits.is_empty() && rest.starts_with(b"]<"))
}

/// The inside of the mark that `text` starts with.
fn mlir_mark(text: &[u8]) -> Option<&[u8]> {
    MLIR_MARKS.iter().find(|mark| text.starts_with(mark))?;
    let len = text[2..].iter().take_while(|c| c.is_ascii_uppercase() || **c == b' ').count();
    text[2 + len..].starts_with(b">>").then(|| &text[2..2 + len])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_give_up_their_marks_and_numbers_outside_strings() {
        let mut draft = Draft::default();
        draft.reply(br#"#a<distinct[12]<>, "\"distinct[3]<", x<<<NULL TYPE>>>>"#);
        let expected = b"#a<distinct[\0D12;]<>, \"\\\"distinct[3]<\", x<\x01NULL TYPE\x02>>";
        assert_eq!(draft.escape_ascii().to_string(), expected.escape_ascii().to_string());
    }
}
