//! What the runtimes of AddressSanitizer and LeakSanitizer export.

use crate::escape::printable;
use crate::target::{Addr, Target};

pub const LEAK_CHECK: &str = "__lsan_do_leak_check";
/// It is given the last line of each report, while the stack is still that of the fault.
pub const SUMMARY: &str = "__sanitizer_report_error_summary";

/// The summary at `at`, if it is of a bad access. The program ends after those, with no signal.
pub fn bad_access(target: &dyn Target, at: Addr) -> Option<String> {
    let text = target.c_string(at, 1024).ok()?;
    Some(printable(
        text.strip_prefix(b"SUMMARY: ").filter(|it| it.starts_with(b"AddressSanitizer"))?,
    ))
}
