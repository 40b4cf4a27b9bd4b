//! Calls printers on the parent's behalf, where a round trip for each cannot be had or is too slow.

use crate::channel::{emit, emitted};

type Print = unsafe extern "C" fn(object: u64, stream: u64, zero: u64, zero_too: u64);

static mut RELAY: Option<(Print, u64, u64)> = None;

/// From now on [`relay`] calls `print` on the member at `offset`; or, if that is null, nothing.
#[unsafe(no_mangle)]
extern "C" fn relay_to(print: Option<Print>, stream: u64, offset: u64) {
    // SAFETY: there is one thread.
    unsafe { RELAY = print.map(|print| (print, stream, offset)) }
}

/// Stands in for a method that hands something on, and prints that thing instead if asked to.
/// Emits the member's first word, its text, and a null byte.
#[unsafe(no_mangle)]
unsafe extern "C" fn relay(this: u64) -> u64 {
    // SAFETY: there is one thread. A bad pointer faults, which fails the call.
    unsafe {
        if let Some((print, stream, offset)) = RELAY {
            let member = this.wrapping_add(offset);
            emit(0, member as *const u8, size_of::<u64>());
            print(member, stream, 0, 0);
            emit(0, &0, 1);
        }
    }
    0
}

/// Prints each of `count` handles, and emits the length of its text after it.
#[unsafe(no_mangle)]
unsafe extern "C" fn print_each(print: Print, handles: u64, count: u64, stream: u64, state: u64) {
    for index in 0..count {
        let start = emitted();
        // SAFETY: a bad pointer faults, which fails the call.
        unsafe {
            print(handles + index * 8, stream, state, 0);
            emit(0, (emitted() - start).to_le_bytes().as_ptr(), size_of::<u64>());
        }
    }
}
