//! Turns the agent's records into events.

use std::rc::Rc;

use super::link::Record;
use super::wire::{self, Ask, Entry, Exit, Words, kind, outcome};
use super::{
    Action, Activity, Actor, Attempt, Call, CallEnd, CallKind, Event, Follower, Gap, Notice,
    Outcome,
};
use crate::control::returned;
use crate::escape::printable;
use crate::layout::events::{EventKind, LISTENER_SLOTS};
use crate::layout::flat::Digest;
use crate::print::Line;
use crate::target::Addr;

impl Follower {
    /// Its thread is [`Self::here`] if it waits.
    pub(super) fn take_record(&mut self, mut record: Record) {
        let (pid, tid) = (record.pid, record.tid);
        let is_whole = match record.kind {
            kind::ENTERED => self.entered(&mut record),
            kind::LEFT => self.left(&mut record),
            kind::WITHIN => self.within(pid, tid, &record.words),
            kind::ASK => Ask::take(&mut &record.words[..]).map(|ask| {
                let answer = self.ask(pid, tid, ask);
                self.tracees.reply(tid, answer);
            }),
            kind::LOOKED => self.looked(&mut record),
            kind::REQUEST => self.requested(pid, tid, &record.words),
            kind::TOO_DEEP => Some(_ = self.note_gap(pid, Gap::TooDeep)),
            _ => self.action(&record).map(|action| self.activity(pid, tid, action)),
        };
        if is_whole.is_none() {
            self.note_gap(pid, Gap::Overwritten);
        }
    }

    fn entered(&mut self, record: &mut Record) -> Option<()> {
        let (pid, tid, mut words) = (record.pid, record.tid, &record.words[..]);
        let entry = Entry::take(&mut words)?;
        let (op, pass, module) = (Addr(entry.op), Addr(entry.pass), entry.module as usize);
        let frame = [Addr(entry.returns_to), Addr(entry.sp + 8)];
        self.end_calls_within(pid, tid, frame[1], None);
        let kind = match pass.is_null() {
            true => CallKind::Pipeline,
            false => CallKind::Pass { pass, verifies: entry.verifies != 0 },
        };
        let ancestors: Box<[Addr]> = words.iter().copied().map(Addr).collect();
        let mut parent = self.call_of(pid, tid).cloned();
        if parent.is_none() && kind != CallKind::Pipeline {
            parent = self.running_around(pid, [op].iter().chain(&ancestors).copied());
        }
        // A pass may run a pass manager of its own, in another context.
        let inherited = parent
            .as_ref()
            .filter(|_| kind != CallKind::Pipeline)
            .and_then(|it| it.context.clone());
        let is_root = inherited.is_none();
        let context = inherited.or_else(|| self.new_context(pid, op));
        self.calls += 1;
        let (began, clock) = (self.clock.instant(entry.ticks), entry.clock);
        let mut call = Call {
            op,
            ancestors,
            parent,
            began,
            context,
            clock,
            ..Call::bare(self.calls, pid, tid, kind, frame)
        };
        if call.context.is_none() && self.living_pid().is_some() {
            self.note_gap(pid, Gap::NoContext(call.function()));
        }
        if call.parent.is_none() {
            self.note_missing(pid);
        }
        if is_root {
            self.begin_root(&call, module);
        } else if let Some(cx) = self.here.is_some().then(|| self.context(&call)).flatten() {
            self.resume_root(&call, module, &cx);
        }
        call.given = self.take_copy(&call, module, entry.snapshot, record.snapshot.take());
        if self.wants.names && call.context.is_some() {
            let pass = call.pass().and_then(|pass| self.identify(&call, pass, Addr(entry.vtable)));
            call.names = self.names(&call, pass);
        }
        let call = Rc::new(call);
        self.processes
            .entry(pid)
            .or_default()
            .threads
            .entry(tid)
            .or_default()
            .stack
            .push(call.clone());
        self.events.push_back(Event::Entered(call));
        Some(())
    }

    fn left(&mut self, record: &mut Record) -> Option<()> {
        let (pid, tid, exit) = (record.pid, record.tid, Exit::take(&mut &record.words[..])?);
        let sp = Addr(exit.sp + 8);
        let stack =
            self.processes.get(&pid).and_then(|it| it.threads.get(&tid)).map(|it| &it.stack);
        let call = stack
            .and_then(|stack| stack.iter().rfind(|it| it.returns_with == sp && it.runs_passes()));
        let end = call.filter(|_| exit.outcome != outcome::UNSEEN).cloned().map(|call| {
            // The listeners see the thread as it will be in a moment.
            if let Some(here) = &mut self.here {
                here.thread.registers = returned(tid, here.thread.registers.clone());
            }
            let result =
                self.take_copy(&call, exit.module as usize, exit.snapshot, record.snapshot.take());
            let (ticks, span) = (exit.clock.wrapping_sub(call.clock), exit.first..exit.last);
            if let Some(parent) = &call.parent {
                parent.inner.borrow_mut().add(span, (parent.tid == tid).then_some(ticks));
            }
            let [elapsed, inner, verifying] = [ticks, call.inner.take().ticks(), exit.verifying]
                .map(|it| self.clock.duration(it));
            let is_withheld = exit.outcome == outcome::WITHHELD;
            let succeeded = is_withheld || exit.outcome == outcome::SUCCEEDED;
            (call.id, CallEnd { succeeded, is_withheld, elapsed, inner, verifying, result })
        });
        self.end_calls_within(pid, tid, sp, end);
        Some(())
    }

