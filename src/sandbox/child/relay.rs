//! Stands in for a method that hands something on, and prints that thing instead if asked to.

use crate::channel::emit;

type Print = unsafe extern "C" fn(object: u64, stream: u64, zero: u64, zero_too: u64);

static mut RELAY: Option<(Print, u64, u64)> = None;

/// From now on [`relay`] calls `print` on the member at `offset`; or, if that is null, nothing.
#[unsafe(no_mangle)]
extern "C" fn relay_to(print: Option<Print>, stream: u64, offset: u64) {
    // SAFETY: there is one thread.
    unsafe { RELAY = print.map(|print| (print, stream, offset)) }
}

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
