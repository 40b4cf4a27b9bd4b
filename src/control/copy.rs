//! A copy of a process at one instant, in which its code can be tried again and again.
//!
//! The copy is a fork that never runs. It has one thread, no descriptors, no handlers for faults,
//! nothing of ours in its code, and no way to write to shared memory. The process does not learn of
//! it: it is a grandchild, whose parent ends without a signal. Each [`Trial`] is a fork of the copy
//! under a seccomp filter. A thread of ours traces the copy, so that it ends when we do.

use std::cell::Cell;
use std::io;
use std::sync::mpsc;

use super::inject::{self, SyscallSite};
use super::signals::FAULTS;
use super::{Onward, Tracees, trial_filter};
use crate::target::live::ptrace::{self, Resume, Stopped};
use crate::target::live::{UserRegs, procfs, syscall};
use crate::target::{Addr, PAGE};

const STACK: u64 = 8 << 20;
const GUARD: u64 = 1 << 20;

/// Dropping it ends the copy.
pub struct ProcessCopy(mpsc::Sender<(Job, mpsc::Sender<io::Result<Trial>>)>);

/// What a trial is to run.
pub struct Job {
    /// At most this many bytes, for which `build` is given an address. They start with the code,
    /// which finds the top of a stack just below itself.
    pub size: u64,
    pub build: Box<dyn FnOnce(Addr) -> Vec<u8> + Send>,
}

/// A process that waits to be [followed](super::Subject::Trial), and does nothing until then.
#[derive(Debug)]
pub struct Trial {
    pub(super) pid: u32,
    pub(super) entry: Addr,
}

/// A thread that has stopped, and makes system calls for us.
#[derive(Clone, Copy)]
struct Caller {
    tid: u32,
    site: SyscallSite,
}

impl Tracees {
    /// Copies a process that is held, with the thread `tid` and these changes to its memory.
    pub fn copy(&self, pid: u32, tid: u32, edits: &[(Addr, Vec<u8>)]) -> io::Result<ProcessCopy> {
        let space = self.spaces.get(&pid).ok_or_else(gone)?;
        let site = space.syscall_site.ok_or_else(|| io::Error::other("it has no system calls"))?;
        let owed = match (self.waiting.filter(|it| it.0 == tid), ptrace::stop(tid)) {
            (Some((_, Onward::Signal(signal))), Some(Stopped::Signal(_))) => signal,
            (Some((_, Onward::PastBreakpoint(_))), _) => 0,
            (_, Some(stop)) if stop.is_interrupt() => 0,
            _ => return Err(io::Error::other("its thread was ending, or could not be stopped")),
        };
        let copy = inject::before_signal(tid, owed, || Caller { tid, site }.fork_orphan())?;
        let own_code = [space.breakpoints.replaced(), space.probes.replaced.clone()];
        let mut own_code = own_code.iter().flat_map(|it| it.iter());
        let mut prepare = || {
            own_code.try_for_each(|(&at, &byte)| copy.write(at, &[byte]))?;
            edits.iter().try_for_each(|(at, bytes)| copy.write(*at, bytes))?;
            copy.isolate()?;
            copy.park()
        };
        prepare().inspect_err(|_| copy.end())?;
        ProcessCopy::keep(copy)
    }
}

impl ProcessCopy {
    fn keep(copy: Caller) -> io::Result<Self> {
        const OPTIONS: i32 =
            libc::PTRACE_O_EXITKILL | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACESYSGOOD;
        let (jobs, queue) = mpsc::channel::<(Job, mpsc::Sender<_>)>();
        let (seized, answer) = mpsc::channel();
        let keeper = move || {
            let result = ptrace::seize(copy.tid, OPTIONS);
            let _ = seized.send(result);
            if result.is_ok() && ptrace::interrupt(copy.tid) {
                ptrace::await_stop(copy.tid);
                queue.into_iter().for_each(|(job, reply)| _ = reply.send(copy.fork_trial(job)));
                copy.end();
            }
        };
        let start = || {
            std::thread::Builder::new().name("irdump-copy".into()).spawn(keeper)?;
            Ok(answer.recv().map_err(io::Error::other)??)
        };
        let kill = |_: &io::Error| ptrace::kill(copy.tid, libc::SIGKILL);
        start().inspect_err(kill).map(|()| Self(jobs))
    }

    /// It may be called from several threads.
    pub fn trial(&self, job: Job) -> io::Result<Trial> {
        let (reply, answer) = mpsc::channel();
        self.0.send((job, reply)).map_err(|_| gone())?;
        answer.recv().map_err(|_| gone())?
    }
}

fn gone() -> io::Error {
    io::Error::other("the copy of the process has ended")
}

fn checked(result: Option<i64>) -> io::Result<u64> {
    let result = result.ok_or_else(gone)?;
    u64::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result as i32))
}

impl Caller {
    fn call(self, number: u64, arguments: &[u64]) -> io::Result<u64> {
        checked(self.site.call(self.tid, number, arguments))
    }

    fn write(self, at: Addr, bytes: &[u8]) -> io::Result<()> {
        ptrace::write(self.tid, at, bytes).ok_or_else(gone)
    }

    fn map(self, size: u64, protection: i32) -> io::Result<Addr> {
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64;
        self.call(syscall::MMAP, &[0, size, protection as u64, flags, u64::MAX, 0]).map(Addr)
    }

