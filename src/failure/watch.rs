//! Follows a command to its end, and finds the failure that explains how it ended.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::errors::Errors;
use super::examine::{CollectOptions, Failure};
use super::exceptions::Exceptions;
use super::faults::Faults;
use super::gaps::Gaps;
use super::hang::Hang;
use super::process_errors::ProcessErrors;
use super::steps::Steps;
use super::tally::{Distinct, Fate, Tally};
use crate::events::{Call, Event, Follower, Listener, Wants};
use crate::message::Message;

/// How long a command whose time is up gets to clean up.
const GRACE: Duration = Duration::from_secs(1);

/// How often a replay looks whether it is to stop.
const TICK: Duration = Duration::from_millis(500);

pub struct WatchOptions<'a> {
    pub timeout: Option<Duration>,
    /// `None` for a replay, which is ended as soon as its failure is known.
    pub collect: Option<CollectOptions>,
    /// Set to end a replay.
    pub stop: Option<&'a AtomicBool>,
    /// Tells the user something while the command runs.
    pub warn: &'a dyn Fn(Message),
}

/// The listener for failures.
pub struct Watch<'a> {
    options: WatchOptions<'a>,
    began: Instant,
    phase: Phase,
    steps: Steps,
    errors: Errors,
    faults: Faults,
    exceptions: Exceptions,
    hang: Option<Hang>,
    findings: Findings,
    /// It is filled in as the command runs.
    watched: Watched,
}

/// How a command ended.
#[derive(Default)]
pub struct Watched {
    pub status: ExitStatus,
    pub timed_out: bool,
    pub elapsed: Duration,
    /// The chief one first.
    pub failures: Vec<Distinct>,
    /// The message of the latest error that the command went on from.
    pub gone_on_from: Option<String>,
    pub gaps: Gaps,
}

/// What the tally does not say.
#[derive(Default)]
struct Findings {
    hang: Option<Failure>,
    /// The error that the command would fail of, by its index, with the time that its process ended.
    error: Option<(usize, Instant)>,
    gone_on_from: Option<String>,
}

/// What an alarm means.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Running,
    /// Ctrl-C has been passed on, after a hang was examined.
    Interrupted,
    /// The user has been told that the command goes on all the same.
    Unmoved,
    TimedOut,
    /// irdump has ended it for another reason.
    Killed,
}

impl Listener for Watch<'_> {
    fn wants(&self) -> Wants {
        Wants { given: self.options.collect.is_some(), ..Wants::default() }
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        match *event {
            Event::Started => return follower.tracees.set_alarm(self.next_look()),
            Event::Activity(_) if self.hang.is_none() => return Ok(()),
            Event::Finished(status) => return self.conclude(follower, status),
            _ => {}
        }
        if !matches!(self.phase, Phase::TimedOut | Phase::Killed) {
            self.look_for_failure(follower, event);
        }
        if self.options.collect.is_some() {
            self.steps.note(event);
        }
        let tally = &mut self.steps.tally;
        self.errors.take_survived().for_each(|it| _ = tally.add(it, Fate::Survived, false));
        if let &Event::Ended { pid, status, began, had_mlir } = event {
            match self.faults.take(pid) {
                Some(it) if it.key.is_in_mlir() || had_mlir && status.signal().is_some() => {
                    tally.add(it, Fate::Crash, false);
                }
                Some(it) if !status.success() => _ = tally.add(it, Fate::OtherCrash, false),
                _ => {}
            }
            self.findings.ended(tally, self.errors.take(pid), status, began);
        }
        let has_no_hang = self.hang.is_none() && self.at_alarm(follower, event)?;
        if has_no_hang || self.hang.as_mut().is_some_and(|it| it.note(follower, &self.steps, event))
        {
            self.end_hang(follower)?;
        }
        Ok(())
    }
}

