//! Starts a command so that it is traced from its first instruction.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::unistd::{ForkResult, fork};

use crate::escape::printable;
use crate::target::Arch;
use crate::target::live::procfs::{self, Status};
use crate::target::live::ptrace::{self, Resume};

pub(super) const OPTIONS: i32 = libc::PTRACE_O_EXITKILL
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEEXIT
    | libc::PTRACE_O_TRACESYSGOOD;

/// Why a command was not started.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot run {0}: not found; check its spelling and PATH, and a script's #! line")]
    NotFound(String),
    #[error("cannot run {program}: {cause}")]
    NotExecutable { program: String, cause: io::Error },
    #[error("only x86-64 programs can be followed; on this machine, read the command's core")]
    Unsupported,
    #[error(
        "cannot trace the command: {0} (pid {1}) already traces irdump's children; run irdump outside it"
    )]
    AlreadyTraced(String, u32),
    #[error(
        "ptrace is kept for administrators (kernel.yama.ptrace_scope is 2); use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=1`"
    )]
    Yama,
    #[error(
        "ptrace is off until reboot (kernel.yama.ptrace_scope is 3); run the command with `ulimit -c unlimited`, and read its core"
    )]
    Disabled,
    #[error(
        "ptrace is forbidden here, by a seccomp profile or a security module; start the container with --cap-add=SYS_PTRACE, or run the command with `ulimit -c unlimited` and read its core"
    )]
    Forbidden,
    #[error(
        "ptrace is not implemented here, which usually means emulation, as by qemu-user or Rosetta; use an x86-64 machine, or run the command with `ulimit -c unlimited` and read its core"
    )]
    Emulated,
    #[error("there is no process {0}; `ps` lists the ids")]
    NoProcess(u32),
    #[error("cannot attach to process {0}: {1} (pid {2}) already traces it; end that first")]
    Taken(u32, String, u32),
    #[error(
        "no permission to ptrace process {0}; use sudo, or `irdump.record()` within it, or start it under `irdump trace`"
    )]
    NotOurs(u32),
    #[error("process {0} is stopped, or sleeps uninterruptibly; try again once it runs")]
    NotStopping(u32),
    #[error("cannot start the command: {0}")]
    Failed(#[from] io::Error),
}

/// The command's pid, and the `waitpid` status of its `exec` or of an earlier end.
pub fn spawn(mut command: Command) -> Result<(u32, i32), LaunchError> {
    if crate::target::live::ARCH != Arch::X86_64 {
        return Err(LaunchError::Unsupported);
    }
    let ((gate, mut opener), (mut errors, reporter)) = (io::pipe()?, io::pipe()?);
    let pid = fork_and_exec(&mut command, gate, &opener, reporter)?;
    if let Err(errno) = ptrace::seize(pid, OPTIONS) {
        let refusal = refusal(pid, errno);
        ptrace::kill(pid, libc::SIGKILL);
        ptrace::wait(true);
        return Err(refusal);
    }
    opener.write_all(&[0])?;
    loop {
        let (_, status) = ptrace::wait(true).ok_or(io::Error::from(Errno::ECHILD))?;
        match status >> 16 {
            _ if libc::WIFEXITED(status) => break,
            0 if libc::WIFSTOPPED(status) => {
                ptrace::resume(pid, Resume::Freely, libc::WSTOPSIG(status));
            }
            libc::PTRACE_EVENT_STOP | libc::PTRACE_EVENT_EXIT => {
                ptrace::resume(pid, Resume::Freely, 0)
            }
            _ => return Ok((pid, status)),
        }
    }
    let mut errno = [0; 4];
    errors.read_exact(&mut errno)?;
    let program = printable(command.get_program().as_encoded_bytes());
    Err(match i32::from_ne_bytes(errno) {
        libc::ENOENT => LaunchError::NotFound(program),
        errno => LaunchError::NotExecutable { program, cause: io::Error::from_raw_os_error(errno) },
    })
}

/// `Command::spawn` only returns after the `exec`, which is too late to seize the child. This one
/// waits for a byte at `gate`, and writes to `reporter` why it could not go on.
#[allow(unsafe_code)]
fn fork_and_exec(
    command: &mut Command,
    mut gate: io::PipeReader,
    opener: &io::PipeWriter,
    mut reporter: io::PipeWriter,
) -> io::Result<u32> {
    // SAFETY: the child uses only the allocator, which the C library keeps usable across a fork,
    // and a read lock on the environment. It never returns, so nothing is closed twice.
    unsafe {
        if let ForkResult::Parent { child } = fork()? {
            return Ok(child.as_raw() as u32);
        }
        // Without its own copy, it notices if irdump dies first.
        libc::close(std::os::fd::AsRawFd::as_raw_fd(opener));
        if gate.read_exact(&mut [0]).is_ok() {
            let errno = command.exec().raw_os_error().unwrap_or(libc::EINVAL);
            let _ = reporter.write_all(&errno.to_ne_bytes());
        }
        libc::_exit(127)
    }
}

pub(super) fn refusal(pid: u32, errno: Errno) -> LaunchError {
    if let Some((name, tracer)) = Status::of(pid).and_then(|status| status.traced_by()) {
        return LaunchError::AlreadyTraced(name, tracer);
    }
    match (errno, procfs::yama_scope()) {
        (Errno::ENOSYS, _) => LaunchError::Emulated,
        (Errno::EPERM, 2) => LaunchError::Yama,
        (Errno::EPERM, 3) => LaunchError::Disabled,
        (Errno::EPERM | Errno::EACCES, _) => LaunchError::Forbidden,
        _ => LaunchError::Failed(errno.into()),
    }
}
