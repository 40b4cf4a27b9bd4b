"""What the scripts and the lit tests share: toolchains, fixtures, cores, the oracle.

Everything that is downloaded or built goes under one build directory, which any
number of checkouts and concurrent runs may share. Only the standard library is used.
"""

import contextlib
import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import CalledProcessError

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("IRDUMP_BUILD_DIR") or ROOT / "build").resolve()
PROCESSORS = len(os.sched_getaffinity(0))


class Error(Exception):
    """A failure whose message is all that the user needs."""


def irdump() -> Path:
    """The binary under test: $IRDUMP, or the checkout's most recent build."""
    if chosen := os.environ.get("IRDUMP"):
        return Path(chosen).absolute()
    built = list(ROOT.glob("target/*/irdump"))
    if not built:
        raise Error("irdump is not built: run `cargo build`, or set IRDUMP")
    return max(built, key=lambda path: path.stat().st_mtime)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Excludes other threads and processes that lock the same path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run_main(main: Callable[[], int | None]) -> None:
    """Runs a script, turning expected failures into one line and status 1."""
    try:
        sys.exit(main())
    except (Error, OSError, CalledProcessError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
