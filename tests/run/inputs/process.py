"""A command behaves under `irdump run` as it does without."""

import os
import pty
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

from running import Case

HANG = ["mlir-opt", "--canonicalize", os.environ["HANG"]]
COUNT_SIGNALS = """
import os, signal, sys, time
count = 0
def note(*_):
    global count
    count += 1
signal.signal(int(sys.argv[1]), note)
print("ready", flush=True)
while not count:
    time.sleep(0.01)
time.sleep(0.5)
sys.exit(40 + count)
"""


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Process(Case):
    def start(self, *command):
        line = ["irdump", "run", "--", *command]
        irdump = subprocess.Popen(
            line, cwd=self.folder, stdout=subprocess.PIPE, start_new_session=True
        )
        self.addCleanup(irdump.__exit__, None, None, None)
        self.addCleanup(irdump.kill)
        return irdump

    def test_streams_and_status(self):
        ran = self.irdump("sh", "-c", "cat; echo err >&2; ls /proc/$$/fd", input="in\n")
        self.assertEqual((ran.status, ran.stdout, ran.stderr), (0, "in\n0\n1\n2\n", "err\n"))
        ran = self.irdump("sh", "-c", "exit 7")
        self.assertEqual(ran.status, 7)
        self.assertIn("exited with status 7, and no MLIR was found", ran.stderr)
        self.assert_silent(self.irdump("sh", "-c", "kill -TERM $$"), 143)

    def test_irdump_dies_of_the_signal_without_a_core(self):
        for verb in ("run", "trace"):
            for number in (signal.SIGSEGV, signal.SIGKILL, signal.SIGPIPE, signal.SIGRTMIN + 3):
                line = ["irdump", verb, "--", "sh", "-c", f"ulimit -c 0; kill -{int(number)} $$"]
                allow = 'ulimit -c "$(ulimit -Hc)"; exec "$@"'
                with subprocess.Popen(["sh", "-c", allow, "sh", *line], cwd=self.folder) as irdump:
                    ending = os.waitid(os.P_PID, irdump.pid, os.WEXITED | os.WNOWAIT)
                self.assertEqual((ending.si_code, ending.si_status), (os.CLD_KILLED, number))

    def test_signal_masks_are_inherited(self):
        show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
        for before in ("", "trap '' HUP INT;"):
            plain, traced = (
                subprocess.check_output(["sh", "-c", f'{before} "$@"', "sh", *prefix, *show])
                for prefix in ([], ["irdump", "run", "--"])
            )
            self.assertEqual(plain, traced)

    def test_command_that_cannot_be_run(self):
        ran = self.irdump("no-such-compiler")
        self.assertEqual(ran.status, 127)
        self.assertIn("cannot run no-such-compiler: not found", ran.stderr)
        self.assertEqual(self.irdump("./" + self.file("plain", "")).status, 126)
        self.assertEqual(self.irdump("true", options=["--timeout=soon"]).status, 125)

    def test_forbidden_ptrace(self):
        ran = self.irdump("irdump", "run", "--", "true")
        self.assertEqual(ran.status, 125)
        self.assertIn("already traces irdump's children", ran.stderr)

    def test_timeout_without_mlir(self):
        ran = self.irdump(
            "sh", "-c", "trap '' TERM; sleep 100 & echo $!; wait", options=["--timeout=0.5"]
        )
        self.assertEqual(ran.status, 124)
        until(lambda: state(int(ran.stdout)) == "Z")

    def test_timeout_of_a_stopped_command(self):
        self.assertEqual(
            self.irdump("sh", "-c", "kill -STOP $$", options=["--timeout=0.3"]).status, 124
        )

    def test_ctrl_c_ends_a_compiler_that_is_not_stuck(self):
        passes = ["--cse", "--symbol-dce"] * 2000
        line = [
            "irdump",
            "run",
            "--",
            "mlir-opt",
            self.file("in.mlir", ""),
            "--mlir-print-ir-before-all",
        ]
        with subprocess.Popen(
            [*line, *passes, "-o", "out"],
            cwd=self.folder,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as irdump:
            irdump.stderr.readline()
            os.killpg(irdump.pid, signal.SIGINT)
            irdump.stderr.read()
        self.assertEqual((irdump.returncode, (self.folder / "out").exists()), (-2, False))

    def test_a_signal_arrives_once(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            for send in (os.kill, os.killpg):
                irdump = self.start(sys.executable, "-c", COUNT_SIGNALS, str(int(number)))
                irdump.stdout.readline()
                send(irdump.pid, number)
                self.assertEqual(irdump.wait(60), 41, (number, send))

    def test_a_handler_may_raise_its_signal_again(self):
        irdump = self.start(
            "sh", "-c", "trap 'trap - TERM; kill -TERM $$' TERM; echo; while :; do :; done"
        )
        irdump.stdout.readline()
        irdump.terminate()
        self.assertEqual(irdump.wait(60), -signal.SIGTERM)

    def test_job_control(self):
        irdump = self.start("sh", "-c", "echo $$; kill -STOP $$; exit 3")
        pid = int(irdump.stdout.readline())
        time.sleep(0.5)
        self.assertIn(state(pid), "tT")
        os.kill(pid, signal.SIGCONT)
        self.assertEqual(irdump.wait(60), 3)

    def test_nothing_outlives_a_killed_irdump(self):
        irdump = self.start("sh", "-c", "sleep 100 & echo $$ $!; wait")
        pids = irdump.stdout.readline().split()
        irdump.kill()
        until(lambda: all(state(int(pid)) == "Z" for pid in pids))

    def test_a_server_is_let_go_with_its_code_restored(self):
        os.mkfifo(self.folder / "pipe")
        serve = "mlir-opt --cse pipe -o out.mlir >/dev/null 2>&1 &"
        ran = self.irdump("sh", "-c", serve + "exec 3>pipe; sleep 99 >&3 2>&3 & echo $!")
        self.assert_silent(ran)
        os.kill(int(ran.stdout), signal.SIGTERM)
        out = self.folder / "out.mlir"
        until(lambda: out.exists() and "module" in out.read_text())

    def test_ctrl_c_explains_a_hang(self):
        pid, terminal = pty.fork()
        if pid == 0:
            os.chdir(self.folder)
            watch = '"$@" --mlir-print-ir-before-all; echo went on'
            os.execvp("irdump", ["irdump", "run", "--", "sh", "-c", watch, "sh", *HANG])
        seen = b""
        while b"IR Dump" not in seen:
            seen += os.read(terminal, 4096)
        time.sleep(0.3)
        os.write(terminal, b"\x03")
        try:
            while chunk := os.read(terminal, 4096):
                seen += chunk
        except OSError:
            pass
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), -signal.SIGINT, seen)
        self.assertIn(b"interrupted in pass canonicalize", seen)
        self.assertNotIn(b"\nwent on", seen)


if __name__ == "__main__":
    unittest.main()
