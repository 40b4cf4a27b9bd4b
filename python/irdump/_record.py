"""Records the Python that calls it. A helper process does the tracing."""

# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from ._irdump import Error, Report, Trace, open_trace, report

_PR_SET_PTRACER = 0x59616D61
_HELPER = """
import json, os, sys
sys.path.insert(0, sys.argv[1])
from irdump._irdump import Error, follow
sys.stdin.buffer.raw.read(1)
try:
    print(json.dumps(follow(*json.loads(sys.argv[2]))))
except Error as error:
    print(error)
"""


def _allow_tracer(pid: int) -> None:
    """Yama lets no child trace its parent unasked. Without Yama this fails, and is not needed."""
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


class Helper:
    """Follows this process from its creation until `stop`."""

    def __init__(self, trace: str | None, patterns: bool, folder: str | None, reduce: bool):
        request = json.dumps([os.getpid(), trace, patterns, folder, reduce])
        # With these, it would take itself for part of the test and name none.
        of_test = ("PYTEST_CURRENT_TEST", "LIT_CURRENT_TESTCASE")
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _HELPER, str(Path(__file__).parents[1]), request],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={name: value for name, value in os.environ.items() if name not in of_test},
            start_new_session=True,
        )
        assert self._process.stdin
        assert self._process.stdout
        _allow_tracer(self._process.pid)
        try:
            self._process.stdin.write(b"\n")
            refusal = self._process.stdout.readline().decode()
        except BaseException:
            self._process.communicate(b"\n")
            raise
        finally:
            _allow_tracer(0)
        if refusal != "\n":
            self._process.communicate()
            raise Error(refusal.strip() or "the helper that records has failed; see its message")

    def stop(self) -> tuple[list[Report], list[str]]:
        """The failures, and the warnings."""
        answer = self._process.communicate(b"\n")[0].decode()
        if not answer.startswith("["):
            raise Error(answer.strip() or "the helper that records has failed; see its message")
        failures, said = json.loads(answer)
        return [report(*failure) for failure in failures], said


class Recording:
    """What `record` gives. `trace` and `failures` are there once the `with` has ended."""

    trace: Trace
    failures: list[Report]

    def __init__(self, path: str | None, patterns: bool, folder: str | None, reduce: bool):
        self._request = path, patterns, folder, reduce

    def __enter__(self) -> Recording:
        path, patterns, folder, reduce = self._request
        self._scratch = tempfile.TemporaryDirectory(prefix="irdump-")
        self._path = path or os.path.join(self._scratch.name, "irdump.trace")
        self._helper = Helper(self._path, patterns, folder, reduce)
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._scratch:
            self.failures, said = self._helper.stop()
            with warnings.catch_warnings():
                # The helper has said the same.
                warnings.simplefilter("ignore", RuntimeWarning)
                self.trace = open_trace(self._path)
        for warning in said:
            warnings.warn(warning, RuntimeWarning, stacklevel=2)


def record(
    path: str | os.PathLike[str] | None = None,
    *,
    patterns: bool = False,
    folder: str | os.PathLike[str] | None = None,
    reduce: bool = False,
) -> Recording:
    """Records every pass that this process and its new children run within a `with`."""
    if reduce and folder is None:
        raise ValueError("a reduced reproducer needs a folder to go to; give `folder`")
    file, directory = (None if it is None else os.path.abspath(it) for it in (path, folder))
    return Recording(file, patterns, directory, reduce)
