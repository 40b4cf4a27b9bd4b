//! Wakes the tracer, which sleeps in `waitpid`, at a given time.
//!
//! The alarm is a child that ends at that time. A signal would need a handler, and the signals of
//! this process are not the library's to handle.

use std::io;
use std::time::Instant;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};

use crate::target::live::ptrace;

/// Dropping it cancels it.
pub struct Alarm(Option<Pid>);

impl Alarm {
    #[allow(unsafe_code)]
    pub fn at(time: Instant) -> io::Result<Self> {
        let wait = time.saturating_duration_since(Instant::now());
        // SAFETY: the child makes only system calls, and never returns.
        unsafe {
            if let ForkResult::Parent { child } = fork()? {
                return Ok(Self(Some(child)));
            }
            let _ = SigSet::all().thread_set_mask();
            libc::prctl(libc::PR_SET_PDEATHSIG, Signal::SIGKILL);
            libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0);
            std::thread::sleep(wait);
            libc::_exit(0)
        }
    }

    /// That of the child, whose death rings it early. Zero once it has rung.
    pub fn pid(&self) -> u32 {
        self.0.map_or(0, |pid| pid.as_raw() as u32)
    }

    /// Whether it is the child that has ended, and been waited for.
    pub fn has_rung(&mut self, ended: u32) -> bool {
        self.0.take_if(|pid| pid.as_raw() as u32 == ended).is_some()
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if let Some(pid) = self.0 {
            ptrace::kill(pid.as_raw() as u32, libc::SIGKILL);
            let _ = waitpid(pid, None);
        }
    }
}
