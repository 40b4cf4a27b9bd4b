//! One stream of MLIR's events from a running command.
//!
//! What is frequent is recorded within the process, by the `agent`: passes with copies of their IR,
//! patterns, folds, and what becomes of ops. irdump takes its `records` whenever a thread stops, and
//! tells them in the order in which they happened. What is rare has a breakpoint (`hooks`, `stops`).
//! So every thread has a stack of [`Call`]s, and a worker's calls are tied to the pass that handed it
//! the op. A process without MLIR stops only when it loads a library.
//!
//! [`follow`] gives the events to listeners. What could not be seen is a [`Gap`].

mod awaited;
mod call;
mod clock;
mod contexts;
mod copies;
mod event;
mod gaps;
mod guard;
mod hooks;
mod keys;
mod leak_check;
mod link;
mod listener;
mod looks;
mod mutations;
mod passes;
mod permits;
mod probes;
mod questions;
#[cfg(test)]
pub mod recorded;
mod records;
pub mod rewrites;
mod stops;
mod watched;
#[allow(dead_code, unsafe_code, reason = "the agent shares it, and its records are plain words")]
mod wire;

use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashMap;

pub use self::call::{Call, CallKind};
use self::clock::Clock;
use self::copies::Identities;
pub use self::copies::{CopiedOp, IrCopy};
pub use self::event::{Action, Activity, Actor, Attempt, CallEnd, Event, Notice, OpRef, Outcome};
pub use self::gaps::Gap;
use self::hooks::Hooks;
pub use self::hooks::SymbolCache;
pub use self::keys::CallNames;
use self::link::{Link, Record};
pub use self::listener::{Listener, Wants, follow};
pub use self::looks::{Look, Node, NodeFacts, Scan};
pub use self::passes::PassInfo;
pub use self::permits::{Permit, Request, StepPermit};
use crate::control::{LaunchError, Remote, StopReason, Subject, Tracees};
use crate::debuginfo::Program;
use crate::ir::{Context, Operation, PatternClass, Snapshot};
use crate::layout::flat;
use crate::print::{self, Renderer};
use crate::target::{Addr, Target, Thread};

/// A thread that has stopped.
#[derive(Clone)]
pub struct Here {
    pub pid: u32,
    pub thread: Thread,
}

pub struct Follower {
    pub tracees: Tracees,
    symbols: Arc<SymbolCache>,
    wants: Wants,
    processes: FxHashMap<u32, Followed>,
    /// What has come from the command: records, and then what a thread waits with.
    records: VecDeque<Record>,
    waiting: Option<Waiting>,
    /// Those of the part that was taken last.
    events: VecDeque<Event>,
    /// The calls that those events end.
    ended_calls: Vec<Rc<Call>>,
    here: Option<Here>,
    /// What has been read of a process since the command last stopped.
    view: Option<(u32, Arc<Program>)>,
    /// The processes that are held, with the ticks at which that began.
    holds: FxHashMap<u32, u64>,
    /// The latest ids of calls and of ops.
    calls: u64,
    ops: u64,
    keys: keys::Keys,
    patterns: questions::PatternNames,
    clock: Clock,
    gaps: Vec<(u32, Gap)>,
    leaving: Option<leak_check::Leaving>,
}

enum Waiting {
    Record(Record, Here),
    Stop(StopReason),
}

