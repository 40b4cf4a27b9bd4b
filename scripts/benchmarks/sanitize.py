"""`irdump sanitize` beside the plain run, and beside itself on a tenth of the ops."""

import sys
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, irdump
from harness.toolchains import toolchain, wheel

from . import IREE_FLAGS, Row, in_turns

Words = list[str | Path]


def run(scratch: Path, ops: int = 10_000) -> Iterator[Row]:
    # IREE has real faults, which would make the status 1. They are still looked for.
    suppressions = scratch / "suppressions"
    suppressions.write_text("*:*\n")
    sanitize: Words = [irdump(), "sanitize", "-o", scratch, "--suppress", suppressions, "--"]

    iree = wheel("iree-base-compiler")
    model = ROOT / "fixtures/wheels/four-layers.mlir"
    script = iree / "bin/iree-compile"
    compiler: Words = [sys.executable, script, *IREE_FLAGS, model, "-o", "/dev/null"]
    ours, plain = in_turns([*sanitize, *compiler], compiler, env={"PYTHONPATH": str(iree)})
    yield Row("`sanitize` on `iree-compile`, four layers", ours, "the plain run", plain, 10)

    opt: Words = [*sanitize, toolchain().tool("mlir-opt"), "--canonicalize"]
    few, many = in_turns(*([*opt, sums(scratch, count)] for count in (ops, 10 * ops)))
    yield Row(f"`sanitize` on one function of {10 * ops:,} ops", many, f"{ops:,} ops", few, 15)


def sums(scratch: Path, ops: int) -> Path:
    """A function with pairs of additions that a pattern merges, and products between them."""
    lines = ["func.func @f(%x0: i32) -> i32 {", "%one = arith.constant 1 : i32"]
    for n in range(ops // 3):
        lines += [
            f"%a{n} = arith.addi %x{n}, %one : i32",
            f"%b{n} = arith.addi %a{n}, %one : i32",
            f"%x{n + 1} = arith.muli %b{n}, %x{n} : i32",
        ]
    source = scratch / f"sums-{ops}.mlir"
    source.write_text("\n".join([*lines, f"return %x{ops // 3} : i32", "}"]))
    return source
