//! Keeps a replay from writing anywhere but in its own folder.
//!
//! Flags that name outputs are dropped, but a pass may have a path among its options, or in its
//! code. Landlock, which Linux has had since 5.13, stops those too.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::SigSet;

/// The rights of Landlock's first version to write a file, and to make or remove any kind.
const WRITING: u64 = 1 << 1 | 0x1ff << 4;
const PATH_BENEATH: libc::c_int = 1;

#[repr(C, packed)]
struct PathBeneath {
    allowed: u64,
    folder: libc::c_int,
}

/// The command leaves no core either.
pub fn confine(command: &mut Command, folder: &Path) -> io::Result<()> {
    let folders = [File::open(folder)?, File::open("/dev")?];
    let enter = move || {
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        // The threads that try candidates block all signals.
        SigSet::empty().thread_set_mask()?;
        let handled = WRITING;
        // SAFETY: each pointer is to a live value of the layout and size that the call expects.
        // Where the kernel lacks Landlock, all of them fail and nothing changes.
        unsafe {
            let rules = libc::syscall(libc::SYS_landlock_create_ruleset, &raw const handled, 8, 0);
            for folder in &folders {
                let rule = PathBeneath { allowed: WRITING, folder: folder.as_raw_fd() };
                libc::syscall(libc::SYS_landlock_add_rule, rules, PATH_BENEATH, &raw const rule, 0);
            }
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            libc::syscall(libc::SYS_landlock_restrict_self, rules, 0);
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.env("TMPDIR", folder).pre_exec(enter) };
    Ok(())
}
