//! What is known about a running process from its events, and so need not be inferred.

use super::evidence::{Claim, Evidence};
use super::suspects::Suspects;
use crate::debuginfo::{Frame, Program};
use crate::ir::{Location, Operation, Pass, Snapshot};
use crate::layout::symbols;
use crate::target::Addr;

/// What whoever stopped the process knows.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The thread that faulted, hangs or reports the error.
    pub culprit: u32,
    /// Each pass that it is running, with its op: innermost first, and without adaptors. If there
    /// are none, they are inferred.
    pub passes: Vec<(Addr, Addr)>,
    /// The `Location` and the text of the error that it is about to report.
    pub error: Option<(Addr, String)>,
}

impl Facts {
    pub(super) fn running<'c>(&self, snapshot: &'c Snapshot) -> Vec<Pass<'c>> {
        let pass = |&(pass, op): &(Addr, Addr)| Some(Pass::new(pass, snapshot.operation(op)?));
        self.passes.iter().filter_map(pass).collect()
    }
}

/// An error that is being reported.
pub(super) struct Diagnostic<'c> {
    pub location: Option<Location<'c>>,
    pub message: String,
}

impl<'c> Diagnostic<'c> {
    pub fn new(snapshot: &'c Snapshot, (location, message): &(Addr, String)) -> Self {
        let cx = snapshot.context_of_storage(*location);
        Self { location: cx.map(|cx| Location::new(cx, *location)), message: message.clone() }
    }

    /// Puts first the op that has its location. Ops that were made from one another share theirs,
    /// so the one that the message names wins, and then the one that the stack holds most surely.
    pub fn accuse(&self, suspects: &mut Suspects<'c>, anchor: Option<Operation<'c>>) {
        let held = suspects.ops().collect::<Vec<_>>();
        let scope = anchor.or_else(|| held.first()?.ancestors().last());
        let mut placed: Vec<_> = (held.iter().copied())
            .chain(scope.into_iter().flat_map(Operation::walk).filter(|op| !held.contains(op)))
            .filter(|op| Some(op.location()) == self.location)
            .collect();
        let names = op_names(&self.message);
        let is_named = |op: &Operation| names.iter().any(|it| it.as_bytes() == op.name().bytes);
        if placed.iter().any(is_named) {
            placed.retain(is_named);
        }
        let Some(&op) = placed.first() else {
            // The location is an argument's, say, or a token's.
            if let Some(op) = held.iter().copied().find(is_named) {
                suspects.promote(Claim::new(op, Evidence::ErrorText), false);
            }
            return;
        };
        let is_rewritten = suspects.is_known && suspects.first() == Some(op);
        suspects
            .promote(Claim::new(op, Evidence::ErrorLocation), placed.len() == 1 || is_rewritten);
    }

    /// The words of its message that the compiler's source spells out, and the ops that it names.
    /// They stay as they are when the rest of the input changes.
    pub fn wording(&self) -> String {
        let line = self.message.lines().next().unwrap_or_default();
        // An op's whole text may follow.
        let line = [": %", ": \""].iter().fold(line, |it, op| it.split(op).next().unwrap_or(it));
        let (mut depth, mut words) = (0_usize, op_names(line));
        for word in line.split('\'').step_by(2).flat_map(str::split_whitespace) {
            let bare = word.trim_end_matches([',', ':', ';', '.']);
            if depth == 0 && bare.chars().all(|c| c.is_alphabetic() || "-_.".contains(c)) {
                words.push(bare);
            }
            depth += word.matches(['(', '[', '{', '<']).count();
            depth = depth.saturating_sub(word.matches([')', ']', '}', '>']).count());
        }
        words.join(" ")
    }
}

/// What a message quotes in the shape of `dialect.op`.
fn op_names(message: &str) -> Vec<&str> {
    let is_name = |text: &&str| {
        text.contains('.')
            && text.starts_with(char::is_alphabetic)
            && text.chars().all(|c| c.is_alphanumeric() || "._$".contains(c))
    };
    message.split('\'').skip(1).filter(is_name).collect()
}

/// How many of the innermost frames only carry the diagnostic. One frame is always left.
pub(super) fn reporting_frames(program: &Program, frames: &[Frame]) -> usize {
    let reports = |frame: &&Frame| {
        let symbol = program.symbol_at(frame.code_address());
        symbol.is_some_and(|it| symbols::DIAGNOSTICS.iter().any(|name| it.name.contains(name)))
    };
    (1 + frames.iter().skip(1).take_while(reports).count()).min(frames.len() - 1)
}

#[cfg(test)]
mod tests {
    use super::Diagnostic;

    fn wording(message: &str) -> String {
        Diagnostic { location: None, message: message.into() }.wording()
    }

    #[test]
    fn wording_keeps_the_check_and_the_op_but_not_the_input() {
        for (one, same) in [
            ("operand #0 does not dominate this use", "operand #12 does not dominate this use"),
            ("from ('i32', 'f32') to ('index') that is live", "from () to ('i8') that is live"),
            ("illegal 'a.b': %3 = \"a.b\"(%1) : (i1) -> index", "illegal 'a.b': \"a.b\"() : ()"),
            ("bad {mode = fast, x} of @f, 3 times\nin g", "bad {} of @g, 4 times"),
        ] {
            assert_eq!(wording(one), wording(same));
        }
        assert_ne!(wording("failed to legalize 'a.b'"), wording("failed to legalize 'a.c'"));
        assert_ne!(wording("'a.b' op needs a body"), wording("'a.b' op needs a type"));
    }
}
