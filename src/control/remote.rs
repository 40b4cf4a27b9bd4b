//! How other threads, and signal handlers, reach a command that is being followed.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, raise};

use super::detach::{Attachment, detach_all};
use crate::target::live::ptrace::{self, Resume};

/// A handle on a command that is being run. Its methods may be called from a signal handler.
#[derive(Clone, Default)]
pub struct Remote(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Zero unless the command is running.
    pid: AtomicU32,
    is_cancelled: AtomicBool,
    /// Whether it was running already, and the child whose end then ends the following.
    is_attached: AtomicBool,
    waker: AtomicU32,
    /// Set if the command is to finish even if we fail; with the time that it then has, if limited.
    spared_until: OnceLock<Option<Instant>>,
    /// The thread that traces the command, while one does.
    tracer: AtomicU32,
    /// Locked only for a swap, during which nothing can fail.
    attachments: Mutex<Vec<Attachment>>,
    ending: Mutex<Option<Ending>>,
    /// Whether this process stops when job control stops the command.
    shares_stops: AtomicBool,
    is_asked_to_stop: AtomicBool,
    is_stopped: AtomicBool,
}

/// How a command has ended.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub status: ExitStatus,
    pub timed_out: bool,
}

/// What came of [`Remote::rescue`].
pub(crate) enum Rescue {
    /// Nothing is traced or running any more. `None` if the command never started.
    Done(Option<Ending>),
    /// Only this other thread can do it.
    Elsewhere { tracer: u32 },
    /// The calling thread was interrupted in an update, which it has to finish first.
    NotNow,
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Remote").field("pid", &self.0.pid).finish_non_exhaustive()
    }
}

impl Remote {
    /// Sends the command a signal, if it is running.
    pub fn signal(&self, signal: i32) {
        match self.0.pid.load(SeqCst) {
            0 => {}
            pid => ptrace::kill(pid, signal),
        }
    }

    /// Cuts short the work that follows the command's end, such as reducing, and keeps what is done.
    /// It does nothing while the command runs.
    pub fn cancel(&self) {
        self.0.is_cancelled.fetch_or(!self.is_running(), SeqCst);
    }

    /// Ends the following of a process that was attached to, and leaves it running.
    pub fn let_go(&self) {
        match self.0.waker.swap(0, SeqCst) {
            0 => {}
            pid => ptrace::kill(pid, libc::SIGKILL),
        }
    }

    /// Has another thread call `then` once nothing that the process does can be missed.
    pub(crate) fn when_attached(
        &self,
        then: impl FnOnce() + Send + 'static,
    ) -> std::io::Result<()> {
        let shared = Arc::downgrade(&self.0);
        let wait = move || {
            while let Some(waker) = shared.upgrade().map(|it| it.waker.load(SeqCst)) {
                if waker != 0 {
                    return then();
                }
                std::thread::sleep(Duration::from_millis(2));
            }
        };
        std::thread::Builder::new().spawn(wait).map(drop)
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.0.is_attached.load(SeqCst)
    }

    pub(super) fn wake_by(&self, child: u32) {
        self.0.waker.store(child, SeqCst);
        self.0.is_attached.store(true, SeqCst);
    }

    pub(crate) fn cancelled(&self) -> &AtomicBool {
        &self.0.is_cancelled
    }

    pub(crate) fn is_running(&self) -> bool {
        self.0.pid.load(SeqCst) != 0
    }

    /// If following the command fails, it is to be let go and to finish, within `timeout` from now.
    /// Without this it is killed.
    pub(crate) fn spare(&self, timeout: Option<Duration>) {
        self.0.spared_until.get_or_init(|| Instant::now().checked_add(timeout?));
    }

    /// `None` until the command's own process has ended.
    pub(crate) fn ending(&self) -> Option<Ending> {
        *self.0.ending.try_lock().ok()?
    }

    /// For when this process has failed: lets go of the command, and waits for its end. It allocates
    /// nothing. Once it is done, the command cannot be followed any further.
    pub(crate) fn rescue(&self) -> Rescue {
        let tracer = self.0.tracer.load(SeqCst);
        if tracer != 0 {
            if tracer != nix::unistd::gettid().as_raw() as u32 {
                return Rescue::Elsewhere { tracer };
            }
            let Ok(threads) = self.0.attachments.try_lock() else { return Rescue::NotNow };
            detach_all(&threads, &|tid| threads.iter().any(|thread| thread.tid == tid));
            self.await_end();
        }
        Rescue::Done(self.ending())
    }

