//! Turns a command's stops into MLIR's events.
//!
//! Each module that defines an event's function gets a breakpoint there, and each call gets one
//! where it returns. So every thread has a stack of [`Call`]s, and a worker's calls are tied to the
//! pass that handed it the op. A process without MLIR stops only when it loads a library.

mod awaited;
mod call;
mod gaps;
mod hooks;
mod leak_check;
mod mutations;
mod patterns;
mod rewrites;
mod watched;

use std::collections::VecDeque;
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use self::awaited::last_event;
pub use self::call::Call;
pub use self::gaps::Gap;
pub use self::hooks::SymbolCache;
use self::hooks::{Hook, Hooks};
use crate::control::{LaunchError, Remote, StopReason, Tracees};
use crate::debuginfo::Program;
use crate::ir::{Capture, Context, Diagnostic, Operation, Snapshot};
use crate::layout::events::{Arguments, EventKind};
use crate::layout::rewriter::context_of_pattern;
use crate::runtime::sanitizer;
use crate::target::live::ARCH;
use crate::target::{Addr, Target, Thread};

/// What has happened. [`Follower::here`] is the thread that it happened to.
pub enum Event {
    Entered(Rc<Call>),
    /// `result` is `None` if the call was left by a jump or an exception, or by its thread's end.
    /// Its op and context may then be gone.
    Left {
        call: Rc<Call>,
        result: Option<u64>,
    },
    /// `Operation::create` is about to return this op.
    Created(Addr),
    /// This op is about to be copied.
    Cloning(Addr),
    /// The running pattern gives its reason for failing, as a `function_ref<void(Diagnostic &)>`.
    MatchFailure {
        function: Addr,
        closure: Addr,
    },
    /// The thread is at an instruction that [`Follower::watch`] was given.
    Reached,
    /// The process is about to end of its own accord.
    Exiting,
    /// The process is about to be let go, and can be read for the last time. If that is because it
    /// has called `exit`, `Ended` follows.
    LettingGo {
        pid: u32,
    },
    /// An error is about to be reported.
    Error(Diagnostic),
    /// A signal that tells of a crash is about to arrive.
    Fault {
        has_handler: bool,
    },
    /// AddressSanitizer has reported a bad access, with this summary.
    BadAccess(String),
    /// The thread is ending with this status. Its process's memory can still be read.
    ThreadEnding(ExitStatus),
    /// The handler of that thread's fault has returned to where it struck.
    FaultHandled {
        pid: u32,
        tid: u32,
    },
    /// `SIGINT` was sent, and is kept back until [`Tracees::deliver_interrupt`].
    Interrupted,
    Alarm,
    /// A process has ended. If it is the command's own, `Finished` follows.
    Ended {
        pid: u32,
        status: ExitStatus,
        began: Instant,
        had_mlir: bool,
    },
    Finished(ExitStatus),
}

/// A thread that has stopped.
#[derive(Clone)]
pub struct Here {
    pub pid: u32,
    pub thread: Thread,
}

pub struct Follower {
    pub tracees: Tracees,
    symbols: Arc<SymbolCache>,
    processes: FxHashMap<u32, Followed>,
    events: VecDeque<Event>,
    here: Option<Here>,
    /// What has been read at this stop.
    view: Option<Arc<Program>>,
    captured: Option<Rc<Capture>>,
    calls: u64,
    gaps: Vec<(u32, Gap)>,
    leaving: Option<leak_check::Leaving>,
}

#[derive(Default)]
struct Followed {
    hooks: Hooks,
    /// The calls that each thread is in, outermost first.
    stacks: FxHashMap<u32, Vec<Rc<Call>>>,
    /// Those of the patterns whose functions are hooked.
    vtables: FxHashSet<Addr>,
    /// Of an earlier stop, and kept only to hand its layouts to the next.
    earlier: Option<Snapshot>,
    /// When it last started a program.
    began: Option<Instant>,
    /// By thread.
    mutating: FxHashMap<u32, mutations::Mutating>,
}

impl Follower {
    pub fn launch(
        command: Command,
        remote: Remote,
        symbols: Arc<SymbolCache>,
    ) -> Result<Self, LaunchError> {
        Ok(Self {
            tracees: Tracees::launch(command, remote)?,
            symbols,
            processes: FxHashMap::default(),
            events: VecDeque::new(),
            here: None,
            view: None,
            captured: None,
            calls: 0,
            gaps: Vec::new(),
            leaving: None,
        })
    }

    /// Lets the command run until the next event. All that was read from it is then stale.
    pub fn resume(&mut self) -> Event {
        loop {
            if let Some(event) = self.events.pop_front() {
                return event;
            }
            (self.here, self.view, self.captured) = (None, None, None);
            if let Some(leaving) = self.leaving.take() {
                self.let_go(leaving);
                continue;
            }
            let reason = self.tracees.resume();
            self.stopped(reason);
        }
    }

