//! Withholds passes and rewrites, where irdump says so. Their callers are told that there was
//! nothing to do.

use super::flat::mix;
use super::thread::{Call, Kind, Phase, Thread};
use super::wire::{Question, Request, Words, kind, permit, rule, wants};
use super::{Hit, known};

impl Thread {
    pub fn step(&mut self) -> Option<&mut Call> {
        self.calls().iter_mut().rfind(|call| call.kind == Kind::Pass)
    }

    /// For whatever may turn out to be a rewrite.
    pub fn spend_budget(&mut self) {
        self.step().into_iter().for_each(|step| step.budget = step.budget.saturating_sub(1));
    }

    fn is_in_attempt(&mut self) -> bool {
        let within_step = self.calls().iter().rev().take_while(|call| call.kind != Kind::Pass);
        within_step.into_iter().any(|call| call.phase == Phase::Trying)
    }
}

impl Hit<'_> {
    /// Whether a rule may be tried on `op`. What a pattern folds or erases is its own business.
    #[inline]
    pub fn permits(&mut self, rule: u64, op: u64, [pattern, rewriter]: [u64; 2]) -> bool {
        if !self.wants(wants::PERMITS) || self.layout.is_none() {
            return true;
        }
        let step = self.thread.step().map(|step| (step.policy, step.budget));
        if matches!(step, Some((0, _) | (_, 1..)))
            || matches!(rule, rule::FOLD | rule::DEAD) && self.thread.is_in_attempt()
        {
            return true;
        }
        let mut request = Request { rule, op: self.op(op), pattern, rewriter, ..Request::default() };
        match step {
            Some((policy, _)) => {
                let name = if rule == rule::FOLD { request.op.name } else { 0 };
                request.subject = [policy, rule, name].into_iter().fold(0, mix) | 1;
            }
            // Only irdump knows which step this thread is helping with.
            None => self.send_surroundings(op),
        }
        let mut answer = self.request(&request);
        if answer == permit::BY_OP {
            let by_op = request.op.words().iter().copied().fold(request.subject, mix) | 1;
            (request.subject, request.is_by_op) = (if step.is_some() { by_op } else { 0 }, 1);
            answer = self.request(&request);
        }
        if let Some((budget, step)) = answer.checked_sub(permit::BUDGET).zip(self.thread.step()) {
            step.budget = budget;
        }
        answer != permit::PLAIN
    }

    fn request(&mut self, request: &Request) -> u64 {
        match known(Question::Permit, request.subject) {
            0 => self.thread.wait(kind::REQUEST, &[request.words()]),
            answer => answer,
        }
    }
}
