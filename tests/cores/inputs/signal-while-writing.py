"""signal-while-writing.py SIGNAL COMMAND...: signals COMMAND once it writes in out/ or tmp/.

Both must then be empty.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

number, command = signal.Signals[sys.argv[1]], sys.argv[2:]


def left():
    return [*Path("out").iterdir(), *Path("tmp").iterdir()]


def is_writing():
    with contextlib.suppress(OSError):
        files = map(os.readlink, Path(f"/proc/{child.pid}/fd").iterdir())
        return any(file.startswith(f"{Path.cwd()}/out/") for file in files) or [
            *Path("tmp").glob("*/probe.cpp")
        ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, left()
        time.sleep(0.005)


child = subprocess.Popen(["env", "--default-signal", *command], start_new_session=True)
wait_until(is_writing)
os.killpg(child.pid, number)
assert child.wait() == -number
wait_until(lambda: not left())
