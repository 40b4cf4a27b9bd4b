//! Patterns and folds.
//!
//! The applicator tells its three callbacks of every pattern, PDL's too. Each is swapped for a
//! stand-in, which is a probe and then a jump to the callback itself. What the callback answered
//! shows in what comes next: a pattern that may not apply gets no outcome, and one whose result the
//! driver rejects gets `onFailure` after `onSuccess`.

use super::event_kind::EventKind;
use super::flat::{SMALL_VECTOR_SIZE, applicator, mix, pattern};
use super::thread::{Kind, Phase};
use super::wire::{CONVERSION_DRIVER, Question, Words, answer, kind, outcome, rule, wants};
use super::{Hit, known, read, x86_64};

const CALLBACKS: [(usize, EventKind); 3] = [
    (applicator::CAN_APPLY, EventKind::CanApply),
    (applicator::ON_FAILURE, EventKind::OnFailure),
    (applicator::ON_SUCCESS, EventKind::OnSuccess),
];

impl Hit<'_> {
    pub fn enter_applicator(&mut self) {
        let (op, rewriter) = (self.registers.argument(1), self.registers.argument(2));
        if !self.wants(wants::ATTEMPTS) || self.is_careful || !self.thread.has_room() {
            return;
        }
        if self.layout.is_none() {
            self.ask(Question::Context, self.module, op, 0);
            self.find_layout();
        }
        if self.layout.is_none()
            || self.thread.depth() == 0
                && self.ask(Question::Context, self.context_token(op), op, 0) <= answer::NO
        {
            return;
        }
        if self.is_conversion(op, rewriter) && !self.permits(rule::CONVERSION, op, [0, rewriter]) {
            self.registers.return_at_once(true.into());
        }
        let stand_ins = CALLBACKS.map(|(index, kind)| {
            let function = self.registers.argument(index);
            self.ask(Question::Callback, function | (kind as u64) << 56, op, 0)
        });
        if stand_ins.iter().any(|&it| it <= answer::NO) {
            return;
        }
        if let Some(listener) = self.listener(rewriter).filter(|_| self.wants(wants::REASONS)) {
            self.ask(Question::Listener, read(listener), op, listener);
        }
        let changed_word = if self.wants(wants::CHECKS) { self.eavesdrop(op, rewriter) } else { [0; 2] };
        for ((index, _), stand_in) in CALLBACKS.into_iter().zip(stand_ins) {
            self.registers.set_argument(index, stand_in);
        }
        self.thread.push(Kind::Applicator, self.registers.sp(), op, rewriter);
        self.thread.innermost().into_iter().for_each(|call| call.changed_word = changed_word);
    }

    pub fn leave_applicator(&mut self) {
        if self.is_returning_from(Kind::Applicator) {
            let has_applied = self.phase() == Some(Phase::Matched);
            self.end_attempt(if has_applied { outcome::SUCCEEDED } else { outcome::REFUSED });
            self.look_after();
            if let Some([at @ (1..), word]) = self.thread.innermost().map(|call| call.changed_word) {
                // SAFETY: the rewriter and its listener outlive the call.
                unsafe { (at as *mut u64).write_volatile(word) }
            }
            self.thread.pop();
        }
    }

    fn is_conversion(&mut self, op: u64, rewriter: u64) -> bool {
        self.ask(Question::Rewriter, read(rewriter), op, rewriter) == answer::YES
    }

    pub fn listener(&self, rewriter: u64) -> Option<u64> {
        let offset = self.layout.map(|it| it.listener).filter(|&offset| offset != 0)?;
        Some(read(rewriter + offset)).filter(|&listener| listener != 0)
    }

    /// That of the innermost call, if it is an applicator's.
    pub fn phase(&mut self) -> Option<Phase> {
        self.thread.innermost().filter(|call| call.kind == Kind::Applicator).map(|call| call.phase)
    }

    pub fn can_apply(&mut self) {
        if self.phase().is_some() {
            self.end_attempt(outcome::REFUSED);
            // Only now has a conversion undone what the last pattern did.
            let has_scanned = self.look_after();
            let pattern = self.registers.argument(1);
            let number = if self.is_careful { answer::NO } else { self.pattern_number(pattern) };
            let number = number.max(answer::NO);
            let (op, rewriter) = self.thread.innermost().map_or((0, 0), |it| (it.op, it.helper));
            if !self.permits(number, op, [pattern - pattern::IN_REWRITE_PATTERN, rewriter]) {
                self.registers.return_at_once(false.into());
            }
            self.look_before(has_scanned);
            self.begin_attempt(number);
        }
    }

    pub fn on_success(&mut self) {
        if self.phase() == Some(Phase::Trying) {
            self.look_after();
            self.send_change_in_place(false);
            self.thread.spend_budget();
            self.thread.innermost().into_iter().for_each(|call| call.phase = Phase::Matched);
            self.thread.send_or_wait(self.wants(wants::STOP_AT_ATTEMPTS), kind::MATCHED, &[]);
        }
    }

    pub fn on_failure(&mut self) {
        match self.phase() {
            Some(Phase::Matched) => self.end_attempt(outcome::ROLLED_BACK),
            Some(_) => self.end_attempt(outcome::FAILED),
            None => {}
        }
    }

    pub fn enter_fold(&mut self, has_constants: bool) {
        let op = self.registers.argument(0);
        // `m_Constant` passes no operands, and only reads. One overload calls the other.
        let is_no_attempt = has_constants
            && (self.registers.argument(2) == 0
                || self.thread.innermost().is_some_and(|it| it.kind == Kind::Fold && it.op == op));
        if !self.wants(wants::CHANGES) || is_no_attempt || !self.is_followed(op) {
            return;
        }
        if !self.permits(rule::FOLD, op, [0; 2]) {
            self.registers.return_at_once(false.into());
        }
        let results = self.registers.argument(if has_constants { 3 } else { 1 });
        if self.thread.has_room() {
            self.thread.push(Kind::Fold, self.registers.sp(), op, results);
            self.look_before(false);
            self.begin_attempt(0);
        }
    }

    pub fn leave_fold(&mut self) {
        if !self.is_returning_from(Kind::Fold) {
            return;
        }
        let results = self.thread.innermost().map_or(0, |call| call.helper);
        let outcome = match self.registers.result() as u8 {
            0 => outcome::FAILED,
            _ if self.is_careful || read(results + SMALL_VECTOR_SIZE) as u32 != 0 => outcome::FOLDED,
            _ => {
                self.send_change_in_place(true);
                outcome::SUCCEEDED
            }
        };
        self.end_attempt(outcome);
        self.look_after();
        self.thread.pop();
    }

    /// Whether `op` is a pass's or a driver's business, and not just that of someone who builds IR.
    pub fn is_followed(&self, op: u64) -> bool {
        self.thread.depth() > 0 || known(Question::Context, self.context_token(op)) > answer::NO
    }

    /// Says what the thread is helping with, since it has no call that would.
    pub fn send_surroundings(&mut self, op: u64) {
        let (token, ancestors) = (self.context_token(op), self.ancestors(op));
        self.thread.send(kind::WITHIN, &[&[token, op], ancestors.ops()]);
    }

    /// In the innermost call.
    fn begin_attempt(&mut self, pattern: u64) {
        let Some(&mut call) = self.thread.innermost() else { return };
        let (op, digest) = (self.op(call.op), self.digest(call.op));
        let is_pattern = call.kind == Kind::Applicator && !self.is_careful;
        let driver = match is_pattern {
            true => {
                let is_conversion = self.is_conversion(call.op, call.helper);
                mix(call.helper, read(call.helper)) << 1 | (CONVERSION_DRIVER * u64::from(is_conversion))
            }
            false => 0,
        };
        if self.thread.depth() == 1 {
            self.send_surroundings(call.op);
        }
        let waits = self.wants(wants::STOP_AT_ATTEMPTS);
        self.thread.send_or_wait(waits, kind::TRIED, &[op.words(), &[pattern, driver]]);
        let began = self.clock;
        if let Some(call) = self.thread.innermost() {
            (call.phase, call.began, call.digest) = (Phase::Trying, began, digest);
        }
    }

    /// That of the innermost call, if it has one.
    pub fn end_attempt(&mut self, outcome: u64) {
        let Some(call) = self.thread.innermost().filter(|call| call.phase != Phase::Idle) else {
            return;
        };
        call.phase = Phase::Idle;
        let began = call.began;
        if call.kind == Kind::Fold && outcome != outcome::FAILED {
            self.thread.spend_budget();
        }
        let words = [outcome, self.clock.wrapping_sub(began)];
        self.thread.send_or_wait(self.wants(wants::STOP_AT_ATTEMPTS), kind::ENDED, &[&words]);
    }

    /// For the op of the attempt, which may have been changed with no word to the rewriter.
    fn send_change_in_place(&mut self, is_certain: bool) {
        let Some(&mut call) = self.thread.innermost() else { return };
        if self.wants(wants::CHANGES) && !call.is_gone && !self.is_careful {
            let (op, digest) = (self.op(call.op), self.digest(call.op));
            if is_certain || digest != call.digest {
                self.thread.send(kind::MODIFIED, &[op.words(), digest.words(), &[1]]);
            }
        }
    }

    /// `at` is an `mlir::Pattern`, which may be freed before irdump reads this record.
    fn pattern_number(&mut self, at: u64) -> u64 {
        const MAX_NAME: u64 = 4096;
        let object = at - pattern::IN_REWRITE_PATTERN;
        let name = read(at + pattern::DEBUG_NAME);
        let len = read(at + pattern::DEBUG_NAME + 8).min(MAX_NAME);
        let words = (0..len / 8).map(|index| read(name + index * 8));
        let tail = (len / 8 * 8..len).map(|index| x86_64::load_byte(name + index).into());
        let hash = words.chain(tail).fold(read(object), mix);
        let op = self.thread.innermost().map_or(0, |call| call.op);
        match self.ask(Question::Pattern, hash, op, object) {
            number if number & answer::BY_FUNCTION == 0 => number,
            _ => {
                let hash = mix(hash, read(object + pattern::FUNCTION));
                self.ask(Question::Pattern, hash, op, object) & !answer::BY_FUNCTION
            }
        }
    }
}
