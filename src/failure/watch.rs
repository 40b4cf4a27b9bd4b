//! Follows a command to its end, and finds the failure that explains how it ended.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::errors::Errors;
use super::examine::{CollectOptions, Failure};
use super::exceptions::Exceptions;
use super::faults::Faults;
use super::gaps::Gaps;
use super::hang::Hang;
use super::steps::Steps;
use crate::control::{LaunchError, Remote};
use crate::events::{Event, Follower, SymbolCache};

/// How long a command whose time is up gets to clean up.
const GRACE: Duration = Duration::from_secs(1);

/// How often a replay looks whether it is to stop.
const TICK: Duration = Duration::from_millis(500);

/// Sees each event before the watch does.
pub trait Witness {
    fn note(&mut self, follower: &mut Follower, event: &Event);
}

impl Witness for () {
    fn note(&mut self, _: &mut Follower, _: &Event) {}
}

pub struct Watch<'a> {
    pub symbols: Arc<SymbolCache>,
    pub remote: Remote,
    pub timeout: Option<Duration>,
    /// `None` for a replay, which is ended as soon as its failure is known.
    pub collect: Option<CollectOptions>,
    /// Set to end a replay.
    pub stop: Option<&'a AtomicBool>,
    /// Tells the user something while the command runs.
    pub tell: &'a dyn Fn(&str),
}

/// How a command ended.
pub struct Watched {
    pub status: ExitStatus,
    pub timed_out: bool,
    pub elapsed: Duration,
    pub failure: Option<Failure>,
    /// The message of the latest error that the command went on from.
    pub gone_on_from: Option<String>,
    pub gaps: Gaps,
}

