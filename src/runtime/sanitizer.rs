//! What the runtimes of AddressSanitizer and LeakSanitizer export.

use crate::escape::printable;
use crate::target::{Addr, Target};

/// By these a program asks for a check for leaks before its end.
pub const LEAK_CHECKS: [&str; 2] = ["__lsan_do_leak_check", "__lsan_do_recoverable_leak_check"];
/// Some of the C library's functions that every such runtime replaces.
pub const REPLACED: [&str; 2] = ["malloc", "pthread_create"];
/// It is given the last line of each report, while the stack is still that of the fault.
pub const SUMMARY: &str = "__sanitizer_report_error_summary";

/// Whether a file holds the messages of LeakSanitizer's runtime.
pub fn has_leak_text(file: &[u8]) -> bool {
    memchr::memmem::find(file, b"LeakSanitizer has encountered a fatal error").is_some()
}

/// The summary at `at`, if it is of a bad access. The program ends after those, with no signal.
pub fn bad_access(target: &dyn Target, at: Addr) -> Option<String> {
    let text = target.c_string(at, 1024).ok()?;
    Some(printable(
        text.strip_prefix(b"SUMMARY: ").filter(|it| it.starts_with(b"AddressSanitizer"))?,
    ))
}
