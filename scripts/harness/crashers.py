"""The inputs of `fixtures/crashes`, each of which crashes or hangs stock `mlir-opt` 22."""

import contextlib
import os
import re
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import Error
from .cores import make_core
from .toolchains import toolchain

#: How irdump may end on a hang. It is caught at any instruction, now and then halfway through a
#: change: while MLIR swaps two operands, one of them is null and prints as a mark.
HANG_STATUSES = (0, 3)


class Crasher:
    def __init__(self, path: Path) -> None:
        self.header = dict(re.findall(r"^// ([A-Z]+): *(.*)$", path.read_text(), re.MULTILINE))
        self.hangs = "-hang-" in path.name
        self.statuses = HANG_STATUSES if self.hangs or "MARKED" in self.header else (0,)
        self.tool = toolchain(22).prefix / "bin" / self.header.get("TOOL", "mlir-opt")
        self.command: list[str | Path] = [self.tool, *shlex.split(self.header["ARGS"]), path]

    def dump(self, core: Path) -> None:
        """Leaves its core at `core`. gdb takes that of a hang."""
        with open(os.devnull, "wb") as quiet:
            if not self.hangs:
                return make_core(core, self.command, output=quiet)
            with spinning(self.command) as pid:
                gdb = ["gdb", "-nx", "-batch", "-readnever", f"--pid={pid}", "-ex", f"gcore {core}"]
                subprocess.run(gdb, stdout=quiet, stderr=quiet, check=True)


@contextlib.contextmanager
def spinning(command: Sequence[str | Path]) -> Iterator[int]:
    """Starts a command that never ends, and gives its pid once it is well into its loop."""
    with subprocess.Popen(command) as process:
        try:
            spend(process, 0.5)
            yield process.pid
            spend(process, 0.05)
        finally:
            process.kill()


def spend(process: subprocess.Popen[bytes], seconds: float) -> None:
    """Waits until the process has used this much more processor time."""

    def used() -> float:
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) / os.sysconf("SC_CLK_TCK")

    goal, deadline = used() + seconds, time.monotonic() + 60
    while used() < goal:
        if process.poll() is not None or time.monotonic() > deadline:
            raise Error(f"process {process.pid} is no longer running")
        time.sleep(0.02)
