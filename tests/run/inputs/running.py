"""What the tests of `irdump run` share."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path


class Ran:
    """One `irdump run` in `folder`, with what it left there."""

    def __init__(self, folder, command, options=(), **popen):
        self.folder = folder / "irdump-report"
        line = ["irdump", "run", *options, "--", *map(str, command)]
        # LLVM's own backtrace takes seconds.
        popen["env"] = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
        popen.setdefault("stdin", None if "input" in popen else subprocess.DEVNULL)
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True, **popen)
        self.returncode, self.stdout, self.stderr = done.returncode, done.stdout, done.stderr
        #: As a shell gives it.
        self.status = 128 - done.returncode if done.returncode < 0 else done.returncode

    def text(self, name):
        assert (self.folder / name).exists(), f"no {name} after:\n{self.stderr}"
        return (self.folder / name).read_text()

    @property
    def report(self):
        return json.loads(self.text("report.json"))

    @property
    def culprit(self):
        (thread,) = [thread for thread in self.report["threads"] if thread["culprit"]]
        return thread

    @property
    def verdict(self):
        """The kind of failure, the pass, the op, and whether the reproducer was verified."""
        report, culprit = self.report, self.culprit
        named = (
            culprit["pass"] and culprit["pass"]["argument"],
            culprit["op"] and culprit["op"]["name"],
        )
        return report["failure"], *named, report["reproducer"]["verified"]


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="run ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def irdump(self, *command, options=(), **popen):
        return Ran(self.folder, command, options, **popen)

    def assert_silent(self, ran, status=0):
        self.assertEqual(ran.status, status, ran.stderr)
        self.assertNotIn("irdump:", ran.stderr)
        self.assertFalse(os.path.exists(ran.folder))
