//! Holds every thread of a process still.
//!
//! Threads are seized and interrupted, never sent a signal, and a stop at a signal is not waited
//! for, since waiting would consume that signal. So if irdump dies at any point, even by SIGKILL,
//! the kernel alone puts everything back: threads run on, signals arrive, and a process that job
//! control had stopped stays stopped. All the stops of our own child are waited for: the program
//! that we are part of would take one for that child's end.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::errno::Errno;

use super::procfs::{self, Status};
use super::{AttachError, UserRegs, ptrace};
use crate::target::Thread;

/// How long a thread gets to stop. One that sleeps uninterruptibly, on a dead network mount or
/// in a driver, may never do so; but it cannot return to its own code either.
const PATIENCE: Duration = Duration::from_secs(1);

/// The process is held for as long as this lives.
pub struct Tracer {
    release: Option<mpsc::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

/// The threads of a held process.
pub struct StoppedThreads {
    /// Never empty.
    pub threads: Vec<Thread>,
    /// Those of them that are stuck in the kernel. Only their pc and sp are known.
    pub stuck: Vec<u32>,
}

impl Tracer {
    pub fn hold(pid: u32) -> Result<(Self, StoppedThreads), AttachError> {
        let (release, released) = mpsc::channel();
        let (report, reported) = mpsc::channel();
        // ptrace binds a tracee to one thread of ours, whereas any thread may drop the target.
        let trace = move || {
            let mut tracees = Tracees::default();
            let _ = report.send(tracees.stop_all(pid));
            let _ = released.recv();
        };
        let failed = |cause: String| AttachError::Failed { pid, cause };
        let thread =
            std::thread::Builder::new().spawn(trace).map_err(|it| failed(it.to_string()))?;
        let tracer = Self { release: Some(release), thread: Some(thread) };
        Ok((tracer, reported.recv().map_err(|error| failed(error.to_string()))??))
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.release = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// The seized threads by id, each with its state once it has stopped.
#[derive(Default)]
struct Tracees(BTreeMap<u32, Option<Thread>>);

impl Tracees {
    fn stop_all(&mut self, pid: u32) -> Result<StoppedThreads, AttachError> {
        let deadline = Instant::now() + PATIENCE;
        // A thread that is still running may start another, so list them until none is new.
        while self.seize_new(pid)? {
            self.await_stops(pid, deadline.max(Instant::now() + PATIENCE / 10))?;
        }
        let mut all = StoppedThreads { threads: Vec::new(), stuck: Vec::new() };
        for (&tid, stopped) in &self.0 {
            all.threads.push(stopped.clone().unwrap_or_else(|| {
                all.stuck.push(tid);
                let registers = procfs::blocked_registers(tid).unwrap_or_default();
                Thread { tid, registers, thread_pointer: None, signal: None }
            }));
        }
        all.threads.sort_by_key(|thread| (thread.signal.is_none(), thread.tid != pid));
        if all.threads.is_empty() { Err(AttachError::Exited(pid)) } else { Ok(all) }
    }

    fn seize_new(&mut self, pid: u32) -> Result<bool, AttachError> {
        let known = self.0.len();
        for tid in procfs::thread_ids(pid) {
            if self.0.contains_key(&tid) {
                continue;
            }
            match ptrace::seize(tid, 0) {
                Ok(()) => {
                    self.0.insert(tid, None);
                    ptrace::interrupt(tid);
                }
                Err(errno) => match Status::of(tid).filter(|status| !status.exited) {
                    Some(status) => return Err(refusal(pid, &status, errno)),
                    None => continue,
                },
            }
        }
        Ok(self.0.len() > known)
    }

    fn await_stops(&mut self, pid: u32, deadline: Instant) -> Result<(), AttachError> {
        let mut pause = Duration::from_micros(50);
        loop {
            for (&tid, state) in self.0.iter_mut().filter(|(_, state)| state.is_none()) {
                // Every request fails until the thread has stopped.
                if let Some(bytes) = ptrace::user_regs(tid) {
                    let thread = ptrace::thread(tid, &bytes).ok_or(AttachError::Not64Bit(pid))?;
                    if let Some(registers) = UserRegs::of(tid).and_then(UserRegs::restarted) {
                        registers.store(tid);
                    }
                    let arriving = ptrace::arriving_signal(tid);
                    let is_our_child =
                        || Status::of(pid).is_some_and(|it| it.parent == std::process::id());
                    if arriving.is_none() || is_our_child() {
                        ptrace::acknowledge_stop(tid);
                    }
                    // A profiler's tick that happened to arrive just now says nothing.
                    let signal = arriving.filter(|it| it.address.is_some());
                    *state = Some(Thread { signal, ..thread });
                }
            }
            self.0.retain(|&tid, state| {
                state.is_some() || Status::of(tid).is_some_and(|status| !status.exited)
            });
            if self.0.values().all(Option::is_some) || Instant::now() > deadline {
                return Ok(());
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(20));
        }
    }
}

impl Drop for Tracees {
    /// A thread that never stopped cannot be detached; the end of our own thread frees it.
    fn drop(&mut self) {
        for &tid in self.0.keys() {
            ptrace::detach(tid, ptrace::arriving_signal(tid).map_or(0, |signal| signal.number));
        }
    }
}

fn refusal(pid: u32, status: &Status, errno: Errno) -> AttachError {
    let scope = procfs::yama_scope();
    let ours = Status::of(std::process::id());
    let privileged = ours.as_ref().is_some_and(|ours| ours.may_trace_any);
    if let Some((name, tracer)) = status.traced_by() {
        return AttachError::AlreadyTraced { pid, tracer, name };
    }
    let other_user =
        status.uid.filter(|_| !privileged && ours.is_some_and(|it| it.uid != status.uid));
    match (errno, scope) {
        (Errno::ENOSYS, _) => AttachError::Emulated(pid),
        (Errno::EPERM, 3) => AttachError::Disabled(pid),
        (Errno::EPERM, _) if other_user.is_some() => {
            AttachError::OtherUser { pid, uid: other_user.unwrap_or_default() }
        }
        (Errno::EPERM, 1 | 2) if !privileged => AttachError::Yama(pid),
        (Errno::EPERM | Errno::EACCES, _) => AttachError::Refused(pid),
        _ => AttachError::Failed { pid, cause: errno.desc().to_owned() },
    }
}
