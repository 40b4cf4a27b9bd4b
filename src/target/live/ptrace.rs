//! The ptrace requests. Unless they say otherwise, all but `seize` and `interrupt` need a thread that has stopped, and fail
//! for one that has been killed meanwhile, whose end is then the next thing heard of it.
//!
//! nix's own cannot pass on a real-time signal.

#![allow(unsafe_code)]

use std::io::{IoSlice, IoSliceMut};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};

use super::ARCH;
use crate::target::linux::{field, user_registers, words};
use crate::target::{Addr, Arch, Signal, Thread};

/// For the requests whose arguments are numbers, or addresses in the tracee.
fn request(request: libc::c_uint, tid: u32, at: u64, data: u64) -> Result<(), Errno> {
    // SAFETY: no caller passes a request that reads or writes memory of ours.
    Errno::result(unsafe { libc::ptrace(request as _, tid, at, data) }).map(drop)
}

pub fn seize(tid: u32, options: i32) -> Result<(), Errno> {
    request(libc::PTRACE_SEIZE as _, tid, 0, options as u64)
}

/// Returns whether the thread is ours to interrupt.
pub fn interrupt(tid: u32) -> bool {
    request(libc::PTRACE_INTERRUPT as _, tid, 0, 0).is_ok()
}

/// Why a thread has stopped.
#[derive(Clone, Copy)]
pub enum Stopped {
    Signal(Signal),
    SystemCall,
    /// One of the `PTRACE_EVENT_`s.
    Event(i32),
}

impl Stopped {
    /// Whether [`interrupt`] or job control has stopped it.
    pub fn is_interrupt(self) -> bool {
        matches!(self, Self::Event(libc::PTRACE_EVENT_STOP))
    }
}

/// Whether a thread that had stopped has been killed since, which explains any failure to read it.
pub fn was_killed(tid: u32) -> bool {
    matches!(stop(tid), None | Some(Stopped::Event(libc::PTRACE_EVENT_EXIT)))
}

/// `None` unless the thread has stopped for us. It need not have been waited for.
pub fn stop(tid: u32) -> Option<Stopped> {
    let signal = Signal::from_siginfo(&siginfo(tid)?)?;
    Some(match signal.code {
        code if code == libc::SIGTRAP | 0x80 => Stopped::SystemCall,
        code if code >> 8 > 0 => Stopped::Event(code >> 8),
        _ => Stopped::Signal(signal),
    })
}

/// Waits until the thread has stopped or ended, and leaves that news for [`wait`].
pub fn await_stop(tid: u32) -> Option<Stopped> {
    wait_for(tid, libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT);
    stop(tid)
}

/// Unless it `reaps` the thread, the news is left for [`wait`].
pub fn has_ended(tid: u32, reaps: bool) -> bool {
    // A tracee's stops are reported whether they are asked for or not.
    let code = wait_for(tid, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
    let has_ended = matches!(code, libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED);
    if has_ended && reaps {
        wait_for(tid, libc::WEXITED | libc::WNOHANG);
    }
    has_ended
}

/// The `si_code` of what `waitid` reports, or zero for nothing.
fn wait_for(tid: u32, flags: i32) -> i32 {
    // SAFETY: zeros are a valid `siginfo_t`, and the kernel writes only that.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        while Errno::result(libc::waitid(libc::P_PID, tid, &raw mut info, flags | libc::__WALL))
            == Err(Errno::EINTR)
        {}
        info.si_code
    }
}

const PTRACE_GETSIGMASK: libc::c_uint = 0x420a;
const PTRACE_SETSIGMASK: libc::c_uint = 0x420b;

/// The signals that the thread blocks, with signal 1 as the lowest bit.
pub fn signal_mask(tid: u32) -> Option<u64> {
    let mut mask = 0_u64;
    // SAFETY: the kernel writes the 8 bytes that it is told of.
    let result = unsafe { libc::ptrace(PTRACE_GETSIGMASK as _, tid, 8_usize, &raw mut mask) };
    (result == 0).then_some(mask)
}

pub fn set_signal_mask(tid: u32, mask: u64) {
    // SAFETY: the kernel reads the 8 bytes that it is told of.
    unsafe { libc::ptrace(PTRACE_SETSIGMASK as _, tid, 8_usize, &raw const mask) };
}

