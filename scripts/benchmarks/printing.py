"""A million ops from a core, beside MLIR's own printer in its own process."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Error, irdump

from . import RUNS, Row, arithmetic, dialect_types, measure, stopwatch


def run(scratch: Path) -> Iterator[Row]:
    source = scratch / "million.mlir"
    source.write_text(arithmetic(functions=1000, ops=1000))
    peer = statistics.median(stopwatch(source, runs=RUNS))
    command: list[str | Path] = [irdump(), source.with_suffix(".core"), "--locs"]

    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    ours = [line for line in printed.splitlines() if not line.lstrip().startswith(b"//")]
    if ours != source.with_suffix(".txt").read_bytes().splitlines():
        raise Error("irdump's text of the million ops differs from MLIR's")
    yield Row("1M ops with locations", measure(command).seconds, "MLIR's printer", peer, 0.33)

    source.write_text(dialect_types(200_000))
    stopwatch(source)
    generic, custom = (measure([*command[:2], *form]).seconds for form in ([], ["--custom"]))
    yield Row("200,000 distinct dialect types", generic, "`--custom`", custom, 1.5)

    source.write_text(arithmetic(functions=2, ops=20))
    stopwatch(source)
    small: list[str | Path] = [irdump(), source.with_suffix(".core")]
    whole = measure(small).seconds
    decoder = measure([*small, "--no-exec"], statuses=[3]).seconds
    yield Row("A small core", whole)
    yield Row("What the sandbox adds to that", whole - decoder, target=0.05)
