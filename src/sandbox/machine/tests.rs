//! Calls into a real core of `subject.c`. gdb makes it, so addresses are not randomised and the
//! subject's stack lies where the child's own would.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::*;
use crate::debuginfo::{DebugFiles, DebugOptions};
use crate::sandbox::wire::{STACK_SIZE, reply};
use crate::target::{Search, open_core};

const SEGV: Failure = Failure::Crashed { signal: "SIGSEGV" };

/// The file that the subject would create. Its directory outlives the subject's own.
fn forbidden_file() -> PathBuf {
    std::env::temp_dir().join(format!("irdump-sandbox-test-{}", std::process::id()))
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
}

fn dump_subject(flags: &[&str]) -> Program {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("subject.c"), include_str!("subject.c")).unwrap();
    run(Command::new("cc")
        .args([
            "-w",
            "-fno-builtin",
            "-pthread",
            "-Wl,-z,lazy",
            "subject.c",
            "-ldl",
            "-o",
            "subject",
        ])
        .args(flags)
        .current_dir(&dir));
    run(Command::new("prlimit")
        .args(["--fsize=500000000", "gdb"])
        .args(["-batch", "-nx", "--readnever", "-ex", "run", "-ex", "gcore core"])
        .args(["--args", "./subject"])
        .arg(forbidden_file())
        .current_dir(&dir));
    let target = open_core(&dir.path().join("core"), &Search::default()).unwrap();
    Program::new(target, DebugFiles::new(DebugOptions::default()))
}

struct Subject {
    program: &'static Program,
    machine: Machine,
}

impl Subject {
    fn new() -> Self {
        static PROGRAM: LazyLock<Program> = LazyLock::new(|| dump_subject(&[]));
        Self::of(&PROGRAM)
    }

    fn of(program: &'static Program) -> Self {
        Self { program, machine: Machine::new(program, Addr::NULL).unwrap() }
    }

    fn symbol(&self, name: &str) -> Symbol {
        self.program.symbol_in(&self.program.target().modules()[0], name).unwrap()
    }

    fn call(&mut self, name: &str, arguments: &[u64]) -> Result<u64, Failure> {
        Ok(self.machine.call(self.symbol(name).addr, arguments, &mut |_| {})?[0])
    }

    /// The output of a function that takes `emit` and a number.
    fn text(&mut self, name: &str, number: u64) -> Result<String, Failure> {
        let arguments = [self.machine.builtin(Builtin::Emit)?.0, number];
        let mut text = Vec::new();
        self.machine.call(self.symbol(name).addr, &arguments, &mut |part| text.extend(part))?;
        Ok(String::from_utf8(text).unwrap())
    }

    /// Checks that a call fails so, and that the next finds the target as it was.
    #[track_caller]
    fn contains(&mut self, name: &str, arguments: &[u64], failure: Failure) {
        self.call("count", &[]).unwrap();
        assert_eq!(self.call(name, arguments), Err(failure));
        assert_eq!(self.call("count", &[]), Ok(41));
    }

    fn child(&self) -> PathBuf {
        format!("/proc/{}", self.machine.peer.as_ref().unwrap().process.pid()).into()
    }
}

fn forbidden(syscall: libc::c_long) -> Failure {
    Failure::Forbidden { syscall: syscall as u64 }
}

