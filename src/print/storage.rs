//! The storage view: the C++ objects behind a handle, nested as a debugger nests them.

use super::term::{Printer, Spelling};
use super::{Line, Renderer};
use crate::escape::printable;
use crate::ir::{
    Attribute, Damage, Entity, FieldValue, Fields, NamedAttribute, Result, Storage, Value,
};
use crate::target::Addr;

/// Longer lists are cut, as debuggers cut them.
const MAX_ELEMENTS: usize = 200;

impl Renderer {
    /// A type, attribute, location or value field by field, each on a line of its own if
    /// `pretty`. Ops, blocks and regions have no storage, and give their summary.
    pub fn storage(&self, entity: Entity, pretty: bool, limit: usize) -> Line {
        let field_value = match entity {
            Entity::Type(ty) => Ok(FieldValue::Type(ty)),
            Entity::Attribute(attribute) => Ok(FieldValue::Attribute(attribute)),
            Entity::Location(location) => Ok(FieldValue::Attribute(location.as_attribute())),
            Entity::Value(value) => Err(value),
            _ => return self.summary(entity, limit),
        };
        let depth = pretty.then_some(0);
        self.with_printer(entity.context(), limit, |printer| match field_value {
            Ok(field_value) => printer.stored(field_value, depth),
            Err(value) => printer.or_mark(|p| p.stored_value(value, depth)),
        })
    }

    pub(super) fn named_storage(&self, named: NamedAttribute, pretty: bool, limit: usize) -> Line {
        let fields = [("name", named.name), ("value", named.value)]
            .map(|(name, attribute)| Entry::Field(name.into(), FieldValue::Attribute(attribute)));
        self.with_printer(named.value.context(), limit, |p| p.braced(fields, pretty.then_some(0)))
    }
}

/// How deep the lines are indented, or `None` to keep to one line.
type Depth = Option<usize>;

/// One entry between braces.
enum Entry<'c> {
    Field(String, FieldValue<'c>),
    /// Says which class the fields after it belong to.
    Heading(&'c str),
    /// Stands for whatever fields a class without a layout has.
    Undescribed,
}

impl<'c> Printer<'c> {
    fn stored(&mut self, field_value: FieldValue<'c>, depth: Depth) {
        match field_value {
            FieldValue::Type(ty) => self.handle(ty.addr(), ty.storage(), depth),
            FieldValue::Attribute(attribute) => {
                self.handle(attribute.addr(), Attribute::storage(attribute), depth);
            }
            FieldValue::Enum { class, value } => {
                self.out.text(&printable(format!("{class}::{value}")));
            }
            FieldValue::List(items) => {
                let (container, count) = (items.container, items.count);
                self.out.display(format_args!("{container} of length {count} = {{"));
                self.list(items.iter().take(MAX_ELEMENTS), |p, item| p.stored(item, depth));
                self.out.text(if count > MAX_ELEMENTS as u64 { "...}" } else { "}" });
            }
            FieldValue::Struct(fields) => self.braced(entries(fields), depth),
            scalar => self.field_value(scalar),
        }
    }

    fn handle(&mut self, addr: Addr, storage: Result<Storage<'c>>, depth: Depth) {
        if addr.is_null() {
            return self.braced([Entry::Field("impl".into(), FieldValue::Pointer(addr))], depth);
        }
        // Indents past this stay put, so that deep nesting takes no more than linear space.
        const MAX_INDENT: usize = 40;
        let depth = depth.map(|depth| depth.min(MAX_INDENT));
        if (0..depth.unwrap_or(0)).any(|outer| self.is_open(addr, Spelling::Storage(outer as u8))) {
            return self.damage(&Damage::Cycle(addr));
        }
        self.term(addr, Spelling::Storage(depth.map_or(u8::MAX, |depth| depth as u8)), |p| {
            let storage = storage?;
            let id = FieldValue::TypeId(storage.type_id(), storage.class_name().map(String::from));
            let members: Vec<_> = match storage.fields() {
                Some((_, fields)) if fields.is_empty() => Vec::new(),
                Some((class, fields)) => {
                    [Entry::Heading(class)].into_iter().chain(entries(fields)).collect()
                }
                None if storage.builtin().is_some() => Vec::new(),
                None => vec![Entry::Undescribed],
            };
            let id = Entry::Field("typeID".into(), id);
            p.braced(std::iter::once(id).chain(members), depth);
            Ok(())
        });
    }

    fn stored_value(&mut self, value: Value<'c>, depth: Depth) -> Result<()> {
        if value.addr().is_null() {
            self.handle(value.addr(), Err(Damage::Null("value")), depth);
            return Ok(());
        }
        let (class, fields) = value.fields()?;
        self.braced(std::iter::once(Entry::Heading(class)).chain(entries(fields)), depth);
        Ok(())
    }

    fn braced(&mut self, entries: impl IntoIterator<Item = Entry<'c>>, depth: Depth) {
        let inner = depth.map(|depth| depth + 1);
        let mut separator = "";
        self.out.push(b'{');
        for entry in entries {
            if self.is_full() {
                return;
            }
            self.out.text(separator);
            self.next_line(inner, !separator.is_empty());
            separator = match entry {
                Entry::Heading(class) => {
                    self.out.display(format_args!("members of {}", printable(class)));
                    ":"
                }
                Entry::Undescribed => {
                    self.out.mark("no DWARF describes its fields");
                    ","
                }
                Entry::Field(name, field_value) => {
                    self.out.display(format_args!("{} = ", printable(name)));
                    self.stored(field_value, inner);
                    ","
                }
            };
        }
        self.next_line(depth, false);
        self.out.push(b'}');
    }

    fn next_line(&mut self, depth: Depth, or_space: bool) {
        match depth {
            Some(depth) => {
                self.out.push(b'\n');
                self.out.indent(2 * depth);
            }
            None => self.out.text(if or_space { " " } else { "" }),
        }
    }
}

fn entries<'c>(fields: Fields<'c>) -> impl Iterator<Item = Entry<'c>> {
    fields.into_iter().map(|(name, field_value)| Entry::Field(name, field_value))
}
