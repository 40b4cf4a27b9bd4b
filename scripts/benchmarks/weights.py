"""Finding the IR in a core of 8 GB that is mostly weights, beside reading the file once."""

from collections.abc import Iterator
from pathlib import Path

from harness import irdump

from . import Row, arithmetic, measure, stopwatch

#: irdump steps over the blocks that glibc maps one by one. The second heap has none.
HEAPS = {"8 GB of weights": {}, "8 GB of weights, all in one heap": {"MALLOC_MMAP_MAX_": "0"}}


def run(scratch: Path) -> Iterator[Row]:
    source = scratch / "weights.mlir"
    source.write_text(arithmetic(functions=10, ops=1000))
    core = source.with_suffix(".core")
    for work, env in HEAPS.items():
        core.unlink(missing_ok=True)
        stopwatch(source, weights=128, env=env)
        ours = measure([irdump(), core, "--elide", "16"])
        yield Row(work, ours.seconds, "cat", measure(["cat", core]).seconds, 1)
        yield Row("Its memory", ours.megabytes, target=200, unit="MB")
