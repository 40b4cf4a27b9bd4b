"""Ten times the size in each direction, beside irdump itself at the usual size."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import irdump
from harness.cores import make_core
from harness.fixtures import fixture

from . import Cost, Row, arithmetic, dialect_types, measure, stopwatch


def blocks(count: int) -> str:
    chain = (f"^b{n}(%v{n}: i32):\ncf.br ^b{n + 1}(%v{n} : i32)" for n in range(count))
    body = "\n".join(chain)
    return f"func.func @f(%x: i32) {{\ncf.br ^b0(%x : i32)\n{body}\n^b{count}(%y: i32):\nreturn\n}}"


def nesting(depth: int) -> str:
    return '"a.nest"() ({\n' * depth + "}) : () -> ()\n" * depth


def uses(count: int) -> str:
    return '%v = "a.def"() : () -> i32\n' + '"a.use"(%v) : (i32) -> ()\n' * count


def detached(count: int) -> str:
    return '"a.op"() {tamper = "detach"} : () -> i32\n' * count


def constant(mebibytes: int) -> str:
    data = random.Random(1).randbytes(1 << 20).hex() * mebibytes
    return f'arith.constant dense<"0x{data}"> : tensor<{mebibytes << 20}xi8>'


#: Each shape of IR, and its usual size.
SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "ops": (lambda ops: arithmetic(ops // 1000, 1000), 100_000),
    "ops in one function": (lambda ops: arithmetic(1, ops), 100_000),
    "blocks": (blocks, 50_000),
    "nesting": (nesting, 1000),
    "uses of one value": (uses, 100_000),
    "distinct dialect types": (dialect_types, 20_000),
    "detached ops": (detached, 10_000),
    "MiB in one constant, with `--custom`": (constant, 50),
}
OPTIONS: dict[object, list[str]] = {detached: ["--all"], constant: ["--custom"]}


def run(scratch: Path) -> Iterator[Row]:
    source = scratch / "scaled.mlir"
    core = source.with_suffix(".core")

    def cost(make: Callable[[int], str], size: int) -> tuple[Cost, int]:
        """With the size of the text."""
        source.write_text(make(size))
        stopwatch(source)
        if make is detached:
            make_core(core, [str(fixture("tamper")), str(source)])
        printed = source.with_suffix(".txt").stat().st_size
        return measure([irdump(), core, "--locs", *OPTIONS.get(make, [])]), printed

    for name, (make, size) in SHAPES.items():
        (usual, usual_bytes), (large, large_bytes) = cost(make, size), cost(make, 10 * size)
        # Indentation makes the text of nested regions grow with the square of their depth.
        growth = large_bytes / usual_bytes
        target = 1.2 * growth if growth > 12 else 12
        work = f"{10 * size:,} {name}"
        yield Row(work, large.seconds, "a tenth", usual.seconds, target)
        yield Row("Its memory", large.megabytes, "a tenth", usual.megabytes, target, "MB")
