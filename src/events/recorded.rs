//! Streams of real commands, for the tests of listeners.
//!
//! Each file in `recorded/` opens with its command and its input. The rest is what
//! `IRDUMP_LOG=irdump::activity=trace irdump trace --patterns -- COMMAND` logged up to the end of the
//! pass, without the log's prefixes. Ops are numbered in the order of the text, from 1 for the module.

use std::rc::Rc;

use super::rewrites::Work;
use super::{Action, Actor, Call, CallKind, OpRef};
use crate::print::short_pattern_name;
use crate::target::Addr;

pub fn actions(name: &str) -> Vec<Action> {
    let path = format!("{}/src/events/recorded/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A call on thread 1, of the pass and on the op at these addresses.
pub fn pass(id: u64, pass: u64, op: u64, parent: Option<&Rc<Call>>) -> Rc<Call> {
    let kind = CallKind::Pass { pass: Addr(pass), verifies: true };
    let bare = Call::bare(id, 1, 1, kind, [Addr::NULL; 2]);
    Rc::new(Call { op: Addr(op), parent: parent.cloned(), ..bare })
}

fn name(actor: &Actor) -> String {
    match actor {
        Actor::Pattern(name) => short_pattern_name(name),
        Actor::Fold => "fold".into(),
        Actor::Dead => "dead".into(),
    }
}

/// A line for each, with the ids of the ops: `+` made, `-` erased, `~` modified, `>` replaced by.
pub fn rewrites(work: &Work) -> Vec<String> {
    let ids = |ops: &[OpRef]| ops.iter().map(|op| op.id.to_string()).collect::<Vec<_>>().join(",");
    let lines = work.rewrites.iter().map(|it| {
        let mut words = vec![format!("{} on {}:", name(&it.by), it.op.id)];
        words.extend(it.made.iter().map(|op| format!("+{}", op.id)));
        words.extend(it.erased.iter().map(|op| format!("-{}", op.id)));
        words.extend(it.modified.iter().map(|change| format!("~{}", change.op.id)));
        words.extend(it.replaced.iter().map(|(op, with)| format!("{}>{}", op.id, ids(with))));
        words.extend(it.is_rolled_back.then(|| "rolled back".into()));
        words.join(" ")
    });
    lines.collect()
}

/// A line for each attempt but the folds that declined.
pub fn attempts(work: &Work) -> Vec<String> {
    let all = work.attempts.iter();
    let shown =
        all.filter(|it| it.attempt.by != Actor::Fold || it.outcome != super::Outcome::Declined);
    let lines = shown.map(|it| {
        let reason = it.reason.as_ref().map(|text| format!(", {text}")).unwrap_or_default();
        format!("{} on {}: {:?}{reason}", name(&it.attempt.by), it.attempt.op.id, it.outcome)
    });
    lines.collect()
}
