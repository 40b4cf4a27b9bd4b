"""`irdump trace` beside MLIR's own way to see each pass's IR."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, irdump
from harness.toolchains import toolchain, wheel

from . import RUNS, Row, arithmetic, measure

IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]
MEGABYTE = 1 << 20
Words = list[str | Path]


def run(scratch: Path) -> Iterator[Row]:
    iree = wheel("iree-base-compiler")
    model = ROOT / "fixtures/wheels/four-layers.mlir"
    script = iree / "bin/iree-compile"
    compiler: Words = [sys.executable, script, *IREE_FLAGS, model, "-o", "/dev/null"]
    env = {"PYTHONPATH": str(iree)}
    trace, text = scratch / "trace", scratch / "text"
    record: Words = [irdump(), "trace", "-o", trace]
    dump: Words = ["sh", "-c", '"$@" --mlir-print-ir-after-all 2>"$0"', text, *compiler]

    # In turns, so that the machine's drift touches all alike.
    lines = ([*record, "--", *compiler], dump, compiler)
    turns = [[measure(line, env=env, runs=1).seconds for line in lines] for _ in range(RUNS)]
    ours, printing, plain = map(statistics.median, zip(*turns, strict=True))
    peer = "`--mlir-print-ir-after-all`"
    yield Row("`trace` on `iree-compile`, four layers", ours, peer, printing, 1)
    sizes = [path.stat().st_size / MEGABYTE for path in (trace, text)]
    yield Row("Its file", sizes[0], "that text", sizes[1], 1 / 10, "MB")
    patterns = measure([*record, "--patterns", "--", *compiler], env=env, runs=1).seconds
    yield Row("`trace --patterns` on the same", patterns, "the plain run", plain, 10)

    source = scratch / "passes.mlir"
    shape = "memref<4x4xf32>"
    product = f"""%t = memref.alloca() : {shape}
        linalg.matmul ins(%t, %t : {shape}, {shape}) outs(%t : {shape})
        return"""
    source.write_text(arithmetic(functions=10, ops=50).replace("return", product))
    few, many = (cost(source, trace, passes) for passes in (100, 1000))
    yield Row("`trace` of 10,000 steps", many[0], "1,000 steps", few[0], 12)
    yield Row("Its memory", many[1], "1,000 steps", few[1], 2, "MB")


def cost(source: Path, trace: Path, passes: int) -> tuple[float, float]:
    """The time, and irdump's peak without its children's. Each pass changes each function."""
    flip = ["linalg-generalize-named-ops", "linalg-specialize-generic-ops"]
    pipeline = f"--pass-pipeline=builtin.module(func.func({','.join(flip * (passes // 2))}))"
    script = '"$@" >/dev/null && grep VmHWM /proc/$PPID/status'
    opt: Words = [toolchain().tool("mlir-opt"), pipeline, source]
    command: Words = [irdump(), "trace", "-o", trace, "--", "sh", "-c", script, "sh", *opt]
    peak = int(subprocess.check_output(command).split()[1]) / 1024
    return measure(command, runs=3).seconds, peak
