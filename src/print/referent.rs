//! The text of whatever a C++ variable holds.

use std::io;

use super::summary::Detail;
use super::{Fidelity, Line, Remarks, Renderer, Sink};
use crate::escape::printable;
use crate::ir::{Damage, Entity, Referent};

/// A list with this many wild elements in a row is uninitialised, and is given up.
const MAX_BAD_ELEMENTS: u32 = 3;

/// Which of the two views to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// One line of MLIR.
    Text,
    /// The C++ objects, with each field on a line of its own if `pretty`.
    Storage { pretty: bool },
}

impl Renderer {
    /// `referent` in at most about `limit` bytes.
    pub fn show(&self, referent: Referent, view: View, limit: usize) -> Line {
        self.show_as(referent, view, Detail::Full, limit)
    }

    /// Writes all of `referent`, and a newline.
    pub fn dump_referent(
        &self,
        referent: Referent,
        out: &mut (dyn Sink + Send),
    ) -> io::Result<Fidelity> {
        if let Referent::Entity(entity) = referent {
            return self.dump_to(entity, &Remarks::default(), out);
        }
        let line = self.show(referent, View::Text, usize::MAX);
        out.text((line.text + "\n").as_bytes()).map(|()| line.fidelity)
    }

    fn show_as(&self, referent: Referent, view: View, detail: Detail, limit: usize) -> Line {
        match (referent, view) {
            (Referent::Entity(entity), View::Text) => self.summary_with(entity, detail, limit),
            (Referent::Entity(entity), View::Storage { pretty }) => {
                self.storage(entity, pretty, limit)
            }
            (Referent::Operand(operand), _) => {
                self.show_as(Referent::Entity(Entity::Value(operand.value())), view, detail, limit)
            }
            (Referent::Named(named), View::Text) => self.named_summary(named, limit),
            (Referent::Named(named), View::Storage { pretty }) => {
                self.named_storage(named, pretty, limit)
            }
            (Referent::OperationName(name), _) => Line::exact(name.to_string()),
            (Referent::TypeId(_, Some(class)), _) => {
                Line::exact(format!("mlir::TypeID::get<{}>()", printable(class)))
            }
            (Referent::TypeId(addr, None), _) => Line::mark(format_args!("unnamed TypeID {addr}")),
            (Referent::FieldValue(cx, field_value), _) => {
                self.field_summary(cx, field_value, limit)
            }
            (Referent::Word(word), _) => Line::exact(word),
            (Referent::Labelled(label, inner), _) => {
                Line::exact(label).then(&self.show_as(*inner, View::Text, detail, limit))
            }
            (Referent::Pair(pair), _) => {
                let [key, value] = pair.map(|it| self.show_as(it, view, Detail::Brief, limit / 2));
                key.then(&Line::exact(" => ")).then(&value)
            }
            (Referent::Record(fields), _) => {
                let (mut line, limit) = (Line::exact("{"), limit / fields.len().max(1));
                for (index, (name, field)) in fields.into_iter().enumerate() {
                    line.push(&Line::exact(format!(
                        "{}{name} = ",
                        if index > 0 { ", " } else { "" }
                    )));
                    line.push(&self.show_as(field, view, Detail::Brief, limit));
                }
                line.then(&Line::exact("}"))
            }
            (Referent::List(items), _) => self.show_list(items, view, limit),
            (
                Referent::Broken(Damage::Null("type" | "attribute" | "location" | "value")),
                View::Storage { pretty },
            ) => Line::exact(if pretty { "{\n  impl = 0x0\n}" } else { "{impl = 0x0}" }),
            (Referent::Broken(damage), _) => Line::mark(damage),
        }
    }

    fn show_list<'c>(
        &self,
        items: impl Iterator<Item = Referent<'c>>,
        view: View,
        limit: usize,
    ) -> Line {
        let (mut line, mut bad_in_a_row) = (Line::exact("{"), 0);
        for (index, item) in items.enumerate() {
            line.text.push_str(if index > 0 { ", " } else { "" });
            let room = limit.saturating_sub(line.text.len());
            if room == 0 || bad_in_a_row == MAX_BAD_ELEMENTS {
                line.push(&if room == 0 { Line::cut() } else { Line::mark("...") });
                break;
            }
            let is_bad = matches!(&item, Referent::Broken(why) if !matches!(why, Damage::Null(_)));
            bad_in_a_row = if is_bad { bad_in_a_row + 1 } else { 0 };
            let shown = self.show_as(item, view, Detail::Brief, room);
            line.push(&shown);
            if shown.text.len() > room && shown.fidelity != Fidelity::Exact {
                // It was cut, and its own mark says so.
                break;
            }
        }
        line.text.push('}');
        line
    }
}
