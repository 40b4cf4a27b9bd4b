//! Finds the rewrite after which the IR stops verifying.
//!
//! Verifying every state would take quadratic time, and a sandbox for each. So states wait, and only
//! some are verified, together: all while the work is small, the first few of each pattern, and the
//! last of each history. Between one that verifies and the next that does not, halving finds the change.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::findings::{Findings, Sighting};
use super::mirror::{Delta, Mirror};
use super::states::{self, Stage};
use super::{Doer, FindingKind};
use crate::escape::printable;
use crate::events::{Actor, Call, Follower};
use crate::ir::Capture;
use crate::sandbox::Failure;
use crate::target::Addr;

/// In nodes: how much is verified before states are chosen, and how much may wait.
const FREE: usize = 1 << 17;
const WAITING: usize = 1 << 17;
/// How many rewrites of each pattern, and folds of each op, are verified after that.
const FIRST_OF_EACH: usize = 2;

/// The states of one op, as its first and the changes since.
pub struct History {
    pub call: Rc<Call>,
    first: Mirror,
    /// Each with the attempt that has made it, if one has.
    changes: Vec<(Delta, Option<Doer>)>,
    /// By the number of changes before it, each state that is to be verified, or has been.
    verdicts: BTreeMap<usize, Verdict>,
    size: usize,
}

#[derive(Clone, PartialEq)]
enum Verdict {
    Wanted,
    Valid,
    /// With the verifier's message.
    Invalid(String),
    Unknown,
}

impl History {
    pub fn before(call: &Rc<Call>, now: &Mirror, delta: &Delta) -> Self {
        let mut first = now.clone();
        first.undo(delta);
        Self {
            call: call.clone(),
            size: first.len(),
            first,
            changes: Vec::new(),
            verdicts: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, delta: Delta, doer: Option<Doer>, is_chosen: bool) {
        self.size += delta.0.len() + usize::from(is_chosen) * self.first.len();
        self.changes.push((delta, doer));
        if is_chosen {
            self.verdicts.insert(self.changes.len(), Verdict::Wanted);
        }
    }

    /// A new history copies the mirror, so this one must have been worth that.
    pub fn is_long(&self) -> bool {
        self.size > WAITING + 4 * self.first.len()
    }

    fn wanted_states(&self) -> Vec<(usize, Option<Capture>)> {
        let (mut mirror, mut done) = (None, 0);
        let mut state = |number: usize| {
            let mirror = mirror.get_or_insert_with(|| self.first.clone());
            self.changes[done..number].iter().for_each(|it| mirror.redo(&it.0));
            done = number;
            mirror.capture(self.call.context.as_ref()?)
        };
        let wanted = self.verdicts.iter().filter(|it| *it.1 == Verdict::Wanted);
        wanted.map(|(&number, _)| (number, state(number))).collect()
    }

    /// Each state that does not verify, with the one before it that has a verdict.
    fn invalid(&self) -> impl Iterator<Item = (Option<(usize, &Verdict)>, usize, &String)> {
        self.verdicts.iter().filter_map(|(&number, verdict)| {
            let Verdict::Invalid(message) = verdict else { return None };
            Some((
                self.verdicts.range(..number).next_back().map(|it| (*it.0, it.1)),
                number,
                message,
            ))
        })
    }

    /// Asks for the states that tell where it stopped verifying. Returns whether there are any.
    fn narrow(&mut self) -> bool {
        let next = |(earlier, number, _): (Option<(usize, &Verdict)>, usize, _)| match earlier {
            None => (number > 0).then_some(0),
            Some((valid, Verdict::Valid)) => (valid + 1 < number).then_some((valid + number) / 2),
            Some(_) => None,
        };
        let wanted: Vec<_> = self.invalid().filter_map(next).collect();
        self.verdicts.extend(wanted.iter().map(|&number| (number, Verdict::Wanted)));
        !wanted.is_empty()
    }

    fn report(&self, follower: &mut Follower, findings: &mut Findings) {
        let is_first = |it: &(Option<(usize, &Verdict)>, usize, _)| {
            it.0 == Some((it.1.wrapping_sub(1), &Verdict::Valid))
        };
        for (_, number, message) in self.invalid().filter(is_first) {
            // A pass's own code may leave the IR as it likes until it returns.
            let (delta, Some(doer)) = &self.changes[number - 1] else { continue };
            let sighting = Sighting {
                message: Some(message.clone()),
                ..Sighting::new(FindingKind::InvalidIr, doer.clone())
            };
            let runs_code = findings.runs_code;
            findings.add(follower, sighting, |follower| {
                let mut after = self.first.clone();
                self.changes[..number].iter().for_each(|it| after.redo(&it.0));
                states::diff(follower, &self.call, &after, delta, runs_code)
            });
        }
    }
}

#[derive(Default)]
pub struct Validity {
    waiting: Vec<History>,
    size: usize,
    /// How many nodes have been chosen, and how many rewrites of each pattern or of each folder.
    chosen: usize,
    counts: FxHashMap<(Option<Arc<str>>, Addr), usize>,
}

impl Validity {
    /// Whether the state of this size that `doer` has left is to be verified.
    pub fn chooses(&mut self, doer: &Doer, size: usize) -> bool {
        let kind = match &doer.attempt {
            Some((Actor::Pattern(name), _)) => (Some(name.clone()), Addr::NULL),
            other => (None, other.as_ref().map_or(Addr::NULL, |it| it.1.name)),
        };
        let count = self.counts.entry(kind).or_default();
        *count += 1;
        self.chosen += size;
        self.chosen <= FREE || *count <= FIRST_OF_EACH
    }

