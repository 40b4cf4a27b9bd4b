"""What irdump's script adds to gdb, stopped in a module of a million ops."""

import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from harness import ROOT, irdump
from harness.fixtures import fixture
from harness.toolchains import toolchain

from . import RUNS, Row

#: Runs inside gdb, so that starting gdb and the program is not counted.
STOPWATCH = """
import time

def timed(label, *commands):
    for command in commands:
        start = time.perf_counter()
        gdb.execute(command, to_string=True)
        print("@", label, time.perf_counter() - start)
"""
# A stop that printed its frame would be the first print.
QUIET = ["set breakpoint pending on", "set print frame-arguments none"]
MODULE = [
    *("break atBuilt", "run"),
    "python timed('first', 'print op')",
    "python timed('later', *['print op'] * 50)",
    "break atEachOp if CONDITION",
    "python timed('condition', 'continue')",
    *("delete", "break atBottom", "continue", "set print frame-arguments scalars"),
    "python timed('bt', 'bt')",
    "python timed('again', *['bt'] * 10)",
]
GENERIC = [
    *("break atBuilt", "run", "FORM", "print op", "break atBottom", "continue"),
    "set print frame-arguments scalars",
    "python timed('generic', 'bt')",
]
#: Both are tested at each of 5,000 ops, and hold at none.
CREATIONS = {
    True: "mlir break create s.none",
    False: "break -qualified mlir::Operation::create(mlir::OperationState const&) if ++$hits == 0",
}
CREATE = [
    "break session.cpp:build",
    "run",
    "CREATION",
    "break atBuilt",
    "python timed('create', 'continue')",
]
DIALECT = ["break stop_here", "run", "python timed('sandbox', 'print op_add')"]
#: Both are tested 700 times before they hold.
CONDITIONS = {True: '$_streq($mlir_name(op), "s.mul")', False: "++$hits == 700"}


def _sessions(scratch: Path) -> tuple[dict[str, float], dict[str, float]]:
    """With the script and without. They take turns, since a machine's speed drifts."""
    (scratch / "stopwatch.py").write_text(STOPWATCH)
    times: dict[bool, dict[str, list[float]]] = {True: defaultdict(list), False: defaultdict(list)}
    session = [fixture("launcher"), fixture("session")]
    works: list[tuple[list[str], list[str | Path]]] = [
        (MODULE, [*session, "1000"]),
        (GENERIC, [*session, "1000"]),
        (DIALECT, [fixture("values")]),
        (CREATE, [*session, "5"]),
    ]
    for _, (commands, program), with_script in product(range(RUNS), works, times):
        start = [f"source {scratch}/stopwatch.py", *QUIET, "set $hits = 0"]
        if with_script:
            start.append(f"python timed('load', 'source {ROOT}/gdb-scripts/mlir-gdb.py')")
        for command in commands:
            command = command.replace("CONDITION", CONDITIONS[with_script])
            command = command.replace("FORM", "mlir set form generic" if with_script else "echo")
            start.append(command.replace("CREATION", CREATIONS[with_script]))
        output = _gdb(start, program)
        for _, label, seconds in (it.split() for it in output.splitlines() if it.startswith("@ ")):
            times[with_script][label].append(float(seconds))
    ours, plain = ({k: statistics.median(v) for k, v in it.items()} for it in times.values())
    return ours, plain


def _gdb(commands: Sequence[str], program: Sequence[str | Path]) -> str:
    options = [part for command in commands for part in ("-ex", command)]
    env = {**os.environ, "IRDUMP_EXTENSION": str(irdump().with_name("libirdump.so"))}
    command = ["gdb", "-nx", "-batch", *options, "--args", *map(str, program)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def _to_pattern(scratch: Path) -> Iterator[Row]:
    """Whole sessions. Each pattern is tried on 200 ops, and is wanted at the last that it meets."""
    ops = [f"  %{index + 1} = arith.subi %{index}, %x : i32" for index in range(200)]
    lines = ["func.func @f(%0: i32, %x: i32) -> i32 {", *ops, "  return %200 : i32", "}"]
    (source := scratch / "chain.mlir").write_text("\n".join(lines))
    opt = toolchain().prefix / "bin/mlir-opt"
    works: list[tuple[str, str, int, list[str | Path]]] = [
        ("among 200", "MarkSub", 2, [fixture("rewriting"), "--mark"]),
        ("of stock mlir-opt", "SubIRHSAddConstant", 201, [opt, "--canonicalize"]),
    ]
    for label, pattern, line, tool in works:
        source_script = f"source {ROOT}/gdb-scripts/mlir-gdb.py"
        stopping = [source_script, f"mlir break pattern {pattern} at chain.mlir:{line}", "run"]
        seconds: dict[bool, list[float]] = {True: [], False: []}
        for _, stops in product(range(RUNS), seconds):
            start = time.perf_counter()
            output = _gdb(stopping if stops else ["run"], [*tool, source, "-o", os.devnull])
            seconds[stops].append(time.perf_counter() - start)
            assert (f"pattern {pattern}: " if stops else "exited normally") in output, output
        ours, plain = map(statistics.median, seconds.values())
        yield Row(f"gdb: running to one use of a pattern {label}", ours, "a plain run", plain, 2)


def run(scratch: Path) -> Iterator[Row]:
    ours, plain = _sessions(scratch)
    yield Row("gdb: loading the script", ours["load"], target=0.05)
    for label, work in (("first", "an op"), ("sandbox", "an op that needs the sandbox")):
        extra = ours[label] - plain[label]
        yield Row(f"gdb: first print of {work}, over plain gdb", extra, target=0.2)
    yield Row("gdb: later prints, in a module of 1M ops", ours["later"], target=0.001)
    yield Row("gdb: `bt` through 50 MLIR frames", ours["bt"], "plain gdb", plain["bt"], 1.5)
    yield Row("gdb: the same in generic form", ours["generic"], "plain gdb", plain["generic"], 1.5)
    yield Row("gdb: that `bt` again", ours["again"], "plain gdb", plain["again"], 1.3)
    work = "gdb: 700 hits of a `$mlir_name` condition"
    yield Row(work, ours["condition"], "a counter", plain["condition"], 1.5)
    work = "gdb: 5,000 hits of `mlir break create` that do not match"
    yield Row(work, ours["create"], "a counter", plain["create"], 1.5)
    yield from _to_pattern(scratch)
