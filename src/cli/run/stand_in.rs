//! irdump in the place of its command. Whoever started it sends it the signals that are meant for
//! the command, and learns from its end how the command ended.
//!
//! That holds even if irdump fails. A panic and a failed allocation both abort, so every failure is
//! a signal, whose handler lets the command go and waits for it.

#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::{FAILED, TIMED_OUT, inherited};
use crate::api::{Ending, Remote, Rescue};

/// Those that would end, stop or continue irdump.
const PASSED_ON: [Signal; 9] = {
    use Signal::*;
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT]
};

/// Those that tell of its own failure, unless another process sends them.
const FAILURES: [Signal; 6] = {
    use Signal::*;
    [SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGXCPU]
};

static STAND_IN: OnceLock<StandIn> = OnceLock::new();

struct StandIn {
    /// Our children have the handlers too, until they start a program.
    pid: u32,
    remote: Remote,
    /// As irdump was started.
    ignored: SigSet,
}

/// Takes over this process's signals for good.
pub fn stand_in_for(command: &mut Command) -> Remote {
    let ignored = inherited::pass_to(command);
    let new = || StandIn { pid: std::process::id(), remote: Remote::default(), ignored };
    let remote = STAND_IN.get_or_init(new).remote.clone();
    remote.share_stops();

    PASSED_ON.into_iter().for_each(|it| set_action(it, SigHandler::SigAction(pass_on)));
    FAILURES.into_iter().for_each(|it| set_action(it, SigHandler::SigAction(on_failure)));
    // A write then fails with an error. Unlike ignoring, a handler is not passed to replays.
    extern "C" fn do_nothing(_: libc::c_int) {}
    set_action(Signal::SIGXFSZ, SigHandler::Handler(do_nothing));
    set_action(Signal::SIGPIPE, SigHandler::SigIgn);
    // While it is ignored, the kernel keeps no child's status.
    set_action(Signal::SIGCHLD, SigHandler::SigDfl);
    if let Err(errno) = PASSED_ON.into_iter().chain(FAILURES).collect::<SigSet>().thread_unblock() {
        log::warn!("signals that are blocked will not be passed on: {errno}");
    }
    let say_where = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        say_where(panic);
        std::process::abort()
    }));
    remote
}

/// For work that runs many commands: Ctrl-C and its like cancel it, and are passed to none of them.
pub fn cancel_on_signals() -> Remote {
    let ignored = inherited::pass_to(&mut Command::new(""));
    let new = || StandIn { pid: std::process::id(), remote: Remote::default(), ignored };
    let remote = STAND_IN.get_or_init(new).remote.clone();
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM] {
        set_action(signal, SigHandler::SigAction(pass_on));
    }
    set_action(Signal::SIGCHLD, SigHandler::SigDfl);
    remote
}

/// How the command has ended, if it has started and ended.
pub fn ending() -> Option<Ending> {
    STAND_IN.get()?.remote.ending()
}

/// Gives irdump's exit status, or dies of the signal that the command died of.
pub fn end_as(Ending { status, timed_out }: Ending) -> u8 {
    match status.signal() {
        _ if timed_out => TIMED_OUT,
        Some(signal) => die_of(signal),
        None => status.code().map_or(FAILED, |code| code as u8),
    }
}

/// Leaves no core. It returns only in the first process of a container, which its own signals do not
/// end, and gives the status that a shell would show.
fn die_of(signal: i32) -> u8 {
    // SAFETY: the call takes no pointers. Unlike a limit of zero, it also holds for piped cores.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    take_default_action(signal);
    128 + signal as u8
}

fn take_default_action(signal: i32) {
    // SAFETY: `only` is initialised before it is read, and the default action runs no code of ours.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        let mut only = std::mem::zeroed();
        libc::sigemptyset(&raw mut only);
        libc::sigaddset(&raw mut only, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, std::ptr::null_mut());
        libc::raise(signal);
    }
}

