//! Hands the command the signals and descriptors that irdump itself was started with.
//!
//! Rust's runtime ignores `SIGPIPE` and reopens closed standard streams before `main`, so those are
//! noted earlier still, when the program or the Python extension is loaded.

#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::sys::signal::{SigSet, Signal};

static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);
static CLOSED_STREAMS: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = note_at_load;

extern "C" fn note_at_load() {
    IGNORED_SIGPIPE.store(is_ignored(libc::SIGPIPE), Relaxed);
    for (stream, closed) in (0..).zip(&CLOSED_STREAMS) {
        closed.store(is_closed(stream), Relaxed);
    }
}

/// Call it before any signal's action is changed. Returns the signals that are ignored.
pub fn pass_to(command: &mut Command) -> SigSet {
    let was_ignored = |&signal: &Signal| {
        is_ignored(signal as i32) && (signal != Signal::SIGPIPE || IGNORED_SIGPIPE.load(Relaxed))
    };
    let ignored: SigSet = Signal::iterator().filter(was_ignored).collect();
    let blocked = SigSet::thread_get_mask().unwrap_or(SigSet::empty());
    let restore = move || {
        // SAFETY: an ignored signal runs no code.
        ignored.iter().for_each(|signal| _ = unsafe { libc::signal(signal as i32, libc::SIG_IGN) });
        Ok(blocked.thread_set_mask()?)
    };
    // SAFETY: `restore` makes only system calls.
    unsafe { command.pre_exec(restore) };

    // irdump's own files must not take their numbers, so they are closed only by the `exec`.
    for (stream, _) in (0..).zip(&CLOSED_STREAMS).filter(|(_, closed)| closed.load(Relaxed)) {
        // SAFETY: the path is a C string, and no descriptor is closed. `open` gives the lowest one.
        unsafe {
            if is_closed(stream) {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
            }
            libc::fcntl(stream, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
    ignored
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn is_closed(descriptor: i32) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::fcntl(descriptor, libc::F_GETFD) < 0 }
}
