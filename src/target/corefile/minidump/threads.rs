//! A minidump's threads: their registers, and the signals that they took.

use minidump_common::format::{self as md, MINIDUMP_STREAM_TYPE as Stream};
use rustc_hash::FxHashMap;
use scroll::{LE, Pread};

use super::{Dump, records};
use crate::target::linux::field;
use crate::target::{Addr, Arch, Registers, Signal, Thread};

/// The one that took a signal comes first.
pub fn read(dump: &Dump, arch: Arch) -> Vec<Thread> {
    let exceptions: FxHashMap<_, _> = (dump.streams(Stream::ExceptionStream))
        .filter_map(|bytes| records::<md::MINIDUMP_EXCEPTION_STREAM>(bytes).next())
        .map(|exception| (exception.thread_id, exception))
        .collect();
    let thread = |thread: md::MINIDUMP_THREAD| {
        let exception = exceptions.get(&thread.thread_id);
        // A thread that wrote its own dump has moved on from where it faulted.
        let (registers, thread_pointer) = exception
            .and_then(|it| context(arch, dump.at(&it.thread_context)))
            .or_else(|| context(arch, dump.at(&thread.thread_context)))?;
        let signal = exception.and_then(|it| signal(&it.exception_record));
        Some(Thread { tid: thread.thread_id, registers, thread_pointer, signal })
    };
    let mut threads: Vec<_> = dump.list(Stream::ThreadListStream).filter_map(thread).collect();
    threads.sort_by_key(|thread| thread.signal.is_none());
    threads
}

/// The registers, and the thread pointer where the writer added it.
fn context(arch: Arch, bytes: &[u8]) -> Option<(Registers, Option<Addr>)> {
    /// Where both architectures' general registers have ended.
    const SHORTEST: usize = 256;
    const LLDB_FLAG: u32 = 1 << 31;
    const LLDB_FS_BASE: usize = 720;
    // lldb's are shorter than the format's, which end with registers that nothing here needs.
    let mut whole = [0; size_of::<md::CONTEXT_AMD64>()];
    let len = Some(bytes.len().min(whole.len())).filter(|&len| len >= SHORTEST)?;
    whole[..len].copy_from_slice(&bytes[..len]);
    let registers = |pc, values: &[u64]| Registers {
        pc: Addr(pc),
        general: std::array::from_fn(|index| values.get(index).copied()),
    };
    Some(match arch {
        Arch::X86_64 => {
            let c: md::CONTEXT_AMD64 = whole.pread_with(0, LE).ok()?;
            let low = [c.rax, c.rdx, c.rcx, c.rbx, c.rsi, c.rdi, c.rbp, c.rsp];
            let high = [c.r8, c.r9, c.r10, c.r11, c.r12, c.r13, c.r14, c.r15];
            let fs_base = field(bytes, LLDB_FS_BASE).filter(|_| c.context_flags & LLDB_FLAG != 0);
            let fs_base = fs_base.and_then(|word| Addr(u64::from_le_bytes(word)).non_null());
            (registers(c.rip, &[low, high].concat()), fs_base)
        }
        // Breakpad's older struct, which lldb writes, has these in the same places.
        Arch::AArch64 => {
            let c: md::CONTEXT_ARM64 = whole.pread_with(0, LE).ok()?;
            (registers(c.pc, &[&c.iregs[..], &[c.sp]].concat()), None)
        }
    })
}

/// `None` for the codes that mean a dump on request, or a debugger's step.
fn signal(exception: &md::MINIDUMP_EXCEPTION) -> Option<Signal> {
    const LLDB: u32 = u32::from_be_bytes(*b"LLDB");
    const TRAP_BRKPT: i32 = 1;
    let words = exception.exception_information.map(u64::to_le_bytes);
    let text = String::from_utf8_lossy(words.as_flattened());
    let text = (exception.exception_flags == LLDB).then(|| text.trim_end_matches('\0'));
    // For a stop of its own, lldb puts the id of the breakpoint or watchpoint in the signal's place.
    if let Some(text) = text.filter(|text| !text.is_empty() && !text.starts_with("signal")) {
        return text.contains("breakpoint").then_some(Signal {
            number: libc::SIGTRAP,
            code: TRAP_BRKPT,
            address: None,
        });
    }
    let number = exception.exception_code as i32;
    if !(1..=64).contains(&number) || number == libc::SIGSTOP {
        return None;
    }
    let (code, address) = match text {
        Some(text) => described_fault(text),
        None => (exception.exception_flags as i32, Some(exception.exception_address)),
    };
    let signal = Signal::new(number, code, Addr(address.unwrap_or(0)));
    Some(Signal { address: signal.address.filter(|_| address.is_some()), ..signal })
}

/// lldb keeps `si_code` and `si_addr` only in words, as in `signal SIGSEGV: address not mapped to
/// object (fault address=0x2)`.
fn described_fault(text: &str) -> (i32, Option<u64>) {
    const CODES: [(&str, i32); 12] = [
        ("address not mapped", 1),
        ("invalid permissions", 2),
        ("illegal alignment", 1),
        ("illegal address", 2),
        ("integer divide", 1),
        ("integer overflow", 2),
        ("floating point", 3),
        ("illegal opcode", 1),
        ("illegal operand", 2),
        ("tkill", libc::SI_TKILL),
        ("invalid address", libc::SI_KERNEL),
        ("kernel", libc::SI_KERNEL),
    ];
    let code = CODES.iter().find(|(words, _)| text.contains(words)).map_or(0, |&(_, code)| code);
    let digits = text.split_once("fault address").and_then(|(_, rest)| rest.split_once("0x"));
    let digits = digits.and_then(|(_, rest)| rest.split_once(')'));
    (code, digits.and_then(|(digits, _)| u64::from_str_radix(digits, 16).ok()))
}
