//! The confined process: a freestanding program that runs the target's functions.
//!
//! It has no libc, so the thread pointer and nearly the whole address space are free for the
//! target. It confines itself, then calls what the parent names. Each page fault and each
//! forbidden system call goes to the parent, which decides everything. Target code can
//! overwrite all of this program, so nothing here is a defence once the filter is installed.
//!
//! There is one thread. Signal handlers touch no target memory, so they never nest.

#![no_std]
#![no_builtins]

mod channel;
mod heap;
mod relay;
mod signals;
mod strings;
mod sys;
#[path = "../wire.rs"]
mod wire;

use core::arch::{asm, naked_asm};

use sys::{require, syscall};
use wire::{reply, request};

/// Offsets in the region. The gaps are guards.
const STACK_TOP: u64 = 1 << 30;
const HEAP_START: u64 = 2 << 30;
/// The end of the address space that a process gets unasked.
const USER_END: u64 = (1 << 47) - 4096;
/// The processor time of a whole life, in seconds. The parent watches only the time of calls.
const LIFETIME: u64 = 900;

#[repr(C, align(64))]
struct Area<const N: usize>([u8; N]);

const OWN_STACK_SIZE: usize = 64 << 10;
static mut OWN_STACK: Area<OWN_STACK_SIZE> = Area([0; _]);

#[unsafe(no_mangle)]
static mut SCRATCH: Area<{ wire::SCRATCH_SIZE }> = Area([0; _]);

/// Leaves the kernel's stack, which may lie where the target has memory.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    naked_asm!(
        "lea rsp, [rip + {stack} + {size}]",
        "call {serve}",
        stack = sym OWN_STACK,
        size = const OWN_STACK_SIZE,
        serve = sym serve,
    )
}

extern "C" fn serve() -> ! {
    let [request::CONFINE, region, image_end, thread_pointer, filter_len, ..] = channel::receive()
    else {
        sys::exit()
    };
    confine(region, image_end, thread_pointer, filter_len);
    channel::send(&[reply::RETURNED]);
    loop {
        match channel::receive() {
            [request::CALL, function, arguments @ ..] => {
                let (rax, rdx) = call(region + STACK_TOP, function, arguments);
                channel::finish_call(rax, rdx);
            }
            [request::STORE, at, len, ..] => channel::receive_at(at, len),
            _ => sys::exit(),
        }
    }
}

fn confine(region: u64, image_end: u64, thread_pointer: u64, filter_len: u64) {
    let mut filter = [0u64; 512];
    channel::receive_at(filter.as_mut_ptr() as u64, filter_len.min(size_of_val(&filter) as u64));

    drop_capabilities();
    limit_lifetime();
    // Before `PR_SET_DUMPABLE`, which hands this process's files in /proc to root.
    volunteer_for_oom_killer();
    require(sys::PRCTL, &[sys::PR_SET_PDEATHSIG, sys::SIGKILL]);
    require(sys::PRCTL, &[sys::PR_SET_NAME, c"irdump-sandbox".as_ptr() as u64]);
    // A core size of 0 is not enough: it is ignored where cores are piped to a program.
    require(sys::PRCTL, &[sys::PR_SET_DUMPABLE, 0]);
    require(sys::PRCTL, &[sys::PR_SET_NO_NEW_PRIVS, 1]);
    close_other_files();

    // The kernel's stack and the vDSO go, so that every other address is the target's.
    require(sys::MUNMAP, &[0, region]);
    require(sys::MUNMAP, &[image_end, USER_END - image_end]);
    sys::map(region + STACK_TOP - wire::STACK_SIZE, wire::STACK_SIZE, wire::PROT_DATA, 0);
    heap::init(region + HEAP_START, region + wire::REGION_SIZE);
    require(sys::ARCH_PRCTL, &[sys::ARCH_SET_FS, thread_pointer]);
    signals::install();

    let program = [filter_len / 8, filter.as_ptr() as u64];
    require(sys::PRCTL, &[sys::PR_SET_SECCOMP, sys::SECCOMP_MODE_FILTER, program.as_ptr() as u64]);
}

/// Empties the effective, permitted and inheritable sets, and so the ambient one.
fn drop_capabilities() {
    let (header, sets) = ([sys::CAPABILITY_VERSION_3, 0], [0u32; 6]);
    require(sys::CAPSET, &[header.as_ptr() as u64, sets.as_ptr() as u64]);
}

/// Only the hard limit sends a signal that target code cannot block.
fn limit_lifetime() {
    let mut limit = [0u64; 2];
    require(sys::GETRLIMIT, &[sys::RLIMIT_CPU, limit.as_mut_ptr() as u64]);
    let limit = [limit[1].min(LIFETIME); 2];
    require(sys::SETRLIMIT, &[sys::RLIMIT_CPU, limit.as_ptr() as u64]);
}

/// It is no confinement, so a read-only /proc may refuse it. The file is closed with the others.
fn volunteer_for_oom_killer() {
    let (path, score) = (c"/proc/self/oom_score_adj", b"1000");
    if let file @ 0.. = syscall(sys::OPENAT, &[0, path.as_ptr() as u64, sys::O_WRONLY]) {
        syscall(sys::WRITE, &[file as u64, score.as_ptr() as u64, score.len() as u64]);
    }
}

fn close_other_files() {
    let first = wire::CHANNEL + 1;
    if syscall(sys::CLOSE_RANGE, &[first, u32::MAX.into()]) < 0 {
        // Before Linux 5.9.
        let mut limit = [0u64; 2];
        require(sys::GETRLIMIT, &[sys::RLIMIT_NOFILE, limit.as_mut_ptr() as u64]);
        for file in first..limit[0] {
            syscall(sys::CLOSE, &[file]);
        }
    }
}

/// Calls `function` on the stack that ends at `stack`.
fn call(stack: u64, function: u64, arguments: [u64; 6]) -> (u64, u64) {
    let (rax, rdx);
    // SAFETY: none can be had, which is why this process exists. A function that keeps to the
    // C ABI preserves r12, and so this stack.
    unsafe {
        asm!(
            "xchg rsp, r12",
            "call r11",
            "mov rsp, r12",
            inout("r12") stack => _,
            in("r11") function,
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            inout("rdx") arguments[2] => rdx,
            in("rcx") arguments[3],
            in("r8") arguments[4],
            in("r9") arguments[5],
            inout("rax") 0u64 => rax,
            clobber_abi("C"),
        );
    }
    (rax, rdx)
}

/// Stands in for a function that has nothing to do here, such as taking a lock.
#[unsafe(no_mangle)]
extern "C" fn return_zero() -> u64 {
    0
}

/// Stands in for a method that returns `*this`.
#[unsafe(no_mangle)]
extern "C" fn return_this(this: u64) -> u64 {
    this
}

/// Stands in for `abort` and the like.
#[unsafe(no_mangle)]
extern "C" fn aborted() -> ! {
    channel::fail(&[reply::ABORTED])
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    aborted()
}