    fn within(&mut self, pid: u32, tid: u32, words: &[u64]) -> Option<()> {
        let (token, ops) = words.split_first()?;
        let ops = || ops.iter().copied().map(Addr);
        let call = self.running_around(pid, ops());
        let lane = call.as_ref().and_then(|call| ops().take_while(|&op| op != call.op).last());
        // Its op may be one that the pass has made, and has not put in its own yet.
        let call = call
            .or_else(|| self.processes.get(&pid)?.patterns_alone.get(token).cloned())
            .or_else(|| {
                let mut passes = self.innermost_passes(pid);
                passes.pop().filter(|_| passes.is_empty())
            });
        if call.is_none() && self.wants.rewrites {
            self.note_gap(pid, Gap::UnknownStep);
        }
        let helping = call.map(|call| (Rc::downgrade(&call), lane));
        self.processes.entry(pid).or_default().threads.entry(tid).or_default().helping = helping;
        Some(())
    }

    fn action(&mut self, record: &Record) -> Option<Action> {
        let (process, mut words) =
            (self.processes.entry(record.pid).or_default(), &record.words[..]);
        let (words, identities, last) = (&mut words, &mut process.identities, &mut self.ops);
        let mut op = |words: &mut &[u64]| wire::Op::take(words).map(|op| identities.of(op, last));
        Some(match record.kind {
            kind::TRIED => {
                let (op, pattern, driver) = (op(words)?, u64::take(words)?, u64::take(words)?);
                let by = if pattern == 0 {
                    Actor::Fold
                } else {
                    Actor::Pattern(self.patterns.name(pattern))
                };
                Action::Tried(Rc::new(Attempt { by, op, driver }))
            }
            kind::MATCHED => Action::Matched,
            kind::ENDED => {
                let outcome = match u64::take(words)? {
                    outcome::SUCCEEDED => Outcome::Applied,
                    outcome::FOLDED => Outcome::Folded,
                    outcome::FAILED => Outcome::Declined,
                    outcome::ROLLED_BACK => Outcome::RolledBack,
                    outcome::REFUSED => Outcome::Refused,
                    _ => Outcome::Unseen,
                };
                Action::Ended(outcome, self.clock.duration(u64::take(words)?))
            }
            kind::REASON => {
                let len = u64::take(words)? as usize;
                let bytes: Vec<_> =
                    words.iter().flat_map(|word| word.to_le_bytes()).take(len).collect();
                Action::Reason(printable(bytes.trim_ascii()).into())
            }
            kind::REASON_CALLBACK => {
                let (function, closure) = (Addr(u64::take(words)?), Addr(u64::take(words)?));
                let reason = process.fixed_reasons.get(&function).cloned().or_else(|| {
                    let call = self.call_and_lane(record.pid, record.tid).0?;
                    let cx = self.context(&call)?;
                    self.run_reason(&cx, function, closure)
                });
                Action::Reason(reason.unwrap_or_else(|| Line::mark("reason not read").text.into()))
            }
            kind::CREATED => {
                let (new, original) = (wire::Op::take(words)?, u64::take(words)?);
                let copy_of = (original != 0)
                    .then(|| identities.of(wire::Op { addr: original, ..new }, last));
                Action::Created { op: identities.created(new, last), copy_of }
            }
            kind::MODIFIED => Action::Modified {
                op: op(words)?,
                digest: Digest::take(words)?,
                is_subject: u64::take(words)? != 0,
            },
            kind::REPLACED => {
                let (old, is_put_off) = (op(words)?, u64::take(words)? != 0);
                Action::Replaced {
                    op: old,
                    with: std::iter::from_fn(|| op(words)).collect(),
                    is_put_off,
                }
            }
            kind::NOTIFIED => {
                let kind = u64::take(words)?;
                let notice = match LISTENER_SLOTS.into_iter().find(|it| it.1 as u64 == kind)?.1 {
                    EventKind::OpInserted | EventKind::BlockInserted => Notice::Inserted,
                    EventKind::OpModified => Notice::Modified,
                    _ => Notice::Erased,
                };
                Action::Notified(notice, Addr(u64::take(words)?))
            }
            kind::UNCONVERGED => Action::Unconverged,
            kind::DISCARDED => Action::Discarded(op(words)?),
            kind::DEAD => Action::Dead(op(words)?),
            kind::DESTROYED => {
                Action::Destroyed(identities.destroyed(wire::Op::take(words)?, last))
            }
            _ => return None,
        })
    }

    /// What a thread's activity is part of.
    pub(super) fn call_and_lane(&self, pid: u32, tid: u32) -> (Option<Rc<Call>>, Option<Addr>) {
        let thread = self.processes.get(&pid).and_then(|process| process.threads.get(&tid));
        match (self.call_of(pid, tid), thread.and_then(|thread| thread.helping.as_ref())) {
            (Some(own), _) => (Some(own.clone()), None),
            (None, Some((call, lane))) => (call.upgrade(), *lane),
            (None, None) => (None, None),
        }
    }

    fn activity(&mut self, pid: u32, tid: u32, action: Action) {
        log::trace!(target: "irdump::activity", "{}", serde_json::to_string(&action).unwrap_or_default());
        let (call, lane) = self.call_and_lane(pid, tid);
        let attempts =
            &mut self.processes.entry(pid).or_default().threads.entry(tid).or_default().attempts;
        if let Action::Tried(attempt) = &action {
            attempts.push(attempt.clone());
        }
        let attempt = if matches!(action, Action::Ended(..)) {
            attempts.pop()
        } else {
            attempts.last().cloned()
        };
        self.events.push_back(Event::Activity(Activity { pid, tid, call, lane, attempt, action }));
    }
}
