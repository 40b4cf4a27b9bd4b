//! Turns the stops of a command's threads into events.

use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Instant;

use super::hooks::Hook;
use super::wire::{CHECKING_THREAD_SIZE, THREAD_SIZE, answer};
use super::{Call, CallEnd, Event, Followed, Follower, Gap, Here, Waiting};
use crate::control::StopReason;
use crate::ir::Diagnostic;
use crate::layout::events::EventKind;
use crate::runtime::sanitizer;
use crate::target::Addr;
use crate::target::live::ARCH;

impl Follower {
    /// Queues the records that came before a stop, and then the stop.
    pub(super) fn collect(&mut self, reason: StopReason) {
        self.clock.calibrate();
        match reason {
            StopReason::Doorbell { pid, thread, arguments } => {
                return self.at_doorbell(Here { pid, thread }, arguments);
            }
            // These are looked into with all threads held, so their calls must be known up to then.
            StopReason::Alarm | StopReason::Interrupted | StopReason::Finished(_) => {
                let pids: Vec<_> = self.processes.keys().copied().collect();
                pids.into_iter().for_each(|pid| self.collect_held(pid));
            }
            StopReason::Fault { pid, .. } => self.collect_held(pid),
            StopReason::Breakpoint { pid, .. }
            | StopReason::Guarded { pid, .. }
            | StopReason::Loaded { pid, is_new: false, .. }
            | StopReason::ThreadEnding { pid, .. } => self.collect_records(pid),
            _ => {}
        }
        self.waiting = Some(Waiting::Stop(reason));
    }

    fn collect_held(&mut self, pid: u32) {
        if self.running(pid).next().is_some() {
            self.note_hold(pid);
            self.tracees.stop_all(pid);
        }
        self.collect_records(pid);
    }

    fn collect_records(&mut self, pid: u32) {
        if let Some(link) = self.processes.get_mut(&pid).and_then(|process| process.link.as_mut()) {
            link.take_records(&self.tracees, None, &mut self.records);
        }
    }

    fn at_doorbell(&mut self, here: Here, [memory, argument]: [u64; 2]) {
        let (pid, tid) = (here.pid, here.thread.tid);
        // With no reply, the agent falls silent.
        let Some(link) = self.processes.get_mut(&pid).and_then(|process| process.link.as_mut())
        else {
            return;
        };
        if memory == 0 {
            let size = if self.wants.checks { CHECKING_THREAD_SIZE } else { THREAD_SIZE };
            let memory = link.add_thread(&mut self.tracees, tid, argument, size);
            self.tracees.reply(tid, memory.as_ref().map_or(answer::NO, |at| at.0));
            self.here = Some(here);
            return memory.err().iter().for_each(|why| self.note_no_agent(why));
        }
        let waiting = link.take_records(&self.tracees, Some((tid, argument)), &mut self.records);
        self.tracees.reply(tid, answer::NO);
        match waiting {
            Some(record) => self.waiting = Some(Waiting::Record(record, here)),
            None => self.tracees.continue_waiting(),
        }
    }

    pub(super) fn take_stop(&mut self, reason: StopReason) {
        match reason {
            StopReason::Breakpoint { pid, thread } => {
                self.here = Some(Here { pid, thread });
                self.at_breakpoint();
            }
            StopReason::Doorbell { .. } => {}
            StopReason::ProbeSkipped { pid } => _ = self.note_gap(pid, Gap::ProbeSkipped),
            StopReason::Loaded { pid, thread, is_new } => {
                if is_new {
                    self.forget(pid);
                    self.processes.entry(pid).or_default().began = Some(Instant::now());
                }
                self.processes.entry(pid).or_default().earlier = None;
                self.here = Some(Here { pid, thread });
                self.hook_modules(pid);
            }
            StopReason::Unreadable { pid, why } => self.note_not_followed(pid, why),
            StopReason::Forked { parent, child } => {
                let copy =
                    self.processes.get(&parent).map(|it| it.forked(child)).unwrap_or_default();
                self.processes.insert(child, Followed { began: Some(Instant::now()), ..copy });
            }
            StopReason::Fault { pid, thread, has_handler } => {
                self.here = Some(Here { pid, thread });
                self.events.push_back(Event::Fault { has_handler });
            }
            StopReason::Guarded { pid, thread, at } => {
                self.here = Some(Here { pid, thread });
                self.events.push_back(Event::UsedErased(at));
            }
            StopReason::FaultHandled { pid, tid } => {
                self.events.push_back(Event::FaultHandled { pid, tid })
            }
            StopReason::ThreadEnding { pid, thread, status } => {
                if let Some(link) = self.processes.get_mut(&pid).and_then(|it| it.link.as_mut()) {
                    link.remove_thread(&self.tracees, thread.tid);
                }
                self.here = Some(Here { pid, thread });
                self.events.push_back(Event::ThreadEnding(status));
            }
            StopReason::Interrupted => self.events.push_back(Event::Interrupted),
            StopReason::Alarm => self.events.push_back(Event::Alarm),
            StopReason::ThreadEnded { pid, tid } => {
                let thread = self.processes.get_mut(&pid).and_then(|it| it.threads.remove(&tid));
                self.abandon(thread.unwrap_or_default().stack);
            }
            StopReason::Ended { pid, status } => self.ended(pid, status),
            StopReason::Finished(status) => {
                if self.processes.contains_key(&self.tracees.root()) && !self.tracees.is_let_go() {
                    self.ended(self.tracees.root(), status);
                }
                self.events.push_back(Event::Finished(status));
            }
        }
    }

