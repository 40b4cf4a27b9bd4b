//! The few lines that go with printed IR. They hold no address and no thread id.

use super::message::LastWords;
use super::{Triage, mask_echoes, message};
use crate::discover::looks_freed;
use crate::escape::{printable, printable_lines};
use crate::ir::{Location, Operation, OperationName};
use crate::print::{Line, PassName, Remarks, Renderer, clip, short_pattern_name};

const MESSAGE_WIDTH: usize = 400;

impl Triage<'_> {
    /// The lines for the top of the output, without their `//`.
    pub fn headlines(&self, renderer: &Renderer) -> Vec<String> {
        let Some(state) = self.culprit() else { return Vec::new() };
        let mut first = match &self.cause {
            Some(cause) => {
                let meaning = cause.meaning().map(|it| format!(" ({it})")).unwrap_or_default();
                format!("{}{meaning}", cause.name())
            }
            None if self.diagnostic.is_some() => "error".into(),
            None if state.activity.pass().is_none() && state.suspects.first().is_none() => {
                return Vec::new();
            }
            None => "stopped".into(),
        };
        if let Some(pass) = state.activity.pass() {
            let name = PassName::brief(pass.context(), pass.addr(), renderer);
            first += &format!(" in pass {} on {}", name.label(), title(pass.operation()));
        }
        if let Some(task) = state.activity.task {
            first += &format!(" while {}", task.words());
        }
        let message = clip(&self.message().unwrap_or_default().text, MESSAGE_WIDTH);
        let message = message.lines().map(|line| format!("message: {line}"));
        let pattern = self.pattern().map(|name| format!("pattern: {}", short_pattern_name(&name)));
        let describe = |name: &OperationName, location, fate| {
            let place = position(location).map(|it| format!(" at {it}")).unwrap_or_default();
            format!("op: {name}{place} ({}{fate})", certainty(state.suspects.is_known))
        };
        let op = match state.suspects.first() {
            Some(op) if looks_freed(op) => Some(describe(op.name(), op.location(), ", erased")),
            Some(op) => Some(describe(op.name(), op.location(), "")),
            None => {
                state.suspects.unfinished.map(|op| describe(op.name, op.location, ", unfinished"))
            }
        };
        let lines = std::iter::once(first).chain(message).chain(pattern).chain(op);
        lines.map(|line| format!("irdump: {line}")).collect()
    }

    /// The line above the op.
    pub fn remarks(&self) -> Remarks {
        let verb = match &self.diagnostic {
            Some(_) => "failed",
            None if self.is_crash() => "crashed",
            None => "stopped",
        };
        let remark = self.culprit().and_then(|state| {
            let line =
                format!("irdump: {verb} at this op ({})", certainty(state.suspects.is_known));
            Some((state.suspects.first()?.addr(), vec![line]))
        });
        let mut remarks = self.tags();
        remark.into_iter().for_each(|(op, lines)| remarks.entry(op).or_default().extend(lines));
        remarks
    }

    /// The lines above the ops that a conversion will erase.
    pub fn tags(&self) -> Remarks {
        let ops = self.pending.waiting().filter_map(|at| self.snapshot.operation(at));
        ops.filter_map(|op| Some((op.addr(), vec![format!("irdump: {}", self.pending.tag(op)?)])))
            .collect()
    }

    /// The error's text or the process's last words, escaped line by line and without secrets.
    pub fn message(&self) -> Option<Line> {
        let line = match &self.diagnostic {
            Some(diagnostic) => Line::exact(printable_lines(&diagnostic.message)),
            None => self.last_words()?.line,
        };
        Some(Line { text: mask_echoes(self.snapshot.target().process(), line.text), ..line })
    }

    pub(super) fn last_words(&self) -> Option<LastWords> {
        self.cause.as_ref().filter(|it| it.is_own && it.signal.number == libc::SIGABRT)?;
        message::find(self.snapshot.program(), self.threads.first()?.frames())
    }
}

pub fn certainty(is_known: bool) -> &'static str {
    if is_known { "known" } else { "inferred" }
}

/// `func.func @main`
pub fn title(op: Operation) -> String {
    const MAX_SYMBOL: usize = 200;
    match op.symbol_name() {
        Some(symbol) => format!("{} @{}", op.name(), clip(&printable(symbol), MAX_SYMBOL)),
        None => op.name().to_string(),
    }
}

/// `model.mlir:3:8`
pub fn position(location: Location) -> Option<String> {
    const MAX_PATH: usize = 4096;
    let range = location.position()?;
    let file = clip(&printable(range.filename.as_string().ok()?), MAX_PATH);
    Some(format!("{file}:{}:{}", range.start.0, range.start.1))
}
