//! The end of tracing: a process is killed, or left to run as if it had never been traced.

use std::time::Instant;

use super::detach::{Attachment, detach_all};
use super::{Onward, StopReason, Tracees};
use crate::target::live::ptrace::{self, Resume};

impl Tracees {
    /// Sends a signal to every process.
    pub fn signal_all(&self, signal: i32) {
        self.spaces.keys().for_each(|&pid| ptrace::kill(pid, signal));
    }

    /// Gives the processes that outlive the command until then to end.
    pub fn await_rest(&mut self, until: Instant) -> std::io::Result<()> {
        self.set_alarm(Some(until))?;
        let finished = self.finished.take();
        while !self.spaces.is_empty()
            && !matches!(self.resume(), StopReason::Alarm | StopReason::Finished(_))
        {}
        self.finished = finished;
        Ok(())
    }

    /// Lets go of what the command has left running, such as a compile server.
    pub fn release_all(&mut self) {
        self.deliver_interrupt();
        self.release_where(|_| true);
    }

    /// Takes the breakpoints out of a process and stops tracing it.
    pub fn release(&mut self, pid: u32) {
        self.release_where(|it| it == pid);
    }

    fn release_where(&mut self, is_named: impl Fn(u32) -> bool) {
        // Only we know if its signal is to be dropped.
        if matches!(self.waiting, Some((_, Onward::Signal(_)))) {
            self.continue_waiting();
        }
        for pid in self.spaces.keys().copied().filter(|&pid| is_named(pid)).collect::<Vec<_>>() {
            self.remove_probes(pid, false);
        }
        let threads: Vec<_> = self.attachments().filter(|it| is_named(it.pid)).collect();
        log::debug!("letting go of {} threads", threads.len());
        if !detach_all(&threads, &|tid| self.threads.contains_key(&tid)) {
            log::warn!("a process could not be rid of its breakpoints, and will end with irdump");
        }
        self.threads.retain(|_, tracee| !is_named(tracee.pid));
        self.spaces.retain(|&pid, _| !is_named(pid));
        self.waiting.take_if(|(tid, _)| !self.threads.contains_key(tid));
        self.unseen
            .retain(|&(tid, status)| !libc::WIFSTOPPED(status) || ptrace::stop(tid).is_some());
        self.publish();
    }

    fn attachments(&self) -> impl Iterator<Item = Attachment> {
        self.threads.iter().filter_map(|(&tid, tracee)| {
            let space = self.spaces.get(&tracee.pid)?;
            Some(Attachment {
                tid,
                pid: tracee.pid,
                is_ending: tracee.is_ending,
                mask: tracee.mask.unwrap_or(0),
                patches: space.breakpoints.patches(),
                is_disarmed: space.is_disarmed,
                stub: space.stub,
                syscall_site: space.syscall_site,
                trap_action: space.trap_action,
            })
        })
    }

    /// Leaves with the remote what [`Remote::rescue`](super::Remote::rescue) would have to undo. It
    /// is called after each change to that, and before a new patch is applied.
    pub(super) fn publish(&self) {
        self.remote.publish(|| self.attachments().collect());
    }

    fn kill_all(&mut self) {
        let ended = self.unseen.iter().filter(|(_, status)| !libc::WIFSTOPPED(*status));
        ended.for_each(|(tid, _)| _ = self.spaces.remove(tid));
        self.signal_all(libc::SIGKILL);
        // One that has stopped at its end does not take the signal.
        self.threads.keys().for_each(|&tid| ptrace::resume(tid, Resume::Freely, 0));
        while !self.spaces.is_empty() {
            let Some((tid, status)) = ptrace::wait(true) else { return };
            match libc::WIFSTOPPED(status) {
                true => {
                    ptrace::kill(tid, libc::SIGKILL);
                    ptrace::resume(tid, Resume::Freely, 0);
                }
                false => _ = self.spaces.remove(&tid),
            }
        }
    }
}

impl Drop for Tracees {
    fn drop(&mut self) {
        // Whoever followed it has failed, by an error or a panic.
        if self.remote.is_attached() || self.remote.is_spared() && self.remote.ending().is_none() {
            self.release_all();
            self.remote.await_end();
        }
        self.remote.disconnect();
        self.kill_all();
    }
}