/// What is known of the failure so far, from most to least telling.
#[derive(Default)]
struct Findings {
    /// In MLIR's work, or of a process with MLIR that died of it.
    crash: Option<Failure>,
    hang: Option<Failure>,
    /// Of a process that failed, with the time of that.
    error: Option<(Failure, Instant)>,
    /// Of any other process that failed.
    other_crash: Option<Failure>,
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

impl Watch<'_> {
    /// ptrace ties the command to this thread, which must have no other children.
    pub fn run(&self, command: Command, witness: &mut dyn Witness) -> Result<Watched, LaunchError> {
        let began = Instant::now();
        let deadline = self.timeout.and_then(|timeout| began.checked_add(timeout));
        let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let mut follower = Follower::launch(command, self.remote.clone(), self.symbols.clone())?;
        let next_look =
            || deadline.into_iter().chain(self.stop.map(|_| Instant::now() + TICK)).min();
        follower.tracees.set_alarm(next_look())?;
        let (mut steps, mut findings) = (Steps::default(), Findings::default());
        let (mut errors, mut faults) = (Errors::new(self.collect), Faults::new(self.collect));
        let (mut exceptions, mut gaps) = (Exceptions::default(), Gaps::default());
        let (mut hang, mut phase) = (None::<Hang>, Phase::Running);
        let status = loop {
            let event = follower.resume();
            witness.note(&mut follower, &event);
            if !matches!(phase, Phase::TimedOut | Phase::Killed) {
                gaps.note(&mut follower, &event);
                faults.note(&mut follower, &steps, (&errors, &exceptions), &event);
                let pid = follower.here().map(|here| here.pid);
                let escape = exceptions.note(&mut follower, &event);
                // What follows a crash is its handler's doing.
                if !pid.is_some_and(|pid| faults.has_crashed(pid)) {
                    errors.note(&mut follower, &steps, &event);
                    if let Some(escape) = escape {
                        gaps.saw(&escape);
                        match &escape.call {
                            Some(call) if !escape.is_swallowed => {
                                errors.thrown(&mut follower, &steps, call, &escape)
                            }
                            _ => faults.swallowed(&mut follower, &steps, &escape),
                        }
                    }
                }
                if self.collect.is_none() && pid.is_some_and(|pid| faults.is_beyond_doubt(pid)) {
                    phase = kill(&follower);
                }
            }
            if self.collect.is_some() {
                steps.note(&mut follower, &event);
            }
            let mut is_examined = false;
            match (&event, phase) {
                (Event::Finished(status), _) => break *status,
                (&Event::Ended { pid, status, began, had_mlir }, _) => {
                    findings.ended(status, began, had_mlir, faults.take(pid), &mut errors, pid);
                }
                _ if hang.is_some() => {}
                (_, Phase::Killed) => {}
                (Event::Alarm, Phase::TimedOut) => follower.tracees.signal_all(libc::SIGKILL),
                (Event::Interrupted, Phase::Unmoved) => phase = kill(&follower),
                (Event::Interrupted, _) if self.collect.is_none() => phase = kill(&follower),
                (Event::Alarm, Phase::Running) if !is_late() => {
                    if self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
                        phase = kill(&follower);
                    }
                    follower.tracees.set_alarm(next_look())?;
                }
                (Event::Interrupted, Phase::Interrupted | Phase::TimedOut) => {
                    follower.tracees.deliver_interrupt()
                }
                (Event::Alarm, Phase::Interrupted) if !is_late() => {
                    let is_stuck = follower
                        .compilers()
                        .any(|pid| follower.running(pid).any(|it| it.is_pass()));
                    phase = if is_stuck { Phase::Unmoved } else { Phase::Running };
                    if is_stuck {
                        (self.tell)(
                            "the command goes on; press Ctrl-C again to end it and see the report",
                        );
                    }
                    follower.tracees.set_alarm(deadline)?;
                }
                (Event::Alarm | Event::Interrupted, _) => {
                    hang = Hang::find(&mut follower, !is_late());
                    is_examined = hang.is_none();
                }
                _ => {}
            }
            is_examined = is_examined
                || hang.as_mut().is_some_and(|it| it.note(&mut follower, &steps, &event));
            if is_examined {
                let failure =
                    hang.take().and_then(|it| it.finish(&mut follower, &steps, self.collect));
                follower.tracees.deliver_interrupt();
                if is_late() {
                    phase = Phase::TimedOut;
                    follower.tracees.signal_all(if self.collect.is_some() {
                        libc::SIGTERM
                    } else {
                        libc::SIGKILL
                    });
                    follower.tracees.signal_all(libc::SIGCONT);
                } else if failure.is_some() {
                    phase = Phase::Interrupted;
                }
                findings.hang = failure.or(findings.hang.take());
                let soon = Some(Instant::now() + GRACE);
                follower.tracees.set_alarm(if phase == Phase::Running {
                    deadline
                } else {
                    soon
                })?;
            }
        };
        let timed_out = phase == Phase::TimedOut;
        // A server that outlives the command may have crashed, and recovered, on its behalf.
        for pid in follower.compilers().collect::<Vec<_>>() {
            let crash = faults.take(pid).filter(|crash| crash.key.is_in_mlir());
            findings.crash = findings.crash.take().or(crash);
        }
        match self.collect {
            Some(_) if timed_out => follower.tracees.await_rest(Instant::now() + GRACE)?,
            Some(_) => follower.tracees.release_all(),
            None => {}
        }
        let Findings { crash, hang, error, other_crash, gone_on_from } = findings;
        // A command that takes Ctrl-C in its stride may fail of something else later.
        let hang = hang.filter(|_| phase != Phase::Running || error.is_none());
        let of_failure = || hang.or(error.map(|(it, _)| it)).or(other_crash);
        let mut failure =
            crash.or_else(|| (timed_out || !status.success()).then(of_failure).flatten());
        gaps.finish(&follower, failure.as_mut());
        Ok(Watched { status, timed_out, elapsed: began.elapsed(), failure, gone_on_from, gaps })
    }
}

fn kill(follower: &Follower) -> Phase {
    follower.tracees.signal_all(libc::SIGKILL);
    Phase::Killed
}

impl Findings {
    fn ended(
        &mut self,
        status: ExitStatus,
        began: Instant,
        had_mlir: bool,
        crash: Option<Failure>,
        errors: &mut Errors,
        pid: u32,
    ) {
        let mut errors = errors.take(pid);
        match crash {
            Some(crash) if crash.key.is_in_mlir() || had_mlir && status.signal().is_some() => {
                self.crash.get_or_insert(crash);
            }
            Some(crash) if !status.success() => _ = self.other_crash.get_or_insert(crash),
            _ => {}
        }
        self.gone_on_from = errors.gone_on_from.take().or(self.gone_on_from.take());
        match errors.take_failure() {
            Some(error) if status.success() => {
                self.gone_on_from = error.message().map(String::from)
            }
            // Processes that ran at once may fail of one another, as in a pipe. One that was started
            // after another failed shows that the command went on from that.
            Some(error) if self.error.as_ref().is_none_or(|&(_, ended)| ended < began) => {
                self.error = Some((error, Instant::now()));
            }
            _ => {}
        }
    }
}
