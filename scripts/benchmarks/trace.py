"""`irdump trace` beside the plain run, and beside MLIR's own way to see each pass's IR."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, irdump
from harness.toolchains import toolchain, wheel

from . import IREE_FLAGS, Cost, Row, arithmetic, in_turns, measure

#: Each undoes the other, with a pattern.
FLIP = ["linalg-generalize-named-ops", "linalg-specialize-generic-ops"]
MEGABYTE = 1 << 20
Words = list[str | Path]


def run(scratch: Path) -> Iterator[Row]:
    for rows in (model, inlining, many_steps, many_rewrites):
        yield from rows(scratch)


def model(scratch: Path) -> Iterator[Row]:
    iree = wheel("iree-base-compiler")
    source = ROOT / "fixtures/wheels/four-layers.mlir"
    script = iree / "bin/iree-compile"
    compiler: Words = [sys.executable, script, *IREE_FLAGS, source, "-o", "/dev/null"]
    env = {"PYTHONPATH": str(iree)}
    trace, text = scratch / "trace", scratch / "text"
    record: Words = [irdump(), "trace", "-o", trace, "--", *compiler]
    patterns: Words = [irdump(), "trace", "--patterns", "-o", scratch / "all", "--", *compiler]
    dump: Words = ["sh", "-c", '"$@" --mlir-print-ir-after-all 2>"$0"', text, *compiler]

    ours, with_patterns, printing, plain = in_turns(record, patterns, dump, compiler, env=env)
    yield Row("`trace` on `iree-compile`, four layers", ours, "the plain run", plain, 2.5)
    yield Row("The same", ours, "`--mlir-print-ir-after-all`", printing, 1)
    sizes = [path.stat().st_size / MEGABYTE for path in (trace, text)]
    yield Row("Its file", sizes[0], "that text", sizes[1], 1 / 10, "MB")
    yield Row("`trace --patterns` on the same", with_patterns, "the plain run", plain, 3)


def inlining(scratch: Path, functions: int = 4000) -> Iterator[Row]:
    """The inliner runs a pipeline of its own on each function, and half of them call the others."""
    pair = """func.func private @gNUMBER(%a: i32) -> i32 {
      %c = arith.constant 3 : i32
      %0 = arith.muli %a, %c : i32
      return %0 : i32
    }
    func.func @fNUMBER(%a: i32) -> i32 {
      %0 = call @gNUMBER(%a) : (i32) -> i32
      return %0 : i32
    }
    """
    source = scratch / "calls.mlir"
    source.write_text("".join(pair.replace("NUMBER", str(n)) for n in range(functions // 2)))
    opt: Words = [toolchain().tool("mlir-opt"), "--inline", source]
    ours, plain = in_turns([irdump(), "trace", "-o", scratch / "trace", "--", *opt], opt)
    yield Row(f"`trace` of `--inline` on {functions:,} functions", ours, "the plain run", plain, 5)


def many_steps(scratch: Path) -> Iterator[Row]:
    """Each pass changes each of ten functions."""
    source = scratch / "passes.mlir"
    shape = "memref<4x4xf32>"
    product = f"""%t = memref.alloca() : {shape}
        linalg.matmul ins(%t, %t : {shape}, {shape}) outs(%t : {shape})
        return"""
    source.write_text(arithmetic(functions=10, ops=50).replace("return", product))
    few, many = (cost(source, FLIP * rounds) for rounds in (50, 500))
    yield Row("`trace` of 10,000 steps", many.seconds, "1,000 steps", few.seconds, 12)
    yield Row("Its memory", many.megabytes, "1,000 steps", few.megabytes, 2, "MB")


def many_rewrites(scratch: Path, rounds: int = 10) -> Iterator[Row]:
    """The IR keeps its size, and each pass makes one rewrite for each of 1,000 ops."""
    source, shape = scratch / "rewrites.mlir", "memref<4x4xf32>"
    product = f"linalg.matmul ins(%t, %t : {shape}, {shape}) outs(%t : {shape})\n"
    source.write_text(f"func.func @f(%t: {shape}) {{\n{product * 1000}return\n}}")
    few, many = (cost(source, FLIP * times) for times in (rounds, 10 * rounds))
    work, peer = f"`trace` of {20_000 * rounds:,} rewrites", f"{2000 * rounds:,} rewrites"
    yield Row(work, many.seconds, peer, few.seconds, 12)
    yield Row("Its memory", many.megabytes, peer, few.megabytes, 1.1, "MB")


def cost(source: Path, passes: list[str]) -> Cost:
    """Of these passes on each function. The memory is irdump's peak without its children's."""
    pipeline = f"--pass-pipeline=builtin.module(func.func({','.join(passes)}))"
    script = '"$@" >/dev/null && grep VmHWM /proc/$PPID/status'
    opt: Words = [toolchain().tool("mlir-opt"), pipeline, source]
    trace = source.with_suffix(".trace")
    command: Words = [irdump(), "trace", "-o", trace, "--", "sh", "-c", script, "sh", *opt]
    peak = int(subprocess.check_output(command).split()[1]) / 1024
    return Cost(measure(command, runs=3).seconds, peak)