fn set_action(signal: Signal, handler: SigHandler) {
    // Only a fault may be for lack of stack, and the spare stack is small.
    let stack = if signal == Signal::SIGSEGV { SaFlags::SA_ONSTACK } else { SaFlags::empty() };
    let action = SigAction::new(handler, SaFlags::SA_RESTART | stack, SigSet::empty());
    // SAFETY: the handlers here use only atomics and system calls. It fails only for SIGKILL and SIGSTOP.
    let _ = unsafe { sigaction(signal, &action) };
}

/// Sends a signal on to the command. Once that has ended, it cuts short what irdump still has to do.
extern "C" fn pass_on(number: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let (Some(StandIn { remote, ignored, .. }), Ok(signal)) =
        (STAND_IN.get(), Signal::try_from(number))
    else {
        return;
    };
    let errno = nix::errno::Errno::last_raw();
    // The terminal sends its keys' signals to the command too.
    // SAFETY: the kernel passes a valid `siginfo_t` to a handler that asked for one.
    let is_typed = unsafe { (*info).si_code } == libc::SI_KERNEL
        && matches!(signal, Signal::SIGINT | Signal::SIGQUIT | Signal::SIGTSTP);
    match signal {
        _ if ignored.contains(signal) && !remote.is_running() => {}
        Signal::SIGTSTP | Signal::SIGCONT if remote.is_attached() => {}
        _ if remote.is_attached() && remote.is_running() => remote.let_go(),
        Signal::SIGTSTP if remote.may_stop() => {
            take_default_action(number);
            set_action(signal, SigHandler::SigAction(pass_on));
        }
        Signal::SIGTSTP | Signal::SIGCONT if !remote.is_running() => {}
        _ if !remote.is_running() => remote.cancel(),
        _ if is_typed => {}
        _ => remote.signal(number),
    }
    nix::errno::Errno::set_raw(errno);
}

extern "C" fn on_failure(number: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which names a sender if its code is not positive.
    let sender = unsafe { ((*info).si_code <= 0).then(|| (*info).si_pid() as u32) };
    let is_sent = number != libc::SIGXCPU && sender.is_some_and(|it| it != std::process::id());
    let status = match STAND_IN.get().filter(|it| it.pid == std::process::id()) {
        Some(StandIn { remote, .. }) if is_sent && remote.is_running() => {
            if remote.is_attached() {
                return remote.let_go();
            }
            return remote.signal(number);
        }
        Some(StandIn { remote, pid, .. }) if !is_sent => rescue(remote, *pid, number),
        _ => Some(die_of(number)),
    };
    let Some(status) = status else { return };
    // SAFETY: the call takes no pointers.
    unsafe { libc::_exit(status.into()) }
}

/// Gives irdump's exit status, or `None` if this has to wait for the signal to come again.
fn rescue(remote: &Remote, pid: u32, signal: i32) -> Option<u8> {
    static SAID: OnceLock<()> = OnceLock::new();
    SAID.get_or_init(|| {
        let cause = match signal {
            libc::SIGXCPU => "it has used up its processor time",
            libc::SIGABRT => "see above",
            _ => Signal::try_from(signal).map_or("a signal", Signal::as_str),
        };
        let outcome = "); the command finishes without it, and its report or trace may be missing or incomplete\n";
        for text in ["irdump: error: irdump itself has failed (", cause, outcome] {
            // Rust's own stream has a lock, which the thread that failed may hold.
            // SAFETY: the kernel reads the bytes of `text`.
            unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
        }
    });
    loop {
        match remote.rescue() {
            Rescue::Done(ending) => return Some(ending.map_or(FAILED, end_as)),
            Rescue::NotNow => return None,
            Rescue::Elsewhere { tracer } => {
                // SAFETY: the call takes no pointers.
                unsafe { libc::syscall(libc::SYS_tgkill, pid, tracer, libc::SIGABRT) };
            }
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
