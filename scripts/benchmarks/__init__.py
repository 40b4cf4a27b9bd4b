"""The benchmarks of `scripts/bench`, and what they share.

Each module has `run(scratch: Path) -> Iterator[Row]`.
"""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import Error
from harness.cores import make_core
from harness.fixtures import fixture

RUNS = 5
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]


@dataclass
class Row:
    """One comparison. `target` bounds the ratio, or `ours` itself if there is no peer."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    target: float | None = None
    unit: str = "s"

    def __str__(self) -> str:
        judged = self.ours if self.peer is None else self.ours / self.peer
        peer = ratio = target = verdict = ""
        if self.peer is not None:
            peer, ratio = f"{self.peer_name}: {self._amount(self.peer)}", f"{judged:.3g}"
        if self.target is not None:
            target = self._amount(self.target) if self.peer is None else f"{self.target:.3g}"
            verdict = "met" if judged <= self.target else "MISSED"
        cells = (self.work, self._amount(self.ours), peer, ratio, target, verdict)
        return f"| {' | '.join(cells)} |"

    def _amount(self, value: float) -> str:
        if self.unit == "s" and abs(value) < 1:
            return f"{value * 1000:.3g} ms"
        return f"{value:.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


@dataclass
class Cost:
    seconds: float
    #: The peak resident size, which counts the pages of mapped files too.
    megabytes: float


def measure(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    before_each: Callable[[], None] = lambda: None,
    runs: int = RUNS,
    statuses: Sequence[int] = (0,),
) -> Cost:
    """The median cost of a whole process, whose output goes to /dev/null."""
    costs = []
    for _ in range(1 + runs):
        before_each()
        costs.append(_run_once(command, {**os.environ, **(env or {})}, statuses))
    return Cost(
        statistics.median(cost.seconds for cost in costs[1:]),
        statistics.median(cost.megabytes for cost in costs[1:]),
    )


def in_turns(*commands: Sequence[str | Path], env: Mapping[str, str] | None = None) -> list[float]:
    """The median time of each. They take turns, so that the machine's drift touches all alike."""
    whole = {**os.environ, **(env or {})}
    turns = [[_run_once(line, whole, (0,)).seconds for line in commands] for _ in range(RUNS + 1)]
    return [statistics.median(times) for times in zip(*turns[1:], strict=True)]


def _run_once(
    command: Sequence[str | Path], env: Mapping[str, str], statuses: Sequence[int]
) -> Cost:
    # A child of this process would count its size too, so a small one does the waiting.
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "--quiet", "--format=%M", f"--output={report.name}", *command]
        start = time.perf_counter()
        ran = subprocess.run(timed, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - start
        if ran.returncode not in statuses:
            said = ran.stderr.decode(errors="replace").strip()
            raise Error(f"{command[0]} ended with status {ran.returncode}: {said}")
        return Cost(seconds, int(report.read()) / 1024)


def stopwatch(
    source: Path, *, runs: int = 0, weights: int = 0, env: Mapping[str, str] | None = None
) -> list[float]:
    """Runs `fixtures/stopwatch.cpp`, leaving `.core` and `.txt` files beside `source`."""
    usual, most = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (min(1 << 30, most % (1 << 64)), most))
    files = [fixture("stopwatch"), source, source.with_suffix(".txt")]
    command = [*map(str, files), str(runs), str(weights)]
    with tempfile.TemporaryFile() as output:
        make_core(source.with_suffix(".core"), command, env=env, output=output)
        resource.setrlimit(resource.RLIMIT_STACK, (usual, most))
        output.seek(0)
        return [float(word) for word in output.read().split()[:runs]]


def arithmetic(functions: int, ops: int) -> str:
    """A module of `functions` functions, each of about `ops` arith and memref ops."""
    lines = []
    for function in range(functions):
        lines.append(f"func.func @f{function}(%m: memref<?xf32>, %x0: f32) -> f32 {{")
        for step in range(ops // 5):
            lines += [
                f"%i{step} = arith.constant {step} : index",
                f"%a{step} = memref.load %m[%i{step}] : memref<?xf32>",
                f"%b{step} = arith.mulf %a{step}, %x{step} : f32",
                f"%x{step + 1} = arith.addf %b{step}, %a{step} : f32",
                f"memref.store %x{step + 1}, %m[%i{step}] : memref<?xf32>",
            ]
        lines.append(f"return %x{ops // 5} : f32\n}}")
    return "\n".join(lines)


def dialect_types(count: int) -> str:
    """That many ops, each with a type of its own that only its dialect can print."""
    return "".join(f"llvm.mlir.undef : !llvm.array<{size} x i8>\n" for size in range(count))