impl<'a> Watch<'a> {
    pub fn new(options: WatchOptions<'a>) -> Self {
        Self {
            began: Instant::now(),
            phase: Phase::Running,
            steps: Steps::default(),
            errors: Errors::new(options.collect),
            faults: Faults::new(options.collect),
            exceptions: Exceptions::default(),
            hang: None,
            findings: Findings::default(),
            watched: Watched::default(),
            options,
        }
    }

    /// Once the command has finished.
    pub fn into_watched(self) -> Watched {
        self.watched
    }

    fn is_replay(&self) -> bool {
        self.options.collect.is_none()
    }

    fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.options.timeout?)
    }

    fn is_late(&self) -> bool {
        self.deadline().is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn next_look(&self) -> Option<Instant> {
        self.deadline().into_iter().chain(self.options.stop.map(|_| Instant::now() + TICK)).min()
    }

    fn look_for_failure(&mut self, follower: &mut Follower, event: &Event) {
        let Self { steps, errors, faults, exceptions, watched: Watched { gaps, .. }, .. } = self;
        gaps.note(follower, event);
        if let Event::Entered(call) = event
            && follower.running(call.pid).all(|it| it.id == call.id)
        {
            note_recovery(follower, faults, steps, call);
        }
        faults.note(follower, steps, (errors, exceptions), event);
        let pid = follower.here().map(|here| here.pid);
        let escape = exceptions.note(follower, event);
        // What follows a crash is its handler's doing.
        let owner = if let Event::Left { call, .. } = event { Some(call.pid) } else { pid };
        if !owner.is_some_and(|pid| faults.has_crashed(pid)) {
            errors.note(follower, steps, event);
            if let Some(escape) = escape {
                gaps.saw(&escape);
                match &escape.call {
                    Some(call) if !escape.is_swallowed => {
                        errors.thrown(follower, steps, call, &escape)
                    }
                    _ => faults.swallowed(follower, steps, &escape),
                }
            }
        }
        if let Event::Left { call, end: Some(_) } = event
            && follower.running(call.pid).next().is_none()
        {
            note_recovery(follower, faults, steps, call);
        }
        if self.is_replay() && pid.is_some_and(|pid| self.faults.is_beyond_doubt(pid)) {
            self.phase = kill(follower);
        }
    }

    /// Deals with an alarm or with Ctrl-C. Returns whether it has looked for a hang, and found none.
    fn at_alarm(&mut self, follower: &mut Follower, event: &Event) -> io::Result<bool> {
        match (event, self.phase) {
            (_, Phase::Killed) => {}
            (Event::Alarm, Phase::TimedOut) => follower.tracees.signal_all(libc::SIGKILL),
            (Event::Interrupted, Phase::Unmoved) => self.phase = kill(follower),
            (Event::Interrupted, _) if self.is_replay() => self.phase = kill(follower),
            (Event::Alarm, Phase::Running) if !self.is_late() => {
                if self.options.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
                    self.phase = kill(follower);
                }
                follower.tracees.set_alarm(self.next_look())?;
            }
            (Event::Interrupted, Phase::Interrupted | Phase::TimedOut) => {
                follower.tracees.deliver_interrupt()
            }
            (Event::Alarm, Phase::Interrupted) if !self.is_late() => {
                let is_stuck =
                    follower.compilers().any(|pid| follower.running(pid).any(|it| it.is_pass()));
                self.phase = if is_stuck { Phase::Unmoved } else { Phase::Running };
                if is_stuck {
                    (self.options.warn)(
                        "the command goes on; press Ctrl-C again to end it and see the report"
                            .into(),
                    );
                }
                follower.tracees.set_alarm(self.deadline())?;
            }
            (Event::Alarm | Event::Interrupted, _) => {
                self.hang = Hang::find(follower, !self.is_late());
                return Ok(self.hang.is_none());
            }
            _ => {}
        }
        Ok(false)
    }

    /// Once a hang has been looked at, or there is none.
    fn end_hang(&mut self, follower: &mut Follower) -> io::Result<()> {
        let failure =
            self.hang.take().and_then(|it| it.finish(follower, &self.steps, self.options.collect));
        follower.tracees.deliver_interrupt();
        if self.is_late() {
            self.phase = Phase::TimedOut;
            follower.tracees.signal_all(if self.is_replay() {
                libc::SIGKILL
            } else {
                libc::SIGTERM
            });
            follower.tracees.signal_all(libc::SIGCONT);
        } else if failure.is_some() {
            self.phase = Phase::Interrupted;
        }
        self.findings.hang = failure.or(self.findings.hang.take());
        let next = if self.phase == Phase::Running {
            self.deadline()
        } else {
            Some(Instant::now() + GRACE)
        };
        follower.tracees.set_alarm(next)
    }

    fn conclude(&mut self, follower: &mut Follower, status: ExitStatus) -> io::Result<()> {
        let timed_out = self.phase == Phase::TimedOut;
        let Findings { hang, error, gone_on_from } = std::mem::take(&mut self.findings);
        let (mut tally, is_let_go) =
            (std::mem::take(&mut self.steps.tally), follower.tracees.is_let_go());
        // A server that outlives the command may have failed, and recovered, on its behalf.
        for pid in follower.compilers() {
            let crash = self.faults.take(pid).filter(|crash| crash.key.is_in_mlir());
            let all =
                [(crash, Fate::Crash), (self.errors.take(pid).take_failure(), Fate::Survived)];
            for (failure, fate) in all {
                failure.into_iter().for_each(|it| _ = tally.add(it, fate, false));
            }
        }
        match self.options.collect {
            Some(_) if timed_out => follower.tracees.await_rest(Instant::now() + GRACE)?,
            Some(_) => follower.tracees.release_all(),
            None => {}
        }
        // A command that takes Ctrl-C in its stride may fail of something else later.
        let hang = hang.filter(|_| self.phase != Phase::Running || error.is_none());
        hang.into_iter().for_each(|it| _ = tally.add(it, Fate::Hang, true));
        let mut failures = tally.into_sorted(error.map(|it| it.0));
        let has_failed = timed_out || !status.success();
        failures.retain(|it| match it.fate {
            Fate::Crash => true,
            Fate::Survived if self.is_replay() => false,
            _ => has_failed || is_let_go,
        });
        let mut gaps = std::mem::take(&mut self.watched.gaps);
        gaps.finish(follower, failures.first_mut().map(|it| &mut it.failure));
        self.watched = Watched {
            status,
            timed_out,
            elapsed: self.began.elapsed(),
            failures,
            gone_on_from,
            gaps,
        };
        Ok(())
    }
}

