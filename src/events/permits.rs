//! Lets a listener withhold passes and rewrites.
//!
//! Each step asks once, when it begins. Its rewrites then ask the agent's table of kept answers, so
//! only the first of each kind stops the thread.

use std::rc::Rc;

use super::wire::{self, Question, Words, permit, rule};
use super::{Actor, Call, Event, Follower, OpRef};
use crate::target::Addr;

/// A thread is about to try something, and waits for [`Follower::permit`].
pub struct Request {
    /// The innermost call that it is part of.
    pub call: Option<Rc<Call>>,
    /// `None` for all the patterns of a conversion, without which the op passes for legal.
    pub by: Option<Actor>,
    pub op: OpRef,
    /// Whether it has been told [`Permit::ByOp`].
    pub is_by_op: bool,
    /// For a pattern, the `RewritePattern` and its rewriter.
    pub pattern: Addr,
    pub rewriter: Addr,
    subject: u64,
}

#[derive(Clone, Copy)]
pub enum StepPermit {
    /// The pass manager goes on as if it had succeeded.
    Withhold,
    /// Its rewrites ask. An answer that is kept holds for all steps with this number.
    Policy(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permit {
    /// For all such requests under this policy: the same pattern, or a fold of the same kind of op.
    Always(bool),
    /// Each op is to ask for itself.
    ByOp,
    Once(bool),
    /// For the step's next so many rewrites, of whatever kind.
    Next(usize),
}

impl Follower {
    /// For the step that has just been entered. Without this it runs, and its rewrites do not ask.
    pub fn permit_step(&mut self, permit: StepPermit) {
        self.reply(match permit {
            StepPermit::Withhold => permit::WITHHOLD,
            StepPermit::Policy(number) => permit::POLICY + number,
        });
    }

    /// Without this it is allowed once.
    pub fn permit(&mut self, request: &Request, permit: Permit) {
        let answer = match permit {
            Permit::Always(true) | Permit::Once(true) => permit::YES,
            Permit::Always(false) | Permit::Once(false) => permit::PLAIN,
            Permit::ByOp => permit::BY_OP,
            Permit::Next(count) => permit::BUDGET + (count as u64).min(u32::MAX.into()),
        };
        self.reply(answer);
        if let Some(pid) = self.here.as_ref().map(|here| here.pid)
            && matches!(permit, Permit::Always(_) | Permit::ByOp)
            && request.subject != 0
        {
            self.answer(pid, Question::Permit, request.subject, answer);
            let passing = &mut self.processes.entry(pid).or_default().passing_answers;
            passing.push((Question::Permit, request.subject));
        }
    }

    fn reply(&self, answer: u64) {
        self.here.iter().for_each(|here| self.tracees.reply(here.thread.tid, answer));
    }

    pub(super) fn requested(&mut self, pid: u32, tid: u32, mut words: &[u64]) -> Option<()> {
        self.reply(permit::YES);
        let it = wire::Request::take(&mut words)?;
        let request = Request {
            call: self.call_and_lane(pid, tid).0,
            by: match it.rule {
                rule::CONVERSION => None,
                rule::FOLD => Some(Actor::Fold),
                rule::DEAD => Some(Actor::Dead),
                number => Some(Actor::Pattern(self.patterns.name(number))),
            },
            op: self.processes.entry(pid).or_default().identities.of(it.op, &mut self.ops),
            is_by_op: it.is_by_op != 0,
            pattern: Addr(it.pattern),
            rewriter: Addr(it.rewriter),
            subject: it.subject,
        };
        self.events.push_back(Event::Requested(request));
        Some(())
    }
}
