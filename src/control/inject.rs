//! Has a stopped thread make a system call for us, and then puts it back as it was.
//!
//! Nothing here allocates, and if the thread is killed meanwhile, that news is left for whoever waits for it.

use nix::sys::signal::{SigSet, SigmaskHow};

use crate::target::live::UserRegs;
use crate::target::live::ptrace::{self, Resume, Stopped};
use crate::target::{Addr, Image, Module};

/// The address of a `syscall` instruction in a process.
#[derive(Clone, Copy)]
pub struct SyscallSite(pub(super) Addr);

impl SyscallSite {
    /// Within the module that holds `at`, which must never be unloaded.
    pub fn find(modules: &[Module], at: Addr) -> Option<Self> {
        let module = modules.iter().find(|module| module.range.contains(&at))?;
        let bytes = module.file.as_ref().ok()?.bytes();
        let code = *Image::from_file(bytes)?.loads.iter().find(|load| load.executable)?;
        let bytes = bytes.get(code.offset.0 as usize..)?.get(..code.file_size as usize)?;
        let offset = memchr::memmem::find(bytes, &[0x0f, 0x05])?;
        Some(Self(code.start(module.bias) + offset as u64))
    }

    /// The call's result, or `None` if the thread has been killed. The thread must have stopped at a
    /// signal, which is dropped, or at an interrupt. Afterwards it has stopped at an interrupt.
    pub fn call(self, tid: u32, number: u64, arguments: &[u64]) -> Option<i64> {
        self.call_noting(tid, number, arguments, &|_| {})
    }

    /// The same, and `note` is told of each stop within the call.
    pub fn call_noting(
        self,
        tid: u32,
        number: u64,
        arguments: &[u64],
        note: &dyn Fn(Stopped),
    ) -> Option<i64> {
        let is_at_call = |stop| {
            note(stop);
            matches!(stop, Stopped::SystemCall)
        };
        let saved = UserRegs::of(tid)?;
        with_signals_held(tid, || {
            saved.with_system_call(number, arguments).with_pc(self.0).store(tid);
            // It stops as the call begins, and as it ends.
            run_until(tid, Resume::ToSystemCall, is_at_call)?;
            run_until(tid, Resume::ToSystemCall, is_at_call)?;
            let result = UserRegs::of(tid)?.result();
            // Only from there does the kernel restart a call that the thread itself was in.
            ptrace::interrupt(tid);
            run_until(tid, Resume::Freely, Stopped::is_interrupt)?;
            saved.store(tid);
            Some(result)
        })
    }
}

/// Puts the signal that a thread has stopped at back in its queue, so that it can run for us.
pub fn postpone(tid: u32, signal: i32) {
    with_signals_held(tid, || {
        ptrace::interrupt(tid);
        // The kernel queues anew a signal that has been blocked meanwhile.
        deliver_and_run(tid, signal, Resume::Freely, Stopped::is_interrupt)
    });
}

/// Lets `work` use a thread that has stopped at `signal`, and then has it stop at that again. Zero
/// stands for none.
pub fn before_signal<T>(tid: u32, signal: i32, work: impl FnOnce() -> T) -> T {
    if signal == 0 {
        return work();
    }
    postpone(tid, signal);
    let result = work();
    with_signals_held(tid, || {
        ptrace::set_signal_mask(tid, !(1 << (signal - 1)));
        run_until(
            tid,
            Resume::Freely,
            |it| matches!(it, Stopped::Signal(it) if it.number == signal),
        )
    });
    result
}

/// Runs `work` while neither the thread nor we can take a signal.
pub fn with_signals_held<T>(tid: u32, work: impl FnOnce() -> Option<T>) -> Option<T> {
    let its = ptrace::signal_mask(tid)?;
    let ours = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).ok()?;
    ptrace::set_signal_mask(tid, u64::MAX);
    let result = work();
    ptrace::set_signal_mask(tid, its);
    // It cannot fail with a mask that was just read.
    let _ = ours.thread_set_mask();
    result
}

/// Resumes a thread until it makes the wanted stop. `None` if it is ending instead.
pub fn run_until(tid: u32, how: Resume, is_wanted: impl Fn(Stopped) -> bool) -> Option<Stopped> {
    deliver_and_run(tid, 0, how, is_wanted)
}

fn deliver_and_run(
    tid: u32,
    mut owed: i32,
    how: Resume,
    is_wanted: impl Fn(Stopped) -> bool,
) -> Option<Stopped> {
    loop {
        ptrace::resume(tid, how, owed);
        owed = match ptrace::await_stop(tid)? {
            Stopped::Event(libc::PTRACE_EVENT_EXIT) => return None,
            stop if is_wanted(stop) => {
                ptrace::acknowledge_stop(tid);
                return Some(stop);
            }
            Stopped::Signal(signal) => signal.number,
            _ => 0,
        };
    }
}