#[derive(Default)]
struct Followed {
    hooks: Hooks,
    link: Option<Link>,
    threads: FxHashMap<u32, FollowedThread>,
    identities: Identities,
    passes: passes::Passes,
    /// The token of the context of each call that has brought its own, by the call's id.
    roots: FxHashMap<u64, u64>,
    /// By the token of their context.
    patterns_alone: FxHashMap<u64, Rc<Call>>,
    /// The answers that hold only while their context lives.
    passing_answers: Vec<(wire::Question, u64)>,
    /// By their callback.
    fixed_reasons: FxHashMap<Addr, Arc<str>>,
    /// The virtual tables that we have made for listeners.
    eavesdroppers: Vec<Addr>,
    /// By name, if that is wanted.
    pattern_classes: FxHashMap<Arc<str>, Rc<PatternClass>>,
    /// The modules with probes for changes, by the MLIR that they belong to.
    probed_libraries: FxHashMap<Addr, Vec<usize>>,
    /// What the agent is to do for a while, besides what the listeners want.
    extra_wants: u64,
    /// Of an earlier stop, and kept only to hand its layouts to the next.
    earlier: Option<Snapshot>,
    /// When it last started a program.
    began: Option<Instant>,
}

#[derive(Default)]
struct FollowedThread {
    /// The calls and the attempts that it is in, outermost first.
    stack: Vec<Rc<Call>>,
    attempts: Vec<Rc<Attempt>>,
    /// The other thread's call that it last did something for, and in which op.
    helping: Option<(Weak<Call>, Option<Addr>)>,
    copies: [Option<Rc<IrCopy>>; wire::SNAPSHOT_SLOTS],
    mutating: Option<mutations::Mutating>,
}

impl Followed {
    /// A copy has the same code and the same agent, and is in none of the calls.
    fn forked(&self, pid: u32) -> Self {
        Self {
            hooks: self.hooks.clone(),
            link: self.link.as_ref().map(|link| link.forked(pid)),
            fixed_reasons: self.fixed_reasons.clone(),
            eavesdroppers: self.eavesdroppers.clone(),
            pattern_classes: self.pattern_classes.clone(),
            probed_libraries: self.probed_libraries.clone(),
            extra_wants: self.extra_wants,
            ..Self::default()
        }
    }
}

impl FollowedThread {
    /// The innermost call that is not just awaited.
    fn call(&self) -> Option<&Rc<Call>> {
        self.stack.iter().rfind(|call| call.runs_passes())
    }
}

impl Follower {
    fn launch(
        subject: Subject,
        remote: Remote,
        symbols: Arc<SymbolCache>,
        wants: Wants,
    ) -> Result<Self, LaunchError> {
        Ok(Self {
            clock: Clock::start(),
            tracees: Tracees::start(subject, remote)?,
            symbols,
            wants,
            processes: FxHashMap::default(),
            records: VecDeque::new(),
            waiting: None,
            events: VecDeque::from([Event::Started]),
            ended_calls: Vec::new(),
            here: None,
            view: None,
            holds: FxHashMap::default(),
            calls: 0,
            ops: 0,
            keys: keys::Keys::default(),
            patterns: questions::PatternNames::default(),
            gaps: Vec::new(),
            leaving: None,
        })
    }

    /// Lets the command run until there is an event. All that was read from it may then be stale.
    fn next_event(&mut self) -> Event {
        loop {
            if let Some(event) = self.events.pop_front() {
                return event;
            }
            std::mem::take(&mut self.ended_calls).iter().for_each(|call| self.end_root(call));
            self.here = None;
            if let Some(leaving) = self.leaving.take() {
                self.let_go(leaving);
                continue;
            }
            if let Some(record) = self.records.pop_front() {
                self.take_record(record);
                continue;
            }
            self.view = None;
            match self.waiting.take() {
                Some(Waiting::Record(record, here)) => {
                    self.here = Some(here);
                    self.take_record(record);
                }
                Some(Waiting::Stop(reason)) => self.take_stop(reason),
                None => {
                    self.end_holds();
                    let reason = self.tracees.resume();
                    self.collect(reason);
                }
            }
        }
    }

    /// `None` unless the event's thread is waiting.
    pub fn here(&self) -> Option<&Here> {
        self.here.as_ref()
    }

    /// The processes that hold MLIR.
    pub fn compilers(&self) -> impl Iterator<Item = u32> {
        self.processes.iter().filter(|(_, it)| it.hooks.has_mlir()).map(|(&pid, _)| pid)
    }

