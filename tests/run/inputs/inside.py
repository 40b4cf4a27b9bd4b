"""Records Triton from within its own process, and from outside."""

import ctypes
import os
import signal
import subprocess
from pathlib import Path

import irdump
import kernels


def changed_code() -> list[str]:
    """The libraries whose code is not as in their files. Spare bytes follow it in its last page."""
    changed = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, rights, offset, *_, path = line.split()
        if rights == "r-xp" and any(name in path for name in ("libtriton", "libc.", "ld-linux")):
            start, end = (int(word, 16) for word in span.split("-"))
            with open(path, "rb") as file:
                file.seek(int(offset, 16))
                if file.read(end - start - 4096) != ctypes.string_at(start, end - start - 4096):
                    changed.append(path)
    return changed


def is_traced() -> bool:
    return "TracerPid:\t0\n" not in Path("/proc/self/status").read_text()


def compile_or_fail(kind: str) -> None:
    try:
        kernels.build(kind)
    except RuntimeError:
        print("failed:", kind)


with irdump.record(folder="reports") as recording:
    assert is_traced()
    compile_or_fail("narrow")
    compile_or_fail("asm")
assert not is_traced() and not changed_code()
for failure in recording.failures:
    frames = [frame["function"] for frame in failure["python"]]
    print(failure["failure"], failure["kernel"], failure["reproducer"]["verified"], *frames[-3:])
print(recording.failures[0])
assert "convert-triton-to-tritongpu" in str([step.argument for step in recording.trace.steps()])
assert recording.trace._repr_html_().startswith("<iframe")

irdump._record._allow_tracer(-1)
line = ["irdump", "trace", "--pid", str(os.getpid()), "-o", "outside.trace"]
with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as outside:
    print(outside.stderr.readline(), end="")
    compile_or_fail("narrow")
    outside.send_signal(signal.SIGINT)
    said = outside.stderr.read()
assert outside.returncode == 0 and not is_traced(), said
assert irdump.open_trace("outside.trace").steps() and not changed_code()
assert "Unsupported rounding mode" in said, said
compile_or_fail("narrow")
