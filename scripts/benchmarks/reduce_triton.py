"""`irdump run --reduce` on a crash of Triton, which has no `*-opt` tool."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, Error, irdump
from harness.toolchains import wheel

from . import Row, measure


def run(scratch: Path) -> Iterator[Row]:
    folder, kernel = scratch / "failure", ROOT / "fixtures/wheels/kernels.py"
    env = {"PYTHONPATH": str(wheel("triton")), "TRITON_CACHE_DIR": str(scratch / "cache")}
    command: list[str | Path] = [irdump(), "run", "--reduce", "-o", folder, "--"]
    ours = measure([*command, sys.executable, kernel, "narrow"], env=env, runs=3, statuses=(1,))
    reduced = json.loads((folder / "report.json").read_text())["reduced"]
    if not reduced:
        raise Error(f"it was not reduced:\n{(folder / 'report.txt').read_text()}")
    work = f"Reducing a Triton crash from {reduced['ops_before']} to {reduced['ops']} ops"
    yield Row(work, ours.seconds, target=15)
