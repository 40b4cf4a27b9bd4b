"""What `irdump run` costs a command that does not fail, or that goes on from its failures."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness import ROOT, irdump
from harness.fixtures import fixture
from harness.toolchains import toolchain, wheel

from . import IREE_FLAGS, Row, arithmetic, in_turns, measure


def run(scratch: Path) -> Iterator[Row]:
    iree = wheel("iree-base-compiler")
    model = ROOT / "fixtures/wheels/four-layers.mlir"
    compiler: list[str | Path] = [
        sys.executable,
        iree / "bin/iree-compile",
        *IREE_FLAGS,
        model,
        "-o",
        "/dev/null",
    ]
    env = {"PYTHONPATH": str(iree)}
    yield beside_plain("`run` on `iree-compile`, four layers", compiler, env, 1.3)
    shell = ["sh", "-c", "for n in $(seq 300); do /bin/true; done"]
    yield beside_plain("`run` on 300 processes without MLIR", shell, {}, None)

    yield from many_failures(scratch)

    source = scratch / "passes.mlir"
    source.write_text(arithmetic(functions=10, ops=200))
    few, many = (own_peak(source, passes) for passes in (100, 1000))
    yield Row("`run`'s memory over 10,000 passes", many, "1,000 passes", few, 1.1, "MB")


def many_failures(scratch: Path) -> Iterator[Row]:
    chunk = """func.func @g(%n: index) -> memref<?x?xf32> {
      %m = memref.alloc(%n, %n) : memref<?x?xf32>
      return %m : memref<?x?xf32>
    }
    """
    source = scratch / "chunks.mlir"
    source.write_text("// -----\n".join([chunk] * 1000))
    opt, tool = toolchain().tool("mlir-opt"), fixture("failing-opt")
    bad = '%0 = "test.bad"() : () -> tensor<NUMBERxi8>'
    throwing = scratch / "throwing.mlir"
    throwing.write_text(bad.replace("NUMBER", "1"))
    armed: list[str | Path] = [tool, "--armed", "--allow-unregistered-dialect", throwing]
    commands: dict[str, list[str | Path]] = {
        "1,000 failing chunks": [opt, "--split-input-file", "--flatten-memref", source],
        "1,000 failing calls": [tool, "again", "1000", "sabotage{how=error}", bad],
        "a million caught exceptions": [*armed, "--sabotage=how=catch rounds=1000000"],
    }
    for work, command in commands.items():
        lines = ([irdump(), "run", "-o", scratch / "report", "--", *command], command)
        ours, plain = (measure(line, statuses=(0, 1)).seconds for line in lines)
        yield Row(f"`run` on {work}", ours, "twice the plain run and 3 s", 2 * plain + 3, 1)


def beside_plain(
    work: str, command: Sequence[str | Path], env: Mapping[str, str], target: float | None
) -> Row:
    ours, plain = in_turns([irdump(), "run", "--", *command], command, env=env)
    return Row(work, ours, "the plain run", plain, target)


def own_peak(source: Path, passes: int) -> float:
    """irdump's peak without its children's, while each function gets this many passes."""
    pipeline = f"--pass-pipeline=builtin.module(func.func({','.join(['cse'] * passes)}))"
    script = '"$@" >/dev/null && grep VmHWM /proc/$PPID/status'
    opt: list[str | Path] = [toolchain().tool("mlir-opt"), pipeline, source]
    said = subprocess.check_output([irdump(), "run", "--", "sh", "-c", script, "sh", *opt])
    return int(said.split()[1]) / 1024
