"""kill-while-reading.py SCRATCH: kills a process with sound IR under each of its readers."""

import contextlib
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path
from subprocess import PIPE

import irdump

SOURCE = Path(sys.argv.pop())
SOURCE.write_text('%v = "a.def"() : () -> i32\n' + '"a.use"(%v) : (i32) -> ()\n' * 50_000)
ENDED = "ended while it was read"


@contextlib.contextmanager
def compiler():
    """It holds its IR for as long as nobody reads what it prints."""
    with subprocess.Popen(["mlir-opt", "--allow-unregistered-dialect", SOURCE], stdout=PIPE) as it:
        try:
            it.stdout.read(1)
            yield it
        finally:
            it.kill()


def kill(process):
    process.kill()
    with contextlib.suppress(OSError):
        while Path(f"/proc/{process.pid}/maps").read_text():
            pass


class Killed(unittest.TestCase):
    def test_commands(self):
        for command in ("ir", "check", "stats"):
            with self.subTest(command), compiler() as target:
                words = ["irdump", command, f"--pid={target.pid}"]
                reader = subprocess.Popen(words, stdout=PIPE, stderr=PIPE, text=True)
                # It runs a moment at a time, until it has opened the target's files.
                reader.send_signal(signal.SIGSTOP)
                while "libMLIR" not in Path(f"/proc/{reader.pid}/maps").read_text():
                    self.assertIsNone(reader.poll())
                    reader.send_signal(signal.SIGCONT)
                    time.sleep(0.0005)
                    reader.send_signal(signal.SIGSTOP)
                kill(target)
                reader.send_signal(signal.SIGCONT)
                output, errors = reader.communicate()
                self.assertEqual((reader.returncode, output), (1, ""))
                self.assertRegex(errors, f"error: process {target.pid} ({ENDED}|has exited)")

    def test_printing_stops(self):
        with compiler() as target:
            words = ["irdump", f"--pid={target.pid}"]
            reader = subprocess.Popen(words, stdout=PIPE, stderr=PIPE, bufsize=0)
            reader.stdout.read(1)
            kill(target)
            self.assertIn(ENDED.encode(), reader.communicate()[1])
            self.assertEqual(reader.returncode, 1)

    def test_module(self):
        with compiler() as target, irdump.attach(target.pid) as process:
            (module,) = process.roots()
            kill(target)
            for ask in (process.stats, process.check, process.crash, module.walk, module.text):
                self.assertRaisesRegex(irdump.Error, ENDED, ask)


unittest.main()