    /// Waits for a command that has been let go, and ends it when its time is up.
    pub(super) fn await_end(&self) {
        const GRACE: Duration = Duration::from_secs(1);
        // From now on it stops and continues without us.
        self.0.is_stopped.store(true, SeqCst);
        let mut next = self.deadline().map(|at| (at, libc::SIGTERM));
        while self.is_running() && !self.is_attached() {
            match ptrace::wait(next.is_none()) {
                // It could not be let go.
                Some((tid, status)) if libc::WIFSTOPPED(status) => {
                    ptrace::kill(tid, libc::SIGKILL);
                    ptrace::resume(tid, Resume::Freely, 0);
                }
                Some((tid, status)) => self.note_end(tid, status),
                None if next.is_none() => return,
                None => std::thread::sleep(Duration::from_millis(10)),
            }
            if let Some((_, signal)) = next.take_if(|(at, _)| *at <= Instant::now()) {
                self.signal(signal);
                next = (signal == libc::SIGTERM).then(|| (Instant::now() + GRACE, libc::SIGKILL));
            }
        }
    }

    /// Has this process send itself `SIGTSTP` once job control has stopped the command.
    pub(crate) fn share_stops(&self) {
        self.0.shares_stops.store(true, SeqCst);
    }

    /// For a handler of `SIGTSTP`: whether this process may stop now. If not, it gets the signal again
    /// when the command has stopped.
    pub(crate) fn may_stop(&self) -> bool {
        let may_stop = !self.is_running() || self.0.is_stopped.load(SeqCst);
        self.0.is_asked_to_stop.store(!may_stop, SeqCst);
        may_stop
    }

    /// Notes the signal that has stopped the command, or that it goes on. Returns whether this process
    /// is to stop too. Whoever sends the command alone `SIGSTOP` will continue it alone.
    pub(super) fn note_job_stop(&self, signal: Option<i32>) -> bool {
        let follows = self.0.shares_stops.load(SeqCst)
            && !self.is_attached()
            && signal.is_some_and(|it| it == libc::SIGTSTP || self.0.is_asked_to_stop.load(SeqCst));
        self.0.is_stopped.store(signal.is_some() && !follows, SeqCst);
        follows
    }

    pub(super) fn stop_irdump(&self) {
        self.0.is_stopped.store(true, SeqCst);
        if let Err(errno) = raise(Signal::SIGTSTP) {
            log::warn!("cannot stop along with the command: {errno}");
        }
    }

    /// On the thread that traces it.
    pub(super) fn connect(&self, pid: u32) {
        *self.0.ending.lock().unwrap_or_else(PoisonError::into_inner) = None;
        self.0.pid.store(pid, SeqCst);
        self.0.tracer.store(nix::unistd::gettid().as_raw() as u32, SeqCst);
    }

    pub(super) fn disconnect(&self) {
        self.0.pid.store(0, SeqCst);
        self.0.tracer.store(0, SeqCst);
        self.0.waker.store(0, SeqCst);
    }

    /// Notes the `waitpid` status with which any thread has ended.
    pub(super) fn note_end(&self, tid: u32, status: i32) {
        if tid == self.0.pid.load(SeqCst) {
            let timed_out = self.deadline().is_some_and(|at| at <= Instant::now());
            let ending = Ending { status: ExitStatus::from_raw(status), timed_out };
            *self.0.ending.lock().unwrap_or_else(PoisonError::into_inner) = Some(ending);
            self.0.pid.store(0, SeqCst);
        }
    }

    pub(super) fn is_spared(&self) -> bool {
        self.0.spared_until.get().is_some()
    }

    pub(super) fn publish(&self, attachments: impl FnOnce() -> Vec<Attachment>) {
        if self.is_spared() {
            let mut other = attachments();
            let lock = self.0.attachments.lock();
            std::mem::swap(&mut *lock.unwrap_or_else(PoisonError::into_inner), &mut other);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        *self.0.spared_until.get()?
    }
}
