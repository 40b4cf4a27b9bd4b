"""How soon the pages of `irdump html` can be used, in a Chromium that is already running."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, irdump
from harness.browser import browser_page, settle, visit
from harness.toolchains import toolchain, wheel

from . import IREE_FLAGS, RUNS, Row, arithmetic


def run(scratch: Path) -> Iterator[Row]:
    iree = wheel("iree-base-compiler") / "iree/compiler/_mlir_libs/iree-compile"
    large = scratch / "large.mlir"
    large.write_text(arithmetic(100, 1000))
    commands: dict[str, list[str | Path]] = {
        "an IREE trace": [iree, ROOT / "fixtures/wheels/four-layers.mlir", *IREE_FLAGS],
        "a 100,000-op module": [
            toolchain().prefix / "bin/mlir-opt",
            large,
            "--convert-arith-to-llvm",
            "--reconcile-unrealized-casts",
        ],
    }
    trace, path = scratch / "trace", scratch / "page.html"
    for name, command in commands.items():
        subprocess.run(
            [irdump(), "trace", "-o", trace, "--", *command, "-o", "/dev/null"], check=True
        )
        subprocess.run([irdump(), "html", trace, "-o", path], check=True)
        yield Row(f"The page of {name}, opened and stepped once", time_to_use(path), target=2)


def time_to_use(path: Path) -> float:
    times = []
    with browser_page() as page:
        for _ in range(1 + RUNS):
            start = time.perf_counter()
            visit(page, path)
            page.keyboard.press("J")
            settle(page)
            times.append(time.perf_counter() - start)
    return statistics.median(times[1:])
