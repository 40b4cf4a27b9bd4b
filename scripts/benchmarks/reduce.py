"""`irdump run --reduce` on a crash in one of 400 functions, beside `mlir-reduce`."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import irdump
from harness.toolchains import toolchain

from . import Row, arithmetic, measure

#: A memref has no size in the data layout, which is fatal. A crash in a folder would not do, since
#: mlir-reduce folds too.
CRASH = """
%positive = arith.cmpf ogt, %x2, %x0 : f32
scf.if %positive {
  %rows = memref.alloc() : memref<3xmemref<?xf32>>
  memref.store %m, %rows[%i1] : memref<3xmemref<?xf32>>
  %row = memref.load %rows[%i2] : memref<3xmemref<?xf32>>
  memref.store %x3, %row[%i0] : memref<?xf32>
}
"""
PASSES = ["--cse", "--canonicalize", "--promote-buffers-to-stack", "--symbol-dce"]
QUIET = {"LLVM_DISABLE_SYMBOLIZATION": "1"}


def run(scratch: Path) -> Iterator[Row]:
    tools = toolchain(22).prefix / "bin"
    opt = tools / "mlir-opt"
    functions = arithmetic(400, 20).split("return")
    functions[271] += CRASH
    source = scratch / "input.mlir"
    source.write_text("return".join(functions))

    folder = scratch / "failure"
    command: list[str | Path] = [irdump(), "run", "--reduce", "-o", folder, "--"]
    ours = measure([*command, opt, *PASSES, source], env=QUIET, runs=1, statuses=(128 + 6,))

    # mlir-reduce takes the status 1 to mean that a file is still of interest.
    test, theirs = scratch / "test.sh", scratch / "theirs.mlir"
    crashes = f'{shlex.join([str(opt), *PASSES])} "$1" >/dev/null 2>&1; [ $? -le 128 ]'
    test.write_text(f"#!/bin/sh\nulimit -c 0; exec 2>/dev/null\n{crashes}\n")
    test.chmod(0o755)
    tree = f"--reduction-tree=traversal-mode=0 test={test}"
    peer = measure([tools / "mlir-reduce", source, tree, "-o", theirs], env=QUIET, runs=1)

    def ops(path: Path) -> int:
        counting: list[str | Path] = [opt, path, "--print-op-stats=json", "-o", os.devnull]
        said = subprocess.run(counting, capture_output=True, text=True, check=True).stderr
        return sum(json.loads(said[said.index("{") :]).values())

    work = f"Reducing {ops(source):,} ops in 400 functions"
    yield Row(work, ours.seconds, "mlir-reduce", peer.seconds)
    left = ops(folder / "reduced.mlir")
    yield Row("The ops that are left", left, target=8, unit="ops")
    yield Row("The same", left, "mlir-reduce", ops(theirs), unit="ops")
