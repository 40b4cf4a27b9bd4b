//! The start and the end of pipelines and passes.

use core::mem::offset_of;
use core::sync::atomic::Ordering;

use super::thread::{Call, Kind, shared_clock};
use super::wire::{Entry, Exit, Question, Shared, Snapshot, Words, answer, kind, outcome, permit, snapshot, wants};
use super::{Hit, known, read, shared, x86_64};

/// A second or two. After that irdump gets a chance to write what it has.
const LONGEST_SILENCE: u64 = 1 << 32;

impl Hit<'_> {
    pub fn enter_pass(&mut self, is_pipeline: bool) {
        if !self.thread.has_room() {
            return;
        }
        let (sp, op, clock) = (self.registers.sp(), self.registers.argument(1), self.clock);
        let first = self.began;
        let pass = if is_pipeline { 0 } else { self.registers.argument(0) };
        let vtable = if is_pipeline || self.is_careful { 0 } else { read(pass) };
        let is_named = || [vtable, pass].iter().any(|&it| known(Question::Pass, it) == answer::YES);
        let must_wait = is_pipeline
            || self.wants(wants::STOP_AT_PASSES)
            || self.wants(wants::NAMES) && !is_named()
            || known(Question::Context, self.context_token(op)) != answer::PIPELINE;
        let ancestors = self.ancestors(op);
        let snapshot = match self.wants(wants::SNAPSHOTS) {
            // What irdump reads of it also settles which layouts this MLIR has.
            true if is_pipeline => Snapshot { state: snapshot::WANTED, ..Snapshot::default() },
            true => self.snapshot(op, self.thread.depth()),
            false => Snapshot::default(),
        };
        let entry = Entry {
            module: self.module,
            sp,
            returns_to: read(sp),
            op,
            pass,
            vtable,
            verifies: u64::from(self.registers.argument(3) as u8),
            ticks: x86_64::ticks(),
            clock,
            snapshot,
        };
        self.thread.push(Kind::Pass, sp, op, 0);
        shared(offset_of!(Shared, passes)).fetch_add(1, Ordering::Relaxed);
        self.thread.looking.root = 0;
        let must_wait = must_wait || snapshot.state == snapshot::WANTED;
        if let Some(call) = self.thread.innermost() {
            (call.helper, call.first) = (must_wait.into(), first);
        }
        let parts = [entry.words(), ancestors.ops()];
        let reply = self.thread.send_or_wait(must_wait, kind::ENTERED, &parts);
        if reply == permit::WITHHOLD {
            self.end_pass(false, outcome::WITHHELD);
            self.registers.return_at_once(true.into());
        }
        if let Some(call) = self.thread.innermost().filter(|_| reply >= permit::POLICY) {
            call.policy = reply;
        }
    }

    pub fn leave_pass(&mut self, is_pipeline: bool) {
        if self.is_returning_from(Kind::Pass) {
            self.end_pass(is_pipeline, (self.registers.result() as u8 != 0).into());
        }
    }

    fn end_pass(&mut self, is_pipeline: bool, outcome: u64) {
        let Some(&mut call) = self.thread.innermost() else { return };
        let clock = self.clock;
        let slot = self.thread.depth() - 1;
        let wants_results = self.wants(wants::RESULTS);
        let snapshot = if wants_results { self.snapshot(call.op, slot) } else { Snapshot::default() };
        // If no pipeline was seen around it, its context may end with it.
        let may_be_outermost = self.thread.depth() == 1 && call.helper != 0;
        let must_wait = is_pipeline
            || may_be_outermost
            || outcome == outcome::FAILED
            || snapshot.state == snapshot::WANTED
            || self.wants(wants::STOP_AT_PASSES)
            || wants_results && x86_64::ticks() - self.thread.last_ring > LONGEST_SILENCE;
        let (Call { sp, verifying, first, .. }, last) = (call, shared_clock());
        let exit = Exit { module: self.module, sp, outcome, clock, verifying, first, last, snapshot };
        self.thread.pop();
        self.thread.looking.root = 0;
        self.thread.send_or_wait(must_wait, kind::LEFT, &[exit.words()]);
    }

    /// The start or the end of the verifier. Within an attempt, its time is that attempt's.
    pub fn verify(&mut self, is_exit: bool) {
        let clock = self.clock;
        let Some(call) = self.thread.innermost().filter(|call| call.kind == Kind::Pass) else { return };
        match (call.began, is_exit) {
            (0, false) => call.began = clock,
            (0, true) | (_, false) => {}
            (began, true) => (call.began, call.verifying) = (0, call.verifying + clock.saturating_sub(began)),
        }
    }

    pub fn leave_pass_unseen(&mut self, call: &Call) {
        let (outcome, clock) = (outcome::UNSEEN, self.clock);
        let exit = Exit { sp: call.sp, outcome, clock, ..Exit::default() };
        self.thread.send(kind::LEFT, &[exit.words()]);
    }
}
