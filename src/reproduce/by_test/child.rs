//! Runs a command for a limited time, plainly or under watch, and ends all that it has started if
//! that runs out or the user interrupts.

use std::fmt;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::ReduceError;
use crate::control::{LaunchError, Remote};
use crate::escape::printable;
use crate::events::{Event, Follower, Listener, SymbolCache, Wants, follow};
use crate::parallel::on_own_thread;
use crate::target::live::procfs;

/// How a command has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or(0)), Self::Code)
    }
}

/// To follow "the test".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exits with {code}"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => write!(f, "dies of {signal}"),
                Err(_) => write!(f, "dies of signal {number}"),
            },
            Self::TimedOut => f.write_str("runs out of time"),
        }
    }
}

/// It gets a process group of its own, so the terminal's Ctrl-C is not taken for its verdict.
pub fn run(mut command: Command, limit: Duration, stop: &AtomicBool) -> Result<Exit, ReduceError> {
    const GRACE: Duration = Duration::from_millis(500);
    let mut child = command.process_group(0).spawn().map_err(|cause| {
        let program = printable(command.get_program().as_encoded_bytes());
        match cause.kind() {
            io::ErrorKind::NotFound => LaunchError::NotFound(program),
            _ => LaunchError::NotExecutable { program, cause },
        }
    })?;
    let (pid, is_stopped) = (child.id(), || stop.load(Ordering::Relaxed));
    let mut wait = |limit: Duration, gives_up: &dyn Fn() -> bool| {
        let began = Instant::now();
        loop {
            let status = child.try_wait()?;
            if status.is_some() || began.elapsed() >= limit || gives_up() {
                return io::Result::Ok(status);
            }
            std::thread::sleep((began.elapsed() / 20).min(Duration::from_millis(50)));
        }
    };
    let status = wait(limit, &is_stopped)?;
    if status.is_none() {
        // Some may have left the group, as under `timeout`.
        let family = family(pid);
        for (signal, patience) in [(Signal::SIGTERM, GRACE), (Signal::SIGKILL, Duration::MAX)] {
            let _ = killpg(Pid::from_raw(pid as i32), signal);
            family.iter().for_each(|&pid| _ = kill(Pid::from_raw(pid as i32), signal));
            wait(patience, &|| false)?;
        }
    }
    match is_stopped() {
        true => Err(ReduceError::Interrupted),
        false => Ok(status.map_or(Exit::TimedOut, Exit::from)),
    }
}

/// A process and its descendants.
fn family(pid: u32) -> Vec<u32> {
    let (mut all, mut next) = (vec![pid], 0);
    while let Some(&parent) = all.get(next) {
        for tid in procfs::thread_ids(parent) {
            let list = procfs::read(parent, &format!("task/{tid}/children"));
            all.extend(String::from_utf8_lossy(&list).split(' ').flat_map(str::parse::<u32>));
        }
        next += 1;
    }
    all
}

/// Shows `look` each event, until it returns true or the command or its time has ended.
pub fn watch(
    mut command: Command,
    limit: Duration,
    stop: &AtomicBool,
    symbols: &Arc<SymbolCache>,
    look: &mut (dyn FnMut(&mut Follower, &Event) -> bool + Send),
) -> Result<(), ReduceError> {
    command.process_group(0);
    let (followed, is_over) = on_own_thread(|| {
        let mut watch = Watch { look, began: Instant::now(), limit, stop, is_over: false };
        (follow(command, Remote::default(), symbols.clone(), &mut [&mut watch]), watch.is_over)
    })?;
    match followed {
        _ if stop.load(Ordering::Relaxed) => Err(ReduceError::Interrupted),
        Err(error) if !is_over => Err(error.into()),
        _ => Ok(()),
    }
}

struct Watch<'a> {
    look: &'a mut (dyn FnMut(&mut Follower, &Event) -> bool + Send),
    began: Instant,
    limit: Duration,
    stop: &'a AtomicBool,
    is_over: bool,
}

impl Listener for Watch<'_> {
    fn wants(&self) -> Wants {
        Wants { runs_code: true, ..Wants::default() }
    }

    fn note(&mut self, follower: &mut Follower, event: &Event) -> io::Result<()> {
        const POLL: Duration = Duration::from_millis(250);
        match event {
            Event::Started | Event::Alarm => {
                self.is_over =
                    self.stop.load(Ordering::Relaxed) || self.began.elapsed() > self.limit;
                follower.tracees.set_alarm(Some(Instant::now() + POLL))?;
            }
            Event::Interrupted => follower.tracees.deliver_interrupt(),
            // What it leaves running, such as a server, is the user's.
            Event::Finished(_) => follower.tracees.release_all(),
            _ => self.is_over = (self.look)(follower, event),
        }
        if self.is_over { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }
}