/// How far a thread is to run.
#[derive(Clone, Copy)]
pub enum Resume {
    Freely,
    ToSystemCall,
    OneInstruction,
    /// Not at all, until job control continues it.
    WhenContinued,
}

/// `signal` is delivered, unless it is zero.
pub fn resume(tid: u32, how: Resume, signal: i32) {
    let code = match how {
        Resume::Freely => libc::PTRACE_CONT,
        Resume::ToSystemCall => libc::PTRACE_SYSCALL,
        Resume::OneInstruction => libc::PTRACE_SINGLESTEP,
        Resume::WhenContinued => libc::PTRACE_LISTEN,
    };
    let _ = request(code as _, tid, 0, signal as u64);
}

/// Returns whether the thread had stopped, as it must have.
pub fn detach(tid: u32, signal: i32) -> bool {
    request(libc::PTRACE_DETACH as _, tid, 0, signal as u64).is_ok()
}

/// Where x86-64's `user_regs_struct` has the pc.
const RIP: u64 = 16 * 8;

/// x86-64 only.
pub fn set_pc(tid: u32, pc: Addr) {
    let _ = request(libc::PTRACE_POKEUSER as _, tid, RIP, pc.0);
}

/// Whether the processor keeps its own copy of the thread's return addresses.
pub fn has_shadow_stack(tid: u32) -> bool {
    const NT_X86_SHSTK: i32 = 0x204;
    register_set(tid, NT_X86_SHSTK).is_some()
}

pub fn set_word(tid: u32, at: Addr, word: u64) -> Option<()> {
    request(libc::PTRACE_POKEDATA as _, tid, at.0, word).ok()
}

pub fn word(tid: u32, at: Addr) -> Option<u64> {
    nix::sys::ptrace::read(pid(tid), at.0 as _).ok().map(i64::cast_unsigned)
}

/// Writes even to code, whose page becomes the process's own.
pub fn write(tid: u32, at: Addr, bytes: &[u8]) -> Option<()> {
    let (first, end) = (at.0 & !7, at.0 + bytes.len() as u64);
    (first..end).step_by(8).try_for_each(|start| {
        let before = word(tid, Addr(start))?;
        let mut changed = before.to_le_bytes();
        for place in start.max(at.0)..end.min(start + 8) {
            changed[(place - start) as usize] = bytes[(place - at.0) as usize];
        }
        match u64::from_le_bytes(changed) {
            same if same == before => Some(()),
            other => set_word(tid, Addr(start), other),
        }
    })
}

/// Fills `buffer` up to the first page that cannot be read, and returns how far that is. The thread
/// may be running.
pub fn read_data(tid: u32, at: Addr, buffer: &mut [u8]) -> usize {
    let part = RemoteIoVec { base: at.0 as usize, len: buffer.len() };
    process_vm_readv(pid(tid), &mut [IoSliceMut::new(buffer)], &[part]).unwrap_or(0)
}

/// Writes the parts in their order, where the process itself could. The thread may be running.
pub fn write_data(tid: u32, parts: &[(Addr, &[u8])]) -> bool {
    let remote =
        |&(at, bytes): &(Addr, &[u8])| RemoteIoVec { base: at.0 as usize, len: bytes.len() };
    let local: Vec<_> = parts.iter().map(|(_, bytes)| IoSlice::new(bytes)).collect();
    let written =
        process_vm_writev(pid(tid), &local, &parts.iter().map(remote).collect::<Vec<_>>());
    written == Ok(parts.iter().map(|(_, bytes)| bytes.len()).sum())
}

/// The id of the thread or process that `tid` has just made, or the status that it ends with.
/// `event` is that of the stop in question.
pub fn event_id(tid: u32, event: i32) -> Option<u32> {
    let id = nix::sys::ptrace::getevent(pid(tid)).ok()?;
    // A thread that is killed meanwhile stops again at its end. Its exit status would then pass
    // for the id of a child, and name some process that is not ours.
    (Signal::from_siginfo(&siginfo(tid)?)?.code >> 8 == event).then_some(id as u32)
}

/// Its `user_regs_struct`.
pub fn user_regs(tid: u32) -> Option<Vec<u8>> {
    register_set(tid, libc::NT_PRSTATUS)
}

