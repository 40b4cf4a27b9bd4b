//! Real children, whose hits are counted by the children themselves.

use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSymbol};

use super::{Remote, StopReason, Tracees};
use crate::target::live::ptrace::{self, Resume};
use crate::target::{LinkAddr, Target, testing};

/// Each function starts with another kind of instruction. Four threads of each of two processes
/// call each 50 times, and the exit status says whether all calls had their effect.
const CHILD: &str = r#"
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
volatile int count;
void movable(void), relative(void), jumps(void), calls(void), picks(void *);
__asm__(".pushsection .text\n"
        "movable: push %rbx; pop %rbx; lock incl count(%rip); ret\n"
        "relative: lock incl count(%rip); ret\n"
        "jumps: jmp 1f; ud2; 1: lock incl count(%rip); ret\n"
        "calls: call 2f; ret; 2: lock incl count(%rip); ret\n"
        "picks: call *8(%rdi); ret\n"
        ".popsection");
static void add(void) { __sync_fetch_and_add(&count, 1); }
void (*table[])(void) = {0, add};
static void *work(void *unused) {
  for (int i = 0; i < 50; i++)
    movable(), relative(), jumps(), calls(), picks(table);
  return 0;
}
int main(void) {
  int child = fork(), status = 0;
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, 0);
  // Signals come between a hit and the step over it.
  while (count < 500) pthread_kill(threads[count % 4], SIGURG), usleep(50);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
  if (child) waitpid(child, &status, 0);
  return status || count != 1000;
}
"#;

/// The hits, and whether the child was content. It is let go after `limit` hits.
fn follow(exe: &Path, limit: usize) -> (usize, bool) {
    let bytes = std::fs::read(exe).unwrap();
    let elf = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
    let mut tracees = Tracees::launch(Command::new(exe), Remote::default()).unwrap();
    let mut hits = 0;
    loop {
        match tracees.resume() {
            StopReason::Loaded { pid, thread, is_new: true } => {
                let view = tracees.view(pid, Some(&thread));
                for name in ["movable", "relative", "jumps", "calls", "picks"] {
                    let at = view.modules()[0]
                        .to_runtime(LinkAddr(elf.symbol_by_name(name).unwrap().address()));
                    let before = view.chunk(at).unwrap()[0];
                    assert!(tracees.break_at(pid, thread.tid, at));
                    assert_eq!(tracees.view(pid, Some(&thread)).chunk(at).unwrap()[0], before);
                }
            }
            StopReason::Breakpoint { .. } => {
                hits += 1;
                if hits == limit {
                    tracees.release_all();
                }
            }
            StopReason::Fault { thread, .. } => panic!("{thread:?}"),
            StopReason::Finished(status) => return (hits, status.success()),
            _ => {}
        }
    }
}

#[test]
fn every_call_is_a_hit_until_the_child_is_let_go() {
    let dir = tempfile::tempdir().unwrap();
    let exe = dir.path().join("child");
    testing::compile("cc", CHILD, &[], &exe);
    assert_eq!(follow(&exe, usize::MAX), (2000, true));
    for limit in [1, 7, 100, 601] {
        assert_eq!(follow(&exe, limit), (limit, true));
    }
}

#[test]
fn a_thread_that_is_killed_as_it_forks_names_no_child() {
    let mut command = Command::new("sh");
    command.args(["-c", "(exit); exit"]);
    let (shell, _) = super::spawn::spawn(command).unwrap();
    let run_to = |event| loop {
        let (tid, status) = ptrace::wait(true).unwrap();
        if tid == shell && status >> 16 == event {
            return status;
        }
        ptrace::resume(tid, Resume::Freely, 0);
    };
    ptrace::resume(shell, Resume::Freely, 0);
    let forking = run_to(libc::PTRACE_EVENT_FORK);
    assert!(ptrace::event_id(shell, forking >> 16).is_some());
    ptrace::kill(shell, libc::SIGKILL);
    let ending = run_to(libc::PTRACE_EVENT_EXIT);
    assert_eq!(ptrace::event_id(shell, ending >> 16), Some(libc::SIGKILL as u32));
    assert_eq!(ptrace::event_id(shell, forking >> 16), None);
    ptrace::resume(shell, Resume::Freely, 0);
    while let Some((tid, _)) = ptrace::wait(true) {
        ptrace::resume(tid, Resume::Freely, 0);
    }
}

/// One thread calls `toggles` and another forks, and each fork calls `toggled`.
const FORKER: &str = r#"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
volatile int is_done;
__attribute__((noinline)) void toggles(void) { __asm__(""); }
__attribute__((noinline)) void toggled(void) { __asm__("nop"); }
static void *toggle(void *unused) {
  while (!is_done) toggles();
  return 0;
}
int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, toggle, 0);
  int status = 0;
  for (int i = 0; i < 200 && !status; i++) {
    if (!fork()) alarm(20), toggled(), _exit(0);
    wait(&status);
  }
  is_done = 1;
  pthread_join(thread, 0);
  return status != 0;
}
"#;

#[test]
fn a_fork_has_the_breakpoints_that_its_parent_has_when_it_is_reported() {
    let dir = tempfile::tempdir().unwrap();
    let exe = dir.path().join("forker");
    testing::compile("cc", FORKER, &[], &exe);
    let bytes = std::fs::read(&exe).unwrap();
    let elf = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
    let mut tracees = Tracees::launch(Command::new(&exe), Remote::default()).unwrap();
    let StopReason::Loaded { pid: root, thread, .. } = tracees.resume() else { panic!() };
    let view = tracees.view(root, Some(&thread));
    let [toggles, toggled] = ["toggles", "toggled"].map(|name| {
        view.modules()[0].to_runtime(LinkAddr(elf.symbol_by_name(name).unwrap().address()))
    });
    assert!(tracees.break_at(root, thread.tid, toggles));
    let (mut is_set, mut expected, mut hit) = (false, Vec::new(), Vec::new());
    let status = loop {
        match tracees.resume() {
            StopReason::Breakpoint { pid, thread } if pid == root => {
                is_set = !is_set;
                match is_set {
                    true => assert!(tracees.break_at(pid, thread.tid, toggled)),
                    false => tracees.remove_breakpoint(pid, thread.tid, toggled),
                }
            }
            StopReason::Breakpoint { pid, .. } => hit.push(pid),
            StopReason::Forked { child, .. } if is_set => expected.push(child),
            StopReason::Fault { thread, .. } => panic!("{thread:?}"),
            StopReason::Finished(status) => break status,
            _ => {}
        }
    };
    assert!(status.success() && !hit.is_empty());
    assert_eq!(hit, expected);
}

#[test]
fn a_spared_command_finishes_after_a_panic() {
    let remote = Remote::default();
    remote.spare(None);
    let follow = || {
        let mut command = Command::new("sh");
        command.args(["-c", "env true && exit 7"]);
        let mut tracees = Tracees::launch(command, remote.clone()).unwrap();
        while !matches!(tracees.resume(), StopReason::Forked { .. }) {}
        panic!("as a bug would");
    };
    assert!(std::thread::scope(|scope| scope.spawn(follow).join()).is_err());
    assert_eq!(remote.ending().unwrap().status.code(), Some(7));
}