    /// `None` for the events that are not a stopped thread's.
    pub fn here(&self) -> Option<&Here> {
        self.here.as_ref()
    }

    /// The processes that hold MLIR.
    pub fn compilers(&self) -> impl Iterator<Item = u32> {
        self.processes.iter().filter(|(_, it)| it.hooks.has_mlir()).map(|(&pid, _)| pid)
    }

    /// The functions of [`hooks::ALWAYS`] that a process with MLIR lacks.
    pub fn missing(&self, pid: u32) -> Vec<&'static str> {
        self.processes.get(&pid).map(|process| process.hooks.missing()).unwrap_or_default()
    }

    /// The innermost call of each thread that is in one.
    pub fn running(&self, pid: u32) -> impl Iterator<Item = &Rc<Call>> {
        let stacks = self.processes.get(&pid).into_iter().flat_map(|it| it.stacks.values());
        stacks.filter_map(|stack| last_event(stack))
    }

    /// The innermost call of one thread.
    pub fn call_of(&self, pid: u32, tid: u32) -> Option<&Rc<Call>> {
        last_event(self.processes.get(&pid)?.stacks.get(&tid)?)
    }

    /// The innermost call that runs on `op` or on an op around it, on whichever thread.
    pub fn running_around(&self, pid: u32, op: Operation) -> Option<Rc<Call>> {
        let calls =
            || self.running(pid).flat_map(|call| call.chain()).filter(|call| call.runs_passes());
        op.ancestors().find_map(|op| {
            calls().filter(|call| call.op == op.addr()).max_by_key(|call| call.id).cloned()
        })
    }

    /// The process that has stopped here. Its other threads may be changing it.
    pub fn view(&mut self) -> Option<Arc<Program>> {
        let Here { pid, thread } = self.here.as_ref()?;
        let read = || self.symbols.program(Arc::new(self.tracees.view(*pid, thread)));
        Some(self.view.get_or_insert_with(read).clone())
    }

    /// The context of a call as it is now, for reading the ops that this thread owns.
    pub fn try_context(&mut self, call: &Call) -> Result<Context, Gap> {
        let context = call.context.as_ref().ok_or(Gap::NoContext(call.function()))?;
        Ok(context.later(self.view().ok_or(Gap::NotStopped)?))
    }

    /// If there is none, [`Self::gaps`] says why.
    pub fn context(&mut self, call: &Call) -> Option<Context> {
        self.try_context(call).ok()
    }

    /// If there is none, [`Self::gaps`] says why.
    pub fn capture(&mut self, call: &Call) -> Option<Rc<Capture>> {
        self.try_capture(call).ok()
    }

    /// A copy of the op of a call that was just entered, or has just returned. While the op does
    /// not change, the passes on it get the same one.
    pub fn try_capture(&mut self, call: &Call) -> Result<Rc<Capture>, Gap> {
        let cx = self.try_context(call)?;
        let keeper = call.parent.as_deref().filter(|_| call.is_pass()).unwrap_or(call);
        let mut kept = keeper.captures.borrow_mut();
        let latest = kept.get(&call.tid).or_else(|| kept.get(&keeper.tid));
        let fresh = self.captured.as_ref().filter(|it| it.root() == call.op);
        let is_current = |it: &&Rc<Capture>| it.root() == call.op && it.is_current(cx.target());
        let capture = match fresh.or_else(|| latest.filter(is_current)) {
            Some(capture) => capture.clone(),
            None => Rc::new(Capture::of(self.op_of(call, &cx)?)),
        };
        kept.insert(call.tid, capture.clone());
        self.captured = Some(capture.clone());
        Ok(capture)
    }

    /// The op of a call. If it cannot be read, that is a gap.
    pub fn op_of<'c>(&mut self, call: &Call, cx: &'c Context) -> Result<Operation<'c>, Gap> {
        Operation::at(cx, call.op).map_err(|damage| match self.living_pid() {
            Some(pid) => self.note_gap(
                pid,
                Gap::UnreadableOp { function: call.function(), why: damage.to_string() },
            ),
            None => Gap::NotStopped,
        })
    }

    /// Stops all threads of a process until the next [`Self::resume`], and reads it as a whole.
    pub fn hold(&mut self, pid: u32) -> Snapshot {
        let first = self.here.as_ref().filter(|here| here.pid == pid).map(|here| &here.thread);
        let target = Arc::new(self.tracees.hold(pid, first));
        self.snapshot(pid, target)
    }

    /// `target` is the process, or a [`Restorer`](crate::ir::Restorer)'s view of it.
    pub fn snapshot(&self, pid: u32, target: Arc<dyn Target>) -> Snapshot {
        let program = self.symbols.program(target);
        match self.processes.get(&pid).and_then(|process| process.earlier.as_ref()) {
            Some(earlier) => earlier.later(program),
            None => Snapshot::new(program, self.symbols.catalog.clone()),
        }
    }

    fn stopped(&mut self, reason: StopReason) {
        match reason {
            StopReason::Breakpoint { pid, thread } => {
                self.here = Some(Here { pid, thread });
                self.hit();
            }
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
                let hooks =
                    self.processes.get(&parent).map(|it| it.hooks.clone()).unwrap_or_default();
                self.processes.insert(
                    child,
                    Followed { hooks, began: Some(Instant::now()), ..Followed::default() },
                );
            }
            StopReason::Fault { pid, thread, has_handler } => {
                self.here = Some(Here { pid, thread });
                self.events.push_back(Event::Fault { has_handler });
            }
            StopReason::FaultHandled { pid, tid } => {
                self.events.push_back(Event::FaultHandled { pid, tid })
            }
            StopReason::ThreadEnding { pid, thread, status } => {
                self.here = Some(Here { pid, thread });
                self.events.push_back(Event::ThreadEnding(status));
            }
            StopReason::Interrupted => self.events.push_back(Event::Interrupted),
            StopReason::Alarm => self.events.push_back(Event::Alarm),
            StopReason::ThreadEnded { pid, tid } => {
                let stack = self.processes.get_mut(&pid).and_then(|it| it.stacks.remove(&tid));
                self.abandon(stack.unwrap_or_default());
            }
            StopReason::Ended { pid, status } => self.ended(pid, status),
            StopReason::Finished(status) => {
                if self.processes.contains_key(&self.tracees.root()) {
                    self.ended(self.tracees.root(), status);
                }
                self.events.push_back(Event::Finished(status));
            }
        }
    }

    fn ended(&mut self, pid: u32, status: ExitStatus) {
        let process = self.processes.get(&pid);
        let began = process.and_then(|process| process.began).unwrap_or_else(Instant::now);
        let had_mlir = process.is_some_and(|process| process.hooks.has_mlir());
        if had_mlir && !status.success() {
            self.note_missing(pid);
        }
        self.forget(pid);
        self.events.push_back(Event::Ended { pid, status, began, had_mlir });
    }

    fn forget(&mut self, pid: u32) {
        let stacks = self.processes.remove(&pid).map(|process| process.stacks).unwrap_or_default();
        self.abandon(stacks.into_values().flatten().collect());
    }

    fn abandon(&mut self, mut calls: Vec<Rc<Call>>) {
        calls.sort_by_key(|call| std::cmp::Reverse(call.id));
        self.events.extend(calls.into_iter().map(|call| Event::Left { call, result: None }));
    }

    fn hit(&mut self) -> Option<()> {
        let Here { pid, thread } = self.here.clone()?;
        let (pc, sp) = (thread.registers.pc, thread.registers.stack_pointer(ARCH)?);
        let process = self.processes.get_mut(&pid)?;
        let hook = process.hooks.at(pc)?;
        // It may be anywhere in a function, so the stack pointer says nothing of calls.
        if hook == Hook::Watched {
            self.events.push_back(Event::Reached);
            return Some(());
        }
        let stack = process.stacks.entry(thread.tid).or_default();
        let op = thread.registers.argument(ARCH, 1).map(Addr);
        let under_applicator =
            last_event(stack).is_some_and(|it| it.is_applicator() && Some(it.op) == op);
        // What a pattern or the applicator calls may be a pattern's function too.
        if hook == Hook::Entry(EventKind::Pattern) && !under_applicator {
            return self.unhook_patterns_if_spare(pid);
        }
        // A function's own return address is on the stack at its start, and gone after it.
        let in_caller = matches!(hook, Hook::Return | Hook::Mutated | Hook::PatternCall { .. });
        let caller_sp = if in_caller { sp } else { sp + 8 };
        while let Some(call) = stack.pop_if(|call| call.returns_with <= caller_sp) {
            let returned = call.returns_with == sp && call.returns_to == pc;
            let result = thread.registers.result().filter(|_| returned);
            self.events.push_back(Event::Left { call, result });
        }
        match hook {
            Hook::Mutating => self.begin_mutation(),
            Hook::Mutated => self.end_mutation(),
            Hook::Return | Hook::Watched => {}
            Hook::Exiting => self.events.push_back(Event::Exiting),
            Hook::Created => {
                self.events.push_back(Event::Created(Addr(thread.registers.result()?)))
            }
            Hook::MatchFailure => {
                let event = self.match_failure(&thread.registers)?;
                self.events.push_back(event);
            }
            Hook::Entry(kind) => {
                let Some(returns_to) = self.tracees.return_address(&thread) else {
                    self.note_call_missed(hooks::name_of(kind), "its stack could not be read");
                    return None;
                };
                if kind == EventKind::Pattern {
                    self.hook_pattern_calls(pid, returns_to);
                }
                let arguments = kind.arguments(ARCH, &thread.registers)?;
                self.enter(pid, thread.tid, arguments, returns_to, caller_sp)?
            }
            Hook::PatternCall { returns_to } => {
                let arguments = EventKind::Pattern.arguments(ARCH, &thread.registers)?;
                self.enter(pid, thread.tid, arguments, returns_to, caller_sp)?
            }
            Hook::Summary => {
                let text = Addr(thread.registers.argument(ARCH, 0)?);
                let summary = sanitizer::bad_access(self.view()?.target(), text);
                self.events.extend(summary.map(Event::BadAccess));
            }
            Hook::Exit => {
                self.announce_leaving(pid, Some(thread.registers.argument(ARCH, 0)? as u8))
            }
            Hook::Pdl => self.note_pdl(pid),
            Hook::LeakCheck => self.announce_leaving(pid, None),
        }
        Some(())
    }

    fn enter(
        &mut self,
        pid: u32,
        tid: u32,
        arguments: Arguments,
        returns_to: Addr,
        returns_with: Addr,
    ) -> Option<()> {
        if let Arguments::Diagnostic { in_flight: at } | Arguments::Silenceable { failure: at } =
            arguments
        {
            let read = match arguments {
                Arguments::Diagnostic { .. } => Diagnostic::error_in_flight,
                _ => Diagnostic::silenceable_error,
            };
            let error = read(self.view()?.target(), at);
            self.events.extend(error.map(Event::Error));
            return Some(());
        }
        if let Arguments::Clone { op } = arguments {
            self.events.push_back(Event::Cloning(op));
            return Some(());
        }
        // One overload of `fold` calls the other.
        if matches!(arguments, Arguments::Fold { .. })
            && self.innermost().is_some_and(|it| it.arguments == Some(arguments))
        {
            return None;
        }
        let op = arguments.op()?;
        let (parent, context) = self.surroundings(pid, tid, arguments, op);
        // A call that looks like that of a pattern may be of something else.
        if let (Arguments::Pattern { pattern, .. }, Some(cx)) = (arguments, &context) {
            (context_of_pattern(self.view()?.target(), pattern) == Some(cx.addr())).then_some(())?;
        }
        self.calls += 1;
        let call = Call::of_frame(self.calls, pid, tid, returns_to, returns_with);
        let call = Rc::new(call.with(arguments, parent, context));
        if !self.hook(returns_to, Hook::Return) {
            self.note_call_missed(call.function(), "no breakpoint could be set where it returns");
            return None;
        }
        if call.context.is_none() && self.living_pid().is_some() {
            self.note_gap(pid, Gap::NoContext(call.function()));
        }
        if call.runs_passes() && call.parent.is_none() {
            self.note_missing(pid);
        }
        self.processes.get_mut(&pid)?.stacks.entry(tid).or_default().push(call.clone());
        if call.is_pipeline() {
            self.hook_mutations(&call);
        }
        match arguments {
            Arguments::Applicator { applicator, .. } => self.hook_patterns(&call, applicator),
            Arguments::Pattern { rewriter, .. } => self.hook_listener(&call, rewriter),
            _ => None,
        };
        self.events.push_back(Event::Entered(call));
        Some(())
    }

    /// The call that a new one is part of, and its context.
    fn surroundings(
        &mut self,
        pid: u32,
        tid: u32,
        arguments: Arguments,
        op: Addr,
    ) -> (Option<Rc<Call>>, Option<Arc<Context>>) {
        let own = self.call_of(pid, tid).cloned();
        // A pass may run a pass manager of its own, in another context.
        if !matches!(arguments, Arguments::Pipeline { .. }) {
            let parent = own.clone().or_else(|| {
                let others: Vec<_> = self.running(pid).cloned().collect();
                others.iter().find_map(|other| {
                    let cx = self.context(other)?;
                    self.running_around(pid, Operation::at(&cx, op).ok()?)
                })
            });
            if let Some(context) = parent.as_ref().and_then(|parent| parent.context.clone()) {
                return (parent, Some(context));
            }
        }
        let Some(view) = self.view() else { return (own, None) };
        let snapshot = self.snapshot(pid, view.shared_target());
        let context = snapshot.operation(op).map(|op| Arc::new(op.context().later(view)));
        self.processes.entry(pid).or_default().earlier = Some(snapshot);
        (own, context)
    }
}