/// `None` if the registers are not those of a 64-bit thread.
pub fn thread(tid: u32, user_regs: &[u8]) -> Option<Thread> {
    const NT_ARM_TLS: i32 = 0x401;
    let (registers, thread_pointer) = user_registers(ARCH, user_regs)?;
    let thread_pointer = match ARCH {
        Arch::X86_64 => thread_pointer,
        Arch::AArch64 => register_set(tid, NT_ARM_TLS).and_then(|it| words(&it).next().map(Addr)),
    };
    Some(Thread { tid, registers, thread_pointer, signal: None })
}

fn register_set(tid: u32, kind: i32) -> Option<Vec<u8>> {
    let mut bytes = vec![0_u8; 512];
    let len = read_register_set(tid, kind, &mut bytes)?;
    bytes.truncate(len);
    Some(bytes)
}

/// Returns how many bytes it has.
pub(super) fn read_register_set(tid: u32, kind: i32, bytes: &mut [u8]) -> Option<usize> {
    let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel writes at most `iov_len` bytes to `bytes`, and then shortens `iov_len`.
    let result =
        unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, kind as usize, &raw mut vector) };
    (result == 0).then_some(vector.iov_len)
}

/// Sets its whole `user_regs_struct`.
pub(super) fn write_registers(tid: u32, words: &[u64]) {
    let mut vector =
        libc::iovec { iov_base: words.as_ptr().cast_mut().cast(), iov_len: size_of_val(words) };
    // SAFETY: the kernel reads at most `iov_len` bytes of `words`.
    unsafe {
        libc::ptrace(libc::PTRACE_SETREGSET, tid, libc::NT_PRSTATUS as usize, &raw mut vector)
    };
}

/// The signal whose delivery the thread stopped at, if that and not an interrupt stopped it.
pub fn arriving_signal(tid: u32) -> Option<Signal> {
    Signal::from_siginfo(&siginfo(tid)?).filter(|it| it.code >> 8 != libc::PTRACE_EVENT_STOP)
}

/// The process that sent the arriving signal with `kill`.
pub fn sender(tid: u32) -> Option<u32> {
    let info = siginfo(tid)?;
    Signal::from_siginfo(&info).filter(|signal| signal.code == libc::SI_USER)?;
    field(&info, 16).map(u32::from_le_bytes)
}

fn siginfo(tid: u32) -> Option<[u8; size_of::<libc::siginfo_t>()]> {
    let mut info = [0_u8; size_of::<libc::siginfo_t>()];
    // SAFETY: the kernel writes one `siginfo_t`, for which `info` has room.
    let result = unsafe { libc::ptrace(libc::PTRACE_GETSIGINFO, tid, 0_usize, info.as_mut_ptr()) };
    (result == 0).then_some(info)
}

/// The next tracee or child of the calling thread to stop or end, with its `waitpid` status.
/// `None` if there is none left, or without `block` none yet.
pub fn wait(block: bool) -> Option<(u32, i32)> {
    let flags = libc::__WALL | libc::__WNOTHREAD | if block { 0 } else { libc::WNOHANG };
    loop {
        let mut status = 0;
        // SAFETY: the kernel writes one `int`.
        match Errno::result(unsafe { libc::waitpid(-1, &raw mut status, flags) }) {
            Err(Errno::EINTR) => {}
            Err(_) | Ok(0) => return None,
            Ok(tid) => return Some((tid as u32, status)),
        }
    }
}

/// Takes the news that `tid` has stopped, so that no `wait` of this process gets it.
pub fn acknowledge_stop(tid: u32) {
    use nix::sys::wait::{Id, WaitPidFlag as Flag, waitid};
    let _ = waitid(Id::Pid(pid(tid)), Flag::WSTOPPED | Flag::WNOHANG | Flag::__WALL);
}

/// Sends a signal to a whole process.
pub fn kill(process: u32, signal: i32) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::kill(process as i32, signal) };
}

pub fn kill_thread(process: u32, tid: u32, signal: i32) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_tgkill, process, tid, signal) };
}

fn pid(tid: u32) -> nix::unistd::Pid {
    nix::unistd::Pid::from_raw(tid as i32)
}
