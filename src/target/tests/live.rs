//! Attaching to real children, and letting go of them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use super::*;
use crate::target::attach;

struct Running {
    fixture: Fixture,
    child: Child,
    output: BufReader<ChildStdout>,
    known: Known,
}

impl Running {
    fn new(mode: &str) -> Self {
        let fixture = Fixture::new();
        let mut command = Command::new(&fixture.exe);
        command.arg(mode).current_dir(fixture.exe.parent().unwrap());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let known = Known::parse(&(&mut output).lines().next().unwrap().unwrap());
        Self { fixture, child, output, known }
    }

    fn attach(&self) -> Arc<dyn Target> {
        attach(self.child.id(), &Search::default()).unwrap_or_else(|error| panic!("{error}"))
    }

    fn line(&mut self) -> String {
        (&mut self.output).lines().next().unwrap().unwrap()
    }

    fn assert_alive(&mut self) {
        self.child.stdin.as_ref().unwrap().write_all(b"?").unwrap();
        assert_eq!(self.line(), "alive");
    }

    fn signal(&self, number: i32) {
        testing::run(
            Command::new("sh").args(["-c", &format!("kill -{number} {}", self.child.id())]),
        );
    }

    /// Waits until every thread's status has `line`.
    fn await_status(&self, line: &str) {
        let start = Instant::now();
        let has_line = |task: fs::DirEntry| {
            fs::read_to_string(task.path().join("status")).unwrap().contains(line)
        };
        let tasks = format!("/proc/{}/task", self.child.id());
        while !fs::read_dir(&tasks).unwrap().flatten().all(has_line) {
            assert!(start.elapsed() < Duration::from_secs(60), "never saw {line:?}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn holds_reads_and_releases_a_process() {
    let mut running = Running::new("wait");
    fs::remove_file(&running.fixture.exe).unwrap();
    let target = running.attach();
    running.await_status("State:\tt");
    running.known.check(&*target);
    let mut scanned = 0;
    target.scan(running.known.sparse..running.known.sparse + (4 << 20), &mut |_, bytes| {
        scanned += bytes.len();
        true
    });
    assert!(scanned < 1 << 20, "untouched pages were read");
    running.known.check_streams(&*target);
    assert_eq!(text(&*target, running.known.mapped), "mapped data");
    assert_eq!(target.modules()[0].path, running.fixture.exe);
    assert_eq!(target.process().command_line[1], b"wait");
    assert_eq!(target.process().warnings, []);
    assert_eq!(target.threads().len(), 2);
    assert!(target.threads().iter().all(|it| target.module_at(it.registers.pc).is_some()));

    let second = attach(running.child.id(), &Search::default()).err().unwrap();
    assert_has(&second.to_string(), "is already traced by");

    running.signal(libc::SIGRTMIN());
    std::thread::spawn(move || drop(target)).join().unwrap();
    assert_eq!(running.line(), "signal");
    running.assert_alive();
}

#[test]
fn no_signal_is_lost_to_attaching() {
    const SIGNALS: usize = 2000;
    let mut running = Running::new("wait");
    let (number, pid) = (libc::SIGRTMIN(), running.child.id());
    let script = format!("for i in $(seq {SIGNALS}); do kill -{number} {pid}; done");
    let mut sender = Command::new("sh").args(["-c", &script]).spawn().unwrap();
    while sender.try_wait().unwrap().is_none() {
        drop(running.attach());
    }
    running.await_status("ShdPnd:\t0000000000000000");
    running.await_status("State:\tS");
    running.child.stdin = None;
    assert_eq!((&mut running.output).lines().count(), SIGNALS);
}

#[test]
fn a_stopped_process_stays_stopped() {
    let mut running = Running::new("wait");
    running.signal(libc::SIGSTOP);
    running.await_status("State:\tT");
    running.known.check(&*running.attach());
    running.await_status("State:\tT");
    running.signal(libc::SIGCONT);
    running.assert_alive();
}

#[test]
fn a_thread_that_cannot_stop_does_not_hang_us() {
    let running = Running::new("stuck");
    let target = running.attach();
    running.known.check(&*target);
    assert_has(&target.process().warnings[0], "stuck in the kernel");
    assert!(target.module_at(target.threads()[0].registers.pc).is_some());
    drop(target);
    running.await_status("TracerPid:\t0\n");
}

#[test]
fn the_process_runs_on_when_we_are_killed() {
    const HOLD: &str = "IRDUMP_TEST_HOLD";
    if let Ok(pid) = std::env::var(HOLD) {
        let _target = attach(pid.parse().unwrap(), &Search::default()).unwrap();
        return std::io::stdin().lines().for_each(drop);
    }
    let mut running = Running::new("wait");
    let mut holder = Command::new(std::env::current_exe().unwrap())
        .arg("the_process_runs_on_when_we_are_killed")
        .env(HOLD, running.child.id().to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    running.await_status("State:\tt");
    holder.kill().unwrap();
    holder.wait().unwrap();
    running.assert_alive();
}

#[test]
fn says_what_is_wrong_with_a_pid() {
    let refusal = |pid| attach(pid, &Search::default()).err().unwrap().to_string();
    assert_has(&refusal(u32::MAX), "there is no process");
    assert_has(&refusal(std::process::id()), "is irdump itself");
    let mut running = Running::new("wait");
    running.child.stdin = None;
    let stat = format!("/proc/{}/task", running.child.id());
    while fs::read_dir(&stat).unwrap().count() > 1 {
        std::thread::sleep(Duration::from_millis(5));
    }
    running.await_status("State:\tZ");
    assert_has(&refusal(running.child.id()), "has exited");
}
