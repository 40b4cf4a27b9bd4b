"""What a build costs that has no symbols."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, irdump
from harness.cores import make_core
from harness.toolchains import wheel

from . import Row, measure


def run(scratch: Path) -> Iterator[Row]:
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