    fn at_breakpoint(&mut self) {
        let Some(Here { pid, thread }) = self.here.clone() else { return };
        let (pc, tid) = (thread.registers.pc, thread.tid);
        let sp = thread.registers.stack_pointer(ARCH).unwrap_or_default();
        let first = Addr(thread.registers.argument(ARCH, 0).unwrap_or_default());
        let Some(hook) = self.processes.get(&pid).and_then(|process| process.hooks.at(pc)) else {
            return;
        };
        match hook {
            // It may be anywhere in a function, so the stack pointer says nothing of calls.
            Hook::Watched => {}
            Hook::Return | Hook::Mutated => {
                let call = self.processes[&pid].threads.get(&tid).and_then(|thread| {
                    thread.stack.iter().rfind(|it| (it.returns_with, it.returns_to) == (sp, pc))
                });
                let end = CallEnd::plain();
                self.end_calls_within(pid, tid, sp, call.map(|call| (call.id, end)));
            }
            // A function's own return address is on the stack at its start.
            _ => self.end_calls_within(pid, tid, sp + 8, None),
        }
        match hook {
            Hook::Return => {}
            Hook::Watched => self.events.push_back(Event::Reached),
            Hook::FirstCall(..) => self.start_agent(pid, tid),
            Hook::Error(kind) => self.at_error(pid, kind, first),
            Hook::Mutating => self.begin_mutation(),
            Hook::Mutated => self.end_mutation(),
            Hook::NewResource => self.at_new_resource(pid),
            Hook::PassDeleted => self.at_pass_destructor(pid, first),
            Hook::ContextEnding => self.end_patterns_alone(pid, |context| context == first),
            Hook::Exiting => {
                self.end_patterns_alone(pid, |_| true);
                self.events.push_back(Event::Exiting);
            }
            Hook::Summary => {
                let summary = sanitizer::bad_access(self.view_of(pid).target(), first);
                self.events.extend(summary.map(Event::BadAccess));
            }
            Hook::Exit => self.announce_leaving(pid, Some(first.0 as u8)),
            Hook::LeakCheck => self.announce_leaving(pid, None),
        }
    }

    fn at_error(&mut self, pid: u32, kind: EventKind, at: Addr) {
        let read = match kind {
            EventKind::Silenceable => Diagnostic::silenceable_error,
            _ => Diagnostic::error_in_flight,
        };
        if let Some(error) = read(self.view_of(pid).target(), at) {
            // What becomes of it is judged at the ends of passes, from the IR as it is then.
            self.stop_at_passes(pid);
            self.events.push_back(Event::Error(error));
        }
    }

    /// Ends the calls of a thread whose stack pointer is back at `sp`. `end` is that of the one with
    /// this id, which has returned there.
    pub(super) fn end_calls_within(
        &mut self,
        pid: u32,
        tid: u32,
        sp: Addr,
        mut end: Option<(u64, CallEnd)>,
    ) {
        let Some(thread) = self.processes.get_mut(&pid).and_then(|it| it.threads.get_mut(&tid))
        else {
            return;
        };
        while let Some(call) = thread.stack.pop_if(|call| call.returns_with <= sp) {
            let end = end.take_if(|it| it.0 == call.id).map(|it| it.1);
            self.ended_calls.push(call.clone());
            self.events.push_back(Event::Left { call, end });
        }
    }

    pub(super) fn ended(&mut self, pid: u32, status: ExitStatus) {
        let process = self.processes.get(&pid);
        let began = process.and_then(|process| process.began).unwrap_or_else(Instant::now);
        let had_mlir = process.is_some_and(|process| process.hooks.has_mlir());
        if had_mlir && !status.success() {
            self.note_missing(pid);
        }
        self.forget(pid);
        self.events.push_back(Event::Ended { pid, status, began, had_mlir });
    }

    pub(super) fn forget(&mut self, pid: u32) {
        let Some(process) = self.processes.remove(&pid) else { return };
        let calls = process.threads.into_values().flat_map(|thread| thread.stack);
        self.abandon(calls.chain(process.patterns_alone.into_values()).collect());
    }

    pub(super) fn abandon(&mut self, mut calls: Vec<Rc<Call>>) {
        calls.sort_by_key(|call| std::cmp::Reverse(call.id));
        self.ended_calls.extend(calls.iter().cloned());
        self.events.extend(calls.into_iter().map(|call| Event::Left { call, end: None }));
    }
}
