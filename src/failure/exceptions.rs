//! Finds the exceptions that leave a pass. One that is caught within it is no failure.
//!
//! While a pipeline runs, each throw stops twice: where it starts, and once the unwinder has found
//! its handler, when the stack is still whole. A stop costs as much as many throws. So after a few
//! that stay within their pass, only the landing pads outside the passes are watched. An exception
//! is whole there too, but the frames that threw it are gone.

use std::path::PathBuf;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::callers::is_worker;
use crate::debuginfo::{Frame, Program};
use crate::events::{Call, Event, Follower, Here};
use crate::layout::may_hold_mlir;
use crate::runtime::exception::{self, Exception};
use crate::target::live::ARCH;
use crate::target::{Addr, Module, Registers, Thread};

/// The stops that one pipeline may cost for exceptions that leave no pass.
const STOPS: u32 = 64;

#[derive(Default)]
pub struct Exceptions(FxHashMap<u32, Watches>);

/// An exception that no pass catches.
pub struct Escape {
    pub exception: Exception,
    /// The thread as it was when it threw, unless those frames are gone.
    pub thrower: Option<Thread>,
    /// The innermost call that it leaves. `None` on a thread that only helps a pass.
    pub call: Option<Rc<Call>>,
    /// Whether the thread pool catches it, and the pipeline goes on with the pass half done.
    pub is_swallowed: bool,
}

/// Those of one process.
#[derive(Default)]
struct Watches {
    /// The unwinder's two functions, in each copy of it.
    raises: Vec<Addr>,
    set_pads: Vec<Addr>,
    /// The same by module. A module may go, and an `exec` may put another in its place.
    searched: FxHashMap<(Addr, PathBuf), [Option<Addr>; 2]>,
    /// Zero if the unwinder is not watched.
    stops_left: u32,
    /// By thread, those that are looking for their handler.
    raised: FxHashMap<u32, Exception>,
    pads: Vec<Addr>,
    /// The calls that those are for, by thread, return address and stack pointer.
    covered: FxHashSet<(u32, Addr, Addr)>,
}

impl Exceptions {
    /// Returns an exception that is leaving the pass that this thread works for.
    pub fn note(&mut self, follower: &mut Follower, event: &Event) -> Option<Escape> {
        match event {
            Event::Entered(call) if call.runs_passes() => {
                self.0.entry(call.pid).or_default().entered(follower, call);
                None
            }
            Event::Reached => {
                let here = follower.here()?.clone();
                self.0.entry(here.pid).or_default().reached(follower, &here)
            }
            Event::Ended { pid, .. } => {
                self.0.remove(pid);
                None
            }
            _ => None,
        }
    }

    /// The exception that has found no handler, if that is why this thread aborts.
    pub fn uncaught(&self, follower: &mut Follower) -> Option<Escape> {
        let (Here { pid, thread }, program) = (follower.here()?.clone(), follower.view()?);
        let frames = program.unwind(&thread).frames;
        let frame = exception::throwing_frame(&program, &frames)?;
        let raised = self.0.get(&pid).and_then(|it| it.raised.get(&thread.tid).copied());
        let exception = raised.or_else(|| Exception::held_by(program.target(), frame))?;
        let call = follower.call_of(pid, thread.tid).cloned();
        Some(Escape { exception, thrower: thrower(&program, &thread), call, is_swallowed: false })
    }
}

impl Watches {
    fn entered(&mut self, follower: &mut Follower, call: &Rc<Call>) {
        let is_alone = || follower.running(call.pid).all(|it| it.id == call.id);
        if call.parent.is_none() && is_alone() {
            self.watch_unwinder(follower);
        }
        // Only a pass manager's and a worker's outermost call have a caller that is not MLIR's.
        let is_outermost =
            call.is_pipeline() || call.parent.as_ref().is_none_or(|it| it.tid != call.tid);
        if is_outermost
            && self.stops_left == 0
            && let Some(program) = follower.view()
        {
            self.watch_pad(follower, &program, call);
        }
    }

    fn reached(&mut self, follower: &mut Follower, here: &Here) -> Option<Escape> {
        let (tid, registers) = (here.thread.tid, &here.thread.registers);
        let mut caught = None;
        if self.raises.contains(&registers.pc) {
            self.raised.insert(tid, Exception(Addr(registers.argument(ARCH, 0)?)));
        } else if self.pads.contains(&registers.pc) {
            caught = Some((Exception(Addr(registers.result()?)), registers.stack_pointer(ARCH)?));
        } else if !self.set_pads.contains(&registers.pc) {
            // A fork has inherited the breakpoint.
            follower.unwatch(&[registers.pc]);
        } else if let Some(exception) = self.raised.remove(&tid) {
            caught = Some((exception, exception.handler_frame(follower.view()?.target())?));
        }
        if let Some((exception, handler)) = caught
            && let Some(escape) = escape(follower, here, exception, handler)
        {
            follower.leave_calls_within(handler);
            return Some(escape);
        }
        if follower.running(here.pid).next().is_none() {
            self.unwatch_unwinder(follower);
            self.unwatch_pads(follower);
        } else if self.stops_left == 1 {
            log::info!(
                "process {} catches many exceptions; only those that leave a pass are seen now",
                here.pid
            );
            self.unwatch_unwinder(follower);
            follower.stop_at_passes(here.pid);
            let program = follower.hold(here.pid).program().clone();
            let calls = follower.running(here.pid).flat_map(Call::chain);
            let calls: Vec<_> = calls.filter(|it| it.runs_passes()).cloned().collect();
            calls.iter().for_each(|call| self.watch_pad(follower, &program, call));
        }
        self.stops_left = self.stops_left.saturating_sub(1);
        None
    }

