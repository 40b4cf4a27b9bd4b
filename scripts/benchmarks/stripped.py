"""What a build costs that has no symbols, or that must be checked against its own printer."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, irdump
from harness.commits import build
from harness.cores import make_core
from harness.toolchains import wheel

from . import Row, arithmetic, measure, stopwatch


def run(scratch: Path) -> Iterator[Row]:
    yield from _without_symbols(scratch)
    yield from _self_checks(scratch)


def _without_symbols(scratch: Path) -> Iterator[Row]:
    core, cache, home = scratch / "core", scratch / "cache", wheel("nvidia-cutlass-dsl==4.9.0")
    source = ROOT / "tests/matrix/inputs/nvidia-cutlass-dsl.mlir"
    driver = [sys.executable, ROOT / "fixtures/wheels/with_bindings.py", source, scratch]
    make_core(core, list(map(str, driver)), env={"PYTHONPATH": str(home)})

    cat = measure(["cat", next(home.rglob("_cutlass_ir*.so"))]).seconds
    env = {"IRDUMP_CACHE_DIR": str(cache)}
    cold = measure(
        [irdump(), core], env=env, before_each=lambda: shutil.rmtree(cache, ignore_errors=True)
    ).seconds
    warm = measure([irdump(), core], env=env).seconds
    yield Row("Finding the printer in a stripped library", cold - warm, "cat", cat, 10)
    yield Row("Its core, once that is cached", warm)


def _self_checks(scratch: Path) -> Iterator[Row]:
    """The peer is a commit that has none: $IRDUMP_UNCHECKED, which may also be its binary."""
    unchecked = build(os.environ.get("IRDUMP_UNCHECKED", "ee2ecf3"))
    source, core = scratch / "small.mlir", scratch / "core"
    source.write_text(arithmetic(functions=2, ops=20))
    stopwatch(source)
    driver = [sys.executable, str(ROOT / "fixtures/wheels/with_triton.py"), "ttgir", str(scratch)]
    make_core(core, driver, env={"PYTHONPATH": str(wheel("triton"))})
    for name, path in [("small", source.with_suffix(".core")), ("Triton", core)]:
        ours, peer = (measure([each, path], runs=15).seconds for each in (irdump(), unchecked))
        yield Row(f"A {name} core, with the self-checks", ours, "without", peer, 1.2)
