//! The socket to the parent, and the buffer for a call's output.

use crate::sys::{self, syscall};
use crate::wire::{CHANNEL, Frame, MAX_OUTPUT, reply};

const FRAME: usize = size_of::<Frame>();

/// Laid out as it is sent, with room for the frame that ends the call: a short call costs
/// one system call.
#[repr(C)]
struct Output {
    head: Frame,
    bytes: [u8; MAX_OUTPUT + FRAME],
}

static mut OUTPUT: Output = Output { head: [0; _], bytes: [0; _] };
static mut BUFFERED: usize = 0;
static mut POSITION: u64 = 0;

/// Moves `len` bytes, or exits because the parent is gone.
fn transfer(number: u64, mut at: u64, len: u64) {
    let end = at + len;
    while at < end {
        match syscall(number, &[CHANNEL, at, end - at]) {
            ..=0 => sys::exit(),
            moved => at += moved as u64,
        }
    }
}

fn frame(words: &[u64]) -> Frame {
    core::array::from_fn(|index| words.get(index).copied().unwrap_or(0))
}

pub fn send(words: &[u64]) {
    let frame = frame(words);
    transfer(sys::SENDTO, frame.as_ptr() as u64, FRAME as u64);
}

pub fn receive() -> Frame {
    let mut frame = Frame::default();
    receive_at(frame.as_mut_ptr() as u64, FRAME as u64);
    frame
}

pub fn receive_at(at: u64, len: u64) {
    transfer(sys::RECVFROM, at, len);
}

/// Reports why the child cannot go on, and waits to be killed.
pub fn fail(words: &[u64]) -> ! {
    send(words);
    receive();
    sys::exit()
}

/// Sends the buffered output, and `trailing` bytes that follow it.
fn flush(trailing: usize) {
    // SAFETY: there is one thread, and signal handlers do not use the buffer.
    unsafe {
        OUTPUT.head = frame(&[reply::OUTPUT, BUFFERED as u64]);
        transfer(sys::SENDTO, &raw const OUTPUT as u64, (FRAME + BUFFERED + trailing) as u64);
        BUFFERED = 0;
    }
}

pub fn finish_call(rax: u64, rdx: u64) {
    // SAFETY: as in `flush`; the buffer has room for a frame after the longest output.
    unsafe {
        let end = (&raw mut OUTPUT.bytes).cast::<u8>().add(BUFFERED);
        end.cast::<Frame>().write_unaligned(frame(&[reply::RETURNED, rax, rdx]));
        POSITION = 0;
    }
    flush(FRAME);
}

/// Adds to the call's output. The first argument is ignored, so this can be a C++ method.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emit(_this: u64, bytes: *const u8, len: usize) {
    // SAFETY: as in `flush`. A bad `bytes` faults, which fails the call.
    unsafe {
        POSITION += len as u64;
        let mut done = 0;
        while done < len {
            let part = (len - done).min(MAX_OUTPUT - BUFFERED);
            let to = (&raw mut OUTPUT.bytes).cast::<u8>().add(BUFFERED);
            // Printers write a few bytes at a time, for which `rep movsb` is slow to start.
            for index in 0..part {
                *to.add(index) = *bytes.add(done + index);
            }
            done += part;
            BUFFERED += part;
            if BUFFERED == MAX_OUTPUT {
                flush(0);
            }
        }
    }
}

/// How many bytes this call has emitted.
#[unsafe(no_mangle)]
pub extern "C" fn emitted() -> u64 {
    // SAFETY: there is one thread.
    unsafe { POSITION }
}