    /// The innermost call of each thread that is in one.
    pub fn running(&self, pid: u32) -> impl Iterator<Item = &Rc<Call>> {
        let threads = self.processes.get(&pid).into_iter().flat_map(|it| it.threads.values());
        threads.filter_map(FollowedThread::call)
    }

    /// The innermost call of one thread.
    pub fn call_of(&self, pid: u32, tid: u32) -> Option<&Rc<Call>> {
        self.processes.get(&pid)?.threads.get(&tid)?.call()
    }

    /// The innermost call that runs on one of these ops, on whichever thread. Each lies in the next.
    pub fn running_around(
        &self,
        pid: u32,
        mut ops: impl Iterator<Item = Addr>,
    ) -> Option<Rc<Call>> {
        let calls = || self.running(pid).flat_map(|call| call.chain());
        ops.find_map(|op| calls().filter(|call| call.op == op).max_by_key(|call| call.id).cloned())
    }

    /// The process that has stopped here. Its other threads may be changing it.
    pub fn view(&mut self) -> Option<Arc<Program>> {
        Some(self.view_of(self.here.as_ref()?.pid))
    }

    /// All its threads but the one here may be running.
    fn view_of(&mut self, pid: u32) -> Arc<Program> {
        self.view.take_if(|view| view.0 != pid);
        let thread = self.here.as_ref().filter(|here| here.pid == pid).map(|here| &here.thread);
        let read = || (pid, self.symbols.program(Arc::new(self.tracees.view(pid, thread))));
        self.view.get_or_insert_with(read).1.clone()
    }

    /// The context of a call as it is now. Its ops can only be read if they are the thread's that
    /// waits here. If there is none, [`Self::gaps`] says why.
    pub fn context(&mut self, call: &Call) -> Option<Context> {
        Some(call.context.as_ref()?.later(self.view_of(call.pid)))
    }

    /// The op of a call. If it cannot be read, that is a gap.
    pub fn op_of<'c>(&mut self, call: &Call, cx: &'c Context) -> Result<Operation<'c>, Gap> {
        Operation::at(cx, call.op).map_err(|damage| {
            match self.here.is_none() || self.living_pid().is_some() {
                true => self.note_gap(
                    call.pid,
                    Gap::UnreadableOp { function: call.function(), why: damage.to_string() },
                ),
                false => Gap::NotStopped,
            }
        })
    }

    /// Stops all threads of a process until the command is resumed, and reads it as a whole.
    pub fn hold(&mut self, pid: u32) -> Snapshot {
        self.note_hold(pid);
        let first = self.here.as_ref().filter(|here| here.pid == pid).map(|here| &here.thread);
        let target = Arc::new(self.tracees.hold(pid, first));
        self.snapshot(pid, target)
    }

    fn note_hold(&mut self, pid: u32) {
        self.holds.entry(pid).or_insert_with(clock::ticks);
    }

    fn end_holds(&mut self) {
        for (pid, since) in self.holds.drain() {
            if let Some(link) =
                self.processes.get_mut(&pid).and_then(|process| process.link.as_mut())
            {
                link.note_held(&self.tracees, clock::ticks().wrapping_sub(since));
            }
        }
    }

    /// `target` is the process, or a [`Restorer`](crate::ir::Restorer)'s view of it.
    pub fn snapshot(&self, pid: u32, target: Arc<dyn Target>) -> Snapshot {
        let program = self.symbols.program(target);
        match self.processes.get(&pid).and_then(|process| process.earlier.as_ref()) {
            Some(earlier) => earlier.later(program),
            None => Snapshot::new(program, self.symbols.catalog.clone()),
        }
    }

    fn renderer(&self) -> Renderer {
        Renderer::new(print::Options { exec: self.wants.runs_code, ..print::Options::default() })
    }
}