fn wait_until_gone(process: &Path) {
    for _ in 0..3000 {
        if !process.exists() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("{} lives on", process.display());
}

#[test]
fn runs_the_targets_code_on_its_memory() {
    let mut subject = Subject::new();
    assert_eq!(subject.call("count", &[]), Ok(41));
    assert_eq!(subject.call("count", &[]), Ok(42));
    assert_eq!(subject.call("read_thread_local", &[]), Ok(77));
    let words = (24 << 20) / 8;
    assert_eq!(subject.call("sum_big", &[]), Ok(words * (words - 1) / 2));
    assert_eq!(subject.program.target().u64(subject.symbol("counter").addr), Ok(40));
}

#[test]
fn needs_neither_the_targets_heap_nor_its_locks() {
    let mut subject = Subject::new();
    assert_eq!(subject.text("greet", 7).unwrap(), "hello 7");
    assert_eq!(subject.call("take_locks", &[]), Ok(0));
    assert_eq!(subject.call("churn", &[]), Ok(0));
    assert_eq!(subject.text("grow_old_block", 0).unwrap(), "edge");
    subject.contains("wait_for_thread", &[], Failure::Deadlocked);
}

#[test]
fn runs_code_built_with_address_sanitizer() {
    static PROGRAM: LazyLock<Program> = LazyLock::new(|| dump_subject(&["-fsanitize=address"]));
    let mut subject = Subject::of(&PROGRAM);
    assert_eq!(subject.text("greet", 7).unwrap(), "hello 7");
    assert_eq!(subject.call("churn", &[]), Ok(0));
}

#[test]
fn runs_a_core_from_another_processor() {
    let mut subject = Subject::new();
    subject.contains("use_strings", &[], Failure::Crashed { signal: "SIGILL" });
    assert!(subject.machine.use_portable_strings(subject.program));
    assert_eq!(subject.call("use_strings", &[]), Ok(0));
    assert_eq!(subject.text("greet", 7).unwrap(), "hello 7");
    assert!(!subject.machine.use_portable_strings(subject.program));
}

#[test]
fn replaces_a_function_too_short_for_a_jump() {
    let mut subject = Subject::new();
    subject.machine.replace(&subject.symbol("tiny"), Builtin::ReturnThis).unwrap();
    assert_eq!(subject.call("tiny", &[9]), Ok(9));
    assert_eq!(subject.call("after_tiny", &[]), Ok(2));
}

#[test]
fn keeps_the_child_from_the_system() {
    let mut subject = Subject::new();
    subject.contains("create_file", &[], forbidden(libc::SYS_openat));
    assert!(!forbidden_file().exists());

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    subject.contains("connect_to", &[port.into()], forbidden(libc::SYS_socket));
    assert!(listener.accept().is_err());

    subject.contains("start_process", &[], forbidden(libc::SYS_fork));
    subject.contains("probe_process", &[std::process::id().into()], forbidden(libc::SYS_kill));
    subject.contains("x32_call", &[], forbidden(0x4000_0000 | libc::SYS_getpid));
    // A kernel without the i386 ABI raises SIGSEGV instead.
    assert!(matches!(
        subject.call("i386_call", &[]),
        Err(Failure::Killed | Failure::Crashed { .. })
    ));
    assert_eq!(subject.call("count", &[]), Ok(41));
}

/// Newer kernels let these two past every filter, and refuse them outside their own trampolines.
#[test]
fn the_calls_that_no_filter_sees_do_nothing() {
    const URETPROBE: libc::c_long = 335;
    const UPROBE: libc::c_long = 336;
    let mut subject = Subject::new();
    for number in [URETPROBE, UPROBE] {
        match subject.call("error_of_call", &[number as u64]) {
            Ok(errno) => assert_ne!(errno, 0),
            Err(Failure::Crashed { signal }) => assert_eq!((number, signal), (URETPROBE, "SIGILL")),
            Err(failure) => assert_eq!(failure, forbidden(number)),
        }
    }
    assert_eq!(subject.call("count", &[]), Ok(41));
}

#[test]
fn confines_the_child_and_ends_it() {
    let mut subject = Subject::new();
    // The thread that starts the child need not outlive it.
    std::thread::scope(|scope| scope.spawn(|| subject.call("count", &[])).join().unwrap()).unwrap();
    assert_eq!(subject.call("count", &[]), Ok(42));

    let child = subject.child();
    let status = fs::read_to_string(child.join("status")).unwrap();
    assert!(status.contains("NoNewPrivs:\t1\n") && status.contains("Seccomp:\t2\n"), "{status}");
    for set in ["Inh", "Prm", "Eff", "Amb"] {
        assert!(status.contains(&format!("Cap{set}:\t0000000000000000\n")), "{status}");
    }
    assert_eq!(fs::read_to_string(child.join("oom_score_adj")).unwrap(), "1000\n");
    let limits = fs::read_to_string(child.join("limits")).unwrap();
    let seconds = limits.lines().find_map(|line| line.strip_prefix("Max cpu time")).unwrap();
    assert_eq!(seconds.split_whitespace().collect::<Vec<_>>(), ["900", "900", "seconds"]);
    // Only root may look at a process that cannot be dumped.
    match fs::read_dir(child.join("fd")) {
        Ok(files) => assert_eq!(files.count(), 1),
        Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::PermissionDenied),
    }
    drop(subject);
    wait_until_gone(&child);
}

#[test]
fn survives_crashes() {
    let mut subject = Subject::new();
    for address in [0, 1 << 63, u64::MAX - 7] {
        subject.contains("read_at", &[address], SEGV);
    }
    subject.contains("divide", &[0], Failure::Crashed { signal: "SIGFPE" });
    subject.contains("fail_assertion", &[], Failure::Aborted);
    subject.contains("greeting", &[], SEGV);
    subject.contains("recurse", &[0], SEGV);
    // Whether gdb's core lists the mapping depends on its version.
    let undumped = subject.call("read_undumped", &[]);
    assert!(matches!(undumped, Err(Failure::NotInCore | Failure::Crashed { .. })), "{undumped:?}");
}

#[test]
fn limits_memory_and_output() {
    let mut subject = Subject::new();
    subject.contains("allocate_forever", &[], Failure::OutOfMemory);
    let mapped = subject.call("map_forever", &[]).unwrap() << 20;
    assert!(mapped > 0 && mapped < Limits::default().memory + STACK_SIZE / 8, "{mapped}");

    let mut subject = Subject::new();
    subject.machine.limits.output = 1 << 20;
    let emit = subject.machine.builtin(Builtin::Emit).unwrap();
    subject.contains("flood", &[emit.0], Failure::TooMuchOutput);
}

#[test]
fn limits_time_for_each_call_and_for_all() {
    let mut subject = Subject::new();
    subject.machine.limits.time = Duration::from_millis(100);
    subject.contains("spin", &[], Failure::TimedOut);
    subject.contains("wait_for_parent", &[], Failure::TimedOut);

    subject.machine.limits.budget = Duration::from_millis(250);
    let failures: Vec<_> = (0..1000).map(|_| subject.call("spin", &[]).unwrap_err()).collect();
    let timeouts = failures.iter().take_while(|&failure| *failure == Failure::TimedOut).count();
    assert!((1..=3).contains(&timeouts));
    assert!(failures[timeouts..].iter().all(|failure| *failure == Failure::GaveUp));
}

#[test]
fn distrusts_the_channel() {
    let mut subject = Subject::new();
    subject.contains("send_words", &[0xdead_beef, 0], Failure::Garbled);
    subject.contains("send_words", &[reply::OUTPUT, u64::MAX], Failure::Garbled);
    subject.contains("send_words", &[reply::SIGNAL, 1000], Failure::Garbled);
    // A page that it already has.
    let counter = subject.symbol("counter").addr;
    subject.contains("send_words", &[reply::FAULT, counter.0], SEGV);
    subject.contains("send_words", &[reply::REFUSED, 1], Failure::Garbled);
}
