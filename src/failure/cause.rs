//! Replays a reproducer under the checks of `sanitize`, to name the cause rather than the victim.

use std::fmt::{self, Display, Formatter};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::Serialize;

use super::Runner;
use super::legalization::{FAILED_TO_LEGALIZE, Legalization, Tried, write_tree};
use super::report::WIDTH;
use super::save::watch_replay;
use crate::control::Subject;
use crate::diff::write_clipped;
use crate::events::Listener;
use crate::print::{clip, short_pattern_name};
use crate::reproduce::{Proof, Prover};
use crate::sanitize::{FindingKind, Inquirer, RootCause, Sanitized, Sanitizer, Suppressions};
use crate::triage::{CrashReport, FailureKind, field};

const DIFF_LINES: usize = 20;
const TREE_LINES: usize = 24;

/// What has led to a failure.
#[derive(Default, Serialize)]
pub struct Causes {
    root_cause: Option<RootCause>,
    /// The verifier's message, if the pass that failed was given invalid IR.
    given_invalid: Option<String>,
    /// `None` unless a conversion has failed, and what it tried was seen.
    legalization: Option<Vec<Tried>>,
}

impl Runner<'_> {
    pub(super) fn find_causes(
        &self,
        prover: &Prover,
        proof: &Proof,
        crash: &CrashReport,
    ) -> Causes {
        let (key, culprit) = (prover.key, crash.threads.iter().find(|it| it.culprit));
        let pattern = culprit.and_then(|it| it.pattern.as_deref());
        let ops = culprit.iter().flat_map(|it| it.op.iter().map(|it| &it.op).chain(&it.candidates));
        let places: Vec<_> = ops.filter_map(|op| op.position.as_deref()).collect();
        let is_conversion =
            crash.message.as_ref().is_some_and(|it| it.text.starts_with(FAILED_TO_LEGALIZE));
        // A hang with no pattern in it breaks none of their rules.
        let has_patterns = pattern.is_some()
            || key.hang.as_ref().is_some_and(|it| !it.patterns.is_empty())
            || key.op.is_some();
        if !self.print.exec || key.is_slow() || key.kind == FailureKind::Hang && !has_patterns {
            return Causes::default();
        }
        let (symbols, stop, found) = (&self.symbols, self.remote.cancelled(), Mutex::default());
        let watch = |subject: Subject, limit: Duration| {
            let (end, causes) = watch_replay(symbols, stop, subject, limit, |follow| {
                let (none, mut ignore) = (Suppressions::default(), |_: &Sanitized| {});
                let mut inquirer = Inquirer::new(Sanitizer::new(&none, true, &mut ignore), key);
                let mut legalization = Legalization::default();
                let mut listeners: Vec<&mut dyn Listener> = vec![&mut inquirer];
                listeners.extend(is_conversion.then_some(&mut legalization as &mut dyn Listener));
                let end = follow(listeners)?;
                let inquiry =
                    inquirer.finish(&places, end.keys.iter().any(|it| key.is_same(it)), pattern);
                let legalization = legalization.into_tried(key.op.as_deref());
                Ok((
                    end,
                    Causes {
                        root_cause: inquiry.cause,
                        given_invalid: inquiry.given_invalid,
                        legalization,
                    },
                ))
            })?;
            *found.lock().unwrap_or_else(PoisonError::into_inner) = causes;
            Ok(end)
        };
        let meter = self.observer.steps("looking for the cause", 1);
        Prover { watch: &watch, ..*prover }.replay_again(proof);
        drop(meter);
        found.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

fn write_cause(f: &mut Formatter, it: &RootCause) -> fmt::Result {
    let pass = it.pass.as_ref().map(|it| format!("pass {}", it.label()));
    let pattern = it.pattern.as_deref().map(|name| match name {
        "fold" => "a folder".into(),
        "dead" => "the removal of dead ops".into(),
        name => clip(&short_pattern_name(name), WIDTH),
    });
    let who = pattern.into_iter().chain(pass).collect::<Vec<_>>().join(" in ");
    let what = match it.kind {
        FindingKind::UseAfterErase => "erased what was used afterwards",
        FindingKind::ChangedButFailed => {
            "changes the IR and then declines, so its driver never ends"
        }
        FindingKind::SucceededUnchanged => "succeeds and changes nothing, so its driver never ends",
        _ => "made the IR invalid",
    };
    writeln!(f)?;
    field(f, "Cause", format!("{who} {what}"))?;
    it.message.iter().try_for_each(|message| field(f, "  What", clip(message, 2 * WIDTH)))?;
    it.pattern_source.iter().try_for_each(|source| field(f, "  Pattern", source))?;
    if let Some(op) = &it.op {
        field(
            f,
            "  Op",
            format!("{} at {}", op.name, it.position.as_ref().unwrap_or(&op.location)),
        )?;
    }
    it.diff.iter().try_for_each(|diff| write_clipped(f, diff, DIFF_LINES))
}

impl Display for Causes {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(message) = &self.given_invalid {
            writeln!(f, "\nThe pass was given invalid IR: {}", clip(message, 2 * WIDTH))?;
        }
        self.root_cause.iter().try_for_each(|cause| write_cause(f, cause))?;
        match self.legalization.as_deref() {
            None => Ok(()),
            Some([]) => writeln!(f, "\nThe conversion has no pattern for that op."),
            Some(all) => writeln!(f, "\nWhat the conversion tried:")
                .and_then(|()| write_tree(f, all, 0, &mut { TREE_LINES })),
        }
    }
}
