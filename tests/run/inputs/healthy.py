"""Healthy programs do under `run` and `trace` what they do alone, even if irdump fails."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

from running import Case

HERE = Path(__file__).parent
BUILT = tempfile.TemporaryDirectory()
PROGRAM, LIBRARY, ODD_KERNEL = (f"{BUILT.name}/{name}" for name in ("healthy", "lib.so", "odd.so"))
RUN, TRACE = ["irdump", "run", "--"], ["irdump", "trace", "--"]
PYTHON_RUN = [sys.executable, "-m", "irdump", "run", "--"]
FUNCTION = """func.func @f{}(%a: i32) -> i32 {{
  %z = arith.constant 0 : i32
  %0 = arith.addi %a, %z : i32
  return %0 : i32
}}
"""
PDL = """module attributes {transform.with_named_sequence} {
  func.func private @f()
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    transform.with_pdl_patterns %root : !transform.any_op {
    ^bb0(%all: !transform.any_op):
      pdl.pattern @any : benefit(1) {
        %op = pdl.operation "func.func"
        pdl.rewrite %op with "transform.dialect"
      }
      transform.sequence %all : !transform.any_op failures(propagate) {
      ^bb1(%in: !transform.any_op):
        %found = transform.pdl_match @any in %in : (!transform.any_op) -> !transform.any_op
      }
    }
    transform.yield
  }
}
"""
COMPILE = ["mlir-opt", "--pass-pipeline=builtin.module(func.func(canonicalize,cse))", "in.mlir"]
#: Root may read the memory of any process.
UNPRIVILEGED = ["setpriv", "--bounding-set=-sys_ptrace"] if os.getuid() == 0 else []


def cc(source, output, *flags):
    subprocess.run(["gcc", "-w", "-pthread", HERE / source, "-o", output, *flags], check=True)


def setUpModule():
    cc("healthy.c", PROGRAM, "-ldl")
    cc("healthy.c", LIBRARY, "-ldl", "-shared", "-fPIC")
    cc("odd-kernel.c", ODD_KERNEL, "-ldl", "-shared", "-fPIC")


def tearDownModule():
    BUILT.cleanup()


class Commands(Case):
    def setUp(self):
        super().setUp()
        self.functions(20)

    def functions(self, count):
        self.file("in.mlir", "".join(map(FUNCTION.format, range(count))))

    def start(self, line, mode="", **popen):
        environment = {**os.environ, "HEALTHY": mode, "LLVM_DISABLE_SYMBOLIZATION": "1"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        line = ["sh", "-c", 'export OUTERMOST=$$; exec "$@"', "sh", *line]
        process = subprocess.Popen(line, cwd=self.folder, env=environment, **pipes, **popen)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process):
        # A daemon waits until it has been reaped.
        threading.Thread(target=process.wait, daemon=True).start()
        stdout, stderr = process.communicate(timeout=120)
        return process.wait(), stdout, stderr

    def outcome(self, line, mode="", **popen):
        return self.finish(self.start(line, mode, **popen))

    def assert_unchanged(self, command, mode="", under=(RUN,), before=(), **popen):
        """Returns the status and the output."""
        alone = self.outcome([*before, *command], mode, **popen)[:2]
        for irdump in under:
            status, stdout, stderr = self.outcome([*before, *irdump, *command], mode, **popen)
            self.assertEqual((status, stdout), alone, (mode, irdump, stderr))
        return alone


class Healthy(Commands):
    COMPILER = ("env", f"LD_PRELOAD={LIBRARY}", *COMPILE)

    def assert_survives(self, command, mode, **how):
        status, stdout = self.assert_unchanged(command, mode, **how)
        self.assertEqual(status, 0)
        self.assertIn("survived", stdout)
        return stdout

    def test_sigtrap(self):
        for mode in ("blocked", "blocked-alone", "pending", "ignored"):
            self.assert_survives([PROGRAM], mode)
            self.assert_survives(self.COMPILER, mode, under=(RUN, TRACE))

    def test_waits_are_not_cut_short(self):
        self.assertIn("epoll_wait 0", self.assert_survives([PROGRAM], "child-ends"))
        self.assertIn("epoll_wait 0", self.assert_survives([PROGRAM], "ignored-ticks"))
        self.assertIn("epoll_wait -1", self.assert_survives([PROGRAM], "handled-tick"))
        self.assert_survives(self.COMPILER, "waiting-thread", under=[TRACE])

    def test_attaching_does_not_cut_a_wait_short(self):
        waiting = self.start([PROGRAM], "waiting-for-ever")
        self.assertEqual(waiting.stdout.readline(), "ready\n")
        while "S (sleeping)" not in Path(f"/proc/{waiting.pid}/status").read_text():
            time.sleep(0.01)
        self.assertIn("libc.so", self.outcome(["irdump", "info", "--pid", str(waiting.pid)])[1])
        while "R (running)" in Path(f"/proc/{waiting.pid}/status").read_text():
            time.sleep(0.01)
        waiting.terminate()
        self.assertEqual(self.finish(waiting)[:2], (-signal.SIGTERM, ""))

    def test_signals_while_libraries_load(self):
        self.assert_survives([PROGRAM], "loads-under-fire")

    def test_processes_that_are_not_dumpable(self):
        for command in ([PROGRAM], self.COMPILER):
            for mode in ("daemon", "daemon-fork"):
                stdout = self.assert_survives(command, mode, before=UNPRIVILEGED)
                self.assertIn("daemon survived", stdout)
            self.assert_survives(command, "closed", before=UNPRIVILEGED)

    def test_what_cannot_be_read_is_said_to_be_unseen(self):
        stderr = self.outcome([*UNPRIVILEGED, *TRACE, *self.COMPILER], "closed")[2]
        self.assertIn("nothing more was seen of mlir-opt, since it is not dumpable", stderr)

    def test_pdl_patterns_are_seen(self):
        self.file("pdl.mlir", PDL)
        command = ["mlir-opt", "--transform-interpreter", "pdl.mlir"]
        status, _, stderr = self.outcome(["irdump", "trace", "--patterns", "--", *command])
        self.assertEqual((status, stderr), (0, ""))
        self.assertIn("(PDL)", self.outcome(["irdump", "log", "irdump.trace", "--patterns"])[1])

    def test_ctrl_z_with_a_handler(self):
        for wrapper in ([], ["sh", "-c", '"$0"; exit']):
            for send in (os.killpg, os.kill)[: 1 if wrapper else 2]:
                job = self.start([*RUN, *wrapper, PROGRAM], "suspends", preexec_fn=os.setpgrp)
                self.assertEqual(job.stdout.readline(), "ready\n")
                send(job.pid, signal.SIGTSTP)
                stop = os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WEXITED)
                self.assertEqual((stop.si_code, stop.si_status), (os.CLD_STOPPED, signal.SIGTSTP))
                os.set_blocking(job.stdout.fileno(), False)
                self.assertEqual(os.read(job.stdout.fileno(), 100), b"suspending\n")
                os.set_blocking(job.stdout.fileno(), True)
                send(job.pid, signal.SIGCONT)
                self.assertEqual(self.finish(job)[:2], (0, "resumed\n"))

    def test_static_leak_sanitizer(self):
        self.file("leak.c", "void *malloc(); int main(int n) { while (--n) malloc(9); }")
        for symbols in ("-g", "-s"):
            cc(
                self.folder / "leak.c",
                self.folder / "leak",
                "-fsanitize=address",
                "-static-libasan",
                symbols,
            )
            self.assertEqual(self.assert_unchanged(["./leak"]), (0, ""))
            self.assertIn("detected memory leaks", self.outcome([*RUN, "./leak", *"abcd"])[2])

    def test_closed_streams(self):
        for closed in ("<&-", ">&-", "2>&-", "<&- >&- 2>&-"):
            before = ["sh", "-c", f'exec "$@" 5>&1 {closed}', "sh"]
            show = [
                "sh",
                "-c",
                "for n in 0 1 2; do [ -e /proc/$$/fd/$n ] && s=$s$n; done; echo $s >&5",
            ]
            self.assert_unchanged(show, before=before, under=(RUN, TRACE, PYTHON_RUN))

    def test_inherited_signals(self):
        def change(numbers):
            for number in numbers:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGTRAP})

        show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
        names = ["PIPE", "CHLD", "HUP", "INT", "TSTP", "XFSZ", "ABRT", "TRAP", "RTMAX"]
        ignored = [getattr(signal, "SIG" + name) for name in names]
        alone, traced = (
            subprocess.check_output([*irdump, *show], preexec_fn=lambda: change(ignored))
            for irdump in ([], RUN)
        )
        self.assertEqual(alone, traced)
        for trap in ("", "trap '' PIPE XFSZ;"):
            before = ["sh", "-c", f'{trap} "$@"; exit', "sh"]
            self.assert_unchanged(show, before=before, under=(RUN, TRACE, PYTHON_RUN))

    def test_python_leaves_the_environment_alone(self):
        before = ["env", "-u", "LC_ALL", "-u", "LC_CTYPE", "LANG=C"]
        self.assert_unchanged(["printenv", "LC_CTYPE"], before=before, under=[PYTHON_RUN])

    def test_a_compiler_that_is_started_through_the_dynamic_linker(self):
        command = ["/lib64/ld-linux-x86-64.so.2", shutil.which(COMPILE[0]), *COMPILE[1:]]
        self.assert_unchanged(command, under=[TRACE])
        self.assertEqual(self.steps(), 40)

    def test_gvisor_status(self):
        before, plain = ["env", f"LD_PRELOAD={ODD_KERNEL}"], ["env", "-u", "LD_PRELOAD"]
        command = [*plain, "sh", "-c", '"$@"; exit', "sh", *COMPILE]
        self.assertEqual(self.assert_unchanged(command, before=before, under=(RUN, TRACE))[0], 0)
        self.assertEqual(self.steps(), 40)
        crash = ["mlir-opt", "--canonicalize", os.environ["CRASH"]]
        status, _, stderr = self.outcome([*before, *RUN, *plain, *crash])
        self.assertEqual(status, -signal.SIGSEGV)
        self.assertIn("crashed in pass canonicalize", stderr)

    def test_ptrace_that_is_not_implemented(self):
        before = ["env", f"LD_PRELOAD={ODD_KERNEL}", "NO_PTRACE=1"]
        for line in ([*RUN, "true"], ["irdump", "--pid", str(os.getpid())]):
            stderr = self.outcome([*before, *line])[2]
            self.assertIn("usually means emulation", stderr)
            self.assertNotIn("SYS_PTRACE", stderr)

    def steps(self):
        log = self.outcome(["irdump", "log", "--json", "irdump.trace"])[1]
        return len(json.loads(log)["steps"])


class Failing(Commands):
    """It is irdump that fails."""

    def assert_finished(self, process, alone):
        status, stdout, stderr = self.finish(process)
        self.assertEqual((status, stdout), alone[:2], stderr)
        self.assertIn("irdump itself has failed", stderr)
        return stderr

    def test_no_memory(self):
        command = ["sh", "-c", 'echo; read go; "$@"; exit 7', "sh", *COMPILE]
        alone = self.outcome(command, stdin=subprocess.DEVNULL)
        for irdump in (RUN, TRACE, PYTHON_RUN):
            process = self.start([*irdump, *command], stdin=subprocess.PIPE)
            os.read(process.stdout.fileno(), 1)
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (4096, 4096))
            self.assert_finished(process, (7, alone[1][1:]))

    def test_in_the_middle_of_threaded_passes(self):
        self.functions(300)
        command = [*COMPILE, "--mlir-print-ir-before-all"]
        alone = self.outcome(command)
        # The dumps fill their pipe, so the compiler cannot finish first.
        for irdump, lines in ((RUN, 1), (TRACE, 300), (["irdump", "trace", "--patterns", "--"], 9)):
            process = self.start([*irdump, *command])
            for _ in range(lines):
                os.read(process.stderr.fileno(), 20)
            process.send_signal(signal.SIGXCPU)
            self.assert_finished(process, alone)

    def test_the_signal_and_the_time_limit_still_hold(self):
        command = [
            "sh",
            "-c",
            "kill -XCPU $PPID; while ! grep -q 'TracerPid:.0' /proc/$$/status; do :; done; $0",
        ]
        self.assert_finished(
            self.start([*RUN, *command, "kill -USR2 0"], preexec_fn=os.setpgrp),
            (-signal.SIGUSR2, ""),
        )
        limited = ["irdump", "run", "--timeout=2", "--"]
        self.assert_finished(self.start([*limited, *command, "exec sleep 1000"]), (124, ""))

    def test_a_trace_that_outgrows_the_limit_on_files(self):
        before = ["prlimit", "--fsize=300"]
        status, stdout, stderr = self.outcome([*before, *TRACE, *COMPILE])
        self.assertEqual((status, stdout), (125, self.outcome(COMPILE)[1]))
        self.assertIn("File too large", stderr)


if __name__ == "__main__":
    unittest.main()
