//! A diagnostic's message, as `Diagnostic::str` spells it.

use super::{Line, Renderer};
use crate::escape::printable;
use crate::ir::{Attribute, Context, Diagnostic, DiagnosticArgument, Entity, Type};

/// Where a type or an attribute is cut.
const MAX_TERM: usize = 4096;

impl Renderer {
    /// It may have several lines, each of which is escaped.
    pub fn diagnostic(&self, cx: &Context, diagnostic: &Diagnostic) -> String {
        self.diagnostic_in(Some(cx), diagnostic).text
    }

    /// The same, with marks for the types and attributes of a context that cannot be decoded.
    pub fn diagnostic_in(&self, cx: Option<&Context>, diagnostic: &Diagnostic) -> Line {
        let term = |entity: Option<Entity>| match entity {
            Some(entity) => self.summary(entity, MAX_TERM),
            None => Line::mark("undecodable"),
        };
        let spell = |argument: &DiagnosticArgument| match *argument {
            DiagnosticArgument::Attribute(at) => {
                term(cx.map(|cx| Entity::Attribute(Attribute::new(cx, at))))
            }
            DiagnosticArgument::Type(at) => {
                let ty = term(cx.map(|cx| Entity::Type(Type::new(cx, at))));
                Line { text: format!("'{}'", ty.text), ..ty }
            }
            DiagnosticArgument::Double(value) => Line::exact(exponent_form(value)),
            DiagnosticArgument::Integer(value) => Line::exact(value.to_string()),
            DiagnosticArgument::String { ref text, is_cut } => {
                let lines: Vec<_> = text.split(|&byte| byte == b'\n').map(printable).collect();
                let text = Line::exact(lines.join("\n"));
                if is_cut { text.then(&Line::cut()) } else { text }
            }
            DiagnosticArgument::Unreadable => Line::mark("unreadable"),
        };
        let mut message = Line::default();
        diagnostic.arguments.iter().for_each(|argument| message.push(&spell(argument)));
        message.text.truncate(message.text.trim_end().len());
        message
    }
}

/// C's `%e`, which is how `raw_ostream` writes a `double`.
fn exponent_form(value: f64) -> String {
    let text = format!("{value:.6e}");
    match text
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if value.is_nan() => "nan".into(),
        None => text.to_uppercase(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn doubles_have_two_digits_of_exponent() {
        let texts = [1.5, -2.5e-120, f64::NEG_INFINITY].map(super::exponent_form);
        assert_eq!(texts, ["1.500000e+00", "-2.500000e-120", "-INF"]);
    }
}
