//! The child as the operating system sees it: its life, its limits and its socket.
//!
//! The parent may be a debugger, which owns its signals and reaps any child that it notices.
//! So nothing here raises or handles a signal, or depends on an exit status.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::socket::{MsgFlags, recv, send};
use nix::unistd::Pid;

use crate::sandbox::Failure;

/// The longest that a transfer blocks, and so how soon limits and interrupts are noticed.
pub const TICK: Duration = Duration::from_millis(20);

const THIS_THREAD: Pid = Pid::from_raw(0);

/// A running child. Dropping it kills the child.
pub struct Child {
    pid: libc::pid_t,
    parent: u32,
    socket: UnixStream,
    /// The one that it is kept on.
    processor: Option<usize>,
    /// Closing this tells the keeper to end the child.
    _lifeline: mpsc::Sender<()>,
}

/// Holds the processors that this thread had.
pub struct Sharing(CpuSet);

impl Drop for Sharing {
    fn drop(&mut self) {
        let _ = sched_setaffinity(THIS_THREAD, &self.0);
    }
}

impl Child {
    /// Runs `program` with no environment, in a process group that Ctrl-C does not reach.
    ///
    /// The kernel kills the child when the *thread* that started it ends, so a thread is kept
    /// for that. It also does the reaping, which is slow for a large child.
    pub fn spawn(program: &File) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        // With these settings the standard library uses `posix_spawn`, and copies no memory.
        let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
        command.arg0("irdump-sandbox").env_clear().process_group(0);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());

        let (started, start) = mpsc::channel();
        let (lifeline, dropped) = mpsc::channel::<()>();
        let keeper = move || {
            let spawned = command.spawn();
            drop(command);
            match spawned {
                Err(error) => drop(started.send(Err(error))),
                Ok(mut child) => {
                    let _ = started.send(Ok(child.id()));
                    let _ = dropped.recv();
                    // If the debugger has reaped it, the pid may be another process's by now.
                    if let Ok(None) = child.try_wait() {
                        let _ = child.kill();
                        let _ = child.wait();
                    }
                }
            }
        };
        // The keeper inherits this mask, and so takes none of the debugger's signals.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let spawned = thread::Builder::new().name("irdump-sandbox".into()).spawn(keeper);
        mask.thread_set_mask()?;
        spawned?;
        let pid = start.recv().map_err(io::Error::other)?? as libc::pid_t;
        Ok(Self { pid, parent: std::process::id(), socket, processor: None, _lifeline: lifeline })
    }

    /// False in a forked copy of us, which must not join in the conversation.
    pub fn is_ours(&self) -> bool {
        self.parent == std::process::id()
    }

    #[cfg(test)]
    pub fn pid(&self) -> libc::pid_t {
        self.pid
    }

    /// Keeps the child and this thread on one processor while the result lives. They only take turns,
    /// and waking another processor for each costs several times as much, most of all in a virtual
    /// machine.
    pub fn share_processor(&mut self) -> Option<Sharing> {
        let (before, processor) = (sched_getaffinity(THIS_THREAD).ok()?, sched_getcpu().ok()?);
        let mut only = CpuSet::new();
        only.set(processor).ok()?;
        if self.processor.replace(processor) != Some(processor) {
            sched_setaffinity(Pid::from_raw(self.pid), &only).ok()?;
        }
        sched_setaffinity(THIS_THREAD, &only).ok().map(|()| Sharing(before))
    }

    /// Sends some of `bytes`, or none after a tick.
    pub fn send(&self, bytes: &[u8]) -> Result<usize, Failure> {
        moved(send(self.socket.as_raw_fd(), bytes, MsgFlags::MSG_NOSIGNAL))
    }

    /// Fills some of `bytes`, or none after a tick.
    pub fn receive(&self, bytes: &mut [u8]) -> Result<usize, Failure> {
        moved(recv(self.socket.as_raw_fd(), bytes, MsgFlags::empty()))
    }

    /// Forbids core dumps, which covers the moment before the child does so itself.
    pub fn forbid_core(&self) -> io::Result<()> {
        self.set_limit(libc::RLIMIT_CORE as _, 0)
    }

    /// Limits the child's private writable memory, which is all that it can map.
    pub fn limit_memory(&self, bytes: u64) -> io::Result<()> {
        self.set_limit(libc::RLIMIT_DATA as _, bytes)
    }

    /// Sets the soft limit, as far as the hard one allows. The filter forbids raising it.
    #[allow(unsafe_code)]
    fn set_limit(&self, resource: libc::c_int, value: u64) -> io::Result<()> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: each pointer is null or points to `limit`.
        unsafe {
            Errno::result(libc::prlimit(self.pid, resource as _, std::ptr::null(), &mut limit))?;
            limit.rlim_cur = value.min(limit.rlim_max);
            Errno::result(libc::prlimit(self.pid, resource as _, &limit, std::ptr::null_mut()))?;
        }
        Ok(())
    }

    /// The processor time that the child has used; zero if it is gone.
    #[allow(unsafe_code)]
    pub fn cpu_time(&self) -> Duration {
        let mut clock = 0;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: both calls only write to the variable that they are given.
        unsafe {
            if libc::clock_getcpuclockid(self.pid, &mut clock) == 0 {
                libc::clock_gettime(clock, &mut time);
            }
        }
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

fn moved(result: nix::Result<usize>) -> Result<usize, Failure> {
    match result {
        Err(Errno::EAGAIN | Errno::EINTR) => Ok(0),
        Ok(0) | Err(_) => Err(Failure::Killed),
        Ok(len) => Ok(len),
    }
}

/// The size of this machine's memory.
#[allow(unsafe_code)]
pub fn physical_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let (pages, size) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    (pages as u64).saturating_mul(size as u64)
}
