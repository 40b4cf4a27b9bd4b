//! Who has made and who has erased each op, for when an erased one is used.

use rustc_hash::FxHashMap;

use super::findings::{Findings, Sighting};
use super::{Doer, FindingKind};
use crate::debuginfo::{Frame, Program, SourceFrame};
use crate::escape::{printable, printable_path};
use crate::events::{Action, Activity, Actor, Follower, OpRef, Outcome};
use crate::print::shorten;
use crate::target::{Addr, Thread};
use crate::triage::function_name;

/// How much of the stack of a use is kept.
const FRAMES: usize = 6;

#[derive(Default)]
pub struct Erased {
    /// By the op's id. The input's have none.
    makers: FxHashMap<u64, Doer>,
    /// By the id of an op that its driver is yet to erase: on whose word.
    doomed: FxHashMap<u64, Doer>,
    /// By page, the last op that was erased there.
    pages: FxHashMap<Addr, Erasure>,
}

struct Erasure {
    op: OpRef,
    eraser: Doer,
    maker: Option<Doer>,
}

impl Erased {
    pub fn maker_of(&self, op: OpRef) -> Option<&Doer> {
        self.makers.get(&op.id)
    }

    pub fn note(&mut self, follower: &Follower, activity: &Activity, doer: impl Fn() -> Doer) {
        match (&activity.action, &activity.attempt) {
            (&Action::Created { op, .. }, _) => _ = self.makers.insert(op.id, doer()),
            (&(Action::Replaced { op, is_put_off: true, .. } | Action::Discarded(op)), _) => {
                _ = self.doomed.insert(op.id, doer())
            }
            (&Action::Dead(op), None) => {
                _ = self.doomed.insert(op.id, doer().with(Actor::Dead, op))
            }
            (Action::Ended(Outcome::Folded, _), Some(fold)) if doer().attempt.is_none() => {
                self.doomed.insert(fold.op.id, doer().with(Actor::Fold, fold.op));
            }
            (&Action::Destroyed(op), attempt) => {
                let (maker, doomed) = (self.makers.remove(&op.id), self.doomed.remove(&op.id));
                if let Some(page) = follower.guarded_page(activity.pid, op.addr) {
                    let eraser = doomed.filter(|_| attempt.is_none()).unwrap_or_else(doer);
                    self.pages.insert(page, Erasure { op, eraser, maker });
                }
            }
            _ => {}
        }
    }

    /// For the thread that waits. `user` is `None` if that is in no step.
    pub fn used(
        &mut self,
        follower: &mut Follower,
        at: Addr,
        user: Option<Doer>,
        findings: &mut Findings,
    ) {
        let Some(here) = follower.here().cloned() else { return };
        let Some(Erasure { op, eraser, maker }) =
            follower.guarded_page(here.pid, at).and_then(|page| self.pages.remove(&page))
        else {
            return findings
                .note_gap("an erased op was used, and who had erased it was not seen".into());
        };
        let frames = |follower: &mut Follower| {
            follower.view().map_or_else(Vec::new, |program| stack_lines(&program, &here.thread))
        };
        let sighting = Sighting {
            op: Some(op),
            is_in_step: user.is_some(),
            stack: Some(&frames),
            eraser: Some(eraser.clone()),
            maker,
            ..Sighting::new(
                FindingKind::UseAfterErase,
                user.unwrap_or(Doer { attempt: None, ..eraser }),
            )
        };
        findings.add(follower, sighting, |_| None);
    }
}

fn stack_lines(program: &Program, thread: &Thread) -> Vec<String> {
    let line = |frame: &Frame, source: SourceFrame| {
        let place = source.file.zip(source.line);
        let place = place.map(|(file, line)| format!(" at {}:{line}", printable_path(&file)));
        let name = source.function.map(|name| shorten(&printable(name)));
        name.unwrap_or_else(|| function_name(program, frame)) + &place.unwrap_or_default()
    };
    let frames = program.unwind(thread).frames;
    let lines = frames.iter().flat_map(|frame| {
        program.source_frames(frame.code_address()).into_iter().map(move |it| line(frame, it))
    });
    lines.take(FRAMES).collect()
}