/// A process has recovered from its crash once an outermost pipeline begins or returns, and no other runs.
fn note_recovery(follower: &mut Follower, faults: &mut Faults, steps: &mut Steps, call: &Call) {
    if call.is_pipeline()
        && call.parent.is_none()
        && let Some(crash) = faults.take_recovered(call.pid)
    {
        steps.tally.add(crash, Fate::Crash, false);
        follower.tracees.forget_handler(call.tid);
    }
}

fn kill(follower: &Follower) -> Phase {
    follower.tracees.signal_all(libc::SIGKILL);
    Phase::Killed
}

impl Findings {
    fn ended(
        &mut self,
        tally: &mut Tally,
        mut errors: ProcessErrors,
        status: ExitStatus,
        began: Instant,
    ) {
        self.gone_on_from = errors.gone_on_from.take().or(self.gone_on_from.take());
        let Some(error) = errors.take_failure() else { return };
        // Processes that ran at once may fail of one another, as in a pipe. One that was started
        // after another failed shows that the command went on from that.
        let is_later = self.error.is_none_or(|(_, ended)| ended < began);
        if status.success() {
            self.gone_on_from = error.message().map(String::from);
            tally.add(error, Fate::Survived, false);
        } else if is_later && !error.test.expects_failure {
            self.error = Some((tally.add(error, Fate::Error, true), Instant::now()));
        } else {
            tally.add(error, Fate::Error, false);
        }
    }
}
