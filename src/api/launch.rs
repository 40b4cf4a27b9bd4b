//! A command that is stepped from one of MLIR's events to the next.
//!
//! ptrace ties a command to the thread that started it, so that is a thread of its own, and a
//! [`Process`](super::Process) can still go to any other.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use rustc_hash::FxHashSet;

use super::{Cause, Error, ErrorKind, Operation, Result, Stop};
use crate::control::{LaunchError, Remote};
use crate::events::{
    self, Action, Activity, Actor, Call, Follower, Listener, Outcome, SymbolCache, Wants,
};
use crate::ir::Snapshot;
use crate::message::Message;
use crate::print::{Options, Renderer, without_anonymous};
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
            let mut stepper = Stepper {
                exec,
                started: &tell,
                asked,
                answer,
                wants_patterns: false,
                patterned: FxHashSet::default(),
            };
            // Once it has started, it fails only when the command is no longer wanted.
            if let Err(error) =
                events::follow(command, Remote::default(), symbols, &mut [&mut stepper])
            {
                let _ = tell.try_send(Err(error));
            }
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

/// The listener that has the command wait at each event, until the next is asked for.
struct Stepper<'a> {
    exec: bool,
    started: &'a SyncSender<Result<(), LaunchError>>,
    asked: Receiver<bool>,
    answer: SyncSender<(Reply, Vec<Message>)>,
    wants_patterns: bool,
    /// The processes whose patterns are followed.
    patterned: FxHashSet<u32>,
}

impl Listener for Stepper<'_> {
    fn wants(&self) -> Wants {
        Wants { names: true, stops: true, runs_code: self.exec, ..Wants::default() }
    }

    fn note(&mut self, follower: &mut Follower, event: &events::Event) -> io::Result<()> {
        let gone = || io::Error::from(io::ErrorKind::BrokenPipe);
        let reply = match *event {
            events::Event::Started => {
                self.started.send(Ok(())).map_err(|_| gone())?;
                return self
                    .asked
                    .recv()
                    .map(|wants| self.wants_patterns = wants)
                    .map_err(|_| gone());
            }
            events::Event::Finished(status) => {
                follower.tracees.release_all();
                // Whoever asks again is told the same.
                while self.tell(follower, Reply::Finished(status)).is_some() {}
                return Ok(());
            }
            events::Event::Interrupted => {
                follower.tracees.deliver_interrupt();
                None
            }
            events::Event::Ended { pid, .. } => {
                self.patterned.remove(&pid);
                None
            }
            _ => self.describe(follower, event),
        };
        if let Some(event) = reply {
            let snapshot = follower.hold(event.process).into();
            self.wants_patterns =
                self.tell(follower, Reply::Stopped(event, snapshot)).ok_or_else(gone)?;
        }
        let (wants, stopped) = (self.wants_patterns, follower.here().map(|here| here.pid));
        if let Some(pid) = stopped.filter(|pid| self.patterned.contains(pid) != wants) {
            follower.stop_at_patterns(pid, wants);
            _ = if wants { self.patterned.insert(pid) } else { self.patterned.remove(&pid) };
        }
        Ok(())
    }
}

impl Stepper<'_> {
    /// Gives the next request, or `None` if the command is no longer wanted.
    fn tell(&self, follower: &Follower, reply: Reply) -> Option<bool> {
        let gaps = follower.gaps().iter().map(|(_, gap)| gap.to_string().into()).collect();
        self.answer.send((reply, gaps)).ok()?;
        self.asked.recv().ok()
    }

    /// `None` for an event that the caller does not get, or that has become one of the gaps.
    fn describe(&self, follower: &mut Follower, event: &events::Event) -> Option<Event> {
        let (process, thread) = follower.here().map(|here| (here.pid, here.thread.tid))?;
        let plain = |kind, name| Event { kind, name, succeeded: None, process, thread, op: None };
        let of_pass = |kind, call: &Call, succeeded| {
            let name = call.names.as_ref()?.step.as_ref().filter(|_| call.is_pass())?.pass.name();
            Some(Event { succeeded, op: Some(call.op), ..plain(kind, Some(name.label().into())) })
        };
        match event {
            events::Event::Entered(call) => of_pass(EventKind::PassBegins, call, None),
            events::Event::Left { call, end } => {
                of_pass(EventKind::PassEnds, call, Some(end.as_ref()?.succeeded))
            }
            events::Event::Activity(Activity { attempt: Some(attempt), action, .. }) => {
                let Actor::Pattern(name) = &attempt.by else { return None };
                let (kind, succeeded) = match action {
                    Action::Tried(_) => (EventKind::PatternBegins, None),
                    Action::Matched => (EventKind::PatternEnds, Some(true)),
                    Action::Ended(Outcome::Declined | Outcome::Refused, _) => {
                        (EventKind::PatternEnds, Some(false))
                    }
                    _ => return None,
                };
                let op = (succeeded != Some(true)).then_some(attempt.op.addr);
                Some(Event { succeeded, op, ..plain(kind, Some(without_anonymous(name))) })
            }
            events::Event::Fault { .. } => Some(plain(EventKind::Fault, None)),
            events::Event::Error(error) => {
                let (snapshot, renderer) = (
                    follower.hold(process),
                    Renderer::new(Options { exec: self.exec, ..Options::default() }),
                );
                let cx = snapshot.context_of_storage(error.location);
                Some(plain(EventKind::Error, cx.map(|cx| renderer.diagnostic(cx, error))))
            }
            _ => None,
        }
    }
}
