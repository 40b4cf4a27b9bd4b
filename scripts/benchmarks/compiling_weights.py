"""What a model's weights cost under `irdump run` and `irdump trace`."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import Error, irdump
from harness.toolchains import toolchain

from . import RUNS, Cost, Row

MEGABYTE = 1 << 20
#: The sizes of the weights in MB. Set it for a quick try.
SIZES = [int(size) for size in os.environ.get("IRDUMP_WEIGHTS", "100 1024").split()]
ALLOWANCE = 200
Words = list[str | Path]

#: Each step changes @f, and so the module that holds the weights. The last pass fails on @g.
FLIP = ["--linalg-generalize-named-ops", "--linalg-specialize-generic-ops"]
FAILING = "--flatten-memref"
FUNCTIONS = """
func.func @f(%t: memref<4x4xf32>) {
  linalg.matmul ins(%t, %t : memref<4x4xf32>, memref<4x4xf32>) outs(%t : memref<4x4xf32>)
  return
}
func.func @g(%r: index) -> memref<?x?xf32> {
  %m = memref.alloc(%r, %r) : memref<?x?xf32>
  return %m : memref<?x?xf32>
}
"""
#: The commands, each with its last passes and its exit statuses. `run` reads the weights only for a
#: report.
COMMANDS = {"run": ([FAILING], (1, -6, -11)), "trace": ([], (0,))}


def run(scratch: Path) -> Iterator[Row]:
    source, opt = scratch / "weights.mlirbc", toolchain().tool("mlir-opt")
    for size in SIZES:
        for kind in ("dense", "resources"):
            write_module(source, size, kind)
            for name, (last, statuses) in COMMANDS.items():
                output = scratch / f"weights-{name}"
                start: Words = [irdump(), name, "-o", output, "--", opt, source, "-o", "/dev/null"]
                few: Words = [*start, "--emit-bytecode", *FLIP, *last]
                many: Words = [*start, "--emit-bytecode", *FLIP * 6, *last]
                work = f"`{name}` with {size} MB of weights, {kind}"
                # In turns, so that the machine's drift touches both alike.
                turns = [
                    [own_cost(command, output, statuses) for command in (many, few)]
                    for _ in range(RUNS if size < 500 else 3)
                ]
                peak = max(cost.megabytes for turn in turns for cost in turn)
                yield Row(f"{work}: its own memory", peak, target=size + ALLOWANCE, unit="MB")
                ours, peer = (statistics.median(turn[n].seconds for turn in turns) for n in (0, 1))
                yield Row("Ten more steps", ours, "without them", peer, 1.1)


def write_module(path: Path, megabytes: int, kind: str) -> None:
    shape = f"memref<{megabytes * MEGABYTE // 4}xf32>"
    head = f'{FUNCTIONS}memref.global "private" constant @w : {shape} = '
    before, after = 'dense<"0x', '">'
    if kind == "resources":
        before = 'dense_resource<w>\n{-# dialect_resources: { builtin: { w: "0x04000000'
        after = '" } } #-}'
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as text:
        text.write(head + before)
        text.writelines(os.urandom(MEGABYTE).hex() for _ in range(megabytes))
        print(after, file=text, flush=True)
        convert: Words = [toolchain().tool("mlir-opt"), text.name, "--emit-bytecode", "-o", path]
        subprocess.run(convert, check=True)


def own_cost(command: Words, output: Path, statuses: Sequence[int]) -> Cost:
    """With the peak size of that one process. `wait` would give that of its children too."""
    # What was written before would else go to the disk meanwhile.
    os.sync()
    peak, start = 0, time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = max(peak, int(status.split()[0]) if status else 0)
            time.sleep(0.002)
    seconds = time.perf_counter() - start
    subprocess.run(["rm", "-rf", output], check=True)
    if process.returncode not in statuses or not peak:
        raise Error(f"irdump ended with status {process.returncode} after {seconds:.3f} s")
    return Cost(seconds, peak / 1024)
