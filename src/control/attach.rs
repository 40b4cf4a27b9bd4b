//! Follows a process that is running already.

use std::process::Command;
use std::time::{Duration, Instant};

use nix::errno::Errno;

use super::alarm::Alarm;
use super::copy::Trial;
use super::sigtrap::TrapAction;
use super::spawn::{OPTIONS, refusal};
use super::{LaunchError, Remote, Tracee, Tracees, is_interrupt};
use crate::target::Arch;
use crate::target::live::procfs::{self, Status};
use crate::target::live::{ARCH, UserRegs, ptrace};

/// What is to be followed.
#[derive(Debug)]
pub enum Subject {
    Command(Command),
    /// It is followed until it ends or [`Remote::let_go`] is called, and is never killed.
    Process(u32),
    Trial(Trial),
}

impl From<Command> for Subject {
    fn from(command: Command) -> Self {
        Self::Command(command)
    }
}

impl Tracees {
    /// Starts to follow `subject`, which `remote` can then reach from other threads.
    pub fn start(subject: Subject, remote: Remote) -> Result<Self, LaunchError> {
        const NEVER: Duration = Duration::from_secs(1 << 32);
        match subject {
            Subject::Command(command) => Self::launch(command, remote),
            Subject::Process(pid) => {
                let waker = Alarm::at(Instant::now() + NEVER)?;
                remote.wake_by(0);
                let mut tracees = Self::seize(pid, OPTIONS & !libc::PTRACE_O_EXITKILL, remote)?;
                tracees.take_over()?;
                tracees.remote.wake_by(waker.pid());
                tracees.waker = Some(waker);
                Ok(tracees)
            }
            Subject::Trial(Trial { pid, entry }) => {
                let kill = |_: &_| ptrace::kill(pid, libc::SIGKILL);
                let mut tracees = Self::seize(pid, OPTIONS, remote).inspect_err(kill)?;
                let registers = UserRegs::of(tracees.take_over()?);
                registers.inspect(|it| it.with_system_call(0, &[]).with_pc(entry).store(pid));
                ptrace::set_signal_mask(pid, 0);
                tracees.threads.entry(pid).and_modify(|it| it.mask = Some(0));
                Ok(tracees)
            }
        }
    }

    /// Whether the following has ended though the process runs on.
    pub fn is_let_go(&self) -> bool {
        self.remote.is_attached() && self.finished.is_some() && self.remote.ending().is_none()
    }

    fn seize(pid: u32, options: i32, remote: Remote) -> Result<Self, LaunchError> {
        if ARCH != Arch::X86_64 {
            return Err(LaunchError::Unsupported);
        }
        if Status::of(pid).is_none_or(|it| it.exited || it.process != pid) {
            return Err(LaunchError::NoProcess(pid));
        }
        ptrace::seize(pid, options).map_err(|errno| match refusal(pid, errno) {
            LaunchError::AlreadyTraced(name, tracer) => LaunchError::Taken(pid, name, tracer),
            LaunchError::Forbidden if errno == Errno::EPERM => LaunchError::NotOurs(pid),
            other => other,
        })?;
        let mut tracees = Self::new(pid, remote);
        // A thread that cannot be seized has ended, or was made by one that had been.
        loop {
            let new = procfs::thread_ids(pid).filter(|tid| !tracees.threads.contains_key(tid));
            let seized: Vec<_> = new.filter(|&tid| ptrace::seize(tid, options).is_ok()).collect();
            if seized.is_empty() {
                tracees.publish();
                return Ok(tracees);
            }
            tracees.threads.extend(seized.into_iter().map(|tid| (tid, Tracee::of(pid))));
        }
    }

    /// Does for the root what is done after an `exec`. Returns the thread that waits.
    fn take_over(&mut self) -> Result<u32, LaunchError> {
        let pid = self.root;
        self.stop_all(pid);
        let index = self.unseen.iter().position(|&(_, status)| is_interrupt(status));
        let stop = index.and_then(|index| self.unseen.remove(index));
        let (tid, status) = stop.ok_or(LaunchError::NotStopping(pid))?;
        self.look_at(tid, status);
        self.spaces.entry(pid).or_default().trap_action = TrapAction::inherited(tid);
        self.loading = Some(pid);
        self.reload(pid, self.thread(pid, tid).ok_or(LaunchError::NoProcess(pid))?, true);
        Ok(tid)
    }
}
