"""`irdump crash` on the core of each crasher, beside gdb's backtrace."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, irdump
from harness.crashers import Crasher

from . import Row, measure

#: gdb runs out of memory on all 70,000 frames of a stack overflow. irdump unwinds them all.
BACKTRACE = ["gdb", "-nx", "-batch", "-ex", "bt 200"]


def run(scratch: Path) -> Iterator[Row]:
    core = scratch / "crash.core"
    times = []
    for path in sorted(ROOT.glob("fixtures/crashes/*.mlir")):
        crasher = Crasher(path)
        crasher.dump(core)
        ours = measure([irdump(), "crash", core], statuses=crasher.statuses).seconds
        gdb = measure([*BACKTRACE, crasher.tool, core], runs=1).seconds
        times.append((ours, gdb))
    ours, gdb = map(statistics.median, zip(*times, strict=True))
    yield Row(f"Triage, median of {len(times)} crashes", ours, "gdb's bt", gdb, 0.1)
    ours, gdb = max(times, key=lambda pair: pair[0] / pair[1])
    yield Row("Triage, worst of those", ours, "gdb's bt", gdb, 0.1)
