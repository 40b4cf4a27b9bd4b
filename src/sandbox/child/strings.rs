//! C's string functions, in instructions that every x86-64 processor has.
//!
//! The compiler needs `memcpy` and `memset`. All may stand in for the target's. Their
//! arguments must be what C requires; if they are not, the fault fails the call.

use core::arch::naked_asm;
use core::ptr::null;

/// One instruction does the copy, so a signal handler can end it by clearing `rcx`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    naked_asm!("mov rax, rdi", "mov rcx, rdx", "rep movsb", "ret")
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
    naked_asm!("mov r8, rdi", "mov eax, esi", "mov rcx, rdx", "rep stosb", "mov rax, r8", "ret")
}

/// The index of the first of `len` bytes at which `stop` holds, or `len`.
fn find(len: usize, stop: impl Fn(usize) -> bool) -> usize {
    (0..len).find(|&index| stop(index)).unwrap_or(len)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: both have `len` bytes, and each byte is read before it is overwritten.
    unsafe {
        if (to as usize).wrapping_sub(from as usize) >= len {
            return memcpy(to, from, len);
        }
        for index in (0..len).rev() {
            *to.add(index) = *from.add(index);
        }
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mempcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: both have `len` bytes.
    unsafe { memcpy(to, from, len).add(len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, len: usize) -> i32 {
    // SAFETY: both have `len` bytes.
    let difference = |index| unsafe { i32::from(*a.add(index)) - i32::from(*b.add(index)) };
    (0..len).map(difference).find(|&difference| difference != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memchr(bytes: *const u8, byte: i32, len: usize) -> *const u8 {
    // SAFETY: it has `len` bytes.
    let index = find(len, |index| unsafe { *bytes.add(index) } == byte as u8);
    if index < len { bytes.wrapping_add(index) } else { null() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strnlen(text: *const u8, limit: usize) -> usize {
    // SAFETY: the search stops at the terminator.
    find(limit, |index| unsafe { *text.add(index) } == 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: it has a terminator.
    unsafe { strnlen(text, usize::MAX) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strncmp(a: *const u8, b: *const u8, limit: usize) -> i32 {
    // SAFETY: the comparison stops at the end of `a`, or at a difference if `b` ends first.
    unsafe { memcmp(a, b, limit.min(strnlen(a, limit) + 1)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strcmp(a: *const u8, b: *const u8) -> i32 {
    // SAFETY: both have terminators.
    unsafe { strncmp(a, b, usize::MAX) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strchrnul(text: *const u8, byte: i32) -> *const u8 {
    let stops = |found| found == 0 || found == byte as u8;
    // SAFETY: the search stops at the terminator.
    let index = find(usize::MAX, |index| stops(unsafe { *text.add(index) }));
    text.wrapping_add(index)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strchr(text: *const u8, byte: i32) -> *const u8 {
    // SAFETY: the terminator is part of the string.
    unsafe { memchr(text, byte, strlen(text) + 1) }
}
