//! Calls printers on the parent's behalf, where a round trip for each cannot be had or is too slow.

use core::mem::transmute;
use core::slice::from_raw_parts;

use crate::channel::{emit, emitted};
use crate::wire::{LocatingJob, MAP_FIELDS};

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

type Method = unsafe extern "C" fn(u64, u64, u64, u64, u64) -> u64;

/// Verifies and prints each op of a job, and emits what [`LocatingJob`] says.
#[unsafe(no_mangle)]
unsafe extern "C" fn locate_each(job: &LocatingJob, count: usize) {
    let &LocatingJob { stream, flags, state, map, map_fields, .. } = job;
    // SAFETY: a bad pointer faults, which fails the call.
    unsafe {
        let [verify, new_state, print, delete_state]: [Method; 4] = transmute(job.functions);
        for &[op, is_verified] in from_raw_parts((&raw const *job).add(1).cast::<[u64; 2]>(), count)
        {
            let start = emitted();
            (map as *mut u8).write_bytes(0, (map_fields - map) as usize + MAP_FIELDS);
            if is_verified != 0 || verify(op, 1, 0, 0, 0) as u8 != 0 {
                new_state(state, op, flags, map, 0);
                print(op, stream, state, flags, 0);
                delete_state(state, 0, 0, 0, 0);
            }
            let text = emitted() - start;
            // In every release the number of buckets is the last field.
            let numbers = from_raw_parts((map_fields + 8) as *const u32, (MAP_FIELDS - 8) / 4);
            let buckets = numbers.iter().rfind(|&&it| it != 0).map_or(0, |&it| it as usize);
            emit(0, *(map_fields as *const *const u8), buckets * 16);
            emit(0, map_fields as *const u8, MAP_FIELDS);
            emit(0, text.to_le_bytes().as_ptr(), size_of::<u64>());
        }
    }
}
