//! A command that is stepped from one of MLIR's events to the next.
//!
//! ptrace ties a command to the thread that started it, so that is a thread of its own, and a
//! [`Process`](super::Process) can still go to any other.

use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use rustc_hash::FxHashSet;

use super::{Cause, Error, ErrorKind, Operation, Result, Stop};
use crate::control::{LaunchError, Remote};
use crate::events::{self, Follower, SymbolCache};
use crate::ir::{self, Snapshot};
use crate::layout::events::{Arguments, is_true};
use crate::message::Message;
use crate::print::{Options, PassName, Renderer, is_adaptor, readable_name};
use crate::target::Addr;

/// What a launched process has stopped for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What has happened.
    pub kind: EventKind,
    /// The pass's argument, or its class if it has none; the pattern's name; the error's text.
    pub name: Option<String>,
    /// At the end of a pass or a pattern, whether it succeeded.
    pub succeeded: Option<bool>,
    /// The id of the process, which need not be the command's own.
    pub process: u32,
    /// The id of the thread.
    pub thread: u32,
    op: Option<Addr>,
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// A pass is about to run on an op. Adaptors have no events.
    PassBegins,
    /// It has returned, and the verifier has run.
    PassEnds,
    /// A pattern is about to be tried on an op.
    PatternBegins,
    /// It has returned.
    PatternEnds,
    /// An error diagnostic is about to be reported.
    Error,
    /// A thread is about to take a signal that tells of a crash. [`Stop::crash`] explains it.
    Fault,
}

impl Event {
    /// The op of the pass or the pattern, given the stop of this event. A pattern that has applied
    /// has none, since it may have erased it.
    pub fn operation<'s>(&self, stop: &'s Stop) -> Option<Operation<'s>> {
        stop.object_at(self.op?.0)?.as_operation()
    }
}

pub(super) enum Reply {
    Stopped(Event, Box<Snapshot>),
    Finished(ExitStatus),
}

pub(super) struct Launched {
    /// Each asks for the next event, and says whether those of patterns are wanted.
    requests: Option<SyncSender<bool>>,
    replies: std::sync::Mutex<Receiver<(Reply, Vec<Message>)>>,
    thread: Option<JoinHandle<()>>,
    pub follows_patterns: bool,
    pub status: Option<ExitStatus>,
}

impl Launched {
    pub fn new(command: Command, symbols: Arc<SymbolCache>, exec: bool) -> Result<Self> {
        let ((requests, asked), (answer, replies)) = (sync_channel(1), sync_channel(1));
        let (tell, started) = sync_channel::<Result<(), LaunchError>>(1);
        let follow = move || {
            let follower = Follower::launch(command, Remote::default(), symbols);
            let mut stepper = match follower {
                Ok(follower) => Stepper { follower, exec, patterned: FxHashSet::default() },
                Err(error) => return drop(tell.send(Err(error))),
            };
            let _ = tell.send(Ok(()));
            // Either channel closes only when the command is no longer wanted.
            let _ = asked
                .iter()
                .try_for_each(|patterns| answer.send((stepper.next(patterns), stepper.gaps())));
        };
        let thread =
            std::thread::Builder::new().stack_size(crate::parallel::STACK_BYTES).spawn(follow);
        let thread = thread.map_err(|error| LaunchError::from(error).public())?;
        started.recv().map_err(|_| lost())?.map_err(Cause::public)?;
        let (requests, replies, thread) = (Some(requests), replies.into(), Some(thread));
        Ok(Self { requests, replies, thread, follows_patterns: false, status: None })
    }

    /// Also gives all that could not be seen so far.
    pub fn resume(&mut self) -> Result<(Reply, Vec<Message>)> {
        let request = |requests: &SyncSender<bool>| requests.send(self.follows_patterns).ok();
        self.requests.as_ref().and_then(request).ok_or_else(lost)?;
        self.replies.get_mut().ok().and_then(|replies| replies.recv().ok()).ok_or_else(lost)
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn lost() -> Error {
    Error::new(ErrorKind::Open, "the thread that followed the command has ended")
}

struct Stepper {
    follower: Follower,
    exec: bool,
    /// The processes whose patterns are followed.
    patterned: FxHashSet<u32>,
}

impl Stepper {
    fn next(&mut self, patterns: bool) -> Reply {
        loop {
            let stopped = self.follower.here().map(|here| here.pid);
            if let Some(pid) = stopped.filter(|pid| self.patterned.contains(pid) != patterns) {
                self.follower.follow_patterns(pid, patterns);
                _ = if patterns { self.patterned.insert(pid) } else { self.patterned.remove(&pid) };
            }
            match self.follower.resume() {
                events::Event::Finished(status) => {
                    self.follower.tracees.release_all();
                    return Reply::Finished(status);
                }
                events::Event::Interrupted => self.follower.tracees.deliver_interrupt(),
                events::Event::Ended { pid, .. } => _ = self.patterned.remove(&pid),
                event => match self.describe(&event) {
                    Some((event, snapshot)) => return Reply::Stopped(event, snapshot.into()),
                    None => continue,
                },
            }
        }
    }

    fn gaps(&self) -> Vec<Message> {
        self.follower.gaps().iter().map(|(_, gap)| gap.to_string().into()).collect()
    }

    /// `None` for an event that the caller does not get, or that has become one of the gaps.
    fn describe(&mut self, event: &events::Event) -> Option<(Event, Snapshot)> {
        let (process, thread) = self.follower.here().map(|here| (here.pid, here.thread.tid))?;
        let plain = |kind, name| Event { kind, name, succeeded: None, process, thread, op: None };
        let renderer = Renderer::new(Options { exec: self.exec, ..Options::default() });
        let (call, succeeded) = match event {
            events::Event::Entered(call) => (call, None),
            events::Event::Left { call, result } => (call, Some(is_true((*result)?))),
            events::Event::Fault { .. } => {
                return Some((plain(EventKind::Fault, None), self.follower.hold(process)));
            }
            events::Event::Error(error) => {
                let snapshot = self.follower.hold(process);
                let cx = snapshot.context_of_storage(error.location);
                let message = cx.map(|cx| renderer.diagnostic(cx, error));
                return Some((plain(EventKind::Error, message), snapshot));
            }
            _ => return None,
        };
        let cx = self.follower.context(call)?;
        let (kinds, name, has_op) = match call.arguments? {
            Arguments::Pass { pass, .. } => {
                let pass = ir::Pass::new(pass, self.follower.op_of(call, &cx).ok()?);
                if is_adaptor(pass.context(), pass.addr(), call.returns_to) {
                    return None;
                }
                let name = PassName::brief(pass.context(), pass.addr(), &renderer).label().into();
                ([EventKind::PassBegins, EventKind::PassEnds], Some(name), true)
            }
            Arguments::Pattern { pattern, .. } => {
                let name = ir::Pattern::at(&cx, pattern)
                    .and_then(ir::Pattern::name)
                    .and_then(readable_name);
                ([EventKind::PatternBegins, EventKind::PatternEnds], name, succeeded != Some(true))
            }
            _ => return None,
        };
        let event = plain(kinds[usize::from(succeeded.is_some())], name);
        Some((
            Event { succeeded, op: has_op.then_some(call.op), ..event },
            self.follower.hold(process),
        ))
    }
}