    pub fn add(&mut self, mut history: History) {
        let Some(last) = history.changes.iter().rposition(|it| it.1.is_some()) else { return };
        history.verdicts.insert(last + 1, Verdict::Wanted);
        self.size += history.size;
        self.waiting.push(history);
    }

    pub fn is_full(&self) -> bool {
        self.size > WAITING
    }

    /// The contexts of all that waits must still live.
    pub fn flush(&mut self, follower: &mut Follower, findings: &mut Findings) {
        let mut histories = std::mem::take(&mut self.waiting);
        self.size = 0;
        let mut is_open = !histories.is_empty() && findings.runs_code;
        while is_open {
            verify(follower, &mut histories, findings);
            is_open = histories.iter_mut().map(History::narrow).fold(false, |any, it| any | it);
        }
        histories.iter().for_each(|history| history.report(follower, findings));
    }
}

/// Gives each state that is wanted its verdict. All are of one process.
fn verify(follower: &mut Follower, histories: &mut [History], findings: &mut Findings) {
    let calls: Vec<_> = histories.iter().map(|it| it.call.clone()).collect();
    let states: Vec<_> = histories.iter().map(History::wanted_states).collect();
    let mut stage = Stage::new(follower, calls[0].pid);
    let roots: Vec<Vec<_>> = (calls.iter().zip(&states))
        .map(|(call, states)| {
            states
                .iter()
                .map(|(number, state)| {
                    (*number, state.as_ref().map(|it| stage.place(call, it).root()))
                })
                .collect()
        })
        .collect();
    let (staged, renderer) = (stage.finish(follower), states::renderer(true));
    for (history, roots) in histories.iter_mut().zip(roots).filter(|it| !it.1.is_empty()) {
        let sandbox = history.call.context.as_ref().and_then(|cx| renderer.sandbox(&staged(cx)));
        for (number, root) in roots {
            let verdict = match sandbox
                .zip(root)
                .map(|(sandbox, root)| sandbox.verifier_messages(root, true))
            {
                Some(Ok(None)) => Verdict::Valid,
                Some(Ok(Some(messages))) => Verdict::Invalid(message_of(&messages)),
                Some(Err(failure @ (Failure::Crashed { .. } | Failure::Aborted))) => {
                    Verdict::Invalid(format!("the verifier {failure}"))
                }
                Some(Err(failure)) => {
                    findings.note_gap(format!(
                        "some IR was not verified, since the verifier {failure}"
                    ));
                    Verdict::Unknown
                }
                None => Verdict::Unknown,
            };
            history.verdicts.insert(number, verdict);
        }
    }
}

/// The first of the verifier's.
pub fn message_of(messages: &[(Addr, Vec<u8>)]) -> String {
    messages.first().map(|it| printable(&it.1)).unwrap_or_default()
}