    fn watch_unwinder(&mut self, follower: &mut Follower) {
        let Some(program) = follower.view() else { return };
        (self.raises, self.set_pads) = Default::default();
        for module in program.target().modules() {
            let search = || {
                [exception::RAISE, exception::SET_LANDING_PAD]
                    .map(|name| function(&program, module, name))
            };
            let [raise, set_pad] = *self
                .searched
                .entry((module.range.start, module.path.clone()))
                .or_insert_with(search);
            self.raises.extend(raise);
            self.set_pads.extend(set_pad);
        }
        self.unwatch_pads(follower);
        let places = self.raises.iter().chain(&self.set_pads);
        let watched = places.filter(|&&at| follower.watch(at)).count();
        log::debug!("{watched} functions of the unwinder are watched");
        self.stops_left = if watched == 0 { 0 } else { STOPS };
    }

    fn unwatch_unwinder(&mut self, follower: &mut Follower) {
        follower.unwatch(&[&self.raises[..], &self.set_pads].concat());
        self.raised.clear();
        self.stops_left = 0;
    }

    /// Watches the first code outside `call` that an exception from within it would run.
    fn watch_pad(&mut self, follower: &mut Follower, program: &Program, call: &Call) {
        let thread = program.target().threads().iter().find(|it| it.tid == call.tid);
        let Some(thread) = thread else { return };
        if !self.covered.insert((call.tid, call.returns_to, call.returns_with)) {
            return;
        }
        let frames = program.unwind(thread).frames;
        let mut outer = frames.iter().filter(|frame| frame.sp >= call.returns_with);
        let pad = outer.find_map(|frame| exception::landing_pad(program, frame));
        self.pads.extend(pad.filter(|&pad| follower.watch(pad)));
    }

    fn unwatch_pads(&mut self, follower: &mut Follower) {
        if !self.pads.is_empty() {
            follower.unwatch(&std::mem::take(&mut self.pads));
        }
        self.covered.clear();
    }
}

/// `handler` is the stack pointer of a frame that the exception reaches.
fn escape(
    follower: &mut Follower,
    here: &Here,
    exception: Exception,
    handler: Addr,
) -> Option<Escape> {
    let (Here { pid, thread }, program) = (here, follower.view()?);
    let call = follower.call_of(*pid, thread.tid);
    let call = call.and_then(|it| it.chain().find(|it| it.runs_passes())).cloned();
    let is_left = |call: &&Rc<Call>| call.tid == thread.tid && call.returns_with <= handler;
    let outermost_left = call.iter().flat_map(Call::chain).take_while(is_left).last();
    let is_swallowed = match outermost_left.and_then(|it| it.parent.as_ref()) {
        Some(parent) if parent.tid != thread.tid => true,
        _ if thread.tid == *pid || follower.running(*pid).next().is_none() => false,
        _ => is_swallowed(&program, thread, handler),
    };
    if outermost_left.is_none() && !is_swallowed {
        return None;
    }
    Some(Escape { exception, thrower: thrower(&program, thread), call, is_swallowed })
}

/// A program that links the unwinder statically does not export it.
fn function(program: &Program, module: &Module, name: &str) -> Option<Addr> {
    let symbol = match may_hold_mlir(module) {
        true => program.symbol_in(module, name),
        false => program.exported_by(module, name),
    };
    symbol.map(|symbol| symbol.addr)
}

/// `thread` without the frames of the unwinder and of what that has called.
fn thrower(program: &Program, thread: &Thread) -> Option<Thread> {
    let frames = program.unwind(thread).frames;
    let frame = exception::throwing_frame(program, &frames)?;
    let registers = Registers { pc: frame.code_address(), ..frame.registers() };
    Some(Thread { registers, signal: None, ..thread.clone() })
}

/// Whether a worker's exception is caught by the future of a parallel loop's task. MLIR waits for
/// those without asking for their results, so the loop goes on as if the task had succeeded.
fn is_swallowed(program: &Program, thread: &Thread, handler: Addr) -> bool {
    const PARALLEL_LOOP: &str = "arallelForEach";
    let frames = program.unwind(thread).frames;
    let mut left = frames.iter().filter(|it| it.sp < handler).map(Frame::code_address);
    is_worker(program, &frames)
        && left.any(|at| program.symbol_at(at).is_some_and(|it| it.name.contains(PARALLEL_LOOP)))
}
