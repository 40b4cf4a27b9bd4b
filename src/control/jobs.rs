//! Job control, for an irdump that stands in for its command in a shell.
//!
//! A tracee gets a signal only through its tracer. If Ctrl-Z stopped irdump at once, the command's
//! handler would run after `fg`, and stop it for good. So irdump stops last.

use std::time::{Duration, Instant};

use nix::unistd::{Pid, getpgid};

use super::{PATIENCE, Tracee, Tracees};

impl Tracees {
    /// Notes whether job control has stopped a thread, and by which signal.
    pub(super) fn note_job_stop(&mut self, tid: u32, signal: Option<i32>) {
        let Some(tracee) = self.threads.get_mut(&tid) else { return };
        let has_changed =
            std::mem::replace(&mut tracee.is_stopped, signal.is_some()) != signal.is_some();
        if has_changed && tracee.pid == self.root {
            let follows = self.remote.note_job_stop(signal);
            self.stops_by = follows.then(|| Instant::now() + PATIENCE);
        }
    }

    /// If irdump is due to stop, the next stop of the job's other threads. Once they have all
    /// stopped, or have had their time, irdump stops here until it is continued.
    pub(super) fn stop_with_job(&mut self) -> Option<(u32, i32)> {
        while let Some(deadline) = self.stops_by {
            if let Some(stop) = self.wait(false) {
                return Some(stop);
            }
            let group = |pid: u32| getpgid(Some(Pid::from_raw(pid as i32)));
            let is_done =
                |it: &Tracee| it.is_stopped || it.is_ending || group(it.pid) != group(self.root);
            if Instant::now() > deadline || self.threads.values().all(is_done) {
                self.stops_by = None;
                self.remote.stop_irdump();
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        None
    }
}
