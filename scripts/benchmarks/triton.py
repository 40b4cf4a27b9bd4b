"""A core of Python that holds a Triton kernel, beside gdb opening it and finding one type."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, irdump
from harness.cores import make_core
from harness.toolchains import wheel

from . import Row, measure

TYPE = "mlir::triton::detail::PointerTypeStorage"


def run(scratch: Path) -> Iterator[Row]:
    core, cache = scratch / "core", scratch / "cache"
    driver = [sys.executable, str(ROOT / "fixtures/wheels/with_triton.py"), "ttgir", str(scratch)]
    make_core(core, driver, env={"PYTHONPATH": str(wheel("triton"))})

    look_up = ["-ex", "set language c++", "-ex", f"ptype {TYPE}"]
    gdb = measure(["gdb", "-nx", "-batch", *look_up, sys.executable, core], runs=3)
    env = {"IRDUMP_CACHE_DIR": str(cache)}
    cold = measure(
        [irdump(), core], env=env, before_each=lambda: shutil.rmtree(cache, ignore_errors=True)
    )
    warm = measure([irdump(), core], env=env)
    yield Row("A Triton core, no cache", cold.seconds, "gdb", gdb.seconds, 0.08)
    yield Row("A Triton core, cached", warm.seconds, "gdb", gdb.seconds, 0.01)
    yield Row("Its memory", max(cold.megabytes, warm.megabytes), "gdb", gdb.megabytes, 1 / 4, "MB")