    /// The child, which blocks all signals, and its id as its parent knows it.
    fn fork(self, exit_signal: i32) -> io::Result<(Self, u64)> {
        let child = Cell::new(None);
        let note = |stop| {
            if let Stopped::Event(event @ (libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_CLONE)) =
                stop
            {
                child.set(ptrace::event_id(self.tid, event));
            }
        };
        let arguments = [exit_signal as u64, 0, 0, 0, 0];
        let id = checked(self.site.call_noting(self.tid, syscall::CLONE, &arguments, &note))?;
        let tid = child.get().ok_or_else(gone)?;
        ptrace::await_stop(tid).ok_or_else(gone)?;
        ptrace::acknowledge_stop(tid);
        Ok((Self { tid, ..self }, id))
    }

    fn fork_orphan(self) -> io::Result<Self> {
        let (child, id) = self.fork(0)?;
        let grandchild = child.fork(0);
        child.end();
        if let Err(error) = self.call(syscall::WAIT4, &[id, 0, libc::__WALL as u64, 0]) {
            log::debug!("process {} is left as a zombie: {error}", child.tid);
        }
        Ok(grandchild?.0)
    }

    fn end(self) {
        ptrace::kill(self.tid, libc::SIGKILL);
        while ptrace::await_stop(self.tid).is_some() {
            ptrace::resume(self.tid, Resume::Freely, 0);
        }
        ptrace::has_ended(self.tid, true);
    }

    /// Cuts its ties to the process's files, terminal, shared memory and crash handlers.
    fn isolate(self) -> io::Result<()> {
        for entry in std::fs::read_dir(procfs::path(self.tid, "fd"))?.collect::<Vec<_>>() {
            let number = entry?.file_name().to_string_lossy().parse().map_err(io::Error::other)?;
            // It is closed even if that fails.
            self.site.call(self.tid, syscall::CLOSE, &[number]).ok_or_else(gone)?;
        }
        self.call(syscall::SETSID, &[])?;
        for line in std::fs::read(procfs::path(self.tid, "maps"))?.split(|&byte| byte == b'\n') {
            let line = String::from_utf8_lossy(line);
            if let [start, end, rights, ..] = line.split(['-', ' ']).collect::<Vec<_>>()[..]
                && line.split(' ').nth(1).is_some_and(|all| all.ends_with('s'))
                && rights.contains('w')
            {
                let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).unwrap_or(0));
                self.call(syscall::MPROTECT, &[start, end - start, libc::PROT_READ as u64])?;
            }
        }
        let zeros = self.map(PAGE, libc::PROT_READ | libc::PROT_WRITE)?;
        for signal in FAULTS {
            self.call(syscall::RT_SIGACTION, &[signal as u64, zeros.0, 0, 8])?;
        }
        // As a handler, 1 is SIG_IGN, which has the trials reaped. As a limit, it stops piped cores too.
        let one = zeros + 64;
        self.write(one, &[1])?;
        self.call(syscall::RT_SIGACTION, &[libc::SIGCHLD as u64, one.0, 0, 8])?;
        self.write(one + 8, &[1])?;
        let limit = |at: Addr| self.call(syscall::SETRLIMIT, &[libc::RLIMIT_CORE as u64, at.0]);
        limit(one).or_else(|_| limit(zeros)).map(drop)
    }

    /// Lets it go, to sleep until another thread of ours takes it.
    fn park(self) -> io::Result<()> {
        // Yama lets only an ancestor do so unasked. Without Yama this fails.
        let _ =
            self.call(syscall::PRCTL, &[libc::PR_SET_PTRACER as u64, std::process::id().into()]);
        let registers = UserRegs::of(self.tid).ok_or_else(gone)?;
        registers.with_system_call(syscall::PAUSE, &[]).with_pc(self.site.0).store(self.tid);
        ptrace::set_signal_mask(self.tid, u64::MAX);
        if ptrace::detach(self.tid, 0) { Ok(()) } else { Err(gone()) }
    }

    fn fork_trial(self, job: Job) -> io::Result<Trial> {
        let (child, id) = self.fork(libc::SIGCHLD)?;
        let prepare = || {
            let all = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
            let filter = trial_filter::filter(id).map_err(io::Error::other)?;
            let size = job.size.next_multiple_of(PAGE);
            let guard = child.map(GUARD + STACK + size + PAGE + filter.len() as u64, all)?;
            let (entry, data) = (guard + GUARD + STACK, libc::PROT_READ | libc::PROT_WRITE);
            child.call(syscall::MPROTECT, &[guard.0, GUARD, 0])?;
            child.call(syscall::MPROTECT, &[guard.0 + GUARD, STACK, data as u64])?;
            let (header, rules) = (entry + size, entry + size + 16);
            let program = [filter.len() as u64 / 8, rules.0].map(u64::to_le_bytes).concat();
            let parts = [(entry, &(job.build)(entry)[..]), (header, &program), (rules, &filter)];
            if !ptrace::write_data(child.tid, &parts) {
                return Err(gone());
            }
            child.call(syscall::PRCTL, &[libc::PR_SET_NO_NEW_PRIVS as u64, 1, 0, 0, 0])?;
            let mode = libc::SECCOMP_MODE_FILTER.into();
            child.call(syscall::PRCTL, &[libc::PR_SET_SECCOMP as u64, mode, header.0])?;
            child.park().map(|()| Trial { pid: child.tid, entry })
        };
        prepare().inspect_err(|_| child.end())
    }
}
